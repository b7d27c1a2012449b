"""The score and the information at any point."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import GAMMA_MODEL, SAMPLE


def test_score_and_information_match_closed_forms_away_from_maximum():
    loglik = GAMMA_MODEL.likelihood(SAMPLE)
    n = len(SAMPLE)
    for shape, rate in [(1, 1), (40, 0.01), (0.02, 30)]:
        score = [
            n * (np.log(rate) - special.digamma(shape)) + np.log(SAMPLE).sum(),
            n * shape / rate - SAMPLE.sum(),
        ]
        information = n * np.array([[special.polygamma(1, shape), -1 / rate], [-1 / rate, shape / rate**2]])
        assert_allclose(loglik.score(shape=shape, rate=rate), score, rtol=1e-7)
        assert_allclose(loglik.observed_information([shape, rate]), information, rtol=1e-4)


def test_simulated_information_is_nan_above_its_error_tolerance():
    model = sn.Model(
        lambda x, m: x * np.log(m) - m, {"m": sn.positive}, sample=lambda rng, n, m: rng.poisson(m, n)
    )
    fit = model.fit(np.arange(10_000) < 5)
    assert np.isnan(assert_status("not_converged", fit.test, {"m": 2e-5}, "score").statistic)
    assert_allclose(fit.test({"m": 5e-3}, "score").statistic, 45**2 / 50, rtol=0.05)
