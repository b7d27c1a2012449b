"""A user's function of the parameters alone, such as a target, a restriction or a prior."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import get_data_arguments
from statnotes.core.domains import Parameters

from .evaluator import BatchEvaluator, BatchMode
from .spot_checks import PARAMETER_FUNCTION_CHECKS, REORDERING_RTOL, SpotCheck

MAX_AXES = 24  # NumPy broadcasts up to 32.


def check_signature(function: Callable, role: str, column_count: int, names: list[str]) -> None:
    """Raise TypeError unless `function` accepts `column_count` data columns and the parameters `names`."""
    if not callable(function):
        raise TypeError(f"{role} must be a function, not {function!r}")
    try:
        inspect.signature(function).bind(*range(column_count), **dict.fromkeys(names))
    except TypeError as error:
        expected = f"all the parameters by name ({', '.join(names)})"
        if column_count:
            expected = f"the data by position, column by column ({column_count} were given), and {expected}"
        explanation = _explain_column_count(function, column_count, names)
        raise TypeError(explanation or f"{role} must take {expected}: {error}") from None


def _explain_column_count(function: Callable, column_count: int, names: list[str]) -> str:
    """The advice for a valid function that was given the wrong number of data columns, or else ""."""
    data_names = get_data_arguments(function, names)
    try:
        inspect.signature(function).bind(*data_names, **dict.fromkeys(names))
    except TypeError:
        return ""
    if not column_count or not data_names:
        return ""
    listed = ", ".join(data_names)
    summary = f"the model takes {len(data_names)} data argument(s) ({listed}), not {column_count}"
    if column_count < len(data_names):
        missing = ", ".join(data_names[column_count:])
        return f"{summary}: {missing} is missing, or is a parameter with no domain"
    return (
        f"{summary}. For censored data, write the log-density of (time, event) with sn.Model: event * log f "
        "+ (1 - event) * log S. For a covariate use regress, and for counts of repeated rows weights=. Pass "
        "a sample as one array, and options by keyword"
    )


def get_function_label(function: Any) -> str:
    """The name of a function in a table."""
    return getattr(function, "__name__", "g").replace("<lambda>", "g")


class ParameterFunction:
    """A function `g` of the parameters by name, as a map from points theta (p, ...) to values (size, ...).

    `role` names the function in error messages. It is called once at the point `example`, to find its size.
    """

    def __init__(self, g: Callable, space: Parameters, role: str, example: Array) -> None:
        check_signature(g, role, 0, list(space.declared))
        value = np.asarray(g(**space.to_kwargs(example.copy())))
        if value.dtype.kind not in "iuf" or value.size == 0:
            raise TypeError(f"{role} must return a real number or an array of them, not {value.tolist()!r}")
        self.g = g
        self.space = space
        self.size = value.size
        self.is_scalar = value.ndim == 0
        modes = [BatchMode.POINTS] if space.is_scalar.all() else []
        self.evaluator = BatchEvaluator(modes, PARAMETER_FUNCTION_CHECKS)

    def __call__(self, theta: Array) -> Array:
        if not theta.size:
            return np.empty((self.size, *theta.shape[1:]))
        points = theta.reshape(len(theta), -1)
        values = self.evaluator.evaluate(
            lambda mode: self._call_batched(points),
            lambda: np.array([self._call_plain(point) for point in points.T]),
            lambda values, index: self._check_point(points[:, index], values[index]),
            points.shape[1],
        )
        return values.T.reshape(self.size, *theta.shape[1:])

    def _call_batched(self, points: Array) -> Array:
        """The values (N, size) at points (p, N), from one call."""
        point_count = points.shape[1]
        kwargs = self.space.to_kwargs(points.copy())
        if self.size == 1:
            # Arrays with different numbers of axes broadcast, but cannot be stacked. So np.max([a, b]),
            # which would reduce over the points, raises an exception.
            kwargs = {
                name: value.reshape((1,) * (j % MAX_AXES) + (point_count,))
                for j, (name, value) in enumerate(kwargs.items())
            }
        return _stack_nested_lists(self.g(**kwargs), point_count).reshape(self.size, point_count).T

    def _call_plain(self, point: Array) -> Array:
        try:
            return np.asarray(self.g(**self.space.to_kwargs(point.copy())), dtype=float).reshape(self.size)
        except ArithmeticError, ValueError:  # such as math.log(-1), at an impossible point
            return np.full(self.size, np.nan)

    def _check_point(self, point: Array, batched: Array) -> SpotCheck:
        plain = self._call_plain(point)
        if self.size == 1:  # Floats compare much faster than arrays.
            batched = batched.item()
            plain = plain.item()
        # A coordinate with no estimate is NaN, and a function that ignores it still has a value.
        point_scale = min((abs(value) for value in point.tolist() if not math.isnan(value)), default=0)
        return SpotCheck(batched, plain, REORDERING_RTOL * (abs(plain) + point_scale))


def _stack_nested_lists(value: Any, point_count: int) -> Array:
    """An array from nested lists whose entries are constants or arrays of `point_count` values."""
    if not isinstance(value, list | tuple):
        return np.asarray(value, dtype=float)
    entries = [
        np.full(point_count, item) if np.isscalar(item) else _stack_nested_lists(item, point_count)
        for item in value
    ]
    return np.array(entries)
