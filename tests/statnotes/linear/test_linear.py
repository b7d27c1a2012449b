import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import statnotes as sn

Y = np.array([3.1, 3.9, 5.2, 5.8, 7.1, 8.0])
X = np.arange(1.0, 7)
LINE_DESIGN = np.column_stack([np.ones(6), X])
GROUP_DESIGN = np.column_stack([np.ones(9), np.repeat(np.eye(3), 3, axis=0)])
YIELDS = np.array([4.1, 5.0, 4.6, 6.2, 5.9, 6.8, 5.1, 5.5, 4.9])
SEEDS = st.integers(0, 10**6)


def parse_numbers(text):
    return np.array(text.split(), dtype=float)


def fit_rank_deficient(*args, **options):
    with pytest.warns(sn.InferenceWarning, match="chapter 6") as caught:
        fit = sn.least_squares(*args, **options)
    assert fit.status == "not_identified" and len(caught) == 1
    return fit


def make_ar1_correlation(n):
    return 0.6 ** np.abs(np.subtract.outer(np.arange(n), np.arange(n)))


def test_simple_regression_matches_scipy():
    fit = sn.least_squares(LINE_DESIGN, Y)
    expected = stats.linregress(X, Y)
    assert_allclose(fit.estimate, [expected.intercept, expected.slope])
    assert_allclose(fit.se, [expected.intercept_stderr, expected.stderr])
    assert_allclose(fit.test([0, 1]).pvalue, expected.pvalue)
    assert_allclose(
        fit.interval("beta[1]", 0.9).high, expected.slope + stats.t.ppf(0.95, 4) * expected.stderr
    )
    assert_allclose(
        pickle.loads(pickle.dumps(fit)).cov, fit.sigma2 * np.linalg.inv(LINE_DESIGN.T @ LINE_DESIGN)
    )


def test_longley_matches_certified_values():
    """Certified values from NIST's Statistical Reference Datasets."""
    data = parse_numbers("""
    60323 83 234289 2356 1590 107608 1947 61122 88.5 259426 2325 1456 108632 1948 60171 88.2 258054
    3682 1616 109773 1949 61187 89.5 284599 3351 1650 110929 1950 63221 96.2 328975 2099 3099 112075
    1951 63639 98.1 346999 1932 3594 113270 1952 64989 99 365385 1870 3547 115094 1953 63761 100
    363112 3578 3350 116219 1954 66019 101.2 397469 2904 3048 117388 1955 67857 104.6 419180 2822
    2857 118734 1956 68169 108.4 442769 2936 2798 120445 1957 66513 110.8 444546 4681 2637 121950
    1958 68655 112.6 482704 3813 2552 123366 1959 69564 114.2 502601 3931 2514 125368 1960 69331
    115.7 518173 4806 2572 127852 1961 70551 116.9 554894 4007 2827 130081 1962
    """).reshape(16, 7)
    beta = parse_numbers("""
    -3482258.63459582 15.0618722713733 -0.035819179292591 -2.02022980381683 -1.03322686717359
    -0.0511041056535807 1829.15146461355
    """)
    se = parse_numbers("""
    890420.383607373 84.9149257747669 0.0334910077722432 0.488399681651699 0.214274163161675
    0.22607320006937 455.478499142212
    """)
    fit = sn.least_squares(np.column_stack([np.ones(16), data[:, 1:]]), data[:, 0])
    assert_allclose(fit.estimate, beta, rtol=1e-10)
    assert_allclose(fit.se, se, rtol=1e-10)


@pytest.mark.parametrize(("base", "digits"), [(1.0, 8.5), (0.1, 11)])
def test_wamplers_polynomials_are_perfect_fits(base, digits):
    A = np.vander(np.arange(21.0), 6, increasing=True)
    beta = base ** np.arange(6)
    fit = sn.least_squares(A, A @ beta)
    assert_allclose(fit.estimate, beta, rtol=10**-digits)
    assert fit.rank == 6 and fit.rss == 0 and not fit.se.any()
    with pytest.warns(sn.InferenceWarning, match="perfect"):
        assert np.isnan(fit.test("beta[1]", base).pvalue)
    with pytest.warns(sn.InferenceWarning, match="perfect"):
        assert np.isnan(fit.interval("beta[1]").low)


def test_perfect_fit_is_detected_with_correlated_errors():
    assert (
        sn.least_squares(LINE_DESIGN, LINE_DESIGN @ [1000.1, 0.7], cov=make_ar1_correlation(6) ** 0.01).rss
        == 0
    )


def test_genotype_matches_r():
    """R, lm and anova on MASS::genotype, Wt ~ Litter + Mother."""
    y = parse_numbers("""
    61.5 68.2 64 65 59.7 55 42 60.2 52.5 61.8 49.5 52.7 42 54 61 48.2 39.6 60.3 51.7 49.3 48 50.8
    64.7 61.7 64 62 56.5 59 47.2 53 51.3 40.5 37 36.3 68 56.3 69.8 67 39.7 46 61.3 55.3 55.7 50 43.8
    54.5 59 57.4 54 47 59.5 52.8 56 45.2 57 61.4 44.8 51.5 53 42 54
    """)
    litter = "0000000000000000011111111111111122222222222222333333333333333"
    mother = "0000011122223333300001111122223300011122222333000011122233333"
    A = np.column_stack([np.ones(61), *(np.eye(4)[list(map(int, f))] for f in (litter, mother))])
    fit = fit_rank_deficient(A, y)
    assert (fit.rank, fit.df_resid) == (7, 54)
    assert_allclose([fit.rss, fit.fitted[0]], [3264.88901167264, 56.9090730021727])
    minimum_norm = parse_numbers("""
    35.9776149846093 10.6693251876319 8.64414547101174 8.01575015872144 8.6483941672442
    10.2621328299315 13.7780181656871 8.4300215197711 3.50744246921954
    """)
    assert_allclose(fit.estimate, minimum_norm)
    cell = fit.contrast([1, 0, 0, 1, 0, 0, 0, 0, 1])
    assert_allclose([cell.estimate, cell.se], [47.5008076125503, 2.78836116892445])
    assert_allclose(cell.interval().pieces, [(41.9104800569858, 53.0911351681147)])
    e = np.eye(9)
    test = fit.test(e[[5, 6, 7, 5]] - e[[6, 7, 8, 8]])
    assert test.df == (3, 54)
    assert_allclose([test.statistic, test.pvalue], [4.27317759652139, 0.0088605263299058])
    for c in e[0], e[1], e[1] - e[5]:
        with pytest.raises(ValueError, match="not estimable"):
            fit.contrast(c)


@pytest.mark.parametrize(("start", "step"), [(1.7e12, 6e4), (1.7e9, 1), (1.7e12, 1), (2.0**60, 2.0**36)])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_timestamp_regressor_causes_no_loss_of_precision(start, step, order):
    expected = sn.least_squares(LINE_DESIGN, Y)
    slope = order.index(1)
    fit = sn.least_squares(np.column_stack([np.ones(6), start + step * (X - 1)])[:, order], Y)
    assert (fit.rank, fit.df_resid) == (2, 4)
    assert_allclose([fit.estimate[slope] * step, fit.se[slope] * step], [0.991428571, 0.0391056479], 1e-8)
    assert_allclose(fit.fitted, expected.fitted, rtol=1e-10)
    assert_allclose(fit.test(np.eye(2)[slope]).statistic, expected.test([0, 1]).statistic, rtol=1e-9)
    assert_allclose(fit.jackknife().se[slope] * step, expected.jackknife().se[1], rtol=1e-9)


def test_an_offset_response_is_not_a_perfect_fit():
    y = np.round(10 * Y)
    assert_allclose(
        sn.least_squares(LINE_DESIGN, y + 1e14).se, sn.least_squares(LINE_DESIGN, y).se, rtol=1e-10
    )


@given(SEEDS)
def test_estimability_is_invariant_to_column_scale(seed):
    units = 10.0 ** np.random.default_rng(seed).integers(-30, 30, 4)
    fit = fit_rank_deficient(GROUP_DESIGN * units, YIELDS)
    assert fit.rank == 3 and np.isnan(fit.se).all()
    difference = fit.contrast(units * [0, 1, -1, 0])
    assert_allclose([difference.estimate, difference.se], [-1.733333, 0.335548], rtol=1e-6)
    test = fit.test(units * [[0, 1, -1, 0], [0, 1, 0, -1], [0, 0, 1, -1]])
    assert test.df == (2, 6) and test.statistic == pytest.approx(13.763158)
    for c in [0, 1, 0, 0], [0, 1, -0.9999, 0]:
        with pytest.raises(ValueError, match="not estimable"):
            fit.test(units * c)


@pytest.mark.parametrize("n", [12, 30_000])
def test_a_covariate_is_estimable_despite_dependent_columns(n):
    rng = np.random.default_rng(1)
    dummies = np.eye(3)[np.arange(n) % 3]
    time = 1.7e12 + 6e4 * rng.permutation(n)
    y = rng.normal(size=n)
    fit = fit_rank_deficient(np.column_stack([time, np.full(n, 0.1), dummies, np.zeros(n)]), y)
    full = sn.least_squares(np.column_stack([time, dummies]), y)
    assert fit.rank == 4 and np.isnan(fit.se[1:]).all()
    assert_allclose([fit.estimate[0], fit.se[0]], [full.estimate[0], full.se[0]])
    assert_allclose(fit.contrast([0, 0, 1, -1, 0, 0]).se, full.contrast([0, 1, -1, 0]).se)


@given(SEEDS)
def test_rank_is_robust_to_rounding_error_in_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(7, 200)
    rank = rng.integers(1, 6)
    nullity = rng.integers(1, 9)
    B = rng.normal(size=(n, rank))
    y = rng.normal(size=n)
    A = B @ rng.normal(size=(rank, rank + nullity)) * 10.0 ** rng.integers(-8, 8, rank + nullity)
    fit = fit_rank_deficient(A, y)
    assert fit.rank == rank
    assert_allclose(fit.fitted, B @ np.linalg.lstsq(B, y)[0], atol=1e-9)
    assert_allclose(A @ fit.estimate, fit.fitted, atol=1e-9)
    assert_allclose(fit.contrast(A[0]).estimate, fit.fitted[0], atol=1e-9)


@given(SEEDS)
def test_restricted_gls_solves_the_bordered_system(seed):
    rng = np.random.default_rng(seed)
    A, y, R, r = (rng.normal(size=shape) for shape in [(12, 4), 12, (2, 4), 2])
    sd = rng.uniform(0.2, 5, 12)
    cov = make_ar1_correlation(12) * np.outer(sd, sd)
    W = np.linalg.inv(cov)
    inverse = np.linalg.inv(np.block([[A.T @ W @ A, R.T], [R, np.zeros((2, 2))]]))
    fit = sn.least_squares(A, y, cov=cov, restrict=(np.vstack([R, R[0] / 3 + R[1]]), [*r, r[0] / 3 + r[1]]))
    assert_allclose([*fit.estimate, *fit.multipliers], [*inverse @ np.r_[A.T @ W @ y, r], 0])
    e = y - A @ fit.estimate
    assert (fit.rank, fit.df_resid) == (4, 10)
    assert_allclose(fit.residuals, e)
    assert_allclose(fit.cov, e @ W @ e / 10 * inverse[:4, :4])
    full = sn.least_squares(A, y, cov=cov)
    assert_allclose(full.test(R, r).statistic, (fit.rss - full.rss) / 2 / full.sigma2)
    assert fit.contrast(R[0]).se == 0


def test_a_side_condition_identifies_without_changing_the_fit():
    fit = sn.least_squares(GROUP_DESIGN, YIELDS, restrict=([0, 1, 1, 1], 0))
    means = YIELDS.reshape(3, 3).mean(axis=1)
    assert (fit.status, fit.rank, fit.df_resid) == ("ok", 3, 6)
    assert_allclose(fit.estimate, [means.mean(), *means - means.mean()])
    assert_allclose(fit.multipliers, 0, atol=1e-12)
    assert fit.test(np.eye(4)[1:]).df == (2, 6)
    assert fit_rank_deficient(GROUP_DESIGN, YIELDS, restrict=([0, 1, -1, 0], 0)).df_resid == 7


def test_restrictions_can_fix_all_coefficients_at_any_column_scale():
    fit = sn.least_squares(LINE_DESIGN * [1, 1e-20], Y, restrict=([[1, 1], [1, -1]], [3, 1]))
    assert_allclose(fit.estimate, [2, 1])
    assert fit.df_resid == 6 and not fit.se.any() and fit.rss == pytest.approx(np.sum((Y - 2) ** 2))
    with pytest.raises(ValueError, match="no independent restriction"):
        fit.test([1, 0], 2)


def test_weights_equal_diagonal_cov_and_zero_weights_drop_rows():
    w = np.array([1, 1, 1, 1, 1, 20])
    fit = sn.least_squares(LINE_DESIGN, Y, weights=w)
    gls = sn.least_squares(LINE_DESIGN, Y, cov=np.diag(1 / w))
    assert fit.estimate[1] == pytest.approx(0.992609, abs=1e-6)
    assert_allclose([fit.se, fit.estimate], [gls.se, gls.estimate])
    zero_weight = sn.least_squares(LINE_DESIGN, Y, weights=X > 1)
    row_dropped = sn.least_squares(LINE_DESIGN[1:], Y[1:])
    assert zero_weight.df_resid == 3
    assert_allclose(
        [zero_weight.se, zero_weight.jackknife().se], [row_dropped.se, row_dropped.jackknife().se]
    )
    assert_allclose(zero_weight.fitted, LINE_DESIGN @ row_dropped.estimate)
    group_dropped = fit_rank_deficient(GROUP_DESIGN[:, 1:], YIELDS, weights=np.arange(9) < 6)
    assert np.isnan(group_dropped.fitted).tolist() == [False] * 6 + [True] * 3


def test_saturated_fit_has_no_standard_errors():
    with pytest.warns(sn.InferenceWarning, match="degrees of freedom"):
        fit = sn.least_squares(LINE_DESIGN[:2], Y[:2])
    assert_allclose(fit.estimate, [2.3, 0.8])
    assert fit.status == "not_regular" and np.isnan(fit.se).all()
    assert_allclose(fit_rank_deficient([[1, 2, 2]], [9]).estimate, [1, 2, 2])
    assert fit_rank_deficient(np.zeros((6, 2)), Y).rank == 0


def test_many_responses_equal_single_fits():
    responses = np.random.default_rng(0).normal(size=(6, 4))
    options = {"weights": X, "restrict": ([1, 1, 0], 2)}
    A = np.column_stack([LINE_DESIGN, X**2])
    multiple = sn.least_squares(A, responses, **options)
    for j, y in enumerate(responses.T):
        single = sn.least_squares(A, y, **options)
        for field in "estimate", "se", "cov", "fitted", "rss", "multipliers":
            assert_allclose(getattr(multiple, field)[..., j], getattr(single, field))
        assert_allclose(multiple.test([0, 0, 1]).pvalue[j], single.test([0, 0, 1]).pvalue)
        assert_allclose(multiple.interval([0, 0, 1]).low[j], single.interval([0, 0, 1]).low)
        assert_allclose(multiple.jackknife().se[:, j], single.jackknife().se)
    assert "response 3" in repr(multiple) and "response 3" in repr(multiple.contrast([0, 0, 1]))


def test_t_and_f_are_exact_under_correlated_normal_errors():
    def run_experiment(rng, size):
        y = rng.multivariate_normal(LINE_DESIGN @ [1, 2], make_ar1_correlation(6), size)
        fit = sn.least_squares(LINE_DESIGN, y.T, cov=make_ar1_correlation(6))
        return {"t": fit.interval("beta[1]"), "F": fit.test(np.eye(2), [1, 2])}

    study = sn.simulate(run_experiment)
    assert study["t"].coverage(2).agrees(0.95) and study["F"].rejection_rate().agrees(0.05)


def test_jackknife_by_leverages_equals_refitting():
    A = np.column_stack([LINE_DESIGN, X**2])
    restrict = ([1, 1, 0], 2)
    refitted = sn.jackknife(
        lambda A, y, w: sn.least_squares(A, y, weights=w, restrict=restrict).estimate, A, Y, X
    )
    assert_allclose(sn.least_squares(A, Y, weights=X, restrict=restrict).jackknife().values, refitted.values)
    with pytest.warns(sn.InferenceWarning, match="without observation 5"):
        unit_leverage = sn.least_squares(np.column_stack([LINE_DESIGN, X == 6]), Y).jackknife()
    assert np.isnan(unit_leverage.se).tolist() == [False, False, True]
    with pytest.raises(ValueError, match="independent"):
        sn.least_squares(LINE_DESIGN, Y, cov=make_ar1_correlation(6)).jackknife()


def test_integer_design_does_not_overflow():
    x = np.array([20000, 30000, 50000, 60000, 80000, 90000], dtype=np.int32)
    fit = sn.least_squares(np.vander(x.astype(np.int64), 3, increasing=True), Y)
    assert_allclose(fit.estimate, [1.884, 6.32833333e-5, 4.16666667e-11])
    A = np.column_stack([np.ones_like(x), x])
    assert_allclose(sn.least_squares(A, Y).se, sn.least_squares(A.astype(float), Y).se)


def test_pandas_columns_name_coefficients_and_indexes_must_match():
    A = pd.DataFrame({"one": True, "dose é": X})
    y = pd.Series(Y)
    fit = sn.least_squares(A, y)
    assert fit.names == ("one", "dose é")
    for c in {"dose é": 3, "one": 1}, pd.Series({"dose é": 3, "one": 1}), pd.Series([1, 3]):
        assert fit.contrast(c).estimate == pytest.approx(fit.fitted[2])
    swapped = pd.DataFrame({"dose é": [1, 0], "one": [0, 1]})
    assert_allclose(fit.test(swapped, [1, 2]).pvalue, fit.test(["one", "dose é"], [2, 1]).pvalue)
    for misaligned in (
        {"A": A[::-1]},
        {"weights": y[::-1]},
        {"cov": pd.DataFrame(make_ar1_correlation(6)).iloc[:, ::-1]},
    ):
        with pytest.raises(ValueError, match="indexes"):
            sn.least_squares(**{"A": A, "y": y} | misaligned)
    with pytest.raises(ValueError, match="'dose'"):
        fit.contrast("dose")


def test_mutating_inputs_does_not_change_the_fit():
    A = LINE_DESIGN.copy()
    y = Y.copy()
    w = X.copy()
    R = np.array([1.0, 1.0])
    fit = sn.least_squares(A, y, weights=w, restrict=(R, 3))
    before = repr(fit.jackknife()), repr(fit.test([0, 1]))
    for array in A, y, w, R:
        array[0] = 99
    assert (repr(fit.jackknife()), repr(fit.test([0, 1]))) == before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": np.where(X == 3, np.nan, Y)}, "y has 1 missing"),
        ({"y": Y[:5]}, "lengths differ"),
        ({"weights": X - 2}, "negative"),
        ({"weights": 0 * X}, "all zero"),
        ({"weights": X, "cov": np.eye(6)}, "not both"),
        ({"cov": X}, "shape"),
        ({"cov": np.tril(make_ar1_correlation(6))}, "symmetric"),
        ({"cov": np.eye(6) - 1 / 6}, "singular"),
        ({"cov": 2 - np.eye(6)}, "positive definite"),
        ({"restrict": ([[0, 1], [0, 2]], [1, 2.000001])}, "inconsistent"),
        ({"restrict": ([0, 0], 1)}, "inconsistent"),
        ({"restrict": ([0, 1, 0], 1)}, "2 columns"),
        ({"restrict": ([0, 1], [1, 2])}, "r must"),
    ],
)
def test_invalid_input_raises_value_error(overrides, message):
    with pytest.raises(ValueError, match=message):
        sn.least_squares(**{"A": LINE_DESIGN, "y": Y} | overrides)
