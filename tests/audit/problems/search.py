"""Maxima that a local search misses, limits on almost level profiles, and statuses that need evidence."""

import numpy as np
from scipy import optimize, stats

import statnotes as sn

from ..checker import OracleInconclusive
from ..runner import register_kind

CUTOFF = stats.chi2.ppf(0.95, 1)
MIN_SIGNAL_GAIN = 10  # of the log-likelihood; with less, a peak of noise may be the maximum


@register_kind(weight=1)
def check_weak_peak_in_large_sample(rng, checker):
    """The peak is clear in all the data, but not in a subsample. A grid gives its center."""
    x = np.linspace(0, 100, rng.integers(20_001, 21_000))
    center = rng.uniform(3, 97)
    y = 0.35 * np.exp(-((x - center) ** 2) / 2) + rng.normal(size=len(x))
    model = sn.Model(
        lambda y, x, height, center: -((y - height / (1 + (x - center) ** 2) ** 2) ** 2) / 2,
        {"height": sn.real, "center": sn.between(0, 100)},
    )

    def compute_gain(center):
        shape = 1 / (1 + (x - center) ** 2) ** 2
        return (shape @ y) ** 2 / (shape @ shape) / 2

    nearest = max(np.linspace(0, 100, 501), key=compute_gain)
    gain = -optimize.minimize_scalar(lambda c: -compute_gain(c), bounds=nearest + np.array([-0.2, 0.2])).fun
    if gain < MIN_SIGNAL_GAIN:
        raise OracleInconclusive("the peak is too weak")
    fit = model.fit(y, x)
    checker.compare_values("log-likelihood", fit.loglik, gain - y @ y / 2, 1e-3, result=fit)


@register_kind(weight=1)
def check_period_of_irregular_series(rng, checker):
    """The log-likelihood has thousands of maxima. Least squares near the true period gives the highest."""
    t = rng.uniform(0, 150, 70)
    period = rng.uniform(3, 20)
    y = 10 ** rng.uniform(-1, 2) * (np.sin(2 * np.pi * (t / period + rng.random())) + rng.normal(0, 0.4, 70))

    def compute_logpdf(y, t, a, b, period, sd):
        phase = 2 * np.pi * t / period
        return -np.log(sd) - ((y - a * np.sin(phase) - b * np.cos(phase)) / sd) ** 2 / 2

    def compute_rss(frequency):
        phase = 2 * np.pi * t * frequency
        return np.linalg.lstsq(np.c_[np.sin(phase), np.cos(phase)], y)[1][0]

    bounds = 1 / period + np.array([-0.003, 0.003])
    expected = 1 / optimize.minimize_scalar(compute_rss, bounds=bounds, options={"xatol": 1e-9}).x
    params = {"a": sn.real, "b": sn.real, "period": sn.positive, "sd": sn.positive}
    fit = sn.Model(compute_logpdf, params).fit(y, t)
    checker.compare_values("period", fit["period"], expected, 1e-4 * expected, result=fit)


@register_kind(weight=1)
def check_distant_ratio_limit(rng, checker):
    """The denominator is just significant, so one root of Fieller's quadratic is very large."""
    a = rng.normal(0, 5)
    b = np.sqrt(CUTOFF) + 10 ** rng.uniform(-4.5, -2)
    model = sn.Model(lambda x, y, a, b: -((x - a) ** 2 + (y - b) ** 2) / 2, {"a": sn.real, "b": sn.real})
    interval = model.fit([a], [b]).interval(lambda a, b: a / b)
    expected = np.sort(np.roots([b**2 - CUTOFF, -2 * a * b, a**2 - CUTOFF]))
    checker.compare_values("ratio", tuple(interval), expected, 5e-3 * (1 + np.abs(expected)), result=interval)


@register_kind(weight=1)
def check_bounded_plateau(rng, checker):
    """The likelihood of a uniform location is constant between max - width and min."""
    width = 10 ** rng.uniform(-2, 2)
    x = width * (rng.normal(0, 3) + rng.random(rng.integers(3, 30)))
    fit = sn.Model.from_scipy(stats.uniform, scale=width).fit(x)
    checker.compare_values("limits", tuple(fit.interval("loc")), [x.max() - width, x.min()], 1e-6 * width)
    checker.expect_flag("fit", fit, {"not_regular"})


@register_kind(weight=1)
def check_redundant_null(rng, checker):
    """All k deviations from the average are k - 1 restrictions."""
    k = int(rng.integers(2, 6))
    y = rng.normal(size=k)
    fit = sn.Model(lambda y, means: -((y - means) ** 2) / 2, {"means": sn.vector(k)}).fit(y)
    test = fit.test(lambda means: means - means.mean(), rng.choice(["lr", "wald", "score"]))
    checker.compare_values(
        "statistic, df", [test.statistic, test.df], [k * y.var(), k - 1], 1e-4, result=test
    )


@register_kind(weight=1)
def check_change_point_has_no_chi_square_pvalue(rng, checker):
    t = np.arange(rng.integers(20, 60))
    y = rng.normal(2.0 * (t > rng.uniform(5, 15)))
    model = sn.Model(
        lambda y, t, change: -((y - 2 * (t > change)) ** 2) / 2, {"change": sn.between(0, t[-1])}
    )
    test = model.fit(y, t).test({"change": 17.5})
    checker.compare_values("p-value", test.pvalue, np.nan, 0, equal_nan=True)
    checker.expect_flag("test", test, {"not_regular", "boundary"})
