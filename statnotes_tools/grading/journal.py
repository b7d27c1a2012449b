"""A journal of the marking page's edits, so that saving a stale copy of marks.csv cannot undo them.

A row's key ends in the number of entries that have been applied to it. Any later entries are replayed.
"""

import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from .store import STORE_DIRECTORY_NAME

CONFLICT_FLAG_PREFIX = "the marking page had"


class Entry(TypedDict):
    """One line of entries.jsonl."""

    student: str
    question: str
    version: str  # of the answer that the page showed
    field: str  # "mark", "comment" or "flag"
    before: str
    after: str
    points: NotRequired[float]  # the maximum that the page showed; release 0.2 did not record it


class Replay(NamedTuple):
    row: dict[str, str]
    conflict_flags: list[str]


def read_entries(output_directory: Path) -> dict[tuple[str, str], list[Entry]]:
    """Return the entries in order, by student key and question name."""
    entries: dict[tuple[str, str], list[Entry]] = {}
    with contextlib.suppress(FileNotFoundError):
        for line in _get_journal_path(output_directory).read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # a line truncated by a crash was never reported as saved
                entry = json.loads(line)
                entries.setdefault((entry["student"], entry["question"]), []).append(entry)
    return entries


def append_entry(output_directory: Path, entry: Entry) -> None:
    with _get_journal_path(output_directory).open("a") as file:
        file.write("\n" + json.dumps(entry))  # the newline comes first, to end any truncated line
        file.flush()
        os.fsync(file.fileno())


def replay_entries(row: dict[str, str], entries: list[Entry]) -> Replay:
    """Apply the entries to a copy of the row. If a spreadsheet changed the same field, its value is kept."""
    row = dict(row)
    conflict_flags = []
    for field in "flag", "mark", "comment":
        page_value = None
        csv_values = set()  # the values that the page read from marks.csv, as opposed to those that it wrote
        for entry in entries:
            if entry["field"] == field:
                if entry["before"] != page_value:
                    csv_values.add(entry["before"])
                page_value = entry["after"]
        if page_value is None:
            continue
        if row[field] in {*csv_values, "", page_value}:
            row[field] = page_value
        elif field != "flag" and page_value not in csv_values:
            conflict_flags.append(f"{CONFLICT_FLAG_PREFIX} the {field} {page_value!r}")
    return Replay(row, conflict_flags)


def _get_journal_path(output_directory: Path) -> Path:
    return output_directory / STORE_DIRECTORY_NAME / "entries.jsonl"
