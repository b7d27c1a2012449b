"""The simulated information is the variance of the total score, however the terms divide it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn


@pytest.mark.parametrize("cell_count", [3, 12])
def test_multinomial_counts(cell_count):
    k = np.arange(cell_count)

    def compute_probabilities(b):
        return np.exp(b * k) / np.exp(b * k).sum()

    model = sn.Model(
        lambda counts, b: counts * np.log(compute_probabilities(b)),
        {"b": sn.real},
        sample=lambda rng, n, b: rng.multinomial(50, compute_probabilities(b)),
    )
    p = compute_probabilities(0.2)
    expected = 50 * (p @ k**2 - (p @ k) ** 2)
    assert_allclose(model.likelihood(np.ones(cell_count)).expected_information(b=0.2), expected, rtol=0.05)


def test_terms_that_share_the_sample_mean():
    model = sn.Model(
        lambda x, mu: -((x - x.mean()) ** 2 + (x.mean() - mu) ** 2) / 2,
        {"mu": sn.real},
        sample=lambda rng, n, mu: rng.normal(mu, 1, n),
    )
    assert_allclose(model.likelihood(np.arange(10)).expected_information(mu=1), 10, rtol=0.05)


def test_correlated_samples():
    model = sn.Model(
        lambda x, mu: -((x - mu) ** 2) / 2,
        {"mu": sn.real},
        sample=lambda rng, n, mu: rng.normal(mu, 1, n // 2).repeat(2),
    )
    assert_allclose(model.likelihood(np.arange(20)).expected_information(mu=1), 40, rtol=0.05)


def test_modified_root_of_two_cells_equals_that_of_the_binomial():
    model = sn.Model(
        lambda counts, p: counts * np.log([p, 1 - p]),
        {"p": sn.unit},
        sample=lambda rng, n, p: rng.multinomial(20, [p, 1 - p]),
    )
    r = np.sqrt(2 * (6 * np.log(0.3 / 0.1) + 14 * np.log(0.7 / 0.9)))
    u = np.log(0.3 / 0.7 * 9) * np.sqrt(20 * 0.3 * 0.7)  # the Wald statistic of the canonical parameter
    assert_allclose(
        model.fit([6, 14]).test({"p": 0.1}, "rstar").statistic, (r + np.log(u / r) / r) ** 2, 1e-3
    )


def test_bound_for_a_series_uses_its_own_length():
    model = sn.Model(
        lambda y, drift: -((np.diff(y, prepend=0) - drift * np.arange(len(y))) ** 2) / 2,
        {"drift": sn.real},
        sample=lambda rng, n, drift: rng.normal(drift * np.arange(n)).cumsum(),
    )
    assert_allclose(sn.cramer_rao(model, {"drift": 1}, n=5).variance, 1 / (1 + 4 + 9 + 16), rtol=0.05)
