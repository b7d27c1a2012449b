"""Edits from the marking page, concurrent with a spreadsheet and with `grade`."""

import os

import pytest

from statnotes_tools.grading.session import MarkingSession


@pytest.fixture
def canvas_course(course):
    for name in "ana_1_11_a.ipynb", "bo_2_13_a.ipynb", "cy_3_14_a.ipynb":
        course.add_submission(name)
    assert course.run_grade()[0] == 0
    return course


def save_fields(session, student, **fields):
    student_record = next(record for record in session.record.students if record.key == student)
    question = session.record.items[-1]
    previous = session.read_rows()[student, "why"]
    edit = fields | {"previous": previous, "version": student_record.hash_answer(question)}
    return session.save_edit(student_record, question, edit)


def test_stale_marks_file_does_not_undo_edits(canvas_course):
    canvas_course.edit_row("1", "why", mark="1")
    stale_csv = canvas_course.marks_path.read_bytes()
    session = MarkingSession(canvas_course.output_directory)
    for student, fields in [
        ("1", {"mark": "2"}),
        ("2", {"mark": "1"}),
        ("2", {"mark": "1.5"}),
        ("3", {"mark": "3"}),
    ]:
        assert save_fields(session, student, **fields) == (200, "Saved")
    canvas_course.marks_path.write_bytes(stale_csv)
    canvas_course.edit_row("2", "why", comment="From the sheet.")
    canvas_course.edit_row("3", "why", mark="0")
    for _ in range(2):
        canvas_course.run_grade()
        assert [
            [canvas_course.get_row(student)[name] for name in ("mark", "comment", "flag")]
            for student in "123"
        ] == [
            ["2", "", ""],
            ["1.5", "From the sheet.", ""],
            ["0", "", "the marking page had the mark '3'"],
        ]
    canvas_course.edit_row("1", "why", mark="")  # in an up-to-date copy, so the deletion counts
    canvas_course.run_grade()
    assert canvas_course.get_row("1")["mark"] == ""


def test_edit_is_journaled_while_the_marks_file_is_locked(canvas_course, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", raise_permission_error)
        result = save_fields(MarkingSession(canvas_course.output_directory), "2", mark="2")
        assert "once the spreadsheet unlocks it" in result.message
    canvas_course.add_submission("bo_2_15_a.ipynb", why="Another answer.")
    canvas_course.run_grade()
    assert [canvas_course.get_row("2")[name] for name in ("mark", "flag")] == ["2", "answer changed"]


def test_mark_for_a_replaced_answer_is_rejected(canvas_course):
    session = MarkingSession(canvas_course.output_directory)
    question = session.record.items[-1]
    stale_student = session.record.students[1]
    canvas_course.add_submission("bo_2_15_a.ipynb", why="Another answer.")
    canvas_course.run_grade()
    edit = {"mark": "2", "previous": {"mark": ""}, "version": stale_student.hash_answer(question)}
    assert session.save_edit(session.record.students[1], question, edit)[0] == 410
    assert canvas_course.get_row("2")["mark"] == ""
