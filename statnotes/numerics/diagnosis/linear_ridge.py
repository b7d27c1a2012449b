"""A fast diagnosis of the commonest ridge: unbounded coordinates that enter only in linear combinations."""

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.status import NOT_IDENTIFIED
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.differences import choose_difference_steps, compute_differences
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.verification import verify_maximum
from statnotes.numerics.profile.constrained import get_other_indices, make_fixed_lift
from statnotes.numerics.scale import estimate_capped_scale

from .diagnostics import MIN_DROP

NULL_EIGENVALUE = 1e-6  # of the scaled Hessian: its rounding error could explain a smaller one
# In units of a coordinate's scale: one distance to refine the direction, one to exceed a regressor's offset.
NEAR_DISTANCE = 1e3
FAR_DISTANCE = 1e9
LEVEL_TOLERANCE_FACTOR = 1e-2  # of the gain tolerance: how nearly the value on the ridge must be constant
MIN_FLAT_COMPONENT = 1e-5  # of a ridge's direction, in the same units, for a coordinate to be flat


def diagnose_linear_ridge(objective: Objective, iterate: Iterate, batch_index: Array) -> Maximum | None:
    """The maximum of one problem, if it is constant along each flat direction, and otherwise regular."""
    p = len(iterate.x)
    scale = estimate_capped_scale(objective, iterate.x, batch_index)
    flat_directions = _find_flat_directions(objective, iterate, batch_index, scale)
    if flat_directions is None:
        return None
    fixed, directions = flat_directions
    if (np.abs(directions) > MIN_FLAT_COMPONENT * scale)[objective.space.is_bounded].any():
        return None

    free = get_other_indices(p, fixed)
    lift = make_fixed_lift(iterate.x, fixed)
    restricted = objective.restrict(fixed, lift, batch_index)
    center = maximize_newton(restricted, iterate.x[free], FIRST_PROBLEM, make_diagonal(scale[free]))
    center, is_regular, _ = verify_maximum(restricted, center, FIRST_PROBLEM)
    if not is_regular[0]:
        return None

    x = lift(center.x[:, None], FIRST_PROBLEM)[:, 0]
    end_count = 2 * len(fixed)
    tolerance = LEVEL_TOLERANCE_FACTOR * objective.compute_gain_tolerance(center.value)
    for distance, max_drop in ((NEAR_DISTANCE, tolerance), (FAR_DISTANCE, MIN_DROP)):
        far = x + distance * np.c_[directions, -directions]
        ends = maximize_newton(
            objective.restrict(fixed, make_fixed_lift(far, fixed), batch_index.repeat(end_count)),
            far[free],
            np.arange(end_count),
            center.basis.repeat(end_count, axis=-1),
            LEVEL_TOLERANCE_FACTOR**2,
            max_iterations=3,
        )
        far[free] = ends.x
        forward, backward = np.split(far, 2, axis=1)
        directions = (forward - backward) / (2 * distance)
        # If the ridge is curved, the value drops along the chord between its ends.
        on_chord = objective(x[:, None] + directions[..., None], batch_index)
        is_level = (np.abs(ends.value - center.value) < max_drop).all()
        if not (is_level and (np.abs(on_chord - center.value) < tolerance).all()):
            return None

    is_flat = (np.abs(directions) > MIN_FLAT_COMPONENT * scale).any(axis=1)
    basis = np.zeros((p, p, 1))
    basis[np.ix_(free, free)] = center.basis
    best = Maximum.from_iterate(Iterate.from_converged(x, center.value, basis), is_regular)
    best.status[:] = NOT_IDENTIFIED
    best.estimate[is_flat] = np.nan
    best.is_open[is_flat] = True
    best.other_x[:, : len(fixed), 0] = x + directions
    return best


def _find_flat_directions(
    objective: Objective, iterate: Iterate, batch_index: Array, scale: Array
) -> tuple[list[int], Array] | None:
    """A coordinate to fix for each null vector of the Hessian, and directions that each move one of them."""
    steps = choose_difference_steps(objective, iterate.x, iterate.value, make_diagonal(3 * scale))
    curvature = compute_differences(objective, iterate.x, iterate.value, batch_index, steps).curvature[..., 0]
    if not np.isfinite(curvature).all():
        return None
    units = np.sqrt(np.maximum(np.diag(curvature), objective.estimate_noise(iterate.value) / NULL_EIGENVALUE))
    eigenvalues, eigenvectors = np.linalg.eigh(curvature / units / units[:, None])
    null_space = eigenvectors[:, np.abs(eigenvalues) < NULL_EIGENVALUE]
    if not null_space.size:
        return None
    # Reversing the coordinates makes the pivoting prefer the last of them.
    pivots = scipy.linalg.qr(null_space[::-1].T.round(3), pivoting=True)[2][: null_space.shape[1]]
    fixed = np.sort(len(units) - 1 - pivots).tolist()
    directions = steps[..., 0] @ (null_space / units[:, None])
    return fixed, directions @ np.linalg.inv(directions[fixed]) * scale[fixed, 0]
