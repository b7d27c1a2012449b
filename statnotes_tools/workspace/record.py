"""The record of the files written into a directory, which tells an edited file from an outdated one."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from statnotes_tools.errors import BookError

from .directory import RECORD_FILENAME
from .files import compute_digest, compute_file_digest, write_file_atomically
from .migration.manifest import compute_legacy_digest, load_released_digests


class Entry(NamedTuple):
    """The version of a file that the user last received. A field is "" if it is unknown."""

    digest: str  # `compute_digest`, which only an edit changes.
    checksum: str = ""  # The SHA-256 of all its bytes, which a new output or new metadata also changes.


@dataclass
class Changes:
    """The result of an update, as POSIX paths within the book directory."""

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # Kept, although there is a newer version.


class Record:
    """The record in `book_directory / prefix`. All names are POSIX paths within `book_directory`.

    No file in `tracked_names` is ever written or deleted.
    """

    def __init__(self, book_directory: Path, prefix: str = "", tracked_names: frozenset[str] = frozenset()):
        self.book_directory = book_directory
        self.prefix = prefix
        self.tracked_names = tracked_names
        self.path = book_directory / prefix / RECORD_FILENAME
        self.entries = self._read_entries()
        self._adopt_released_files()

    def update_files(self, files: Mapping[str, bytes]) -> Changes:
        """Write each of `files` that is missing, or is outdated and has no edit.

        An interrupted update can be repeated: a file that equals its new version counts as unedited.
        """
        self.save()  # Marks the directory as a copy before the first file changes.
        changes = Changes()
        for name, content in files.items():
            self._update_file(name, content, changes)
        self.save()
        return changes

    def remove_files(self, is_obsolete: Callable[[str], bool]) -> None:
        """Delete the obsolete files that have no edit, and the directories that this leaves empty."""
        self.save()
        for name in list(filter(is_obsolete, self.entries)):
            path = self.book_directory / name
            if name in self.tracked_names or self.is_edited(name):
                continue
            path.unlink(missing_ok=True)
            for parent in path.parents[: name.count("/")]:
                if parent.is_dir() and not any(parent.iterdir()):
                    parent.rmdir()
            del self.entries[name]
        self.save()

    def is_edited(self, name: str) -> bool:
        path = self.book_directory / name
        return path.is_file() and compute_file_digest(path) != self.entries.get(name, Entry("")).digest

    def set_version(self, name: str, content: bytes) -> None:
        self.entries[name] = Entry(compute_digest(name, content), sha256(content).hexdigest())

    def save(self) -> None:
        entries = {name.removeprefix(self.prefix): entry._asdict() for name, entry in self.entries.items()}
        content = json.dumps(entries, indent=1, sort_keys=True).encode()
        is_current = self.path.exists() and self.path.read_bytes() == content
        if not is_current and self.prefix + RECORD_FILENAME not in self.tracked_names:
            write_file_atomically(self.path, content)

    def _update_file(self, name: str, content: bytes, changes: Changes) -> None:
        path = self.book_directory / name
        is_tracked = name in self.tracked_names
        if not path.exists():
            # A dangling symlink may point to the user's version on an unmounted drive.
            if not is_tracked and not path.is_symlink():
                write_file_atomically(path, content)
                self.set_version(name, content)
                changes.created.append(name)
            return
        current_digest = compute_file_digest(path)
        new_digest = compute_digest(name, content)
        new_checksum = sha256(content).hexdigest()
        if name not in self.entries:
            is_only_version = load_released_digests().get(name) == {new_digest}
            is_current = is_only_version or current_digest == new_digest
            self.entries[name] = Entry(new_digest, new_checksum) if is_current else Entry("")
        entry = self.entries[name]
        is_edited = current_digest not in (entry.digest, new_digest)
        if is_edited:
            changes.edited.append(name)
        if is_edited or is_tracked:
            if new_digest not in (entry.digest, current_digest):
                changes.outdated.append(name)
            return
        if current_digest != new_digest or entry.checksum != new_checksum:
            if path.read_bytes() != content:
                write_file_atomically(path, content)
                changes.updated.append(name)
            self.set_version(name, content)

    def _read_entries(self) -> dict[str, Entry]:
        if not self.path.exists():
            return {}
        try:
            stored_entries = json.loads(self.path.read_bytes()).items()
            return dict(self._parse_entry(self.prefix + name, value) for name, value in stored_entries)
        except (ValueError, TypeError, AttributeError) as error:
            raise BookError(
                f"{self.path} is corrupt ({error}). Delete it, and run `statnotes init` again: "
                "every file that differs from the installed version is then kept"
            ) from None

    def _parse_entry(self, name: str, value: dict[str, str] | str) -> tuple[str, Entry]:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ValueError(f"{name} is outside the directory")
        if not isinstance(value, str):
            return name, Entry(**value)
        # Version 0.2 stored one digest, with another definition.
        path = self.book_directory / name
        is_unedited = path.is_file() and compute_legacy_digest(name, path.read_bytes()) == value
        return name, Entry(compute_file_digest(path) if is_unedited else "")

    def _adopt_released_files(self) -> None:
        """Enter each unrecorded file that is as version 0.1 or 0.2 wrote it."""
        for name, digests in load_released_digests().items():
            path = self.book_directory / name
            is_in_scope = name.startswith(self.prefix or ("_", "book/"))
            if is_in_scope and not self.entries.get(name, Entry("")).digest and path.is_file():
                digest = compute_file_digest(path)
                if digest in digests:
                    self.entries[name] = Entry(digest)
