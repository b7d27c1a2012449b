"""The remaining topics, on simulated data unless a data set is named."""

import resource
import subprocess
import sys
from functools import partial
from math import comb

import numpy as np
from scipy import special, stats
lazy import emcee
lazy import statsmodels.api as sm
lazy from delicatessen import MEstimator
lazy from resample import jackknife

import statnotes as sn

from .harness import PeerRun, Workload, register_benchmark
from .models import draw_design, draw_logistic_response


def build_least_squares_workload(A, y):
    def run_statnotes():
        fit = sn.least_squares(A, y)
        assert np.isfinite(fit.se).all()
        return fit.estimate

    def run_peer():
        return np.linalg.lstsq(A, y)[0]

    return Workload(run_statnotes, lambda: PeerRun(run_peer, rtol=0, atol=1e-10))


@register_benchmark("least squares with se, 1e6 x 20", "numpy.linalg.lstsq, no se", target_ratio=2)
def prepare_large_least_squares(rng):
    return build_least_squares_workload(rng.normal(size=(10**6, 20)), rng.normal(size=10**6))


@register_benchmark("least squares with se, 5,000 responses on 50 x 3", "numpy.linalg.lstsq, no se")
def prepare_many_responses(rng):
    return build_least_squares_workload(rng.normal(size=(50, 3)), rng.normal(size=(50, 5000)))


@register_benchmark("jackknife of a ratio, n = 1,000", "resample")
def prepare_ratio_jackknife(rng):
    x, y = rng.gamma(3, size=(2, 1000))

    def compute_ratio(x, y):
        return y.mean() / x.mean()

    def run_peer():
        return [np.sqrt(jackknife.variance(compute_ratio, x, y))]

    return Workload(lambda: [sn.jackknife(compute_ratio, x, y).se], lambda: PeerRun(run_peer))


def estimate_se_with_delicatessen(estimating_function, start):
    estimator = MEstimator(estimating_function, init=start)
    estimator.estimate(solver="lm")
    return np.sqrt(np.diag(estimator.variance))


@register_benchmark("sandwich of estimating equations, n = 1e5", "delicatessen", target_ratio=1)
def prepare_equations_sandwich(rng):
    X = draw_design(rng, 10**5, 3)
    y = draw_logistic_response(rng, X @ [0.5, 1, -1])

    def compute_scores(y, X, beta):
        return X * (y - special.expit(X @ beta))[:, None]

    def run_peer():
        return estimate_se_with_delicatessen(lambda theta: compute_scores(y, X, theta).T, [0, 0, 0])

    equations = sn.Equations(compute_scores, {"beta": sn.vector(3)})
    return Workload(lambda: equations.fit(y, X).se, lambda: PeerRun(run_peer, rtol=1e-4))


@register_benchmark("sandwich of a log-density, n = 1e5", "delicatessen, given the score", target_ratio=1)
def prepare_density_sandwich(rng):
    x = rng.uniform(size=10**5)

    def compute_logpdf(x, shape, rate):
        return shape * np.log(rate) - special.gammaln(shape) + (shape - 1) * np.log(x) - rate * x

    def compute_scores(theta):
        shape, rate = theta
        return np.array([np.log(rate) - special.digamma(shape) + np.log(x), shape / rate - x])

    def run_peer():
        return estimate_se_with_delicatessen(compute_scores, [1, 1])

    model = sn.Model(compute_logpdf, {"shape": sn.positive, "rate": sn.positive})
    return Workload(lambda: model.fit(x).robust().se, lambda: PeerRun(run_peer, rtol=1e-4))


@register_benchmark("posterior mean of two parameters to 0.01 sd", "emcee, vectorised", target_ratio=100)
def prepare_posterior_mean(rng):
    walker_count = 64
    step_count = 3000
    required_ess = 10_000  # for an error of 0.01 sd
    x = rng.gamma(3, 1, 30)
    logpdf = sn.families.gamma.logpdf
    model = sn.Model(logpdf, {"shape": sn.positive, "rate": sn.positive})
    reference = model.posterior(x, prior="flat")

    def compute_log_posterior(theta):
        is_in_domain = (theta > 0).all(axis=1)
        shape, rate = np.abs(theta).T[..., None]
        return np.where(is_in_domain, logpdf(x, shape, rate).sum(axis=1), -np.inf)

    def run_sampler():
        sampler = emcee.EnsembleSampler(walker_count, 2, compute_log_posterior, vectorize=True)
        sampler.random_state = np.random.RandomState(0).get_state()
        starts = reference.mean * np.random.default_rng(0).uniform(0.9, 1.1, (walker_count, 2))
        sampler.run_mcmc(starts, step_count)
        return sampler

    def prepare_peer():
        ess = walker_count * step_count / run_sampler().get_autocorr_time().max()
        return PeerRun(
            lambda: run_sampler().get_chain(flat=True, discard=200).mean(axis=0) / reference.sd,
            atol=4 / np.sqrt(ess),
            work_fraction=ess / required_ess,
        )

    return Workload(lambda: model.posterior(x, prior="flat").mean / reference.sd, prepare_peer)


@register_benchmark("capture-recapture, Casale data, one model", "statsmodels GLM")
def prepare_capture_recapture(rng):
    counts = dict(sn.datasets.casale)
    is_listed = np.array([[int(digit) for digit in history] for history in counts])
    X = np.c_[np.ones(len(is_listed)), is_listed, is_listed[:, 0] * is_listed[:, 2]]
    y = np.array(list(counts.values()))

    def run_peer():
        intercept = sm.GLM(y, X, sm.families.Poisson()).fit().params[0]
        return [y.sum() + np.exp(intercept)]

    return Workload(lambda: [sn.capture_recapture(counts, ["13"]).estimate], lambda: PeerRun(run_peer))


@register_benchmark("exact binomial risk at 500 values, n = 100", "scipy.stats by hand")
def prepare_exact_risk(rng):
    x = np.arange(101)
    p = np.linspace(0.01, 0.99, 500)
    model = sn.FiniteModel(range(101), lambda x, p: comb(100, x) * p**x * (1 - p) ** (100 - x), {"p": [0.5]})

    def estimate_proportion(x):
        return (x + 1) / 102

    def run_peer():
        squared_errors = (estimate_proportion(x) - p[:, None]) ** 2
        return (stats.binom.pmf(x, 100, p[:, None]) * squared_errors).sum(axis=1)

    return Workload(lambda: model.risk(estimate_proportion, "p", p=p).mse, lambda: PeerRun(run_peer))


@register_benchmark("simulation of 1e5 sample means, n = 30", "numpy by hand")
def prepare_simulation(rng):
    def draw_means(rng, size):
        return rng.exponential(size=(size, 30)).mean(axis=1)

    def run_peer():
        return [draw_means(rng, 10**5).std()]

    return Workload(
        lambda: [np.std(sn.simulate(draw_means, 10**5).values)], lambda: PeerRun(run_peer, rtol=0.02)
    )


@register_benchmark("`import statnotes`, in a new process", "`import numpy`", target_ratio=0.67)
def prepare_import(rng):
    def import_in_subprocess(module_name):
        return [subprocess.run([sys.executable, "-c", f"import {module_name}"], check=True).returncode]

    def get_child_cpu_time():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    return Workload(
        partial(import_in_subprocess, "statnotes"),
        lambda: PeerRun(partial(import_in_subprocess, "numpy")),
        clock=get_child_cpu_time,
    )
