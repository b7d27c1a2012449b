"""Downloads and feedback zips of learning management systems. No notebook runs here.

Canvas's names follow its lib/content_zipper.rb; Moodle's follow mod/assign/classes/downloader.php and
feedback/file/importziplib.php.
"""

import io
import zipfile

import pytest

from .sample_course import build_submission, read_grade_columns, read_grades, write_download, write_zip


def read_feedback_zip(course):
    with zipfile.ZipFile(course.output_directory / "feedback.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize("is_extracted", [False, True])
def test_canvas_download_is_grouped_by_user_id(course, is_extracted):
    nested_zip = write_zip(
        io.BytesIO(), {"work/a.ipynb": build_submission(course.master), "__MACOSX/work/._a.ipynb": "x"}
    )
    source = write_download(
        course,
        {
            "doejane_101_999_averages.ipynb": "Old.",
            "doejane_LATE_101_1000_averages-1.ipynb": "New.",
            "doejane_LATE_101_1001_my_2_3_notes.pdf": "%PDF",
            "de_la_müllerzoë_102_1002_Bo_1_assignsubmission_file.ipynb": "Hers.",
            "roerick_103_text.html": "<p>Sorry</p>",
            "poeal_104_1003_work.zip": nested_zip.getvalue(),
        },
    )
    if is_extracted:
        zipfile.ZipFile(source).extractall(course.download_directory / "submissions")
    exit_code, report = course.run_grade(source=course.download_directory if is_extracted else source)
    assert exit_code == 0
    assert "(103): not in feedback.zip" in report
    assert read_grade_columns(course, "status", "name", "id", "late") == {
        "101": ["ok", "doejane", "101", "yes"],
        "102": ["ok", "de_la_müllerzoë", "102", "no"],
        "103": ["not_a_notebook", "roerick", "103", "no"],
        "104": ["ok", "poeal", "104", "no"],
    }
    assert "notes.pdf" in read_grades(course.output_directory)["101"]["other_files"]
    pages = read_feedback_zip(course)
    ids = {tuple(part for part in name.split("_") if part.isdigit()) for name in pages}
    assert ids == {("101", "1000"), ("102", "1002"), ("104", "1003")}
    page = pages["doejane_LATE_101_1000_feedback.html"]
    assert "New." in page
    assert "Old." not in page


@pytest.mark.parametrize("separator", ["/", "_/", "_"])
def test_moodle_download_is_grouped_by_participant(course, separator):
    files = {
        f"Jane Doe_11_assignsubmission_file{separator}a_1_2_b.ipynb": "Hers.",
        f"Jane Doe_11_assignsubmission_onlinetext{separator}onlinetext.html": "Hello",
        f"Jane Doe_12_assignsubmission_file{separator}essay.pdf": "%PDF",
    }
    assert course.run_grade(source=write_download(course, files))[0] == 0
    assert read_grade_columns(course, "status", "name") == {
        "11": ["ok", "Jane Doe"],
        "12": ["not_a_notebook", "Jane Doe"],
    }
    assert "Hers." in read_feedback_zip(course)[f"Jane Doe_11_assignsubmission_file{separator}feedback.html"]


@pytest.mark.parametrize("separator", ["/", " - "])
def test_brightspace_attempts_are_ordered_by_time(course, separator):
    files = {
        f"31-900 - Ana Smith-Li - Dec 30, 2026 959 AM{separator}a.ipynb": "Oldest.",
        f"31-900 - Ana Smith-Li - Jan 4, 2027 1201 AM{separator}a.ipynb": "Older.",
        f"31-900 - Ana Smith-Li - Jan 4, 2027 1159 PM{separator}a - copy.ipynb": "Newest.",
        f"32-900 - Bo Ek - Jan 4, 2027 100 PM{separator}a.ipynb": "His.",
        f"32-900 - Bo Ek - Jan 5, 2027 100 PM{separator}a.pdf": "%PDF",
        f"33-900 - Cy Oh - 5 January 2027 0001{separator}a.ipynb": "Late.",
        "index.html": "",
    }
    assert course.run_grade("--due", "2027-01-04 23:59", source=write_download(course, files))[0] == 0
    assert read_grade_columns(course, "status", "name", "late", "submitted") == {
        "31": ["ok", "Ana Smith-Li", "no", "2027-01-04 23:59:00"],
        "32": ["older_attempt", "Bo Ek", "no", "2027-01-04 13:00:00"],
        "33": ["ok", "Cy Oh", "yes", "2027-01-05 00:01:00"],
    }
    assert "Newest." in (course.output_directory / "feedback" / "31.html").read_text()


def test_blackboard_usernames_are_read_from_receipts(course):
    files = {
        "hw_1_a_li_attempt_2027-01-03-10-00-00.txt": "Name: Ana (Annie) Li (a_li)\r\nAssignment: hw_1",
        "hw_1_a_li_attempt_2027-01-03-10-00-00_a.ipynb": "Old.",
        "hw_1_a_li_attempt_2027-01-04-09-00-00.txt": "Name: Ana (Annie) Li (a_li)\r\nAssignment: hw_1",
        "hw_1_a_li_attempt_2027-01-04-09-00-00_a.ipynb": "New.",
        "hw_1_20271_attempt_2027-01-05-09-00-00_a.ipynb": "His.",
    }
    assert course.run_grade("--due", "2027-01-04", source=write_download(course, files))[0] == 0
    assert read_grade_columns(course, "name", "late") == {
        "a_li": ["Ana (Annie) Li", "no"],
        "20271": ["", "yes"],
    }
    assert "New." in (course.output_directory / "feedback" / "a_li.html").read_text()


@pytest.mark.parametrize(
    "names",
    [
        ["ana_2027_1_final", "bo_2027_1_final"],
        ["hw_1_501_ana", "hw_1_502_bo", "hw_1_503_cy"],
        ["hw_1_2027_ana", "hw_1_2027_bo"],
        ["ana", "bo", "cy_12_34_final"],
    ],
)
def test_names_that_only_resemble_canvas_are_separate_students(course, names):
    files = {f"class/{name}.ipynb": name for name in names}
    course.run_grade(
        source=write_download(course, files | {"class/index.html": "", f"class/{names[0]} notes.pdf": ""})
    )
    assert list(read_grades(course.output_directory)) == names


@pytest.mark.parametrize(
    ("names", "expected_ids"),
    [
        (["team_1_4821_90311_a"], ["4821"]),
        (["lab_101_4821_90311_a", "lab_102_LATE_4822_90312_a"], ["4821", "4822"]),
        (["ana_7_90310_20270104_a", "bo_8_90312_a", "team_1_4821_90311_a"], ["7", "8", "4821"]),
        (["ana_101_9001_20270104_a", "bo_102_9002_20270104_a"], ["101", "102"]),
    ],
)
def test_number_that_ends_a_canvas_group_name_is_not_a_user_id(course, names, expected_ids):
    course.run_grade(source=write_download(course, {f"{name}.ipynb": name for name in names}))
    assert list(read_grades(course.output_directory)) == expected_ids
    first_numbers = [next(filter(str.isdigit, name.split("_"))) for name in read_feedback_zip(course)]
    assert first_numbers == expected_ids
