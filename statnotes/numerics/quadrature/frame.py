"""The coordinates in which a grid integrates, and the initial panels along each of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.numerics.integrand.density import Density, compute_unconstrained_limits
from statnotes.numerics.integrand.spikes import Spike, find_spikes

# How far the lines extend into the tails, on a log scale.
SHORT_EXTENT = 18
LONG_EXTENT = 230
MIN_EXTENT_SDS = 10  # a log or logit scale extends at least this many standard deviations

BULK_RADIUS = 2.6  # in t; sinh(2.6) is about 7 standard deviations
BREAKPOINTS = np.array([-BULK_RADIUS, 0, BULK_RADIUS])
BREAKPOINTS_3D = np.array([-4.5, -1.5, 1.5, 4.5])  # more panels at first, since a split costs more
OUTER_PANEL_WIDTH = frozendict({1: 0.6, 2: BULK_RADIUS / 2, 3: BULK_RADIUS})  # by the number of parameters

MODE_ANCHOR_OFFSETS = (-6, 0, 6)  # in widths of the mode
CANDIDATE_ANCHOR_COUNT = 9
MIN_CANDIDATE_DISTANCE = 10  # standard deviations from the center
MIN_SPIKE_SLOPE = 1e-7  # relative; a line with less is parallel to the spike


@dataclass(frozen=True)
class Frame:
    """Coordinates t for the unconstrained point `center + basis @ sinh(t)`. The last is the innermost."""

    space: Parameters
    center: Array  # (p,)
    basis: Array  # (p, p)
    parameter_indices: tuple[int, ...]  # for each coordinate, the parameter whose range limits it
    anchors: Array  # (p, K): points that become breakpoints, such as other modes
    outer_panel_width: float  # initially, on the outermost line
    extent: float = SHORT_EXTENT
    spikes: tuple[Spike, ...] = ()  # a line has breakpoints where it crosses one

    @classmethod
    def from_density(cls, density: Density) -> Frame:
        """A frame centered on the global maximum, whitened by its curvature, anchored at the other modes."""
        maximum = density.maximum
        other_modes = maximum.other_x[:, maximum.other_values[:, 0] > -np.inf, 0].T
        is_unbounded = maximum.value[0] == np.inf
        center = other_modes[0] if is_unbounded and len(other_modes) else maximum.x[:, 0]
        basis = maximum.basis[:, :, 0]
        if not maximum.is_regular[0] or not np.isfinite(basis).all():
            basis = np.diag(density.estimate_widths(center))
        return cls(
            space=density.space,
            center=center,
            basis=basis,
            parameter_indices=(),
            anchors=_collect_anchors(density, other_modes, center, basis),
            outer_panel_width=OUTER_PANEL_WIDTH[len(center)],
            spikes=tuple(find_spikes(density, center, np.linalg.norm(basis, axis=1))),
        )

    @cached_property
    def limits(self) -> Array:
        return compute_unconstrained_limits(self.space)

    def set_outermost_parameter(self, j: int) -> Frame:
        """A frame with a triangular basis, in which parameter j depends on the outermost coordinate alone."""
        order = [j, *(k for k in range(len(self.center)) if k != j)]
        lower = np.linalg.qr(self.basis[order].T).R.T
        basis = (lower * np.sign(np.diag(lower)))[np.argsort(order)]
        return replace(self, basis=basis, parameter_indices=tuple(order))

    def recenter_origins(self, origins: Array, depth: int) -> Array:
        """Move `origins` (p, B) along their lines, if their log or logit parameter is far out of range.

        That happens far along an outer real axis, with even a small correlation between the two.
        """
        j = self.parameter_indices[depth]
        is_bounded = self.space.is_bounded
        if depth == 0 or not is_bounded[j]:
            return origins
        offsets = origins - self.center[:, None]
        outer_indices = [k for k in self.parameter_indices[:depth] if is_bounded[k] and k != j]
        outer_offsets = np.abs(offsets[outer_indices]).max(axis=0, initial=0)
        max_offsets = SHORT_EXTENT + MIN_EXTENT_SDS * np.linalg.norm(self.basis[j]) + 3 * outer_offsets
        clipped = offsets[j].clip(-max_offsets, max_offsets)
        moved = origins + self.basis[:, depth, None] * (clipped - offsets[j]) / self.basis[j, depth]
        # The sum above cancels catastrophically in coordinate j.
        moved[j] = np.where(clipped == offsets[j], moved[j], self.center[j] + clipped)
        return moved

    def compute_breakpoints(self, origins: Array, depth: int) -> Array:
        """The initial panel edges (B, K) of the lines along coordinate `depth` through `origins` (p, B)."""
        j = self.parameter_indices[depth]
        starts = origins[j][:, None]
        scale = self.basis[j, depth]
        max_distances = self._compute_max_distances(origins, j, abs(scale))
        distances = np.clip(self.limits[:, j] - starts, -max_distances, max_distances)
        ends = np.sort(np.arcsinh(distances / scale))
        fixed = self._get_fixed_breakpoints(depth)
        anchors = np.arcsinh((self.anchors[j] - starts) / scale)
        crossings = self._compute_spike_crossings(origins, depth)
        breakpoints = np.hstack(
            [ends, np.broadcast_to(fixed, (len(starts), len(fixed))), anchors, *crossings]
        )
        return np.sort(np.clip(breakpoints, ends[:, :1], ends[:, 1:]))

    def _compute_spike_crossings(self, origins: Array, depth: int) -> list[Array]:
        """The coordinates (B, 3) of the ends and the crest of each spike that no inner line crosses."""
        crossings = []
        for spike in self.spikes:
            slopes = spike.normal @ self.basis
            if np.flatnonzero(np.abs(slopes) > MIN_SPIKE_SLOPE * np.abs(slopes).max())[-1] == depth:
                offsets = np.array([spike.knots[0], spike.normal @ spike.point, spike.knots[-1]])
                crossings.append(np.arcsinh((offsets - (spike.normal @ origins)[:, None]) / slopes[depth]))
        return crossings

    def _compute_max_distances(self, origins: Array, j: int, scale: float) -> Array:
        """How far (B, 1) each line extends in parameter j. A distant line's own mass may be as distant."""
        is_bounded = self.space.is_bounded[:, None]
        offsets = np.abs(origins - self.center[:, None])
        sd = np.linalg.norm(self.basis, axis=1, keepdims=True)
        log_offsets = np.where(is_bounded, offsets, np.log1p(offsets / sd))
        if self.space.is_bounded[j]:
            real_log_offsets = (log_offsets * ~is_bounded).max(axis=0)[:, None]
            return max(self.extent, MIN_EXTENT_SDS * scale) + 2 * real_log_offsets
        return scale * np.exp(self.extent + 2 * log_offsets.max(axis=0)[:, None])

    def _get_fixed_breakpoints(self, depth: int) -> Array:
        p = len(self.center)
        breakpoints = BREAKPOINTS_3D if p == 3 else BREAKPOINTS
        if depth > 0 or self.outer_panel_width >= BULK_RADIUS:
            return breakpoints
        radius = SHORT_EXTENT if p == 1 else BULK_RADIUS
        equally_spaced = np.linspace(-radius, radius, 1 + 2 * round(radius / self.outer_panel_width))
        return np.append(equally_spaced, breakpoints[np.abs(breakpoints) > radius])


def _collect_anchors(density: Density, other_modes: Array, center: Array, basis: Array) -> Array:
    """Points (p, K) around the other modes (K, p) and, for one parameter, the distant start candidates."""
    p = len(center)
    groups = [np.empty((p, 0))]
    for mode in other_modes:
        groups.append(mode[:, None] + density.estimate_widths(mode)[:, None] * MODE_ANCHOR_OFFSETS)
    if p == 1:
        candidates = np.concatenate(density.candidates(np.zeros(1, int), CANDIDATE_ANCHOR_COUNT))
        u = density.space.unconstrain(candidates.T)
        groups.append(u[:, np.abs(u[0] - center[0]) > MIN_CANDIDATE_DISTANCE * abs(basis[0, 0])])
    anchors = np.hstack(groups)
    return anchors[:, np.isfinite(anchors).all(axis=0)]
