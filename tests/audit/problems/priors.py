"""Posteriors under mixture, truncated and vague priors, and summaries of the chains' tails."""

import numpy as np
from scipy import special, stats

import statnotes as sn

from ..runner import register_kind


def compute_normal_logpdf(x, mean, sd):
    return -np.log(2 * np.pi * sd**2) / 2 - ((x - mean) / sd) ** 2 / 2


def build_means_model(p):
    return sn.Model(lambda y, b: compute_normal_logpdf(y, b, 1), {"b": sn.vector(p)})


@register_kind(weight=1)
def check_spike_and_slab(rng, checker):
    p = int(rng.choice([1, 2, 4]))
    y = rng.normal(0, 2, p)
    centers = np.array([y + rng.uniform(-2.5, 2.5, p), np.zeros(p)])
    sd = np.array([[10 ** rng.uniform(-3, -2)], [rng.uniform(2, 10)]])
    checker.context = f"p = {p}"
    posterior = build_means_model(p).posterior(
        y, prior=lambda b: np.logaddexp(*(compute_normal_logpdf(b, centers[k], sd[k]) for k in (0, 1))).sum()
    )
    weights = special.softmax(compute_normal_logpdf(y, centers, np.hypot(1, sd)), axis=0)
    mean = (weights * (centers + (y - centers) * sd**2 / (1 + sd**2))).sum(axis=0)
    checker.compare_values("mean", posterior.mean, mean, 1e-3 if p < 3 else 0.1, result=posterior)


@register_kind(weight=1)
def check_distant_uniform_prior(rng, checker):
    y = rng.uniform(100, 900, 2)
    low = y + rng.uniform(-3, 2, 2) * 20
    model = sn.Model(lambda y, b: compute_normal_logpdf(y, b, 20), {"b": sn.vector(2)})
    posterior = model.posterior(y, prior=lambda b: np.where(np.all((low < b) & (b < low + 10)), 0, -np.inf))
    exact = stats.truncnorm((low - y) / 20, (low + 10 - y) / 20, y, 20)
    checker.compare_values("mean", posterior.mean, exact.mean(), 0.01, result=posterior)


@register_kind(weight=1)
def check_vague_prior_evidence(rng, checker):
    p = int(rng.choice([1, 4]))
    shape = rng.choice([0.001, 0.01])
    X = rng.normal(size=(15, p))
    y = X.sum(axis=1) + rng.normal(size=15)
    model = sn.Model(
        lambda y, X, b, t: compute_normal_logpdf(y, X @ b, t**-0.5), {"b": sn.vector(p), "t": sn.positive}
    )
    posterior = model.posterior(
        y,
        X,
        prior=lambda b, t: compute_normal_logpdf(b, 0, t**-0.5).sum() + (shape - 1) * np.log(t) - shape * t,
    )
    expected = stats.multivariate_t.logpdf(y, shape=np.eye(15) + X @ X.T, df=2 * shape)
    checker.compare_values("evidence", posterior.log_evidence, expected, 0.05, result=posterior)


@register_kind(weight=1)
def check_small_posterior_probability(rng, checker):
    """A probability is NaN only if it is small, and is otherwise within a few of its own errors."""
    y = rng.normal(size=4)
    z = rng.uniform(1, 6)
    posterior = build_means_model(4).posterior(y, prior="flat", rng=rng)

    def is_in_tail(b):
        return b[0] > y[0] + z

    probability = posterior.probability(is_in_tail)
    expected = stats.norm.sf(z)
    if np.isnan(probability):
        checker.compare_values("whether a NaN is below 0.005", expected < 0.005, True, 0, result=posterior)
    else:
        checker.compare_values(
            "probability", probability, expected, 5 * posterior.mcse_of(is_in_tail), result=posterior
        )
