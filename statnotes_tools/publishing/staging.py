"""Prepare the temporary copy of a book that a build reads. The user's own files are never modified."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import nbformat
import yaml

from statnotes_tools.errors import BookError
from statnotes_tools.workspace.directory import BUNDLED_BOOK, PAGE_SUFFIXES, copy_missing_files
from statnotes_tools.workspace.migration.manifest import is_unmodified
from statnotes_tools.workspace.migration.site_files import (
    STATIC_DIRECTORY,
    Config,
    find_superseded_files,
    remove_legacy_settings,
)
from statnotes_tools.workspace.notebooks import is_solution, read_notebook
from statnotes_tools.workspace.record import Changes, Record
from statnotes_tools.workspace.update import is_managed_copy, update_source

EXTENSION_MODULE = "statnotes_tools.publishing.extension"
TEX_FILENAME = "book.tex"
# Text that is true only of a build that includes the solutions.
SOLUTIONS_ONLY_TEXT = re.compile(r"<!-- with solutions -->.*?<!-- end -->", re.DOTALL)
_PAGE_LINK = re.compile(r"\]\(\w+\.(ipynb|md)(#[^)\s]*)?\)")


class StagingResult(NamedTuple):
    source_changes: Changes
    unused_files: list[str]  # Edited site files of earlier releases, which the staged copy omits.


def read_config(book_directory: Path) -> Config:
    path = book_directory / "_config.yml"
    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise BookError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise BookError(f"{path} must be a mapping of settings, got {type(config).__name__}")
    return config


def stage_book(book_directory: Path, staging_directory: Path) -> StagingResult:
    """Copy a book from any release, update its unedited files, and configure it for the extension."""
    read_config(book_directory)  # An error should name the user's file, not the staged one.
    copy_missing_files(book_directory, staging_directory)
    record = Record(book_directory)
    source_changes = Changes()
    if book_directory.resolve() != BUNDLED_BOOK and is_managed_copy(record):
        if record.path.exists():
            shutil.copyfile(record.path, staging_directory / record.path.name)
        source_changes = update_source(Record(staging_directory))
    config = read_config(staging_directory)
    superseded_files = find_superseded_files(staging_directory, config)
    config = _add_build_settings(remove_legacy_settings(staging_directory, config))
    for name in superseded_files:
        (staging_directory / name).unlink()
    if any((staging_directory / STATIC_DIRECTORY).glob("*")):
        # Earlier releases published this directory, and an updated _config.yml no longer lists it.
        config["sphinx"]["config"] = {
            "html_static_path": [STATIC_DIRECTORY],
            **(config["sphinx"].get("config") or {}),
        }
    (staging_directory / "_config.yml").write_text(yaml.dump(config, sort_keys=False))
    unused_files = [name for name in superseded_files if not is_unmodified(book_directory, name)]
    return StagingResult(source_changes, unused_files)


def _add_build_settings(config: Config) -> Config:
    sphinx = config.get("sphinx") or {}
    extensions = sphinx.get("extra_extensions") or []
    if isinstance(extensions, str):
        extensions = [extensions]
    if EXTENSION_MODULE not in extensions:
        extensions = [*extensions, EXTENSION_MODULE]
    return {
        **config,
        "sphinx": {**sphinx, "extra_extensions": extensions},
        # The extension arranges the LaTeX document itself.
        "latex": {"use_jupyterbook_latex": False, "latex_documents": {"targetname": TEX_FILENAME}},
    }


def remove_solutions(staging_directory: Path) -> None:
    for path in staging_directory.glob("book/*.md"):
        path.write_text(SOLUTIONS_ONLY_TEXT.sub("", path.read_text()))
    for path in staging_directory.glob("book/*.ipynb"):
        notebook = read_notebook(path)
        notebook.cells = [cell for cell in notebook.cells if not is_solution(cell)]
        for cell in notebook.cells:
            cell.source = SOLUTIONS_ONLY_TEXT.sub("", cell.source)
        nbformat.write(notebook, path)


def select_page(staging_directory: Path, page_name: str) -> None:
    """Reduce the book to one page, such as "7" or "ch07". Its links to other pages go to the front page."""
    stem = f"ch{int(page_name):02}" if page_name.isdecimal() else Path(page_name).stem
    paths = [path for path in staging_directory.glob("book/*") if path.suffix in PAGE_SUFFIXES]
    selected_path = next((path for path in paths if path.stem == stem), None)
    if selected_path is None:
        raise BookError(f"--only {page_name}: the book has no page {stem}")
    text = selected_path.read_text()
    for path in paths:
        path.unlink()
    (staging_directory / "book/index.md").write_text("# Preview of one page\n")
    selected_path.write_text(_PAGE_LINK.sub("](index.md)", text))
    toc: Config = {"format": "jb-book", "root": "book/index"}
    if stem != "index":
        is_chapter = bool(re.fullmatch(r"ch\d+", stem))
        toc["parts"] = [
            {"caption": "Preview", "numbered": is_chapter, "chapters": [{"file": f"book/{stem}"}]}
        ]
    (staging_directory / "_toc.yml").write_text(yaml.dump(toc))
