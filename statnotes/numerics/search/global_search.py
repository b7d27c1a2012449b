"""The global maximum of every problem of an objective, with as few searches as is safe."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import get_diagonal, measure_bounded_step
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.diagnosis.diagnostics import has_spike
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.local import find_local_maximum
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.optimize.verification import MAX_BOUNDED_SE

from .multistart import explore_maxima, maximize_multistart
from .selection import MIN_IMPROVEMENT, is_separate_maximum, rank_searches
from .structured import drop_structure, find_structured_maximum
from .subsample import maximize_from_subsample

MAX_FULL_SEARCH_BATCH = 16  # In a batch this small, every problem gets the full search.
PILOT_COUNT = 8  # In a larger one, this many get it, and decide whether one start serves the rest.
MAX_BLOCK_SIZE = 8192  # problems in memory at a time
MAX_BLOCK_ENTRIES = 2**27  # of their Hessians
MAX_MULTISTART_BLOCK_SIZE = 1024
MIN_APPROXIMATED_TERMS = 10_000  # A smaller batch gains nothing from `Objective.approximation`.
APPROXIMATION_SIZE = 3e4  # As an objective's size, this makes the difference steps 0.05 standard errors.


class SearchResult(NamedTuple):
    best: Maximum
    multimodal: bool  # The objective can have several local maxima.


@np.errstate(all="ignore")
def find_global_maximum(
    objective: Objective,
    candidates: StartCandidates,
    start: Array,
    *,
    make_pilots: Callable[[], tuple[Objective, StartCandidates]] | None = None,
    multimodal: bool = False,
) -> SearchResult:
    """The maximum of every problem. `start` (p, B) may hold NaN.

    A large batch that is not known to be `multimodal` is first tried on a few of its problems, or on the
    `PILOT_COUNT` problems that `make_pilots` returns.
    """
    p, problem_count = start.shape
    batch_indices = np.arange(problem_count)
    if p == 0:
        iterate = maximize_newton(objective, start, batch_indices)
        best = Maximum.from_iterate(iterate, iterate.converged)
        return SearchResult(replace(best, is_concave=np.ones(problem_count, bool)), multimodal=False)
    if objective.structure and problem_count > 1:
        return _maximize_structured_batch(objective, candidates, start)
    if problem_count <= MAX_FULL_SEARCH_BATCH:
        return _maximize_small_batch(objective, candidates, start)

    typical = None
    if not multimodal:
        pilot_indices = np.linspace(0, problem_count - 1, PILOT_COUNT).astype(int)
        pilot_start = start[:, pilot_indices]
        if make_pilots:
            typical, multimodal = _explore_pilots(*make_pilots(), np.arange(PILOT_COUNT), pilot_start)
        else:
            typical, multimodal = _explore_pilots(objective, candidates, pilot_indices, pilot_start)
    if multimodal or typical is None:
        no_guess = np.full(start.shape, np.nan)
        return SearchResult(maximize_from_guess(objective, candidates, start, no_guess), multimodal)
    has_individual_starts = np.isfinite(start).all() and (start != start[:, :1]).any()
    guess = start if has_individual_starts else np.broadcast_to(typical.x, start.shape)
    return SearchResult(
        maximize_from_guess(objective, candidates, start, guess, typical.basis), multimodal=False
    )


@np.errstate(all="ignore")
def maximize_from_guess(
    objective: Objective, candidates: StartCandidates, start: Array, guess: Array, basis: Array | None = None
) -> Maximum:
    """One local search for each problem from its `guess`, and the full search where that is not regular.

    `basis` (p, p, 1) is shared by all the problems.
    """
    p, problem_count = start.shape
    block_size = min(MAX_BLOCK_SIZE, MAX_BLOCK_ENTRIES // p**2)
    fallback_size = 1 if objective.structure else MAX_MULTISTART_BLOCK_SIZE
    result = None
    for block in np.array_split(np.arange(problem_count), 1 + problem_count // block_size):
        x = guess[:, block]
        bases = None
        if basis is not None:
            x, bases = _maximize_approximation(objective, x, block, basis.repeat(len(block), axis=-1))
        iterate, is_regular, _ = find_local_maximum(objective, x, block, bases)
        best = Maximum.from_iterate(iterate, is_regular)
        failed = np.flatnonzero(~is_regular)
        for part in filter(len, np.array_split(failed, 1 + len(failed) // fallback_size)):
            best.put(part, _search_all_data(objective, block[part], candidates, start[:, block[part]]))
        if len(block) == problem_count:
            return best
        result = result or best.take(np.zeros(problem_count, int))
        result.put(block, best)
    assert result
    return result


def _maximize_small_batch(objective: Objective, candidates: StartCandidates, start: Array) -> SearchResult:
    batch_indices = np.arange(start.shape[1])
    from_subsample = objective.subsampling and maximize_from_subsample(
        objective, batch_indices, candidates, start
    )
    if not from_subsample:
        best = _search_all_data(objective, batch_indices, candidates, start)
        return SearchResult(best, best.has_other_maxima)
    best, multimodal, is_accepted = from_subsample
    failed = np.flatnonzero(~is_accepted)
    if failed.size:
        carried = best.take(failed)
        repeated = _search_all_data(objective, failed, candidates, start[:, failed])
        is_lower = repeated.value < carried.value - MIN_IMPROVEMENT
        best.put(failed, repeated)
        if is_lower.any():  # The subsample led to a maximum that the usual starts miss.
            missed = failed[is_lower]
            best.put(missed, _search_all_data(objective, missed, candidates, carried.x[:, is_lower]))
    return SearchResult(best, multimodal or best.has_other_maxima)


def _search_all_data(
    objective: Objective, batch_indices: Array, candidates: StartCandidates, start: Array
) -> Maximum:
    """The full search. An objective that declares its structure takes one problem at a time."""
    if not objective.structure:
        return maximize_multistart(objective, batch_indices, candidates, start)

    def search_restricted_problem(restricted: Objective, restricted_start: Array) -> Maximum:
        return find_global_maximum(restricted, candidates, restricted_start).best

    (batch_index,) = batch_indices
    return find_structured_maximum(
        objective.select_problem(batch_index), candidates, start, search_restricted_problem
    )


def _maximize_structured_batch(
    objective: Objective, candidates: StartCandidates, start: Array
) -> SearchResult:
    """The first problem is the pilot: if it is concave, its maximum is the guess for all."""
    assert objective.structure
    first = objective.select_problem(0)
    pilot = _maximize_small_batch(first, candidates, start[:, :1]).best
    structure = objective.structure(first, start[:, :1])
    guess = np.where(np.isnan(start), pilot.x, start)
    if not pilot.is_concave[0]:
        return find_global_maximum(drop_structure(objective, structure), candidates, guess)
    basis = pilot.basis if pilot.is_regular[0] else structure.basis
    best = maximize_from_guess(objective, candidates, start, guess, basis)
    best.put(FIRST_PROBLEM, pilot)
    best.is_concave[:] = True
    return SearchResult(best, best.has_other_maxima)


def _explore_pilots(
    objective: Objective, candidates: StartCandidates, batch_indices: Array, start: Array
) -> tuple[Iterate | None, bool]:
    """The most central of these problems' regular maxima, if any, and whether some problem has several."""
    searches = explore_maxima(objective, batch_indices, candidates, start)
    ranking = rank_searches(objective, searches, len(batch_indices))
    best = searches.take(ranking[0])
    multimodal = bool(
        is_separate_maximum(objective, best, searches.take(ranking[1:]), batch_indices).any()
        or has_spike(objective, best, batch_indices, candidates).any()
    )
    is_curved = measure_bounded_step(objective.space, best.basis).max(axis=0) < MAX_BOUNDED_SE
    best = best.take(best.converged & is_curved)
    if not best.value.size:
        return None, multimodal
    median_se = np.median(get_diagonal(best.basis), axis=1, keepdims=True)
    distances = (np.abs(best.x - np.median(best.x, axis=1, keepdims=True)) / median_se).sum(axis=0)
    return best.take(distances.argmin(keepdims=True)), multimodal


def _maximize_approximation(
    objective: Objective, x: Array, batch_indices: Array, basis: Array
) -> tuple[Array, Array]:
    """Better starts and bases for a large batch, from the objective's approximation if it has one."""
    is_large = len(batch_indices) * objective.size >= MIN_APPROXIMATED_TERMS
    function = objective.approximation() if objective.approximation and is_large else None
    if function is None:
        return x, basis
    approximation = replace(objective, function=function, size=APPROXIMATION_SIZE)
    iterate = maximize_newton(approximation, x, batch_indices, basis, tolerance_factor=0.3, max_iterations=6)
    return np.where(iterate.converged, iterate.x, x), np.where(iterate.converged, iterate.basis, basis)
