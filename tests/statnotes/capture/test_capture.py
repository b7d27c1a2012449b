"""Capture-recapture: closed forms, reference values, empty cells, invalid input and coverage."""

import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats

import statnotes as sn
from statnotes.capture.histories import build_designs, enumerate_histories, enumerate_pairwise_models

HEPATITIS = dict(sn.datasets.hepatitis)
ALL_PAIRS = ["12", "13", "23"]

# Chapter 19's tables, computed independently of this package. Casale's 2771 (se 145) is also in Bruno et
# al. (1994), Diabetes Care 17, 548. Columns: data, model, N, se, df, deviance, AIC, weight.
REFERENCE_FITS = [
    ("hepatitis", "independent", 388.4835, 21.55309, 3, 24.35684, 69.7479, 0.0001028),
    ("hepatitis", "12", 416.0, 30.94286, 2, 21.14426, 68.53532, 0.0001885),
    ("hepatitis", "13", 393.3134, 26.79594, 2, 24.24704, 71.63811, 3.99e-05),
    ("hepatitis", "23", 413.1818, 29.83463, 2, 21.33051, 68.72158, 0.0001717),
    ("hepatitis", "12+13", 463.5, 59.27162, 1, 19.42205, 68.81311, 0.000164),
    ("hepatitis", "12+23", 526.7059, 78.02174, 1, 13.20262, 62.59369, 0.0036765),
    ("hepatitis", "13+23", 451.7143, 52.94257, 1, 19.90445, 69.29551, 0.0001289),
    ("hepatitis", "12+13+23", 1312.765, 517.9781, 0, 0.0, 51.39107, 0.9955277),
    ("gaza", "independent", 66749.84, 819.4337, 3, 357.7787, 430.1064, 0.0),
    ("gaza", "12", 51533.05, 816.4603, 2, 36.25645, 110.5842, 1e-07),
    ("gaza", "13", 73964.48, 1155.236, 2, 180.996, 255.3238, 0.0),
    ("gaza", "23", 69249.28, 916.0698, 2, 249.7935, 324.1213, 0.0),
    ("gaza", "12+13", 50632.19, 1312.014, 1, 35.5655, 111.8932, 1e-07),
    ("gaza", "12+23", 53125.66, 962.4015, 1, 17.47447, 93.80221, 0.0004346),
    ("gaza", "13+23", 79670.68, 1413.591, 1, 13.40642, 89.73417, 0.0033227),
    ("gaza", "12+13+23", 64696.07, 3587.119, 0, 0.0, 78.32774, 0.9962425),
    ("casale", "independent", 2250.601, 18.59462, 10, 217.4758, 312.6381, None),
    ("casale", "13+24+34", 2472.247, 53.45703, 7, 21.97232, 123.1346, None),
    ("casale", "12+13+23+24+34", 2771.191, 145.0891, 5, 7.617046, 112.7793, None),
    ("casale", "12+13+14+23+24+34", 2789.834, 151.7421, 4, 7.053697, 114.216, None),
]
TWO_LIST_CASES = [
    ((135, 122, 49), 336.1224, 333.56),
    ((135, 126, 45), 378.0, 374.4783),
    ((122, 126, 46), 334.1739, 331.3617),
    ((22347, 7581, 2126), 79686.08, 79661.69),
    ((22347, 3190, 1370), 52034.26, 52013.93),
    ((7581, 3190, 548), 44130.27, 44068.51),
]


def build_counts(*counts):
    return dict(zip(enumerate_histories(len(counts).bit_length())[1:], counts, strict=True))


def assert_warns_status(status, function, *args):
    with pytest.warns(sn.InferenceWarning, match=f"(?s){status}.*chapter 19") as caught:
        result = function(*args)
    assert len(caught) == 1 and result.status == status and status in repr(result)
    return result


def call_without_warnings(function, *args):
    with warnings.catch_warnings(action="ignore", category=sn.InferenceWarning):
        return function(*args)


@pytest.mark.parametrize(("counts", "estimate", "chapman"), TWO_LIST_CASES)
def test_petersen_matches_reference_values(counts, estimate, chapman):
    result = sn.petersen(*counts)
    assert (result.estimate, result.chapman) == approx((estimate, chapman), rel=1e-6)


def test_narrow_integers_do_not_overflow():
    result = sn.petersen(*np.array([60000, 70000, 2100], dtype=np.int32))
    assert (result.estimate, result.chapman) == approx((2e6, 1999108.948), abs=1e-3)


def test_no_recaptures_give_an_infinite_estimate():
    result = assert_warns_status("no_maximum", sn.petersen, 30, 25, 0)
    assert (result.estimate, result.chapman, result.chapman_se) == approx((math.inf, 805, 549.773), abs=1e-3)
    assert assert_warns_status("no_maximum", result.interval).pieces == [(418, math.inf)]
    # For large lists the log-likelihood tends to -nm/N.
    large = assert_warns_status("no_maximum", sn.petersen, 10**8, 10**8, 0)
    assert call_without_warnings(large.interval).low == approx(2e16 / 3.841459)


def test_tied_maxima_are_reported():
    result = sn.petersen(30, 25, 5)
    assert result.status == "ok" and "149 and 150" in repr(result)
    assert result.interval().pieces == [(85, 369)]


def test_complete_overlap_and_an_empty_list_set_the_status():
    result = assert_warns_status("boundary", sn.petersen, 30, 5, 5)
    assert result.estimate == call_without_warnings(result.interval).low == 30 and math.isnan(
        result.chapman_se
    )
    result = assert_warns_status("not_identified", sn.petersen, 30, 0, 0)
    assert math.isnan(result.estimate) and call_without_warnings(result.interval).pieces == [(30, math.inf)]


@given(st.integers(0, 70), st.integers(0, 70), st.integers(1, 40))
def test_two_list_interval_matches_enumeration(first_only, second_only, t):
    n, m = first_only + t, second_only + t
    N = np.arange(n + m - t, 20 * n * m // t)
    loglik = stats.hypergeom.logpmf(t, N, n, m)
    inside = N[2 * (loglik.max() - loglik) <= stats.chi2.ppf(0.9, 1)]
    result = call_without_warnings(sn.petersen, n, m, t)
    assert call_without_warnings(result.interval, 0.9).pieces == [(inside[0], inside[-1])]
    assert result.maxima == tuple(N[loglik > loglik.max() - 1e-10])


@pytest.mark.parametrize("counts", [(30, 25, 26), (-1, 5, 0), (30, 25, 2.5), (30, np.nan, 2), (10**11, 5, 1)])
def test_invalid_two_list_counts_raise(counts):
    with pytest.raises(ValueError, match="marked|caught|recaptured"):
        sn.petersen(*counts)


@pytest.mark.parametrize(("data", "name", "N", "se", "df", "deviance", "aic", "weight"), REFERENCE_FITS)
def test_loglinear_fits_match_reference_values(data, name, N, se, df, deviance, aic, weight):
    counts = getattr(sn.datasets, data)
    average = sn.capture_recapture(counts)
    single = sn.capture_recapture(counts, [] if name == "independent" else name.split("+"))
    for fit in single, average.models[name]:
        actual = fit.estimate, fit.se, fit.df, fit.deviance, fit.aic
        assert actual == approx((N, se, df, deviance, aic), rel=1e-6, abs=1e-8)
    assert weight is None or average.weights[name] == approx(weight, abs=1e-7)


def test_averages_and_profile_interval_match_reference_values():
    assert sn.capture_recapture(HEPATITIS).estimate == approx(1309.169)
    assert sn.capture_recapture(sn.datasets.gaza).estimate == approx(64740.8)
    interval = sn.capture_recapture(HEPATITIS, ALL_PAIRS).interval(method="profile")
    assert (interval.low, interval.high) == approx((671, 3081), abs=0.5) and not interval.note


def test_undercovering_profile_interval_has_a_note():
    fit = sn.capture_recapture(sn.datasets.casale, [])
    assert "82%" in repr(fit.interval(method="profile"))
    wide = fit.interval()
    assert wide.high - wide.low == approx(2 * 1.96 * fit.se, rel=0.01)


def test_two_lists_give_lincoln_petersen():
    n, m, t = 135, 122, 49
    fit = sn.capture_recapture({"10": n - t, "01": m - t, "11": t})
    assert (fit.estimate, fit.se**2) == approx((n * m / t, n * m * (n - t) * (m - t) / t**3))


@pytest.mark.parametrize("terms", [["123", "124", "134", "234"], ["1234", "1235", "1245", "1345", "2345"]])
def test_saturated_models_have_a_closed_form(terms):
    y = np.random.default_rng(1).integers(5, 60, 2 ** len(terms) - 1)
    signs = [(-1) ** (history.count("1") + 1) for history in build_counts(*y)]
    fit = sn.capture_recapture(build_counts(*y), terms)
    unseen = np.exp(signs @ np.log(y))
    assert (fit.unseen, fit.se**2, fit.df) == approx((unseen, unseen + unseen**2 * np.sum(1 / y), 0))


@given(st.lists(st.integers(1, 10**9), min_size=7, max_size=7))
def test_one_independent_list_matches_closed_form_at_any_deviance(y):
    n = build_counts(*y)
    unseen = n["001"] * (n["100"] + n["010"] + n["110"]) / (n["101"] + n["011"] + n["111"])
    assert sn.capture_recapture(n, ["12"]).unseen == approx(unseen, rel=1e-5)


def test_five_list_estimate_is_invariant_to_list_order():
    counts = build_counts(*np.random.default_rng(2).poisson(30, 31))
    average = sn.capture_recapture(counts)
    assert len(average.models) == 1024 and sum(average.weights.values()) == approx(1)
    mirrored = sn.capture_recapture({history[::-1]: n for history, n in counts.items()}, ["45", "13"])
    assert mirrored.estimate == approx(average.models["12+35"].estimate)


@pytest.mark.parametrize("method", ["profile", "predictive"])
def test_empty_cells_set_the_status_of_the_all_pairs_model(method):
    # The unseen count is n111 n100 n010 n001 / (n110 n101 n011).
    fit = assert_warns_status("no_maximum", sn.capture_recapture, HEPATITIS | {"110": 0}, ALL_PAIRS)
    limits = assert_warns_status(fit.status, fit.interval, 0.95, method)
    assert fit.estimate == limits.high == math.inf and fit.seen < limits.low < math.inf and math.isnan(fit.se)
    fit = assert_warns_status("boundary", sn.capture_recapture, HEPATITIS | {"111": 0}, ALL_PAIRS)
    limits = assert_warns_status(fit.status, fit.interval, 0.95, method)
    assert fit.estimate == limits.low == 243 < limits.high < math.inf and math.isnan(fit.se)
    fit = assert_warns_status(
        "not_identified", sn.capture_recapture, HEPATITIS | {"110": 0, "111": 0}, ALL_PAIRS
    )
    assert math.isnan(fit.estimate) and call_without_warnings(fit.interval, 0.95, method).pieces == [
        (222, math.inf)
    ]


def test_disjoint_lists_can_have_a_regular_estimate():
    fit = sn.capture_recapture(HEPATITIS | {"110": 0, "111": 0}, ["12"])
    assert (fit.unseen, fit.df) == approx((63 * (69 + 55) / (17 + 18), 1))


@given(st.lists(st.sampled_from([0, 0, 1, 7]), min_size=15, max_size=15).filter(any), st.integers(0, 63))
def test_statuses_match_linear_programming(y, model_index):
    model = enumerate_pairwise_models(4)[model_index]
    empty = np.array(y) == 0
    X = build_designs([model], 4)[0]
    constraints = {"A_ub": X[1:], "b_ub": np.zeros(15), "A_eq": X[1:][~empty], "b_eq": np.zeros(sum(~empty))}
    is_unbounded_below, is_unbounded_above = (
        optimize.linprog(sign * X[0], **constraints, bounds=(-1, 1)).fun < -1e-6 for sign in (1, -1)
    )
    fit = call_without_warnings(sn.capture_recapture, build_counts(*y), model)
    assert (
        fit.status
        == ["ok", "boundary", "no_maximum", "not_identified"][is_unbounded_below + 2 * is_unbounded_above]
    )
    limits = call_without_warnings(fit.interval)
    assert (limits.high == math.inf) == is_unbounded_above and sum(y) <= limits.low <= limits.high


def test_average_with_weight_on_an_infinite_estimate_is_infinite():
    average = assert_warns_status("no_maximum", sn.capture_recapture, HEPATITIS | {"110": 0})
    assert average.estimate == math.inf and math.isnan(average.se)
    for method in "all-pairs", "model-averaged":
        interval = assert_warns_status("no_maximum", average.interval, 0.95, method)
        assert interval.method == method and average.seen < interval.low < interval.high == math.inf


def test_the_averaged_interval_spans_models_that_disagree():
    average = sn.capture_recapture(build_counts(63, 55, 18, 69, 17, 21, 14))
    low, high = average.interval(method="model-averaged")
    assert low < average.models["12+13+23"].interval().low
    assert high > average.models["independent"].interval().high + 100


def test_the_default_interval_covers_where_the_averaged_one_does_not():
    probabilities = np.exp(
        [-1.2 * k + 0.3 * math.comb(k, 2) for k in (h.count("1") for h in enumerate_histories(3))]
    )
    tables = np.random.default_rng(3).multinomial(1000, probabilities / probabilities.sum(), 80)
    averages = [sn.capture_recapture(build_counts(*y[1:])) for y in tables]
    default = [average.interval() for average in averages]
    assert np.mean([interval.contains(1000) for interval in default]) > 0.88  # 3 Monte Carlo errors
    assert np.mean([a.interval(method="model-averaged").contains(1000) for a in averages]) < 0.85
    assert all(interval.contains(a.estimate) for interval, a in zip(default, averages, strict=True))


def test_default_interval_is_extended_to_contain_the_estimate():
    average = sn.capture_recapture(build_counts(48, 51, 13, 50, 12, 16, 4, 34, 6, 10, 6, 12, 6, 4, 5))
    interval = average.interval()
    assert average.estimate in tuple(interval) and "stretched" in interval.note


def test_default_interval_uses_every_pair_of_four_lists():
    average = sn.capture_recapture(sn.datasets.casale)
    assert average.interval().pieces == average.models["12+13+14+23+24+34"].interval().pieces


def test_coverage_is_nominal_under_independence():
    rng = np.random.default_rng(3)
    tables = [build_counts(*rng.multinomial(400, [1 / 8] * 8)[1:]) for _ in range(100)]
    single = [sn.capture_recapture(n, []).interval(0.8, "predictive").contains(400) for n in tables]
    averaged = [sn.capture_recapture(n).interval(0.8).contains(400) for n in tables]
    assert (np.mean(single), np.mean(averaged)) == approx((0.8, 0.8), abs=0.12)  # 3 Monte Carlo errors


def test_equivalent_input_formats_give_the_same_fit():
    counts = HEPATITIS | {"101": 0}
    expected = sn.capture_recapture(counts, ["12"])
    for equivalent in [
        pd.Series(counts, dtype="int8")[::-1],
        pd.Series({tuple(digit == "1" for digit in history): float(n) for history, n in counts.items()}),
        {history: n for history, n in counts.items() if n},
        counts | {"000": 0},
    ]:
        assert repr(sn.capture_recapture(equivalent, ("21", "12"))) == repr(expected)
    assert sn.capture_recapture(sn.datasets.casale, ["12", "321"]).name == "123"
    assert pickle.loads(pickle.dumps(sn.capture_recapture(counts, ["12"]))).estimate == expected.estimate


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({}, "nobody"),
        ({"10": 0, "11": 0}, "nobody"),
        ({"00": 4, "11": 2}, "no list"),
        ({"10": 4, "110": 2}, "lengths"),
        ({"1": 4}, "2 to 5"),
        ({"110000": 4}, "2 to 5"),
        ({"12": 4}, "0 or 1"),
        ({110: 4}, "string"),
        ({"11": -1}, "whole"),
        ({"11": 1.5}, "whole"),
        (pd.Series({"11": None, "10": 2}, dtype="Int64"), "whole"),
        (pd.Series([1, 2], ["11", "11"]), "twice"),
        ([3, 4, 5], "dict"),
    ],
)
def test_invalid_counts_raise(counts, cause):
    with pytest.raises((TypeError, ValueError), match=f"counts.*{cause}"):
        sn.capture_recapture(counts)


@pytest.mark.parametrize("interactions", ["12", 12, [12], ["1"], ["11"], ["14"], ["1:2"], ["123"]])
def test_invalid_interactions_raise(interactions):
    with pytest.raises((TypeError, ValueError), match="interactions"):
        sn.capture_recapture(HEPATITIS, interactions)


def test_interval_search_converges_with_tiny_fitted_means():
    average = call_without_warnings(sn.capture_recapture, build_counts(6, 7, 3, 12, 2, 3, 0))
    interval = call_without_warnings(average.interval, 0.95, "model-averaged")
    assert interval.status != "not_converged" and 33 <= interval.low < 50 < interval.high
