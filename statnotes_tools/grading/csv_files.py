"""Reading and writing of CSV files that users edit in a spreadsheet."""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .files import write_file_atomically

DELIMITERS = ",;\t"
BYTE_ORDER_MARK = "\ufeff"
NUMBER_PATTERN = r"\d+([.,]\d+)?([eE][+-]?\d{1,2})?"
FORMULA_PATTERN = r"'*(\s*[=+\-@]|[\t\r])"  # what a spreadsheet may evaluate, after any escaping apostrophes


class CsvRow(NamedTuple):
    line_number: int
    values: dict[str, str]  # by column name


def read_csv_text(path: Path) -> str:
    """Decode the file as UTF-8, keeping any byte-order mark and the line endings."""
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not in the UTF-8 encoding: save it as "CSV UTF-8"') from None


def split_lines(text: str) -> list[str]:
    """Split at CR, LF and CRLF only, unlike `str.splitlines`, and drop any byte-order mark."""
    return io.StringIO(text.removeprefix(BYTE_ORDER_MARK), newline="").readlines()


def detect_delimiter(header_line: str) -> str:
    """Return the delimiter of a header, or a comma if it has one column.

    Only the header is sniffed, since data rows have decimal commas and free text.
    """
    # A delimiter in a quoted title does not count, and Sniffer would take an apostrophe for a quote.
    sample = re.sub(r"\"[^\"]*\"|'", "", header_line)
    sniffer = csv.Sniffer()
    # Every delimiter is consistent over a single line, so this order decides between those that occur.
    sniffer.preferred = sorted(DELIMITERS, key=sample.count, reverse=True)
    try:
        return sniffer.sniff(sample, DELIMITERS).delimiter
    except csv.Error:
        return ","


def read_csv(path: Path, known_columns: Sequence[str], required_columns: Sequence[str]) -> list[CsvRow]:
    """Read the rows below the first line with `required_columns`. `known_columns` match in any case."""
    lines = split_lines(read_csv_text(path))
    # Sniff only the required titles, since one that the user added may contain any number of commas.
    title_pattern = re.compile(rf"\b(?:{'|'.join(required_columns)})\b\W*", re.IGNORECASE)
    for line_number, line in enumerate(lines, 1):
        delimiter = detect_delimiter("".join(title_pattern.findall(line.replace('"', ""))))
        titles = next(csv.reader([line], delimiter=delimiter))
        header = [_normalize_title(title, known_columns) for title in titles]
        if set(required_columns) <= set(header):
            duplicates = [name for name in header if name and header.count(name) > 1]
            if duplicates:
                raise ValueError(f"{path} has two columns named {duplicates[0]!r}: rename one")
            return _parse_rows(path, lines, delimiter, header, header_line_number=line_number)
    raise ValueError(
        f"{path} has no header with the columns {', '.join(required_columns)}, "
        'separated by commas, semicolons or tabs: restore it and save as "CSV UTF-8"'
    )


def write_csv(path: Path, rows: list[list[str]]) -> None:
    buffer = io.StringIO()
    for row in rows:
        # Some spreadsheets split at semicolons or tabs, which could expose a formula in an unquoted field.
        has_other_delimiter = re.search("[;\t]", "".join(row))
        writer = csv.writer(buffer, quoting=csv.QUOTE_ALL if has_other_delimiter else csv.QUOTE_MINIMAL)
        writer.writerow(map(_escape_formula, row))
    # Excel detects UTF-8 only by the byte-order mark.
    write_file_atomically(path, buffer.getvalue().encode("utf-8-sig", errors="replace"))


def format_number(value: float | None) -> str:
    return "" if value is None else f"{value:.10f}".rstrip("0").rstrip(".")


def parse_number(text: str) -> float | None:
    """Parse a number with a decimal point or a decimal comma. Returns None for other text."""
    return float(text.replace(",", ".")) if re.fullmatch(NUMBER_PATTERN, text.strip()) else None


def _parse_rows(
    path: Path, lines: list[str], delimiter: str, header: list[str], header_line_number: int
) -> list[CsvRow]:
    # Without `strict`, an unclosed quotation mark would merge the rows below it into one field.
    reader = csv.reader(lines[header_line_number:], delimiter=delimiter, strict=True)
    rows = []
    line_number = header_line_number + 1
    try:
        for fields in reader:
            values = {}
            for name, text in zip(itertools.chain(header, itertools.repeat("")), fields, strict=False):
                if name:
                    values[name] = _unescape_formula(text)
                elif text.strip():
                    raise csv.Error(f"{text!r} is in a column with no heading")
            rows.append(CsvRow(line_number, values))
            line_number = header_line_number + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line_number}: {error}; check its delimiters and quotation marks"
        ) from None
    return rows


def _normalize_title(title: str, known_columns: Sequence[str]) -> str:
    name = title.strip().lower()
    return name if name in known_columns else _unescape_formula(title)


def _escape_formula(text: str) -> str:
    return "'" + text if re.match(FORMULA_PATTERN, text) else text


def _unescape_formula(text: str) -> str:
    return text[1:] if re.match("'" + FORMULA_PATTERN, text) else text
