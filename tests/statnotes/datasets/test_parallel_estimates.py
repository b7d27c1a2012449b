"""Data on many similar units against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx
from scipy import stats

from statnotes import datasets


def test_surgery_matches_published_totals():
    assert (datasets.surgery.deaths.sum(), datasets.surgery.operations.sum()) == (208, 2814)


def test_batting_matches_published_shrinkage():
    # Efron & Morris (1977), Stein's paradox in statistics, Scientific American: mean 0.265, factor 0.212.
    batting = datasets.batting
    early = batting.hits / 45
    mean = early.mean()
    factor = 1 - 15 * (mean * (1 - mean) / 45) / np.sum((early - mean) ** 2)
    assert len(batting) == 18 and batting.player[0] == "Roberto Clemente"
    assert (mean, factor) == approx((0.265, 0.212), abs=5e-4)


def test_batting_matches_published_prediction_error():
    # Efron & Morris (1975): 17.56 on the arcsine scale, from averages rounded to three places.
    batting = datasets.batting
    early, later = np.sqrt(45) * np.arcsin(2 * np.array([batting.hits / 45, batting.later_average]) - 1)
    assert np.sum((early - later) ** 2) == approx(17.56, abs=0.02)


def test_thrombolysis_matches_published_rejections():
    # Benjamini & Hochberg (1995): at 5%, Bonferroni's rule rejects three and the step-up rule four.
    p = datasets.thrombolysis.pvalue
    assert len(p) == 15 and (p <= 0.05 / 15).sum() == 3
    assert (stats.false_discovery_control(p) <= 0.05).sum() == 4


def test_thrombolysis_matches_adjusted_values_in_scipys_documentation():
    small = [0.0015, 0.003, 0.0095, 0.035625, 0.0603, 0.06385714, 0.06385714, 0.0645, 0.0765]
    large = [0.486, 0.58118182, 0.714875, 0.75323077, 0.81321429, 1]
    assert stats.false_discovery_control(datasets.thrombolysis.pvalue) == approx(small + large)


def test_schools_match_published_pooled_estimate():
    # Gelman et al. (2013), Bayesian Data Analysis, section 5.5.
    schools = datasets.schools
    weights = schools.se**-2
    pooled = np.average(schools.effect, weights=weights)
    assert (pooled, 1 / weights.sum()) == approx((7.7, 16.6), abs=0.05)
