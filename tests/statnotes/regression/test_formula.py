"""A formula means what it appears to, for the fit and for new rows, or its error shows the spelling."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from statnotes import InferenceWarning, families

RNG = np.random.default_rng(3)
N = 40
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, N),
        "z": RNG.normal(size=N),
        "k": RNG.integers(1, 8, N),
        "g": RNG.choice(list("abc"), N),
        "a": RNG.random(N) < 0.5,
        "b": RNG.random(N) < 0.5,
        "w": RNG.integers(0, 4, N),
        "date": pd.date_range("2020-01-01", periods=N, freq="3D"),
        "y": RNG.normal(size=N),
    },
    index=RNG.permutation(N) + 100,
)
regress = families.normal.regress


def solve_least_squares(*columns):
    return np.linalg.lstsq(np.column_stack([np.ones(N), *columns]), TABLE.y)[0]


@pytest.mark.parametrize(
    "formula, message",
    [
        ("y - z ~ x", "I(y - z) ~"),
        ("y/k ~ x", "successes + trials"),
        ("y*z ~ x", "I(y*z) ~"),
        ("-y ~ x", "I(-y) ~"),
        ("y + z ~ x", "I(y + z)"),
        ("y ~ x + x^2", "I(x**2)"),
        ("y ~ (x - 1)**2", "I((x - 1)**2)"),
        ("y ~ x*x", "I(x * x)"),
        ("y ~ x/z", "I(x / z)"),
        ("y ~ 1/x", "I(1 / x)"),
        ("y ~ k + x - z", "I(x - z)"),
        ("y ~ I(k^2)", "I(x**2)"),
        ("y ~ I(k > 1 & a)", "parentheses"),
        ("y ~ x + (1|g)", "no random effects"),
        ("y ~ as.factor(k)", "C(x)"),
        ("y ~ sqrt(x)", "np.sqrt(x)"),
        ("cbind(k, 9 - k) ~ x", "successes + trials"),
        ("y ~ offset(x):g", "interaction offset(x):g"),
        ("y ~ pd.cut(x, [3, 5, 9])", "has no level"),
        ("y ~ C(g.map({'a': 1, 'b': 2}))", "has no level"),
    ],
)
def test_error_shows_the_spelling(formula, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        regress(formula, TABLE)


@pytest.mark.parametrize(
    "terms, count", [("(x + z + k)^2", 7), ("g/x", 6), ("a/x", 3), ("x*g - x:g", 4), ("x - 1", 1)]
)
def test_operators_on_terms_are_accepted(terms, count):
    assert len(regress(f"y ~ {terms}", TABLE).names) == count + 1


@pytest.mark.parametrize(
    "term, values",
    [
        ("I(a + b)", 1 * TABLE.a + 1 * TABLE.b),
        ("I(k**-1)", 1 / TABLE.k),
        ("exp10(z)", 10**TABLE.z),
        ("I((date - date.min()).dt.days)", 3 * np.arange(N)),
    ],
)
def test_arithmetic_has_its_mathematical_meaning(term, values):
    assert_allclose(regress(f"y ~ {term}", TABLE).estimate[:2], solve_least_squares(values), atol=1e-7)


def test_quoted_names_are_distinct_and_a_column_does_not_hide_a_function():
    table = TABLE.rename(columns={"x": "T+", "z": "T-", "k": "scale"})
    fit = regress("y ~ scale(`T+`) + scale(`T-`) + scale(scale)", table)
    assert_allclose(fit.estimate[:4], solve_least_squares(stats.zscore(TABLE[["x", "z", "k"]], ddof=1)))
    assert fit.names[1] == "scale(`T+`)"


@pytest.mark.parametrize("term", ["I(x - x.min())", "I((x - np.mean(x)) / np.std(x))", "I(x - x.iloc[0])"])
def test_prediction_keeps_the_statistics_of_the_fitted_table(term):
    prediction = regress(f"y ~ {term}", TABLE).predict({"x": [20, 30]})
    assert_allclose(prediction.estimate, np.polyval(np.polyfit(TABLE.x, TABLE.y, 1), [20, 30]))


def test_offset_keeps_the_statistics_of_the_fitted_table():
    prediction = families.poisson.regress("k ~ 1", TABLE, offset="np.log(x / x.sum())").predict({"x": 2})
    assert_allclose(prediction.estimate, 2 * TABLE.k.sum() / TABLE.x.sum())


@pytest.mark.parametrize("term", ["I(x.rank())", "pd.qcut(x, 3)", "pd.cut(x, 3)", "np.cumsum(x)"])
def test_term_that_depends_on_other_rows_predicts_only_the_fitted_table(term):
    fit = regress(f"y ~ {term}", TABLE)
    assert_allclose(fit.predict(TABLE).estimate, fit.predict().estimate)
    with pytest.raises(ValueError, match=re.escape(f"{term} has no value for a new table")):
        fit.predict(TABLE.head())


@pytest.mark.parametrize("term", ["a", "C(a)", "I(~a)", "I(a.astype(str))"])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_booleans_match_numbers_but_not_text(term, dtype):
    fit = regress(f"y ~ {term}", TABLE.astype({"a": dtype}))
    for values in ([False, True], [0, 1], [0.0, 1.0]):
        assert_allclose(fit.predict({"a": values}).estimate, TABLE.y.groupby(TABLE.a).mean(), atol=1e-7)
    with pytest.raises(TypeError, match="'a'.*'True'"):
        fit.predict({"a": ["True"]})


def test_new_row_may_be_a_series_and_a_date_may_be_text():
    fit = regress("y ~ C(date.dt.month)", TABLE)
    assert_allclose(fit.predict({"date": "2021-01-15"}).estimate, TABLE.y.iloc[:11].mean())
    assert_allclose(fit.predict(TABLE.iloc[0]).estimate, TABLE.y.iloc[:11].mean())
    X = TABLE[["x", "z"]]
    assert_allclose(
        regress(TABLE.y, X).predict(X.iloc[0]).estimate, X.iloc[0] @ np.linalg.lstsq(X, TABLE.y)[0]
    )


@pytest.mark.parametrize("term", ["bs(x, df=4)", "scale(x)", "I(x - x.mean())", "I(x.rank())", "I(x/len(x))"])
def test_weighted_term_is_that_of_the_repeated_rows(term):
    expected = regress(f"y ~ {term}", TABLE.loc[TABLE.index.repeat(TABLE.w)]).estimate
    assert_allclose(regress(f"y ~ {term}", TABLE, weights="w").estimate, expected, atol=1e-6)


def test_level_of_zero_weight_has_no_coefficient_and_no_prediction():
    fit = regress("y ~ g", TABLE, weights=1 * (TABLE.g != "a"))
    means = TABLE.y.groupby(TABLE.g).mean()
    assert_allclose(fit.estimate[:-1], [means.b, means.c - means.b])
    with pytest.warns(InferenceWarning, match="weight 0"):
        assert_array_equal(np.isnan(fit.predict().estimate), TABLE.g == "a")


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ np.log(x)", "x ~ z"])
def test_text_in_a_numeric_column_is_named(formula):
    table = TABLE.astype({"x": str})
    table.loc[107, "x"] = "?"
    with pytest.raises(ValueError, match=r"'x'.*'\?' in the row labelled 107"):
        regress(formula, table)


def test_labels_that_resemble_numbers_are_levels():
    assert regress("y ~ g", TABLE.replace({"g": {"a": "0", "b": "1", "c": "2+"}})).names[2] == "g[T.2+]"


def test_interaction_with_too_many_columns_names_its_factors():
    with pytest.raises(ValueError, match=r"C\(x\) has 40 levels"):
        regress("y ~ C(x):C(z)", TABLE)


def test_cluster_names_a_column_that_the_formula_does_not_read():
    table = TABLE.copy()
    fit = regress("y ~ x", table)
    table.loc[:, "k"] = 0
    assert_allclose(fit.robust(cluster="k").se, fit.robust(cluster=TABLE.k).se)
    with pytest.raises(ValueError, match="no column named 'id'"):
        fit.robust(cluster="id")


@pytest.mark.parametrize("n, mean", [(5, 2), (30, 400), (900, 0.3), (900, 50)])
def test_limits_for_a_count_are_negative_binomial_quantiles(n, mean):
    y = np.random.default_rng(n).poisson(mean, n)
    limits = families.poisson.regress("y ~ 1", {"y": y}).predict({"y": 0}, observation=True)
    assert_array_equal([*limits.low, *limits.high], stats.nbinom.ppf([0.025, 0.975], y.sum(), n / (n + 1)))
