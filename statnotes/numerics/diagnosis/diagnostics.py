"""Cheap tests near a point, each for one kind of irregularity."""

from itertools import product

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import compute_row_norms, make_diagonal
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.scale import estimate_scale

MIN_DROP = 0.02  # A value that drops by this much is not flat.
VALLEY_RATIO = 30  # In a valley, coordinates can move this many times farther together than alone.
ZERO_THRESHOLD = 1e-13
OVERFLOW_THRESHOLD = 600  # on a log or logit scale: exp overflows at 710
SINGULAR_CHANGE = 0.05  # A change this large over a few floating-point spacings is a singularity or noise.
SINGULAR_GROWTH = 1.15  # At a singularity, the change grows by this factor over 16 times the distance.
NOISE_RTOL = 1e-10  # the least relative change that counts as noise, and not as the last digit
INTERIOR_RTOL = 1e-13  # the least relative gain by which an interior point exceeds a boundary
LINEAR_DROP_RATIO = 0.05  # Over a tenth of the distance a kink drops 0.1 as far, and a smooth maximum 0.01.
LOGARITHMIC_RTOL = 0.05  # The gains of a logarithm over equal ratios agree to this fraction.
RAY_ATOL = 1e-9  # A smaller loss along a ray is rounding.
SPIKE_LOG_SCALES = np.array([-100, -150, -200])  # at which only a point mass is left
MIN_SPIKE_GAIN = 10  # A spike gains 50 between these for each observation under it.
MAX_SPIKE_COORDINATES = 6  # locations, and scales
COLLAPSE_THRESHOLD = -30  # on a log or logit scale: below it, a scale can make a peak narrower than rounding
NEIGHBOR_SPACINGS = 64  # the floating-point spacings from a point to its neighbors
NEIGHBOR_OFFSETS = np.outer([-1, 1], np.arange(NEIGHBOR_SPACINGS, 2 * NEIGHBOR_SPACINGS, 11)).ravel()
INWARD_SPACINGS = 1e9
PLATEAU_RTOL = 1e-12  # the relative drop that ends a plateau
PLATEAU_DISTANCES = np.array([-1.5, -1, -0.5, -0.25, 0.25, 0.5, 1, 1.5])  # in units of a coordinate's scale

# The test for a jump or a cusp.
JUMP_RANGE = 8  # each way, in the same units
JUMP_GRID = np.linspace(0, 1, 17)
JUMP_REFINEMENTS = 2
MAX_LIPSCHITZ_RATIO = 0.02  # With a bounded slope the change shrinks to 1/256; at a square root, to 1/16.


def is_in_valley(
    objective: Objective, iterate: Iterate, batch_indices: Array, is_candidate: Array | bool = True
) -> Array:
    """Whether two or more coordinates can move much farther together than alone."""
    in_valley = is_candidate & np.isfinite(iterate.value) & (len(iterate.x) > 1)
    tested = np.flatnonzero(in_valley)
    if tested.size:
        alone = estimate_scale(objective, iterate.x[:, tested], batch_indices[tested])
        together = compute_row_norms(iterate.basis[..., tested])
        in_valley[tested] = (together > VALLEY_RATIO * alone).sum(axis=0) > 1
    return in_valley


def is_isolated_value(objective: Objective, iterate: Iterate, batch_indices: Array) -> Array:
    """Whether a high value occurs only where a coordinate is 0, as (1 + a x) ** (1 / a) evaluates to 1."""
    is_isolated = np.zeros(len(batch_indices), bool)
    is_zero = np.abs(iterate.x) < ZERO_THRESHOLD
    for j in np.flatnonzero(~objective.space.is_bounded & is_zero.any(axis=1)):
        tested = np.flatnonzero(is_zero[j])
        neighbors = iterate.x[:, None, tested].repeat(2, axis=1)
        neighbors[j] = [[-1e3 * ZERO_THRESHOLD], [1e3 * ZERO_THRESHOLD]]
        far_drop = iterate.value[tested] - objective(neighbors, batch_indices[tested]).max(axis=0)
        neighbors[j] /= 10
        near_drop = iterate.value[tested] - objective(neighbors, batch_indices[tested]).max(axis=0)
        # A narrow peak would drop less over the shorter distance.
        is_isolated[tested] |= (near_drop > 1) & (near_drop >= far_drop / 2)
    return is_isolated


def measure_neighbor_drops(objective: Objective, x: Array, batch_indices: Array) -> Array:
    """The lesser drop (p, B) from x to its two neighbors in each coordinate."""
    steps = make_diagonal(NEIGHBOR_SPACINGS * objective.space.compute_resolution(x))
    values = objective(x[:, None] + np.concatenate([steps, -steps], axis=1), batch_indices)
    return objective.evaluate(x, batch_indices) - np.maximum(*np.split(values, 2))


def detect_discrete_coordinates(objective: Objective, x: Array, batch_indices: Array) -> Array:
    """The coordinates (p, B) that are infeasible just to both sides of x, as one that must be an integer is.

    At a corner of the support that holds too, but ends when another coordinate moves inward.
    """
    resolution = objective.space.compute_resolution(x)
    axes = make_diagonal(resolution)

    def is_blocked(center: Array) -> Array:
        values = _evaluate_along_axes(objective, center, batch_indices, axes, NEIGHBOR_OFFSETS)
        left, right = np.split(np.isneginf(values), 2)
        return left.any(axis=0) & right.any(axis=0)

    is_discrete = is_blocked(x) & ~_has_collapsed_scale(objective, x)
    for offset in INWARD_SPACINGS * np.concatenate([axes, -axes], axis=1).swapaxes(0, 1):
        if not is_discrete.any():
            break
        is_discrete &= is_blocked(x + offset) | np.isneginf(objective.evaluate(x + offset, batch_indices))
    return is_discrete


def _has_collapsed_scale(objective: Objective, x: Array) -> Array:
    return (x[objective.space.is_bounded] < COLLAPSE_THRESHOLD).any(axis=0)


def detect_precision_limit(objective: Objective, best: Iterate, batch_indices: Array) -> tuple[Array, Array]:
    """Whether each point is at a singularity, and whether its value is mostly rounding noise."""
    overflows = objective.space.is_bounded[:, None] & (np.abs(best.x) > OVERFLOW_THRESHOLD)
    spacing = make_diagonal(np.where(overflows, 1 / 64, objective.space.compute_resolution(best.x)))
    offsets = np.concatenate([side * 2.0**k * spacing for k in (6, 10, 14, 18) for side in (1, -1)], axis=1)
    changes = np.abs(objective(best.x[:, None] + offsets, batch_indices) - best.value)
    changes = changes.reshape(4, 2, *best.x.shape).min(axis=1)
    # The drop from a singularity grows with the distance, and noise does not.
    grows = (changes[1:] > SINGULAR_GROWTH * changes[:-1]) | np.isinf(changes[1:])
    is_singular = (changes[0] > SINGULAR_CHANGE) & grows.all(axis=0)
    # Infeasible neighbors are no evidence, unless a scale is so small that the formula overflows there.
    is_singular &= np.isfinite(changes[0]) | _has_collapsed_scale(objective, best.x)
    threshold = NOISE_RTOL * objective.compute_magnitude(best.value)
    is_noisy = (changes[0] > threshold) & (changes[2] < 16 * changes[0])
    # Only noise changes direction repeatedly over so short a distance.
    values = _evaluate_along_axes(objective, best.x, batch_indices, spacing, np.geomspace(64, 2**18, 13))
    is_noisy |= _has_both_signs(np.diff(values, axis=0), threshold)
    return is_singular.any(axis=0), is_noisy.any(axis=0)


def has_noisy_gradient(objective: Objective, best: Iterate, batch_indices: Array, scale: Array) -> Array:
    """Whether rounding noise could hide a gradient, judged over steps too short for any real curvature."""
    distances = np.linspace(1e-4, 1e-3, 12)
    values = _evaluate_along_axes(objective, best.x, batch_indices, make_diagonal(scale), distances)
    threshold = objective.compute_gain_tolerance(best.value) / 100
    return _has_both_signs(np.diff(values, 2, axis=0), threshold).any(axis=0)


def _evaluate_along_axes(
    objective: Objective, x: Array, batch_indices: Array, axes: Array, distances: Array
) -> Array:
    return np.stack([objective(x[:, None] + distance * axes, batch_indices) for distance in distances])


def _has_both_signs(differences: Array, threshold: Array) -> Array:
    """Whether at least two differences are above `threshold`, and two below its negative."""
    return ((differences > threshold).sum(axis=0) >= 2) & ((differences < -threshold).sum(axis=0) >= 2)


def has_logarithmic_growth(objective: Objective, best: Iterate, batch_indices: Array) -> Array:
    """Whether a profile was still rising like a logarithm when the formula lost its precision."""
    is_bounded = objective.space.is_bounded
    grows = np.zeros(len(batch_indices), bool)
    basis = make_diagonal(np.full((len(best.x) - 1, len(batch_indices)), 1e-3))
    for j in np.flatnonzero(is_bounded & (np.abs(best.x) > 12).any(axis=1)).tolist():
        x = best.x * np.where(is_bounded[:, None], 0, 1)
        values = []
        for distance_back in (12, 9, 6, 3, 0):
            t = np.sign(best.x[j]) * (np.minimum(np.abs(best.x[j]), 21) - distance_back)
            point = Profile(objective, j).maximize_at_target(t, [x], batch_indices, grows, basis)
            x = point.x
            values.append(point.value)
        gains = np.diff(values[1:], axis=0)
        least_gain = gains.min(axis=0)
        grows |= (least_gain > 0.5) & (np.ptp(gains, axis=0) < LOGARITHMIC_RTOL * least_gain)
    return grows


def move_to_plateau_edge(objective: Objective, best: Iterate, batch_indices: Array) -> Array:
    """The point, with each log or logit coordinate that lies on a plateau moved to where that ends."""
    x = best.x.copy()
    tolerance = objective.compute_gain_tolerance(best.value)
    offsets = np.outer(np.arange(1, 60), [1.5, -1.5]).ravel()

    def measure_changes(j: int, offsets: Array, indices: Array) -> Array:
        points = np.repeat(x[:, None, indices], len(offsets), axis=1)
        points[j] += offsets[:, None]
        return np.abs(objective(points, batch_indices[indices]) - best.value[indices])

    for j in np.flatnonzero(objective.space.is_bounded):
        nearby_changes = measure_changes(j, offsets[:6], np.arange(len(batch_indices)))
        on_plateau = np.flatnonzero((nearby_changes < tolerance).all(axis=0))
        if on_plateau.size:
            changes = measure_changes(j, offsets, on_plateau)
            is_edge = (changes > tolerance[on_plateau]) & (changes < 100 * tolerance[on_plateau])
            x[j, on_plateau] += np.where(is_edge.any(axis=0), offsets[is_edge.argmax(axis=0)], 0)
    return x


def find_higher_interior_point(
    objective: Objective, best: Maximum, batch_indices: Array, directions: Array
) -> tuple[Array, Array]:
    """Whether a point just inside the domain is higher than the boundary, and the highest such point."""
    problems = np.arange(len(batch_indices))
    boundary_value = objective.evaluate(best.estimate, batch_indices)
    margin = INTERIOR_RTOL * objective.compute_magnitude(boundary_value)
    floor = np.where(np.isfinite(boundary_value), boundary_value + margin, np.inf)
    x = best.x.copy()
    found = np.zeros(len(batch_indices), bool)
    for j in np.flatnonzero(directions.any(axis=1)):
        points = np.repeat(best.estimate[:, None], 10, axis=1)
        points[j] = best.x[j] + directions[j] * np.arange(10)[:, None]
        values = objective(points, batch_indices)
        is_higher = (values.max(axis=0) > floor) & (directions[j] != 0)
        x[j] = np.where(is_higher, points[j, values.argmax(axis=0), problems], x[j])
        found |= is_higher
    return found, x


def detect_kinks(
    objective: Objective, best: Iterate, batch_indices: Array, scale: Array
) -> tuple[Array, Array]:
    """Along which axes (p, B) the value drops linearly, and along which it rises to the support's edge."""
    axes = make_diagonal(scale)
    offsets = np.concatenate([distance * axes for distance in (1, -1, 0.1, -0.1, 1e-4, -1e-4)], axis=1)
    drops = best.value - objective(best.x[:, None] + offsets, batch_indices)
    long, short, tiny = drops.reshape(3, 2, *best.x.shape)
    has_kink = ((short > LINEAR_DROP_RATIO * long) & (long > MIN_DROP) & (long < np.inf)).any(axis=0)
    has_gradient = ((1e4 * tiny > LINEAR_DROP_RATIO * long) & (long < np.inf)).any(axis=0)
    has_jump = (tiny > 1).any(axis=0)
    return has_kink, (has_kink | has_gradient) & has_jump


@np.errstate(all="ignore")
def detect_bounded_plateau(objective: Objective, best: Iterate, batch_indices: Array) -> Array:
    """Along which axes (p, B) the value is constant up to an edge of the support, or a domain's end."""
    axes = make_diagonal(estimate_scale(objective, best.x, batch_indices))
    drops = best.value - _evaluate_along_axes(objective, best.x, batch_indices, axes, PLATEAU_DISTANCES)
    is_level = np.abs(drops) <= PLATEAU_RTOL * objective.compute_magnitude(best.value)
    is_infeasible = np.isposinf(drops)
    edge_count = is_infeasible[[0, -1]].sum(axis=0)
    has_finite_low = objective.space.low[:, None] > -np.inf
    has_finite_high = objective.space.high[:, None] < np.inf
    is_bounded = (is_infeasible[0] | has_finite_low) & (is_infeasible[-1] | has_finite_high)
    return (is_level | is_infeasible).all(axis=0) & is_level.any(axis=0) & is_bounded & (edge_count > 0)


@np.errstate(all="ignore")
def has_unbounded_slope(objective: Objective, x: Array, batch_indices: Array, scale: Array) -> Array:
    """Whether the value has a jump or a cusp near x: its steepest change does not shrink with the step."""
    found = np.zeros(len(batch_indices), bool)
    for j in range(len(x)):
        low = x[j] - JUMP_RANGE * scale[j]
        width = 2 * JUMP_RANGE * scale[j]
        points = np.repeat(x[:, None], len(JUMP_GRID), axis=1)
        largest_changes = []
        for _ in range(1 + JUMP_REFINEMENTS):
            points[j] = low + width * JUMP_GRID[:, None]
            changes = np.nan_to_num(np.abs(np.diff(objective(points, batch_indices), axis=0)), posinf=0)
            largest_changes.append(changes.max(axis=0))
            low = low + width * JUMP_GRID[changes.argmax(axis=0)]
            width = width * JUMP_GRID[1]
        found |= largest_changes[-1] > np.maximum(MAX_LIPSCHITZ_RATIO * largest_changes[0], MIN_DROP)
    return found


def evaluate_along_ray(objective: Objective, x: Array, batch_indices: Array, factors: list[float]) -> Array:
    """The values with all the unbounded parameters multiplied by each of `factors`."""
    multipliers = np.where(objective.space.is_bounded[:, None], 1, factors)
    return objective(x[:, None] * multipliers[..., None], batch_indices)


def is_increasing_along_ray(objective: Objective, best: Iterate, batch_indices: Array) -> Array:
    """Whether scaling up all the unbounded parameters never lowers the value, as under separation."""
    gains = evaluate_along_ray(objective, best.x, batch_indices, [1e-3, 0.9, 1.2, 4, 64]) - best.value
    near_origin = gains[0]
    behind = gains[1]
    ahead = gains[2:]
    never_falls = ((ahead > -RAY_ATOL) | np.isinf(ahead)).all(axis=0)
    return (-np.inf < near_origin) & (near_origin < -MIN_DROP) & (behind <= 0) & never_falls


def has_spike(
    objective: Objective, best: Iterate, batch_indices: Array, candidates: StartCandidates
) -> Array:
    """Whether the value is unbounded as a scale shrinks to 0 with a location at an observation."""
    space = objective.space
    locations = np.flatnonzero(~space.is_bounded)[:MAX_SPIKE_COORDINATES]
    scales = np.flatnonzero(space.low == 0)[:MAX_SPIKE_COORDINATES]
    found = np.zeros(len(batch_indices), bool)
    if not (locations.size and scales.size):
        return found
    _, observations = candidates(objective.replicate_indices[batch_indices], 3)
    for location, scale in product(locations, scales):
        # The axes are: coordinate; at or beside the observation; scale; observation; problem.
        points = np.tile(best.x[:, None, None, None], (1, 2, len(SPIKE_LOG_SCALES), len(observations), 1))
        points[location] = observations
        points[location, 1] += 1e-6 * (np.abs(observations) + 1)
        points[scale] = SPIKE_LOG_SCALES[:, None, None]
        values = objective(points.reshape(len(space), -1, len(batch_indices)), batch_indices)
        (first_gain, second_gain), (gain_beside, _) = np.diff(values.reshape(points.shape[1:]), axis=1)
        is_logarithmic = (first_gain > MIN_SPIKE_GAIN) & (
            np.abs(second_gain - first_gain) < 1e-6 * first_gain
        )
        found |= (is_logarithmic & ~(gain_beside > MIN_SPIKE_GAIN)).any(axis=0)
    return found
