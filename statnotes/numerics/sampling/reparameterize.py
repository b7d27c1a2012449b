"""A change of variables that makes a funnel or a curved ridge nearly a standard normal.

Given a scale parameter, the other coordinates are often nearly normal, with a center and a spread that
depend on it. Standardizing them by that center and spread gives the non-centered form of chapter 26,
found numerically. The Jacobian is exact, so a poor change of variables costs only time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.numerics.basis import move_batch_first
from statnotes.numerics.integrand.density import Density
from statnotes.numerics.integrand.slices import estimate_log_masses, find_scale_indices, trace_slices
from statnotes.numerics.profile.constrained import get_other_indices

from .spike_transform import SpikeTransform

MIN_LOG_SCALE_SD = 0.12  # a scale that varies less needs no change of variables
MAX_SLICE_STEP = 0.5  # on the log scale
MIN_SLICE_PROBABILITY = 1e-9  # of a slice that is used, and of the tail beyond it
MIN_SLICE_COUNT = 3
POINTS_PER_CHUNK = 512  # each point needs its own (p - 1, p - 1) matrix


@dataclass(frozen=True)
class NonCenteredTransform:
    """At v[0] = `knots[k]`, the point is `centers[k]`, plus `factors[k] @ v[1:]` in the other coordinates.

    Centers and factors are linear between the knots, and constant beyond them.
    """

    scale_index: int
    knots: Array  # (K,)
    centers: Array  # (K, p)
    factors: Array  # (K, p - 1, p - 1), triangular with a positive diagonal

    def transform_points(self, v: Array) -> tuple[Array, Array]:
        """The points u (p, N) on the unconstrained scale, and the log-determinants (N,) of du / dv."""
        j = self.scale_index
        k = np.clip(self.knots.searchsorted(v[0]) - 1, 0, len(self.knots) - 2)
        knot_spacings = self.knots[k + 1] - self.knots[k]
        fractions = (v[0] - self.knots[k]) / knot_spacings
        clipped_fractions = fractions.clip(0, 1)[:, None]
        center_changes = self.centers[k + 1] - self.centers[k]
        u = self.centers[k] + clipped_fractions * center_changes
        # Only the scale is extrapolated beyond the knots.
        u[:, j] = self.centers[k, j] + fractions * center_changes[:, j]
        log_jacobians = np.log(center_changes[:, j] / knot_spacings)

        other_indices = get_other_indices(len(v), [j])
        for start in range(0, len(k), POINTS_PER_CHUNK):
            chunk = slice(start, start + POINTS_PER_CHUNK)
            factors = self.factors[k[chunk]] + clipped_fractions[chunk, None] * self._factor_changes[k[chunk]]
            u[chunk, other_indices] += (factors @ v[1:, chunk].T[..., None])[..., 0]
            log_jacobians[chunk] += np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return u.T, log_jacobians

    @cached_property
    def _factor_changes(self) -> Array:
        return np.diff(self.factors, axis=0)


def build_non_centered_transform(density: Density, x: Array, factor: Array) -> NonCenteredTransform | None:
    """The transform along the scale that varies most, given a center x and a covariance factor; or None."""
    sd = np.linalg.norm(factor, axis=1)
    j = max(find_scale_indices(density), key=lambda index: sd[index], default=None)
    if j is None or sd[j] < MIN_LOG_SCALE_SD:
        return None
    slices = trace_slices(density, x, j, min(sd[j], MAX_SLICE_STEP))
    probabilities = scipy.special.softmax(estimate_log_masses(slices.iterate))
    cdf = probabilities.cumsum() - probabilities / 2
    is_used = (np.minimum(cdf, 1 - cdf) > MIN_SLICE_PROBABILITY) & (probabilities > MIN_SLICE_PROBABILITY)
    if is_used.sum() < MIN_SLICE_COUNT:
        return None
    # Cholesky factors are unique, so those of adjacent slices can be interpolated.
    upper = np.asarray(np.linalg.qr(move_batch_first(slices.iterate.basis)[is_used].mT, mode="r"))
    factors = upper.mT * np.sign(upper.diagonal(axis1=1, axis2=2))[:, None]
    return NonCenteredTransform(
        scale_index=j,
        knots=scipy.special.ndtri(cdf[is_used]),
        centers=slices.points.T[is_used],
        factors=factors,
    )


@dataclass(frozen=True)
class TransformedDensity:
    """A density in the coordinates v that the chains use. Without a transform, v is u."""

    density: Density
    transform: NonCenteredTransform | SpikeTransform | None

    def evaluate_log_density(self, v: Array) -> Array:
        if self.transform is None:
            return self.density.evaluate_log_density(v)
        u, log_jacobians = self.transform.transform_points(v)
        return np.fmax(self.density.evaluate_log_density(u) + log_jacobians, -np.inf)

    def to_unconstrained(self, v: Array) -> Array:
        """The points u for coordinates v (p, ...)."""
        if self.transform is None:
            return v
        u, _ = self.transform.transform_points(v.reshape(len(v), -1))
        return u.reshape(v.shape)
