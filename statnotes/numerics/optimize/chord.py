"""The chord method: Newton's method with a fixed Hessian, for problems whose Hessians are nearly known."""

from dataclasses import dataclass

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import apply_basis
from statnotes.numerics.batch import Batch
from statnotes.numerics.differences import round_steps
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective

FORWARD_STEP = 1e-6  # in units of one term's curvature; the known curvature removes the one-sided bias
MAX_CONTRACTION = 0.5  # If a step is a larger share of the last, the Hessian does not describe the objective.
SAFETY_FACTOR = 3  # The next contraction may be this many times weaker than the last, as it is on a cubic.
MAX_ITERATIONS = 12


@dataclass
class ChordState(Batch):
    x: Array
    step_length: Array


def maximize_chord(
    objective: Objective, x: Array, basis: Array, step_length: Array, tolerance: float
) -> tuple[Array, Array]:
    """Each problem's maximum, and whether it was reached to within `tolerance` lengths of the basis.

    basis @ basis.T is nearly the inverse of the negative Hessian, and x was reached by a step of
    `step_length`. A problem converges only if its steps shrink geometrically, and the remainder of that
    series is within the tolerance.
    """
    h = FORWARD_STEP * np.sqrt(objective.size)

    def take_chord_step(state: ChordState, active: Array, iteration: int) -> tuple[ChordState, Array]:
        steps = round_steps(objective.space, state.x, h * basis[..., active])
        values = objective(state.x[:, None] + np.pad(steps, [(0, 0), (1, 0), (0, 0)]), active)
        gradient = (values[1:] - values[0]) / h + h / 2
        length = np.linalg.norm(gradient, axis=0)
        contraction = np.minimum(length / state.step_length, 1)
        converged = SAFETY_FACTOR * contraction * length < tolerance
        reason = np.where(
            converged, StopReason.CONVERGED, ~(contraction < MAX_CONTRACTION) * StopReason.REJECTED
        )
        return ChordState(state.x + apply_basis(steps, gradient / h), length), reason

    is_valid = np.isfinite(x).all(axis=0)
    result = run_iterations(take_chord_step, ChordState(x, step_length), MAX_ITERATIONS, is_valid)
    return result.state.x, result.converged
