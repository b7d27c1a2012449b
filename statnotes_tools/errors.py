"""Errors that a command reports in one line."""

from importlib.util import find_spec


class BookError(Exception):
    """An error that the user can correct. The command reports it without a traceback."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `BookError` with the install command for `extra` unless all of `modules` are installed."""
    if not all(map(find_spec, modules)):
        raise BookError(
            f'this command requires the [{extra}] extra: run pip install ".[{extra}]" in a clone, '
            f'or pip install "statnotes[{extra}] @ git+URL" with the URL of the repository'
        )
