"""The contribution of each row to a least-squares fit: the sandwich and the jackknife."""

from typing import NamedTuple

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import EPS, Array
from statnotes.core.data import Data
from statnotes.numerics.qr import Solution, compute_column_norms

from .problem import Problem

LEVERAGE_ATOL = 1e4 * EPS  # a row whose leverage is this close to 1 determines some coefficients alone
INFLUENCE_RTOL = 1e-6  # a change below this fraction of a standard error is rounding error


class WeightedRows(NamedTuple):
    """The rows of positive weight, each multiplied by the square root of its weight."""

    is_used: Array  # a mask over all rows
    Q: Array  # the design, in orthonormal coordinates
    residuals: Array  # (row, response)


def compute_weighted_rows(
    problem: Problem, solution: Solution, residuals: Array, caller: str
) -> WeightedRows:
    """Raises ValueError, which names the method `caller`, if the errors are correlated."""
    if problem.weights is None:
        raise ValueError(f"{caller}() requires independent rows, but the fit has a cov; use weights")
    is_used = problem.weights > 0
    sqrt_weights = np.sqrt(problem.weights[is_used])[:, None]
    Q = sqrt_weights * problem.multiply_design(solution.covariance_factor, solution.Q[0])[is_used]
    return WeightedRows(is_used, Q, sqrt_weights * residuals[is_used].reshape(len(Q), -1))


def compute_sandwiches(rows: WeightedRows, sigma2: Array | float, cluster_labels: Array | None) -> Array:
    """The sandwich (response, rank, rank) of Qᵀy / σ, whose model-based covariance is the identity."""
    data = Data(("A",), (rows.Q[None],))
    bread = np.eye(rows.Q.shape[1])  # QᵀQ
    standardized = np.nan_to_num(rows.residuals / np.sqrt(sigma2))
    sandwiches = []
    for residuals in standardized.T:
        scores = data.sum_independent_units(rows.Q * residuals[:, None], 0, cluster_labels)
        sandwiches.append(formulas.sandwich(bread, scores))
    return np.array(sandwiches)


def compute_deletion_changes(rows: WeightedRows, solution: Solution) -> Array:
    """The change (row, coefficient, response) in β when each row is left out: -(AᵀA)⁻¹aᵢeᵢ / (1 - hᵢ).

    It is NaN for a coefficient that is not estimable without the row.
    """
    factor = solution.covariance_factor
    one_minus_leverage = 1 - np.einsum("ij,ij->i", rows.Q, rows.Q)[:, None]
    influence = rows.Q @ factor.T

    has_unit_leverage = one_minus_leverage[:, 0] < LEVERAGE_ATOL
    is_affected = np.abs(influence[has_unit_leverage]) > INFLUENCE_RTOL * compute_column_norms(factor.T)
    influence[has_unit_leverage] = np.where(is_affected, np.nan, 0)
    one_minus_leverage[has_unit_leverage] = 1
    return -influence[:, :, None] * (rows.residuals / one_minus_leverage)[:, None, :]
