"""The `statnotes` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from statnotes import __version__

from .errors import BookError, require_extra
from .grading.commands import add_commands
from .workspace import targets
from .workspace.directory import STUDENT_DIRECTORY, is_book, require_book

# These need optional dependencies, or are slow to import.
lazy from .publishing.build import build_book
lazy from .workspace import notebooks, update
lazy from .workspace.student_notebooks import lab

MAX_LISTED_FILES = 4


def run_init(args: argparse.Namespace) -> int:
    if args.directory:
        directory = targets.resolve_book_directory(args.directory)
    else:
        directory = targets.select_default_book()
    update_and_report(directory, adopt=True)
    print(f'To open it: statnotes lab "{directory}"')
    return 0


def run_get(args: argparse.Namespace) -> int:
    for path in args.paths:
        clean_path = update.write_clean_copy(*targets.resolve_file(path))
        print(f"A clean copy is in {clean_path}. Your own file is unchanged.")
    return 0


def run_build(args: argparse.Namespace) -> int:
    require_extra("book", "jupyter_book", "sphinx_proof", "sphinx_exercise")
    if args.only:
        site_name = f"only-{Path(args.only).stem}"
        pdf_name = f"{site_name}.pdf"
    else:
        site_name = "html"
        pdf_name = "statnotes.pdf"
    build_directory = args.directory / "_build"
    output_directory = args.output or build_directory / site_name
    pdf_path = build_directory / pdf_name if args.pdf else None
    build_book(
        args.directory,
        output_directory,
        include_solutions=not args.no_solutions,
        only_page=args.only,
        pdf_path=pdf_path,
    )
    message = f"Open {(output_directory / 'index.html').resolve()}"
    if pdf_path:
        message += f" or {pdf_path.resolve()}"
    print(message)
    return 0


def run_lab(args: argparse.Namespace) -> int:
    require_extra("book", "jupyterlab")
    path, options = lab.split_arguments(args.extra_arguments)
    directory, notebook = targets.resolve_lab_target(path)
    if is_book(directory):
        try:
            update_and_report(directory, adopt=False)
        except (BookError, OSError) as error:  # Start anyway: the user needs JupyterLab to correct the file.
            print(f"statnotes: {STUDENT_DIRECTORY}/ was not updated: {error}", file=sys.stderr)
    elif not notebook.exists():
        update_and_report(directory, adopt=True)
    lab.start_server(directory, notebook, options)
    return 0


def run_refresh(args: argparse.Namespace) -> int:
    require_extra("book", "nbclient", "ipykernel")
    if not args.notebooks:
        require_book(Path())
    paths = args.notebooks or sorted(Path("book").glob("*.ipynb"))
    notebooks.process_notebooks_in_parallel(notebooks.refresh_outputs, paths)
    return 0


def update_and_report(directory: Path, *, adopt: bool) -> None:
    """Create or update a copy of the book, and print what the user needs to know."""
    is_new = not is_book(directory)
    other_books = targets.list_nearby_books() if is_new else []
    result = update.update_copy(directory, adopt=adopt)
    if is_new:
        print(f"Created a new copy of the book in {directory}")
    for book in other_books:
        print(f"This is a second copy: your earlier one, with any work of yours, is in {book}")
    for name, new_name in result.moved_answers.items():
        print(f"Your answers from {name} are now in {new_name}")
    changes = (result.source_changes, result.notebook_changes)
    for verb, names in [
        ("Updated", [name for change in changes for name in change.updated]),
        ("Added", [name for change in changes for name in change.created]),
    ]:
        if names and not is_new:
            print(f"{verb} {format_names(names)}.")
    if outdated := [name for change in changes for name in change.outdated]:
        print("Kept your own version of these, although there is a newer one:", *outdated, sep="\n  ")
        print(f"To get the newer one beside yours: statnotes get {outdated[-1]}")
    if result.is_source_locked:
        print(
            "Git tracks book/, so it was not updated, although the installed book differs from it. "
            "Update it with git, or create another copy with `statnotes init DIR`."
        )
    print(f"Work in {directory / STUDENT_DIRECTORY}")


def format_names(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= MAX_LISTED_FILES else f"{len(names)} files"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="statnotes", description="Read, run and teach from the book.")
    parser.add_argument("--version", action="version", version=f"statnotes {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    default_directory_help = (
        "the copy that contains the working directory or is directly inside it, "
        f"or else a new one in {targets.DEFAULT_BOOK_DIRECTORY}"
    )

    command = commands.add_parser("init", help="create a copy of the book, or update its unedited files")
    command.add_argument(
        "directory", type=Path, nargs="?", metavar="DIR", help=f"default: {default_directory_help}"
    )
    command.set_defaults(run=run_init)

    command = commands.add_parser("get", help="put a clean, current copy of a notebook beside your own")
    command.add_argument(
        "paths", type=Path, nargs="+", metavar="NOTEBOOK", help="such as ch05 or a1, or a file of the book"
    )
    command.set_defaults(run=run_get)

    command = commands.add_parser(
        "lab",
        help="update your copy of the book, and open it in JupyterLab",
        usage="statnotes lab [DIR | NOTEBOOK] [OPTION ...]",
        description="NOTEBOOK is a path, or a name such as ch05 or a1. "
        f"The default DIR is {default_directory_help}. "
        "Options, such as --no-browser or --port 8890, are passed to JupyterLab.",
    )
    command.set_defaults(run=run_lab)

    command = commands.add_parser("build", help="run every notebook and build the site")
    command.add_argument("directory", type=Path, nargs="?", default=Path(), metavar="DIR")
    command.add_argument("--no-solutions", action="store_true", help="omit the exercises' solutions")
    command.add_argument("--pdf", action="store_true", help="also typeset DIR/_build/statnotes.pdf")
    command.add_argument("--only", metavar="CHAPTER", help="preview one page, such as 7 or ch07")
    command.add_argument("-o", "--output", type=Path, help="the site's directory (default: DIR/_build/html)")
    command.set_defaults(run=run_build)

    command = commands.add_parser("refresh", help="run notebooks and store the outputs that nbval compares")
    command.add_argument("notebooks", type=Path, nargs="*", metavar="NOTEBOOK", help="default: book/*.ipynb")
    command.set_defaults(run=run_refresh)

    add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args, extra_arguments = parser.parse_known_args(argv)
    if extra_arguments and args.run is not run_lab:
        parser.error(f"unrecognized arguments: {' '.join(extra_arguments)}")
    args.extra_arguments = extra_arguments
    try:
        return args.run(args)
    except (BookError, OSError) as error:
        print(f"statnotes: {error}", file=sys.stderr)
        return 1
