"""Profile curves, significance functions and joint regions: results that can be called and plotted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.progress import show_progress
from statnotes.core.results import Interval, format_status_note, unwrap_scalar
from statnotes.core.tables import Result, Table, format_with_uncertainty
from statnotes.core.validation import convert_to_floats
from statnotes.evaluation.targets import Target
from statnotes.wald import compute_normal_quantile
lazy from statnotes.display.likelihood import plot_curve, plot_region

from .hypothesis import Hypothesis
from .intervals import invert_test
from .mle import MLE
from .pivots import LIKELIHOOD_RATIO, Method

# The levels of the profile intervals that give the default range of a curve.
PROFILE_RANGE_LEVEL = 0.995
SIGNIFICANCE_RANGE_LEVEL = 0.999
# Where such an interval is unbounded, the range covers steps of the parameters this long.
UNBOUNDED_RANGE_STEP = 30  # in standard errors, or the search's scale if there are none
MAX_BOUNDED_RANGE_STEP = 2  # on the log or logit scale

CURVE_POINT_COUNT = 101
TABLE_POINT_COUNT = 7
REGION_GRID_SIZE = 61
REGION_MARGIN_DIVISOR = 20  # Each margin of a plot is the region's extent divided by this.


@dataclass(frozen=True, repr=False, eq=False)
class Curve(Result):
    """A function of one target, made by `fit.profile` or `fit.significance`. See chapter 14.

    Call it on a number or an array of the target's values.

    Attributes
    ----------
    target : str
        The name of the target.
    quantity : str
        "profile log-likelihood" or "significance".
    guides : tuple of float
        The heights at which the curve gives the 95% limits.
    status : str
        The status of the fit.

    Examples
    --------
    >>> curve = sn.families.exponential.fit([1, 2, 3]).profile("rate")
    >>> curve([0.5, 1]).round(3)
    array([-5.079, -6.   ])
    """

    target: str
    quantity: str
    guides: tuple[float, ...]
    status: str
    _mle: MLE
    _target: Target
    _method: Method | None = None  # None for the profile log-likelihood

    @show_progress
    def __call__(self, values: Any) -> Any:
        values = convert_to_floats(values, self.target)
        if not values.size:
            return values
        method = self._method
        H0 = _build_hypotheses(self._mle, self._target, values.reshape(1, -1), method)
        if method is None:
            return unwrap_scalar(H0.loglik_tilde.reshape(values.shape))
        root = np.where(self._mle.is_calibrated, method.pivot.compute_root(H0), np.nan)
        return unwrap_scalar(scipy.special.ndtr(root).reshape(values.shape))

    def plot(self, ax: Any = None, values: Any = None, **style: Any) -> Any:
        """Draw the curve, with dotted lines where it gives 95% limits. See chapter 14.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.
        values : array_like, optional
            The values of the target. The default spans a wide profile interval.
        **style
            Matplotlib's properties of the line.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> sn.families.exponential.fit([1, 2, 3]).significance("rate").plot().get_xlabel()
        'rate'
        """
        if values is None:
            values = np.linspace(*self._default_range, CURVE_POINT_COUNT)
        return plot_curve(values, self(values), self.guides, (self.target, self.quantity), ax, style)

    def build_table(self) -> Table:
        values = np.linspace(*self._default_range, TABLE_POINT_COUNT)
        width = np.ptp(values)
        rows = [
            [format_with_uncertainty(value, width), height]
            for value, height in zip(values, self(values), strict=True)
        ]
        return Table([self.target, self.quantity], rows, notes=[format_status_note(self.status)])

    @cached_property
    def _default_range(self) -> tuple[float, float]:
        level = PROFILE_RANGE_LEVEL if self._method is None else SIGNIFICANCE_RANGE_LEVEL
        return _choose_plot_range(self._mle, self._target, level)


@dataclass(frozen=True, repr=False, eq=False)
class Region(Result):
    """A joint confidence region for two targets, made by `fit.region`. See chapter 14.

    Call it on a pair of values, or of arrays that broadcast, for the test statistic.

    Attributes
    ----------
    targets : tuple of str
        The names of the two targets.
    level : float
        The confidence level.
    method : str
        "profile" or "Wald".
    cutoff : float
        The chi-square quantile: the region holds the pairs whose statistic is at most this.
    status : str
        The status of the fit.

    Examples
    --------
    >>> region = sn.families.normal.fit([1, 2, 4, 7]).region("mean", "sd")
    >>> region.contains(3.5, 2), region.contains(9, 2)
    (True, False)
    """

    targets: tuple[str, str]
    level: float
    method: str
    cutoff: float
    status: str
    _mle: MLE
    _targets: tuple[Target, Target]
    _method: Method

    @show_progress
    def __call__(self, first: Any, second: Any) -> Any:
        pairs = np.array(
            np.broadcast_arrays(convert_to_floats(first, "first"), convert_to_floats(second, "second"))
        )
        joint_target = Target.concatenate(*self._targets)
        H0 = _build_hypotheses(self._mle, joint_target, pairs.reshape(2, -1), self._method)
        statistic = np.where(self._mle.is_calibrated, self._method.pivot.compute_statistic(H0), np.nan)
        return unwrap_scalar(statistic.reshape(pairs.shape[1:]))

    def contains(self, first: Any, second: Any) -> Any:
        """Whether a pair of values is in the region. See chapter 14.

        Parameters
        ----------
        first, second : array_like
            Values of the two targets, which broadcast together.

        Returns
        -------
        bool or ndarray of bool
            True for each pair whose statistic is at most `cutoff`.

        Examples
        --------
        >>> sn.families.normal.fit([1, 2, 4, 7]).region("mean", "sd").contains([3, 9], 2)
        array([ True, False])
        """
        return self(first, second) <= self.cutoff

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the region's outline. See chapter 14.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.
        **style
            Matplotlib's properties of the contour.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> sn.families.normal.fit([1, 2, 4, 7]).region("mean", "sd").plot().get_ylabel()
        'sd'
        """
        first, second = np.meshgrid(self._build_grid(0), self._build_grid(1))
        return plot_region(first, second, self(first, second), self.cutoff, self.targets, ax, style)

    def build_table(self) -> Table:
        rows = [row for projection in self._projections for row in projection.build_table().rows]
        title = f"{100 * self.level:g}% {self.method} region: its extent"
        return Table(["target", "low", "high"], rows, title, [format_status_note(self.status)])

    @cached_property
    def _projections(self) -> list[Interval]:
        """The projection of the region on each axis, which is the interval with the same cutoff."""
        level = float(scipy.special.chdtr(1, self.cutoff))
        return [_compute_interval(self._mle, target, level, self._method) for target in self._targets]

    def _build_grid(self, axis: int) -> Array:
        projection = self._projections[axis]
        low, high = projection
        margin = (high - low) / REGION_MARGIN_DIVISOR
        if margin < np.inf:
            return np.linspace(low - margin, high + margin, REGION_GRID_SIZE)
        low, high = _choose_plot_range(self._mle, self._targets[axis], projection.level)
        return np.linspace(low, high, REGION_GRID_SIZE)


def build_profile_curve(mle: MLE, target: Target) -> Curve:
    cutoff = float(mle.loglik[0] - compute_normal_quantile(0.95) ** 2 / 2)
    has_limits = np.isfinite(cutoff) and mle.is_calibrated[0]
    guides = (cutoff,) if has_limits else ()
    return Curve(target.label, "profile log-likelihood", guides, str(mle.status[0]), mle, target)


def build_significance_curve(mle: MLE, target: Target, method: Method) -> Curve:
    return Curve(target.label, "significance", (0.025, 0.975), str(mle.status[0]), mle, target, method)


def build_region(mle: MLE, first: Target, second: Target, level: float, method: Method) -> Region:
    mle.check_target_rank(first.concatenate(second))
    return Region(
        targets=(first.label, second.label),
        level=level,
        method=method.pivot.interval_name,
        cutoff=float(scipy.special.chdtri(2, 1 - level)),
        status=str(mle.status[0]),
        _mle=mle,
        _targets=(first, second),
        _method=method,
    )


def _build_hypotheses(mle: MLE, target: Target, values: Array, method: Method | None) -> Hypothesis:
    """One hypothesis for each column of `values`, all on the same single fit."""
    mle.check_logpdf_unchanged()
    batch_indices = np.zeros(values.shape[1], int)
    use_expected_information = method is not None and method.use_expected_information
    return Hypothesis(mle, target, values, batch_indices, use_expected_information)


@show_progress
def _compute_interval(mle: MLE, target: Target, level: float, method: Method) -> Interval:
    limits = invert_test(mle, target, level, method).limits[0]
    return Interval(limits, target.label, level, method.pivot.interval_name)


@show_progress
def _choose_plot_range(mle: MLE, target: Target, level: float) -> tuple[float, float]:
    """The profile interval, with each limit that is not finite replaced by a value near the estimate."""
    low, high = _compute_interval(mle, target, level, Method(LIKELIHOOD_RATIO))

    # A step up, a step down and no step, along each coordinate.
    steps = UNBOUNDED_RANGE_STEP * np.kron(np.diag(mle.optimum.scale[:, 0]), [1, -1, 0])[..., None]
    space = mle.objective.space
    coordinates = target.get_coordinates(space)
    if coordinates and space.is_bounded[coordinates[0]]:
        steps = np.clip(steps, -MAX_BOUNDED_RANGE_STEP, MAX_BOUNDED_RANGE_STEP)
    theta = mle.objective.theta(mle.x[:, None] + steps, mle.batch_indices)
    values = np.r_[target.evaluate(theta).ravel(), low, high]
    values = values[np.isfinite(values)]

    if not np.isfinite(low):
        low = values.min()
    if not np.isfinite(high):
        high = values.max()
    return low, high
