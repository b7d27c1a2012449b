"""Likelihoods that are constant along a ridge."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import CHI2_95, SAMPLE, build_logistic_model, compute_normal_logpdf


@pytest.mark.parametrize("domain", [sn.real, sn.positive])
@pytest.mark.parametrize(
    "g", [lambda a, b: a + b, lambda a, b: a * b, lambda a, b: a**2 + b**2, lambda a, b: a - b]
)
def test_ridge_allows_inference_on_identified_function_only(g, domain):
    model = sn.Model(lambda x, a, b: compute_normal_logpdf(x, g(a, b)), {"a": domain, "b": domain})
    fit = assert_status("not_identified", model.fit, SAMPLE)
    assert np.isnan([fit.estimate, fit.se]).all()
    identified = assert_status("not_identified", fit.delta, g)
    assert_allclose([identified.estimate, identified.se], [1.925, 8**-0.5], rtol=1e-5)
    interval = assert_status("not_identified", fit.interval, g)
    assert_allclose(interval.pieces[0], 1.925 + np.sqrt(CHI2_95 / 8) * np.array([-1, 1]), rtol=1e-5)
    assert np.isnan(assert_status("not_identified", fit.test, {"a": 1}).pvalue)


@pytest.mark.parametrize("g", [lambda a, b: a + b, lambda a, b: a**2 + b**2, lambda a, b: np.exp(a) * b])
def test_curved_ridge_is_not_classified_as_weak_maximum(g):
    x = default_rng(0).gamma(3, size=(40, 6)) * np.geomspace(0.01, 100, 40)[:, None]
    model = sn.Model(lambda x, a, b: -np.log(g(a, b)) - x / g(a, b), {"a": sn.positive, "b": sn.positive})
    with pytest.warns(sn.InferenceWarning):
        assert set(model.fit_many(x).status) == {"not_identified"}


def test_parameters_off_ridge_keep_standard_errors():
    model = sn.Model(
        lambda x, m, a, b: compute_normal_logpdf(x, m, np.hypot(a, b)),
        {"m": sn.real, "a": sn.positive, "b": sn.positive},
    )
    fit = assert_status("not_identified", model.fit, SAMPLE)
    assert_allclose(
        [fit.estimate, fit.se],
        [[SAMPLE.mean(), np.nan, np.nan], [SAMPLE.std() / np.sqrt(8), np.nan, np.nan]],
        rtol=1e-5,
    )


def test_collinear_dummies_leave_other_coefficients_identified():
    rng = default_rng(0)
    X = np.c_[np.ones(200), np.eye(3)[np.arange(200) % 3], rng.normal(size=(200, 4))]
    y = rng.random(200) < 0.4

    collinear = assert_status("not_identified", build_logistic_model(8).fit, y, X)
    full_rank = build_logistic_model(7).fit(y, X[:, 1:])
    assert np.isnan(collinear.estimate[:4]).all()
    assert_allclose(
        [collinear.estimate[4:], collinear.se[4:]], [full_rank.estimate[3:], full_rank.se[3:]], rtol=1e-5
    )
    contrast = assert_status("not_identified", collinear.delta, lambda b: b[1] - b[2])
    assert_allclose(contrast.se, full_rank.delta(lambda b: b[0] - b[1]).se, rtol=1e-5)
