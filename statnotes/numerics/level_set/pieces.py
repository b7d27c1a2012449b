"""Unions of intervals, stored as limits (B, piece, 2) and padded with NaN."""

import numpy as np

from statnotes.core.arrays import Array

from .endpoints import LIMIT_RTOL

VALUE_RTOL = 1e-9  # the rounding error allowed in a value that is compared with a limit


def merge_pieces(limits: Array, batch_indices: Array, pieces: Array) -> Array:
    """A copy of `limits` with the `pieces` (k, 2) added to their problems, and overlaps merged."""
    limits = limits.copy()
    is_single = np.bincount(batch_indices)[batch_indices] == 1
    needs_no_merge = is_single & np.isnan(limits[batch_indices]).all(axis=(1, 2))
    limits[batch_indices[needs_no_merge], 0] = pieces[needs_no_merge]
    for batch_index in np.unique(batch_indices[~needs_no_merge]):
        existing = [piece for piece in limits[batch_index].tolist() if not np.isnan(piece).all()]
        merged = _merge_overlaps(existing + pieces[batch_indices == batch_index].tolist())
        missing_count = len(merged) - limits.shape[1]
        if missing_count > 0:
            limits = np.pad(limits, [(0, 0), (0, missing_count), (0, 0)], constant_values=np.nan)
        limits[batch_index] = np.nan
        limits[batch_index, : len(merged)] = merged
    return limits


def is_covered(t: Array, limits: Array) -> Array:
    """Whether each t (B,) lies in one of its pieces, to within the accuracy of the limits."""
    t = t[:, None]
    low = limits[..., 0]
    high = limits[..., 1]
    margin = LIMIT_RTOL * np.nan_to_num(high - low, posinf=0) + VALUE_RTOL * np.abs(t)
    # A limit that is NaN excludes nothing, but padding contains nothing.
    is_padding = np.isnan(low) & np.isnan(high) & (np.arange(low.shape[1]) > 0)
    return (~(t < low - margin) & ~(t > high + margin) & ~is_padding).any(axis=1)


def _merge_overlaps(pieces: list[list[float]]) -> list[list[float]]:
    merged: list[list[float]] = []
    for low, high in sorted(pieces):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = np.maximum(merged[-1][1], high)
        else:
            merged.append([low, high])
    return merged
