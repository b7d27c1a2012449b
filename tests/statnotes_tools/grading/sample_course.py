"""A small course with fictitious students, and helpers that run the commands on it."""

import contextlib
import copy
import csv
import io
import json
import os
import shutil
import subprocess
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.cli import main
from statnotes_tools.grading import batch
from statnotes_tools.grading.master import get_grade_id, read_master
from statnotes_tools.grading.scoring import Score
from statnotes_tools.grading.validation import Validation

MEAN_ANSWER = "def mean(x):\n    return sum(x) / len(x)"
SPREAD_ANSWER = "def spread(x):\n    return max(x) - min(x)"
HIDDEN_INPUT = "7351"  # occurs only in hidden tests
UNSAFE_MARKDOWN = r"""Because $\bar{X}_n \to \mu$ and $a_1 < b_1$:
$$\operatorname{Var} \bar X = \frac{\sigma^2}{n}$$

<script>document.title = "taken"</script> <img src="URL/a" onerror="document.title = 'taken'">
![b](URL/b) [c](URL/c) <URL/d> $</span><img src=URL/e>$ $\href{URL/f}{f}$ $\require{html}$
$\mmlToken{mi}[href="URL/g",style="background:url(URL/h)"]{g}$ $\style{background:url(URL/i)}{i}$
$\def\alpha{0}$ $\DeclareMathOperator{\alpha}{0}$

$$x$$ ("><img/src=URL/j>)"""


def is_bubblewrap_usable():
    command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(command, capture_output=True).returncode == 0


HAS_SANDBOX = bool(os.environ.get("CI")) or is_bubblewrap_usable()
SANDBOX_OPTIONS = [] if HAS_SANDBOX else ["--no-sandbox"]
requires_sandbox = pytest.mark.skipif(not HAS_SANDBOX, reason="bubblewrap is missing or cannot run here")


def build_cell(grade_id, source, *, is_markdown=False, **metadata):
    cell = new_markdown_cell(source) if is_markdown else new_code_cell(source)
    defaults = dict(grade="points" in metadata, solution=False, locked=False, task=False, schema_version=3)
    cell.metadata.nbgrader = defaults | metadata | {"grade_id": grade_id}
    return cell


def add_solution_markers(function_source):
    signature, body = function_source.split("\n")
    return f"{signature}\n    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"


def add_hidden_markers(source):
    return f"### BEGIN HIDDEN TESTS\n{source}\n### END HIDDEN TESTS"


def build_master_notebook():
    """Two checks on one answer, and a set-up cell between the questions that reassigns `data`."""
    hidden_mean = add_hidden_markers(f"assert mean([{HIDDEN_INPUT}, 1]) == 3676, 'secret {HIDDEN_INPUT}'")
    hidden_range = add_hidden_markers(f"assert spread([1, {HIDDEN_INPUT}]) == 7350")
    model_answer = (
        "The law of large numbers.\n\n=== BEGIN MARK SCHEME ===\nOne for naming it.\n=== END MARK SCHEME ==="
    )
    return new_notebook(
        cells=[
            new_markdown_cell("# Averages\n\nWrite the sample mean."),
            build_cell("first", "import math\ndata = [int(x) for x in open('data.txt')]", locked=True),
            build_cell("mean", add_solution_markers(MEAN_ANSWER), solution=True),
            build_cell("mean_a", 'assert math.isclose(mean(data), 2), f"Divide by {len(data)}."', points=1),
            build_cell("mean_b", hidden_mean, points=1),
            new_markdown_cell("Now write the range."),
            new_code_cell("data = [10, 20, 60]"),
            build_cell("spread", add_solution_markers(SPREAD_ANSWER), solution=True),
            build_cell(
                "range", 'assert spread(data) == 50, "Subtract the least."\n' + hidden_range, points=2
            ),
            new_markdown_cell(r"Why does $\bar X_n$ settle down?"),
            build_cell("why", model_answer, is_markdown=True, solution=True, points=3),
        ]
    )


def write_master(directory, notebook=None):
    directory.mkdir(exist_ok=True)
    (directory / "data.txt").write_text("1\n2\n3\n")
    nbformat.write(notebook or build_master_notebook(), directory / "averages.ipynb")
    return directory / "averages.ipynb"


def build_submission(master, **sources):
    """Return the handout with correct answers. `sources` replaces cells by grade_id."""
    notebook = copy.deepcopy(master.handout)
    sources = {"mean": MEAN_ANSWER, "spread": SPREAD_ANSWER, "why": r"It tends to $\alpha$."} | sources
    for cell in notebook.cells:
        cell.source = sources.get(get_grade_id(cell), cell.source)
    return notebook


def strip_metadata(notebook):
    for cell in notebook.cells:
        cell.metadata = {}
        del cell["id"]
    return notebook


def save_notebook(notebook, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook))


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return path


def write_download(course, files):
    """Write a zip from the files' texts. A notebook's text becomes its written answer."""
    files = {
        name: build_submission(course.master, why=text) if name.endswith(".ipynb") else text
        for name, text in files.items()
    }
    return write_zip(course.root / "submissions.zip", files)


def run_cli(*argv):
    """Run the `statnotes` command, and return its exit code and its output."""
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        return main(list(map(str, argv))), output.getvalue()


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_grades(output_directory):
    return {row["student"]: row for row in read_csv_rows(output_directory / "grades.csv")}


def read_grade_columns(course, *columns):
    grades = read_grades(course.output_directory)
    return {student: [row[column] for column in columns] for student, row in grades.items()}


def snapshot_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class StubbedCourse:
    """A master, a download and an output directory. Scoring is stubbed: every coded question gets 1."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self.master = read_master(write_master(root / "masters"))
        self.download_directory = root / "in"
        self.output_directory = root / "out"
        self.marks_path = self.output_directory / "marks.csv"
        self.scored_notebooks = []
        monkeypatch.setattr(batch, "score_notebook", self._score_notebook)
        monkeypatch.setattr(batch, "validate_master", lambda _: Validation({}, {}))

    def _score_notebook(self, runner, validation, cells):
        self.scored_notebooks.append(cells)
        return Score("ok", {question.name: 1 for question in runner.master.coded_questions})

    def add_submission(self, file_name, **sources):
        save_notebook(build_submission(self.master, **sources), self.download_directory / file_name)

    def run_grade(self, *options, source=None, master_path=None):
        source = source or self.download_directory
        master_path = master_path or self.master.path
        return run_cli("grade", master_path, source, "-o", self.output_directory, "--no-sandbox", *options)

    def get_row(self, student, question="why"):
        return find_row(read_csv_rows(self.marks_path), student, question)

    def edit_row(self, student, question, **values):
        """Edit marks.csv as a spreadsheet would."""
        rows = read_csv_rows(self.marks_path)
        find_row(rows, student, question).update(values)
        with self.marks_path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys([*rows[0], *values])))
            writer.writeheader()
            writer.writerows(rows)


def find_row(rows, student, question):
    return next(row for row in rows if (row["student"], row["question"]) == (student, question))
