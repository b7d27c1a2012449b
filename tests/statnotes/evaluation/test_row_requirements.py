"""Each method gives the right answer for the row dependence that it allows, and refuses any other."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn

SLOPE = {"b": sn.real}
RNG = np.random.default_rng(0)
X = RNG.normal(size=160)
PAIR = np.arange(160) // 2
UTILITY = (X + RNG.gumbel(size=160)).reshape(-1, 2)
IS_CHOSEN = (UTILITY.max(axis=1, keepdims=True) == UTILITY).ravel()
TIME = RNG.exponential(np.exp(-X))
NOISE = RNG.normal(size=600)


def compute_conditional_logit(y, x, pair, b):
    pair = pair.astype(int)
    return y * (b * x - np.log(np.bincount(pair, np.exp(b * x))[pair]))


def compute_partial_loglik(time, x, b):
    return b * x - np.log((time >= time[:, None]) @ np.exp(b * x))


def compute_autoregression(y, b):
    return -((y - b * np.r_[0, y[:-1]]) ** 2) / 2


def test_matched_pairs_equal_logistic_regression_on_differences():
    fit = sn.Model(compute_conditional_logit, SLOPE).fit(IS_CHOSEN, X, PAIR)
    differences = X[IS_CHOSEN] - X[~IS_CHOSEN]
    expected = sn.Model(lambda d, b: -np.logaddexp(0, -b * d), SLOPE).fit(differences)
    assert_allclose(fit.robust(cluster="pair").se, expected.robust().se, rtol=1e-5)
    assert_allclose(fit.bootstrap(99, cluster="pair", rng=1).se, expected.bootstrap(99, rng=1).se, rtol=1e-5)
    for call in (fit.robust, fit.jackknife, fit.bootstrap):
        with pytest.raises(ValueError, match=r"its group.*cluster="):
            call()
    for method in (fit.robust, fit.bootstrap):
        with pytest.raises(ValueError, match="in other clusters"):
            method(cluster=np.roll(PAIR, 1))
    with pytest.raises(ValueError, match=r"no column 'set'.*y, x, pair"):
        fit.robust(cluster="set")
    assert pickle.loads(pickle.dumps(fit)).robust(cluster="pair").status == "ok"


@pytest.mark.parametrize(
    ("logpdf", "columns"),
    [
        (compute_partial_loglik, [TIME, X]),
        (lambda x, b: b * x - np.log(np.cumsum(np.exp(b * x))), [X[np.argsort(-TIME)]]),
        (lambda time, b: compute_partial_loglik(time, X, b), [TIME]),
        (lambda event, b: event * compute_partial_loglik(TIME, X, b), [TIME < 1]),
    ],
)
def test_partial_likelihood_has_no_sandwich(logpdf, columns):
    fit = sn.Model(logpdf, SLOPE).fit(*columns)
    for call in (fit.robust, lambda: fit.robust(PAIR), lambda: fit.bootstrap(cluster=PAIR)):
        with pytest.raises(ValueError, match="as independent"):
            call()


def test_jackknife_of_partial_likelihood_equals_refits():
    model = sn.Model(compute_partial_loglik, SLOPE)
    time, x = TIME[:15], X[:15]
    expected = [model.fit(np.delete(time, row), np.delete(x, row)).estimate for row in range(15)]
    assert_allclose(model.fit(time, x).jackknife().values, expected, rtol=1e-5)


def test_bootstrap_refuses_terms_that_a_repeated_row_changes():
    def compute_cross_validation(x, width):
        kernel = np.exp(-(((x - x[:, None]) / width) ** 2) / 2) / width
        return np.log((kernel - np.diag(np.diag(kernel))).sum(axis=1))

    with pytest.raises(ValueError, match="repeated row"):
        sn.Model(compute_cross_validation, {"width": sn.positive}).fit(X[:40]).bootstrap()


def test_sandwich_of_series_equals_that_of_regression_on_the_lag():
    y = NOISE * np.linspace(1, 3, len(NOISE))
    lag = np.r_[0, y[:-1]]
    expected = np.linalg.norm(lag * (y - lag * (lag @ y) / (lag @ lag))) / (lag @ lag)
    assert_allclose(sn.Model(compute_autoregression, SLOPE).fit(y).robust().se, expected, rtol=1e-5)
    with_closure = sn.Model(lambda y, b: -((y - b * lag) ** 2) / 2, SLOPE).fit(y)
    assert_allclose(with_closure.robust().se, expected, rtol=1e-5)
    with pytest.raises(ValueError, match="pass it as a data argument"):
        with_closure.bootstrap()


def test_sandwich_refuses_series_with_correlated_scores():
    fit = sn.Model(lambda y, b: -((y + np.r_[0, y[:-1]] - b) ** 2) / 2, SLOPE).fit(NOISE)
    with pytest.raises(ValueError, match="correlated at lag 1"):
        fit.robust()
    assert_allclose(fit.robust(cluster=np.arange(600) // 15).se, 2 / np.sqrt(600), rtol=0.25)


def test_equations_have_no_sandwich_until_clusters_contain_their_groups():
    def compute_within_terms(y, x, pair, b):
        pair = pair.astype(int)
        return (x - np.bincount(pair, x)[pair] / 2) * (y - b * x)

    with pytest.warns(sn.InferenceWarning, match="its group"):
        fit = sn.Equations(compute_within_terms, SLOPE).fit(TIME, X, PAIR)
    assert fit.status == "not_regular"
    assert np.isnan(fit.se).all()
    expected = sn.least_squares(X[::2] - X[1::2], TIME[::2] - TIME[1::2]).robust()
    clustered = fit.robust(cluster="pair")
    assert clustered.status == "ok"
    assert_allclose([clustered.estimate, clustered.se], [expected.estimate, expected.se], rtol=1e-5)


def test_dependence_that_vanishes_at_the_estimate_is_found():
    equations = sn.Equations(lambda x, b: x - b * (1 + x.std()), SLOPE)
    with pytest.warns(sn.InferenceWarning, match="many other rows"):
        assert np.isnan(equations.fit(np.r_[X, -X]).se).all()


def test_multinomial_counts_have_no_sandwich():
    model = sn.Model(
        lambda counts, p: counts * np.log([p * p, 2 * p * (1 - p), (1 - p) ** 2]), {"p": sn.unit}
    )
    with pytest.raises(ValueError, match="counts multiplies"):
        model.fit([5, 30, 15]).robust()


def test_cluster_fixed_effects_leave_the_slope_a_standard_error():
    table = {"y": TIME, "x": X, "unit": PAIR // 4}
    with pytest.warns(sn.InferenceWarning, match="do not vary enough"):
        fit = sn.families.normal.regress("y ~ x + C(unit)", table).robust(cluster=table["unit"])
    x, y = (column.reshape(-1, 8) - column.reshape(-1, 8).mean(axis=1, keepdims=True) for column in (X, TIME))
    expected = np.linalg.norm((x * (y - fit["x"] * x)).sum(axis=1)) / (x**2).sum()
    assert_allclose(fit.delta("x").se, expected, rtol=1e-5)
    assert fit.interval("x").status == "ok"
    with pytest.warns(sn.InferenceWarning, match="do not vary enough"):
        assert np.isnan(fit.interval("Intercept").low)


def test_bca_interval_of_coupled_terms_equals_that_of_the_row_wise_form():
    time = TIME[:40]
    coupled = sn.Model(lambda time, b: -((time.mean() - b) ** 2) / 2 + 0 * time, SLOPE).fit(time)
    resamples = coupled.bootstrap(199, rng=1)
    expected = sn.Model(lambda time, b: -((time - b) ** 2) / 2, SLOPE).fit(time).bootstrap(199, rng=1)
    assert_allclose(tuple(resamples.interval("b")), tuple(expected.interval("b")), rtol=1e-5)
    with pytest.raises(ValueError, match="studentised"):
        resamples.interval("b", method="studentised")
