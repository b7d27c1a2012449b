"""Every kind of fit has the same interface for Wald inference, and gives the same results."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn

rng = np.random.default_rng(0)
x = rng.uniform(0, 4, 40)
groups = np.arange(40) // 4
y = 1 + 2 * x + x * rng.normal(size=40)
A = pd.DataFrame({"a": 1.0, "b": x})
LINE_PARAMS = {"a": sn.real, "b": sn.real}
FITS = {
    "likelihood": lambda: sn.Model(lambda y, x, a, b: -((y - a - b * x) ** 2) / 2, LINE_PARAMS).fit(y, x),
    "equations": lambda: sn.Equations(
        lambda y, x, a, b: [y - a - b * x, x * (y - a - b * x)], LINE_PARAMS
    ).fit(y, x),
    "least squares": lambda: sn.least_squares(A, y),
}


def compute_expected_sandwich(X, labels):
    beta = np.linalg.lstsq(X, y)[0]
    bread = np.linalg.inv(X.T @ X)
    scores = X * (y - X @ beta)[:, None]
    sums = np.array([scores[labels == k].sum(axis=0) for k in set(labels)])
    return beta, bread @ sums.T @ sums @ bread


def copy_by_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("cluster", [None, groups])
@pytest.mark.parametrize("kind", FITS)
def test_sandwich_inference_matches_explicit_formulas(kind, cluster):
    (a, b), V = compute_expected_sandwich(A.to_numpy(), np.arange(40) if cluster is None else cluster)
    fit = copy_by_pickle(copy_by_pickle(FITS[kind]()).robust(cluster=cluster))
    assert dict(fit) == pytest.approx({"a": a, "b": b}) and fit.n == 40
    assert_allclose(fit.cov, V, rtol=1e-5)
    assert_allclose(fit.intervals().high, [a, b] + 1.959964 * np.sqrt(np.diag(V)), rtol=1e-5)
    D = np.array([1 / b, -a / b**2])
    assert_allclose(fit.delta(lambda a, b: a / b).se ** 2, D @ V @ D, rtol=1e-5)
    assert_allclose(fit.interval(lambda a, b: a / b).low, a / b - 1.959964 * (D @ V @ D) ** 0.5, rtol=1e-5)
    h = np.array([a - 1, b - 2])
    for null in {"a": 1, "b": 2}, lambda a, b: [a - 1, b - 2]:
        assert_allclose(fit.test(null).pvalue, stats.chi2.sf(h @ np.linalg.solve(V, h), 2), rtol=1e-5)


@pytest.mark.parametrize("kind", FITS)
def test_displayed_method_name_is_accepted_as_argument(kind):
    fit = FITS[kind]()
    interval = fit.interval("b")
    test = fit.test({"b": 2})
    assert fit.interval("b", method=interval.method).pieces == interval.pieces
    assert (
        fit.test({"b": 2}, test.method).pvalue == fit.test({"b": 2}, method=test.method).pvalue == test.pvalue
    )
    with pytest.raises(ValueError, match="method"):
        fit.interval("b", method="best")


def test_least_squares_uses_t_and_f_distributions_for_functions():
    fit = sn.least_squares(A, y)
    expected = stats.linregress(x, y)
    for slope in (lambda a, b: b), (lambda beta: beta[1]):
        assert_allclose(fit.interval(slope).high, expected.slope + stats.t.ppf(0.975, 38) * expected.stderr)
        assert fit.test(slope).df == (1, 38)
        assert_allclose([fit.test(slope).pvalue, fit.test({"b": 0}).pvalue], expected.pvalue, rtol=1e-6)


def test_multiple_responses_match_separate_fits():
    batch = sn.least_squares(A.to_numpy(), np.c_[y, y**2, -y])
    single = sn.least_squares(A.to_numpy(), y**2)
    for get_result in [
        lambda fit: fit["beta[1]"],
        lambda fit: fit.delta(lambda beta: beta[0] / beta[1]).se,
        lambda fit: fit.intervals().low,
        lambda fit: fit.test({"beta": [1, 2]}).statistic,
        lambda fit: fit.robust(groups).se.T,
        lambda fit: fit.robust().test([[0, 1], [0, 2]]).statistic,
        lambda fit: fit.robust().interval(lambda beta: beta[1] ** 2).low,
    ]:
        assert_allclose(get_result(batch)[1], get_result(single), rtol=1e-7)


def test_non_estimable_functions_are_nan():
    with pytest.warns(sn.InferenceWarning, match="not_identified"):
        fit = sn.least_squares(A.assign(c=1.0), y)
    full_rank = sn.least_squares(A, y)
    assert_allclose(
        fit.delta(lambda a, b, c: (a + c) / b).se, full_rank.delta(lambda a, b: a / b).se, rtol=1e-6
    )
    with pytest.warns(sn.InferenceWarning, match="not estimable"):
        assert np.isnan(fit.delta(lambda a, b, c: a / b).estimate)
    with pytest.warns(sn.InferenceWarning, match="not estimable"):
        assert_allclose(fit.intervals().low, [np.nan, full_rank.interval("b").low, np.nan])


def test_singular_cluster_sandwich_keeps_slope_standard_error():
    X = np.c_[x, np.eye(10)[groups]]
    with pytest.warns(sn.InferenceWarning, match="do not vary enough"):
        fit = sn.least_squares(X, y).robust(groups)
    assert fit.status == "not_regular" and np.isnan(fit.se[1:]).all()
    assert_allclose(fit.se[0] ** 2, compute_expected_sandwich(X, groups)[1][0, 0])
    assert fit.interval("beta[0]").status == "ok"


def test_weighted_sandwich_is_accurate_with_timestamp_regressor():
    step = np.round(100 * x)
    w = np.arange(40) % 4
    expected = sn.least_squares((np.sqrt(w) * [np.ones(40), step]).T[w > 0], (np.sqrt(w) * y)[w > 0])
    shifted = sn.least_squares(np.c_[np.ones(40), 1.7e12 + step], y, weights=w)
    assert_allclose(shifted.robust(groups).se[1], expected.robust(groups[w > 0]).se[1], rtol=1e-8)
    assert_allclose(shifted.delta(lambda beta: 2 * beta[1]).se, 2 * expected.se[1], rtol=1e-6)


@pytest.mark.parametrize("kind", FITS)
def test_step_function_has_nan_standard_error(kind):
    fit = FITS[kind]()
    with pytest.warns(sn.InferenceWarning, match="delta method fails"):
        assert np.isnan(fit.delta(lambda a, b: a + np.round(20 * b)).se)


def test_label_column_raises_no_count_warning():
    label = np.arange(40) % 3
    means = {"m": sn.vector(3)}
    equations = sn.Equations(lambda y, k, m: np.eye(3)[k.astype(int)] * (y[:, None] - m), means)
    model = sn.Model(lambda y, k, m: -((y - m[k.astype(int)]) ** 2) / 2, means)
    for fit in equations.fit(y, label), model.fit(y, label).robust():
        assert_allclose(fit.se, [y[k::3].std() / len(y[k::3]) ** 0.5 for k in range(3)], rtol=1e-5)
