"""Simulated quantities that the replicates cannot support: heavy tails, rare events, extreme quantiles."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import statnotes as sn
from statnotes.numerics.tails import has_heavy_tail


def simulate_distribution(distribution):
    return sn.simulate(lambda rng, size: distribution.rvs(size, random_state=rng))


@pytest.mark.parametrize(
    ("distribution", "summarize"),
    [
        (stats.cauchy(), lambda study: study.mean()),
        (stats.pareto(1), lambda study: study.bias(1)),
        (stats.t(2), lambda study: study.mse(0)),
        (stats.f(5, 4), lambda study: study.variance()),
    ],
)
def test_infinite_moment_is_nan(distribution, summarize):
    study = simulate_distribution(distribution)
    with pytest.warns(sn.InferenceWarning, match="tails"):
        estimate = summarize(study)
    assert np.isnan([estimate.value, estimate.error]).all()
    with pytest.raises(AssertionError, match="tails"):
        estimate.check(1)
    assert "too heavy" in repr(study)
    assert study.quantile(0.5).agrees(distribution.median())


@pytest.mark.parametrize(
    "distribution", [stats.chi2(1), stats.lognorm(1), stats.t(5), stats.gamma(0.1), stats.geom(0.3)]
)
def test_skewed_distribution_with_finite_variance_is_not_flagged(distribution):
    draws = distribution.rvs((10_000, 20), random_state=np.random.default_rng(0)).astype(float)
    assert not has_heavy_tail(draws, order=2).any()


def test_repeated_draws_count_by_their_effective_size():
    draws = np.random.default_rng(0).standard_cauchy((4000, 5)).repeat(5, axis=0)
    assert has_heavy_tail(draws, effective_count=4000).all()


def test_equal_replicates_have_no_error():
    with pytest.warns(sn.InferenceWarning, match="rare event"):
        mean = sn.simulate(lambda rng, size: 1e6 * (rng.normal(size=size) > 5)).mean()
    assert np.isnan(mean.error)
    assert mean.agrees(0)


@pytest.mark.parametrize("count", [0, 1, 5, 20])
def test_error_of_a_rare_event_reaches_the_exact_upper_limit(count):
    frequency = sn.simulate(lambda rng, size: np.arange(size) < count, 1000).mean()
    assert frequency.agrees(stats.beta.ppf(0.999, count + 1, 1000 - count))


def test_quantile_beyond_the_replicates_is_nan():
    with pytest.warns(sn.InferenceWarning, match="at least 500,000 replicates"):
        assert np.isnan(simulate_distribution(stats.norm()).quantile(0.99999).value)


def test_tables_convert_to_numeric_columns():
    study = simulate_distribution(stats.norm())
    table = sn.Table(["", "fraction", "gap"], [["a", Fraction(1, 3), ""], ["b", 1, 0.5]])
    for result in (study, study.mean(), study.mean().check(0), table):
        assert (result.to_pandas().dtypes == np.float64).all()
