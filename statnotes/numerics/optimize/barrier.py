"""The logarithmic barrier method, and its two uses: an objective's constraints, and a level set."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.objective import BatchMap, Objective
from statnotes.numerics.structure import Structure

from .local import verify_with_structure
from .maximum import Iterate, Maximum
from .newton import maximize_newton
from .simplex import maximize_simplex


class BarrierStage(NamedTuple):
    weight: float
    tolerance_factor: float = 1
    max_iterations: int = 100
    simplex_rtol: float | None = None  # If given, the simplex method finishes what Newton's method cannot.


# Below the last weight, a difference step would cross the constraint.
CONSTRAINT_STAGES = [BarrierStage(weight, tolerance_factor=1e-4 * weight) for weight in 10.0 ** -np.arange(5)]
ACTIVE_SLACK_RATIO = 0.5  # A constraint is active if its slack shrinks this much from one stage to the next.

# Each stage leaves an error of about `weight` lengths of the target.
LEVEL_SET_STAGES = [
    BarrierStage(weight, max_iterations=30, simplex_rtol=1e-6) for weight in (1e-1, 1e-3, 1e-5)
]
LEVEL_SET_SIZE = 1e4  # As an objective's size, this lengthens the difference steps: the barrier is noisy.
MIN_TARGET_RATIO = 1e-2  # A target below this fraction of `length` has too few digits left.


def follow_central_path(
    make_subproblem: Callable[[float, Array], Objective],
    x: Array,
    stages: Sequence[BarrierStage],
    basis: Array | None = None,
) -> list[Iterate]:
    """The maximum at each stage of `make_subproblem(weight, x)`, started from the previous stage's x.

    A `basis`, if there is one, is carried from stage to stage too.
    """
    problems = np.arange(x.shape[1])
    path = []
    for stage in stages:
        subproblem = make_subproblem(stage.weight, x)
        iterate = maximize_newton(
            subproblem, x, problems, basis, stage.tolerance_factor, max_iterations=stage.max_iterations
        )
        failed = np.flatnonzero(~iterate.converged)
        if stage.simplex_rtol and failed.size:
            refined = maximize_simplex(subproblem, iterate.take(failed), failed, stage.simplex_rtol)
            iterate = iterate.replace_entries(failed, refined)
        x = iterate.x
        basis = None if basis is None else iterate.basis
        path.append(iterate)
    return path


def maximize_inside_constraints(objective: Objective, structure: Structure) -> Maximum | None:
    """The maximum of one problem that declares a barrier, or None if the method fails.

    Newton's method alone can stall against a constraint. The status is "boundary" if one is active.
    """

    def make_subproblem(weight: float, _: Array) -> Objective:
        assert objective.add_barrier
        return objective.replace_function(objective.add_barrier(weight))

    *_, previous, last = follow_central_path(
        make_subproblem, structure.propose_start(), CONSTRAINT_STAGES, structure.basis
    )
    if not np.isfinite(last.value[0]):
        return None
    if not (structure.compute_slack(last.x) < ACTIVE_SLACK_RATIO * structure.compute_slack(previous.x)).any():
        iterate = maximize_newton(objective, last.x, FIRST_PROBLEM, last.basis)
        iterate, is_regular, _ = verify_with_structure(objective, iterate, FIRST_PROBLEM, structure)
        return Maximum.from_iterate(iterate, is_regular) if is_regular[0] else None

    # The path is linear in the weight, which falls tenfold at each stage, so 1/9 of the last step remains.
    line = last.x + (last.x - previous.x) / 9 * np.linspace(0, 1, 101)
    values = objective(line[..., None], FIRST_PROBLEM)[:, 0]
    x = line[:, values.argmax(), None]
    iterate = Iterate(x, values.max(keepdims=True), last.basis, last.stop_reason)
    best = Maximum.from_iterate(iterate, is_regular=np.ones(1, bool))
    best.status[:] = BOUNDARY
    best.has_kink[:] = True
    return best


def maximize_nonsmooth_objective(
    objective: Objective, iterate: Iterate, batch_indices: Array, rtol: float
) -> Iterate:
    """Finish searches that Newton's method could not: by the barrier method, or else the simplex method.

    Along an active constraint the simplex method stops far short of the maximum.
    """
    if not (objective.add_barrier and objective.structure):
        return maximize_simplex(objective, iterate, batch_indices, rtol)
    result = iterate.copy()
    for index in np.arange(len(batch_indices))[:, None]:
        problem = objective.select_problem(batch_indices[index[0]])
        start = iterate.take(index)
        structure = objective.structure(problem, np.nan_to_num(start.x))
        best = None if structure.basis is None else maximize_inside_constraints(problem, structure)
        result.put(index, best.iterate if best else maximize_simplex(problem, start, FIRST_PROBLEM, rtol))
    return result


def maximize_in_level_set(
    objective: Objective, g: BatchMap, length: Array, x: Array, batch_indices: Array, floor: Array
) -> Array:
    """Maximize g / length over the points whose value is above `floor`, starting from such points x.

    It needs no smooth profile, so it passes turning points of g and follows the edge of a support.
    """
    x = _follow_level_set_path(objective, g, length, x, batch_indices, floor)
    # If g falls from a huge value, as 1 / rate does from a rate of 0, it needs a length of its final size.
    target = g(x[:, None], batch_indices)[0, 0]
    imprecise = np.flatnonzero((target * length < 0) & (np.abs(target / length) < MIN_TARGET_RATIO))
    if not imprecise.size:
        return x

    def compute_negative_log(points: Array, indices: Array) -> Array:
        return -np.log(np.abs(g(points, indices)))

    batch_indices = batch_indices[imprecise]
    floor = floor[imprecise]
    length = length[imprecise]
    refined = _follow_level_set_path(
        objective,
        compute_negative_log,
        np.ones(imprecise.size),
        x[:, imprecise],
        batch_indices,
        floor,
        LEVEL_SET_STAGES[:1],
    )
    size = np.maximum(np.abs(g(refined[:, None], batch_indices)[0, 0]), np.finfo(float).tiny)
    refined = _follow_level_set_path(objective, g, np.copysign(size, length), refined, batch_indices, floor)
    improves = (g(refined[:, None], batch_indices)[0, 0] - target[imprecise]) * length > 0
    x = x.copy()
    x[:, imprecise[improves]] = refined[:, improves]
    return x


def _follow_level_set_path(
    objective: Objective,
    g: BatchMap,
    length: Array,
    x: Array,
    batch_indices: Array,
    floor: Array,
    stages: Sequence[BarrierStage] = LEVEL_SET_STAGES,
) -> Array:
    def make_subproblem(weight: float, start: Array) -> Objective:
        origin = g(start[:, None], batch_indices)[0, 0]

        def evaluate_with_barrier(points: Array, indices: Array) -> Array:
            gain = (g(points, batch_indices[indices])[0] - origin[indices]) / (weight * length[indices])
            slack = objective(points, batch_indices[indices]) - floor[indices]
            # A large gain is compressed to its logarithm, so that a pole of g does not overwhelm the barrier.
            value = np.arcsinh(weight * gain) / weight + np.log(slack)
            return np.where(np.isfinite(value), value, -np.inf)

        return Objective.from_unconstrained(
            evaluate_with_barrier, objective.space, LEVEL_SET_SIZE, len(batch_indices)
        )

    return follow_central_path(make_subproblem, x, stages)[-1].x
