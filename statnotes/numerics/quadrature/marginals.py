"""The distribution of one parameter or function, from the panels of a grid."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import ScalarFunction, compute_log_jacobian
from statnotes.numerics.integrand.tabulated import TabulatedDistribution, check_distribution_is_continuous

from .frame import Frame
from .grid import Grid
from .lines import LineIntegrals
from .rule import DEGREE, build_antiderivative_matrix, build_interpolation_matrix, estimate_roughness

# For a parameter:
CELLS_PER_PANEL = 2048
MIN_INTERPOLATED_PROBABILITY = 1e-9  # a panel with less is tabulated at its nodes alone
MIN_DENSITY_TO_ERROR_RATIO = 300  # below this, the polynomial is too imprecise
MIN_LOG_DENSITY = -1e4  # keeps the interpolation of logs finite

# For a function:
MIN_PANEL_PROBABILITY = 1e-10
MIN_CELL_PROBABILITY = 1e-16
MIN_LOG2_CELL_COUNT = 3  # in one panel
MAX_LOG2_CELL_COUNT = 13
POINTS_PER_KNOT = 8
DIFFERENCE_WINDOWS = (1, 2, 4, 8, 16, 32, 64)  # table points
MAX_EXTREMUM_COUNT = 7  # more local extrema in a density are artifacts of the separate lines
EXTREMUM_TAIL_PROBABILITY = 0.005
MIN_EXTREMUM_PROBABILITY = 1e-6  # of a bin


class Cells(NamedTuple):
    """Short segments of the innermost lines, on each of which a function is taken to be uniform."""

    low: Array  # the function's smaller value at the two ends
    high: Array
    probabilities: Array

    def take(self, index: Array | slice) -> Cells:
        return Cells(self.low[index], self.high[index], self.probabilities[index])


def tabulate_outermost_parameter(grid: Grid) -> TabulatedDistribution:
    """The marginal of the outermost parameter, from the polynomial on each of its panels."""
    lines = grid.lines
    panels = lines.panels
    left_tail, right_tail = lines.tails.masses[:, 0]
    panel_probabilities = lines.weights.sum(axis=1)
    panel_start_cdf = np.cumsum(panel_probabilities) - panel_probabilities
    panel_start_cdf[0] += left_tail

    node_t = panels.t.ravel()
    node_x, log_jacobians = _transform_outermost_coordinate(grid.frame, node_t)
    node_logs = np.maximum(
        panels.log_values.ravel() - lines.log_integrals[0] - log_jacobians, MIN_LOG_DENSITY
    )
    node_cdf = np.repeat(panel_start_cdf, DEGREE + 1)
    node_cdf[-1] = 1 - right_tail

    # Each cell is represented by its left edge.
    is_interpolated = panel_probabilities > MIN_INTERPOLATED_PROBABILITY
    values = lines.densities[is_interpolated]
    widths = panels.widths[is_interpolated, None]
    cell_t = (panels.t[is_interpolated, :1] + widths * np.linspace(0, 1, CELLS_PER_PANEL + 1))[:, :-1].ravel()
    partial_integrals = widths * values @ build_antiderivative_matrix(CELLS_PER_PANEL)
    cell_cdf = (panel_start_cdf[is_interpolated, None] + partial_integrals)[:, :-1].ravel()
    polynomial = (values @ build_interpolation_matrix(CELLS_PER_PANEL))[:, :-1].ravel()
    cell_x, log_jacobians = _transform_outermost_coordinate(grid.frame, cell_t)
    cell_densities = polynomial * np.exp(-log_jacobians)
    # In far tails and at edges the polynomial has no precision left, so interpolate the nodes' logs.
    is_imprecise = polynomial < MIN_DENSITY_TO_ERROR_RATIO * np.repeat(
        estimate_roughness(values), CELLS_PER_PANEL
    )
    cell_densities[is_imprecise] = np.exp(np.interp(cell_t[is_imprecise], node_t, node_logs))

    is_node_used = np.repeat(~is_interpolated, DEGREE + 1)
    is_node_used[-1] = True
    order = np.argsort(np.append(cell_t, node_t[is_node_used]), kind="stable")

    def merge_values(at_cells: Array, at_nodes: Array) -> Array:
        return np.append(at_cells, at_nodes[is_node_used])[order]

    domain = grid.frame.space.domains[grid.frame.parameter_indices[0]]
    return TabulatedDistribution(
        support=(domain.low, domain.high),
        x=merge_values(cell_x, node_x),
        probabilities=np.maximum.accumulate(np.clip(merge_values(cell_cdf, node_cdf), 0, 1)),
        densities=merge_values(cell_densities, np.exp(node_logs)),
    )


def _transform_outermost_coordinate(frame: Frame, t: Array) -> tuple[Array, Array]:
    """The outermost parameter on its declared scale at coordinates t, and log(d theta / d t)."""
    j = frame.parameter_indices[0]
    domain = frame.space.domains[j]
    scale = frame.basis[j, 0]
    u = frame.center[j] + scale * np.sinh(t)
    return domain.constrain(u), compute_log_jacobian(domain, u) + np.log(scale * np.cosh(t))


def tabulate_function(grid: Grid, g: ScalarFunction, max_cell_count: int) -> TabulatedDistribution:
    """The distribution of g, taken as linear on each of about `max_cell_count` cells of the grid."""
    cells = _build_cells(grid, g, max_cell_count)
    is_finite = np.isfinite(cells.high - cells.low)
    check_distribution_is_continuous(
        undefined_probability=cells.probabilities[~is_finite].sum(),
        atom_probability=cells.probabilities[is_finite & (cells.low == cells.high)].sum(),
    )
    cells = cells.take(is_finite & (cells.probabilities > MIN_CELL_PROBABILITY))
    cells = cells._replace(probabilities=cells.probabilities / cells.probabilities.sum())
    y = _choose_table_points(cells, parameter_count=len(grid.frame.center))
    cdf = _compute_cdf(cells, y)
    return TabulatedDistribution(
        support=(y[0], y[-1]), x=y, probabilities=cdf, densities=_differentiate_cdf(y, cdf)
    )


def _build_cells(grid: Grid, g: ScalarFunction, max_cell_count: int) -> Cells:
    """Divide every innermost panel that is not negligible into the same number of cells."""
    batches = [
        (lines, line_probabilities[lines.panels.line_indices] * lines.weights.sum(axis=1))
        for lines, line_probabilities in grid.collect_innermost_lines()
    ]
    panel_count = sum((probabilities > MIN_PANEL_PROBABILITY).sum() for _, probabilities in batches)
    log2_cell_count = np.clip(np.log2(max_cell_count / panel_count), MIN_LOG2_CELL_COUNT, MAX_LOG2_CELL_COUNT)
    parts = [
        _divide_panels(lines, probabilities, g, cell_count=2 ** int(log2_cell_count))
        for lines, probabilities in batches
        if (probabilities > MIN_PANEL_PROBABILITY).any()
    ]
    return Cells(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _divide_panels(
    lines: LineIntegrals, panel_probabilities: Array, g: ScalarFunction, cell_count: int
) -> Cells:
    is_used = panel_probabilities > MIN_PANEL_PROBABILITY
    panels = lines.panels.take(is_used)
    edges = panels.t[:, :1] + panels.widths[:, None] * np.linspace(0, 1, cell_count + 1)
    values = g(lines.compute_points(edges, panels.line_indices))
    masses = np.maximum(np.diff(lines.densities[is_used] @ build_antiderivative_matrix(cell_count)), 0)
    probabilities = masses * (panel_probabilities[is_used] / masses.sum(axis=1))[:, None]
    return Cells(
        low=np.fmin(values[:, 1:], values[:, :-1]).ravel(),
        high=np.fmax(values[:, 1:], values[:, :-1]).ravel(),
        probabilities=probabilities.ravel(),
    )


def _choose_table_points(cells: Cells, parameter_count: int) -> Array:
    """Approximate quantiles, and equally spaced points between them, so that low densities get points too."""
    if parameter_count == 1:
        subsample = cells
        knot_count = 500
    else:
        subsample = cells.take(slice(None, None, 7))
        knot_count = 160
    order = np.argsort(subsample.high)
    cdf = subsample.probabilities[order].cumsum() / subsample.probabilities.sum()
    levels = 1 / (1 + np.exp(-3 * np.sinh(np.linspace(-2.3, 2.3, knot_count))))
    quantiles = np.interp(levels, cdf, subsample.high[order])
    knots = np.unique([cells.low.min(), *quantiles, cells.high.max()])
    fractional_indices = np.arange(POINTS_PER_KNOT * (len(knots) - 1) + 1) / POINTS_PER_KNOT
    return np.unique(np.interp(fractional_indices, np.arange(len(knots)), knots))


def _compute_cdf(cells: Cells, y: Array) -> Array:
    """The probability below each y: that of the cells wholly below it, and part of those that contain it."""
    low, high, probabilities = cells
    first_inside = y.searchsorted(low, side="right")
    first_above = y.searchsorted(high)
    cdf = np.bincount(first_above, probabilities, len(y)).cumsum()

    # One entry for each pair of a cell and a table point inside it.
    inside_counts = np.maximum(first_above - first_inside, 0)
    cell_indices = np.repeat(np.arange(len(probabilities)), inside_counts)
    first_pairs = inside_counts.cumsum() - inside_counts
    y_indices = first_inside[cell_indices] + np.arange(len(cell_indices)) - first_pairs[cell_indices]
    lengths_below = y[y_indices] - low[cell_indices]
    partial_probabilities = probabilities[cell_indices] * lengths_below / (high - low)[cell_indices]
    cdf += np.bincount(y_indices, partial_probabilities, len(y))
    return np.maximum.accumulate(np.minimum(cdf, 1))


def _differentiate_cdf(y: Array, cdf: Array) -> Array:
    """The density at y, by differences over the narrowest window that removes spurious oscillation."""
    for window in DIFFERENCE_WINDOWS:
        indices = np.unique([*range(0, len(y) - window, window), len(y) - 1])
        edges = y[indices]
        densities = np.diff(cdf[indices]) / np.diff(edges)
        if _count_extrema(densities, cdf[indices]) <= MAX_EXTREMUM_COUNT:
            break
    return np.interp(y, (edges[1:] + edges[:-1]) / 2, densities)


def _count_extrema(densities: Array, edge_cdf: Array) -> int:
    """The local extrema of a histogram, apart from those in the tails or in nearly empty bins."""
    log_changes = np.round(np.diff(np.log(densities + 1e-300)), 4)
    is_extremum = np.diff(np.sign(log_changes)) != 0
    is_central = np.abs(edge_cdf[2:-1] - 0.5) < 0.5 - EXTREMUM_TAIL_PROBABILITY
    has_mass = np.diff(edge_cdf)[1:-1] > MIN_EXTREMUM_PROBABILITY
    return (is_extremum & is_central & has_mass).sum()
