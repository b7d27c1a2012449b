"""Quantile residuals: each observation's fitted cumulative probability, on the normal scale."""

import numpy as np
import scipy

from statnotes.core.arrays import EPS, Array
from statnotes.core.status import NOT_CONVERGED
from statnotes.likelihood.mle import MLE

from .fitted import build_fitted_distribution, get_regression

# The smallest tail probabilities that floating point resolves: computed directly, and as 1 - F.
MIN_TAIL_PROBABILITY = np.finfo(float).tiny
MIN_COMPLEMENT_PROBABILITY = EPS / 2


def compute_quantile_residuals(mle: MLE, rng: np.random.Generator) -> Array:
    """Return Phi^-1(U), with U uniform between F(y-) and F(y) (Dunn and Smyth, 1996). See chapter 24."""
    distribution = build_fitted_distribution(mle, mle.data.expand_weights())
    if mle.status[0] == NOT_CONVERGED or not np.isfinite(mle.loglik[0]):
        return np.full(mle.likelihood.n, np.nan)
    F_before, F, S_before, S = (tail[0, 0] for tail in distribution.compute_tail_probabilities())
    fraction = rng.random(len(F))
    lower_tail = F_before + fraction * (F - F_before)
    upper_tail = S_before + fraction * (S - S_before)

    min_upper_tail = (
        MIN_TAIL_PROBABILITY if distribution.specification.survival else MIN_COMPLEMENT_PROBABILITY
    )
    from_lower_tail = scipy.special.ndtri(np.maximum(lower_tail, MIN_TAIL_PROBABILITY))
    from_upper_tail = -scipy.special.ndtri(np.maximum(upper_tail, min_upper_tail))
    return np.where(lower_tail < 0.5, from_lower_tail, from_upper_tail)


@np.errstate(all="ignore")
def compute_fitted_values(mle: MLE) -> tuple[Array, str]:
    """Return the values to plot the residuals against, and their axis label."""
    regression = get_regression(mle)
    if regression is None:
        return np.arange(1, mle.likelihood.n + 1), "observation"
    data = mle.data.expand_weights()
    parameters = regression.compute_row_parameters(mle.finite_theta[:, 0], data)
    name = regression.main.parameter
    return parameters[name], f"fitted {name}"
