"""Families for counts."""

from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import EPS, Array
from statnotes.core.domains import positive, unit

from .family import Family, Support
from .predictor_formulas import (
    BERNOULLI_FORMULAS,
    BINOMIAL_FORMULAS,
    POISSON_FORMULAS,
    compute_poisson_logpmf,
    prepare_counts,
)
from .special import (
    build_tail_functions,
    compute_half_deviance,
    compute_log_binomial,
    compute_saturated_logpmf,
    compute_xlog1m,
    compute_xlogy,
)

MAX_INFORMATION_TERMS = 10**7  # rows times trials, in the beta-binomial's exact information
TAYLOR_THRESHOLD = 1e-4  # Below this y, -log(1 - y) - y suffers cancellation.
MIN_POSITIVE = 1e-300  # Replaces a zero that must be positive.


def _is_count(x: Array) -> Array:
    return (x >= 0) & (x == np.floor(x))


COUNTS = Support("a whole number of at least 0", _is_count)
SUCCESSES = Support("a whole number from 0 to trials", lambda x, trials: _is_count(x) & _is_count(trials - x))

bernoulli = Family(
    lambda x, p: compute_xlogy(x, p) + compute_xlog1m(1 - x, p),
    {"p": unit},
    sample=lambda rng, n, p: rng.binomial(1, p, n),
    information=lambda p: 1 / (p * (1 - p)),
    support=Support("0 or 1", lambda x: (x == 0) | (x == 1)),
    statistics=lambda x: {"sum": x.sum(-1)},
    total=lambda n, sum_x, p: compute_xlogy(sum_x, p) + compute_xlog1m(n - sum_x, p),
    guess=lambda n, sum_x: [sum_x / n],
    shortcuts=BERNOULLI_FORMULAS,
    **build_tail_functions("bernoulli", lambda p: (p,)),
)


def _compute_binomial_logpmf(x: Array, trials: Array, p: Array) -> Array:
    return compute_log_binomial(x, trials - x, p, 1 - p)


def _compute_binomial_relative_loglik(n: int, successes: Array, failures: Array, p: Array) -> Array:
    """The log-likelihood minus its maximum."""
    trials = successes + failures
    return -compute_half_deviance(successes, trials * p) - compute_half_deviance(failures, trials * (1 - p))


def _compute_binomial_logpmf_at_mle(x: Array, trials: Array) -> Array:
    x, trials = np.broadcast_arrays(x, trials)
    p = x.sum(-1, keepdims=True) / np.maximum(trials.sum(-1, keepdims=True), 1)
    return _compute_binomial_logpmf(x, trials, p)


binomial = Family(
    _compute_binomial_logpmf,
    {"p": unit},
    sample=lambda rng, n, trials, p: (rng.binomial(trials.astype(int), p, n), np.broadcast_to(trials, n)),
    information=lambda trials, p: trials.sum(-1) / (p * (1 - p)),
    support=SUCCESSES,
    statistics=lambda x, trials: {"successes": x.sum(-1), "failures": (trials - x).sum(-1)},
    total=_compute_binomial_relative_loglik,
    constant=_compute_binomial_logpmf_at_mle,
    guess=lambda n, successes, failures: [successes / (successes + failures)],
    shortcuts=BINOMIAL_FORMULAS,
    **build_tail_functions("binom", lambda trials, p: (trials, p)),
)


def _compute_poisson_logpmf_at_mle(x: Array) -> Array:
    log_mean = np.log(x.mean(-1, keepdims=True) + MIN_POSITIVE)
    return compute_poisson_logpmf(*prepare_counts(x), log_mean)


poisson = Family(
    lambda x, mean: compute_saturated_logpmf(x) - compute_half_deviance(x, mean),
    {"mean": positive},
    sample=lambda rng, n, mean: rng.poisson(mean, n),
    information=lambda mean: 1 / mean,
    support=COUNTS,
    statistics=lambda x: {"sum": x.sum(-1)},
    total=lambda n, sum_x, mean: -compute_half_deviance(sum_x, n * mean),
    constant=_compute_poisson_logpmf_at_mle,
    guess=lambda n, sum_x: [sum_x / n],
    shortcuts=POISSON_FORMULAS,
    **build_tail_functions("poisson", lambda mean: (mean,)),
)


def _build_geometric_family(minimum: int) -> Family:
    """The geometric family on `minimum`, `minimum` + 1, ..."""
    return Family(
        lambda x, p: np.log(p) + compute_xlog1m(x - minimum, p),
        {"p": unit},
        sample=lambda rng, n, p: rng.geometric(p, n) - 1 + minimum,
        information=lambda p: 1 / (p**2 * (1 - p)),
        support=Support(f"a whole number of at least {minimum}", lambda x: _is_count(x - minimum)),
        statistics=lambda x: {"sum": x.sum(-1)},
        total=lambda n, sum_x, p: n * np.log(p) + compute_xlog1m(sum_x - n * minimum, p),
        guess=lambda n, sum_x: [n / (sum_x + n * (1 - minimum))],
        **build_tail_functions("geom", lambda p: (p, minimum - 1)),
    )


geometric = _build_geometric_family(minimum=1)
geometric_failures = _build_geometric_family(minimum=0)


@np.errstate(all="ignore")
def _compute_negative_binomial_logpmf(x: Array, mean: Array, alpha: Array) -> Array:
    """The mass is r / (x + r) times the binomial probability of r successes and x failures; r = 1 / alpha."""
    r = np.divide(1, alpha)
    ratio = (1 + alpha * x) / (1 + alpha * mean)
    poisson_term = compute_saturated_logpmf(x) - compute_half_deviance(x, mean * ratio)
    dispersion_term = (
        compute_saturated_logpmf(r)
        - compute_saturated_logpmf(x + r)
        - np.log1p(alpha * x)
        - r * (ratio - 1 - np.log(ratio))
    )
    return poisson_term + np.where(r < np.inf, dispersion_term, 0)


def _convert_to_nbinom_arguments(mean: Array, alpha: Array) -> tuple[Array, Array]:
    """The n and p of scipy.stats.nbinom."""
    # Below this alpha, the rounding error of 1 - p exceeds the difference from the Poisson limit.
    min_alpha = np.sqrt(EPS) / np.maximum(mean, 1e-200)
    alpha = np.maximum(alpha, min_alpha)
    return 1 / alpha, 1 / (1 + alpha * mean)


def _compute_negative_binomial_information(mean: Array, alpha: Array) -> list[list[Any]]:
    """The information on r = 1 / alpha is the sum over j >= 2 of B(j, r) q^j / j, with q = mean / (mean + r).

    Writing the beta function B as an integral over u = 1 - exp(-alpha s) sums the series. The integral is
    computed by the trapezoidal rule in log s.
    """
    step = 0.3
    s = np.exp(np.arange(-25, 4, step))
    weights = np.exp(-s) * s * step
    dispersion = 1 + alpha * mean
    u_over_alpha = s * scipy.special.exprel(-np.multiply.outer(alpha, s))
    y = np.expand_dims(alpha**2 * mean / dispersion, -1) * u_over_alpha  # q u
    clipped = np.clip(y, TAYLOR_THRESHOLD, 1 - 1e-16)
    closed_form = (-np.log1p(-clipped) - clipped) / clipped**2
    series = np.where(y < TAYLOR_THRESHOLD, 1 / 2 + y / 3 + y**2 / 4, closed_form)
    I_alpha = (mean / dispersion) ** 2 * ((u_over_alpha * series) @ weights)
    return [[1 / (mean * dispersion), 0], [0, I_alpha]]


def _sample_negative_binomial(rng: np.random.Generator, n: Any, mean: Array, alpha: Array) -> Array:
    poisson_mean = rng.gamma(1 / alpha, alpha * mean, n) if np.all(alpha) else mean
    return rng.poisson(poisson_mean, n)


negative_binomial = Family(
    _compute_negative_binomial_logpmf,
    {"mean": positive, "alpha": positive},
    sample=_sample_negative_binomial,
    information=_compute_negative_binomial_information,
    support=COUNTS,
    on="mean",
    **build_tail_functions("nbinom", _convert_to_nbinom_arguments),
)


@np.errstate(all="ignore")
def _compute_beta_binomial_logpmf(x: Array, trials: Array, p: Array, rho: Array) -> Array:
    """The mass is likelihood times prior over posterior, at the posterior mean of the success probability."""
    precision = np.divide(1 - np.minimum(rho, 1 - EPS), rho)
    a = precision * p
    b = precision * (1 - p)
    failures = trials - x
    mean = (a + x) / (precision + trials)
    complement = (b + failures) / (precision + trials)
    log_prior_over_posterior = (
        compute_log_binomial(a, b, mean, complement)
        - compute_log_binomial(a + x, b + failures, mean, complement)
        + np.log(p / mean * (1 - p) / complement)
        - np.log1p(trials / precision)
    )
    mixture_logpmf = compute_log_binomial(x, failures, mean, complement) + log_prior_over_posterior
    is_mixture = (precision < np.inf) & (p > 0) & (p < 1)
    return np.where(is_mixture, mixture_logpmf, _compute_binomial_logpmf(x, trials, p))


def _compute_beta_binomial_cdf(x: Array, trials: Array, p: Array, rho: Array) -> Array:
    total = np.zeros(np.broadcast(x, trials, p, rho).shape)
    last = np.minimum(x, trials)
    for k in range(int(np.max(last)) + 1):
        mass = np.exp(_compute_beta_binomial_logpmf(np.minimum(k, trials), trials, p, rho))
        total += np.where(k <= last, mass, 0)
    return total


def _compute_beta_binomial_information(trials: Array, p: Array, rho: Array) -> list[list[Any]]:
    """With t = rho / (1 - rho), the log-probability is a constant plus sums over j = 0, 1, ...

    They are of log(p + j t) for j < x, of log(1 - p + j t) for j < trials - x, and of -log(1 + j t) for
    j < trials. So each term of the information is weighted by the probability that it occurs.
    """
    if trials.size * trials.max() > MAX_INFORMATION_TERMS:
        raise ValueError('there are too many trials for the expected information: use information="observed"')
    j = np.arange(trials.max() + 1)
    n = trials[..., None]
    p = np.asarray(p)[..., None, None]
    rho = np.asarray(rho)[..., None, None]
    t = rho / (1 - rho)
    djt_drho = j / (1 - rho) ** 2

    def compute_terms(probability: Array) -> Array:
        mass = np.exp(_compute_beta_binomial_logpmf(np.minimum(j, n), n, probability, rho)) * (j <= n)
        survival = mass[..., ::-1].cumsum(-1)[..., ::-1] - mass
        return survival / (probability + j * t) ** 2

    success_terms = compute_terms(p)
    failure_terms = compute_terms(1 - p)
    trial_terms = (j < n) / (1 + j * t) ** 2
    I_p = (success_terms + failure_terms).sum((-1, -2))
    I_p_rho = ((success_terms - failure_terms) * djt_drho).sum((-1, -2))
    I_rho = ((success_terms + failure_terms - trial_terms) * djt_drho**2).sum((-1, -2))
    return [[I_p, I_p_rho], [I_p_rho, I_rho]]


def _sample_beta_binomial(
    rng: np.random.Generator, n: Any, trials: Array, p: Array, rho: Array
) -> tuple[Array, Array]:
    precision = 1 / np.clip(rho, EPS, 1 - EPS) - 1
    a = np.maximum(precision * p, MIN_POSITIVE)
    b = np.maximum(precision * (1 - p), MIN_POSITIVE)
    return rng.binomial(trials.astype(int), rng.beta(a, b, n)), np.broadcast_to(trials, n)


beta_binomial = Family(
    _compute_beta_binomial_logpmf,
    {"p": unit, "rho": unit},
    sample=_sample_beta_binomial,
    information=_compute_beta_binomial_information,
    support=SUCCESSES,
    on="p",
    cdf=_compute_beta_binomial_cdf,
    survival=lambda x, trials, p, rho: _compute_beta_binomial_cdf(trials - x - 1, trials, 1 - p, rho),
)
