"""Convergence diagnostics, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). See chapter 26.

Every function takes draws (..., chain, draw).
"""

from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array

TAIL_PROBABILITY = 0.05  # defines the quantiles of the tail effective sample size
DRAWS_PER_HILL_EXCEEDANCE = 50  # Hill's estimate uses the largest 2% of the draws
EXTREME_COUNT = 20
MAX_LIGHT_TAIL_INDEX = 0.4  # with no finite mean, so many extremes give less once in 4,000 times


class Diagnostics(NamedTuple):
    """Rank-normalized diagnostics, one of each for every coordinate."""

    bulk_ess: Array
    tail_ess: Array  # the smaller of the two tails'
    rhat: Array  # the larger of those for location and for spread


def split_chains(x: Array) -> Array:
    """Each half of a chain as a separate chain, so that a trend appears as variance between chains."""
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., -half:]], axis=-2)


def compute_variances(x: Array) -> tuple[Array, Array]:
    """W, the variance within chains, and V, which adds the variance between them."""
    n = x.shape[-1]
    W = x.var(axis=-1, ddof=1).mean(axis=-1)
    V = (n - 1) / n * W + x.mean(axis=-1).var(axis=-1, ddof=1)
    return W, V


def compute_split_rhat(x: Array) -> Array:
    """(V / W)^(1/2), which is near 1 if the half-chains agree."""
    W, V = compute_variances(split_chains(x))
    return np.sqrt(V / W)


def estimate_ess(x: Array) -> Array:
    """The effective sample size: the number of draws over 1 + 2 (rho_1 + rho_2 + ...)."""
    x = split_chains(x)
    m, n = x.shape[-2:]
    W, V = compute_variances(x)
    fft_length = scipy.fft.next_fast_len(2 * n, real=True)
    spectrum = scipy.fft.rfft(x - x.mean(axis=-1, keepdims=True), fft_length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    autocovariances = scipy.fft.irfft(power, fft_length)[..., :n] / n
    rho = 1 - (W[..., None] - autocovariances) / V[..., None]
    rho[..., 0] = 1
    # Geyer's initial monotone sequence: sums of adjacent pairs are positive and decreasing, up to noise.
    pair_sums = np.minimum.accumulate(rho[..., : n - 1 : 2] + rho[..., 1::2], axis=-1)
    autocorrelation_time = 2 * np.maximum(pair_sums, 0).sum(axis=-1) - 1
    return m * n / np.maximum(autocorrelation_time, 1)


def estimate_mcse(x: Array) -> Array:
    """The Monte Carlo standard error of the mean of the draws."""
    sd = x.std(axis=(-2, -1))
    return np.where(sd > 0, sd / np.sqrt(estimate_ess(x)), 0)


def compute_normal_scores(x: Array) -> Array:
    """The normal quantiles of the draws' ranks, which have finite moments whatever the tails."""
    pooled = x.reshape(*x.shape[:-2], -1)
    draw_count = pooled.shape[-1]
    quantiles = scipy.special.ndtri((np.arange(draw_count) + 0.5) / draw_count)
    scores = np.empty_like(pooled)
    np.put_along_axis(scores, pooled.argsort(), quantiles, axis=-1)
    return scores.reshape(x.shape)


def compute_diagnostics(x: Array) -> Diagnostics:
    z = compute_normal_scores(x).astype(np.float32)
    threshold = scipy.special.ndtri(TAIL_PROBABILITY)
    lower_tail_ess = estimate_ess((z < threshold).astype(np.float32))
    upper_tail_ess = estimate_ess((-z < threshold).astype(np.float32))
    return Diagnostics(
        bulk_ess=estimate_ess(z).astype(float),
        tail_ess=np.minimum(lower_tail_ess, upper_tail_ess).astype(float),
        rhat=np.maximum(compute_split_rhat(z), compute_split_rhat(np.abs(z))).astype(float),
    )


def estimate_tail_index(magnitudes: Array) -> Array:
    """Hill's estimate of 1 / a, where P(magnitude > t) decays as t^-a. Below 1, the mean is finite."""
    pooled = magnitudes.reshape(*magnitudes.shape[:-2], -1)
    exceedance_count = pooled.shape[-1] // DRAWS_PER_HILL_EXCEEDANCE
    largest = np.partition(pooled, -exceedance_count - 1)[..., -exceedance_count - 1 :]
    log_ratios = np.log(largest[..., 1:] / largest[..., :1])
    indices = np.where(largest[..., 0] > 0, log_ratios.mean(axis=-1), 0)
    # A rare wide component looks like a heavy tail, but only until its own largest values.
    for index in zip(*np.nonzero(indices > MAX_LIGHT_TAIL_INDEX), strict=True):
        extremes = np.unique(largest[index])[-EXTREME_COUNT - 1 :]
        if (extreme_index := np.log(extremes[1:] / extremes[0]).mean()) < MAX_LIGHT_TAIL_INDEX:
            indices[index] = extreme_index
    return indices
