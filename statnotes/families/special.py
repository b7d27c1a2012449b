"""Special functions, in forms that avoid cancellation for very large counts and shapes.

The textbook Poisson log-probability of a count of 1e10 is a difference of numbers near 2e11, so it has five
correct decimals. Loader (2000, Fast and accurate computation of binomial probabilities) splits it into the
saturated log-probability and half the deviance, each of moderate size. The other families reuse those two.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import Array

LOG_ROOT_2PI = np.log(2 * np.pi) / 2
STIRLING_THRESHOLD = 30  # From here, three terms of Stirling's series are accurate to rounding.
RISING_FACTORIAL_THRESHOLD = 1e3  # From here, a difference of log-gammas is less accurate than the series.


def compute_trigamma(x: Any) -> Array:
    return scipy.special.zeta(2, x)


def compute_xlogy(x: Any, y: Any) -> Array:
    """x log y, with 0 log 0 = 0."""
    return x * np.log(np.where(x == 0, 1, y))


def compute_xlog1m(x: Any, p: Any) -> Array:
    """x log(1 - p), with 0 log 0 = 0."""
    return x * np.log1p(-np.where(x == 0, 0, p))


def compute_saturated_logpmf(x: Any) -> Array:
    """x log x - x - log x!, the Poisson log-probability of x when the mean is x."""
    small = np.minimum(x, STIRLING_THRESHOLD)
    direct = compute_xlogy(small, small) - small - scipy.special.gammaln(small + 1)
    if np.all(x < STIRLING_THRESHOLD):
        return direct
    large = np.maximum(x, STIRLING_THRESHOLD)
    t = 1 / large
    series = -LOG_ROOT_2PI - np.log(large) / 2 - t * (1 / 12 - t * t * (1 / 360 - t * t / 1260))
    return np.where(x < STIRLING_THRESHOLD, direct, series)


@np.errstate(all="ignore")
def compute_half_deviance(x: Any, mean: Any) -> Array:
    """x log(x / mean) - x + mean: the saturated Poisson log-probability of x, minus that at `mean`."""
    ratio = np.divide(mean, x)
    return np.where(x == 0, mean, x * (ratio - 1 - np.log(ratio)))


def compute_log_binomial(x: Any, y: Any, p: Any, q: Any) -> Array:
    """The log-probability of x successes and y failures, where q = 1 - p. x and y need not be integers."""
    n = x + y
    saturated = compute_saturated_logpmf(x) + compute_saturated_logpmf(y) - compute_saturated_logpmf(n)
    return saturated - compute_half_deviance(x, n * p) - compute_half_deviance(y, n * q)


def compute_log_rising_factorial(r: Array, x: Array | float) -> Array:
    """log {Gamma(r + x) / (Gamma(r) r^x)}. For large r, Stirling's series avoids the cancellation."""
    direct = scipy.special.gammaln(r + x) - scipy.special.gammaln(r) - x * np.log(r)
    series = (r + x - 0.5) * np.log1p(x / r) - x - x / (12 * r * (r + x))
    return np.where(r < RISING_FACTORIAL_THRESHOLD, direct, np.where(r < np.inf, series, 0))


def build_tail_functions(scipy_name: str, to_scipy_arguments: Callable[..., tuple]) -> dict[str, Any]:
    """A family's `cdf` and `survival` arguments, from the distribution `scipy_name` of scipy.stats."""

    def wrap_method(method_name: str) -> Callable:
        def compute_tail(x: Array, *covariates: Array, **theta: Any) -> Array:
            distribution = getattr(scipy.stats, scipy_name)
            return getattr(distribution, method_name)(x, *to_scipy_arguments(*covariates, **theta))

        return compute_tail

    return {"cdf": wrap_method("cdf"), "survival": wrap_method("sf")}
