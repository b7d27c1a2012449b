"""Refine a root from a subsample on all the terms, by Broyden's method, which needs no new Jacobian."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.numerics.iteration import StopReason, run_iterations

from .linearization import TermFunction
from .newton import STEP_TOLERANCE, solve_newton
from .result import RootResult

MAX_ITERATIONS = 15


class _State(NamedTuple):
    x: Array
    sums: Array
    A_inverse: Array


def refine_pilot_root(terms: TermFunction, space: Parameters, pilot: RootResult) -> RootResult | None:
    """The result of `solve_newton` on all the terms, after Broyden steps from the `pilot` root."""
    linearization = pilot.linearization
    G = terms(pilot.x)
    sampling_fraction = linearization.G.shape[1] / G.shape[1]
    # Tighter than Newton's tolerance, so that Newton's method needs only one linearization.
    tolerance = (
        STEP_TOLERANCE / 10 * np.linalg.norm(linearization.standard_errors) * np.sqrt(sampling_fraction)
    )

    def take_broyden_step(state: _State, _: Array, iteration: int) -> tuple[_State, StopReason]:
        A_inverse = state.A_inverse
        step = -A_inverse @ state.sums
        length = np.linalg.norm(step)
        if length < tolerance:
            return state, StopReason.CONVERGED
        x = state.x + linearization.steps @ step
        sums = terms(x).sum(axis=1)
        if not np.linalg.norm(A_inverse @ sums) < length:
            return state, StopReason.STALLED
        predicted_step = A_inverse @ (sums - state.sums)
        update = np.outer(step - predicted_step, step @ A_inverse) / (step @ predicted_step)
        return _State(x, sums, A_inverse + update), StopReason.RUNNING

    initial = _State(pilot.x, G.sum(axis=1), linearization.A_inverse * sampling_fraction)
    x = run_iterations(take_broyden_step, initial, MAX_ITERATIONS).state.x
    return solve_newton(terms, space, x, linearization.basis)
