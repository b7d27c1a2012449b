"""The stopping tests of a search along a profile."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.iteration import StopReason

from .constrained import Profile
from .state import Bracket, CrossingSearch, Evaluation, Origin
from .stepping import Interpolation

# The crossing.
CROSSING_TOLERANCE = 3e-5  # absolute in the statistic, and relative in the distance
EXACT_CROSSING_ATOL = 1e-8  # a statistic this near the level needs no test of the distance
INTERPOLATION_TOLERANCE = 1e-2  # this near the level, interpolation is as accurate as another evaluation
DISTANT_STEP_COUNT = 30  # Beyond this many first steps, the tolerance in the statistic shrinks.
LARGE_BATCH_THRESHOLD = 50  # searches above which an evaluation costs more than the interpreter's overhead

# The narrowest bracket worth splitting, relative to its distance.
BRACKET_RTOL = 1e-14
SIMPLEX_BRACKET_RTOL = 1e-6  # where the profile comes from the simplex method
UNSOLVABLE_BRACKET_RTOL = 1e-2  # at the end of the target's range, which the barrier method finds better

# A search that only brackets, with an infeasible outside point.
INFEASIBLE_BRACKET_RATIO = 0.9  # of the inside distance to the outside one
MAX_INFEASIBLE_BISECTIONS = 5  # with no inside point

# A profile that has not fallen within this many first steps never will, if it is:
CONVERGED_HORIZON = 1e2  # converging, and the first step was a standard error
FLAT_HORIZON = 1e8  # flat or rising
FALLING_HORIZON = 1e30  # still falling
REMAINING_RISE_RATIO = 3  # A converging statistic rises by at most this multiple of its latest rise.
OVERFLOW_THRESHOLD = 500  # on a log or logit scale
DECAY_FACTOR = 5  # A converged profile's last change is within this many tolerances, and shrank as much.


class Outcome(NamedTuple):
    """The verdict on each search after an iteration. See `CrossingSearch` for the fields."""

    stop_reason: Array
    crossing_distance: Array
    is_open: Array
    is_truncated: Array


def check_crossing(
    profile: Profile,
    previous: CrossingSearch,
    bracket: Bracket,
    evaluation: Evaluation,
    interpolation: Interpolation,
    is_interpolation_safe: Array,
    level: float,
) -> Outcome:
    """The stopping test of searches that locate the crossing. `bracket` is the updated one."""
    origin = previous.origin
    distance = evaluation.distance
    has_crossed = _is_at_level(origin, evaluation, interpolation, level)
    if profile.g is None and len(distance) > LARGE_BATCH_THRESHOLD and not evaluation.is_coarse:
        is_near = np.abs(evaluation.statistic - level) < INTERPOLATION_TOLERANCE
        is_accurate = interpolation.error < CROSSING_TOLERANCE * distance
        has_crossed |= is_near & is_accurate & is_interpolation_safe & origin.is_regular

    is_at_boundary = _has_reached_boundary_value(profile, previous.bracket, bracket)
    is_collapsed = _is_bracket_collapsed(profile, origin, bracket, evaluation.t)
    is_truncated = (is_collapsed | is_at_boundary & ~bracket.is_solvable) & ~has_crossed
    is_exhausted = _has_reached_max_distance(profile, origin, bracket, evaluation.t)
    if profile.is_bounded:
        is_exhausted |= is_at_boundary
    is_exhausted &= ~_may_reach_level(profile, origin, evaluation, interpolation, level)
    is_open = is_exhausted & np.isinf(bracket.outside) & ~has_crossed

    is_correction_small = np.abs(interpolation.distance - distance) < INTERPOLATION_TOLERANCE * distance
    corrected = np.where(is_correction_small, interpolation.distance, distance)
    crossing_distance = np.where(has_crossed, corrected, np.where(is_truncated, bracket.inside, np.nan))
    stop_reason = _select_stop_reason(has_crossed, is_open, is_truncated)
    return Outcome(stop_reason, crossing_distance, is_open, is_truncated)


def check_bracketing(
    profile: Profile,
    origin: Origin,
    bracket: Bracket,
    evaluation: Evaluation,
    interpolation: Interpolation,
    level: float,
    iteration: int,
) -> Outcome:
    """The stopping test of searches that only need a point above the level."""
    has_crossed = _is_at_level(origin, evaluation, interpolation, level)
    is_bracketed = bracket.outside < np.inf
    is_above_level = evaluation.is_feasible & ~evaluation.is_inside

    # An infeasible outside point is bisected first, since the profile may fall before it.
    is_narrow = bracket.inside > INFEASIBLE_BRACKET_RATIO * bracket.outside
    is_empty = (bracket.inside == 0) & (iteration > MAX_INFEASIBLE_BISECTIONS)
    is_truncated = is_bracketed & (is_narrow | is_empty) & ~is_above_level & ~has_crossed
    is_exhausted = _has_reached_max_distance(profile, origin, bracket, evaluation.t)
    is_open = is_exhausted & np.isinf(bracket.outside) & ~has_crossed
    stop_reason = _select_stop_reason(has_crossed | is_bracketed & is_above_level, is_open, is_truncated)
    return Outcome(stop_reason, np.full(len(is_open), np.nan), is_open, is_truncated)


def _select_stop_reason(has_converged: Array, is_open: Array, is_truncated: Array) -> Array:
    stop_reason = np.zeros(len(is_open), int)  # RUNNING
    stop_reason[is_open] = StopReason.UNBOUNDED
    stop_reason[is_truncated] = StopReason.STALLED
    stop_reason[has_converged] = StopReason.CONVERGED
    return stop_reason


def _is_at_level(origin: Origin, evaluation: Evaluation, interpolation: Interpolation, level: float) -> Array:
    """Whether the evaluated point is the crossing, to within the tolerance."""
    distance = evaluation.distance
    if evaluation.is_coarse:
        return np.zeros(len(distance), bool)
    residual = np.abs(evaluation.statistic - level)
    is_correction_large = np.abs(interpolation.distance - distance) > 3 * CROSSING_TOLERANCE * distance
    # A profile that has not crossed so far out is almost level, so a small residual is a long distance.
    tolerance = CROSSING_TOLERANCE * np.where(
        origin.is_regular, np.minimum(1, DISTANT_STEP_COUNT * origin.first_step / distance), 1
    )
    return (residual < tolerance) & ~is_correction_large | (residual < EXACT_CROSSING_ATOL)


def _is_bracket_collapsed(profile: Profile, origin: Origin, bracket: Bracket, t: Array) -> Array:
    """Whether the bracket is too narrow to split."""
    scale = origin.first_step + bracket.inside
    magnitude = np.abs(t)
    rtol: Array | float = BRACKET_RTOL
    if profile.g is not None:
        rtol = np.where(origin.is_regular, BRACKET_RTOL, SIMPLEX_BRACKET_RTOL)
        # A limit near 0 keeps its relative accuracy.
        unsolvable_rtol = UNSOLVABLE_BRACKET_RTOL * np.minimum(magnitude / scale, 1)
        rtol = np.where(bracket.is_solvable, rtol, np.maximum(rtol, unsolvable_rtol))
    width = bracket.outside - bracket.inside
    width = np.where(bracket.is_solvable, width, np.minimum(width, magnitude))
    return width < np.maximum(rtol * scale, 4 * np.spacing(magnitude))


def _has_reached_boundary_value(profile: Profile, previous: Bracket, bracket: Bracket) -> Array:
    """Whether a bounded coordinate is moving to its boundary while the profile has converged.

    The search must then stop, since many formulas return only rounding error farther out.
    """
    growth = np.abs(bracket.x) - np.abs(previous.x)
    approaches_boundary = (growth > 1)[profile.objective.space.is_bounded].any(axis=0)
    if not approaches_boundary.any():
        return approaches_boundary
    previous_change, latest_change = np.abs(bracket.value_changes)
    is_small = latest_change < DECAY_FACTOR * profile.objective.compute_gain_tolerance(bracket.value)
    is_decaying = latest_change < previous_change / DECAY_FACTOR
    return approaches_boundary & is_small & (is_decaying | (bracket.value_changes[1] > 0))


def _may_reach_level(
    profile: Profile, origin: Origin, evaluation: Evaluation, interpolation: Interpolation, level: float
) -> Array:
    """Whether the statistic, however slowly it rises, is so near the level that it may yet cross it."""
    latest, previous, _ = interpolation.statistics
    if profile.is_bounded:
        is_in_range = origin.side * evaluation.t < OVERFLOW_THRESHOLD
    else:
        is_in_range = evaluation.distance < FALLING_HORIZON * origin.first_step
    return is_in_range & (latest + REMAINING_RISE_RATIO * (latest - previous) > level)


def _has_reached_max_distance(profile: Profile, origin: Origin, bracket: Bracket, t: Array) -> Array:
    """Whether the search has gone far enough to conclude that the statistic never reaches the level."""
    signed_change = bracket.value_changes[1]
    previous_change, latest_change = np.abs(bracket.value_changes)
    tolerance = profile.objective.compute_gain_tolerance(bracket.value)
    was_small = previous_change < 10 * tolerance
    is_converging = was_small & (latest_change < np.maximum(previous_change, tolerance / 3))
    if profile.is_bounded:
        is_converging |= (signed_change > 0) & (latest_change < tolerance)
        outward_t = origin.side * t
        return (is_converging & (outward_t > 0) & (bracket.inside > 1)) | (outward_t > OVERFLOW_THRESHOLD)
    horizon = np.where(is_converging | ~(signed_change < 0), FLAT_HORIZON, FALLING_HORIZON)
    horizon = np.where(is_converging & origin.is_regular, CONVERGED_HORIZON, horizon)
    return bracket.inside > horizon * origin.first_step
