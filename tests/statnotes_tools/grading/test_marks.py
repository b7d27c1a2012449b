"""Reading, merging and writing marks.csv. No notebook runs here."""

import csv
import shutil
from pathlib import Path

import pytest

from statnotes_tools.grading import batch
from statnotes_tools.grading.scoring import Score
from statnotes_tools.grading.session import MarkingSession

from .sample_course import (
    build_master_notebook,
    read_csv_rows,
    read_grades,
    save_notebook,
    snapshot_files,
    write_master,
)

# Written by `statnotes grade` in release 0.1.0 for these files, with marks entered between two runs.
MARKS_FROM_0_1 = Path(__file__).parent / "data" / "marks_0.1.0.csv"
SUBMISSIONS_FROM_0_1 = {
    "doejane_101_9001_averages.ipynb": "First try.",
    "doejane_101_9050_averages-1.ipynb": "Second try.",
    "müllerzoë_LATE_102_9002_averages.ipynb": "By Chebyshev.",
    "roerichard_103_9003_averages.ipynb": "No idea.",
}


def test_rows_from_release_0_1_migrate_to_site_ids(course):
    for name, why in SUBMISSIONS_FROM_0_1.items():
        course.add_submission(name, why=why)
    (course.download_directory / "roerichard_103_9003_averages.ipynb").unlink()
    course.add_submission("roerichard_LATE_103_9100_averages-1.ipynb", why="Now I see.")
    course.output_directory.mkdir()
    shutil.copy(MARKS_FROM_0_1, course.marks_path)
    for _ in range(2):
        assert course.run_grade()[0] == 0
        rows = [row for row in read_csv_rows(course.marks_path) if row["mark"] or row["comment"]]
        assert [
            [row[name] for name in ("student", "question", "mark", "comment", "flag")] for row in rows
        ] == [
            ["102", "range", "1.5", "", "automatic mark changed"],
            ["101", "why", "3", "Better.", ""],
            ["102", "why", "2.5", '\'=Nearly; say $n \\to \\infty$,\nthen "stop"', ""],
            ["103", "why", "0", "See chapter 1.", "answer changed"],
            ["doejane_101_9001_averages", "why", "1", "Thin.", "another attempt's mark counts"],
        ]
    assert {name: row["written"] for name, row in read_grades(course.output_directory).items()} == {
        "101": "3",
        "102": "2.5",
        "103": "0",
    }


def test_second_run_adds_totals_overrides_and_comments(marked_course):
    marked_course.edit_row("Zoë", "range", mark="0", marker="AB")
    marked_course.edit_row("'@bo", "why", mark="0")
    assert marked_course.run_grade()[0] == 0
    grades = read_grades(marked_course.output_directory)
    names = "score", "range", "why", "written", "total", "unmarked"
    assert [grades["Zoë"][name] for name in names] == ["2", "0", "2.5", "2.5", "4.5", "0"]
    assert [grades["007"][name] for name in names] == ["3", "1", "", "", "3", "1"]
    assert grades["Zoë"]["max_total"] == "7"
    assert grades["'@bo"]["written"] == "0"
    assert marked_course.get_row("Zoë", "range")["marker"] == "AB"
    assert marked_course.get_row("Zoë")["comment"].startswith("'=Good")
    page = (marked_course.output_directory / "feedback" / "Zoë.html").read_text()
    assert "=Good" in page
    assert "&lt;b&gt;twice" in page
    assert "4.5 / 7" in page
    before = marked_course.marks_path.read_bytes()
    marked_course.run_grade()
    assert marked_course.marks_path.read_bytes() == before


def test_changed_answer_is_flagged_until_the_flag_is_deleted(marked_course):
    marked_course.edit_row("Zoë", "range", mark="2")
    marked_course.edit_row("Zoë", "mean_a", mark="1")
    for student in "Zoë", "007":
        marked_course.add_submission(f"{student}.ipynb", why="New.", spread="spread = max")
    for _ in range(2):
        assert "'Zoë', why: answer changed" in marked_course.run_grade()[1]
    flagged = [
        (row["student"], row["question"], row["mark"])
        for row in read_csv_rows(marked_course.marks_path)
        if row["flag"]
    ]
    assert flagged == [("Zoë", "range", "2"), ("Zoë", "why", "2.5")]
    marked_course.edit_row("Zoë", "why", flag="")
    marked_course.run_grade()
    assert marked_course.get_row("Zoë")["flag"] == ""


def test_marks_of_a_renamed_submission_are_kept_and_can_be_reassigned(marked_course):
    (marked_course.download_directory / "Zoë.ipynb").rename(marked_course.download_directory / "Zoë Li.ipynb")
    for _ in range(2):
        assert "'Zoë', why: no such submission" in marked_course.run_grade()[1]
    assert marked_course.get_row("Zoë")["mark"] == "2.5"
    assert "Zoë" not in read_grades(marked_course.output_directory)
    marked_course.marks_path.write_bytes(
        marked_course.marks_path.read_bytes().replace('"Zoë"'.encode(), '"Zoë Li"'.encode())
    )
    marked_course.run_grade()
    assert read_grades(marked_course.output_directory)["Zoë Li"]["written"] == "2.5"
    assert marked_course.get_row("Zoë Li")["flag"] == ""


def test_corrupt_resubmission_keeps_its_marks_and_has_no_total(marked_course):
    (marked_course.download_directory / "Zoë.ipynb").write_text("{")
    marked_course.run_grade()
    row = read_grades(marked_course.output_directory)["Zoë"]
    assert (row["score"], row["written"], row["total"]) == ("", "2.5", "")


@pytest.mark.parametrize("target", ["statnotes_tools.grading.batch.score_notebook", "os.fsync"])
def test_failed_run_leaves_marks_unchanged(marked_course, monkeypatch, target):
    def raise_disk_full(*_):
        raise OSError("disk full")

    before = marked_course.marks_path.read_bytes()
    marked_course.add_submission("Zoë.ipynb", why="New.")
    monkeypatch.setattr(target, raise_disk_full)
    assert marked_course.run_grade()[0] == 1
    assert marked_course.marks_path.read_bytes() == before


def test_mark_entered_during_the_run_is_kept(marked_course, monkeypatch):
    monkeypatch.setattr(
        batch, "score_notebook", lambda *_: marked_course.edit_row("007", "why", mark="1") or Score("ok")
    )
    marked_course.add_submission("Zoë.ipynb", why="New.")
    marked_course.run_grade()
    assert marked_course.get_row("007")["mark"] == "1"


def test_resubmission_keeps_its_marks_and_flags_what_changed(course):
    course.add_submission("doejane_101_9001_averages.ipynb")
    course.run_grade()
    course.edit_row("101", "why", mark="2")
    course.edit_row("101", "range", mark="2")
    course.add_submission("doejane_101_9002_averages-1.ipynb", why="Better.")
    course.run_grade()
    assert [[course.get_row("101", q)[name] for name in ("mark", "flag")] for q in ("range", "why")] == [
        ["2", ""],
        ["2", "answer changed"],
    ]
    (course.download_directory / "doejane_101_9003_averages-2.ipynb").write_text("{")
    save_notebook(course.master.handout, course.download_directory / "doejane_101_9004_handout.ipynb")
    assert "older_attempt" in course.run_grade()[1]
    assert "9002" in read_grades(course.output_directory)["101"]["file"]


@pytest.mark.parametrize("before", [None, "First proof.", "Second proof."])
def test_late_attachment_sets_late_and_flags_written_marks_if_changed(course, before):
    course.add_submission("doejane_101_9001_averages.ipynb", why="See my PDF.")
    if before:
        (course.download_directory / "doejane_101_9002_proof.pdf").write_text(before)
    course.run_grade()
    course.edit_row("101", "why", mark="2")
    course.edit_row("101", "range", mark="2")
    (course.download_directory / "doejane_LATE_101_9003_proof-1.pdf").write_text("Second proof.")
    course.run_grade()
    assert course.get_row("101")["flag"] == ("" if before == "Second proof." else "answer changed")
    assert course.get_row("101", "range")["flag"] == ""
    assert read_grades(course.output_directory)["101"]["late"] == "yes"


def test_resubmitted_code_does_not_flag_written_marks(course):
    for day, mean in [("03", "pass"), ("04", "mean = max")]:
        course.add_submission(f"Averages_jd_attempt_2027-01-{day}-10-00-00_a.ipynb", mean=mean)
        (course.download_directory / f"Averages_jd_attempt_2027-01-{day}-10-00-00.txt").write_text(
            f"Name: Jo (jd)\n{day}"
        )
        course.run_grade()
        assert course.get_row("jd")["flag"] == ""
        course.edit_row("jd", "why", mark="2")


@pytest.mark.parametrize("delimiter", ";\t,")
def test_marks_survive_a_spreadsheet_round_trip(marked_course, delimiter):
    marked_course.edit_row("007", "why", mark=" 1,50E+00 ")
    rows = read_csv_rows(marked_course.marks_path)
    with marked_course.marks_path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([["Marks"], [], [f" {name.title()}" for name in rows[0]] + [""]])
        for row in reversed(rows):
            writer.writerow([*("7" if value == "007" else value for value in row.values()), ""])
        writer.writerow([""] * 9)
    assert marked_course.run_grade()[0] == 0
    assert [row["written"] for row in read_grades(marked_course.output_directory).values()] == [
        "1.5",
        "",
        "2.5",
    ]


@pytest.mark.parametrize(
    ("corrupt_text", "cause"),
    [
        (lambda text: text.encode("cp1252"), "CSV UTF-8"),
        (lambda text: text.encode("utf-16"), "CSV UTF-8"),
        (lambda text: text.replace("2.5", "02-May").encode(), r"line 13 (Zoë, why): the mark '02-May'"),
        (lambda text: text.replace("2.5", "nan").encode(), "not a number"),
        (lambda text: text.replace("2.5", "25").encode(), "above the maximum of 3"),
        (lambda text: text.replace("2.5", "2,5").encode(), "no heading"),
        (lambda text: text.replace("mark,", "points,").encode(), "no header"),
        (lambda text: text.replace("007,why,,", '007,why,,"oops').encode(), "quotation"),
        (lambda text: text.replace("Zoë,why", "007,why").encode(), "empty the key"),
        (lambda text: (text + "Zoë,why,1,\n").encode(), "same student and question"),
    ],
)
def test_invalid_marks_file_is_reported_and_left_unchanged(marked_course, corrupt_text, cause):
    corrupted = corrupt_text(marked_course.marks_path.read_text(encoding="utf-8"))
    marked_course.marks_path.write_bytes(corrupted)
    exit_code, report = marked_course.run_grade()
    assert exit_code == 1
    assert cause in report
    assert marked_course.marks_path.read_bytes() == corrupted


def set_points(course, points):
    notebook = build_master_notebook()
    notebook.cells[-1].metadata.nbgrader["points"] = points
    write_master(course.master.path.parent, notebook)


@pytest.mark.parametrize(
    ("points", "option", "expected"),
    [(6, "--rescale-marks", "5"), (6, "--keep-marks", "2.5"), (2, "--rescale-marks", "1.67")],
)
def test_changed_points_require_a_choice_that_is_applied_once(marked_course, points, option, expected):
    set_points(marked_course, points)
    before = snapshot_files(marked_course.output_directory)
    exit_code, report = marked_course.run_grade()
    assert exit_code == 1
    assert f"why have changed from 3 to {points}" in report
    assert snapshot_files(marked_course.output_directory) == before
    for options in [option], [option], []:
        assert marked_course.run_grade(*options)[0] == 0
        assert [marked_course.get_row("Zoë")[name] for name in ("mark", "flag")] == [expected, ""]


def test_mark_above_the_new_points_cannot_be_kept(marked_course):
    set_points(marked_course, 2)
    assert "2.5 of Zoë cannot be kept" in marked_course.run_grade("--keep-marks")[1]


def test_stale_spreadsheet_and_journal_are_rescaled_by_their_own_points(marked_course):
    stale_contents = marked_course.marks_path.read_bytes()

    def enter_mark(student_key, mark):
        session = MarkingSession(marked_course.output_directory)
        student = next(student for student in session.record.students if student.key == student_key)
        question = session.record.items[-1]
        edit = {"mark": mark, "previous": {"mark": ""}, "version": student.hash_answer(question)}
        session.save_edit(student, question, edit)

    enter_mark("007", "1")
    set_points(marked_course, 6)
    marked_course.run_grade("--rescale-marks")
    enter_mark("@bo", "1")
    marked_course.marks_path.write_bytes(stale_contents)
    assert marked_course.run_grade()[0] == 1
    marked_course.run_grade("--rescale-marks")
    assert [marked_course.get_row(key)["mark"] for key in ("Zoë", "007", "'@bo")] == ["5", "2", "1"]


def test_override_is_flagged_when_its_automatic_mark_changes(marked_course, monkeypatch):
    marked_course.edit_row("Zoë", "range", mark="1.5")
    marked_course.edit_row("007", "range", mark="2")
    marked_course.edit_row("007", "mean_a", mark="1")
    score = Score("ok", {"mean_a": 0, "mean_b": 1, "range": 2}, hints={"mean_a": "A hidden check failed."})
    monkeypatch.setattr(batch, "score_notebook", lambda *_: score)
    marked_course.run_grade("--timeout", 60)
    flags = [marked_course.get_row(key, "range")["flag"] for key in ("Zoë", "007", "'@bo")]
    assert flags == ["automatic mark changed", "", ""]
    pages = [
        (marked_course.output_directory / "feedback" / f"{key}.html").read_text() for key in ("Zoë", "007")
    ]
    assert ["hidden check failed" in page for page in pages] == [True, False]
