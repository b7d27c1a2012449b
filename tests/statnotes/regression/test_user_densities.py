"""Regression on a user's log-density."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import statnotes as sn
from statnotes import families

from .reference import TABLE, X


def test_censored_exponential_rates_and_residuals_match_closed_forms():
    model = sn.Model(
        lambda t, event, rate: event * np.log(rate) - rate * t,
        {"rate": sn.positive},
        cdf=lambda t, rate: -np.expm1(-rate * t),
    )
    fit = model.regress("t + b ~ 0 + g", TABLE)
    sums = TABLE.groupby("g")[["t", "b"]].sum()
    assert_allclose([fit.estimate, fit.se], [np.log(sums.b / sums.t), sums.b**-0.5], rtol=1e-6)
    uncensored_residuals = stats.norm.ppf(stats.expon.cdf(TABLE.t * fit.predict().estimate))
    assert_allclose(fit.residuals()[TABLE.b], uncensored_residuals[TABLE.b], atol=1e-9)
    assert (fit.residuals() > uncensored_residuals)[~TABLE.b].all()


def test_scalar_only_density_matches_the_family():
    model = sn.Model(
        lambda x, rate: math.log(rate) - rate * x,
        {"rate": sn.positive},
        sample=lambda rng, n, rate: rng.exponential(size=n) / float(rate),
    )
    fit = model.regress("t ~ x", TABLE[:20])
    family_fit = families.exponential.regress("t ~ x", TABLE[:20])
    assert_allclose([fit.estimate, fit.se], [family_fit.estimate, family_fit.se], rtol=1e-5)
    assert_allclose(fit.bootstrap(60, "parametric", rng=0).se, family_fit.se, rtol=0.4)


def test_density_that_reduces_over_its_parameter_is_called_row_by_row():
    model = sn.Model(lambda x, mean: -((x - np.max(mean)) ** 2) / 2, {"mean": sn.real})
    assert_allclose(
        model.regress(TABLE.y[:15], X[:15, :2]).estimate, np.linalg.lstsq(X[:15, :2], TABLE.y[:15])[0]
    )


def test_vector_parameter_is_constant_across_rows():
    def compute_ordinal_logpdf(y, eta, gaps):
        cuts = np.r_[-np.inf, 0, np.cumsum(gaps), np.inf]
        y = y.astype(int)
        return np.log(special.expit(cuts[y + 1] - eta) - special.expit(cuts[y] - eta))

    y = np.digitize(TABLE.y, [0, 1, 2])
    fit = sn.Model(compute_ordinal_logpdf, {"eta": sn.real, "gaps": sn.vector(2, sn.positive)}).regress(
        y, X[:, :2], on="eta"
    )
    solution = optimize.minimize(
        lambda v: -compute_ordinal_logpdf(y, X[:, :2] @ v[:2], np.abs(v[2:])).sum(), np.ones(4)
    )
    assert_allclose(fit.estimate, np.abs(solution.x), rtol=1e-4)


def test_box_cox_restricted_to_power_zero_is_the_log_regression():
    model = sn.Model(
        lambda y, mu, sd, a: -np.log(sd) - ((y**a - 1) / a - mu) ** 2 / (2 * sd**2) + (a - 1) * np.log(y),
        {"mu": sn.real, "sd": sn.positive, "a": sn.real},
    )
    null = model.regress("t ~ x", TABLE, on="mu").restrict({"a": 0})
    assert_allclose(null.estimate[:2], np.linalg.lstsq(X[:, :2], np.log(TABLE.t))[0], rtol=1e-5)


def test_density_with_coupled_rows_is_rejected():
    with pytest.raises(ValueError, match="its own row only"):
        sn.Model(lambda y, m: -((y - y.mean() - m) ** 2), {"m": sn.real}).regress("y ~ x", TABLE)
