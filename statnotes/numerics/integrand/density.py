"""An unnormalized density on the unconstrained scale, and the Jacobian of that scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain, Parameters
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.search.global_search import find_global_maximum

type LogDensity = Callable[[Array], Array]  # from points (p, N) to values (N,)
type ScalarFunction = Callable[[Array], Array]  # likewise, for a target or an indicator
type PointFunction = Callable[[Array], Array]  # from points (p, N) to r components (r, N)

WIDTH_STEPS = 2.0 ** np.arange(-100, 100)
# A parameter is resolved from a finite end of its domain if their distance exceeds all three of these:
END_RTOL = 1e-13  # times the magnitude of the end
RANGE_RTOL = 1e-11  # times the smaller of that magnitude and the length of the domain
MIN_END_DISTANCE = 1e-100
MAX_MAGNITUDE = 1e100  # replaces an infinite end


class DivergentIntegralError(ValueError):
    """The integral is infinite."""


@dataclass(frozen=True)
class Density:
    """A density of the unconstrained coordinates, known up to a constant factor."""

    evaluate_log_density: LogDensity  # -inf where the density is zero or undefined
    space: Parameters
    candidates: StartCandidates
    term_count: float  # of the sum in `evaluate_log_density`, which sets its rounding error
    is_exact_zero: Callable[[Array], bool]  # at one point (p,): zero, as opposed to undefined
    evaluate_log_factor: LogDensity | None = None  # a cheap factor that may have spikes, such as a prior
    start: Array | float = np.nan  # a point (p,) of positive density, if the candidates may give none
    start_sd: Array | None = None  # a scale around `start`, at which to scan for spikes

    @property
    def objective(self) -> Objective:
        def evaluate_batch(u: Array, replicate_indices: Array) -> Array:
            return self.evaluate_log_density(u.reshape(len(u), -1)).reshape(u.shape[1:])

        return Objective.from_unconstrained(evaluate_batch, self.space, self.term_count)

    @cached_property
    def maximum(self) -> Maximum:
        return self.find_maximum(self.start)

    def find_maximum(self, start: Array | float = np.nan) -> Maximum:
        """The global maximum, with the other local maxima that the search found."""
        starts = np.full(len(self.space), start)[:, None]
        return find_global_maximum(self.objective, self.candidates, starts).best

    def estimate_widths(self, x: Array) -> Array:
        """For each coordinate, the longest step from x within which the log-density falls by less than 1."""
        p = len(x)
        moves = np.eye(p)[:, :, None, None] * np.array([-WIDTH_STEPS, WIDTH_STEPS])
        points = (x[:, None, None, None] + moves).reshape(p, -1)
        log_values = self.evaluate_log_density(points).reshape(p, 2, -1)
        is_within_width = log_values > self.evaluate_log_density(x[:, None]) - 1
        step_counts = is_within_width.cumprod(axis=2).sum(axis=2).max(axis=1)
        widths = np.where(step_counts < len(WIDTH_STEPS), WIDTH_STEPS[np.maximum(step_counts - 1, 0)], 1)
        return np.where(self.space.is_bounded, np.minimum(widths, 1), widths)


def compute_log_jacobian(domain: Domain, u: Array) -> Array:
    """log(d theta / d u), computed from u to avoid cancellation near the ends of the domain."""
    length = domain.high - domain.low
    if np.isfinite(length):
        return np.log(length) - np.abs(u) - 2 * np.log1p(np.exp(-np.abs(u)))
    sign = int(domain.low > -np.inf) - int(domain.high < np.inf)
    return u * sign


def sum_log_jacobians(space: Parameters, theta: Array) -> Array:
    """The log-determinant (N,) of d theta / d u at points (p, N).

    It uses the rounded theta, so that near an end its rounding error cancels that of a singular density.
    """
    total = np.zeros(theta.shape[1])
    for j in np.flatnonzero(space.is_bounded):
        low = space.low[j]
        high = space.high[j]
        if high - low < np.inf:
            total += np.log((theta[j] - low) / (high - low) * (high - theta[j]))
        else:
            total += np.log(theta[j] - low if low > -np.inf else high - theta[j])
    return total


def extrapolate_beyond_limits(log_f: LogDensity, limits: Array, u: Array) -> Array:
    """log_f at points u (p, N), continued beyond `limits` (2, p) as a power of each parameter."""
    clipped = u.clip(limits[0, :, None], limits[1, :, None])
    rows, columns = np.nonzero(np.abs(u - clipped) > 0)
    excess = u[rows, columns] - clipped[rows, columns]
    inner_points = clipped[:, columns]
    inner_points[rows, np.arange(len(rows))] -= np.sign(excess)
    logs, inner_logs = np.split(log_f(np.hstack([clipped, inner_points])), [u.shape[1]])
    logs += np.bincount(columns, (logs[columns] - inner_logs) * np.abs(excess), len(logs))
    return np.where(logs < np.inf, logs, -np.inf)


def compute_unconstrained_limits(space: Parameters) -> Array:
    """The range (2, p) of u in which floating point resolves each parameter from its domain's ends."""
    ends = np.array([space.low, space.high])
    length = ends[1] - ends[0]
    distance = np.maximum(END_RTOL * np.abs(ends), RANGE_RTOL * np.minimum(np.abs(ends), length))
    inward = np.array([[1], [-1]])
    finite_limits = ends + inward * np.maximum(distance, MIN_END_DISTANCE)
    limits = np.where(np.isfinite(ends), finite_limits, -inward * MAX_MAGNITUDE)
    return space.unconstrain(limits.T).T
