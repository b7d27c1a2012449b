"""Build the site and the PDF from a temporary copy of the book, so that no earlier build affects them."""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jupyter_book.sphinx import build_sphinx
from sphinx_external_toc.parsing import parse_toc_yaml

from statnotes_tools.errors import BookError
from statnotes_tools.workspace.directory import require_book
from statnotes_tools.workspace.notebooks import ExecutionError
from statnotes_tools.workspace.record import Changes
from statnotes_tools.workspace.student_notebooks.write import write_standalone_notebooks

from . import staging, typesetting
from .execution_cache import execute_with_cache
from .repository import find_repository_url


def build_book(
    book_directory: Path,
    output_directory: Path,
    *,
    include_solutions: bool = True,
    only_page: str | None = None,
    pdf_path: Path | None = None,
) -> None:
    """Execute the book's notebooks and write its site to `output_directory`, with warnings as errors.

    With `pdf_path`, also typeset the book there. The site then has a copy of the PDF, and links to it.
    """
    require_book(book_directory)
    _check_output_directory(output_directory)
    if pdf_path:
        typesetting.require_typesetter()
    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory, "source").resolve()
        source_changes, unused_files = staging.stage_book(book_directory, staging_directory)
        for name in unused_files:
            print(f"kept your edited {name}, but it is unused: the installed extension supersedes it")
        _report_versions(source_changes)
        # An outdated page or table of contents may lack the targets of the newer pages' links.
        is_strict = not any(map(_has_link_targets, source_changes.outdated))
        if only_page:
            staging.select_page(staging_directory, only_page)
        if output_directory.exists():
            shutil.rmtree(output_directory)
        if pdf_path:
            pdf_path.unlink(missing_ok=True)
        if not include_solutions:
            staging.remove_solutions(staging_directory)

        cache_parent = book_directory if os.access(book_directory, os.W_OK) else staging_directory.parent
        try:
            execute_with_cache(
                _list_executable_notebooks(staging_directory),
                staging_directory,
                cache_parent / "_build/runs",
                reuse=pdf_path is not None,
            )
        except ExecutionError as error:
            names = [path.relative_to(staging_directory).as_posix() for path in error.paths]
            hints = [_format_update_hint(name) for name in names if name in source_changes.edited]
            raise BookError("\n\n".join([str(error), *hints])) from None

        repository = staging.read_config(staging_directory).get("repository") or {}
        repository_url = repository.get("url") or find_repository_url(book_directory)
        if pdf_path:
            html_directory = _build_html_and_pdf(staging_directory, repository_url, pdf_path, is_strict)
        else:
            html_directory = _run_sphinx(staging_directory, "html", is_strict, sn_repository=repository_url)
        write_standalone_notebooks(staging_directory, html_directory / "_sources/book")
        shutil.copytree(html_directory, output_directory)


def _report_versions(source_changes: Changes) -> None:
    if source_changes.updated:
        print(
            f"Using the installed versions of {len(source_changes.updated)} outdated files that you have "
            "not edited; `statnotes init` updates them in your copy."
        )
    if source_changes.outdated:
        print(
            f"Using your edited {', '.join(source_changes.outdated)}, although there are newer versions. "
            "`statnotes get FILE` puts one beside yours."
        )


def _has_link_targets(name: str) -> bool:
    return name != "_config.yml" and not name.startswith("book/assignments/")


def _format_update_hint(name: str) -> str:
    return (
        f"You have edited {name}, so no upgrade replaces it. In your copy, `statnotes get {name}` puts the "
        "installed version beside it. To use that version instead, rename yours and run `statnotes init`."
    )


def _check_output_directory(output_directory: Path) -> None:
    """A build deletes `output_directory`, so it must be missing, empty, or the output of Sphinx."""
    has_files = output_directory.exists() and any(output_directory.iterdir())
    if has_files and not (output_directory / ".buildinfo").exists():
        raise BookError(
            f"{output_directory} contains files that are not a built site; "
            "move them, or choose another --output"
        )


def _list_executable_notebooks(book_directory: Path) -> list[Path]:
    docnames = parse_toc_yaml(book_directory / "_toc.yml")
    paths = [(book_directory / docname).with_suffix(".ipynb") for docname in docnames]
    return [path for path in paths if path.exists() and path.parent.name != "assignments"]


def _build_html_and_pdf(
    staging_directory: Path, repository_url: str, pdf_path: Path, is_strict: bool
) -> Path:
    """Build the HTML while LaTeX typesets the PDF. Returns the directory of the HTML."""
    print("Typesetting the PDF", flush=True)
    tex_path = _run_sphinx(staging_directory, "latex", is_strict) / staging.TEX_FILENAME
    with ThreadPoolExecutor(max_workers=1) as pool:
        latex_job = pool.submit(typesetting.typeset_pdf, tex_path, pdf_path)
        html_directory = _run_sphinx(
            staging_directory, "html", is_strict, sn_repository=repository_url, sn_pdf=pdf_path.name
        )
    for warning in latex_job.result():
        print(f"{pdf_path.name}, {warning}", file=sys.stderr)
    shutil.copy(pdf_path, html_directory)
    return html_directory


def _run_sphinx(staging_directory: Path, builder: str, is_strict: bool, **overrides: str) -> Path:
    """Run one Sphinx builder on executed notebooks. Returns its output directory.

    With `is_strict`, a warning is an error.
    """
    output_directory = staging_directory.parent / builder / "output"
    failure = build_sphinx(
        staging_directory,
        output_directory,
        builder=builder,
        noconfig=True,
        path_config=staging_directory / "_config.yml",
        confoverrides={
            "external_toc_path": (staging_directory / "_toc.yml").as_posix(),
            "nb_execution_mode": "off",
            "latex_individualpages": False,
            **overrides,
        },
        warningiserror=is_strict,
        keep_going=is_strict,
        quiet=True,
    )
    if failure:
        raise BookError("the book was not built, because of the warnings or errors above")
    return output_directory
