"""The Cramér-Rao bound: closed forms, attainment and regularity checks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn
from statnotes import families


@pytest.mark.parametrize("mean", [0.05, 2, 1e4])
def test_bound_is_attained_for_poisson_mean_but_not_its_square_root(mean):
    bound = sn.cramer_rao(families.poisson, {"mean": mean}, 10)
    root = sn.cramer_rao(families.poisson, {"mean": mean}, 10, g=lambda mean: np.sqrt(mean))
    assert_allclose([bound.variance, root.variance], [mean / 10, 1 / 40], rtol=1e-6)
    assert bound.attained is True and root.attained is False


def test_bias_changes_variance_and_mse_bounds():
    bound = sn.cramer_rao(families.bernoulli, {"p": 0.3}, 10, bias=lambda p: -p / 5)
    assert_allclose([bound.variance, bound.mse], [0.64 * 0.021, 0.64 * 0.021 + 0.06**2], rtol=1e-6)
    assert bound.attained


def test_vector_estimand_has_covariance_bound_and_attainment_by_entry():
    bound = sn.cramer_rao(
        families.normal, {"mean": 1, "sd": 2}, 8, g=lambda mean, sd: [mean, sd**2, mean**2 + sd**2]
    )
    assert_allclose(bound.cov, [[0.5, 0, 1], [0, 4, 4], [1, 4, 6]], atol=1e-6)
    assert bound.attained.tolist() == [True, False, True]
    assert sn.cramer_rao(families.cauchy, {"location": 0, "scale": 1}).attained.tolist() == [False, False]


def test_bound_uses_covariates_and_simulated_information():
    bound = sn.cramer_rao(families.binomial, {"p": 0.3}, covariates={"trials": [4, 6]})
    assert bound.variance == pytest.approx(0.021) and bound.attained
    model = sn.Model(
        lambda x, m: -np.log(m) - x / m, {"m": sn.positive}, lambda rng, n, m: rng.exponential(m, n)
    )
    bound = sn.cramer_rao(model, {"m": 3}, 9)
    assert bound.variance == pytest.approx(1, rel=0.03) and bound.attained and "simulated" in bound.note


def test_irregular_models_raise_value_error():
    with pytest.raises(ValueError, match="support moves"):
        sn.cramer_rao(families.uniform, {"low": 0, "high": 1})
    for model in [
        sn.Model(lambda x, t: 0 * x - np.log(t), {"t": sn.positive}, lambda rng, n, t: rng.uniform(0, t, n)),
        sn.Model(lambda x, t: np.log((x < t) / t), {"t": sn.positive}, information=lambda t: t**-2),
    ]:
        with pytest.raises(ValueError, match="not regular"):
            sn.cramer_rao(model, {"t": 2})


@pytest.mark.parametrize("p", [1e-3, 1e-4, 1e-6, 1e-9, 1 - 1e-5])
def test_rare_events_are_regular(p):
    bound = sn.cramer_rao(families.bernoulli, {"p": p})
    assert bound.variance == pytest.approx(p * (1 - p), rel=1e-6) and bound.attained is not False
    assert sn.cramer_rao(families.poisson, {"mean": p}, 10).variance == pytest.approx(p / 10, rel=1e-6)


def test_nonzero_mean_score_raises_even_with_an_information_formula():
    def sample_uniform(rng, n, t):
        return rng.uniform(0, t, n)

    model = sn.Model(lambda x, t: 0 * x - np.log(t), {"t": sn.positive}, sample_uniform, lambda t: t**-2)
    with pytest.raises(ValueError, match="mean zero"):
        sn.cramer_rao(model, {"t": 2})
