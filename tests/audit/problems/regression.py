"""Regression, against Fisher scoring, SciPy's optimizer and closed forms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

import statnotes as sn

from .. import existence
from ..checker import OracleInconclusive
from ..densities import compute_censored_weibull_logpdf
from ..runner import register_kind
from ..sampling import draw_sample_size, draw_unit

MAX_COEFFICIENT = 7  # Fisher scoring clips to this, to avoid overflow.
MAX_RELIABLE_COEFFICIENT = 4.5


class GlmCase(NamedTuple):
    family: str  # its name in both `sn.families` and `scipy.stats`
    link: str | None
    inverse_link: Callable
    inverse_link_derivative: Callable
    variance: Callable
    draw_response: Callable
    classify_sample: Callable


LOGISTIC = GlmCase(
    family="bernoulli",
    link=None,
    inverse_link=special.expit,
    inverse_link_derivative=stats.logistic.pdf,
    variance=lambda mean: mean * (1 - mean),
    draw_response=lambda rng, mean: rng.binomial(1, mean),
    classify_sample=existence.classify_binary_regression,
)
PROBIT = LOGISTIC._replace(link="probit", inverse_link=special.ndtr, inverse_link_derivative=stats.norm.pdf)
POISSON = GlmCase(
    family="poisson",
    link=None,
    inverse_link=np.exp,
    inverse_link_derivative=np.exp,
    variance=lambda mean: mean,
    draw_response=lambda rng, mean: rng.poisson(mean),
    classify_sample=existence.classify_poisson_regression,
)
GLM_CASES = [POISSON, LOGISTIC, PROBIT]


def fit_by_fisher_scoring(case, y, X):
    """Return the coefficients and the log-likelihood."""
    beta = np.zeros(X.shape[1])
    for iteration in range(60):
        mean = case.inverse_link(X @ beta)
        derivative = case.inverse_link_derivative(X @ beta)
        I = X.T * derivative**2 / case.variance(mean) @ X
        U = X.T @ ((y - mean) * derivative / case.variance(mean))
        step_size = 0.5 if iteration < 4 else 1
        beta = np.clip(beta + step_size * np.linalg.lstsq(I, U)[0], -MAX_COEFFICIENT, MAX_COEFFICIENT)
    return beta, getattr(stats, case.family).logpmf(y, case.inverse_link(X @ beta)).sum()


@register_kind(weight=6)
def check_glm_regression(rng, checker):
    """The package gets a covariate with an extreme unit and origin, and the oracle a standardized one."""
    case = GLM_CASES[rng.integers(len(GLM_CASES))]
    n = draw_sample_size(rng, 25, 2000)
    unit = draw_unit(rng)
    origin = rng.choice([0, 2000])
    checker.context = f"{case.family}, link {case.link}, n = {n}, unit {unit:g}, origin {origin}"
    x = rng.normal(size=n)
    group = rng.permutation(np.arange(n) % 3)
    X = np.c_[np.ones(n), x, group == 1, group == 2]
    y = case.draw_response(rng, case.inverse_link(X @ rng.normal(0, 0.4, 4)))
    table = {"y": y, "x": unit * (x + origin), "g": np.array(["a", "b", "c"])[group]}
    fit = getattr(sn.families, case.family).regress("y ~ x + g", table, link=case.link)

    expected_statuses = case.classify_sample(y, X)
    if expected_statuses != existence.OK:
        checker.expect_flag("separation", fit, expected_statuses)
    beta, loglik = fit_by_fisher_scoring(case, y, X)
    if np.abs(beta).max() > MAX_RELIABLE_COEFFICIENT:
        checker.compare_values(
            "log-likelihood deficit", np.minimum(fit.loglik - loglik, 0), 0, 1e-6, result=fit
        )
        raise OracleInconclusive("the coefficients are too large for Fisher scoring")

    actual = [fit["x"] * unit, fit["g[T.c]"], fit.loglik, fit.aic]
    checker.compare_values("fit", actual, [beta[1], beta[3], loglik, 8 - 2 * loglik], 1e-5, result=fit)
    test = fit.test({"g[T.b]": 0, "g[T.c]": 0})
    _, null_loglik = fit_by_fisher_scoring(case, y, X[:, :2])
    checker.compare_values(
        "test of the factor", test.statistic, 2 * (loglik - null_loglik), 1e-5, result=test
    )
    mean = case.inverse_link(X @ beta)
    prediction = fit.predict(table)
    checker.compare_values("prediction", prediction.estimate, mean, 1e-5, result=prediction)

    if case.link is None:  # The link is canonical, so observed and expected information agree.
        bread = np.linalg.inv(X.T * case.inverse_link_derivative(X @ beta) @ X)
        cluster_scores = np.add.reduceat(X * (y - mean)[:, None], np.arange(0, n, 2))
        sandwich = bread @ cluster_scores.T @ cluster_scores @ bread
        expected = np.sqrt([bread[1, 1], sandwich[1, 1]])
        robust = fit.robust(cluster=np.arange(n) // 2)
        actual = [unit * fit.delta("x").se, unit * robust.delta("x").se]
        checker.compare_values("se", actual, expected, 1e-4 * expected, result=robust)


class TwoPredictorCase(NamedTuple):
    model: sn.Model
    responses: str
    main_parameter: str
    second_parameter: str
    make_distribution: Callable  # from the two predictors and any constants, to a frozen SciPy distribution
    constants: tuple[float, ...] = ()  # the true values of the parameters that have no predictor


def build_two_predictor_cases(trials):
    return {
        "gamma": TwoPredictorCase(
            model=sn.families.gamma,
            responses="y",
            main_parameter="mean",
            second_parameter="shape",
            make_distribution=lambda a, b: stats.gamma(np.exp(b), scale=np.exp(a - b)),
        ),
        "GEV": TwoPredictorCase(
            model=sn.families.gev,
            responses="y",
            main_parameter="location",
            second_parameter="scale",
            make_distribution=lambda a, b, shape: stats.genextreme(-shape, a, np.exp(b)),
            constants=(0.1,),
        ),
        "beta-binomial": TwoPredictorCase(
            model=sn.families.beta_binomial,
            responses="y + trials",
            main_parameter="p",
            second_parameter="rho",
            make_distribution=lambda a, b: stats.betabinom(trials, *special.expit([a, -a]) * np.exp(-b)),
        ),
        "censored Weibull": TwoPredictorCase(
            model=sn.Model(compute_censored_weibull_logpdf, {"a": sn.positive, "b": sn.positive}),
            responses="y + event",
            main_parameter="b",
            second_parameter="a",
            make_distribution=lambda a, b: stats.weibull_min(np.exp(b), scale=np.exp(a)),
        ),
    }


@register_kind(weight=4)
def check_regression_on_two_parameters(rng, checker):
    n = draw_sample_size(rng, 120, 500)
    unit = draw_unit(rng)
    x = rng.normal(size=n)
    z = rng.integers(2, size=n)
    trials = rng.integers(2, 20, n)
    cases = build_two_predictor_cases(trials)
    name = rng.choice(list(cases))
    case = cases[name]
    checker.context = f"{name}, n = {n}, unit {unit:g}"

    def make_distribution(theta):
        return case.make_distribution(theta[0] + theta[1] * x, theta[2] + theta[3] * z, *theta[4:])

    truth = np.array([0.3, 0.4, 0.2, -0.3, *case.constants])
    y = make_distribution(truth).rvs(random_state=rng)
    event = rng.random(n) < 0.8

    def compute_negative_loglik(theta):
        distribution = make_distribution(theta)
        terms = distribution.logpmf(y) if name == "beta-binomial" else distribution.logpdf(y)
        if name == "censored Weibull":
            terms = np.where(event, terms, distribution.logsf(y))
        return -np.nan_to_num(terms, neginf=-1e6).sum()

    table = {"y": y, "event": event, "trials": trials, "x": unit * x, "z": z}
    also = {case.second_parameter: "z"}
    fit = case.model.regress(f"{case.responses} ~ x", table, on=case.main_parameter, also=also)
    solution = optimize.minimize(compute_negative_loglik, truth, jac="3-point")
    actual = [fit.loglik, fit["x"] * unit, fit[f"{case.second_parameter}~z"]]
    checker.compare_values("fit", actual, [-solution.fun, solution.x[1], solution.x[3]], 2e-4, result=fit)


@register_kind(weight=2)
def check_linear_regression(rng, checker):
    """Model comparison, residuals and intervals have closed forms in the normal linear model."""
    row_count = draw_sample_size(rng, 10, 100)
    unit = draw_unit(rng)
    x = rng.normal(size=row_count)
    counts = rng.integers(1, 4, row_count)
    y = unit * rng.normal(x, 1)
    null_fit = sn.families.normal.regress("y ~ 1", {"y": y, "x": x}, weights=counts)
    fit = sn.families.normal.regress("y ~ x", {"y": y, "x": x}, weights=counts)

    x = x.repeat(counts)
    y = y.repeat(counts)
    n = counts.sum()
    line = stats.linregress(x, y)
    residuals = y - line.intercept - line.slope * x
    expected = np.sort(residuals / residuals.std())
    checker.compare_values("residuals", np.sort(fit.residuals()), expected, 1e-5, result=fit)

    w = -n * np.log(1 - line.rvalue**2)
    comparison = sn.compare(null_fit, fit)
    actual = [comparison.statistic[1], comparison.bic[0] - comparison.bic[1]]
    checker.compare_values("comparison", actual, [w, w - np.log(n)], 1e-5, result=comparison)

    half_width = line.stderr * np.sqrt((n - 2) * np.expm1(stats.chi2.ppf(0.95, 1) / n))
    intervals = fit.intervals()
    expected = line.slope + half_width * np.array([-1, 1])
    actual = [intervals.low[1], intervals.high[1]]
    checker.compare_values("interval", actual, expected, 1e-4 * half_width, result=intervals)
