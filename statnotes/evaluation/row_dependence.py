"""Which other rows the value of each row depends on, for any function from a table to a value per row.

Two kinds of probe measure it. A *selection* evaluates some of the rows, and compares their values with
those in the whole table. A *substitution* overwrites some rows with copies of others, and compares the values
of the rest. It keeps the length, so it also applies to a function that reads a full-length array.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array

# A smaller change is rounding error: as a fraction of the spread of the values, and of their magnitude.
SPREAD_RTOL = 1e-5
MAGNITUDE_RTOL = 1e-11

MAX_SELECTED_ROWS = 10_000  # Dependence at none of so many random rows has no material effect.
SPREAD_SAMPLE_SIZE = 1000
SPLIT_COUNT = 4  # random splits into two parts, each of which is overwritten in turn
CUT_COUNT = 7  # evenly spaced cuts into earlier and later rows
SINGLE_ROW_PROBE_COUNT = 16
MAX_GROUP_SIZE = 50  # In a larger group, one row has as little influence as in a small sample.
# A series may start from a statistic of all its rows, such as their variance, if the effect of that decays.
START_FRACTION = 0.25  # of the rows
MAX_START_EFFECT = 0.02  # after those rows, relative to the largest effect in them
MIN_RISK_SET_REACH = 5  # the number of later values that a risk set enters, at least


class DependenceKind(Enum):
    """What the value of a row depends on, besides that row. The first that applies is reported."""

    ROW_WISE = auto()  # nothing
    POSITION = auto()  # its index, the number of rows, or a full-length array that is not in the table
    EARLIER_ROWS = auto()  # the sequence of rows before it in time, which may run in either direction
    WITHIN_GROUPS = auto()  # a few other rows, as in a matched set
    COUPLED = auto()  # many other rows, as through a mean or a risk set


class RowDependence:
    """The row dependence of one function on one table. Each property is measured once, on first use.

    Parameters
    ----------
    evaluate_rows : callable
        `evaluate_rows(rows)` applies the function to the table made of the rows with these indices, which may
        repeat. It returns numbers of shape (len(rows), ...). An exception for any table but the whole one
        counts as a change in every value. A value that is not finite in the whole table is ignored.
    row_count : int
        The number of rows in the table.
    """

    def __init__(self, evaluate_rows: Callable[[Array], Array], row_count: int) -> None:
        self._evaluate_rows = evaluate_rows
        self._rows = np.arange(row_count)
        self._values = self._evaluate(self._rows)
        self._is_finite = np.isfinite(self._values)
        self._center, self._spread = _estimate_spread(self._values[:: 1 + row_count // SPREAD_SAMPLE_SIZE])

    @cached_property
    def is_row_wise(self) -> bool:
        """Whether every selection of rows, in any order and with repeats, has the same values."""
        row_count = len(self._rows)
        shuffled = np.random.default_rng(0).choice(
            row_count, min(row_count, MAX_SELECTED_ROWS), replace=False
        )
        # A minimum or a maximum with ties is the same in both halves, but not in a single row.
        ranking = np.where(self._is_finite[:, 0], self._values[:, 0], 0)
        selections = [np.full(2, row) for row in (ranking.argmin(), ranking.argmax())]
        halves = shuffled[::2], shuffled[1::2]
        selections += [np.append(half, half[0]) for half in halves if half.size]
        return not any(self._find_changes(rows).any() for rows in selections)

    @cached_property
    def is_exchangeable(self) -> bool:
        """Whether permuting the rows only permutes the values."""
        permutations = np.random.default_rng(0).permutation(self._rows), self._rows[::-1]
        return self.is_row_wise or not any(self._find_changes(rows).any() for rows in permutations)

    @cached_property
    def kind(self) -> DependenceKind:
        if self.is_row_wise:
            return DependenceKind.ROW_WISE
        dependent_rows = np.flatnonzero(self._find_dependent_rows(self._rows))
        if not dependent_rows.size:
            return DependenceKind.POSITION
        # The terms of a series read other rows throughout.
        is_widespread = np.ptp(dependent_rows) >= len(self._rows) / 2
        if (
            is_widespread
            and not self.is_exchangeable
            and any(map(self._is_series, (self._rows, self._rows[::-1])))
        ):
            return DependenceKind.EARLIER_ROWS
        # An overwritten row leaves one group and joins another.
        if 0 < self._measure_reach(dependent_rows) < min(len(dependent_rows) / 2, 2 * MAX_GROUP_SIZE):
            return DependenceKind.WITHIN_GROUPS
        return DependenceKind.COUPLED

    def is_within_clusters(self, cluster_indices: Array) -> bool:
        """Whether no value depends on a row of another cluster. The clusters are numbered from 0."""
        return self.is_row_wise or not self._find_dependent_rows(cluster_indices).any()

    @np.errstate(all="ignore")
    def _evaluate(self, rows: Array) -> Array:
        return np.asarray(self._evaluate_rows(rows), dtype=float).reshape(len(rows), -1)

    @np.errstate(all="ignore")
    def _measure_changes(self, rows: Array) -> Array:
        """The change of each value in the table of these `rows`, in units of rounding error."""
        expected = self._values[rows]
        try:
            changes = np.abs(self._evaluate(rows).reshape(expected.shape) - expected)
        except Exception:  # The function needs the whole table, for whatever reason.
            return np.full(len(rows), np.inf)
        atol = SPREAD_RTOL * (np.abs(expected - self._center) + self._spread) + MAGNITUDE_RTOL * np.abs(
            expected
        )
        ratios = np.fmin(changes / atol, np.inf)  # NaN becomes infinite.
        return np.where(self._is_finite[rows] & (changes != 0), ratios, 0).max(axis=1, initial=0)

    def _find_changes(self, rows: Array) -> Array:
        return self._measure_changes(rows) > 1

    def _measure_substitution(self, targets: Array, sources: Array) -> Array:
        """The change in the value of each other row when `targets` are overwritten with `sources`."""
        rows = self._rows.copy()
        rows[targets] = sources
        changes = self._measure_changes(rows)
        changes[targets] = 0
        return changes

    def _substitute_rows(self, targets: Array, sources: Array) -> Array:
        """A mask of the rows that this substitution changes."""
        return self._measure_substitution(targets, sources) > 1

    def _find_dependent_rows(self, cluster_indices: Array) -> Array:
        """A mask of the rows whose values were seen to depend on another cluster."""
        rng = np.random.default_rng(0)
        is_dependent = np.zeros(len(self._rows), bool)
        for split_index in range(SPLIT_COUNT):
            is_first = (rng.permutation(cluster_indices.max() + 1) % 2 == 0)[cluster_indices]
            for targets in filter(len, (self._rows[is_first], self._rows[~is_first])):
                # The copies come from the same part, so that no group label crosses into the other. Copies of
                # a single row change a quantile or a maximum, which a resample may preserve.
                sources = rng.choice(targets, len(targets) if split_index else 1)
                is_dependent |= self._substitute_rows(targets, sources)
        return is_dependent

    def _is_series(self, order: Array) -> bool:
        """Whether, with the rows in this order, each value depends on the sequence of earlier rows alone."""
        rng = np.random.default_rng(0)
        for _, later in _generate_cuts(order):
            changes = self._measure_substitution(later, rng.choice(order, len(later)))[order]
            start, rest = np.split(changes, [int(START_FRACTION * len(order))])
            allowance = MAX_START_EFFECT * start[np.isfinite(start)].max(initial=0)
            if rest.max() > max(1, allowance):
                return False
        # In sorted data a risk set consists of the earlier rows too, but their order is immaterial.
        reach = 0
        for earlier, _ in _generate_cuts(order):
            if self._substitute_rows(earlier, rng.permutation(earlier)).any():
                return True
            reach = max(reach, self._substitute_rows(earlier, rng.choice(earlier, len(earlier))).sum())
        return reach < MIN_RISK_SET_REACH

    def _measure_reach(self, rows: Array) -> int:
        """The largest number of other values that were seen to change when one of `rows` was overwritten."""
        pairs = np.random.default_rng(0).choice(rows, (SINGLE_ROW_PROBE_COUNT, 2))
        return max(self._substitute_rows(target, source).sum() for target, source in pairs)


def _generate_cuts(order: Array) -> Iterator[tuple[Array, Array]]:
    """Splits into earlier and later rows, at both odd and even indices so that pairs are split too."""
    evenly_spaced = np.linspace(0, len(order), CUT_COUNT + 2)[1:-1].astype(int)
    for cut in np.unique(np.r_[evenly_spaced, len(order) // 2 + 1].clip(1, len(order) - 1)):
        yield order[:cut], order[cut:]


def _estimate_spread(values: Array) -> tuple[Array, Array]:
    """The median of each column, and that of its nonzero deviations: most may be 0, and a few may be huge."""
    finite = np.where(np.isfinite(values), values, 0)
    center = np.sort(finite, axis=0)[len(finite) // 2]
    deviations = np.sort(np.abs(finite - center), axis=0)
    median_indices = len(finite) - 1 - (deviations > 0).sum(axis=0) // 2
    spread = deviations[median_indices, np.arange(finite.shape[1])]
    # A constant column may be nothing but rounding error, as a function of the mean is at the estimate.
    return center, np.where(spread > 0, spread, MAGNITUDE_RTOL * np.abs(center).max(initial=0))
