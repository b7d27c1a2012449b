"""Checks for divergence and undefined values beyond the points that a grid or a chain visited."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.iteration import bisect_brackets

from .density import Density, PointFunction, compute_unconstrained_limits

# Distances t along a ray are on a log scale, and decay rates are those of the log-integrand with t.
COARSE_DISTANCES = np.array([6.0, 8, 11, 14, 18, 24, 32, 48, 80, 140, 230])
FINE_DISTANCES = np.append(np.arange(1.0, 40), np.geomspace(40, 230, 20))
MIN_RAY_LENGTH = 40  # on a log or logit scale, where the density is extrapolated beyond floating point
MIN_DECAY_RATE = 1e-4  # a lower rate counts as no decay
FAST_DECAY_RATE = 0.5  # a ray that always decays faster skips the fine distances
EXTRAPOLATION_RTOL = 0.02  # the relative error of an extrapolated rate
# A third difference above the threshold, over these offsets, indicates a loss of precision.
NOISE_OFFSETS = 1e-3 * np.arange(4)
NOISE_THRESHOLD = 1e-5
NOISE_CHANGE_FACTOR = 100  # raises the threshold where the log-integrand is steep
NEGLIGIBLE_LOG_DROP = 12  # a density this far below a typical value contributes no mass
BISECTION_COUNT = 40
MAX_EDGE_SEARCH_COUNT = 16  # approximate


class _Rays:
    """The 2p half-lines along the axes from the draw of highest density, and an integrand on them."""

    def __init__(self, density: Density, draws: Array, g: PointFunction | None) -> None:
        self.density = density
        self.g = g
        self.origin = draws[:, density.evaluate_log_density(draws).argmax()]
        p = len(self.origin)
        self.axes = np.tile(np.arange(p), 2)
        self.sides = np.repeat([-1, 1], p)
        # A bounded parameter is on a log scale already; a real one moves by its spread times e^t.
        self.is_bounded = density.space.is_bounded[self.axes]
        quartile_ranges = np.ptp(np.quantile(draws, [0.25, 0.75], axis=1), axis=0)
        self.spreads = np.where(quartile_ranges > 0, quartile_ranges, 1)[self.axes]
        lengths = np.abs(compute_unconstrained_limits(density.space).ravel() - self.origin[self.axes])
        self.max_distances = np.where(
            self.is_bounded, np.maximum(lengths, MIN_RAY_LENGTH), np.log(lengths / self.spreads)
        )

    def compute_points(self, ray_indices: Array, t: Array) -> Array:
        """The points (p, R * T) at distances t (T,) along each of R rays."""
        rays = ray_indices[:, None]
        t = np.minimum(t, self.max_distances[rays])
        moves = self.sides[rays] * np.where(self.is_bounded[rays], t, self.spreads[rays] * np.exp(t))
        p = len(self.origin)
        is_moved = np.arange(p)[:, None, None] == self.axes[rays]
        return (self.origin[:, None, None] + is_moved * moves).reshape(p, -1)

    def evaluate_integrand(self, ray_indices: Array, t: Array) -> tuple[Array, Array]:
        """The log magnitude and the sign, both (r, R, T), of g times the density with respect to t."""
        points = self.compute_points(ray_indices, t)
        t = np.minimum(t, self.max_distances[ray_indices, None])
        log_jacobians = np.where(self.is_bounded[ray_indices, None], 0, t)
        log_densities = self.density.evaluate_log_density(points).reshape(t.shape) + log_jacobians
        values = self.g(points).reshape(-1, *t.shape) if self.g else np.ones((1, *t.shape))
        log_magnitudes = np.where(np.isfinite(values), log_densities + np.log(np.abs(values)), -np.inf)
        return log_magnitudes, np.sign(values)


def detect_divergence(density: Density, draws: Array, g: PointFunction | None = None) -> Array:
    """For each component of g, whether g times the density has an infinite integral along an axis.

    The result (r,) is +1 or -1, the sign of that infinity; NaN if both occur; and 0 otherwise. One such
    line through a typical draw makes the whole integral infinite, however low the density is on it.
    """
    rays = _Rays(density, draws, g)
    coarse_logs, _ = rays.evaluate_integrand(np.arange(len(rays.axes)), COARSE_DISTANCES)
    is_in_range = rays.max_distances[:, None] > COARSE_DISTANCES[:-1]
    decays_slowly = np.diff(coarse_logs) > -FAST_DECAY_RATE * np.diff(COARSE_DISTANCES)
    is_suspect = (decays_slowly & is_in_range).any(axis=2)

    component_count = len(coarse_logs)
    is_positive_infinite = np.zeros(component_count, bool)
    is_negative_infinite = np.zeros(component_count, bool)
    for ray_index in np.flatnonzero(is_suspect.any(axis=0)):
        t = FINE_DISTANCES[rays.max_distances[ray_index] - 1 > FINE_DISTANCES]
        logs, signs = rays.evaluate_integrand(np.array([ray_index]), (t + NOISE_OFFSETS[:, None]).ravel())
        logs = logs.reshape(component_count, len(NOISE_OFFSETS), -1)
        signs = signs.reshape(logs.shape)[:, 0]
        for component in np.flatnonzero(is_suspect[:, ray_index]):
            index = _locate_divergence(rays, ray_index, t, logs[component])
            if index is None:
                continue
            if signs[component, index] > 0:
                is_positive_infinite[component] = True
            else:
                is_negative_infinite[component] = True
    divergence_signs = is_positive_infinite.astype(float) - is_negative_infinite
    return np.where(is_positive_infinite & is_negative_infinite, np.nan, divergence_signs)


def _locate_divergence(rays: _Rays, ray_index: int, t: Array, offset_logs: Array) -> int | None:
    """The index of the last reliable distance t, if the log-integrand (offset, T) does not decay there."""
    reliable_indices = _find_reliable_indices(offset_logs)
    if len(reliable_indices) < 4:
        return None
    logs = offset_logs[0]
    last = reliable_indices[-1]
    last_four = slice(last - 3, last + 1)
    if _is_decaying(logs[last_four], t[last_four]):
        return None
    if last + 1 < len(t) and logs[last + 1] < logs[last] - NEGLIGIBLE_LOG_DROP:
        near, far = rays.compute_points(np.array([ray_index]), t[last : last + 2]).T
        if _is_vanishing_between(rays.density, near, far):
            return None
    return last


def _find_reliable_indices(offset_logs: Array) -> Array:
    """The distances without rounding noise, up to two consecutive noisy ones; a single one may be a kink."""
    third_differences = np.diff(offset_logs, 3, axis=0)[0]
    changes = np.abs(offset_logs[-1] - offset_logs[0])
    is_reliable = np.abs(third_differences) < NOISE_THRESHOLD * (1 + NOISE_CHANGE_FACTOR * changes)
    follows_reliable = np.cumsum(is_reliable)[:-1] > 0
    noise_starts = np.flatnonzero(~is_reliable[:-1] & ~is_reliable[1:] & follows_reliable)
    end = noise_starts[0] if noise_starts.size else None
    return np.flatnonzero(is_reliable[:end])


def _is_decaying(logs: Array, t: Array) -> bool:
    """Whether four values of a log-integrand decrease without converging to a constant."""
    rates = -np.diff(logs) / np.diff(t)
    first_drop, second_drop = -np.diff(rates)
    limit = rates[-1]
    if 0 < 2 * second_drop < first_drop:
        # Aitken's extrapolation gives the limit of a rate that converges geometrically.
        limit -= second_drop**2 / (first_drop - second_drop)
    return bool(limit > MIN_DECAY_RATE + EXTRAPOLATION_RTOL * (rates[-1] - limit))


def _is_vanishing_between(density: Density, near: Array, far: Array) -> bool:
    """Whether a drop between two points belongs to the density, and is not overflow or a NaN."""
    if np.isfinite(density.evaluate_log_density(far[:, None])[0]):
        return True
    inside, outside = _bracket_support_edges(density, near[:, None], far[:, None])
    drop = density.evaluate_log_density(near[:, None]) - density.evaluate_log_density(inside)
    return bool(drop[0] > NEGLIGIBLE_LOG_DROP or density.is_exact_zero(outside[:, 0]))


def find_undefined_point(density: Density, draws: Array) -> Array | None:
    """A point where the log-density is undefined although the adjacent density is not negligible."""
    median = np.median(draws, axis=1, keepdims=True)
    inside = np.tile(draws, 2)
    outside = np.hstack([median + factor * (draws - median) for factor in (2, 4)])
    indices = np.flatnonzero(density.evaluate_log_density(outside) == -np.inf)
    if not indices.size:
        return None
    indices = indices[:: 1 + len(indices) // MAX_EDGE_SEARCH_COUNT]
    inside, outside = _bracket_support_edges(density, inside[:, indices], outside[:, indices])
    has_mass = (
        density.evaluate_log_density(inside)
        > np.median(density.evaluate_log_density(draws)) - NEGLIGIBLE_LOG_DROP
    )
    return next((point for point in outside.T[has_mass] if not density.is_exact_zero(point)), None)


def _bracket_support_edges(density: Density, inside: Array, outside: Array) -> tuple[Array, Array]:
    """Bisect each segment to where the log-density becomes -inf."""
    return bisect_brackets(
        lambda u: density.evaluate_log_density(u) > -np.inf, inside, outside, BISECTION_COUNT
    )
