"""The narrow components of a mixture, found by a fine scan of a cheap factor of the density."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain

from .density import Density, LogDensity, compute_unconstrained_limits

# The scan is at sd * sinh(t). Its spacing is 0.0035 sd, or 3.5 sd of the narrowest spike, at 5 sd.
SCAN_STEP = 7e-4
MIN_SCAN_RADIUS = 10  # standard deviations
RADIUS_CANDIDATES = 2.0 ** np.arange(-1, 24)
NEGLIGIBLE_LOG_MASS = 12  # the scan covers every octave of distance with more mass than this below the most
ROUND_NUMBERS = np.append(0, np.outer([-1, 1], np.outer(10.0 ** np.arange(-3, 3), np.arange(1, 20) / 2)))
UNDERFLOW_OFFSETS = np.array([-3, 0, 2.0])  # standard deviations
MAX_ROUGHNESS = 1e-5  # the fourth difference of a smooth log factor along the scan
ROUGHNESS_RTOL = 1e-3  # raises that in proportion to the log factor
MIN_PEAK_SHARPNESS = 1e-9  # a smaller second difference may be rounding error
MAX_PEAK_COUNT = 12  # on one axis
# In standard deviations. The narrowest spike still changes the log-density by 1e-5 half a cell away.
PLANE_STEP = 0.01
PLANE_RADIUS = 5

ZOOM_GRID = np.linspace(-1, 1, 33)
ZOOM_COUNT = 4
STEPS_PER_OCTAVE = 4
FLANK_FRACTIONS = 2.0 ** (np.arange(-40 * STEPS_PER_OCTAVE, 1) / STEPS_PER_OCTAVE)  # of the scan's radius
MIN_LOG_HEIGHT = 0.02  # of a spike above the background
MAX_SLOPE_RATIO = 0.25  # a flank ends where its drop per octave is this fraction of the largest so far
MAX_RELATIVE_WIDTH = 0.1  # of the scan's radius
TABLE_CELL_COUNT = 64  # on each flank
MAX_LOG_HEIGHT = 30
GRADIENT_STEP = 1e-3  # relative to the spike's width
MIN_NORMAL_LOADING = 1e-4
PLANE_CHECK_COUNT = 4


class Spike(NamedTuple):
    """A narrow excess over a smooth background, where `normal @ u` is between the first and last knots."""

    point: Array  # (p,): on its crest
    axis: int  # along which it was found; the normal is 1 there
    normal: Array  # (p,)
    knots: Array  # (K + 1,)
    heights: Array  # (K,): the density between the knots, over that of the background
    is_planar: bool = True  # otherwise it is curved, or narrow in several directions

    def contains(self, u: Array) -> Array:
        offsets = self.normal @ u
        return (self.knots[0] < offsets) & (offsets < self.knots[-1])


def find_spikes(density: Density, center: Array, sd: Array) -> list[Spike]:
    """The spikes of the density's cheap factor that cross the axes through `center`, or lie in its plane."""
    log_factor = density.evaluate_log_factor
    if log_factor is None:
        return []
    if density.start_sd is not None:
        center = np.asarray(density.start)
        sd = np.minimum(sd, density.start_sd)
    radii = _choose_radii(density, center, sd)
    if len(center) > 1 and not _may_have_spikes(log_factor, center, sd, radii):
        return []
    spikes = _scan_axes(density, log_factor, center, sd, radii)
    if not spikes and len(center) == 2 and has_underflow(log_factor, center, sd):
        return _scan_axes(density, log_factor, _scan_plane(log_factor, center, sd), sd, radii)
    return spikes


def has_underflow(log_factor: LogDensity, center: Array, sd: Array) -> bool:
    """Whether a term of the factor underflows near `center`, as a distant component of a mixture does."""
    underflows = []
    with np.errstate(under="call", call=lambda *_: underflows.append(True)):
        log_factor(center[:, None] + np.outer(sd, UNDERFLOW_OFFSETS))
    return bool(underflows)


def remove_spikes(density: Density, spikes: list[Spike]) -> Density:
    """The background: within each spike, the cheap factor has its value at the spike's upper end."""
    log_factor = density.evaluate_log_factor
    assert log_factor

    def evaluate_log_density(u: Array) -> Array:
        moved = u.copy()
        for spike in spikes:
            moved[spike.axis] += np.where(spike.contains(moved), spike.knots[-1] - spike.normal @ moved, 0)
        return np.fmax(density.evaluate_log_density(u) - log_factor(u) + log_factor(moved), -np.inf)

    return replace(density, evaluate_log_density=evaluate_log_density, evaluate_log_factor=None)


def _scan_axes(
    density: Density, log_factor: LogDensity, center: Array, sd: Array, radii: Array
) -> list[Spike]:
    limits = compute_unconstrained_limits(density.space)
    spikes: list[Spike] = []
    for axis, radius in enumerate(radii):
        line = _Line(log_factor, center, axis)
        grid = _build_scan_grid(density.space.domains[axis], center[axis], sd[axis], radius)
        grid = grid[(limits[0, axis] < grid) & (grid < limits[1, axis])]
        logs = line.evaluate_log_density(grid)
        for index in _find_peak_indices(logs):
            spike = _measure_spike(line, grid[index - 1 : index + 2], radius)
            # A short support, as between two ordered neighbors, has no background.
            if (
                spike is None
                or not (logs[(grid < spike.knots[0]) | (grid > spike.knots[-1])] > -np.inf).any()
            ):
                continue
            spike = _orient_spike(log_factor, spike, sd)
            if not any(_is_same_spike(spike, other) for other in spikes):
                spikes.append(spike)
    return spikes


@dataclass(frozen=True)
class _Line:
    log_f: LogDensity
    origin: Array
    axis: int

    def compute_points(self, x: Array) -> Array:
        points = self.origin[:, None].repeat(x.size, axis=1)
        points[self.axis] = x.ravel()
        return points

    def evaluate_log_density(self, x: Array) -> Array:
        return self.log_f(self.compute_points(x)).reshape(x.shape)


def _choose_radii(density: Density, center: Array, sd: Array) -> Array:
    """How far (p,) the mass extends along each axis. If `center` is in a spike, `sd` is far too small."""
    p = len(center)
    moves = np.diag(sd)[:, :, None, None] * np.array([-RADIUS_CANDIDATES, RADIUS_CANDIDATES])
    logs = density.evaluate_log_density((center[:, None, None, None] + moves).reshape(p, -1)).reshape(
        p, 2, -1
    )
    log_masses = logs.max(axis=1) + np.log(RADIUS_CANDIDATES)
    has_mass = log_masses > log_masses.max(axis=1, keepdims=True) - NEGLIGIBLE_LOG_MASS
    return sd * np.maximum(2 * (has_mass * RADIUS_CANDIDATES).max(axis=1), MIN_SCAN_RADIUS)


def _may_have_spikes(log_factor: LogDensity, center: Array, sd: Array, radii: Array) -> bool:
    """A screen that costs one scan, however many axes there are.

    Away from a narrow component with exponential tails, its term in the mixture underflows. Any other
    makes the factor rough along a diagonal.
    """
    if has_underflow(log_factor, center, sd):
        return True
    directions = sd * np.geomspace(1, 0.8, len(sd)) * (-1) ** np.arange(len(sd))
    t_max = np.arcsinh((radii / sd).max())
    moves = directions[:, None] * np.sinh(np.arange(-t_max, t_max, SCAN_STEP))
    logs = log_factor(center[:, None] + moves)
    return not (np.abs(np.diff(logs, 4)) < MAX_ROUGHNESS * (1 + ROUGHNESS_RTOL * np.abs(logs[4:]))).all()


def _scan_plane(log_factor: LogDensity, center: Array, sd: Array) -> Array:
    """The highest point (2,) near the roughest one of a grid, for a spike that is narrow on both axes."""

    def evaluate_grid(x: Array, offsets: Array) -> tuple[Array, Array]:
        points = x[:, None, None] + sd[:, None, None] * np.array(np.meshgrid(offsets, offsets))
        return points, log_factor(points.reshape(2, -1)).reshape(points.shape[1:])

    points, logs = evaluate_grid(center, np.arange(-PLANE_RADIUS, PLANE_RADIUS, PLANE_STEP))
    roughness = np.nan_to_num(np.diff(logs, 4), nan=0, posinf=0)
    points, logs = evaluate_grid(
        points[..., 2:-2].reshape(2, -1)[:, roughness.argmax()], PLANE_STEP * ZOOM_GRID
    )
    return points.reshape(2, -1)[:, logs.argmax()]


def _build_scan_grid(domain: Domain, center: float, sd: float, radius: float) -> Array:
    """Increasing coordinates. They include round numbers, at which a spike of any width is found."""
    offsets = sd * np.sinh(np.arange(SCAN_STEP / 2, np.arcsinh(radius / sd), SCAN_STEP))
    grid = center + np.append(-offsets[::-1], offsets)
    round_numbers = domain.unconstrain(ROUND_NUMBERS)
    round_numbers = np.unique(round_numbers[np.abs(round_numbers - center) < radius])
    return np.insert(grid, grid.searchsorted(round_numbers), round_numbers)


def _find_peak_indices(logs: Array) -> Array:
    """The sharpest interior local maxima."""
    indices = 1 + np.flatnonzero((logs[1:-1] >= logs[:-2]) & (logs[1:-1] > logs[2:]))
    sharpness = 2 * logs[indices] - logs[indices - 1] - logs[indices + 1]
    order = np.argsort(-sharpness)[:MAX_PEAK_COUNT]
    return indices[order[sharpness[order] > MIN_PEAK_SHARPNESS]]


def _measure_spike(line: _Line, bracket: Array, radius: float) -> Spike | None:
    """The spike at the peak within `bracket` (3,), if the factor levels off close to it on both sides."""
    crest = bracket[1]
    half_width = np.diff(bracket).max()
    if _find_flank_lengths(line, crest, radius) is None:
        return None
    for _ in range(ZOOM_COUNT):
        x = crest + half_width * ZOOM_GRID
        crest = x[line.evaluate_log_density(x).argmax()]
        half_width *= ZOOM_GRID[1] - ZOOM_GRID[0]
    lengths = _find_flank_lengths(line, crest, radius)
    if lengths is None:
        return None
    # The knots are densest at the crest, for a component with a cusp or with heavy tails.
    fractions = np.linspace(0, 1, TABLE_CELL_COUNT + 1) ** 2
    knots = np.unique(crest + np.outer(lengths * [-1, 1], fractions))
    logs = line.evaluate_log_density(knots)
    logs = np.maximum(logs[1:], logs[:-1]) - max(logs[0], logs[-1], logs.max() - MAX_LOG_HEIGHT)
    point = line.compute_points(np.array(crest))[:, 0]
    return Spike(point, line.axis, np.eye(len(point))[line.axis], knots, np.exp(np.maximum(logs, 0)))


def _find_flank_lengths(line: _Line, crest: float, radius: float) -> Array | None:
    """The distances (2,) at which the factor levels off. One smooth component never does, on a log scale."""
    distances = np.append(0, radius * FLANK_FRACTIONS)
    logs = line.evaluate_log_density(crest + np.array([-distances, distances]))
    drops = logs[:, :1] - logs[:, 1:]
    octave_drops = drops[:, STEPS_PER_OCTAVE:] - drops[:, :-STEPS_PER_OCTAVE]
    drops = drops[:, :-STEPS_PER_OCTAVE]
    is_level = octave_drops < MAX_SLOPE_RATIO * np.fmax.accumulate(octave_drops, axis=1)
    is_end = ((drops > MIN_LOG_HEIGHT) & is_level) | (drops == np.inf)
    lengths = distances[1 + is_end.argmax(axis=1)]
    return lengths if is_end.any(axis=1).all() and lengths.sum() < MAX_RELATIVE_WIDTH * radius else None


def _orient_spike(log_factor: LogDensity, spike: Spike, sd: Array) -> Spike:
    """The spike with the normal of its plane, as for a narrow prior on a difference of parameters."""
    if _is_planar(log_factor, spike, sd):
        return spike
    # The background's gradient cancels between the steepest points of the two flanks.
    slopes = np.diff(spike.heights) / np.diff(spike.knots)[1:]
    flanks = _Line(log_factor, spike.point, spike.axis).compute_points(
        spike.knots[[1 + slopes.argmax(), 1 + slopes.argmin()]]
    )
    steps = GRADIENT_STEP * np.ptp(flanks[spike.axis]) * sd / sd[spike.axis]
    points = flanks[:, :, None, None] + np.multiply.outer(np.diag(steps), [1, -1])[:, None]
    logs = log_factor(points.reshape(len(sd), -1)).reshape(points.shape[1:])
    gradient = (logs[0] - logs[1]) @ [1, -1] / steps
    normal = gradient / gradient[spike.axis]
    normal[np.abs(normal * sd) < MIN_NORMAL_LOADING * sd[spike.axis]] = 0
    shift = normal @ spike.point - spike.point[spike.axis]
    oblique = spike._replace(normal=normal, knots=spike.knots + shift)
    return oblique if _is_planar(log_factor, oblique, sd) else spike._replace(is_planar=False)


def _is_planar(log_factor: LogDensity, spike: Spike, sd: Array) -> bool:
    """Whether the spike is still there at random points of its plane, several widths away."""
    p = len(sd)
    width = np.ptp(spike.knots)
    moves = np.random.default_rng(0).normal(size=(p, PLANE_CHECK_COUNT)) * sd[:, None]
    moves *= max(1, width / sd[spike.axis])
    moves[spike.axis] -= spike.normal @ moves
    offsets = np.array([spike.normal @ spike.point, spike.knots[0], spike.knots[-1]])
    points = (spike.point[:, None] + moves)[:, None].repeat(len(offsets), axis=1)
    points[spike.axis] += (offsets - offsets[0])[:, None]
    crest, lower, upper = log_factor(points.reshape(p, -1)).reshape(len(offsets), -1)
    is_raised = crest - np.maximum(lower, upper) > np.log(spike.heights.max()) / 4
    return bool(np.isfinite(crest).any() and is_raised[np.isfinite(crest)].all())


def _is_same_spike(spike: Spike, other: Spike) -> bool:
    """Whether a spike was found before, on another axis or from another peak of the scan."""
    is_parallel = np.allclose(spike.normal * other.normal[spike.axis], other.normal, rtol=0.01, atol=0)
    return bool(is_parallel and other.contains(spike.point))
