"""The class's results by question."""

import statistics
from collections import Counter
from typing import NamedTuple

from .marks import Rows, get_final_mark, is_pending
from .record import ClassRecord, QuestionRecord

TABLE_HEADER = ("question", "out of", "mean", "full", "partial", "zero", "blank", "to do")


class QuestionResult(NamedTuple):
    """The mean and the counts of full, partial and zero marks exclude the unmarked answers."""

    question: QuestionRecord
    mean: float | None
    full_count: int
    partial_count: int
    zero_count: int
    blank_count: int
    pending_count: int
    common_hints: list[tuple[str, int]]  # the most frequent first

    def format_cells(self) -> list[str]:
        """Return the values for TABLE_HEADER."""
        counts = self.full_count, self.partial_count, self.zero_count, self.blank_count, self.pending_count
        mean = "-" if self.mean is None else f"{self.mean:.2f}"
        return [self.question.name, f"{self.question.points:g}", mean, *map(str, counts)]


def summarize_questions(record: ClassRecord, rows: Rows) -> list[QuestionResult]:
    return [_summarize_question(record, question, rows) for question in record.items]


def format_results(results: list[QuestionResult]) -> list[str]:
    """Return the lines of a table with aligned columns."""
    table = [list(TABLE_HEADER), *(result.format_cells() for result in results)]
    name_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return [
        "  ".join(["", name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)])
        for name, *cells in table
    ]


def _summarize_question(record: ClassRecord, question: QuestionRecord, rows: Rows) -> QuestionResult:
    student_rows = [(student, rows[student.key, question.name]) for student in record.students]
    marked = [(student, float(mark)) for student, row in student_rows if (mark := get_final_mark(row))]
    marks = [mark for _, mark in marked]
    lost_marks = [mark for mark in marks if mark < question.points]
    hints = [student.score.hints.get(question.name) for student, mark in marked if mark < question.points]
    return QuestionResult(
        question=question,
        mean=statistics.fmean(marks) if marks else None,
        full_count=len(marks) - len(lost_marks),
        partial_count=len(lost_marks) - lost_marks.count(0),
        zero_count=lost_marks.count(0),
        blank_count=sum(student.is_blank(question) for student in record.students),
        pending_count=sum(is_pending(student, row) for student, row in student_rows),
        common_hints=Counter(filter(None, hints)).most_common(3),
    )
