"""Remove the restrictions of a null that the others imply, so that their number is its degrees of freedom."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.evaluation.targets import Target
from statnotes.numerics.batch import FIRST_PROBLEM

from .optimum import Optimum

# Lengths are in standard errors.
START_OFFSET = 0.5
JACOBIAN_STEP = 1e-4
SOLVED_DISTANCE = 1e-8  # from a point to the zero set of a restriction that was imposed
IMPLIED_DISTANCE = 1e-6  # and to that of one that was not, if the others imply it
MAX_STEP = 1e3
MAX_ITERATIONS = 30
ROUNDING_ATOL = 8 * EPS  # An identity such as sum(p) - 1 stays below this.
ROUNDING_RATIO = 1e-9  # It is also this much smaller than the largest restriction.


@np.errstate(all="ignore")
def remove_redundant_restrictions(optimum: Optimum, target: Target) -> Target:
    """The entries of `target` that are not zero wherever the earlier ones are.

    The Jacobian's rank at the estimate would not do: a / c - 1 depends on a - b and b - c only on the null.
    """
    if target.size == 1 or target.names or not len(optimum.best.x):
        return target
    g = optimum.compose_target(target)
    center = optimum.best.x[:, :1]
    scale = optimum.scale[:, :1]

    def evaluate_target(z: Array) -> Array:
        return g((center + scale * z)[..., None], FIRST_PROBLEM)[..., 0]

    # Two irregular starts, so that a restriction does not vanish by coincidence.
    points = [START_OFFSET * np.cos(k * (1 + np.arange(len(center)))) for k in (1, 2)]
    magnitude = np.abs(evaluate_target(np.transpose(points))).max(axis=1)
    is_identity = magnitude < min(ROUNDING_ATOL, ROUNDING_RATIO * magnitude.max())
    first, *candidates = np.flatnonzero(~is_identity).tolist()
    kept = [first]
    for index in candidates:
        projections = [_project_point(evaluate_target, z, kept) for z in points]
        points = [point for point, _ in projections]
        distances = [distance for _, distance in projections]
        if not np.max(distances, axis=0)[index] < IMPLIED_DISTANCE:
            kept.append(index)
    if len(kept) == target.size:
        return target
    return replace(target, evaluate=lambda theta: target.evaluate(theta)[kept], size=len(kept))


def _project_point(h: Callable[[Array], Array], z: Array, imposed: list[int]) -> tuple[Array, Array]:
    """A point near z where the `imposed` entries of h are zero, and its distance to each entry's zero set.

    The distances are NaN if the Gauss-Newton iteration fails.
    """
    offsets = np.c_[np.zeros(len(z)), JACOBIAN_STEP * np.eye(len(z))]
    for _ in range(MAX_ITERATIONS):
        values = h(z[:, None] + offsets)
        jacobian = (values[:, 1:] - values[:, :1]) / JACOBIAN_STEP
        norms = np.linalg.norm(jacobian, axis=1)
        distances = values[:, 0] / norms
        if not np.isfinite([distances[imposed], norms[imposed]]).all():
            break
        if np.abs(distances[imposed]).max() < SOLVED_DISTANCE:
            return z, np.abs(distances)
        step = np.linalg.lstsq((jacobian / norms[:, None])[imposed], distances[imposed])[0]
        z = z - step / max(1, np.abs(step).max() / MAX_STEP)
    return z, np.full(len(values), np.nan)
