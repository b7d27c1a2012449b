"""Regular fits, against closed forms and values from R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import get_limits
from tests.statnotes.likelihood.models import CHI2_95, GAMMA_MODEL, NORMAL_MODEL, SAMPLE, WEIBULL_MODEL

POISSON_GLM = sn.Model(
    lambda y, X, beta: y * (X @ beta) - np.exp(X @ beta) - special.gammaln(y + 1),
    {"beta": sn.vector(4)},
    sample=lambda rng, n, X, beta: (rng.poisson(np.exp(X @ beta)), X),
    information=lambda X, beta: X.T * np.exp(X @ beta) @ X,
)


def assert_fit_matches(fit, estimate, se, loglik, intervals):
    assert fit.status == "ok"
    assert_allclose(fit.estimate, estimate, rtol=1e-7)
    assert_allclose(fit.se, se, rtol=2e-6)
    assert_allclose(fit.loglik, loglik, rtol=1e-11)
    assert_allclose([get_limits(fit.interval(name)) for name in fit.names], intervals, rtol=2e-6)


@pytest.mark.parametrize("model", [GAMMA_MODEL, sn.families.gamma])
def test_gamma_fit_matches_r(model):
    """R: MASS::fitdistr and bbmle::mle2 on datasets::precip."""
    fit = model.fit(sn.datasets.precip.inches)
    intervals = [[3.36796048912, 6.39871387657], [0.0944204232944, 0.186088887182]]
    assert_fit_matches(
        fit, [4.71707972654, 0.135215225577], [0.770792202319, 0.0233141591928], -288.464624416848, intervals
    )
    assert_allclose(fit.cov[0, 1], 0.017030484578598, rtol=1e-5)


@pytest.mark.parametrize("model", [sn.families.cauchy, sn.Model.from_scipy(stats.cauchy)])
def test_cauchy_fit_matches_r(model):
    """R: MASS::fitdistr and bbmle::mle2 on boot::darwin."""
    intervals = [[13.366185265, 39.3903558299], [7.50381686553, 31.7334536743]]
    fit = model.fit(sn.datasets.darwin.difference)
    assert_fit_matches(
        fit, [24.9705418038, 15.7058685848], [5.88591047139, 5.74603608031], -75.3436200725605, intervals
    )


def test_censored_weibull_fit_matches_r():
    """R: survival::survreg and bbmle::mle2 on survival::lung."""
    fit = WEIBULL_MODEL.fit(sn.datasets.lung.time, sn.datasets.lung.event)
    intervals = [[1.16061341683, 1.48279991446], [372.678464869, 470.782724406]]
    assert_fit_matches(
        fit, [1.31684017158, 417.758665374], [0.0822107353218, 24.7045390511], -1153.85118808941, intervals
    )


@pytest.mark.parametrize("null", [{"beta[2]": 0, "beta[3]": 0}, lambda beta: beta[2:]])
def test_poisson_regression_matches_r(null):
    """R: glm, confint, sandwich and lmtest on datasets::warpbreaks."""
    fit = POISSON_GLM.fit(sn.datasets.warpbreaks.breaks, sn.datasets.warpbreaks.design)
    estimate = [3.69196314494, -0.205988442639, -0.321320431601, -0.518488496512]
    se = [0.0454107943428, 0.0515712427837, 0.0602659166955, 0.0639595193959]
    low = [3.6019187413, -0.307262616502, -0.439844623439, -0.644553213658]
    high = [3.77994461615, -0.10506387721, -0.203537317091, -0.393752654668]
    assert_fit_matches(fit, estimate, se, -242.527983208979, np.transpose([low, high]))
    assert_allclose(
        fit.robust().se, [0.116578166841, 0.104321359159, 0.128956022686, 0.124924396333], rtol=2e-6
    )
    assert_allclose(fit.restrict(null).estimate, [3.43518123448, -0.205988442639, 0, 0], atol=1e-7)
    tests = [fit.test(null, method) for method in ("lr", "wald", "score")]
    tests += [fit.test(null, "score", information="observed"), fit.robust().test(null)]
    expected = [70.941570508, 71.0506655201, 72.2697368421, 72.2697368421, 17.3069369014]
    assert_allclose([test.statistic for test in tests], expected, rtol=2e-6)
    assert_allclose(tests[0].pvalue, 3.93761903137e-16, rtol=1e-5)
    assert {test.df for test in tests} == {2}


@pytest.mark.parametrize("model", [NORMAL_MODEL, sn.families.normal])
def test_normal_fit_matches_closed_forms(model):
    fit = model.fit(SAMPLE)
    n = len(SAMPLE)
    mean = SAMPLE.mean()
    sd = SAMPLE.std()
    assert_allclose(fit.cov, np.diag([sd**2 / n, sd**2 / (2 * n)]), atol=1e-7)
    half_width = sd * np.sqrt(np.exp(CHI2_95 / n) - 1)
    assert_allclose(get_limits(fit.interval("mean")), [mean - half_width, mean + half_width], rtol=1e-6)
    assert_allclose(fit.test({"mean": 1}).statistic, n * np.log(1 + (mean - 1) ** 2 / sd**2))
    score = fit.test({"mean": 1}, "score", information="observed").statistic
    v = np.mean((SAMPLE - 1) ** 2)
    d = mean - 1
    assert_allclose(score, n * d**2 / (v - 2 * d**2), rtol=1e-5)
    grid = np.array([-5, 0, 2, 40])
    expected = [stats.norm.logpdf(SAMPLE, m, np.sqrt(np.mean((SAMPLE - m) ** 2))).sum() for m in grid]
    assert_allclose(fit.profile("mean")(grid), expected)
    assert_allclose(fit.region("mean", "sd")(1, 2), 2 * (fit.loglik - stats.norm.logpdf(SAMPLE, 1, 2).sum()))
    skew = stats.moment(SAMPLE, 3)
    kurtosis = stats.moment(SAMPLE, 4)
    variance = fit.robust().delta(lambda mean, sd: [mean, sd**2]).cov
    assert_allclose(n * variance, [[sd**2, skew], [skew, kurtosis - sd**4]], rtol=1e-5)


@pytest.mark.parametrize(
    ("family", "name", "wald", "root", "pivots"),
    [
        (sn.families.geometric, "p", [0.1796637, 0.534622], [0.1978792, 0.541475], [-1.522457, -1.577621]),
        (
            sn.families.exponential,
            "rate",
            [0.1357875, 0.5784982],
            [0.1789559, 0.6264052],
            [-1.127189, -1.264911],
        ),
    ],
)
def test_intervals_and_pivots_match_closed_forms(family, name, wald, root, pivots):
    """Roots of the closed-form log-likelihoods, found separately."""
    fit = family.fit([1, 1, 1, 2, 2, 3, 3, 4, 5, 6])
    assert_allclose(
        [get_limits(fit.interval(name, method="wald")), get_limits(fit.interval(name))],
        [wald, root],
        rtol=1e-6,
    )
    assert_allclose(
        [fit.significance(name, m)(0.5) for m in ("profile", "wald")], stats.norm.cdf(pivots), rtol=1e-5
    )
