"""The built-in families, against scipy.stats."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import statnotes as sn

CASES = {
    "normal": ({"mean": 1, "sd": 2}, stats.norm(1, 2)),
    "lognormal": ({"mu": 1, "sigma": 0.5}, stats.lognorm(0.5, scale=np.e)),
    "bernoulli": ({"p": 0.3}, stats.bernoulli(0.3)),
    "poisson": ({"mean": 3}, stats.poisson(3)),
    "geometric": ({"p": 0.3}, stats.geom(0.3)),
    "geometric_failures": ({"p": 0.3}, stats.geom(0.3, loc=-1)),
    "negative_binomial": ({"mean": 3, "alpha": 0.5}, stats.nbinom(2, 0.4)),
    "exponential": ({"rate": 2}, stats.expon(scale=0.5)),
    "gamma": ({"shape": 3, "rate": 2}, stats.gamma(3, scale=0.5)),
    "beta": ({"a": 2, "b": 5}, stats.beta(2, 5)),
    "weibull": ({"shape": 1.5, "scale": 2}, stats.weibull_min(1.5, scale=2)),
    "logistic": ({"location": 1, "scale": 2}, stats.logistic(1, 2)),
    "cauchy": ({"location": 1, "scale": 2}, stats.cauchy(1, 2)),
    "laplace": ({"location": 1, "scale": 2}, stats.laplace(1, 2)),
    "student_t": ({"location": 1, "scale": 2, "df": 4}, stats.t(4, 1, 2)),
    "gev": ({"location": 1, "scale": 2, "shape": 0.2}, stats.genextreme(-0.2, 1, 2)),
    "uniform": ({"low": 1, "high": 3}, stats.uniform(1, 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_density_sampler_and_tails_match_scipy(name):
    family = getattr(sn.families, name)
    theta, reference = CASES[name]
    x = family.sample(20_000, rng=0, **theta)
    terms = (reference.logpdf if hasattr(reference, "pdf") else reference.logpmf)(x)
    assert_allclose(family.logpdf(x, **theta), terms, atol=1e-10)
    assert_allclose(family.likelihood(x)(**theta), terms.sum())
    quantiles = reference.ppf([0.1, 0.5, 0.9])
    assert_allclose((x[:, None] <= quantiles).mean(axis=0), reference.cdf(quantiles), atol=0.015)
    assert_allclose(family.specification.cdf(quantiles, **theta), reference.cdf(quantiles))
    assert_allclose(family.specification.survival(quantiles, **theta), reference.sf(quantiles))


@pytest.mark.parametrize("name", [name for name in CASES if name != "uniform"])
def test_information_is_the_variance_of_the_score(name):
    family = getattr(sn.families, name)
    theta, _ = CASES[name]
    x = family.sample(2000, rng=0, **theta)
    sampler = sn.Model(family.logpdf, family.space.declared, sample=family.specification.sample)
    formula, simulated = (model.likelihood(x).expected_information(**theta) for model in (family, sampler))
    scale = np.sqrt(np.outer(np.diag(formula), np.diag(formula)))
    assert_allclose(simulated / scale, formula / scale, atol=0.04)


def test_binomial_fits_with_unequal_trials():
    trials = np.array([5, 10, 50])
    x, _ = sn.families.binomial.sample((50, 3), trials=trials, p=0.4, rng=0)
    fits = sn.families.binomial.fit_many(x, trials[None])
    p = x.sum(axis=1) / 65
    assert_allclose([fits["p"], fits.se[:, 0]], [p, np.sqrt(p * (1 - p) / 65)], rtol=1e-5)
    assert_allclose(fits.loglik, stats.binom.logpmf(x, trials, p[:, None]).sum(axis=1))


def test_the_negative_binomial_is_accurate_near_its_poisson_limit():
    x = np.arange(30.0)
    assert_allclose(
        sn.families.negative_binomial.logpdf(x, 3, 5e-4),
        stats.nbinom.logpmf(x, 2000, 2000 / 2003),
        atol=1e-10,
    )
    assert_allclose(sn.families.negative_binomial.logpdf(x, 3, 1e-14), stats.poisson.logpmf(x, 3), atol=1e-10)


def test_negative_binomial_information_matches_poisson_and_gamma_limits():
    information = sn.families.negative_binomial.likelihood([1]).expected_information
    assert_allclose(information(mean=1e6, alpha=1e-14)[1, 1], 1e12 / 2, rtol=1e-3)
    assert_allclose(
        information(mean=1e12, alpha=0.5)[1, 1], 2**4 * (special.polygamma(1, 2) - 1 / 2), rtol=1e-3
    )


@pytest.mark.parametrize("mean, alpha", [(2, 0.5), (30, 3), (0.01, 0.2), (5, 0.01)])
def test_negative_binomial_information_is_the_variance_of_its_score(mean, alpha):
    r = 1 / alpha
    x = np.arange(5000)
    score = special.digamma(x + r) - special.digamma(r) - np.log1p(mean / r) + (mean - x) / (r + mean)
    information = sn.families.negative_binomial.likelihood([1]).expected_information(mean=mean, alpha=alpha)
    assert_allclose(information[1, 1], r**4 * stats.nbinom.pmf(x, r, r / (r + mean)) @ score**2, rtol=1e-6)


def test_from_scipy_fits_a_discrete_distribution():
    assert_allclose(sn.Model.from_scipy(stats.binom, n=10).fit([2, 5]).estimate, [0.35])
    with pytest.raises(ValueError, match="hold it fixed"):
        sn.Model.from_scipy(stats.binom)


@pytest.mark.parametrize("shape", [-0.2, 0, 1e-3, 0.4])
def test_gev_information_is_the_variance_of_its_score(shape):
    theta = np.array([1, 2, shape])
    y = np.linspace(-4, 25, 3000)  # a standard Gumbel variable
    x = 1 + 2 * y * special.exprel(shape * y)
    logpdf = sn.families.gev.logpdf
    U = np.array([(logpdf(x, *theta + h) - logpdf(x, *theta - h)) / 2e-7 for h in 1e-7 * np.eye(3)])
    information = sn.families.gev.likelihood([1]).expected_information(theta)
    assert_allclose(information, U * stats.gumbel_r.pdf(y) @ U.T * (y[1] - y[0]), rtol=5e-4)


def test_beta_binomial_matches_scipy():
    family = sn.families.beta_binomial
    x = np.arange(13.0)

    def compute_logpmf(p, rho):
        return stats.betabinom.logpmf(x, 12, p * (1 / rho - 1), (1 - p) * (1 / rho - 1))

    mass = np.exp(compute_logpmf(0.3, 0.2))
    theta = np.array([0.3, 0.2])
    assert_allclose(family.logpdf(x, 12, *theta), np.log(mass))
    assert_allclose(family.logpdf(x, 12, 0.3, 1e-14), stats.binom.logpmf(x, 12, 0.3))
    assert_allclose(
        [family.specification.cdf(x, 12, *theta), 1 - family.specification.survival(x, 12, *theta)],
        [mass.cumsum()] * 2,
    )
    draws, _ = family.sample(20_000, trials=12, p=0.3, rho=0.2, rng=0)
    assert_allclose((draws[:, None] == x).mean(axis=0), mass, atol=0.01)
    U = np.array([(compute_logpmf(*theta + h) - compute_logpmf(*theta - h)) / 2e-6 for h in 1e-6 * np.eye(2)])
    assert_allclose(family.likelihood([3], 12).expected_information(theta), U * mass @ U.T, rtol=1e-6)


LOG = mpmath.log
LGAMMA = mpmath.loggamma


def compute_log_beta(a, b):
    return LGAMMA(a) + LGAMMA(b) - LGAMMA(a + b)


def compute_log_choose(n, x):
    return LGAMMA(n + 1) - LGAMMA(x + 1) - LGAMMA(n - x + 1)


EXTREME_CASES = {
    "poisson": ({"mean": 1e12}, lambda x, m: x * LOG(m) - m - LGAMMA(x + 1)),
    "geometric": ({"p": 1e-13}, lambda x, p: LOG(p) + (x - 1) * LOG(1 - p)),
    "binomial": ({"p": 0.3}, lambda x, n, p: compute_log_choose(n, x) + x * LOG(p) + (n - x) * LOG(1 - p)),
    "beta_binomial": (
        {"p": 0.3, "rho": 0.01},
        lambda x, n, p, r: (
            compute_log_choose(n, x)
            + compute_log_beta(x + p * (1 / r - 1), n - x + (1 - p) * (1 / r - 1))
            - compute_log_beta(p * (1 / r - 1), (1 - p) * (1 / r - 1))
        ),
    ),
    "negative_binomial": (
        {"mean": 1e12, "alpha": 0.1},
        lambda x, m, a: compute_log_choose(x + 1 / a - 1, x) + x * LOG(a * m) - (x + 1 / a) * LOG(1 + a * m),
    ),
    "gamma": ({"shape": 1e10, "rate": 3}, lambda x, k, r: k * LOG(r * x) - LOG(x) - r * x - LGAMMA(k)),
    "beta": (
        {"a": 1e9, "b": 3e9},
        lambda x, a, b: (a - 1) * LOG(x) + (b - 1) * LOG(1 - x) - compute_log_beta(a, b),
    ),
    "weibull": ({"shape": 1e6, "scale": 1e9}, lambda x, k, s: LOG(k / x) + k * LOG(x / s) - (x / s) ** k),
    "normal": ({"mean": 1e10, "sd": 1}, lambda x, m, s: LOG(mpmath.npdf(x, m, s))),
}


@pytest.mark.parametrize("name", EXTREME_CASES)
def test_extreme_counts_shapes_and_offsets_do_not_lose_precision(name):
    family = getattr(sn.families, name)
    theta, logpdf = EXTREME_CASES[name]
    trials = {"trials": 1e12} if name in ("binomial", "beta_binomial") else {}
    data = np.atleast_2d(family.sample(12, rng=0, **theta, **trials))
    fit = family.fit(*data)

    def compute_loglik(*at):
        return sum(logpdf(*map(mpmath.mpf, row), *at) for row in data.T)

    with mpmath.workdps(60):
        at = list(map(mpmath.mpf, fit.estimate))
        orders = np.eye(len(theta), dtype=int)
        U = mpmath.matrix([mpmath.diff(compute_loglik, at, a.tolist()) for a in orders])
        hessian = [[mpmath.diff(compute_loglik, at, (a + b).tolist()) for a in orders] for b in orders]
        V = (-mpmath.matrix(hessian)) ** -1
        assert (U.T * V * U)[0] < 1e-8
        assert_allclose(fit.loglik, float(compute_loglik(*at)), atol=1e-6)
        assert_allclose(fit.se, [float(V[j, j] ** 0.5) for j in range(len(at))], rtol=1e-4)


def test_scipy_von_mises_has_no_scale_and_one_direction():
    x = stats.vonmises.rvs(3, loc=3, size=200, random_state=0)
    assert_allclose(sn.Model.from_scipy(stats.vonmises).fit(x).estimate, stats.vonmises.fit(x)[:2], rtol=1e-6)


def test_scipy_negative_binomial_accepts_noninteger_n():
    x = np.random.default_rng(0).negative_binomial(2.5, 0.3, 200)
    best = optimize.minimize_scalar(
        lambda n: -stats.nbinom.logpmf(x, n, n / (n + x.mean())).sum(), bounds=(1, 9)
    )
    assert_allclose(sn.Model.from_scipy(stats.nbinom).fit(x)["n"], best.x, rtol=1e-4)


def test_scipy_shapes_may_be_held_at_infinity():
    fit = sn.Model.from_scipy(stats.truncnorm, a=0, b=np.inf, loc=0).fit([1, 2, 4])
    assert_allclose(fit["scale"], np.sqrt(7))
    assert_allclose(fit.residuals(), stats.norm.ppf(stats.halfnorm.cdf([1, 2, 4], scale=np.sqrt(7))))


def test_from_scipy_fits_a_user_defined_distribution():
    class Power(stats.rv_continuous):
        def _pdf(self, x, c):
            return c * x ** (c - 1)

    x = np.array([0.2, 0.7, 0.9])
    assert_allclose(sn.Model.from_scipy(Power(a=0, b=1), loc=0, scale=1).fit(x)["c"], -1 / np.log(x).mean())
