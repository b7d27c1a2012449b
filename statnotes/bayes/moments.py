"""Posterior expectations, with a check of the tails for infinite ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.progress import show_progress
from statnotes.numerics.integrand.density import PointFunction
from statnotes.numerics.integrand.tail_checks import detect_divergence

from .integration import Integral, draw_tail_check_points


@dataclass(frozen=True)
class Moments:
    """The moments of the parameters, and of functions g of points theta (p, N) on the declared scale."""

    integral: Integral

    @property
    def center(self) -> Array:
        """A point of high density, on the declared scale."""
        return self.integral.density.space.constrain(self.integral.center)

    @cached_property
    def mean(self) -> Array:
        # Centering avoids a loss of precision in a mean that is far from zero.
        center = self.center
        return center + self.compute_expectations(lambda theta: (theta.T - center).T)

    @cached_property
    def variance(self) -> Array:
        """The variances; infinite or NaN, like the mean, where that is not finite."""
        variance = np.abs(self.mean)
        finite_indices = np.flatnonzero(np.isfinite(variance))
        if finite_indices.size:
            variance[finite_indices] = self._compute_covariances(finite_indices, finite_indices)
        return variance

    def compute_covariance_matrix(self) -> Array:
        """The covariance matrix, with NaN in the row and column of a variance that is not finite."""
        cov = np.where(np.eye(len(self.variance)), self.variance, np.nan)
        finite_indices = np.flatnonzero(np.isfinite(self.variance))
        for j in finite_indices[:-1]:
            k = finite_indices[finite_indices > j]
            cov[j, k] = cov[k, j] = self._compute_covariances(np.array([j]), k)
        return cov

    @show_progress
    def compute_expectations(self, g: PointFunction) -> Array:
        """The mean of each component of g: infinite if one of its tails diverges, NaN if both do."""
        g_unconstrained = self._compose_with_constraint(g)
        means = self.integral.compute_means(g_unconstrained)
        divergence_signs = detect_divergence(self.integral.density, self._tail_check_points, g_unconstrained)
        infinite_parts = np.where(np.isinf(means), means, 0) + divergence_signs * np.inf
        return np.where(divergence_signs == 0, means, infinite_parts)

    @np.errstate(all="ignore")
    def estimate_standard_errors(self, g: PointFunction) -> Array:
        """The Monte Carlo standard errors of `compute_expectations(g)`; NaN where g has no variance."""
        g_unconstrained = self._compose_with_constraint(g)
        errors = self.integral.estimate_standard_errors(g_unconstrained)
        signs = detect_divergence(
            self.integral.density, self._tail_check_points, lambda u: g_unconstrained(u) ** 2
        )
        return np.where((signs == 0) | (errors == 0), errors, np.nan)

    @cached_property
    def _tail_check_points(self) -> Array:
        return draw_tail_check_points(self.integral)

    def _compose_with_constraint(self, g: PointFunction) -> PointFunction:
        space = self.integral.density.space
        return lambda u: g(space.constrain(u))

    def _compute_covariances(self, j: Array, k: Array) -> Array:
        """The covariances of the parameters j and k, whose indices broadcast."""
        mean = self.mean[:, None]
        return self.compute_expectations(lambda theta: (theta[j] - mean[j]) * (theta[k] - mean[k]))
