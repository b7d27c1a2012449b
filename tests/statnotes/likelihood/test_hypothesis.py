"""Restricted fits, and the tests that use them."""

import numpy as np
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import special, stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status, get_limits
from tests.statnotes.likelihood.models import MEAN_MODEL, SAMPLE, build_box_cox_model, build_pair_model


def test_indeterminate_null_uses_limit_of_log_density():
    y = default_rng(1).lognormal(1, 0.6, 40)
    naive = build_box_cox_model(lambda y, lam: (y**lam - 1) / lam).fit(y)
    stable = build_box_cox_model(special.boxcox).fit(y)
    w = 2 * (stats.boxcox_llf(stats.boxcox(y)[1], y) - stats.boxcox_llf(0, y))
    assert_allclose(naive.test({"lam": 0}).statistic, w, rtol=1e-6)
    assert_allclose(naive.test(lambda lam, m, s: lam).statistic, w, rtol=1e-5)
    assert_allclose(naive.loglik - naive.profile("lam")([-0.1, 0, 0.1])[1], w / 2, rtol=1e-6)
    assert_allclose(naive.restrict({"lam": 0}).estimate, [0, np.log(y).mean(), np.log(y).std()], atol=1e-6)
    assert_allclose(*(fit.test({"lam": 0}, "score").statistic for fit in (naive, stable)), rtol=1e-3)


def test_removable_discontinuity_at_null_uses_limit():
    x = stats.genpareto.rvs(0.2, size=80, random_state=0)  # At xi = 0 the power below is 1 ** -inf = 1.
    model = sn.Model(
        lambda x, s, xi: np.log((1 + xi * x / s) ** (-1 / xi - 1) / s), {"s": sn.positive, "xi": sn.real}
    )
    fit = model.fit(x)
    assert_allclose(fit.restrict({"xi": 0}).loglik, -80 * (np.log(x.mean()) + 1), rtol=1e-7)


def test_undefined_log_density_under_null_gives_nan_pvalue():
    fit = sn.Model(lambda x, m: MEAN_MODEL.logpdf(x, m) + 0 * np.sqrt(m), {"m": sn.real}).fit([0.5])
    assert np.isnan(assert_status("not_converged", fit.test, {"m": -0.5}).pvalue)
    assert assert_status("boundary", sn.families.bernoulli.fit([0, 1, 1]).test, {"p": 0}).pvalue == 0


def test_nonlinear_restriction_gives_estimate_and_multiplier():
    null = build_pair_model().fit([3], [4]).restrict(lambda a, b: a**2 + b**2 - 1)
    assert_allclose(null.estimate, [0.6, 0.8], rtol=1e-6)
    assert_allclose(null.multipliers, [2], rtol=1e-6)  # (2.4, 3.2) = lambda (1.2, 1.6)
    assert_allclose(null.cov, np.outer([0.8, -0.6], [0.8, -0.6]) / 5, rtol=1e-5)


def test_restricted_fit_supports_intervals_and_tests():
    null = sn.families.gamma.fit(SAMPLE).restrict({"shape": 1})
    exponential = sn.families.exponential.fit(SAMPLE)
    for method in ("profile", "wald", "score", "rstar"):
        assert_allclose(
            get_limits(null.interval("rate", method=method)),
            get_limits(exponential.interval("rate", method=method)),
            rtol=1e-5,
        )
    assert_allclose(null.test({"rate": 1}).statistic, exponential.test({"rate": 1}).statistic)


def test_score_test_is_nan_if_observed_information_is_not_positive():
    fit = sn.Model(lambda x, mean: -np.log(mean) - x / mean, {"mean": sn.positive}).fit(SAMPLE)
    test = assert_status("not_regular", fit.test, {"mean": 10}, "score")
    assert np.isnan(test.statistic)
    assert "observed" in repr(test)
