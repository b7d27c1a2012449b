"""Variance-stabilising transforms, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import statnotes as sn

MEANS = np.array([1e-40, 1e-9, 0.01, 0.7, 1, 3, 250, 1e9, 1e40])
PROPORTIONS = np.array([0, 1e-12, 0.01, 0.5, 0.9, 1 - 1e-10, 1])
REAL_MEANS = np.array([-1e6, -2, 0, 0.3, 50])

CLOSED_FORMS = {
    "poisson": (lambda m: m, sn.positive, np.r_[0, MEANS], lambda m: 2 * np.sqrt(m)),
    "gamma": (lambda m: m**2, sn.positive, MEANS, np.log),
    "inverse gaussian": (lambda m: m**3, sn.positive, MEANS[:-2], lambda m: 2 - 2 / np.sqrt(m)),
    "nearly divergent": (lambda m: m**1.98, sn.positive, np.r_[0, MEANS], lambda m: 100 * m**0.01),
    "negative binomial": (lambda m: m + m**2 / 4, sn.positive, MEANS, lambda m: 4 * np.arcsinh(m**0.5 / 2)),
    "binomial": (
        lambda p: p * (1 - p),
        sn.unit,
        PROPORTIONS,
        lambda p: 2 * np.arctan2(p**0.5, (1 - p) ** 0.5),
    ),
    "count": (
        lambda m: m * (1 - m / 20),
        sn.between(0, 20),
        np.arange(21),
        lambda m: 80**0.5 * np.arcsin((m / 20) ** 0.5),
    ),
    "correlation": (lambda r: (1 - r**2) ** 2, sn.between(-1, 1), np.array([-0.999, 0, 0.5]), np.arctanh),
    "constant": (lambda m: 4, sn.real, REAL_MEANS, lambda m: m / 2),
    "hyperbolic": (lambda m: 1 + m**2, sn.real, REAL_MEANS, np.arcsinh),
    "exponential": (np.exp, sn.positive, MEANS[:6], lambda m: -2 * np.expm1(-m / 2)),
    "kink": (
        lambda m: max(m, 3),
        sn.positive,
        MEANS,
        lambda m: np.where(m < 3, m / 3**0.5, 2 * m**0.5 - 3**0.5),
    ),
    "scalar code": (lambda m: math.pow(m, 1.5), sn.positive, MEANS, lambda m: 4 * m**0.25),
    "negative means": (lambda m: -m, sn.between(-np.inf, 0), -np.r_[0, MEANS], lambda m: 2 - 2 * np.sqrt(-m)),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_transform_and_inverse_match_closed_forms(name):
    variance, domain, mu, closed_form = CLOSED_FORMS[name]
    g = sn.stabilise(variance, domain)
    assert g(mu) == approx(closed_form(mu), rel=1e-9, abs=1e-11)
    assert g.inverse(closed_form(mu)) == approx(mu, rel=1e-7, abs=1e-11)


def test_divergent_ends_are_infinite():
    assert sn.stabilise(lambda m: m**2)(0) == -np.inf
    assert sn.stabilise(lambda r: (1 - r**2) ** 2, sn.between(-1, 1))([-1, 1]).tolist() == [-np.inf, np.inf]


def test_transformed_poisson_count_has_variance_near_one():
    x = np.arange(200)
    f = stats.poisson.pmf(x, 20)
    y = sn.stabilise(lambda m: m)(x)
    assert f @ y**2 - (f @ y) ** 2 == approx(4 * 0.2550675, rel=1e-6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-12, 12), st.floats(0, 1.9))
def test_power_variance_matches_closed_form_at_any_scale(log_scale, power):
    scale = 10**log_scale
    mu = MEANS[1:-1]
    g = sn.stabilise(lambda m: scale * m**power)
    assert g(mu) == approx(mu ** (1 - power / 2) / (1 - power / 2) / scale**0.5, rel=1e-8, abs=0)


def test_transform_preserves_shape_and_has_a_repr():
    g = sn.stabilise(lambda m: m)
    assert isinstance(g(4), float) and isinstance(g.inverse(4), float)
    assert g.inverse(g([[1, 4], [4, 9]])) == approx(np.array([[1, 4], [4, 9]]))
    assert "zero at 0" in repr(g) and "<table>" in g._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sn.stabilise(lambda p: p * (1 - p)), "sn.unit"),
        (lambda: sn.stabilise(lambda m: (m - 2) ** 2), "near 2|at 2"),
        (lambda: sn.stabilise(lambda m: m)(-1), "mu must lie"),
        (lambda: sn.stabilise(lambda m: m)([1, np.nan]), "missing"),
        (lambda: sn.stabilise(lambda m: m).inverse(-0.1), "outside the range"),
        (lambda: sn.stabilise(lambda m: m**3).inverse(2.1), "outside the range"),
        (lambda: sn.stabilise(lambda p: p * (1 - p), sn.unit).inverse(3.2), "outside the range"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
