"""Find the limits of a level set, by following the profile to each side of a maximum."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED
from statnotes.evaluation.targets import Target
from statnotes.numerics.diagnosis.diagnostics import detect_bounded_plateau
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.profile.crossing import Statistic, follow_profile
from statnotes.numerics.profile.state import CrossingSearch
from statnotes.numerics.search.optimum import Optimum

from .endpoints import resolve_truncated_endpoints, verify_endpoints
from .pieces import merge_pieces
from .probes import (
    probe_far_sides,
    probe_other_maxima,
    probe_past_poles,
    probe_segments,
    select_uncovered_points,
)
from .starts import StartPoints, bracket_by_known_pieces, initialize_searches, move_off_poles

MAX_ROUNDS = 6  # of restarting from a point that the set so far does not cover
EXCEEDS_MAXIMUM_ATOL = 1e-2  # a profile this far above the maximum shows that the fit missed the true one


@dataclass(frozen=True)
class LevelSet:
    """The limits of each problem's set. A limit that could not be found is NaN."""

    limits: Array  # (B, piece, 2), padded with NaN
    exceeds_maximum: Array  # the problems whose profile rose above their maximum; their limits are NaN
    is_unfinished: Array | bool = False  # the problems in which a limit is NaN because a search ran out


def find_connected_level_set(
    optimum: Optimum, target: Target, profile: Profile, statistic: Statistic, level: float, usable: Array
) -> LevelSet:
    """The piece of {statistic < level} that contains the maximum of each `usable` problem."""
    optimum, values = move_off_poles(optimum, profile)
    best = optimum.best
    batch_indices = np.flatnonzero(usable & _has_maximum(best))
    limits = np.full((len(usable), 1, 2), np.nan)
    if not batch_indices.size:
        return _build_level_set(optimum, target, profile, limits, np.zeros(len(usable), bool))

    starts = StartPoints(batch_indices, best.x[:, batch_indices], values[batch_indices])
    searches = initialize_searches(optimum, target, profile, level, starts)
    searches = follow_profile(profile, searches, statistic, level, refine=True).state
    endpoints = resolve_truncated_endpoints(profile, searches, level)
    endpoints = _discard_at_support_edge(optimum, searches, endpoints)
    limits = merge_pieces(limits, batch_indices, endpoints.reshape(2, -1).T)

    if profile.g is not None:
        # If the target leaves the piece on the way to a limit, it is not monotone and the piece is invalid.
        no_floor = np.full(len(usable), -np.inf)
        uncovered = select_uncovered_points(profile, probe_segments(searches), limits, no_floor)
        limits[uncovered.batch_indices] = np.nan
    return _build_level_set(optimum, target, profile, limits, _detect_higher_points(best, searches))


def find_likelihood_level_set(
    optimum: Optimum,
    target: Target,
    profile: Profile,
    statistic: Statistic,
    level: float,
    usable: Array,
    detect_overflow: Callable[[Array, int], bool],
) -> LevelSet:
    """Every piece of {statistic < level}, where the statistic is sqrt(2 * (maximum - profile value)).

    This set is the image under the target of the points where the objective is above a floor, which allows
    two checks. Each limit is a crossing at a regular restricted maximum, or else is found again by the
    barrier method. And a probe above the floor whose target is outside the set starts another search.

    `detect_overflow(theta, batch_index)` says whether the objective is -inf only because of overflow.
    """
    optimum, values = move_off_poles(optimum, profile)
    best = optimum.best
    floor = best.value - level**2 / 2
    starts = _collect_local_maxima(best, values, usable & _has_maximum(best), floor)
    limits = np.full((len(usable), 1, 2), np.nan)
    exceeds_maximum = np.zeros(len(usable), bool)
    is_unfinished = np.zeros(len(usable), bool)
    for _ in range(MAX_ROUNDS):
        if not starts.batch_indices.size:
            break
        searches = initialize_searches(optimum, target, profile, level, starts)
        searches = bracket_by_known_pieces(searches, limits)
        searches = follow_profile(profile, searches, statistic, level, refine=True).state
        exceeds_maximum |= _detect_higher_points(best, searches)
        is_unfinished[searches.origin.batch_indices[np.isnan(searches.compute_endpoints())]] = True
        searches, endpoints = verify_endpoints(optimum, profile, searches, floor, detect_overflow)
        endpoints = _discard_at_support_edge(optimum, searches, endpoints)
        limits = merge_pieces(limits, starts.batch_indices, endpoints.reshape(2, -1).T)

        probes = []
        if profile.g is not None:
            probes += probe_segments(searches)
            probes += probe_far_sides(optimum, profile, searches, endpoints, level, floor)
            probes += probe_past_poles(profile, searches, endpoints, floor)
        probes += probe_other_maxima(optimum, profile, searches, endpoints)
        starts = select_uncovered_points(profile, probes, limits, floor)
    limits[starts.batch_indices] = np.nan  # These sets are still incomplete.
    is_unfinished[starts.batch_indices] = True
    level_set = _build_level_set(optimum, target, profile, limits, exceeds_maximum)
    return replace(level_set, is_unfinished=is_unfinished)


def _has_maximum(best: Maximum) -> Array:
    return np.isfinite(best.value) & (best.status != NOT_CONVERGED)


def _collect_local_maxima(best: Maximum, values: Array, usable: Array, floor: Array) -> StartPoints:
    """The maximum of each usable problem, then its other local maxima above the floor."""
    batch_indices = np.flatnonzero(usable)
    is_start = (best.other_values > floor) & usable & (best.status != NOT_IDENTIFIED)
    ranks, other_batch_indices = np.nonzero(is_start)
    return StartPoints(
        batch_indices=np.r_[batch_indices, other_batch_indices],
        x=np.c_[best.x[:, batch_indices], best.other_x[:, ranks, other_batch_indices]],
        value=np.r_[values[batch_indices], best.other_values[ranks, other_batch_indices]],
    )


def _detect_higher_points(best: Maximum, searches: CrossingSearch) -> Array:
    """A mask of the problems in which a search found a point above the maximum."""
    batch_indices = searches.origin.batch_indices
    is_higher = searches.best_value > best.value[batch_indices] + EXCEEDS_MAXIMUM_ATOL
    exceeds_maximum = np.zeros(len(best.value), bool)
    exceeds_maximum[batch_indices[is_higher]] = True
    return exceeds_maximum


def _discard_at_support_edge(optimum: Optimum, searches: CrossingSearch, endpoints: Array) -> Array:
    """Where the support depends on the parameters, the level is not calibrated; only the edge is a limit."""
    best = optimum.best
    if not best.at_support_edge.any():
        return endpoints
    # On a plateau in several coordinates, no gradient leads the search to the farthest corner.
    is_polytope = detect_bounded_plateau(optimum.objective, best, optimum.batch_indices).sum(axis=0) > 1
    batch_indices = searches.origin.batch_indices
    is_invalid = best.at_support_edge[batch_indices] & (~searches.is_truncated | is_polytope[batch_indices])
    return np.where(is_invalid, np.nan, endpoints)


def _build_level_set(
    optimum: Optimum, target: Target, profile: Profile, limits: Array, exceeds_maximum: Array
) -> LevelSet:
    """Put the limits on the target's own scale, and extend them to an estimate on the boundary."""
    limits = profile.constrain_target(limits).copy()
    if profile.g is not None:
        estimate = target.evaluate(optimum.theta)[0]
        at_boundary = (optimum.best.status == BOUNDARY) & ~np.isnan(estimate)
        limits[at_boundary, 0, 0] = np.minimum(limits[at_boundary, 0, 0], estimate[at_boundary])
        limits[at_boundary, 0, 1] = np.maximum(limits[at_boundary, 0, 1], estimate[at_boundary])
    limits[exceeds_maximum] = np.nan
    return LevelSet(limits, exceeds_maximum)
