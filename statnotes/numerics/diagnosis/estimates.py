"""What can still be estimated when the maximum is at an end of a domain, at a kink or on a ridge."""

from dataclasses import replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.iteration import bisect_brackets
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.verification import Verification, verify_maximum
from statnotes.numerics.profile.constrained import make_fixed_lift

from .diagnostics import PLATEAU_RTOL, evaluate_along_ray

MAX_GEOMETRIC_RATIO = 0.8  # Gains that shrink by this ratio or faster can be summed.
MIN_PLATEAU_WIDTH = 1e-3  # at an edge of the support, in units of the coordinate's scale
MAX_PLATEAU_WIDTH = 64  # each way, in the same units
PLATEAU_HALVING_COUNT = 46
RIDGE_OFFSET = 0.3  # in the same units: the distance to a second point on the ridge


def estimate_at_domain_ends(
    objective: Objective,
    best: Maximum,
    batch_indices: Array,
    directions: Array,
    profile_ends: Array,
    is_increasing_along_ray: Array,
) -> Maximum:
    """Maximize with the divergent coordinates at their ends, or as near them as the formula allows.

    `directions` (p, B) is -1 or 1 for a divergent coordinate, and otherwise 0. `profile_ends` (p, p, B) holds
    the last point on each coordinate's profile in that direction.
    """
    diverges = directions != 0
    tolerance = 10 * objective.compute_gain_tolerance(best.value)
    at_ends = np.where(diverges, directions * np.inf, best.x)
    is_computable = np.abs(objective.evaluate(at_ends, batch_indices) - best.value) < tolerance
    near_ends = profile_ends[:, diverges.argmax(axis=0), np.arange(len(batch_indices))]
    near_ends = np.where((diverges & ~objective.space.is_bounded[:, None]).any(axis=0), best.x, near_ends)
    x, value = _maximize_other_coordinates(
        objective, np.where(is_computable, at_ends, near_ends), diverges, batch_indices
    )

    # On the way out the gains shrink geometrically, so Aitken's extrapolation gives their sum.
    path = best.x[:, None] + directions[:, None] * np.arange(-2, 1)[:, None]
    on_ray = evaluate_along_ray(objective, best.x, batch_indices, [0.8, 0.9, 1])
    first, second, third = np.where(is_increasing_along_ray, on_ray, objective(path, batch_indices))
    ratio = (third - second) / (second - first)
    limit = third + (third - second) * ratio / (1 - ratio)
    is_reliable = (ratio > 0) & (ratio < MAX_GEOMETRIC_RATIO)
    is_reliable &= np.where(
        is_increasing_along_ray, limit > best.value, np.abs(limit - best.value) < tolerance / 10
    )
    is_reliable &= (best.status == BOUNDARY) | is_increasing_along_ray & (
        best.value - third < tolerance / 100
    )
    value = np.where(is_computable, value, np.where(is_reliable, limit, best.value))
    return replace(best, value=value, estimate=np.where(diverges, at_ends, x))


def estimate_at_kink(
    objective: Objective, best: Maximum, batch_indices: Array, is_sharp: Array, scale: Array
) -> Maximum:
    """Maximize over the smooth coordinates, then take the midpoint of any plateau, as a median does."""
    x, value = _maximize_other_coordinates(objective, best.x, is_sharp, batch_indices)
    x = np.where(value >= best.value, x, best.x)
    value = np.maximum(value, best.value)
    floor = value - PLATEAU_RTOL * objective.compute_magnitude(value)
    for j in range(len(x)):

        def is_on_plateau(offsets: Array, j: int = j) -> Array:
            points = np.repeat(x[:, None], 2, axis=1)
            points[j] += offsets
            return objective(points, batch_indices) >= floor

        widest = np.array([[-MAX_PLATEAU_WIDTH], [MAX_PLATEAU_WIDTH]]) * scale[j]
        ends, _ = bisect_brackets(is_on_plateau, np.zeros(widest.shape), widest, PLATEAU_HALVING_COUNT)
        is_wide = np.ptp(ends, axis=0) > MIN_PLATEAU_WIDTH * scale[j]
        x[j] += ends.mean(axis=0) * (is_wide | ~best.at_support_edge)
    return replace(best, x=x, value=value, estimate=x.copy())


def estimate_on_ridge(
    objective: Objective, best: Maximum, batch_indices: Array, is_flat: Array, scale: Array
) -> Maximum:
    """Penalize just enough flat coordinates to make the maximum regular.

    Identified functions then have their correct variance. `other_x` gets other points on the ridge, which
    show which functions these are.
    """
    problems = np.arange(len(batch_indices))

    def maximize_penalized_objective(is_penalized: Array, center: Array) -> Verification:
        penalized = _add_penalty(objective, batch_indices, is_penalized / scale, center)
        iterate = maximize_newton(penalized, center, problems, make_diagonal(scale))
        return verify_maximum(penalized, iterate, problems)

    is_penalized = is_flat
    for j in np.flatnonzero(is_flat.any(axis=1)):
        without_j = is_penalized & (np.arange(len(is_flat)) != j)[:, None]
        is_penalized = np.where(
            maximize_penalized_objective(without_j, best.x).is_regular, without_j, is_penalized
        )
    iterate, is_regular, _ = maximize_penalized_objective(is_penalized, best.x)

    result = best.replace_entries(
        problems, replace(iterate, basis=np.where(is_regular, iterate.basis, np.nan))
    )
    result.estimate = np.where(np.isfinite(best.estimate), iterate.x, best.estimate)
    for j in np.flatnonzero(is_penalized.any(axis=1)):
        offset = RIDGE_OFFSET * make_diagonal(scale * is_penalized)[:, j]
        left = maximize_penalized_objective(is_penalized, iterate.x - offset).iterate
        right = maximize_penalized_objective(is_penalized, iterate.x + offset).iterate
        result.other_x[:, j] = np.where(left.value > right.value, left.x, right.x)
    return result


def _maximize_other_coordinates(
    objective: Objective, x: Array, is_fixed: Array, batch_indices: Array
) -> tuple[Array, Array]:
    """The point and its value, after maximizing over the coordinates where `is_fixed` (p, B) is false."""
    x = x.copy()
    value = np.empty(len(batch_indices))
    for pattern in np.unique(is_fixed, axis=1).T:
        group = np.flatnonzero((pattern == is_fixed.T).all(axis=1))
        fixed = np.flatnonzero(pattern).tolist()
        free = np.ix_(np.flatnonzero(~pattern), group)
        problems = np.arange(group.size)
        restricted = objective.restrict(fixed, make_fixed_lift(x[:, group], fixed), batch_indices[group])
        iterate = maximize_newton(restricted, x[free], problems, max_iterations=15)
        iterate = verify_maximum(restricted, iterate, problems, allow_weak_curvature=True).iterate
        x[free] = iterate.x
        value[group] = iterate.value
    return x, value


def _add_penalty(objective: Objective, batch_indices: Array, weights: Array, center: Array) -> Objective:
    """The objective minus half the squared norm of weights * (x - center)."""

    def evaluate_penalized_objective(points: Array, indices: Array) -> Array:
        deviations = weights[:, None, indices] * (points - center[:, None, indices])
        return objective(points, batch_indices[indices]) - (deviations**2).sum(axis=0) / 2

    return Objective.from_unconstrained(
        evaluate_penalized_objective, objective.space, objective.size, len(batch_indices)
    )
