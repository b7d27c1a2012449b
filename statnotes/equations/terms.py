"""Evaluate a user's estimating function on data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Parameters
from statnotes.core.progress import count_evaluations
from statnotes.evaluation.row_function import RowFunction


class EquationTerms(RowFunction):
    """The terms (equation, observation) of the equations, as a function of an unconstrained point."""

    role = "g"

    def __init__(self, g: Callable, space: Parameters, data: Data) -> None:
        super().__init__(space, data)
        self.g = g
        self.columns = data.get_columns()

    def __call__(self, x: Array) -> Array:
        """The terms, each multiplied by the count of its observation."""
        G = self.evaluate_unweighted_terms(x)
        counts = self.data.weights
        if counts is None:
            return G
        # The solver recognizes an equation without data by its equal terms, so they must stay equal.
        return G * np.where(np.ptp(G, axis=1)[:, None] > 0, counts, counts.mean())

    def evaluate_unweighted_terms(self, x: Array) -> Array:
        return self._call_estimating_function(self.columns, self.space.to_kwargs(self.space.constrain(x)))

    def evaluate_point(self, theta: Array, columns: list[Array]) -> Array:
        return self._call_estimating_function(columns, self.space.to_kwargs(theta)).T

    def evaluate_scores(self, theta: Array, columns: list[Array]) -> Array:
        """The terms, with 0 for an equation that has no data."""
        G = self.evaluate_point(theta, columns)
        return np.where(np.ptp(G, axis=0) > 0, G, 0)

    def _call_estimating_function(self, columns: Sequence[Array], parameters: dict[str, Any]) -> Array:
        n = len(columns[0])
        p = len(self.space)
        count_evaluations(1)
        try:
            G = self.g(*columns, **parameters)
        except (ArithmeticError, ValueError) as error:  # such as math.log(-1), at an infeasible point
            self.error = error
            return np.full((p, n), np.nan)
        if isinstance(G, list | tuple) and len(G) == p and any(np.shape(column) == (n,) for column in G):
            return np.array(np.broadcast_arrays(*G), dtype=float)
        G = np.asarray(G, dtype=float)
        if G.shape != (n, p) and (p > 1 or G.shape != (n,)):
            raise ValueError(
                f"g must return a row for each of the {n} observations and a column for each of the "
                f"{p} parameter(s), got shape {G.shape}"
            )
        return np.array(G.reshape(n, p).T, order="C")
