"""Maximum likelihood, on simulated data."""

import warnings
from functools import partial

import numpy as np
from scipy import stats
lazy from iminuit import Minuit
lazy from resample import jackknife
lazy from statsmodels.base.model import GenericLikelihoodModel

import statnotes as sn

from .harness import PeerRun, Workload, register_benchmark
from .models import (
    DENSITIES,
    build_model,
    compute_logistic_regression_logpdf,
    concatenate_estimate_and_se,
    draw_design,
    draw_logistic_response,
)

DEFAULT_START = {"a": 1.0, "b": 1.0}
WEIBULL = DENSITIES["Weibull"]


def build_minuit(density, compute_loss, start):
    minuit = Minuit(compute_loss, **start)
    minuit.errordef = Minuit.LIKELIHOOD
    minuit.limits = [(density.a_domain.low, None), (0, None)]
    return minuit


def fit_with_minuit(density, x, start=DEFAULT_START, tolerance=0.1):
    minuit = build_minuit(density, lambda a, b: -density.logpdf(x, a, b).sum(), start)
    minuit.tol = tolerance
    return minuit.migrad()


def fit_each_with_minuit(density, samples, start):
    """Yield one Minuit, reused at strategy 0: that is iminuit's fastest way to loop over samples."""
    current_sample = samples[0]
    minuit = build_minuit(density, lambda a, b: -density.logpdf(current_sample, a, b).sum(), start)
    minuit.strategy = 0
    for sample in samples:
        current_sample = sample
        yield minuit.reset().migrad()


def fit_with_generic_model(compute_terms, start, y, X):
    class PeerModel(GenericLikelihoodModel):
        def loglikeobs(self, params):
            return compute_terms(params)

    # statsmodels warns about degrees of freedom, which are not used here.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit = PeerModel(y, X).fit(start, method="bfgs", disp=False)
    return [*fit.params, *fit.bse]


def prepare_many_fits(density, rng):
    model = build_model(density)
    x = density.draw_sample(rng, (2000, 40))
    pooled_estimate = dict(model.fit(x.ravel()))

    def run_peer():
        fits = fit_each_with_minuit(density, x[:200], pooled_estimate)
        return [[*minuit.values, *minuit.hesse().errors] for minuit in fits]

    return Workload(
        lambda: concatenate_estimate_and_se(model.fit_many(x, start=pooled_estimate)),
        lambda: PeerRun(run_peer, rtol=0.03, atol=0.01, work_fraction=0.1),
    )


def prepare_many_intervals(density, rng):
    model = build_model(density)
    x = density.draw_sample(rng, (500, 40))
    pooled_estimate = dict(model.fit(x.ravel()))

    def run_statnotes():
        intervals = model.fit_many(x, start=pooled_estimate).interval("a")
        return np.c_[intervals.low, intervals.high]

    def run_peer():
        limits = []
        for minuit in fit_each_with_minuit(density, x[:100], pooled_estimate):
            errors = minuit.minos("a", cl=0.95).merrors["a"]
            limits.append(minuit.values["a"] + np.array([errors.lower, errors.upper]))
        return limits

    return Workload(run_statnotes, lambda: PeerRun(run_peer, rtol=0, atol=0.02, work_fraction=0.2))


def prepare_large_fit(density, rng):
    model = build_model(density)
    x = density.draw_sample(rng, 10**6)

    def run_peer():
        minuit = fit_with_minuit(density, x)
        return [*minuit.values, *minuit.errors]

    return Workload(
        lambda: concatenate_estimate_and_se(model.fit(x, start=DEFAULT_START)),
        lambda: PeerRun(run_peer, rtol=0.01),
    )


for name, peer_name, target_ratio, prepare in [
    ("2,000 fits, n = 40", "iminuit, reused", 20, prepare_many_fits),
    ("500 fits with a profile interval", "iminuit, reused, with minos", 20, prepare_many_intervals),
    ("one fit, n = 1e6", "iminuit", 2, prepare_large_fit),
]:
    for density_name, density in DENSITIES.items():
        register = register_benchmark(f"{name}: {density_name}", peer_name, target_ratio=target_ratio)
        register(partial(prepare, density))


@register_benchmark("2,000 gamma fits, built-in family", "scipy.stats.gamma.fit", target_ratio=8)
def prepare_many_gamma_fits(rng):
    x = rng.gamma(3, 1, (2000, 30))

    def run_peer():
        return [stats.gamma.fit(sample, floc=0)[0] for sample in x]

    return Workload(lambda: sn.families.gamma.fit_many(x)["shape"], lambda: PeerRun(run_peer))


@register_benchmark("one gamma fit, built-in family, n = 1e6", "scipy.stats.gamma.fit")
def prepare_large_gamma_fit(rng):
    x = rng.gamma(3, 1, 10**6)

    def run_peer():
        return stats.gamma.fit(x, floc=0)[:1]

    return Workload(lambda: [sn.families.gamma.fit(x)["shape"]], lambda: PeerRun(run_peer))


@register_benchmark("one small fit, diagnosed, with no start", "GenericLikelihoodModel, given a start")
def prepare_small_fit(rng):
    density = DENSITIES["Gumbel"]
    model = build_model(density)
    x = density.draw_sample(rng, 40)

    def run_peer():
        return fit_with_generic_model(lambda theta: density.logpdf(x, *theta), [1, 1], x, np.eye(40, 2))

    return Workload(lambda: concatenate_estimate_and_se(model.fit(x)), lambda: PeerRun(run_peer, rtol=1e-3))


@register_benchmark("logistic regression as `X @ beta`, 1,000 x 10", "GenericLikelihoodModel", target_ratio=1)
def prepare_vector_parameter_fit(rng):
    X = draw_design(rng, 1000, 10)
    y = draw_logistic_response(rng, X @ np.linspace(-1, 1, 10))
    model = sn.Model(compute_logistic_regression_logpdf, {"beta": sn.vector(10)})

    def run_peer():
        return fit_with_generic_model(partial(compute_logistic_regression_logpdf, y, X), np.zeros(10), y, X)

    return Workload(
        lambda: concatenate_estimate_and_se(model.fit(y, X)), lambda: PeerRun(run_peer, rtol=0, atol=1e-3)
    )


@register_benchmark("2,000 likelihood-ratio tests, with their fits", "iminuit")
def prepare_many_tests(rng):
    model = build_model(WEIBULL)
    x = WEIBULL.draw_sample(rng, (2000, 40))

    def compute_statistic(sample):
        minuit = fit_with_minuit(WEIBULL, sample)
        unrestricted_loss = minuit.fval
        minuit.values["a"] = 1.5
        minuit.fixed["a"] = True
        return 2 * (minuit.migrad().fval - unrestricted_loss)

    def run_peer():
        return [compute_statistic(sample) for sample in x[:200]]

    return Workload(
        lambda: model.fit_many(x).test({"a": 1.5}).statistic,
        lambda: PeerRun(run_peer, rtol=0, atol=1e-3, work_fraction=0.1),
    )


@register_benchmark("jackknife of an MLE, n = 1,000", "resample with iminuit", target_ratio=5)
def prepare_mle_jackknife(rng):
    model = build_model(WEIBULL)
    x = WEIBULL.draw_sample(rng, 1000)

    def run_peer():
        start = fit_with_minuit(WEIBULL, x).values.to_dict()

        def refit_sample(sample):
            return np.array(fit_with_minuit(WEIBULL, sample, start, tolerance=1e-3).values)

        return np.sqrt(jackknife.variance(refit_sample, x))

    return Workload(lambda: model.fit(x).jackknife().se, lambda: PeerRun(run_peer, rtol=0.02))
