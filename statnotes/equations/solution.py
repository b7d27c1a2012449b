"""The roots of estimating equations, and the sandwich at the first of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Parameters
from statnotes.core.status import NOT_REGULAR, combine_statuses
from statnotes.evaluation.row_requirements import RowRequirements
from statnotes.numerics.roots.linearization import Linearization

# Eigenvalues below these fractions of the largest eigenvalue of the unclustered sandwich are rounding error.
EIGENVALUE_RTOL = 1e-13
CLUSTERED_EIGENVALUE_RTOL = 1e-10  # larger, since the sums within clusters can cancel


@dataclass(frozen=True)
class EquationsSolution:
    """The outcome of the search. It stores the terms G, from which every later sandwich is computed."""

    space: Parameters
    data: Data
    is_used: Array  # a mask over the user's rows; those with a count of zero are not in `data`
    status: str
    roots: Array
    linearization: Linearization | None = None  # None if there is no sandwich
    G: Array | None = None  # (n, p), unweighted
    row_requirements: RowRequirements | None = None
    detail: str = ""  # appended to the warning

    def attach_linearization(
        self, linearization: Linearization, terms: Array, row_requirements: RowRequirements
    ) -> EquationsSolution:
        """A copy with a sandwich, if the unweighted `terms` (p, n) are enough to estimate a variance."""
        if self.data.observation_count <= len(terms) or not np.ptp(terms, axis=1).any():
            return self.set_not_regular_status()
        return replace(self, linearization=linearization, G=terms.T, row_requirements=row_requirements)

    def check_sandwich(self, cluster_labels: Array | None) -> None:
        """Raise ValueError if there is a sandwich, but the row dependence of g makes it invalid."""
        if self.linearization is not None and self.row_requirements is not None:
            self.row_requirements.check_sandwich(cluster_labels)

    def set_not_regular_status(self) -> EquationsSolution:
        """A copy with no sandwich."""
        return replace(self, status=str(combine_statuses([self.status, NOT_REGULAR])), linearization=None)

    def compute_principal_axes(self, cluster_labels: Array | None = None) -> Array:
        """The sandwich's principal axes, as columns one standard error long, in difference steps."""
        if self.linearization is None:
            return np.empty((len(self.space), 0))
        if cluster_labels is None:
            variances, directions = np.linalg.eigh(self._unclustered_sandwich)
            min_variance = EIGENVALUE_RTOL * variances[-1]
        else:
            variances, directions = np.linalg.eigh(self._compute_sandwich(cluster_labels))
            min_variance = CLUSTERED_EIGENVALUE_RTOL * np.linalg.eigvalsh(self._unclustered_sandwich)[-1]
        return (directions * np.sqrt(np.abs(variances)))[:, variances > min_variance]

    @cached_property
    def _unclustered_sandwich(self) -> Array:
        return self._compute_sandwich(None)

    def _compute_sandwich(self, cluster_labels: Array | None) -> Array:
        """A⁻¹ GᵀG A⁻ᵀ, in difference steps (chapter 15)."""
        assert self.linearization is not None and self.G is not None
        A = self.linearization.A
        G = self.data.sum_independent_units(self.G, 0, cluster_labels)
        # Each equation may have its own units, which would distort the choice of pivots.
        equation_scale = np.abs(A).max(axis=1)
        return formulas.sandwich(A / equation_scale[:, None], G / equation_scale)
