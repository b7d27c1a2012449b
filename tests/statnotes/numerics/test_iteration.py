"""The iteration driver."""

from dataclasses import dataclass

import numpy as np

from statnotes.numerics.batch import Batch
from statnotes.numerics.iteration import StopReason, run_iterations


@dataclass
class Countdown(Batch):
    remaining: np.ndarray


def test_each_problem_gets_its_own_stop_reason_and_is_dropped_once_it_stops():
    active_by_iteration = []

    def count_down(state, active, iteration):
        active_by_iteration.append(active.tolist())
        remaining = state.remaining - 1
        reason = np.select([remaining == 0, remaining < 0], [StopReason.CONVERGED, StopReason.STALLED])
        return Countdown(remaining), reason

    initial = Countdown(np.array([2, 9, 0, 5, 3]))
    result = run_iterations(count_down, initial, 3, is_valid=initial.remaining != 5)
    assert [StopReason(reason).name for reason in result.stop_reason] == [
        "CONVERGED",
        "ITERATION_LIMIT",
        "STALLED",
        "INVALID_START",
        "CONVERGED",
    ]
    assert result.state.remaining.tolist() == [0, 6, -1, 5, 0]
    assert active_by_iteration == [[0, 1, 2, 4], [0, 1, 4], [1, 4]]
    assert initial.remaining.tolist() == [2, 9, 0, 5, 3]


def test_a_single_problem_may_have_any_state():
    def halve_value(value, active, iteration):
        return value / 2, StopReason.CONVERGED if value / 2 < 1 else StopReason.RUNNING

    assert run_iterations(halve_value, 6.0, 10).state == 0.75
    assert run_iterations(halve_value, 6.0, 2).stop_reason == [StopReason.ITERATION_LIMIT]
