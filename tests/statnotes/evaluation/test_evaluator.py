"""The batch evaluator's mode changes on evidence that a function does not broadcast, and on nothing else."""

import numpy as np
import pytest

import statnotes as sn
from statnotes.evaluation.evaluator import BatchEvaluator, BatchMode
from statnotes.evaluation.spot_checks import SAMPLE_CHECKS, CheckSchedule, SpotCheck

POINTS = np.arange(10.0)
EVERY_CALL = CheckSchedule(period=1, positions=(1,))
WIDE, NARROW, PLAIN = BatchMode.REPLICATES, BatchMode.POINTS, BatchMode.PLAIN


class MockSquare:
    """The function x**2. Its batched calls raise `errors` in turn, and are incorrect in `incorrect_modes`."""

    def __init__(self, errors=(), incorrect_modes=(), plain_error=None, schedule=EVERY_CALL):
        self.evaluator = BatchEvaluator([WIDE, NARROW], schedule)
        self.errors = list(errors)
        self.incorrect_modes = incorrect_modes
        self.plain_error = plain_error
        self.calls = []
        self.checked_indices = []

    def evaluate(self, is_conclusive=None):
        values = self.evaluator.evaluate(
            self.call_batched, self.call_plain, self.check_point, len(POINTS), is_conclusive
        )
        assert np.array_equal(values, POINTS**2)

    def call_batched(self, mode):
        self.calls.append(mode)
        if self.errors and (error := self.errors.pop(0)):
            raise error
        return POINTS**2 + (mode in self.incorrect_modes)

    def call_plain(self):
        self.calls.append(PLAIN)
        if self.plain_error:
            raise self.plain_error
        return POINTS**2

    def check_point(self, values, index):
        self.checked_indices.append(index)
        return SpotCheck(values[index], POINTS[index] ** 2, atol=0)


@pytest.mark.parametrize(
    ("options", "expected_calls", "expected_mode"),
    [
        ({}, [WIDE], WIDE),
        ({"errors": [OSError]}, [WIDE, WIDE], WIDE),
        ({"errors": [OSError, ValueError]}, [WIDE, WIDE, NARROW], WIDE),
        ({"errors": [MemoryError] * 4}, [WIDE, WIDE, NARROW, NARROW, PLAIN], WIDE),
        ({"errors": [TimeoutError] * 2}, [WIDE, WIDE, NARROW, WIDE], WIDE),
        ({"errors": [TimeoutError] * 4}, [WIDE, WIDE, NARROW, NARROW, PLAIN, NARROW, WIDE], WIDE),
        ({"errors": [TypeError, TypeError, None, TypeError]}, [WIDE, WIDE, NARROW, WIDE], NARROW),
        ({"errors": [TypeError] * 5}, [WIDE, WIDE, NARROW, NARROW, PLAIN, NARROW], PLAIN),
        ({"incorrect_modes": [WIDE]}, [WIDE, NARROW], NARROW),
        ({"incorrect_modes": [WIDE, NARROW]}, [WIDE, NARROW, PLAIN], PLAIN),
    ],
)
def test_mode_changes_only_on_mismatch_or_reproducible_exception(options, expected_calls, expected_mode):
    square = MockSquare(**options)
    square.evaluate()
    assert square.calls == expected_calls
    assert square.evaluator.mode is expected_mode
    square.evaluate()
    assert square.calls == [*expected_calls, expected_mode]


def test_exception_shared_by_plain_calls_propagates_and_keeps_mode():
    square = MockSquare(errors=[KeyError] * 4, plain_error=KeyError)
    with pytest.raises(KeyError):
        square.evaluate()
    assert square.evaluator.mode is WIDE


def test_sample_schedule_checks_initial_calls_then_every_third():
    square = MockSquare(schedule=SAMPLE_CHECKS)
    check_counts = []
    for _ in range(12):
        square.checked_indices.clear()
        square.evaluate()
        check_counts.append(len(square.checked_indices))
    assert check_counts == [5, 1, 1, 1, 1, 1, 1, 0, 1, 0, 0, 1]


def test_inconclusive_call_does_not_advance_schedule():
    square = MockSquare(schedule=CheckSchedule(initial_count=1, positions=(1,)))
    square.evaluate(is_conclusive=lambda values: False)
    square.evaluate()
    square.evaluate()
    assert square.checked_indices == [9, 9]


@pytest.mark.parametrize("convert", [np.float64, np.atleast_1d])
@pytest.mark.parametrize(
    ("batched", "plain", "matches", "matches_if_nonfinite_equal"),
    [
        (1.0, 1.05, True, True),
        (1.0, 1.2, False, False),
        (np.nan, 1.0, False, False),
        (1.0, np.inf, False, False),
        (np.nan, np.nan, True, True),
        (-np.inf, -np.inf, True, True),
        (np.nan, -np.inf, False, True),
        (np.inf, -np.inf, False, True),
    ],
)
def test_spot_check_comparison(convert, batched, plain, matches, matches_if_nonfinite_equal):
    check = SpotCheck(convert(batched), convert(plain), atol=0.1 * abs(plain))
    assert check.is_match() == matches
    assert check._replace(nonfinite_equal=True).is_match() == matches_if_nonfinite_equal


def count_interval_calls(errors):
    """The density calls of two successive intervals on 200 replicates. The first calls raise `errors`."""
    pending_errors = []
    call_count = 0

    def compute_logpdf(x, rate):
        nonlocal call_count
        call_count += 1
        if pending_errors:
            raise pending_errors.pop()
        return np.log(rate) - rate * x

    samples = np.random.default_rng(0).exponential(size=(200, 10))
    fits = sn.Model(compute_logpdf, {"rate": sn.positive}).fit_many(samples)
    pending_errors.extend(errors)
    counts = []
    for level in (0.9, 0.95):
        call_count = 0
        fits.interval("rate", level=level)
        counts.append(call_count)
    return counts


@pytest.mark.parametrize("error", [MemoryError, OSError])
def test_transient_exception_costs_one_density_call(error):
    first, second = count_interval_calls([])
    assert count_interval_calls([error]) == [first + 1, second]


def test_repeated_memory_error_does_not_slow_later_intervals():
    _, expected = count_interval_calls([])
    _, actual = count_interval_calls([MemoryError] * 4)
    assert actual <= expected + 1 < 20  # One spot check may fall in either interval.
