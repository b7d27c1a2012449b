"""What a log-density and a set of estimating equations share: data, parameters, and terms for each row."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Parameters

from .row_dependence import RowDependence


class RowFunction(ABC):
    """A user's function bound to data. Its row dependence is measured on the first replicate."""

    role: str  # its name in error messages

    def __init__(self, space: Parameters, data: Data) -> None:
        self.space = space
        self.data = data
        self.error: Exception | None = None  # the last exception that a plain call turned into NaN
        self._dependence_by_point: dict[bytes | None, RowDependence] = {}

    @abstractmethod
    def evaluate_point(self, theta: Array, columns: list[Array]) -> Array:
        """The terms (n, ...) at one point, from one plain call."""

    @abstractmethod
    def evaluate_scores(self, theta: Array, columns: list[Array]) -> Array:
        """Each row's contribution (n, k) to the estimating equations, up to a factor for each of k."""

    @np.errstate(all="ignore")
    def measure_row_dependence(self, theta: Array | None = None) -> RowDependence:
        """The dependence at two points, since it may vanish at one. `theta`, if given, is the first."""
        key = None if theta is None else theta.tobytes()
        if key not in self._dependence_by_point:
            x = np.cos(1 + np.arange(len(self.space))) / 3  # not round numbers
            first = self.space.constrain(x) if theta is None else theta
            # Each coordinate of the second point has the opposite sign.
            second = self.space.constrain(np.copysign(x, -self.space.unconstrain(first)))
            evaluate_rows = partial(self._evaluate_rows, [first, second])
            self._dependence_by_point[key] = RowDependence(evaluate_rows, self.data.n)
        return self._dependence_by_point[key]

    def _evaluate_rows(self, points: list[Array], rows: Array) -> Array:
        columns = [column[rows] for column in self.data.get_columns()]
        return np.column_stack([self.evaluate_point(theta, columns) for theta in points])
