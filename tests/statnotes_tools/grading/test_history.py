"""Several downloads in one output directory. No notebook runs here."""

import nbformat
import pytest

from .sample_course import (
    build_master_notebook,
    build_submission,
    read_grade_columns,
    read_grades,
    save_notebook,
    write_download,
    write_zip,
)


@pytest.mark.parametrize(
    ("first", "late", "keys"),
    [
        ("ana_1_11_a.ipynb", "bo_LATE_2_12_a.ipynb", ["1", "2"]),
        ("Ana_1_assignsubmission_file/a.ipynb", "Bo_2_assignsubmission_file/a.ipynb", ["1", "2"]),
        ("ana.ipynb", "bo.ipynb", ["ana", "bo"]),
        ("class/ana/work.ipynb", "bo/work.ipynb", ["ana", "bo"]),
    ],
)
def test_late_submission_is_added_and_a_correction_reaches_everyone(course, first, late, keys):
    course.run_grade(source=write_download(course, {first: "Same.", first.replace("ipynb", "pdf"): "%PDF"}))
    course.edit_row(keys[0], "why", mark="2")
    course.run_grade(source=course.root / "submissions.zip")
    before = read_grades(course.output_directory)[keys[0]]
    late_zip = write_download(course, {late: "Same."})
    assert "Kept from earlier downloads: 1" in course.run_grade(source=late_zip)[1]
    assert list(read_grades(course.output_directory)) == keys
    assert read_grades(course.output_directory)[keys[0]] == before
    assert course.get_row(keys[0])["flag"] == ""
    assert len(list((course.output_directory / "feedback").iterdir())) == 2

    corrected = build_master_notebook()
    corrected.cells[3].source += " # corrected"
    nbformat.write(corrected, course.master.path)
    assert "2 had to be run" in course.run_grade(source=late_zip)[1]
    course.run_grade("--replace", source=late_zip)
    assert list(read_grades(course.output_directory)) == keys[1:]
    assert course.get_row(keys[0])["mark"] == "2"


def test_one_notebook_is_a_download(marked_course):
    save_notebook(build_submission(marked_course.master), marked_course.root / "dee.ipynb")
    marked_course.run_grade(source=marked_course.root / "dee.ipynb")
    assert read_grade_columns(marked_course, "status").keys() == {"Zoë", "007", "'@bo", "dee"}


@pytest.mark.parametrize(
    "names", [("ana_1_11_a.ipynb", "ana_1_12_a.ipynb"), ("Ana_1_assignsubmission_file/a.ipynb",) * 2]
)
def test_earlier_download_does_not_undo_a_resubmission(course, names):
    first, second = (
        write_zip(course.root / f"{why}.zip", {name: build_submission(course.master, why=why)})
        for name, why in zip(names, ["Old", "New"], strict=True)
    )
    course.run_grade(source=first)
    course.run_grade(source=second)
    assert "older attempt" in course.run_grade(source=first)[1]
    assert "<p>New</p>" in (course.output_directory / "feedback" / "1.html").read_text()
