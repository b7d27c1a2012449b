"""An explorer's sliders and menus."""

import itertools
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from statnotes.core.tables import format_with_uncertainty

MAX_FRAMES = 400
START_RTOL = 1e-6  # of the spacing of the values: the 0.3 of np.linspace differs from the literal 0.3


class Control:
    """The values of one control of an `Explorer`, with a label and a starting value. See chapter 2.

    Parameters
    ----------
    values : iterable
        From 2 to 400 distinct values. Numbers make a slider; strings or booleans make a menu.
    label : str, optional
        Plain text beside the control. By default it is the name of the explorer's argument.
    start : optional
        The initial value, by default the first.

    Examples
    --------
    >>> sn.Control([5, 10, 20], "sample size n", start=10).texts
    ['5', '10', '20']
    """

    def __init__(self, values: Iterable[Any], label: str = "", *, start: Any = None) -> None:
        self.values = _read_values(values)
        self.label = label
        self.is_menu = _is_categorical(self.values)
        self.texts = [self._format_value(value) for value in self.values]
        self.start = 0 if start is None else self._find_index(start)

    def _format_value(self, value: Any) -> str:
        """The value, with enough digits to distinguish it from the others."""
        if not isinstance(value, float):
            return str(value)
        distance = min(abs(other - value) for other in self.values if other != value)
        # A tiny value is a rounded zero only if there are values of both signs.
        scale = distance if min(self.values) < 0 else min(distance, value)
        return format_with_uncertainty(value, scale)

    def _find_index(self, start: Any) -> int:
        is_numeric = isinstance(start, Real) and not self.is_menu
        atol = START_RTOL * float(np.diff(sorted(self.values)).min()) if is_numeric else 0
        for index, value in enumerate(self.values):
            if value == start or (is_numeric and abs(value - start) < atol):
                return index
        raise ValueError(f"start must be one of the values ({', '.join(self.texts)}), not {start!r}")


def _read_values(values: Any) -> list[Any]:
    """The validated values of a control, as Python scalars."""
    if isinstance(values, str | set) or not isinstance(values, Iterable):
        raise TypeError(f"values must be a list of numbers or of strings, not {values!r}")
    leading = itertools.islice(values, MAX_FRAMES + 1)  # The iterable may be huge or infinite.
    scalars = [value.item() if isinstance(value, np.generic) else value for value in leading]
    if not 2 <= len(scalars) <= MAX_FRAMES:
        raise ValueError(f"values must have from 2 to {MAX_FRAMES} entries")
    is_numeric = all(isinstance(value, Real) and value == value for value in scalars)  # NaN != NaN
    if not (is_numeric or _is_categorical(scalars)):
        raise TypeError("values must be all numbers (none of them NaN) or all strings")
    if len(set(scalars)) < len(scalars):
        raise ValueError("values must all differ")
    return scalars


def _is_categorical(values: list[Any]) -> bool:
    return all(isinstance(value, str | bool) for value in values)
