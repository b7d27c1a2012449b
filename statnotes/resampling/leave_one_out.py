"""The jackknife: bias and variance from leaving out one observation at a time. See chapter 9."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.data import assign_data_names, convert_to_rows, get_data_arguments
from statnotes.core.progress import track_progress
from statnotes.core.results import format_status_note, unwrap_scalar
from statnotes.core.status import NOT_REGULAR, OK, capture_warnings, warn_inference
from statnotes.core.tables import Result, Table, format_with_uncertainty

from .smoothness import RowStatistic, find_nonsmooth_entries

MAX_OBSERVATIONS = 200_000
PERMUTATION_COUNT = 6  # of the rows, to measure the statistic's rounding error
ROUNDING_FACTOR = 8  # Values within this many rounding errors of each other are equal.


@dataclass(frozen=True, repr=False, eq=False)
class Jackknife(Result):
    """An estimate with its jackknife bias and standard error. See chapter 9.

    Attributes
    ----------
    estimate : float or ndarray
        The statistic of the whole sample.
    bias : float or ndarray
        Quenouille's estimate of its bias.
    se : float or ndarray
        Tukey's standard error.
    corrected : float or ndarray
        `estimate - bias`.
    values : ndarray
        `values[i]` is the statistic without observation i.
    names : tuple of str
        A name for each entry of the flattened estimate.
    status : str
        "ok" or "not_regular".
    note : str
        The reasons for a status other than "ok".

    Examples
    --------
    >>> sn.jackknife(np.mean, [1, 2, 6]).values
    array([4. , 3.5, 1.5])
    """

    estimate: Any
    bias: Any
    se: Any
    corrected: Any
    values: Array
    names: tuple[str, ...]
    status: str
    note: str

    @classmethod
    def from_values(
        cls,
        estimate: Any,
        values: Any,
        names: Sequence[str] = (),
        *,
        atol: Any = 0.0,
        is_nonsmooth: Any = False,
        problem: str = "",
    ) -> Jackknife:
        """Apply the jackknife's formulas to leave-one-out values. See chapter 9.

        Parameters
        ----------
        estimate : array_like
            The statistic of the whole sample.
        values : array_like
            The statistic without each observation, on the first axis; NaN where it is undefined.
        names : sequence of str, optional
            A name for each entry of the flattened estimate.
        atol : array_like, default 0
            Values that differ by at most this count as equal.
        is_nonsmooth : array_like of bool, default False
            The entries that are not smooth functions of the data, whose `bias` and `se` are NaN.
        problem : str, optional
            A further reason to give the status "not_regular".

        Returns
        -------
        Jackknife
            The result, after one warning if its status is not "ok".

        Examples
        --------
        >>> from statnotes.resampling import Jackknife
        >>> Jackknife.from_values(3, [4, 3.5, 1.5]).corrected
        3.0
        """
        estimate = np.array(estimate, dtype=float)
        values = np.array(values, dtype=float)
        names = tuple(names) or tuple(f"statistic{list(index) or ''}" for index in np.ndindex(estimate.shape))
        with np.errstate(invalid="ignore"):
            is_undefined = ~np.isfinite(values - estimate).all(axis=0)
            is_degenerate = ~is_undefined & (np.ptp(values, axis=0) <= atol + _estimate_rounding(estimate))
        is_nonsmooth = is_nonsmooth & ~is_undefined & ~is_degenerate
        valid_values = np.where(is_undefined | is_degenerate | is_nonsmooth, np.nan, values)

        bias = formulas.jackknife_bias(estimate, valid_values)
        # One entry at a time, as the whole covariance matrix may not fit in memory.
        columns = valid_values.reshape(len(values), -1).T
        se = np.sqrt([formulas.jackknife_covariance(column) for column in columns]).reshape(estimate.shape)

        problems = [problem] if problem else []
        if is_undefined.any():
            problems.append(_describe_undefined_values(_format_names(names, is_undefined), estimate, values))
        if is_degenerate.any():
            problems.append(
                f"the leave-one-out values of {_format_names(names, is_degenerate)} are equal, or differ no "
                "more than rounding or the order of the rows explains, so the jackknife is degenerate"
            )
        if is_nonsmooth.any():
            problems.append(
                f"{_format_names(names, is_nonsmooth)} is not smooth: all or part of it depends on a few "
                "observations, as a median or a maximum does, so the jackknife gives no valid bias or "
                "standard error at any sample size; for a quantile, use the bootstrap"
            )
        note = "; ".join(problems)
        if note:
            warn_inference(f"{NOT_REGULAR}: {note} (chapter 9)")
        return cls(
            estimate=unwrap_scalar(estimate),
            bias=unwrap_scalar(bias),
            se=unwrap_scalar(se),
            corrected=unwrap_scalar(estimate - bias),
            values=values,
            names=names,
            status=NOT_REGULAR if note else OK,
            note=note,
        )

    @property
    def cov(self) -> Array:
        """Tukey's covariance matrix of the flattened estimate."""
        values = np.where(np.isnan(self.se), np.nan, self.values)
        return formulas.jackknife_covariance(values.reshape(len(values), -1))

    def build_table(self) -> Table:
        columns = map(np.ravel, (self.estimate, self.bias, self.corrected, self.se))
        rows = [
            [name, *(format_with_uncertainty(value, se) for value in values), se]
            for name, *values, se in zip(self.names, *columns, strict=True)
        ]
        title = f"Jackknife of {len(self.values)} observations"
        notes = [format_status_note(self.status), self.note]
        return Table(["", "estimate", "bias", "corrected", "se"], rows, title, notes)


def jackknife(statistic: Callable[..., Any], *data: Any) -> Jackknife:
    """Quenouille's bias and Tukey's standard error of `statistic(*data)`. See chapter 9.

    The rows must be independent, and the statistic symmetric in them and smooth. Otherwise the status is
    "not_regular". `bias` and `se` are NaN if the leave-one-out values are all equal or one is not finite,
    and if all or part of the statistic is not smooth, as for a median, a maximum or mean - median. To test
    that, the statistic is also called on samples with repeated rows. A nonsmooth part that is less than
    about a fifth of the standard error is not detected.

    Parameters
    ----------
    statistic : callable
        A function of the data arrays that returns a number, an array or a dict of numbers.
    *data : array_like
        Arrays with 2 to 200,000 rows. Row i of every array is one observation, and is left out of all of
        them together.

    Returns
    -------
    Jackknife
        The estimate, its bias and standard error, and the leave-one-out values.

    Examples
    --------
    >>> sn.jackknife(np.var, [1, 2, 6])  # The correction turns the divisor n into n - 1.
    Jackknife of 3 observations
               estimate    bias  corrected   se
    statistic     4.667  -2.333          7  3.5
    """
    if not callable(statistic) or not data:
        raise TypeError("jackknife takes the statistic, a function, and then the data: jackknife(np.mean, x)")
    argument_names = []
    with suppress(ValueError):  # Some built-in functions have no signature.
        argument_names = get_data_arguments(statistic, ())
    columns = convert_to_rows(assign_data_names(argument_names, data))
    n = len(columns[0])
    if not 2 <= n <= MAX_OBSERVATIONS:
        raise ValueError(f"data must have from 2 to {MAX_OBSERVATIONS:,} observations, not {n:,}")

    def evaluate_rows(rows: Array) -> Array:
        # Indexing copies, so a statistic may sort or overwrite its arguments.
        return _parse_statistic(statistic(*(column[rows] for column in columns)))

    all_rows = np.arange(n)
    with capture_warnings() as messages, track_progress(n, " samples") as progress:
        result = statistic(*(column.copy() for column in columns))
        estimate = _parse_statistic(result)
        values = np.empty((n, *estimate.shape))
        for i in all_rows:
            value = evaluate_rows(all_rows != i)
            if value.shape != estimate.shape:
                raise ValueError(f"statistic has shape {estimate.shape}, but {value.shape} without row {i}")
            values[i] = value
            progress.update()

    problems = [f"the statistic warned: {messages[0]}"] if messages else []
    with capture_warnings(), np.errstate(all="ignore"):
        atol = _measure_permutation_error(evaluate_rows, estimate, n)
        is_nonsmooth = find_nonsmooth_entries(evaluate_rows, values, columns)
    has_names = hasattr(result, "keys") and estimate.ndim == 1  # a dict or a pandas Series
    names = list(map(str, result.keys())) if has_names else []
    return Jackknife.from_values(
        estimate, values, names, atol=atol, is_nonsmooth=is_nonsmooth, problem="; ".join(problems)
    )


def _measure_permutation_error(evaluate_rows: RowStatistic, estimate: Array, n: int) -> Array:
    """A bound on the rounding error: permuting the rows changes a symmetric statistic by that alone."""
    rng = np.random.default_rng(0)
    permuted_values = [evaluate_rows(rng.permutation(n)) for _ in range(PERMUTATION_COUNT)]
    return ROUNDING_FACTOR * np.ptp([estimate, *permuted_values], axis=0)


def _estimate_rounding(value: Array) -> Array:
    return ROUNDING_FACTOR * np.finfo(float).eps * np.abs(value)


def _parse_statistic(value: Any) -> Array:
    array = np.array(list(value.values()) if isinstance(value, dict) else value)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise TypeError(f"statistic must return real numbers, not {value!r}")
    return array.astype(float)


def _describe_undefined_values(label: str, estimate: Array, values: Array) -> str:
    if not np.isfinite(estimate).all():
        return f"{label} has no finite value on the whole sample"
    is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    return f"{label} has no finite value without observation {np.flatnonzero(~is_finite)[0]}"


def _format_names(names: Sequence[str], mask: Array) -> str:
    """The first of the names that `mask` selects, and the number of others."""
    first, *others = np.flatnonzero(mask).tolist()
    return f"{names[first]} (and {len(others)} more)" if others else names[first]
