"""Detection of the delimiter, and decoding."""

import pytest

from statnotes_tools.grading.csv_files import detect_delimiter, read_csv, read_csv_text


@pytest.mark.parametrize(
    ("header_line", "expected"),
    [
        ("Student,ID,Section\r\n", ","),
        ("Student, ID, Section", ","),
        ("Student\tID\tSection", "\t"),
        ("Student;ID;Section;Quiz 1, part 2 (55)", ";"),
        ('Student;ID;"Quizzes 1, 2, 3, 4 (55)"', ";"),
        ("Student;ID;Section;Quiz,'a',b", ";"),
        ('"Student","ID","a;b;c;d"', ","),
        ("Marks", ","),
        ("", ","),
    ],
)
def test_delimiter_is_detected_from_the_header(header_line, expected):
    assert detect_delimiter(header_line) == expected


def test_commas_in_an_added_title_do_not_change_the_delimiter(tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text("Marks, autumn\nStudent;Mark;parts a, b, c, d\nana;1,5;yes\n")
    (row,) = read_csv(path, known_columns=["student", "mark"], required_columns=["student", "mark"])
    assert row == (3, {"student": "ana", "mark": "1,5", "parts a, b, c, d": "yes"})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_rejected_with_the_remedy(tmp_path, encoding):
    path = tmp_path / "export.csv"
    path.write_text("Zoë", encoding=encoding)
    with pytest.raises(ValueError, match='export.csv is not in the UTF-8 encoding: save it as "CSV UTF-8"'):
        read_csv_text(path)
