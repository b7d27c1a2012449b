"""Conjugate updates and their marginals."""

import warnings

import numpy as np
import pytest
import scipy
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats

import statnotes as sn


def test_conjugate_updates_match_closed_forms():
    censored = sn.conjugate.gamma_exponential(1, 1, [0.2, 0.5, 0.9] + [1.4] * 7, events=4)
    assert [censored.mean, censored.mode] == approx([5 / 12.4, 4 / 12.4])
    assert np.ravel(censored.interval().pieces) == approx([0.1309263, 0.8259346])
    assert sn.conjugate.beta_binomial(2, 2, 7, 10).marginal.cdf(0.5) == approx(0.1334229, abs=1e-6)
    normal = sn.conjugate.normal_mean(1, 2, [3, 5], sigma=4)
    assert normal.parameters == approx((2, 0.375**-0.5))
    with pytest.raises(ValueError, match="improper"):
        sn.conjugate.gamma_poisson(0, 0, [0, 0])
    with pytest.raises(ValueError, match="trials - successes"):
        sn.conjugate.beta_binomial(1, 1, 5, 3)


def test_plot_shades_each_piece():
    marginal = sn.conjugate.beta_binomial(0.5, 0.5).marginal
    ax = marginal.plot(Figure().subplots(), shade=marginal.interval(0.5, "hpd"))
    x, y = ax.lines[0].get_data()
    assert len(ax.collections) == 2
    assert y == approx(stats.beta(0.5, 0.5).pdf(x), rel=1e-3)


@pytest.mark.parametrize(("a", "b"), [(0.5, 3), (31, 0.2), (0.2, 30.2), (1.5, 0.3), (2, 50)])
def test_extreme_quantiles_of_a_beta_leak_no_warning(a, b):
    with warnings.catch_warnings(action="error"):
        marginal = sn.conjugate.beta_binomial(a, b).marginal
    assert marginal.cdf(0.5) == pytest.approx(scipy.special.betainc(a, b, 0.5), abs=1e-5)
