"""Validation of a zip, and decoding of its names."""

import pytest

from statnotes_tools.grading import downloads

from .sample_course import read_grade_columns, write_download


@pytest.mark.parametrize(
    "name", ["../a.ipynb", "/tmp/a.ipynb", "a/../../b.ipynb", "..\\a.ipynb", "C:\\a.ipynb"]
)
def test_zip_with_path_traversal_is_rejected(course, name):
    exit_code, report = course.run_grade(source=write_download(course, {"ana.ipynb": "", name: ""}))
    assert exit_code == 1
    assert "outside the archive" in report
    assert not course.output_directory.exists()


def test_oversized_or_truncated_zip_is_rejected(course, monkeypatch):
    source = write_download(course, {"ana.ipynb": "", "ana.pdf": "x" * 10**5})
    monkeypatch.setattr(downloads, "MAX_ZIP_BYTES", 10**5)
    assert "too large" in course.run_grade(source=source)[1]
    source.write_bytes(source.read_bytes()[:-100])
    assert "complete zip" in course.run_grade(source=source)[1]
    assert not course.output_directory.exists()


def test_names_in_utf8_are_read_without_their_flag(course):
    source = write_download(course, {"zoXX_102_1_a.ipynb": ""})
    source.write_bytes(source.read_bytes().replace(b"zoXX", "zoë".encode()))
    course.run_grade(source=source)
    assert read_grade_columns(course, "name") == {"102": ["zoë"]}


def test_names_that_are_not_utf8_are_read_as_cp437(course):
    source = write_download(course, {"zoX_102_1_a.ipynb": ""})
    source.write_bytes(source.read_bytes().replace(b"zoX", "zoë".encode("cp437")))
    course.run_grade(source=source)
    assert read_grade_columns(course, "name") == {"102": ["zoë"]}
