"""The factorized form of a least-squares problem."""

from dataclasses import dataclass
from typing import Any

from statnotes.core.arrays import Array


@dataclass(frozen=True)
class Problem:
    """Minimize ‖Z - Tβ‖ subject to Rβ = r, where T and Z are the whitened A and y, reduced by QR."""

    centered: Array  # A minus its column means
    first_factor_row: Array  # of the triangular factor of the whitened [1, centered]
    weights: Array | None  # None if the errors are correlated
    T: Array
    Z: Array
    R: Array
    r: Array
    pandas_index: Any

    def multiply_design(self, beta: Array, first_row_product: Array) -> Array:
        """A @ beta, given T[0] @ beta. This avoids the cancellation of large offsets in A."""
        product = self.centered @ beta
        product += (first_row_product - self.first_factor_row[1:] @ beta) / self.first_factor_row[0]
        return product
