"""The initial state of the searches for a level set's limits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.evaluation.targets import Target
from statnotes.numerics.basis import apply_basis, make_diagonal
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.profile.state import CrossingSearch, Origin
from statnotes.numerics.profile.stepping import STEPS_BETWEEN_MAXIMA
from statnotes.numerics.search.optimum import Optimum

POLE_RATIO = 10  # A target this many times its magnitude a standard error to either side is at a pole.
POLE_OFFSET_DIVISOR = 5  # A search then starts a standard error, divided by this, from the maximum.
STATIONARY_RATIO = 10  # A target that changes this many times more than its gradient predicts is stationary.
FALLBACK_STEP = 1e-6
SEPARATION_RTOL = 1e-3  # in first steps: values of the target that are closer are treated as equal


class StartPoints(NamedTuple):
    """Points inside the level set. A problem may have several."""

    batch_indices: Array
    x: Array
    value: Array


def move_off_poles(optimum: Optimum, profile: Profile) -> tuple[Optimum, Array]:
    """Shift each maximum at which the target is nearly infinite. Also returns the objective at each x."""
    best = optimum.best
    if profile.g is None:
        return optimum, best.value
    batch_indices = optimum.batch_indices
    on_rays = np.abs(profile.g(best.x[:, None] + optimum.rays, batch_indices)[0])
    nearby_magnitude = np.nan_to_num(np.maximum(*np.split(on_rays, 2)), nan=np.inf)
    magnitude = np.abs(profile.evaluate_target(best.x, batch_indices))
    at_pole = best.is_regular & (magnitude > POLE_RATIO * nearby_magnitude.min(axis=0))
    if not at_pole.any():
        return optimum, best.value

    offset = at_pole * optimum.rays[:, nearby_magnitude.argmin(axis=0), batch_indices] / POLE_OFFSET_DIVISOR
    forward = np.abs(profile.evaluate_target(best.x + offset, batch_indices))
    backward = np.abs(profile.evaluate_target(best.x - offset, batch_indices))
    x = best.x + np.where(forward <= backward, offset, -offset)
    values = np.where(at_pole, optimum.objective.evaluate(x, batch_indices), best.value)
    return replace(optimum, best=replace(best, x=x)), values


def initialize_searches(
    optimum: Optimum, target: Target, profile: Profile, level: float, starts: StartPoints
) -> CrossingSearch:
    """Searches to both sides of each start, whose first steps go to the Wald limits."""
    best = optimum.best
    basis = np.where(best.is_regular, best.basis, make_diagonal(optimum.scale))
    D = basis[profile.j] if profile.g is None else optimum.differentiate_target(target, best.x, basis)[0]
    step, variance = _choose_first_steps(optimum, profile, level, variance=(D**2).sum(axis=0))
    searches = CrossingSearch.from_points(
        profile,
        starts.x,
        starts.value,
        starts.batch_indices,
        first_step=step[starts.batch_indices],
        is_regular=best.is_regular[starts.batch_indices],
        basis=basis[..., starts.batch_indices],
    )
    origin = searches.origin
    batch_indices = origin.batch_indices
    distance = searches.next_distance

    # To first order, the other coordinates follow their regression on the target.
    regression = np.nan_to_num(apply_basis(basis, D) / variance)
    tangent = regression[:, batch_indices] * origin.side * origin.is_regular
    if profile.g is not None:
        # If the target is far from linear, its value at the end of the tangent is the better first step.
        t = profile.evaluate_target(origin.x + tangent * distance, batch_indices)
        change = origin.side * (t - origin.t)
        is_shorter = (change > 0) & (change < distance)
        tangent = tangent * np.where(is_shorter, distance / change, 1)
        distance = np.where(is_shorter, change, distance)

    if np.bincount(starts.batch_indices).max() > 1:
        span = _measure_span_ahead(origin, problem_count=len(best.value))
        has_other_maximum = span > SEPARATION_RTOL * distance
        origin = replace(origin, other_maximum_distance=np.where(has_other_maximum, span, 0))
        distance = np.where(has_other_maximum, np.minimum(distance, span / STEPS_BETWEEN_MAXIMA), distance)

    # At the maximum itself, the derivative of the distance in the signed root is the standard error.
    statistic = np.sqrt(2 * np.maximum(best.value[batch_indices] - searches.bracket.value, 0))
    first_difference = np.where(statistic == 0, np.sqrt(variance)[batch_indices], np.nan)
    path = replace(
        searches.path,
        tangent=tangent,
        statistics=np.array([statistic] * 3),
        divided_differences=np.array([first_difference, searches.path.divided_differences[1]]),
    )
    is_open = searches.is_open
    if profile.g is None:
        is_open = best.is_open[profile.j, (origin.side > 0).astype(int), batch_indices]
    return replace(searches, origin=origin, path=path, next_distance=distance, is_open=is_open)


def bracket_by_known_pieces(searches: CrossingSearch, limits: Array) -> CrossingSearch:
    """Bound each search by the point just before the next known piece, which is outside the set."""
    origin = searches.origin
    side = origin.side[:, None]
    near_limits = np.where(side > 0, limits[origin.batch_indices, :, 0], limits[origin.batch_indices, :, 1])
    distances = side * (near_limits - origin.t[:, None]) - SEPARATION_RTOL * origin.first_step[:, None]
    outside = np.where(distances > 0, distances, np.inf).min(axis=1)
    return replace(
        searches,
        bracket=replace(searches.bracket, outside=outside),
        next_distance=np.minimum(searches.next_distance, outside / 2),
    )


def _choose_first_steps(
    optimum: Optimum, profile: Profile, level: float, variance: Array
) -> tuple[Array, Array]:
    """The first step for each problem, and the delta method's `variance`, or NaN where it is invalid."""
    best = optimum.best
    step = level * np.sqrt(variance)
    if profile.g is not None:  # At a stationary point of the target, its gradient does not give its range.
        on_rays = profile.g(best.x[:, None] + level * optimum.rays, optimum.batch_indices)[0]
        changes = np.nan_to_num(np.abs(on_rays - profile.evaluate_target(best.x, optimum.batch_indices)))
        two_sided_change = np.minimum(*np.split(changes, 2)).max(axis=0)
        is_stationary = best.is_regular & (step < two_sided_change / STATIONARY_RATIO)
        step = np.where(is_stationary, two_sided_change, step)
        variance = np.where(is_stationary, np.nan, variance)
    return np.where(step > 0, step, FALLBACK_STEP), variance


def _measure_span_ahead(origin: Origin, problem_count: int) -> Array:
    """The distance from each origin to the farthest origin of the same problem in its direction."""
    lowest = np.full(problem_count, np.inf)
    highest = np.full(problem_count, -np.inf)
    np.minimum.at(lowest, origin.batch_indices, origin.t)
    np.maximum.at(highest, origin.batch_indices, origin.t)
    to_highest = highest[origin.batch_indices] - origin.t
    to_lowest = origin.t - lowest[origin.batch_indices]
    return np.where(origin.side > 0, to_highest, to_lowest)
