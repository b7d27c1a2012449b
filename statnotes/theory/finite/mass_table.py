"""The table of masses from which a finite model's verdicts are decided, and the status of those verdicts."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.core.status import OK, warn_inference

from .elimination import divide_by_gcd
from .exact import convert_to_native, group_indices, merge_close_values
from .masses import MassRow, is_exact
from .parameters import Theta, format_theta
from .results import UNDERFLOW_ADVICE, Statistic, Verdict

type Cells = dict[Any, list[int]]  # a partition: for each label, indices into `MassTable.points`

RATIO_RTOL = 1e-10  # Floating-point likelihood ratios this close are equal.
AMBIGUOUS_RATIO_RTOLS = (1e-12, 1e-7)  # The classes are uncertain if these two tolerances disagree on them.
LOG_ROUNDING_FACTOR = 16 * EPS  # the relative rounding error of a log-mass
# Relative to a statistic's largest magnitude: values in this range are the rounding error of a zero,
ROUNDED_ZERO_RANGE = (1e-20, 1e-14)
MIN_NONZERO_RATIO = 1e-6  # provided that all its other nonzero values exceed this.

UNDECIDED_MESSAGE = (
    "Undecided: rounding hides the answer. Write the mass function and the target with +, -, *, /, whole "
    "powers, math.comb and Fraction, which are exact (chapter 4)."
)
UNDERFLOW_MESSAGE = f"Undecided: masses underflow. {UNDERFLOW_ADVICE}"


class Probe(NamedTuple):
    """An unlisted parameter value at which verdicts are rechecked, with the weights of the points there."""

    theta: Theta
    weights: Array


class Assessment(NamedTuple):
    """The status of an answer, and the notes that say what it rests on."""

    status: str = OK
    notes: tuple[str, ...] = ()


class MassTable:
    """The weights of the points that can occur, under each listed parameter value and each probe."""

    def __init__(
        self,
        space: Sequence[Any],
        thetas: Sequence[Theta],
        rows: Sequence[MassRow],
        probe_rows: Sequence[tuple[Theta, MassRow]],
        probe_failures: Sequence[str],
    ) -> None:
        """`probe_failures` describes each probe at which the mass function raised an exception."""
        is_possible = np.any([row.log_masses > -np.inf for row in rows], axis=0)

        def select_points(row: MassRow) -> MassRow:
            return row._replace(weights=row.weights[is_possible], log_masses=row.log_masses[is_possible])

        self.thetas = thetas
        self.points = [x for x, can_occur in zip(space, is_possible, strict=True) if can_occur]
        self.rows = [select_points(row) for row in rows]
        self.weight_rows = [row.weights for row in self.rows]
        self.probes = [Probe(theta, row.weights[is_possible]) for theta, row in probe_rows]
        self.is_exact = is_exact(self.weight_rows)
        self.has_underflow = any(row.has_underflow for row in rows)
        self._probe_rows = [select_points(row) for _, row in probe_rows if not row.has_underflow]
        self._probe_failures = probe_failures
        self._impossible_count = len(space) - len(self.points)
        self._wider_support_thetas = [
            theta for theta, row in probe_rows if (row.log_masses[~is_possible] > -np.inf).any()
        ]

    @cached_property
    def ratio_classes(self) -> list[int]:
        """Each point's cell in the minimal sufficient partition."""
        return _classify_by_likelihood_ratio(self.rows)

    @cached_property
    def _probed_ratio_classes(self) -> list[int]:
        return _classify_by_likelihood_ratio([*self.rows, *self._probe_rows])

    @cached_property
    def has_ambiguous_classes(self) -> bool:
        """Whether underflow, or ratios that are only nearly equal, make `ratio_classes` uncertain."""
        if self.is_exact:
            return False
        if self.has_underflow:
            return True
        strict, loose = (_classify_by_likelihood_ratio(self.rows, rtol) for rtol in AMBIGUOUS_RATIO_RTOLS)
        return strict != loose

    def partition_points(self, statistic: Callable[[Any], Any]) -> Cells:
        """The level sets of a statistic, in order of its value where values can be ordered."""
        values = _flush_rounded_zeros([convert_to_native(statistic(x)) for x in self.points])
        cells = group_indices(merge_close_values(values))
        try:
            return dict(sorted(cells.items()))
        except TypeError:
            return cells

    def find_minimal_cells(self) -> Cells:
        return group_indices(self.ratio_classes)

    def find_sufficiency_caveat(self, cells: Cells) -> str:
        """A caveat if a probe separates two points of one cell, and otherwise ""."""
        if is_constant_on_cells(self._probed_ratio_classes, cells):
            return ""
        return "values between those listed tell more points apart"

    def assess_verdict(self, *, is_decided: bool, caveat: str, is_final: bool = False) -> Assessment:
        """Warns unless the status is "ok". `caveat` says how more values could change the answer.

        `is_final` says that they could not, as after a counterexample.
        """
        arithmetic = "exact fractions" if self.is_exact else "floating point, so up to rounding"
        basis = f"Rests on the {len(self.thetas)} listed parameter value(s), in {arithmetic}."
        if self.probes and is_decided:
            basis += f" Also tried at {len(self.probes)} values in between."
        notes = [basis]
        if self._probe_failures and not is_final:
            notes.append(
                f"Not rechecked at {len(self._probe_failures)} unlisted value(s), where the mass function "
                f"fails: {self._probe_failures[0]}."
            )
        if self._impossible_count:
            notes.append(
                f"{self._impossible_count} point(s) that have no mass under any of them are left out."
            )

        if is_final:
            caveat = ""
        elif len(self.thetas) == 1:
            caveat = "with only one, there is nothing to learn"
        elif self._wider_support_thetas and not caveat:
            caveat = f"other points can occur when {format_theta(self._wider_support_thetas[0])}"
        if not is_decided:
            status = "undecided"
            message = UNDERFLOW_MESSAGE if self.has_underflow else UNDECIDED_MESSAGE
        elif caveat:
            status = "too_few_values"
            message = f"Undecided, with too few parameter values: {caveat}. List more (chapters 3 and 4)."
        else:
            return Assessment(OK, tuple(notes))
        warn_inference(message)
        return Assessment(status, (*notes, message))

    def build_verdict(
        self,
        claim: str,
        *,
        holds: bool | None,
        reason: str = "",
        caveat: str = "",
        is_final: bool = False,
        **fields: Any,
    ) -> Verdict:
        """A verdict with its status. `fields` are its evidence, witness or estimator."""
        status, notes = self.assess_verdict(is_decided=holds is not None, caveat=caveat, is_final=is_final)
        if holds is not None and status != OK:
            return Verdict(claim, None, status, notes)
        return Verdict(claim, holds, status, (reason, *notes) if reason else notes, **fields)

    def build_statistic[T: Statistic](
        self,
        result_type: type[T],
        title: str,
        cells: Cells,
        values: Iterable[Any],
        assessment: Assessment | None = None,
    ) -> T:
        """The function that takes `values` on `cells`."""
        status, notes = assessment or Assessment()
        points = tuple(tuple(self.points[j] for j in cell) for cell in cells.values())
        return result_type(title, tuple(cells), points, tuple(values), status, notes)


def estimate_log_rounding(log_masses: Array) -> float:
    """The rounding error of a difference of `log_masses`."""
    return LOG_ROUNDING_FACTOR * np.abs(log_masses[np.isfinite(log_masses)]).max()


def is_constant_on_cells(values: Sequence[int], cells: Cells) -> bool:
    return all(len({values[j] for j in cell}) == 1 for cell in cells.values())


def _classify_by_likelihood_ratio(rows: Sequence[MassRow], rtol: float = RATIO_RTOL) -> list[int]:
    """Number the points so that two share a number when their likelihoods are proportional."""
    weight_rows = [row.weights for row in rows]
    if is_exact(weight_rows):
        likelihoods = [divide_by_gcd(column) for column in zip(*weight_rows, strict=True)]
    else:
        logs = np.array([row.log_masses for row in rows])
        columns = [tuple(column) for column in (logs - logs.max(axis=0)).T.tolist()]
        likelihoods = merge_close_values(columns, rtol=0, atol=rtol + estimate_log_rounding(logs))
    class_indices: dict[Any, int] = {}
    return [class_indices.setdefault(likelihood, len(class_indices)) for likelihood in likelihoods]


def _flush_rounded_zeros(values: list[Any]) -> list[Any]:
    """Replace floats such as 0.1 + 0.2 - 0.3 by 0, if they are well separated from the other values."""
    magnitudes = [abs(value) for value in values if isinstance(value, float | int) and value]
    largest = max(magnitudes, default=0)
    low, high = (ratio * largest for ratio in ROUNDED_ZERO_RANGE)
    if not all(magnitude > MIN_NONZERO_RATIO * largest or low < magnitude < high for magnitude in magnitudes):
        return values
    return [0 if isinstance(value, float) and abs(value) < high else value for value in values]
