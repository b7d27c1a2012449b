"""Convergence diagnostics, on chains whose autocorrelation is known."""

import numpy as np
from pytest import approx
from scipy.signal import lfilter

from statnotes.numerics.sampling.diagnostics import compute_split_rhat, estimate_ess

RHO = 0.8
AUTOREGRESSION = lfilter([1], [1, -RHO], np.random.default_rng(0).normal(size=(8, 10_000)))


def test_ess_of_an_autoregression_matches_its_formula():
    assert estimate_ess(AUTOREGRESSION) == approx(80_000 * (1 - RHO) / (1 + RHO), rel=0.1)


def test_split_rhat_detects_a_trend():
    assert compute_split_rhat(AUTOREGRESSION) < 1.002
    assert compute_split_rhat(AUTOREGRESSION + np.linspace(0, 3, 10_000)) > 1.05
