"""A book directory: `_config.yml`, `_toc.yml`, `book/`, and the `notebooks/` generated from them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from statnotes_tools.errors import BookError

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel has the book inside the package; a clone has it in the repository's root.
_WHEEL_BOOK = _PACKAGE_DIRECTORY / "_book"
BUNDLED_BOOK = _WHEEL_BOOK if _WHEEL_BOOK.is_dir() else _PACKAGE_DIRECTORY.parent
STUDENT_DIRECTORY = "notebooks"
RECORD_FILENAME = ".written.json"  # In the book directory for its source, and in notebooks/.
PAGE_SUFFIXES = (".ipynb", ".md")
KERNEL_NAME = "python3"
NOTEBOOK_METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": KERNEL_NAME},
    "language_info": {"name": "python"},
}


def is_book(directory: Path) -> bool:
    """Whether `directory` has a book's source, or is a copy whose deleted source an update can restore."""
    return _has_source(directory) or (directory / STUDENT_DIRECTORY / RECORD_FILENAME).is_file()


def _has_source(directory: Path) -> bool:
    has_settings = (directory / "_toc.yml").is_file() and (directory / "_config.yml").is_file()
    return has_settings and (directory / "book").is_dir()


def find_enclosing_book(path: Path) -> Path | None:
    """The book directory that is `path` or contains it."""
    path = path.resolve()
    return next(filter(is_book, [path, *path.parents]), None)


def require_book(directory: Path) -> None:
    if not _has_source(directory):
        raise BookError(f"there is no book in {directory.resolve()}; `statnotes init DIR` creates a copy")


def list_source_files(directory: Path) -> Iterator[Path]:
    """The book's source files, relative to `directory`, without caches and checkpoints."""
    paths = [directory / "_config.yml", directory / "_toc.yml", *sorted((directory / "book").rglob("*"))]
    for path in paths:
        name = path.relative_to(directory)
        is_hidden = any(part.startswith((".", "__pycache__")) for part in name.parts)
        if path.is_file() and not is_hidden:
            yield name


def copy_missing_files(source: Path, destination: Path) -> None:
    """Copy the source files that `destination` lacks."""
    for name in list_source_files(source):
        if not (destination / name).exists():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, destination / name)
