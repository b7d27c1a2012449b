"""Every master in assignments/, its handout, and its typical wrong answers.

Masters store no outputs, so nbval has nothing to compare: these tests run each of their cells instead.
"""

import dataclasses
import functools
import re
import symtable
import tomllib
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from statnotes_tools.grading.boundary.conversion import convert_to_plain
from statnotes_tools.grading.boundary.serialization import decode_value, encode_value
from statnotes_tools.grading.handout import SUCCESS_STATEMENT, find_leaks
from statnotes_tools.grading.master import get_grade_id, read_master
from statnotes_tools.grading.runner import Runner
from statnotes_tools.grading.submissions import read_download
from statnotes_tools.grading.validation import validate_master

ROOT = Path(__file__).parents[2]
MASTER_PATHS = sorted((ROOT / "assignments").glob("*.ipynb"))
HANDOUT_DIRECTORY = ROOT / "book" / "assignments"
WRONG_ANSWER_DIRECTORY = Path(__file__).parent / "wrong_answers"
PRIVATE_REGION_PATTERN = r"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME).*?\n(.*?)\n[^\n]*END \1"
# Appended to an answer, this makes its function return lists and floats in place of NumPy's types.
BUILTIN_TYPES_WRAPPER = """
def _to_builtin(value):
    if isinstance(value, tuple):
        return tuple(map(_to_builtin, value))
    return np.asarray(value, dtype=float).tolist()

{name} = lambda *args, _function={name}: _to_builtin(_function(*args))
"""
# A wrong answer may overflow or divide by zero, as it would in a student's kernel.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::statnotes.InferenceWarning")


@pytest.fixture(params=MASTER_PATHS, ids=lambda path: path.stem)
def master(request):
    return read_master(request.param)


def run_notebook(master, answers):
    """Run the notebook in this process, for speed. Returns the errors of checks and of other cells."""
    namespace = {"__name__": "notebook"}
    check_errors = {}
    cell_errors = []
    for cell, handout_source, role in zip(master.cells, master.handout_sources, master.roles, strict=True):
        if cell.cell_type == "code":
            try:
                exec(
                    answers.get(get_grade_id(cell), handout_source) if role == "answer" else cell.source,
                    namespace,
                )
                error = ""
            except Exception as raised:
                error = type(raised).__name__
            if role == "check":
                check_errors[get_grade_id(cell)] = error
            elif error:
                cell_errors.append(error)
    return check_errors, cell_errors


def get_solutions(master):
    cells = zip(master.cells, master.roles, strict=True)
    return {get_grade_id(cell): cell.source for cell, role in cells if role == "answer"}


def test_master_can_be_released(master):
    assert not find_leaks(master.cells, master.handout)
    # A last value could be read as partial credit.
    assert set(validate_master(Runner(master)).result_kinds.values()) == {""}
    assert all(
        master.handout.cells[question.cell_index].source.endswith(SUCCESS_STATEMENT)
        for question in master.questions
        if not question.is_written
    )


def test_python_numbers_earn_full_marks(master):
    answers = {
        name: source + BUILTIN_TYPES_WRAPPER.format(name=match[1])
        for name, source in get_solutions(master).items()
        if (match := re.match(r"def (\w+)", source))
    }
    check_errors, cell_errors = run_notebook(master, answers)
    assert not cell_errors
    assert [name for name, error in check_errors.items() if error] == []


@dataclasses.dataclass
class IterableRecord:
    items: tuple

    def __iter__(self):
        return iter(self.items)


@dataclasses.dataclass
class SymbolicNumber:
    value: float

    def __float__(self):
        return self.value


def map_parts(function):
    """Return a conversion that applies `function` to a result, or to each part of a tuple."""
    return lambda value: tuple(map(function, value)) if isinstance(value, tuple) else function(value)


def map_sequence(function):
    """Return a conversion that applies `function` to a result unless it is a scalar."""
    return lambda value: function(value) if isinstance(value, tuple) or np.ndim(value) else value


def convert_to_pandas(value):
    if np.ndim(value) not in (1, 2):
        return value
    return pd.Series(value) if np.ndim(value) == 1 else pd.DataFrame(value)


# Other forms in which a student may return the right value.
REPRESENTATIONS = {
    "generator": map_sequence(lambda value: (item for item in value)),
    "record": map_sequence(lambda value: IterableRecord(tuple(value))),
    "list": map_sequence(list),
    "object array": map_sequence(lambda value: np.fromiter(value, object)),
    "lists": map_parts(lambda value: np.asarray(value).tolist()),
    "tuples": map_parts(map_sequence(tuple)),
    "iterators": map_parts(map_sequence(iter)),
    "float arrays": map_parts(lambda value: np.asarray(value, dtype=float)),
    "length-1 arrays": map_parts(np.atleast_1d),
    "one length-1 array": lambda value: (
        (np.atleast_1d(value[0]), *value[1:]) if isinstance(value, tuple) else value
    ),
    "pandas": map_parts(convert_to_pandas),
    "symbolic": map_parts(lambda value: value if np.ndim(value) else SymbolicNumber(float(value))),
}


def transfer_value(value):
    """Return the value as a check receives it from the student's process."""

    def encode_object(item):
        plain_item = convert_to_plain(item)
        assert plain_item is not item
        return encode_value(plain_item, encode_object)

    return decode_value(encode_value(value, encode_object), None)


def is_check_passed(source, namespace, name, convert):
    function = namespace[name]
    try:
        exec(source, namespace | {name: lambda *args, **kwargs: convert(function(*args, **kwargs))})
    except Exception:
        return False
    return True


def test_hidden_checks_accept_every_representation_that_visible_checks_accept(master):
    namespace = {"__name__": "notebook"}
    rejected = []
    for index, (cell, role) in enumerate(zip(master.cells, master.roles, strict=True)):
        if role == "check":
            answers = [master.cells[i].source for i in master.get_question(index).answer_indices]
            [name] = re.findall(r"^def (\w+)", "\n".join(answers), re.MULTILINE)
            run_check = functools.partial(is_check_passed, namespace=namespace, name=name)
            visible_source = master.handout_sources[index]
            for label, convert in REPRESENTATIONS.items():
                if run_check(visible_source, convert=convert) and not run_check(
                    cell.source, convert=lambda value, convert=convert: transfer_value(convert(value))
                ):
                    rejected.append((get_grade_id(cell), label))
        elif cell.cell_type == "code":
            exec(cell.source, namespace)
    assert rejected == []


def test_unedited_handout_fails_every_check(master):
    check_errors, _ = run_notebook(master, {})
    assert check_errors
    assert [name for name, error in check_errors.items() if not error] == []


def test_typical_wrong_answers_lose_marks(master):
    wrong_answers = tomllib.loads((WRONG_ANSWER_DIRECTORY / f"{master.path.stem}.toml").read_text())
    assert wrong_answers
    assert set(wrong_answers) <= set(get_solutions(master))
    check_errors, cell_errors = run_notebook(master, get_solutions(master) | wrong_answers)
    assert not cell_errors
    for name in wrong_answers:
        questions = [
            question
            for question in master.questions
            if name in (get_grade_id(master.cells[i]) for i in question.answer_indices)
        ]
        # A check must reject the value: a crash would show nothing about the check.
        assert any(
            check_errors[question.name] == "AssertionError"
            for question in questions
            if not question.is_written
        ), name


def test_stored_handout_is_up_to_date(master):
    stored = nbformat.read(HANDOUT_DIRECTORY / master.path.name, as_version=4)
    assert stored == master.handout, (
        f"statnotes release {master.path} -o {HANDOUT_DIRECTORY / master.path.name}"
    )


def test_handout_has_no_private_content(master):
    stored = nbformat.read(HANDOUT_DIRECTORY / master.path.name, as_version=4)
    handout_text = "\n".join(cell.source for cell in stored.cells)
    assert not re.search("(BEGIN|END) (SOLUTION|HIDDEN|MARK)", handout_text)
    for cell in master.cells:
        for kind, private in re.findall(PRIVATE_REGION_PATTERN, cell.source, re.DOTALL):
            assert private.strip() not in handout_text, f"{kind} of {get_grade_id(cell)}"
    assert not any(cell.get("outputs") for cell in [*stored.cells, *master.cells])
    assert "statnotes_tools" not in handout_text
    assert "import nbgrader" not in handout_text


def test_code_has_hidden_checks_and_writing_has_a_model_answer_and_scheme(master):
    assert {question.is_written for question in master.questions} == {False, True}
    for question in master.questions:
        indices = [
            other.cell_index for other in master.questions if other.answer_indices == question.answer_indices
        ]
        regions = {
            kind
            for i in indices
            for kind, _ in re.findall(PRIVATE_REGION_PATTERN, master.cells[i].source, re.DOTALL)
        }
        assert regions == ({"SOLUTION", "MARK SCHEME"} if question.is_written else {"HIDDEN TESTS"}), (
            question.name
        )


def test_checks_bind_only_underscored_names(master):
    for question in master.questions:
        if not question.is_written:
            symbols = symtable.symtable(
                master.cells[question.cell_index].source, question.name, "exec"
            ).get_symbols()
            bound_names = [
                symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()
            ]
            assert all(name.startswith("_") for name in bound_names), question.name


def test_stated_marks_and_schemes_add_up_to_the_points(master):
    points = {question.cell_index: question.points for question in master.questions}
    assert f" {sum(points.values()):g} marks" in master.cells[0].source
    headings = [i for i, cell in enumerate(master.cells) if cell.source.startswith("## ")]
    for start, end in zip(headings, [*headings[1:], len(master.cells)], strict=True):
        text = "\n".join(cell.source for cell in master.handout.cells[start:end])
        total, *parts = map(int, re.findall(r"\((\d+) marks?\)", text))
        assert (parts or [total]) == [points[i] for i in range(start, end) if i in points], text[:40]
        assert total == sum(parts or [total]), text[:40]
    for question in master.questions:
        if question.is_written:
            scheme = master.cells[question.cell_index].source.partition("BEGIN MARK SCHEME")[2]
            assert sum(map(int, re.findall(r"^- (\d+):", scheme, re.MULTILINE))) == question.points, (
                question.name
            )


def test_text_is_plain_markdown(master):
    text = "\n".join(cell.source for cell in master.cells if cell.cell_type == "markdown")
    assert not re.findall(r":::|```\{|\{[\w:]+\}`", text)


def test_handout_links_to_its_chapters_and_says_how_to_hand_in(master):
    introduction = master.handout_sources[0]
    subtitle = re.search(r"\*Chapters? ([^:]+):", introduction)[1]
    expected = set(map(int, re.findall(r"\d+", subtitle)))
    for first, last in re.findall(r"(\d+) to (\d+)", subtitle):
        expected.update(range(int(first), int(last)))
    links = re.findall(r"\[chapter (\d+)\]\((\.\./ch0?\1\.ipynb)\)", introduction)
    assert {int(number) for number, _ in links} == expected
    assert all((HANDOUT_DIRECTORY / target).exists() for _, target in links)
    assert "To hand in" in introduction


def test_only_its_own_handout_is_identified_as_this_assignment(master, tmp_path):
    for path in HANDOUT_DIRECTORY.glob("*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        for cell in notebook.cells:
            cell.metadata = {}
        nbformat.write(notebook, tmp_path / path.name)
    submissions = read_download(master, tmp_path, []).submissions
    accepted = [submission.student_key for submission in submissions if submission.status == "ok"]
    assert accepted == [master.path.stem]


def test_every_handout_has_a_master():
    assert sorted(path.name for path in HANDOUT_DIRECTORY.glob("*.ipynb")) == [
        path.name for path in MASTER_PATHS
    ]
