"""Central differences along directions in which the objective has unit curvature.

Each problem carries its own basis, so the accuracy does not depend on the units, offsets or correlations of
the parameters. Derivatives are in units of the steps, and `curvature` is the negative Hessian.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.core.domains import Parameters

from .basis import apply_basis, get_diagonal, make_diagonal, measure_bounded_step
from .objective import Objective

DIFFERENCE_STEP = 3e-4  # in units of one term's curvature: about the fourth root of EPS
MAX_BOUNDED_DIFFERENCE_STEP = 0.1  # on a log or logit scale, however flat the objective is
MIN_STEP_ULPS = 8  # A step spans at least this many floating-point spacings.


class Differences(NamedTuple):
    gradient: Array
    curvature: Array


def round_steps(space: Parameters, x: Array, steps: Array) -> Array:
    """The nearest nonzero steps for which x + step is exact in floating point."""
    steps = steps.copy()
    axes = np.arange(len(x))
    steps[axes, axes] = np.maximum(steps[axes, axes], MIN_STEP_ULPS * space.compute_resolution(x))
    return (x[:, None] + steps) - x[:, None]


def choose_difference_steps(
    objective: Objective, x: Array, value: Array, basis: Array, step_factor: Array | float = 1
) -> Array:
    """Steps along `basis` that balance truncation against rounding, times `step_factor`."""
    steps = basis * (DIFFERENCE_STEP * np.sqrt(objective.compute_magnitude(value)))
    excess = measure_bounded_step(objective.space, steps) / MAX_BOUNDED_DIFFERENCE_STEP
    return round_steps(objective.space, x, steps / np.maximum(1, excess) * step_factor)


def compute_differences(
    objective: Objective,
    x: Array,
    value: Array,
    batch_indices: Array,
    steps: Array,
    central: bool = True,
    diagonal_suffices: Callable[[Array, Array], bool] | None = None,
) -> Differences:
    """The gradient (p, B) and the curvature (p, p, B) at x, where the objective has this `value`.

    Without `central`, the mixed differences are one-sided, which is cheaper and accurate enough for a Newton
    step. They are left at zero if `diagonal_suffices(gradient, diagonal)`.
    """
    if objective.derivatives:
        gradients, curvatures = _apply_chain_rule(objective, x, batch_indices, steps, np.ones(1))
        return Differences(gradients[0], curvatures[0])
    p = len(x)
    j, k = np.nonzero(np.arange(p)[:, None] < np.arange(p))
    pairs = steps[:, j] + steps[:, k]
    stencil = np.concatenate([steps, -steps, pairs, -pairs] if central else [steps, -steps, pairs], axis=1)

    def compute_drops(offsets: Array) -> Array:
        return value - objective(x[:, None] + offsets, batch_indices)

    drops = compute_drops(stencil[:, : 2 * p] if diagonal_suffices else stencil)
    forward = drops[:p]
    backward = drops[p : 2 * p]
    gradient = (backward - forward) / 2
    diagonal = forward + backward
    if not diagonal_suffices:
        mixed = drops[2 * p :]
    elif diagonal_suffices(gradient, diagonal):
        return Differences(gradient, make_diagonal(diagonal))
    else:
        mixed = compute_drops(stencil[:, 2 * p :])

    curvature = np.empty((p, p, len(value)))
    curvature[range(p), range(p)] = diagonal
    if central:
        curvature[j, k] = (mixed[: len(j)] + mixed[len(j) :] - diagonal[j] - diagonal[k]) / 2
    else:
        curvature[j, k] = mixed - forward[j] - forward[k]
    curvature[k, j] = curvature[j, k]
    return Differences(gradient, curvature)


def compute_axis_differences(
    objective: Objective, x: Array, value: Array, batch_indices: Array, steps: Array, multiples: Array
) -> Differences:
    """The gradient and the diagonal of the curvature, each (M, p, B), from M `multiples` of the steps."""
    if objective.derivatives:
        gradients, curvatures = _apply_chain_rule(objective, x, batch_indices, steps, multiples)
        return Differences(gradients, np.einsum("mjjb->mjb", curvatures))
    signed_multiples = np.concatenate([multiples, -multiples])[:, None, None]
    stencil = (steps[:, None] * signed_multiples).reshape(len(x), -1, len(value))
    drops = value - objective(x[:, None] + stencil, batch_indices)
    forward, backward = drops.reshape(2, len(multiples), len(x), -1)
    lengths = multiples[:, None, None]
    return Differences((backward - forward) / (2 * lengths), (forward + backward) / lengths**2)


def compute_two_step_differences(
    objective: Objective, x: Array, value: Array, batch_indices: Array, steps: Array, multiple: float
) -> tuple[Differences, Differences]:
    """The differences along `steps`, and the axis differences (p, B) along a `multiple` of them."""
    if objective.derivatives:
        gradients, curvatures = _apply_chain_rule(objective, x, batch_indices, steps, np.array([1, multiple]))
        wide = Differences(gradients[1], get_diagonal(curvatures[1]))
        return Differences(gradients[0], curvatures[0]), wide
    wide = compute_axis_differences(objective, x, value, batch_indices, steps, np.array([multiple]))
    narrow = compute_differences(objective, x, value, batch_indices, steps)
    return narrow, Differences(wide.gradient[0], wide.curvature[0])


def _apply_chain_rule(
    objective: Objective, x: Array, batch_indices: Array, steps: Array, multiples: Array
) -> Differences:
    """Carry the objective's declared derivatives through the map from x to the parameters."""
    assert objective.derivatives
    p = len(x)
    # If the map is nonlinear at all, it is so along a generic combination of the steps.
    combination = apply_basis(steps, np.cos(np.arange(p))[:, None])
    offsets = np.concatenate([steps, combination[:, None]], axis=1)
    stencil = np.concatenate([0 * x[:, None], offsets, -offsets], axis=1)
    theta = objective.theta(x[:, None] + stencil, batch_indices)
    center = theta[:, :1]
    forward = theta[:, 1 : p + 2]
    backward = theta[:, p + 2 :]
    # A parameter may be held at infinity, where the difference would be NaN.
    jacobian = np.where(forward == backward, 0, forward - backward)[:, :-1] / 2
    replicate_indices = objective.replicate_indices[batch_indices]
    gradients, curvatures = objective.derivatives(center[:, 0], jacobian, replicate_indices, multiples)

    rounding = MIN_STEP_ULPS * EPS * (np.abs(forward) + np.abs(backward))
    if (np.abs(forward + backward - 2 * center) > rounding).any():

        def evaluate_tangent_plane(points: Array, _: Array) -> Array:
            moved = objective.theta(points, batch_indices)
            return np.einsum("ib,imb->mb", gradients[0], np.where(moved == center, 0, moved - center))

        count = len(batch_indices)
        plane = Objective.from_unconstrained(evaluate_tangent_plane, objective.space, 0, count)
        map_curvature = compute_differences(plane, x, np.zeros(count), np.arange(count), steps).curvature
        curvatures = curvatures + map_curvature
    return Differences(np.einsum("mib,ijb->mjb", gradients, jacobian), curvatures)
