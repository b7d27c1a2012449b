"""The search for a large sample: find the maxima of a subsample, and carry them to all the data.

A subsample can lack a weak signal that decides the maximum. Unless its own maximum is decisive, the search is
repeated on a larger one, and finally on all the data.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, OK
from statnotes.numerics.basis import measure_bounded_step
from statnotes.numerics.diagnosis.classify import classify_result
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.local import MAX_ITERATIONS, find_local_maximum
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.starts import StartCandidates

from .multistart import maximize_from_starts, maximize_multistart
from .selection import add_other_maxima, take_best_search
from .structured import extend_local_maximum

MAX_PILOT_SE = 50  # in lengths of the declared basis
DECISIVE_DROP = 15  # Noise in a subsample does not raise one maximum this far above the rest.
DECISIVE_DISTANCE = 12  # in standard errors; a quadratic drops by 72 there
GROWTH_FACTOR = 8  # from one subsample to the next
MAX_SUBSAMPLE_FRACTION = 0.25  # of the data; a larger subsample would save too little


class SubsampleResult(NamedTuple):
    best: Maximum  # of all the data
    multimodal: bool  # The subsample has several maxima.
    is_accepted: Array  # Elsewhere `best` is only a start for a search of all the data.


def maximize_from_subsample(
    objective: Objective, batch_indices: Array, candidates: StartCandidates, start: Array
) -> SubsampleResult | None:
    """The maxima, or None if a subsample gives no start."""
    assert objective.subsampling
    subsampling = objective.subsampling
    pilot_size = subsampling.sizes[0]
    while True:
        sizes = [pilot_size, *(size for size in subsampling.sizes if size > pilot_size)]
        pilot, *stages = (objective.replace_function(subsampling.draw(size)) for size in sizes)
        pilot_best = _maximize_pilot(pilot, batch_indices, candidates, start)
        if pilot_best is None:
            return None
        best = _carry_maxima(objective, stages, pilot, pilot_best, batch_indices, start)
        is_regular = best.status == OK
        is_accepted = is_regular & _is_decisive(objective, best, pilot, pilot_best, batch_indices)
        is_last = GROWTH_FACTOR * pilot.size > MAX_SUBSAMPLE_FRACTION * objective.size
        if is_last or (is_accepted == is_regular).all():
            return SubsampleResult(best, pilot_best.has_other_maxima, is_accepted)
        pilot_size *= GROWTH_FACTOR


def _is_decisive(
    objective: Objective, best: Maximum, pilot: Objective, pilot_best: Maximum, batch_indices: Array
) -> Array:
    """Whether the subsample's maximum is a distinct peak, far above its others, that all the data retain."""
    if pilot_best.is_concave.all():
        return pilot_best.is_concave
    runner_up = pilot_best.other_values.max(axis=0)
    is_unimodal = np.isneginf(runner_up)
    is_decisive = pilot_best.is_regular & _is_distinct_peak(pilot, pilot_best, batch_indices, is_unimodal)
    if pilot_best.has_other_maxima:
        retained_value = np.minimum(pilot.evaluate(best.x, batch_indices), pilot_best.value)
        is_decisive &= retained_value > runner_up + DECISIVE_DROP
    # A subsample with no second maximum may only be too small to determine a parameter, such as a dispersion.
    is_weak = is_unimodal & ~is_decisive & np.isfinite(pilot_best.value)
    is_weak &= np.isin(pilot_best.status, (OK, BOUNDARY, NO_MAXIMUM))
    if is_weak.any():
        is_decisive |= is_weak & _is_distinct_peak(objective, best, batch_indices, is_unimodal)
    return is_decisive


def _is_distinct_peak(objective: Objective, best: Maximum, batch_indices: Array, is_unimodal: Array) -> Array:
    """Whether the value drops decisively in every direction of the basis. A peak of noise levels off.

    So does a unimodal objective toward the end of a domain, so there those directions are exempt.
    """
    steps = DECISIVE_DISTANCE * np.concatenate([best.basis, -best.basis], axis=1)
    has_dropped = objective(best.x[:, None] + steps, batch_indices) < best.value - DECISIVE_DROP
    is_exempt = is_unimodal & (measure_bounded_step(objective.space, steps) > 1)
    return (has_dropped | is_exempt).all(axis=0)


def _carry_maxima(
    objective: Objective,
    stages: list[Objective],
    pilot: Objective,
    pilot_best: Maximum,
    batch_indices: Array,
    start: Array,
) -> Maximum:
    """The best local maximum of all the data that the subsample's maxima lead to."""
    assert objective.subsampling
    if pilot_best.has_other_maxima:
        starts = np.concatenate([pilot_best.x[:, None], pilot_best.other_x], axis=1)
        searches = maximize_from_starts(objective, starts, batch_indices)
        highest = take_best_search(objective, searches, len(batch_indices))
        best = classify_result(replace(objective, structure=None), highest, batch_indices)
        best = add_other_maxima(objective, best, searches, batch_indices, start)
    else:
        x = pilot_best.x
        # The basis for one observation; that for n observations is 1 / sqrt(n) times as long.
        unit_basis = pilot_best.basis * np.sqrt(pilot.size) if pilot_best.is_regular.all() else None
        for stage in stages:
            basis = None if unit_basis is None else unit_basis / np.sqrt(stage.size)
            iterate = maximize_newton(stage, x, batch_indices, basis, max_iterations=MAX_ITERATIONS)
            x = iterate.x
            unit_basis = None if unit_basis is None else iterate.basis * np.sqrt(stage.size)
        basis = None if unit_basis is None else unit_basis / np.sqrt(objective.size)
        structure = objective.structure(objective, start) if objective.structure else None
        iterate, is_regular, _ = find_local_maximum(
            objective, x, batch_indices, basis, structure, objective.subsampling.tolerance_factor
        )
        best = Maximum.from_iterate(iterate, is_regular)
        best.is_concave = pilot_best.is_concave.copy()
    return best


def _maximize_pilot(
    pilot: Objective, batch_indices: Array, candidates: StartCandidates, start: Array
) -> Maximum | None:
    """With a declared structure, only a regular maximum is better than the declared start."""
    if not pilot.structure:
        return maximize_multistart(pilot, batch_indices, candidates, start)
    structure = pilot.structure(pilot, start)
    if structure.basis is None:
        return None
    iterate, is_regular, _ = find_local_maximum(
        pilot, structure.propose_start(), batch_indices, structure.basis, structure
    )
    if not is_regular[0]:
        return None
    best = extend_local_maximum(pilot, structure, iterate, candidates)
    # A coordinate that few observations determine may diverge in the subsample alone.
    relative_se = np.linalg.norm(np.linalg.solve(structure.basis[..., 0], best.basis[..., 0]), axis=0)
    return best if best.is_regular[0] and relative_se.max() < MAX_PILOT_SE else None
