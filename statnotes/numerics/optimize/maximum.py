"""The records of a search: where a solver stopped, and what kind of maximum that is."""

from dataclasses import dataclass

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import MULTIPLE_MAXIMA, NOT_CONVERGED, OK
from statnotes.numerics.batch import Batch
from statnotes.numerics.iteration import StopReason

MIN_OTHER_MAXIMA = 4  # A problem stores this many other maxima, or as many as it has coordinates.


@dataclass
class Iterate(Batch):
    """Where each search stopped. At a regular maximum, basis @ basis.T inverts the negative Hessian."""

    x: Array
    value: Array
    basis: Array
    stop_reason: Array

    @classmethod
    def from_converged(cls, x: Array, value: Array, basis: Array) -> Iterate:
        return Iterate(x, value, basis, np.full(len(value), StopReason.CONVERGED))

    @property
    def converged(self) -> Array:
        return self.stop_reason == StopReason.CONVERGED


@dataclass
class Maximum(Iterate):
    """A classified result. Its x is always a finite point, even if the supremum is at infinity."""

    status: Array
    estimate: Array  # unconstrained: infinite at a boundary, NaN where the objective determines no value
    is_open: Array  # (p, 2, B): each coordinate's profile never falls, to the left or to the right
    has_kink: Array  # Newton's method alone is unreliable nearby.
    at_support_edge: Array  # The maximum is at the edge of the region where the objective is finite.
    is_concave: Array  # The objective declared that it is, so there is no other local maximum.
    other_x: Array  # (p, K, B): other local maxima, or other points on the ridge; padded with NaN
    other_values: Array  # (K, B)

    @classmethod
    def from_iterate(cls, iterate: Iterate, is_regular: Array) -> Maximum:
        """With the status "ok" where `is_regular`, and otherwise "not_converged". The arrays are copies."""
        p, problem_count = iterate.x.shape
        other_count = max(MIN_OTHER_MAXIMA, p)
        return cls(
            x=iterate.x.copy(),
            value=iterate.value.copy(),
            basis=iterate.basis.copy(),
            stop_reason=iterate.stop_reason.copy(),
            status=np.where(is_regular, OK, NOT_CONVERGED).astype("U15"),
            estimate=np.where(is_regular, iterate.x, np.nan),
            is_open=np.zeros((p, 2, problem_count), bool),
            has_kink=np.zeros(problem_count, bool),
            at_support_edge=np.zeros(problem_count, bool),
            is_concave=np.zeros(problem_count, bool),
            other_x=np.full((p, other_count, problem_count), np.nan),
            other_values=np.full((other_count, problem_count), -np.inf),
        )

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.x, self.value, self.basis, self.stop_reason)

    @property
    def is_regular(self) -> Array:
        """Whether x is a regular maximum, though others may tie with it."""
        return (self.status == OK) | (self.status == MULTIPLE_MAXIMA)

    @property
    def has_other_maxima(self) -> bool:
        """Whether the search met more than one local maximum in any problem."""
        return bool((self.other_values > -np.inf).any())
