"""Jeffreys' prior from simulated information, and priors transformed to new parameters."""

import numpy as np
import pytest
from pytest import approx
from scipy import special

import statnotes as sn


def test_jeffreys_prior_uses_simulated_information():
    def compute_logpdf(x, mean):
        return x * np.log(mean) - mean

    model = sn.Model(compute_logpdf, {"mean": sn.positive}, sample=lambda rng, n, mean: rng.poisson(mean, n))
    assert model.posterior([1, 0, 2] + [0] * 12, prior="jeffreys").mean == approx(3.5 / 15, rel=0.01)
    with pytest.raises(ValueError, match="information="):
        sn.Model(compute_logpdf, {"mean": sn.positive}).posterior([1], prior="jeffreys")


def test_carry_prior_includes_the_jacobian():
    transformed = sn.carry_prior(lambda p: -np.log(p * (1 - p)) / 2, lambda psi: {"p": special.expit(psi)})
    model = sn.Model(lambda x, psi: x * psi - np.logaddexp(0, psi), {"psi": sn.real})
    assert model.posterior([1, 0, 1], prior=transformed).expect(lambda psi: special.expit(psi)) == approx(
        2.5 / 4
    )
    assert np.exp(transformed(psi=[0, 3])) == approx(0.5 / np.cosh([0, 1.5]))
    diffuse = sn.prior_distribution(lambda psi: -(psi**2) / 200, {"psi": sn.real})
    assert diffuse.probability(lambda psi: abs(psi) > np.log(99)) == approx(0.6458665)
