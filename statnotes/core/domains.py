"""Parameter domains, and their transforms (identity, log or logit) to the solver's unconstrained scale."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import EPS, Array
from .validation import convert_to_count, convert_to_floats

MAX_PARAMETERS = 100  # A finite-difference Hessian needs about p^2 evaluations.


@dataclass(frozen=True)
class Domain:
    """The numbers from `low` to `high`; with a `size`, vectors of them. See chapter 7.

    Attributes
    ----------
    low, high : float
        The bounds, either of which may be infinite.
    size : int or None
        The length of a vector parameter, or None for a scalar.

    Examples
    --------
    >>> sn.positive
    Domain(low=0.0, high=inf, size=None)
    """

    low: float = -np.inf
    high: float = np.inf
    size: int | None = None

    def constrain(self, u: Array) -> Array:
        match self.low > -np.inf, self.high < np.inf:
            case True, True:
                return self.low + (self.high - self.low) / (1 + np.exp(-u))
            case True, False:
                return self.low + np.exp(u)
            case False, True:
                return self.high - np.exp(-u)
        return u

    def unconstrain(self, theta: Array) -> Array:
        if self.low == -np.inf and self.high == np.inf:
            return theta
        log_above_low = np.log(theta - self.low) if self.low > -np.inf else 0
        log_below_high = np.log(self.high - theta) if self.high < np.inf else 0
        return np.asarray(log_above_low - log_below_high)


real = Domain()
positive = Domain(0.0)
unit = Domain(0.0, 1.0)


def between(low: float, high: float) -> Domain:
    """The domain from `low` to `high`. See chapter 7.

    Parameters
    ----------
    low, high : float
        The bounds, either of which may be infinite.

    Returns
    -------
    Domain
        The domain of a scalar parameter.

    Raises
    ------
    ValueError
        If `low` is not less than `high`.

    Examples
    --------
    >>> sn.between(-1, 1)
    Domain(low=-1.0, high=1.0, size=None)
    """
    if not low < high:
        raise ValueError(f"low must be less than high, but they are {low} and {high}")
    return Domain(float(low), float(high))


def vector(k: int, each: Domain = real) -> Domain:
    """The domain of a parameter with `k` entries, named `beta[0]`, `beta[1]`, ... See chapter 7.

    Parameters
    ----------
    k : int
        The number of entries, at least 1.
    each : Domain, default sn.real
        The domain of every entry.

    Returns
    -------
    Domain
        The domain of a vector parameter.

    Examples
    --------
    >>> sn.vector(3, sn.positive)
    Domain(low=0.0, high=inf, size=3)
    """
    return replace(each, size=convert_to_count(k, "k", minimum=1))


class Parameters:
    """A model's parameters, flattened in their declared order into coordinates along an array's first axis.

    `column_labels` holds the column names of each DataFrame among the data. The entries of a vector
    parameter are named after them, if exactly one DataFrame has that many columns.
    """

    def __init__(self, declared: Mapping[str, Domain], column_labels: Sequence[Sequence[str]] = ()) -> None:
        _check_declaration(declared)
        self.declared = dict(declared)
        self.positions: dict[str, int | slice] = {}
        default_names: list[str] = []
        for name, domain in declared.items():
            start = len(default_names)
            if domain.size is None:
                self.positions[name] = start
                default_names.append(name)
            else:
                self.positions[name] = slice(start, start + domain.size)
                default_names += [f"{name}[{i}]" for i in range(domain.size)]
        self.names, self._indices = self._assign_names(default_names, column_labels)

        # These have one entry for each coordinate.
        self.domains = [domain for domain in declared.values() for _ in range(domain.size or 1)]
        self.low = np.array([domain.low for domain in self.domains])
        self.high = np.array([domain.high for domain in self.domains])
        self.is_bounded = np.isfinite(self.low) | np.isfinite(self.high)
        self.is_scalar = np.array([domain.size is None for domain in self.domains], dtype=bool)

        self._bounded_positions = [
            (domain, self.positions[name])
            for name, domain in declared.items()
            if domain.low > -np.inf or domain.high < np.inf
        ]

    def _assign_names(
        self, default_names: list[str], column_labels: Sequence[Sequence[str]]
    ) -> tuple[tuple[str, ...], dict[str, int]]:
        """The displayed name of each coordinate, and the index of every name that refers to one.

        An entry of a vector is accepted as `beta[0]`, as `beta[age]` and, if that is unambiguous, as `age`.
        """
        names = list(default_names)
        indices = {name: index for index, name in enumerate(names)}
        sizes = [domain.size for domain in self.declared.values()]
        for name, position in self.positions.items():
            if not isinstance(position, slice):
                continue
            size = position.stop - position.start
            matches = [labels for labels in column_labels if len(labels) == size]
            if len(matches) != 1:
                continue
            (labels,) = matches
            qualified_names = [f"{name}[{label}]" for label in labels]
            for index, qualified_name in enumerate(qualified_names, position.start):
                indices.setdefault(qualified_name, index)
            is_unambiguous = sizes.count(size) == 1 and set(labels).isdisjoint([*self.declared, *names])
            names[position] = labels if is_unambiguous else qualified_names
        indices |= {name: index for index, name in enumerate(names)}
        return tuple(names), indices

    def __len__(self) -> int:
        return len(self.names)

    def to_kwargs(self, theta: Array) -> dict[str, Any]:
        """The keyword arguments that a user's function takes."""
        return {name: theta[position] for name, position in self.positions.items()}

    def get_index(self, name: str) -> int:
        """The index of a scalar parameter, or of one entry of a vector."""
        if name not in self._indices:
            raise ValueError(f"{name!r} is not a scalar parameter; the names are {', '.join(self.names)}")
        return self._indices[name]

    def get_position(self, name: str) -> int | slice:
        """The index of a scalar parameter or of one entry of a vector, or the slice of a whole vector."""
        return self.positions[name] if name in self.positions else self.get_index(name)

    def flatten(self, values: Mapping[str, Any], argument: str, require_all: bool = False) -> Array:
        """A dict of values as a point (p), with NaN for an omitted coordinate unless `require_all`.

        `argument` names the dict in error messages.
        """
        if not isinstance(values, Mapping):
            raise TypeError(f"{argument} must be a dict from parameter names to values, not {values!r}")
        theta = np.full(len(self), np.nan)
        for name, value in values.items():
            position = self.get_position(name)
            label = f"{argument}[{name!r}]"
            array = convert_to_floats(value, label)
            if array.ndim and array.shape != theta[position].shape:
                raise ValueError(f"{label} needs {theta[position].size} value(s), not {array.size}")
            theta[position] = array
        for name, value, low, high in zip(self.names, theta, self.low, self.high, strict=True):
            if value < low or value > high:
                raise ValueError(
                    f"{argument} puts {name} at {value:g}, outside its domain ({low:g}, {high:g})"
                )
            if require_all and np.isnan(value):
                raise ValueError(f"{argument} gives no value for {name}")
        return theta

    def constrain(self, u: Array) -> Array:
        """Map points (p, ...) from the unconstrained scale to the domains."""
        theta = np.array(u, dtype=float)
        for domain, position in self._bounded_positions:
            theta[position] = domain.constrain(u[position])
        return theta

    def unconstrain(self, theta: Array) -> Array:
        """Map points (p, ...) from the domains to the unconstrained scale."""
        u = np.array(theta, dtype=float)
        for domain, position in self._bounded_positions:
            u[position] = domain.unconstrain(theta[position])
        return u

    def read_start(self, start: Mapping[str, Any] | None) -> Array:
        """A user's start on the unconstrained scale. A coordinate that is omitted or at a bound is NaN."""
        with np.errstate(all="ignore"):
            u = self.unconstrain(self.flatten({} if start is None else start, "start"))
        return np.where(np.isfinite(u), u, np.nan)

    def format_point(self, theta: Array) -> str:
        return ", ".join(f"{name} = {value:.4g}" for name, value in zip(self.names, theta, strict=True))

    def differentiate_transform(self, theta: Array) -> tuple[Array, Array]:
        """The derivative of `constrain` at theta, and the ratio of its second derivative to its first."""
        column_shape = (-1,) + (1,) * (theta.ndim - 1)
        low = self.low.reshape(column_shape)
        high = self.high.reshape(column_shape)
        has_low = low > -np.inf
        has_high = high < np.inf
        above_low = np.where(has_low, theta - low, 1)
        below_high = np.where(has_high, high - theta, 1)
        width = np.where(high - low < np.inf, high - low, 1)
        derivative = above_low * below_high / width
        curvature_ratio = (has_low * below_high - has_high * above_low) / width
        return derivative, curvature_ratio

    def compute_resolution(self, u: Array) -> Array:
        """The smallest step from u, on the unconstrained scale, that changes theta in floating point."""
        resolution = np.spacing(np.abs(u))
        for j in np.flatnonzero(self.is_bounded):
            low = self.low[j]
            high = self.high[j]
            width = min(high - low, 1)
            resolution[j] += EPS
            if 0 < abs(low) < np.inf:
                resolution[j] += EPS * abs(low) * np.exp(-u[j]) / width
            if 0 < abs(high) < np.inf:
                resolution[j] += EPS * abs(high) * np.exp(u[j]) / width
        return resolution

    def drop_coordinates(self, fixed: Collection[int]) -> Parameters:
        """The coordinates whose indices are not in `fixed`, each declared as a scalar."""
        kept = [j for j in range(len(self)) if j not in fixed]
        remaining = Parameters({self.names[j]: replace(self.domains[j], size=None) for j in kept})
        remaining.is_scalar = self.is_scalar[kept]
        return remaining


def _check_declaration(declared: Any) -> None:
    if not isinstance(declared, Mapping):
        raise TypeError('params must be a dict from names to domains, such as {"rate": sn.positive}')
    for name, domain in declared.items():
        if not isinstance(domain, Domain):
            raise TypeError(
                f"the domain of {name!r} must be sn.real, sn.positive, sn.unit, sn.between(low, high) "
                f"or sn.vector(k), not {domain!r}"
            )
