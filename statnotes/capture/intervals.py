"""Likelihood intervals for the population size, from one log-linear model or a weighted set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from statnotes.core.arrays import Array

from .poisson import PoissonModels

MIN_UNSEEN = 1e-4  # A lower limit for the number unseen below this is zero.
MAX_LOG_EXCESS = 15  # An upper limit this far beyond log(seen^2), on the log scale, is infinite.
MIN_TAIL_AREA = 1e-16  # Keeps the normal score finite.
INITIAL_STEP_SE = 2.5  # The first bracketing step, in standard errors of t,
MAX_INITIAL_STEP = 1  # up to this.
MAX_STEP = 3  # for the later steps, which double
ROOT_RTOL = 1e-5  # relative to the standard error of t


@dataclass(frozen=True, kw_only=True)
class WeightedFits:
    """Fitted models of one table of `counts`. Every other array has the models on its first axis."""

    counts: Array
    designs: Array
    deviance: Array
    unseen: Array
    se: Array
    weights: Array


def find_tail_area_limits(fits: WeightedFits, level: float, *, is_predictive: bool) -> tuple[float, float]:
    """Solve sum_k w_k Phi(r_k) = (1 -+ level)/2, where r_k is model k's signed root of the deviance.

    The unknown is t, the log of the number unseen, so no limit can be below the number seen. Raises
    FloatingPointError if a fit fails during the search.
    """
    seen = fits.counts.sum()
    compute_normal_score = _build_normal_score(fits, is_predictive=is_predictive)

    # Start at the estimate of the regular model with the largest weight.
    best = np.argmax(fits.weights * (fits.se > 0))
    start = 0.0
    scale = 1.0
    if fits.se[best] > 0:
        start = np.log(fits.unseen[best])
        scale = fits.se[best] / fits.unseen[best]
    max_t = max(start, 2 * np.log(seen)) + MAX_LOG_EXCESS

    def find_limit(z: float) -> float:
        return seen + np.exp(
            _solve_increasing_function(lambda t: compute_normal_score(t) - z, start, scale, max_t)
        )

    # A model that cannot bound N keeps half of its weight beyond every limit.
    z = -scipy.special.ndtri((1 - level) / 2)
    unbounded_below_weight = fits.weights @ ~(fits.unseen > 0)
    unbounded_above_weight = fits.weights @ ~(fits.unseen < np.inf)
    low = seen if unbounded_below_weight >= 1 - level else find_limit(-z)
    high = np.inf if unbounded_above_weight >= 1 - level else find_limit(z)
    return low, high


def _build_normal_score(fits: WeightedFits, *, is_predictive: bool) -> Callable[[float], float]:
    """The function from t to Phi^-1 of the weighted tail area. Each new t refits every model."""
    y = fits.counts
    # Either exp(t) is the count in the missing cell of the table, or t is the intercept, held fixed.
    if is_predictive:
        models = PoissonModels(fits.designs, np.r_[False, y == 0])
    else:
        models = PoissonModels(fits.designs[:, 1:, 1:], y == 0)

    @cache
    def compute_normal_score(t: float) -> float:
        refit = models.fit_counts(np.r_[np.exp(t), y]) if is_predictive else models.fit_counts(y, offset=t)
        if np.isnan(refit.deviance + fits.deviance + fits.weights).any():
            raise FloatingPointError(f"a log-linear fit did not converge at log(unseen) = {t:g}")
        sign = np.nan_to_num(np.sign(np.exp(t) - fits.unseen))
        signed_roots = sign * np.sqrt(np.maximum(refit.deviance - fits.deviance, 0))
        tail_area = fits.weights @ scipy.special.ndtr(signed_roots)
        return scipy.special.ndtri(np.clip(tail_area, MIN_TAIL_AREA, 1 - MIN_TAIL_AREA))

    return compute_normal_score


def _solve_increasing_function(
    function: Callable[[float], float], start: float, scale: float, max_t: float
) -> float:
    """The root t of an increasing function; -inf if it is below log(MIN_UNSEEN), and inf if above `max_t`."""
    # scipy.optimize.elementwise needs more refits for these scalar problems, and is about 30% slower.
    t = start
    step = np.copysign(min(INITIAL_STEP_SE * scale, MAX_INITIAL_STEP), -function(start))
    while function(t + step) * step < 0:
        t += step
        step = np.clip(2 * step, -MAX_STEP, MAX_STEP)
        if t < np.log(MIN_UNSEEN) and step < 0:
            return -np.inf
        if t > max_t:
            return np.inf
    return scipy.optimize.brentq(function, t, t + step, xtol=ROOT_RTOL * min(scale, 1))
