"""Integrals of a density in one to three coordinates, by quadrature."""

from dataclasses import replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NOT_CONVERGED, OK
from statnotes.numerics.integrand.density import (
    Density,
    DivergentIntegralError,
    PointFunction,
    ScalarFunction,
)
from statnotes.numerics.integrand.slices import has_divergent_scale
from statnotes.numerics.integrand.tabulated import Tabulation
from statnotes.numerics.sampling.metropolis import SYMMETRIC_LOG_Q, draw_acceptances

from .frame import BULK_RADIUS, Frame
from .grid import Grid, build_grid
from .marginals import tabulate_function, tabulate_outermost_parameter

# By the number of parameters:
# The log of the absolute tolerance is this far below the peak. In three, more would take seconds.
LOG_ATOL_DROP = frozendict({1: 250, 2: 250, 3: 10})
MEAN_RTOL_FACTOR = frozendict({1: 1e-2, 2: 3, 3: 3})  # times the grid's tolerance
EVENT_ANCHOR_COUNT = frozendict({1: 20, 2: 1, 3: 0})
ROTATED_PANEL_WIDTH = frozendict({2: BULK_RADIUS / 16, 3: BULK_RADIUS / 2})
MAX_BATCHED_CELL_COUNT = frozendict({1: 250_000, 2: 1_000_000, 3: 2_250_000})

MAX_PLAIN_CELL_COUNT = 100_000  # for a target that takes one call per point
FINE_PANEL_WIDTH = BULK_RADIUS / 64
# A further grid, for a mean or for a marginal, may exceed the tolerance by these factors.
MEAN_GRID_RTOL_FACTOR = 10
MARGINAL_GRID_RTOL_FACTOR = 3
MIN_MEAN_GRID_RTOL = 1e-3  # a tail that decays slowly is extrapolated no better
MAX_MARGINAL_ERROR = 0.02  # in a probability; a marginal with more is NaN
TAIL_ERROR_FACTOR = 100  # the tails are extrapolated for the density, not for g times the density
MAX_UNDEFINED_PROBABILITY = 1e-6  # of the set where g is NaN, in a mean
MIN_PILOT_MEAN = 1e-100  # replaces a pilot estimate of zero
PILOT_NODE_STRIDE = 7
CHECK_DRAW_COUNT = 4000
# A probability must agree with the frequency in those draws to within the sum of these.
CHECK_ATOL = 0.002
CHECK_STANDARD_ERRORS = 5
RANDOM_WALK_STEP_SIZES = (1, 0.3) * 7 + (0.03, 0.003)  # in standard deviations


def compute_log_atol(density: Density, frame: Frame) -> float:
    """The log of the absolute tolerance of a grid."""
    return density.evaluate_log_density(frame.center[:, None])[0] - LOG_ATOL_DROP[len(frame.center)]


class QuadratureIntegral:
    """A grid over a density, and the integrals that follow from it.

    Functions take points (p, N) on the unconstrained scale. `error` is that of a probability, and is
    conservative.
    """

    def __init__(self, density: Density, frame: Frame) -> None:
        self.density = density
        self.center = frame.center
        self.spikes = list(frame.spikes)
        self.parameter_count = len(frame.center)
        self.grid = build_grid(density.evaluate_log_density, frame, compute_log_atol(density, frame))
        if self.grid.is_divergent or has_divergent_scale(density, frame.center):
            raise DivergentIntegralError
        self.log_integral = self.grid.log_integral
        self.error = self.grid.error
        self.status = OK if self.error < self.grid.rtol else NOT_CONVERGED

    @property
    def points(self) -> Array:
        return self.grid.nodes.points

    def compute_means(self, g: PointFunction) -> Array:
        """The mean of each component of g: on the existing nodes if they suffice, or else on new grids."""

        def evaluate_with_magnitudes(u: Array) -> Array:
            values = g(u.reshape(len(u), -1)).reshape(-1, *u.shape[1:])
            return np.concatenate([values, np.abs(values)])

        result = self.grid.lines.compute_conditional_means(evaluate_with_magnitudes)
        means, mean_magnitudes = result.means.reshape(2, -1)
        errors, _ = (result.errors + TAIL_ERROR_FACTOR * result.tail_parts).reshape(2, -1)
        rtol = self.grid.rtol * MEAN_RTOL_FACTOR[self.parameter_count]
        for component in np.flatnonzero(~(errors <= rtol * mean_magnitudes)):
            means[component] = self._integrate_component(g, component)
        return means

    def estimate_standard_errors(self, g: PointFunction) -> Array:
        """Zero for each component of g: quadrature has no Monte Carlo error."""
        return np.zeros(len(g(self.center[:, None])))

    def compute_probability(self, indicator: ScalarFunction) -> float:
        """The probability of an event; NaN if it disagrees with the frequency in random draws."""
        draws = self.draw_points(CHECK_DRAW_COUNT, np.random.default_rng(0))
        inside = draws[:, indicator(draws) > 0]
        frequency = inside.shape[1] / CHECK_DRAW_COUNT
        # A few draws anchor the grid in an event that is too narrow for the initial nodes.
        anchors = inside[:, : EVENT_ANCHOR_COUNT[self.parameter_count]]
        probability = self._integrate_positive_part(indicator, anchors)
        standard_error = np.sqrt(max(probability, frequency) / CHECK_DRAW_COUNT)
        is_consistent = abs(probability - frequency) <= CHECK_ATOL + CHECK_STANDARD_ERRORS * standard_error
        return min(float(probability), 1.0) if is_consistent else np.nan

    def tabulate_marginal(self, g: ScalarFunction, index: int | None, *, is_batched: bool) -> Tabulation:
        """The distribution of g, which is the parameter `index` unless that is None."""
        p = self.parameter_count
        if p == 1 or index == 0:
            grid = self.grid
        elif index is None:
            grid = self._rebuild_grid(self._rotate_frame(g))
        else:
            grid = self._rebuild_grid(self.grid.frame.set_outermost_parameter(index))

        # Lines in a new direction can miss a narrow ridge that the original ones crossed.
        needs_fine_grid = p == 2 and not self._is_consistent(grid)
        if needs_fine_grid:
            grid = self._rebuild_grid(replace(self.grid.frame, outer_panel_width=FINE_PANEL_WIDTH))
        if index is None or needs_fine_grid:
            max_cell_count = MAX_BATCHED_CELL_COUNT[p] if is_batched else MAX_PLAIN_CELL_COUNT
            distribution = tabulate_function(grid, g, max_cell_count)
        else:
            distribution = tabulate_outermost_parameter(grid)
        if not self._estimate_grid_error(grid) < MAX_MARGINAL_ERROR:
            return Tabulation(distribution.make_undefined_distribution(), is_accurate=False)
        return Tabulation(distribution, is_accurate=self._is_consistent(grid))

    def draw_points(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws: by inversion in one coordinate, or else random walks from weighted nodes."""
        if self.parameter_count == 1:
            theta = tabulate_outermost_parameter(self.grid).compute_quantile(rng.random((1, count)))
            return self.density.space.unconstrain(theta)
        points, probabilities = self.grid.nodes
        starts = points[:, rng.choice(len(probabilities), count, p=probabilities / probabilities.sum())]
        return self._run_random_walk(starts, rng)

    def _run_random_walk(self, x: Array, rng: np.random.Generator) -> Array:
        """Metropolis steps from the points x (p, N), which remove the discreteness of the nodes."""
        log_pi_x = self.density.evaluate_log_density(x)
        for step_size in RANDOM_WALK_STEP_SIZES:
            y = x + step_size * self.grid.frame.basis @ rng.standard_normal(x.shape)
            log_pi_y = self.density.evaluate_log_density(y)
            is_accepted = draw_acceptances(log_pi_x, log_pi_y, SYMMETRIC_LOG_Q, SYMMETRIC_LOG_Q, rng)
            x = np.where(is_accepted, y, x)
            log_pi_x = np.where(is_accepted, log_pi_y, log_pi_x)
        return x

    def _integrate_component(self, g: PointFunction, component: int) -> float:
        """The mean of one component of g, with a new grid for each of its signs."""
        positive_part = self._integrate_positive_part(lambda u: g(u)[component])
        negative_part = self._integrate_positive_part(lambda u: -g(u)[component])
        points, probabilities = self.grid.nodes
        undefined_probability = probabilities[np.isnan(g(points)[component])].sum()
        return np.nan if undefined_probability > MAX_UNDEFINED_PROBABILITY else positive_part - negative_part

    def _integrate_positive_part(self, g: ScalarFunction, anchors: Array | None = None) -> float:
        """The mean of max(g, 0) on a new grid: infinite if it diverges, NaN if the grid is inaccurate."""

        def evaluate_log_integrand(u: Array) -> Array:
            logs = np.log(np.fmax(g(u), 0))
            is_positive = np.isfinite(logs)
            logs[~is_positive] = -np.inf
            if is_positive.any():
                logs[is_positive] += self.density.evaluate_log_density(u[:, is_positive])
            return logs

        # A pilot estimate of the mean scales the absolute tolerance.
        points, probabilities = self.grid.nodes
        pilot_values = np.nan_to_num(np.fmax(g(points[:, ::PILOT_NODE_STRIDE]), 0), posinf=0)
        pilot_mean = pilot_values @ probabilities[::PILOT_NODE_STRIDE] * PILOT_NODE_STRIDE
        log_atol = self.grid.log_atol + np.log(pilot_mean + MIN_PILOT_MEAN)

        frame = self.grid.frame
        if anchors is not None:
            frame = replace(frame, anchors=np.hstack([frame.anchors, anchors]))
        grid = build_grid(evaluate_log_integrand, frame, log_atol)
        if grid.is_divergent:
            return np.inf
        return (
            np.exp(grid.log_integral - self.log_integral)
            if grid.error < max(MEAN_GRID_RTOL_FACTOR * grid.rtol, MIN_MEAN_GRID_RTOL)
            else np.nan
        )

    def _rebuild_grid(self, frame: Frame) -> Grid:
        return Grid(self.density.evaluate_log_density, frame, self.grid.log_atol)

    def _is_consistent(self, grid: Grid) -> bool:
        """Whether another grid over the density is about as accurate as the first, and agrees with it."""
        return self._estimate_grid_error(grid) < MARGINAL_GRID_RTOL_FACTOR * max(grid.rtol, self.error)

    def _estimate_grid_error(self, grid: Grid) -> float:
        return max(grid.error, abs(grid.log_integral - self.log_integral))

    def _rotate_frame(self, g: ScalarFunction) -> Frame:
        """A frame whose innermost lines follow the direction in which g varies most, across its contours."""
        frame = self.grid.frame
        points, probabilities = self.grid.nodes
        order = np.argsort(g(points))
        probabilities = probabilities[order]
        z = np.tanh(np.linalg.solve(frame.basis, points[:, order] - frame.center[:, None]) / 3)
        weighted_ranks = probabilities * (probabilities.cumsum() - probabilities / 2 - 0.5)
        # The linear trend of g decides, unless g is symmetric and has only a quadratic one.
        linear_trend = z @ weighted_ranks
        quadratic_trend = (z * weighted_ranks) @ z.T
        _, rotation = np.linalg.eigh(
            np.outer(linear_trend, linear_trend) + quadratic_trend @ quadratic_trend / 10
        )
        basis = frame.basis @ rotation
        loadings = np.abs(basis) / np.linalg.norm(basis, axis=1, keepdims=True)
        return replace(
            frame,
            basis=basis,
            parameter_indices=tuple(loadings.argmax(axis=0)),
            outer_panel_width=ROTATED_PANEL_WIDTH[self.parameter_count],
        )
