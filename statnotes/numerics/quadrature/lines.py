"""One level of an iterated integral: adaptive integrals along a batch of parallel lines."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import LogDensity, PointFunction
from statnotes.numerics.integrand.tail_checks import MIN_DECAY_RATE

from .frame import Frame
from .rule import (
    LOG_ZERO,
    MIN_EXPONENT,
    MIN_PANEL_WIDTH,
    WEIGHTS,
    estimate_integral_error,
    estimate_roughness,
    refine_panels,
)

# By the number of parameters:
PANEL_RTOL = frozendict({1: 1e-10, 2: 1e-5, 3: 2e-4})
MAX_PANEL_COUNT = frozendict({1: 3000, 2: 120, 3: 50})  # on one line, besides the initial ones

MAX_EVALUATION_COUNT = 12_000_000  # on one grid
TAIL_NODE_INDICES = np.array([[0, 3, 5], [-1, -4, -6]])[:, None]  # in a line's end panels, outermost first
# A decay rate below this multiple of the minimum, and lower than further in by this ratio, tends to 0.
PLATEAU_RATE_MULTIPLE = 500
PLATEAU_RATE_RATIO = 1.1


class CountedIntegrand:
    """A log-integrand that counts its evaluations, for all the levels of one grid."""

    def __init__(self, log_f: LogDensity) -> None:
        self._log_f = log_f
        self._evaluation_count = 0

    def evaluate_log_density(self, u: Array) -> Array:
        self._evaluation_count += u.shape[1]
        return self._log_f(u)

    def is_over_budget(self) -> bool:
        return self._evaluation_count > MAX_EVALUATION_COUNT


class Tails(NamedTuple):
    """The extrapolation of B lines beyond their end panels."""

    masses: Array  # (2, B): on the left and on the right
    errors: Array  # (B,)
    is_divergent: Array  # (B,)


class ConditionalMeans(NamedTuple):
    """Arrays (r, B), for r components of a function on B lines."""

    means: Array
    errors: Array
    tail_parts: Array  # the mean magnitude that comes from the extrapolated tails


class WeightedLines(NamedTuple):
    lines: LineIntegrals
    probabilities: Array  # (B,)


class LineIntegrals:
    """The integrals over coordinate `depth` and those inside it, on the lines through `origins` (p, B).

    `log_integrals` (B,) holds them. `densities`, `weights` (both panel by node) and `tails` are normalized,
    so that each line is a conditional distribution.
    """

    def __init__(
        self, integrand: CountedIntegrand, frame: Frame, origins: Array, depth: int, log_atol: Array
    ) -> None:
        p, self.line_count = origins.shape
        self.origins = frame.recenter_origins(origins, depth)
        self.direction = frame.basis[:, depth, None, None]
        self.inner: list[LineIntegrals] = []  # one batch for each round of refinement; none if innermost
        self._estimate_error = estimate_integral_error if p == 3 and depth > 0 else estimate_roughness

        def evaluate_log_integrand(t: Array, line_indices: Array) -> Array:
            points = self.compute_points(t, line_indices).reshape(p, -1)
            log_jacobians = np.log(np.cosh(t))
            if depth == p - 1:
                return integrand.evaluate_log_density(points).reshape(t.shape) + log_jacobians
            # A distant line represents more volume, and has more weight in a moment.
            inner_log_atol = (log_atol[line_indices, None] - 2 * log_jacobians).ravel()
            inner = LineIntegrals(integrand, frame, points, depth + 1, inner_log_atol)
            self.inner.append(inner)
            return inner.log_integrals.reshape(t.shape) + log_jacobians

        breakpoints = frame.compute_breakpoints(self.origins, depth)
        # A line that is wholly out of range keeps one panel.
        breakpoints[breakpoints[:, 0] == breakpoints[:, -1], -1] += MIN_PANEL_WIDTH
        self.panels = refine_panels(
            evaluate_log_integrand,
            breakpoints,
            rtol=PANEL_RTOL[p],
            log_atol=log_atol,
            max_panel_count=MAX_PANEL_COUNT[p] + breakpoints.shape[1],
            should_stop=integrand.is_over_budget,
            estimate_error=self._estimate_error,
        )
        panel_lines = self.panels.line_indices
        self._first_panels = np.searchsorted(panel_lines, np.arange(self.line_count))
        self._last_panels = np.append(self._first_panels[1:], len(panel_lines)) - 1

        max_logs = np.maximum(
            np.maximum.reduceat(self.panels.log_values.max(axis=1), self._first_panels), LOG_ZERO
        )
        values = np.exp(self.panels.log_values - max_logs[panel_lines, None])
        is_bounded = frame.space.is_bounded[frame.parameter_indices[depth]]
        tails = self._extrapolate_tails(max_logs, log_atol, is_bounded=is_bounded)
        weights = values * WEIGHTS * self.panels.widths[:, None]
        weights[self._first_panels, 0] += tails.masses[0]
        weights[self._last_panels, -1] += tails.masses[1]
        totals = self._sum_by_line(weights)
        self.log_integrals = max_logs + np.log(totals)

        totals[totals == 0] = 1
        self.densities = values / totals[panel_lines, None]
        self.weights = weights / totals[panel_lines, None]
        self.tails = Tails(tails.masses / totals, tails.errors / totals, tails.is_divergent)

    def compute_points(self, t: Array, line_indices: Array) -> Array:
        """The points (p, K, T) at coordinates t (K, T) on K of the lines."""
        return self.origins[:, line_indices, None] + self.direction * np.sinh(t)

    def compute_conditional_means(self, g: PointFunction) -> ConditionalMeans:
        """The mean of each component of g on each line. Here g takes points (p, K, T)."""
        panels = self.panels
        if self.inner:
            inner_means = [np.array(lines.compute_conditional_means(g)) for lines in self.inner]
            values, inner_errors, inner_tail_parts = self._gather_at_nodes(inner_means)
        else:
            values = g(self.compute_points(panels.t, panels.line_indices))
            inner_errors = inner_tail_parts = np.zeros(1)
        values = np.where(self.weights > 0, values, 0)
        left = np.abs(values[:, self._first_panels, 0])
        right = np.abs(values[:, self._last_panels, -1])
        panel_errors = (self._estimate_error(self.densities * values) * panels.widths)[..., None]
        errors = (
            self._sum_by_line(panel_errors)
            + self._sum_by_line(self.weights * inner_errors)
            + self.tails.errors * (left + right) / 2
        )
        tail_parts = (
            self._sum_by_line(self.weights * inner_tail_parts)
            + self.tails.masses[0] * left
            + self.tails.masses[1] * right
        )
        return ConditionalMeans(self._sum_by_line(self.weights * values), errors, tail_parts)

    def compute_divergent_fractions(self) -> Array:
        """For each line, the fraction of its mass that lies on lines whose tails do not decay."""
        if not self.inner:
            return self.tails.is_divergent.astype(float)
        inner_fractions = self._gather_at_nodes([lines.compute_divergent_fractions() for lines in self.inner])
        return np.maximum(self.tails.is_divergent, self._sum_by_line(self.weights * inner_fractions))

    def collect_innermost_lines(self, probabilities: Array) -> list[WeightedLines]:
        """The innermost lines with their probabilities, given the `probabilities` (B,) of these lines."""
        if not self.inner:
            return [WeightedLines(self, probabilities)]
        batch_ends = np.cumsum([lines.line_count for lines in self.inner])
        node_probabilities = np.zeros(batch_ends[-1])
        node_probabilities[self.panels.evaluation_indices] = (
            self.weights * probabilities[self.panels.line_indices, None]
        )
        innermost = []
        for lines, inner_probabilities in zip(
            self.inner, np.split(node_probabilities, batch_ends[:-1]), strict=True
        ):
            if inner_probabilities.any():
                innermost += lines.collect_innermost_lines(inner_probabilities)
        return innermost

    def _sum_by_line(self, terms: Array) -> Array:
        """From terms (..., panel, node) to sums (..., B)."""
        return np.add.reduceat(terms.sum(axis=-1), self._first_panels, axis=-1)

    def _gather_at_nodes(self, inner_values: list[Array]) -> Array:
        """From an array (..., inner line) for each inner batch to one array (..., panel, node)."""
        return np.concatenate(inner_values, axis=-1)[..., self.panels.evaluation_indices]

    def _extrapolate_tails(self, max_logs: Array, log_atol: Array, *, is_bounded: bool) -> Tails:
        """The tails, over exp(max_logs), on the assumption that the density is a power of the parameter."""
        nodes = np.array([self._first_panels, self._last_panels])[:, :, None], TAIL_NODE_INDICES
        t = self.panels.t[nodes]
        logs = self.panels.log_values[nodes]
        # A power of the parameter is an exponential in s.
        s = t
        min_rate = MIN_DECAY_RATE
        if is_bounded:
            s = np.sinh(t)
            logs = logs - np.log(np.cosh(t))
            min_rate = MIN_DECAY_RATE * np.abs(self.direction).max()
        logs = logs - max_logs[:, None]

        rates = np.diff(logs) / np.abs(np.diff(s))
        outer_rates = rates[..., 0]
        inner_rates = rates[..., 1]
        is_plateau = (outer_rates < PLATEAU_RATE_MULTIPLE * min_rate) & (
            inner_rates > PLATEAU_RATE_RATIO * outer_rates
        )
        is_decaying = (outer_rates > min_rate) & ~is_plateau
        end_values = np.exp(logs[..., 0])
        masses = np.where(is_decaying, end_values / outer_rates, 0)
        relative_errors = np.fmin(np.abs(inner_rates / outer_rates - 1), 1)
        errors = np.where(is_decaying, masses * relative_errors, end_values)
        is_significant = logs[..., 0] > np.maximum(log_atol - max_logs, MIN_EXPONENT)
        return Tails(masses, errors.sum(axis=0), (~is_decaying & is_significant).any(axis=0))
