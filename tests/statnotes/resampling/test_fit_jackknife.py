"""The jackknife of a fit, and what it and the bootstrap require of the rows."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import optimize, special

import statnotes as sn
from statnotes.core.domains import Parameters
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.chord import maximize_chord
from tests.statnotes.likelihood.models import GAMMA_MODEL


def compute_logistic_logpdf(y, X, beta):
    eta = X @ beta
    return y * eta - np.logaddexp(0, eta)


def fit_by_newton(y, X):
    beta = np.zeros(X.shape[1])
    for _ in range(10):
        p = special.expit(X @ beta)
        beta += np.linalg.solve(X.T * (p * (1 - p)) @ X, X.T @ (y - p))
    return beta


def simulate_logistic_data(n, p):
    rng = default_rng(n)
    X = rng.standard_t(4, size=(n, p))  # Some rows have high leverage.
    return 1.0 * (rng.random(n) < special.expit(X.mean(axis=1))), X


def test_gamma_jackknife_matches_exact_refits():
    x = sn.datasets.precip.inches

    def solve_gamma_mle(x):
        shape = optimize.brentq(
            lambda k: np.log(k / x.mean()) - special.digamma(k) + np.log(x).mean(), 0.1, 99, xtol=1e-14
        )
        return [shape, shape / x.mean()]

    expected = sn.jackknife(solve_gamma_mle, x)
    actual = GAMMA_MODEL.fit(x).jackknife()
    assert_allclose([actual.bias, actual.se], [expected.bias, expected.se], rtol=1e-4)


@pytest.mark.parametrize(("n", "p"), [(25, 3), (400, 8)])
def test_logistic_jackknife_matches_exact_refits(n, p):
    y, X = simulate_logistic_data(n, p)
    actual = sn.Model(compute_logistic_logpdf, {"beta": sn.vector(p)}).fit(y, X).jackknife()
    expected = sn.jackknife(fit_by_newton, y, X)
    assert_allclose(actual.bias / expected.se, expected.bias / expected.se, atol=1e-4)
    assert_allclose(actual.cov, expected.cov, atol=1e-5 * expected.se.min() ** 2)


def test_refit_evaluates_gradients_but_no_hessian():
    calls = []

    def count_calls(y, X, beta):
        calls.append(1)
        return compute_logistic_logpdf(y, X, beta)

    fit = sn.Model(count_calls, {"beta": sn.vector(12)}).fit(*simulate_logistic_data(500, 12))
    calls.clear()
    assert fit.jackknife().status == "ok"
    assert len(calls) < 500 * 12 * 4


def test_chord_method_accepts_only_converged_problems():
    curvature = np.array([1.1, 0.01, -1, 3])  # The basis assumes 1 for each.
    objective = Objective.from_unconstrained(
        lambda x, batch_indices: -curvature[batch_indices] * (x[0] - 0.1) ** 2 / 2,
        Parameters({"x": sn.real}),
        1,
        4,
    )
    x, converged = maximize_chord(objective, np.zeros((1, 4)), np.ones((1, 1, 4)), np.ones(4), 1e-7)
    assert converged.tolist() == [True, False, False, False]
    assert abs(x[0, 0] - 0.1) < 2e-7


def test_warning_names_row_whose_removal_causes_separation():
    x = np.array([-3, -2, -1, 1, 2, 3, 0.5])[:, None]
    with pytest.warns(sn.InferenceWarning, match="1 leave-one-out fit.*without observation 6"):
        model = sn.Model(compute_logistic_logpdf, {"beta": sn.vector(1)})
        assert np.isnan(model.fit([0, 0, 0, 1, 1, 1, 0], x).jackknife().se)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7)])
def test_jackknife_is_equivariant_to_units(scale, offset):
    x = scale * sn.datasets.precip.inches + offset
    model = sn.Model(lambda x, m, s: -(((x - m) / s) ** 2) / 2 - np.log(s), {"m": sn.real, "s": sn.positive})
    actual = model.fit(x).jackknife()
    expected = sn.jackknife(lambda x: [x.mean(), x.std()], x)
    assert_allclose(
        [actual.bias / expected.se, actual.se / expected.se], [expected.bias / expected.se, [1, 1]], atol=1e-4
    )


def test_weights_equal_repeated_rows():
    x = np.array([1, 2, 3.5, 7, 4])
    counts = [3, 5, 0, 1, 2]
    weighted = sn.families.gamma.fit(x, weights=counts)
    repeated = sn.families.gamma.fit(x.repeat(counts))
    assert_allclose(weighted.jackknife().values, repeated.jackknife().values, rtol=1e-6)


def test_order_dependent_log_density_raises():
    model = sn.Model(lambda y, phi: -((y - phi * np.r_[0, y[:-1]]) ** 2) / 2, {"phi": sn.between(-1, 1)})
    y = default_rng(0).normal(size=30)
    fit = model.fit(y)
    for call in (fit.jackknife, fit.bootstrap, lambda: fit.bootstrap(cluster=np.arange(30) // 3)):
        with pytest.raises(ValueError, match="depends on earlier rows"):
            call()
    for call in (model.fit, model.likelihood):
        with pytest.raises(ValueError, match="its own row"):
            call(y, weights=2)


def test_count_column_raises():
    kicks = sn.datasets.horse_kicks
    model = sn.Model(lambda k, w, mu: w * (k * np.log(mu) - mu), {"mu": sn.positive})
    fit = model.fit(kicks.deaths, kicks.frequency)
    for call in (fit.jackknife, lambda: fit.bootstrap(19, rng=1)):
        with pytest.raises(ValueError, match="weights="):
            call()


def test_maximum_at_a_kink_has_no_jackknife_standard_error():
    with pytest.warns(sn.InferenceWarning):
        fit = sn.families.laplace.fit(default_rng(0).normal(size=21))
    with pytest.warns(sn.InferenceWarning, match="not smooth"):
        assert np.isnan(fit.jackknife().se).all()
