"""Intervals for targets with turning points, poles or infinite values."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import CHI2_95, MEAN_MODEL, Z_95, build_pair_model


def compute_two_arm_logpdf(y, n, arm, p, q):
    return stats.binom.logpmf(y, n, np.where(arm == 0, p, q))


def test_interval_reaches_turning_point_of_target():
    fit = sn.families.binomial.fit([3], 10)
    low = fit.interval("p").low
    assert_allclose(tuple(fit.interval(lambda p: p * (1 - p))), [low * (1 - low), 0.25], rtol=1e-6)
    assert_allclose(tuple(MEAN_MODEL.fit([1.1]).interval(lambda m: m**2)), [0, (1.1 + Z_95) ** 2], rtol=1e-6)
    interval = assert_status("not_regular", MEAN_MODEL.fit([1.1]).interval, lambda m: m**2, method="score")
    assert np.isnan(interval.low)


def test_interval_with_estimate_at_stationary_point():
    fit = sn.families.binomial.fit([5], 10)
    low = fit.interval("p").low
    assert_allclose(tuple(fit.interval(lambda p: p * (1 - p))), [low * (1 - low), 0.25], rtol=1e-5)
    assert_allclose(tuple(MEAN_MODEL.fit([0]).interval(lambda m: m**3)), [-(Z_95**3), Z_95**3], rtol=1e-4)
    assert_allclose(tuple(MEAN_MODEL.fit([0]).interval(lambda m: m**2)), [0, Z_95**2], rtol=1e-5)


def test_score_interval_reaches_turning_point():
    fit = sn.families.binomial.fit([8], 20)
    low = stats.binomtest(8, 20).proportion_ci(method="wilson").low
    interval = fit.interval(lambda p: p * (1 - p), method="score")
    assert_allclose(interval.pieces, [[low * (1 - low), 0.25]], rtol=1e-4)


def test_limit_may_come_from_farther_branch_of_target():
    fit = sn.families.exponential.fit([1, 2, 3])
    high = fit.interval("rate").high
    assert_allclose(fit.interval(lambda rate: (rate - 0.6) ** 2).high, (high - 0.6) ** 2, rtol=1e-5)
    # Both 0.15 and 1.05 satisfy this null. The further from the estimate has the higher likelihood.
    test = fit.test(lambda rate: (rate - 0.6) ** 2 - 0.45**2)
    assert_allclose(test.statistic, fit.test({"rate": 1.05}).statistic, rtol=1e-6)


@pytest.mark.parametrize(("x", "y"), [(4, 1), (2.2, 0.3), (30, 1.9)])
def test_ratio_interval_has_both_fieller_rays(x, y):
    # The limits solve (x - psi y)^2 = CHI2_95 (1 + psi^2).
    left, right = np.sort(np.roots([y**2 - CHI2_95, -2 * x * y, x**2 - CHI2_95]))
    interval = build_pair_model().fit([x], [y]).interval(lambda a, b: a / b)
    assert_allclose(interval.pieces, [(-np.inf, left), (right, np.inf)], rtol=1e-6)


@pytest.mark.parametrize(("x", "y"), [(2.1, 1.95), (1.97, 1.9), (-2.5, 1.955), (1.938, 1.9589)])
def test_ratio_interval_with_marginally_significant_terms(x, y):
    model = sn.Model(
        lambda v, is_first, a, b: MEAN_MODEL.logpdf(v, np.where(is_first, a, b)), {"a": sn.real, "b": sn.real}
    )
    left, right = np.sort(np.roots([y**2 - Z_95**2, -2 * x * y, x**2 - Z_95**2]))
    pieces = model.fit([x, y], [1, 0]).interval(lambda a, b: a / b).pieces
    assert_allclose(pieces, [(-np.inf, left), (right, np.inf)], rtol=1e-3)


@pytest.mark.parametrize("y", [0, 1e-13, -1e-5, 0.01, -0.06])
def test_ratio_interval_with_denominator_estimate_near_zero(y):
    model = build_pair_model()
    low, high = np.sort(np.roots([y**2 - Z_95**2, -6 * y, 9 - Z_95**2]))  # Fieller
    pieces = model.fit([3], [y]).interval(lambda a, b: a / b).pieces
    assert_allclose(pieces, [[-np.inf, low], [high, np.inf]], rtol=1e-3)


def test_reciprocal_of_zero_difference_has_two_rays():
    fit = sn.Model(compute_two_arm_logpdf, {"p": sn.unit, "q": sn.unit}).fit([5, 5], [20, 20], [0, 1])
    low, high = fit.interval(lambda p, q: q - p)
    pieces = fit.interval(lambda p, q: 1 / (q - p)).pieces
    assert_allclose(pieces, [[-np.inf, 1 / low], [1 / high, np.inf]], rtol=1e-3)


@pytest.mark.filterwarnings("ignore::statnotes.InferenceWarning")
def test_target_infinite_at_boundary_has_one_finite_limit():
    model = sn.Model(lambda t, d, rate: d * np.log(rate) - rate * t, {"rate": sn.positive})
    no_events = model.fit([5, 8, 9], [0] * 3)
    for power in (1, 2):
        interval = no_events.interval(lambda rate, power=power: rate**-power)
        assert_allclose(interval.pieces, [[(44 / Z_95**2) ** power, np.inf]], rtol=1e-3)
    low = np.exp(-(Z_95**2) / 24)
    odds = sn.families.binomial.fit([12], 12).interval(lambda p: p / (1 - p))
    assert_allclose(odds.pieces, [[low / (1 - low), np.inf]], rtol=1e-3)


def test_target_diverging_inside_interval_gives_infinite_limit():
    assert_allclose(
        MEAN_MODEL.fit([1]).interval(lambda m: np.log(m)).pieces, [[-np.inf, np.log(1 + Z_95)]], rtol=1e-4
    )
    model = sn.Model(lambda x, a: stats.pareto.logpdf(x, a), {"a": sn.positive})
    pareto = model.fit(1 + default_rng(1).pareto(1.4, 15))
    mean = pareto.interval(lambda a: a / (a - 1) if a > 1 else np.inf)
    assert_allclose(mean.pieces, [[stats.pareto.mean(pareto.interval("a").high), np.inf]], rtol=1e-4)
    linkage = sn.Model(lambda k, r: stats.binom.logpmf(k, 10, r), {"r": sn.between(0, 0.5)}).fit([3])
    distance = linkage.interval(lambda r: -np.log(1 - 2 * r))  # Haldane's, doubled
    assert_allclose(distance.pieces, [[-np.log(1 - 2 * linkage.interval("r").low), np.inf]], rtol=1e-4)


def test_confidence_set_continues_beyond_pole():
    queue = sn.Model(lambda x, y, a, b: np.log(a * b) - a * x - b * y, {"a": sn.positive, "b": sn.positive})
    fit = queue.fit(default_rng(1).exponential(1.3, 12), default_rng(2).exponential(1, 12))
    low, high = fit.interval(lambda a, b: a / b)
    pieces = fit.interval(lambda a, b: a / (b - a)).pieces
    assert_allclose(pieces, [[-np.inf, high / (1 - high)], [low / (1 - low), np.inf]], rtol=1e-3)
