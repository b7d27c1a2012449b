"""A null hypothesis, its restricted fit, and the score and information at that fit. See chapter 11.

As in the book, "hat" marks the unrestricted fit and "tilde" the restricted one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NOT_CONVERGED
from statnotes.evaluation.targets import Target
from statnotes.numerics.basis import move_batch_first
from statnotes.numerics.derivatives import compute_derivatives, differentiate_along_basis
from statnotes.numerics.differences import DIFFERENCE_STEP
from statnotes.numerics.matrices import solve
from statnotes.numerics.search.redundancy import remove_redundant_restrictions

from .mle import MLE


class NullDerivatives(NamedTuple):
    """The derivatives at the restricted fit, with the parameters measured in finite-difference steps."""

    steps: Array  # (q, q, B): the matrix D, with a step in each column
    U: Array  # (B, q): the score, D'U; NaN unless the restricted fit is regular
    j: Array  # (B, q, q): the observed information, D'jD


@dataclass(frozen=True)
class Hypothesis:
    """A batch of B null hypotheses, each of which fixes the target psi(theta) at a column of `values`."""

    full: MLE  # theta hat
    target: Target
    values: Array  # (r, B)
    batch_indices: Array  # (B,): the problem of `full` on which each hypothesis is tested
    use_expected_information: bool = False  # in the score statistic; otherwise observed information

    @staticmethod
    def from_null(mle: MLE, null: Any, *, use_expected_information: bool = False) -> Hypothesis:
        """From a user's dict of values or function that is 0 under the null, for every problem of `mle`."""
        target, values = mle.wald.read_null(null)
        target = remove_redundant_restrictions(mle.optimum, target)
        values = values[: target.size]  # A function's values are all 0.
        return Hypothesis(mle, target, values, mle.batch_indices, use_expected_information)

    @cached_property
    def restricted(self) -> MLE:
        """The restricted fit, theta tilde."""
        return self.full.restrict(self.target, self.values, self.batch_indices)

    def with_restricted(self, restricted: MLE) -> Hypothesis:
        """The same hypothesis with another restricted fit, such as a local maximum."""
        H0 = replace(self)
        vars(H0)["restricted"] = restricted  # where `cached_property` stores it
        return H0

    @property
    def df(self) -> int:
        """The number of restrictions, r."""
        return self.target.size

    @property
    def fixed_indices(self) -> list[int] | None:
        """The free coordinates that the null fixes, or None if it is given by a function."""
        return self.target.get_coordinates(self.full.objective.space)

    @property
    def is_on_boundary(self) -> bool:
        """Whether the null fixes a parameter at an end of its domain."""
        fixed = self.fixed_indices
        if not fixed:
            return False
        space = self.full.objective.space
        values = self.values[:, 0]
        return bool(((values == space.low[fixed]) | (values == space.high[fixed])).any())

    @property
    def is_identified(self) -> Array:
        """Whether the data identify the whole target, for each problem of `full`."""
        return self.full.optimum.is_identified(self.target).all(axis=0)

    @property
    def psi_hat(self) -> Array:
        """The estimate of a scalar target."""
        return self.full.optimum.evaluate_target(self.target)[0, self.batch_indices]

    @property
    def loglik_hat(self) -> Array:
        """l(theta hat), or NaN if the search failed or the likelihood is unbounded."""
        full = self.full
        is_known = np.isfinite(full.loglik) & (full.status != NOT_CONVERGED)
        return np.where(is_known, full.loglik, np.nan)[self.batch_indices]

    @property
    def loglik_tilde(self) -> Array:
        """l(theta tilde): NaN if the search failed, and -inf if the data are impossible under the null."""
        restricted = self.restricted
        has_failed = (restricted.status == NOT_CONVERGED) & np.isfinite(restricted.loglik)
        return np.where(has_failed, np.nan, restricted.loglik)

    @cached_property
    def x_tilde(self) -> Array:
        """The restricted fit (q, B), in the unconstrained coordinates of the full fit."""
        restricted = self.restricted
        lift = restricted.optimum.lift
        assert lift is not None
        return lift(restricted.x[:, None], restricted.batch_indices)[:, 0]

    def check_target_rank(self) -> None:
        """Raise ValueError if a null that is given by a function has dependent restrictions."""
        if self.fixed_indices is None:
            self.full.check_target_rank(self.target)

    def check_null_is_feasible(self) -> None:
        """Raise ValueError if no restricted fit has a positive likelihood."""
        if not (self.restricted.loglik > -np.inf).any():
            raise ValueError(
                "no parameter value was found that satisfies the null and makes the data possible"
            )

    def compute_derivatives(self) -> NullDerivatives:
        """The score and the observed information of the full model, at the restricted fit."""
        # The restricted fit may have replaced an indeterminate formula by its limit.
        objective = self.full.objective.replace_function(self.restricted.objective)
        steps, U, j = compute_derivatives(objective, self.x_tilde, self.batch_indices)
        U = np.where(self.restricted.is_regular, U, np.nan)
        return NullDerivatives(steps, U.T, move_batch_first(j))

    def compute_expected_information(self, derivatives: NullDerivatives) -> Array:
        """D'ID: the Fisher information I at the restricted fit, in the steps D of `derivatives`."""
        I = np.full(derivatives.j.shape, np.nan)
        has_score = np.isfinite(derivatives.U.sum(axis=1))
        if not has_score.any():
            return I
        objective = self.full.objective
        x = self.x_tilde[:, has_score]
        batch_indices = self.batch_indices[has_score]

        def compute_theta(points: Array) -> Array:
            return objective.theta(points, batch_indices)

        # The model's information is on the declared scale, so the steps must be too.
        basis = derivatives.steps[..., has_score] / DIFFERENCE_STEP
        D = (
            move_batch_first(differentiate_along_basis(compute_theta, objective.space, x, basis))
            * DIFFERENCE_STEP
        )
        theta_tilde = compute_theta(x[:, None])[:, 0]
        replicate_indices = objective.replicate_indices[batch_indices]
        information = self.restricted.likelihood.compute_fisher_information(theta_tilde, replicate_indices)
        I[has_score] = D.mT @ information @ D
        return I

    def compute_multipliers(self) -> Array:
        """The Lagrange multipliers lambda (B, r), which solve U = H' lambda at the restricted fit."""
        steps, U, _ = self.compute_derivatives()
        jacobian = self.full.optimum.differentiate_target(self.target, self.x_tilde, steps / DIFFERENCE_STEP)
        H = move_batch_first(jacobian * DIFFERENCE_STEP)
        # Scale each restriction, so that its units do not affect the conditioning of HH'.
        scale = np.abs(H).max(axis=2, keepdims=True)
        H = H / scale
        return (solve(H @ H.mT, H @ U[..., None]) / scale)[..., 0]
