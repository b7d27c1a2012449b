"""The initial proposal: Laplace's approximation at every mode that the search finds."""

from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.numerics.basis import compute_row_norms, move_batch_first
from statnotes.numerics.integrand.density import Density
from statnotes.numerics.integrand.slices import estimate_log_masses, find_max_mass_slice
from statnotes.numerics.optimize.maximum import Iterate
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.starts import propose_initial_starts
from statnotes.numerics.optimize.verification import verify_maximum

from .metropolis import SYMMETRIC_LOG_Q, draw_acceptances
from .proposal import MixtureProposal

LAPLACE_BASE_DF = 10.0  # a component at a regular mode has this many degrees of freedom, plus p
FALLBACK_DF = 5.0
WEIGHT_OFFSET = 0.02  # added to each mode's weight, so that the chains visit the small ones
MAX_LOG_MASS_DROP = 16  # a mode this far below the largest log mass changes no summary
MIN_MODE_DISTANCE = 1  # standard deviations
MAX_MODE_COUNT = 24  # the label permutations of a mixture of four
MAX_SEARCH_ROUNDS = 4
MAX_NEWTON_ITERATIONS = 30
DISTANT_STEP_SIZES = (10, 30, 100)  # standard deviations
STARTS_PER_MODE = 8
RANDOM_START_COUNT = 16  # added once a second mode is known

# For the random walks that replace Laplace's approximation:
WALKER_COUNT = 128
SWEEP_COUNT = 30
STEP_SIZE_LOG_SD = 1
STEP_SIZE_GAIN = 4
TARGET_ACCEPTANCE = 0.4


class InitialProposal(NamedTuple):
    q: MixtureProposal
    is_search_complete: bool = True  # the last round of the search found no new mode


def build_fallback_proposal(density: Density, x: Array, rng: np.random.Generator) -> InitialProposal:
    """One component, fitted to random walks from x, for a density whose maximum is at a kink or an edge.

    At a corner of the support, as under an ordered prior, no local measure gives the scales.
    """
    p = len(x)
    points = x[:, None].repeat(WALKER_COUNT, axis=1)
    log_pi = density.evaluate_log_density(points)
    step_sizes = density.estimate_widths(x)
    for _ in range(SWEEP_COUNT):
        for j in range(p):
            proposed = points.copy()
            spreads = rng.lognormal(0, STEP_SIZE_LOG_SD, WALKER_COUNT)
            proposed[j] += step_sizes[j] * spreads * rng.standard_normal(WALKER_COUNT)
            proposed_log_pi = density.evaluate_log_density(proposed)
            is_accepted = draw_acceptances(log_pi, proposed_log_pi, SYMMETRIC_LOG_Q, SYMMETRIC_LOG_Q, rng)
            points = np.where(is_accepted, proposed, points)
            log_pi = np.where(is_accepted, proposed_log_pi, log_pi)
            step_sizes[j] *= np.exp(STEP_SIZE_GAIN * (is_accepted.mean() - TARGET_ACCEPTANCE))
    deviations = (points.T - points.mean(axis=1)) / np.sqrt(WALKER_COUNT)
    factor = np.asarray(np.linalg.qr(np.vstack([deviations, np.diag(step_sizes) / 10]), mode="r")).T
    # The mean of a support that is not convex may lie outside it.
    distances = np.linalg.norm(np.linalg.solve(factor, deviations.T), axis=0)
    return InitialProposal(MixtureProposal.from_component(points[:, distances.argmin()], factor, FALLBACK_DF))


def build_laplace_proposal(density: Density, rng: np.random.Generator) -> InitialProposal | None:
    """A component for each regular mode, or None if neither a mode nor a slice is regular."""
    start = np.full(len(density.space), density.start)[:, None]
    starts = propose_initial_starts(density.objective, np.zeros(1, int), density.candidates, start)[..., 0]
    modes = _select_distinct_modes(_find_regular_modes(density, starts[:, np.isfinite(starts).all(axis=0)]))
    if not modes.value.size:
        # The searches may have reached a singularity with no mass, as in the neck of a funnel.
        best_slice = find_max_mass_slice(density)
        if best_slice is None:
            return None
        center, factor = best_slice
        modes = _find_regular_modes(density, center[:, None])
        if not modes.value.size:
            return InitialProposal(MixtureProposal.from_component(center, factor, FALLBACK_DF))

    for _ in range(MAX_SEARCH_ROUNDS):
        previous_count = modes.value.size
        found = _find_regular_modes(density, _propose_starts(density, modes, rng))
        modes = _select_distinct_modes(modes.join(found))
        is_search_complete = modes.value.size <= previous_count
        if is_search_complete or modes.value.size > MAX_MODE_COUNT:
            break
    return InitialProposal(_build_mixture(modes), is_search_complete)


def _build_mixture(modes: Iterate) -> MixtureProposal:
    p, mode_count = modes.x.shape
    weights = scipy.special.softmax(estimate_log_masses(modes)) + WEIGHT_OFFSET
    return MixtureProposal(
        weights=weights / weights.sum(),
        centers=modes.x.T[..., None],
        factors=move_batch_first(modes.basis),
        df=np.full(mode_count, LAPLACE_BASE_DF + p),
    )


def _find_regular_modes(density: Density, starts: Array) -> Iterate:
    """The regular local maxima that Newton's method reaches from `starts` (p, B)."""
    objective = density.objective
    batch_indices = np.zeros(starts.shape[1], int)
    found = maximize_newton(objective, starts, batch_indices, max_iterations=MAX_NEWTON_ITERATIONS)
    converged = found.take(found.converged)
    if not converged.value.size:
        return converged
    verification = verify_maximum(objective, converged, batch_indices[: converged.value.size])
    return verification.iterate.take(verification.is_regular)


def _select_distinct_modes(modes: Iterate) -> Iterate:
    """The modes in order of decreasing mass, without duplicates and those of negligible mass."""
    log_masses = estimate_log_masses(modes)
    selected: list[int] = []
    for k in np.argsort(-log_masses):
        whitened_offsets = np.linalg.solve(modes.basis[..., k], modes.x[:, selected] - modes.x[:, k, None])
        is_distinct = (np.linalg.norm(whitened_offsets, axis=0) > MIN_MODE_DISTANCE).all()
        if is_distinct and log_masses[k] > log_masses.max() - MAX_LOG_MASS_DROP:
            selected.append(k)
    return modes.take(np.array(selected, int))


def _propose_starts(density: Density, modes: Iterate, rng: np.random.Generator) -> Array:
    """Starts (p, B) that may lead to new modes: perturbed modes with a local minimum on the way back."""
    mode_count = modes.value.size
    points, origins = _perturb_modes(density, modes, rng)
    # In the basin of the original mode, the density increases along the segment back to it.
    log_values = np.array(
        [density.evaluate_log_density(points + fraction * (origins - points)) for fraction in (0, 0.2, 0.5)]
    )
    is_separated = np.isfinite(log_values[0]) & (np.diff(log_values, axis=0) < 0).any(axis=0)
    _, order = np.unique(-log_values[0, is_separated], return_index=True)
    best_points = points[:, is_separated][:, order[: STARTS_PER_MODE * mode_count]]
    random_count = RANDOM_START_COUNT if mode_count > 1 else 0
    return np.hstack([best_points, points[:, rng.choice(points.shape[1], random_count)]])


def _perturb_modes(density: Density, modes: Iterate, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random permutations, reflections and distant shifts (p, N) of the modes, and the mode of each."""
    space = density.space
    p, mode_count = modes.x.shape
    trial_count = (100 + 4 * p) * min(mode_count, 3)
    mode_indices = rng.integers(mode_count, size=trial_count)
    x = modes.x[:, mode_indices]
    spreads = compute_row_norms(modes.basis)[:, mode_indices]

    # Label switching in a mixture permutes coordinates that share a domain, and maps a weight to 1 - weight.
    permuted = x.copy()
    domain_ids = np.array([space.domains.index(domain) for domain in space.domains])
    for domain_id in np.unique(domain_ids):
        has_domain = domain_ids == domain_id
        permuted[has_domain] = rng.permuted(x[has_domain], axis=0)
    is_interval = np.isfinite(space.high - space.low)[:, None]
    complemented = np.where(is_interval, -permuted, permuted)

    is_changed = rng.random(x.shape) < rng.choice([1 / p, 2 / p, 0.5, 1], trial_count)
    reflected = np.where(is_changed, -x, x)
    directions = is_changed * spreads * rng.standard_normal(x.shape)
    shifted = x + directions * rng.choice(DISTANT_STEP_SIZES, trial_count)
    return np.hstack([permuted, complemented, reflected, shifted]), np.tile(x, 4)
