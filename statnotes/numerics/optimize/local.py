"""Local maximization from a start to a verified maximum, by the fastest method that the objective allows."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.objective import Objective
from statnotes.numerics.structure import Structure

from .bfgs import maximize_bfgs
from .maximum import Iterate
from .newton import maximize_newton
from .verification import MIN_SIGNAL_TO_NOISE, Verification, verify_maximum

MAX_ITERATIONS = 30
MAX_DECLARED_ITERATIONS = 50  # A declared start may be the only one, so it gets more.
BFGS_GAIN_PER_TERM = 5e-14  # so small that `verify_maximum` seldom needs a second step


def find_local_maximum(
    objective: Objective,
    x: Array,
    batch_indices: Array,
    basis: Array | None,
    structure: Structure | None = None,
    tolerance_factor: float = 1,
) -> Verification:
    """Approach the maximum by BFGS if `structure` has a cheap gradient, or else by Newton's method."""
    if structure and basis is not None:
        proposal = _propose_by_bfgs(objective, x, batch_indices, basis, structure)
        if proposal:
            verification = verify_with_structure(objective, proposal, batch_indices, structure)
            if verification.is_regular[0]:
                return verification
    max_iterations = MAX_DECLARED_ITERATIONS if structure else MAX_ITERATIONS
    iterate = maximize_newton(
        objective, x, batch_indices, basis, tolerance_factor, max_iterations=max_iterations
    )
    return verify_with_structure(objective, iterate, batch_indices, structure)


def verify_with_structure(
    objective: Objective, iterate: Iterate, batch_indices: Array, structure: Structure | None
) -> Verification:
    """`verify_maximum`, repeated if `structure` says that its only step left the Hessian out of date."""
    verification = verify_maximum(objective, iterate, batch_indices)
    if structure and verification.is_regular[0]:
        verified = verification.iterate
        gain = verified.value - iterate.value
        took_one_step = gain < MIN_SIGNAL_TO_NOISE * objective.estimate_noise(iterate.value)
        if took_one_step[0] and structure.has_curvature_changed(iterate.x, verified.x):
            return verification._replace(iterate=verify_maximum(objective, verified, batch_indices).iterate)
    return verification


def _propose_by_bfgs(
    objective: Objective, x: Array, batch_indices: Array, basis: Array, structure: Structure
) -> Iterate | None:
    gradient = structure.make_gradient(error=3 * np.sqrt(BFGS_GAIN_PER_TERM))
    if gradient is None:
        return None
    max_step = np.sqrt(objective.size)
    result = maximize_bfgs(gradient, x[:, 0], basis[..., 0], max_step, BFGS_GAIN_PER_TERM * objective.size)
    if result is None:
        return None
    x, basis = (array[..., None] for array in result)
    return Iterate.from_converged(x, objective.evaluate(x, batch_indices), basis)
