"""The Monte Carlo estimate of the Fisher information, for a model that has `sample` but no `information`.

The information is the variance of the total score. If the rows' scores have mean 0 and are uncorrelated, that
is the sum of their variances, which far fewer samples estimate. The counts of a multinomial are neither.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from statnotes.core.arrays import Array

# Counts of simulated observations, over all samples.
INFORMATION_DRAW_COUNT = 200_000
MAX_DRAW_COUNT = 5_000_000  # in memory at once
MAX_TOTALED_DRAW_COUNT = 50_000_000  # if only each sample's total score is kept

INFORMATION_RTOL = 0.015  # the largest relative standard error of a simulated information
MIN_SAMPLE_COUNT = 8
MAX_LOOPED_SAMPLE_COUNT = 2000  # in the first round, if the log-density needs one call for each sample
MAX_TOTALED_SAMPLE_COUNT = 100_000

# Factors by which the number of samples grows between rounds.
MIN_GROWTH_FACTOR = 2
SAFETY_FACTOR = 1.2
RARE_EVENT_FACTOR = 10.0

CORRELATION_PVALUE = 1e-4  # A false detection only costs more samples.
BLOCK_SIZES = (2, 16)  # of consecutive rows, in which a local correlation shows with few samples


def choose_sample_count(draw_count: int, n: int, *, is_looped: bool) -> int:
    """The number of samples of size n in the first round, for about `draw_count` observations in all."""
    max_count = MAX_LOOPED_SAMPLE_COUNT if is_looped else draw_count
    return min(max(draw_count // n, MIN_SAMPLE_COUNT), max_count)


def simulate_to_tolerance[Samples](
    draw_scores: Callable[[int, np.random.Generator], tuple[Samples, Array]],
    needs_totals: Callable[[Samples], bool],
    sample_count: int,
    rtol: float,
) -> tuple[Samples, Array | None]:
    """Increase `sample_count` until the variance of each score has a relative standard error of `rtol`.

    `draw_scores(sample_count, rng)` returns samples and their scores (sample, n, p). `needs_totals(samples)`
    is whether their terms share rows. The result has samples from the last round, and the scores
    (sample, unit, p) of uncorrelated units: the rows, or else the whole sample. They are None if `rtol` would
    need too many samples.
    """
    chunk_size = sample_count
    while True:
        rng = np.random.default_rng(0)
        samples, U = draw_scores(min(sample_count, chunk_size), rng)
        n = U.shape[1]
        is_totaled = sample_count > chunk_size or (n > 1 and (detect_correlation(U) or needs_totals(samples)))
        if is_totaled:
            chunk_count = (sample_count - 1) // chunk_size
            others = (draw_scores(chunk_size, rng)[1].sum(axis=1) for _ in range(chunk_count))
            U = np.concatenate([U.sum(axis=1), *others])[:, None]

        scores = np.asfortranarray(U.reshape(-1, U.shape[-1]))  # for faster sums over the draws
        has_rare_events = _has_nonzero_mean(scores)
        factor = RARE_EVENT_FACTOR if has_rare_events else _estimate_required_growth(scores, rtol)
        if factor <= 1:
            return samples, U
        max_count = MAX_DRAW_COUNT / n
        if is_totaled and not has_rare_events:
            max_count = max(max_count, min(MAX_TOTALED_DRAW_COUNT / n, MAX_TOTALED_SAMPLE_COUNT))
        if len(U) * factor > max_count:
            return samples, None
        sample_count = int(len(U) * max(MIN_GROWTH_FACTOR, SAFETY_FACTOR * factor))
        chunk_size = max(MAX_DRAW_COUNT // n, MIN_SAMPLE_COUNT) if is_totaled else sample_count


def estimate_information(U: Array) -> Array:
    """The mean over samples of the sum of U_i U_i', from the scores (sample, unit, p). See chapter 7."""
    return np.tensordot(U, U, ([0, 1], [0, 1])) / len(U)


def detect_correlation(U: Array) -> bool:
    """Whether the rows' scores (sample, n, p) are correlated, or have means that are not 0."""
    sample_count, n, p = U.shape
    # Zeros complete the last block.
    scores = np.zeros((p, sample_count, n + -n % max(BLOCK_SIZES)))
    scores[..., :n] = U.transpose(2, 0, 1)
    squares = scores**2
    fourth_moment = _sum_squares(squares)

    def has_cross_products(sum_sets: Callable[[Array], Array]) -> bool:
        """Test that E(sum)^2 = E(sum of squares) in each set of scores, by Satterthwaite's approximation."""
        sums_of_squares = sum_sets(squares)
        expected = sums_of_squares.reshape(p, -1).sum(axis=1)
        df = expected**2 / (_sum_squares(sums_of_squares) - fourth_moment)
        cdf = scipy.special.chdtr(df, df * _sum_squares(sum_sets(scores)) / expected)
        return bool((np.minimum(cdf, 1 - cdf) < CORRELATION_PVALUE).any())

    def sum_blocks(size: int, values: Array) -> Array:
        return values.reshape(p, -1, size) @ np.ones(size)

    sum_over_samples = partial(np.matmul, np.ones(sample_count))
    block_sums = [partial(sum_blocks, size) for size in (scores.shape[2], *BLOCK_SIZES)]
    return any(map(has_cross_products, [sum_over_samples, *block_sums]))


def _sum_squares(values: Array) -> Array:
    """The sum of squares over every axis but the first."""
    rows = values.reshape(len(values), -1)
    return np.vecdot(rows, rows)


def _has_nonzero_mean(scores: Array) -> bool:
    """Whether a mean exceeds half a standard deviation, as it does if rare events were not drawn.

    They carry the information, so the standard error of the other scores' variance would be too small.
    """
    return bool((scores.mean(axis=0) ** 2 > (scores**2).mean(axis=0) / 4).any())


def _estimate_required_growth(scores: Array, rtol: float) -> float:
    """The factor by which the number of scores (draw, p) must grow for their variances to meet `rtol`."""
    squares = scores**2
    relative_error = squares.std(axis=0) / squares.mean(axis=0) / np.sqrt(len(scores))
    return np.nan_to_num(relative_error / rtol).max() ** 2
