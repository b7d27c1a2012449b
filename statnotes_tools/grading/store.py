"""The state in OUT/.statnotes: the assignment's identity, the score cache, the record and other files."""

import contextlib
import hashlib
import html
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .boundary.static_analysis import find_words
from .cells import Cell
from .downloads import MAX_FILE_BYTES, READ_ERRORS, File
from .files import write_file_atomically
from .identification import is_same_assignment
from .master import Master, get_grade_id
from .record import ClassRecord

STORE_DIRECTORY_NAME = ".statnotes"
WORD_SIMILARITY_THRESHOLD = 0.7  # the Jaccard index of a moved master's words with the stored words


class Store:
    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.directory = output_directory / STORE_DIRECTORY_NAME
        self.files_directory = self.directory / "files"
        self._referenced_files: set[Path] = set()

    def get_json_path(self, name: str) -> Path:
        return self.directory / f"{name}.json"

    def load_json(self, name: str) -> Any:
        """Return the value saved under this name, or None if it is missing or corrupt."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads(self.get_json_path(name).read_bytes())
        return None

    def save_json(self, name: str, value: Any) -> None:
        self._write_file(self.get_json_path(name), json.dumps(value).encode())

    def load_record(self) -> ClassRecord:
        data = self.load_json("record")
        if not data:
            raise ValueError(
                f"{self.output_directory} contains no graded class: "
                f"run `statnotes grade ... -o {self.output_directory}` first"
            )
        return ClassRecord.from_json(data)

    def save_record(self, record: ClassRecord) -> None:
        self.save_json("record", asdict(record))

    def save_file(self, file: File) -> str:
        """Copy a student's file for the marking page. Returns its stored name, or "" if it is unreadable."""
        if file.size > MAX_FILE_BYTES or not file.read_bytes:
            return ""
        try:
            contents = file.read_bytes()
        except READ_ERRORS:
            return ""
        path = self.files_directory / hashlib.sha256(contents).hexdigest()
        self._referenced_files.add(path)
        if not path.exists():
            self._write_file(path, contents)
        return path.name

    def delete_unreferenced_files(self) -> None:
        """Delete the stored files that this instance's `save_file` has not received."""
        for path in set(self.files_directory.glob("*")) - self._referenced_files:
            path.unlink()

    def load_earlier_sources(self) -> frozenset[str]:
        """Return the cells of every handout that has been graded here."""
        assignment = self.load_json("assignment") or {"cells": []}
        return frozenset([*(source for source, _ in assignment["cells"]), *assignment.get("sources", [])])

    def load_earlier_names(self) -> list[str]:
        """Return the stem of every master that has been graded here."""
        assignment = self.load_json("assignment")
        return sorted({assignment["name"], *assignment.get("names", [])}) if assignment else []

    def save_assignment(self, master: Master) -> None:
        cells = list(zip(master.handout_sources, map(get_grade_id, master.cells), strict=True))
        assignment = {
            "name": master.path.stem,
            "path": str(master.path.resolve()),
            "cells": cells,
            "names": self.load_earlier_names(),
            "sources": sorted(self.load_earlier_sources()),
        }
        self.save_json("assignment", assignment)

    def require_same_assignment(self, master: Master) -> None:
        """Raise ValueError if the output directory belongs to another assignment."""
        assignment = self.load_json("assignment")
        if assignment:
            name = assignment["name"]
            is_same = _is_revision(master, assignment)
        else:
            name = self._read_feedback_title()
            is_same = name in (None, master.path.stem)
        if not is_same:
            raise ValueError(
                f"{self.output_directory} contains the marks of another assignment, {name}: "
                "choose another -o. If this master corrects that one, restore its path or its title"
            )

    def _read_feedback_title(self) -> str | None:
        """An output directory from release 0.1 has no store, but its feedback pages name the assignment."""
        page = next(self.output_directory.glob("feedback/*.html"), None)
        if not page:
            return None
        match = re.search(r"<title>(.*?): feedback for", page.read_text(errors="replace"))
        return html.unescape(match[1]) if match else None

    def _write_file(self, path: Path, contents: bytes) -> None:
        self.output_directory.mkdir(parents=True, exist_ok=True)
        self.directory.mkdir(mode=0o700, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        write_file_atomically(path, contents)


def _is_revision(master: Master, assignment: dict[str, Any]) -> bool:
    """Whether the master is the stored assignment. If it has been moved, it must have the same title."""
    cells = [Cell("", source, grade_id) for source, grade_id in assignment["cells"]]
    stored_lines = {line for cell in cells for line in cell.source.split("\n")}
    current_lines = {line for source in master.handout_sources for line in source.split("\n")}
    if stored_lines == current_lines:
        return True
    stored_words = find_words("\n".join(stored_lines))
    current_words = find_words("\n".join(current_lines))
    similarity = len(stored_words & current_words) / len(stored_words | current_words)
    has_same_path = assignment["path"] == str(master.path.resolve())
    has_same_title = _extract_title(cells[0].source) == _extract_title(master.handout_sources[0])
    is_moved = has_same_title and similarity >= WORD_SIMILARITY_THRESHOLD
    return (has_same_path or is_moved) and is_same_assignment(master, cells)


def _extract_title(source: str) -> str:
    """Return the first line if it is a heading, without any number of marks."""
    heading = source.partition("\n")[0] if source.startswith("#") else ""
    return re.sub(r"[\d.]+ (marks?|points?)", "", heading)
