"""When the batch evaluator compares a batched call with plain calls, and what counts as a match."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array

REORDERING_RTOL = 1e-10  # the relative difference that a different order of the same arithmetic can make
PRIME_STRIDE = 7919  # scatters successive checks over a batch of any size


class SpotCheck(NamedTuple):
    """The value at one point from a batched call and from a plain call, as numbers or arrays of one shape."""

    batched: Array | float
    plain: Array | float
    atol: Array | float
    nonfinite_equal: bool = False  # whether NaN, inf and -inf all mean an impossible point

    def is_match(self) -> bool:
        """Whether finite values agree to within `atol`, and the others are the same."""
        batched, plain, atol, nonfinite_equal = self
        if isinstance(plain, float) and abs(plain) < np.inf:  # the usual case, without array overhead
            return bool(abs(batched - plain) <= atol)
        is_finite = np.isfinite(plain)
        if is_finite.all():
            return bool((np.abs(batched - plain) <= atol).all())
        with np.errstate(invalid="ignore"):
            is_close = abs(batched - plain) <= atol
        if nonfinite_equal:
            is_same = ~np.isfinite(batched)
        else:
            is_same = (batched == plain) | (np.isnan(batched) & np.isnan(plain))
        return bool(np.where(is_finite, is_close, is_same).all())


@dataclass(frozen=True, kw_only=True)
class CheckSchedule:
    """Which calls in a mode are checked, and at which points. Calls are numbered from 1."""

    initial_count: int = 0  # Every call up to this one is checked,
    period: int | None = None  # and after it every call whose number is a multiple of this.
    positions: tuple[float, ...] = ()  # where, from 0 to 1 along the batch; by default one scattered point
    ranked_count: int = 0  # The calls up to this one are checked instead
    quantiles: tuple[float, ...] = ()  # at these quantiles of the values.

    def select_points(self, call_number: int, values: Array, point_count: int) -> list[int]:
        """The indices of the points to check in this call."""
        last = point_count - 1
        if call_number <= self.ranked_count:
            totals = values.reshape(point_count, -1).sum(axis=1)
            order = np.argsort(np.nan_to_num(totals, nan=-np.inf))
            return sorted({int(order[int(quantile * last)]) for quantile in self.quantiles})
        if call_number > self.initial_count and (self.period is None or call_number % self.period):
            return []
        if self.positions:
            return [int(position * last) for position in self.positions]
        return [call_number * PRIME_STRIDE % point_count]


# A schedule spends more plain calls where they are cheap, or where a mismatch is more likely.
NO_CHECKS = CheckSchedule()
PARAMETER_FUNCTION_CHECKS = CheckSchedule(period=1, positions=(1,))
MASS_FUNCTION_CHECKS = CheckSchedule(period=1, positions=(0.25, 0.75))  # The ends are often degenerate.
SAMPLE_CHECKS = CheckSchedule(initial_count=7, period=3, ranked_count=1, quantiles=(0, 0.5, 0.8, 0.9, 1))
LARGE_SAMPLE_CHECKS = CheckSchedule(initial_count=2, positions=(1,))
ROW_CHECKS = CheckSchedule(initial_count=1, positions=(0, 0.5, 1))
BATCHED_ARRAY_CHECKS = CheckSchedule(ranked_count=4, quantiles=(0.5, 1))  # Such code cannot branch on values.
