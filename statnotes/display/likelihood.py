"""Plots of profile curves, significance functions and joint regions."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from statnotes.core.arrays import Array

MAX_CUTOFF_MULTIPLE = 100  # The statistic is clipped here, since a contour needs finite values.


def plot_curve(
    values: Array,
    heights: Array,
    guides: tuple[float, ...],
    labels: tuple[str, str],
    ax: Axes | None,
    style: dict[str, Any],
) -> Axes:
    """Plot `heights` against `values`, with a dotted horizontal line at each of the `guides`."""
    ax = ax or plt.gca()
    ax.plot(values, heights, **style)
    for height in guides:
        ax.axhline(height, color="0.5", linestyle=":", linewidth=1)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def plot_region(
    first: Array,
    second: Array,
    statistic: Array,
    cutoff: float,
    labels: tuple[str, str],
    ax: Axes | None,
    style: dict[str, Any],
) -> Axes:
    """Plot the contour at which `statistic`, on the grid of `first` and `second`, equals `cutoff`."""
    ax = ax or plt.gca()
    # The root of the statistic is nearly conical, so a coarse grid still gives a smooth contour.
    root = np.sqrt(np.minimum(statistic, MAX_CUTOFF_MULTIPLE * cutoff))
    # An empty line takes the next color of the cycle, and represents the contour in a legend.
    (line,) = ax.plot([], [], **style)
    contour_style: dict[str, Any] = {
        "colors": [line.get_color()],
        "linestyles": [line.get_linestyle()],
        "linewidths": line.get_linewidth(),
    }
    ax.contour(first, second, root, [np.sqrt(cutoff)], **contour_style)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax
