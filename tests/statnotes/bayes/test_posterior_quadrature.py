"""Posteriors by quadrature, against closed forms (through scipy.stats) and independent quadrature."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats

import statnotes as sn

SAMPLE = np.array([1.2, 0.4, 3.1, 2.2, 0.7, 1.6, 5.3, 0.9])
TAIL_PROBABILITIES = [0.025, 0.975]
DEATHS = np.array([0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24])
OPERATIONS = np.array([47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360])
PLANE = {"a": sn.real, "b": sn.real}
binomial = sn.families.binomial


def get_limits(interval):
    return np.ravel(interval.pieces)


def test_monotone_density_has_its_mode_and_hpd_limit_on_the_boundary():
    posterior = binomial.posterior([0], 20, prior="flat")
    hpd = posterior.interval("p", method="hpd")
    assert (hpd.low, posterior.mode[0], posterior.status) == (0, 0, "ok")
    assert hpd.high == approx(1 - 0.05 ** (1 / 21), abs=2e-8)
    assert get_limits(posterior.interval("p")) == approx(stats.beta(1, 21).ppf(TAIL_PROBABILITIES), rel=3e-7)
    assert posterior.log_evidence == approx(-np.log(21))
    with pytest.warns(sn.InferenceWarning, match="boundary"):
        assert np.isnan(posterior.normal_approximation().se).all()


@pytest.mark.parametrize(("center", "sd"), [(4, 1), (50, 0.01), (1e4, 1)])
def test_two_modes_give_an_hpd_set_of_two_pieces(center, sd):
    model = sn.Model(
        lambda x, t: np.logaddexp(-((t - x) ** 2) / 2 / sd**2, -((t + x) ** 2) / 2 / sd**2), {"t": sn.real}
    )
    posterior = model.posterior([center], prior="flat")
    low, high = stats.norm(center, sd).ppf(TAIL_PROBABILITIES)
    assert get_limits(posterior.interval("t", method="hpd")) == approx(
        [-high, -low, low, high], abs=1e-6 * sd
    )
    assert posterior.sd == approx(np.hypot(center, sd))


def test_unequal_modes_are_found_without_start_candidates():
    posterior = sn.prior_distribution(
        lambda t: np.log(0.7 * stats.norm.pdf(t, 3, 0.1) + 0.3 * stats.norm.pdf(t, 41, 0.05)), {"t": sn.real}
    )
    assert posterior.mean == approx(0.7 * 3 + 0.3 * 41)


def test_narrow_peak_far_from_zero_keeps_its_precision():
    posterior = sn.families.poisson.posterior(np.full(500, 500), prior="flat")
    assert [posterior.mean[0], posterior.sd[0]] == approx([500.002, 1.000002], abs=1e-6)
    assert get_limits(posterior.interval("mean", method="hpd")) == approx([498.042595, 501.962526], abs=1e-6)
    posterior = sn.Model(lambda x, m: -((x - m) ** 2) / 2, {"m": sn.real}).posterior(
        1e9 + SAMPLE, prior="flat"
    )
    assert [posterior.mean[0] - 1e9, posterior.sd[0]] == approx([SAMPLE.mean(), 8**-0.5], abs=1e-5)


@settings(max_examples=25, database=None, deadline=None)
@given(st.floats(0.2, 50), st.floats(0.2, 50), st.integers(0, 30))
def test_quadrature_agrees_with_the_conjugate_update(a, b, s):
    posterior = binomial.posterior([s], 30, prior=lambda p: (a - 1) * np.log(p) + (b - 1) * np.log1p(-p))
    expected = sn.conjugate.beta_binomial(a, b, s, 30)
    assert [*posterior.mean, *posterior.sd, *posterior.mode] == approx(
        [expected.mean, expected.sd, expected.mode], rel=1e-5
    )
    assert get_limits(posterior.interval("p")) == approx(
        expected.distribution.ppf(TAIL_PROBABILITIES), abs=1e-6
    )
    assert get_limits(posterior.interval("p", method="hpd")) == approx(
        get_limits(expected.interval(method="hpd")), abs=1e-6
    )


@pytest.mark.parametrize("b", [0.25, 0.01])
def test_strong_singularity_at_the_upper_boundary_is_integrated(b):
    posterior = binomial.posterior([30], 30, prior=lambda p: (b - 1) * np.log1p(-p))
    assert posterior.mean == approx(31 / (31 + b), rel=1e-5)


def test_density_may_be_infinite_at_the_boundary():
    posterior = binomial.posterior([0], 47, prior="jeffreys")
    assert (posterior.mean[0], posterior.mode[0]) == (approx(1 / 96), 0)
    assert get_limits(posterior.interval("p")) == approx(
        stats.beta(0.5, 47.5).ppf(TAIL_PROBABILITIES), rel=1e-6
    )
    inner_limit = stats.beta(0.5, 0.5).ppf(0.475)
    arcsine = sn.prior_distribution(lambda p: -np.log(p * (1 - p)) / 2, {"p": sn.unit})
    assert get_limits(arcsine.interval("p", method="hpd")) == approx(
        [0, inner_limit, 1 - inner_limit, 1], abs=1e-5
    )


def test_flat_density_has_no_unique_hpd_set():
    hpd = sn.prior_distribution("flat", {"p": sn.unit}).interval("p", method="hpd")
    assert get_limits(hpd) == approx(TAIL_PROBABILITIES, abs=1e-5)
    assert "flat" in hpd.note


def test_parameter_dependent_support_gives_a_pareto_posterior():
    model = sn.Model(lambda x, upper: np.where(x <= upper, -np.log(upper), -np.inf), {"upper": sn.positive})
    posterior = model.posterior(SAMPLE, prior=lambda upper: -3 * math.log(upper) if upper > 1 else -math.inf)
    expected = stats.pareto(10, scale=5.3)
    assert [*posterior.mean, *posterior.sd, *posterior.mode] == approx([expected.mean(), expected.std(), 5.3])
    assert get_limits(posterior.interval("upper", method="hpd")) == approx([5.3, expected.ppf(0.95)])


def test_parameter_dependent_support_in_two_parameters():
    posterior = sn.families.uniform.posterior(SAMPLE, prior="flat")
    gap = 4.9 / 5  # range / (n - 3)
    assert posterior.mean == approx([0.4 - gap, 5.3 + gap], rel=1e-4)


def test_heavy_tails_give_non_finite_moments_with_a_warning():
    def build_t_prior(df):
        return sn.prior_distribution(lambda t: -(df + 1) / 2 * np.log1p(t**2 / df), {"t": sn.real})

    assert build_t_prior(3).sd == approx(3**0.5)
    assert get_limits(build_t_prior(1).interval("t")) == approx(stats.cauchy.ppf(TAIL_PROBABILITIES))
    with pytest.warns(sn.InferenceWarning, match="mean"):
        assert np.isnan(build_t_prior(1).mean)
    with pytest.warns(sn.InferenceWarning, match="standard deviation"):
        assert build_t_prior(2).sd == np.inf
    lognormal = sn.prior_distribution(lambda t: -np.log(t) - np.log(t) ** 2 / 18, {"t": sn.positive})
    assert lognormal.sd == approx(stats.lognorm(3).std(), rel=1e-5)


def compute_logistic_logpdf(x, y, a, b):
    return y * (a + b * x) - np.log(1 + np.exp(a + b * x))


@pytest.mark.parametrize(
    ("model", "data", "prior"),
    [
        (binomial, ([0], 20), lambda p: -np.log(p * (1 - p))),
        (binomial, ([20], 20), lambda p: -np.log(p * (1 - p))),
        (sn.families.poisson, ([0, 0],), lambda mean: -np.log(mean)),
        (sn.families.normal, ([1, 2],), "flat"),
        (sn.Model(lambda x, m: -np.log(m) - x / m, {"m": sn.positive}), ([2],), "flat"),
        (sn.Model(lambda x, a, b: -((x - a - b) ** 2), PLANE), (SAMPLE,), "flat"),
        (sn.Model(lambda x, a, b: -((x - a * b) ** 2), PLANE), (SAMPLE,), "flat"),
        (sn.Model(compute_logistic_logpdf, PLANE), (range(6), [0, 0, 0, 1, 1, 1]), lambda a, b: 0),
        (
            sn.Model(lambda x, v: -np.log1p(v) / 2 - x**2 / (2 + 2 * v), {"v": sn.positive}),
            (3 * SAMPLE,),
            lambda v: -np.log(v),
        ),
    ],
)
def test_improper_posterior_raises(model, data, prior):
    with pytest.raises(ValueError, match="improper"):
        model.posterior(*data, prior=prior)


def test_vague_proper_priors_are_integrated():
    posterior = sn.families.poisson.posterior([0, 0], prior=lambda mean: -0.999 * np.log(mean) - 0.001 * mean)
    assert posterior.mean == approx(0.001 / 2.001, rel=1e-4)
    ridge = sn.Model(lambda x, a, b: -((x - a - b) ** 2) / 2, PLANE)
    posterior = ridge.posterior(SAMPLE, prior=lambda a, b: -(a**2 + b**2) / 2e6)
    assert posterior.sd == approx([1000 / 2**0.5] * 2, rel=1e-4)
    assert get_limits(posterior.interval(lambda a, b: a + b)) == approx(
        stats.norm(SAMPLE.mean(), 8**-0.5).ppf(TAIL_PROBABILITIES), abs=3e-4
    )


def test_normal_sample_under_jeffreys_prior_has_t_and_chi_square_marginals():
    posterior = sn.families.normal.posterior(SAMPLE, prior="jeffreys")
    mean = stats.t(8, SAMPLE.mean(), SAMPLE.std() / 8**0.5)
    squares = 8 * SAMPLE.var()
    assert posterior.sd[0] == approx(mean.std(), rel=1e-5)
    assert get_limits(posterior.interval("mean", method="hpd")) == approx(
        mean.ppf(TAIL_PROBABILITIES), abs=2e-5
    )
    assert get_limits(posterior.interval("sd")) == approx(
        np.sqrt(squares / stats.chi2(8).isf(TAIL_PROBABILITIES)), rel=1e-5
    )
    assert posterior.marginal("mean")([1, 2]) == approx(mean.pdf([1, 2]), rel=1e-4)
    assert get_limits(posterior.interval(lambda mean, sd: squares / sd**2)) == approx(
        stats.chi2(8).ppf(TAIL_PROBABILITIES), rel=3e-4
    )
    assert posterior.probability(lambda mean, sd: mean < 1) == approx(mean.cdf(1), abs=1e-5)
    draws = posterior.draws(20_000, rng=1)
    assert stats.kstest(draws[:, 0], mean.cdf).pvalue > 0.01
    assert (posterior.draws(5, rng=2) == posterior.draws(5, rng=2)).all()
    with pytest.warns(sn.InferenceWarning, match="improper"):
        assert np.isnan(posterior.log_evidence)


@pytest.mark.parametrize("width", [1, 0.02])
def test_curved_ridge_has_the_exact_moments(width):
    posterior = sn.prior_distribution(lambda a, b: -(a**2) / 2 - ((b - a**2) / width) ** 2 / 2, PLANE)
    assert posterior.mean == approx([0, 1], abs=1e-4)
    assert posterior.cov == approx(np.diag([1, 2 + width**2]), abs=1e-3)
    assert posterior.marginal("b").cdf(1) == approx(
        stats.norm.expect(lambda a: stats.norm.cdf(1, a * a, width)), abs=1e-4
    )


def test_two_modes_in_two_parameters_are_both_integrated():
    posterior = sn.prior_distribution(
        lambda a, b: np.logaddexp(-50 * ((a - 5) ** 2 + (b - 3) ** 2), -50 * ((a + 5) ** 2 + (b + 3) ** 2)),
        PLANE,
    )
    assert posterior.cov == approx(np.array([[25.01, 15], [15, 9.01]]), rel=1e-4)
    assert get_limits(posterior.interval("b", method="hpd")) == approx(
        [-3.196, -2.804, 2.804, 3.196], abs=1e-4
    )


def test_non_monotone_targets_have_the_exact_marginals():
    posterior = sn.prior_distribution(lambda t: -(t**2) / 2, {"t": sn.real})
    assert get_limits(posterior.interval(lambda t: t**2)) == approx(
        stats.chi2(1).ppf(TAIL_PROBABILITIES), rel=1e-4
    )
    assert get_limits(posterior.interval(lambda t: t**2, method="hpd")) == approx([0, 3.841459], abs=1e-4)
    assert posterior.probability(lambda t: 0.3 < t < 0.31) == approx(
        stats.norm.cdf(0.31) - stats.norm.cdf(0.3)
    )
    posterior = sn.prior_distribution(lambda a, b: -(a**2 + b**2) / 2, PLANE)
    assert get_limits(posterior.interval(lambda a, b: a**2 + b**2)) == approx(
        stats.chi2(2).ppf(TAIL_PROBABILITIES), abs=2e-3
    )
    assert get_limits(posterior.interval(lambda a, b: a**2 + b**2, method="hpd")) == approx(
        [0, 5.9915], abs=3e-3
    )
    assert get_limits(posterior.interval(lambda a, b: a / b, 0.5)) == approx([-1, 1], abs=2e-3)


def test_linear_model_in_three_parameters_has_t_marginals():
    x = np.arange(8.0) + 100
    model = sn.Model(
        lambda x, y, a, b, s: -np.log(s) - ((y - a - b * x) / s) ** 2 / 2, PLANE | {"s": sn.positive}
    )
    posterior = model.posterior(x, SAMPLE, prior=lambda a, b, s: -np.log(s))
    fit = stats.linregress(x, SAMPLE)
    assert posterior.mean[:2] == approx([fit.intercept, fit.slope], rel=1e-4)
    assert get_limits(posterior.interval("b")) == approx(
        stats.t(6, fit.slope, fit.stderr).ppf(TAIL_PROBABILITIES), abs=1e-4
    )
    assert get_limits(posterior.interval(lambda a, b, s: a + 100 * b, 0.5)).mean() == approx(
        fit.intercept + 100 * fit.slope, abs=2e-3
    )


def compute_correlation_logpdf(r, n, theta):
    """The log-density of a sample correlation, up to a constant (Hotelling's hypergeometric form)."""
    series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + theta * r) / 2)
    return (n - 1) / 2 * np.log1p(-(theta**2)) - (n - 1.5) * np.log1p(-theta * r) + np.log(series)


@pytest.mark.parametrize(
    ("prior", "expected"),  # mean, median, mode and interval, by independent quadrature
    [
        ("flat", [0.4389002, 0.4547549, 0.4888718, 0.06611813, 0.7230958]),
        (lambda theta: -np.log(1 - theta**2), [0.4712537, 0.4888101, 0.526308, 0.09338346, 0.75091]),
        (lambda theta: np.log(1 - abs(theta)), [0.3896258, 0.403347, 0.4347527, 0.01895751, 0.686257]),
    ],
)
def test_correlation_posterior_matches_independent_quadrature(prior, expected):
    posterior = sn.Model(compute_correlation_logpdf, {"theta": sn.between(-1, 1)}).posterior(
        [0.4978075], 22, prior=prior
    )
    assert [
        *posterior.mean,
        *posterior.median,
        *posterior.mode,
        *get_limits(posterior.interval("theta")),
    ] == approx(expected, abs=3e-7)


def test_pooled_hospitals_match_the_beta_posterior():
    posterior = binomial.posterior(DEATHS, OPERATIONS, prior="flat")  # Beta(209, 2607)
    assert get_limits(posterior.interval("p", method="hpd")) == approx([0.06463591, 0.08397153], abs=1e-8)
    normal = posterior.normal_approximation()
    assert [*normal.estimate, *normal.se] == approx([0.07391613, 0.00493211])


def test_hospital_hierarchy_matches_independent_quadrature():
    def compute_beta_binomial_logpdf(y, n, a, b):
        return special.betaln(a + y, b + n - y) - special.betaln(a, b)

    model = sn.Model(compute_beta_binomial_logpdf, {"a": sn.positive, "b": sn.positive})
    posterior = model.posterior(DEATHS, OPERATIONS, prior=lambda a, b: -2.5 * np.log(a + b))
    # The expected values are from independent quadrature in (log(a / b), log(a + b)).
    assert posterior.expect(lambda a, b: a / (a + b)) == approx(0.07976446, rel=1e-5)
    assert posterior.quantile(lambda a, b: a + b, 0.5) == approx(73.51804, rel=1e-4)
    assert posterior.expect(lambda a, b: [a / (a + b + 47), (a + 31) / (a + b + 215)]) == approx(
        [0.04715503, 0.125783], rel=1e-4
    )
    assert posterior.expect(lambda a, b: special.betainc(a, b + 47, 0.09400348)) == approx(0.975, abs=1e-4)
    with pytest.warns(sn.InferenceWarning, match="not finite"):
        assert posterior.expect(lambda a, b: a + b) == np.inf
    with pytest.raises(ValueError, match="improper"):
        model.posterior(DEATHS, OPERATIONS, prior="flat")


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="three parameters"):
        sn.Model(lambda x, b: -x * b[0], {"b": sn.vector(4)}).posterior(
            SAMPLE, prior="flat", method="quadrature"
        )
    with pytest.raises(ValueError, match="prior must be one of"):
        binomial.posterior([1], 2, prior="uniform")
    with pytest.raises(TypeError, match="by name"):
        binomial.posterior([1], 2, prior=lambda q: 0)
    with pytest.raises(ValueError, match="zero or undefined"):
        binomial.posterior([1], 2, prior=lambda p: -np.inf)
    with pytest.raises(TypeError, match="True or False"):
        binomial.posterior([1], 2, prior="flat").probability(lambda p: p)


def test_divergence_along_no_single_axis_gives_infinite_variances():
    posterior = sn.families.normal.posterior([10.1, 10.4, 9.7], prior=lambda mean, sd: -np.log(sd))
    assert posterior.mean[0] == approx(30.2 / 3)  # a t with 2 degrees of freedom
    with pytest.warns(sn.InferenceWarning, match="standard deviation"):
        assert (posterior.sd == np.inf).all()


def compute_t_logpdf(x, df):
    constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df) / 2
    return constant - (df + 1) / 2 * np.log1p(x**2 / df)


@pytest.mark.parametrize("logpdf", [compute_t_logpdf, lambda x, df: stats.t.logpdf(x, df)])
def test_plateau_far_below_the_maximum_is_detected(logpdf):
    # As df grows the likelihood tends to the normal's, which is tiny here but not zero.
    model = sn.Model(logpdf, {"df": sn.positive})
    x = np.random.default_rng(0).standard_t(2, 500)
    for prior in ("flat", lambda df: -np.log(df)):
        with pytest.raises(ValueError, match="improper"):
            model.posterior(x, prior=prior)
    posterior = model.posterior(x, prior=lambda df: -np.log1p(df**2))
    with pytest.warns(sn.InferenceWarning, match="mean"):
        assert posterior.mean == np.inf
    for prior in (lambda df: -df / 1000, lambda df: np.where(df < 1e5, 0.0, -np.inf)):
        assert model.posterior(x, prior=prior).mean == approx(2, abs=0.4)


def test_undefined_log_density_is_not_treated_as_zero():
    with pytest.raises(ValueError, match="not a number"):
        sn.prior_distribution(lambda t: -(t**2) / 2 + 0 * np.sqrt(t + 1), {"t": sn.real})
    with pytest.raises(ValueError, match="overflows"):
        sn.prior_distribution(
            lambda t: -(t**2) / 2 - np.log(1 + np.exp(400 * t)) + np.logaddexp(0, 400 * t), {"t": sn.real}
        )
    # A NaN region is harmless if the density tends to zero at its edge.
    assert sn.prior_distribution(lambda t: 2 * np.log(t) - t, {"t": sn.real}).mean == approx(3)
