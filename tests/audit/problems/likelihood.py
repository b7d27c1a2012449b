"""Fits, intervals and tests, against the oracle or a closed form."""

import numpy as np
from scipy import stats

import statnotes as sn

from ..checker import OracleInconclusive
from ..fit_problem import FitProblem, draw_target
from ..models import CASES
from ..oracle import compute_cutoff
from ..runner import register_kind
from ..sampling import draw_unit

DROP_TOLERANCE = 2e-3  # for the log-likelihood at a limit of an interval
DOMAIN_END_DISTANCE = 9  # on the unconstrained scale: where a limit at an end of the domain is checked
MAX_SCORE_CONDITION_NUMBER = 1e3  # beyond which a sandwich is treated as singular
STATIONARY_RTOL = 1e-4  # of a target's standard error, relative to its change over one standard error
RARE_EVENT_THRESHOLD = 2e-3  # a Poisson mean below which a simulation may see too few events


@register_kind(weight=16)
def check_estimate_and_se(rng, checker):
    problem = FitProblem(rng, checker, max_sample_size=3000)
    fit, oracle = problem.fit_with_oracle()
    checker.compare_values("se", fit.se / problem.parameter_units, oracle.se, 3e-3 * oracle.se, result=fit)


@register_kind(weight=12)
def check_profile_interval(rng, checker):
    problem = FitProblem(rng, checker)
    fit, oracle = problem.fit_with_oracle()
    index = rng.integers(len(problem.names))
    interval = fit.interval(problem.names[index])
    cutoff = compute_cutoff(0.95)

    def compute_drop(limit, side):
        if np.isnan(limit):
            return np.nan
        u = oracle.unconstrain_coordinate(index, limit / problem.parameter_units[index])
        if not np.isfinite(u):
            # At an end of the domain, any drop up to the cut-off is correct.
            _, drop = oracle.maximize_restricted(index, oracle.u[index] + DOMAIN_END_DISTANCE * side)
            return max(drop, cutoff)
        _, drop = oracle.maximize_restricted(index, u)
        if drop > cutoff + DROP_TOLERANCE and len(oracle.u) > 1 and problem.case.is_multimodal:
            raise OracleInconclusive("the oracle follows only one restricted maximum")
        return drop

    drops = [[compute_drop(low, -1), compute_drop(high, 1)] for low, high in interval.pieces]
    checker.compare_values(f"drop at {interval.pieces}", drops, cutoff, DROP_TOLERANCE, result=interval)


@register_kind(weight=12)
def check_interval_for_a_function(rng, checker):
    problem = FitProblem(rng, checker, is_suitable=lambda case: len(case.params) <= 2, max_sample_size=40)
    fit, oracle = problem.fit_with_oracle()
    name, g = draw_target(rng, oracle)
    expected = oracle.find_range(g)
    interval = fit.interval(problem.make_target(g))
    checker.compare_values(name, tuple(interval), expected, 3e-3 * np.ptp(expected), result=interval)


@register_kind(weight=12)
def check_tests_at_special_values(rng, checker):
    problem = FitProblem(rng, checker, is_suitable=lambda case: case.null)
    fit, oracle = problem.fit_with_oracle()
    null = problem.case.null
    [(name, value)] = null.items()
    index = problem.names.index(name)
    restricted_u, drop = oracle.maximize_restricted(index, oracle.unconstrain_coordinate(index, value))

    test = fit.test(null)
    checker.compare_values("likelihood ratio", test.statistic, 2 * drop, 1e-3, result=test)

    test = fit.test(null, method="wald")
    W = ((oracle.theta[index] - value) / oracle.se[index]) ** 2
    checker.compare_values("Wald", test.statistic, W, 1e-4 + 6e-3 * W, result=test)

    # The observed information under the null depends on the parameterization, and may be indefinite.
    U = oracle.compute_scores(restricted_u).sum(axis=1)
    j = -oracle.compute_hessian(restricted_u)
    is_untransformed = oracle.domains[index].low == -np.inf
    if is_untransformed and np.linalg.eigvalsh(j)[0] > 0.01 * j.diagonal().min():
        test = fit.test(null, method="score", information="observed")
        S = U @ np.linalg.solve(j, U)
        checker.compare_values("score", test.statistic, S, 1e-4 + 0.01 * S, result=test)


@register_kind(weight=2)
def check_null_on_the_boundary(rng, checker):
    """Zero dispersion is an end of the domain, so the p-value is half the chi-square tail."""
    case = CASES["negative binomial"]
    problem = FitProblem(rng, checker, is_suitable=lambda other: other is case, max_sample_size=60)
    fit, oracle = problem.fit_with_oracle()
    [y] = problem.unscaled_data
    poisson_loglik = (y * np.log(y.mean()) - y).sum()
    tail = stats.chi2.sf(2 * (oracle.max_loglik - poisson_loglik), 1)
    test = fit.test({"a": 0})
    checker.compare_values("p-value", test.pvalue, tail / 2, 2e-3 * tail)
    checker.expect_flag("test", test, {"boundary"})


@register_kind(weight=4)
def check_curves_and_regions(rng, checker):
    problem = FitProblem(
        rng, checker, is_suitable=lambda case: not case.is_multimodal and len(case.params) == 2
    )
    fit, oracle = problem.fit_with_oracle()
    index = rng.integers(2)
    name = problem.names[index]
    u = oracle.u + rng.uniform(-2, 2, 2) * oracle.unconstrained_se
    theta = oracle.constrain_point(u) * problem.parameter_units
    _, drop = oracle.maximize_restricted(index, u[index])
    checker.compare_values("profile", fit.loglik - fit.profile(name)(theta[index]), drop, 1e-4)

    signed_root = np.sign(oracle.u[index] - u[index]) * np.sqrt(2 * drop)
    checker.compare_values(
        "significance", fit.significance(name)(theta[index]), stats.norm.cdf(signed_root), 1e-3
    )

    w = 2 * (oracle.max_loglik - oracle.compute_loglik(u))
    checker.compare_values("region", fit.region(*problem.names)(*theta), w, 1e-3)

    restricted = fit.restrict({name: theta[index]})
    checker.compare_values("restricted fit", fit.loglik - restricted.loglik, drop, 1e-4, result=restricted)


@register_kind(weight=6)
def check_delta_and_sandwich(rng, checker):
    problem = FitProblem(rng, checker)
    fit, oracle = problem.fit_with_oracle()
    name, g = draw_target(rng, oracle)

    def evaluate_target(u):
        return g(oracle.constrain_point(u))

    steps = 1e-4 * np.diag(oracle.unconstrained_se)
    differences = [evaluate_target(oracle.u + step) - evaluate_target(oracle.u - step) for step in steps]
    D = np.array(differences) / (2 * steps.diagonal())
    change = abs(evaluate_target(oracle.u + oracle.unconstrained_se) - g(oracle.theta))
    bread = np.linalg.inv(oracle.j)
    if np.sqrt(D @ bread @ D) <= STATIONARY_RTOL * change:
        raise OracleInconclusive("the target's gradient is within the oracle's error of zero")
    scores = oracle.compute_scores(oracle.u)
    if np.linalg.cond(scores / np.linalg.norm(scores, axis=1, keepdims=True)) > MAX_SCORE_CONDITION_NUMBER:
        raise OracleInconclusive("the sandwich is nearly singular")

    for variant, cov in [(fit, bread), (fit.robust(), bread @ scores @ scores.T @ bread)]:
        result = variant.delta(problem.make_target(g))
        se = np.sqrt(D @ cov @ D)
        checker.compare_values(name, result.se, se, 5e-3 * se, result=result)


@register_kind(weight=3)
def check_score_and_rstar_intervals(rng, checker):
    """Wilson's interval, and the exact interval for an exponential rate."""
    n = int(rng.integers(5, 200))
    k = rng.integers(1, n)
    z = stats.norm.ppf(0.975)
    interval = sn.families.binomial.fit([k], n).interval("p", method="score")
    half_width = z * np.sqrt(k * (n - k) / n + z**2 / 4)
    expected = (k + z**2 / 2 + half_width * np.array([-1, 1])) / (n + z**2)
    checker.compare_values("Wilson", tuple(interval), expected, 1e-5, result=interval)

    x = rng.exponential(draw_unit(rng), n)
    interval = sn.families.exponential.fit(x).interval("rate", method="rstar")
    expected = stats.gamma.ppf([0.025, 0.975], n) / x.sum()
    checker.compare_values("r*", tuple(interval), expected, 0.005 * expected, result=interval)


@register_kind(weight=1)
def check_simulated_information(rng, checker):
    """The score test of a Poisson mean, for a model that has a sampler but no information formula."""
    n = 2000
    null = 10 ** rng.uniform(-5, 0)
    checker.context = f"null {null:g}"
    x = np.r_[1, rng.poisson(2 * null, n - 1)]
    model = sn.Model(lambda x, m: x * np.log(m) - m, {"m": sn.positive}, lambda rng, n, m: rng.poisson(m, n))
    test = model.fit(x).test({"m": null}, method="score")
    expected = n * (x.mean() - null) ** 2 / null
    tolerance = 0.06 * expected + 1e-6
    if test.status == "ok" or null >= RARE_EVENT_THRESHOLD:
        checker.compare_values("statistic", test.statistic, expected, tolerance, result=test)
        return
    if not np.isnan(test.statistic):
        checker.compare_values("statistic", test.statistic, expected, tolerance)
    # The model is regular and the null is interior, so only the computation can have failed.
    checker.expect_flag("too few simulated events", test, {"not_converged"})
