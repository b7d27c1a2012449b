"""A damped Newton method that maximizes a batch of problems.

It only approaches a maximum. `verify_maximum` takes the last step, and tests that the point is one.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import (
    apply_basis,
    factor_ldl,
    get_diagonal,
    make_diagonal,
    measure_bounded_step,
)
from statnotes.numerics.batch import Batch
from statnotes.numerics.differences import DIFFERENCE_STEP, choose_difference_steps, compute_differences
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective
from statnotes.numerics.scale import MAX_BOUNDED_STEP

from .line_search import search_line
from .maximum import Iterate

MAX_RESCALINGS = 12  # iterations that only shorten the difference steps
RESCALING_FACTOR = 0.01
# A second difference is reliable between these multiples of the size that its step aimed at.
MIN_CURVATURE_RATIO = 0.03
MAX_CURVATURE_RATIO = 1e3
OVERSHOOT_RATIO = 1e6  # Beyond this multiple it gives no direction at all.
UNCHANGED_CURVATURE_RTOL = 0.02
DIVERGENT_STEP = 0.3  # A longer step on a log or logit scale, for a negligible gain, leads to a boundary.
MAX_STEP_RATIO = 1e5  # the longest step, in difference steps
MAX_SKEW = 1e9  # of a direction across the axes; beyond it, a step along that direction is rounding error
MAX_FULL_HESSIAN_SIZE = 4  # With more coordinates, the mixed differences are most of an iteration's cost.


@dataclass
class NewtonState(Batch):
    x: Array
    value: Array
    basis: Array
    rescaling_count: Array
    best_converged: Array  # the highest value at which another search of the same problem has converged


@dataclass(frozen=True)
class NewtonSettings:
    tolerance_factor: float
    scaling_iterations: int  # During these, a direction that looks flat may only have too short a step.
    drop_dominated: bool


class QuadraticModel(NamedTuple):
    """The objective near x, along directions in which its Hessian is diagonal."""

    directions: Array
    gradient: Array
    curvature: Array
    positive_curvature: Array  # its absolute value, and at least the rounding error
    basis: Array  # for the next differences
    overshot: Array  # The difference steps were too long, so the model is empty and `basis` is shorter.


@np.errstate(all="ignore")
def maximize_newton(
    objective: Objective,
    x: Array,
    batch_indices: Array,
    basis: Array | None = None,
    tolerance_factor: float = 1,
    *,
    drop_dominated: bool = False,
    max_iterations: int = 100,
) -> Iterate:
    """Maximize from x (p, B), until the gain is below `tolerance_factor` times the objective's tolerance.

    basis @ basis.T is a guess at the inverse of the negative Hessian. With `drop_dominated`, a slow search
    stops once another search of the same problem has converged well above it.
    """
    settings = NewtonSettings(tolerance_factor, 4 if basis is None else 2, drop_dominated)
    if basis is None:
        lengths = np.where(objective.space.is_bounded[:, None], 1, 1 + 1e-3 * np.abs(x))
        basis = make_diagonal(lengths) / np.sqrt(objective.size)
    value = objective.evaluate(x, batch_indices)
    is_valid = np.isfinite(value)
    if len(x) == 0:
        stop_reason = np.where(is_valid, StopReason.CONVERGED, StopReason.INVALID_START)
        return Iterate(x.copy(), value, basis.copy(), stop_reason)
    count = len(batch_indices)
    state = NewtonState(x, value, basis, np.zeros(count, int), np.full(count, -np.inf))
    step = partial(_take_newton_step, objective, batch_indices, settings)
    result = run_iterations(step, state, max_iterations, is_valid)
    return Iterate(result.state.x, result.state.value, result.state.basis, result.stop_reason)


def _take_newton_step(
    objective: Objective,
    batch_indices: Array,
    settings: NewtonSettings,
    state: NewtonState,
    active: Array,
    iteration: int,
) -> tuple[NewtonState, Array]:
    batch_indices = batch_indices[active]
    p = len(state.x)
    noise = objective.estimate_noise(state.value)
    tolerance = settings.tolerance_factor * objective.compute_gain_tolerance(state.value)
    target_curvature = DIFFERENCE_STEP**2 * objective.compute_magnitude(state.value)

    def is_last_step(gradient: Array, diagonal: Array) -> bool:
        is_unchanged = np.abs(diagonal - target_curvature) < UNCHANGED_CURVATURE_RTOL * target_curvature
        return bool((is_unchanged & (gradient**2 < tolerance * diagonal)).all())

    steps = choose_difference_steps(objective, state.x, state.value, state.basis)
    gradient, curvature = compute_differences(
        objective,
        state.x,
        state.value,
        batch_indices,
        steps,
        central=False,
        diagonal_suffices=is_last_step if p > MAX_FULL_HESSIAN_SIZE and iteration > 0 else None,
    )
    model = _build_quadratic_model(steps, gradient, curvature, noise, target_curvature)
    step, predicted_gain, is_stationary, is_saddle = _choose_step(objective, model, noise, tolerance)
    may_rescale = ~model.overshot & (~is_stationary | is_saddle)
    # At a saddle point, require gain > tolerance to reject rounding noise.
    min_gain = np.where(is_saddle, tolerance, noise)
    x, value, moved = search_line(
        objective, state.x, state.value, batch_indices, step, predicted_gain, may_rescale, min_gain
    )

    in_range = model.positive_curvature < MAX_CURVATURE_RATIO * target_curvature
    if iteration < settings.scaling_iterations:
        in_range &= model.positive_curvature > MIN_CURVATURE_RATIO * target_curvature
    is_scaled = ~model.overshot & in_range.all(axis=0)
    rescaling_count = state.rescaling_count + (model.overshot | ~(is_scaled | moved))
    has_ended = is_scaled & ~moved
    converged = has_ended & is_stationary
    stalled = has_ended | (rescaling_count >= MAX_RESCALINGS)
    reason = np.where(stalled, StopReason.STALLED, StopReason.RUNNING)
    reason[converged] = StopReason.CONVERGED

    best_converged = state.best_converged
    if settings.drop_dominated:
        if iteration >= 3 + 2 * p:
            is_dominated = value < best_converged - _estimate_max_gain(iteration)
            reason[is_dominated & ~stalled] = StopReason.REJECTED
        if converged.any():
            best_converged = np.maximum(
                best_converged, _find_best_converged_value(value, converged, batch_indices)
            )
    return NewtonState(x, value, model.basis, rescaling_count, best_converged), reason


def _build_quadratic_model(
    steps: Array, gradient: Array, curvature: Array, noise: Array, target_curvature: Array
) -> QuadraticModel:
    directions, conjugate_gradient, pivots = factor_ldl(steps, gradient, curvature, noise)
    positive_curvature = np.maximum(np.abs(pivots), noise)
    basis = _limit_skew(directions / np.sqrt(positive_curvature))
    is_too_long = ~(np.abs(curvature) < OVERSHOOT_RATIO * target_curvature)
    overshot = is_too_long.any(axis=(0, 1))
    if overshot.any():
        # If only a mixed difference overshot, every step is shortened.
        long_axes = get_diagonal(is_too_long)
        factors = np.where(long_axes | ~long_axes.any(axis=0), RESCALING_FACTOR, 1)
        basis = np.where(overshot, steps * factors / np.sqrt(target_curvature), basis)
        directions = np.where(overshot, 0, directions)
        conjugate_gradient = np.where(overshot, 0, conjugate_gradient)
        positive_curvature = np.where(overshot, 1, positive_curvature)
    conjugate_gradient = np.where(np.abs(conjugate_gradient) > noise, conjugate_gradient, 0)
    return QuadraticModel(directions, conjugate_gradient, pivots, positive_curvature, basis, overshot)


def _choose_step(
    objective: Objective, model: QuadraticModel, noise: Array, tolerance: Array
) -> tuple[Array, Array, Array, Array]:
    """The step, its predicted gain, whether the point is stationary, and whether it is a saddle point."""
    gradient = model.gradient
    curvature = model.positive_curvature
    gains = gradient**2 / curvature
    coefficients = gradient / curvature
    bounded_lengths = measure_bounded_step(objective.space, model.directions)
    # A direction that diverges to a boundary is left for the diagnosis to follow.
    is_divergent = (gains < tolerance) & (np.abs(coefficients) * bounded_lengths > DIVERGENT_STEP)
    coefficients[is_divergent & (model.curvature > -noise)] = 0
    is_stationary = gains.max(axis=0) < tolerance
    is_convex = is_stationary & (model.curvature < -noise)
    coefficients = np.where(is_convex, np.copysign(curvature**-0.5, gradient), coefficients)
    limit = np.minimum(MAX_STEP_RATIO, MAX_BOUNDED_STEP / bounded_lengths)
    coefficients = np.minimum(np.maximum(coefficients, -limit), limit)
    predicted_gain = (coefficients * (gradient - coefficients * curvature / 2)).sum(axis=0)
    return apply_basis(model.directions, coefficients), predicted_gain, is_stationary, is_convex.any(axis=0)


def _limit_skew(basis: Array) -> Array:
    skew = (np.abs(basis) / get_diagonal(basis)[:, None]).max(axis=0)
    return basis / np.maximum(1, skew / MAX_SKEW)


def _find_best_converged_value(value: Array, converged: Array, batch_indices: Array) -> Array:
    """For each search, the highest value among the converged searches of its problem."""
    best = np.full(batch_indices.max() + 1, -np.inf)
    np.maximum.at(best, batch_indices[converged], value[converged])
    return best[batch_indices]


def _estimate_max_gain(iteration: int) -> float:
    """The most that a search is likely to gain after this many iterations."""
    return 20 * 0.7**iteration
