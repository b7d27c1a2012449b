"""The likelihood-ratio, Wald and score statistics. See chapter 11.

Each function collects the quantities that its formula in formulas.py takes, and returns one statistic for
each hypothesis in the batch.
"""

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array

from .hypothesis import Hypothesis

# A likelihood ratio below 0 by this many search tolerances shows that the full fit is not the maximum.
NEGATIVE_RATIO_THRESHOLD = 10


def compute_likelihood_ratio(H0: Hypothesis) -> Array:
    """w = 2 {l(theta hat) - l(theta tilde)}, from both fits."""
    loglik_hat = H0.loglik_hat
    w = formulas.likelihood_ratio_statistic(loglik_hat, H0.loglik_tilde)

    # Each maximum has the error of its search, which is negligible only at a regular maximum.
    tolerance = 2 * H0.full.objective.compute_gain_tolerance(loglik_hat)
    is_invalid = w < -NEGATIVE_RATIO_THRESHOLD * tolerance
    is_zero = w < np.where(H0.full.is_regular[H0.batch_indices], 0, tolerance)
    return np.select([is_invalid, is_zero], [np.nan, 0], w)


def compute_wald_statistic(H0: Hypothesis) -> Array:
    """W = h' V^-1 h, from the full fit alone. `Wald.compute_statistic` calls `formulas.wald_statistic`."""
    return H0.full.wald.compute_statistic(H0.target, H0.values, H0.batch_indices)


def compute_score_statistic(H0: Hypothesis) -> Array:
    """S = U' I^-1 U, from the restricted fit alone.

    S is the same in any linear coordinates: (D'U)' (D'ID)^-1 (D'U) = U' I^-1 U. So U and I stay in units of
    the finite-difference steps D, where they are most precise.
    """
    derivatives = H0.compute_derivatives()
    I = H0.compute_expected_information(derivatives) if H0.use_expected_information else derivatives.j
    return formulas.score_statistic(derivatives.U, I)
