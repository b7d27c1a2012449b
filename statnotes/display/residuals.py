"""Plots of residuals that should be independent and standard normal."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import scipy
from matplotlib.axes import Axes

from statnotes.core.arrays import Array

from .style import colors

MAX_VECTOR_POINTS = 2000  # More points are rasterized, which keeps a page small.
OVERPLOTTING_THRESHOLD = 500  # From this many points, the markers are more transparent.
BAND_POINT_COUNT = 99


def plot_residuals(residuals: Array, against: Array, label: str, axes: Any) -> Any:
    """Draw a normal quantile plot, and the residuals against the values `against`, which `label` names."""
    if axes is None:
        _, axes = plt.subplots(1, 2, figsize=(7, 3), sharey=True, layout="constrained")
    elif np.shape(axes) != (2,):
        raise ValueError(f"axes must be a pair, as from plt.subplots(1, 2), not of shape {np.shape(axes)}")
    left, right = axes
    marker_style = {
        "markersize": 3,
        "alpha": 0.7 if len(residuals) < OVERPLOTTING_THRESHOLD else 0.3,
        "rasterized": len(residuals) > MAX_VECTOR_POINTS,
    }
    _plot_normal_quantiles(left, residuals, marker_style)
    right.axhline(0, color=colors.grey, linewidth=1)
    right.plot(against, residuals, "o", **marker_style)
    right.set(xlabel=label)
    return axes


def _plot_normal_quantiles(ax: Axes, residuals: Array, marker_style: dict[str, Any]) -> None:
    n = len(residuals)
    expected = scipy.special.ndtri((np.arange(1, n + 1) - 0.5) / n)
    # The band is computed at ranks that are evenly spaced along the axis.
    probabilities = scipy.special.ndtr(np.linspace(expected[0], expected[-1], BAND_POINT_COUNT))
    ranks = np.unique(np.round(probabilities * n + 0.5).astype(int))
    # The k-th smallest of n uniform values has the beta(k, n + 1 - k) distribution.
    low, high = (
        scipy.special.ndtri(scipy.special.betaincinv(ranks, n + 1 - ranks, p)) for p in (0.025, 0.975)
    )
    ax.fill_between(
        expected[ranks - 1], low, high, color=colors.grey, alpha=0.25, linewidth=0, label="95% at each point"
    )
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=colors.grey, linewidth=1)
    ax.plot(expected, np.sort(residuals), "o", **marker_style)
    ax.set(xlabel="normal quantile", ylabel="quantile residual")
    ax.legend(loc="upper left")
