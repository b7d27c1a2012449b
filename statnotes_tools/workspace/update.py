"""Update a copy of the book: its source from the installed book, then its notebooks from that source."""

from pathlib import Path
from typing import NamedTuple

from statnotes_tools.errors import BookError

from .directory import (
    BUNDLED_BOOK,
    PAGE_SUFFIXES,
    STUDENT_DIRECTORY,
    list_source_files,
)
from .files import (
    choose_sibling_path,
    compute_digest,
    compute_file_digest,
    list_tracked_files,
    write_file_atomically,
)
from .migration.assignments import is_blank_handout, move_answers
from .record import Changes, Record
from .student_notebooks.solutions import SOLUTIONS_DIRECTORY
from .student_notebooks.write import generate_student_files

STUDENT_PREFIX = f"{STUDENT_DIRECTORY}/"


class UpdateResult(NamedTuple):
    source_changes: Changes
    notebook_changes: Changes
    moved_answers: dict[str, str]
    is_source_locked: bool  # Git tracks the source, and the installed book has newer versions of its files.


def update_copy(book_directory: Path, *, adopt: bool) -> UpdateResult:
    """Create or update the copy in `book_directory`. No edited file and no file that git tracks is changed.

    The source of a book that `statnotes init` did not create is updated only with `adopt`.
    """
    tracked_names = list_tracked_files(book_directory)
    source_record = Record(book_directory, tracked_names=tracked_names)
    notebook_record = Record(book_directory, STUDENT_PREFIX, tracked_names)
    is_tracked = any(name.startswith("book/") for name in tracked_names)
    is_installed_book = book_directory.resolve() == BUNDLED_BOOK
    should_update_source = (
        not is_tracked and not is_installed_book and (adopt or is_managed_copy(source_record))
    )
    moved_answers = move_answers(
        book_directory, set(notebook_record.entries), keep_source=not should_update_source
    )
    return UpdateResult(
        source_changes=update_source(source_record) if should_update_source else Changes(),
        notebook_changes=update_notebooks(notebook_record),
        moved_answers=moved_answers,
        is_source_locked=is_tracked and _has_superseded_files(source_record),
    )


def is_managed_copy(source_record: Record) -> bool:
    """Whether `statnotes init` created the directory, in this version or an earlier one."""
    return source_record.path.exists() or _has_superseded_files(source_record)


def update_source(record: Record) -> Changes:
    files = _read_installed_files()
    record.remove_files(lambda name: name not in files)
    changes = record.update_files(
        {name: files[name] for name in files if not _has_other_format(record.book_directory / name)}
    )
    return changes


def update_notebooks(record: Record) -> Changes:
    # Generate every file first, so that an unreadable page leaves the directory unchanged.
    files = _generate_notebooks(record.book_directory)
    changes = record.update_files(files)
    kept_names = {*changes.edited, *changes.outdated}
    kept_content = b"".join((record.book_directory / name).read_bytes() for name in kept_names)

    def is_obsolete(name: str) -> bool:
        # Any other file may be the last copy of a user's own file from book/.
        is_solution = name.startswith(f"{STUDENT_PREFIX}{SOLUTIONS_DIRECTORY}/")
        return is_solution and name not in files and Path(name).name.encode() not in kept_content

    record.remove_files(is_obsolete)
    return changes


def write_clean_copy(book_directory: Path, name: str) -> Path:
    """Write the current, unedited version of the file `name` beside the user's. Returns its path."""
    tracked_names = list_tracked_files(book_directory)
    record = Record(book_directory, tracked_names=tracked_names)
    installed_files = _read_installed_files()
    source_name = _find_source_name(name, installed_files)
    if not name.startswith(STUDENT_PREFIX):
        content = installed_files.get(name)
    elif source_name and _has_superseded_source(record, source_name, installed_files[source_name]):
        content = _generate_notebooks(BUNDLED_BOOK).get(name)
    else:
        content = _generate_notebooks(book_directory).get(name)
        record = Record(book_directory, STUDENT_PREFIX, tracked_names)
        source_name = None
    if content is None:
        raise BookError(f"{name} is not a file of the book, so it has no clean version")
    path = choose_sibling_path(book_directory / name, "clean", content)
    if not path.exists():
        write_file_atomically(path, content)
    # The user now has this version, so stop reporting it.
    edited_name = source_name or name
    if record.path.exists() and record.is_edited(edited_name):
        record.set_version(edited_name, installed_files[source_name] if source_name else content)
        record.save()
    return path


def _find_source_name(name: str, installed_files: dict[str, bytes]) -> str | None:
    """The installed file from which the students' file `name` is generated, if `name` is one."""
    if not name.startswith(STUDENT_PREFIX):
        return None
    path = Path("book", name.removeprefix(STUDENT_PREFIX))
    candidates = (path.with_suffix(suffix).as_posix() for suffix in PAGE_SUFFIXES)
    return next((candidate for candidate in candidates if candidate in installed_files), None)


def _has_superseded_source(record: Record, source_name: str, installed_content: bytes) -> bool:
    """Whether a clean notebook must come from the installed book, because its source here differs."""
    path = record.book_directory / source_name
    if not (is_managed_copy(record) and path.is_file()):
        return False
    is_instructors_handout = record.is_edited(source_name) and is_blank_handout(path.read_bytes())
    is_different = compute_file_digest(path) != compute_digest(source_name, installed_content)
    return is_different and not is_instructors_handout


def _has_superseded_files(record: Record) -> bool:
    """Whether some recorded file is absent from the installed book, or has another version there."""
    files = _read_installed_files()
    return any(
        name not in files or entry.digest != compute_digest(name, files[name])
        for name, entry in record.entries.items()
    )


def _has_other_format(path: Path) -> bool:
    """Whether the user has converted the page `path` between .md and .ipynb. Sphinx accepts only one."""
    formats = [path.with_suffix(suffix) for suffix in PAGE_SUFFIXES]
    return path in formats and not path.exists() and any(map(Path.exists, formats))


def _read_installed_files() -> dict[str, bytes]:
    return {name.as_posix(): (BUNDLED_BOOK / name).read_bytes() for name in list_source_files(BUNDLED_BOOK)}


def _generate_notebooks(book_directory: Path) -> dict[str, bytes]:
    return {STUDENT_PREFIX + name: content for name, content in generate_student_files(book_directory)}
