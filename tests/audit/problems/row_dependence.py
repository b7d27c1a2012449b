"""Terms that are not those of independent rows, against closed forms and equivalent row-wise models."""

import numpy as np
from scipy import optimize, special

import statnotes as sn

from ..checker import OracleInconclusive, Verdict
from ..runner import register_kind
from ..sampling import draw_sample_size, draw_unit

SLOPE = {"b": sn.real}


def expect_refusal(checker, label, compute, message):
    """Require a ValueError whose text contains `message`."""
    try:
        value = compute()
    except ValueError as error:
        if message not in str(error):
            raise
        checker.comparison_count += 1
    else:
        checker.stop_problem(Verdict.WRONG_VALUE, f"{label}: got {value}, expected an error")


@register_kind(weight=1)
def check_multinomial_information(rng, checker):
    scores = rng.normal(size=rng.integers(3, 9))
    total = rng.integers(30, 300)
    b = rng.uniform(-0.5, 0.5)
    model = sn.Model(
        lambda counts, b: counts * (b * scores - np.log(np.exp(b * scores).sum())),
        SLOPE,
        sample=lambda rng, n, b: rng.multinomial(total, np.exp(b * scores) / np.exp(b * scores).sum()),
    )
    p = special.softmax(b * scores)
    expected = total * (p @ scores**2 - (p @ scores) ** 2)
    actual = model.likelihood(rng.multinomial(total, p)).expected_information(b=b)
    checker.compare_values("information", actual, expected, 0.07 * expected)


@register_kind(weight=1)
def check_matched_sets(rng, checker):
    """A conditional logit in long format, with its rows shuffled."""
    set_count = draw_sample_size(rng, 40, 150)
    x = rng.normal(size=(set_count, rng.integers(2, 6)))
    utility = rng.uniform(-1, 1) * x + rng.gumbel(size=x.shape)
    y = utility == utility.max(axis=1, keepdims=True)
    b = optimize.brentq(lambda b: ((y - special.softmax(b * x, axis=1)) * x).sum(), -20, 20)
    p = special.softmax(b * x, axis=1)
    centered = x - (p * x).sum(axis=1, keepdims=True)
    expected = np.linalg.norm(centered[y]) / (p * centered**2).sum()

    def compute_logpdf(y, x, group, b):
        group = group.astype(int)
        return y * (b * x - np.log(np.bincount(group, np.exp(b * x))[group]))

    order = rng.permutation(x.size)
    group = order // x.shape[1]
    fit = sn.Model(compute_logpdf, SLOPE).fit(y.ravel()[order], x.ravel()[order], group)
    expect_refusal(checker, "case bootstrap", lambda: fit.bootstrap(19, rng=rng).se, "cluster=")
    robust = fit.robust(cluster=group)
    checker.compare_values("cluster sandwich", robust.se, expected, 3e-3 * expected, result=robust)
    resamples = fit.bootstrap(199, cluster=group, rng=rng)
    checker.compare_values("cluster bootstrap", resamples.se, expected, 0.5 * expected, result=resamples)


@register_kind(weight=1)
def check_partial_likelihood(rng, checker):
    """Its terms' scores are not the rows' influences, so no sum of their squares is a variance."""
    x = rng.normal(size=draw_sample_size(rng, 20, 100))
    time = rng.exponential(np.exp(-rng.uniform(-1, 1) * x))
    if rng.random() < 0.5:
        model = sn.Model(lambda time, x, b: b * x - np.log((time >= time[:, None]) @ np.exp(b * x)), SLOPE)
        fit = model.fit(time, x)
    else:
        fit = sn.Model(lambda x, b: b * x - np.log(np.cumsum(np.exp(b * x))), SLOPE).fit(x[np.argsort(-time)])
    cluster = np.arange(len(x)) // 2 if rng.random() < 0.5 else None
    expect_refusal(checker, "sandwich", lambda: fit.robust(cluster).se, "risk sets")


@register_kind(weight=1)
def check_equations_with_a_sample_mean(rng, checker):
    """The sandwich of the third central moment would omit the variance of the mean."""
    x = draw_unit(rng) * rng.gamma(3, size=draw_sample_size(rng, 20, 300))
    fit = sn.Equations(lambda x, b: (x - x.mean()) ** 3 - b, SLOPE).fit(x)
    checker.compare_values("estimate", fit["b"], ((x - x.mean()) ** 3).mean(), 1e-6 * x.std() ** 3)
    checker.compare_values("se", fit.se, np.nan, 0, equal_nan=True)
    checker.expect_flag("sandwich", fit, {"not_regular"})


@register_kind(weight=1)
def check_comparison_of_responses(rng, checker):
    time = draw_unit(rng) * rng.exponential(size=draw_sample_size(rng, 20, 200))
    first, second = rng.random((2, len(time))) < 0.6
    if (first == second).all() or not (first.any() and second.any()):
        raise OracleInconclusive("the indicators are equal, or one has no event")
    model = sn.Model(lambda time, event, rate: event * np.log(rate) - rate * time, {"rate": sn.positive})
    fits = model.fit(time, first), model.fit(time, second)
    expect_refusal(checker, "AIC", lambda: sn.compare(*fits).aic, "different data")


@register_kind(weight=1)
def check_in_place_edit(rng, checker):
    def compute_logpdf(x, mean, sd):
        x -= mean
        return -np.log(sd) - (x / sd) ** 2 / 2

    x = draw_unit(rng) * rng.normal(1, 1, draw_sample_size(rng, 5, 200))
    fit = sn.Model(compute_logpdf, {"mean": sn.real, "sd": sn.positive}).fit(x)
    checker.compare_values("estimate", fit.estimate, [x.mean(), x.std()], 1e-5 * x.std(), result=fit)
