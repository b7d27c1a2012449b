"""Each summary of the chains is judged by the draws that determine it; and the choice of the method."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import statnotes as sn


@pytest.fixture(scope="module")
def normal():
    return sn.prior_distribution(lambda z: -z @ z / 2, {"z": sn.vector(4)})


@pytest.mark.parametrize(
    "summarize",
    [
        lambda normal: normal.probability(lambda z: z[0] > 3.5),
        lambda normal: normal.probability(lambda z: z[0] > 6),
        lambda normal: normal.mcse_of(lambda z: z[0] > 6),
        lambda normal: normal.expect(lambda z: np.maximum(z[0] - 5, 0)),
        lambda normal: normal.expect(lambda z: np.exp(-100 * (z[0] - 4) ** 2)),
        lambda normal: normal.expect(lambda z: 1 / (z[0] + 4.5)),
        lambda normal: normal.quantile("z[0]", 1e-5),
        lambda normal: normal.marginal("z[0]").cdf(-5),
        lambda normal: normal.marginal("z[0]")(5),
        lambda normal: normal.interval("z[0]", 0.9999).high,
        lambda normal: normal.interval("z[0]", 0.9999, "hpd").low,
    ],
)
def test_summary_of_a_tail_with_few_draws_is_nan(normal, summarize):
    with pytest.warns(sn.InferenceWarning, match="larger `ess`"):
        assert np.isnan(summarize(normal))


def test_summaries_with_enough_draws_raise_no_alarm(normal):
    assert normal.probability(lambda z: z[0] > 2.326) == approx(0.01, abs=0.004)
    assert tuple(normal.interval("z[0]", 0.99)) == approx(stats.norm.interval(0.99), abs=0.2)
    assert normal.expect(lambda z: [0 * z[0], np.exp(z[0]), np.log(abs(z[0]))]) == approx(
        [0, np.exp(0.5), -(np.euler_gamma + np.log(2)) / 2], abs=0.08
    )


def test_event_that_holds_in_every_draw_has_an_error(normal):
    assert normal.probability(lambda z: z[0] < 5) == 1
    assert stats.norm.sf(5) < normal.mcse_of(lambda z: z[0] < 5) < 1e-3


def test_larger_ess_resolves_a_smaller_probability(normal):
    model = sn.Model(lambda y, z: -((y - z) ** 2) / 2, {"z": sn.vector(4)})
    longer = model.posterior(np.zeros(4), prior="flat", ess=100_000)
    assert longer.ess.min() > 10 * normal.ess.min()
    assert longer.probability(lambda z: z[0] > 3.4) == approx(stats.norm.sf(3.4), rel=0.5)


@pytest.mark.parametrize(("n", "method"), [(20, "quadrature"), (1000, "sampling")])
def test_three_parameters_are_sampled_if_a_grid_is_costly(n, method):
    x, y = np.random.default_rng(0).normal(size=(2, n))
    model = sn.Model(
        lambda x, y, a, b, sd: -np.log(sd) - ((y - a - b * x) / sd) ** 2 / 2,
        {"a": sn.real, "b": sn.real, "sd": sn.positive},
    )
    posterior = model.posterior(x, y, prior="flat")
    assert posterior.method == method
    assert posterior.mean[:2] == approx(np.polyfit(x, y, 1)[::-1], abs=0.002)


def test_change_point_is_sampled():
    t = np.arange(80.0)
    y = np.random.default_rng(0).normal(2.0 * (t > 30))
    model = sn.Model(
        lambda y, t, change, a, b: -((y - np.where(t < change, a, b)) ** 2) / 2,
        {"change": sn.between(0, 79), "a": sn.real, "b": sn.real},
    )
    posterior = model.posterior(y, t, prior=lambda change, a, b: -(a**2 + b**2) / 2)
    sums = np.array([y.cumsum(), y.sum() - y.cumsum()])[:, :-1]
    precisions = np.array([t + 2, 80 - t])[:, :-1]
    probabilities = special.softmax((sums**2 / precisions - np.log(precisions)).sum(axis=0) / 2)
    assert posterior.method == "sampling"
    assert posterior.mean[0] == approx(probabilities @ (t[:-1] + 0.5), abs=4 * posterior.mcse[0])
