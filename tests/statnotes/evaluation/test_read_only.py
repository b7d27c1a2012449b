"""A function that assigns to its arguments gets the same results as one that does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn

X, Y = np.random.default_rng(0).normal(3, 2, (2, 20))
DOMAINS = {"mean": sn.real, "sd": sn.positive}


def edit_data(x, mean, sd):
    x -= mean
    x /= sd
    return -np.log(sd) - x**2 / 2


def edit_parameters(x, mean, sd):
    mean -= x
    sd *= sd
    return -np.log(sd) / 2 - mean**2 / sd / 2


@pytest.mark.parametrize("logpdf", [edit_data, edit_parameters])
def test_log_density(logpdf):
    def compute_results(model):
        fit = model.fit(X)
        return np.r_[fit.se, fit.jackknife().bias, model.regress("y ~ x", {"x": X, "y": Y}, on="mean").se]

    assert_allclose(
        compute_results(sn.Model(logpdf, DOMAINS)), compute_results(sn.families.normal), atol=1e-4
    )


def test_equations():
    def compute_residuals(x, mean):
        x -= mean
        return x

    fit = sn.Equations(compute_residuals, {"mean": sn.real}).fit(X)
    assert_allclose([fit["mean"], fit.se[0]], [X.mean(), X.std() / np.sqrt(20)], rtol=1e-6)
