"""Interpret the directory or the notebook that a command names, preferring an existing copy to a new one."""

import re
from pathlib import Path
from typing import NamedTuple

from statnotes_tools.errors import BookError

from .directory import BUNDLED_BOOK, PAGE_SUFFIXES, STUDENT_DIRECTORY, find_enclosing_book, is_book

DEFAULT_BOOK_DIRECTORY = Path("statnotes-book")
FRONT_PAGE = f"{STUDENT_DIRECTORY}/index.ipynb"
_NOTEBOOK_NAME = re.compile(r"(ch|a)?\d+(_\w*)?|.*\.ipynb")


class LabTarget(NamedTuple):
    """The directory that JupyterLab serves, and the notebook that it opens."""

    directory: Path
    notebook: Path


def list_nearby_books() -> list[Path]:
    """The book that contains the working directory, or else those directly inside it."""
    if enclosing_book := find_enclosing_book(Path()):
        return [enclosing_book]
    return sorted(filter(is_book, Path.cwd().iterdir()))


def select_default_book() -> Path:
    """The book for a command that names no directory. It does not exist if there is none nearby."""
    books = list_nearby_books()
    if len(books) == 1:
        return books[0]
    if books and not is_book(DEFAULT_BOOK_DIRECTORY):
        names = ", ".join(book.name for book in books)
        raise BookError(f"there are several copies of the book here ({names}); run this command inside one")
    return DEFAULT_BOOK_DIRECTORY.resolve()


def resolve_book_directory(path: Path) -> Path:
    """The book that has `path` in its book/ or notebooks/, or else `path` itself."""
    path = path.resolve()
    book = find_enclosing_book(path)
    if book and any(path.is_relative_to(book / name) for name in ("book", STUDENT_DIRECTORY)):
        return book
    return path


def find_student_notebook(book_directory: Path, path: Path) -> str | None:
    """The POSIX path within the book of the notebook that `path` names, such as 5, ch05, a1 or its file."""
    stem = path.stem if path.suffix in PAGE_SUFFIXES else path.name
    if match := re.fullmatch(r"(?:ch)?(\d+)", stem):
        stem = f"ch{int(match[1]):02}"
    # The installed book has the notebooks that an update is about to create.
    for directory in (book_directory / "book", BUNDLED_BOOK / "book", book_directory / STUDENT_DIRECTORY):
        for page in sorted([*directory.glob("*"), *directory.glob("*/*.ipynb")]):
            is_assignment_number = page.parent.name == "assignments" and page.stem.startswith(f"{stem}_")
            if page.suffix in PAGE_SUFFIXES and (page.stem == stem or is_assignment_number):
                return f"{STUDENT_DIRECTORY}/{page.relative_to(directory).with_suffix('.ipynb').as_posix()}"
    return None


def resolve_lab_target(path: Path | None) -> LabTarget:
    """Interpret the argument of `statnotes lab`: a file, a notebook of the book, a directory, or none."""
    if path is None:
        book = select_default_book()
        return LabTarget(book, book / FRONT_PAGE)
    path_book = find_enclosing_book(path)
    if path.is_file():
        # Answers belong in notebooks/assignments/, and the handouts in book/ are blank.
        if path_book and path.resolve().parent == path_book / "book/assignments":
            return LabTarget(path_book, path_book / STUDENT_DIRECTORY / "assignments" / path.name)
        return LabTarget(path_book or path.resolve().parent, path)
    directory = resolve_book_directory(path)
    if path.is_dir() and is_book(directory):
        return LabTarget(directory, directory / FRONT_PAGE)
    book = path_book or select_default_book()
    if name := find_student_notebook(book, path):
        return LabTarget(book, book / name)
    if _NOTEBOOK_NAME.fullmatch(path.name):
        raise BookError(f"there is no notebook {path}")
    if is_book(book):
        if path.is_dir() and path.resolve() == Path.cwd():
            return LabTarget(book, book / FRONT_PAGE)
        raise BookError(
            f"{path} is neither a notebook nor a copy of the book. `statnotes lab` opens your copy in "
            f'{book}, and `statnotes init "{path}"` creates another'
        )
    return LabTarget(directory, directory / FRONT_PAGE)


def resolve_file(path: Path) -> tuple[Path, str]:
    """Interpret the argument of `statnotes get`. Returns the book, and the file's POSIX path within it."""
    book = find_enclosing_book(path) or select_default_book()
    if not is_book(book):
        raise BookError("there is no copy of the book here; run this command inside one")
    for candidate in (path.resolve(), (book / path).resolve()):
        if candidate.is_file() and candidate.is_relative_to(book):
            return book, candidate.relative_to(book).as_posix()
    name = find_student_notebook(book, path)
    if name is None:
        raise BookError(f"there is no notebook {path}")
    return book, name
