"""Exponential families in canonical form: moments, the MLE and conjugate priors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, gammaln, polygamma

import statnotes as sn

GAMMA_SAMPLE = [1.2, 0.4, 3.1, 2.2, 0.7, 1.6, 5.3, 0.9]
GAMMA = sn.ExponentialFamily(
    lambda x: [np.log(x), x],
    lambda a, b: gammaln(a) - a * np.log(-b),
    {"a": sn.positive, "b": sn.between(-np.inf, 0)},
    log_base=lambda x: -np.log(x),
)
POISSON = sn.ExponentialFamily(lambda x: x, lambda t: np.exp(t), {"t": sn.real}, lambda x: -gammaln(x + 1))


@pytest.mark.parametrize("rate", [1e-6, 2, 1e6])
def test_gamma_moments_match_closed_forms(rate):
    assert_allclose(GAMMA.mean(a=3, b=-rate), [digamma(3) - np.log(rate), 3 / rate], rtol=1e-7)
    variance = [[polygamma(1, 3), 1 / rate], [1 / rate, 3 / rate**2]]
    assert_allclose(GAMMA.variance(a=3, b=-rate), variance, rtol=1e-6)
    assert_allclose(sn.cramer_rao(GAMMA, {"a": 3, "b": -rate}).cov, np.linalg.inv(variance), rtol=1e-5)


def test_mle_matches_the_moments():
    fit = GAMMA.fit(GAMMA_SAMPLE)
    assert_allclose(GAMMA.mean(a=fit["a"], b=fit["b"]), [np.log(GAMMA_SAMPLE).mean(), 1.925], rtol=1e-6)
    assert_allclose(fit.loglik, sn.families.gamma.fit(GAMMA_SAMPLE).loglik)
    assert_allclose(POISSON.fit([4, 7, 3, 6]).test({"t": np.log(3)}, "score").statistic, 16 / 3, rtol=1e-6)


@pytest.mark.parametrize("family, x", [(POISSON, [0, 0, 0]), (GAMMA, [2, 2, 2])])
def test_mle_does_not_exist_on_the_boundary_of_the_convex_hull(family, x):
    with pytest.warns(sn.InferenceWarning):
        assert family.fit(x).status == "no_maximum"


def test_conjugate_update_is_bayes_rule():
    prior = POISSON.conjugate(2, 1)
    posterior = prior.update([1, 2, 6])
    loglik = POISSON.likelihood([1, 2, 6])
    assert (posterior.alpha[0], posterior.beta) == (11, 4)
    assert_allclose(posterior(t=1) - posterior(t=0), prior(t=1) - prior(t=0) + loglik(t=1) - loglik(t=0))
    assert_allclose(posterior.mode().estimate, np.log(11 / 4), rtol=1e-7)
    with pytest.raises(ValueError, match="support"):
        prior.update([-1])


def test_a_variance_lost_to_rounding_is_nan():
    bernoulli = sn.ExponentialFamily(lambda x: x, lambda t: np.logaddexp(0, t), {"t": sn.real})
    assert_allclose(bernoulli.variance(t=0), 0.25, rtol=1e-7)
    with pytest.warns(sn.InferenceWarning):
        assert np.isnan(bernoulli.variance(t=30))
