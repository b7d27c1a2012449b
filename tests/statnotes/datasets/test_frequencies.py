"""Frequency tables against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx
from scipy import optimize

from statnotes import datasets


def test_horse_kicks_match_published_totals():
    kicks = datasets.horse_kicks
    assert (kicks.frequency.sum(), kicks.frequency @ kicks.deaths) == (200, 122)


def test_rutherford_matches_published_totals():
    decay = datasets.rutherford
    assert (decay.frequency.sum(), decay.frequency @ decay.particles) == (2608, 10097)


def test_linkage_matches_fishers_estimate():
    a, b, c, d = datasets.linkage.seedlings
    assert a + b + c + d == 3839
    assert np.roots([a + b + c + d, 2 * (b + c) + d - a, -2 * d]).max() == approx(0.035712, abs=5e-7)


def test_blood_groups_match_published_gene_frequencies():
    # Lange (2002), Mathematical and Statistical Methods for Genetic Analysis, chapter 2.
    counts = datasets.blood_groups

    def compute_negative_loglik(genes):
        a, b = genes
        o = 1 - genes.sum()
        return -counts.patients @ np.log([a * a + 2 * a * o, b * b + 2 * b * o, 2 * a * b, o * o])

    assert list(counts.group) == ["A", "B", "AB", "O"] and counts.patients.sum() == 521
    genes = optimize.minimize(compute_negative_loglik, [0.3, 0.1], method="Nelder-Mead", tol=1e-9).x
    assert genes == approx([0.2136, 0.0501], abs=5e-5)
