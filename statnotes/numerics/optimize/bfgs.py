"""The BFGS method, with gradients alone (Nocedal and Wright, Numerical Optimization, 2006, chapter 6)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.iteration import IterationResult, StopReason, run_iterations

MAX_ITERATIONS = 30  # Strong effects take about 20. A longer search is probably diverging.
MAX_BACKTRACKS = 10
MAX_OVERSHOOT = 0.8  # A step is too long if it ends with a descent of this share of its initial ascent.
MIN_BACKTRACKING_FACTOR = 0.1


class BFGSState(NamedTuple):
    x: Array
    gradient: Array
    inverse_hessian: Array  # of the negative objective
    last_gain: float = 0  # gradient @ step for the last step, or 0 before the first


# From the state and a direction: a step and the gradient after it, or None if there is no acceptable step.
type LineSearch = Callable[[BFGSState, Array], tuple[Array, Array] | None]


def run_bfgs(
    state: BFGSState, search_line: LineSearch, has_converged: Callable[[BFGSState], bool], max_iterations: int
) -> IterationResult[BFGSState]:
    """Seek a zero of the gradient, for one problem. The first step rescales the initial `inverse_hessian`."""

    def take_bfgs_step(state: BFGSState, _: Array, iteration: int) -> tuple[BFGSState, StopReason]:
        H = state.inverse_hessian
        accepted = search_line(state, H @ state.gradient)
        if accepted is None:
            return state, StopReason.STALLED
        s, gradient = accepted
        y = state.gradient - gradient
        curvature = y @ s
        if iteration == 0:
            H = H * (curvature / (y @ H @ y))
        # The least change to H that satisfies the secant equation H y = s.
        predicted = H @ y / curvature
        change = s[:, None] * (s * ((1 + y @ predicted) / (2 * curvature)) - predicted)
        state = BFGSState(state.x + s, gradient, H + change + change.T, state.gradient @ s)
        return state, StopReason.CONVERGED if has_converged(state) else StopReason.RUNNING

    return run_iterations(take_bfgs_step, state, max_iterations)


def maximize_bfgs(
    compute_gradient: Callable[[Array], Array], x: Array, basis: Array, max_step: float, tolerance: float
) -> tuple[Array, Array] | None:
    """A point (p) of a concave function with less than `tolerance` to gain, and a triangular basis there.

    basis @ basis.T is a guess at the inverse of the negative Hessian, up to a factor. No step is longer than
    `max_step` lengths of that basis. The result is None if the method fails, and otherwise is only a
    proposal, for `verify_maximum` to test.
    """

    def compute_whitened_gradient(z: Array) -> Array:
        return compute_gradient(x + basis @ z) @ basis

    def backtrack_step(state: BFGSState, direction: Array) -> tuple[Array, Array] | None:
        step = direction * min(1, max_step / (direction @ direction) ** 0.5)
        for _ in range(MAX_BACKTRACKS):
            gradient = compute_whitened_gradient(state.x + step)
            gain = state.gradient @ step
            curvature = (state.gradient - gradient) @ step
            if curvature < (1 + MAX_OVERSHOOT) * gain:
                return (step, gradient) if curvature > 0 else None
            step = step * max(MIN_BACKTRACKING_FACTOR, gain / curvature)
        return None

    def has_converged(state: BFGSState) -> bool:
        # The gains shrink geometrically, so one more step should leave gain * (gain / last_gain).
        gain = state.gradient @ state.inverse_hessian @ state.gradient
        return gain**2 < tolerance * state.last_gain

    origin = np.zeros(len(x))
    initial = BFGSState(origin, compute_whitened_gradient(origin), np.eye(len(x)))
    result = run_bfgs(initial, backtrack_step, has_converged, MAX_ITERATIONS)
    if not result.converged[0]:
        return None
    z, gradient, H, _ = result.state
    try:
        upper_root = np.linalg.cholesky(H[::-1, ::-1])[::-1, ::-1]
    except np.linalg.LinAlgError:
        return None
    return x + basis @ (z + H @ gradient), basis @ upper_root
