"""Decide from simulated draws whether a moment of their distribution may be infinite.

If P(|X| > t) decays as t^(-1 / shape), then E|X|^order is finite only for shape < 1 / order.
"""

import numpy as np
import scipy

from statnotes.core.arrays import Array

MIN_TAIL_COUNT = 10  # effective draws; fewer say nothing about the shape
PARETO_TAIL_FRACTION = 0.15
PARETO_TAIL_FACTOR = 15  # The tail also has at most this multiple of the square root of the draws.
PARETO_GRID_SIZE = 30
HILL_SIGNIFICANCE = 0.001  # of each test that Hill's estimate is too small for an infinite moment
SHAPE_MARGIN_ERRORS = 2.75  # standard errors by which the shape must be below 1 / order
MIN_HEAVY_FRACTION = 0.78  # of 1 / order; with few draws, a smaller shape is not evidence of a heavy tail
EVIDENCE_ERRORS = 3.5  # standard errors by which a heavy tail's shape exceeds an ordinary one's
OUTER_TAIL_DIVISOR = 3
FAR_TAIL_DIVISORS = (4, 16)  # A ratio's tail is heavy only where its denominator is near 0.


def has_heavy_tail(draws: Array, order: int = 1, effective_count: Array | float | None = None) -> Array:
    """Whether E|X|^order may be infinite, for each entry of `draws`, whose first axis indexes the draws.

    `effective_count` is the effective sample size of dependent draws. Draws that are not all finite give
    False, and so does a heavy tail that too few of the draws reach.
    """
    columns = draws.reshape(len(draws), -1).T
    counts = np.broadcast_to(len(draws) if effective_count is None else effective_count, draws.shape[1:])
    efficiencies = np.fmin(counts.ravel() / len(draws), 1)
    flags = [_is_heavy(column, order, ratio) for column, ratio in zip(columns, efficiencies, strict=True)]
    return np.reshape(flags, draws.shape[1:])


def _is_heavy(x: Array, order: int, efficiency: float) -> bool:
    if not np.isfinite(x).all():
        return False
    deviations = np.abs(x - np.quantile(x, 0.5, method="lower"))
    magnitudes = np.sort(deviations[deviations > 0])[::-1]
    n = len(magnitudes)
    tail_count = int(min(PARETO_TAIL_FRACTION * n, PARETO_TAIL_FACTOR * np.sqrt(n / efficiency)))
    # The far tails are noisier, so they must show that even the Monte Carlo error is infinite.
    tests = [(tail_count, 0.0), *((tail_count // divisor, 0.5 / order) for divisor in FAR_TAIL_DIVISORS)]
    return any(
        _has_large_shape(magnitudes[: count + 1], 1 / order, ordinary_shape, efficiency)
        for count, ordinary_shape in tests
        if count * efficiency >= MIN_TAIL_COUNT
    )


def _has_large_shape(tail: Array, critical_shape: float, ordinary_shape: float, efficiency: float) -> bool:
    """Whether the shape of `tail` is compatible with `critical_shape`, and not with `ordinary_shape`."""
    if _rejects_power_tail(tail, critical_shape, efficiency):
        return False
    unit_error = 1 / np.sqrt(len(tail) * efficiency)  # The estimate's error is 1 + shape times this.
    threshold = max(
        critical_shape - SHAPE_MARGIN_ERRORS * (1 + critical_shape) * unit_error,
        MIN_HEAVY_FRACTION * critical_shape,
        ordinary_shape + EVIDENCE_ERRORS * (1 + ordinary_shape) * unit_error,
    )
    if _estimate_pareto_shape(tail) <= threshold:
        return False
    # A heavy tail persists further out, unlike the shoulder of a mixture.
    return (
        not ordinary_shape or _estimate_pareto_shape(tail[: len(tail) // OUTER_TAIL_DIVISOR]) > ordinary_shape
    )


def _rejects_power_tail(tail: Array, shape: float, efficiency: float) -> bool:
    """Whether Hill's estimate from the k largest of the decreasing `tail` is below `shape`, for some k.

    For a power tail, k times the estimate has a gamma distribution. Small k recognize a light tail beyond
    a heavy shoulder, as in a mixture of normals.
    """
    logs = np.log(tail)
    k = np.geomspace(MIN_TAIL_COUNT / efficiency, len(tail) - 1, 6).round().astype(int)
    hill = np.cumsum(logs)[k - 1] / k - logs[k]
    effective_k = k * efficiency
    return bool((scipy.special.gammainc(effective_k, effective_k * hill / shape) < HILL_SIGNIFICANCE).any())


def _estimate_pareto_shape(tail: Array) -> float:
    """The generalized Pareto shape of a decreasing `tail`, by the method of Zhang and Stephens (2009)."""
    excesses = tail - tail[-1]
    excesses = excesses[excesses > 0]  # Ties at the threshold are not excesses.
    n = len(excesses)
    if n < MIN_TAIL_COUNT:
        return -np.inf
    excesses = excesses / excesses[3 * n // 4]
    # The posterior mean of theta = shape / scale, on a grid of quantiles of its prior.
    positions = np.arange(PARETO_GRID_SIZE) + 0.5
    theta = (np.sqrt(PARETO_GRID_SIZE / positions) - 1) / 3 - 1 / excesses[0]
    theta = theta[theta != 0]
    shapes = np.log1p(np.outer(theta, excesses)).mean(axis=1)
    profile_loglik = n * (np.log(theta / shapes) - shapes)
    return float(np.log1p(scipy.special.softmax(profile_loglik) @ theta * excesses).mean())
