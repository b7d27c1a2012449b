"""Laplace's approximation to the mass of a slice: a density with some coordinates held fixed."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import move_batch_first
from statnotes.numerics.optimize.maximum import Iterate
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.verification import verify_maximum
from statnotes.numerics.profile.constrained import get_other_indices, make_fixed_lift

from .density import Density

MAX_NEWTON_ITERATIONS = 15
MAX_SCALE_COUNT = 4
COARSE_LOG_SCALES = np.arange(-9.0, 13, 3)
FINE_LOG_SCALE_OFFSETS = np.linspace(-2, 2, 5)

SLICES_PER_BATCH = 6
MAX_BATCHES_PER_SIDE = 8
MAX_LOG_MASS_DROP = 9  # tracing stops at a slice this far below the largest log mass

# The tail test covers a factor of 3e6 in the scale; beyond that, finite differences lose all precision.
TAIL_STEP = 2.5
TAIL_STEP_COUNT = 6
MIN_LOG_MASS_RATE = 0.01  # per unit of log scale; Laplace's approximation cannot resolve less
MAX_LOG_DENSITY_DROP = frozendict({-1: 1e4, 1: 30})  # ends the tail test, toward 0 and toward infinity
SUPPORT_TEST_LOG_SCALE = 100  # a density that is zero at a scale of e^100 or e^-100 has bounded support


class SliceMaxima(NamedTuple):
    points: Array  # (p, B): the maximum of each slice, in all coordinates
    iterate: Iterate  # the same maxima, in the coordinates that are not fixed


class NormalApproximation(NamedTuple):
    center: Array  # (p,)
    covariance_factor: Array  # (p, p)


def estimate_log_masses(maxima: Iterate) -> Array:
    """Laplace's approximation to the log mass at each maximum, up to a constant; -inf if not converged."""
    log_volumes = np.linalg.slogdet(move_batch_first(maxima.basis))[1]
    return np.where(maxima.converged, maxima.value + log_volumes, -np.inf)


def maximize_slices(density: Density, x: Array, fixed: list[int], basis: Array | None = None) -> SliceMaxima:
    """Maximize the density from each point x (p, B), with the coordinates `fixed` held there."""
    lift = make_fixed_lift(x, fixed)
    batch_indices = np.arange(x.shape[1])
    objective = density.objective.restrict(fixed, lift, np.zeros_like(batch_indices))
    starts = x[get_other_indices(len(x), fixed)]
    iterate = maximize_newton(objective, starts, batch_indices, basis, max_iterations=MAX_NEWTON_ITERATIONS)
    return SliceMaxima(lift(iterate.x[:, None], batch_indices)[:, 0], iterate)


def find_scale_indices(density: Density) -> list[int]:
    """The scalar parameters on a half-line, which may scale the others; empty if there are too many."""
    space = density.space
    is_half_line = space.is_bounded & np.isinf(space.high - space.low)
    indices = np.flatnonzero(space.is_scalar & is_half_line).tolist()
    return indices if len(indices) <= min(MAX_SCALE_COUNT, len(space) - 1) else []


def trace_slices(density: Density, x: Array, j: int, step: float) -> SliceMaxima:
    """Slices at equal steps of coordinate j on both sides of x, while they have mass; sorted by x[j]."""
    slices = maximize_slices(density, x[:, None], [j])
    if slices.iterate.converged[0]:
        for side in (-1, 1):
            slices = _extend_slices(density, slices, j, side * step)
    order = np.argsort(slices.points[j])
    return SliceMaxima(slices.points[:, order], slices.iterate.take(order))


def _extend_slices(density: Density, slices: SliceMaxima, j: int, step: float) -> SliceMaxima:
    """Append slices in the direction of `step`, until their mass is negligible or a search fails."""
    points, iterate = slices
    offsets = step * (1 + np.arange(SLICES_PER_BATCH))
    for _ in range(MAX_BATCHES_PER_SIDE):
        outermost = np.argmax(np.sign(step) * points[j])
        log_masses = estimate_log_masses(iterate)
        if log_masses[outermost] < log_masses.max() - MAX_LOG_MASS_DROP:
            break
        starts = _shift_coordinate(points[:, outermost], j, offsets)
        basis = iterate.basis[..., outermost, None].repeat(SLICES_PER_BATCH, axis=-1)
        added = maximize_slices(density, starts, [j], basis)
        is_usable = np.isfinite(estimate_log_masses(added.iterate)).cumprod() > 0
        points = np.hstack([points, added.points[:, is_usable]])
        iterate = iterate.join(added.iterate.take(is_usable))
        if not is_usable.all():
            break
    return SliceMaxima(points, iterate)


def _shift_coordinate(x: Array, j: int, offsets: Array) -> Array:
    """A copy (p, B) of the point x for each offset, which is added to coordinate j."""
    return x[:, None] + np.outer(np.arange(len(x)) == j, offsets)


def has_divergent_scale(density: Density, x: Array) -> bool:
    """Whether the slices' mass fails to decay as a scale tends to infinity, or to 0 as under 1 / tau."""
    if len(x) <= 2:
        return False
    return any(
        _has_divergent_tail(density, x, j, side) for j in find_scale_indices(density) for side in (-1, 1)
    )


def _has_divergent_tail(density: Density, x: Array, j: int, side: int) -> bool:
    """Whether the slices' mass fails to decay as coordinate j tends to `side` times infinity."""
    points = x[:, None].copy()
    basis = None
    min_log_density = density.evaluate_log_density(x[:, None])[0] - MAX_LOG_DENSITY_DROP[side]
    log_densities: list[float] = []
    log_masses: list[float] = []
    for step_index in range(TAIL_STEP_COUNT + 1):
        points, iterate = maximize_slices(density, points, [j], basis)
        # Each other coordinate may widen in proportion to the scale, which offsets a lower density.
        if not iterate.value[0] > min_log_density - len(x) * TAIL_STEP * step_index:
            return False
        if not iterate.converged[0]:
            break
        log_densities.append(iterate.value[0])
        log_masses.append(estimate_log_masses(iterate)[0])
        points[j] += side * TAIL_STEP
        basis = iterate.basis

    rates = np.diff(log_masses) / TAIL_STEP
    is_steady = (rates[1:] > -MIN_LOG_MASS_RATE) & (np.abs(np.diff(rates)) < MIN_LOG_MASS_RATE)
    if not is_steady.any():
        return False
    last_steady = np.flatnonzero(is_steady)[-1]
    # The last widths may have lost precision, so only the density has to keep its trend there.
    if np.ptp(np.diff(log_densities)[last_steady:]) > 2 * MIN_LOG_MASS_RATE * TAIL_STEP:
        return False
    may_decay_later = rates[last_steady] > MIN_LOG_MASS_RATE and len(log_masses) <= TAIL_STEP_COUNT
    points[j] = side * SUPPORT_TEST_LOG_SCALE
    return not (may_decay_later or density.is_exact_zero(points[:, 0]))


def find_max_mass_slice(density: Density) -> NormalApproximation | None:
    """The slice of fixed scales with the most mass. The global maximum may have almost none."""
    fixed = find_scale_indices(density)
    if not fixed:
        return None
    x = np.zeros(len(density.space))
    for offsets in (COARSE_LOG_SCALES, FINE_LOG_SCALE_OFFSETS):
        for j in fixed:
            slices = maximize_slices(density, _shift_coordinate(x, j, offsets), fixed)
            log_masses = estimate_log_masses(slices.iterate)
            if np.isfinite(log_masses.max()):
                x = slices.points[:, log_masses.argmax()]

    iterate = maximize_slices(density, x[:, None], fixed).iterate
    if not iterate.converged[0]:
        return None
    batch_indices = np.zeros(1, int)
    objective = density.objective.restrict(fixed, make_fixed_lift(x[:, None], fixed), batch_indices)
    factor = np.diag(density.estimate_widths(x))
    other_indices = get_other_indices(len(x), fixed)
    factor[np.ix_(other_indices, other_indices)] = iterate.basis[..., 0]
    if not verify_maximum(objective, iterate, batch_indices).is_regular[0]:
        return None
    return NormalApproximation(x, factor)
