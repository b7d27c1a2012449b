"""Posteriors, against closed forms."""

import numpy as np
from scipy import stats

import statnotes as sn

from ..runner import register_kind
from ..sampling import draw_sample_size, draw_unit


@register_kind(weight=4)
def check_posterior_by_quadrature(rng, checker):
    n = draw_sample_size(rng, 3, 100)
    unit = draw_unit(rng)
    checker.context = f"n = {n}"
    if rng.random() < 0.5:
        y = rng.poisson(rng.uniform(0.1, 30), n)
        prior_shape = rng.uniform(0.5, 3)
        posterior = sn.families.poisson.posterior(
            y, prior=lambda mean: (prior_shape - 1) * np.log(mean) - mean
        )
        exact = stats.gamma(prior_shape + y.sum(), scale=1 / (n + 1))
    else:
        x = unit * rng.normal(2, 1, n)
        posterior = sn.families.normal.posterior(x, prior=lambda mean, sd: -np.log(sd))
        exact = stats.t(n - 1, x.mean(), stats.sem(x))

    interval = posterior.interval("mean")
    width = np.ptp(exact.interval(0.95))
    checker.compare_values("interval", tuple(interval), exact.interval(0.95), 2e-3 * width, result=interval)
    if np.isfinite(exact.std()):
        actual = [posterior.mean[0], posterior.sd[0]]
        checker.compare_values(
            "mean and sd", actual, [exact.mean(), exact.std()], 3e-3 * width, result=posterior
        )
    else:
        # The t distribution with two degrees of freedom is proper, but has no variance.
        checker.compare_values(
            "whether the sd is finite", np.isfinite(posterior.sd[0]), False, 0, result=posterior
        )


@register_kind(weight=1)
def check_posterior_by_sampling(rng, checker):
    """Under the prior 1 / sd, the coefficients of a normal linear model have a t posterior."""
    n = draw_sample_size(rng, 20, 100)
    p = int(rng.integers(3, 6))
    X = np.c_[np.ones(n), rng.normal(1, 1, (n, p - 1)) * draw_unit(rng)]
    y = rng.normal(size=n)
    model = sn.Model(
        lambda y, X, b, sd: -np.log(sd) - ((y - X @ b) / sd) ** 2 / 2, {"b": sn.vector(p), "sd": sn.positive}
    )
    posterior = model.posterior(y, X, prior=lambda b, sd: -np.log(sd))

    column_scales = X.max(axis=0)
    pseudoinverse = np.linalg.pinv(X / column_scales) / column_scales[:, None]
    mean = pseudoinverse @ y
    sd = np.linalg.norm(pseudoinverse, axis=1) * np.linalg.norm(y - X @ mean) / np.sqrt(n - p - 2)
    actual = [posterior.mean[:p], posterior.sd[:p]]
    checker.compare_values("mean and sd", actual, [mean, sd], 0.08 * sd, result=posterior)


@register_kind(weight=1)
def check_evidence_and_conjugacy(rng, checker):
    n = draw_sample_size(rng)
    a, b = rng.uniform(0.6, 5, 2)
    k = rng.binomial(n, rng.random())
    posterior = sn.families.binomial.posterior([k], n, prior=lambda p: stats.beta.logpdf(p, a, b))
    log_evidence = stats.betabinom.logpmf(k, n, a, b)
    checker.compare_values("evidence", posterior.log_evidence, log_evidence, 1e-4, result=posterior)

    exact = stats.beta(a + k, b + n - k)
    checker.compare_values("probability", posterior.probability(lambda p: p < exact.ppf(0.3)), 0.3, 1e-3)
    interval = sn.conjugate.beta_binomial(a, b, k, n).interval()
    checker.compare_values("conjugate interval", tuple(interval), exact.interval(0.95), 1e-6)
