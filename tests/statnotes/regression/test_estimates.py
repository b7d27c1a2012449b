"""Estimates and standard errors, against published fits, closed forms and Fisher scoring."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import statnotes as sn
from statnotes import families

from .reference import (
    ROW_COUNT,
    TABLE,
    USER_BERNOULLI,
    X,
    compute_se,
    fit_logistic_by_irls,
    fit_poisson_by_irls,
)

# Bliss (1935), as analysed in Dobson and Barnett, An Introduction to Generalized Linear Models, chapter 7.
BEETLES = {
    "dose": [1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839],
    "exposed": [59, 60, 62, 56, 63, 59, 62, 60],
    "dead": [6, 13, 18, 28, 52, 53, 61, 60],
}


@pytest.mark.parametrize(
    "link, estimate, deviance",
    [
        ("logit", [-60.72, 34.27], 11.23),
        ("probit", [-34.94, 19.73], 10.12),
        ("cloglog", [-39.57, 22.04], 3.45),
    ],
)
def test_binomial_regression_matches_the_published_beetle_fits(link, estimate, deviance):
    fit = families.binomial.regress("dead + exposed ~ dose", BEETLES, link=link)
    _, n, y = BEETLES.values()
    assert_allclose(fit.estimate, estimate, atol=0.006)
    assert_allclose(2 * (stats.binom.logpmf(y, n, np.divide(y, n)).sum() - fit.loglik), deviance, atol=0.006)


@pytest.mark.parametrize("model", [families.bernoulli, USER_BERNOULLI])
def test_logistic_estimates_and_sandwiches_match_fisher_scoring(model):
    fit = model.regress("b ~ x + g", TABLE)
    beta, information = fit_logistic_by_irls(TABLE.b, X)
    assert fit.names == ("Intercept", "x", "g[T.b]", "g[T.c]")
    assert_allclose([fit.estimate, fit.se], [beta, compute_se(information)], rtol=1e-6)
    influence = X * (TABLE.b.to_numpy() - special.expit(X @ beta))[:, None] @ np.linalg.inv(information)
    assert_allclose(fit.robust().se, np.linalg.norm(influence, axis=0), rtol=1e-5)
    cluster_sums = pd.DataFrame(influence).groupby(TABLE.m.to_numpy()).sum()
    assert_allclose(fit.robust(cluster=TABLE.m).se, np.linalg.norm(cluster_sums, axis=0), rtol=1e-5)


def test_timestamp_covariate_does_not_lose_precision():
    table = TABLE.assign(time=1.7e9 + 600 * TABLE.x.round(2))
    fit = families.normal.regress("y ~ time", table)
    line = stats.linregress(table.time - 1.7e9, TABLE.y)
    assert_allclose(
        [fit["time"], fit.se[1]], [line.slope, line.stderr * np.sqrt(1 - 2 / ROW_COUNT)], rtol=1e-6
    )
    half_width = stats.t.ppf(0.975, ROW_COUNT - 2) * line.stderr
    assert_allclose(
        np.subtract(tuple(fit.interval("time", method="rstar")), line.slope),
        [-half_width, half_width],
        rtol=0.01,
    )
    at_mean_time = fit.predict({"time": table.time.mean()})
    assert_allclose(at_mean_time.high, TABLE.y.mean() + 1.959964 * fit["sd"] / np.sqrt(ROW_COUNT), rtol=1e-6)


@pytest.mark.parametrize("link, power", [("log", 1), ("inverse", 2), ("identity", 0)])
def test_gamma_regression_solves_the_likelihood_equations_in_extreme_units(link, power):
    fit = families.gamma.regress(1e-6 * TABLE.t, (X + [0, 1e6, 0, 0]) * [1, 1e3, 1, 1], link=link)
    mu = 1e6 * fit.predict().estimate
    terms = X.T * (TABLE.t.to_numpy() - mu) * mu ** (power - 2)  # of the likelihood equations
    assert_allclose(terms.sum(axis=1) / np.linalg.norm(terms, axis=1), 0, atol=1e-5)


def test_second_predictor_estimates_the_sd_of_each_group():
    fit = families.normal.regress("y ~ 0 + g", TABLE, also={"sd": "0 + g"})
    groups = TABLE.groupby("g").y
    sd = groups.std(ddof=0)
    n = groups.size()
    assert fit.names[3:] == ("sd~g[a]", "sd~g[b]", "sd~g[c]")
    assert_allclose(fit.estimate, np.r_[groups.mean(), np.log(sd)], atol=1e-7)
    assert_allclose(fit.se, np.r_[sd / n**0.5, (2 * n) ** -0.5], rtol=1e-5)


def test_cauchy_regression_avoids_the_local_maximum_at_leverage_points():
    x = np.r_[np.linspace(0, 1, 30), np.full(8, 12.0)]
    y = np.r_[5 * x[:30], np.zeros(8)] + np.random.default_rng(1).normal(0, 0.05, 38)
    assert_allclose(families.cauchy.regress("y ~ x", {"x": x, "y": y})["x"], 5, atol=0.1)


@pytest.mark.parametrize("control_count", [1e4, 1e8])
def test_log_odds_ratio_is_accurate_with_very_unequal_weights(control_count):
    counts = np.array([control_count, 12, 2 * control_count, 50])
    fit = families.bernoulli.regress("y ~ x", {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1]}, weights=counts)
    assert_allclose([fit["x"], fit.se[1]], [np.log(50 / 24), np.sqrt((1 / counts).sum())], rtol=5e-6)


def test_poisson_regression_is_accurate_for_very_large_counts():
    y = np.random.default_rng(0).poisson(np.exp(25 + X[:, 1]))
    fit = families.poisson.regress(y, X)
    beta, information = fit_poisson_by_irls(y, X)
    assert_allclose([(fit.estimate - beta) / fit.se, fit.se / compute_se(information) - 1], 0, atol=1e-5)


def test_large_sample_with_a_rare_level_matches_fisher_scoring():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(30_000), rng.normal(size=30_000), np.arange(30_000) < 25]
    y = rng.random(30_000) < special.expit(X[:, 1])
    for model, design in [(families.bernoulli, X), (USER_BERNOULLI, X[:, :2])]:
        fit = model.regress(y, design)
        beta, information = fit_logistic_by_irls(y, design)
        assert_allclose([fit.estimate, fit.se], [beta, compute_se(information)], rtol=2e-5)


@pytest.mark.parametrize("n, intercept", [(400, 0), (400, 5), (30_000, 0)])
def test_regular_fit_computes_the_full_information_matrix_once(n, intercept, monkeypatch):
    rng = np.random.default_rng(5)
    X = np.c_[np.ones(n), rng.normal(size=(n, 5))]
    offset = rng.uniform(size=n)
    y = rng.poisson(np.exp(X @ np.r_[intercept, 0.5, -0.5, 0.2, 0, 0] + offset))
    row_counts = []
    compute_information = sn.formulas.regression_information

    def record_information_call(X, W, Z):
        row_counts.append(W.size)
        return compute_information(X, W, Z)

    monkeypatch.setattr(sn.formulas, "regression_information", record_information_call)
    user_model = sn.Model(lambda y, mean: y * np.log(mean / (y + 1)) - mean + y, {"mean": sn.positive})
    for model in (sn.families.poisson, user_model):
        row_counts.clear()
        fit = model.regress(y, X, offset=offset)
        mean = np.exp(X @ fit.estimate + offset)
        cov = np.linalg.inv((X.T * mean) @ X)
        assert fit.status == "ok" and n <= sum(row_counts) < 2 * n
        assert_allclose(cov @ X.T @ (y - mean) / fit.se, 0, atol=1e-6)
        assert_allclose(fit.se, np.sqrt(np.diag(cov)), rtol=1e-5)
