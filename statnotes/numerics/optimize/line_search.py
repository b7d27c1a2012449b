"""The line search of Newton's method. Trial steps are evaluated several at a time, in one batch."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import measure_bounded_step
from statnotes.numerics.objective import Objective
from statnotes.numerics.scale import MAX_BOUNDED_STEP

BACKTRACKING_FACTORS = np.array([[0.5, 0.25, 0.1, 0.03], [1e-2, 3e-3, 1e-3, 1e-4], [1e-5, 1e-6, 1e-7, 1e-9]])
EXTENSION_FACTORS = np.array([2.0, 4.0, 8.0])
# On an exponential tail a Newton step gains 2 (1 - 1/e) = 1.26 times what the parabola predicts.
EXTENSION_GAIN_RATIO = 1.22
CANCELLATION_RATIO = 100  # A gain this many times the new value's magnitude has cancelled its last digits.


def search_line(
    objective: Objective,
    x: Array,
    value: Array,
    batch_indices: Array,
    step: Array,
    predicted_gain: Array,
    may_rescale: Array,
    min_gain: Array,
) -> tuple[Array, Array, Array]:
    """The new point, its value, and whether a problem with `may_rescale` moved.

    The step is taken if it does not lower the value. Where `may_rescale`, shorter or longer steps are tried
    too, and the best must gain more than `min_gain`.
    """
    gain = objective.evaluate(x + step, batch_indices) - value
    best_factor = np.where(gain >= 0, 1.0, 0.0)
    best_gain = np.maximum(gain, 0)

    def try_factors(indices: Array, factors: Array) -> None:
        points = x[:, None, indices] + step[:, None, indices] * factors
        gains = objective(points, batch_indices[indices]) - value[indices]
        highest = gains.argmax(axis=0), np.arange(len(indices))
        improves = gains[highest] > best_gain[indices]
        best_gain[indices[improves]] = gains[highest][improves]
        best_factor[indices[improves]] = np.broadcast_to(factors, gains.shape)[highest][improves]

    too_short = np.flatnonzero(may_rescale & (gain > EXTENSION_GAIN_RATIO * predicted_gain) & (gain > 1))
    if too_short.size:
        max_factor = np.maximum(
            1, MAX_BOUNDED_STEP / measure_bounded_step(objective.space, step[:, too_short])
        )
        try_factors(too_short, np.minimum(EXTENSION_FACTORS[:, None], max_factor))

    too_long = np.flatnonzero(may_rescale & ~(gain > np.maximum(predicted_gain / 5, min_gain)))
    for factors in BACKTRACKING_FACTORS:
        if not too_long.size:
            break
        try_factors(too_long, factors[:, None])
        too_long = too_long[best_gain[too_long] <= min_gain[too_long]]
    best_factor[too_long] = 0
    best_gain[too_long] = 0

    new_x = np.where(best_factor > 0, x + best_factor * step, x)
    new_value = value + best_gain
    imprecise = np.flatnonzero(best_gain > CANCELLATION_RATIO * objective.compute_magnitude(new_value))
    if imprecise.size:
        new_value[imprecise] = objective.evaluate(new_x[:, imprecise], batch_indices[imprecise])
    return new_x, new_value, may_rescale & (best_factor > 0)
