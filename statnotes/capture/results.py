"""The results of `capture_recapture`: one log-linear model, or an average of models weighted by AIC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.results import Interval, format_status_note
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, NOT_CONVERGED, NOT_IDENTIFIED, OK, warn_inference
from statnotes.core.tables import MAX_DISPLAY_ROWS, Result, Table
from statnotes.core.validation import check_choice, check_level

from .intervals import WeightedFits, find_tail_area_limits

CAUSES = frozendict(
    {
        NO_MAXIMUM: "empty cells make the likelihood rise for ever with N",
        NOT_IDENTIFIED: "empty cells make every N from the number seen upwards equally likely",
        NOT_CONVERGED: "the search failed",
        BOUNDARY: "empty cells put the estimate at the number seen, where there is no standard error",
    }
)
TABLE_HEADER = ("model", "estimate", "se", "deviance", "df", "AIC")
MAX_ERROR_RATE_RATIO = 1.2  # A profile interval whose error rate exceeds this multiple of nominal has a note.
TAIL_AREA_RTOL = 1e-4  # Models whose total weight cannot change a tail area by this much are not refitted.


@dataclass(frozen=True, repr=False, eq=False)
class LogLinear(Result):
    """One log-linear model's estimate of a population's size N. See chapter 19.

    Attributes
    ----------
    name : str
        The interactions, such as "12+23", or "independent".
    seen : int
        The number on at least one list.
    unseen : float
        The estimated number m on no list.
    estimate : float
        `seen` + `unseen`.
    se : float
        The square root of m + m^2 Var(log m).
    deviance : float
        The deviance of the observed cells.
    df : int
        The residual degrees of freedom. Cells that are fitted as exactly zero do not count, nor do the
        parameters that only they determine.
    aic : float
        The AIC, which counts every parameter.
    status : str
        "ok", or the reason why there is no regular estimate.
    design : ndarray
        The design matrix: a row for each history in binary order, the unseen one first.
    counts : ndarray
        The counts of the other histories.

    Examples
    --------
    >>> fit = sn.capture_recapture(sn.datasets.hepatitis, ["12"])
    >>> round(fit.unseen), round(fit.se, 1), round(fit.deviance, 2), fit.df
    (145, 30.9, 21.14, 2)
    """

    name: str
    seen: int
    unseen: float
    estimate: float
    se: float
    deviance: float
    df: int
    aic: float
    status: str
    design: Array
    counts: Array

    def interval(self, level: float = 0.95, method: str = "predictive") -> Interval:
        """A likelihood interval for N. See chapter 19.

        "predictive" puts each candidate count in the missing cell and compares the deviances of the
        completed tables (Regal and Hook 1984, Statistics in Medicine 3, 287-291). "profile" profiles the
        Poisson likelihood of the observed cells over exp(intercept), the expected number unseen, and adds
        the number seen. That omits the variation of the unseen count about its mean, so it is too short
        when the lists hold most of the population, and then says so.

        Parameters
        ----------
        level : float
            The confidence level.
        method : {"predictive", "profile"}
            Which likelihood to use.

        Returns
        -------
        Interval
            Limits for N, never below the number seen.

        Examples
        --------
        >>> fit = sn.capture_recapture(sn.datasets.hepatitis, ["12", "13", "23"])
        >>> np.round([fit.interval().pieces[0], fit.interval(method="profile").pieces[0]])
        array([[ 669., 3083.],
               [ 671., 3081.]])
        """
        level = check_level(level)
        check_choice(method, "method", ("profile", "predictive"))
        note = self._format_coverage_note(level) if method == "profile" and self.status == OK else ""
        return _compute_interval(
            [self], np.ones(1), level, method, status=self.status, scope="under this model", note=note
        )

    def build_table(self) -> Table:
        title = f"Log-linear model: {self.seen} seen"
        return Table([*TABLE_HEADER], [self._build_table_row()], title, [format_status_note(self.status)])

    def _build_table_row(self) -> list:
        return [self.name, self.estimate, self.se, round(self.deviance, 6), self.df, self.aic]

    def _format_coverage_note(self, level: float) -> str:
        """A note on the profile interval's approximate coverage, or "" if that is near `level`."""
        variance_fraction = max(1 - self.unseen / self.se**2, 0)  # that the profile likelihood accounts for
        coverage = scipy.special.chdtr(1, variance_fraction * scipy.special.chdtri(1, 1 - level))
        if 1 - coverage > MAX_ERROR_RATE_RATIO * (1 - level):
            return (
                f"This covers N only about {coverage:.0%} of the time, as it treats the unseen count as "
                'equal to its mean.\nmethod="predictive" allows for the difference.'
            )
        return ""


@dataclass(frozen=True, repr=False, eq=False)
class ModelAverage(Result):
    """The AIC-weighted average of log-linear models' estimates of N. See chapter 19.

    If models with no finite estimate hold 0.1% of the weight, the average has none either, and takes their
    status; below that they are left out. No average can test what all the models assume: that no three
    lists interact.

    Attributes
    ----------
    seen : int
        The number on at least one list.
    estimate : float
        The weighted average of the models' estimates.
    se : float
        Its standard error, which includes the spread between models (Buckland, Burnham and Augustin 1997,
        Biometrics 53, 603-618).
    status : str
        "ok", or the reason why there is no regular estimate. It is "boundary" if models with that status
        hold most of the weight.
    models : dict of LogLinear
        The fitted models by name, best first.
    weights : dict of float
        Their weights, in the same order.
    note : str
        The weight of the models that have each status other than "ok".

    Examples
    --------
    >>> average = sn.capture_recapture(sn.datasets.hepatitis)
    >>> round(average.weights["12+13+23"], 3), round(average.models["independent"].estimate, 1)
    (0.996, 388.5)
    """

    seen: int
    estimate: float
    se: float
    status: str
    models: Mapping[str, LogLinear]
    weights: Mapping[str, float]
    note: str

    def interval(self, level: float = 0.95, method: str = "all-pairs") -> Interval:
        """An interval for N that allows for model uncertainty. See chapter 19.

        "all-pairs" is the predictive interval of the model with every pair. That model contains all the
        others, so its coverage is near `level` whichever of them is true. In the rare case that it excludes
        the average `estimate`, it is extended to include it.

        "model-averaged" ends where the AIC-weighted average of the models' one-sided p-values is
        (1 - level)/2 (Fletcher and Turek 2012, Journal of Agricultural, Biological and Environmental
        Statistics 17, 38-51). It is shorter, but where interactions are real and hard to detect, a 95%
        interval can cover as little as 70%.

        Parameters
        ----------
        level : float
            The confidence level.
        method : {"all-pairs", "model-averaged"}
            How to allow for the choice of model.

        Returns
        -------
        Interval
            Limits for N, never below the number seen.

        Examples
        --------
        >>> average = sn.capture_recapture(sn.datasets.hepatitis)
        >>> np.round([average.interval().pieces[0], average.interval(method="model-averaged").pieces[0]])
        array([[ 669., 3083.],
               [ 655., 3080.]])
        """
        level = check_level(level)
        if check_choice(method, "method", ("all-pairs", "model-averaged")) == "all-pairs":
            return self._compute_all_pairs_interval(level)
        return self._compute_averaged_interval(level)

    def build_table(self) -> Table:
        rows = [["AIC average", self.estimate, self.se, "", "", "", "", self.status]]
        for name, fit in self.models.items():
            rows.append([*fit._build_table_row(), round(self.weights[name], 4), fit.status])
        title = f"{len(self.models)} log-linear model(s): {self.seen} seen"
        truncation = "`models` and `weights` hold the rows not shown." if len(rows) > MAX_DISPLAY_ROWS else ""
        return Table([*TABLE_HEADER, "weight", "status"], rows, title, [self.note, truncation])

    def _compute_all_pairs_interval(self, level: float) -> Interval:
        fit = max(self.models.values(), key=lambda fit: fit.design.any(axis=0).sum())
        interval = _compute_interval(
            [fit], np.ones(1), level, "all-pairs", status=fit.status, scope="with every pair in the model"
        )
        if np.isfinite(self.estimate + interval.low) and not interval.contains(self.estimate):
            limits = np.array([[min(interval.low, self.estimate), max(interval.high, self.estimate)]])
            return replace(interval, limits=limits, note="stretched to reach the AIC average")
        return interval

    def _compute_averaged_interval(self, level: float) -> Interval:
        weights = np.array(list(self.weights.values()))
        negligible_weight = TAIL_AREA_RTOL * (1 - level) / 2
        model_count = max(1, int(np.sum(np.cumsum(weights[::-1]) > negligible_weight)))
        fits = list(self.models.values())[:model_count]
        weights = weights[:model_count] / weights[:model_count].sum()
        note = "This can cover N far less often than its level says (chapter 19)."
        return _compute_interval(
            fits,
            weights,
            level,
            "model-averaged",
            status=self.status,
            scope="in some of the models",
            note=note if len(self.models) > 1 else "",
        )


def _compute_interval(
    fits: Sequence[LogLinear],
    weights: Array,
    level: float,
    method: str,
    *,
    status: str,
    scope: str,
    note: str = "",
) -> Interval:
    """The interval from the fits' weighted tail areas. `scope` names the models that a warning is about."""
    weighted_fits = WeightedFits(
        counts=fits[0].counts,
        designs=np.array([fit.design for fit in fits]),
        deviance=np.array([fit.deviance for fit in fits]),
        unseen=np.array([fit.unseen for fit in fits]),
        se=np.array([fit.se for fit in fits]),
        weights=weights,
    )
    cause = f"{scope}, {CAUSES.get(status)}"
    try:
        limits = find_tail_area_limits(weighted_fits, level, is_predictive=method != "profile")
    except FloatingPointError:
        limits = (np.nan, np.nan)
        status = NOT_CONVERGED
        cause = "a fit failed in the search for a limit"
    if status != OK:
        warn_inference(f"{status}: {cause} (chapter 19).")
    return Interval.from_pieces([limits], target="N", level=level, method=method, status=status, note=note)
