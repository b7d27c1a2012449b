"""Convert floats to exact fractions, and group values that are equal up to rounding."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from numbers import Rational
from typing import Any

import numpy as np

MAX_EXACT_INTEGER = 2**53  # Above this, not every integer is a float.
MAX_SIMPLE_TERM = 1e6  # bounds the numerator and the denominator of a simple fraction
SIMPLE_FRACTION_RTOL = 4e-15
MERGE_RTOL = 1e-13
MAX_DISPLAY_TERM = 10**7  # A fraction with a larger numerator or denominator is shown as a float.


def convert_to_native(value: Any) -> Any:
    """A hashable value of Python's built-in types, whose integers cannot overflow."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(convert_to_native, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < MAX_EXACT_INTEGER:
        return int(value)
    return frozenset(value) if isinstance(value, set) else value


def find_simple_fraction(value: Any) -> Fraction | None:
    """The simple fraction that equals `value` to rounding: 0.1 + 0.2 gives 3/10, and exp(-1) gives None."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if not math.isfinite(value) or abs(value) > MAX_EXACT_INTEGER:
        return None
    max_denominator = max(1, int(MAX_SIMPLE_TERM / max(1, abs(value))))
    nearest = Fraction(float(value)).limit_denominator(max_denominator)
    return nearest if math.isclose(nearest, value, rel_tol=SIMPLE_FRACTION_RTOL) else None


def convert_to_fraction(value: Any) -> Fraction:
    """The simple fraction that equals `value` to rounding, or else its printed decimals."""
    return find_simple_fraction(value) or Fraction(str(value))


def shorten_fraction(value: Any) -> Any:
    """`value` for display: a float if it is a fraction with too many digits, and otherwise unchanged."""
    is_long = isinstance(value, Fraction) and max(abs(value.numerator), value.denominator) > MAX_DISPLAY_TERM
    return float(value) if is_long and abs(value) < 1e300 else value


def clear_denominators(values: Sequence[Fraction]) -> list[int]:
    """Integers in the same proportions."""
    multiple = math.lcm(*(value.denominator for value in values))
    return [value.numerator * (multiple // value.denominator) for value in values]


def merge_close_values(values: Sequence[Any], rtol: float = MERGE_RTOL, atol: float = 0) -> list[Any]:
    """The values, with floats that differ only by rounding made equal. Tuples are merged entry by entry."""
    if all(isinstance(value, tuple) for value in values) and len(set(map(len, values))) == 1 and values[0]:
        columns = [merge_close_values(column, rtol, atol) for column in zip(*values, strict=True)]
        return list(zip(*columns, strict=True))
    if not any(isinstance(value, float) for value in values):
        return list(values)
    if any(value != value for value in values):
        raise ValueError("the statistic is NaN at a point that can occur")
    numbers = sorted({value for value in values if isinstance(value, float | Rational)})
    representatives = {number: number for number in numbers}
    for previous, number in pairwise(numbers):
        if math.isclose(previous, number, rel_tol=rtol, abs_tol=atol):
            representatives[number] = representatives[previous]
    return [representatives.get(value, value) for value in values]


def group_indices(labels: Iterable[Any]) -> dict[Any, list[int]]:
    """The indices at which each label occurs."""
    groups: dict[Any, list[int]] = {}
    for index, label in enumerate(labels):
        groups.setdefault(label, []).append(index)
    return groups
