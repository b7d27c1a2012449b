"""The jackknife and the bootstrap, against refits by the oracle, closed forms and SciPy."""

import numpy as np
from scipy import stats

import statnotes as sn

from ..checker import OracleInconclusive
from ..fit_problem import FitProblem
from ..oracle import Oracle
from ..runner import register_kind
from ..sampling import draw_sample_size, draw_unit


@register_kind(weight=2)
def check_jackknife_of_a_fit(rng, checker):
    problem = FitProblem(
        rng,
        checker,
        is_suitable=lambda case: not case.is_multimodal and case.min_sample_size < 15,
        max_sample_size=20,
    )
    fit, oracle = problem.fit_with_oracle()
    n = problem.n
    refits = [
        Oracle(problem.case, [np.delete(column, row) for column in problem.unscaled_data], oracle.theta, rng)
        for row in range(n)
    ]
    if not all(refit.is_reliable for refit in refits):
        raise OracleInconclusive("a leave-one-out maximum is too flat for the oracle")
    values = np.array([refit.theta for refit in refits])
    se = np.sqrt((n - 1) * values.var(axis=0))
    bias = (n - 1) * (values.mean(axis=0) - oracle.theta)
    result = fit.jackknife()
    actual = [result.se, result.bias] / problem.parameter_units
    checker.compare_values("se and bias", actual, [se, bias], 3e-3 * se, result=result)


@register_kind(weight=2)
def check_bootstrap(rng, checker):
    """The ideal bootstrap of a mean is known, and so is the null distribution of a normal mean's test."""
    x = draw_unit(rng) * rng.normal(0.3, 1, draw_sample_size(rng, 10, 100))
    fit = sn.families.normal.fit(x)
    result = fit.bootstrap(kind=rng.choice(["case", "parametric"]), rng=rng)
    se = x.std() / np.sqrt(len(x))
    checker.compare_values("se", result.se[0], se, 0.08 * se, result=result)

    exact = stats.ttest_1samp(x, 0)
    interval = fit.bootstrap(kind="parametric", rng=rng).interval("mean", method="studentised")
    tolerance = 0.45 * stats.sem(x)
    checker.compare_values(
        "studentised", tuple(interval), exact.confidence_interval(), tolerance, result=interval
    )

    test = fit.test({"mean": 0}, method="bootstrap")
    monte_carlo_error = np.sqrt(exact.pvalue * (1 - exact.pvalue) / 999)
    checker.compare_values("p-value", test.pvalue, exact.pvalue, 0.002 + 5 * monte_carlo_error, result=test)


@register_kind(weight=1)
def check_bootstrap_against_scipy(rng, checker):
    """Resampling clusters of two equal rows is equivalent to resampling single rows."""
    x = draw_unit(rng) * rng.gamma(2, size=draw_sample_size(rng, 20, 80))
    method = rng.choice(["bca", "percentile"])
    expected = stats.bootstrap([x], np.mean, n_resamples=20_000, method=method, rng=rng).confidence_interval
    cluster = np.arange(2 * len(x)) // 2
    result = sn.families.exponential.fit(x.repeat(2)).bootstrap(9999, cluster=cluster, rng=rng)
    interval = result.interval(lambda rate: 1 / rate, method=method)
    checker.compare_values(method, tuple(interval), expected, 0.3 * stats.sem(x), result=interval)
