"""Each student's totals, and grades.csv, which every run regenerates."""

from pathlib import Path

from .csv_files import format_number, write_csv
from .marks import Rows, get_final_mark
from .record import ClassRecord, StudentRecord

# The questions' columns come between these.
LEADING_COLUMNS = ("student", "score", "max_score", "status")
TRAILING_COLUMNS = (
    "written",
    "total",
    "max_total",
    "unmarked",
    "name",
    "id",
    "late",
    "submitted",
    "file",
    "other_files",
    "notes",
    "handout",
)
LATE_LABELS = frozendict({True: "yes", False: "no", None: ""})


def summarize_student(record: ClassRecord, student: StudentRecord, rows: Rows) -> dict[str, str]:
    """Return the leading and trailing columns. `score` and `total` are empty if a check has no mark."""
    coded_marks = [get_final_mark(rows[student.key, q.name]) for q in record.items if not q.written]
    written_marks = [get_final_mark(rows[student.key, q.name]) for q in record.items if q.written]
    coded_total = _sum_marks(coded_marks)
    written_total = _sum_marks(written_marks)
    # With no coded questions, an unreadable submission has a score only once it is fully marked.
    has_score = all(coded_marks) if coded_marks else bool(student.cells) or all(written_marks)
    has_written_total = any(written_marks) or not written_marks
    review_notes = [
        f"{question_name}: {reason}"
        for question_name, reason in student.score.doubts.items()
        if not rows[student.key, question_name]["mark"]
    ]
    other_notes = [note for note in student.notes if not any(note in text for text in review_notes)]
    return {
        "student": student.key,
        "score": format_number(coded_total) if has_score else "",
        "max_score": format_number(sum(q.points for q in record.items if not q.written)),
        "status": "review" if review_notes and student.status == "ok" else student.status,
        "written": format_number(written_total) if has_written_total else "",
        "total": format_number(coded_total + written_total) if has_score else "",
        "max_total": format_number(sum(q.points for q in record.items)),
        "unmarked": str(written_marks.count("")),
        "name": student.name or ("" if student.site else student.key),
        "id": student.key if student.site else "",
        "late": LATE_LABELS[student.late],
        "submitted": student.submitted,
        "file": student.file,
        "other_files": "; ".join(student.others),
        "notes": " ".join(review_notes + other_notes),
        "handout": "earlier" if student.has_earlier_handout else "current" if student.cells else "",
    }


def write_grades(path: Path, record: ClassRecord, rows: Rows) -> None:
    reserved_names = LEADING_COLUMNS + TRAILING_COLUMNS
    question_columns = [f"question {q.name}" if q.name in reserved_names else q.name for q in record.items]
    table = [[*LEADING_COLUMNS, *question_columns, *TRAILING_COLUMNS]]
    for student in record.students:
        summary = summarize_student(record, student, rows)
        leading = [summary[column] for column in LEADING_COLUMNS]
        marks = [get_final_mark(rows[student.key, q.name]) for q in record.items]
        trailing = [summary[column] for column in TRAILING_COLUMNS]
        table.append(leading + marks + trailing)
    write_csv(path, table)


def _sum_marks(marks: list[str]) -> float:
    return sum(float(mark or 0) for mark in marks)
