"""Among the searches from several starts, select the best and the distinct other maxima."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import MULTIPLE_MAXIMA, NOT_IDENTIFIED, OK
from statnotes.numerics.basis import compute_row_norms, get_diagonal
from statnotes.numerics.diagnosis.diagnostics import is_in_valley
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.symmetry import find_symmetric_images, measure_squared_distance
from statnotes.numerics.optimize.verification import verify_maximum

MIN_IMPROVEMENT = 1e-3  # A maximum counts as higher than another only by more than this.
SAME_POINT_DISTANCE = 0.1  # in standard errors
TIE_RTOL = 1e-10
MAX_PENALTY = 5  # in gain tolerances, for a search that is flat or has not converged


def rank_searches(objective: Objective, searches: Iterate, problem_count: int) -> Array:
    """The indices (K, B) of each problem's searches, best first."""
    values = searches.value.reshape(-1, problem_count)
    # Among searches that end level on the way to infinity, the one with most curvature is the most precise.
    log_volume = np.log(get_diagonal(searches.basis)).sum(axis=0).reshape(-1, problem_count)
    is_level = values > values.max(axis=0) - 1
    flatness = np.nan_to_num(log_volume - np.where(is_level, log_volume, np.inf).min(axis=0)).ravel()
    penalty = np.clip(flatness - 1 + MAX_PENALTY * ~searches.converged, 0, MAX_PENALTY)
    costs = objective.compute_gain_tolerance(searches.value) * penalty - searches.value
    ranks = np.argsort(costs.reshape(-1, problem_count), axis=0, kind="stable")
    return ranks * problem_count + np.arange(problem_count)


def take_best_search(objective: Objective, searches: Iterate, problem_count: int) -> Iterate:
    return searches.take(rank_searches(objective, searches, problem_count)[0])


def is_separate_maximum(objective: Objective, best: Iterate, others: Iterate, batch_indices: Array) -> Array:
    """Which `others` (K, B) are local maxima from which the value drops on the way to `best`."""
    offsets = np.abs(others.x - best.x[:, None])
    is_distant = offsets > SAME_POINT_DISTANCE * compute_row_norms(others.basis)
    is_separate = others.converged & is_distant.any(axis=0)
    k, b = np.nonzero(is_separate)
    x = others.x[:, k, b]
    value = others.value[k, b]
    between = x[..., None] + np.array([0.05, 0.5]) * (best.x[:, b] - x)[..., None]
    lowest = objective(between.swapaxes(1, 2), batch_indices[b]).min(axis=0)
    is_separate[k, b] = lowest < value - objective.compute_gain_tolerance(value)
    return is_separate


def add_other_maxima(
    objective: Objective, best: Maximum, searches: Iterate, batch_indices: Array, start: Array
) -> Maximum:
    """A copy of `best` that lists the other local maxima. Among tied ones, it is the nearest to `start`."""
    result = best.copy()
    indices, is_distinct = _find_distinct_maxima(objective, best, searches, batch_indices, start)
    if not is_distinct.any():
        return result
    slots = is_distinct.cumsum(axis=0) - 1
    ranks, problems = np.nonzero(is_distinct & (slots < len(best.other_values)))
    slots = slots[ranks, problems]
    maxima, is_regular, _ = verify_maximum(
        objective, searches.take(indices[ranks, problems]), batch_indices[problems]
    )
    tie_floor = best.value - TIE_RTOL * objective.compute_magnitude(best.value)

    # In a curved valley a search stops early, and the straight line from it to the maximum leaves the valley.
    is_unfinished = is_in_valley(objective, maxima, batch_indices[problems], ~is_regular)
    has_tie = np.zeros(len(batch_indices), bool)
    if is_unfinished.any():  # An exact image of the maximum needs no search.
        image = find_symmetric_images(objective, best, batch_indices, start).first
        has_tie = objective.evaluate(image, batch_indices) > tie_floor
    kept = np.flatnonzero(~is_unfinished)
    result.other_x[:, slots[kept], problems[kept]] = maxima.x[:, kept]
    result.other_values[slots[kept], problems[kept]] = maxima.value[kept]
    is_tied = ~is_unfinished & (maxima.value > tie_floor[problems])
    has_tie[problems[is_tied]] = True
    result.status[has_tie & (best.status == OK)] = MULTIPLE_MAXIMA

    for i in np.flatnonzero(is_tied & is_regular & (result.status[problems] == MULTIPLE_MAXIMA)):
        problem = problems[i]
        distance = measure_squared_distance(start[:, problem], maxima.x[:, i])
        if distance < measure_squared_distance(start[:, problem], result.x[:, problem]):
            result.other_x[:, slots[i], problem] = result.x[:, problem]
            result.put(problems[[i]], maxima.take(np.array([i])))
            result.estimate[:, problem] = result.x[:, problem]
    return result


def _find_distinct_maxima(
    objective: Objective, best: Maximum, searches: Iterate, batch_indices: Array, start: Array
) -> tuple[Array, Array]:
    """The indices (K - 1, B) of the searches other than the best, and which of them are distinct maxima."""
    indices = rank_searches(objective, searches, len(batch_indices))[1:]
    others = searches.take(indices)
    is_distinct = is_separate_maximum(objective, best, others, batch_indices) & (
        best.status != NOT_IDENTIFIED
    )
    if not is_distinct.any():
        return indices, is_distinct
    se = compute_row_norms(others.basis)
    for i in range(len(is_distinct) - 1):
        offsets = np.abs(others.x[:, i + 1 :] - others.x[:, i, None])
        is_duplicate = (offsets < SAME_POINT_DISTANCE * se[:, i, None]).all(axis=0) & is_distinct[i]
        is_distinct[i + 1 :] &= ~is_duplicate
    # Only a few are stored, so tied maxima come first, in order of their distance from the start.
    is_level = is_distinct & (others.value > best.value - MIN_IMPROVEMENT)
    distance = np.where(is_level, measure_squared_distance(start[:, None], others.x), np.inf)
    order = np.argsort(distance, axis=0, kind="stable")
    return np.take_along_axis(indices, order, 0), np.take_along_axis(is_distinct, order, 0)
