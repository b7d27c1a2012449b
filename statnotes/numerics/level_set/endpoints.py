"""The limits of searches that did not end at a regular crossing of the level."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.optimize.barrier import maximize_in_level_set
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.profile.state import CrossingSearch, Origin
from statnotes.numerics.search.optimum import Optimum

LIMIT_RTOL = 1e-4  # the accuracy of the searches, relative to the width of the interval
FLOOR_ATOL = 1e-3  # the floor is an active constraint at a point this close above it
ZERO_RTOL = 1e-6  # relative to the width of the interval: an end of the target's range this near 0 is 0
JUMP_RTOL = 0.02  # A simulated statistic is a step function, and may cross the level in a jump this small.
RANGE_SEARCH_DROP = 0.3  # the fall in the objective allowed in reaching the end of the target's range
BACKTRACK_DIVISOR = 10  # The barrier method starts this fraction of the way back to the origin.
OVERFLOW_PROBE_STEP = 1e-3  # in coordinate scales, past the end of the target's range

# The test for a target that diverges at the end of its range.
DIVERGENCE_FRACTIONS = np.array([1e-3, 1e-6, 1e-9])  # of the way back to the origin
MIN_DIVERGENCE_RATIO = 0.9  # A logarithm gains equally between them; a target with a finite limit gains less.
BOUNDARY_THRESHOLD = 25  # on a log or logit scale: a point beyond it is treated as on the boundary


def resolve_truncated_endpoints(profile: Profile, searches: CrossingSearch, level: float) -> Array:
    """The endpoints, with that of a truncated search replaced by the end of the target's range, or NaN."""
    endpoints = searches.compute_endpoints()
    is_near_level = np.abs(searches.path.statistics[0] / level - 1) < JUMP_RTOL
    unresolved = np.flatnonzero(searches.is_truncated & ~is_near_level)
    if profile.g is None:
        endpoints[unresolved] = np.nan
    elif unresolved.size:
        endpoints[unresolved] = _find_range_ends(profile, searches.take(unresolved))
    return endpoints


def verify_endpoints(
    optimum: Optimum,
    profile: Profile,
    searches: CrossingSearch,
    floor: Array,
    detect_overflow: Callable[[Array, int], bool],
) -> tuple[CrossingSearch, Array]:
    """Recompute by the barrier method each endpoint that is not a crossing at a regular restricted maximum.

    Returns the searches, moved to any farther points that this finds, and all their endpoints.
    """
    origin = searches.origin
    endpoints = searches.compute_endpoints()
    should_converge = origin.is_regular | optimum.best.at_support_edge[origin.batch_indices]
    has_stalled = ~searches.path.converged & ~searches.is_open & should_converge
    doubtful = np.flatnonzero(searches.is_truncated | has_stalled)
    if not doubtful.size:
        return searches, endpoints

    extended, endpoints[doubtful] = _extend_by_barrier(
        profile, searches.take(doubtful), endpoints[doubtful], floor
    )
    for k in np.flatnonzero(extended.is_truncated):
        search = extended.take(np.array([k]))
        index = doubtful[k]
        if _has_overflow_nearby(optimum, profile, search, detect_overflow):
            endpoints[index] = np.nan
        else:
            endpoints[index] = _round_range_end(profile, search, endpoints[index])
    return searches.replace_entries(doubtful, extended), endpoints


def _extend_by_barrier(
    profile: Profile, searches: CrossingSearch, endpoints: Array, floor: Array
) -> tuple[CrossingSearch, Array]:
    """Move each search to where the target is most extreme above the floor, if that is farther."""
    objective = profile.objective
    origin = searches.origin
    batch_indices = origin.batch_indices
    floor = floor[batch_indices]

    def evaluate_coordinate(points: Array, batch_indices: Array) -> Array:
        return points[None, profile.j]

    # The barrier method needs a strictly interior start.
    x = searches.bracket.x
    backtracked = x + (origin.x - x) / BACKTRACK_DIVISOR
    is_higher = objective.evaluate(backtracked, batch_indices) > objective.evaluate(x, batch_indices)
    start = np.where(is_higher, backtracked, x)
    g = profile.g or evaluate_coordinate
    extreme = maximize_in_level_set(
        objective, g, origin.side * origin.first_step, start, batch_indices, floor
    )

    t = profile.evaluate_target(extreme, batch_indices)
    slack = objective.evaluate(extreme, batch_indices) - floor
    min_gain = np.where(searches.is_truncated, 0, LIMIT_RTOL * origin.first_step)
    is_farther = origin.side * (t - endpoints) > min_gain
    x = np.where(is_farther, extreme, x)
    extended = replace(
        searches,
        bracket=replace(searches.bracket, x=x),
        path=replace(searches.path, x=x),
        is_truncated=np.where(is_farther, slack > FLOOR_ATOL, searches.is_truncated),
    )
    return extended, np.where(is_farther, t, endpoints)


def _has_overflow_nearby(
    optimum: Optimum, profile: Profile, search: CrossingSearch, detect_overflow: Callable[[Array, int], bool]
) -> bool:
    """Whether one search was truncated by overflow in the objective, and not by the target's range."""
    objective = profile.objective
    batch_indices = search.origin.batch_indices
    steps = OVERFLOW_PROBE_STEP * make_diagonal(optimum.scale[:, batch_indices])
    neighbors = search.bracket.x[:, None] + np.concatenate([steps, -steps], axis=1)
    infeasible = neighbors[:, np.isneginf(objective(neighbors, batch_indices)[:, 0])]
    thetas = objective.theta(infeasible, batch_indices)[..., 0].T
    return any(detect_overflow(theta, batch_indices[0]) for theta in thetas)


def _round_range_end(profile: Profile, search: CrossingSearch, endpoint: float) -> float:
    """The end of the target's range for one search, rounded to infinity or 0 where it approaches them."""
    if profile.g is None:
        return endpoint
    origin = search.origin
    if _detect_divergence(profile, origin, search.bracket.x)[0]:
        return origin.side[0] * np.inf
    width = max(abs(origin.t[0] - endpoint), origin.first_step[0])
    return 0.0 if abs(endpoint) < ZERO_RTOL * width else endpoint


def _find_range_ends(profile: Profile, searches: CrossingSearch) -> Array:
    """The end of the target's range where that truncated the search, and NaN elsewhere."""
    assert profile.g is not None
    origin = searches.origin
    bracket = searches.bracket
    floor = bracket.value - RANGE_SEARCH_DROP
    x = maximize_in_level_set(
        profile.objective, profile.g, origin.side * origin.first_step, bracket.x, origin.batch_indices, floor
    )
    t = profile.evaluate_target(x, origin.batch_indices)
    slack = profile.objective.evaluate(x, origin.batch_indices) - floor
    t = np.where(np.abs(t) < ZERO_RTOL * np.abs(origin.t), 0, t)
    t = np.where(_detect_divergence(profile, origin, x), origin.side * np.inf, t)
    return np.where((slack > FLOOR_ATOL) & ~bracket.is_solvable, t, np.nan)


def _detect_divergence(profile: Profile, origin: Origin, x: Array) -> Array:
    """Whether the target tends to infinity at x, so that its range only appears to end there."""
    assert profile.g is not None
    points = x[:, None] + DIVERGENCE_FRACTIONS[:, None] * (origin.x - x)[:, None]
    first_gain, second_gain = np.diff(origin.side * profile.g(points, origin.batch_indices)[0], axis=0)
    keeps_growing = (first_gain > LIMIT_RTOL * origin.first_step) & (
        second_gain > MIN_DIVERGENCE_RATIO * first_gain
    )
    at_boundary = profile.objective.space.is_bounded[:, None] & (np.abs(x) > BOUNDARY_THRESHOLD)
    boundary_value = profile.evaluate_target(np.where(at_boundary, x * np.inf, x), origin.batch_indices)
    return (origin.side * boundary_value == np.inf) | keeps_growing
