"""Maxima at a kink, or at the edge of a support that depends on the parameters."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import optimize, stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import SAMPLE


@pytest.mark.parametrize(
    "logpdf",
    [
        lambda x, top: np.where(x <= top, -np.log(top), -np.inf),
        lambda x, top: -np.inf if np.any(x > top) else -np.log(top) + 0 * x,
        lambda x, top: stats.uniform.logpdf(x, 0, top),
    ],
)
def test_parameter_dependent_support_gives_no_chi_square_inference(logpdf):
    fit = assert_status("not_regular", sn.Model(logpdf, {"top": sn.positive}).fit, SAMPLE)
    assert_allclose([fit["top"], fit.loglik], [5.3, -8 * np.log(5.3)], rtol=1e-10)
    assert np.isnan([*fit.se, assert_status("not_regular", fit.interval, "top").high]).all()
    assert np.isnan(assert_status("not_regular", fit.test, {"top": 7}).pvalue)


def test_smooth_parameter_is_estimated_at_support_edge():
    fit = assert_status("not_regular", sn.Model.from_scipy(stats.pareto, loc=0).fit, SAMPLE)
    assert_allclose(fit.estimate, [1 / np.log(SAMPLE / 0.4).mean(), 0.4], rtol=1e-6)


@pytest.mark.parametrize("n", [7, 8, 5001])
def test_laplace_estimate_is_median(n):
    x = default_rng(n).laplace(3, 2, n)
    fit = assert_status("not_regular", sn.families.laplace.fit, x)
    assert_allclose(fit.estimate, [np.median(x), np.abs(x - np.median(x)).mean()], rtol=1e-6)


def test_least_absolute_deviations_match_linear_program():
    rng = default_rng(1)
    X = np.c_[np.ones(41), rng.normal(size=(41, 2))]
    y = X @ [1, 2, 3] + rng.laplace(size=41)
    program = optimize.linprog(-y, A_eq=X.T, b_eq=np.zeros(3), bounds=(-1, 1))
    model = sn.Model(lambda y, X, b: -np.abs(y - X @ b), {"b": sn.vector(3)})
    fit = assert_status("not_regular", model.fit, y, X)
    assert_allclose(fit.loglik, program.fun, rtol=1e-8)
