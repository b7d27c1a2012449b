"""The jackknife of any statistic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from tests.statnotes.likelihood.models import SAMPLE

SEEDS = st.integers(0, 10**6)


def assert_not_regular(message, statistic, *data):
    with pytest.warns(sn.InferenceWarning, match=message) as caught:
        result = sn.jackknife(statistic, *data)
    assert len(caught) == 1
    assert result.status == "not_regular"
    assert "not_regular" in repr(result)
    return result


def test_ratio_matches_r():
    """R, boot::empinf(type = "jack") on boot::city."""
    x = [138, 93, 61, 179, 48, 37, 29, 23, 30, 2]
    y = [143, 104, 69, 260, 75, 63, 50, 48, 111, 50]
    result = sn.jackknife(lambda x, y: y.mean() / x.mean(), x, y)
    expected = [1.5203125, 0.0382872154150424, 0.194790993587909, 1.48202528458496, 1.65338645418327]
    assert_allclose([result.estimate, result.bias, result.se, result.corrected, result.values[0]], expected)


@given(SEEDS)
def test_mean_and_variance_match_closed_forms(seed):
    x = default_rng(seed).normal(size=(9, 2))
    assert_allclose(sn.jackknife(lambda x: x.mean(axis=0), x).cov, np.cov(x.T) / 9)
    assert_allclose(sn.jackknife(lambda x: np.cov(x.T, ddof=0), x).corrected, np.cov(x.T))


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_extreme_units_are_not_degenerate(scale, offset):
    assert_allclose(sn.jackknife(np.mean, scale * SAMPLE + offset).se, scale * stats.sem(SAMPLE), rtol=1e-5)


@pytest.mark.parametrize(
    ("statistic", "x"),
    [
        (np.median, [1, 2, 4, 5, 5, 5, 7, 9, 14]),
        (np.median, [0.1, 0.3, 0.1 + 0.2, 0.3, 0.9]),
        (np.max, [1, 2, 7, 7]),
        (np.mean, [0.1] * 7),
        (lambda x: np.mean(x - x.mean()), SAMPLE),
        (lambda x: x[0], SAMPLE),
    ],
)
def test_equal_values_give_nan_with_warning(statistic, x):
    result = assert_not_regular("degenerate", statistic, x)
    assert np.isnan([result.se, result.bias, result.corrected, result.cov[0, 0]]).all()


@pytest.mark.parametrize("n", [7, 8, 51, 200])
@pytest.mark.parametrize("statistic", [np.median, np.max, np.ptp, stats.iqr, lambda x: np.quantile(x, 0.9)])
def test_order_statistics_give_nan(statistic, n):
    result = assert_not_regular("few observations", statistic, default_rng(n).normal(size=n))
    assert np.isnan([result.se, result.bias, result.corrected]).all()


@pytest.mark.parametrize("n", [30, 401])
@pytest.mark.parametrize(
    "statistic",
    [lambda x: x.mean() - np.median(x), lambda x: stats.iqr(x) / x.std(), lambda x: x.max() - x.mean()],
)
def test_only_the_entry_with_a_nonsmooth_part_is_nan(statistic, n):
    x = default_rng(n).normal(size=n)
    result = assert_not_regular("mixed is not smooth", lambda x: {"mean": x.mean(), "mixed": statistic(x)}, x)
    assert_allclose(result.se, [stats.sem(x), np.nan])


@pytest.mark.parametrize("n", [12, 150])
@pytest.mark.parametrize("statistic", [stats.skew, stats.gmean, lambda x: stats.trim_mean(x, 0.2)])
def test_smooth_statistic_of_skewed_data_is_regular(statistic, n):
    assert sn.jackknife(statistic, default_rng(n).lognormal(size=n)).status == "ok"


def test_swapped_named_columns_raise():
    table = pd.DataFrame({"cost": SAMPLE, "weight": SAMPLE + 1})
    with pytest.raises(ValueError, match="order cost, weight"):
        sn.jackknife(lambda cost, weight: cost.sum() / weight.sum(), table.weight, table.cost)


@pytest.mark.parametrize("statistic", [np.mean, np.sum, np.var, np.std, lambda x: np.mean(x > 1)])
@pytest.mark.parametrize("x", [[0, 0, 2], [0, 2, 2, 2, 0], [1, 2, 3, 4, 5], np.arange(90) % 4, SAMPLE])
def test_smooth_statistic_with_few_distinct_values_is_regular(statistic, x):
    assert sn.jackknife(statistic, x).status == "ok"


def test_degenerate_component_does_not_affect_others():
    result = assert_not_regular("top", lambda x: {"mean": x.mean(), "top": x.max()}, [1, 2, 7, 7])
    assert result.names == ("mean", "top")
    assert_allclose(result.se, [stats.sem([1, 2, 7, 7]), np.nan])


@pytest.mark.parametrize("nonfinite", [np.nan, np.inf])
def test_warning_names_sample_with_nonfinite_value(nonfinite):
    assert np.isnan(
        assert_not_regular(
            "without observation 6", lambda x: x.mean() if x.max() > 5 else nonfinite, SAMPLE
        ).se
    )
    assert np.isnan(assert_not_regular("whole sample", lambda x: nonfinite, SAMPLE).se)


def test_warnings_from_statistic_are_merged():
    assert_not_regular("warned", lambda x: sn.least_squares(np.ones((len(x), 2)), x).rss, SAMPLE)


def test_statistic_may_sort_in_place():
    def compute_trimmed_mean(x):
        x.sort()
        return x[1:-1].mean()

    x = SAMPLE.copy()
    assert_allclose(
        sn.jackknife(compute_trimmed_mean, x).values,
        [compute_trimmed_mean(np.delete(SAMPLE, i)) for i in range(8)],
    )
    assert_allclose(x, SAMPLE)


def test_invalid_arguments_raise():
    series = pd.Series(SAMPLE)
    for data, message in [([[1]], "from 2"), ([[1, np.nan]], "missing"), ([series, series[::-1]], "indexes")]:
        with pytest.raises(ValueError, match=message):
            sn.jackknife(np.mean, *data)
    with pytest.raises(ValueError, match="shape"):
        sn.jackknife(np.sort, SAMPLE)
    with pytest.raises(TypeError, match="real numbers"):
        sn.jackknife(lambda x: None, SAMPLE)
    with pytest.raises(TypeError, match="function"):
        sn.jackknife(SAMPLE, np.mean)
