"""The state behind the marking page."""

from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from . import journal, marks
from .record import ClassRecord, QuestionRecord, StudentRecord
from .store import Store

EDITABLE_FIELDS = ("mark", "comment", "flag")


class SaveResult(NamedTuple):
    status: HTTPStatus
    message: str


class MarkingSession:
    """The marks of one output directory. marks.csv is never cached, since a spreadsheet may save it."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.marks_path = output_directory / "marks.csv"
        self.store = Store(output_directory)
        self._record_path = self.store.get_json_path("record")
        self._record_version = _get_file_version(self._record_path)
        self._record = self.store.load_record()

    @property
    def record(self) -> ClassRecord:
        """The record, reloaded if `grade` has run again."""
        version = _get_file_version(self._record_path)
        if version != self._record_version:
            self._record = self.store.load_record()
            self._record_version = version
        return self._record

    def read_rows(self) -> marks.Rows:
        if not self.marks_path.exists():
            raise ValueError(f"{self.marks_path} is missing: restore it, or grade again")
        return marks.read_marks(self.output_directory, self.record)

    def save_edit(self, student: StudentRecord, question: QuestionRecord, edit: dict[str, Any]) -> SaveResult:
        """Save the EDITABLE_FIELDS in `edit`, unless its `version` or its `previous` values are stale."""
        row = self.read_rows()[student.key, question.name]
        version = student.hash_answer(question)
        if edit["version"] != version or edit.get("points", question.points) != question.points:
            return SaveResult(
                HTTPStatus.GONE,
                "This answer or its points have changed since the page was loaded. Reload it.",
            )
        try:
            values = _parse_edit(edit, question.points)
        except ValueError as error:
            return SaveResult(HTTPStatus.UNPROCESSABLE_CONTENT, f"Not saved: {error}.")
        for field, value in values.items():
            if row[field] not in (edit["previous"][field], value):
                message = (
                    f"Not saved: marks.csv now has the {field} “{row[field]}”. Press Enter to replace it."
                )
                return SaveResult(HTTPStatus.CONFLICT, message)
        for field, value in values.items():
            if value != row[field]:
                self._append_entry(student, question, field, row[field], value)
        return SaveResult(HTTPStatus.OK, self.flush_journal() or "Saved")

    def mark_blank_answers(self) -> str:
        """Give 0 to every blank written answer that has no mark, in all questions. Returns a message."""
        rows = self.read_rows()
        unanswered = [
            (student, question)
            for question in self.record.items
            for student in self.record.students
            if question.written
            and not student.answers[question.name]
            and not rows[student.key, question.name]["mark"]
        ]
        blank = [(student, question) for student, question in unanswered if student.is_blank(question)]
        for student, question in blank:
            self._append_entry(student, question, "mark", "", "0")
        message = f"Blank answers given 0, over all questions: {len(blank)}."
        if len(blank) < len(unanswered):
            message += (
                f" Left unmarked, since another file may hold the answer: {len(unanswered) - len(blank)}."
            )
        return f"{message} {self.flush_journal()}".strip()

    def _append_entry(
        self, student: StudentRecord, question: QuestionRecord, field: str, before: str, after: str
    ) -> None:
        entry = journal.Entry(
            student=student.key,
            question=question.name,
            version=student.hash_answer(question),
            field=field,
            before=before,
            after=after,
            points=question.points,
        )
        journal.append_entry(self.output_directory, entry)

    def flush_journal(self) -> str:
        """Write the journal's entries to marks.csv. Returns a message if that file is locked, or else ""."""
        while True:  # read again if a spreadsheet saved the file during the read
            version = _get_file_version(self.marks_path)
            rows = self.read_rows()
            if version == _get_file_version(self.marks_path):
                break
        try:
            marks.write_marks(self.output_directory, self.record, rows)
        except PermissionError:
            return "Saved. marks.csv will be updated once the spreadsheet unlocks it."
        return ""


def _parse_edit(edit: dict[str, Any], points: float) -> dict[str, str]:
    values = {}
    if "mark" in edit:
        values["mark"] = marks.parse_mark(edit["mark"], points)
    if "comment" in edit:
        values["comment"] = marks.parse_comment(edit["comment"])
    if "flag" in edit:
        values["flag"] = str(edit["flag"])
    return values


def _get_file_version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size
