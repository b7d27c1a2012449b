"""Newton's method for the coordinates that a restriction determines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.numerics.basis import move_batch_first
from statnotes.numerics.batch import Batch
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.matrices import solve
from statnotes.numerics.objective import BatchMap
from statnotes.numerics.scale import MAX_BOUNDED_STEP

MAX_ITERATIONS = 60
MAX_BACKTRACKS = 12  # Steps that keep failing are near a turning point, with no root beyond it.
BACKTRACKING_FACTOR = 0.25
RELATIVE_DIFFERENCE_STEP = 1e-6  # of a coordinate's scale

# Lengths of a Newton step, in difference steps.
STEP_TOLERANCE = 1e-3
ROUNDING_STEP_TOLERANCE = 0.1  # A failed step this short has met the rounding error of h, and not a pole.


@dataclass
class _State(Batch):
    x: Array
    last_step: Array  # of the dependent coordinates
    residual_norm: Array  # at the last accepted point
    backtrack_count: Array


def solve_restriction(
    h: BatchMap, space: Parameters, x: Array, batch_indices: Array, dependent: Sequence[int], scale: Array
) -> Array:
    """The points x (p, B) with their `dependent` coordinates moved until h is zero; NaN where that fails.

    `scale` (p, B) is a typical length for each coordinate.
    """
    dependent = list(dependent)
    count = len(batch_indices)
    axes = np.eye(len(x))[:, dependent, None]
    max_step = np.where(space.is_bounded[dependent], MAX_BOUNDED_STEP, np.inf)[:, None]
    default_difference_step = RELATIVE_DIFFERENCE_STEP * scale[dependent]

    def take_newton_step(state: _State, active: Array, _: int) -> tuple[_State, Array]:
        resolution = space.compute_resolution(state.x)[dependent]
        difference_step = np.maximum(default_difference_step[:, active], resolution / STEP_TOLERANCE)
        center = state.x[:, None]
        values = h(np.concatenate([center, center + axes * difference_step], axis=1), batch_indices[active])
        residual = values[:, 0]
        jacobian = (values[:, 1:] - values[:, :1]) / difference_step
        step = -solve(move_batch_first(jacobian), residual.T[..., None])[..., 0].T

        length = np.abs(step)
        tolerance = STEP_TOLERANCE * difference_step
        residual_norm = np.abs(residual).sum(axis=0)
        has_failed = ~(residual_norm < state.residual_norm) | ~np.isfinite(step).all(axis=0)
        has_converged = (length <= np.maximum(tolerance, 4 * resolution)).all(axis=0)
        has_converged |= has_failed & (length <= ROUNDING_STEP_TOLERANCE * difference_step).all(axis=0)
        backtracks = has_failed & ~has_converged

        step /= np.maximum(1, (length / max_step).max(axis=0))
        new_x = state.x.copy()
        new_x[dependent] += np.where(backtracks, (BACKTRACKING_FACTOR - 1) * state.last_step, step)
        state = _State(
            x=new_x,
            last_step=np.where(backtracks, BACKTRACKING_FACTOR * state.last_step, step),
            residual_norm=np.where(backtracks, state.residual_norm, residual_norm),
            backtrack_count=state.backtrack_count + backtracks,
        )
        is_moving = (np.abs(state.last_step) > tolerance).any(axis=0)
        stop_reason = np.zeros(len(active), int)  # RUNNING
        stop_reason[~is_moving | (state.backtrack_count >= MAX_BACKTRACKS)] = StopReason.STALLED
        stop_reason[has_converged] = StopReason.CONVERGED
        return state, stop_reason

    initial = _State(
        x=x,
        last_step=np.zeros((len(dependent), count)),
        residual_norm=np.full(count, np.inf),
        backtrack_count=np.zeros(count, int),
    )
    result = run_iterations(take_newton_step, initial, MAX_ITERATIONS, np.ones(count, bool))
    return np.where(result.converged, result.state.x, np.nan)
