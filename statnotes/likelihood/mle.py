"""A likelihood with its maximum: the normal approximation, and the fit under a null hypothesis.

The solver returns, with the maximum, a *basis*: a square matrix B with B'jB = Id, where j is the observed
information. So j^-1 = BB', and each column of B is a step of one standard error. Variances are computed in
the coordinates z of theta = theta hat + Bz, where units and offsets cause no loss of precision.
`Wald.apply_delta_method` transforms them back: a variance Sigma of z is a variance B Sigma B' of theta.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Parameters
from statnotes.core.status import NOT_IDENTIFIED, NOT_REGULAR
from statnotes.evaluation.row_requirements import RowRequirements
from statnotes.evaluation.targets import Target
from statnotes.numerics.continuity import Limit, find_limit
from statnotes.numerics.derivatives import differentiate_terms
from statnotes.numerics.diagnosis.diagnostics import has_unbounded_slope
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.search.optimum import Optimum
from statnotes.numerics.search.restriction import locate_null, rank_dependent_coordinates, restrict_optimum
from statnotes.wald import Wald, find_null_directions

from .loglik import Likelihood

MAX_BLOCK_ELEMENTS = 10**6  # the size of the arrays in one block of a computation over many replicates
FINGERPRINT_SIZE = 3  # replicates that are evaluated again to detect a changed log-density
FINGERPRINT_RTOL = 1e-11  # the relative difference that batching the same calls differently can cause
MAX_LOGLIK_DROP = 100  # A larger drop from the maximum gives a p-value of 0, whatever lies beyond it.
PATH_FRACTIONS = np.linspace(0, 1, 33) ** 4  # of the distance from a null to the estimate; dense at the null


@dataclass(frozen=True)
class MLE:
    """The maximum likelihood estimates of a batch of B problems. A single fit has B = 1."""

    likelihood: Likelihood
    optimum: Optimum
    fingerprint: Array  # the log-likelihood of a few problems at the time of the fit
    Sigma: Array | None = None  # (B, q, q): for a robust fit, the sandwich in the coordinates z

    @classmethod
    def from_optimum(cls, likelihood: Likelihood, optimum: Optimum) -> MLE:
        return cls(likelihood, optimum, _compute_fingerprint(optimum))

    @property
    def space(self) -> Parameters:
        """All p parameters. The q that a restriction leaves free are `objective.space`."""
        return self.likelihood.space

    @property
    def data(self) -> Data:
        return self.likelihood.data

    @property
    def objective(self) -> Objective:
        return self.optimum.objective

    @property
    def best(self) -> Maximum:
        return self.optimum.best

    @property
    def batch_indices(self) -> Array:
        return self.optimum.batch_indices

    @property
    def theta(self) -> Array:
        """The estimate (p, B), with NaN where a parameter has none."""
        return self.optimum.theta

    @property
    def finite_theta(self) -> Array:
        """The parameters (p, B) at which the search ended, even if the supremum is at infinity."""
        return self.optimum.finite_theta

    @property
    def x(self) -> Array:
        """The free coordinates (q, B) of `finite_theta`, on the unconstrained scale."""
        return self.optimum.best.x

    @property
    def basis(self) -> Array:
        return self.optimum.best.basis

    @property
    def loglik(self) -> Array:
        return self.optimum.best.value

    @property
    def status(self) -> Array:
        return self.optimum.best.status

    @property
    def is_regular(self) -> Array:
        return self.optimum.best.is_regular

    @property
    def at_support_edge(self) -> Array:
        return self.optimum.best.at_support_edge

    @cached_property
    def is_calibrated(self) -> Array:
        """Whether the likelihood ratio is asymptotically chi-square, as far as the maximum's shape shows.

        It is at a kink, as for the Laplace location. It is not at a jump, a cusp or an edge of the support.
        """
        is_calibrated = ~self.at_support_edge
        tested = np.flatnonzero(is_calibrated & (self.status == NOT_REGULAR))
        if tested.size:
            scale = self.optimum.scale[:, tested]
            is_calibrated[tested] = ~has_unbounded_slope(self.objective, self.x[:, tested], tested, scale)
        return is_calibrated

    @property
    def free_parameter_count(self) -> int:
        return len(self.x)

    @property
    def is_restricted(self) -> bool:
        return self.optimum.lift is not None

    @property
    def is_robust(self) -> bool:
        return self.Sigma is not None

    @property
    def has_basis(self) -> Array:
        """Whether each problem has a usable basis. On a ridge it spans the identified directions."""
        return self.is_regular | (self.status == NOT_IDENTIFIED)

    @cached_property
    def wald(self) -> Wald:
        """The normal approximation. In the coordinates z, j is the identity and so is its inverse."""
        optimum = self.optimum
        on_ridge = self.status == NOT_IDENTIFIED

        def compute_theta(points: Array) -> Array:
            return optimum.objective.theta(points, optimum.batch_indices)

        def is_estimable(target: Target) -> Array:
            has_estimate = np.isfinite(target.evaluate(optimum.theta))
            return np.where(on_ridge, optimum.is_identified(target), has_estimate)

        basis = np.where(self.has_basis, self.basis, np.nan)
        Sigma = np.eye(self.free_parameter_count) if self.Sigma is None else self.Sigma
        return Wald(
            parameters=self.space,
            estimate=self.theta,
            free_parameters=self.objective.space,
            to_theta=compute_theta,
            x=self.x,
            basis=basis,
            Sigma=Sigma,
            is_estimable=is_estimable if on_ridge.any() else None,
            null_directions=find_null_directions(Sigma) if self.is_robust else None,
        )

    def check_logpdf_unchanged(self) -> None:
        """Raise ValueError if the log-density no longer returns the values that it did during the fit."""
        current = _compute_fingerprint(self.optimum)
        atol = FINGERPRINT_RTOL * self.likelihood.n
        if not np.allclose(current, self.fingerprint, rtol=FINGERPRINT_RTOL, atol=atol):
            raise ValueError(
                "the log-density has changed since this fit was made. It probably reads a variable that has "
                "a new value, such as that of a loop: pass it as data or as a default argument, and fit again"
            )

    def check_target_rank(self, target: Target) -> None:
        """Raise ValueError if the entries of `target` are redundant, or involve no free parameter."""
        rank_dependent_coordinates(self.optimum, target)

    @cached_property
    def row_requirements(self) -> RowRequirements:
        """The checks of the log-density's row dependence, at the first problem's estimate."""
        return RowRequirements(self.likelihood.terms, self.finite_theta[:, 0])

    def compute_scores(self, batch_indices: Array) -> Array:
        """Each observation's score in the coordinates z, B'U_i, with shape (problem, n, q)."""
        objective = self.objective
        replicate_indices = objective.replicate_indices[batch_indices]

        def evaluate_terms(points: Array) -> Array:
            return self.likelihood.terms.evaluate(objective.theta(points, batch_indices), replicate_indices)

        x = self.x[:, batch_indices]
        return differentiate_terms(evaluate_terms, objective, x, self.basis[..., batch_indices])

    def estimate_standard_error(self, target: Target) -> Array:
        """The delta method's standard error (B,) of a scalar target."""
        _, cov = self.wald.apply_delta_method(target)
        return np.sqrt(cov[:, 0, 0])

    def restrict(self, target: Target, values: Array, batch_indices: Array) -> MLE:
        """The MLE subject to target = `values` (r, B), with one problem for each of `batch_indices`."""
        likelihood = self.likelihood
        optimum = self.optimum
        theta, direction, at_domain_end = locate_null(optimum, target, values, batch_indices)
        limit = self._find_null_limit(values, batch_indices, theta, direction, at_domain_end)
        if limit:
            likelihood = likelihood.apply_limit(limit)
            optimum = replace(optimum, objective=self.objective.replace_function(likelihood.objective))
        restricted = restrict_optimum(optimum, target, values, batch_indices)

        # A value of -inf rejects the null with certainty, so it must not be a failure of the formula.
        loglik = restricted.best.value
        for index in np.flatnonzero(np.isneginf(loglik) & np.isfinite(theta).all(axis=0)):
            if not self._has_zero_likelihood(theta[:, index], batch_indices[index]):
                loglik[index] = np.nan
        return MLE.from_optimum(likelihood, restricted)

    def _find_null_limit(
        self, values: Array, batch_indices: Array, theta: Array, direction: Array, at_domain_end: Array
    ) -> Limit | None:
        """The extrapolation for the first null at which the formula is indeterminate, such as 0/0."""
        replicate_indices = self.objective.replicate_indices[batch_indices]
        _, distinct_indices = np.unique(values, axis=1, return_index=True)
        n = self.likelihood.n
        for index in distinct_indices:
            loglik = partial(self._evaluate_loglik, replicate_index=replicate_indices[index])
            if limit := find_limit(loglik, theta[:, index], direction[:, index], at_domain_end[index], n):
                return limit
        return None

    def _has_zero_likelihood(self, theta: Array, batch_index: int) -> bool:
        """Whether the likelihood at `theta` is exactly 0, or becomes negligible on the line to `theta`."""
        replicate_index = self.objective.replicate_indices[batch_index]
        if self.likelihood.terms.is_exact_zero(theta, replicate_index):
            return True
        estimate = self.finite_theta[:, batch_index, None]
        path = theta[:, None] + (estimate - theta[:, None]) * PATH_FRACTIONS
        loglik = self._evaluate_loglik(path, replicate_index)
        return bool((np.isfinite(loglik) & (loglik < self.loglik[batch_index] - MAX_LOGLIK_DROP)).any())

    def _evaluate_loglik(self, theta: Array, replicate_index: int) -> Array:
        """One replicate's log-likelihood at each column of `theta` (p, m)."""
        return self.objective.function(theta[..., None], np.array([replicate_index]))[:, 0]


def _compute_fingerprint(optimum: Optimum) -> Array:
    stride = 1 + len(optimum.batch_indices) // FINGERPRINT_SIZE
    batch_indices = optimum.batch_indices[::stride]
    return optimum.objective.evaluate(optimum.best.x[:, batch_indices], batch_indices)
