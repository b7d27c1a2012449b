"""Calls of a user's function that may assign to its arguments, as `x -= mean` does."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np


def protect_arguments(function: Callable) -> Callable:
    """`function`, called on read-only arrays, or on copies once it has tried to write to one."""
    needs_copies = False

    @wraps(function)
    def call_protected(*columns: Any, **parameters: Any) -> Any:
        nonlocal needs_copies
        if not needs_copies:
            try:
                return _call_converted(function, _view_read_only, columns, parameters)
            except ValueError as error:
                if "read-only" not in str(error):  # NumPy has no exception class for this.
                    raise
                needs_copies = True
        return _call_converted(function, _copy_array, columns, parameters)

    return call_protected


def _call_converted(function: Callable, convert: Callable, columns: tuple, parameters: dict[str, Any]) -> Any:
    return function(*map(convert, columns), **{name: convert(value) for name, value in parameters.items()})


def _view_read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.setflags(False)
    return value


def _copy_array(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value
