"""The results that several topics return: an interval, a test and an estimate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array
from .status import OK, combine_statuses, format_status_counts
from .tables import Result, Rounded, Table, format_with_uncertainty


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Result):
    """A confidence or credible set: its `pieces`, and their hull from `low` to `high`.

    `low, high = interval` unpacks the hull. For a batch, `low`, `high` and `status` are arrays and `pieces`
    has one list for each replicate. See chapter 10.

    Attributes
    ----------
    low, high : float or ndarray
        The limits of the hull.
    pieces : list of (float, float)
        The disjoint intervals that make up the set, in increasing order.
    limits : ndarray
        The same pieces in an array of shape (..., piece, 2), padded with NaN.
    target : str
        The name of the parameter, or of the function of the parameters.
    level : float
        The confidence or credible level.
    method : str
        The name of the method.
    status : str or ndarray
        "ok", or the reason why the set is not an ordinary one.
    note : str
        A remark that is shown under the table.

    Examples
    --------
    >>> interval = sn.families.exponential.fit([1, 2, 3]).interval("rate")
    >>> np.round(interval.pieces, 3), round(interval.low, 3)
    (array([[0.124, 1.297]]), 0.124)
    """

    limits: Array
    target: str
    level: float
    method: str
    status: Any = OK
    note: str = ""

    @classmethod
    def from_pieces(cls, pieces: Any, **fields: Any) -> Interval:
        """From a list of (low, high) pairs in increasing order."""
        return cls(np.array(pieces, dtype=float), **fields)

    @property
    def _is_batch(self) -> bool:
        return self.limits.ndim == 3

    @property
    def pieces(self) -> list:
        if self._is_batch:
            return [_list_pieces(limits) for limits in self.limits]
        return _list_pieces(self.limits)

    @property
    def low(self) -> Any:
        return unwrap_scalar(self.limits[..., 0, 0])

    @property
    def high(self) -> Any:
        piece_count = (~np.isnan(self.limits).all(axis=-1)).sum(axis=-1)
        last_index = np.maximum(piece_count - 1, 0)
        return unwrap_scalar(np.take_along_axis(self.limits[..., 1], last_index[..., None], axis=-1)[..., 0])

    def __iter__(self) -> Iterator[Any]:
        return iter((self.low, self.high))

    def contains(self, value: Any) -> Any:
        """Whether some piece contains the value. See chapter 10.

        Parameters
        ----------
        value : float or array_like
            A value of the target. For a batch, it may have an entry for each replicate.

        Returns
        -------
        bool or ndarray
            A piece with a NaN limit contains nothing.

        Examples
        --------
        >>> sn.families.exponential.fit([1, 2, 3]).interval("rate").contains(1)
        True
        """
        value = np.asarray(value)[..., None]
        is_in_piece = (self.limits[..., 0] <= value) & (value <= self.limits[..., 1])
        return unwrap_scalar(is_in_piece.any(axis=-1))

    def build_table(self) -> Table:
        title = f"{100 * self.level:g}% {self.method} interval"
        notes = [format_status_note(self.status), self.note]
        if self._is_batch:
            replicate_rows = list(zip(range(len(self.limits)), self.low, self.high, strict=True))
            return Table(["replicate", "low", "high"], replicate_rows, f"{title}s for {self.target}", notes)
        rows = [[self.target, *_format_to_width((low, high), high - low)] for low, high in self.pieces]
        return Table(["target", "low", "high"], rows, title, notes)


@dataclass(frozen=True, repr=False, eq=False)
class Intervals(Result):
    """An interval for every parameter: arrays `low` and `high`, and `intervals[name]`. See chapter 10.

    Attributes
    ----------
    names : tuple of str
        The parameters.
    estimate, low, high : ndarray
        The estimates and the limits, with the parameters along the last axis.
    level : float
        The level of each interval.
    method : str
        The name of the method.
    status : str or ndarray
        Of the intervals' statuses, the one that takes precedence.

    Examples
    --------
    >>> sn.families.normal.fit([1, 2, 4, 7]).intervals().low.round(3)
    array([0.59 , 1.304])
    """

    names: tuple[str, ...]
    estimate: Array
    low: Array
    high: Array
    level: float
    method: str
    status: Any
    _intervals: tuple[Interval, ...]

    @classmethod
    def from_intervals(cls, estimate: Array, intervals: list[Interval]) -> Intervals:
        """From one interval for each parameter, all with the same level and method."""
        hulls = np.array([tuple(interval) for interval in intervals])
        low, high = np.moveaxis(hulls, 0, -1)
        return cls(
            names=tuple(interval.target for interval in intervals),
            estimate=estimate,
            low=low,
            high=high,
            level=intervals[0].level,
            method=intervals[0].method,
            status=unwrap_scalar(combine_statuses([interval.status for interval in intervals])),
            _intervals=tuple(intervals),
        )

    @property
    def _is_batch(self) -> bool:
        return self.low.ndim > 1

    def __getitem__(self, name: str) -> Interval:
        return dict(zip(self.names, self._intervals, strict=True))[name]

    def build_table(self) -> Table:
        columns = [self.estimate, self.low, self.high]
        title = f"{100 * self.level:g}% {self.method} intervals"
        if self._is_batch:
            columns = [compute_finite_median(column) for column in columns]
            title += ": medians over the replicates"
        rows = [
            [name, *_format_to_width((estimate, low, high), high - low)]
            for name, estimate, low, high in zip(self.names, *columns, strict=True)
        ]
        disconnected = [
            interval.target
            for interval in self._intervals
            if not interval._is_batch and len(interval.pieces) > 1
        ]
        pieces_note = f"in several pieces: {', '.join(disconnected)}" if disconnected else ""
        return Table(
            ["", "estimate", "low", "high"], rows, title, [format_status_note(self.status), pieces_note]
        )


@dataclass(frozen=True, repr=False, eq=False)
class Test(Result):
    """A test's `statistic`, its degrees of freedom `df`, and its `pvalue`; arrays for a batch.

    See chapter 11.

    Attributes
    ----------
    statistic : float or ndarray
        The test statistic.
    df : int or tuple
        The degrees of freedom of its reference distribution; a pair for an F test.
    pvalue : float or ndarray
        The p-value.
    method : str
        The name of the test.
    status : str or ndarray
        "ok", or the reason why the reference distribution does not apply.
    note : str
        A remark that is shown under the table.

    Examples
    --------
    >>> round(sn.families.poisson.fit([4, 7, 3, 6]).test({"mean": 3}).pvalue, 3)
    0.035
    """

    __test__ = False  # Tells pytest that this is not a test case.

    statistic: Any
    df: Any
    pvalue: Any
    method: str
    status: Any = OK
    note: str = ""

    @property
    def _is_batch(self) -> bool:
        return np.ndim(self.statistic) > 0

    def build_table(self) -> Table:
        notes = [format_status_note(self.status), self.note]
        if self._is_batch:
            pairs = zip(self.statistic, self.pvalue, strict=True)
            rows = [[index, statistic, self.df, pvalue] for index, (statistic, pvalue) in enumerate(pairs)]
            return Table(["replicate", "statistic", "df", "p-value"], rows, f"{self.method} tests", notes)
        row = [self.method, format_with_uncertainty(self.statistic, 1), self.df, self.pvalue]
        return Table(["test", "statistic", "df", "p-value"], [row], notes=notes)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Result):
    """An `estimate` with its standard error `se` and covariance matrix `cov`. See chapter 13.

    For a batch, each of these has a leading axis of replicates.

    Attributes
    ----------
    names : tuple of str
        The name of each component.
    estimate, se : float or ndarray
        Numbers if there is one component, and otherwise arrays.
    cov : ndarray
        The covariance matrix of the components.
    status : str or ndarray
        "ok", or the reason why there is no ordinary standard error.

    Examples
    --------
    >>> sn.families.exponential.fit([1, 2, 3]).delta(lambda rate: [rate, 1 / rate]).se.round(3)
    array([0.289, 1.155])
    """

    names: tuple[str, ...]
    estimate: Any
    se: Any
    cov: Array
    status: Any = OK

    @property
    def _is_batch(self) -> bool:
        return not isinstance(self.status, str)

    def build_table(self) -> Table:
        notes = [format_status_note(self.status)]
        if self._is_batch:
            rows = list(zip(range(len(self.status)), self.estimate, self.se, strict=True))
            return Table(["replicate", "estimate", "se"], rows, ", ".join(self.names), notes)
        return build_estimate_table(self.names, self.estimate, self.se, notes=notes)


def format_status_note(status: Any) -> str:
    """The note under a table for a status, or for an array of them. A single "ok" has none."""
    if isinstance(status, np.ndarray):
        return f"status: {format_status_counts(status)}"
    return "" if status == OK else f"status: {status}"


def build_estimate_table(names: Any, estimate: Any, se: Any, title: str = "", notes: Any = ()) -> Table:
    """One row for each named estimate, with its standard error."""
    rows = [
        [name, format_with_uncertainty(value, error), error]
        for name, value, error in zip(names, np.atleast_1d(estimate), np.atleast_1d(se), strict=True)
    ]
    return Table(["", "estimate", "se"], rows, title, notes)


def compute_finite_median(values: Array) -> Array:
    """The median over the replicates that have a finite value."""
    return np.ma.median(np.ma.masked_invalid(values), axis=0).filled(np.nan)


def unwrap_scalar(value: Any) -> Any:
    """Convert a NumPy scalar or a 0-d array to a Python scalar. Other arrays are returned unchanged."""
    return np.asarray(value).item() if np.ndim(value) == 0 else value


def _list_pieces(limits: Array) -> list[tuple[float, float]]:
    """The rows of `limits` (piece, 2) without the NaN padding. The first row is never padding."""
    return [
        (low, high)
        for index, (low, high) in enumerate(limits.tolist())
        if index == 0 or not (math.isnan(low) and math.isnan(high))
    ]


def _format_to_width(values: tuple[float, ...], width: float) -> list[Rounded]:
    """Each value with enough digits to resolve an interval of this width, and never rounded to 0."""
    return [format_with_uncertainty(value, min(width, abs(value))) for value in values]
