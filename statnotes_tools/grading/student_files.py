"""The modules and data files that a student handed in, at the paths where the notebook expects them."""

import re
import sys
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from . import lms
from .master import Master
from .submissions import Submission

MAX_TOTAL_BYTES = 100 * 2**20  # less than half of the sandbox's temporary file system
MAX_FILE_COUNT = 200  # bubblewrap copies each from an open file descriptor
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1000
MODULE_SUFFIXES = (".py", ".pyc", ".so")


class FileSelection(NamedTuple):
    files: dict[Path, Path]  # the stored copy, by its path relative to the notebook
    notes: list[str]


def select_student_files(
    master: Master, submission: Submission, stored_files: dict[str, Path]
) -> FileSelection:
    """Select the files to put beside the notebook. `stored_files` is by path in the download."""
    if not submission.cells:
        return FileSelection({}, [])
    notebook_directory = _parse_path(submission, submission.notebook_path)[1].parent
    ranked = []
    for download_path, stored_path in stored_files.items():
        if re.search(lms.RECEIPT_PATTERN, download_path):
            continue
        attempt_order, relative_path = _parse_path(submission, download_path)
        is_beside_notebook = relative_path.is_relative_to(notebook_directory)
        if is_beside_notebook:
            relative_path = relative_path.relative_to(notebook_directory)
        for alias in _list_aliases(submission, relative_path):
            # `data-1.csv` may be a file's real name, but `helpers-1.py` cannot be imported.
            is_exact = alias == relative_path
            is_real_name = is_exact or alias.suffix == ".py"
            ranked.append(
                (is_real_name, attempt_order, is_beside_notebook, is_exact, Path(alias), stored_path)
            )
    candidates = {path: stored_path for *_, path, stored_path in sorted(ranked)}  # the newest is last

    files: dict[Path, Path] = {}
    omitted_paths = [
        Path(file.name) for file in submission.other_files if file.relative_path not in stored_files
    ]
    total_bytes = 0
    for path in sorted(candidates, key=lambda path: (path.suffix != ".py", candidates[path].stat().st_size)):
        if not _is_valid_path(path) or _is_reserved(master, path):
            continue
        size = candidates[path].stat().st_size
        if len(files) >= MAX_FILE_COUNT or total_bytes + size > MAX_TOTAL_BYTES:
            omitted_paths.append(path)
        elif not any(_is_overlapping(path, other) for other in files):
            files[path] = candidates[path]
            total_bytes += size
    if not omitted_paths:
        return FileSelection(files, [])
    note = (
        f"Files left out of grading: {len(omitted_paths)}, such as {omitted_paths[-1]}. "
        f"The limit is {MAX_FILE_COUNT} files and {MAX_TOTAL_BYTES // 2**20} MB."
    )
    return FileSelection(files, [note])


def _parse_path(submission: Submission, download_path: str) -> tuple[float, PurePosixPath]:
    """Return the file's attempt order, and its path without the site's prefix and the names of zips."""
    parts = download_path.split("/")
    attempt_order = 0.0
    if submission.origin.site:
        index, origin = lms.find_student_origin(submission.origin.site, submission.origin.id, parts)
        parts = [origin.file_name, *parts[index + 1 :]]
        attempt_order = origin.attempt_order
    directories = [part for part in parts[:-1] if not part.lower().endswith(".zip")]
    return attempt_order, PurePosixPath(*directories, parts[-1])


def _list_aliases(submission: Submission, path: PurePosixPath) -> set[PurePosixPath]:
    """Return the path, and the name that the file had before a site or the instructor renamed it."""
    if submission.origin.site == "Canvas":
        original_name = re.sub(lms.CANVAS_RESUBMISSION_PATTERN, "", path.name)
    elif not submission.origin.site:
        original_name = re.sub(rf"(?i)^{re.escape(submission.student_key)}[ _-]+", "", path.name)
    else:
        original_name = path.name
    return {path, path.parent / original_name}


def _is_valid_path(path: Path) -> bool:
    return (
        0 < len(bytes(path)) <= MAX_PATH_BYTES
        and bool(path.parts)
        and all(len(part.encode()) <= MAX_NAME_BYTES and not part.startswith(".") for part in path.parts)
    )


def _is_reserved(master: Master, path: Path) -> bool:
    """Whether the file would replace one of the master's, or shadow its modules or the standard library."""
    master_modules = {_get_module_name(file) for file in master.handout_files if file.suffix == ".py"}
    if path.suffix in MODULE_SUFFIXES:
        module_name = _get_module_name(path)
        if "__pycache__" in path.parts or module_name in master_modules | sys.stdlib_module_names:
            return True
    return any(_is_overlapping(path, file) for file in master.handout_files)


def _get_module_name(path: Path) -> str:
    directories = path.parent.parts
    stem = path.name.partition(".")[0]
    return ".".join(directories if stem == "__init__" else (*directories, stem))


def _is_overlapping(first: Path, second: Path) -> bool:
    """Whether the paths are equal, or one is a directory that contains the other."""
    return all(a == b for a, b in zip(first.parts, second.parts, strict=False))
