"""Paired data against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx
from scipy import stats

from statnotes import datasets


def test_scores_match_published_correlation():
    # Efron & Hastie (2016), section 3.1.
    assert np.corrcoef(datasets.scores.mechanics, datasets.scores.vectors)[0, 1] == approx(0.498, abs=5e-4)


def test_sleep_matches_paired_t_of_r():
    # R 4, the paired t.test on sleep.
    assert stats.ttest_rel(datasets.sleep.drug1, datasets.sleep.drug2).statistic == approx(-4.0621, abs=5e-5)


def test_cd4_matches_published_correlation():
    # DiCiccio & Efron (1996) give 0.723; R's cor gives 0.7231654.
    cd4 = datasets.cd4
    assert len(cd4) == 20 and np.corrcoef(cd4.baseline, cd4.oneyear)[0, 1] == approx(0.7231654, abs=1e-7)


def test_shoes_match_published_paired_t():
    # Box, Hunter & Hunter (1978): a mean difference of 0.41, and t = 3.35.
    shoes = datasets.shoes
    assert np.mean(shoes.B - shoes.A) == approx(0.41)
    assert stats.ttest_rel(shoes.B, shoes.A).statistic == approx(3.35, abs=0.005)
