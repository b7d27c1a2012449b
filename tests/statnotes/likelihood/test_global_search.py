"""Likelihoods with several local maxima."""

import warnings

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import SAMPLE, compute_normal_kernel, compute_normal_logpdf

CAUCHY_MODEL = sn.Model(lambda x, m: -np.log(np.pi * (1 + (x - m) ** 2)), {"m": sn.real})
CAUCHY_KERNEL_MODEL = sn.Model(lambda x, m: -np.log1p((x - m) ** 2), {"m": sn.real})


def compute_mixture_logpdf(x, p, m1, s1, m2, s2):
    return np.logaddexp(
        np.log(p) + compute_normal_kernel(x, m1, s1), np.log1p(-p) + compute_normal_kernel(x, m2, s2)
    )


def test_fit_finds_highest_of_five_local_maxima():
    fit = CAUCHY_MODEL.fit([-9.0, -8.8, -8.7, 0, 6, 13, 21], start={"m": 0})
    assert_allclose([fit["m"], fit.loglik, *fit.se], [-8.741232, -30.764796, 0.423800], atol=1e-6)


def test_tied_maxima_give_interval_in_two_pieces():
    fit = assert_status("multiple_maxima", CAUCHY_MODEL.fit, [-10, 10], start={"m": 0})
    assert_allclose([abs(fit["m"]), fit.loglik], [9.949874, -8.280924], atol=1e-6)
    pieces = assert_status("multiple_maxima", fit.interval, "m").pieces
    assert_allclose(pieces, [(-12.135648, -7.122222), (7.122222, 12.135648)], atol=2e-6)


def test_tied_maxima_give_estimate_nearest_start():
    model = sn.Model(lambda x, a, b: compute_normal_kernel(x, a / b, np.abs(b)), {"a": sn.real, "b": sn.real})
    for sign in (-1, 1):
        fit = assert_status("multiple_maxima", model.fit, SAMPLE, start={"b": 40 * sign})
        assert_allclose([fit["b"], fit.se[1]], [sign * SAMPLE.std(), SAMPLE.std() / 4], rtol=1e-5)


def test_mixture_label_switching_gives_multiple_maxima():
    model = sn.Model(
        lambda x, p, a, b: np.logaddexp(
            np.log(p) + compute_normal_logpdf(x, a), np.log1p(-p) + compute_normal_logpdf(x, b)
        ),
        {"p": sn.unit, "a": sn.real, "b": sn.real},
    )
    fit = assert_status("multiple_maxima", model.fit, np.r_[SAMPLE, 50 + SAMPLE[:4]])
    assert_allclose(sorted(fit.estimate[1:]), [SAMPLE.mean(), 50 + SAMPLE[:4].mean()])


def test_exchangeable_exponential_terms_give_multiple_maxima():
    def compute_logpdf(y, x, a, k, b, m, c, q, s):
        return compute_normal_kernel(y, a * np.exp(-k * x) + b * np.exp(-m * x) + c * np.exp(-q * x), s)

    x = np.linspace(0, 1.15, 24)
    truth = dict(a=0.1, k=1, b=0.86, m=3, c=1.56, q=5)
    y = default_rng(0).normal(0.1 * np.exp(-x) + 0.86 * np.exp(-3 * x) + 1.56 * np.exp(-5 * x), 2e-5)
    model = sn.Model(compute_logpdf, dict.fromkeys(truth, sn.real) | {"s": sn.positive})
    fit = assert_status("multiple_maxima", model.fit, y, x, start=truth)
    assert (np.abs(fit.estimate[:6] - list(truth.values())) < 4 * fit.se[:6]).all()


@pytest.mark.parametrize("seed", [2, 3])
def test_mixture_fit_recovers_when_initial_starts_fail(seed):
    def compute_logpdf(x, p, m, d, s):
        return np.logaddexp(
            np.log(p) + compute_normal_kernel(x, m, s), np.log1p(-p) + compute_normal_kernel(x, m + d, s)
        )

    rng = default_rng(seed)
    x = 55 + 25 * (rng.random(200) > 0.35) + 6 * rng.normal(size=200)
    fit = sn.Model(compute_logpdf, {"p": sn.unit, "m": sn.real, "d": sn.positive, "s": sn.positive}).fit(x)
    assert (np.abs(fit.estimate - [0.35, 55, 25, 6]) < 4 * fit.se).all()


@pytest.mark.parametrize("first", [0, 50])
def test_local_maximum_of_unbounded_mixture_follows_start(first):
    x = np.r_[SAMPLE, 50 + 2 * SAMPLE[:6]]  # The groups are so far apart that each is fitted alone.
    model = sn.Model(
        compute_mixture_logpdf,
        {"p": sn.unit, "m1": sn.real, "s1": sn.positive, "m2": sn.real, "s2": sn.positive},
    )
    fit = assert_status("no_maximum", model.fit, x, start={"m1": first, "m2": 50 - first}).local()
    group = x[8:] if first else SAMPLE
    group_fit = sn.families.normal.fit(group)
    assert fit.status == "ok"
    assert fit["p"] == pytest.approx(len(group) / 14)
    assert_allclose([fit.estimate[1:3], fit.se[1:3]], [group_fit.estimate, group_fit.se], rtol=1e-5)
    assert_allclose(tuple(fit.interval("m1")), tuple(group_fit.interval("mean")), rtol=1e-4)
    assert_allclose(fit.test({"s1": 3}).statistic, group_fit.test({"sd": 3}).statistic, rtol=1e-4)


@pytest.mark.parametrize(("seed", "frequency"), [(0, 2.3), (1, 4.1)])
def test_fit_finds_frequency_among_hundreds_of_local_maxima(seed, frequency):
    def compute_logpdf(y, t, w, a, b, s):
        return compute_normal_kernel(y, a * np.sin(w * t) + b * np.cos(w * t), s)

    rng = default_rng(seed)
    t = np.sort(rng.uniform(0, 200, 60))
    y = 2 * np.sin(frequency * t + 1) + rng.normal(size=60)
    model = sn.Model(compute_logpdf, {"w": sn.between(0, 10), "a": sn.real, "b": sn.real, "s": sn.positive})
    fit = model.fit(y, t)
    assert_allclose(fit["w"], frequency, atol=0.01)


def test_failed_search_is_not_reported_as_model_defect():
    def compute_logpdf(y, x, a, b, c, d, e, f, s):
        return compute_normal_kernel(
            y, a * np.exp(-(((x - b) / c) ** 2)) + d * np.exp(-(((x - e) / f) ** 2)), s
        )

    x = np.linspace(0, 1000, 120)
    domains = dict.fromkeys("abcdef", sn.real) | {"s": sn.positive}
    y = default_rng(0).normal(9 * np.exp(-(((x - 287) / 9) ** 2)) + 7 * np.exp(-(((x - 716) / 8) ** 2)), 0.2)
    with warnings.catch_warnings(action="ignore"):
        assert sn.Model(compute_logpdf, domains).fit(y, x).status in ("multiple_maxima", "not_converged")


def test_batch_finds_global_maximum_of_its_only_bimodal_replicate():
    x = default_rng(0).normal(0, 0.2, (400, 5))
    x[207] = [-9, -9.1, -8.9, 0, 0.1]
    assert_allclose(CAUCHY_KERNEL_MODEL.fit_many(x).estimate[207], CAUCHY_KERNEL_MODEL.fit(x[207]).estimate)
    assert CAUCHY_KERNEL_MODEL.fit(x[207])["m"] < -8


def test_batch_of_cauchy_samples_finds_every_global_maximum():
    x = default_rng(0).standard_cauchy((600, 5))
    grid = (x[:, :, None] + np.linspace(-1, 1, 201)).reshape(600, -1, 1)
    grid_maxima = CAUCHY_MODEL.logpdf(x[:, None], grid).sum(axis=2).max(axis=1)
    assert (CAUCHY_MODEL.fit_many(x).loglik >= grid_maxima - 1e-9).all()
