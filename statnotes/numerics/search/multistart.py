"""The multistart search: Newton's method from several starts, and from many if the result is in doubt.

The searches from K starts for each of B problems are held in one `Iterate` of K * B columns, in K runs of B.
"""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM, NOT_CONVERGED, NOT_IDENTIFIED
from statnotes.numerics.basis import measure_bounded_step
from statnotes.numerics.diagnosis.classify import classify_result
from statnotes.numerics.diagnosis.diagnostics import has_spike, is_isolated_value
from statnotes.numerics.iteration import StopReason
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.starts import (
    MAX_SLICE_STARTS,
    MAX_TROUGH_STARTS,
    RANDOM_START_COUNT,
    StartCandidates,
    propose_initial_starts,
    propose_random_starts,
    propose_slice_starts,
)
from statnotes.numerics.optimize.symmetry import find_symmetric_images
from statnotes.numerics.optimize.verification import verify_maximum

from .selection import MIN_IMPROVEMENT, add_other_maxima, take_best_search

MAX_EXPLORATION_ROUNDS = 3
MAX_RANDOM_ROUNDS = 4
MAX_RANDOM_COORDINATES = 12
DISTINCT_LEVEL_GAP = 0.1  # Searches whose values differ by this much have found different maxima.
MAX_LOWER_LEVELS = 2  # With more distinct lower maxima, a ridge or a supremum at infinity is not established.
MAX_UNCONFIRMED_LEVELS = 5  # With more, any best value must be reached a second time.
# A best value within this gap of the next, among so many levels, may be only a peak of noise.
NOISE_GAP = 5
MIN_NOISE_LEVELS = 20


def maximize_multistart(
    objective: Objective, batch_indices: Array, candidates: StartCandidates, start: Array
) -> Maximum:
    """The highest point of each problem, classified, with the other local maxima that the searches met."""
    searches = explore_maxima(objective, batch_indices, candidates, start)
    highest, needs_retry = _verify_highest_point(objective, searches, batch_indices)
    is_unconfirmed = np.zeros(len(batch_indices), bool)
    if needs_retry.any():
        if 1 < len(start) <= MAX_RANDOM_COORDINATES:
            searches = _add_random_searches(objective, searches, batch_indices, candidates, needs_retry)
            searches = _add_slice_searches(objective, searches, batch_indices, candidates, start)
        searches, is_unconfirmed = _confirm_maximum(objective, searches, batch_indices, candidates)
        best = classify_result(
            objective, take_best_search(objective, searches, len(batch_indices)), batch_indices
        )
    else:
        best = Maximum.from_iterate(highest, ~needs_retry)
    best = add_other_maxima(objective, best, searches, batch_indices, start)

    # A ridge, or a supremum at infinity, is a claim about the whole objective.
    is_global_claim = np.isin(best.status, (NO_MAXIMUM, NOT_IDENTIFIED))
    if is_global_claim.any():
        _, is_new_level = _find_lower_levels(searches, best.value)
        is_unconfirmed |= is_global_claim & (is_new_level.sum(axis=0) > MAX_LOWER_LEVELS)
    is_unbounded = has_spike(objective, best, batch_indices, candidates)
    best = _reject_maximum(best, is_unconfirmed & np.isfinite(best.value), NOT_CONVERGED)
    best = _reject_maximum(best, is_unbounded, NO_MAXIMUM)
    best.value[is_unbounded] = np.inf
    return best


def maximize_from_starts(objective: Objective, starts: Array, batch_indices: Array) -> Iterate:
    """One search from each of the `starts` (p, K, B). A start that is not finite gets the value -inf."""
    x = starts.reshape(len(starts), -1)
    p, search_count = x.shape
    searches = Iterate(
        x=x.copy(),
        value=np.full(search_count, -np.inf),
        basis=np.full((p, p, search_count), np.nan),
        stop_reason=np.full(search_count, StopReason.INVALID_START),
    )
    problems = batch_indices[np.arange(search_count) % len(batch_indices)]
    valid = np.flatnonzero(np.isfinite(x).all(axis=0))
    searches.put(valid, maximize_newton(objective, x[:, valid], problems[valid], drop_dominated=True))
    failed = valid[~searches.converged[valid]]
    searches.value[failed[is_isolated_value(objective, searches.take(failed), problems[failed])]] = -np.inf
    return searches


def explore_maxima(
    objective: Objective, batch_indices: Array, candidates: StartCandidates, start: Array
) -> Iterate:
    """The searches from the initial starts, and from the other peaks seen from the best of them."""
    starts = propose_initial_starts(objective, batch_indices, candidates, start)
    searches = maximize_from_starts(objective, starts, batch_indices)
    return _add_slice_searches(objective, searches, batch_indices, candidates, start)


def _add_slice_searches(
    objective: Objective, searches: Iterate, batch_indices: Array, candidates: StartCandidates, start: Array
) -> Iterate:
    """Search from the peaks of slices through the best point, and from its symmetric images."""
    for _ in range(MAX_EXPLORATION_ROUNDS):
        best = take_best_search(objective, searches, len(batch_indices))
        images = np.stack(find_symmetric_images(objective, best, batch_indices, start), axis=1)
        starts = np.concatenate(
            [propose_slice_starts(objective, best, batch_indices, candidates), images], axis=1
        )
        if np.isnan(starts).all():
            break
        new_searches = maximize_from_starts(objective, starts, batch_indices)
        searches = searches.join(new_searches)
        if not (new_searches.value.reshape(-1, len(batch_indices)) > best.value + MIN_IMPROVEMENT).any():
            break
    return searches


def _verify_highest_point(
    objective: Objective, searches: Iterate, batch_indices: Array
) -> tuple[Iterate, Array]:
    """Each problem's highest point, and whether it is irregular or the searches disagree."""
    highest = take_best_search(objective, searches, len(batch_indices))
    shape = (-1, len(batch_indices))
    is_lower = searches.value.reshape(shape) < highest.value - DISTINCT_LEVEL_GAP
    needs_retry = (searches.converged.reshape(shape) & is_lower).any(axis=0) | ~highest.converged
    needs_retry |= measure_bounded_step(objective.space, highest.basis).max(axis=0) > 1
    if needs_retry.all():
        return highest, needs_retry
    highest, is_regular, _ = verify_maximum(objective, highest, batch_indices)
    return highest, needs_retry | ~is_regular


def _add_random_searches(
    objective: Objective,
    searches: Iterate,
    batch_indices: Array,
    candidates: StartCandidates,
    needs_retry: Array,
) -> Iterate:
    """Search from dispersed starts in the doubtful problems, for as long as that finds higher maxima."""
    problem_count = len(batch_indices)
    best = take_best_search(objective, searches, problem_count)
    for seed in range(1, 1 + MAX_RANDOM_ROUNDS):
        starts = np.full((len(best.x), RANDOM_START_COUNT, problem_count), np.nan)
        starts[..., needs_retry] = propose_random_starts(
            objective, best.x[:, needs_retry], batch_indices[needs_retry], candidates, seed
        )
        searches = searches.join(maximize_from_starts(objective, starts, batch_indices))
        previous_value = best.value
        best = take_best_search(objective, searches, problem_count)
        needs_retry = needs_retry & (best.value > previous_value + DISTINCT_LEVEL_GAP)
        if not needs_retry.any():
            break
    return searches


def _confirm_maximum(
    objective: Objective, searches: Iterate, batch_indices: Array, candidates: StartCandidates
) -> tuple[Iterate, Array]:
    """Among many levels, search from each lower maximum in turn until the best value is reached again.

    Also returns the problems in which it was not. Starts that derive from the best point would prove nothing.
    """
    problem_count = len(batch_indices)
    best = take_best_search(objective, searches, problem_count)
    indices, is_new_level = _find_lower_levels(searches, best.value)
    is_unconfirmed = (is_new_level.sum(axis=0) > MAX_UNCONFIRMED_LEVELS) & best.converged
    slots = np.arange(RANDOM_START_COUNT + MAX_SLICE_STARTS + MAX_TROUGH_STARTS)
    keeps_coordinates = (slots % 2 == 1) | (slots >= RANDOM_START_COUNT)  # of the lower maximum
    for rank in range(1 + MAX_UNCONFIRMED_LEVELS):
        if not is_unconfirmed.any():
            break
        starts = np.full((len(best.x), len(slots), problem_count), np.nan)
        for problem in np.flatnonzero(is_unconfirmed):
            lower = searches.take(indices[is_new_level[:, problem], problem][[rank]])
            batch_index = batch_indices[[problem]]
            seed = 1 + MAX_RANDOM_ROUNDS + rank
            dispersed = propose_random_starts(objective, lower.x, batch_index, candidates, seed)
            on_slices = propose_slice_starts(objective, lower, batch_index, candidates)
            proposed = np.concatenate([dispersed, on_slices], axis=1)
            starts[:, : proposed.shape[1], [problem]] = proposed
        new_searches = maximize_from_starts(objective, starts, batch_indices)
        gains = new_searches.value.reshape(-1, problem_count) - best.value
        searches = searches.join(new_searches)
        # Starts from its neighbors reach a peak of noise again, so only an independent start confirms one.
        is_level = np.abs(gains) < DISTINCT_LEVEL_GAP
        is_level[keeps_coordinates] &= ~_resembles_noise(searches, best.value)
        is_unconfirmed &= ~is_level.any(axis=0) | (gains > DISTINCT_LEVEL_GAP).any(axis=0)
        if (gains > MIN_IMPROVEMENT).any():
            no_start = np.full(best.x.shape, np.nan)
            searches = _add_slice_searches(objective, searches, batch_indices, candidates, no_start)
            best = take_best_search(objective, searches, problem_count)
    return searches, is_unconfirmed


def _resembles_noise(searches: Iterate, best_value: Array) -> Array:
    indices, is_new_level = _find_lower_levels(searches, best_value)
    is_crowded = is_new_level.sum(axis=0) >= MIN_NOISE_LEVELS
    return is_crowded & (searches.value[indices[0]] > best_value - NOISE_GAP)


def _find_lower_levels(searches: Iterate, best_value: Array) -> tuple[Array, Array]:
    """The indices (K, B) of the searches below the best, highest first, and which of them begin a level."""
    problem_count = len(best_value)
    values = np.where(searches.converged, searches.value, np.nan).reshape(-1, problem_count)
    values = np.where(values < best_value - DISTINCT_LEVEL_GAP, values, np.nan)
    ranks = np.argsort(-values, axis=0)
    gaps = -np.diff(np.take_along_axis(values, ranks, axis=0), axis=0, prepend=np.inf)
    return ranks * problem_count + np.arange(problem_count), gaps > DISTINCT_LEVEL_GAP


def _reject_maximum(best: Maximum, is_rejected: Array, status: str) -> Maximum:
    """Give these problems `status` and no estimate. A regular maximum becomes the first of the others."""
    if not is_rejected.any():
        return best
    result = best.copy()
    local = np.flatnonzero(is_rejected & best.is_regular)
    result.other_x[:, 1:, local] = best.other_x[:, :-1, local]
    result.other_values[1:, local] = best.other_values[:-1, local]
    result.other_x[:, 0, local] = best.x[:, local]
    result.other_values[0, local] = best.value[local]
    result.status[is_rejected] = status
    result.estimate[:, is_rejected] = np.nan
    return result
