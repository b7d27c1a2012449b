"""The forms of data and of log-densities that a model accepts, and its errors for invalid ones."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from tests.statnotes.likelihood.models import (
    EXPONENTIAL_MODEL,
    LINE_MODEL,
    LINE_PARAMETERS,
    MEAN_MODEL,
    SAMPLE,
)

SEEDS = st.integers(0, 10**6)
LOGISTIC_MODEL = sn.Model(sn.families.logistic.logpdf, {"location": sn.real, "scale": sn.positive})


@pytest.mark.parametrize(
    "container", [list, tuple, pd.Series, pd.DataFrame, np.int8, lambda x: pd.array(x, "Int64")]
)
def test_fit_accepts_containers_and_narrow_integers(container):
    model = sn.Model(lambda x, v: -np.log(v) / 2 - x**2 / (2 * v), {"v": sn.positive})
    assert_allclose(model.fit(container([100, 120, -90])).estimate, [32500 / 3])


def test_fit_converts_booleans_to_numbers():
    assert_allclose(sn.families.bernoulli.fit(pd.Series([True, False, False, False])).estimate, [0.25])


def test_batch_of_masked_arrays_raises():
    with pytest.raises(ValueError, match="masked"):
        sn.families.normal.fit_many([np.ma.masked_equal([1.0, 2, 3, -999], -999)] * 2)


def test_fit_accepts_infinite_censoring_bound():
    low = np.array([0, 0, 1, 1, 2.0])
    high = np.array([1, 1, 2, 2, np.inf])
    model = sn.Model(lambda a, b, rate: np.log(np.exp(-rate * a) - np.exp(-rate * b)), {"rate": sn.positive})
    fit = model.fit(low, high)
    assert_allclose(fit["rate"], np.log(2))  # geometric: 4 failures in 8 periods at risk


def test_data_used_as_index_or_boolean_raises_with_explanation():
    indexing_model = sn.Model(lambda y, group, b: MEAN_MODEL.logpdf(y, b[group]), {"b": sn.vector(2)})
    with pytest.raises((IndexError, TypeError), match="arrive as floats"):
        indexing_model.fit(SAMPLE, SAMPLE > 1)
    negating_model = sn.Model(lambda y, smoker, m: MEAN_MODEL.logpdf(y, m * ~smoker), {"m": sn.real})
    with pytest.raises(TypeError, match="arrive as floats"):
        negating_model.fit(SAMPLE, SAMPLE > 1)


def test_weights_repeat_rows_and_count_columns_raise():
    deaths = sn.datasets.horse_kicks.deaths
    frequency = sn.datasets.horse_kicks.frequency
    model = sn.Model(lambda k, w, mu: w * (k * np.log(mu) - mu), {"mu": sn.positive})
    with pytest.raises(ValueError, match="weights="):
        model.fit(deaths, frequency).robust()
    rows = deaths.repeat(frequency.astype(int))
    fit = sn.families.poisson.fit(deaths, weights=frequency)
    assert_allclose(
        [fit["mean"], fit.n, fit.robust().se[0]], [0.61, 200, rows.std() / np.sqrt(200)], rtol=1e-6
    )
    assert_allclose(fit.test({"mean": 0.5}, "score").statistic, 200 * 0.11**2 / 0.5, rtol=1e-6)
    assert_allclose(fit.bic, np.log(200) - 2 * stats.poisson.logpmf(rows, 0.61).sum())
    for weights, message in [([1, 2], "lengths differ"), (frequency / 3, "whole numbers"), (0, "all 0")]:
        with pytest.raises(ValueError, match=message):
            sn.families.poisson.fit(deaths, weights=weights)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, np.nan, 2], "x has 1 missing.*position 1"),
        ([1, None], "missing"),
        ([1, pd.NA], "missing"),
        (pd.Series([1, None], dtype="Int64"), "missing"),
        (np.ma.masked_equal([1, 2], 2), "missing"),
        ([1, np.inf], "infinite"),
        ([], "empty"),
        (["1", "2"], "real numbers"),
        ([[1, 2], [3]], "different lengths"),
        ([[1, 2], [3, 4]], "one value per observation"),
    ],
)
def test_invalid_data_raise_specific_errors(x, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EXPONENTIAL_MODEL.fit(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LINE_MODEL.fit(SAMPLE, SAMPLE[:3]), "lengths differ"),
        (lambda: LINE_MODEL.fit(pd.Series(SAMPLE), pd.Series(SAMPLE)[::-1]), "pandas indexes"),
        (
            lambda: LINE_MODEL.fit(pd.Series(SAMPLE, name="x"), pd.Series(SAMPLE, name="y")),
            "in the order y, x",
        ),
        (lambda: LINE_MODEL.fit(SAMPLE), "x is missing"),
        (lambda: LINE_MODEL.fit_many(np.ones((8, 8)), SAMPLE), r"X\[None\]"),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE, start={"rate": -1}), "outside its domain"),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE, start={"mean": 1}), "the names are rate"),
        (
            lambda: sn.Model(lambda x, m: -np.sum((x - m) ** 2), {"m": sn.real}).fit(SAMPLE),
            "leave out the sum",
        ),
        (lambda: sn.Model(lambda x, m: m * np.log(x), {"m": sn.real}).fit([1, -1]), r"observation 1 \(-1\)"),
        (lambda: sn.Model(lambda X, b: X @ b, {"b": sn.vector(3)}).fit(np.ones((4, 2))), "fails at every"),
        (lambda: sn.Model(lambda x, m: x, {"m": "real"}), "domain of 'm'"),
        (lambda: sn.families.poisson.fit([1, 2.5]), "whole number.*observation 1 is 2.5"),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE).interval("rate", level=95), "between 0 and 1"),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE).interval("rate", method="rstar"), "sample="),
        (lambda: EXPONENTIAL_MODEL.likelihood(SAMPLE).expected_information(rate=1), "information="),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE).robust().test({"rate": 1}, "lr"), "robust"),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE).test(lambda rate: rate + 1), "satisfies the null"),
        (lambda: EXPONENTIAL_MODEL.fit(SAMPLE).test(lambda rate: rate == 1), "real number"),
        (lambda: LINE_MODEL.fit(SAMPLE, SAMPLE**2).test(lambda a, b: [a - b, a - b - 1]), "contradict"),
        (lambda: LINE_MODEL.fit(SAMPLE, SAMPLE**2).interval(lambda a: a), "all the parameters by name"),
    ],
)
def test_invalid_calls_raise_specific_errors(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_math_function_on_data_raises_with_replacement():
    with pytest.raises(TypeError, match="gammaln"):
        sn.Model(lambda x, m: x * math.log(m) - m - math.lgamma(x + 1), {"m": sn.positive}).fit([1, 2, 3])


@pytest.mark.parametrize("shape", [(1, 6), (40, 11), (1, 200_000), (3, 9000)])
@pytest.mark.parametrize(
    "column", [lambda x: x - x.mean(), lambda x: np.arange(len(x)) / len(x), lambda x: x / x.max(), np.sort]
)
def test_batch_fit_supports_log_density_that_does_not_broadcast(shape, column):
    rng = default_rng(0)
    x = rng.normal(size=shape) + np.arange(shape[0])[:, None] + 3
    y = 2 * np.array([column(row) for row in x]) + rng.normal(size=shape)
    fits = sn.Model(lambda y, x, a, b: -((y - a - b * column(x)) ** 2) / 2, LINE_PARAMETERS).fit_many(y, x)
    assert_allclose(
        fits.estimate, [np.polyfit(column(u), v, 1)[::-1] for u, v in zip(x, y, strict=True)], atol=1e-7
    )


def test_fit_supports_branches_and_math_module():
    def compute_logpdf(x, mean, sd):
        return [-math.log(sd) - (value - mean) ** 2 / (2 * sd**2) if sd > 0 else -math.inf for value in x]

    fit = sn.Model(compute_logpdf, {"mean": sn.real, "sd": sn.real}).fit(SAMPLE)
    assert_allclose(fit.estimate, [SAMPLE.mean(), SAMPLE.std()])
    assert_allclose(
        fit.interval(lambda mean, sd: math.log(sd)).limits, np.log(fit.interval("sd").limits), atol=1e-6
    )


def test_large_sample_supports_log_density_with_captured_array():
    y = default_rng(0).normal(size=30_000)
    previous = np.arange(30_000) - 1
    fit = sn.Model(lambda y, a: -((y - a * y[previous]) ** 2) / 2, {"a": sn.real}).fit(y)
    assert_allclose(fit.estimate, [y @ y[previous] / (y @ y)], atol=1e-9)


def test_batch_fit_accepts_shared_design():
    rng = default_rng(0)
    X = rng.normal(size=(6, 2))
    y = rng.normal(size=(30, 6))
    fits = sn.Model(lambda y, X, b: -((y - X @ b) ** 2) / 2, {"b": sn.vector(2)}).fit_many(y, X[None])
    assert_allclose(fits["b"], np.linalg.lstsq(X, y.T)[0].T, atol=1e-7)


@given(SEEDS, st.integers(-8, 8))
def test_fit_is_equivariant_to_units_and_row_order(seed, power):
    rng = default_rng(seed)
    x = rng.logistic(size=20)
    unit = 10.0**power
    fit = LOGISTIC_MODEL.fit(x)
    rescaled = LOGISTIC_MODEL.fit(unit * rng.permutation(x))
    assert_allclose(
        [rescaled.estimate / unit, rescaled.se / unit], [fit.estimate, fit.se], rtol=1e-5, atol=1e-7
    )
    assert_allclose(rescaled.interval("scale").limits / unit, fit.interval("scale").limits, rtol=1e-5)


@given(SEEDS)
def test_batch_fit_equals_single_fit(seed):
    rng = default_rng(seed)
    x = rng.logistic(size=(40, 12)) * 10 ** rng.uniform(-2, 2, size=(40, 1))

    def collect_results(fit):
        interval = fit.interval("scale")
        tests = [fit.test({"location": 0}, m) for m in ("lr", "wald")]
        return [
            *fit.estimate.T,
            *fit.se.T,
            *fit.robust().se.T,
            interval.low,
            interval.high,
            *(t.pvalue for t in tests),
        ]

    batch_results = np.array(collect_results(LOGISTIC_MODEL.fit_many(x)))
    assert_allclose(batch_results[:, 1], collect_results(LOGISTIC_MODEL.fit(x[1])), rtol=2e-5, atol=1e-7)


def test_extra_data_argument_names_censoring_and_weights():
    with pytest.raises(TypeError, match=r"takes 1 data argument.*not 2.*censored.*weights="):
        sn.families.weibull.fit([1, 2, 3], [1, 0, 1])
