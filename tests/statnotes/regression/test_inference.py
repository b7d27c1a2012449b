"""Tests, intervals, resampling and comparison of regression fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from statnotes import families

from .reference import ROW_COUNT, TABLE, X, fit_poisson_by_irls


def test_poisson_tests_and_intervals_match_direct_computation():
    fit = families.poisson.regress("c ~ x + g", TABLE)
    y = TABLE.c.to_numpy()

    def compute_statistics(coefficient):
        """Return the likelihood-ratio and score statistics for the coefficient of x."""
        nuisance_design = X[:, [0, 2, 3]]
        offset = coefficient * X[:, 1]
        beta, _ = fit_poisson_by_irls(y, nuisance_design, offset)
        mu = np.exp(nuisance_design @ beta + offset)
        U = X.T @ (y - mu)
        return 2 * (fit.loglik - stats.poisson.logpmf(y, mu).sum()), U @ np.linalg.solve(X.T * mu @ X, U)

    for index, method in enumerate(["lr", "score"]):
        assert_allclose(fit.test({"x": 0.3}, method).statistic, compute_statistics(0.3)[index], rtol=1e-6)
        at_limits = [compute_statistics(limit)[index] for limit in fit.interval("x", method=method)]
        assert_allclose(at_limits, 3.841459, rtol=1e-4)
    merged = families.poisson.regress("c ~ x + I(g != 'a')", TABLE)
    assert_allclose(
        fit.test(lambda **b: b["g[T.b]"] - b["g[T.c]"]).statistic, 2 * (fit.loglik - merged.loglik)
    )
    assert_allclose([fit.aic, fit.bic], -2 * fit.loglik + 4 * np.array([2, np.log(ROW_COUNT)]))


def test_nonlinear_restriction_matches_the_equivalent_explicit_model():
    explicit = sn.Model(lambda y, x, a, b: y * (a + b * x) - np.exp(a + b * x), {"a": sn.real, "b": sn.real})
    actual = families.poisson.regress("c ~ x", TABLE).restrict(lambda Intercept, x: Intercept**2 + x**2 - 1)
    expected = explicit.fit(TABLE.c, TABLE.x).restrict(lambda a, b: a**2 + b**2 - 1)
    assert_allclose([actual.estimate, actual.se], [expected.estimate, expected.se], rtol=1e-5)


def test_weights_are_equivalent_to_repeated_rows():
    def summarize_fit(fit):
        limits = [*fit.interval("x"), *fit.interval("x", method="score")]
        return np.r_[
            fit.estimate, fit.se, fit.robust().se, fit.bic, limits, fit.jackknife().se, fit.residuals()
        ]

    weighted = families.poisson.regress("c ~ x", TABLE, weights="w")
    repeated = TABLE.loc[TABLE.index.repeat(TABLE.w)]
    assert_allclose(
        summarize_fit(weighted), summarize_fit(families.poisson.regress("c ~ x", repeated)), rtol=1e-5
    )


def test_jackknife_bootstrap_and_posterior_agree_with_least_squares():
    fit = families.normal.regress("y ~ x", TABLE)
    y = TABLE.y.to_numpy()
    refits = [np.linalg.lstsq(np.delete(X[:, :2], row, 0), np.delete(y, row))[0] for row in range(ROW_COUNT)]
    assert_allclose(fit.jackknife().values[:, :2], refits, rtol=1e-6)
    assert_allclose(fit.bootstrap(400, "parametric", rng=0).se, fit.se, rtol=0.15)
    assert_allclose(fit.posterior("flat").mean[:2], fit.estimate[:2], atol=1e-3)


def test_compare_tests_only_nested_fits():
    full = families.poisson.regress("c ~ x + g", TABLE)
    reduced = families.poisson.regress("c ~ I(2 * x)", TABLE)
    others = (
        families.poisson.regress("c ~ t", TABLE),
        families.poisson.regress("c ~ x + g", TABLE, link="sqrt"),
    )
    table = sn.compare(families.poisson.fit(TABLE.c), reduced, full, *others)
    assert table.against == ("", "1", "2", "1", "1")
    test = full.test({"g[T.b]": 0, "g[T.c]": 0})
    assert_allclose([table.statistic[2], table.df[2], table.pvalue[2]], [test.statistic, 2, test.pvalue])
    assert_allclose(table.to_pandas().AIC.iloc[2], full.aic)
    assert np.isnan(sn.compare(reduced, full.robust()).pvalue).all()
    assert sn.compare(full.restrict({"x": 0, "g[T.b]": 0}), full.restrict({"x": 1})).against == ("", "")
    with pytest.raises(ValueError, match="different data"):
        sn.compare(reduced, families.poisson.regress("c ~ x", TABLE[1:]))
