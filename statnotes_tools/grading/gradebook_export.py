"""Parsing of a gradebook exported from Canvas or Moodle, keeping the raw text of each field."""

import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from .csv_files import BYTE_ORDER_MARK, DELIMITERS, parse_number, read_csv_text

IDENTIFIER_PATTERN = r"([^\d,;\t]+)(\d+)"  # Moodle's "Participant 11"
MIN_FIELD_COUNT = 3
UNKNOWN_FORMAT_MESSAGE = (
    "this is neither Canvas's gradebook (Grades > Export) nor Moodle's grading worksheet "
    "(on the assignment's page of submissions: Download grading worksheet)"
)
MAX_POINTS_ATOL = 0.005  # the sites show two decimals
# A notebook that is added manually may be named by a value in any of these columns.
ALIAS_COLUMNS = (
    "id",
    "sis user id",
    "sis login id",
    "email address",
    "id number",
    "username",
    "full name",
    "student",
)
CANVAS_IDENTITY_COLUMNS = (
    "student",
    "lastname",
    "firstname",
    "id",
    "sis user id",
    "sis login id",
    "integration id",
    "root account",
    "section",
)
# Moodle's worksheet is in the site's language.
MOODLE_STATUS_COLUMNS = ("status", "statut", "estado", "stato", "estat")
MOODLE_NO_PATTERN = (
    r"no|non|não|nein|nee|nej|nei|nie|ne|nem|nu|ei|ez|hayır|tidak|không"
    r"|όχι|нет|ні|не|否|いいえ|아니[오요]|لا|לא"
)
MOODLE_DRAFT_PATTERN = r"[^(（]+[(（]\D+[)）]"  # "Draft (not submitted)" is the only status with parentheses
CANVAS_LOCK_REASONS = frozendict({"ex": "the student is excused", "n/a": "it is not assigned to the student"})


@dataclass(frozen=True)
class Field:
    text: str
    raw_text: str  # with any quotation marks and spaces
    terminator: str  # the delimiter or line ending that follows it
    offset: int  # in the file's text


@dataclass(frozen=True)
class Table:
    delimiter: str
    header: list[Field]
    rows: list[list[Field]]

    @property
    def column_names(self) -> list[str]:
        return [normalize_text(field.text) for field in self.header]


@dataclass(frozen=True)
class GradebookRow:
    id: str
    name: str
    grade: Field
    aliases: set[str]  # the normalized values of ALIAS_COLUMNS
    lock_reason: str = ""  # why the grade must not be changed
    is_late: bool | None = None
    has_submission: bool = True


class AssignmentColumn(NamedTuple):
    title: str
    max_points_text: str
    rows: list[GradebookRow]
    grade_index: int
    anonymous_name: str = ""  # Moodle's "Participant", which names the directories of an anonymous download


@dataclass(frozen=True)
class Gradebook:
    site: str
    byte_order_mark: str
    table: Table
    column: AssignmentColumn
    scale_factor: float = 1


def read_gradebook(
    path: Path,
    column_title: str | None,
    assignment_titles: list[str],
    total_points: float,
    scale: bool | None,
) -> Gradebook:
    """Read an export. If `column_title` is None, `assignment_titles` select the column.

    `scale` is the value of --scale: None requires the column's maximum to equal `total_points`.
    """
    text = read_csv_text(path)
    byte_order_mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
    try:
        table = _parse_table(text)
        if _is_canvas_header(table.header):
            column = _parse_canvas_column(table, column_title, assignment_titles)
            gradebook = Gradebook("Canvas", byte_order_mark, table, column)
        else:
            gradebook = Gradebook("Moodle", byte_order_mark, table, _parse_moodle_column(table, column_title))
        return replace(gradebook, scale_factor=_compute_scale_factor(gradebook, total_points, scale))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def normalize_id(text: str) -> str:
    """Remove the fraction from an id that was saved as a float, as pandas does in a column with blanks."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def normalize_text(text: str) -> str:
    """Normalize case, whitespace and Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def extract_alphanumerics(text: str) -> str:
    """Return the letters and digits, in lowercase and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _compute_scale_factor(gradebook: Gradebook, total_points: float, scale: bool | None) -> float:
    column = gradebook.column
    max_points = parse_number(column.max_points_text)
    if max_points is None:
        is_omitted = gradebook.site == "Canvas" and not column.max_points_text  # that row is optional
        if scale or (scale is None and not is_omitted):
            raise ValueError(f"{column.title!r} has no maximum that can be read: add --no-scale to ignore it")
        return 1
    if scale is None and abs(max_points - total_points) > MAX_POINTS_ATOL:
        raise ValueError(
            f"{column.title!r} is out of {max_points:g}, but the assignment is out of {total_points:g}: "
            "add --scale to convert the marks, or --no-scale to enter them unchanged"
        )
    return max_points / total_points if scale and total_points else 1


def _is_canvas_header(row: list[Field]) -> bool:
    return {"id", "section"} <= {normalize_text(field.text) for field in row}


def _find_english_header(rows: list[list[Field]]) -> int | None:
    for index, row in enumerate(rows):
        if _is_canvas_header(row) or "identifier" in (normalize_text(field.text) for field in row):
            return index
    return None


def _find_translated_header(rows: list[list[Field]]) -> int | None:
    """Return the index of the row above Moodle's first participant."""
    prefixes = {}
    for index, row in enumerate(rows):
        match = re.fullmatch(IDENTIFIER_PATTERN, row[0].text)
        if not match and row[0].text.isdecimal() and len(row) > 1:  # pandas has added an index column
            match = re.fullmatch(IDENTIFIER_PATTERN, row[1].text)
        if index and match and len(row) >= MIN_FIELD_COUNT:
            prefixes[index] = match[1]
    if not prefixes:
        return None
    # A title such as "Assignment 1" matches too, so a tie goes to the lower row.
    [(prefix, _)] = Counter(reversed(prefixes.values())).most_common(1)
    return min(index for index in prefixes if prefixes[index] == prefix) - 1


def _split_fields(text: str, delimiter: str) -> list[list[Field]]:
    """Return the non-empty rows. The csv module does not report a field's raw text."""
    pattern = re.compile(
        rf'(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<unquoted>[^{delimiter}\r\n]*))'
        rf"(?P<terminator>{delimiter}|\r\n|\r|\n|$)"
    )
    start = len(BYTE_ORDER_MARK) if text.startswith(BYTE_ORDER_MARK) else 0
    rows: list[list[Field]] = [[]]
    for match in pattern.finditer(text, start):
        content = match["unquoted"] if match["quoted"] is None else match["quoted"].replace('""', '"')
        rows[-1].append(
            Field(
                content.strip(),
                match[0].removesuffix(match["terminator"]),
                match["terminator"],
                match.start(),
            )
        )
        if match["terminator"] != delimiter:
            rows.append([])
    return [row for row in rows if any(field.text for field in row)]


def _parse_table(text: str) -> Table:
    """The delimiter is the one that yields a site's header. Any rows above that are titles."""
    for find_header, delimiter in itertools.product(
        (_find_english_header, _find_translated_header), DELIMITERS
    ):
        rows = _split_fields(text, delimiter)
        header_index = find_header(rows)
        if header_index is not None:
            break
    else:
        raise ValueError(UNKNOWN_FORMAT_MESSAGE)
    header, *body = rows[header_index:]
    for row in body:
        if len(row) < len(header) or any(field.text for field in row[len(header) :]):
            line_number = text.count("\n", 0, row[0].offset) + 1
            raise ValueError(
                f"line {line_number} does not have the header's {len(header)} columns; export it again"
            )
    return Table(delimiter, header, body)


def _parse_canvas_column(
    table: Table, column_title: str | None, assignment_titles: list[str]
) -> AssignmentColumn:
    names = table.column_names
    id_index = names.index("id")
    student_rows = [row for row in table.rows if row[id_index].text]
    grade_index = _find_canvas_column(table.header, student_rows, column_title, assignment_titles)
    # The "Points Possible" row has no id.
    metadata = [row[grade_index].text for row in table.rows if not row[id_index].text]
    max_points_text = next((text for text in metadata if re.search(r"\d", text)), "")
    rows = []
    for row in student_rows:
        values = _map_columns(names, row)
        split_name = f"{values.get('lastname', '')}, {values.get('firstname', '')}".strip(", ")
        rows.append(
            GradebookRow(
                id=normalize_id(row[id_index].text),
                name=values.get("student") or split_name,
                grade=row[grade_index],
                aliases=_collect_aliases(values),
                lock_reason=CANVAS_LOCK_REASONS.get(normalize_text(row[grade_index].text), ""),
            )
        )
    return AssignmentColumn(table.header[grade_index].text, max_points_text, rows, grade_index)


def _find_canvas_column(
    header: list[Field],
    student_rows: list[list[Field]],
    column_title: str | None,
    assignment_titles: list[str],
) -> int:
    """An assignment's column is headed "TITLE (ID)". It can be selected by that, by TITLE or by ID."""
    assignments = {
        index: match.group(0, 1, 2)
        for index, field in enumerate(header)
        if (match := re.fullmatch(r"(.+) \((\d+)\)", field.text))
    }
    expected = set(map(extract_alphanumerics, [column_title] if column_title else assignment_titles))
    indices = [
        index for index, names in assignments.items() if expected & set(map(extract_alphanumerics, names))
    ]
    if not indices and not column_title and len(assignments) == 1:
        # Use the only assignment, unless it has grades, which may be for other work.
        indices = [index for index in assignments if not any(row[index].text for row in student_rows)]
    if len(indices) != 1:
        titles = ", ".join(repr(header[index].text) for index in indices or assignments) or "none"
        raise ValueError(f"name this assignment's column with --column; the assignments are {titles}")
    return indices[0]


def _parse_moodle_column(table: Table, column_title: str | None) -> AssignmentColumn:
    """The header is in the site's language, so a column without its English name is found by its values."""
    names = table.column_names
    id_index = names.index("identifier") if "identifier" in names else int(not names[0])
    anonymous_name, ids = _parse_moodle_ids([row[id_index].text for row in table.rows])
    # The maximum is the same number in every row, and is the column after the grade.
    constant_indices = [
        index
        for index in range(len(names))
        if len({row[index].text for row in table.rows}) == 1
        and parse_number(table.rows[0][index].text) is not None
    ]
    grade_name = normalize_text(column_title or "grade")
    if grade_name in names:
        grade_index = names.index(grade_name)
    elif constant_indices and not column_title:
        grade_index = constant_indices[-1] - 1
    else:
        titles = ", ".join(field.text for field in table.header)
        raise ValueError(f"name the column of grades with --column; the columns are {titles}")
    if "scale" in names:
        raise ValueError(
            "the assignment is graded on a scale: set it to points in Moodle, and export it again"
        )
    max_index = names.index("maximum grade") if "maximum grade" in names else grade_index + 1
    name_index = names.index("full name") if "full name" in names else id_index + 1
    is_anonymous = "full name" not in names and (
        grade_index <= name_index or "status" in names[: name_index + 1]
    )
    status_indices = [index for index, name in enumerate(names) if name in MOODLE_STATUS_COLUMNS]
    status_indices = status_indices or list(range(id_index + 2, grade_index))
    # "Grade can be changed" follows the maximum, or else the marking workflow's state.
    lock_indices = [index for index, name in enumerate(names) if name == "grade can be changed"]
    lock_indices = lock_indices or list(range(len(names)))[max_index + 1 : max_index + 3]
    rows = []
    for row, participant_id in zip(table.rows, ids, strict=True):
        values = _map_columns(names, row)
        status = normalize_text(values.get("status", "")) if "grade" in names else ""  # English only
        rows.append(
            GradebookRow(
                id=participant_id,
                name="" if is_anonymous else row[name_index].text,
                grade=row[grade_index],
                aliases=_collect_aliases(values),
                lock_reason=_find_moodle_lock_reason(row, status_indices, lock_indices),
                has_submission=not status.startswith("no submission"),
                is_late=bool(re.search(r"\blate\b", status)) if "submitted" in status else None,
            )
        )
    max_points_text = table.rows[0][max_index].text if max_index in constant_indices else ""
    return AssignmentColumn(
        table.header[grade_index].text, max_points_text, rows, grade_index, anonymous_name
    )


def _find_moodle_lock_reason(row: list[Field], status_indices: list[int], lock_indices: list[int]) -> str:
    if any(re.fullmatch(MOODLE_NO_PATTERN, row[index].text.lower()) for index in lock_indices):
        return "Moodle has locked the grade"
    for index in status_indices:
        status = row[index].text.partition(" - ")[0]  # the rest is about lateness, extensions and grading
        if re.match(MOODLE_DRAFT_PATTERN, status) or status.startswith("Reopened"):
            return f"its status in Moodle is {status!r}"
    return ""


def _parse_moodle_ids(identifiers: list[str]) -> tuple[str, list[str]]:
    """Return the common prefix and the numbers of identifiers such as "Participant 11"."""
    matches = list(filter(None, (re.fullmatch(IDENTIFIER_PATTERN, text) for text in identifiers)))
    prefixes = {match[1] for match in matches}
    if len(matches) < len(identifiers) or len(prefixes) != 1:
        raise ValueError(UNKNOWN_FORMAT_MESSAGE)
    return prefixes.pop(), [match[2] for match in matches]


def _map_columns(column_names: list[str], row: list[Field]) -> dict[str, str]:
    return {name: field.text for name, field in zip(column_names, row, strict=False)}


def _collect_aliases(values: dict[str, str]) -> set[str]:
    return {normalize_text(normalize_id(values[name])) for name in ALIAS_COLUMNS if values.get(name)}
