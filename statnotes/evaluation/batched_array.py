"""Call code that was written for one parameter vector, such as `X @ beta`, at many points at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.progress import count_evaluations

from .evaluator import BatchEvaluator, BatchMode
from .spot_checks import BATCHED_ARRAY_CHECKS, REORDERING_RTOL, SpotCheck
from .terms import BLOCK_SIZE

MIN_POINTS_PER_CALL = 4


class BatchedArray(NDArrayOperatorsMixin):
    """A batch of arrays, along the first axis of `values`, with the interface of a single one.

    An operation that cannot be applied to the whole batch, such as `if` or `np.asarray`, raises TypeError.
    """

    def __init__(self, values: Array) -> None:
        self.values = values
        self.shape = values.shape[1:]
        self.ndim = values.ndim - 1
        self.size = values[0].size

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise TypeError("a BatchedArray cannot be converted to an ndarray")

    def __bool__(self) -> bool:
        raise TypeError("a BatchedArray has no single truth value")

    def __len__(self) -> int:
        return self.values.shape[1]

    def __getitem__(self, key: Any) -> BatchedArray:
        return BatchedArray(self.values[:, *key] if isinstance(key, tuple) else self.values[:, key])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        if ufunc is np.matmul:
            return _multiply_matrices(*inputs)
        if method != "__call__" or ufunc.signature or ufunc.nout > 1:
            return NotImplemented
        return BatchedArray(ufunc(*_align_operands(inputs)))

    def __array_function__(self, function: Callable, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.where, np.clip):
            return BatchedArray(function(*_align_operands(args), **kwargs))
        if function in (np.sum, np.mean, np.prod, np.max, np.min, np.all, np.any):
            return self._apply_reduction(function, *args[1:], **kwargs)
        if function is np.dot:
            return _multiply_matrices(*args)
        if len(args) > 1 or kwargs:
            return NotImplemented
        if function in (np.diff, np.cumsum) and self.ndim == 1:
            return BatchedArray(function(self.values, axis=1))
        if function is np.concatenate:
            batch_size = len(self.values)
            parts = [np.broadcast_to(part, (batch_size, part.shape[-1])) for part in _align_operands(args[0])]
            return BatchedArray(np.hstack(parts))
        return NotImplemented

    def sum(self, axis: Any = None, keepdims: bool = False) -> BatchedArray:
        return self._apply_reduction(np.sum, axis, keepdims)

    def mean(self, axis: Any = None, keepdims: bool = False) -> BatchedArray:
        return self._apply_reduction(np.mean, axis, keepdims)

    def reshape(self, *shape: Any) -> BatchedArray:
        return BatchedArray(self.values.reshape(len(self.values), *np.ravel(shape)))

    def _apply_reduction(self, function: Callable, axis: Any = None, keepdims: bool = False) -> BatchedArray:
        axes = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        return BatchedArray(function(self.values, axis=tuple(k + 1 for k in axes), keepdims=keepdims))


def _convert_operand(value: Any) -> BatchedArray | Array:
    return value if isinstance(value, BatchedArray) else np.asarray(value)


def _align_operands(values: Any) -> list[Array]:
    """Ordinary arrays that broadcast as one member of each batch would."""
    operands = [_convert_operand(value) for value in values]
    ndim = max(operand.ndim for operand in operands)
    return [
        operand.values[:, *[None] * (ndim - operand.ndim)] if isinstance(operand, BatchedArray) else operand
        for operand in operands
    ]


def _multiply_matrices(left: Any, right: Any) -> BatchedArray:
    """`left @ right`, for vectors and matrices."""
    left = _convert_operand(left)
    right = _convert_operand(right)
    if left.ndim not in (1, 2) or right.ndim not in (1, 2):
        raise TypeError(f"matmul operands must have 1 or 2 dimensions, got {left.ndim} and {right.ndim}")
    if not isinstance(left, BatchedArray):
        return BatchedArray(right.values @ left.T if right.ndim == 1 else left @ right.values)
    if not isinstance(right, BatchedArray):
        return BatchedArray(left.values @ right)
    subscripts = "m...i,mi->m..." if right.ndim == 1 else "m...i,mij->m...j"
    return BatchedArray(np.einsum(subscripts, left.values, right.values))


class BatchedArrayFunction:
    """A function `g` of the parameters by name, evaluated at points theta (p, N) through `BatchedArray`.

    `call_plain(theta)` gives the same values (..., N) without it. `values_per_point` is about the size of
    the largest temporary that `g` needs for one point.
    """

    def __init__(
        self, g: Callable, space: Parameters, call_plain: Callable[[Array], Array], values_per_point: int = 1
    ) -> None:
        self.g = g
        self.space = space
        self.evaluator = BatchEvaluator([BatchMode.POINTS], BATCHED_ARRAY_CHECKS)
        self._call_plain = call_plain
        self._points_per_call = max(MIN_POINTS_PER_CALL, 2 * BLOCK_SIZE // values_per_point)

    def __call__(self, theta: Array) -> Array:
        if not theta.size:
            return self._call_plain(theta)
        point_count = theta.shape[1]
        values = self.evaluator.evaluate(
            lambda mode: self._call_batched(theta),
            lambda: self._call_plain(theta).T,
            lambda values, index: self._check_point(theta[:, [index]], values[index]),
            point_count,
            is_conclusive=lambda values: point_count > 1,
        )
        return values.T

    def _call_batched(self, theta: Array) -> Array:
        """The values (N, ...) at points (p, N)."""
        point_count = theta.shape[1]
        count_evaluations(point_count)
        parts = []
        for start in range(0, point_count, self._points_per_call):
            kwargs = self.space.to_kwargs(theta[:, start : start + self._points_per_call])
            parts.append(self.g(**{name: BatchedArray(value.T) for name, value in kwargs.items()}).values)
        values = np.concatenate(parts, dtype=float)
        # Only the plain call applies conventions such as 0 log 0 = 0.
        is_defined = values < np.inf
        if not is_defined.all():
            is_undefined = ~is_defined.reshape(point_count, -1).all(axis=1)
            values.T[..., is_undefined] = self._call_plain(theta[:, is_undefined])
        return values

    def _check_point(self, point: Array, batched: Array) -> SpotCheck:
        plain = self._call_plain(point)
        return SpotCheck(batched.T.reshape(plain.shape), plain, REORDERING_RTOL * (1 + np.abs(plain)))
