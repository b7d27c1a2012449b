"""Grading after a correction of the master. Notebooks run only in the last test."""

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell

from statnotes_tools.grading.alignment import find_answer_cells
from statnotes_tools.grading.cells import parse_cells
from statnotes_tools.grading.handout import hash_source, parse_handout_digests
from statnotes_tools.grading.master import read_master
from statnotes_tools.grading.review import diagnose_misplaced_answer
from statnotes_tools.grading.versions import Notebook, resolve_versions

from .sample_course import (
    MEAN_ANSWER,
    SANDBOX_OPTIONS,
    SPREAD_ANSWER,
    build_master_notebook,
    build_submission,
    read_grades,
    run_cli,
    save_notebook,
    strip_metadata,
    write_master,
)


def remove_record(notebook):
    """Make the notebook like one that release 0.2 handed out."""
    del notebook.metadata["statnotes"]
    return notebook


METADATA_EDITS = {
    "recorded": lambda notebook: notebook,
    "unrecorded": remove_record,
    "stripped": lambda notebook: strip_metadata(remove_record(notebook)),
}


def build_released_notebook():
    notebook = build_master_notebook()
    notebook.cells[3].source = "_tol = 1e-9\nassert abs(mean(data) - 2) < _tol"
    notebook.cells[9].source += " Cite a theorem from the second chapter. (3 marks)"
    notebook.cells[0].source += " Replace YOUR CODE HERE."
    notebook.cells.insert(5, new_markdown_cell("Skip this paragraph."))
    return notebook


def build_corrected_notebook():
    notebook = build_master_notebook()
    notebook.cells[3].source = "_tolerance = 1e-3\nassert abs(mean(data) - 2) < _tolerance"
    notebook.cells[0].source += " Read chapter 1. Replace YOUR CODE HERE."
    notebook.cells[5].source = "Now write the range, the greatest less the least."
    notebook.cells[6].source = "data = [10, 30, 60]"
    notebook.cells[9].source += " (4 marks)"
    return notebook


def get_answers(master, notebooks):
    parsed = [Notebook(parse_cells(notebook), parse_handout_digests(notebook)) for notebook in notebooks]
    answers = []
    for version, (cells, _) in zip(resolve_versions(master, parsed), parsed, strict=True):
        indices = find_answer_cells(version, cells)
        answers.append({name: [cells[i].source for i in indices[name]] for name in indices})
        answers[-1]["notes"] = [diagnose_misplaced_answer(version, q, cells) for q in master.coded_questions]
    return answers


@pytest.fixture
def masters(tmp_path):
    released = read_master(write_master(tmp_path / "released", build_released_notebook()))
    return released, read_master(write_master(tmp_path / "corrected", build_corrected_notebook()))


@pytest.mark.parametrize("edit_metadata", METADATA_EDITS.values(), ids=METADATA_EDITS)
def test_corrections_are_not_taken_for_answers(masters, edit_metadata):
    released, corrected = masters
    texts = ["First.", "Second.", released.handout_sources[-1]]
    notebooks = [edit_metadata(build_submission(released, why=text)) for text in texts]
    coded = {"mean_a": [MEAN_ANSWER], "mean_b": [MEAN_ANSWER], "range": [SPREAD_ANSWER], "notes": [""] * 3}
    expected = [coded | {"why": why} for why in (["First."], ["Second."], [])]
    assert get_answers(corrected, notebooks) == expected
    parsed = [Notebook(parse_cells(notebook), parse_handout_digests(notebook)) for notebook in notebooks]
    assert resolve_versions(corrected, parsed)[0].received_sources[0] == released.handout_sources[0]


@pytest.mark.parametrize("edit_metadata", [METADATA_EDITS["recorded"], remove_record])
def test_work_typed_into_an_outdated_question_or_check_is_still_found(masters, edit_metadata):
    released, corrected = masters
    notebooks = []
    for name in "ab":  # two students with the same misplaced answer are not a consensus
        check = f"{MEAN_ANSWER}\n{released.handout_sources[3]}"
        blank = {"mean": released.handout_sources[2], "why": released.handout_sources[-1]}
        notebooks.append(edit_metadata(build_submission(released, mean_a=check, **blank)))
        notebooks[-1].cells[8].source += f"  # {name}"
        notebooks[-1].cells[-2].source += "\nBy Chebyshev."
    for answers in get_answers(corrected, notebooks):
        assert answers["why"][0].endswith("By Chebyshev.")
        assert "typed into a check" in answers["notes"][0]


@pytest.mark.parametrize("edit_metadata", METADATA_EDITS.values(), ids=METADATA_EDITS)
def test_manual_marks_survive_a_correction_saved_under_another_name(course, edit_metadata):
    released = read_master(write_master(course.root / "masters", build_released_notebook()))
    save_notebook(edit_metadata(build_submission(released)), course.download_directory / "ana.ipynb")
    course.run_grade()
    course.edit_row("ana", "why", mark="2")
    course.edit_row("ana", "mean_a", mark="0.5")
    path = released.path.with_name("corrected.ipynb")
    nbformat.write(build_corrected_notebook(), path)
    for _ in range(2):
        assert course.run_grade(master_path=path)[0] == 0
        assert [course.get_row("ana", question)["flag"] for question in ("why", "mean_a")] == ["", ""]
    grades = read_grades(course.output_directory)["ana"]
    assert (grades["total"], grades["handout"]) == ("4.5", "earlier")
    assert "second chapter" not in (course.output_directory / "feedback" / "ana.html").read_text()


def test_corrected_checks_and_set_up_apply_whatever_the_metadata_claims(tmp_path, masters):
    released, corrected = masters
    corrected.cells[8].source = "assert spread(data) == 50 and spread([0, 30]) == 30"
    nbformat.write(nbformat.v4.new_notebook(cells=corrected.cells), corrected.path)
    answers = {
        "mean": "def mean(x): return sum(x) / len(x) + 1e-5 * (len(x) == 3)",
        "spread": "def spread(x): return max(x) - min(x) + data[1] - 30",  # right only with the new set-up
    }
    save_notebook(build_submission(released, **answers), tmp_path / "in" / "ana.ipynb")
    forged = build_submission(released, mean="mean = max", mean_a="pass", mean_b="pass")
    digests = [hash_source(cell.source) for cell in parse_cells(forged)]
    forged.metadata["statnotes"] = {"handout": " ".join(digests)}
    save_notebook(forged, tmp_path / "in" / "bo.ipynb")
    run_cli("grade", corrected.path, tmp_path / "in", "-o", tmp_path / "out", *SANDBOX_OPTIONS)
    grades = read_grades(tmp_path / "out")
    assert [(row["score"], row["status"], row["notes"]) for row in grades.values()] == [
        ("4", "ok", ""),
        ("2", "ok", ""),
    ]
