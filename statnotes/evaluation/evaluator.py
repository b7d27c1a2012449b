"""The batch evaluator: it calls a user's function at many points at once, if plain calls confirm the values.

Users do not declare whether their code broadcasts, so the evaluator starts in the widest mode and falls
back on narrower ones. Its mode changes only on evidence that the function does not broadcast:

- a batched value differs from that of a plain call, or
- a batched call raises an exception both before and after a narrower mode has evaluated the same points.

Any other exception, and every `MemoryError`, affects the current call alone.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto

from statnotes.core.arrays import Array

from .spot_checks import CheckSchedule, SpotCheck

type PointCheck = Callable[[Array, int], SpotCheck]


class BatchMode(Enum):
    """What one call of the user's function covers."""

    PLAIN = auto()  # one parameter point, passed as the user would pass it
    ROWS = auto()  # one point, whose parameters may have a value for each row
    POINTS = auto()  # many points, with the data of one replicate
    REPLICATES = auto()  # many points and replicates, and any block of rows


class _Failure(Enum):
    """Why a mode gave no values."""

    MISMATCH = auto()
    REPEATED_EXCEPTION = auto()
    TRANSIENT_EXCEPTION = auto()


class BatchEvaluator:
    """The batch mode of one function, with the spot checks that justify it.

    Parameters
    ----------
    modes : sequence of BatchMode
        The batched modes to try, widest first. `BatchMode.PLAIN` is the implicit last one.
    schedule : CheckSchedule
        Which batched calls are compared with plain calls, and at which points.
    """

    def __init__(self, modes: Sequence[BatchMode], schedule: CheckSchedule) -> None:
        self._modes = (*modes, BatchMode.PLAIN)
        self._schedule = schedule
        self._mode_index = 0
        self._call_counts = [0] * len(self._modes)  # conclusive calls so far, in each mode

    @property
    def mode(self) -> BatchMode:
        """The widest mode that no evidence has ruled out."""
        return self._modes[self._mode_index]

    @property
    def is_batched(self) -> bool:
        """Whether one call may cover more than one plain call."""
        return self.mode is not BatchMode.PLAIN

    def evaluate(
        self,
        call_batched: Callable[[BatchMode], Array],
        call_plain: Callable[[], Array],
        check_point: PointCheck,
        point_count: int,
        is_conclusive: Callable[[Array], bool] | None = None,
    ) -> Array:
        """The values at a batch of points, from the widest mode that gives correct ones.

        Parameters
        ----------
        call_batched : callable
            `call_batched(mode)` returns the values, with the points along the leading axes.
        call_plain : callable
            `call_plain()` returns the same values from plain calls. Its exceptions propagate.
        check_point : callable
            `check_point(values, index)` makes a plain call at one point, and returns a `SpotCheck`.
        point_count : int
            The number of points, at least 1.
        is_conclusive : callable, optional
            `is_conclusive(values)` is false if this batch could not have revealed a mismatch. Such a
            call is checked, but does not advance the schedule.
        """
        suspect_indices = []
        for index in range(self._mode_index, len(self._modes) - 1):
            values = self._try_mode(index, call_batched, check_point, point_count, is_conclusive)
            if not isinstance(values, _Failure):
                break
            if values is _Failure.MISMATCH:
                self._mode_index = index + 1
            elif values is _Failure.REPEATED_EXCEPTION:
                suspect_indices.append(index)
        else:
            values = call_plain()
        # A transient fault has ended by now, so an exception that recurs belongs to its mode.
        for index in reversed(suspect_indices):
            if index >= self._mode_index and _raises_exception(call_batched, self._modes[index]):
                self._mode_index = index + 1
        return values

    def verify_plain_values(
        self,
        values: Array,
        check_point: PointCheck,
        point_count: int,
        is_conclusive: Callable[[Array], bool] | None = None,
    ) -> bool:
        """Apply the schedule to the values of `call_plain`, if that too makes an assumption."""
        return self._verify_values(-1, values, check_point, point_count, is_conclusive)

    def _try_mode(
        self,
        mode_index: int,
        call_batched: Callable[[BatchMode], Array],
        check_point: PointCheck,
        point_count: int,
        is_conclusive: Callable[[Array], bool] | None,
    ) -> Array | _Failure:
        """Make a batched call and verify it. Retry once after an exception, to see whether it recurs."""
        error_types: list[type[Exception]] = []
        while len(error_types) < 2:
            try:
                values = call_batched(self._modes[mode_index])
                if self._verify_values(mode_index, values, check_point, point_count, is_conclusive):
                    return values
                return _Failure.MISMATCH
            except Exception as error:  # If the function itself is at fault, the plain calls raise again.
                error_types.append(type(error))
        first, second = error_types
        if first is second and not issubclass(first, MemoryError):
            return _Failure.REPEATED_EXCEPTION
        return _Failure.TRANSIENT_EXCEPTION

    def _verify_values(
        self,
        mode_index: int,
        values: Array,
        check_point: PointCheck,
        point_count: int,
        is_conclusive: Callable[[Array], bool] | None,
    ) -> bool:
        call_number = self._call_counts[mode_index] + 1
        indices = self._schedule.select_points(call_number, values, point_count)
        for index in indices:
            if not check_point(values, index).is_match():
                return False
        if not indices or is_conclusive is None or is_conclusive(values):
            self._call_counts[mode_index] = call_number
        return True


def _raises_exception(call_batched: Callable[[BatchMode], Array], mode: BatchMode) -> bool:
    try:
        call_batched(mode)
    except Exception as error:
        return not isinstance(error, MemoryError)
    return False
