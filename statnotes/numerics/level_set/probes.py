"""Propose points that may be in the level set although their targets are outside the limits found so far."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY
from statnotes.numerics.iteration import bisect_brackets
from statnotes.numerics.optimize.barrier import maximize_in_level_set
from statnotes.numerics.optimize.starts import propose_slice_starts
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.profile.state import CrossingSearch
from statnotes.numerics.search.multistart import maximize_from_starts
from statnotes.numerics.search.optimum import Optimum

from .endpoints import FLOOR_ATOL
from .pieces import is_covered
from .starts import StartPoints

SEGMENT_FRACTIONS = np.r_[np.arange(1, 16) / 16, 1 - 2.0 ** -np.arange(5, 8)]  # from an origin to its limit
EXTRAPOLATION_FACTORS = np.geomspace(1e-6, 30, 51)  # of the same segment, past its end
FAR_SIDE_RADII = (0.5, 1, 1.5, 2.5)  # in multiples of level * standard error
BISECTION_COUNT = 8
MAX_SHORTFALL = 0.5  # A probe within this fraction of the distance to a limit may lead beyond it.
OUTSIDE_OFFSET = 1e-3  # of the distance to a limit
MAX_MULTISTART_SIZE = 20_000  # terms; with more, other maxima are sought only if the fit met one


class Probes(NamedTuple):
    """Points to test. Those that are not finite are ignored."""

    points: Array  # (p, m, B)
    batch_indices: Array


def probe_segments(searches: CrossingSearch) -> list[Probes]:
    """Points on the way to each limit, where a target that is not monotone has values beyond that limit."""
    origin = searches.origin
    to_inside = searches.bracket.x - origin.x
    to_latest = np.where(searches.is_open | searches.is_truncated, np.nan, searches.path.x - origin.x)
    segments = [
        origin.x[:, None] + SEGMENT_FRACTIONS[:, None] * displacement[:, None]
        for displacement in (to_inside, to_latest)
    ]
    return [Probes(np.concatenate(segments, axis=1), origin.batch_indices)]


def probe_past_poles(
    profile: Profile, searches: CrossingSearch, endpoints: Array, floor: Array
) -> list[Probes]:
    """An infinite limit may be a pole: extend the segment to it, as far as the floor allows."""
    infinite = np.flatnonzero(np.isinf(endpoints))
    if not infinite.size:
        return []
    batch_indices = searches.origin.batch_indices[infinite]
    x = searches.bracket.x[:, None, infinite]
    points = x + EXTRAPOLATION_FACTORS[:, None] * (x - searches.origin.x[:, None, infinite])
    is_inside = profile.objective(points, batch_indices) > floor[batch_indices]
    inside_count = np.cumprod(is_inside, axis=0).sum(axis=0)
    farthest = np.where(inside_count > 0, points[:, inside_count - 1, np.arange(infinite.size)], np.nan)
    return [Probes(farthest[:, None], batch_indices)]


def probe_far_sides(
    optimum: Optimum, profile: Profile, searches: CrossingSearch, endpoints: Array, level: float, floor: Array
) -> list[Probes]:
    """The point where the target is most extreme on the side of the maximum opposite to each limit.

    A target that is not monotone, or a ratio that passes through infinity, can exceed its limit there.
    """
    g = profile.g
    assert g is not None
    origin = searches.origin
    x = optimum.best.x[:, None, origin.batch_indices]
    rays = optimum.rays[..., origin.batch_indices]
    scale = optimum.scale[:, origin.batch_indices]
    is_opposite = np.einsum("jkb,jb->kb", rays, (searches.bracket.x - x[:, 0]) / scale**2) <= 0
    opposite_rays = np.where(is_opposite, rays, np.nan)
    steps = np.concatenate([radius * level * opposite_rays for radius in FAR_SIDE_RADII], axis=1)
    exceeds_limit = origin.side * (g(x + steps, origin.batch_indices)[0] - endpoints) > 0
    selected = np.flatnonzero(exceeds_limit.any(axis=0) & origin.is_regular & np.isfinite(endpoints))
    if not selected.size:
        return []

    origin = origin.take(selected)
    batch_indices = origin.batch_indices
    endpoints = endpoints[selected]
    floor = floor[batch_indices]
    x = x[..., selected]
    steps = steps[..., selected]

    def is_inside(fraction: Array) -> Array:
        return profile.objective(x + fraction * steps, batch_indices) > floor + FLOOR_ATOL

    shape = steps.shape[1:]
    fraction, _ = bisect_brackets(is_inside, np.zeros(shape), np.ones(shape), BISECTION_COUNT)
    candidates = x + fraction * steps
    signed_targets = np.nan_to_num(origin.side * g(candidates, batch_indices)[0], nan=-np.inf)
    points = candidates[:, signed_targets.argmax(axis=0), np.arange(selected.size)]

    shortfall = origin.side * endpoints - signed_targets.max(axis=0)
    close = np.flatnonzero((shortfall >= 0) & (shortfall < MAX_SHORTFALL * np.abs(endpoints - origin.t)))
    if close.size:
        signed_step = (origin.side * origin.first_step)[close]
        points[:, close] = maximize_in_level_set(
            profile.objective, g, signed_step, points[:, close], batch_indices[close], floor[close]
        )
    return [Probes(points[:, None], batch_indices)]


def probe_other_maxima(
    optimum: Optimum, profile: Profile, searches: CrossingSearch, endpoints: Array
) -> list[Probes]:
    """Other local maxima over the free coordinates, just outside each limit."""
    origin = searches.origin
    is_single = len(optimum.batch_indices) == 1
    may_be_multimodal = (optimum.multimodal or is_single) and not (optimum.local or optimum.is_concave)
    # On its log scale a coordinate on the boundary has zero gradient, so a local search never moves it.
    at_boundary = optimum.best.status[origin.batch_indices] == BOUNDARY
    has_crossed = np.isfinite(endpoints) & ~searches.is_truncated
    selected = np.flatnonzero(has_crossed & (origin.is_regular & may_be_multimodal | at_boundary))
    is_credible = optimum.multimodal or optimum.objective.size <= MAX_MULTISTART_SIZE
    if not (profile.free_indices and selected.size and is_credible):
        return []

    batch_indices = origin.batch_indices[selected]
    t = endpoints[selected] + OUTSIDE_OFFSET * (origin.side * searches.crossing_distance)[selected]
    point = profile.maximize_at_target(
        t,
        [searches.bracket.x[:, selected]],
        batch_indices,
        origin.is_regular[selected],
        searches.path.basis[..., selected],
    )
    restricted, lift = profile.restrict_to_target(t, point.x, batch_indices)
    restricted_indices = np.arange(selected.size)
    free_point = replace(point, x=point.x[profile.free_indices])
    starts = propose_slice_starts(restricted, free_point, restricted_indices, optimum.candidates)
    if np.isnan(starts).all():
        return []
    maxima = maximize_from_starts(restricted, starts, restricted_indices).x.reshape(starts.shape)
    return [Probes(lift(maxima, restricted_indices), batch_indices)]


def select_uncovered_points(
    profile: Profile, probes: list[Probes], limits: Array, floor: Array
) -> StartPoints:
    """The highest probe of each problem that is above the floor but has its target outside `limits`."""
    p = len(profile.objective.space)
    if not probes:
        return StartPoints(np.zeros(0, int), np.zeros((p, 0)), np.zeros(0))
    x = np.concatenate([probe.points.reshape(p, -1) for probe in probes], axis=1)
    batch_indices = np.concatenate([np.tile(probe.batch_indices, probe.points.shape[1]) for probe in probes])

    is_finite = np.isfinite(x).all(axis=0)
    x = x[:, is_finite]
    batch_indices = batch_indices[is_finite]

    t = profile.evaluate_target(x, batch_indices)
    is_uncovered = ~is_covered(t, limits[batch_indices]) & np.isfinite(t)
    x = x[:, is_uncovered]
    batch_indices = batch_indices[is_uncovered]

    value = profile.objective.evaluate(x, batch_indices)
    order = np.argsort(-value)
    order = order[value[order] > floor[batch_indices[order]]]
    _, first_occurrences = np.unique(batch_indices[order], return_index=True)
    highest = order[first_occurrences]
    return StartPoints(batch_indices[highest], x[:, highest], value[highest])
