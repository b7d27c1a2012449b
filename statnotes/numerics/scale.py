"""The scale of each coordinate, for points where no curvature gives one."""

import numpy as np

from statnotes.core.arrays import Array

from .basis import make_diagonal
from .iteration import bisect_brackets
from .objective import Objective

MAX_BOUNDED_STEP = 3  # on a log or logit scale, in one step of any search
SCALE_CHANGE = 0.1  # the change of value that defines a coordinate's scale
MAX_SCALE = 1e100  # A coordinate that can move this far without such a change has no scale.
MAX_BOUNDED_SCALE = 16  # on a log or logit scale
HALVING_COUNT = 10


def estimate_scale(objective: Objective, x: Array, batch_indices: Array) -> Array:
    """How far (p, B) each coordinate must move alone to change the value by `SCALE_CHANGE`.

    The objective need not be smooth.
    """
    value = objective.evaluate(x, batch_indices)
    log_shortest = np.log(np.maximum(objective.space.compute_resolution(x), 1 / MAX_SCALE))
    longest = np.where(objective.space.is_bounded[:, None], MAX_BOUNDED_SCALE, MAX_SCALE)

    def is_too_short(log_length: Array) -> Array:
        steps = make_diagonal(np.exp(log_length))
        points = x[:, None] + np.concatenate([steps, -steps], axis=1)
        change = np.abs(objective(points, batch_indices) - value)
        forward, backward = np.split(np.where(change < np.inf, change, np.nan), 2)
        return np.fmax(forward, backward) < SCALE_CHANGE

    log_longest = np.log(longest) + 0 * log_shortest
    _, log_scale = bisect_brackets(is_too_short, log_shortest, log_longest, HALVING_COUNT)
    return np.where(log_scale < np.log(MAX_SCALE / 10), np.exp(log_scale), np.maximum(1, np.abs(x)))


def estimate_capped_scale(objective: Objective, x: Array, batch_indices: Array) -> Array:
    """`estimate_scale`, limited on a log or logit scale to half the longest step."""
    scale = estimate_scale(objective, x, batch_indices)
    return np.where(objective.space.is_bounded[:, None], np.minimum(scale, MAX_BOUNDED_STEP / 2), scale)
