"""A user's function of data and parameters, with one term for each row, at many points and replicates."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.data import Data, take_replicates
from statnotes.core.domains import Parameters
from statnotes.core.progress import count_evaluations

from .evaluator import BatchEvaluator, BatchMode
from .exact_zero import recompute_nan_terms
from .row_function import RowFunction
from .spot_checks import LARGE_SAMPLE_CHECKS, NO_CHECKS, SAMPLE_CHECKS, SpotCheck

BLOCK_SIZE = 15_000  # float64 values per call, so that the temporaries stay in the processor's cache
ROW_SPLIT_THRESHOLD = BLOCK_SIZE // 4  # A sample with more rows is evaluated in blocks of rows,
SPLIT_POINT_COUNT = 16  # at this many points per call.
LARGE_SAMPLE_THRESHOLD = 4 * BLOCK_SIZE  # With more rows, a plain call is too costly to repeat often.
MAX_FLOAT32_ROWS = 1000  # Single precision cannot resolve a longer sum.
SCORE_STEP = 1e-3  # relative, on the unconstrained scale
SUMMATION_RTOL = 1e-12  # Two orders of summation agree to this fraction of the terms' total magnitude.

# Fragments of NumPy's messages for a float array that is used as an index or as a mask.
_FLOAT_DATA_MESSAGES = (
    "indices must be",
    "used as indices",
    "valid indices",
    "ufunc 'invert'",
    "ufunc 'bitwise",
)
_FLOAT32_ONES = np.ones(BLOCK_SIZE, np.float32)
_FLOAT64_ONES = np.ones(BLOCK_SIZE)


class Terms(RowFunction):
    """The terms of `function(*columns, **parameters)`, one for each row of `data`.

    Called on points theta (p, m, B) and the replicate index of each of the B columns, it returns the weighted
    sums (m, B). A sum that is NaN or +inf becomes -inf, so that a search avoids it; `evaluate` keeps it.
    """

    role = "the log-density"

    def __init__(self, function: Callable, space: Parameters, data: Data) -> None:
        super().__init__(space, data)
        self.function = function
        self.replicate_count = data.replicate_count
        self.n = data.n
        self.evaluator = self._make_evaluator()

    def __call__(self, theta: Array, replicate_indices: Array) -> Array:
        total = self.evaluate(theta, replicate_indices, summed=True)
        total[~(total < np.inf)] = -np.inf
        return total

    def evaluate(self, theta: Array, replicate_indices: Array, summed: bool = False) -> Array:
        """The unweighted terms (m, B, n), or with `summed` their weighted sums (m, B)."""
        shape = theta.shape[1:] if summed else (*theta.shape[1:], self.n)
        if 0 in shape:
            return np.zeros(shape)
        point_count = shape[0] * shape[1]
        count_evaluations(point_count)
        return self.evaluator.evaluate(
            lambda mode: self._call_batched(mode, theta, replicate_indices, shape),
            lambda: self._call_plain(theta, replicate_indices, shape),
            lambda values, index: self._check_point(theta, replicate_indices, values, index),
            point_count,
        )

    def evaluate_point(self, theta: Array, columns: list[Array]) -> Array:
        """The terms (n) at one point, from one plain call."""
        n = len(columns[0])
        try:
            terms = np.asarray(self.function(*columns, **self.space.to_kwargs(theta)), dtype=float)
        except (ArithmeticError, ValueError) as error:  # such as math.log(-1), at an impossible point
            self.error = error
            return np.full(n, np.nan)
        except (IndexError, TypeError) as error:
            _add_data_type_note(error)
            raise
        if terms.size == n:
            terms = terms.reshape(n)
            if np.isnan(terms.min()):
                return self._replace_nan_terms(terms, columns, self.space.to_kwargs(theta))
            return terms
        if terms.size == 1 and not np.isfinite(terms):
            return np.full(n, terms.item())
        actual = "one number: leave out the sum" if terms.size == 1 else f"an array of shape {terms.shape}"
        raise ValueError(
            f"the log-density must return one value per observation, {n} in all, but it returned {actual}"
        )

    @cached_property
    def float32_terms(self) -> Terms | None:
        """The same sums in single precision, whose logarithms are much faster, for the first iterations."""
        if self.evaluator.mode is not BatchMode.REPLICATES or self.n > MAX_FLOAT32_ROWS:
            return None
        columns = tuple(column.astype(np.float32) for column in self.data.columns)
        return Float32Terms(self.function, self.space, replace(self.data, columns=columns))

    @np.errstate(all="ignore")
    def evaluate_scores(self, theta: Array, columns: list[Array]) -> Array:
        """The change (n, 1) in each term over a short step from theta, in a direction that is not an axis."""
        x = self.space.unconstrain(theta)
        step = SCORE_STEP * np.cos(1 + np.arange(len(x))) * np.maximum(np.abs(x), SCORE_STEP)
        moved = self.evaluate_point(self.space.constrain(x + step), columns)
        return (moved - self.evaluate_point(theta, columns))[:, None]

    def is_exact_zero(self, theta: Array, replicate: int) -> bool:
        """Whether a term is -inf at theta because the density is zero, and not through overflow."""
        terms = self.evaluate_point(theta, self.data.get_columns(replicate))
        return bool(np.isneginf(terms).any()) and not self.detect_overflow(theta, replicate)

    def detect_overflow(self, theta: Array, replicate: int) -> bool:
        """Whether any operation in the function overflows at theta."""
        with np.errstate(over="raise"), scipy.special.errstate(overflow="raise"):
            try:
                self.function(*self.data.get_columns(replicate), **self.space.to_kwargs(theta))
            except FloatingPointError, OverflowError, scipy.special.SpecialFunctionError:
                return True
            except ArithmeticError, ValueError:
                pass
        return False

    def _make_evaluator(self) -> BatchEvaluator:
        modes = [BatchMode.REPLICATES, BatchMode.POINTS] if self.space.is_scalar.all() else []
        schedule = LARGE_SAMPLE_CHECKS if self.n > LARGE_SAMPLE_THRESHOLD else SAMPLE_CHECKS
        return BatchEvaluator(modes, schedule)

    @cached_property
    def _has_integer_data(self) -> bool:
        """Only a column that holds integers is likely to give an exact zero, as y or n - y does."""
        return any((column == np.round(column)).any() for column in self.data.columns)

    def _replace_nan_terms(self, terms: Array, columns: list[Array], kwargs: dict[str, Any]) -> Array:
        """Recompute the NaN terms with 0 log 0 = 0."""
        return recompute_nan_terms(self.function, columns, kwargs, terms) if self._has_integer_data else terms

    def _get_weights(self, replicate_indices: Array | int) -> Array | None:
        return None if self.data.weights is None else take_replicates(self.data.weights, replicate_indices)

    def _choose_steps(self, mode: BatchMode, theta: Array) -> tuple[int, int, int]:
        """How many points, replicates and rows one call covers."""
        point_count = theta.shape[1]
        is_widest = mode is BatchMode.REPLICATES
        if is_widest and self.n > ROW_SPLIT_THRESHOLD:
            point_step = min(point_count, SPLIT_POINT_COUNT)
            return point_step, 1, BLOCK_SIZE // point_step
        point_step = min(point_count, max(1, BLOCK_SIZE // self.n))
        if not is_widest and self.replicate_count > 1:
            return point_step, 1, self.n
        value_count = BLOCK_SIZE * _FLOAT64_ONES.itemsize // theta.itemsize
        return point_step, max(1, value_count // (point_step * self.n)), self.n

    def _call_batched(self, mode: BatchMode, theta: Array, replicate_indices: Array, shape: tuple) -> Array:
        values = np.zeros(shape)
        point_step, replicate_step, row_step = self._choose_steps(mode, theta)
        for b in range(0, shape[1], replicate_step):
            batch = slice(b, b + replicate_step)
            replicates = replicate_indices[batch] if replicate_step > 1 else replicate_indices[b]
            columns = self.data.get_columns(replicates)
            weights = self._get_weights(replicates)
            for m in range(0, shape[0], point_step):
                points = slice(m, m + point_step)
                block = theta[:, points, batch, None]
                kwargs = self.space.to_kwargs(block.copy())
                sums = []
                for i in range(0, self.n, row_step):
                    rows = slice(i, i + row_step)
                    block_columns = [column[rows] for column in columns] if row_step < self.n else columns
                    block_weights = None if weights is None else weights[..., rows]
                    terms = self.function(*block_columns, **kwargs)
                    if terms.shape != (*block.shape[1:3], min(row_step, self.n - i)):
                        raise ValueError(f"the function does not broadcast: it returned shape {terms.shape}")
                    total = sum_weighted_terms(terms, block_weights)
                    if np.isnan(total).any():
                        terms = self._replace_nan_terms(terms, block_columns, kwargs)
                        total = sum_weighted_terms(terms, block_weights)
                    if values.ndim == 3:
                        values[points, batch, rows] = terms
                    sums.append(total)
                if values.ndim == 2:
                    values[points, batch] = np.stack(sums, axis=-1).sum(axis=-1) if len(sums) > 1 else sums[0]
        return values

    def _call_plain(self, theta: Array, replicate_indices: Array, shape: tuple) -> Array:
        values = np.zeros(shape)
        for b, replicate in enumerate(replicate_indices.tolist()):
            columns = self.data.get_columns(replicate)
            weights = self._get_weights(replicate)
            for m, point in enumerate(theta[..., b].T.copy()):
                terms = self.evaluate_point(point, columns)
                values[m, b] = sum_weighted_terms(terms, weights) if values.ndim == 2 else terms
        return values

    def _check_point(self, theta: Array, replicate_indices: Array, values: Array, index: int) -> SpotCheck:
        m, b = divmod(index, values.shape[1])
        terms = self.evaluate_point(theta[:, m, b], self.data.get_columns(replicate_indices[b]))
        weights = self._get_weights(replicate_indices[b]) if values.ndim == 2 else None
        atol = SUMMATION_RTOL * sum_weighted_terms(np.abs(terms) + 1, weights)
        return SpotCheck(values[m, b].sum(), sum_weighted_terms(terms, weights), atol, nonfinite_equal=True)


class Float32Terms(Terms):
    """Approximate sums, which only guide a search: nothing is checked, and any failure gives -inf."""

    def evaluate(self, theta: Array, replicate_indices: Array, summed: bool = False) -> Array:
        if not theta.size:
            return np.zeros(theta.shape[1:])
        shape = theta.shape[1:]
        return self.evaluator.evaluate(
            lambda mode: self._call_batched(mode, theta.astype(np.float32), replicate_indices, shape),
            lambda: np.full(shape, -np.inf),
            lambda values, index: self._check_point(theta, replicate_indices, values, index),
            shape[0] * shape[1],
        )

    def _make_evaluator(self) -> BatchEvaluator:
        return BatchEvaluator([BatchMode.REPLICATES, BatchMode.POINTS], NO_CHECKS)


def sum_weighted_terms(terms: Array, weights: Array | None) -> Array:
    """The weighted sum over the last axis. A row of weight 0 contributes 0, even if its term is NaN."""
    if weights is not None:
        total = np.einsum("...n,...n->...", terms, weights)
        if np.isnan(total).any():
            return (np.where(weights > 0, terms, 0) * weights).sum(axis=-1)
        return total
    n = terms.shape[-1]
    if terms.ndim == 1 or n > BLOCK_SIZE:
        return np.add.reduce(terms, axis=-1)
    # Over a short axis, a matrix product is faster than a reduction.
    ones = _FLOAT32_ONES if terms.dtype == np.float32 else _FLOAT64_ONES
    return (terms.reshape(-1, n) @ ones[:n]).reshape(terms.shape[:-1])


def _add_data_type_note(error: Exception) -> None:
    """Explain the two usual errors of code that expects integers or scalars as data."""
    message = str(error)
    if any(fragment in message for fragment in _FLOAT_DATA_MESSAGES):
        error.add_note(
            "The data arrive as floats: use group.astype(int) to index, and x == 1 as a condition."
        )
    elif "converted to Python scalar" in message:
        error.add_note("The data arrive as arrays: use np.log and scipy.special.gammaln, not `math`.")
