"""The limit of a function at a removable singularity, such as that of (y**a - 1) / a at a = 0."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array


class Stencil(NamedTuple):
    """Multiples of a step, and the weights that evaluate the cubic through those points at 0."""

    multiples: Array
    weights: Array


TWO_SIDED_STENCIL = Stencil(np.array([-2.0, -1, 1, 2]), np.array([-1, 4, 4, -1]) / 6)
ONE_SIDED_STENCIL = Stencil(np.array([1.0, 2, 3, 4]), np.array([4.0, -6, 4, -1]))
STEPS = 10 ** -np.arange(1.5, 13, 0.5)  # in units of the direction
DIRECTION_FACTORS = 10.0 ** np.arange(14)  # candidates for scaling a one-sided direction
SCALE_CHANGE_THRESHOLD = 0.05  # the change of value that defines the scale of a one-sided direction
CONVERGENCE_RTOL = 1e-9  # estimates from successive steps that agree this closely need no shorter step
EXISTENCE_ATOL = 1e-4  # if no successive estimates agree this closely, there is no limit
DISCONTINUITY_FACTOR = 100  # a value this many errors from the limit differs from it
MAX_EXTRAPOLATION_RANGE = 1  # of the values on a stencil


@dataclass(frozen=True)
class Limit:
    """The limit at theta is the weighted sum of the values at theta + each column of `moves`."""

    moves: Array
    weights: Array

    def extrapolate(self, values: list[Array]) -> Array:
        """The weighted sum, or the minimum where the values vary too much, as at the edge of a support."""
        stack = np.array(np.broadcast_arrays(*values), dtype=float)
        is_smooth = np.ptp(stack, axis=0) < MAX_EXTRAPOLATION_RANGE
        return np.where(is_smooth, np.tensordot(self.weights, stack, 1), stack.min(axis=0))


def find_limit(
    f: Callable[[Array], Array], theta: Array, direction: Array, one_sided: bool, size: float
) -> Limit | None:
    """The rule for the limit of `f` at `theta`, or None if there is no limit or f(theta) equals it.

    `f` maps points (p, m) to values (m,), each a sum of about `size` terms.
    """
    multiples, weights = ONE_SIDED_STENCIL if one_sided else TWO_SIDED_STENCIL

    def evaluate_along_direction(direction: Array, distances: Array) -> Array:
        points = theta[:, None] + direction[:, None] * distances.ravel()
        return f(points).reshape(distances.shape)

    if one_sided:  # A maximum on the boundary gives the direction no scale.
        values = evaluate_along_direction(direction, DIRECTION_FACTORS)
        has_changed = np.abs(values - values[0]) > SCALE_CHANGE_THRESHOLD
        direction = direction * DIRECTION_FACTORS[np.argmax(has_changed)]

    value, *neighbors = evaluate_along_direction(direction, np.r_[0, STEPS[1] * multiples])
    continuity_tolerance = DISCONTINUITY_FACTOR * CONVERGENCE_RTOL * (size + abs(value))
    if np.isfinite(value) and abs(value - neighbors @ weights) < continuity_tolerance:
        return None

    estimates = evaluate_along_direction(direction, np.outer(STEPS, multiples)) @ weights
    errors = np.nan_to_num(np.abs(np.diff(estimates)), nan=np.inf, posinf=np.inf)
    tolerances = CONVERGENCE_RTOL * (size + np.abs(estimates[:-1]))
    converged = errors < tolerances
    k = np.argmax(converged) if converged.any() else errors.argmin()
    if not errors[k] < EXISTENCE_ATOL:
        return None
    if abs(value - estimates[k]) < DISCONTINUITY_FACTOR * max(errors[k], tolerances[k]):
        return None
    return Limit(np.outer(direction, STEPS[k] * multiples), weights)
