"""The iteration driver. A solver supplies its state and its step; the driver drops finished problems."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from statnotes.core.arrays import Array


class StopReason(IntEnum):
    """Why the iteration of one problem ended."""

    RUNNING = 0
    CONVERGED = 1
    STALLED = 2  # No step improves the point, as when a line search fails.
    REJECTED = 3  # A condition of the method does not hold, or another search has done better.
    ITERATION_LIMIT = 4
    INVALID_START = 5
    UNBOUNDED = 6  # The iterates diverge, so what is sought does not exist.


@dataclass(frozen=True)
class IterationResult[State]:
    """The final state, which may share arrays with the initial one, and a `StopReason` for each problem."""

    state: State
    stop_reason: Array

    @property
    def converged(self) -> Array:
        return self.stop_reason == StopReason.CONVERGED


# From the state of the active problems, their indices in the initial state, and the iteration number:
# their new state, and a `StopReason` for each. A step does not modify the state that it is given.
type Step[State] = Callable[[State, Array, int], tuple[State, Array | StopReason]]


@np.errstate(all="ignore")
def run_iterations[State](
    step: Step[State], state: State, max_iterations: int, is_valid: Array | None = None
) -> IterationResult[State]:
    """Apply `step` to each problem until it stops, or `max_iterations` times.

    For a batch, `state` is a `Batch` and `is_valid` (B) marks the problems to iterate; the others keep their
    initial state. Without `is_valid` there is one problem, whose state may be of any type.
    """
    if is_valid is None:
        is_valid = np.ones(1, bool)
    initial: Any = state
    active = np.flatnonzero(is_valid)
    stop_reason = np.where(is_valid, StopReason.ITERATION_LIMIT, StopReason.INVALID_START)
    current: Any = initial if active.size == is_valid.size else initial.take(active)
    finished = []
    for iteration in range(max_iterations if active.size else 0):
        current, reason = step(current, active, iteration)
        stopped_count = np.count_nonzero(reason)
        if stopped_count == np.size(reason):
            stop_reason[active] = reason
            break
        if stopped_count:
            stopped = np.flatnonzero(reason)
            running = np.flatnonzero(reason == StopReason.RUNNING)
            stop_reason[active[stopped]] = np.take(reason, stopped)
            finished.append((active[stopped], current.take(stopped)))
            active = active[running]
            current = current.take(running)
    if active.size == is_valid.size:
        return IterationResult(current, stop_reason)
    final = initial.replace_entries(active, current)
    for indices, part in finished:
        final.put(indices, part)
    return IterationResult(final, stop_reason)


def bisect_brackets(
    holds_at: Callable[[Array], Array], inside: Array, outside: Array, halving_count: int
) -> tuple[Array, Array]:
    """Narrow many brackets, each from a point where a condition holds to one where it does not."""
    for _ in range(halving_count):
        middle = (inside + outside) / 2
        inside, outside = np.where(holds_at(middle), (middle, outside), (inside, middle))
    return inside, outside
