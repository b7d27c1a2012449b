"""Validation of a user's arguments, and their conversion to numbers."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from .arrays import Array


def convert_to_floats(value: Any, name: str, allow_infinite: bool = False) -> Array:
    """A read-only float array, which may share memory with `value`. `name` is for error messages.

    Missing values are rejected, and so are infinite ones unless `infinite` is true.
    """
    if _is_masked(value):
        raise ValueError(f"{name} has missing (masked) values; remove or impute them first")
    if hasattr(value, "isna"):
        _reject_entries(np.asarray(value.isna()), name, "missing (NaN or NA)")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if array.dtype.kind not in "biuf":
        _check_real_items(array, name)
    array = array.astype(float, copy=False).view()
    if not np.isfinite(array).all():
        _reject_entries(np.isnan(array), name, "missing (NaN)")
        if not allow_infinite:
            _reject_entries(np.isinf(array), name, "infinite")
    array.flags.writeable = False
    return array


def convert_to_count(value: Any, name: str, minimum: int = 0) -> int:
    """A Python integer, which cannot overflow, from any integer-valued number."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    is_integer = isinstance(value, Integral) or float(value).is_integer()
    if not is_integer or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value}")
    return int(value)  # type: ignore[call-overload]


def check_level(level: Any, name: str = "level") -> float:
    """Return `level` as a float, if it is strictly between 0 and 1."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """Return `value`, if it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def _is_masked(value: Any) -> bool:
    """Whether any entry is masked. NumPy drops the masks of arrays that are nested in a list."""
    if not isinstance(value, list | tuple):
        return bool(np.ma.is_masked(value))
    has_only_numbers = set(map(type, value)) <= {int, float}  # much faster than the recursion
    return not has_only_numbers and any(map(_is_masked, value))


def _check_real_items(array: Array, name: str) -> None:
    """Reject an array of non-numeric dtype, unless it holds objects that all convert to float."""
    has_objects = array.dtype.kind == "O"
    if has_objects:
        is_missing = [item is None or type(item).__name__ == "NAType" for item in array.flat]
        _reject_entries(np.reshape(is_missing, array.shape), name, "missing (None or NA)")
    for item in array.flat:
        if not has_objects or not hasattr(item, "__float__"):
            raise TypeError(f"{name} must hold real numbers, but it holds {item!r}")


def _reject_entries(is_invalid: Array, name: str, description: str) -> None:
    if is_invalid.any():
        first_index = ", ".join(str(i) for i in np.argwhere(np.atleast_1d(is_invalid))[0])
        raise ValueError(
            f"{name} has {is_invalid.sum()} {description} value(s), the first at position {first_index}; "
            "remove or replace them first"
        )
