"""The percentile, studentised and BCa limits of a bootstrap, with their Monte Carlo errors (chapter 21)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.evaluation.targets import Target

from .schemes import ParametricScheme, ResampleFits

TIE_RTOL = 1e-6  # the relative difference between two searches for the same maximum
REDRAW_COUNT = 50  # redraws of the resamples, which give a limit's Monte Carlo error to about 10%


class LimitRule(NamedTuple):
    """One method of interval: a statistic for each resample, and the limits as a function of those."""

    statistics: Array  # NaN where a resample has none
    apply_formula: Callable[[Array, Array], Array]  # from some statistics and their resamples' indices


class BootstrapLimits(NamedTuple):
    limits: Array  # (2,)
    errors: Array  # (2,): their Monte Carlo errors
    statistics: Array  # those of the `LimitRule`
    is_extreme: Array  # (2,): whether too few resamples lie beyond a limit to estimate it


def compute_bootstrap_limits(
    fits: ResampleFits, target: Target, estimate: float, values: Array, level: float, method: str
) -> BootstrapLimits:
    """The limits for a target with this `estimate`, and these `values` in the resamples."""
    alpha = (1 - level) / 2
    values = _merge_ties(values, estimate)
    if method == "percentile":
        rule = _build_percentile_rule(values, alpha)
    elif method == "studentised":
        rule = _build_studentised_rule(fits, target, estimate, values, alpha)
    else:
        rule = _build_bca_rule(fits, target, estimate, values, alpha)
    limits = _compute_conservative_limits(rule, np.arange(len(values)))
    return BootstrapLimits(limits, _estimate_limit_errors(rule), rule.statistics, _find_extreme_limits(rule))


def _find_extreme_limits(rule: LimitRule) -> Array:
    """A mask of the limits that depend on the least or the greatest statistic, or lie beyond them."""
    statistics = rule.statistics.copy()
    if not np.isfinite(statistics).all():
        return np.zeros(2, bool)
    statistics[[statistics.argmin(), statistics.argmax()]] = -np.inf, np.inf
    return np.isinf(rule.apply_formula(statistics, np.arange(len(statistics))))


def _merge_ties(values: Array, estimate: float) -> Array:
    """Replace by `estimate` the values that differ from it only by the error of a search."""
    distance = np.abs(values - estimate)
    return np.where(distance <= TIE_RTOL * distance[np.isfinite(distance)].mean(), estimate, values)


def _build_percentile_rule(values: Array, alpha: float) -> LimitRule:
    def apply_formula(selected_values: Array, replicate_indices: Array) -> Array:
        return formulas.percentile_limits(selected_values, alpha, 1 - alpha)

    return LimitRule(values, apply_formula)


def _build_studentised_rule(
    fits: ResampleFits, target: Target, estimate: float, values: Array, alpha: float
) -> LimitRule:
    se, resample_se = fits.estimate_standard_errors(target)
    if se == 0:
        se = np.nan

    def apply_formula(t: Array, replicate_indices: Array) -> Array:
        return formulas.studentised_limits(estimate, se, t, alpha)

    return LimitRule((values - estimate) / resample_se, apply_formula)


def _build_bca_rule(
    fits: ResampleFits, target: Target, estimate: float, values: Array, alpha: float
) -> LimitRule:
    L, weights = fits.compute_influence(target)
    acceleration = formulas.acceleration(L, weights)
    # A parametric bootstrap has one influence value for each resample, so they add Monte Carlo error too.
    is_simulated = isinstance(fits.scheme, ParametricScheme) and np.isfinite(acceleration)

    def apply_formula(selected_values: Array, replicate_indices: Array) -> Array:
        a = formulas.acceleration(L[replicate_indices], weights) if is_simulated else acceleration
        return formulas.bca_limits(estimate, selected_values, a, alpha)

    return LimitRule(values, apply_formula)


def _compute_conservative_limits(rule: LimitRule, replicate_indices: Array) -> Array:
    """The limits from these resamples, with the missing statistics at whichever infinity widens each."""
    statistics = rule.statistics[replicate_indices]
    is_missing = np.isnan(statistics)
    if not is_missing.any():
        return rule.apply_formula(statistics, replicate_indices)
    completions = [np.where(is_missing, infinity, statistics) for infinity in (-np.inf, np.inf)]
    lows, highs = np.transpose([rule.apply_formula(complete, replicate_indices) for complete in completions])
    return np.array([lows.min(), highs.max()])


def _estimate_limit_errors(rule: LimitRule) -> Array:
    """The standard deviation of each limit when the resamples are themselves drawn with replacement."""
    count = len(rule.statistics)
    rng = np.random.default_rng(0)
    redraws = (rng.integers(count, size=count) for _ in range(REDRAW_COUNT))
    limits = np.array([_compute_conservative_limits(rule, indices) for indices in redraws])
    # An infinite limit counts as the most extreme finite one.
    finite_limits = np.ma.masked_invalid(limits)
    minimum = finite_limits.min(axis=0).filled(np.nan)
    maximum = finite_limits.max(axis=0).filled(np.nan)
    return limits.clip(minimum, maximum).std(axis=0)
