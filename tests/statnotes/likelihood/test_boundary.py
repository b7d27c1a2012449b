"""Maxima and null hypotheses at an end of a parameter's domain."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import (
    compute_bernoulli_logpdf,
    compute_negative_binomial_logpdf,
    compute_normal_logpdf,
)


@pytest.mark.parametrize(
    "model",
    [
        sn.families.negative_binomial,
        sn.Model(compute_negative_binomial_logpdf, {"mean": sn.positive, "alpha": sn.positive}),
    ],
)
def test_underdispersed_counts_give_zero_dispersion(model):
    fit = assert_status("boundary", model.fit, [2, 3, 3, 4, 2, 3, 4, 3, 2, 4])
    assert fit["alpha"] == 0
    assert np.isnan(fit.se).all()
    assert_allclose([fit["mean"], fit.loglik], [3, -15.822272], atol=2e-6)
    interval = assert_status("boundary", fit.interval, "alpha")
    assert interval.low == 0
    assert interval.high == pytest.approx(0.189421, abs=1e-6)
    assert assert_status("boundary", fit.test, {"alpha": 0}).pvalue == 1
    assert assert_status("boundary", model.fit, default_rng(0).binomial(40, 0.5, 2000))["alpha"] == 0


@pytest.mark.parametrize("model", [sn.families.bernoulli, sn.Model(compute_bernoulli_logpdf, {"p": sn.unit})])
def test_constant_bernoulli_sample_gives_boundary_estimate(model):
    all_zeros = assert_status("boundary", model.fit, [0] * 20)
    all_ones = assert_status("boundary", model.fit, [1] * 20)
    assert (all_zeros["p"], all_ones["p"]) == (0, 1)
    assert_allclose(assert_status("boundary", all_zeros.interval, "p").pieces, [(0, 0.09156912)], rtol=1e-6)
    assert assert_status("boundary", all_ones.interval, "p").high == 1
    interval = assert_status("boundary", all_zeros.interval, lambda p: p / (1 - p))
    assert_allclose(interval.pieces, [(0, 0.10079921)], rtol=1e-6)
    assert np.isnan(assert_status("boundary", all_zeros.interval, "p", method="wald").high)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_zero_variance_component_is_detected_in_any_units(unit):
    y = np.array([28, 8, -3, 7, -1, 1, 18, 12])
    se = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    model = sn.Model(
        lambda y, se, m, v: compute_normal_logpdf(y, m, np.sqrt(se**2 + v)), {"m": sn.real, "v": sn.positive}
    )
    unscaled, scaled = (assert_status("boundary", model.fit, c * y, c * se) for c in (1, unit))
    assert_allclose(scaled.estimate, [unit * np.average(y, weights=se**-2.0), 0], rtol=1e-6)
    limits = [assert_status("boundary", fit.interval, "m").limits for fit in (unscaled, scaled)]
    assert_allclose(limits[1] / unit, limits[0], atol=1e-4)


def test_maximum_just_inside_boundary_is_regular():
    fit = sn.Model(compute_normal_logpdf, {"mean": sn.positive}).fit([-1, 1.004])
    assert_allclose([*fit.estimate, *fit.se], [0.002, np.sqrt(0.5)], rtol=1e-4)
    assert fit.interval("mean").low == 0


def test_large_sample_maximum_just_inside_boundary_is_regular():
    x = default_rng(0).normal(size=50_000)
    model = sn.Model(compute_normal_logpdf, {"mean": sn.positive})
    assert_allclose(model.fit(x - x.mean() + 1e-4).estimate, [1e-4], rtol=1e-4)


def test_boundary_null_halves_pvalue():
    y = np.array([0, 1, 1, 2, 3, 5, 8, 12])
    fit = sn.Model(compute_negative_binomial_logpdf, {"mean": sn.positive, "alpha": sn.positive}).fit(y)
    test = assert_status("boundary", fit.test, {"alpha": 0})
    statistic = 2 * (fit.loglik - stats.poisson.logpmf(y, y.mean()).sum())
    assert_allclose([test.statistic, test.pvalue], [statistic, stats.chi2.sf(statistic, 1) / 2], rtol=1e-4)


def test_boundary_null_halves_pvalue_with_scipy_log_density():
    y = np.array([10, 7, 20, 14, 14, 12, 10, 23, 17, 20, 14, 13])  # R's InsectSprays, spray A
    model = sn.Model(
        lambda y, mu, a: stats.nbinom.logpmf(y, 1 / a, 1 / (1 + a * mu)),
        {"mu": sn.positive, "a": sn.positive},
    )
    fit = model.fit(y)
    w = 2 * (fit.loglik - stats.poisson.logpmf(y, y.mean()).sum())
    assert_allclose(assert_status("boundary", fit.test, {"a": 0}).pvalue, stats.chi2.sf(w, 1) / 2, rtol=1e-5)


def test_batch_warning_counts_boundary_replicates():
    y = default_rng(0).random((300, 30)) < 0.05
    has_no_success = ~y.any(axis=1)
    with pytest.warns(sn.InferenceWarning, match=f"{has_no_success.sum()} boundary") as caught:
        fits = sn.Model(compute_bernoulli_logpdf, {"p": sn.unit}).fit_many(y)
    assert len(caught) == 1
    assert (fits.status == np.where(has_no_success, "boundary", "ok")).all()
    assert_allclose(fits["p"], y.mean(axis=1), rtol=1e-7)
