"""gradebook.csv: the site's export with the settled totals, and nothing that could revert another grade."""

import hashlib
import re
from collections import Counter
from dataclasses import replace

from .csv_files import format_number, parse_number
from .files import write_file_atomically
from .gradebook_export import (
    CANVAS_IDENTITY_COLUMNS,
    Field,
    Gradebook,
    GradebookRow,
    extract_alphanumerics,
    normalize_id,
    normalize_text,
)
from .grades import summarize_student
from .marks import Rows, format_flags
from .record import ClassRecord, StudentRecord
from .store import Store

MOODLE_UPLOAD_NOTE = (
    "Upload it before feedback.zip: Moodle skips a row whose grade or feedback has changed since the export."
)


def match_students(gradebook: Gradebook, students: list[StudentRecord]) -> dict[str, GradebookRow]:
    """Map student keys to rows of the gradebook, where the match is one to one."""
    rows_by_id: dict[str, list[GradebookRow]] = {}
    for row in gradebook.column.rows:
        rows_by_id.setdefault(row.id, []).append(row)
    matches = {}
    for student in students:
        candidates = []
        if student.site == gradebook.site:
            # A group's files have the group's own id on Moodle, and one member's id on Canvas.
            candidates = [
                row for row in rows_by_id.get(student.key, []) if _is_same_person(gradebook, row, student)
            ]
        elif not student.site:
            alias = normalize_text(student.key)
            candidates = [row for row in gradebook.column.rows if alias in row.aliases]
        if len(candidates) == 1:
            matches[student.key] = candidates[0]
    match_counts = Counter(row.grade for row in matches.values())
    return {key: row for key, row in matches.items() if match_counts[row.grade] == 1}


def merge_roster(gradebook: Gradebook, students: list[StudentRecord]) -> list[StudentRecord]:
    """Return the students with their full names, and with the lateness that Moodle's worksheet reports."""
    matches = match_students(gradebook, students)
    merged = []
    for student in students:
        row = matches.get(student.key)
        if row:
            is_late = student.late if row.is_late is None else row.is_late
            student = replace(student, name=row.name or student.name, late=is_late)
        merged.append(student)
    return merged


def write_gradebook(store: Store, gradebook: Gradebook, record: ClassRecord, rows: Rows) -> list[str]:
    """Write gradebook.csv with each settled total filled in. Returns the lines of a report."""
    column = gradebook.column
    matches = match_students(gradebook, record.students)
    new_marks = {}
    notes = []
    for student in record.students:
        summary = summarize_student(record, student, rows)
        mark = summary["total"]
        if mark and gradebook.scale_factor != 1:
            mark = format_number(round(float(mark) * gradebook.scale_factor, 2))
        flagged_names = [q.name for q in record.items if format_flags(student, rows[student.key, q.name])]
        skip_reason = _find_unsettled_reason(summary, flagged_names)
        skip_reason = skip_reason or _find_row_skip_reason(gradebook, matches.get(student.key), student, mark)
        if skip_reason:
            notes.append(f"{student.label}: not entered, as {skip_reason}")
            continue
        if student.status == "older_attempt":
            notes.append(f"{student.label}: {mark} is for an earlier attempt, as the newest cannot be used")
        field = matches[student.key].grade
        if field.text and parse_number(field.text) != float(mark):
            notes.append(f"{student.label}: {mark} replaces {field.text}")
        has_decimal_comma = "," in column.max_points_text
        new_marks[field] = mark.replace(".", ",") if has_decimal_comma else mark
    matched_fields = {row.grade for row in matches.values()}
    for row in column.rows:
        if row.grade not in matched_fields:
            notes.append(f"{row.name} ({row.id}): left as it was, as no submission matches".strip())

    path = store.output_directory / "gradebook.csv"
    contents = _format_upload(gradebook, new_marks).encode()
    write_file_atomically(path, contents)
    store.save_json("gradebook", hashlib.sha256(contents).hexdigest())
    heading = (
        f"Wrote {path} for {gradebook.site}: "
        f"{len(new_marks)} of {len(column.rows)} rows filled in {column.title!r}."
    )
    if gradebook.site == "Moodle":
        notes.append(MOODLE_UPLOAD_NOTE)
    return [heading, *(f"  {note}" for note in notes)]


def remove_stale_gradebook(store: Store) -> list[str]:
    """Delete an earlier run's gradebook.csv, unless the user has edited it. Returns the lines of a report."""
    path = store.output_directory / "gradebook.csv"
    if path.exists() and store.load_json("gradebook") == hashlib.sha256(path.read_bytes()).hexdigest():
        path.unlink()
        return [f"Removed {path}, which would be out of date: add --gradebook to write it again."]
    return []


def _find_unsettled_reason(summary: dict[str, str], flagged_names: list[str]) -> str:
    if not summary["total"]:
        return f"the marking is incomplete ({summary['status']})"
    if summary["unmarked"] != "0":
        return f"the marking is incomplete ({summary['unmarked']} unmarked)"
    return f"a flag is open on {', '.join(flagged_names)}" if flagged_names else ""


def _find_row_skip_reason(
    gradebook: Gradebook, row: GradebookRow | None, student: StudentRecord, mark: str
) -> str:
    max_points = parse_number(gradebook.column.max_points_text)
    if not row:
        reason = "no single row matches its id and name, as for a group"
    elif row.lock_reason:
        reason = row.lock_reason
    elif student.site and not row.has_submission:
        reason = "the worksheet shows no submission: export it again"
    elif gradebook.site == "Moodle" and max_points is not None and float(mark) > max_points:
        reason = f"Moodle skips a mark above its maximum of {max_points:g}"
    else:
        return ""
    return f"{reason}; the mark is {mark}"


def _format_upload(gradebook: Gradebook, new_marks: dict[Field, str]) -> str:
    """Return the export's table with `new_marks`.

    Canvas imports every cell that differs from its current grade, so it gets no other column or student.
    """
    table = gradebook.table
    grade_index = gradebook.column.grade_index
    indices = list(range(len(table.header)))
    rows = [table.header, *table.rows]
    id_indices = []
    if gradebook.site == "Canvas":
        names = table.column_names
        id_indices = [index for index in indices if names[index] in CANVAS_IDENTITY_COLUMNS]
        indices = [*id_indices, grade_index]
        unchanged = {row.grade for row in gradebook.column.rows} - new_marks.keys()
        rows = [row for row in rows if row[grade_index] not in unchanged]
    lines = []
    for row in rows:
        texts = [field.raw_text for field in row]
        for index in id_indices:
            if normalize_id(row[index].text) != row[index].text:
                texts[index] = normalize_id(row[index].text)
        if mark := new_marks.get(row[grade_index]):
            is_quoted = table.delimiter in mark or texts[grade_index].startswith('"')
            texts[grade_index] = f'"{mark}"' if is_quoted else mark
        lines.append(table.delimiter.join(texts[index] for index in indices) + row[-1].terminator)
    return gradebook.byte_order_mark + "".join(lines)


def _is_same_person(gradebook: Gradebook, row: GradebookRow, student: StudentRecord) -> bool:
    """A name in a download may lack punctuation, spaces, accents or a middle name, or add a username."""
    name = extract_alphanumerics(student.name)
    anonymous_name = extract_alphanumerics(gradebook.column.anonymous_name)
    if anonymous_name and name.replace(row.id, "") == anonymous_name:
        return True
    row_words = _split_name(row.name)
    if not row_words or not name:
        return False
    if gradebook.site == "Canvas":  # its file names join the words, and once dropped non-ASCII letters
        ascii_words = _split_name(row.name.encode("ascii", errors="ignore").decode())
        is_concatenation = re.fullmatch(f"(?:{'|'.join(row_words | ascii_words)}){{1,9}}", name)
        return bool(is_concatenation) or all(word in name for word in row_words)
    words = _split_name(student.name)
    return (
        name == extract_alphanumerics(row.name)
        or row_words <= words
        or (len(words) > 1 and words <= row_words)
    )


def _split_name(name: str) -> set[str]:
    return set(map(extract_alphanumerics, re.split(r"[\s_,]+", name))) - {""}
