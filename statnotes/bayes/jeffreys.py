"""Jeffreys' prior, from a model's expected information or from a polynomial fit to simulated values."""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.likelihood.loglik import Likelihood
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.integrand.density import Density, LogDensity, sum_log_jacobians
from statnotes.numerics.quadrature.frame import Frame

# By the number of parameters:
KNOTS_PER_AXIS = frozendict({1: 11, 2: 5, 3: 3})
POLYNOMIAL_DEGREE = frozendict({1: 4, 2: 3, 3: 2})

KNOT_RADIUS = 5  # standard errors
MAX_BOUNDED_KNOT_RADIUS = 3  # on a log or logit scale
EXTRAPOLATION_STEP = 0.2  # of the difference that gives the gradient at the outermost knots


@dataclass(frozen=True)
class PolynomialPrior:
    """A log-density of u that is a polynomial in z = (u - center) / radius, for z in [-1, 1]^p."""

    space: Parameters
    center: Array  # (p, 1)
    radius: Array  # (p, 1)
    exponents: Array  # (monomials, p, 1)
    coefficients: Array  # (monomials,)

    def evaluate_log_density(self, theta: Array) -> Array:
        """The log-density of theta (p, N). Outside the cube, the density is a power of the parameter."""
        u = self.space.unconstrain(theta)
        z = (u - self.center) / self.radius
        clipped = np.clip(z, -1, 1)
        log_excess = np.where(self.space.is_bounded[:, None], z - clipped, np.arcsinh(z - clipped))
        inward = clipped - EXTRAPOLATION_STEP * np.sign(log_excess)
        value = self.coefficients @ _evaluate_monomials(clipped, self.exponents)
        inward_value = self.coefficients @ _evaluate_monomials(inward, self.exponents)
        gradient = (value - inward_value) / EXTRAPOLATION_STEP
        return value + gradient * np.abs(log_excess).max(axis=0) - sum_log_jacobians(self.space, theta)


def build_jeffreys_prior(likelihood: Likelihood) -> LogDensity:
    """Half the log-determinant of the expected information, at points theta (p, N)."""
    if likelihood.specification.information is not None:
        return partial(_compute_half_log_determinant, likelihood)
    # Simulated information is costly and noisy, so it is evaluated at a few knots only.
    return _fit_polynomial_prior(likelihood).evaluate_log_density


def _compute_half_log_determinant(likelihood: Likelihood, theta: Array) -> Array:
    I = likelihood.compute_fisher_information(theta, np.zeros(theta.shape[1], int))
    sign, log_determinant = np.linalg.slogdet(I)
    return np.where(sign > 0, log_determinant / 2, -np.inf)


def _fit_polynomial_prior(likelihood: Likelihood) -> PolynomialPrior:
    """A least-squares fit on a grid of knots that covers the bulk of the likelihood."""
    space = likelihood.space
    p = len(space)
    if p not in KNOTS_PER_AXIS:
        raise ValueError("Jeffreys' prior for more than three parameters needs the model's `information=`")
    frame = _locate_likelihood(likelihood)
    center = frame.center[:, None]
    max_radius = np.where(space.is_bounded, MAX_BOUNDED_KNOT_RADIUS, np.inf)
    radius = np.minimum(KNOT_RADIUS * np.linalg.norm(frame.basis, axis=1), max_radius)[:, None]

    knots = np.array(list(itertools.product(np.linspace(-1, 1, KNOTS_PER_AXIS[p]), repeat=p))).T
    u = center + radius * knots
    theta = space.constrain(u)
    log_priors = _compute_half_log_determinant(likelihood, theta) + sum_log_jacobians(space, theta)
    if not np.isfinite(log_priors).all():
        raise ValueError("the simulated information is singular; give the model `information=`")

    degree = POLYNOMIAL_DEGREE[p]
    all_exponents = itertools.product(range(degree + 1), repeat=p)
    exponents = np.array([powers for powers in all_exponents if sum(powers) <= degree])[:, :, None]
    coefficients = np.linalg.lstsq(_evaluate_monomials(knots, exponents).T, log_priors)[0]
    return PolynomialPrior(space, center, radius, exponents, coefficients)


def _locate_likelihood(likelihood: Likelihood) -> Frame:
    """The center and spread of the likelihood, with a penalty that keeps its maximum off the boundary."""
    space = likelihood.space

    def evaluate_penalized_loglik(u: Array) -> Array:
        loglik = likelihood.objective(u[:, :, None], FIRST_PROBLEM)[:, 0]
        return loglik - np.hypot(1, u[space.is_bounded]).sum(axis=0) / 2

    density = Density(
        evaluate_penalized_loglik, space, likelihood.candidates, likelihood.n, is_exact_zero=lambda u: True
    )
    return Frame.from_density(density)


def _evaluate_monomials(z: Array, exponents: Array) -> Array:
    """The monomials (count, N) at points z (p, N)."""
    return (z**exponents).prod(axis=1)
