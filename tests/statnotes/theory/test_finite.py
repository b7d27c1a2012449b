"""Finite models: sufficiency, completeness, UMVUEs, tests and exact risk."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats

import statnotes as sn

TENTHS = np.linspace(0.1, 0.9, 9)


def build_bernoulli_model(n, p=TENTHS):
    return sn.FiniteModel([0, 1], lambda x, p: p**x * (1 - p) ** (1 - x), {"p": p}).iid(n)


def build_binomial_model(n, p=TENTHS):
    return sn.FiniteModel(
        np.arange(n + 1), lambda x, p: math.comb(n, x) * p**x * (1 - p) ** (n - x), {"p": p}
    )


def build_uniform_model(sizes, max_value=6):
    return sn.FiniteModel(range(1, max_value + 1), lambda x, N: (x <= N) / N, {"N": sizes})


def build_tabulated_model(rows):
    return sn.FiniteModel(
        range(len(rows[0])), lambda x, i: Fraction(rows[i][x], sum(rows[i])), {"i": range(len(rows))}
    )


def get_point(x):
    return x


def assert_warns_once(call):
    with pytest.warns(sn.InferenceWarning, match="chapter") as caught:
        result = call()
    assert len(caught) == 1 and result.status in repr(result)
    return result


def test_bernoulli_sum_is_complete_and_sufficient():
    model = build_bernoulli_model(4)
    assert model.sufficient(sum) and model.complete(sum) and model.sufficient(np.mean)
    assert not model.sufficient(lambda x: x[0]) and model.complete(lambda x: x[0])
    assert [len(cell) for cell in model.minimal_sufficient().cells] == [1, 4, 6, 4, 1]
    assert model.complete(model.minimal_sufficient())
    improved = model.rao_blackwell(lambda x: x[0] * (1 - x[1]), sum)
    best = model.umvue(lambda p: p * (1 - p)).estimator
    assert all(improved(x) == best(x) == Fraction(sum(x) * (4 - sum(x)), 12) for x in model.space)
    assert "No estimator" in repr(model.umvue(lambda p: p**5))
    with pytest.raises(ValueError, match="not sufficient"):
        model.rao_blackwell(sum, max)


def test_incompleteness_witness_has_mean_zero():
    model = build_bernoulli_model(3)
    verdict = model.complete(lambda x: (x[0], x[1] + x[2]))
    assert not verdict and verdict.status == "ok"
    risk = model.risk(verdict.witness, lambda p: 0, p=[0.123, 0.77])
    assert risk.mean == approx(0, abs=1e-15) and (risk.variance > 0.01).all()


def test_a_large_binomial_total_is_complete():
    model = build_binomial_model(40, np.linspace(0, 1, 51))
    assert model.complete(get_point)
    assert model.umvue(lambda p: p**2).estimator.values == tuple(
        Fraction(x * (x - 1), 40 * 39) for x in range(41)
    )


def test_moving_support_excludes_points_with_zero_mass():
    model = build_uniform_model(range(1, 6)).iid(2)
    assert model.sufficient(max) and model.complete(max)
    assert "11 point(s)" in repr(model.minimal_sufficient())
    best = model.umvue().estimator
    assert all(best((1, t)) == Fraction(t**3 - (t - 1) ** 3, t**2 - (t - 1) ** 2) for t in range(1, 6))
    with pytest.raises(ValueError, match="cannot occur"):
        best((6, 6))
    assert model.risk(lambda x: 1 / (6 - max(x)), N=1).mean == approx(0.2)


def test_umvue_can_exist_without_a_complete_statistic():
    # The first three cells are linearly dependent, and the last is independent of them.
    model = sn.FiniteModel(
        range(4), lambda x, t: [t, t**2, t + t**2, 1 - 2 * t - 2 * t**2][x], {"t": TENTHS / 3}
    )
    assert not model.complete(model.minimal_sufficient())
    assert model.umvue(lambda t: t + t**2).estimator.values == (
        Fraction(1, 2),
        Fraction(1, 2),
        Fraction(1, 2),
        0,
    )
    assert not model.umvue("t") and "Unbiased estimators exist" in repr(model.umvue("t"))


def test_model_supports_several_parameters():
    def compute_mass(x, a, b):
        return (a if x[0] else 1 - a) * (b if x[1] else 1 - b)

    space = itertools.product([0, 1], repeat=2)
    model = sn.FiniteModel(space, compute_mass, {"a": TENTHS[:3], "b": TENTHS[:3]}).iid(2)
    assert len(model.minimal_sufficient()) == 9
    assert model.complete(lambda x: np.sum(x, axis=0))
    assert model.umvue(lambda a, b: a - b).estimator(((1, 0), (1, 1))) == Fraction(1, 2)
    assert model.efficiency(lambda x: x[0][0] - x[0][1], a=0.3, b=0.6) == approx(0.5)
    assert model.risk(lambda x: x[0][0], "a", a=[[0.1], [0.2]], b=[0.3, 0.4, 0.5]).mse.shape == (2, 3)
    with pytest.raises(ValueError, match="target must be one of a, b"):
        model.umvue()


@pytest.mark.parametrize(
    "call",
    [
        lambda: build_binomial_model(10).complete(get_point),
        lambda: build_binomial_model(10).umvue(),
        lambda: build_binomial_model(8).umvue(lambda p: 1 / p),
        lambda: build_bernoulli_model(2, [0.5]).sufficient(max),
        lambda: build_bernoulli_model(2, [0, 1]).sufficient(max),
        lambda: build_bernoulli_model(2, [0, 1]).complete(get_point),
        lambda: build_uniform_model([1, 3, 5]).complete(get_point),
        (
            lambda: sn.FiniteModel(
                range(3), lambda x, t: [t * t, t / 2, 1 - t * t - t / 2][x], {"t": [0, 0.5]}
            ).sufficient(lambda x: x == 2)
        ),
    ],
)
def test_too_few_parameter_values_are_undecided(call):
    verdict = assert_warns_once(call)
    assert (verdict.holds, verdict.status) == (None, "too_few_values")


@pytest.mark.parametrize(
    "mass",
    [
        lambda x, p: stats.binom.pmf(x, 3, p),
        lambda x, p: 1.0 * math.comb(3, x) * p**x * (1 - p) ** (3 - x),
        lambda x, p: np.exp(np.log(p) * x + np.log(1 - p) * (3 - x)) * math.comb(3, x),
    ],
)
def test_floats_that_are_simple_fractions_are_exact(mass):
    model = sn.FiniteModel(np.arange(4.0), mass, {"p": TENTHS})
    assert model.umvue().estimator.values == (0, Fraction(1, 3), Fraction(2, 3), 1)


def test_rounded_masses_decide_only_what_rounding_cannot_change():
    def compute_logistic_mass(x, t):
        return math.exp(t * x) / (1 + math.exp(t))

    model = sn.FiniteModel([0, 1], compute_logistic_mass, {"t": range(-3, 4)}).iid(3)
    assert model.sufficient(sum) and not model.sufficient(max) and model.complete(sum)
    assert "floating point" in repr(model.minimal_sufficient())
    assert model.rao_blackwell(lambda x: x[0])((1, 1, 0)) == approx(2 / 3)
    assert model.most_powerful({"t": 0}, {"t": 1}, 0.25).randomisation == approx(1 / 3)
    large = sn.FiniteModel(range(41), lambda x, p: stats.binom.pmf(x, 40, p), {"p": np.arange(1, 42) / 100})
    close = sn.FiniteModel([0, 1], compute_logistic_mass, {"t": [1, 1 + 1e-9]})
    for call in (lambda: large.complete(get_point), large.umvue, lambda: close.sufficient(lambda x: 0)):
        verdict = assert_warns_once(call)
        assert verdict.holds is None
        with pytest.raises(ValueError, match="undecided"):
            bool(verdict)


@pytest.mark.parametrize("first", [0.1, Fraction(1, 3)])
def test_mass_function_receives_parameters_in_their_original_type(first):
    rows = {first: [0.5, 0.25, 0.25], 0.7: [0.2, 0.4, 0.4]}
    for mass in (lambda x, t: rows[t][x], lambda x, t: rows[first if t == first else 0.7][x]):
        model = sn.FiniteModel(range(3), mass, {"t": list(rows)})
        assert model.minimal_sufficient().cells == ((0,), (1, 2))
        assert model.umvue(lambda t: Fraction(1, 2) if t == first else Fraction(1, 5)).estimator.values == (
            1,
            0,
        )
        assert model.power(lambda x: x == 0) == approx([0.5, 0.2])


def test_long_fractions_use_the_modular_rank_test_or_raise():
    model = build_binomial_model(60, np.random.default_rng(0).random(61))
    assert model.complete(get_point)
    with pytest.raises(ValueError, match="fewer digits"):
        build_binomial_model(80, np.random.default_rng(0).random(70)).complete(get_point)


def test_overflowed_numpy_integers_are_not_treated_as_exact():
    def compute_mass(x, p):
        return math.comb(30, x) * p ** np.int64(x) * (1 - p) ** np.int64(30 - x)

    model = sn.FiniteModel(range(31), compute_mass, {"p": TENTHS})
    assert len(model.minimal_sufficient()) == 31
    assert model.rao_blackwell(get_point)(7) == approx(7)


def test_rounding_does_not_split_the_values_of_a_statistic():
    assert build_bernoulli_model(6).complete(lambda x: (np.var(x), sum(0.1 * xi + 0.7 for xi in x)))
    assert build_bernoulli_model(6).complete(lambda x: sum(xi - 1 / 3 for xi in x))


def test_risk_and_efficiency_match_the_formulas():
    model = build_binomial_model(100)
    p = np.linspace(0.01, 0.99, 9)
    risk = model.risk(lambda x: (x + 5) / 110, p=p)
    assert risk.mse == approx(1 / 484) and risk.bias == approx((5 - 10 * p) / 110)
    assert risk.mse == approx(risk.variance + risk.bias**2)
    assert model.efficiency(lambda x: x / 100, p=p) == approx(1)
    assert build_bernoulli_model(2).efficiency(math.prod, p=p) == approx(2 * p / (1 + p))
    assert model.risk(lambda x: 1e9 + x, p=0.5).variance == approx(25)
    assert build_binomial_model(1100, [0.5]).risk(get_point, p=0.5).variance == approx(275)


def test_non_broadcasting_mass_function_gives_the_same_masses():
    for mass in (lambda x, p: np.mean(p) if x else 1 - np.mean(p), lambda x, p: float(p if x else 1 - p)):
        p = [0.1, 0.5, 0.9, 0.3, 0.7, 0.5]
        assert sn.FiniteModel([0, 1], mass, {"p": p}).masses(p=p)[:, 1] == approx(p)


def test_broadcasting_mass_function_is_called_once_for_each_point_and_spot_check():
    calls = []

    def compute_mass(x, p):
        calls.append(x)
        return p if x else 1 - p

    model = sn.FiniteModel([0, 1], compute_mass, {"p": [0.5]})
    p = np.linspace(0, 1, 100)
    calls.clear()
    assert model.masses(p=p)[:, 1] == approx(p)
    assert len(calls) == 2 * (1 + 2)  # two points, in one batched call and two spot checks


def test_efficiency_is_nan_without_a_score():
    for call in (
        lambda: build_uniform_model([3, 4]).efficiency(get_point, N=3),
        lambda: build_bernoulli_model(2).efficiency(sum, p=0),
    ):
        with pytest.warns(sn.InferenceWarning, match="not regular"):
            assert math.isnan(call())


def test_neyman_pearson_randomizes_over_ties():
    model = build_bernoulli_model(10)
    test = model.most_powerful({"p": 0.5}, {"p": 0.75})
    assert test.randomisation == approx((51.2 - 11) / 45) and test.size == 0.05
    assert {test(x) for x in model.space if sum(x) == 8} == {test.randomisation}
    assert test.power == approx(
        stats.binom.sf(8, 10, 0.75) + test.randomisation * stats.binom.pmf(8, 10, 0.75)
    )
    assert model.power(test, p=0.75) == approx(test.power)
    assert model.size(test, {"p": np.linspace(0, 0.5, 6)}) == approx(0.05)
    assert model.most_powerful({"p": 0.5}, {"p": 0.75}, 11 / 1024).randomisation == 0
    disjoint_test = build_uniform_model([2, 4]).most_powerful({"N": 4}, {"N": 2}, 0.75)
    assert (disjoint_test.size, disjoint_test.power) == (0.5, 1)


def test_coverage_matches_direct_summation():
    def compute_wald_interval(x):
        half_width = stats.norm.ppf(0.975) * math.sqrt(x * (100 - x) / 100**3)
        return x / 100 - half_width, x / 100 + half_width

    p = np.array([0.106, 0.107])
    intervals = {x: compute_wald_interval(x) for x in range(101)}
    expected = [
        sum(stats.binom.pmf(x, 100, q) for x, (low, high) in intervals.items() if low <= q <= high) for q in p
    ]
    assert build_binomial_model(100).coverage(compute_wald_interval, p=p) == approx(expected)
    assert build_binomial_model(10).coverage(lambda x: (x / 10, x / 10), p=0.1 + 0.2) == approx(
        stats.binom.pmf(3, 10, 0.3)
    )
    with pytest.warns(sn.InferenceWarning, match="NaN end at 0"):
        assert build_binomial_model(1).coverage(lambda x: (0 if x else np.nan, 1), p=0.25) == 0.25


WEIGHT_TABLES = st.lists(
    st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(any), min_size=2, max_size=4
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(WEIGHT_TABLES, st.sampled_from([0.05, 0.25, 0.5]))
def test_most_powerful_test_solves_the_linear_program(rows, level):
    model = build_tabulated_model(rows)
    f0, f1 = model.masses()[:2]
    best = optimize.linprog(-f1, [f0], [level], bounds=(0, 1))
    test = model.most_powerful({"i": 0}, {"i": 1}, level)
    assert test.power == approx(-best.fun) and model.power(test, i=0) <= level + 1e-12


@settings(max_examples=150, deadline=None, derandomize=True)
@given(WEIGHT_TABLES, st.lists(st.integers(0, 2), min_size=4, max_size=4))
def test_a_umvue_exists_when_one_estimator_is_best_at_every_value(rows, estimator):
    model = build_tabulated_model(rows)
    f = model.masses()
    f = f[:, f.any(axis=0)]
    g = [Fraction(int(np.dot(row, estimator)), sum(row)) for row in rows]
    assert model.complete(get_point).holds == (np.linalg.matrix_rank(f) == f.shape[1])

    def minimize_second_moment(weight):
        """The unbiased estimator with the smallest second moment under `weight`."""
        system = np.block([[np.diag(weight), f.T], [f, np.zeros((len(f), len(f)))]])
        return np.linalg.lstsq(system, np.r_[0 * weight, np.array(g, float)])[0][: len(weight)]

    overall = minimize_second_moment(f.mean(axis=0))
    verdict = model.umvue(lambda i: g[i])
    assert verdict.holds == all(
        row @ overall**2 <= row @ minimize_second_moment(row) ** 2 + 1e-9 for row in f
    )
    if verdict:
        assert model.risk(verdict.estimator, lambda i: g[i]).variance == approx(
            f @ overall**2 - (f @ overall) ** 2
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: build_bernoulli_model(40), "too large"),
        (lambda: build_bernoulli_model(10**9), "too large"),
        (lambda: sn.FiniteModel(itertools.count(), lambda x, p: p, {"p": [1]}), "too large"),
        (lambda: sn.FiniteModel(range(9), stats.poisson.pmf, {"mu": [2]}), "sum to 0.9997"),
        (lambda: sn.FiniteModel([0, 0], lambda x, p: p, {"p": [0.5]}), "more than once"),
        (lambda: build_bernoulli_model(1, [0.5, 1.5]), "negative"),
        (lambda: build_bernoulli_model(1, [np.nan]), "finite"),
        (lambda: build_bernoulli_model(1, []), "empty"),
        (lambda: build_bernoulli_model(1, sn.unit), "must list values"),
        (lambda: build_bernoulli_model(2).risk(sum, q=0.5), "must name p"),
        (lambda: build_bernoulli_model(2).risk(sum, p=2), "negative"),
        (lambda: build_bernoulli_model(2).risk(get_point), "one number"),
        (lambda: build_bernoulli_model(2).power(sum), "probability"),
        (lambda: build_bernoulli_model(2).sufficient(lambda x: np.nan), "NaN"),
        (lambda: build_bernoulli_model(2).most_powerful({"p": [0.1, 0.2]}, {"p": 0.5}), "simple"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def build_large_binomial_model(log):
    mass = stats.binom.logpmf if log else stats.binom.pmf
    return sn.FiniteModel(range(601), lambda x, p: mass(x, 600, p), {"p": [0.01, 0.02]}, log=log)


def test_most_powerful_test_is_undecided_where_masses_underflow():
    model = build_large_binomial_model(log=False)
    test = model.most_powerful({"p": 0.01}, {"p": 0.02})
    assert model.power(test, p=0.04) == approx(stats.binom.sf(10, 600, 0.04), abs=1e-3)
    with pytest.raises(ValueError, match=r"undecided.*log=True"):
        model.power(test, p=0.8)


def test_log_masses_decide_likelihood_ratios_beyond_underflow():
    model = build_large_binomial_model(log=True)
    assert model.power(model.most_powerful({"p": 0.01}, {"p": 0.02}), p=0.8) == approx(1)
    assert len(model.minimal_sufficient().cells) == 601
    assert not model.sufficient(lambda x: min(x, 599))


def test_joint_masses_do_not_underflow():
    def compute_mass(x, t):
        return math.exp(-t * x) / (1 + math.exp(-t))

    model = sn.FiniteModel([0, 1], compute_mass, {"t": [300, 301]}).iid(4)
    assert model.rao_blackwell(lambda x: x[0])((1, 1, 1, 0)) == approx(3 / 4)


@pytest.mark.parametrize("convert", [int, lambda N: N])
def test_a_count_is_not_rechecked_at_fractions(convert):
    def compute_mass(largest, N):  # of three serial numbers, drawn from 1 to N without replacement
        return Fraction(math.comb(largest - 1, 2), math.comb(convert(N), 3)) * (largest <= N)

    model = sn.FiniteModel(range(3, 9), compute_mass, {"N": range(3, 9)})
    verdict = model.umvue("N")
    assert verdict.estimator(6) == 4 * 6 / 3 - 1
    assert "Not rechecked" not in repr(verdict)


def test_failed_rechecks_are_reported():
    model = sn.FiniteModel(
        [0, 1], lambda x, p: {0.25: [0.75, 0.25], 0.5: [0.5, 0.5]}[p][x], {"p": [0.25, 0.5]}
    )
    assert "Not rechecked at 4 unlisted value(s)" in repr(model.sufficient(get_point))


def test_unexpected_exception_at_an_unlisted_value_propagates():
    def compute_mass(x, p):
        if p not in (0.25, 0.5):
            raise NameError("misspelled")
        return p if x else 1 - p

    with pytest.raises(NameError, match="misspelled"):
        sn.FiniteModel([0, 1], compute_mass, {"p": [0.25, 0.5]}).sufficient(get_point)
