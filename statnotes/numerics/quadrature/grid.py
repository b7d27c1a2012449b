"""The iterated integral of a density in up to three dimensions, with the nodes that it used."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import LogDensity

from .frame import LONG_EXTENT, Frame
from .lines import PANEL_RTOL, CountedIntegrand, LineIntegrals, WeightedLines

MAX_DIVERGENT_FRACTION = 1e-4  # more mass than this on lines with no decay makes the integral infinite
GRID_RTOL_FACTOR = 30  # times the tolerance of one panel
MIN_GRID_RTOL = 1e-5
MIN_NODE_PROBABILITY = 1e-14
TRUNCATION_LOG_MAGNITUDE = 2 / 3 * LONG_EXTENT  # mass beyond this may be finite only through truncation


class Nodes(NamedTuple):
    points: Array  # (p, N)
    probabilities: Array  # (N,)


class Grid:
    """The integral of exp(log_f) over the unconstrained scale. Its `error` is relative."""

    def __init__(self, log_f: LogDensity, frame: Frame, log_atol: float) -> None:
        self.frame = frame
        self.log_atol = log_atol
        self.rtol = max(GRID_RTOL_FACTOR * PANEL_RTOL[len(frame.center)], MIN_GRID_RTOL)
        self.integrand = CountedIntegrand(log_f)
        self.lines = LineIntegrals(
            self.integrand, frame, frame.center[:, None], depth=0, log_atol=np.array([log_atol])
        )
        self.log_integral = float(self.lines.log_integrals[0] + np.linalg.slogdet(frame.basis)[1])
        mean_of_one = self.lines.compute_conditional_means(lambda u: np.ones((1, *u.shape[1:])))
        self.error = float(mean_of_one.errors[0, 0])
        self.is_divergent = bool(self.lines.compute_divergent_fractions()[0] > MAX_DIVERGENT_FRACTION)

    def collect_innermost_lines(self) -> list[WeightedLines]:
        return self.lines.collect_innermost_lines(np.ones(1))

    @cached_property
    def nodes(self) -> Nodes:
        """The nodes whose probability is not negligible."""
        point_batches = []
        probability_batches = []
        for lines, line_probabilities in self.collect_innermost_lines():
            panels = lines.panels
            point_batches.append(lines.compute_points(panels.t, panels.line_indices))
            probability_batches.append(lines.weights * line_probabilities[panels.line_indices, None])
        points = np.concatenate(point_batches, axis=1)
        probabilities = np.concatenate(probability_batches)
        is_kept = probabilities > MIN_NODE_PROBABILITY
        return Nodes(points[:, is_kept], probabilities[is_kept])


def build_grid(log_f: LogDensity, frame: Frame, log_atol: float) -> Grid:
    """Integrate over a short extent, where formulas keep their precision, and over a long one if need be."""
    short_grid = Grid(log_f, frame, log_atol)
    has_failed = short_grid.is_divergent or short_grid.error > short_grid.rtol
    if not has_failed or frame.extent == LONG_EXTENT or short_grid.integrand.is_over_budget():
        return short_grid
    long_grid = Grid(log_f, replace(frame, extent=LONG_EXTENT), log_atol)
    if short_grid.is_divergent:
        is_better = not _is_truncated(long_grid) and long_grid.error < long_grid.rtol
    else:
        is_better = long_grid.error < short_grid.error
    return long_grid if is_better else short_grid


def _is_truncated(grid: Grid) -> bool:
    """Whether a long grid has mass near its ends, which are those of the floating-point range."""
    points, probabilities = grid.nodes
    is_bounded = grid.frame.space.is_bounded[:, None]
    log_magnitudes = np.where(is_bounded, np.abs(points), np.log(np.abs(points)))
    return probabilities[log_magnitudes.max(axis=0) > TRUNCATION_LOG_MAGNITUDE].sum() > grid.rtol
