"""Update a search's bracket and path from an evaluation, and choose its next distance."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.scale import MAX_BOUNDED_STEP

from .constrained import Profile
from .state import Bracket, Evaluation, Origin, Path

COARSE_MARGIN = 0.02  # The crossing may lie this fraction beyond a coarse point that appears to be outside.
RECHECK_PERIOD = 8  # iterations between retries of the outside point, whose start may have been too far away
MAX_PURE_INTERPOLATIONS = 12  # After this many iterations, interpolation alternates with bisection.
ZERO_APPROACH_FACTOR = 30  # by which a step toward t = 0 divides the remaining distance

# Steps that look for a bracket.
STEPS_BETWEEN_MAXIMA = 16  # short enough not to skip the dip before another known maximum
REFINING_EXPANSION = 3  # multiples of the distance so far
BRACKETING_EXPANSION = 7
BOUNDED_EXPANSION_DIVISOR = 3  # of the distance so far, on a log or logit scale


class Interpolation(NamedTuple):
    """Inverse cubic interpolation of the distance at which the statistic equals the level."""

    distance: Array
    error: Array  # the size of the terms beyond the secant's
    statistics: Array  # the path's history, with the new point added
    divided_differences: Array


def update_bracket(bracket: Bracket, evaluation: Evaluation) -> Bracket:
    """Replace the inside or the outside end by the evaluated point."""
    point = evaluation.point
    distance = evaluation.distance
    is_inside = evaluation.is_inside
    new_outside = distance * (1 + COARSE_MARGIN) if evaluation.is_coarse else distance
    # A retry can show that the outside point is inside after all.
    old_outside = np.where(distance < bracket.outside, bracket.outside, np.inf)
    value_changes = [bracket.value_changes[1], point.value - bracket.value]
    return Bracket(
        inside=np.where(is_inside, distance, bracket.inside),
        outside=np.where(is_inside, old_outside, new_outside),
        is_solvable=np.where(is_inside, bracket.is_solvable, np.isfinite(point.x).all(axis=0)),
        x=np.where(is_inside, point.x, bracket.x),
        value=np.where(is_inside, point.value, bracket.value),
        value_changes=np.where(is_inside, value_changes, bracket.value_changes),
    )


def interpolate_crossing(
    path: Path, evaluation: Evaluation, level: float, is_regular: Array
) -> Interpolation:
    """Newton's divided differences, through the evaluated point and the three before it."""
    r = evaluation.statistic
    r1, r2, r3 = path.statistics
    first = (evaluation.distance - path.distance) / (r - r1)
    second = (first - path.divided_differences[0]) / (r - r2)
    third = (second - path.divided_differences[1]) / (r - r3)
    third = np.where(np.isfinite(third), third, 0)

    secant_step = (level - r) * first
    correction = (level - r) * (level - r1) * (second + (level - r2) * third)
    error = np.abs(correction)
    correction = np.where(is_regular & (error < np.abs(secant_step)), correction, 0)
    is_informative = np.isfinite(first)
    return Interpolation(
        distance=evaluation.distance + secant_step + correction,
        error=error,
        statistics=np.where(is_informative, [r, r1, r2], path.statistics),
        divided_differences=np.where(is_informative, [first, second], path.divided_differences),
    )


def update_path(path: Path, evaluation: Evaluation, interpolation: Interpolation, is_regular: Array) -> Path:
    """Move the path to the evaluated point, where that is feasible."""
    point = evaluation.point
    distance = evaluation.distance
    has_moved = evaluation.is_feasible & (distance != path.distance)
    return Path(
        distance=np.where(evaluation.is_feasible, distance, path.distance),
        x=np.where(evaluation.is_feasible, point.x, path.x),
        tangent=np.where(has_moved, (point.x - path.x) / (distance - path.distance), path.tangent),
        basis=np.where(point.converged & is_regular, point.basis, path.basis),
        converged=point.converged,
        statistics=interpolation.statistics,
        divided_differences=interpolation.divided_differences,
    )


def choose_next_distance(
    profile: Profile, origin: Origin, bracket: Bracket, interpolated: Array, iteration: int, *, refine: bool
) -> tuple[Array, Array]:
    """The `interpolated` distance where it is safe; otherwise bisect the bracket, or expand to find one.

    Also returns the mask of where it is safe. Without `refine` it never is.
    """
    inside = bracket.inside
    outside = bracket.outside
    is_bracketed = outside < np.inf
    max_distance = np.where(
        is_bracketed, outside, inside + _choose_expansion(profile, origin, inside, refine)
    )

    # The range of many functions ends at 0, so approach that geometrically.
    zero_distance = -origin.side * origin.t
    brackets_zero = ~bracket.is_solvable & (inside < zero_distance) & (zero_distance <= outside)
    near_zero = zero_distance - (zero_distance - inside) / ZERO_APPROACH_FACTOR
    split_distance = np.where(brackets_zero, near_zero, (inside + max_distance) / 2)

    may_interpolate = refine and (iteration < MAX_PURE_INTERPOLATIONS or iteration % 2 == 0)
    is_safe = (inside < interpolated) & (interpolated < max_distance) & may_interpolate
    distance = np.where(is_safe, interpolated, np.where(is_bracketed, split_distance, max_distance))
    if iteration % RECHECK_PERIOD == RECHECK_PERIOD - 1:
        distance = np.where(is_bracketed, outside, distance)
    return distance, is_safe


def _choose_expansion(profile: Profile, origin: Origin, inside: Array, refine: bool) -> Array:
    """The longest step beyond the inside point while there is no bracket."""
    factor = REFINING_EXPANSION if refine else BRACKETING_EXPANSION
    other_maximum = origin.other_maximum_distance
    step = np.where(inside < other_maximum, other_maximum / STEPS_BETWEEN_MAXIMA, factor * inside)
    if profile.is_bounded:
        return np.minimum(step, np.maximum(MAX_BOUNDED_STEP, inside / BOUNDED_EXPANSION_DIVISOR))
    return step
