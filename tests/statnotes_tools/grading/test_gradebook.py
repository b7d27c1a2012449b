"""Filling in an exported gradebook. No notebook runs here.

Canvas's format follows its lib/gradebook_importer.rb; Moodle's follows mod/assign/gradingtable.php.
"""

import pytest

from .sample_course import read_grades, snapshot_files

CANVAS_EXPORT = (
    "\ufeffStudent,ID,SIS Login ID,Section,Quiz 1 (55),Averages (56),Current Score\r\n"
    ",,,,Manual Posting,,\r\n"
    "    Points Possible,,,,10.00,7.00,(read only)\r\n"
    '"Doe, Jane",101,jdoe,"A ""1""",9.00,{},90\r\n'
    '"Müller, Zoë",102,zm,A,,{},\r\n'
    '"Roe, Rick",103,rr,A,1,4.00,\r\n'
    '"Poe, Al",104,ap,A,,EX,\r\n'
    '"Absent, Abe",105,aa,A,,,\r\n'
)
CANVAS_UPLOAD = (
    "\ufeffStudent,ID,SIS Login ID,Section,Averages (56)\r\n"
    ",,,,\r\n"
    "    Points Possible,,,,7.00\r\n"
    '"Doe, Jane",101,jdoe,"A ""1""",5.5\r\n'
    '"Müller, Zoë",102,zm,A,3\r\n'
)
MOODLE_EXPORT = (
    'Identifier,"Full name",Status,Grade,"Maximum Grade","Grade can be changed","Last modified (grade)",'
    '"Feedback comments"\n'
    '"Participant 11","Jane Doe","Submitted for grading - 2 hours late",{},70.00,Yes,-,"two\nlines"\n'
    '"Participant 12","Zoë O\'Neil","Submitted for grading",{},70.00,Yes,-,\n'
    '"Participant 13","Abe Absent","No submission",,70.00,Yes,-,'
)
GERMAN_MOODLE_EXPORT = (
    'ID;"Vollständiger Name";Status;Gruppe;Bewertung;Bestwertung;"Zuletzt geändert (Bewertung)"\n'
    'Teilnehmer/in11;"Jane Doe";"Zur Bewertung abgegeben";1;{};7,00;-\n'
    'Teilnehmer/in12;"Zoë O\'Neil";"Zur Bewertung abgegeben";1;{};7,00;-\n'
)


@pytest.fixture
def canvas_course(course):
    for name in "doejane_101_1", "roerick_103_3", "poeal_104_4", "gone_109_5":
        course.add_submission(f"{name}_a.ipynb")
    course.add_submission("ZM.ipynb")  # sent by email, and named by its login
    course.run_grade()
    for student, mark in {"101": "2.5", "ZM": "0", "104": "1", "109": "1"}.items():
        course.edit_row(student, "why", mark=mark)
    (course.root / "export.csv").write_bytes(CANVAS_EXPORT.format("", "1.00").encode())
    return course


def test_canvas_gradebook_receives_only_complete_totals(canvas_course):
    exit_code, report = canvas_course.run_grade("--gradebook", canvas_course.root / "export.csv")
    assert exit_code == 0
    assert (canvas_course.output_directory / "gradebook.csv").read_bytes() == CANVAS_UPLOAD.encode()
    for text in (
        "3 replaces 1.00",
        "(103): not entered",
        "excused",
        "(109): not entered",
        "Absent, Abe (105): left",
    ):
        assert text in report
    assert read_grades(canvas_course.output_directory)["101"]["name"] == "Doe, Jane"
    assert "Removed" in canvas_course.run_grade()[1]
    assert not (canvas_course.output_directory / "gradebook.csv").exists()


@pytest.mark.parametrize(
    ("replacement", "options", "cause"),
    [
        (("Averages", "Homework 1"), [], "'Quiz 1 (55)', 'Homework 1 (56)'"),
        (("", ""), ["--column", "Quiz"], "--column"),
        (("", ""), ["--column", "quiz 1"], "out of 10, but the assignment is out of 7"),
        (("Student,ID", "First name,Surname"), [], "neither Canvas's"),
        (("7.00", "7 points"), [], "no maximum that can be read"),
        (("rr,A,", "rr,"), [], "line 6"),
    ],
)
def test_invalid_gradebook_is_rejected_before_any_output_changes(canvas_course, replacement, options, cause):
    (canvas_course.root / "export.csv").write_bytes(
        CANVAS_EXPORT.format("", "").replace(*replacement).encode()
    )
    before = snapshot_files(canvas_course.output_directory)
    exit_code, report = canvas_course.run_grade("--gradebook", canvas_course.root / "export.csv", *options)
    assert exit_code == 1
    assert cause in report
    assert snapshot_files(canvas_course.output_directory) == before


@pytest.mark.parametrize(
    ("export_text", "options", "marks"),
    [
        (MOODLE_EXPORT, ["--scale"], ["55", "40"]),
        (MOODLE_EXPORT, ["--no-scale"], ["5.5", "4"]),
        (GERMAN_MOODLE_EXPORT, [], ["5,5", "4"]),
    ],
    ids=["scaled", "unscaled", "German"],
)
def test_moodle_worksheet_is_filled_in(course, export_text, options, marks):
    for directory in "Jane Doe_11", "Zoë ONeil_12", "Group B_13":
        course.add_submission(f"{directory}_assignsubmission_file/a.ipynb")
    course.run_grade()
    for student, mark in {"11": "2.5", "12": "1", "13": "3"}.items():
        course.edit_row(student, "why", mark=mark)
    (course.root / "export.csv").write_bytes(export_text.format("", "").encode())
    exit_code, report = course.run_grade("--gradebook", course.root / "export.csv", *options)
    assert exit_code == 0
    assert (course.output_directory / "gradebook.csv").read_bytes() == export_text.format(*marks).encode()
    assert "Group B (13): not entered" in report
    assert read_grades(course.output_directory)["11"]["late"] == (
        "" if export_text is GERMAN_MOODLE_EXPORT else "yes"
    )


def fill_gradebook(course, file_names, export_text, *options):
    """Give each student 5, and return the text of gradebook.csv and the report."""
    for name in file_names:
        course.add_submission(name)
    course.run_grade()
    for student in read_grades(course.output_directory):
        course.edit_row(student, "why", mark="2")
    (course.root / "export.csv").write_text(export_text)
    exit_code, report = course.run_grade("--gradebook", course.root / "export.csv", *options)
    assert exit_code == 0, report
    return (course.output_directory / "gradebook.csv").read_text(), report


def test_total_of_an_older_attempt_is_reported(canvas_course):
    canvas_course.add_submission("doejane_101_9_a.ipynb")
    [newest_path] = canvas_course.root.rglob("doejane_101_9_a.ipynb")
    newest_path.write_text("{")
    _, report = canvas_course.run_grade("--gradebook", canvas_course.root / "export.csv")
    assert "(101): 5.5 is for an earlier attempt" in report


def test_flagged_total_is_not_entered_until_it_is_settled(canvas_course):
    canvas_course.add_submission("doejane_101_9_a.ipynb", why="Changed.")
    options = "--gradebook", canvas_course.root / "export.csv"
    assert "(101): not entered, as a flag is open on why" in canvas_course.run_grade(*options)[1]
    assert "Jane" not in (canvas_course.output_directory / "gradebook.csv").read_text()
    canvas_course.edit_row("101", "why", flag="")
    canvas_course.run_grade(*options)
    assert (canvas_course.output_directory / "gradebook.csv").read_bytes() == CANVAS_UPLOAD.encode()


@pytest.mark.parametrize(
    "export_text",
    [
        'Statistics, Autumn, 2027\nStudent,ID,Section,Averages (5)\n"Li, Ana",881,A,\n',
        "Student;ID;Section;Quiz a, b, c, d, e, f (4);Averages (5)\nLi, Ana;881;A;1,5;\n",
        ',Student,ID,Section,Averages (5)\n0,"Li, Ana",881.0,A,\n',
    ],
    ids=["title", "semicolons", "pandas"],
)
def test_resaved_canvas_export_gives_an_importable_file(course, export_text):
    text, _ = fill_gradebook(course, ["liana_881_9_a.ipynb"], export_text)
    assert text.replace(";", ",").replace('"', "") == "Student,ID,Section,Averages (5)\nLi, Ana,881,A,5\n"


def test_canvas_groups_are_listed_and_not_entered(course):
    export_text = 'Student,ID,Section,Averages (5)\n"Li, Ana",1,A,\n"Ek, Bo",4821,A,\n'
    names = ["mon_1_4821_90311_a.ipynb", "tue_1_4822_90312_a.ipynb"]
    text, report = fill_gradebook(course, names, export_text)
    assert text == "Student,ID,Section,Averages (5)\n"
    assert "mon_1 (4821): not entered" in report
    assert "tue_1 (4822): not entered" in report


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        (
            "Identifier,Full name,Status,Grade,Maximum Grade,Grade can be changed",
            [
                "Participant 1,Ana Li,Submitted for grading,{},7,Yes",
                "Participant 2,Bo Ek,Draft (not submitted) - Assignment is overdue by: 1 day,,7,Yes",
            ],
            "Draft",
        ),
        (
            "ID,Vollständiger Name,Status,Bewertung,Bestwertung,Bewertung kann geändert werden",
            ["Teilnehmer/in1,Ana Li,Abgegeben,{},7,Ja", "Teilnehmer/in2,Bo Ek,Abgegeben,,7,Nein"],
            "locked",
        ),
        (
            "ID,Vollständiger Name,Status,Bewertung,Bestwertung",
            ["Teilnehmer/in1,Ana Li,Abgegeben,{},7", "Teilnehmer/in2,Bo Ek,Entwurf (nicht abgegeben),,7"],
            "Entwurf",
        ),
        (
            "Identifier,Full name,Grade,Maximum Grade",
            ["Participant 1,Ana Li,,4", "Participant 2,Bo Ek,,4"],
            "above its maximum",
        ),
    ],
)
def test_rows_that_moodle_would_skip_and_drafts_are_listed(course, header, rows, cause):
    names = [f"{name}_assignsubmission_file/a.ipynb" for name in ("Ana Li_1", "Bo Ek_2")]
    export_text = "\n".join([header, *rows])
    text, report = fill_gradebook(course, names, "Lab 1,Autumn,2027\n" + export_text.format(""), "--no-scale")
    assert text == export_text.format("5")
    assert cause in next(line for line in report.splitlines() if "Bo Ek (2): not entered" in line)


def test_anonymous_group_does_not_match_a_participant(course):
    names = [f"{name}_assignsubmission_file/a.ipynb" for name in ("Participant_11", "Group A_12")]
    export_text = (
        "Identifier,Status,Grade,Maximum Grade\nParticipant 11,Submitted,{},7\nParticipant 12,Submitted,,7"
    )
    text, report = fill_gradebook(course, names, export_text.format(""))
    assert text == export_text.format("5")
    assert "Group A (12): not entered" in report


def test_decimal_commas_in_a_semicolon_export_are_not_delimiters(course):
    export_text = (
        "Student;ID;Section;Quiz (4);Averages (5)\nPoints Possible;;;10,00;7,00\nLi, Ana;881;A;1,5;\n"
    )
    text, _ = fill_gradebook(course, ["liana_881_9_a.ipynb"], export_text)
    assert text == "Student;ID;Section;Averages (5)\nPoints Possible;;;7,00\nLi, Ana;881;A;5\n"
