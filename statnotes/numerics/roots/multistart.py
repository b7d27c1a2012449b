"""Search for every root from several starts, and classify the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.status import (
    BOUNDARY,
    MULTIPLE_MAXIMA,
    NO_MAXIMUM,
    NOT_CONVERGED,
    NOT_IDENTIFIED,
    NOT_REGULAR,
    OK,
)
from statnotes.numerics.iteration import bisect_brackets
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.starts import StartCandidates, propose_initial_starts, unconstrain_candidates
from statnotes.numerics.search.global_search import find_global_maximum

from .broyden import refine_pilot_root
from .linearization import TermFunction
from .newton import solve_newton
from .result import RootResult, select_distinct_roots

MAX_FULL_SEARCH_DIMENSION = 4  # With more unknowns, fewer starts are affordable.
FULL_START_COUNT = 4
REDUCED_START_COUNT = 2
REFLECTION_RESIDUAL_THRESHOLD = 1e-3  # a root's reflection with a smaller scaled residual is a start

# The search for sign changes in one unknown.
GRID_CANDIDATE_COUNT = 33
MAX_BRACKETS = 8
BISECTION_COUNT = 8

BOUNDARY_THRESHOLD = 20  # on a log or logit scale: a point beyond it may be converging to the boundary
DIVERGENCE_FACTOR = 100  # equations that vanish at infinity also hold this far, or this many times, beyond x
ZERO_SUM_RTOL = 1e-9  # relative to the absolute sum of the terms


class RootSet(NamedTuple):
    """The outcome of the whole search."""

    status: str
    roots: Array  # (root, p), on the declared scale; the first is the estimate
    regular_root: RootResult | None = None  # the first, if it is regular


def find_roots(
    terms: TermFunction,
    space: Parameters,
    columns: Sequence[Array],
    start: Array,
    pilot_results: Sequence[RootResult],
) -> RootSet:
    """Find the roots of the sums of `terms`.

    `start` may hold NaN, and the data `columns` supply start candidates. The `pilot_results`, from a
    subsample, are tried first. Without a start, the root with the largest Jacobian determinant comes first.
    """
    refined = (refine_pilot_root(terms, space, root) for root in select_distinct_roots(pilot_results))
    results = [result for result in refined if result is not None]
    if not select_distinct_roots(results):
        results = solve_from_starts(terms, space, columns, start)
    if np.isnan(start).all():
        results.sort(key=_compute_log_determinant, reverse=True)
    regular_roots = select_distinct_roots(results)
    if not regular_roots:
        return _classify_irregular_root(terms, space, results)
    roots = np.array([space.constrain(root.x) for root in regular_roots])
    return RootSet(MULTIPLE_MAXIMA if len(roots) > 1 else OK, roots, regular_roots[0])


def solve_from_starts(
    terms: TermFunction, space: Parameters, columns: Sequence[Array], start: Array
) -> list[RootResult]:
    """The results of searches from several starts, beginning with `start`.

    Raises FloatingPointError if the terms are not finite at any of them.
    """
    p = len(space)
    objective = _build_residual_objective(terms, space, len(columns[0]))
    candidates = StartCandidates([column[None] for column in columns])
    results: list[RootResult] = []

    def solve_from_start(x: Array, known_roots: Sequence[RootResult] = ()) -> None:
        if result := solve_newton(terms, space, x, known_roots=known_roots):
            results.append(result)

    for x in _propose_starts(terms, objective, candidates, start):
        solve_from_start(x, select_distinct_roots(results))
    if not results:
        raise FloatingPointError("the terms are not finite at any start")

    if roots := select_distinct_roots(results):
        for reflection in roots[0].x * (1 - 2 * np.eye(p)):
            if _compute_scaled_residual(terms(reflection)) < REFLECTION_RESIDUAL_THRESHOLD:
                solve_from_start(reflection)

    # Newton's method is attracted to regions where the terms vanish, so a failure calls for more starts.
    if p <= MAX_FULL_SEARCH_DIMENSION and all(
        result.status == NOT_CONVERGED or _is_zero_at_infinity(terms, result.x) for result in results
    ):
        for x in _propose_fallback_starts(objective, candidates, start):
            solve_from_start(x)
            if results[-1].status == OK:
                break
    return results


def _build_residual_objective(terms: TermFunction, space: Parameters, n: int) -> Objective:
    """Minus the scaled residual, as an objective by which to rank starts."""

    def evaluate_points(theta: Array, batch_indices: Array) -> Array:
        points = space.unconstrain(theta).reshape(len(space), -1).T
        return -np.reshape([_compute_scaled_residual(terms(x)) for x in points], theta.shape[1:])

    return Objective.from_function(evaluate_points, space, n)


def _propose_starts(
    terms: TermFunction, objective: Objective, candidates: StartCandidates, start: Array
) -> list[Array]:
    p = len(start)
    batch_indices = np.zeros(1, int)
    starts = list(propose_initial_starts(objective, batch_indices, candidates, start[:, None])[..., 0].T)
    if p == 1:
        values = np.concatenate(candidates(batch_indices, GRID_CANDIDATE_COUNT))
        return starts + _locate_sign_changes(terms, unconstrain_candidates(objective, values))
    count = FULL_START_COUNT if p <= MAX_FULL_SEARCH_DIMENSION else REDUCED_START_COUNT
    return [*starts[:count], np.zeros(p)]


def _propose_fallback_starts(objective: Objective, candidates: StartCandidates, start: Array) -> list[Array]:
    """The minimizer of the scaled residual, then random combinations of the candidates."""
    values = np.concatenate(candidates(np.zeros(1, int)))
    pool = unconstrain_candidates(objective, values)[..., 0]
    random_start_count = 15 * len(start) - 10
    random_starts = np.random.default_rng(0).permuted(pool, axis=1).T[:random_start_count]
    best = find_global_maximum(objective, candidates, start[:, None]).best
    return [best.x[:, 0], *random_starts]


def _locate_sign_changes(terms: TermFunction, points: Array) -> list[Array]:
    """Starts for one unknown. Newton's method can leave a bracket, so each is narrowed first."""

    def compute_signs(points: Array) -> Array:
        return np.sign([terms(x).sum() for x in points[:, None]])

    grid = np.unique(points)
    grid = np.sort(np.r_[grid, (grid[1:] + grid[:-1]) / 2])
    signs = compute_signs(grid)
    left = np.flatnonzero(signs[1:] * signs[:-1] < 0)[:MAX_BRACKETS]
    low, high = bisect_brackets(
        lambda middle: compute_signs(middle) == signs[left], grid[left], grid[left + 1], BISECTION_COUNT
    )
    return list((low + high)[:, None] / 2)


def _classify_irregular_root(terms: TermFunction, space: Parameters, results: list[RootResult]) -> RootSet:
    """The outcome when no root is regular."""
    for result in results:
        is_at_boundary = space.is_bounded & (np.abs(result.x) > BOUNDARY_THRESHOLD)
        x = np.where(is_at_boundary, result.x * np.inf, result.x)
        theta = space.constrain(x)
        if np.isinf(x).any() and np.isfinite(theta).all() and _has_zero_sums(terms(x)):
            return RootSet(BOUNDARY, theta[None])

    no_roots = np.empty((0, len(space)))
    if any(result.status == NOT_IDENTIFIED for result in results):
        return RootSet(NOT_IDENTIFIED, no_roots)

    nonsmooth = [result for result in results if result.status == NOT_REGULAR]
    nonsmooth = [result for result in nonsmooth if not _is_zero_at_infinity(terms, result.x)]
    if nonsmooth:
        best = min(nonsmooth, key=lambda result: _compute_scaled_residual(result.linearization.G))
        return RootSet(NOT_REGULAR, space.constrain(best.x)[None])

    diverges = any(_is_zero_at_infinity(terms, result.x) for result in results)
    return RootSet(NO_MAXIMUM if diverges else NOT_CONVERGED, no_roots)


def _compute_log_determinant(result: RootResult) -> float:
    """log |det| of the Jacobian."""
    linearization = result.linearization
    return np.linalg.slogdet(linearization.A)[1] - np.linalg.slogdet(linearization.steps)[1]


def _compute_scaled_residual(G: Array) -> float:
    """The total of the squared sums, each divided by the sum of squares of its terms. It is 0 at a root."""
    sums_of_squares = np.einsum("kn,kn->k", G, G)
    if not np.isfinite(sums_of_squares).all():
        return np.inf
    return np.where(sums_of_squares > 0, G.sum(axis=1) ** 2 / sums_of_squares, G.shape[1]).sum()


def _is_zero_at_infinity(terms: TermFunction, x: Array) -> bool:
    """Whether the equations also hold far beyond x, as when they only underflow there."""
    for ray in [x, *np.diag(x)]:
        far_point = x + DIVERGENCE_FACTOR * ray / np.minimum(1, np.abs(ray).max())
        if _has_zero_sums(terms(far_point)):
            return True
    return False


def _has_zero_sums(G: Array) -> bool:
    if not np.isfinite(G).all():
        return False
    return bool((np.abs(G.sum(axis=1)) <= ZERO_SUM_RTOL * np.abs(G).sum(axis=1)).all())
