"""Follow each coordinate's profile in both directions from a point that is not a regular maximum.

At a kink the profile falls on both sides, at a boundary or under separation on one, and along a ridge on
neither.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.profile.crossing import follow_profile
from statnotes.numerics.profile.state import CrossingSearch

from .diagnostics import MIN_DROP

MIN_DROP_TOLERANCES = 20  # A profile has fallen only if it drops by this many gain tolerances.
FIRST_STEP_DIVISOR = 8  # of the scale of an unbounded coordinate
SIMPLEX_PRECISION = 1e-6
PLATEAU_DIVISOR = 100  # A value within the gain tolerance, divided by this, of the highest ties with it.
MAX_PLATEAU_LENGTH = 1e4  # in scales; a longer plateau is a ridge
TRADE_OFF_THRESHOLD = 0.1  # scales by which a coordinate retreats as another on the same ridge diverges

# A profile is unbounded if its latest rise is at least:
MIN_RISE_RATIO = 0.9  # this fraction of the previous one,
MIN_RISE = 0.1  # and this large.


@dataclass(frozen=True)
class ProfileSummary:
    """What the profiles showed. The last axis of each array is the batch."""

    is_open: Array  # (coordinate, side, B): the profile never falls
    is_flat: Array  # (coordinate, B): the coordinate varies along a ridge
    directions: Array  # (coordinate, B): -1 or 1 if the coordinate diverges in that direction, else 0
    end_points: Array  # (p, coordinate, B): the last point of the profile in that direction
    is_at_infinity: Array  # the supremum is at infinity
    is_unbounded: Array  # the supremum is infinite
    falls_before_boundary: Array  # the profile fell again just before a boundary
    best_x: Array
    best_value: Array


def summarize_profiles(
    objective: Objective,
    best: Maximum,
    batch_indices: Array,
    scale: Array,
    is_sharp: Array,
    is_nonsmooth: Array,
    rises_on_ray: Array,
    on_plateau: Array,
) -> ProfileSummary:
    """Follow the profiles from `best`, in steps of about `scale` (p, B).

    The masks (B,) mark the problems with a kink or an edge along some axis, those on which Newton's method
    failed, and those whose objective rises along the ray from the origin through `best.x`. `on_plateau`
    (p, B) marks the axes along which it is constant up to the edges of the support.
    """
    p, problem_count = best.x.shape
    space = objective.space
    has_kink = is_nonsmooth & is_sharp
    searches = _follow_coordinates(objective, best, batch_indices, scale, has_kink)

    never_fell = _stack_searches(search.is_open for search in searches)
    # A flat profile that is truncated has met an overflow in the formula, not a feature of the function.
    is_open = never_fell | _stack_searches(search.is_truncated for search in searches) & ~is_sharp
    # A plateau that is bounded along each axis can still be a strip of infinite length.
    distances = _stack_searches(search.bracket.inside for search in searches)
    is_open |= on_plateau[:, None] & (distances > MAX_PLATEAU_LENGTH * scale[:, None])
    diverges_on_ray = rises_on_ray & ~space.is_bounded[:, None] & (np.abs(best.x) > scale)
    is_open |= np.stack([best.x < 0, best.x > 0], axis=1) & diverges_on_ray[:, None]
    direction = is_open[:, 1].astype(float) - is_open[:, 0]
    last_points = _stack_searches(search.bracket.x for search in searches)
    end_points = np.where(direction > 0, last_points[:, :, 1], last_points[:, :, 0])

    values = _stack_searches(search.best_value for search in searches).reshape(2 * p, problem_count)
    points = _stack_searches(search.best_x for search in searches).reshape(p, 2 * p, problem_count)
    plateau_level = values.max(axis=0) - objective.compute_gain_tolerance(best.value) / PLATEAU_DIVISOR
    is_on_plateau = best.value > plateau_level

    # A ridge need not be open in both directions. It also shows as coordinates that diverge only at each
    # other's expense, or whose profiles stay on the plateau for some distance before they fall.
    trades_off = _detect_trade_offs(best.x, end_points, direction, scale)
    trades_off &= space.is_bounded[:, None] | is_on_plateau
    shares_plateau = _detect_shared_plateau(searches, plateau_level, is_open) & ~has_kink
    is_flat = is_open.all(axis=1) | (trades_off | shares_plateau) & ~rises_on_ray
    is_flat |= (direction != 0) & is_flat.any(axis=0) & is_on_plateau & ~rises_on_ray
    direction[is_flat] = 0

    diverges = direction != 0
    domain_end = np.where(direction > 0, space.high[:, None], space.low[:, None])
    previous_rise, latest_rise = _stack_searches(search.bracket.value_changes for search in searches)
    keeps_rising = latest_rise > np.maximum(MIN_RISE_RATIO * previous_rise, MIN_RISE)
    return ProfileSummary(
        is_open=is_open,
        is_flat=is_flat,
        directions=direction,
        end_points=end_points,
        is_at_infinity=(diverges & np.isinf(domain_end)).any(axis=0) | rises_on_ray,
        is_unbounded=(never_fell & keeps_rising).any(axis=(0, 1)),
        falls_before_boundary=(is_open & (latest_rise < 0) & diverges[:, None]).any(axis=(0, 1)),
        best_x=points[:, values.argmax(axis=0), np.arange(problem_count)],
        best_value=values.max(axis=0),
    )


def _follow_coordinates(
    objective: Objective, best: Maximum, batch_indices: Array, scale: Array, has_kink: Array
) -> list[CrossingSearch]:
    """For each coordinate, the finished searches for a fall in its profile."""

    def index_by_problem(values: Array) -> Array:
        table = np.zeros(batch_indices.max() + 1, values.dtype)
        table[batch_indices] = values
        return table

    maximum = index_by_problem(best.value)
    gain_tolerance = objective.compute_gain_tolerance(best.value)
    required_drop = index_by_problem(np.maximum(MIN_DROP, MIN_DROP_TOLERANCES * gain_tolerance))

    def compute_relative_drop(point: Iterate, t: Array, batch_indices: Array, side: Array) -> Array:
        return (maximum[batch_indices] - point.value) / required_drop[batch_indices]

    finished = []
    for j, is_bounded in enumerate(objective.space.is_bounded):
        profile = Profile(objective, j, has_kink=index_by_problem(has_kink), precision=SIMPLEX_PRECISION)
        searches = CrossingSearch.from_points(
            profile,
            best.x,
            best.value,
            batch_indices,
            first_step=scale[j] if is_bounded else scale[j] / FIRST_STEP_DIVISOR,
            is_regular=np.zeros(len(batch_indices), bool),
            basis=make_diagonal(scale),
        )
        result = follow_profile(profile, searches, compute_relative_drop, level=1, refine=False)
        finished.append(result.state)
    return finished


def _stack_searches(arrays: Iterable[Array]) -> Array:
    """From an array (..., 2 * B) for each coordinate to one array (..., coordinate, side, B)."""
    stacked = np.stack(list(arrays), axis=-2)
    return stacked.reshape(*stacked.shape[:-1], 2, -1)


def _detect_trade_offs(x: Array, end_points: Array, direction: Array, scale: Array) -> Array:
    """The coordinates (p, B) in pairs of which one retreats from its own limit as the other diverges."""
    advance = (end_points - x[:, None]) * direction[:, None]
    retreats = (advance < -TRADE_OFF_THRESHOLD * scale[:, None]) & (direction != 0)
    return retreats.any(axis=0) | retreats.any(axis=1)


def _detect_shared_plateau(searches: list[CrossingSearch], plateau_level: Array, is_open: Array) -> Array:
    """The coordinates (p, B) whose profiles stay on the plateau, if several do and one of them then falls."""
    level = np.tile(plateau_level, 2)
    stays = _stack_searches(
        (search.bracket.inside > 0) & (search.bracket.value > level) for search in searches
    )
    stays_on_a_side = stays.any(axis=1)
    return stays_on_a_side & (stays_on_a_side.sum(axis=0) > 1) & (stays & ~is_open).any(axis=(0, 1))
