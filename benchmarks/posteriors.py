"""Effective draws per second. A peer's time is scaled to the effective sample size that statnotes reached.

The effective sample size is ArviZ's bulk ESS, minimized over the parameters. NumPyro's time includes its
compilation and warm-up. emcee gets a vectorized density and starts in the posterior, with no burn-in.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special
lazy import arviz
lazy import emcee
lazy import jax
lazy from numpyro.infer import MCMC, NUTS

import statnotes as sn

from .harness import PeerRun, Workload, register_benchmark
from .models import draw_design, draw_logistic_response

# The eight schools of Rubin (1981).
SCHOOL_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SCHOOL_SE = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

POSITIVE_PARAMETERS = ("sd", "tau")  # Peers sample their logarithms.
WALKER_COUNT = 128
STATNOTES_ESS = 4000  # its default


class PosteriorProblem(NamedTuple):
    compute_posterior: Callable
    compute_log_density: Callable  # of (xp, u), where xp is numpy or jax.numpy and u is unconstrained


def build_linear_problem(rng):
    n = 300
    X = draw_design(rng, n, 4)
    y = X @ rng.normal(size=4) + rng.normal(size=n)
    model = sn.Model(
        lambda y, X, beta, sd: -np.log(sd) - ((y - X @ beta) / sd) ** 2 / 2,
        {"beta": sn.vector(4), "sd": sn.positive},
    )

    def compute_log_density(xp, u):
        log_sd = u[..., 4]
        rss = ((y - u[..., :4] @ X.T) ** 2).sum(-1)
        return -n * log_sd - rss * xp.exp(-2 * log_sd) / 2

    return PosteriorProblem(
        lambda: model.posterior(y, X, prior=lambda beta, sd: -np.log(sd)), compute_log_density
    )


def build_schools_problem(rng):
    model = sn.Model(
        lambda y, s, z, mu, tau: -(((y - mu - tau * z) / s) ** 2) / 2,
        {"z": sn.vector(8), "mu": sn.real, "tau": sn.positive},
    )

    def compute_log_prior(z, mu, tau):
        return -np.sum(z**2) / 2 - mu**2 / 50 - np.log1p((tau / 5) ** 2)

    def compute_log_density(xp, u):
        z = u[..., :8]
        mu = u[..., 8:9]
        log_tau = u[..., 9:]
        tau = xp.exp(log_tau)
        sum_of_squares = (((SCHOOL_EFFECTS - mu - tau * z) / SCHOOL_SE) ** 2 + z**2).sum(-1)
        log_hyperprior = log_tau - mu**2 / 50 - xp.log1p((tau / 5) ** 2)
        return -sum_of_squares / 2 + log_hyperprior[..., 0]

    return PosteriorProblem(
        lambda: model.posterior(SCHOOL_EFFECTS, SCHOOL_SE, prior=compute_log_prior), compute_log_density
    )


def build_logistic_problem(n, p, rng):
    X = rng.normal(size=(n, p))
    y = draw_logistic_response(rng, X @ rng.normal(0, 0.3, p))
    fit = sn.families.bernoulli.regress(y, X)

    def compute_log_prior(**coefficients):
        return -sum(np.sum(value**2) for value in coefficients.values()) / 8

    def compute_log_density(xp, u):
        eta = u @ X.T
        return eta @ y - xp.log1p(xp.exp(eta)).sum(-1) - (u**2).sum(-1) / 8

    return PosteriorProblem(lambda: fit.posterior(compute_log_prior), compute_log_density)


def sample_with_emcee(compute_log_density, starts):
    sampler = emcee.EnsembleSampler(*starts.shape, partial(compute_log_density, np), vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(starts, 4000)
    return sampler.get_chain().swapaxes(0, 1)


def sample_with_numpyro(compute_log_density, starts):
    jax.clear_caches()
    kernel = NUTS(potential_fn=lambda u: -compute_log_density(jax.numpy, u))
    mcmc = MCMC(kernel, num_warmup=500, num_samples=5000, progress_bar=False)
    mcmc.run(jax.random.key(0), init_params=jax.numpy.asarray(starts[0]))
    return np.asarray(mcmc.get_samples(group_by_chain=True), float)


def estimate_min_ess(chains):
    """`chains` has shape (chain, draw, parameter)."""
    with warnings.catch_warnings(action="ignore"):
        return min(arviz.ess(chains[..., j]) for j in range(chains.shape[-1]))


def prepare_sampling(build_problem, sample_with_peer, rng):
    """The two sides are compared by the standardized means of the unconstrained parameters."""
    problem = build_problem(rng)
    posterior = problem.compute_posterior()
    is_positive = np.isin(posterior.names, POSITIVE_PARAMETERS)

    def standardize_means(means):
        return (means / posterior.sd)[~is_positive]

    def prepare_peer():
        starts = posterior.draws(WALKER_COUNT, rng=0)
        starts[:, is_positive] = np.log(starts[:, is_positive])
        sample_chains = partial(sample_with_peer, problem.compute_log_density, starts)
        peer_ess = estimate_min_ess(sample_chains())
        own_ess = estimate_min_ess(np.stack(list(posterior.chains.values()), axis=-1))
        return PeerRun(
            lambda: standardize_means(sample_chains().mean(axis=(0, 1))),
            atol=4 * np.sqrt(1 / peer_ess + 1 / STATNOTES_ESS),
            work_fraction=peer_ess / own_ess,
        )

    return Workload(lambda: standardize_means(problem.compute_posterior().mean), prepare_peer)


def build_robust_line_problem(rng):
    n = 1000
    x = rng.normal(size=n)
    y = 1 + x + rng.standard_t(5, n)
    model = sn.Model(
        lambda y, x, a, b, sd: -np.log(sd) - 3 * np.log1p(((y - a - b * x) / sd) ** 2 / 5),
        {"a": sn.real, "b": sn.real, "sd": sn.positive},
    )

    def compute_log_density(xp, u):
        residuals = (y - u[..., :1] - u[..., 1:2] * x) * xp.exp(-u[..., 2:])
        return -n * u[..., 2] - 3 * xp.log1p(residuals**2 / 5).sum(-1)

    return PosteriorProblem(
        lambda: model.posterior(y, x, prior=lambda a, b, sd: -np.log(sd)), compute_log_density
    )


@register_benchmark("posterior mean of a change point and two rates", "NumPy, conjugate sum")
def prepare_change_point(rng):
    year = np.arange(112.0)
    y = rng.poisson(np.where(year < 40, 3, 1))
    model = sn.Model(
        lambda y, year, change, early, late: np.where(
            year < change, y * np.log(early) - early, y * np.log(late) - late
        ),
        {"change": sn.between(0, 111), "early": sn.positive, "late": sn.positive},
    )

    def sum_over_change_points():
        shapes = 1 + np.array([y.cumsum(), y.sum() - y.cumsum()])[:, :-1]
        rates = 1 + np.array([year + 1, len(y) - year - 1])[:, :-1]
        log_masses = (special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0)
        return [special.softmax(log_masses) @ (year[:-1] + 0.5)]

    return Workload(
        lambda: model.posterior(y, year, prior=lambda change, early, late: -early - late).mean,
        lambda: PeerRun(sum_over_change_points, atol=0.2),
    )


PROBLEMS = {
    "robust line, 1,000 rows, 3 parameters": build_robust_line_problem,
    "linear model, 5 parameters": build_linear_problem,
    "eight schools, 10 parameters": build_schools_problem,
    "logistic, 300 x 15": partial(build_logistic_problem, 300, 15),
    "logistic, 600 x 25": partial(build_logistic_problem, 600, 25),
}
PEERS = {"emcee, vectorised": sample_with_emcee, "NumPyro, with compilation": sample_with_numpyro}

for problem_name, build_problem in PROBLEMS.items():
    for peer_name, sample_with_peer in PEERS.items():
        register = register_benchmark(f"effective draws: {problem_name}", peer_name, target_ratio=10)
        register(partial(prepare_sampling, build_problem, sample_with_peer))
