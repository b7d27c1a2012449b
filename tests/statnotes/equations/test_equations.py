import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import statnotes as sn

W = np.array([1.2, 0.4, 3.1, 2.2, 0.7, 1.6, 5.3, 0.9])
# R 4, MASS::chem
CHEM = np.array([2.9, 3.1, 3.4, 3.4, 3.7, 3.7, 2.8, 2.5, 2.4, 2.4, 2.7, 2.2, 5.28, 3.37, 3.03, 3.03, 28.95,
                 3.77, 3.4, 2.2, 3.5, 3.6, 3.7, 3.7])  # fmt: skip
ONE_PARAMETER = {"t": sn.real}
TWO_PARAMETERS = {"a": sn.real, "b": sn.real}


def simulate_regression(n=60, seed=1):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(n), rng.normal(size=(n, 2))]
    return X, X @ [50, 20, -30] + rng.standard_t(3, n), rng


def compute_sandwich(A, G):
    influence = np.linalg.solve(A, G.T)
    return influence @ influence.T


@pytest.mark.parametrize("start", [None, {"t": 0}])
@pytest.mark.parametrize("unit, offset", [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9)])
def test_huber_location_agrees_with_r(unit, offset, start):  # MASS::rlm and sandwich::sandwich
    huber = sn.Equations(lambda y, t: np.clip((y - t) / (0.5 * unit), -1.345, 1.345), ONE_PARAMETER)
    fit = huber.fit(unit * CHEM + offset, start=start)
    assert_allclose([(fit["t"] - offset) / unit, fit.se[0] / unit], [3.2225, 0.136160906237963], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n, shift, k", [(60, 0, 1.345), (60, 1e6, 1.345), (60, 0, 0.1), (20_000, 0, 1.345)])
def test_huber_regression_matches_the_analytic_sandwich(n, shift, k, seed):
    X, y, _ = simulate_regression(n, seed)
    huber = sn.Equations(lambda X, y, b: X * np.clip(y - X @ b, -k, k)[:, None], {"b": sn.vector(3)})
    fit = huber.fit(X, y + shift)
    r = y + shift - X @ fit.estimate
    G = X * np.clip(r, -k, k)[:, None]
    assert_allclose(G.mean(axis=0), 0, atol=1e-7)
    assert_allclose(fit.se**2, np.diag(compute_sandwich(X.T * (abs(r) < k) @ X, G)), rtol=1e-3)


@pytest.mark.parametrize("offset", [0, 1e6])
@given(st.integers(-9, 9), st.integers(-9, 9))
def test_instrumental_variables_are_invariant_to_scale_and_offset(offset, i, j):
    X, y, rng = simulate_regression()
    x = X[:, 1]
    z = x + rng.normal(size=60)
    Z = np.c_[np.ones(60), z]
    X = X[:, :2]
    beta = np.linalg.solve(Z.T @ X, Z.T @ y)
    se = np.sqrt(compute_sandwich(Z.T @ X, Z * (y - X @ beta)[:, None])[1, 1])
    iv = sn.Equations(lambda y, x, z, a, b: [10.0**i * z * (y - a - b * x), y - a - b * x], TWO_PARAMETERS)
    fit = iv.fit(y * 10.0**j, x + offset, z + offset)
    assert_allclose(np.array([fit["b"], fit.se[1]]) / 10.0**j, [beta[1], se], rtol=1e-4)


@pytest.mark.parametrize("order", ["abt", "tba"])
def test_equation_without_data_is_accurate_at_any_scale(order):
    V = W[::-1] + np.arange(8) / 10
    equations = sn.Equations(lambda x, y, a, b, t: [x - a, y - b, t - a / b], dict.fromkeys(order, sn.real))
    se = ((W - W.mean() / V.mean() * V) / V.mean()).std() / 8**0.5  # the delta method
    for unit in np.geomspace(1e-12, 1e12, 40):
        assert_allclose(equations.fit(W * unit, V * unit).se[order.index("t")], se, rtol=1e-7)


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_stacked_ratio_equals_the_delta_method(unit):
    params = {"mu": sn.real, "v": sn.positive, "cv": sn.real}
    equations = sn.Equations(lambda x, mu, v, cv: [x - mu, (x - mu) ** 2 - v, cv - v**0.5 / mu], params)
    fit = equations.fit(W * unit)
    m = W.mean()
    s = W.std()
    influence = ((W - m) ** 2 - s**2) / (2 * s * m) - s * (W - m) / m**2
    assert_allclose([fit["cv"], fit.se[2]], [s / m, influence.std() / 8**0.5], rtol=1e-6)
    assert_allclose(fit.delta(lambda mu, v, cv: v**0.5 / mu).se, fit.se[2], rtol=1e-6)
    assert_allclose(fit.interval("cv").high, fit["cv"] + 1.959964 * fit.se[2], rtol=1e-6)
    assert_allclose(fit.test({"cv": 1}).statistic, ((fit["cv"] - 1) / fit.se[2]) ** 2)
    assert_allclose(fit.test(lambda mu, v, cv: cv - 1).pvalue, fit.test({"cv": 1}).pvalue, rtol=1e-6)


def test_root_in_bounded_domain_has_the_binomial_se():
    fit = sn.Equations(lambda x, p: x / p - (1 - x) / (1 - p), {"p": sn.unit}).fit([True] + [False] * 9)
    assert_allclose([fit["p"], fit.se[0]], [0.1, 0.009**0.5], rtol=1e-6)


def fit_with_warning(g, params, *data, **options):
    with pytest.warns(sn.InferenceWarning, match="chapter 8") as caught:
        fit = sn.Equations(g, params).fit(*data, **options)
    assert len(caught) == 1
    return fit


@pytest.mark.parametrize("x", [W, W[:7], np.round(W), np.random.default_rng(0).normal(size=6001)])
def test_a_step_function_has_a_root_but_no_sandwich(x):
    fit = fit_with_warning(lambda x, t: 0.5 - (x <= t), ONE_PARAMETER, x, start={"t": 1})
    assert fit.status == "not_regular" and np.isnan(fit.se).all()
    assert np.sort(x)[(len(x) - 1) // 2] - 1e-9 <= fit["t"] <= np.sort(x)[len(x) // 2] + 1e-9


def test_median_regression_has_no_sandwich():
    X, y, _ = simulate_regression(200)
    fit = fit_with_warning(lambda X, y, b: X * np.sign(y - X @ b)[:, None], {"b": sn.vector(3)}, X, y)
    assert fit.status == "not_regular" and np.isnan(fit.se).all()
    assert_allclose(fit.estimate, [50, 20, -30], atol=0.4)


@pytest.mark.parametrize(
    "g, params, x, status",
    [
        (lambda x, t: x + t**2, ONE_PARAMETER, W, "not_converged"),
        (lambda x, t: x * np.exp(t), ONE_PARAMETER, W, "no_maximum"),
        (lambda x, t: x + t, {"t": sn.positive}, W, "not_converged"),
        (lambda x, t: x * ((x > 0) - expit(t * x)), ONE_PARAMETER, W - 2, "no_maximum"),
        (lambda x, t: x - t, {"t": sn.unit}, [0, 0, 0], "boundary"),
        (lambda x, t: x - t, ONE_PARAMETER, [2, 2, 2], "not_regular"),
        (lambda x, t: np.clip(x - t, -1, 1), ONE_PARAMETER, [0, 1, 10, 11], "not_regular"),
        (lambda x, a, b: [x - a - b, 2 * (x - a - b)], TWO_PARAMETERS, W, "not_identified"),
        (lambda x, a, b: [x - a * b, 3 * (x - a * b)], TWO_PARAMETERS, W, "not_identified"),
    ],
)
def test_irregular_equations_report_their_status(g, params, x, status):
    fit = fit_with_warning(g, params, x)
    assert fit.status == status and np.isnan(fit.se).all()


def test_sign_changes_locate_roots_that_newton_overshoots():
    fit = fit_with_warning(lambda x, t: (x - t) / (1 + (x - t) ** 2), ONE_PARAMETER, [-10, 10])
    assert_allclose(np.sort(fit.roots[:, 0]), [-(99**0.5), 0, 99**0.5], atol=1e-7)


def test_multiple_roots_are_listed_with_the_start_first():
    fit = fit_with_warning(lambda x, t: x - t**2, ONE_PARAMETER, W, start={"t": -1})
    assert fit.status == "multiple_maxima"
    assert_allclose(fit.roots[:, 0], [-(1.925**0.5), 1.925**0.5])
    assert len(fit_with_warning(lambda x, a, b: [x - a, (x - a) ** 2 - b**2], TWO_PARAMETERS, W).roots) == 2


def test_invalid_input_raises_value_error():
    with pytest.raises(ValueError, match="a column for each of the 2"):
        sn.Equations(lambda x, a, b: x - a, TWO_PARAMETERS).fit(W)
    with pytest.raises(ValueError, match="missing"):
        sn.Equations(lambda x, t: x - t, ONE_PARAMETER).fit([1, np.nan])


@pytest.mark.parametrize("seed", range(3))
def test_huber_regression_with_many_coefficients_far_from_zero(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 8))
    beta = 100 * rng.normal(size=8)
    huber = sn.Equations(lambda X, y, b: X * np.clip(y - X @ b, -1, 1)[:, None], {"b": sn.vector(8)})
    assert_allclose(huber.fit(X, X @ beta + rng.normal(size=50)).estimate, beta, atol=1)


def test_poisson_regression_is_invariant_to_covariate_scale():
    X, _, rng = simulate_regression()
    y = rng.poisson(np.exp(X @ [5, 1, -1]))
    score = sn.Equations(lambda X, y, b: X * (y - np.exp(X @ b))[:, None], {"b": sn.vector(3)})
    assert_allclose(score.fit(X * [1, 1e7, 1], y).se * [1, 1e7, 1], score.fit(X, y).se, rtol=1e-6)


def test_exponential_decay_converges_to_the_finite_root():
    def compute_scores(x, y, a, k):
        decay = np.exp(-k * x)
        return [(y - a * decay) * decay, (y - a * decay) * x * decay]

    x = np.linspace(0, 10, 40)
    y = 500 * np.exp(-0.3 * x) + 5 * np.random.default_rng(7).normal(size=40)
    fit = sn.Equations(compute_scores, {"a": sn.positive, "k": sn.positive}).fit(x, y)
    assert_allclose(fit.estimate, [500, 0.3], rtol=0.03)


@pytest.mark.parametrize("n", [5, 21, 101, 6001])
@pytest.mark.parametrize(
    "g",
    [
        lambda x, t: np.sign(x - t),
        lambda x, t: np.sign(x - t) + (x - t) / 2,
        lambda x, t: 0.3 - (x <= t) + np.tanh(x - t),
        lambda x, t: np.tanh((x - t) / 1e-7),
        lambda x, t: np.round(4 * (x - t)) + (x - t),
    ],
)
def test_jumps_have_no_sandwich_even_with_a_smooth_term(g, n):
    fit = fit_with_warning(g, ONE_PARAMETER, np.random.default_rng(0).normal(size=n))
    assert fit.status == "not_regular" and np.isnan(fit.se).all() and abs(fit["t"]) < 1


@pytest.mark.parametrize(
    "g",
    [
        lambda x, a, b: [x - a, (x <= a) - b],  # the fraction below the mean
        lambda x, a, b: [np.sign(x - a), np.abs(x - a) - b],
        lambda x, a, b: [x - a, (x - a) ** 2 * (np.abs(x - a) < 1) - b],
    ],
)
def test_jump_in_one_of_several_equations_is_not_regular(g):
    fit = fit_with_warning(g, TWO_PARAMETERS, np.random.default_rng(0).normal(size=201))
    assert fit.status == "not_regular" and np.isnan(fit.se).all()


def test_jump_in_the_data_alone_is_regular():
    fit = sn.Equations(lambda x, t: (x <= 1) - t, ONE_PARAMETER).fit(W)
    assert_allclose([fit["t"], fit.se[0]], [3 / 8, (3 / 8 * 5 / 8 / 8) ** 0.5])


def compute_moment_terms(x, mu, v, cv):
    return [x - mu, (x - mu) ** 2 - v, cv - v**0.5 / mu]


MOMENT_EQUATIONS = sn.Equations(compute_moment_terms, {"mu": sn.real, "v": sn.positive, "cv": sn.real})


def test_counts_equal_repeated_rows():
    counts = np.array([3, 0, 1, 40, 2, 7, 1, 5])
    groups = np.array(list("abcdabcd"))
    weighted = MOMENT_EQUATIONS.fit(W, weights=counts)
    repeated = MOMENT_EQUATIONS.fit(W.repeat(counts))
    assert weighted.n == repeated.n == 59
    assert_allclose([weighted.estimate, weighted.se], [repeated.estimate, repeated.se], rtol=1e-6)
    assert_allclose(weighted.robust(groups).se, repeated.robust(groups.repeat(counts)).se, rtol=1e-6)
    with pytest.raises(ValueError, match="its own row"):
        sn.Equations(lambda x, t: (x - x.mean()) ** 2 - t, ONE_PARAMETER).fit(W, weights=counts)
    with pytest.warns(sn.InferenceWarning, match="k multiplies g.*weights="):
        assert np.isnan(sn.Equations(lambda x, k, t: k * (x - t), ONE_PARAMETER).fit(W, counts).se).all()


def test_clustered_sandwich_matches_formula_and_uses_stored_terms():
    shift = 0
    groups = np.arange(8) // 2
    fit = sn.Equations(lambda x, t: x - t - shift, ONE_PARAMETER).fit(W)
    shift = 5
    sums = (W - W.mean()).reshape(4, 2).sum(axis=1)
    assert_allclose(fit.robust(groups).se, np.linalg.norm(sums) / 8)
    assert_allclose(fit.robust(groups).robust().se, fit.se)
    with pytest.warns(sn.InferenceWarning, match="not_regular"):
        assert np.isnan(fit.robust(np.zeros(8)).se).all()


def test_pandas_and_infinite_inputs_are_read_or_rejected():
    X, y, _ = simulate_regression()
    table = pd.DataFrame(X, columns=["one", "dose", "age"])
    fit = sn.Equations(lambda X, y, b: X * (y - X @ b)[:, None], {"b": sn.vector(3)}).fit(table, y)
    assert_allclose(list(dict(fit).values()), np.linalg.lstsq(X, y)[0])
    assert fit.names == ("one", "dose", "age") and fit["b[1]"] == fit["dose"]
    with pytest.raises(ValueError, match="order y, x"):
        sn.Equations(lambda y, x, t: y - t * x, ONE_PARAMETER).fit(
            pd.Series(W, name="x"), pd.Series(W, name="y")
        )
    capped = sn.Equations(lambda x, cap, t: np.minimum(x, cap) - t, ONE_PARAMETER).fit(
        W, [np.inf] * 4 + [1] * 4
    )
    assert_allclose(capped["t"], (W[:4].sum() + 3.6) / 8)
    with pytest.raises(ValueError, match="x has 1 infinite"):
        sn.Equations(lambda x, t: x - t, ONE_PARAMETER).fit([1, 2, np.inf])


def test_exception_in_g_is_reported_unless_other_points_are_feasible():
    def reject_data(x, t):
        raise ValueError("x is outside the domain")

    with pytest.raises(ValueError, match="x is outside the domain"):
        sn.Equations(reject_data, ONE_PARAMETER).fit(W)
    fit = sn.Equations(lambda x, t: x - math.log(t), ONE_PARAMETER).fit([-3, -2, -1])
    assert_allclose(fit["t"], np.exp(-2))
