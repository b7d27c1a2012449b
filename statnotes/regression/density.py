"""Calls of a model's functions with a different value of a parameter for each row."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.evaluation.evaluator import BatchEvaluator, BatchMode
from statnotes.evaluation.exact_zero import recompute_nan_terms
from statnotes.evaluation.spot_checks import NO_CHECKS, REORDERING_RTOL, ROW_CHECKS, SpotCheck
from statnotes.likelihood.specification import Specification


class RowwiseFunction:
    """A function of data and parameters, such as the log-density, whose `varying` parameters differ by row.

    Columns have shape (B or 1, n, ...). A scalar parameter broadcasts to (m, B, n), for m points and B
    replicates, and a vector parameter has a further leading axis. The values have shape (m, B, n).
    """

    def __init__(self, function: Callable, specification: Specification, varying: Sequence[str]) -> None:
        self.function = function
        self.varying = varying
        has_vectors = not specification.space.is_scalar.all()
        modes = [BatchMode.ROWS] if has_vectors else [BatchMode.REPLICATES, BatchMode.ROWS]
        self.evaluator = BatchEvaluator(modes, NO_CHECKS if specification.broadcasts else ROW_CHECKS)

    def __call__(self, columns: Sequence[Array], parameters: dict[str, Array]) -> Array:
        call = _RowwiseCall(self, columns, parameters)
        return self.evaluator.evaluate(
            call.evaluate_batched_mode,
            call.evaluate_plain_mode,
            call.check_row,
            call.row_count,
            call.is_conclusive,
        )


class _RowwiseCall:
    """One call of a `RowwiseFunction`, as the callbacks that the batch evaluator needs.

    The evaluator's spot checks apply to rows of the last point and replicate.
    """

    def __init__(
        self, owner: RowwiseFunction, columns: Sequence[Array], parameters: dict[str, Array]
    ) -> None:
        self.owner = owner
        self.columns = columns
        self.parameters = parameters
        parameter_shapes = [value.shape[-3:] for value in parameters.values()]
        self.shape = np.broadcast_shapes(columns[0].shape[:2], *parameter_shapes)
        self.row_count = self.shape[2]

    def evaluate_batched_mode(self, mode: BatchMode) -> Array:
        if mode is BatchMode.REPLICATES:
            data = [column[0] if len(column) == 1 else column for column in self.columns]
            values = self._call_function(data, self.parameters)
            return values if values.shape == self.shape else np.broadcast_to(values, self.shape)
        values = np.empty(self.shape)
        for m, b in np.ndindex(self.shape[:2]):
            values[m, b] = self._call_function(*self._select_arguments(m, b)).reshape(self.row_count)
        return values

    def evaluate_plain_mode(self) -> Array:
        """Call the function once for each row, with that row's data alone."""
        values = np.empty(self.shape)
        for m, b in np.ndindex(self.shape[:2]):
            data, point = self._select_arguments(m, b)
            for row in range(self.row_count):
                row_data = [column[row : row + 1] for column in data]
                values[m, b, row] = self._call_with_scalars(row_data, point, row).item()
        if not self.owner.evaluator.verify_plain_values(
            values, self.check_row, self.row_count, self.is_conclusive
        ):
            raise ValueError(
                "regression needs each term of the log-density to depend on its own row only, but this "
                "one uses other rows, or an array that is not among its arguments: pass that as data"
            )
        return values

    def check_row(self, values: Array, row: int) -> SpotCheck:
        data, point = self._last_arguments
        plain = self._call_with_scalars(data, point, row)[row]
        return SpotCheck(values[-1, -1, row], plain, REORDERING_RTOL * (1 + abs(plain)), nonfinite_equal=True)

    def is_conclusive(self, values: Array) -> bool:
        """Whether the checked values could reveal a function that mixes rows or points."""
        _, point = self._last_arguments
        differs_by_row = all(np.ptp(point[name]) > 0 for name in self.owner.varying)
        return bool(differs_by_row and len(values) > 1 and np.isfinite(values[-1, -1]).all())

    @cached_property
    def _last_arguments(self) -> tuple[list[Array], dict[str, Any]]:
        return self._select_arguments(-1, -1)

    def _select_arguments(self, m: int, b: int) -> tuple[list[Array], dict[str, Any]]:
        """Return the columns of replicate b, and the parameters at point m, by row only if they vary."""
        point = {}
        for name, value in self.parameters.items():
            by_row = np.broadcast_to(value, value.shape[:-3] + self.shape)[..., m, b, :]
            point[name] = by_row.copy() if name in self.owner.varying else by_row[..., 0].copy()[()]
        return [column[b % len(column)] for column in self.columns], point

    def _call_function(self, data: list[Array], parameters: dict[str, Any]) -> Array:
        function = self.owner.function
        values = np.asarray(function(*data, **parameters), dtype=float)
        return recompute_nan_terms(function, data, parameters, values) if np.isnan(values.min()) else values

    def _call_with_scalars(self, data: list[Array], point: dict[str, Any], row: int) -> Array:
        """Call the function as its author would, with the parameters of `row` for every row of `data`."""
        row_count = len(data[0])
        try:
            values = self._call_function(
                data, point | {name: point[name][row] for name in self.owner.varying}
            )
        except ArithmeticError, ValueError:  # such as math.log(-1), at an impossible point
            return np.full(row_count, np.nan)
        if values.size == 1 and not np.isfinite(values):
            return np.full(row_count, values.item())
        if values.size != row_count:
            raise ValueError("the log-density must return one value per observation: leave out any sum")
        return values.ravel()
