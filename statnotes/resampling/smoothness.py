"""Test whether a statistic is a smooth function of the weights of its rows, as the jackknife assumes.

Weights are changed by repeating rows. Each path replaces copies of one row by copies of another, so the
sample size is constant. Along it a smooth statistic is nearly a polynomial, while a quantile moves by the
irregular gaps between order statistics, and a maximum jumps when its last copy is removed.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from statnotes.core.arrays import Array

type RowStatistic = Callable[[Array], Array]  # the statistic of the rows that an index array selects

STEP_WEIGHT_FACTOR = 1 / 32  # A step moves this multiple of sqrt(n) observations.
MAX_COPY_COUNT = 12  # of the sample, so that a step can move a fraction of an observation
STEP_COUNT = 20
PADDING_STEP_COUNT = 4  # Both rows keep this many steps of weight: near 0, an outlier's effect is steep.
MAX_PAIR_COUNT = 32
DIFFERENCE_ORDER = 4
MAX_NONSMOOTH_FRACTION = 0.15  # of the standard deviation of the leave-one-out values
MIN_JUMP_RATIO = 50  # of the last difference on a path to the one before


def find_nonsmooth_entries(evaluate_rows: RowStatistic, values: Array, columns: Sequence[Array]) -> Array:
    """A mask of the entries of the statistic with a nonsmooth part that is large enough to affect its se.

    `values` are the leave-one-out values, and `columns` the data.
    """
    n = len(values)
    step_weight = STEP_WEIGHT_FACTOR * math.sqrt(n)
    copy_count = min(math.ceil(1 / step_weight), MAX_COPY_COUNT)
    stride = max(1, round(step_weight))
    rows = np.tile(np.arange(n), copy_count)
    tolerance = MAX_NONSMOOTH_FRACTION * values.std(axis=0)
    is_nonsmooth = np.zeros(values.shape[1:], bool)
    for first, second in _choose_row_pairs([values, *columns]):
        try:
            roughness = _measure_roughness(evaluate_rows, rows, first, second, stride)
            # The variance of a quantile's irregular change is proportional to the weight moved.
            is_nonsmooth |= roughness * math.sqrt(copy_count / stride) > tolerance
            for removed, added in [(first, second), (second, first)]:
                # A jump affects one of the n leave-one-out values.
                is_nonsmooth |= _measure_jump(evaluate_rows, rows, removed, added) > tolerance * np.sqrt(n)
        except ValueError, ArithmeticError:  # The statistic need not be defined for repeated rows.
            continue
        if is_nonsmooth.all():
            break
    return is_nonsmooth


def _choose_row_pairs(arrays: Iterable[Array]) -> list[tuple[int, int]]:
    """The rows with the least and the greatest value of each column, which lie either side of a quantile."""
    table = np.hstack([array.reshape(len(array), -1)[:, :MAX_PAIR_COUNT] for array in arrays])
    pairs = np.sort([table.argmin(axis=0), table.argmax(axis=0)], axis=0).T.tolist()
    distinct_pairs = dict.fromkeys((first, second) for first, second in pairs if first != second)
    return list(distinct_pairs)[:MAX_PAIR_COUNT]


def _measure_roughness(
    evaluate_rows: RowStatistic, rows: Array, first: int, second: int, stride: int
) -> Array:
    """The standard deviation of the irregular change when `stride` copies move from `second` to `first`."""
    other_rows = rows[(rows != first) & (rows != second)]
    # An odd sample size keeps a median from averaging two values, which would smooth its steps.
    other_rows = other_rows[(len(other_rows) + 1) % 2 :]
    counts = stride * (PADDING_STEP_COUNT + np.arange(STEP_COUNT + 1))
    path = [
        evaluate_rows(np.append(other_rows, np.repeat([first, second], pair)))
        for pair in zip(counts, counts[::-1], strict=True)
    ]
    differences = np.diff(path, DIFFERENCE_ORDER, axis=0)
    # Differencing multiplies the variance of independent steps by this binomial coefficient.
    variance_factor = math.comb(2 * DIFFERENCE_ORDER - 2, DIFFERENCE_ORDER - 1)
    return np.sqrt((differences**2).mean(axis=0) / variance_factor)


def _measure_jump(evaluate_rows: RowStatistic, rows: Array, removed: int, added: int) -> Array:
    """The size of the discontinuity where the weight of the row `removed` reaches 0, or 0 if it has none."""
    other_rows = rows[rows != removed]
    path = [
        evaluate_rows(np.append(other_rows, np.repeat([removed, added], [count, DIFFERENCE_ORDER - count])))
        for count in range(DIFFERENCE_ORDER + 1)
    ]
    last, previous = np.abs(np.diff(path, DIFFERENCE_ORDER - 1, axis=0))
    steps = np.abs(np.diff(path, axis=0))
    # A trimmed mean changes less in the last step, where the row is trimmed, and that is not a jump.
    return np.where((last > MIN_JUMP_RATIO * previous) & (steps[0] > steps[1]), last, 0)
