"""The rest of the package, against closed forms, mpmath and SciPy."""

import mpmath
import numpy as np
from scipy import optimize, stats

import statnotes as sn

from ..runner import register_kind
from ..sampling import draw_sample_size, draw_unit

HUBER_THRESHOLD = 1.5


def compute_huber_score(residuals):
    return np.clip(residuals, -HUBER_THRESHOLD, HUBER_THRESHOLD)


@register_kind(weight=4)
def check_estimating_equations(rng, checker):
    n = draw_sample_size(rng)
    unit = draw_unit(rng)
    x = rng.gamma(3, size=n)
    y = unit * rng.gamma(2, size=n)
    fit = sn.Equations(lambda y, x, r: y - r * x, {"r": sn.real}).fit(y, x)
    ratio = y.sum() / x.sum()
    se = np.linalg.norm(y - ratio * x) / x.sum()
    checker.compare_values("ratio", [fit["r"], fit.se[0]], [ratio, se], 1e-4 * se, result=fit)

    z = rng.standard_t(3, n + 15)
    fit = sn.Equations(lambda z, m: compute_huber_score((z - m) / unit), {"m": sn.real}).fit(unit * z)
    location = optimize.brentq(lambda m: compute_huber_score(z - m).sum(), -9, 9, xtol=1e-13)
    unclipped_count = (np.abs(z - location) < HUBER_THRESHOLD).sum()
    se = unit * np.linalg.norm(compute_huber_score(z - location)) / unclipped_count
    checker.compare_values("Huber", [fit["m"], fit.se[0]], [unit * location, se], 1e-3 * se, result=fit)


@register_kind(weight=2)
def check_step_functions(rng, checker):
    """A step function has derivative zero or none, so the delta method and the sandwich do not apply."""
    x = draw_unit(rng) * rng.normal(size=draw_sample_size(rng))
    q = rng.choice([0.25, 0.5, 0.9])
    if rng.random() < 0.5:
        fit = sn.families.poisson.fit(rng.poisson(9, 6))
        result = fit.delta(lambda mean: stats.poisson.ppf(q, mean))
        checker.expect_flag(f"Poisson quantile {q}", result, {"not_regular"})

    def compute_estimating_function(x, m):
        return np.sign(x - m) if q == 0.5 else q - (x <= m)

    # The sum changes sign at one jump or on one bounded interval, so a root exists and is identified.
    fit = sn.Equations(compute_estimating_function, {"m": sn.real}).fit(x)
    checker.expect_flag(f"sample quantile {q}, n = {len(x)}", fit, {"not_regular"})


@register_kind(weight=3)
def check_least_squares(rng, checker):
    n = draw_sample_size(rng, 8, 40)
    p = rng.integers(1, 4)
    df = n - p - 1
    covariates = (rng.normal(size=(n, p)) + 10.0 ** rng.integers(0, 7, p)) * draw_unit(rng)
    A = np.c_[np.ones(n), covariates]
    y = rng.normal(size=n) * draw_unit(rng)
    with mpmath.workdps(60):
        design = mpmath.matrix(A.tolist())
        response = mpmath.matrix(y.tolist())
        inverse = (design.T * design) ** -1
        exact_beta = inverse * (design.T * response)
        sigma = mpmath.norm(response - design * exact_beta) / mpmath.sqrt(df)
        se = np.array([float(sigma * mpmath.sqrt(inverse[j, j])) for j in range(p + 1)])
    beta = np.array(exact_beta.tolist(), dtype=float)[:, 0]

    fit = sn.least_squares(A, y)
    checker.compare_values("estimate and se", [fit.estimate, fit.se], [beta, se], 1e-6 * se, result=fit)
    test = fit.test("beta[1]")
    checker.compare_values(
        "p-value", test.pvalue, 2 * stats.t.sf(abs(beta[1] / se[1]), df), 1e-6, result=test
    )


@register_kind(weight=2)
def check_bounds_and_limits(rng, checker):
    p = 10 ** rng.uniform(-5, -0.3)
    n = draw_sample_size(rng)
    unit = draw_unit(rng)
    bound = sn.cramer_rao(sn.families.bernoulli, {"p": p}, n=n)
    checker.compare_values("Bernoulli bound", bound.variance, p * (1 - p) / n, 1e-5 * p / n)
    bound = sn.cramer_rao(sn.families.exponential, {"rate": unit}, n=n, g=lambda rate: 1 / rate)
    checker.compare_values("exponential bound", bound.variance * n * unit**2, 1, 1e-5)

    truth = stats.gamma(rng.uniform(0.7, 9), scale=unit)
    limit = sn.pseudo_true(sn.families.exponential, truth)
    expected = np.array([1 / truth.mean(), truth.var() / truth.mean() ** 4])
    actual = [limit.value[0], limit.sandwich[0, 0]]
    checker.compare_values("pseudo-true value", actual, expected, 1e-4 * expected, result=limit)


@register_kind(weight=2)
def check_jackknife_and_capture(rng, checker):
    x = draw_unit(rng) * rng.gamma(2, size=draw_sample_size(rng))
    result = sn.jackknife(np.var, x)
    checker.compare_values(
        "corrected variance", result.corrected, x.var(ddof=1), 1e-8 * x.var(), result=result
    )

    both, first_only, second_only = (draw_sample_size(rng, 3, 3000) for _ in range(3))
    first_total = first_only + both
    second_total = second_only + both
    total = first_total * second_total / both
    result = sn.capture_recapture({"11": both, "10": first_only, "01": second_only}, interactions=[])
    checker.compare_values("two lists", result.estimate, total, 1e-6 * total, result=result)

    result = sn.petersen(first_total, second_total, both)
    chapman = (first_total + 1) * (second_total + 1) / (both + 1) - 1
    checker.compare_values("Chapman", result.chapman, chapman, 1e-6 * total, result=result)


@register_kind(weight=1)
def check_exact_theory(rng, checker):
    n = draw_sample_size(rng, 2, 7)
    p = rng.uniform(0.05, 0.95)
    unit = draw_unit(rng)
    model = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [p]}).iid(n)
    checker.compare_values("risk", model.risk(lambda x: sum(x) / n).mse, p * (1 - p) / n, 1e-12)

    means = unit * rng.uniform(0.1, 9, 2)
    transform = sn.stabilise(lambda m: m**2)
    checker.compare_values("stabilizing transform", np.diff(transform(means)), np.diff(np.log(means)), 1e-7)

    x = rng.poisson(3, 20)
    fit = sn.ExponentialFamily(lambda x: x, lambda t: np.exp(t), {"t": sn.real}).fit(x)
    expected = [np.log(x.mean()), x.sum() ** -0.5]
    checker.compare_values("canonical parameter", [fit["t"], fit.se[0]], expected, 1e-6, result=fit)

    study = sn.simulate(
        lambda rng, size: unit * rng.normal(size=(size, n)).mean(axis=1), seed=rng.integers(10**6)
    )
    variance = unit**2 / n
    monte_carlo_error = variance * np.sqrt(2 / 10_000)
    checker.compare_values("simulated variance", study.variance().value, variance, 5 * monte_carlo_error)


@register_kind(weight=2)
def check_scipy_distributions(rng, checker):
    """The fit's likelihood must be at least that of SciPy's own fit, started from the truth."""
    name = rng.choice(["gamma", "lognorm", "weibull_min", "fisk", "invgauss", "nakagami", "chi2", "invgamma"])
    distribution = getattr(stats, name)
    shape = rng.uniform(0.7, 3)
    unit = draw_unit(rng)
    x = distribution.rvs(shape, scale=unit, size=draw_sample_size(rng, 10), random_state=rng)
    fit = sn.Model.from_scipy(distribution, loc=0).fit(x)
    loglik = distribution.logpdf(x, fit.estimate[0], 0, fit["scale"]).sum()
    scipy_shape, _, scipy_scale = distribution.fit(x / unit, shape, floc=0, scale=1)
    scipy_loglik = distribution.logpdf(x, scipy_shape, 0, unit * scipy_scale).sum()
    deficit = np.minimum(loglik - scipy_loglik, 0)
    checker.compare_values(f"log-likelihood deficit of {name}", deficit, 0, 1e-7, result=fit)
