"""Which functions of the coefficients a rank-deficient design determines."""

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.evaluation.targets import Target
from statnotes.numerics.qr import Solution

from .inputs import format_combination

# A target is estimable if its change along the null space is below these fractions of:
CHANGE_RTOL = 1e-6  # its change over one standard error
VALUE_RTOL = 1e4 * EPS  # its value


def compute_estimable_loadings(solution: Solution, C: Array, names: tuple[str, ...]) -> Array:
    """`Solution.compute_loadings`, but raises ValueError if a row of C is not estimable."""
    loadings = solution.compute_loadings(C)
    if np.isnan(loadings).any():
        combination = format_combination(C[np.isnan(loadings[:, 0])][0], names)
        raise ValueError(f"{combination} is not estimable: it is no combination of the rows of A (chapter 6)")
    return loadings


def is_estimable(solution: Solution, sigma2: Array | float, target: Target) -> Array:
    """Whether each entry of the target (r, response) is constant along the null space of the design."""
    beta = solution.beta[:, None]
    if target.names:
        loadings = solution.compute_loadings(target.evaluate(np.eye(len(beta))))
        return (~np.isnan(loadings[:, :1])).repeat(beta.shape[2], axis=1)

    value = target.evaluate(beta)
    sigma = np.sqrt(np.where(sigma2 > 0, sigma2, 1)).ravel()

    def measure_change(directions: Array) -> Array:
        steps = np.multiply.outer(solution.free_basis @ directions, sigma)
        return np.abs(target.evaluate(beta + steps) - value)

    null_change = measure_change(solution.null_basis).max(axis=1)
    typical_change = np.nan_to_num(measure_change(solution.inverse_factor)).max(axis=1, initial=0)
    return null_change <= CHANGE_RTOL * typical_change + VALUE_RTOL * np.abs(value[:, 0])
