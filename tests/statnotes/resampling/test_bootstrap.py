"""The bootstrap of a fit: its schemes, standard errors and intervals."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import statnotes as sn
from tests.statnotes.resampling.assertions import assert_warns_once
from tests.statnotes.resampling.models import HOURS, MEAN_MODEL

METHODS = ["bca", "percentile", "studentised"]


def is_within_error(interval, expected, atol=0.0):
    return (np.abs(np.subtract(tuple(interval), expected)) < 4 * np.array(interval.error) + atol).all()


@pytest.fixture(scope="module")
def aircondit_bootstrap():
    return sn.families.exponential.fit(HOURS).bootstrap(20_000, rng=1)


def test_limits_match_r(aircondit_bootstrap):
    """R's boot.ci for the mean of boot::aircondit, with 200,000 resamples."""
    assert is_within_error(
        aircondit_bootstrap.interval(lambda rate: 1 / rate, method="percentile"), [46.8, 190.8]
    )
    assert is_within_error(aircondit_bootstrap.interval(lambda rate: 1 / rate), [57.0, 225.8])


@pytest.mark.parametrize("method", ["BCa", "percentile"])
def test_limits_match_scipy_on_same_resamples(method):
    x = default_rng(0).lognormal(size=25)
    bootstrap = MEAN_MODEL.fit(x).bootstrap(rng=1)
    template = stats.bootstrap((x,), np.mean, n_resamples=2, method="percentile", rng=0)
    template.bootstrap_distribution = bootstrap.values[:, 0]
    scipy_result = stats.bootstrap((x,), np.mean, n_resamples=0, bootstrap_result=template, method=method)
    assert_allclose(bootstrap.se, scipy_result.standard_error)
    # SciPy interpolates between neighbouring values.
    ranks = np.searchsorted(
        np.sort(bootstrap.values[:, 0]),
        [list(bootstrap.interval("mu", method=method)), scipy_result.confidence_interval],
    )
    assert np.abs(ranks[0] - ranks[1]).max() <= 2


def test_bootstrap_of_mean_matches_ideal_bootstrap():
    bootstrap = MEAN_MODEL.fit(HOURS).bootstrap(9999, rng=2)
    assert abs(bootstrap.se - HOURS.std() / 12**0.5) < 4 * bootstrap.se_error
    assert abs(bootstrap.bias) < 4 * bootstrap.bias_error
    assert bootstrap.status == "ok"
    assert bootstrap.failed == 0
    assert_allclose(bootstrap.cov, [bootstrap.se**2])
    assert_allclose(bootstrap.to_pandas().loc["mu", "MC error of se"], bootstrap.se_error)


def test_studentised_limits_match_direct_calculation(aircondit_bootstrap):
    x = default_rng(3).choice(HOURS, (200_000, 12))
    t = (x.mean(axis=1) - HOURS.mean()) / x.std(axis=1)
    expected = HOURS.mean() - HOURS.std() * np.quantile(t, [0.975, 0.025])
    assert is_within_error(
        aircondit_bootstrap.interval(lambda rate: 1 / rate, method="studentised"), expected
    )


@pytest.mark.parametrize("method", ["bca", "percentile"])
def test_limits_are_equivariant_to_decreasing_transformation(aircondit_bootstrap, method):
    low, high = aircondit_bootstrap.interval("rate", method=method)
    assert_allclose(
        list(aircondit_bootstrap.interval(lambda rate: 1 / rate, method=method)), [1 / high, 1 / low]
    )


def test_parametric_limits_match_exact_limits():
    bootstrap = sn.families.exponential.fit(HOURS).bootstrap(20_000, "parametric", rng=1)
    exact = stats.gamma.ppf([0.025, 0.975], 12) / HOURS.sum()
    assert is_within_error(bootstrap.interval("rate"), exact)
    assert is_within_error(bootstrap.interval("rate", method="studentised"), exact)
    assert not is_within_error(bootstrap.interval("rate", method="percentile"), exact)


def test_monte_carlo_errors_match_standard_deviation_over_seeds():
    fit = MEAN_MODEL.fit(default_rng(0).gamma(3, size=20))
    bootstraps = [fit.bootstrap(499, rng=seed) for seed in range(40)]
    results = [(bootstrap, bootstrap.interval("mu", 0.8)) for bootstrap in bootstraps]
    estimates = [[*bootstrap.bias, *bootstrap.se, *interval] for bootstrap, interval in results]
    errors = [
        [*bootstrap.bias_error, *bootstrap.se_error, *interval.error] for bootstrap, interval in results
    ]
    assert_allclose(np.std(estimates, axis=0), np.mean(errors, axis=0), rtol=0.35)


@pytest.mark.parametrize("kind", ["case", "parametric"])
def test_weights_equal_repeated_rows(kind):
    x = np.array([0, 1, 2, 3, 9, 50])
    counts = [9, 8, 4, 2, 1, 0]
    weighted = sn.families.poisson.fit(x, weights=counts).bootstrap(9999, kind, rng=1)
    repeated = sn.families.poisson.fit(x.repeat(counts)).bootstrap(9999, kind, rng=2)
    assert abs(weighted.se - repeated.se) < 6 * repeated.se_error
    for method in METHODS:
        assert is_within_error(
            weighted.interval("mean", 0.8, method),
            list(repeated.interval("mean", 0.8, method)),
            atol=1.01 / 24,
        )


def test_clusters_of_copies_equal_single_observations():
    single = MEAN_MODEL.fit(HOURS).bootstrap(499, rng=1)
    labels = [f"pump {i}" for i in range(12)]
    copies = MEAN_MODEL.fit(np.tile(HOURS, 3)).bootstrap(499, cluster=labels * 3, rng=1)
    weighted = MEAN_MODEL.fit([*HOURS, 7], weights=[3] * 12 + [0]).bootstrap(
        499, cluster=[*labels, "none"], rng=1
    )
    for bootstrap in (copies, weighted):
        for method in METHODS:
            assert_allclose(
                list(bootstrap.interval("mu", 0.8, method)),
                list(single.interval("mu", 0.8, method)),
                rtol=1e-5,
            )


def test_case_bootstrap_copies_rows_if_log_density_centers_data():
    x = sn.datasets.cars.speed
    y = sn.datasets.cars.distance
    model = sn.Model(
        lambda y, x, a, b: -((y - a - b * (x - x.mean())) ** 2) / 450, {"a": sn.real, "b": sn.real}
    )
    bootstrap = model.fit(y, x).bootstrap(299, rng=1)
    assert abs(bootstrap.se[0] - y.std() / 50**0.5) < 4 * bootstrap.se_error[0]  # a is the mean of y


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_results_do_not_depend_on_executor(pool):
    fit = MEAN_MODEL.fit(HOURS / 100)
    with pool(2) as executor:
        bootstraps = [fit.bootstrap(99, rng=1, chunk=30, executor=option) for option in (None, executor)]
        tests = [
            fit.test({"mu": 1}, "bootstrap", replicates=1100, rng=1, executor=option)
            for option in (None, executor)
        ]
    assert_array_equal(bootstraps[0].values, bootstraps[1].values)
    assert_array_equal(tests[0].values, tests[1].values)
    assert repr(pickle.loads(pickle.dumps(bootstraps[1])).interval("mu", 0.5)) == repr(
        bootstraps[0].interval("mu", 0.5)
    )


def test_boundary_estimates_are_included():
    with assert_warns_once("boundary"):
        bootstrap = sn.families.bernoulli.fit([1, 1] + [0] * 8).bootstrap(499, rng=1)
    assert bootstrap.failed == np.sum(bootstrap.values == 0)
    assert abs(bootstrap.failed / 499 - 0.8**10) < 0.05
    assert abs(bootstrap.se - 0.016**0.5) < 4 * bootstrap.se_error
    assert f"{bootstrap.failed} boundary" in repr(bootstrap)
    with assert_warns_once("boundary"):
        assert bootstrap.interval("p", method="percentile").low == 0


def test_separated_resamples_have_infinite_estimates():
    flights = sn.datasets.challenger
    model = sn.Model(
        lambda y, t, a, b: y * (a + b * t) - np.logaddexp(0, a + b * t), {"a": sn.real, "b": sn.real}
    )
    with assert_warns_once("no finite estimate"):
        bootstrap = model.fit(flights.damaged, flights.temperature).bootstrap(399, rng=1)
    assert bootstrap.status == "no_maximum"
    assert np.isnan([bootstrap.bias, bootstrap.se]).all()
    assert np.sum(bootstrap.values[:, 1] == -np.inf) > 10
    with assert_warns_once("no_maximum"):
        low, high = bootstrap.interval("b", method="percentile")
    assert low == -np.inf
    assert -0.1 < high < 0.1


def test_undefined_target_values_widen_interval(aircondit_bootstrap):
    gap = np.sort(aircondit_bootstrap.values[:, 0])[[10_000, 10_200]]  # one in a hundred, from the middle

    def mask_gap(rate):
        return np.where((gap[0] < rate) & (rate <= gap[1]), np.nan, rate)

    with assert_warns_once("no value"):
        interval = aircondit_bootstrap.interval(mask_gap, method="percentile")
    assert_allclose(
        list(interval), list(aircondit_bootstrap.interval("rate", 0.97, "percentile")), rtol=0.005
    )


def test_infinite_variance_gives_nan_se_and_a_valid_interval():
    """The rate of two exponential observations is inverse gamma with shape 2."""
    with assert_warns_once("too heavy"):
        bootstrap = sn.families.exponential.fit([1, 3]).bootstrap(9999, kind="parametric", rng=1)
    assert np.isnan(bootstrap.se).all()
    interval = bootstrap.interval("rate", method="percentile")
    assert_allclose(list(interval), stats.invgamma(2).interval(0.95), rtol=0.1)


@pytest.mark.parametrize("level", [0.98, 0.99])
def test_too_few_replicates_give_nan_limits(level):
    with assert_warns_once("more replicates"):
        interval = MEAN_MODEL.fit(HOURS).bootstrap(99, rng=1).interval("mu", level, "percentile")
    assert np.isnan(list(interval)).all()
    assert interval.status == "not_converged"


def test_irregular_fits_warn():
    with assert_warns_once("same mu"):
        assert np.isnan(MEAN_MODEL.fit([0, 0, 0]).bootstrap(39, rng=1).se)
    uniform = sn.Model(lambda x, top: np.where(x <= top, -np.log(top), -np.inf), {"top": sn.positive})
    with assert_warns_once("not_regular"):
        fit = uniform.fit(HOURS)
    with assert_warns_once("need not be consistent"):
        bootstrap = fit.bootstrap(19, rng=1)
    with assert_warns_once("smooth estimate"):
        assert np.isnan(bootstrap.interval("top").low)


def test_invalid_arguments_raise():
    fit = MEAN_MODEL.fit(HOURS)
    fit_without_sampler = sn.Model(MEAN_MODEL.logpdf, {"mu": sn.real}).fit(HOURS)
    for call, message in [
        (lambda: fit.bootstrap(5), "at least 19"),
        (lambda: fit.bootstrap(kind="wild"), "kind must be"),
        (lambda: fit.bootstrap(kind="cluster"), "cluster="),
        (lambda: fit.bootstrap(kind="parametric", cluster=range(12)), "cluster="),
        (lambda: fit.bootstrap(cluster=[1] * 12), "two different"),
        (lambda: fit.bootstrap(cluster=[1, 2]), "one label for each"),
        (lambda: fit.robust(cluster=np.arange(12) // 2).bootstrap(), "same `cluster=`"),
        (lambda: fit.robust().test({"mu": 0}, "bootstrap"), "robust fit"),
        (lambda: fit.bootstrap(19).interval("mu", method="basic"), "method must be"),
        (lambda: fit_without_sampler.bootstrap(kind="parametric"), "sample="),
        (lambda: fit_without_sampler.test({"mu": 0}, "bootstrap"), "sample="),
        (lambda: MEAN_MODEL.fit_many([HOURS, HOURS]).bootstrap(), "single"),
        (lambda: sn.families.normal.fit(HOURS).restrict({"mean": 0}).bootstrap(), "unrestricted"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_case_bootstrap_of_regression_approximates_sandwich():
    rng = default_rng(0)
    X = np.c_[np.ones(300), rng.normal(size=300)]
    fit = sn.families.poisson.regress(rng.poisson(np.exp(X @ [1, 0.3]) * rng.gamma(1, size=300)), X)
    assert_allclose(fit.bootstrap(999, rng=1).se, fit.robust().se, rtol=0.1)
    assert_allclose(fit.bootstrap(999, "parametric", rng=1).se, fit.se, rtol=0.1)
    assert_allclose(fit.jackknife().se, fit.robust().se, rtol=0.1)
    assert (fit.robust().se > 1.5 * fit.se).all()


def test_resample_without_factor_level_keeps_other_estimates():
    table = {"y": [3, 5, 2, 6, 4, 3, 7, 2, 9, 8], "group": ["a"] * 8 + ["b"] * 2}
    with assert_warns_once("not_identified"):
        bootstrap = sn.families.poisson.regress("y ~ group", table).bootstrap(99, rng=1)
    assert bootstrap.failed == np.isnan(bootstrap.values[:, 1]).sum() > 0
    assert np.isfinite(bootstrap.values[:, 0]).all()


def test_resamples_of_local_fit_avoid_label_switching():
    def compute_logpdf(x, a, b, s, t):
        return np.logaddexp(-(((x - a) / s) ** 2) / 2 - np.log(s), -(((x - b) / t) ** 2) / 2 - np.log(t))

    x = default_rng(0).normal([[0], [12]], size=(2, 40))
    model = sn.Model(compute_logpdf, {"a": sn.real, "b": sn.real, "s": sn.positive, "t": sn.positive})
    with assert_warns_once("no_maximum"):
        fit = model.fit(x.ravel())
    bootstrap = fit.local().bootstrap(199, rng=1)
    assert_allclose(np.sort(bootstrap.se[:2]), np.sort(x.std(axis=1)) / 40**0.5, rtol=0.2)
