"""In versions 0.1 and 0.2, students answered their assignments in book/assignments/."""

import re
from pathlib import Path

from statnotes_tools.workspace.directory import STUDENT_DIRECTORY
from statnotes_tools.workspace.files import choose_sibling_path, read_nonblank_cells, write_file_atomically

from .manifest import is_unmodified, load_released_digests

_ANSWER_STUB = re.compile(r"(# YOUR CODE HERE\s+raise NotImplementedError\(\)|\AYOUR ANSWER HERE)\s*\Z")


def move_answers(book_directory: Path, recorded_names: set[str], *, keep_source: bool) -> dict[str, str]:
    """Move each answered assignment to notebooks/assignments/, unless `recorded_names` has it there.

    With `keep_source`, copy it instead. Returns the new path of each, by its previous path.
    """
    new_names = {}
    for name in load_released_digests():
        source = book_directory / name
        student_name = f"{STUDENT_DIRECTORY}/{name.removeprefix('book/')}"
        if not name.startswith("book/assignments/") or student_name in recorded_names or not source.exists():
            continue
        content = source.read_bytes()
        if is_unmodified(book_directory, name) or is_blank_handout(content):
            continue
        destination = book_directory / student_name
        # While the source has the answers, `student_name` is an unedited copy, which an update may replace.
        if keep_source or destination.exists():
            destination = choose_sibling_path(destination, "answers", content)
        if not keep_source:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
        elif not destination.exists():
            write_file_atomically(destination, content)
        new_names[name] = destination.relative_to(book_directory).as_posix()
    return new_names


def is_blank_handout(content: bytes) -> bool:
    """Whether a notebook is neither run nor answered. An instructor's own version stays in book/."""
    cells = read_nonblank_cells(content) or []
    answers = [cell["source"] for cell in cells if cell["metadata"].get("nbgrader", {}).get("solution")]
    has_run = any(cell.get("execution_count") for cell in cells)
    return bool(answers) and all(map(_ANSWER_STUB.search, answers)) and not has_run
