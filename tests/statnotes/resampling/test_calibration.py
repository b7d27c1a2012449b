"""The bootstrap likelihood-ratio test."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from statnotes.resampling.calibration import summarize_statistics
from tests.statnotes.resampling.assertions import assert_warns_once
from tests.statnotes.resampling.models import MEAN_MODEL


def test_discrete_pvalue_matches_exact_pvalue():
    test = sn.families.poisson.fit([4, 7, 3, 6]).test({"mean": 3}, "bootstrap", replicates=19_999, rng=1)
    total = np.arange(1, 60)
    w = 2 * (total * np.log(total / 12) - total + 12)
    exact = stats.poisson.pmf(total[w >= w[19]], 12).sum()  # The tie at 20 has probability 0.01.
    assert abs(test.pvalue - exact) < 4 * test.error
    assert test.status == "ok"


def test_boundary_null_statistic_is_zero_with_probability_half():
    model = sn.Model(MEAN_MODEL.logpdf, {"mu": sn.positive}, MEAN_MODEL.specification.sample)
    test = model.fit([0.9, -0.3, 1.5, 0.7]).test({"mu": 0}, "bootstrap", replicates=499, rng=1)
    assert abs(test.pvalue - stats.norm.sf(1.4)) < 4 * test.error
    assert test.status == "ok"
    assert abs(np.mean(test.values < 1e-6) - 0.5) < 0.09


def test_mixture_statistics_match_em_algorithm():
    def compute_logpdf(x, w, a, b, sd):
        first = np.log(w) - ((x - a) / sd) ** 2 / 2
        second = np.log1p(-w) - ((x - b) / sd) ** 2 / 2
        return np.logaddexp(first, second) - np.log(sd)

    samples = []

    def draw_sample(rng, n, w, a, b, sd):
        samples.append(rng.normal(np.where(rng.random(n) < w, a, b), sd))
        return samples[-1]

    model = sn.Model(
        compute_logpdf, {"w": sn.unit, "a": sn.real, "b": sn.real, "sd": sn.positive}, draw_sample
    )
    with assert_warns_once("multiple_maxima"):
        fit = model.fit(sn.datasets.precip.inches[:30])
    test = fit.test({"w": 0}, "bootstrap", replicates=19, rng=1)
    assert test.status == "ok"

    # EM on the same samples, from every split of the ordered data.
    x = np.sort(samples)[:, None]
    x = (x - x.mean(axis=-1, keepdims=True)) / x.std(axis=-1, keepdims=True)
    r = np.tri(29, 30) + 0 * x
    for _ in range(400):
        w = r.mean(axis=-1, keepdims=True)
        a = (r * x).mean(axis=-1, keepdims=True) / w
        b = -w * a / (1 - w)
        sd = np.sqrt(1 + a * b)
        r = 1 / (1 + (1 - w) / w * np.exp(((x - a) ** 2 - (x - b) ** 2) / (2 * sd**2)))
    assert_allclose(test.values, 2 * compute_logpdf(x, w, a, b, sd).sum(axis=-1).max(axis=1) + 30, atol=0.01)


def test_missing_statistics_count_as_extreme():
    with assert_warns_once("between 0.2 and 0.3"):
        test = summarize_statistics(7.5, np.r_[1:9, np.nan], 1)
    assert (test.pvalue, test.failed, test.status) == (0.3, 1, "not_converged")


def test_many_missing_statistics_give_nan_pvalue():
    with assert_warns_once("between 0.01 and 0.21"):
        test = summarize_statistics(100, np.r_[1:80, np.full(20, np.nan)], 1)
    assert np.isnan(test.pvalue)


def test_pvalue_of_one_has_positive_error():
    assert summarize_statistics(0, np.arange(99.0), 1).error > 0.01
