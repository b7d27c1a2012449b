"""The search for a problem that declares its `Structure`.

If it is concave, one local search from the declared start is enough. Whatever the structure does not explain
is left to the general diagnosis and the multistart search.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM, NOT_CONVERGED, NOT_IDENTIFIED, combine_statuses
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.diagnosis.classify import classify_result
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.barrier import maximize_inside_constraints
from statnotes.numerics.optimize.local import find_local_maximum, verify_with_structure
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.profile.constrained import make_fixed_lift
from statnotes.numerics.structure import Recession, Structure

from .multistart import maximize_from_starts, maximize_multistart

# The global search of a restricted problem, from a start.
type RestrictedSearch = Callable[[Objective, Array], Maximum]

RECESSION_DISTANCES = np.r_[0, 2.0 ** np.arange(-2, 40)]
SATURATION_GAIN_PER_TERM = 1e-11  # what may be left to gain along a direction of recession
MIN_RECESSION_COMPONENT = 1e-6  # in lengths of a coordinate; a smaller component is rounding


def find_structured_maximum(
    objective: Objective,
    candidates: StartCandidates,
    start: Array,
    search_restricted_problem: RestrictedSearch,
) -> Maximum:
    """The maximum of an objective with one problem."""
    assert objective.structure
    structure = objective.structure(objective, start)

    def search_without_structure() -> Maximum:
        return maximize_multistart(drop_structure(objective, structure), FIRST_PROBLEM, candidates, start)

    if structure.basis is None:
        null_space = structure.find_null_space()
        if null_space is None:
            return search_without_structure()
        return _maximize_on_ridge(objective, structure, null_space, search_restricted_problem)

    iterate, is_regular, _ = find_local_maximum(
        objective, structure.propose_start(), FIRST_PROBLEM, structure.basis, structure
    )
    if not np.isfinite(iterate.value[0]):
        return search_without_structure()
    if not is_regular[0] and (recession := structure.find_recession(iterate.x)):
        return _maximize_at_infinity(objective, structure, iterate.x, recession, search_restricted_problem)
    if (
        not is_regular[0]
        and objective.add_barrier
        and (best := maximize_inside_constraints(objective, structure))
    ):
        if not best.is_regular[0]:
            return _mark_objective_concave(best)
        iterate = best.iterate
        is_regular = best.is_regular

    if is_regular[0]:
        return extend_local_maximum(objective, structure, iterate, candidates)
    if not structure.is_concave(iterate.x, None):
        return _search_other_maxima(objective, structure, iterate, candidates)
    best = classify_result(replace(objective, structure=None), iterate, FIRST_PROBLEM)
    return search_without_structure() if best.status[0] == NOT_CONVERGED else _mark_objective_concave(best)


def extend_local_maximum(
    objective: Objective, structure: Structure, iterate: Iterate, candidates: StartCandidates
) -> Maximum:
    """The global maximum, given a regular local one. They are the same if the objective is concave."""
    if structure.is_concave(iterate.x, iterate.basis):
        return _mark_objective_concave(Maximum.from_iterate(iterate, is_regular=np.ones(1, bool)))
    return _search_other_maxima(objective, structure, iterate, candidates)


def drop_structure(objective: Objective, structure: Structure) -> Objective:
    """The objective as the multistart search takes it."""
    return replace(objective, space=structure.multistart_space, structure=None, subsampling=None)


def _mark_objective_concave(best: Maximum) -> Maximum:
    return replace(best, is_concave=np.ones(1, bool))


def _search_other_maxima(
    objective: Objective, structure: Structure, iterate: Iterate, candidates: StartCandidates
) -> Maximum:
    """Search from the declared other starts, then run the multistart search from the highest point."""
    searches = maximize_from_starts(
        objective, structure.propose_other_starts(iterate.x)[..., None], FIRST_PROBLEM
    )
    is_higher = searches.converged & (
        searches.value > iterate.value + objective.compute_gain_tolerance(iterate.value)
    )
    if is_higher.any():
        iterate = searches.take(np.where(is_higher, searches.value, -np.inf).argmax(axis=0, keepdims=True))
    iterate, is_regular, _ = verify_with_structure(objective, iterate, FIRST_PROBLEM, structure)
    best = maximize_multistart(drop_structure(objective, structure), FIRST_PROBLEM, candidates, iterate.x)
    # That search lacks the declared basis, so it can fail on an ill-conditioned problem.
    improves = best.value > iterate.value + objective.compute_gain_tolerance(iterate.value)
    is_unconfirmed = best.other_values[0] == best.value  # It was regular, but was rejected as global.
    has_failed = not (best.is_regular[0] or improves[0] or is_unconfirmed[0])
    return Maximum.from_iterate(iterate, is_regular) if is_regular[0] and has_failed else best


def _maximize_on_ridge(
    objective: Objective, structure: Structure, null_space: Array, search_restricted_problem: RestrictedSearch
) -> Maximum:
    """Fix the redundant coordinates at 0. What is constant along the ridge keeps its standard error."""
    is_redundant = np.diagonal(null_space) != 0
    is_flat = null_space.any(axis=1)
    origin = np.zeros((len(null_space), 1))
    best = _maximize_with_fixed_coordinates(
        objective, is_redundant, origin, origin * np.nan, search_restricted_problem
    )
    inverse_lengths = np.where(structure.inverse_lengths > 0, structure.inverse_lengths, 1)
    directions = (null_space / inverse_lengths)[:, is_redundant, None]
    best.basis[:, is_redundant] = directions
    best.other_x[:, : is_redundant.sum()] = best.x[:, None] + directions
    best.estimate[is_flat] = np.nan
    best.is_open[is_flat] = True
    if best.status[0] != NOT_CONVERGED:
        best.status[:] = combine_statuses([best.status[0], NOT_IDENTIFIED])
    return best


def _maximize_at_infinity(
    objective: Objective,
    structure: Structure,
    x: Array,
    recession: Recession,
    search_restricted_problem: RestrictedSearch,
) -> Maximum:
    """Follow the direction of recession until nothing is left to gain, and maximize over the rest."""
    direction, null_space = recession
    path = x + direction * RECESSION_DISTANCES
    values = objective(path[..., None], FIRST_PROBLEM)[:, 0]
    x = path[:, np.argmax(values > values.max() - SATURATION_GAIN_PER_TERM * objective.size), None]
    best = _maximize_with_fixed_coordinates(
        objective, np.diagonal(null_space) != 0, x, x, search_restricted_problem
    )
    best.estimate[null_space.any(axis=1)] = np.nan
    best.basis[:] = np.nan
    components = direction * structure.inverse_lengths[:, None]
    best.is_open |= np.stack(
        [components < -MIN_RECESSION_COMPONENT, components > MIN_RECESSION_COMPONENT], axis=1
    )
    if best.status[0] != NOT_CONVERGED:
        best.status[:] = NO_MAXIMUM
    return _mark_objective_concave(best)


def _maximize_with_fixed_coordinates(
    objective: Objective, is_fixed: Array, x: Array, start: Array, search_restricted_problem: RestrictedSearch
) -> Maximum:
    """The maximum with some coordinates fixed at their values in x. Those coordinates get no estimate."""
    fixed = np.flatnonzero(is_fixed).tolist()
    is_free = ~is_fixed
    rest = search_restricted_problem(
        objective.restrict(fixed, make_fixed_lift(x, fixed), FIRST_PROBLEM), start[is_free]
    )
    iterate = Iterate(x, rest.value, np.zeros((len(x), *x.shape)), rest.stop_reason)
    best = replace(
        Maximum.from_iterate(iterate, is_regular=np.zeros(1, bool)),
        status=rest.status,
        has_kink=rest.has_kink,
        at_support_edge=rest.at_support_edge,
        is_concave=rest.is_concave,
    )
    best.x[is_free] = rest.x
    best.estimate[is_free] = rest.estimate
    best.is_open[is_free] = rest.is_open
    best.basis[np.ix_(is_free, is_free)] = rest.basis if rest.is_regular[0] else np.nan
    return best
