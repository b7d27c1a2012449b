"""Intervals for parameters, and for monotone functions of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status, get_limits
from tests.statnotes.likelihood.models import (
    EXPONENTIAL_MODEL,
    MEAN_MODEL,
    SAMPLE,
    WEIBULL_MODEL,
    Z_95,
    compute_bernoulli_logpdf,
    compute_normal_kernel,
    compute_weibull_logpdf,
)

SEEDS = st.integers(0, 10**6)


def test_function_target_matches_reparameterized_model():
    data = sn.datasets.lung.time, sn.datasets.lung.event
    model = sn.Model(
        lambda t, event, shape, median: compute_weibull_logpdf(
            t, event, shape, median / np.log(2) ** (1 / shape)
        ),
        {"shape": sn.positive, "median": sn.positive},
    )
    median_fit = model.fit(*data)
    fit = WEIBULL_MODEL.fit(*data)

    def compute_median(shape, scale):
        return scale * np.log(2) ** (1 / shape)

    for method in ("profile", "wald"):
        assert_allclose(
            get_limits(fit.interval(compute_median, method=method)),
            get_limits(median_fit.interval("median", method=method)),
            rtol=1e-6,
        )
    assert_allclose(
        fit.test(lambda **theta: compute_median(**theta) - 300).statistic,
        median_fit.test({"median": 300}).statistic,
    )
    assert_allclose(fit.profile(compute_median)([200, 400]), median_fit.profile("median")([200, 400]))


@given(SEEDS)
def test_profile_interval_is_invariant_to_reparameterization(seed):
    x = default_rng(seed).exponential(size=6)
    log_rate_fit = sn.Model(lambda x, eta: eta - np.exp(eta) * x, {"eta": sn.real}).fit(x)
    assert_allclose(
        np.exp(log_rate_fit.interval("eta").limits),
        EXPONENTIAL_MODEL.fit(x).interval("rate").limits,
        rtol=1e-5,
    )


def test_score_interval_for_proportion_matches_wilson():
    wilson = stats.binomtest(3, 20).proportion_ci(method="wilson")
    fit = sn.families.binomial.fit(3, 20)
    assert_allclose(get_limits(fit.interval("p", method="score")), wilson, rtol=1e-6)
    assert_allclose(fit.significance("p", "score")(list(wilson)), [0.975, 0.025], rtol=1e-5)


def test_limits_of_tiny_tail_probability_keep_relative_precision():
    fit = sn.families.exponential.fit(SAMPLE)
    rate = fit.interval("rate")
    assert_allclose(
        get_limits(fit.interval(lambda rate: np.exp(-20 * rate))),
        np.exp(-20 * np.array([rate.high, rate.low])),
        rtol=1e-4,
    )


def test_limit_far_below_estimate_keeps_relative_precision():
    fit = sn.families.normal.fit([1, 25, -12, 9])
    assert_allclose(fit.interval(lambda mean, sd: 10**mean).low, 10 ** fit.interval("mean").low, rtol=1e-2)


@pytest.mark.parametrize("inverse_link", [special.expit, lambda eta: 1 / (1 + np.exp(-eta))])
def test_interval_treats_zero_times_log_zero_as_zero(inverse_link):
    rng = default_rng(3)
    x = rng.lognormal(0, 1, 30)
    y = rng.random(30) < special.expit(-2 + 1.5 * x)
    model = sn.Model(
        lambda y, x, a, b: compute_bernoulli_logpdf(y, inverse_link(a + b * x)), {"a": sn.real, "b": sn.real}
    )
    fit = model.fit(y, x)
    assert_allclose(tuple(fit.interval("b")), [0.377, 3.020], rtol=2e-3)  # R's confint


def test_overflow_gives_nan_limit():
    fit = sn.Model(lambda x, m: MEAN_MODEL.logpdf(x, m) + 0 * np.exp(m), {"m": sn.real}).fit([709.0])
    low, high = assert_status("not_regular", fit.interval, "m")
    assert low == pytest.approx(709 - Z_95)
    assert np.isnan(high)


def test_limit_near_edge_of_feasible_region_matches_r():
    rng = default_rng(52)
    age = rng.integers(20, 80, 150)
    treated = rng.integers(0, 2, 150)
    y = rng.random(150) < np.exp(-1.95 + 0.024 * age - 0.3 * treated)
    model = sn.Model(
        lambda y, u, v, a, b, c: compute_bernoulli_logpdf(y, np.exp(a + b * u + c * v)),
        dict.fromkeys("abc", sn.real),
    )
    assert_allclose(tuple(model.fit(y, age, treated).interval("c")), [-0.3083, 0.2944], atol=2e-4)  # R's glm


def test_profile_with_asymptote_gives_infinite_limit():
    y = np.array([1, 4, 8, 4, 2, 5, 9, 6, 2, 3])
    model = sn.Model(
        lambda y, m, k: stats.nbinom.logpmf(y, k, k / (k + m)), {"m": sn.positive, "k": sn.positive}
    )
    fit = model.fit(y)
    low = optimize.brentq(
        lambda k: stats.nbinom.logpmf(y, k, k / (k + y.mean())).sum() - fit.loglik + Z_95**2 / 2, 0.1, 10
    )
    assert_allclose(fit.interval("k").pieces, [[low, np.inf]], rtol=1e-4)
    assert_allclose(fit.interval(lambda m, k: 1 / k).pieces, [[0, 1 / low]], rtol=1e-4)


@pytest.mark.filterwarnings("ignore::statnotes.InferenceWarning")
def test_nuisance_variance_leaves_boundary_along_profile():
    rng = default_rng(17)
    s = rng.uniform(0.2, 2, 6)
    y = rng.normal(0, s)
    taus = np.linspace(0, 8, 2001)[:, None]
    model = sn.Model(
        lambda y, s, m, v: compute_normal_kernel(y, m, np.sqrt(s**2 + v)), {"m": sn.real, "v": sn.positive}
    )
    fit = model.fit(y, s)
    for limit in fit.interval("m"):
        profile_loglik = compute_normal_kernel(y, limit, np.hypot(s, taus)).sum(axis=1).max()
        assert_allclose(2 * (fit.loglik - profile_loglik), Z_95**2, rtol=1e-3)
