"""The parameter values of a finite model: read them as exact numbers, and pass them to a user's function."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain
from statnotes.core.tables import format_value

from .exact import convert_to_fraction, convert_to_native, shorten_fraction

MAX_POINTS = 100_000
MAX_MASSES = 2_000_000  # points times listed parameter values
PROBE_COUNT = 4
INTEGER_PROBE_COUNT = 2  # Of the probes, this many keep an integer parameter an integer: it may be a count.

type Theta = dict[str, Any]


class ConvertedFraction(Fraction):
    """The exact value of a number that the user gave as an int or a float."""


class ParameterGrid(NamedTuple):
    """Parameter values that were broadcast to one shape."""

    arrays: dict[str, Array]
    thetas: list[Theta]  # one for each entry, in C order
    shape: tuple[int, ...]


def check_size(point_count: int, theta_count: int, name: str = "the sample space") -> None:
    if point_count > MAX_POINTS or point_count * theta_count > MAX_MASSES:
        raise ValueError(
            f"{name} is too large: the limits are {MAX_POINTS:,} points, and {MAX_MASSES:,} for points "
            "times parameter values. Model a summary instead, such as the binomial total of the tosses"
        )


def read_list(items: Iterable[Any], name: str) -> list[Any]:
    """The items as a nonempty list. An iterable with over `MAX_POINTS` items is not read to its end."""
    if not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list or range of values, not {items!r}")
    values = list(islice(items, MAX_POINTS + 1))
    if not values:
        raise ValueError(f"{name} is empty")
    check_size(len(values), 1, name)
    return values


def read_parameter_values(params: Any, name: str) -> list[Theta]:
    """Distinct dicts of exact values, from a dict of lists (every combination) or a list of dicts."""
    thetas = read_list(_expand_combinations(params, name) if isinstance(params, Mapping) else params, name)
    if not all(isinstance(theta, Mapping) and theta and set(theta) == set(thetas[0]) for theta in thetas):
        raise TypeError(f'{name} must be like {{"p": [0.1, 0.2]}}, or a list of dicts with the same names')
    keys = list(thetas[0])
    distinct = dict.fromkeys(tuple(_read_exact_value(theta[key], name) for key in keys) for theta in thetas)
    return [dict(zip(keys, values, strict=True)) for values in distinct]


def read_single_value(theta: Theta, name: str, parameter_names: Collection[str]) -> Theta:
    """`theta` with exact values. It must give one value for each of `parameter_names`."""
    first, *others = read_parameter_values(theta, name)
    _check_names(first, name, parameter_names)
    if others:
        raise ValueError(f"{name} must be simple: one value for each parameter")
    return first


def read_grid(at: Mapping[str, Any], listed_values: Sequence[Theta]) -> ParameterGrid:
    """The arrays in `at`, broadcast together; `listed_values` if `at` is empty."""
    at = at or collect_columns(listed_values)
    _check_names(at, "the parameter values", listed_values[0])
    arrays = np.broadcast_arrays(*map(np.array, at.values()))
    columns = [map(convert_to_native, array.ravel().tolist()) for array in arrays]
    thetas = [dict(zip(at, values, strict=True)) for values in zip(*columns, strict=True)]
    return ParameterGrid(dict(zip(at, arrays, strict=True)), thetas, arrays[0].shape)


def collect_columns(thetas: Iterable[Theta]) -> dict[str, list[Any]]:
    """Each parameter's values, in the user's types."""
    originals = [restore_user_types(theta) for theta in thetas]
    return {name: [theta[name] for theta in originals] for name in originals[0]}


def format_theta(theta: Theta) -> str:
    return ", ".join(f"{name} = {format_value(shorten_fraction(value))}" for name, value in theta.items())


def restore_user_types(theta: Theta) -> Theta:
    """The values in the user's own types, since `p == 0.1` is false of the fraction 1/10."""
    return {
        name: convert_to_native(float(value)) if isinstance(value, ConvertedFraction) else value
        for name, value in theta.items()
    }


def list_representations(theta: Theta) -> list[Theta]:
    """`theta` as fractions, then with ints where it can (for math.comb), then with floats (for np.exp)."""
    with_ints = {
        name: int(value) if isinstance(value, Fraction) and value.denominator == 1 else value
        for name, value in theta.items()
    }
    with_floats = {
        name: float(value) if isinstance(value, Fraction) else value for name, value in with_ints.items()
    }
    return [theta, with_ints, with_floats]


def evaluate_target(target: Callable[..., Any], theta: Theta) -> Any:
    """target(**theta), as a fraction if that agrees with its value in the user's types."""
    original = restore_user_types(theta)
    values = []
    for representation in [original, *list_representations(theta)]:
        with suppress(TypeError, AttributeError, LookupError, OverflowError):
            values.append(convert_to_native(target(**representation)))
    reference = values[0] if values else target(**original)  # This raises the user's exception.
    for value in values:
        if isinstance(value, Fraction) and math.isclose(value, reference, rel_tol=1e-9, abs_tol=1e-14):
            return value
    return reference


def choose_probe_values(thetas: Sequence[Theta]) -> list[Theta]:
    """Up to `PROBE_COUNT` unlisted values inside the listed ranges, at which to recheck a verdict."""
    columns = {name: list(dict.fromkeys(theta[name] for theta in thetas)) for name in thetas[0]}
    probes: list[Theta] = []
    for probe_index in range(PROBE_COUNT):
        probe = {
            name: _choose_probe_coordinate(values, probe_index, parameter_index)
            for parameter_index, (name, values) in enumerate(columns.items())
        }
        if probe not in thetas and probe not in probes:
            probes.append(probe)
    return probes


def truncate_integer_parameters(probe: Theta, thetas: Sequence[Theta]) -> Theta:
    """The probe, with each parameter whose listed values are all integers rounded toward 0."""
    truncated = dict(probe)
    for name in probe:
        if all(isinstance(theta[name], Fraction) and theta[name].denominator == 1 for theta in thetas):
            truncated[name] = Fraction(int(probe[name]))
    return truncated


def _choose_probe_coordinate(values: list[Any], probe_index: int, parameter_index: int) -> Any:
    listed_value = values[-probe_index % len(values)]
    if not all(isinstance(value, Fraction) for value in values):
        return listed_value
    low, high = min(values), max(values)
    if probe_index < INTEGER_PROBE_COUNT and all(value.denominator == 1 for value in values):
        unlisted_integers = (value + 1 for value in values if value < high and value + 1 not in values)
        return next(unlisted_integers, listed_value)
    # Scattered multiples of 1/103, a prime, avoid round values and relations between the parameters.
    position = Fraction((11 + 29 * probe_index + 12 * parameter_index) % 102 + 1, 103)
    return low + (high - low) * position


def _expand_combinations(params: Mapping[str, Any], name: str) -> Iterable[Theta]:
    if any(isinstance(values, Domain) for values in params.values()):
        raise TypeError(f'{name} must list values, such as {{"p": [0.1, 0.2, 0.3]}}, not give a domain')
    axes = []
    for values in params.values():
        is_scalar = isinstance(values, str) or not isinstance(values, Iterable)
        axes.append([values] if is_scalar else read_list(values, name))
    return (dict(zip(params, combination, strict=True)) for combination in product(*axes))


def _read_exact_value(value: Any, name: str) -> Any:
    value = convert_to_native(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name} must contain finite values, not {value}")
    if isinstance(value, tuple):
        raise TypeError(f"{name} must give each number its own name, as in [{{'a': 0.1, 'b': 0.9}}, ...]")
    return ConvertedFraction(convert_to_fraction(value)) if type(value) in (int, float) else value


def _check_names(actual: Collection[str], name: str, expected: Collection[str]) -> None:
    if set(actual) != set(expected):
        raise ValueError(f"{name} must name {', '.join(expected)}, not {', '.join(actual)}")
