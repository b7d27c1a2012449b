"""The `release`, `grade` and `mark` commands. The [teach] extra is imported only when one runs."""

import argparse
import sys
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from statnotes_tools.errors import BookError, require_extra

lazy from .limits import Limits
lazy from .server import serve_marking_page
lazy from .workflow import grade_class, release_assignment

TEACH_MODULES = (
    "nbgrader",
    "markdown_it",
    "mdit_py_plugins",
    "sphinx-mathjax-offline",
    "latex2mathml",
    "cloudpickle",
    "psutil",
    "tornado",
)
INTERRUPTED_EXIT_CODE = 130


def add_commands(subparsers: Any) -> None:
    """Add the three commands to a command line.

    Parameters
    ----------
    subparsers
        The result of `ArgumentParser.add_subparsers`. Each command sets `args.run`, a function that takes
        the parsed arguments and returns the exit code.
    """
    _add_release_command(subparsers)
    _add_grade_command(subparsers)
    _add_mark_command(subparsers)


def _add_release_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("release", help="check a master notebook and write the student copy")
    parser.add_argument("master", type=Path, metavar="MASTER", help="the notebook with the solutions")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="NOTEBOOK", help="the student copy"
    )
    _add_limit_arguments(parser)
    parser.set_defaults(run=partial(_run_command, "release", _run_release))


def _add_grade_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("grade", help="grade a course site's zip, or a directory of notebooks")
    parser.add_argument("master", type=Path, metavar="MASTER", help="the notebook with the solutions")
    parser.add_argument(
        "download",
        type=Path,
        metavar="DOWNLOAD",
        help="the zip or directory from Canvas, Moodle, Brightspace or Blackboard, "
        "or one with a notebook for each student, or one notebook",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="directory for grades, marks and pages",
    )
    parser.add_argument(
        "--gradebook",
        type=Path,
        metavar="CSV",
        help="Canvas's exported gradebook or Moodle's grading worksheet, to fill in as OUT/gradebook.csv",
    )
    parser.add_argument("--column", metavar="TITLE", help="this assignment's column in the gradebook")
    parser.add_argument(
        "--scale",
        action=argparse.BooleanOptionalAction,
        help="whether to convert the marks, if the gradebook has another maximum",
    )
    parser.add_argument(
        "--due",
        type=_parse_due_time,
        metavar="TIME",
        help="such as '2027-01-04 23:59', to detect late submissions on Brightspace or Blackboard",
    )
    parser.add_argument(
        "--replace",
        action="store_true",
        help="forget the submissions of earlier downloads, but not their marks",
    )
    points_options = parser.add_mutually_exclusive_group()
    points_options.add_argument(
        "--rescale-marks",
        action="store_const",
        const=True,
        help="if a question's points have changed, convert its hand marks in proportion",
    )
    points_options.add_argument(
        "--keep-marks",
        action="store_const",
        const=False,
        dest="rescale_marks",
        help="if a question's points have changed, leave its hand marks as they are",
    )
    parser.add_argument("--no-sandbox", action="store_true", help="run students' code with your privileges")
    _add_limit_arguments(parser)
    parser.set_defaults(run=partial(_run_command, "grade", _run_grade))


def _add_mark_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("mark", help="open a page for marking a graded class by hand")
    parser.add_argument("output", type=Path, metavar="OUT", help="the directory that `grade` wrote")
    parser.add_argument("--port", type=int, help="default: the last one used, or any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's URL")
    parser.set_defaults(run=partial(_run_command, "mark", _run_mark))


def _add_limit_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=_parse_positive_integer,
        default=30,
        metavar="SECONDS",
        help="CPU time for a cell (default %(default)s)",
    )
    parser.add_argument(
        "--memory",
        type=_parse_positive_integer,
        default=2,
        metavar="GB",
        help="memory for a submission (default %(default)s)",
    )


def _parse_positive_integer(text: str) -> int:
    error = argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    try:
        value = int(text)
    except ValueError:
        raise error from None
    if value < 1:
        raise error
    return value


def _parse_due_time(text: str) -> datetime:
    """Return the last second of the given day or minute, in the site's local time."""
    error = argparse.ArgumentTypeError(f"expected YYYY-MM-DD [HH:MM[:SS]] with no time zone, got {text!r}")
    try:
        due_time = datetime.fromisoformat(text if ":" in text else f"{text} 23:59")
    except ValueError:
        raise error from None
    if due_time.tzinfo:
        raise error
    has_seconds = text.count(":") > 1
    return due_time if has_seconds else due_time.replace(second=59)


def _run_command(name: str, handler: Callable[[argparse.Namespace], str], args: argparse.Namespace) -> int:
    """Print the handler's report, or its error in one line, and return the exit code."""
    try:
        require_extra("teach", *TEACH_MODULES)
        print(handler(args))
    except (BookError, ValueError, OSError) as error:
        print(f"statnotes {name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"statnotes {name}: interrupted; run it again to resume", file=sys.stderr)
        return INTERRUPTED_EXIT_CODE
    return 0


def _run_release(args: argparse.Namespace) -> str:
    return release_assignment(args.master, args.output, Limits(args.timeout, args.memory))


def _run_grade(args: argparse.Namespace) -> str:
    if not args.gradebook and (args.column or args.scale is not None):
        raise ValueError("--column and --scale require --gradebook")
    return grade_class(
        args.master,
        args.download,
        args.output,
        Limits(args.timeout, args.memory),
        use_sandbox=not args.no_sandbox,
        gradebook_path=args.gradebook,
        column_title=args.column,
        scale=args.scale,
        due_time=args.due,
        rescale_marks=args.rescale_marks,
        replace_submissions=args.replace,
    )


def _run_mark(args: argparse.Namespace) -> str:
    return serve_marking_page(args.output, args.port, open_browser=not args.no_browser)
