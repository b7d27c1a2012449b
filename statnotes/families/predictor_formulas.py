"""The Bernoulli, binomial and Poisson log-probabilities as functions of a regression's linear predictor eta.

p rounds to 1 long before log(1 - p) loses precision, so these formulas never form p.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.regression.model import PredictorFormulas

from .special import compute_saturated_logpmf

EXPM1_COUNT_THRESHOLD = 100  # Up to this count, exp(d) - 1 is precise enough, and twice as fast as expm1(d).
LOG1P_ODDS_THRESHOLD = 1e-6  # Above these odds, log(1 + odds) is precise enough, and faster than log1p.
MIN_LOG_PROBABILITY = -1e300  # Finite, so that a count of 0 times it is 0.


class PreparedCounts(NamedTuple):
    """The arrays in a Poisson log-probability that depend on the counts alone."""

    x: Array
    m: Array  # max(x, 1), the point of expansion
    log_m: Array
    constant: Array


def prepare_counts(x: Array) -> PreparedCounts:
    m = np.maximum(x, 1)
    max_count = m.max()
    if max_count < x.size:  # A lookup table needs fewer log-gammas.
        lookup_table = compute_saturated_logpmf(np.arange(max_count + 1))
        saturated = lookup_table[np.maximum(x, 0).astype(int)]
    else:
        saturated = compute_saturated_logpmf(x)
    return PreparedCounts(x, m, np.log(m), saturated - (x == 0))


def compute_poisson_logpmf(x: Array, m: Array, log_m: Array, constant: Array, eta: Array) -> Array:
    """x eta - exp(eta) - log x!, expanded about log m. The first four arguments are `PreparedCounts`."""
    d = eta - log_m
    return x * d - m * (np.expm1(d) if m.max() > EXPM1_COUNT_THRESHOLD else np.exp(d) - 1) + constant


def _differentiate_poisson(
    x: Array, m: Array, log_m: Array, constant: Array, eta: Array
) -> tuple[Array, Array]:
    """u = x - mean and W = mean."""
    mean = np.exp(eta)
    return x - mean, mean


def _invert_logit(eta: Array) -> tuple[Array, Array]:
    """log p and log(1 - p), as for the next two links."""
    return scipy.special.log_expit(eta), scipy.special.log_expit(-eta)


def _invert_probit(eta: Array) -> tuple[Array, Array]:
    return scipy.special.log_ndtr(eta), scipy.special.log_ndtr(-eta)


def _invert_cloglog(eta: Array) -> tuple[Array, Array]:
    log_q = -np.exp(eta)
    return np.log(-np.expm1(log_q)), log_q


def _compute_logistic_logpmf(sign: Array, eta: Array) -> Array:
    """`sign` is 1 - 2 x, so that `odds` are those against the observed outcome."""
    odds = np.exp(sign * eta)
    return -np.log(1 + odds) if odds.min() > LOG1P_ODDS_THRESHOLD else -np.log1p(odds)


def _differentiate_logistic(sign: Array, eta: Array) -> tuple[Array, Array]:
    """u = x - p and W = p (1 - p)."""
    odds = np.exp(sign * eta)
    probability = 1 / (1 + odds)  # of the observed outcome
    complement = odds * probability
    return -sign * complement, probability * complement


def _prepare_binomial(x: Array, trials: Array) -> tuple[Array, ...]:
    log_trials = np.log(np.maximum(trials, 1))
    successes = prepare_counts(x)
    failures = prepare_counts(trials - x)
    return log_trials, trials > 0, compute_saturated_logpmf(trials), *successes, *failures


def _build_binomial_formulas(invert_link: Callable[[Array], tuple[Array, Array]]) -> PredictorFormulas:
    """Successes and failures are independent Poisson counts, conditioned on their total."""
    field_count = len(PreparedCounts._fields)

    def compute_logpmf(log_trials: Array, has_trials: Array, total_logpmf: Array, *arrays: Array) -> Array:
        *counts, eta = arrays
        log_p, log_q = invert_link(eta)
        successes = [*counts[:field_count], log_trials + np.maximum(log_p, MIN_LOG_PROBABILITY)]
        failures = [*counts[field_count:], log_trials + np.maximum(log_q, MIN_LOG_PROBABILITY)]
        joint_logpmf = compute_poisson_logpmf(*successes) + compute_poisson_logpmf(*failures)
        return has_trials * (joint_logpmf - total_logpmf)

    return PredictorFormulas(_prepare_binomial, compute_logpmf)


BERNOULLI_FORMULAS = frozendict(
    logit=PredictorFormulas(lambda x: (1 - 2 * x,), _compute_logistic_logpmf, _differentiate_logistic),
    probit=PredictorFormulas(lambda x: (2 * x - 1,), lambda sign, eta: scipy.special.log_ndtr(sign * eta)),
    cloglog=PredictorFormulas(
        lambda x: (x == 1,), lambda is_success, eta: np.where(is_success, *_invert_cloglog(eta))
    ),
)
BINOMIAL_FORMULAS = frozendict(
    logit=_build_binomial_formulas(_invert_logit),
    probit=_build_binomial_formulas(_invert_probit),
    cloglog=_build_binomial_formulas(_invert_cloglog),
)
POISSON_FORMULAS = frozendict(
    log=PredictorFormulas(prepare_counts, compute_poisson_logpmf, _differentiate_poisson)
)
