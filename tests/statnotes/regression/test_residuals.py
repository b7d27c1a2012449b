"""Quantile residuals and their plot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from statnotes import families

from .reference import TABLE, USER_BERNOULLI


def test_residuals_of_counts_are_standard_normal():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    table = {"x": x, "y": rng.poisson(np.exp(x - 1))}
    user_model = sn.Model(
        lambda y, m: y * np.log(m) - m, {"m": sn.positive}, cdf=lambda y, m: stats.poisson.cdf(y, m)
    )
    residuals = families.poisson.regress("y ~ x", table).residuals()
    assert stats.kstest(residuals, "norm").pvalue > 0.05
    assert_allclose(user_model.regress("y ~ x", table).residuals(), residuals, atol=1e-6)
    with pytest.raises(ValueError, match="cdf="):
        USER_BERNOULLI.regress("b ~ x", TABLE).residuals()


def test_extreme_outlier_has_an_accurate_residual_in_both_plots():
    y = np.r_[np.linspace(-1, 1, 399), 100]
    fit = families.normal.fit(y)
    assert_allclose(fit.residuals(), stats.zscore(y), atol=1e-7)
    left, right = fit.plot()
    assert_allclose(
        [left.lines[-1].get_ydata(), right.lines[-1].get_ydata()], [stats.zscore(y)] * 2, atol=1e-7
    )
