"""A status needs evidence, and its warning agrees with the numbers beside it."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from statnotes.numerics.search import multistart
from tests.statnotes.likelihood.assertions import assert_status

PAIR_MODEL = sn.Model(lambda x, y, a, b: -((x - a) ** 2 + (y - b) ** 2) / 2, {"a": sn.real, "b": sn.real})


def test_best_value_that_is_not_reached_again_is_not_converged(monkeypatch):
    x = 100.0 * np.arange(12) ** 1.5
    model = sn.Model(lambda x, m: -np.log1p((x - m) ** 2), {"m": sn.real})
    fit = model.fit(x)
    assert fit.status == "ok"
    monkeypatch.setattr(
        multistart, "propose_random_starts", lambda _, x, *rest: x[:, None].repeat(24, axis=1)
    )
    monkeypatch.setattr(multistart, "MAX_UNCONFIRMED_LEVELS", 1)
    propose = multistart.propose_slice_starts

    def propose_except_from_lower_maxima(objective, point, *rest):
        starts = propose(objective, point, *rest)
        return starts if abs(point.value[0] - fit.loglik) < 0.01 else starts * np.nan

    monkeypatch.setattr(multistart, "propose_slice_starts", propose_except_from_lower_maxima)
    unconfirmed = assert_status("not_converged", model.fit, x, start={"m": fit["m"]})
    assert np.isnan(unconfirmed["m"])
    assert_allclose(unconfirmed.local()["m"], fit["m"])


@pytest.mark.parametrize("b", [1.9601, 1.9599])
def test_distant_limit_of_ratio_solves_fieller_equation(b):
    cutoff = stats.chi2.ppf(0.95, 1)
    limits = np.ravel(PAIR_MODEL.fit([4], [b]).interval(lambda a, b: a / b).pieces)
    expected = np.sort(np.roots([b**2 - cutoff, -8 * b, 16 - cutoff]))
    assert_allclose(limits[np.isfinite(limits)], expected, rtol=1e-3)


def test_bounded_plateau_has_its_midpoint_and_its_ends():
    fit = assert_status("not_regular", sn.Model.from_scipy(stats.uniform, scale=2).fit, [5.2, 6.1, 6.6])
    assert_allclose([fit["loc"], *assert_status("not_regular", fit.interval, "loc")], [4.9, 4.6, 5.2])


def test_corner_of_support_is_not_a_discrete_parameter():
    params = {"center": sn.real, "radius": sn.positive}
    model = sn.Model(
        lambda x, center, radius: np.where(abs(x - center) <= radius, -np.log(radius), -np.inf), params
    )
    assert_allclose(assert_status("not_regular", model.fit, [2, 3, 6]).estimate, [4, 2], rtol=1e-6)


def test_integer_parameter_is_named_in_error():
    model = sn.Model(lambda x, size: stats.binom.logpmf(x, size, 0.4), {"size": sn.real})
    with pytest.raises(ValueError, match="isolated values of size"):
        model.fit([2, 7, 4])


def test_singularity_from_rounding_is_not_converged():
    # The offset rounds every observation to 0, although they differ.
    params = {"mean": sn.real, "sd": sn.positive}
    model = sn.Model(lambda x, mean, sd: -np.log(sd) - ((x + 1e20 - 1e20 + 3 - mean) / sd) ** 2 / 2, params)
    assert np.isnan(assert_status("not_converged", model.fit, [1, 2, 4]).loglik)


@pytest.mark.parametrize("null", [lambda a, b: [a - b, b - a], lambda a, b: [0 * a, a - b, a / b - 1]])
@pytest.mark.parametrize("method", ["lr", "wald", "score"])
def test_redundant_null_has_its_rank_as_df(null, method):
    test = PAIR_MODEL.fit([4], [7]).test(null, method)
    assert_allclose([test.statistic, test.df], [9 / 2, 1], rtol=1e-5)


def test_laplace_location_has_chi_square_pvalue_and_says_so():
    x = default_rng(0).laplace(size=31)
    fit = assert_status("not_regular", sn.families.laplace.fit, x)
    with pytest.warns(sn.InferenceWarning, match="still asymptotically chi-square") as caught:
        test = fit.test({fit.names[0]: 0.5})
    assert "no chi-square" not in str(caught[0].message)
    w = 2 * len(x) * np.log(np.abs(x - 0.5).sum() / np.abs(x - np.median(x)).sum())
    assert_allclose(test.pvalue, stats.chi2.sf(w, 1), rtol=1e-4)


def test_change_point_has_no_chi_square_inference():
    t = np.arange(30)
    model = sn.Model(lambda y, t, change: -((y - 2 * (t > change)) ** 2) / 2, {"change": sn.between(0, 29)})
    fit = assert_status("not_regular", model.fit, default_rng(0).normal(2.0 * (t > 12)), t)
    assert np.isnan(assert_status("not_regular", fit.test, {"change": 15.5}).pvalue)
    assert np.isnan(tuple(assert_status("not_regular", fit.interval, "change"))).all()


def test_null_that_leaves_parameter_unidentified_has_no_pvalue():
    t = np.linspace(0, 8, 40)
    params = {"height": sn.real, "center": sn.between(0, 8)}
    model = sn.Model(lambda y, t, height, center: -((y - height * np.exp(-((t - center) ** 2))) ** 2), params)
    fit = model.fit(default_rng(0).normal(3 * np.exp(-((t - 4) ** 2))), t)
    assert np.isnan(assert_status("not_identified", fit.test, {"height": 0}).pvalue)
