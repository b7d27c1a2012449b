"""The state in an output directory: its assignment, and its format. No notebook runs here."""

import json
from dataclasses import asdict
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from statnotes_tools.grading.scoring import Score
from statnotes_tools.grading.session import MarkingSession
from statnotes_tools.grading.store import Store
from statnotes_tools.grading.validation import Validation

from .sample_course import (
    add_solution_markers,
    build_cell,
    build_master_notebook,
    snapshot_files,
    write_master,
)

OUTPUT_FROM_0_2 = Path(__file__).parent / "data" / "output_0.2.0"


@pytest.mark.parametrize("name", ["averages", "medians"])
def test_another_assignment_is_rejected_but_a_revised_master_is_accepted(marked_course, name):
    other_cells = [
        new_markdown_cell("# Medians"),
        build_cell("mean", add_solution_markers("def median(x):\n    return 1"), solution=True),
        build_cell("mean_a", "assert median([1]) == 1", points=1),
    ]
    path = marked_course.root / f"{name}.ipynb"
    nbformat.write(new_notebook(cells=other_cells), path)
    before = snapshot_files(marked_course.output_directory)
    exit_code, report = marked_course.run_grade(master_path=path)
    assert exit_code == 1
    assert "another assignment, averages" in report
    assert snapshot_files(marked_course.output_directory) == before
    revised = build_master_notebook()
    revised.cells[4].source += "\n"
    revised.cells[5].source = "Now write the range, the greatest less the least."
    nbformat.write(revised, marked_course.master.path)
    assert marked_course.run_grade()[0] == 0
    assert marked_course.get_row("Zoë")["mark"] == "2.5"


def test_copy_of_the_master_under_another_title_is_another_assignment(marked_course):
    resit = build_master_notebook()
    resit.cells[0].source = resit.cells[0].source.replace("Averages", "Averages: the resit")
    path = write_master(marked_course.root / "resit", resit)
    assert "another assignment" in marked_course.run_grade(master_path=path)[1]
    renamed = marked_course.master.path.rename(marked_course.master.path.with_name("week 1.ipynb"))
    assert marked_course.run_grade(master_path=renamed)[0] == 0


@pytest.fixture
def released_course(course):
    """An output directory from release 0.2.0, whose journal has an edit that its marks.csv lacks."""
    OUTPUT_FROM_0_2.copy(course.output_directory)
    course.add_submission("doejane_101_9001_averages.ipynb")
    (course.download_directory / "doejane_101_9002_proof.txt").write_bytes(b"A proof.\n")
    return course


def test_output_from_release_0_2_keeps_its_marks(released_course):
    expected = ["2.5", "From the page; good.", ""]
    row = MarkingSession(released_course.output_directory).read_rows()["101", "why"]
    assert [row["mark"], row["comment"], row["flag"]] == expected
    assert released_course.run_grade()[0] == 0
    row = released_course.get_row("101")
    assert [row["mark"], row["comment"], row["flag"]] == expected


def test_json_keys_are_those_of_release_0_2(released_course):
    store = Store(released_course.output_directory)
    stored_record = store.load_json("record")
    store.save_record(store.load_record())
    saved_record = store.load_json("record")
    assert saved_record["items"] == stored_record["items"]
    assert saved_record["students"][0].items() >= stored_record["students"][0].items()
    entries = [json.loads(path.read_bytes()) for path in store.directory.glob("scores/*.json")]
    validation, cached_score = sorted(entries, key=lambda entry: "score" in entry)
    assert Validation.from_json(validation).to_json() == validation
    assert asdict(Score(**cached_score["score"])) == cached_score["score"]
