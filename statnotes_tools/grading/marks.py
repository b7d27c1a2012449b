"""marks.csv, which stores the manual marks and comments."""

import math
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from . import journal, lms
from .csv_files import format_number, parse_number, read_csv, write_csv
from .record import ClassRecord, QuestionRecord, StudentRecord, compute_digest

REQUIRED_COLUMNS = ("student", "question", "mark", "comment")
COLUMNS = (*REQUIRED_COLUMNS, "student_name", "out_of", "automatic", "flag", "key")
MARK_PATTERN = r"([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?"
MARK_ATOL = 0.006  # a spreadsheet may round to two decimals
UNKNOWN_AUTOMATIC_MARK = "unknown"  # never written

# The texts of the flags are part of the file's format.
CHANGED_FLAG = "answer changed"
AUTOMATIC_CHANGED_FLAG = "automatic mark changed"
ORPHAN_FLAG = "no such submission or question"
SUPERSEDED_FLAG = "another attempt's mark counts"
REVIEW_FLAG_PREFIX = "look: "  # followed by the review reason, until there is a manual mark

type Row = dict[str, str]  # by column name
type Rows = dict[tuple[str, str], Row]  # by student key and question name


class RowKey(NamedTuple):
    """The `key` column: "ROW_ID-ANSWER_VERSION", then "-APPLIED_COUNT" if the row has journal entries."""

    row_id: str
    answer_version: str
    applied_count: int


class MigrationCandidate(NamedTuple):
    """A row that may supply a student's mark for a question. The greatest in this order does."""

    has_mark: bool
    attempt_order: float
    student_key: str


def read_marks(
    output_directory: Path,
    record: ClassRecord,
    *,
    rescale: bool | None = None,
    previous_points: dict[str, float] | None = None,
) -> Rows:
    """Return a row for each question and student, then each row with manual input that matches neither.

    If a question's points have changed, `rescale` is whether its manual marks change in proportion; None
    raises ValueError. `previous_points`, by question name, applies to the rows without `out_of`.
    """
    previous_points = previous_points or {}
    saved_rows = _parse_marks_file(output_directory / "marks.csv", record, previous_points)
    saved_rows = _migrate_file_name_rows(saved_rows, record)
    entries = journal.read_entries(output_directory)
    rows: Rows = {}
    for question in record.items:
        for student in record.students:
            pair = student.key, question.name
            row = dict.fromkeys(COLUMNS, "") | saved_rows.pop(pair, {"automatic": UNKNOWN_AUTOMATIC_MARK})
            if parse_number(row["out_of"]) is None:
                row["out_of"] = format_number(previous_points.get(question.name, question.points))
            rows[pair] = _build_row(row, student, question, entries.get(pair, []), rescale)
    for pair, row in saved_rows.items():
        if _has_manual_input(row):
            flag = SUPERSEDED_FLAG if SUPERSEDED_FLAG in row["flag"] else ORPHAN_FLAG
            automatic = row["automatic"].replace(UNKNOWN_AUTOMATIC_MARK, "")
            rows[pair] = row | {"flag": _add_flags(row["flag"], flag), "automatic": automatic}
    return rows


def write_marks(output_directory: Path, record: ClassRecord, rows: Rows) -> None:
    students = {student.key: student for student in record.students}
    header = list(dict.fromkeys(column for row in rows.values() for column in row))
    table = [header]
    for (student_key, _), row in rows.items():
        values = row | {"flag": format_flags(students.get(student_key), row)}
        table.append([values.get(column, "") for column in header])
    write_csv(output_directory / "marks.csv", table)


def format_flags(student: StudentRecord | None, row: Row) -> str:
    """Return the row's flags, with its review reason unless it has a manual mark."""
    if student and not row["mark"] and row["question"] in student.score.doubts:
        return _add_flags(row["flag"], REVIEW_FLAG_PREFIX + student.score.doubts[row["question"]])
    return row["flag"]


def get_final_mark(row: Row) -> str:
    return row["mark"] or row["automatic"]


def is_pending(student: StudentRecord, row: Row) -> bool:
    """Whether the row is unmarked or flagged."""
    return not get_final_mark(row) or bool(format_flags(student, row))


def parse_mark(text: str, points: float) -> str:
    """Return the mark in normalized form. Raises ValueError unless it is empty or from 0 to `points`."""
    text = text.strip()
    if not text:
        return ""
    if not re.fullmatch(MARK_PATTERN, text):
        raise ValueError(f"the mark {text!r} is not a number such as 2 or 1.5")
    mark = float(text.replace(",", "."))
    if mark > points:
        raise ValueError(f"the mark {text} is above the maximum of {points:g}")
    return format_number(mark)


def parse_comment(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def _parse_row_key(text: str) -> RowKey:
    row_id, answer_version, count, *_ = [*text.strip().lower().split("-"), "", ""]
    return RowKey(row_id, answer_version, int(count) if count.isdecimal() else 0)


def _build_row(
    saved_row: Row,
    student: StudentRecord,
    question: QuestionRecord,
    entries: list[journal.Entry],
    rescale: bool | None,
) -> Row:
    """Replay the journal on a saved row, flag it if its answer has changed, and fill the derived columns."""
    row = dict(saved_row)
    saved_points = parse_number(row["out_of"]) or 0
    row["flag"] = row["flag"].replace(ORPHAN_FLAG, "").strip("; ")
    key = _parse_row_key(row["key"])
    marked_version = key.answer_version
    # A row with manual input and no key is assumed to be up to date.
    new_entries = entries[key.applied_count :] if marked_version or not _has_manual_input(row) else []
    row["mark"] = _convert_mark(row["mark"], saved_points, student, question, rescale)
    new_entries = [entry.copy() for entry in new_entries]
    for entry in new_entries:
        if entry["field"] == "mark":
            points = entry.get("points", saved_points)
            entry["before"] = _convert_mark(entry["before"], points, student, question, rescale)
            entry["after"] = _convert_mark(entry["after"], points, student, question, rescale)
    row, flags = journal.replay_entries(row, new_entries)
    # Editing only the comment of a marked row does not confirm its mark for a new answer.
    if not flags and any(entry["field"] != "comment" or not row["mark"] for entry in new_entries):
        marked_version = new_entries[-1]["version"]
    current_version = student.hash_answer(question)
    # A key from release 0.1 has only the first digest of a written answer's version.
    if not current_version.startswith(marked_version) and _has_manual_input(row):
        flags.append(CHANGED_FLAG)
    elif _has_new_automatic_mark(row, saved_points, student, question):
        flags.append(AUTOMATIC_CHANGED_FLAG)
    key_parts = [compute_digest(student.key, question.name), current_version]
    if entries:
        key_parts.append(str(len(entries)))
    return row | {
        "student": student.key,
        "question": question.name,
        "student_name": student.name,
        "out_of": format_number(question.points),
        "automatic": format_number(student.score.marks.get(question.name)),
        "flag": _add_flags(row["flag"], *flags),
        "key": "-".join(key_parts),
    }


def _convert_mark(
    mark: str, saved_points: float, student: StudentRecord, question: QuestionRecord, rescale: bool | None
) -> str:
    """Convert a mark out of `saved_points` to the question's current points."""
    if not mark or not float(mark) or math.isclose(saved_points, question.points, abs_tol=MARK_ATOL):
        return mark
    change = f"the points of {question.name} have changed from {saved_points:g} to {question.points:g}"
    if rescale is None:
        raise ValueError(
            f"{change}, and it has marks given by hand: grade with --rescale-marks to convert them "
            "in proportion, or with --keep-marks to leave them as they are"
        )
    if rescale and saved_points:
        return format_number(min(round(float(mark) / saved_points * question.points, 2), question.points))
    if float(mark) > question.points:
        raise ValueError(
            f"{change}, so the mark {mark} of {student.label} cannot be kept: "
            f"lower each mark above {question.points:g} in marks.csv, or use --rescale-marks"
        )
    return mark


def _has_new_automatic_mark(
    row: Row, saved_points: float, student: StudentRecord, question: QuestionRecord
) -> bool:
    """Whether the automatic mark that a manual one overrides has changed, as a fraction of the points."""
    automatic = student.score.marks.get(question.name)
    if not row["mark"] or automatic is None or float(row["mark"]) == automatic:
        return False
    if row["automatic"] == UNKNOWN_AUTOMATIC_MARK:
        return False
    saved_automatic = parse_number(row["automatic"])
    if saved_automatic is None:
        return True
    expected = saved_automatic / saved_points * question.points if saved_points else 0
    return not math.isclose(automatic, expected, abs_tol=MARK_ATOL)


def _parse_marks_file(path: Path, record: ClassRecord, previous_points: dict[str, float]) -> Rows:
    if not path.exists():
        return {}
    points = {question.name: question.points for question in record.items}
    pairs_by_id = {
        compute_digest(student.key, name): (student.key, name)
        for student in record.students
        for name in points
    }
    rows: Rows = {}
    for line_number, values in read_csv(path, COLUMNS, REQUIRED_COLUMNS):
        row = dict.fromkeys(COLUMNS, "") | values
        if "automatic" not in values or not row["key"]:  # the user has deleted the column or added the row
            row["automatic"] = UNKNOWN_AUTOMATIC_MARK
        named_pair = unicodedata.normalize("NFC", row["student"]), row["question"].strip()
        # The key identifies the row even if a spreadsheet has converted the student 007 to 7.
        pair = pairs_by_id.get(_parse_row_key(row["key"]).row_id, named_pair)
        if not _has_manual_input(row):
            rows.setdefault(pair, row | {"flag": "", "mark": "", "comment": ""})
            continue
        student_key, question_name = pair
        location = f"{path}, line {line_number} ({student_key}, {question_name})"
        if pair != named_pair and compute_digest(*named_pair) in pairs_by_id:
            raise ValueError(
                f"{location}: the row names {named_pair} but has this key; empty the key to move it"
            )
        if _has_manual_input(rows.get(pair, {})):
            raise ValueError(f"{location}: an earlier row is for the same student and question; keep one")
        try:
            # The mark may be out of the question's points before or after a correction.
            saved_points = parse_number(row["out_of"]) or previous_points.get(question_name, 0)
            mark = parse_mark(row["mark"], max(points.get(question_name, math.inf), saved_points))
        except ValueError as error:
            raise ValueError(f"{location}: {error}") from None
        flag = row["flag"].partition(REVIEW_FLAG_PREFIX)[0].strip("; ")
        rows[pair] = row | {"mark": mark, "comment": parse_comment(row["comment"]), "flag": flag}
    return rows


def _migrate_file_name_rows(rows: Rows, record: ClassRecord) -> Rows:
    """Move the rows whose `student` is a site's file name, as in release 0.1, to the student with its id."""
    rows = {pair: dict(row) for pair, row in rows.items()}
    for pair, candidates in _find_migration_candidates(rows, record).items():
        student_key, question_name = pair
        if _has_manual_input(rows.get(pair, {})):
            candidates.append(MigrationCandidate(bool(rows[pair]["mark"]), math.inf, student_key))
        *superseded, selected = sorted(candidates)
        if selected.student_key != student_key:
            selected_row = rows.pop((selected.student_key, question_name))
        else:
            selected_row = rows[pair]
        for candidate in superseded:
            row = rows[candidate.student_key, question_name]
            if not row["mark"] and row["comment"] not in selected_row["comment"]:
                selected_row["comment"] = f"{selected_row['comment']}\n{row['comment']}".strip()
            row["flag"] = _add_flags(row["flag"].replace(ORPHAN_FLAG, ""), SUPERSEDED_FLAG)
        rows[pair] = selected_row
    return rows


def _find_migration_candidates(
    rows: Rows, record: ClassRecord
) -> dict[tuple[str, str], list[MigrationCandidate]]:
    site_students = [student for student in record.students if student.site]
    if not site_students:
        return {}
    keys_by_site_id = {student.site_id: student.key for student in site_students}
    student_keys = {student.key for student in record.students}
    question_names = {question.name for question in record.items}
    candidates: dict[tuple[str, str], list[MigrationCandidate]] = {}
    for (row_student, question_name), row in rows.items():
        if row_student in student_keys or question_name not in question_names:
            continue
        if not _has_manual_input(row) or SUPERSEDED_FLAG in row["flag"]:
            continue
        origin = lms.parse_origin(site_students[0].site, row_student)
        if origin and origin.id in keys_by_site_id:
            candidate = MigrationCandidate(bool(row["mark"]), origin.attempt_order, row_student)
            candidates.setdefault((keys_by_site_id[origin.id], question_name), []).append(candidate)
    return candidates


def _has_manual_input(row: Row) -> bool:
    """Whether the row has a mark, a comment, or a value in a column that the user added."""
    return any(
        value.strip()
        for column, value in row.items()
        if column in ("mark", "comment") or column not in COLUMNS
    )


def _add_flags(flags: str, *new_flags: str) -> str:
    additions = [flag for flag in new_flags if flag not in flags]
    return "; ".join(filter(None, [flags.strip("; "), *additions]))
