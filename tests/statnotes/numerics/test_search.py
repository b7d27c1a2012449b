"""The global search and its diagnosis, on functions whose maxima are known."""

import numpy as np
import pytest

import statnotes as sn

from .objectives import find_optimum


@pytest.mark.parametrize(
    ("f", "status"),
    [
        (lambda x, y: -((x - 2) ** 2) - np.log(y) ** 2, "ok"),
        (lambda x, y: -(x**2) - y, "boundary"),
        (lambda x, y: -(x**2) - 1 / y, "no_maximum"),
        (lambda x, y: -((x * y - 1) ** 2), "not_identified"),
        (lambda x, y: -((x**2 - 4) ** 2) - np.log(y) ** 2, "multiple_maxima"),
        (lambda x, y: -np.abs(x) - np.log(y) ** 2, "not_regular"),
    ],
)
def test_each_status(f, status):
    assert find_optimum(f, sn.real, sn.positive).best.status[0] == status


def test_a_narrow_tied_maximum_is_found_by_symmetry_alone():
    def evaluate_peaks(x, y):
        positive_peak = -((x - 70) ** 2) - (y - 90) ** 2
        negative_peak = -((x + 70) ** 2) - (y + 90) ** 2 - 1e3 * (x > -60)
        return np.logaddexp(positive_peak, negative_peak)

    assert find_optimum(evaluate_peaks, sn.real, sn.real).best.status[0] == "multiple_maxima"


def test_the_subsample_search_compares_several_maxima_on_all_the_data():
    x = np.random.default_rng(0).normal(0, 0.1, 30_000) + 20 * (np.arange(30_000) < 15_060)
    assert sn.Model(lambda x, m: -np.log1p((x - m) ** 2), {"m": sn.real}).fit(x)["m"] > 19


def test_a_supremum_at_infinity_is_not_claimed_among_many_local_maxima():
    def evaluate_oscillation(x, y):  # It rises to 2 at infinity, but a peak too narrow to find reaches 9.
        peaks = np.exp(-(x**2) / 200) * np.cos(x) / 2 + 9 * np.exp(-1e8 * (x - 1.7) ** 2)
        return peaks + 2 / (1 + 100 / np.exp(x / 4)) - y**2

    assert find_optimum(evaluate_oscillation, sn.real, sn.real).best.status[0] == "not_converged"
