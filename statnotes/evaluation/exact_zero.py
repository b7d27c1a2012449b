"""The convention 0 log 0 = 0, for user code that does not implement it.

In y * log(p) + (1 - y) * log(1 - p), a p that rounds to 1 gives 0 * -inf, which is NaN in floating point.
A zero that is computed from the data alone is exact, so that product is 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from statnotes.core.arrays import Array


class ExactZeroArray(np.ndarray):
    """An array computed from the data and constants alone. Its zeros times an infinity are 0."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        operands = [np.asarray(x) if isinstance(x, ExactZeroArray) else x for x in inputs]
        kwargs.pop("out", None)  # An in-place operation returns a new array instead.
        result = getattr(ufunc, method)(*operands, **kwargs)
        if ufunc is np.multiply and method == "__call__":
            for original, factor, other_factor in zip(inputs, operands, operands[::-1], strict=True):
                if isinstance(original, ExactZeroArray):
                    result = np.where((factor == 0) & np.isinf(other_factor), 0.0, result)
        is_exact = all(type(x) in (ExactZeroArray, int, float) for x in inputs)
        return result.view(ExactZeroArray) if is_exact and isinstance(result, np.ndarray) else result


def recompute_nan_terms(
    function: Callable, columns: list[Array], kwargs: dict[str, Any], terms: Array
) -> Array:
    """`terms`, which is `function(*columns, **kwargs)`, with each NaN recomputed with exact zeros."""
    try:
        recomputed = function(*(column.view(ExactZeroArray) for column in columns), **kwargs)
        return np.where(np.isnan(terms), np.asarray(recomputed, dtype=float).reshape(terms.shape), terms)
    except Exception:  # The function does not support the subclass, so the NaN remains.
        return terms
