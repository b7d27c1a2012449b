"""A univariate distribution, stored as a fine table of its distribution function and density."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.iteration import bisect_brackets

MAX_UNDEFINED_PROBABILITY = 1e-4  # of the set where a target is not finite
MAX_ATOM_PROBABILITY = 0.5
BISECTION_COUNT = 32
MAX_END_GAP = 0.01  # between the table and an end of the support, relative to the distance to the median
PLATEAU_RTOL = 1e-6  # densities this close count as equal
MIN_PLATEAU_PROBABILITY = 0.01
MIN_LENGTH_SAVING = 0.1  # relative; a union of intervals that saves less may be Monte Carlo noise
MIN_TAIL_PROBABILITY = 0.002  # at level 0.95; a simulated interval that omits less extends to the end


class HighestDensitySet(NamedTuple):
    pieces: Array  # (K, 2)
    has_plateau: bool  # the density is constant at the threshold, so other sets are as short


class Tabulation(NamedTuple):
    distribution: TabulatedDistribution
    is_accurate: bool  # the table is as accurate as the integral that it came from


@dataclass(frozen=True)
class TabulatedDistribution:
    """The distribution function and the density at increasing points x, interpolated linearly."""

    support: tuple[float, float]
    x: Array
    probabilities: Array
    densities: Array
    is_simulated: bool = False
    min_tail_probabilities: tuple[float, float] = (0, 0)  # lower and upper; smaller tails have too few draws

    def make_undefined_distribution(self) -> TabulatedDistribution:
        """A table whose every summary is NaN."""
        return replace(
            self, support=(np.nan, np.nan), x=np.array([-np.inf]), probabilities=np.array([np.nan])
        )

    @property
    def is_defined(self) -> bool:
        return len(self.x) > 1

    def is_unresolved(self, q: Array) -> Array:
        """Whether each probability q is in a tail that the table cannot estimate."""
        lower, upper = self.min_tail_probabilities
        return (q < lower) | (1 - q < upper)

    def is_near_end(self, x: Array) -> Array:
        """Whether each x is in a tail that the table follows almost to a finite end of the support."""
        low, median, high = self._invert_cdf(np.array([0, 0.5, 1]))
        gaps = np.array(
            [(low - self.support[0]) / (median - low), (self.support[1] - high) / (high - median)]
        )
        return np.where(x < median, *(gaps < MAX_END_GAP))

    def compute_density(self, x: Array) -> Array:
        if not self.is_defined:
            return x * np.nan
        low, high = self.support
        # Outside the table, the density keeps its last value only toward a finite end.
        left = self.densities[0] if np.isfinite(low) else 0
        right = self.densities[-1] if np.isfinite(high) else 0
        is_in_support = (low <= x) & (x <= high)
        return np.interp(x, self.x, self.densities, left, right) * is_in_support

    def compute_cdf(self, x: Array) -> Array:
        if not self.is_defined:
            return x * np.nan
        return np.interp(x, self.x, self.probabilities, left=0, right=1)

    def compute_quantile(self, q: Array) -> Array:
        if not self.is_defined:
            return q * np.nan
        low, high = self.support
        return np.where(q == 0, low, np.where(q == 1, high, self._invert_cdf(q)))

    def find_highest_density_set(self, level: float) -> HighestDensitySet:
        """The shortest set with probability `level`."""
        if not self.is_defined:
            return HighestDensitySet(np.full((1, 2), np.nan), has_plateau=False)
        low, high = self._bracket_threshold(level)
        pieces = self._find_superlevel_set(low)
        if self.is_simulated:
            return HighestDensitySet(self._merge_noisy_pieces(pieces, level), has_plateau=False)
        outer = self.compute_cdf(self._find_superlevel_set(low * (1 - PLATEAU_RTOL)))
        inner = self.compute_cdf(self._find_superlevel_set(high * (1 + PLATEAU_RTOL)))
        if np.diff(outer).sum() - np.diff(inner).sum() < MIN_PLATEAU_PROBABILITY:
            return HighestDensitySet(pieces, has_plateau=False)
        return HighestDensitySet(self.compute_quantile(_trim_plateau(outer, inner, level)), has_plateau=True)

    def _invert_cdf(self, q: Array) -> Array:
        """The quantiles within the table, which are finite even at q = 0 and 1."""
        return np.interp(q, self.probabilities, self.x)

    def _find_superlevel_set(self, threshold: Array) -> Array:
        """The intervals (K, 2) where the density is at least `threshold`."""
        x = self.x
        f = self.densities
        is_inside = f >= threshold
        i = np.flatnonzero(is_inside[1:] != is_inside[:-1])
        fractions = np.fmin((threshold - f[i]) / (f[i + 1] - f[i]), 1)
        limits = list(x[i] + (x[i + 1] - x[i]) * fractions)
        if is_inside[0]:
            limits.insert(0, self.support[0])
        if is_inside[-1]:
            limits.append(self.support[1])
        return np.array(limits).reshape(-1, 2)

    def _bracket_threshold(self, level: float) -> tuple[Array, Array]:
        """A narrow bracket of the density whose superlevel set has probability `level`."""
        cell_densities = np.maximum(self.densities[1:], self.densities[:-1])
        order = np.argsort(-cell_densities, kind="stable")
        cumulative_masses = np.diff(self.probabilities)[order].cumsum()
        guess = cell_densities[order[np.searchsorted(cumulative_masses[:-1], level)]]

        def covers_level(threshold: Array) -> Array:
            return np.diff(self.compute_cdf(self._find_superlevel_set(threshold))).sum() >= level

        return bisect_brackets(covers_level, guess / 2, guess * 2, BISECTION_COUNT)

    def _merge_noisy_pieces(self, pieces: Array, level: float) -> Array:
        """The shortest single interval, unless the union of `pieces` is clearly shorter."""
        candidates = np.linspace(0, 1 - level, 201)[:, None] + [0, level]
        lengths = np.diff(self._invert_cdf(candidates))[:, 0]
        if len(pieces) > 1:
            union_length = np.diff(pieces.clip(self.x[0], self.x[-1])).sum()
            if lengths.min() > (1 + MIN_LENGTH_SAVING) * union_length:
                return pieces
        # The length is nearly constant around its minimum, so the smoothed density locates it better.
        lower_tail = self.compute_cdf(pieces[0, 0]) if len(pieces) == 1 else candidates[lengths.argmin(), 0]
        min_tail = MIN_TAIL_PROBABILITY * (1 - level) / 0.05
        if np.isfinite(self.support[0]) and lower_tail < min_tail:
            return self.compute_quantile(np.array([[0, level]]))
        if np.isfinite(self.support[1]) and 1 - level - lower_tail < min_tail:
            return self.compute_quantile(np.array([[1 - level, 1]]))
        return self._invert_cdf(np.array([[lower_tail, lower_tail + level]]))


def _trim_plateau(outer: Array, inner: Array, level: float) -> Array:
    """Shrink the intervals `outer` toward `inner`, both on the probability scale, to a total of `level`."""
    core = np.repeat(outer.mean(axis=1, keepdims=True), 2, axis=1)
    for index, (low, high) in enumerate(outer):
        contained = inner[(inner[:, 0] >= low) & (inner[:, 1] <= high)]
        if contained.size:
            core[index] = contained.min(), contained.max()
    missing_probability = max(level - np.diff(core).sum(), 0)
    plateau_probability = max(np.diff(outer - core).sum(), 1e-300)
    return np.clip(core + missing_probability / plateau_probability * (outer - core), 0, 1)


def check_distribution_is_continuous(undefined_probability: float, atom_probability: float) -> None:
    """Raise ValueError if a target is too often non-finite or discrete to have a density."""
    if undefined_probability > MAX_UNDEFINED_PROBABILITY:
        raise ValueError(
            f"the target is not finite on a set of posterior probability {undefined_probability:.2g}"
        )
    if atom_probability > MAX_ATOM_PROBABILITY:
        raise ValueError("the target is constant or discrete, so it has no density; use `probability`")
