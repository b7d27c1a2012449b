"""Pseudo-true values and sandwich variances, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import statnotes as sn

NORMAL = sn.Model(
    lambda x, mu, v: -np.log(v) / 2 - (x - mu) ** 2 / (2 * v), {"mu": sn.real, "v": sn.positive}
)


@pytest.mark.parametrize("sigma", [1, 2, 3])
def test_logistic_model_of_normal_data_matches_quadrature(sigma):
    model = sn.Model(lambda x, t: x - t - 2 * np.log1p(np.exp(x - t)), {"t": sn.real})
    limit = sn.pseudo_true(model, stats.norm(5, sigma))
    I = stats.norm.expect(lambda z: np.tanh(sigma * z / 2) ** 2)
    J = (1 - I) / 2
    actual = [a.item() for a in (limit.value, limit.I, limit.J, limit.G, limit.sandwich)]
    assert_allclose(actual, [5, I, J, J**2 / I, I / J**2], rtol=1e-6)


def test_gamma_model_of_uniform_data_matches_closed_form():
    limit = sn.pseudo_true(sn.families.gamma, stats.uniform())
    a, rate = limit.value
    assert_allclose([np.log(a) - special.digamma(a), rate], [1 - np.log(2), 2 * a], rtol=1e-7)
    assert_allclose(limit.I, [[1, -1 / 4], [-1 / 4, 1 / 12]], rtol=1e-6)
    assert_allclose(limit.J, [[special.polygamma(1, a), -1 / rate], [-1 / rate, a / rate**2]], rtol=1e-6)


@pytest.mark.parametrize(
    "truth",
    [stats.expon(), stats.uniform(1e3), stats.gamma(2, scale=1e-8), stats.t(6), stats.loggamma(2),
     stats.poisson(1000), stats.binom(9, 0.2), stats.rv_discrete(values=([0.5, 1, 4], [0.2, 0.5, 0.3]))],
)  # fmt: skip
def test_normal_model_sandwich_matches_the_first_four_moments(truth):
    m, v, skew, kurtosis = truth.stats(moments="mvsk")
    limit = sn.pseudo_true(NORMAL, truth)
    units = np.array([v**0.5, v])
    assert_allclose((limit.value - [m, v]) / units, 0, atol=1e-6)
    assert_allclose(limit.sandwich / np.outer(units, units), [[1, skew], [skew, kurtosis + 2]], atol=2e-5)


@pytest.mark.parametrize(
    "truth, status", [(stats.cauchy(), "no_maximum"), (stats.t(2), "no_maximum"), (stats.t(4), "not_regular")]
)
def test_infinite_moments_set_the_status(truth, status):
    with pytest.warns(sn.InferenceWarning, match="chapter 15"):
        limit = sn.pseudo_true(NORMAL, truth)
    assert limit.status == status and np.isnan(limit.sandwich).all()


def test_mass_outside_the_support_raises():
    for model in (
        sn.families.gamma,
        sn.Model(lambda x, a: np.log(a) + (a - 1) * np.log(x), {"a": sn.positive}),
    ):
        with pytest.raises(ValueError, match="outside the model's support"):
            sn.pseudo_true(model, stats.norm(5))


@pytest.mark.parametrize("truth", [stats.norm(1, 2), stats.expon(), stats.laplace(3, 1e-4)])
def test_laplace_model_gives_the_median_and_its_variance(truth):
    median = truth.median()
    deviation = 2 * truth.expect(lambda x: x - median, lb=median, ub=truth.isf(1e-14)) + median - truth.mean()
    limit = sn.pseudo_true(sn.families.laplace, truth)
    assert_allclose(limit.value, [median, deviation], rtol=1e-5)
    assert_allclose(limit.sandwich[0, 0], 1 / (2 * truth.pdf(median)) ** 2, rtol=0.005)


@pytest.mark.parametrize("truth", [stats.poisson(3), stats.dgamma(3)])
def test_median_without_a_positive_density_has_nan_sandwich(truth):
    with pytest.warns(sn.InferenceWarning):
        assert np.isnan(sn.pseudo_true(sn.families.laplace, truth).sandwich).all()
