"""What a finite model returns: verdicts, partitions, statistics, risks and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statnotes.core.results import format_status_note
from statnotes.core.status import OK
from statnotes.core.tables import Result, Table, format_value, format_with_uncertainty

from .exact import convert_to_native, shorten_fraction

MAX_DISPLAY_POINTS = 4
UNDERFLOW_ADVICE = "Return log-masses, such as stats.binom.logpmf, and pass log=True to FiniteModel."
ANSWERS = frozendict({True: "yes", False: "no", None: "undecided"})


def format_points(points: Sequence[Any]) -> str:
    """The first `MAX_DISPLAY_POINTS` points, and the total number if there are more."""
    text = ", ".join(format_value(x) for x in points[:MAX_DISPLAY_POINTS])
    return f"{text}, ... ({len(points)} points)" if len(points) > MAX_DISPLAY_POINTS else text


@dataclass(frozen=True, repr=False, eq=False)
class Statistic(Result):
    """A function on the sample space: call it on a point. It has one of `values` on each of `cells`.

    Attributes
    ----------
    title : str
        The title of its table.
    labels : tuple
        The name of each cell: the value of the statistic that defined it.
    cells : tuple of tuples
        The points of each cell.
    values : tuple
        The function's value on each cell.
    status : str
        As for `Verdict`.
    notes : tuple of str
        What the result rests on.
    """

    title: str
    labels: tuple[Any, ...]
    cells: tuple[tuple[Any, ...], ...]
    values: tuple[Any, ...]
    status: str = OK
    notes: tuple[str, ...] = ()

    @cached_property
    def _value_by_point(self) -> dict[Any, Any]:
        return {x: value for cell, value in zip(self.cells, self.values, strict=True) for x in cell}

    def __call__(self, x: Any) -> Any:
        point = convert_to_native(x)
        if point not in self._value_by_point:
            raise ValueError(f"{x!r} cannot occur under the model's listed parameter values")
        return self._value_by_point[point]

    def build_table(self) -> Table:
        rows = [
            [label, format_points(cell), shorten_fraction(value)]
            for label, cell, value in zip(self.labels, self.cells, self.values, strict=True)
        ]
        return Table(
            ["t", "points", "value"], rows, self.title, [format_status_note(self.status), *self.notes]
        )


class Partition(Statistic):
    """The `cells` of a partition. As a statistic, it gives the index of a point's cell."""

    def __len__(self) -> int:
        return len(self.cells)

    def build_table(self) -> Table:
        rows = list(enumerate(map(format_points, self.cells)))
        return Table(["cell", "points"], rows, self.title, [format_status_note(self.status), *self.notes])


@dataclass(frozen=True, repr=False, eq=False)
class Verdict(Result):
    """Whether a claim holds for the listed parameter values; it can stand in an `if` or an `assert`.

    Attributes
    ----------
    claim : str
        The question.
    holds : bool or None
        The answer; None if it is undecided, which is whenever the status is not "ok".
    status : str
        "ok", "too_few_values" (more parameter values may change the verdict) or "undecided".
    notes : tuple of str
        The reason, and what it rests on.
    evidence : Table or None
        The witness or the estimator, for display.
    witness : object
        What refutes the claim, if anything does.
    estimator : Statistic or None
        The UMVUE, where there is one.
    """

    claim: str
    holds: bool | None
    status: str
    notes: tuple[str, ...]
    evidence: Table | None = None
    witness: Any = None
    estimator: Statistic | None = None

    def __bool__(self) -> bool:
        if self.holds is None:
            raise ValueError(f"{self.claim} The question is undecided. {' '.join(self.notes)}")
        return self.holds

    def build_table(self) -> Table:
        answer = ANSWERS[self.holds]
        notes = [format_status_note(self.status), *self.notes]
        if self.evidence is None:
            return Table(["question", "answer"], [[self.claim, answer]], notes=notes)
        return Table(self.evidence.header, self.evidence.rows, f"{self.claim} {answer.title()}.", notes)


@dataclass(frozen=True, repr=False, eq=False)
class Risk(Result):
    """An estimator's exact moments and its risk under squared error.

    Attributes
    ----------
    at : dict of ndarray
        The parameter values, broadcast to one shape.
    mean, bias, variance, mse : float or ndarray
        The estimator's mean, bias, variance and mean squared error, each with that shape.
    """

    at: Mapping[str, Any]
    mean: Any
    bias: Any
    variance: Any
    mse: Any

    def build_table(self) -> Table:
        columns = map(np.ravel, [*self.at.values(), self.mean, self.bias, self.variance, self.mse])
        rows = [
            [*theta, mean, format_with_uncertainty(bias, mse**0.5), variance, mse]
            for *theta, mean, bias, variance, mse in zip(*columns, strict=True)
        ]
        return Table([*self.at, "mean", "bias", "variance", "MSE"], rows)


@dataclass(frozen=True, repr=False, eq=False)
class MostPowerful(Result):
    """A Neyman-Pearson test: call it on a point for the probability of rejecting.

    Attributes
    ----------
    test : Statistic
        The probability of rejecting, on the points above, at and below the threshold.
    threshold : float
        The test rejects where f1/f0 exceeds this.
    randomisation : float
        The probability of rejecting where f1/f0 equals the threshold.
    size, power : float
        The probability of rejecting under the null hypothesis, and under the alternative.
    notes : tuple of str
        The size and the power, with and without randomisation.
    undecided : frozenset
        The points at which both masses underflow. Calling the test on one raises ValueError.
    """

    test: Statistic
    threshold: Any
    randomisation: Any
    size: Any
    power: Any
    notes: tuple[str, ...]
    undecided: frozenset[Any]

    def __call__(self, x: Any) -> Any:
        if convert_to_native(x) in self.undecided:
            raise ValueError(
                f"the test is undecided at {x!r}, where both masses underflow. {UNDERFLOW_ADVICE}"
            )
        return self.test(x)

    def build_table(self) -> Table:
        rows = self.test.build_table().rows
        return Table(["f1/f0", "points", "chance of rejecting"], rows, self.test.title, self.notes)
