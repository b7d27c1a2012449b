"""Derivatives of an objective at any point, of its terms, and of a function of its parameters."""

from collections.abc import Callable

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.core.domains import Parameters
from statnotes.evaluation.targets import Target

from .basis import factor_ldl, make_diagonal, measure_bounded_step, move_batch_first
from .differences import (
    DIFFERENCE_STEP,
    choose_difference_steps,
    compute_differences,
)
from .matrices import solve
from .objective import Objective
from .scale import estimate_scale

RESCALING_COUNT = 4
MIN_CURVATURE_RATIO = 1e-4  # of the curvature that a step aims at; it limits the growth of a flat direction
TERM_STEP_FACTOR = 0.1  # A first derivative needs a shorter step than a second.
SHORT_STEP = 1e-4  # the two steps of a directional derivative, in lengths of the direction
LONG_STEP = 3e-2
REFINEMENT_COUNT = 4  # each by a factor of 4, in the search for a kink
KINK_RATIO = 0.02  # A third difference this large beside the range of nine values is not yet smooth.
KINK_RTOL = 1e-7  # of the largest range: a smaller kink does not matter
POLE_GROWTH = 3  # A range that grows by this factor under refinement belongs to a pole.


def compute_derivatives(objective: Objective, x: Array, batch_indices: Array) -> tuple[Array, Array, Array]:
    """Well-scaled steps at any point x, and the gradient and the negative Hessian in units of them.

    The Hessian is that on the declared scale of the parameters.
    """
    space = objective.space
    value = objective.evaluate(x, batch_indices)
    magnitude = objective.compute_magnitude(value)
    min_curvature = MIN_CURVATURE_RATIO * DIFFERENCE_STEP**2 * magnitude
    basis = make_diagonal(estimate_scale(objective, x, batch_indices))
    for _ in range(RESCALING_COUNT):
        steps = choose_difference_steps(objective, x, value, basis)
        gradient, curvature = compute_differences(objective, x, value, batch_indices, steps)
        directions, gradient, curvature = factor_ldl(
            steps, gradient, curvature, objective.estimate_noise(value)
        )
        # The gradient keeps the steps short at an inflection, where the curvature alone would not.
        basis = directions / np.sqrt(np.maximum(np.abs(curvature) + gradient**2 / magnitude, min_curvature))

    steps = choose_difference_steps(objective, x, value, basis, 2)
    narrow = compute_differences(objective, x, value, batch_indices, steps)
    wide = compute_differences(objective, x, value, batch_indices, 2 * steps)
    # Richardson extrapolation cancels the leading error.
    gradient = (4 * narrow.gradient - wide.gradient / 2) / 3
    curvature = (4 * narrow.curvature - wide.curvature / 4) / 3
    # Away from a stationary point, a change of scale adds a term to the Hessian.
    unconstrained_gradient = solve(move_batch_first(steps).mT, gradient.T[..., None])[..., 0].T
    correction = unconstrained_gradient * space.differentiate_transform(space.constrain(x))[1]
    return steps, gradient, curvature + np.einsum("ib,ijb,ikb->jkb", correction, steps, steps)


def differentiate_terms(
    evaluate_terms: Callable[[Array], Array], objective: Objective, x: Array, basis: Array
) -> Array:
    """The derivative (B, n, p) of each of n terms along each direction of `basis`."""
    steps = choose_difference_steps(objective, x, np.zeros(x.shape[1]), basis, TERM_STEP_FACTOR)
    forward, backward = np.split(evaluate_terms(x[:, None] + np.concatenate([steps, -steps], axis=1)), 2)
    # The steps were rounded, so express the basis in terms of them.
    coefficients = solve(move_batch_first(steps), move_batch_first(basis)) / 2
    return (coefficients.mT @ (forward - backward).swapaxes(0, 1)).mT


def differentiate_along_basis(
    g: Callable[[Array], Array], space: Parameters, x: Array, basis: Array
) -> Array:
    """The derivatives (r, q, B) of a function with r values, along each of the q directions of `basis`."""
    h = 1 / np.maximum(1, measure_bounded_step(space, basis))
    lengths = (SHORT_STEP, -SHORT_STEP, LONG_STEP, -LONG_STEP)
    stencil = np.concatenate([length * h * basis for length in lengths], axis=1)
    forward, backward, far_forward, far_backward = np.split(g(x[:, None] + stencil), 4, axis=1)
    narrow = (forward - backward) / (2 * SHORT_STEP * h)
    wide = (far_forward - far_backward) / (2 * LONG_STEP * h)
    # Beside a large offset the short step is mostly rounding error, and the long one is better.
    extent = np.abs(basis).max(axis=1)
    resolution = np.where(extent > 0, space.compute_resolution(x) / extent, 0).max(axis=0)
    value_error = EPS * np.abs(forward) + resolution * np.abs(wide).max(axis=1, keepdims=True)
    return np.where(np.abs(narrow - wide) < 2 * value_error / (SHORT_STEP * h), wide, narrow)


def differentiate_target(
    target: Target, space: Parameters, theta: Callable[[Array], Array], x: Array, basis: Array
) -> Array:
    """`differentiate_along_basis` for a target, where `theta` gives the parameters at a point.

    It is exact for a target that is a free parameter.
    """
    coordinates = target.get_coordinates(space)
    if coordinates is not None:
        jacobian = space.differentiate_transform(space.constrain(x))[0]
        return (jacobian[:, None] * basis)[coordinates]
    if not basis.size:
        return np.zeros((target.size, *basis.shape[1:]))
    return differentiate_along_basis(lambda points: target.evaluate(theta(points)), space, x, basis)


def is_smooth(g: Callable[[Array], Array], x: Array, basis: Array) -> Array:
    """Whether each value (r, B) of g has no jump and no kink within one length of each direction.

    A grid is refined about the largest third difference on each line. A smooth function soon looks linear,
    whereas a kink or a jump looks the same at every scale. So does a pole, but its values grow, so it
    passes.
    """
    grid = np.linspace(-1, 1, 9)[:, None, None]
    center = np.zeros(basis.shape[1:])
    for refinement in range(REFINEMENT_COUNT + 1):
        offsets = grid / 4**refinement
        points = x[:, None, None] + (center + offsets) * basis[:, None]
        values = g(points.reshape(len(x), -1, x.shape[1])).reshape(-1, *points.shape[1:])
        # Third differences vanish on a parabola, so a smooth turning point is no kink.
        third = np.abs(np.diff(values, 3, axis=1))
        value_range = np.ptp(values, axis=1)
        if refinement == 0:
            initial_range = value_range
            noise = KINK_RTOL * value_range.max(axis=1, keepdims=True) + 1e3 * EPS * np.abs(values[:, 4])
        is_pole = ~(value_range < POLE_GROWTH * initial_range)
        is_suspect = (third.max(axis=1) > KINK_RATIO * value_range + noise) & ~is_pole
        if not is_suspect.any():
            break
        center = center + offsets[_locate_kink(values, third, value_range, is_suspect), 0, 0]
    return ~is_suspect.any(axis=1)


def _locate_kink(values: Array, third: Array, value_range: Array, is_suspect: Array) -> Array:
    """For each line, the grid index with the larger second difference inside the largest third difference."""
    relative_third = np.where(is_suspect[:, None], third / value_range[:, None], 0)
    first = np.nan_to_num(relative_third).max(axis=0).argmax(axis=0)
    second = np.abs(np.diff(values, 2, axis=1)) / np.where(is_suspect, value_range, np.inf)[:, None]
    second = np.nan_to_num(second).max(axis=0)
    left = np.take_along_axis(second, first[None], 0)[0]
    right = np.take_along_axis(second, first[None] + 1, 0)[0]
    return first + 1 + (right > left)
