"""Information criteria, and the detection of nested fits, in `sn.compare`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from tests.statnotes.likelihood.models import SAMPLE

CARS = sn.datasets.cars


def test_restricted_fit_gives_likelihood_ratio_test_and_criteria():
    fit = sn.families.normal.fit(SAMPLE)
    comparison = sn.compare(null=fit.restrict({"mean": 1}), full=fit)
    n = len(SAMPLE)
    w = n * np.log(1 + (SAMPLE.mean() - 1) ** 2 / SAMPLE.var())
    assert comparison.against == ("", "null")
    assert_allclose(comparison.statistic, [np.nan, w])
    assert_allclose(comparison.pvalue, [np.nan, stats.chi2.sf(w, 1)])
    assert_allclose(comparison.aic, -2 * comparison.loglik + [2, 4])
    assert_allclose(comparison.bic, -2 * comparison.loglik + np.log(n) * np.array([1, 2]))


def test_each_regression_is_tested_against_largest_nested_fit():
    constant = sn.families.normal.fit(CARS.distance)
    line = sn.families.normal.regress("distance ~ speed", CARS)
    quadratic = sn.families.normal.regress("distance ~ poly(speed, 2)", CARS)
    comparison = sn.compare(quadratic, constant, line)
    assert comparison.against == ("3", "", "2")
    assert_allclose(comparison.df, [1, np.nan, 1])
    assert "3: distance ~ speed" in repr(comparison)


def test_restrictions_are_nested_only_if_fixed_values_agree():
    fit = sn.families.normal.fit(SAMPLE)
    simple_null = fit.restrict({"mean": 1, "sd": 2})
    assert sn.compare(simple_null, fit.restrict({"mean": 1})).against == ("", "1")
    assert sn.compare(simple_null, fit.restrict({"mean": 2})).against == ("", "")


def test_different_log_densities_have_no_test():
    comparison = sn.compare(sn.families.exponential.fit(SAMPLE), sn.families.gamma.fit(SAMPLE))
    assert comparison.against == ("", "")
    assert "p-value" not in repr(comparison)


def test_weights_and_repeated_rows_are_same_data():
    weighted = sn.families.poisson.fit([1, 4, 9], weights=[2, 1, 0])
    comparison = sn.compare(weighted, sn.families.poisson.fit([4, 1, 1]))
    assert comparison.loglik[0] == pytest.approx(comparison.loglik[1])


def test_boundary_fit_warns_and_has_no_test():
    with pytest.warns(sn.InferenceWarning):
        fit = sn.families.bernoulli.fit([0] * 10)
    null = fit.restrict({"p": 0.5})
    with pytest.warns(sn.InferenceWarning, match="2 has the status boundary"):
        comparison = sn.compare(null, fit)
    assert comparison.against == ("", "1")
    assert np.isnan(comparison.pvalue).all()


def test_invalid_arguments_raise():
    family = sn.families.normal
    for fits in [(), (SAMPLE,), (family.fit_many([SAMPLE, SAMPLE]),)]:
        with pytest.raises(TypeError, match="single likelihood fits"):
            sn.compare(*fits)
    with pytest.raises(ValueError, match="different data"):
        sn.compare(family.fit(SAMPLE), family.fit(np.log(SAMPLE)))
