"""Regressions with no regular maximum: aliasing, separation and the bounds of a link."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import statnotes as sn
from statnotes import families

from .reference import ROW_COUNT, TABLE, USER_BERNOULLI, X

ignore_inference_warnings = pytest.mark.filterwarnings("ignore::statnotes.InferenceWarning")


@ignore_inference_warnings
def test_aliased_columns_are_named_and_the_others_are_estimated():
    table = TABLE.assign(twice=2 * TABLE.x + 1)
    full = families.poisson.regress("c ~ x + g", TABLE)
    with pytest.warns(sn.InferenceWarning, match="aliased.*: Intercept, x, twice "):
        fit = families.poisson.regress("c ~ x + twice + g", table)
    assert fit.status == "not_identified" and np.isnan(fit.estimate[:3]).all()
    assert_allclose([fit.estimate[3:], fit.se[3:]], [full.estimate[2:], full.se[2:]], rtol=1e-5)
    assert_allclose(fit.predict(table).high, full.predict(TABLE).high, rtol=1e-5)
    assert np.isnan(fit.predict(table.assign(twice=0)).estimate).all()


@ignore_inference_warnings
def test_duration_is_aliased_with_its_two_timestamps():
    table = TABLE.assign(start=1.7e9 + 1e3 * TABLE.x, end=1.7e9 + 1e3 * TABLE.x + TABLE.t)
    assert families.normal.regress("y ~ start + end + I(end - start)", table).status == "not_identified"


@ignore_inference_warnings
def test_level_with_no_events_is_named_and_has_a_one_sided_interval():
    table = TABLE.assign(c=TABLE.c * (TABLE.g != "c"))
    with pytest.warns(sn.InferenceWarning, match=r"separated.*: g\[T.c\] "):
        fit = families.poisson.regress("c ~ g", table)
    total = table.groupby("g").c.sum()
    n = table.groupby("g").size()
    assert_allclose(fit.estimate, [np.log(total.a / n.a), np.log(total.b / n.b * n.a / total.a), np.nan])
    upper = np.log(np.expm1(3.841459 / 2 / total.a) * n.a / n.c)
    assert_allclose(tuple(fit.interval("g[T.c]")), [-np.inf, upper], rtol=1e-4)


@ignore_inference_warnings
@pytest.mark.parametrize("model", [families.bernoulli, USER_BERNOULLI])
def test_separation_agrees_with_linear_programming(model):
    def is_separated(y, X):
        A = X * (2 * y - 1)[:, None]
        return optimize.linprog(-A.sum(axis=0), -A, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7

    y = TABLE.b.to_numpy()
    subsamples = np.random.default_rng(0).integers(ROW_COUNT, size=(40, 14))
    expected = [is_separated(y[rows], X[rows]) for rows in subsamples]
    assert 5 < sum(expected) < 35
    assert [model.regress(y[rows], X[rows]).status == "no_maximum" for rows in subsamples] == expected


@ignore_inference_warnings
def test_separation_and_aliasing_are_detected_among_fifty_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 50))
    y = rng.random(600) < 0.5
    assert families.bernoulli.regress(X[:, 0] > X[:, 1], X).status == "no_maximum"
    X[:, 49] = X[:, 3] - X[:, 7]
    assert np.flatnonzero(np.isnan(families.bernoulli.regress(y, X).se)).tolist() == [3, 7, 49]


@ignore_inference_warnings
@pytest.mark.parametrize("seed, status", [(1, "ok"), (3, "boundary")])
def test_profile_along_the_bound_of_a_log_link_matches_constrained_optimization(seed, status):
    rng = np.random.default_rng(seed)
    k = rng.integers(2, 7)
    X = np.c_[np.ones(40), rng.random((40, k - 1))]
    y = rng.binomial(1, np.exp(-X @ np.r_[0.3, np.full(k - 1, 1.5 / k)]))

    def maximize_loglik(*restrictions):
        constraints = [optimize.LinearConstraint(X, ub=0), *restrictions]
        return -optimize.minimize(
            lambda b: -stats.bernoulli.logpmf(y, np.exp(np.minimum(X @ b, -1e-12))).sum(),
            -np.eye(k)[0],
            method="SLSQP",
            constraints=constraints,
            options={"ftol": 1e-10},
        ).fun

    fit = families.bernoulli.regress(y, X, link="log")
    assert fit.status == status
    assert_allclose(fit.loglik, maximize_loglik(), atol=1e-4)
    high = fit.interval("beta[1]").high
    assert_allclose(
        fit.loglik - maximize_loglik(optimize.LinearConstraint(np.eye(k)[1], high, high)), 1.9207, atol=1e-3
    )
