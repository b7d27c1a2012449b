"""Simulated moments, nonsmooth statistics and underflowing masses, against theory."""

import numpy as np
from scipy import stats

import statnotes as sn

from ..checker import Verdict
from ..runner import register_kind
from ..sampling import draw_sample_size, draw_unit


@register_kind(weight=1)
def check_simulated_moments(rng, checker):
    """An inverse gamma distribution has a finite variance if and only if its shape exceeds 2."""
    shape = rng.choice([rng.uniform(0.5, 1.7), rng.uniform(6, 20)])
    unit = draw_unit(rng)
    study = sn.simulate(lambda rng, size: unit / rng.gamma(shape, size=size), seed=int(rng.integers(10**6)))
    variance = study.variance()
    if shape < 2:
        verdict = Verdict.FLAGGED if np.isnan(variance.value) else Verdict.WRONG_VALUE
        checker.stop_problem(verdict, f"infinite variance: got {variance}")
    expected = stats.invgamma(shape, scale=unit).var()
    checker.compare_values("variance", variance.value, expected, 6 * variance.error)


@register_kind(weight=1)
def check_nonsmooth_jackknife(rng, checker):
    """The jackknife is inconsistent for a quantile, with or without a smooth part."""
    x = draw_unit(rng) * rng.normal(size=draw_sample_size(rng, 40, 300))
    p = rng.uniform(0.2, 0.8)
    result = sn.jackknife(lambda x: [x.mean(), np.quantile(x, p) - x.mean()], x)
    expected = [stats.sem(x), np.nan]
    if not np.allclose(result.se, expected, atol=0, equal_nan=True):
        checker.stop_problem(Verdict.WRONG_VALUE, f"se: got {result.se}, expected {expected}")
    checker.expect_flag("quantile - mean", result, {"not_regular"})


@register_kind(weight=1)
def check_nonsmooth_pseudo_true(rng, checker):
    """The Laplace location tends to the median m, with variance 1 / (2 f(m))^2."""
    truth = stats.lognorm(rng.uniform(0.2, 1), scale=draw_unit(rng))
    variance = 1 / (2 * truth.pdf(truth.median())) ** 2
    result = sn.pseudo_true(sn.families.laplace, truth)
    checker.compare_values("median", result.value[0], truth.median(), 1e-3 * variance**0.5, result=result)
    checker.compare_values("variance", result.sandwich[0, 0], variance, 0.005 * variance, result=result)


@register_kind(weight=1)
def check_underflowing_masses(rng, checker):
    """By the Karlin-Rubin theorem, the most powerful test rejects at the largest count."""
    n = int(rng.integers(300, 400))
    p = rng.uniform(0.005, 0.02)
    model = sn.FiniteModel(range(n + 1), lambda x, p: stats.binom.pmf(x, n, p), {"p": [p, 2 * p]})
    test = model.most_powerful({"p": p}, {"p": 2 * p})
    try:
        rejection_probability = test(n)
    except ValueError as error:
        checker.stop_problem(Verdict.FLAGGED if "underflow" in str(error) else Verdict.CRASH, str(error))
    checker.compare_values("rejection probability", rejection_probability, 1, 0)
