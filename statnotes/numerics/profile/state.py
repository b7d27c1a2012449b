"""The state of a search along a profile for the point where a statistic crosses a level.

The last axis of each array is the batch of searches. Distances are from the origin, in the target's units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.batch import Batch
from statnotes.numerics.optimize.maximum import Iterate
from statnotes.numerics.scale import MAX_BOUNDED_STEP

from .constrained import Profile


@dataclass
class Origin(Batch):
    """What stays fixed during a search."""

    batch_indices: Array
    x: Array
    t: Array  # the target at x
    side: Array  # -1 or 1
    is_regular: Array  # The problem has a regular maximum, so its profile can be extrapolated.
    first_step: Array
    other_maximum_distance: Array  # to the farthest other local maximum on this side, or 0


@dataclass
class Bracket(Batch):
    """The distances between which the crossing lies."""

    inside: Array  # of the farthest point known to be below the level
    outside: Array  # of the nearest point known not to be; infinite if there is none
    is_solvable: Array  # The target can take its value at the outside distance.
    x: Array  # the inside point
    value: Array  # the objective there
    value_changes: Array  # (2, B): the previous and the latest change in that value


@dataclass
class Path(Batch):
    """The latest point of the profile, from which the next is predicted."""

    distance: Array
    x: Array
    tangent: Array
    basis: Array  # of the free coordinates
    converged: Array  # whether the latest restricted maximization converged
    statistics: Array  # (3, B): the latest values of the statistic, newest first
    divided_differences: Array  # (2, B): first and second, of the distance as a function of the statistic


class Evaluation(NamedTuple):
    """The profile at each search's next distance."""

    distance: Array
    t: Array
    point: Iterate
    statistic: Array
    is_feasible: Array  # The profile has a finite value there, and no pole lies before it.
    is_inside: Array  # The statistic is below the level.
    is_coarse: bool  # The maximization used a loose tolerance.


@dataclass
class CrossingSearch(Batch):
    """The state of each search."""

    origin: Origin
    bracket: Bracket
    path: Path
    next_distance: Array  # where the profile is evaluated next
    best_x: Array  # the highest point so far
    best_value: Array
    crossing_distance: Array  # the result of a refining search; NaN until it crosses or is truncated
    is_open: Array  # The statistic never reaches the level.
    is_truncated: Array  # The profile ends, or jumps, without passing through the level.

    @classmethod
    def from_points(
        cls,
        profile: Profile,
        x: Array,
        value: Array,
        batch_indices: Array,
        *,
        first_step: Array,
        is_regular: Array,
        basis: Array,
    ) -> CrossingSearch:
        """2B searches: to the left from each x (p, B), then to the right."""
        count = len(batch_indices)
        free = profile.free_indices
        if profile.is_bounded:
            first_step = np.minimum(first_step, MAX_BOUNDED_STEP / 2)
        origin = Origin(
            batch_indices=batch_indices,
            x=x,
            t=profile.evaluate_target(x, batch_indices),
            side=np.ones(count),
            is_regular=is_regular,
            first_step=first_step,
            other_maximum_distance=np.zeros(count),
        )
        bracket = Bracket(
            inside=np.zeros(count),
            outside=np.full(count, np.inf),
            is_solvable=np.ones(count, bool),
            x=x,
            value=value,
            value_changes=np.full((2, count), np.nan),
        )
        path = Path(
            distance=np.zeros(count),
            x=x,
            tangent=0 * x,
            basis=basis[free][:, free],
            converged=np.ones(count, bool),
            statistics=np.zeros((3, count)),
            divided_differences=np.full((2, count), np.nan),
        )
        rightward = cls(
            origin=origin,
            bracket=bracket,
            path=path,
            next_distance=first_step,
            best_x=x,
            best_value=value,
            crossing_distance=np.full(count, np.nan),
            is_open=np.zeros(count, bool),
            is_truncated=np.zeros(count, bool),
        )
        both = rightward.join(rightward)
        both.origin.side[:count] = -1
        return both

    def compute_endpoints(self) -> Array:
        """The target where each search ended: infinite if it is open, and NaN if it did not finish."""
        origin = self.origin
        return np.where(self.is_open, origin.side * np.inf, origin.t + origin.side * self.crossing_distance)
