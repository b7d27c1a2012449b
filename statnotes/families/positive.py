"""Families for positive measurements, and for proportions."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import positive, real, unit

from .family import Family, Support
from .location_scale import compute_normal_loglik, normal
from .special import (
    build_tail_functions,
    compute_half_deviance,
    compute_log_binomial,
    compute_saturated_logpmf,
    compute_trigamma,
)

CANCELLATION_THRESHOLD = 1e-4  # A smaller difference of two logarithms has lost too much precision.
POSITIVE = Support("positive", lambda x: x > 0)
NONNEGATIVE = Support("at least 0", lambda x: x >= 0)
PROPORTION = Support("strictly between 0 and 1", lambda x: (x > 0) & (x < 1))


def _compute_lognormal_loglik(n: int, mean_log: Array, variance: Array, mu: Array, sigma: Array) -> Array:
    return compute_normal_loglik(n, mean_log, variance, mu, sigma) - n * mean_log


lognormal = Family(
    lambda x, mu, sigma: normal.logpdf(np.log(x), mu, sigma) - np.log(x),
    {"mu": real, "sigma": positive},
    sample=lambda rng, n, mu, sigma: rng.lognormal(mu, sigma, n),
    information=lambda mu, sigma: [[1 / sigma**2, 0], [0, 2 / sigma**2]],
    support=POSITIVE,
    statistics=lambda x: {"mean log": np.log(x).mean(-1), "variance of log": np.log(x).var(-1)},
    total=_compute_lognormal_loglik,
    guess=lambda n, mean_log, variance: [mean_log, np.sqrt(variance)],
    on="mu",
    **build_tail_functions("lognorm", lambda mu, sigma: (sigma, 0, np.exp(mu))),
)

_exponential_by_mean = Family(
    lambda x, mean: -np.log(mean) - x / mean,
    {"mean": positive},
    sample=lambda rng, n, mean: rng.exponential(mean, n),
    information=lambda mean: 1 / mean**2,
    support=NONNEGATIVE,
    **build_tail_functions("expon", lambda mean: (0, mean)),
)
exponential = Family(
    lambda x, rate: np.log(rate) - rate * x,
    {"rate": positive},
    sample=lambda rng, n, rate: rng.exponential(1 / rate, n),
    information=lambda rate: 1 / rate**2,
    support=NONNEGATIVE,
    statistics=lambda x: {"sum": x.sum(-1)},
    total=lambda n, sum_x, rate: n * np.log(rate) - rate * sum_x,
    guess=lambda n, sum_x: [n / sum_x],
    by_mean=_exponential_by_mean,
    **build_tail_functions("expon", lambda rate: (0, 1 / rate)),
)


def _compute_mean_and_jensen_gap(x: Array) -> tuple[Array, Array]:
    """mean(x), and the Jensen gap log(mean(x)) - mean(log(x))."""
    mean = x.mean(-1)
    gap = np.log(mean) - np.log(x).mean(-1)
    is_imprecise = gap < CANCELLATION_THRESHOLD
    if np.any(is_imprecise):
        precise_gap = compute_half_deviance(1, x / mean[..., None]).mean(-1)
        is_varying = np.ptp(x, axis=-1) > 0
        gap = np.where(is_imprecise, precise_gap, gap) * is_varying
    return mean, gap


def _compute_gamma_logpdf(x: Array, shape: Array, rate: Array) -> Array:
    """The density is shape / x times the Poisson probability of `shape` events by the time x."""
    ratio = rate / shape * x
    return compute_saturated_logpmf(shape) + np.log(shape) - np.log(x) - shape * (ratio - 1 - np.log(ratio))


def _compute_gamma_loglik(n: int, mean: Array, gap: Array, shape: Array, rate: Array) -> Array:
    return n * (_compute_gamma_logpdf(mean, shape, rate) - (shape - 1) * gap)


def _approximate_gamma_mle(n: int, mean: Array, gap: Array) -> list[Array]:
    """Solve the likelihood equations with digamma(k) = log k - 1 / 2k - 1 / 12k^2."""
    shape = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)
    return [shape, shape / mean]


_gamma_by_mean = Family(
    lambda x, mean, shape: _compute_gamma_logpdf(x, shape, shape / mean),
    {"mean": positive, "shape": positive},
    sample=lambda rng, n, mean, shape: rng.gamma(shape, mean / shape, n),
    information=lambda mean, shape: [[shape / mean**2, 0], [0, compute_trigamma(shape) - 1 / shape]],
    support=POSITIVE,
    **build_tail_functions("gamma", lambda mean, shape: (shape, 0, mean / shape)),
)
gamma = Family(
    _compute_gamma_logpdf,
    {"shape": positive, "rate": positive},
    sample=lambda rng, n, shape, rate: rng.gamma(shape, 1 / rate, n),
    information=lambda shape, rate: [[compute_trigamma(shape), -1 / rate], [-1 / rate, shape / rate**2]],
    support=POSITIVE,
    statistics=lambda x: {"sum of logs": np.log(x).sum(-1), "sum": x.sum(-1)},
    summaries=_compute_mean_and_jensen_gap,
    total=_compute_gamma_loglik,
    guess=_approximate_gamma_mle,
    on="mean",
    by_mean=_gamma_by_mean,
    **build_tail_functions("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
)


def _compute_beta_logpdf(x: Array, a: Array, b: Array) -> Array:
    return compute_log_binomial(a, b, x, 1 - x) - np.log(1 / a + 1 / b) - np.log(x) - np.log1p(-x)


def _compute_beta_statistics(x: Array) -> tuple[Array, Array, Array]:
    """The mean, and the Jensen gaps of x and of 1 - x."""
    mean, gap = _compute_mean_and_jensen_gap(x)
    _, complement_gap = _compute_mean_and_jensen_gap(1 - x)
    return mean, gap, complement_gap


def _compute_beta_loglik(n: int, mean: Array, gap: Array, complement_gap: Array, a: Array, b: Array) -> Array:
    return n * (_compute_beta_logpdf(mean, a, b) - (a - 1) * gap - (b - 1) * complement_gap)


def _compute_beta_information(a: Array, b: Array) -> list[list[Array]]:
    I_ab = -compute_trigamma(a + b)
    return [[compute_trigamma(a) + I_ab, I_ab], [I_ab, compute_trigamma(b) + I_ab]]


def _compute_beta_information_by_mean(mean: Array, precision: Array) -> list[list[Array]]:
    trigamma_a = compute_trigamma(mean * precision)
    trigamma_b = compute_trigamma((1 - mean) * precision)
    I_mean = precision**2 * (trigamma_a + trigamma_b)
    I_precision = mean**2 * trigamma_a + (1 - mean) ** 2 * trigamma_b - compute_trigamma(precision)
    I_mean_precision = precision * (mean * trigamma_a - (1 - mean) * trigamma_b)
    return [[I_mean, I_mean_precision], [I_mean_precision, I_precision]]


_beta_by_mean = Family(
    lambda x, mean, precision: _compute_beta_logpdf(x, mean * precision, (1 - mean) * precision),
    {"mean": unit, "precision": positive},
    sample=lambda rng, n, mean, precision: rng.beta(mean * precision, (1 - mean) * precision, n),
    information=_compute_beta_information_by_mean,
    support=PROPORTION,
    **build_tail_functions("beta", lambda mean, precision: (mean * precision, (1 - mean) * precision)),
)
beta = Family(
    _compute_beta_logpdf,
    {"a": positive, "b": positive},
    sample=lambda rng, n, a, b: rng.beta(a, b, n),
    information=_compute_beta_information,
    support=PROPORTION,
    statistics=lambda x: {"sum of log x": np.log(x).sum(-1), "sum of log (1 - x)": np.log1p(-x).sum(-1)},
    summaries=_compute_beta_statistics,
    total=_compute_beta_loglik,
    on="mean",
    by_mean=_beta_by_mean,
    **build_tail_functions("beta", lambda a, b: (a, b)),
)


def _compute_weibull_logpdf(x: Array, shape: Array, scale: Array) -> Array:
    z = shape * (np.log(x) - np.log(scale))
    return np.log(shape) - np.log(x) + z - np.exp(z)


def _compute_weibull_information(shape: Array, scale: Array) -> list[list[Array]]:
    I_shape = (np.pi**2 / 6 + (1 - np.euler_gamma) ** 2) / shape**2
    I_shape_scale = (np.euler_gamma - 1) / scale
    return [[I_shape, I_shape_scale], [I_shape_scale, (shape / scale) ** 2]]


weibull = Family(
    _compute_weibull_logpdf,
    {"shape": positive, "scale": positive},
    sample=lambda rng, n, shape, scale: scale * rng.weibull(shape, n),
    information=_compute_weibull_information,
    support=POSITIVE,
    on="scale",
    **build_tail_functions("weibull_min", lambda shape, scale: (shape, 0, scale)),
)
