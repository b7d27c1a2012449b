"""Likelihoods that are unbounded, or whose supremum is at infinity."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import special

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import (
    SAMPLE,
    build_logistic_model,
    compute_bernoulli_logpdf,
    compute_normal_logpdf,
    compute_weibull_logpdf,
)


@pytest.mark.parametrize(
    "logpdf",
    [
        lambda y, x, a, b: y * (a + b * x) - np.logaddexp(0, a + b * x),
        lambda y, x, a, b: y * (a + b * x) - np.log(1 + np.exp(a + b * x)),
        lambda y, x, a, b: compute_bernoulli_logpdf(y, special.expit(a + b * x)),
    ],
)
@pytest.mark.parametrize(
    ("y", "x", "low", "statistic"),
    [
        ([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6], 0.735298, 8.317766),
        ([1, 1, 0, 0, 0, 0, 1, 1, 1, 1], [0] * 6 + [1] * 4, 0.707661, 5.822063),
    ],
)
def test_separation_gives_one_sided_interval(logpdf, y, x, low, statistic):
    fit = assert_status("no_maximum", sn.Model(logpdf, {"a": sn.real, "b": sn.real}).fit, y, x)
    assert np.isnan([fit["b"], *fit.se, assert_status("no_maximum", fit.test, {"b": 0}, "wald").pvalue]).all()
    assert_allclose(assert_status("no_maximum", fit.interval, "b").pieces, [(low, np.inf)], atol=2e-6)
    assert_allclose(assert_status("no_maximum", fit.test, {"b": 0}).statistic, statistic, atol=2e-6)


@pytest.mark.parametrize("complete", [True, False])
def test_separation_is_detected_among_many_coefficients(complete):
    rng = default_rng(0)
    X = np.c_[np.ones(150), np.arange(150) < 10, rng.normal(size=(150, 8))]
    y = X[:, 2] > 0 if complete else (rng.random(150) < 0.5) | (X[:, 1] == 1)

    separated = assert_status("no_maximum", build_logistic_model(10).fit, y, X)
    if complete:
        assert np.isnan(separated.estimate).all()
        assert separated.loglik == pytest.approx(0, abs=1e-8)
    else:  # The first ten rows are fitted perfectly, and the rest as if alone.
        remaining_fit = build_logistic_model(9).fit(y[10:], np.delete(X[10:], 1, axis=1))
        assert_allclose(separated.estimate, np.insert(remaining_fit.estimate, 1, np.nan), rtol=1e-5)
        assert_allclose(separated.loglik, remaining_fit.loglik)


def test_heavy_censoring_gives_no_maximum():
    t = [120, 340, 560, 800, 950]
    fit = assert_status("no_maximum", sn.Model(lambda t, mean: -t / mean, {"mean": sn.positive}).fit, t)
    assert_allclose(assert_status("no_maximum", fit.interval, "mean").pieces, [(1442.160, np.inf)], rtol=1e-6)
    model = sn.Model(compute_weibull_logpdf, {"shape": sn.positive, "scale": sn.positive})
    fit = assert_status("no_maximum", model.fit, t, [0, 0, 0, 0, 1])
    with pytest.warns(sn.InferenceWarning):
        assert_allclose(fit.profile("shape")([10, 100, 1000]), [-5.7231, -3.2513, -0.9487], atol=1e-4)


def test_student_t_df_diverges_for_light_tails():
    x = default_rng(0).uniform(size=30)
    fit = assert_status("no_maximum", sn.families.student_t.fit, x)
    assert_allclose(fit.estimate, [x.mean(), x.std(), np.nan], rtol=1e-5)


@pytest.mark.parametrize(
    ("logpdf", "params", "x"),
    [
        (
            lambda x, k, s, c: compute_weibull_logpdf(x - c, 1, k, s),
            {"k": sn.positive, "s": sn.positive, "c": sn.real},
            [10.1, 10.2, 10.5, 11.1, 12.4, 15.0, 21.3, 38.0],
        ),
        (
            lambda x, m, s: np.logaddexp(compute_normal_logpdf(x, 0), compute_normal_logpdf(x, m, s)),
            {"m": sn.real, "s": sn.positive},
            SAMPLE,
        ),
        (
            lambda x, a, b, s: compute_normal_logpdf(0.1 + 0.3 * x, a + b * x, s),
            {"a": sn.real, "b": sn.real, "s": sn.positive},
            SAMPLE,
        ),
        (lambda x, rate: np.log(rate) - rate * x, {"rate": sn.positive}, [0, 0, 0]),
    ],
)
def test_unbounded_likelihood_gives_infinite_loglik(logpdf, params, x):
    fit = assert_status("no_maximum", sn.Model(logpdf, params).fit, x)
    assert fit.loglik == np.inf
    assert np.isnan([fit.estimate, fit.se]).all()


@pytest.mark.parametrize(
    "name", ["normal", "gamma", "beta", "weibull", "lognormal", "cauchy", "laplace", "uniform"]
)
def test_constant_sample_gives_no_maximum(name):
    assert_status("no_maximum", getattr(sn.families, name).fit, [0.7] * 5)


def test_constant_sample_gives_no_maximum_despite_cancellation():
    def compute_gamma_logpdf(x, a, b):
        return a * np.log(b) - special.gammaln(a) + (a - 1) * np.log(x) - b * x

    model = sn.Model(compute_gamma_logpdf, {"a": sn.positive, "b": sn.positive})
    assert_status("no_maximum", model.fit, [0.7] * 5)
