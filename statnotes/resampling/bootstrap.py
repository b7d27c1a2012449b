"""The result of a bootstrap: bias, standard errors and intervals, each with its Monte Carlo error."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.results import Interval, Intervals, format_status_note
from statnotes.core.status import (
    MULTIPLE_MAXIMA,
    NOT_CONVERGED,
    NOT_REGULAR,
    OK,
    capture_warnings,
    combine_statuses,
    format_status_counts,
    merge_warnings,
    warn_status,
)
from statnotes.core.tables import Result, Table, format_error, format_with_uncertainty
from statnotes.core.validation import check_choice, check_level
from statnotes.simulation import Simulation

from .bootstrap_limits import BootstrapLimits, compute_bootstrap_limits
from .refit import compute_refit_tolerance
from .schemes import ResampleFits

INTERVAL_NAMES = frozendict(bca="BCa", percentile="percentile", studentised="studentised")
MOMENTS_NOTE_PREFIX = "Bias and se"  # A note that begins so does not apply to an interval.


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapInterval(Interval):
    """An `Interval` from a bootstrap. See chapter 21.

    Attributes
    ----------
    error : tuple of float
        The Monte Carlo errors of `low` and `high`.

    Examples
    --------
    >>> len(sn.families.gamma.fit(sn.datasets.precip.inches).bootstrap(rng=1).interval("shape").error)
    2
    """

    error: tuple[float, float] = (np.nan, np.nan)


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Result):
    """An estimate with its bootstrap bias and standard error, made by `fit.bootstrap`. See chapter 21.

    A resample's estimate on a boundary still counts. If one is NaN or infinite, or their tails are too heavy
    for a finite moment, then that parameter's `bias` or `se` is NaN, with a warning. Intervals remain.

    Attributes
    ----------
    names : tuple of str
        The parameters, in the order of the arrays.
    estimate : ndarray
        The estimate from the original data.
    bias, se : ndarray
        The bootstrap bias and standard error.
    bias_error, se_error : ndarray
        Their Monte Carlo errors.
    values : ndarray, shape (replicates, p)
        The estimate from each resample.
    statuses : ndarray of str
        The status of each resample's fit.
    kind : str
        "case", "cluster" or "parametric".
    status : str
        "ok" only if the original fit and every resample's are, and `bias` and `se` exist.
    notes : tuple of str
        The reasons for any other status.

    Examples
    --------
    >>> boot = sn.families.poisson.fit([4, 7, 3, 6]).bootstrap(rng=1)
    >>> boot.values.shape, boot.se.round(1)  # ideally sqrt(10) / 4
    ((1999, 1), array([0.8]))
    """

    names: tuple[str, ...]
    estimate: Array
    bias: Array
    bias_error: Array
    se: Array
    se_error: Array
    values: Array
    statuses: Array
    kind: str
    status: str
    notes: tuple[str, ...]
    _fits: ResampleFits
    _interval_status: str  # `status`, apart from the moments

    @property
    def failed(self) -> int:
        """The number of resamples whose status is not "ok"."""
        return int(np.sum(self.statuses != OK))

    @property
    def cov(self) -> Array:
        """The covariance matrix of the resamples' estimates."""
        values = np.ma.masked_invalid(np.where(np.isnan(self.se), np.nan, self.values))
        return np.ma.atleast_2d(np.ma.cov(values, rowvar=False)).filled(np.nan)

    @np.errstate(all="ignore")
    def interval(self, target: Any, level: float = 0.95, method: str | None = "bca") -> Interval:
        """A bootstrap interval for a parameter, or for a function of them. See chapter 21.

        Resamples that have no value are put wherever they widen the interval most, so a limit is infinite,
        or at an end of the domain, if there are more of them than its tail holds. A limit is NaN, as
        "not_converged", if no resample lies beyond it.

        Parameters
        ----------
        target : str or callable
            The name of a parameter, or a scalar function of all the parameters by name.
        level : float, default 0.95
            The confidence level.
        method : {"bca", "percentile", "studentised"}, default "bca"
            The last divides by the sandwich standard error, or in a parametric bootstrap by that from
            observed information.

        Returns
        -------
        Interval
            Its `error` holds the Monte Carlo errors of the two limits.

        Examples
        --------
        >>> fit = sn.families.exponential.fit(sn.datasets.aircondit.hours)
        >>> fit.bootstrap(9999, rng=1).interval(lambda rate: 1 / rate)
        95% BCa interval
        target   low  high
        g       5...  2...
        Monte Carlo errors: ...
        """
        level = check_level(level)
        method = str(method or "bca").lower().replace("ized", "ised")
        name = INTERVAL_NAMES[check_choice(method, "method", tuple(INTERVAL_NAMES))]
        mle = self._fits.mle
        psi = mle.wald.read_target(target)
        estimate = psi.evaluate(self.estimate[:, None])[0, 0]
        values = psi.evaluate(self.values.T)[0]

        result = compute_bootstrap_limits(self._fits, psi, estimate, values, level, method)
        limits, status, notes = self._diagnose_limits(result, name)
        warn_bootstrap_status(status, notes)

        low_error, high_error = np.where(np.isfinite(limits), result.errors, np.nan).tolist()
        notes.append(f"Monte Carlo errors: {format_error(low_error)} and {format_error(high_error)}")
        coordinates = psi.get_coordinates(mle.space)
        if coordinates is not None:
            limits = limits.clip(mle.space.low[coordinates], mle.space.high[coordinates])
        return BootstrapInterval(
            limits[None], psi.label, level, name, status, note=" ".join(notes), error=(low_error, high_error)
        )

    def intervals(self, level: float = 0.95, method: str | None = "bca") -> Intervals:
        """Every parameter's `interval`. See chapter 21.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of each interval.
        method : {"bca", "percentile", "studentised"}, default "bca"
            As in `interval`.

        Returns
        -------
        Intervals
            The arrays `low` and `high`, and a table.

        Examples
        --------
        >>> sn.families.gamma.fit(sn.datasets.precip.inches).bootstrap(rng=1).intervals().names
        ('shape', 'rate')
        """
        with merge_warnings():
            intervals = [self.interval(name, level, method) for name in self.names]
            return Intervals.from_intervals(self.estimate, intervals)

    def build_table(self) -> Table:
        rows = [
            [
                name,
                format_with_uncertainty(self.estimate[index], self.se[index]),
                format_with_uncertainty(self.bias[index], self.se[index]),
                format_error(self.bias_error[index]),
                self.se[index],
                format_error(self.se_error[index]),
            ]
            for index, name in enumerate(self.names)
        ]
        title = f"{self.kind.capitalize()} bootstrap, {len(self.values):,} resamples"
        header = ["", "estimate", "bias", "MC error of bias", "se", "MC error of se"]
        return Table(header, rows, title, [format_status_note(self.status), *self.notes])

    def _diagnose_limits(self, result: BootstrapLimits, name: str) -> tuple[Array, str, list[str]]:
        """The limits, or NaN if they are degenerate, with their status and notes."""
        limits = result.limits
        statuses = [self._interval_status]
        notes = [note for note in self.notes if not note.startswith(MOMENTS_NOTE_PREFIX)]
        missing_count = np.isnan(result.statistics).sum()
        if missing_count:
            statuses.append(NOT_REGULAR)
            notes.append(f"The limits hold wherever the {missing_count} resamples with no value may lie.")
        if np.isnan(limits).any() or limits[0] == limits[1]:
            limits = np.full(2, np.nan)
            statuses.append(NOT_REGULAR)
            notes.append(f"The {name} interval needs a smooth estimate, with resamples on both sides of it.")
        elif result.is_extreme.any():
            limits = np.where(result.is_extreme, np.nan, limits)
            statuses.append(NOT_CONVERGED)
            notes.append("A limit lies at or beyond the most extreme resample: use more replicates.")
        return limits, combine_statuses(statuses).item(), notes


def summarize_resamples(fits: ResampleFits, values: Array, statuses: Array, kind: str) -> Bootstrap:
    """The bias and standard error from the estimates `values` (B, p), with at most one warning."""
    mle = fits.mle
    estimate = mle.theta[:, 0]
    is_finite = np.isfinite(values).all(axis=0)
    # The resamples with no finite estimate are the most extreme, so the others would understate the moments.
    simulations = [Simulation(column, statuses) for column in np.where(is_finite, values, np.nan).T]
    with capture_warnings():
        mean, mean_error = _stack_estimates([simulation.mean() for simulation in simulations])
        variance, variance_error = _stack_estimates([simulation.variance() for simulation in simulations])
    se = np.sqrt(np.where(np.isfinite(estimate), variance, np.nan))

    all_statuses = [mle.status[0], *np.unique(statuses)]
    notes = _describe_irregular_fits(mle.status[0], statuses, values)
    is_constant = se <= compute_refit_tolerance(mle)
    if is_constant.any():
        se = np.where(is_constant, np.nan, se)
        all_statuses.append(NOT_REGULAR)
        name = mle.space.names[is_constant.argmax()]
        notes.append(f"Every resample gives the same {name}, so it has no se.")
    interval_status = combine_statuses(all_statuses).item()
    is_heavy = is_finite & np.isnan(variance)
    if is_heavy.any():
        all_statuses.append(NOT_REGULAR)
        name = mle.space.names[is_heavy.argmax()]
        notes.append(
            f"{MOMENTS_NOTE_PREFIX} need moments, but the tails of {name} are too heavy: use an interval."
        )
    status = combine_statuses(all_statuses).item()
    warn_bootstrap_status(status, notes)
    return Bootstrap(
        names=mle.space.names,
        estimate=estimate,
        bias=mean - estimate,
        bias_error=mean_error,
        se=se,
        se_error=variance_error / (2 * se),  # the delta method for a square root
        values=values,
        statuses=statuses,
        kind=kind,
        status=status,
        notes=tuple(notes),
        _fits=fits,
        _interval_status=interval_status,
    )


def warn_bootstrap_status(status: str, notes: list[str]) -> None:
    """Warn of a status other than "ok", with `notes` in place of its usual explanation."""
    warn_status(status, [*notes, "See chapter 21."], [status])


def _stack_estimates(estimates: list[Any]) -> Array:
    """The values of Monte Carlo estimates in one row, and their errors in a second."""
    return np.array([(estimate.value, estimate.error) for estimate in estimates]).T


def _describe_irregular_fits(original_status: str, statuses: Array, values: Array) -> list[str]:
    notes = []
    if original_status == MULTIPLE_MAXIMA:
        notes.append("To follow one of the tied maxima, bootstrap fit.local().")
    elif original_status != OK:
        notes.append(f'The fit itself is "{original_status}", and then the bootstrap need not be consistent.')
    if (statuses != OK).any():
        notes.append(f"The resamples are {format_status_counts(statuses)}.")
    missing_count = (~np.isfinite(values)).any(axis=1).sum()
    if missing_count:
        notes.append(
            f"{MOMENTS_NOTE_PREFIX} are NaN, as {missing_count} have no finite estimate: use an interval."
        )
    return notes
