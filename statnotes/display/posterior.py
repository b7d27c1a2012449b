"""Plots of a posterior: a marginal density, and the traces of Markov chains."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from statnotes.core.arrays import Array

PLOTTED_CHAIN_COUNT = 4
MAX_PLOTTED_DRAWS = 500
EXTRA_COLUMN_THRESHOLDS = (3, 12)  # The grid of traces gains a column above each of these counts.
TRACE_HEIGHT_INCHES = 1.3
LABEL_HEIGHT_INCHES = 0.6


def plot_density(
    x: Array, density: Array, shaded: Sequence[tuple[Array, Array]], label: str, ax: Axes | None, style: dict
) -> Axes:
    """Plot a density, and fill the area under each (x, density) pair in `shaded`."""
    ax = ax or plt.gca()
    (line,) = ax.plot(x, density, **style)
    for shaded_x, shaded_density in shaded:
        ax.fill_between(shaded_x, shaded_density, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(xlabel=label, ylabel="density")
    return ax


def plot_traces(chains: Mapping[str, Array], ax: Any, style: dict) -> Any:
    """Plot a panel for each array (chain, draw), with its lowest and highest chains and two between."""
    if ax is None:
        ax = _create_trace_axes(len(chains))
    elif np.size(ax) != len(chains):
        raise ValueError(f"ax needs one axes for each of the {len(chains)} traces, not {np.size(ax)}")
    line_style = {"linewidth": 0.6, "linestyle": "-"} | style
    for panel, (name, draws) in zip(np.ravel(ax), chains.items(), strict=True):
        chain_count, draw_count = draws.shape
        draw_indices = np.arange(0, draw_count, 1 + draw_count // MAX_PLOTTED_DRAWS)
        ranks = np.linspace(0, chain_count - 1, PLOTTED_CHAIN_COUNT).astype(int)
        chain_indices = np.argsort(np.median(draws, axis=1))[ranks]
        panel.plot(draw_indices, draws[chain_indices][:, draw_indices].T, **line_style)
        panel.set_ylabel(name)
    return ax


def _create_trace_axes(count: int) -> Array:
    column_count = 1 + sum(count > threshold for threshold in EXTRA_COLUMN_THRESHOLDS)
    row_count = math.ceil(count / column_count)
    width = plt.rcParams["figure.figsize"][0]
    height = LABEL_HEIGHT_INCHES + TRACE_HEIGHT_INCHES * row_count
    figure = plt.figure(figsize=(width, height), layout="constrained")
    axes = np.array([figure.add_subplot(row_count, column_count, index + 1) for index in range(count)])
    for panel in axes[-column_count:]:
        panel.set_xlabel("draw")
    return axes
