"""Mixture, truncated, ordered and vague priors, against closed forms."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import statnotes as sn


def compute_normal_logpdf(x, mean, sd):
    return -np.log(2 * np.pi * sd**2) / 2 - ((x - mean) / sd) ** 2 / 2


def build_means_model(p):
    return sn.Model(lambda y, b: compute_normal_logpdf(y, b, 1), {"b": sn.vector(p)})


def update_normal_mixture(y, X, components):
    """The posterior mean and the log evidence of y ~ N(X b, I), for equally likely (mean, cov) priors."""
    log_masses = []
    means = []
    for mean, cov in components:
        marginal_cov = X @ cov @ X.T + np.eye(len(y))
        log_masses.append(stats.multivariate_normal.logpdf(y, X @ mean, marginal_cov))
        means.append(mean + cov @ X.T @ np.linalg.solve(marginal_cov, y - X @ mean))
    return special.softmax(log_masses) @ means, special.logsumexp(log_masses) - np.log(len(means))


@pytest.mark.parametrize(("p", "tolerance"), [(1, 1e-6), (2, 1e-4), (5, 0.08)])
@pytest.mark.parametrize("slab_sd", [3, 100])
def test_spikes_of_a_thousandth_are_found_anywhere(p, tolerance, slab_sd):
    y = np.array([2.5, -1, 0.4, 3, -2])[:p]
    centers = y + np.array([-2.1863, 2.7319, 1.9137, -2.6271, 2.4183])[:p]
    posterior = build_means_model(p).posterior(
        y,
        prior=lambda b: np.logaddexp(
            compute_normal_logpdf(b, centers, 0.001), compute_normal_logpdf(b, 0, slab_sd)
        ).sum(),
    )
    patterns = np.array(list(itertools.product([True, False], repeat=p)))
    components = [
        (centers * is_spike, np.diag(np.where(is_spike, 0.001, slab_sd) ** 2)) for is_spike in patterns
    ]
    mean, log_evidence = update_normal_mixture(y, np.eye(p), components)
    assert [*posterior.mean, posterior.log_evidence] == approx([*mean, log_evidence], abs=tolerance)


def test_spike_and_slab_selects_among_correlated_predictors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4)) + 2 * rng.normal(size=(40, 1))
    y = X @ [1, 0.4, 0, 0.3] + rng.normal(size=40)
    posterior = sn.Model(lambda y, X, b: compute_normal_logpdf(y, X @ b, 1), {"b": sn.vector(4)}).posterior(
        y,
        X,
        prior=lambda b: np.logaddexp(compute_normal_logpdf(b, 0, 3e-4), compute_normal_logpdf(b, 0, 2)).sum(),
    )
    components = [(np.zeros(4), np.diag(sd) ** 2) for sd in itertools.product([3e-4, 2], repeat=4)]
    assert posterior.mean == approx(update_normal_mixture(y, X, components)[0], abs=0.015)


@pytest.mark.parametrize(("method", "tolerance"), [("quadrature", 1e-4), ("sampling", 0.06)])
def test_spike_on_a_difference_is_found(method, tolerance):
    def compute_log_prior(b):
        difference = b[0] - b[1]
        mixture = np.logaddexp(
            compute_normal_logpdf(difference, 0, 0.002), compute_normal_logpdf(difference, 0, 3)
        )
        return mixture + compute_normal_logpdf(b[0] + b[1], 0, 5)

    y = np.array([2, 0.5])
    inverse = np.linalg.inv([[1, -1], [1, 1]])
    components = [(np.zeros(2), inverse @ np.diag([sd**2, 25]) @ inverse.T) for sd in (0.002, 3)]
    posterior = build_means_model(2).posterior(y, prior=compute_log_prior, method=method)
    assert posterior.mean == approx(update_normal_mixture(y, np.eye(2), components)[0], abs=tolerance)


def test_spike_in_both_parameters_is_integrated_or_flagged():
    y = np.array([2, 0.5])
    center = np.array([0.7317, -0.2291])

    def compute_log_prior(b):
        return np.logaddexp(
            compute_normal_logpdf(b, center, 0.001).sum(), compute_normal_logpdf(b, 0, 3).sum()
        )

    mean, log_evidence = update_normal_mixture(
        y, np.eye(2), [(center, 1e-6 * np.eye(2)), (0 * y, 9 * np.eye(2))]
    )
    posterior = build_means_model(2).posterior(y, prior=compute_log_prior)
    assert [*posterior.mean, posterior.log_evidence] == approx([*mean, log_evidence], abs=1e-4)
    with pytest.warns(sn.InferenceWarning, match="narrow component"):
        assert np.isnan(
            build_means_model(2).posterior(y, prior=compute_log_prior, method="sampling").mean
        ).all()


@pytest.mark.parametrize("method", ["quadrature", "sampling"])
def test_uniform_prior_far_from_the_data_gives_a_truncated_normal(method):
    model = sn.Model(
        lambda x, y, a, b: -((x - a) ** 2 + (y - b) ** 2) / 800, {"a": sn.real, "b": sn.positive}
    )
    posterior = model.posterior(
        [300],
        [5],
        prior=lambda a, b: np.where((abs(a - 365) < 10) & (abs(b - 70) < 5), 0, -np.inf),
        method=method,
    )
    expected = stats.truncnorm([2.75, 3], [3.75, 3.5], [300, 5], 20)
    assert posterior.mean == approx(expected.mean(), abs=0.3)


@pytest.mark.parametrize(("p", "tolerance"), [(1, 1e-3), (4, 0.04)])
def test_conjugate_prior_with_a_vague_precision_has_a_t_evidence(p, tolerance):
    rng = np.random.default_rng(p)
    X = rng.normal(size=(20, p))
    y = X.sum(axis=1) + rng.normal(size=20)
    model = sn.Model(
        lambda y, X, b, precision: compute_normal_logpdf(y, X @ b, precision**-0.5),
        {"b": sn.vector(p), "precision": sn.positive},
    )

    def compute_log_prior(b, precision):
        return (
            compute_normal_logpdf(b, 1, 3 * precision**-0.5).sum()
            - 0.999 * np.log(precision)
            - precision / 1000
        )

    expected = stats.multivariate_t.logpdf(y, X.sum(axis=1), np.eye(20) + 9 * X @ X.T, df=0.002)
    assert model.posterior(y, X, prior=compute_log_prior).log_evidence == approx(expected, abs=tolerance)


def test_ordered_prior_has_an_evidence():
    # With equal observations all orders are equally likely, so the evidence is that of the unordered prior.
    y = np.full(5, 0.8)
    posterior = build_means_model(5).posterior(
        y, prior=lambda b: np.where(np.all(b[1:] > b[:-1]), -b @ b / 2, -np.inf)
    )
    assert posterior.log_evidence == approx(stats.norm.logpdf(y, 0, math.sqrt(2)).sum(), abs=0.08)


def test_prior_with_one_improper_factor_has_no_evidence():
    posterior = build_means_model(4).posterior([1, 2, 3, 4], prior=lambda b: -(b[1:] ** 2).sum())
    with pytest.warns(sn.InferenceWarning, match="improper"):
        assert np.isnan(posterior.log_evidence)
