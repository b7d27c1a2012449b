"""Starting values for a search, chosen among values that the data suggest."""

from collections.abc import Sequence

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import compute_row_norms
from statnotes.numerics.objective import Objective

from .maximum import Iterate

# Slightly off round, since at an exact -1 a power of a negative number is real, even outside the support.
DEFAULT_VALUES = 1.013 * np.array([0.5, 2, -1, 1, 0.1, 10, -0.1, -10, 0.01, 100])[:, None]
ORDER_STATISTIC_COUNT = 17
SINGLE_PROBLEM_ORDER_STATISTIC_COUNT = 65
MAX_SORTED_ROWS = 5000

GUESSES_PER_COORDINATE = 24
WIDE_GUESS_COUNT = 2000  # if the first guesses are infeasible for most problems
MAX_INITIAL_STARTS = 8
MAX_VARIED_VECTOR_SIZE = 3  # A longer vector mostly holds regression coefficients, which start best at zero.

MAX_SLICE_STARTS = 6
MAX_TROUGH_STARTS = 3  # in addition, on a slice that oscillates
SCALAR_SLICE_GRID = np.array([-24, -12, -6, -3, 0, 3, 6, 12, 24])[:, None]  # in standard errors
VECTOR_SLICE_GRID = np.array([-20, -6, 0, 6, 20])[:, None]
FINE_SLICE_GRID = 3.0 * np.arange(-2000, 2001)[:, None]  # A periodogram's peaks are 10 standard errors wide.
FINE_SUBDIVISION_COUNT = 8  # of each interval of the usual grid, for peaks beyond the fine one
MAX_BOUNDED_SLICE_SE = 0.3
MIN_PEAK_PROMINENCE = 1e-3
OSCILLATION_HEIGHT = 0.5  # A slice with `OSCILLATION_COUNT` peaks of this height needs the fine grid.
OSCILLATION_COUNT = 12

RANDOM_START_COUNT = 24
GUESSES_PER_RANDOM_START = 12


class StartCandidates:
    """Plausible parameter values: summaries and order statistics of each replicate's data columns."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns

    def __call__(self, replicate_indices: Array, count: int = ORDER_STATISTIC_COUNT) -> tuple[Array, Array]:
        """Summaries, and `count` order statistics of each column; both have shape (number, B)."""
        summaries = list(np.tile(DEFAULT_VALUES, len(replicate_indices)))
        order_statistics = []
        vectors = [column for column in self.columns if column.ndim == 2]
        for column in vectors or [self.columns[0].reshape(len(self.columns[0]), -1)]:
            x = _sort_column(column, replicate_indices % len(column))
            n = len(x)
            median = x[n // 2]
            sd = x.std(axis=0)
            interquartile_range = x[3 * n // 4] - x[n // 4]
            width = np.where(interquartile_range > 0, interquartile_range, sd)
            summaries += [median, x.mean(axis=0), width, 1 / width, 1 / median, np.log(np.abs(median))]
            summaries += [x[0] - sd, x[0] - width / 10, x[-1] + width / 10, x[-1] + sd]
            order_statistics.append(x[np.linspace(0, n - 1, min(n, count)).round().astype(int)])
        return np.array(summaries), np.concatenate(order_statistics)


def _sort_column(column: Array, replicate_indices: Array) -> Array:
    """Finite sorted values (n, B). A long column is thinned, but keeps its extremes."""
    x = np.sort(column[:, :: 1 + column.shape[1] // MAX_SORTED_ROWS][replicate_indices], axis=1).T
    if column.shape[1] > len(x):
        x[0] = column.min(axis=1)[replicate_indices]
        x[-1] = column.max(axis=1)[replicate_indices]
    if np.isinf(x[[0, -1]]).any():  # such as the open end of a censoring interval
        finite = np.where(np.isinf(x), np.nan, x)
        x = np.clip(x, np.fmin.reduce(finite), np.fmax.reduce(finite))
    return x


def unconstrain_candidates(objective: Objective, values: Array) -> Array:
    """Each value (L, B) as each coordinate (p, L, B). One outside a domain gets an arbitrary substitute."""
    u = objective.space.unconstrain(np.broadcast_to(values, (len(objective.space), *values.shape)))
    substitutes = 4 * np.sin(1 + 2.4 * np.arange(len(values)))[:, None]
    return np.where(np.isfinite(u), u, substitutes)


def propose_initial_starts(
    objective: Objective, batch_indices: Array, candidates: StartCandidates, start: Array
) -> Array:
    """Starts (p, K, B): `start`, completed where it is NaN, and the best of many random guesses."""
    p = len(objective.space)
    problems = np.arange(len(batch_indices))
    summaries, order_statistics = candidates(objective.replicate_indices[batch_indices])
    pool = unconstrain_candidates(objective, np.concatenate([summaries, order_statistics]))
    rng = np.random.default_rng(0)

    def draw_guesses(count: int, is_varied: Array) -> Array:
        """Each coordinate is 0, a summary, or any candidate. The first guess is the origin."""
        source = rng.integers(3, size=(p, count)) * is_varied[:, None]
        source[:, 0] = 0
        chosen = rng.integers(np.where(source == 1, len(summaries), pool.shape[1]))
        return np.where(source[..., None] > 0, pool[np.arange(p)[:, None], chosen], 0)

    is_scalar = objective.space.is_scalar
    is_varied = is_scalar | ((~is_scalar).sum() <= MAX_VARIED_VECTOR_SIZE)
    guesses = draw_guesses(GUESSES_PER_COORDINATE * min(is_varied.sum(), 4) + 1, is_varied)
    values = objective(guesses, batch_indices)
    if np.isfinite(values).any(axis=0).mean() <= 0.5:
        half = WIDE_GUESS_COUNT // 2
        guesses = draw_guesses(WIDE_GUESS_COUNT, np.ones(p, bool))
        guesses[:, half:] *= rng.choice([1e-6, 1e-3, 0.1, 1, 10], size=(p, half, 1))
        values = objective(guesses, batch_indices)
    start_count = min(2 * max(is_varied.sum(), 1), MAX_INITIAL_STARTS)
    starts = guesses[:, np.argsort(-values, axis=0, kind="stable")[:start_count], problems]

    is_missing = np.isnan(start)
    if is_missing.all():
        return starts
    completed = np.where(is_missing[:, None], guesses if is_missing.any() else 0, start[:, None])
    best_completed = completed[:, objective(completed, batch_indices).argmax(axis=0), problems]
    return np.concatenate([best_completed[:, None], starts], axis=1)


def propose_slice_starts(
    objective: Objective, best: Iterate, batch_indices: Array, candidates: StartCandidates
) -> Array:
    """Starts (p, K, B), padded with NaN, at the other peaks of slices through `best` along each axis."""
    space = objective.space
    problems = np.arange(len(batch_indices))
    is_single = len(batch_indices) == 1
    count = SINGLE_PROBLEM_ORDER_STATISTIC_COUNT if is_single else ORDER_STATISTIC_COUNT
    pool = unconstrain_candidates(
        objective, np.concatenate(candidates(objective.replicate_indices[batch_indices], count))
    )
    se = compute_row_norms(best.basis)
    se = np.where(space.is_bounded[:, None], np.fmin(se, MAX_BOUNDED_SLICE_SE), np.nan_to_num(se))
    peaks = []
    peak_values = []
    troughs = np.empty((len(best.x), 0, len(batch_indices)))
    for j in range(len(best.x)):
        if space.is_scalar[j]:
            grid = np.sort(np.concatenate([best.x[j] + se[j] * SCALAR_SLICE_GRID, pool[j]]), axis=0)
            grid = np.sort(np.concatenate([grid, (grid[1:] + grid[:-1]) / 2]), axis=0)
        else:
            grid = best.x[j] + se[j] * VECTOR_SLICE_GRID
        points, values = _evaluate_slice(objective, best.x, batch_indices, j, grid)
        if is_single and _is_oscillating(values[:, 0]):
            domain = space.domains[j]
            center = domain.constrain(best.x[j])
            declared_se = domain.constrain(best.x[j] + se[j]) - center
            fine_grid = domain.unconstrain(center + declared_se * FINE_SLICE_GRID)
            subdivided = np.linspace(grid[:-1], grid[1:], FINE_SUBDIVISION_COUNT + 1).ravel()
            magnitudes = np.abs(domain.constrain(pool[j]))
            magnitudes = magnitudes[(magnitudes > 0) & (magnitudes < np.inf)]
            geometric = np.geomspace(magnitudes.min(), magnitudes.max(), len(FINE_SLICE_GRID))
            grid = np.r_[fine_grid.ravel(), subdivided, domain.unconstrain(geometric)]
            grid = np.unique(grid[np.isfinite(grid)])[:, None]
            points, values = _evaluate_slice(objective, best.x, batch_indices, j, grid)
            # Where the amplitude has the wrong sign, the highest maximum shows as a trough.
            troughs = points[:, _find_deepest_troughs(values[:, 0])]
        values = np.where(_find_other_peaks(grid, values, best.x[j]), values, -np.inf)
        highest = np.argsort(-values, axis=0)[:MAX_SLICE_STARTS]
        peaks.append(points[:, highest, problems])
        peak_values.append(values[highest, problems])
    values = np.concatenate(peak_values)
    highest = np.argsort(-values, axis=0)[:MAX_SLICE_STARTS]
    starts = np.concatenate(peaks, axis=1)[:, highest, problems]
    return np.concatenate([np.where(values[highest, problems] > -np.inf, starts, np.nan), troughs], axis=1)


def _evaluate_slice(
    objective: Objective, x: Array, batch_indices: Array, j: int, grid: Array
) -> tuple[Array, Array]:
    points = np.repeat(x[:, None], len(grid), axis=1)
    points[j] = grid
    return points, objective(points, batch_indices)


def _find_other_peaks(grid: Array, values: Array, center: Array) -> Array:
    """The local maxima on a sorted grid that a lower value separates from `center`."""
    lowest_right = np.minimum.accumulate(np.where(grid >= center, values, np.inf), axis=0)
    lowest_left = np.minimum.accumulate(np.where(grid <= center, values, np.inf)[::-1], axis=0)[::-1]
    is_peak = values > np.minimum(lowest_left, lowest_right) + MIN_PEAK_PROMINENCE
    is_peak[1:] &= values[1:] > values[:-1]
    is_peak[:-1] &= values[:-1] >= values[1:]
    return is_peak


def _find_deepest_troughs(values: Array) -> Array:
    """The indices of the lowest local minima of a slice."""
    inner = values[1:-1]
    indices = 1 + np.flatnonzero((inner < values[:-2]) & (inner < values[2:]) & np.isfinite(inner))
    return indices[np.argsort(values[indices])[:MAX_TROUGH_STARTS]]


def _is_oscillating(values: Array) -> bool:
    """Whether a slice has so many peaks, as for a frequency, that its grid must have missed others."""
    changes = np.diff(values)
    is_peak = (changes[:-1] > OSCILLATION_HEIGHT) & (changes[1:] < -OSCILLATION_HEIGHT)
    return bool(is_peak.sum() >= OSCILLATION_COUNT)


def propose_random_starts(
    objective: Objective, x: Array, batch_indices: Array, candidates: StartCandidates, seed: int
) -> Array:
    """Starts (p, K, B) more dispersed than the initial ones, as each is the best of only a few guesses.

    The odd-numbered ones keep some coordinates of x, the best point so far.
    """
    p = len(x)
    rng = np.random.default_rng(seed)
    summaries, order_statistics = candidates(objective.replicate_indices[batch_indices])
    pool = unconstrain_candidates(
        objective, np.concatenate([summaries, summaries / 4, order_statistics, order_statistics])
    )
    shape = (p, GUESSES_PER_RANDOM_START, RANDOM_START_COUNT)
    guesses = pool[np.arange(p)[:, None, None], rng.integers(pool.shape[1], size=shape)]
    keep_probability = np.arange(RANDOM_START_COUNT) % 2 / 2
    is_kept = rng.random(shape) < keep_probability
    is_kept &= ~is_kept.all(axis=0) & (rng.random((p, 1, RANDOM_START_COUNT)) < 0.9)
    guesses = np.where(is_kept[..., None], x[:, None, None], guesses)
    values = objective(guesses.reshape(p, -1, len(batch_indices)), batch_indices).reshape(guesses.shape[1:])
    return np.take_along_axis(guesses, values.argmax(axis=0)[None, None], axis=1)[:, 0]
