"""Adaptive Clenshaw-Curtis quadrature along many lines at once, from the logarithm of the integrand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from statnotes.core.arrays import Array

DEGREE = 16
ANGLES = np.linspace(np.pi, 0, DEGREE + 1)
NODES = (1 + np.cos(ANGLES)) / 2  # on a panel from 0 to 1
TO_CHEBYSHEV = np.linalg.inv(np.cos(np.outer(np.arange(DEGREE + 1), ANGLES)))
WEIGHTS = TO_CHEBYSHEV[:, ::2] @ (1 / (1 - np.arange(0, DEGREE + 1, 2) ** 2))
# The embedded rule on every second node. Its difference from the full rule is a conservative error estimate.
COARSE_WEIGHTS = np.zeros(DEGREE + 1)
COARSE_WEIGHTS[::2] = np.linalg.solve(
    np.cos(np.outer(np.arange(DEGREE // 2 + 1), ANGLES[::2])),
    [0 if k % 2 else 1 / (1 - k**2) for k in range(DEGREE // 2 + 1)],
)

LOG_ZERO = -1e300  # replaces -inf as an offset, since -inf - (-inf) is NaN
MIN_EXPONENT = -700  # exp() of anything lower is subnormal, and slow
MIN_PANEL_WIDTH = 1e-12  # floating point cannot resolve the nodes of a narrower panel
MAX_PEAK_EXCESS = 4  # a log-integrand that may rise more between two nodes has an unresolved peak
NEGLIGIBLE_LOG_DROP = 40  # a peak this far below a line's maximum is lost in rounding
STEEP_LOG_DROP = 8  # between adjacent nodes
TIE_RTOL = 1e-9


@dataclass(frozen=True)
class Panels:
    """Subintervals of a batch of lines, one along the first axis of each array."""

    line_indices: Array  # (K,): the index of the panel's line
    t: Array  # (K, DEGREE + 1): its nodes
    log_values: Array  # (K, DEGREE + 1): the log-integrand there
    evaluation_indices: Array  # (K, DEGREE + 1): the order in which the nodes were evaluated

    @classmethod
    def from_parts(cls, parts: Sequence[Panels]) -> Panels:
        """All the panels of `parts`, sorted by line and then along it."""
        panels = cls(
            line_indices=np.concatenate([part.line_indices for part in parts]),
            t=np.concatenate([part.t for part in parts]),
            log_values=np.concatenate([part.log_values for part in parts]),
            evaluation_indices=np.concatenate([part.evaluation_indices for part in parts]),
        )
        return panels.take(np.lexsort((panels.t[:, 0], panels.line_indices)))

    @property
    def widths(self) -> Array:
        return self.t[:, -1] - self.t[:, 0]

    def take(self, index: Array) -> Panels:
        return Panels(
            self.line_indices[index], self.t[index], self.log_values[index], self.evaluation_indices[index]
        )


def estimate_roughness(values: Array) -> Array:
    """The size of the last two Chebyshev coefficients: the interpolation error on a panel of width 1."""
    return np.abs(values @ TO_CHEBYSHEV[:, -2:]) @ np.ones(2)


def estimate_integral_error(values: Array) -> Array:
    """The error of the integral alone, which is below the roughness if the coefficients decay fast."""
    last_coefficients = estimate_roughness(values)
    middle_coefficients = np.abs(values @ TO_CHEBYSHEV[:, 7:9]) @ np.ones(2)
    # At a kink, the ratio of the two is about 1 / 4.
    return last_coefficients * np.fmin(1, 3 * last_coefficients / middle_coefficients)


@cache
def build_interpolation_matrix(cell_count: int) -> Array:
    """The matrix from a panel's values to their polynomial at the edges of `cell_count` equal cells."""
    return np.polynomial.chebyshev.chebval(np.linspace(-1, 1, cell_count + 1), TO_CHEBYSHEV.T)


@cache
def build_antiderivative_matrix(cell_count: int) -> Array:
    """The matrix from a panel's values to their integrals up to the edges of `cell_count` equal cells."""
    chebyshev = np.polynomial.chebyshev
    coefficients = chebyshev.chebint(TO_CHEBYSHEV.T, lbnd=-1) / 2
    return chebyshev.chebval(np.linspace(-1, 1, cell_count + 1), coefficients)


def refine_panels(
    log_f: Callable[[Array, Array], Array],
    breakpoints: Array,
    rtol: float,
    log_atol: Array,
    max_panel_count: int,
    should_stop: Callable[[], bool],
    estimate_error: Callable[[Array], Array] = estimate_roughness,
) -> Panels:
    """Split panels until the error of each is within tolerance of its line's integral.

    Parameters
    ----------
    log_f : callable
        `log_f(t, line_indices)` is the log-integrand at nodes (K, DEGREE + 1) of those K lines.
    breakpoints : ndarray, shape (lines, count)
        The initial panel edges of each line, in increasing order.
    rtol : float
        The error allowed on one panel, relative to the integral of its line.
    log_atol : ndarray, shape (lines,)
        The log of an absolute error that is always allowed.
    max_panel_count : int
        A line's refinement ends after this many panels have been evaluated.
    should_stop : callable
        Ends the refinement of all the lines when it returns True.
    estimate_error : callable
        From the integrand at the nodes to the error on a panel of width 1.
    """
    line_count = len(breakpoints)
    max_logs = np.full(line_count, LOG_ZERO)
    totals = np.zeros(line_count)  # each line's integral, over exp(max_logs)
    panel_counts = np.zeros(line_count)
    evaluation_count = 0
    accepted = []
    line_indices = np.arange(line_count)
    while len(breakpoints):
        panels, widths = _evaluate_panels(log_f, breakpoints, line_indices, evaluation_count)
        lines = panels.line_indices
        evaluation_count += panels.t.size
        panel_counts += np.bincount(lines, minlength=line_count)

        peak_indices = panels.log_values.argmax(axis=1)
        peak_logs = panels.log_values[np.arange(len(lines)), peak_indices]
        previous_max_logs = max_logs.copy()
        np.maximum.at(max_logs, lines, peak_logs)
        offsets = max_logs[lines]
        values = np.exp(np.maximum(panels.log_values - offsets[:, None], MIN_EXPONENT))
        masses = widths * (values @ WEIGHTS)
        totals = totals * np.exp(previous_max_logs - max_logs) + np.bincount(lines, masses, line_count)

        is_line_maximum = peak_logs >= offsets - TIE_RTOL * np.abs(offsets)
        excess = _estimate_peak_excess(panels.log_values, peak_indices, peak_logs, is_line_maximum)
        negligible_logs = np.maximum(offsets - NEGLIGIBLE_LOG_DROP, log_atol[lines])
        has_unresolved_peak = (excess > MAX_PEAK_EXCESS) & (peak_logs + excess > negligible_logs)
        tolerances = np.maximum(rtol * totals, np.exp(log_atol - max_logs))
        is_inaccurate = widths * estimate_error(values) > tolerances[lines]
        may_split = (widths > MIN_PANEL_WIDTH) & (panel_counts[lines] < max_panel_count) & (not should_stop())
        is_split = (has_unresolved_peak | is_inaccurate) & may_split

        totals = np.maximum(totals - np.bincount(lines, masses * is_split, line_count), 0)
        accepted.append(panels.take(~is_split))
        breakpoints = _choose_breakpoints(
            panels.take(is_split), peak_indices[is_split], has_unresolved_peak[is_split]
        )
        line_indices = lines[is_split]
    return Panels.from_parts(accepted)


def _evaluate_panels(
    log_f: Callable[[Array, Array], Array], breakpoints: Array, line_indices: Array, first_index: int
) -> tuple[Panels, Array]:
    """The nonempty panels between consecutive breakpoints, and their widths."""
    group, position = np.nonzero(breakpoints[:, 1:] > breakpoints[:, :-1])
    starts = breakpoints[group, position]
    widths = breakpoints[group, position + 1] - starts
    lines = line_indices[group]
    t = starts[:, None] + widths[:, None] * NODES
    evaluation_indices = first_index + np.arange(t.size).reshape(t.shape)
    return Panels(lines, t, log_f(t, lines), evaluation_indices), widths


def _estimate_peak_excess(
    logs: Array, peak_indices: Array, peak_logs: Array, is_line_maximum: Array
) -> Array:
    """A conservative estimate, from a parabola, of how far each log-integrand exceeds its highest node."""
    panel_indices = np.arange(len(logs))
    k = np.clip(peak_indices, 1, DEGREE - 1)
    middle = logs[panel_indices, k]
    left_spacing = NODES[k] - NODES[k - 1]
    right_spacing = NODES[k + 1] - NODES[k]
    left_gradient = (middle - logs[panel_indices, k - 1]) / left_spacing
    right_gradient = (logs[panel_indices, k + 1] - middle) / right_spacing
    half_curvature = (left_gradient - right_gradient) / (left_spacing + right_spacing)
    gradient = left_gradient - half_curvature * left_spacing
    step = gradient / (2 * half_curvature)
    has_vertex = (half_curvature > 0) & (step > -left_spacing) & (step < right_spacing)
    parabola_excess = np.where(has_vertex, 2 * (middle + gradient * step / 2 - peak_logs), 0)

    # Next to the highest node of a line, any steep drop may contain the peak.
    left_neighbor = logs[panel_indices, np.maximum(peak_indices - 1, 0)]
    right_neighbor = logs[panel_indices, np.minimum(peak_indices + 1, DEGREE)]
    drop = peak_logs - np.minimum(left_neighbor, right_neighbor)
    is_steep = is_line_maximum & (drop > STEEP_LOG_DROP) & (drop < np.inf)
    return np.maximum(parabola_excess, np.where(is_steep, 4 * drop, 0))


def _choose_breakpoints(panels: Panels, peak_indices: Array, has_unresolved_peak: Array) -> Array:
    """Breakpoints (K, 4) around an unresolved peak or an edge of the support, or else at the midpoint."""
    t = panels.t
    is_in_support = panels.log_values > -np.inf
    is_edge = is_in_support[:, 1:] != is_in_support[:, :-1]
    has_edge = is_edge.any(axis=1)
    edge_indices = is_edge.argmax(axis=1)
    left = np.where(has_edge, edge_indices, DEGREE // 2)
    right = np.where(has_edge, edge_indices + 1, DEGREE // 2)
    left = np.where(has_unresolved_peak, np.maximum(peak_indices - 1, 0), left)
    right = np.where(has_unresolved_peak, np.minimum(peak_indices + 1, DEGREE), right)
    panel_indices = np.arange(len(t))
    return np.column_stack([t[:, 0], t[panel_indices, left], t[panel_indices, right], t[:, -1]])
