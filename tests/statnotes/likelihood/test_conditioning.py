"""Extreme units and offsets, and formulas that lose precision or overflow."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import special, stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import SAMPLE, build_box_cox_model, compute_normal_logpdf


@pytest.mark.parametrize("start", [None, {"m": 1e9, "s": 1}, {"s": 1}])
def test_fit_is_invariant_to_large_offset(start):
    x = 1e9 + np.array([-1.9, -0.8, -0.3, 0.1, 0.4, 0.9, 1.3, 2.7])
    model = sn.Model(lambda x, m, s: stats.logistic.logpdf(x, m, s), {"m": sn.real, "s": sn.positive})
    fit = model.fit(x, start=start)
    actual = [fit["m"] - 1e9, fit["s"], *fit.se, fit.loglik]
    assert_allclose(actual, [0.275673, 0.745272, 0.458396, 0.220417, -13.576115], atol=2e-6)


@pytest.mark.parametrize("unit", [1e-7, 1e7])
@pytest.mark.parametrize("start", [None, {"mean": 1}])
@pytest.mark.parametrize("domain", [sn.positive, sn.real])
def test_fit_is_equivariant_to_extreme_units(unit, start, domain):
    fit = sn.Model(lambda x, mean: -np.log(mean) - x / mean, {"mean": domain}).fit(unit * SAMPLE, start=start)
    actual = [*fit.estimate, *fit.se, *fit.interval("mean").pieces[0]]
    assert_allclose(actual, unit * np.array([1.925, 0.68059028, 1.03414374, 4.21240346]), rtol=1e-6)


def test_timestamp_regressor_keeps_precision():
    model = sn.Model(
        lambda y, x, a, b, sd: compute_normal_logpdf(y, a + b * x, sd),
        {"a": sn.real, "b": sn.real, "sd": sn.positive},
    )
    fit = model.fit([3.1, 3.9, 5.2, 5.8, 7.1, 8.0], 1.7e12 + 60000 * np.arange(6))
    assert_allclose([fit["b"], fit.se[1]], [1.65238095e-5, 6.51760799e-7 * np.sqrt(4 / 6)], rtol=5e-5)


@pytest.mark.parametrize("shift", [1e6, 1e7])
def test_large_covariate_offset_is_not_classified_as_ridge(shift):
    rng = default_rng(1)
    x = rng.uniform(0, 3, 60)
    y = rng.gamma(4, (1 + x) / 4)
    model = sn.Model(
        lambda y, x, a, b, k: stats.gamma.logpdf(y, k, scale=(a + b * x) / k),
        {"a": sn.real, "b": sn.real, "k": sn.positive},
    )
    centered = model.fit(y, x)
    shifted = model.fit(y, x + shift, start=dict(centered) | {"a": centered["a"] - shift * centered["b"]})
    assert_allclose(
        [shifted.estimate[1:], shifted.se[1:]], [centered.estimate[1:], centered.se[1:]], rtol=1e-3
    )


@pytest.mark.parametrize("seed", [2, 6])
def test_ill_conditioned_box_cox_fit_is_regular(seed):
    y = default_rng(seed).normal(51, 1.3, 60)
    fit = build_box_cox_model(special.boxcox).fit(y)
    _, lam, limits = stats.boxcox(y / 51, alpha=0.05)
    below, at, above = (stats.boxcox_llf(lam + h, y / 51) for h in (-0.05, 0, 0.05))
    assert_allclose([fit["lam"], fit.se[0]], [lam, 0.05 / np.sqrt(2 * at - below - above)], rtol=1e-4)
    assert_allclose(tuple(fit.interval("lam")), limits, rtol=1e-4)


def test_box_cox_fit_with_cancellation_is_not_converged():
    def compute_logpdf(y, lam, m, s):
        return stats.norm.logpdf(special.boxcox(y, lam), m, s) + (lam - 1) * np.log(y)

    model = sn.Model(compute_logpdf, {"lam": sn.real, "m": sn.real, "s": sn.positive})
    assert_status("not_converged", model.fit, default_rng(9).normal(51, 1.3, 60))  # 51 ** -6.5 is 1e-11


@pytest.mark.parametrize("offset", [1e6, 1e8, 1e9])
def test_cancellation_in_log_density_gives_not_converged(offset):
    model = sn.Model(lambda x, m: -(x * x - 2 * x * m + m * m) / 2, {"m": sn.real})
    assert_status("not_converged", model.fit, SAMPLE + offset)


def test_overflow_before_maximum_gives_not_regular():
    def compute_logpdf(x, k, rate):
        return k * np.log(rate) - np.log(special.gamma(k)) + (k - 1) * np.log(x) - rate * x

    model = sn.Model(compute_logpdf, {"k": sn.positive, "rate": sn.positive})
    fit = assert_status("not_regular", model.fit, SAMPLE + 30)
    assert np.isnan(assert_status("not_regular", fit.interval, "k").low)
