"""Maximize with a target held fixed, by eliminating one coordinate for each restriction.

A lift is the map from points of the remaining coordinates to points of all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.numerics.objective import BatchMap, Objective
from statnotes.numerics.optimize.barrier import maximize_nonsmooth_objective
from statnotes.numerics.optimize.maximum import Iterate
from statnotes.numerics.optimize.newton import maximize_newton

from .elimination import solve_restriction

MAX_NEWTON_ITERATIONS = 40
TIE_ATOL = 1e-9  # a converged search replaces another that is no more than this above it
POLE_TEST_FRACTIONS = np.linspace(0, 1, 9)  # of a segment
POLE_REVERSAL_THRESHOLD = 0.5  # of the net change over the segment: a larger change against it shows a pole


def get_other_indices(p: int, fixed: Sequence[int]) -> list[int]:
    return [j for j in range(p) if j not in fixed]


def make_fixed_lift(x: Array, fixed: Sequence[int]) -> BatchMap:
    """The lift that holds the `fixed` coordinates at their values in x (p, B)."""
    fixed = list(fixed)
    free = get_other_indices(len(x), fixed)
    fixed_values = x[fixed, None]

    def lift_points(points: Array, batch_indices: Array) -> Array:
        lifted = np.empty((len(x), *points.shape[1:]))
        lifted[free] = points
        lifted[fixed] = fixed_values[..., batch_indices]
        return lifted

    return lift_points


def make_solved_lift(
    h: BatchMap, space: Parameters, x: Array, dependent: Sequence[int], scale: Array
) -> BatchMap:
    """The lift that solves h = 0 for the `dependent` coordinates, starting from their values in x."""
    lift_to_starts = make_fixed_lift(x, dependent)

    def lift_points(points: Array, batch_indices: Array) -> Array:
        starts = lift_to_starts(points, batch_indices)
        indices = np.tile(batch_indices, points.shape[1])
        solved = solve_restriction(
            h, space, starts.reshape(len(x), -1), indices, dependent, scale[:, indices]
        )
        return solved.reshape(starts.shape)

    return lift_points


@dataclass(frozen=True)
class Profile:
    """The maximum as a function of a target: coordinate j itself, or a function `g` that is solved for it."""

    objective: Objective
    j: int
    g: BatchMap | None = None
    scale: Array | None = None  # (p, B): a typical length for each coordinate, required with g
    has_kink: Array | None = None  # the problems on which Newton's method alone is unreliable
    precision: float = 1e-12  # the relative tolerance of the simplex method

    @property
    def is_bounded(self) -> bool:
        """Whether the target is a coordinate on a log or logit scale."""
        return self.g is None and bool(self.objective.space.is_bounded[self.j])

    @property
    def free_indices(self) -> list[int]:
        return get_other_indices(len(self.objective.space), [self.j])

    def evaluate_target(self, x: Array, batch_indices: Array) -> Array:
        """The target t at points x (p, B). For a coordinate, t is on the unconstrained scale."""
        t = x[self.j] if self.g is None else self.g(x[:, None], batch_indices)[0, 0]
        return t.copy()

    def constrain_target(self, t: Array) -> Array:
        """The target on its declared scale."""
        return self.objective.space.domains[self.j].constrain(t) if self.g is None else t

    def has_pole_between(self, x: Array, y: Array, batch_indices: Array) -> Array:
        """Whether `g` has a pole between x and y, as a ratio has where its denominator is 0."""
        assert self.g is not None
        points = x[:, None] + POLE_TEST_FRACTIONS[:, None] * (y - x)[:, None]
        values = self.g(points, batch_indices)[0]
        relative_changes = np.diff(values, axis=0) / (values[-1] - values[0])
        return (relative_changes < -POLE_REVERSAL_THRESHOLD).any(axis=0)

    def restrict_to_target(self, t: Array, x: Array, batch_indices: Array) -> tuple[Objective, BatchMap]:
        """The objective on which the target equals t, near x, and its lift. It has a problem for each t."""
        g = self.g
        if g is None or self.scale is None:
            is_target = np.arange(len(x))[:, None] == self.j
            lift = make_fixed_lift(np.where(is_target, t, x), [self.j])
        else:

            def compute_residual(points: Array, indices: Array) -> Array:
                return g(points, batch_indices[indices]) - t[indices]

            scale = self.scale[:, batch_indices]
            lift = make_solved_lift(compute_residual, self.objective.space, x, [self.j], scale)
        return self.objective.restrict([self.j], lift, batch_indices), lift

    def maximize_at_target(
        self,
        t: Array,
        starts: list[Array],
        batch_indices: Array,
        is_regular: Array,
        basis: Array,
        tolerance_factor: float = 1,
    ) -> Iterate:
        """The maximum at each t. Where the problem `is_regular`, the later starts are only a fallback.

        The result's x has all the coordinates, and its basis only the free ones.
        """
        best = self._maximize_from_start(t, starts[0], batch_indices, basis, tolerance_factor)
        if not len(basis):  # There are no free coordinates.
            return best

        for start in starts[1:]:
            retry = np.flatnonzero(~(is_regular & best.converged))
            if not retry.size:
                break
            other = self._maximize_from_start(
                t[retry], start[:, retry], batch_indices[retry], basis[..., retry]
            )
            is_better = other.value > best.value[retry] - TIE_ATOL * other.converged
            best = best.replace_entries(retry[is_better], other.take(is_better))

        needs_retry = ~best.converged
        if self.has_kink is not None:
            needs_retry |= self.has_kink[batch_indices]
        if needs_retry.any():
            refined = self._refine_at_target(
                t[needs_retry], best.take(needs_retry), batch_indices[needs_retry]
            )
            best = best.replace_entries(needs_retry, refined)
        return best

    def _maximize_from_start(
        self, t: Array, start: Array, batch_indices: Array, basis: Array, tolerance_factor: float = 1
    ) -> Iterate:
        restricted, lift = self.restrict_to_target(t, start, batch_indices)
        indices = np.arange(len(t))
        iterate = maximize_newton(
            restricted,
            start[self.free_indices],
            indices,
            basis,
            tolerance_factor,
            max_iterations=MAX_NEWTON_ITERATIONS,
        )
        return replace(iterate, x=lift(iterate.x[:, None], indices)[:, 0])

    def _refine_at_target(self, t: Array, iterate: Iterate, batch_indices: Array) -> Iterate:
        restricted, lift = self.restrict_to_target(t, iterate.x, batch_indices)
        indices = np.arange(len(t))
        start = replace(iterate, x=iterate.x[self.free_indices])
        refined = maximize_nonsmooth_objective(restricted, start, indices, self.precision)
        return replace(refined, x=lift(refined.x[:, None], indices)[:, 0])
