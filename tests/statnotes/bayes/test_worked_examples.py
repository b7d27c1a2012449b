"""The worked examples of chapters 17 and 18 that test_posterior_quadrature.py does not cover.

Expected values are closed forms, or come from quadrature done without this package, to seven digits.
The examples follow the STA2212 slides (University of Toronto, Mathematical Statistics II, 21 January 2025).
The marks are from Efron and Hastie (2016), Table 3.1, and the density of r from Fisher (1915).
The hospitals are from Spiegelhalter et al. (1996), and their hyperprior from Gelman et al. (2013).
The many means are the example of Stein (1959).
"""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import statnotes as sn

binomial = sn.families.binomial
DEATHS = sn.datasets.surgery.deaths
OPERATIONS = sn.datasets.surgery.operations
COUNTS = [0, 3, 1, 4, 2]  # these update the conjugate parameters (3, 2) to (3 + 10, 2 + 5)
HOSPITALS = {  # posterior mean and equal-tailed 95% limits under the hierarchy
    "A": (0.04715503, 0.008160986, 0.09400348),
    "B": (0.1064155, 0.06869744, 0.1550255),
    "C": (0.07160742, 0.03870508, 0.1123026),
    "D": (0.05894262, 0.04413334, 0.07550324),
    "E": (0.04923947, 0.02495906, 0.07834777),
    "F": (0.06981091, 0.04204562, 0.1029857),
    "G": (0.06690828, 0.03683895, 0.1032029),
    "H": (0.125783, 0.08668127, 0.1722262),
    "I": (0.07062025, 0.04326176, 0.1032479),
    "J": (0.08067048, 0.04426071, 0.12774),
    "K": (0.104543, 0.07335648, 0.1421089),
    "L": (0.06886297, 0.04678282, 0.09433616),
}


def get_limits(interval):
    return [interval.low, interval.high]


def test_beta_bernoulli_mean_is_a_weighted_average():
    posterior = binomial.posterior([7], 10, prior=lambda p: np.log(p * (1 - p)))
    weight = (posterior.mean[0] - 0.5) / (0.7 - 0.5)
    assert [*posterior.mean, *posterior.mode, weight] == approx([0.6428571, 0.6666667, 0.7142857])
    assert posterior.probability(lambda p: p <= 0.5) == approx(0.1334229)


def test_censored_exponential_has_a_gamma_posterior():
    times = [0.2, 0.5, 0.9] + [1.4] * 7
    failed = [1] * 4 + [0] * 6
    assert sn.conjugate.gamma_exponential(0, 0, times, failed).parameters == approx((4, 11.4))
    model = sn.Model(lambda t, event, rate: event * np.log(rate) - rate * t, {"rate": sn.positive})
    assert model.fit(times, failed).estimate == approx([0.3508772])
    posterior = model.posterior(times, failed, prior=lambda rate: -rate)
    assert [*posterior.mean, *posterior.mode] == approx([0.4032258, 0.3225806])
    assert get_limits(posterior.interval("rate")) == approx([0.1309263, 0.8259346])


def test_geometric_update_matches_quadrature():
    assert sn.conjugate.beta_geometric(2 + 1, 3 + 1, COUNTS).parameters == approx((8, 14))
    posterior = sn.families.geometric_failures.posterior(
        COUNTS, prior=lambda p: 3 * np.log1p(-p) + 2 * np.log(p)
    )
    assert [*posterior.mean, *posterior.mode] == approx([8 / 22, 7 / 20])
    assert get_limits(posterior.interval("p")) == approx(stats.beta(8, 14).interval(0.95))


def test_normal_update_matches_quadrature():
    assert sn.conjugate.normal_mean(3 / 2, 2**-0.5, COUNTS).parameters == approx((13 / 7, 7**-0.5))
    model = sn.Model(lambda x, mu: -((x - mu) ** 2) / 2, {"mu": sn.real})
    posterior = model.posterior(COUNTS, prior=lambda mu: 3 * mu - mu**2)
    assert [*posterior.mean, *posterior.sd] == approx([13 / 7, 7**-0.5])


def test_student_scores_have_the_published_correlation():
    scores = sn.datasets.scores
    fits = [sn.families.normal.fit(marks).estimate for marks in (scores.mechanics, scores.vectors)]
    (mean_m, sd_m), (mean_v, sd_v) = fits
    assert [mean_m, mean_v] == approx([36.81818, 52.81818])
    # The correlation is the slope between standardized marks.
    line = sn.least_squares(((scores.mechanics - mean_m) / sd_m)[:, None], (scores.vectors - mean_v) / sd_v)
    assert line.estimate == approx([0.4978075])


def test_fishers_density_of_the_correlation():
    n = 22
    r = 0.4978075
    theta = 0.5
    integrand = sn.prior_distribution(lambda w: -(n - 1) * np.log(np.cosh(w) - theta * r), {"w": sn.real})
    # The integrand is even, and a density is the integrand over its integral.
    integral = (1 - theta * r) ** (1 - n) / integrand.marginal("w")(0) / 2
    prefactor = (n - 2) / np.pi * (1 - theta**2) ** ((n - 1) / 2) * (1 - r**2) ** ((n - 4) / 2)
    assert prefactor * integral == approx(2.344124, rel=1e-5)


def test_hospital_a_under_a_flat_prior():
    posterior = binomial.posterior(DEATHS[:1], OPERATIONS[:1], prior="flat")
    assert [*posterior.mean, *posterior.median] == approx([0.02040816, 0.0143368], rel=1e-5)
    assert get_limits(posterior.interval("p", method="hpd")) == approx([0, 0.06050341], rel=1e-5)
    assert get_limits(posterior.interval("p")) == approx([0.0005273153, 0.07397279], rel=1e-5)


def test_hospital_a_under_jeffreys_prior():
    posterior = binomial.posterior(DEATHS[:1], OPERATIONS[:1], prior="jeffreys")
    assert [*posterior.mean, *get_limits(posterior.interval("p"))] == approx(
        [0.01041667, 1.039207e-05, 0.0517725], rel=1e-5
    )


def test_pooled_hospitals_have_a_nearly_normal_posterior():
    assert (DEATHS.sum(), OPERATIONS.sum()) == (208, 2814)
    posterior = binomial.posterior(DEATHS, OPERATIONS, prior="flat")
    assert [*posterior.mean, *posterior.sd, *posterior.mode] == approx([0.07421875, 0.004938756, 0.07391613])
    assert get_limits(posterior.interval("p")) == approx([0.06482922, 0.08418098])
    normal = posterior.normal_approximation()
    assert stats.norm.interval(0.95, *normal.estimate, *normal.se) == approx((0.06424938, 0.08358289))


def test_pearson_statistic_rejects_a_common_rate():
    (rate,) = binomial.fit(DEATHS, OPERATIONS).estimate
    pearson = (DEATHS - OPERATIONS * rate) ** 2 / (OPERATIONS * rate * (1 - rate))
    assert pearson.sum() == approx(38.55564)


def test_jeffreys_prior_for_a_poisson_count_of_zero():
    posterior = sn.families.poisson.posterior([0], prior="jeffreys")
    assert [*posterior.mean, *get_limits(posterior.interval("mean"))] == approx(
        [0.5, *stats.gamma(0.5).interval(0.95)], rel=1e-5
    )


@pytest.mark.parametrize(
    ("prior", "expected"), [("flat", 0.9051483), (lambda p: -np.log(p * (1 - p)) / 2, 0.7204806)]
)
def test_prior_probability_of_log_odds_within_three(prior, expected):
    assert sn.prior_distribution(prior, {"p": sn.unit}).probability(
        lambda p: abs(special.logit(p)) < 3
    ) == approx(expected)


@pytest.mark.parametrize(("sd", "expected"), [(1.5, 0.002188277), (10, 0.6458665)])
def test_normal_priors_on_the_log_odds_give_these_tail_probabilities(sd, expected):
    prior = sn.prior_distribution(lambda psi: -((psi / sd) ** 2) / 2, {"psi": sn.real})
    assert prior.probability(lambda psi: abs(special.expit(psi) - 0.5) > 0.49) == approx(expected)


def test_flat_prior_on_many_means_inflates_their_sum_of_squares():
    # A flat prior on 100 means is psi^49 for their sum of squares, and |x|^2 is non-central chi-square.
    model = sn.Model(lambda squares, psi: stats.ncx2.logpdf(squares, 100, psi), {"psi": sn.positive})
    posterior = model.posterior([100], prior=lambda psi: 49 * np.log(psi))
    assert [*posterior.mean, *get_limits(posterior.interval("psi"))] == approx([200, 154.5747, 250.4781])


@pytest.fixture(scope="module")
def hierarchy():
    def compute_beta_binomial_logpdf(y, n, a, b):
        return special.betaln(a + y, b + n - y) - special.betaln(a, b)

    model = sn.Model(compute_beta_binomial_logpdf, {"a": sn.positive, "b": sn.positive})
    return model.posterior(DEATHS, OPERATIONS, prior=lambda a, b: -2.5 * np.log(a + b))


@pytest.mark.parametrize(("name", "y", "n"), list(zip(HOSPITALS, DEATHS, OPERATIONS, strict=True)))
def test_each_hospital_in_the_hierarchy_matches_independent_quadrature(hierarchy, name, y, n):
    def compute_cdf(t):
        return hierarchy.expect(lambda a, b: special.betainc(a + y, b + n - y, t))

    mean, low, high = HOSPITALS[name]
    assert hierarchy.expect(lambda a, b: (a + y) / (a + b + n)) == approx(mean, abs=5e-6)
    assert compute_cdf(low - 2e-5) < 0.025 < compute_cdf(low + 2e-5)
    assert compute_cdf(high - 2e-5) < 0.975 < compute_cdf(high + 2e-5)
