"""Generate the files of the students' directory, and the site's downloads."""

import json
from collections.abc import Iterator
from pathlib import Path

from statnotes_tools.workspace.appendices import expand_placeholders
from statnotes_tools.workspace.directory import NOTEBOOK_METADATA, PAGE_SUFFIXES, list_source_files
from statnotes_tools.workspace.pages import Cell, read_pages

from .layout import build_page_cells, build_setup_scripts, build_solution_cells
from .markdown import get_notebook_path
from .solutions import list_solutions


def write_standalone_notebooks(book_directory: Path, output_directory: Path) -> None:
    """Write each notebook of the book as one self-contained file, for the site's download button."""
    pages = read_pages(book_directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    for page in pages:
        if page.is_notebook:
            cells = build_page_cells(pages, page, standalone=True)
            (output_directory / page.filename).write_bytes(_serialize_notebook(cells))


def generate_student_files(book_directory: Path) -> Iterator[tuple[str, bytes]]:
    """The relative path and the content of each file of the students' directory."""
    source_pages = read_pages(book_directory)
    pages = read_pages(book_directory, lambda text: expand_placeholders(text, source_pages))
    for page in pages:
        yield get_notebook_path(page), _serialize_notebook(build_page_cells(pages, page, standalone=False))
        setup_scripts = build_setup_scripts(page)
        for solution in list_solutions(page):
            script = setup_scripts.get(solution.label)
            cells = build_solution_cells(pages, page, solution, has_setup=script is not None)
            yield solution.notebook_path, _serialize_notebook(cells)
            if script is not None:
                yield solution.setup_path, script.encode()
    # Grading reads an assignment's metadata, so it is copied verbatim. So are the data, images and
    # modules that a user's own cells may open by a path relative to book/.
    for name in list_source_files(book_directory):
        is_site_file = name.as_posix().startswith(("_", "book/_"))
        is_page = name.suffix in PAGE_SUFFIXES and not name.is_relative_to("book/assignments")
        if not is_site_file and not is_page:
            yield name.relative_to("book").as_posix(), (book_directory / name).read_bytes()


def _serialize_notebook(cells: list[Cell]) -> bytes:
    notebook = {
        "cells": [{**cell, "source": cell["source"].splitlines(keepends=True)} for cell in cells],
        "metadata": NOTEBOOK_METADATA,
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False).encode() + b"\n"
