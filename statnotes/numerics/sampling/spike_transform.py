"""A change of variables that widens each spike in proportion to its mass.

Given the earlier coordinates, each one is approximated by a smooth background times its spikes, and is
mapped from a standard variable by inversion. The Jacobian is exact, so a poor approximation costs only time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.spikes import Spike

LOGISTIC_RATE = 1.7  # the logistic distribution function at 1.7 z is within 0.01 of the normal one
NORMAL_QUARTILE_RANGE = 1.349
MAX_STANDARD_SCORE = 6  # a draw of the background is clipped here, so that heavy tails have a covariance


@dataclass(frozen=True)
class SpikeTransform:
    """The background of y = `normals @ u` is about N(mean, factor factor'). Spikes lie in the first rows."""

    normals: Array  # (p, p)
    mean: Array  # (p,)
    factor: Array  # (p, p), lower triangular
    spike_groups: list[list[Spike]]  # for each of the first rows, in increasing order

    def transform_points(self, v: Array) -> tuple[Array, Array]:
        """The points u (p, N) on the unconstrained scale, and the log-determinants (N,) of du / dv."""
        z = v.copy()
        log_jacobians = np.full(v.shape[1], np.linalg.slogdet(self.factor)[1])
        for k, spikes in enumerate(self.spike_groups):
            mean = self.mean[k] + self.factor[k, :k] @ z[:k]
            z[k], log_derivatives = _invert_conditional(v[k], spikes, mean, self.factor[k, k])
            log_jacobians += log_derivatives
        u = np.linalg.solve(self.normals, self.mean[:, None] + self.factor @ z)
        return u, log_jacobians - np.linalg.slogdet(self.normals)[1]


class SpikeGroups(NamedTuple):
    groups: list[list[Spike]]  # of parallel spikes, with linearly independent normals
    omitted: list[Spike]


def group_spikes(spikes: list[Spike]) -> SpikeGroups:
    """The spikes that one transform can widen, and the others."""
    groups: list[list[Spike]] = []
    omitted = []
    for spike in spikes:
        normals = [group[0].normal for group in groups]
        parallel = [group for group in groups if np.allclose(group[0].normal, spike.normal, atol=0)]
        if not spike.is_planar:
            omitted.append(spike)
        elif parallel:
            parallel[0].append(spike)
        elif np.linalg.matrix_rank([*normals, spike.normal], rtol=1e-5) > len(groups):
            groups.append([spike])
        else:
            omitted.append(spike)
    return SpikeGroups([_drop_overlaps(group) for group in groups], omitted)


def build_spike_transform(groups: list[list[Spike]], background_draws: Array) -> SpikeTransform:
    """The transform for a background with the mean and the covariance of its draws (p, N)."""
    p = len(background_draws)
    normals = np.array([group[0].normal for group in groups])
    pivots = scipy.linalg.qr(normals, pivoting=True)[-1]
    normals = np.vstack([normals, np.eye(p)[pivots[len(groups) :]]])
    y = normals @ background_draws
    low, median, high = np.quantile(y, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    radius = MAX_STANDARD_SCORE * (high - low) / NORMAL_QUARTILE_RANGE
    y = y.clip(median - radius, median + radius)
    mean = y.mean(axis=1)
    lower = np.asarray(np.linalg.qr((y.T - mean) / np.sqrt(y.shape[1]), mode="r")).T
    return SpikeTransform(normals, mean, lower * np.sign(np.diag(lower)), groups)


def _drop_overlaps(spikes: list[Spike]) -> list[Spike]:
    """The spikes in increasing order, each without the cells that the previous one covers."""
    disjoint: list[Spike] = []
    for spike in sorted(spikes, key=lambda spike: spike.knots[0]):
        first = spike.knots.searchsorted(disjoint[-1].knots[-1]) if disjoint else 0
        if first < len(spike.heights):
            disjoint.append(spike._replace(knots=spike.knots[first:], heights=spike.heights[first:]))
    return disjoint


def _invert_conditional(v: Array, spikes: list[Spike], mean: Array, sd: float) -> tuple[Array, Array]:
    """The standard scores z = (y - mean) / sd with the same tail probabilities as v, and log(dz / dv).

    The line consists of gaps, which have a logistic density, and between them the spikes.
    """
    expit = scipy.special.expit
    edges = np.array([-np.inf, *np.ravel([spike.knots[[0, -1]] for spike in spikes]), np.inf])
    scores = (edges[:, None] - mean) / sd
    below = expit(LOGISTIC_RATE * scores)
    above = expit(-LOGISTIC_RATE * scores)
    masses = np.where(scores[1:] < 0, np.diff(below, axis=0), -np.diff(above, axis=0))
    tables = [np.append(0, np.cumsum(spike.heights * np.diff(spike.knots))) for spike in spikes]
    for k, table in enumerate(tables):
        midpoints = scores[2 * k + 1 : 2 * k + 3].mean(axis=0)
        masses[2 * k + 1] += table[-1] / sd * np.exp(-(midpoints**2) / 2) / np.sqrt(2 * np.pi)

    totals = masses.sum(axis=0)
    lower_masses = totals * expit(LOGISTIC_RATE * v)
    upper_masses = totals * expit(-LOGISTIC_RATE * v)
    mass_derivatives = LOGISTIC_RATE * lower_masses * upper_masses / totals
    cumulative = masses.cumsum(axis=0)
    cells = (lower_masses > cumulative[:-1]).sum(axis=0)
    columns = np.arange(len(v))
    # Each tail is measured from its own end, to keep its precision.
    lower_masses -= (cumulative - masses)[cells, columns]
    upper_masses -= (masses[::-1].cumsum(axis=0)[::-1] - masses)[cells, columns]
    lower_tails = below[cells, columns] + lower_masses
    upper_tails = above[cells + 1, columns] + upper_masses
    z = np.log(lower_tails / upper_tails) / LOGISTIC_RATE
    densities = LOGISTIC_RATE * lower_tails * upper_tails
    for k, (spike, table) in enumerate(zip(spikes, tables, strict=True)):
        is_inside = cells == 2 * k + 1
        scales = masses[2 * k + 1, is_inside] / table[-1]
        positions = lower_masses[is_inside] / scales
        z[is_inside] = (np.interp(positions, table, spike.knots) - mean[is_inside]) / sd
        densities[is_inside] = sd * scales * spike.heights[table[1:-1].searchsorted(positions)]
    return z, np.log(mass_derivatives / densities)
