"""The test that a point is a regular maximum: smooth, strictly concave, and with no gain left."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import apply_basis, factor_ldl, get_diagonal, measure_bounded_step
from statnotes.numerics.batch import Batch
from statnotes.numerics.differences import (
    choose_difference_steps,
    compute_axis_differences,
    compute_two_step_differences,
    round_steps,
)
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective

from .maximum import Iterate

MAX_ITERATIONS = 6
WIDE_STEP_MULTIPLE = 10.0  # The curvature is measured a second time, with steps this much longer.
# The two measurements differ by about 1e-6 at a smooth maximum, and by about 1 at a kink.
OPTIMAL_STEP_RTOL = 5e-5  # No other step could do better.
SMOOTH_RTOL = 2e-3  # The standard errors have three digits.
EXTRAPOLATION_RTOL = 1e-2  # The gradient may be extrapolated from the two.
WEAK_CURVATURE_RTOL = 0.1  # The curvature appears only over steps shorter than the usual ones.
STEP_FACTORS = 10 ** np.arange(-2, 3.1, 0.5)  # other steps to try, as multiples of the usual
MIN_SIGNAL_TO_NOISE = 100  # of a second difference that counts as curvature
MAX_SQUARED_RESOLUTION = 1e-5  # of floating point at x, in standard errors
MAX_BOUNDED_SE = 10  # on a log or logit scale; with a larger standard error the curvature is weak
MAX_FINAL_BOUNDED_STEP = 1e-2
MIN_PIVOT_RATIO = 0.3  # Along a whitened basis, each LDL' pivot keeps this share of its diagonal entry.


class Verification(NamedTuple):
    iterate: Iterate  # moved to the maximum where that is regular, and otherwise unchanged
    is_regular: Array
    disagreement: Array  # relative, between the curvatures from steps of different lengths


@dataclass
class VerificationState(Batch):
    x: Array
    value: Array
    basis: Array
    step_factor: Array
    disagreement: Array
    last_decrement: Array


@np.errstate(all="ignore")
def verify_maximum(
    objective: Objective, iterate: Iterate, batch_indices: Array, *, allow_weak_curvature: bool = False
) -> Verification:
    """Take the last Newton steps with central differences, and test whether each point is a regular maximum.

    A weak curvature, which appears only over very short steps, also occurs just beside a curved ridge. Set
    `allow_weak_curvature` only once ridges are ruled out.
    """
    count = len(batch_indices)
    is_valid = np.isfinite(iterate.value)
    if len(iterate.x) == 0:
        return Verification(iterate.copy(), is_valid, np.zeros(count))
    unknown = np.full(count, np.inf)
    state = VerificationState(iterate.x, iterate.value, iterate.basis, np.ones(count), unknown, unknown)
    step = partial(_take_verification_step, objective, batch_indices, allow_weak_curvature)
    result = run_iterations(step, state, MAX_ITERATIONS, is_valid)
    is_regular = result.converged
    verified = Iterate(
        np.where(is_regular, result.state.x, iterate.x),
        np.where(is_regular, result.state.value, iterate.value),
        np.where(is_regular, result.state.basis, iterate.basis),
        np.where(is_regular, StopReason.CONVERGED, iterate.stop_reason),
    )
    return Verification(verified, is_regular, result.state.disagreement)


def _take_verification_step(
    objective: Objective,
    batch_indices: Array,
    allow_weak_curvature: bool,
    state: VerificationState,
    active: Array,
    iteration: int,
) -> tuple[VerificationState, Array]:
    batch_indices = batch_indices[active]
    space = objective.space
    value = state.value if iteration == 0 else objective.evaluate(state.x, batch_indices)
    noise = objective.estimate_noise(value)
    steps = choose_difference_steps(objective, state.x, value, state.basis, state.step_factor)
    narrow, wide = compute_two_step_differences(
        objective, state.x, value, batch_indices, steps, WIDE_STEP_MULTIPLE
    )
    diagonal = get_diagonal(narrow.curvature)
    mismatch = np.abs(wide.curvature / diagonal - 1).max(axis=0)
    richardson = narrow.gradient + (narrow.gradient - wide.gradient) / (WIDE_STEP_MULTIPLE**2 - 1)
    gradient = np.where(mismatch < EXTRAPOLATION_RTOL, richardson, narrow.gradient)
    step_factor, disagreement = (
        _tune_step_factors(objective, state, batch_indices, mismatch)
        if iteration == 0
        else (state.step_factor, state.disagreement)
    )
    needs_new_steps = step_factor != state.step_factor

    directions, gradient, curvature = factor_ldl(steps, gradient, narrow.curvature, noise)
    step = apply_basis(directions, gradient / curvature)
    decrement = (gradient**2 / curvature).sum(axis=0)
    min_curvature = MIN_SIGNAL_TO_NOISE * noise * np.minimum(step_factor, 1) ** 2
    is_concave = (curvature > min_curvature).all(axis=0) & ~needs_new_steps
    x = np.where(is_concave, state.x + step, state.x)
    value = np.where(is_concave, value + decrement / 2, value)
    basis = np.where(is_concave, directions / np.sqrt(curvature), state.basis)

    squared_resolution = ((space.compute_resolution(x) / get_diagonal(basis)) ** 2).sum(axis=0)
    is_smooth = (disagreement < SMOOTH_RTOL) & (squared_resolution < MAX_SQUARED_RESOLUTION)
    if not allow_weak_curvature:
        is_smooth &= measure_bounded_step(space, basis).max(axis=0) < MAX_BOUNDED_SE
        is_smooth &= ~((step_factor < 1) & (mismatch > WEAK_CURVATURE_RTOL))
    truncation_error = np.where(step_factor > 1, disagreement**2, 0)
    decrement_error = 2 * MIN_SIGNAL_TO_NOISE * noise + squared_resolution + truncation_error
    is_stationary = (decrement < decrement_error) & (
        measure_bounded_step(space, step) < MAX_FINAL_BOUNDED_STEP
    )
    is_whitened = (curvature > MIN_PIVOT_RATIO * diagonal).all(axis=0)
    is_regular = is_smooth & is_concave & is_stationary & is_whitened

    # Near a maximum the decrement falls quadratically. On the way to infinity it falls only linearly.
    is_converging = is_concave & (decrement < np.minimum(state.last_decrement / 10, 1))
    is_rejected = ~(is_smooth & (needs_new_steps | is_converging))
    reason = np.where(is_regular, StopReason.CONVERGED, is_rejected * StopReason.REJECTED)
    last_decrement = np.where(
        needs_new_steps, np.inf, np.maximum(decrement, 2 * MIN_SIGNAL_TO_NOISE**2 * noise)
    )
    return VerificationState(x, value, basis, step_factor, disagreement, last_decrement), reason


def _tune_step_factors(
    objective: Objective, state: VerificationState, batch_indices: Array, mismatch: Array
) -> tuple[Array, Array]:
    """The multiple of the usual step at which three step lengths agree best, and their disagreement.

    It is 1 where the `mismatch` of the usual steps is already small.
    """
    suspect = np.flatnonzero(~(mismatch < OPTIMAL_STEP_RTOL))
    if not suspect.size:
        return state.step_factor, mismatch
    part = state.take(suspect)
    usual = choose_difference_steps(objective, part.x, part.value, part.basis)
    shortest = round_steps(objective.space, part.x, usual * STEP_FACTORS[0])
    multiples = np.round(STEP_FACTORS / STEP_FACTORS[0])
    _, curvature = compute_axis_differences(
        objective, part.x, part.value, batch_indices[suspect], shortest, multiples
    )
    from_next = np.abs(curvature[1:-1] / curvature[:-2] - 1)
    from_second_next = np.abs(curvature[2:] / curvature[:-2] - 1) / 4
    errors = np.maximum(from_next, from_second_next).max(axis=1)
    errors = np.where(errors >= 0, errors, np.inf)
    step_factor = state.step_factor.copy()
    step_factor[suspect] = STEP_FACTORS[errors.argmin(axis=0)]
    disagreement = mismatch.copy()
    disagreement[suspect] = errors.min(axis=0)
    return step_factor, disagreement
