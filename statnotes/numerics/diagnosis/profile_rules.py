"""The status of a point that is not a regular maximum, from the shapes of its profiles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, NOT_CONVERGED, NOT_IDENTIFIED, NOT_REGULAR
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.verification import verify_maximum
from statnotes.numerics.scale import estimate_capped_scale

from . import diagnostics, estimates
from .survey import ProfileSummary, summarize_profiles

TIGHT_TOLERANCE_FACTOR = 1e-9
MAX_RIDGE_GAIN = 0.1  # what a search may leave to gain along a ridge


@dataclass(frozen=True)
class Evidence:
    """What is known near each point. Arrays have shape (B), or as noted."""

    profiles: ProfileSummary
    scale: Array  # (p, B)
    is_sharp: Array  # (p, B): the value falls linearly along this axis, or rises to the support's edge
    at_support_edge: Array
    is_increasing_along_ray: Array
    has_flat_profile: Array
    has_divergent_coordinate: Array
    has_noisy_gradient: Array
    is_local_maximum: Array  # A solver stopped here, and neither noise nor a curved valley explains that.


def is_supremum_at_infinity(evidence: Evidence) -> Array:
    return evidence.profiles.is_unbounded | evidence.profiles.is_at_infinity


def is_flat_within_noise(evidence: Evidence) -> Array:
    return evidence.has_flat_profile & evidence.has_noisy_gradient


def is_on_ridge(evidence: Evidence) -> Array:
    return evidence.has_flat_profile


def is_at_boundary(evidence: Evidence) -> Array:
    return evidence.has_divergent_coordinate


def is_at_kink(evidence: Evidence) -> Array:
    return evidence.is_local_maximum


# The first rule that holds gives the status. If none does, it is "not_converged".
STATUS_RULES: tuple[tuple[Callable[[Evidence], Array], str], ...] = (
    (is_supremum_at_infinity, NO_MAXIMUM),
    (is_flat_within_noise, NOT_CONVERGED),
    (is_on_ridge, NOT_IDENTIFIED),
    (is_at_boundary, BOUNDARY),
    (is_at_kink, NOT_REGULAR),
)


def classify_from_profiles(
    objective: Objective, start: Maximum, batch_indices: Array, is_nonsmooth: Array, is_noisy: Array
) -> tuple[Maximum, Array]:
    """The classified maxima, and a point (p, B) from which to search again, or NaN.

    There is such a point where a profile rose above `start` with no other explanation.
    """
    evidence = _collect_evidence(objective, start, batch_indices, is_nonsmooth, is_noisy)
    profiles = evidence.profiles
    best = start.copy()
    best.status[:] = np.select(
        [holds(evidence) for holds, _ in STATUS_RULES], [status for _, status in STATUS_RULES], NOT_CONVERGED
    )
    is_kink = best.status == NOT_REGULAR
    best.is_open = profiles.is_open.copy()
    best.at_support_edge = evidence.at_support_edge & is_kink
    best.has_kink = is_nonsmooth & evidence.is_sharp.any(axis=0) | is_kink
    best = _estimate_by_status(objective, best, batch_indices, evidence)

    tolerance = objective.compute_gain_tolerance(start.value)
    is_explained = evidence.has_divergent_coordinate | evidence.has_flat_profile | profiles.is_unbounded
    gain = profiles.best_value - start.value
    missed_higher_point = ~is_explained & (gain > tolerance)
    # A ridge with a higher point beside it is a degenerate part of the model, such as an empty component.
    missed_higher_point |= evidence.has_flat_profile & ~profiles.is_unbounded & (gain > MAX_RIDGE_GAIN)
    overshot, interior_x = _find_interior_maximum(objective, best, batch_indices, profiles)
    best.value[profiles.is_unbounded] = np.inf
    best.x[:, profiles.is_unbounded] = profiles.best_x[:, profiles.is_unbounded]
    best.status[missed_higher_point] = NOT_CONVERGED
    best.estimate[profiles.is_flat | profiles.is_unbounded | (best.status == NOT_CONVERGED)] = np.nan
    best.estimate[np.isinf(objective.space.constrain(best.estimate))] = np.nan

    # A regular maximum may be so near a boundary, or so flat, that the first search stopped short of it.
    may_be_regular = overshot | ~(evidence.has_divergent_coordinate | is_nonsmooth)
    retried = np.flatnonzero(may_be_regular & ~missed_higher_point & ~evidence.has_flat_profile)
    if retried.size:
        basis = make_diagonal(evidence.scale[:, retried])
        indices = batch_indices[retried]
        iterate = maximize_newton(
            objective, interior_x[:, retried], indices, basis, TIGHT_TOLERANCE_FACTOR, max_iterations=25
        )
        iterate, is_regular, _ = verify_maximum(objective, iterate, indices, allow_weak_curvature=True)
        is_regular = is_regular & (iterate.value > best.value[retried] - tolerance[retried])
        best.put(retried[is_regular], Maximum.from_iterate(iterate, is_regular).take(is_regular))
    return best, np.where(missed_higher_point, profiles.best_x, np.nan)


def _collect_evidence(
    objective: Objective, best: Maximum, batch_indices: Array, is_nonsmooth: Array, is_noisy: Array
) -> Evidence:
    scale = estimate_capped_scale(objective, best.x, batch_indices)
    has_kink, at_edge = diagnostics.detect_kinks(objective, best, batch_indices, scale)
    on_plateau = diagnostics.detect_bounded_plateau(objective, best, batch_indices)
    at_edge |= on_plateau
    is_increasing_along_ray = diagnostics.is_increasing_along_ray(objective, best, batch_indices)
    is_increasing_along_ray &= ~(has_kink | on_plateau).any(axis=0)
    is_sharp = has_kink | at_edge & ~is_increasing_along_ray
    has_sharp_axis = is_sharp.any(axis=0)
    profiles = summarize_profiles(
        objective,
        best,
        batch_indices,
        scale,
        has_sharp_axis,
        is_nonsmooth,
        is_increasing_along_ray,
        on_plateau,
    )
    # Amid rounding noise, or in a valley too curved to follow, a stop says nothing about the objective.
    is_inconclusive = is_noisy | diagnostics.is_in_valley(objective, best, batch_indices, ~has_sharp_axis)
    return Evidence(
        profiles=profiles,
        scale=scale,
        is_sharp=is_sharp,
        at_support_edge=at_edge.any(axis=0),
        is_increasing_along_ray=is_increasing_along_ray,
        has_flat_profile=profiles.is_flat.any(axis=0),
        has_divergent_coordinate=profiles.directions.any(axis=0),
        has_noisy_gradient=diagnostics.has_noisy_gradient(objective, best, batch_indices, scale),
        is_local_maximum=~is_inconclusive & (is_nonsmooth | best.converged),
    )


def _estimate_by_status(
    objective: Objective, best: Maximum, batch_indices: Array, evidence: Evidence
) -> Maximum:
    profiles = evidence.profiles
    result = best.copy()
    result.estimate = best.x.copy()

    kinks = np.flatnonzero(best.status == NOT_REGULAR)
    if kinks.size:
        estimated = estimates.estimate_at_kink(
            objective,
            result.take(kinks),
            batch_indices[kinks],
            evidence.is_sharp[:, kinks],
            evidence.scale[:, kinks],
        )
        result.put(kinks, estimated)

    divergent = np.flatnonzero(evidence.has_divergent_coordinate & ~profiles.is_unbounded)
    if divergent.size:
        result.value[divergent] = profiles.best_value[divergent]
        estimated = estimates.estimate_at_domain_ends(
            objective,
            result.take(divergent),
            batch_indices[divergent],
            profiles.directions[:, divergent],
            profiles.end_points[..., divergent],
            evidence.is_increasing_along_ray[divergent],
        )
        result.put(divergent, estimated)

    ridges = np.flatnonzero(best.status == NOT_IDENTIFIED)
    if ridges.size:
        estimated = estimates.estimate_on_ridge(
            objective,
            result.take(ridges),
            batch_indices[ridges],
            profiles.is_flat[:, ridges],
            evidence.scale[:, ridges],
        )
        result.put(ridges, estimated)
    return result


def _find_interior_maximum(
    objective: Objective, best: Maximum, batch_indices: Array, profiles: ProfileSummary
) -> tuple[Array, Array]:
    """Whether a profile turns down just before a boundary, and the highest interior point known."""
    overshot = profiles.falls_before_boundary.copy()
    interior_x = profiles.best_x.copy()
    boundaries = np.flatnonzero(best.status == BOUNDARY)
    if boundaries.size:
        is_higher, x = diagnostics.find_higher_interior_point(
            objective, best.take(boundaries), batch_indices[boundaries], profiles.directions[:, boundaries]
        )
        overshot[boundaries[is_higher]] = True
        interior_x[:, boundaries[is_higher]] = x[:, is_higher]
    return overshot, interior_x
