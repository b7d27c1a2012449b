"""The log-densities, written as a user would write them, and the simulated data that benchmarks share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import statnotes as sn


def compute_weibull_logpdf(x, a, b):
    z = a * np.log(x / b)
    return np.log(a / x) + z - np.exp(z)


def compute_gumbel_logpdf(x, a, b):
    z = (x - a) / b
    return -np.log(b) - z - np.exp(-z)


def compute_log_logistic_logpdf(x, a, b):
    z = a * np.log(x / b)
    return np.log(a / x) + z - 2 * np.log1p(np.exp(z))


def compute_inverse_gaussian_logpdf(x, a, b):
    return np.log(b / x**3) / 2 - b * (x - a) ** 2 / (2 * a**2 * x)


def compute_logistic_regression_logpdf(y, X, beta):
    eta = X @ beta
    return y * eta - np.logaddexp(0, eta)


class Density(NamedTuple):
    """A model with the parameters a and b, of which b is positive."""

    logpdf: Callable
    a_domain: Any
    draw_sample: Callable


DENSITIES = {
    "Weibull": Density(compute_weibull_logpdf, sn.positive, lambda rng, size: 2 * rng.weibull(1.5, size)),
    "Gumbel": Density(compute_gumbel_logpdf, sn.real, lambda rng, size: rng.gumbel(1, 2, size)),
    "log-logistic": Density(
        compute_log_logistic_logpdf, sn.positive, lambda rng, size: np.exp(rng.logistic(0.5, 0.4, size))
    ),
    "inverse Gaussian": Density(
        compute_inverse_gaussian_logpdf, sn.positive, lambda rng, size: rng.wald(2, 3, size)
    ),
}


def build_model(density):
    return sn.Model(density.logpdf, {"a": density.a_domain, "b": sn.positive})


def draw_design(rng, n, p):
    """Return an intercept and p - 1 standard normal columns."""
    return np.c_[np.ones(n), rng.normal(size=(n, p - 1))]


def draw_logistic_response(rng, eta):
    return (rng.random(len(eta)) < special.expit(eta)).astype(float)


def concatenate_estimate_and_se(fit):
    return np.concatenate([fit.estimate, fit.se], axis=-1)
