"""The modified likelihood root, against exact distributions."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import get_limits
from tests.statnotes.likelihood.models import SAMPLE


def test_rstar_is_nearly_exact_for_five_exponentials():
    model = sn.Model(
        lambda x, mean: -np.log(mean) - x / mean,
        {"mean": sn.positive},
        sample=lambda rng, n, mean: rng.exponential(mean, n),
    )
    fit = model.fit([0.1, 0.15, 0.2, 0.25, 0.3])
    assert_allclose(
        get_limits(fit.interval(lambda mean: 1 / mean, method="rstar")),
        stats.gamma.ppf([0.025, 0.975], 5),
        rtol=5e-4,
    )
    means = np.array([0.1, 0.199, 0.2, 0.5])
    assert_allclose(fit.significance("mean", "rstar")(means), stats.gamma.cdf(1 / means, 5), atol=3e-4)
    assert_allclose(fit.test({"mean": 0.5}, "rstar").pvalue, 2 * stats.gamma.cdf(2, 5), rtol=5e-3)


def test_rstar_with_nuisance_parameter_approximates_exact_intervals():
    fit = sn.families.normal.fit(SAMPLE)
    n = len(SAMPLE)
    student = stats.t.interval(0.95, n - 1, SAMPLE.mean(), stats.sem(SAMPLE))
    assert_allclose(get_limits(fit.interval("mean", method="rstar")), student, atol=0.03)
    exact = np.sqrt(n * SAMPLE.var() / stats.chi2.ppf([0.975, 0.025], n - 1))
    assert_allclose(get_limits(fit.interval("sd", method="rstar")), exact, rtol=0.015)
