"""The audit's models, each with the implementations of its log-density that students write."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy import exp, log
from scipy import special, stats

from statnotes import positive, real, unit

from . import densities, existence, sampling
from .densities import compute_bernoulli_logpdf
from .sampling import make_iid_sampler, make_regression_sampler


@dataclass(frozen=True, kw_only=True)
class ModelCase:
    params: dict
    logpdfs: list[Callable]  # The first is numerically stable, and the oracle uses it.
    draw_sample: Callable  # a sampler, as defined in `sampling`
    classify_sample: Callable = existence.classify_regular  # from the data columns to the correct statuses
    unit_powers: tuple[int, ...] = ()  # how each parameter scales with the unit of the first data column
    null: dict = field(default_factory=dict)  # a value at which a formula is 0/0, or the model simplifies
    min_sample_size: int = 5
    family: str = ""  # the equivalent member of `sn.families`
    is_multimodal: bool = False


def add_intercept(x):
    return np.c_[np.ones(len(x)), x]


CASES = {
    "exponential": ModelCase(
        params={"rate": positive},
        logpdfs=[
            lambda x, rate: log(rate) - rate * x,
            lambda x, rate: log(rate * exp(-rate * x)),
            lambda x, rate: stats.expon.logpdf(x, scale=1 / rate),
        ],
        draw_sample=make_iid_sampler(lambda rng, rate, n: rng.exponential(1 / rate, n), (0.3, 3)),
        unit_powers=(-1,),
        family="exponential",
    ),
    "Poisson": ModelCase(
        params={"mean": positive},
        logpdfs=[lambda x, mean: x * log(mean) - mean, lambda x, mean: stats.poisson.logpmf(x, mean)],
        draw_sample=make_iid_sampler(lambda rng, mean, n: rng.poisson(mean, n), (0.2, 9)),
        classify_sample=existence.classify_poisson,
        null={"mean": 1},
        family="poisson",
    ),
    "Bernoulli": ModelCase(
        params={"p": unit},
        logpdfs=[
            compute_bernoulli_logpdf,
            lambda y, p: log(p**y * (1 - p) ** (1 - y)),
            lambda y, p: stats.bernoulli.logpmf(y, p),
        ],
        draw_sample=make_iid_sampler(lambda rng, p, n: rng.random(n) < p, (0.1, 0.9)),
        classify_sample=existence.classify_bernoulli,
        null={"p": 0.5},
        family="bernoulli",
    ),
    "Cauchy location": ModelCase(
        params={"m": real},
        logpdfs=[lambda x, m: -np.log1p((x - m) ** 2), lambda x, m: stats.cauchy.logpdf(x, m)],
        draw_sample=make_iid_sampler(lambda rng, m, n: m + rng.standard_cauchy(n), (-2, 2)),
        null={"m": 0},
        is_multimodal=True,
    ),
    "normal": ModelCase(
        params={"mean": real, "sd": positive},
        logpdfs=[
            lambda x, mean, sd: -log(sd) - ((x - mean) / sd) ** 2 / 2,
            lambda x, mean, sd: log(exp(-((x - mean) ** 2) / (2 * sd**2)) / np.sqrt(2 * np.pi * sd**2)),
            lambda x, mean, sd: stats.norm.logpdf(x, mean, sd),
        ],
        draw_sample=make_iid_sampler(lambda rng, m, s, n: rng.normal(m, s, n), (-1, 3), (0.5, 3)),
        classify_sample=existence.classify_two_parameter_density,
        unit_powers=(1, 1),
        null={"mean": 0},
        family="normal",
    ),
    "gamma": ModelCase(
        params={"shape": positive, "rate": positive},
        logpdfs=[
            lambda x, shape, rate: shape * log(rate * x) - special.gammaln(shape) - rate * x,
            lambda x, shape, rate: stats.gamma.logpdf(x, shape, scale=1 / rate),
        ],
        draw_sample=make_iid_sampler(lambda rng, k, rate, n: rng.gamma(k, 1 / rate, n), (0.5, 9), (0.3, 3)),
        classify_sample=existence.classify_two_parameter_density,
        unit_powers=(0, -1),
        null={"shape": 1},
        family="gamma",
    ),
    "beta": ModelCase(
        params={"a": positive, "b": positive},
        logpdfs=[
            lambda x, a, b: a * log(x) + b * log(1 - x) - special.betaln(a, b),
            lambda x, a, b: stats.beta.logpdf(x, a, b),
        ],
        draw_sample=make_iid_sampler(lambda rng, a, b, n: rng.beta(a, b, n), (0.7, 6), (0.7, 6)),
        classify_sample=existence.classify_two_parameter_density,
        null={"a": 1},
        family="beta",
    ),
    "Gumbel": ModelCase(
        params={"m": real, "s": positive},
        logpdfs=[
            lambda x, m, s: -log(s) - (x - m) / s - exp((m - x) / s),
            lambda x, m, s: stats.gumbel_r.logpdf(x, m, s),
        ],
        draw_sample=make_iid_sampler(lambda rng, m, s, n: rng.gumbel(m, s, n), (-1, 9), (0.5, 3)),
        classify_sample=existence.classify_two_parameter_density,
        unit_powers=(1, 1),
    ),
    "t": ModelCase(
        params={"m": real, "s": positive},
        logpdfs=[
            lambda x, m, s: -log(s) - 2.5 * np.log1p(((x - m) / s) ** 2 / 4),
            lambda x, m, s: stats.t.logpdf(x, 4, m, s),
        ],
        draw_sample=make_iid_sampler(lambda rng, m, s, n: m + s * rng.standard_t(4, n), (-1, 3), (0.5, 3)),
        classify_sample=existence.classify_t4,
        unit_powers=(1, 1),
        null={"m": 0},
    ),
    "censored Weibull": ModelCase(
        params={"a": positive, "b": positive},
        logpdfs=[
            densities.compute_censored_weibull_logpdf,
            lambda t, event, a, b: event * log(a / b * (t / b) ** (a - 1)) - (t / b) ** a,
        ],
        draw_sample=sampling.draw_censored_weibull,
        classify_sample=existence.classify_censored_weibull,
        unit_powers=(0, 1),
        null={"a": 1},
        min_sample_size=8,
    ),
    "interval-censored Weibull": ModelCase(
        params={"a": positive, "b": positive},
        logpdfs=[lambda low, high, a, b: log(exp(-((low / b) ** a)) - exp(-((high / b) ** a)))],
        draw_sample=sampling.draw_interval_censored_weibull,
        classify_sample=existence.classify_interval_censored_weibull,
        null={"a": 1},
        min_sample_size=15,
    ),
    "negative binomial": ModelCase(
        params={"m": positive, "a": positive},
        logpdfs=[
            densities.compute_negative_binomial_logpdf,
            lambda y, m, a: stats.nbinom.logpmf(y, 1 / a, 1 / (1 + a * m)),
        ],
        draw_sample=make_iid_sampler(
            lambda rng, m, a, n: rng.poisson(rng.gamma(1 / a, a * m, n)), (2, 20), (0.2, 1.5)
        ),
        classify_sample=existence.classify_negative_binomial,
        null={"a": 1},
        min_sample_size=10,
    ),
    "zero-inflated Poisson": ModelCase(
        params={"p": unit, "m": positive},
        logpdfs=[lambda y, p, m: log(p * (y == 0) + (1 - p) * stats.poisson.pmf(y, m))],
        draw_sample=make_iid_sampler(
            lambda rng, p, m, n: rng.poisson(m, n) * (rng.random(n) > p), (0.2, 0.6), (2, 7)
        ),
        classify_sample=existence.classify_zero_inflated_poisson,
        min_sample_size=12,
    ),
    "logistic regression": ModelCase(
        params={"a": real, "b": real},
        logpdfs=[
            lambda y, x, a, b: y * (a + b * x) - np.logaddexp(0, a + b * x),
            lambda y, x, a, b: compute_bernoulli_logpdf(y, 1 / (1 + exp(-(a + b * x)))),
            lambda y, x, a, b: compute_bernoulli_logpdf(y, exp(a + b * x) / (1 + exp(a + b * x))),
            lambda y, x, a, b: stats.bernoulli.logpmf(y, special.expit(a + b * x)),
        ],
        draw_sample=make_regression_sampler(
            lambda rng, x, a, b: rng.random(len(x)) < special.expit(a + b * x),
            (-2, 0),
            (0, 1.5),
            draw_covariate=lambda rng, n: rng.lognormal(size=n),
        ),
        classify_sample=lambda y, x: existence.classify_binary_regression(y, add_intercept(x)),
        null={"b": 0},
        min_sample_size=12,
    ),
    "probit regression": ModelCase(
        params={"a": real, "b": real},
        logpdfs=[
            lambda y, x, a, b: special.log_ndtr((2 * y - 1) * (a + b * x)),
            lambda y, x, a, b: compute_bernoulli_logpdf(y, stats.norm.cdf(a + b * x)),
        ],
        draw_sample=make_regression_sampler(
            lambda rng, x, a, b: rng.normal(size=len(x)) < a + b * x, (-1, 1), (0, 1.2)
        ),
        classify_sample=lambda y, x: existence.classify_binary_regression(y, add_intercept(x)),
        null={"b": 0},
        min_sample_size=12,
    ),
    "Poisson regression": ModelCase(
        params={"a": real, "b": real},
        logpdfs=[
            lambda y, x, a, b: y * (a + b * x) - exp(a + b * x),
            lambda y, x, a, b: stats.poisson.logpmf(y, exp(a + b * x)),
        ],
        draw_sample=make_regression_sampler(
            lambda rng, x, a, b: rng.poisson(exp(a + b * x)), (0, 2), (-1, 1)
        ),
        classify_sample=lambda y, x: existence.classify_poisson_regression(y, add_intercept(x)),
        null={"b": 0},
    ),
    "Michaelis-Menten": ModelCase(
        params={"v": real, "k": positive, "s": positive},
        logpdfs=[lambda y, x, v, k, s: -log(s) - ((y - v * x / (k + x)) / s) ** 2 / 2],
        draw_sample=make_regression_sampler(
            lambda rng, x, v, k, s: rng.normal(v * x / (k + x), s),
            (3, 9),
            (0.5, 2),
            (0.1, 0.4),
            draw_covariate=lambda rng, n: np.geomspace(0.2, 9, n),
        ),
        classify_sample=existence.classify_michaelis_menten,
        unit_powers=(1, 0, 1),
        min_sample_size=6,
    ),
    "Box-Cox": ModelCase(
        params={"lam": real, "m": real, "s": positive},
        logpdfs=[
            densities.make_box_cox_logpdf(special.boxcox),
            densities.make_box_cox_logpdf(lambda y, lam: (y**lam - 1) / lam),
        ],
        draw_sample=make_iid_sampler(
            lambda rng, lam, m, s, n: rng.lognormal(m, s, n), (0, 0), (0, 2), (0.4, 1)
        ),
        null={"lam": 0},
        min_sample_size=12,
    ),
    "GEV": ModelCase(
        params={"m": real, "s": positive, "xi": real},
        logpdfs=[
            densities.compute_stable_gev_logpdf,
            densities.compute_naive_gev_logpdf,
            lambda x, m, s, xi: stats.genextreme.logpdf(x, -xi, m, s),
        ],
        draw_sample=make_iid_sampler(
            lambda rng, m, s, xi, n: stats.genextreme.rvs(-xi, m, s, n, random_state=rng),
            (0, 9),
            (0.5, 3),
            (-0.1, 0.3),
        ),
        unit_powers=(1, 1, 0),
        null={"xi": 0},
        min_sample_size=40,
    ),
    "mixture": ModelCase(
        params={"p": unit, "m": real, "d": positive, "s": positive},
        logpdfs=[densities.compute_mixture_logpdf],
        draw_sample=sampling.draw_normal_mixture,
        unit_powers=(0, 1, 1, 1),
        min_sample_size=60,
        is_multimodal=True,
    ),
}
