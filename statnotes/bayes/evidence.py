"""The integral of a prior, which turns the posterior's integral into a marginal likelihood."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.status import OK
from statnotes.numerics.basis import compute_row_norms
from statnotes.numerics.integrand.slices import find_scale_indices, maximize_slices
from statnotes.numerics.integrand.spikes import has_underflow
from statnotes.numerics.profile.constrained import get_other_indices
from statnotes.numerics.sampling.integral import MonteCarloIntegral

from .integration import (
    DEFAULT_ESS,
    ImproperDensityError,
    Integral,
    draw_tail_check_points,
    integrate_posterior,
)
from .unnormalized import UnnormalizedPosterior

NORMALIZED_PRIOR_STANDARD_ERRORS = 4  # a prior whose log integral is this close to 0 counts as normalized
INTERACTION_STEP_SIZES = np.repeat(10.0 ** np.arange(-2, 5), 6)
INTERACTION_RTOL = 1e-6


def integrate_prior(posterior: UnnormalizedPosterior, integral: Integral) -> float:
    """The log of the prior's own integral; NaN if it is improper or cannot be integrated.

    `integral` is that of the posterior, which shows where the prior is positive and on what scale it may
    have spikes. Independent factors of the prior are integrated separately, which is mostly by quadrature.
    """
    x = next((spike.point for spike in integral.spikes if not spike.is_planar), integral.center)
    sd = np.ptp(np.quantile(draw_tail_check_points(integral), [0.16, 0.84], axis=1), axis=0) / 2
    may_have_spikes = bool(integral.spikes) or has_underflow(posterior.evaluate_log_prior, x, sd)
    prior = replace(posterior, likelihood=None, may_have_spikes=may_have_spikes)
    log_integral = prior.evaluate_log_prior(x[:, None])[0]
    variance = 0.0
    # The test for independence would miss a spike that involves several parameters.
    has_joint_spike = any(
        not spike.is_planar or np.count_nonzero(spike.normal) > 1 for spike in integral.spikes
    )
    factors = (
        [_restrict_prior(prior, x, sd, list(range(len(x))))]
        if has_joint_spike
        else _split_prior(prior, x, sd)
    )
    for factor in factors:
        factor_log_integral, error = _integrate_factor(factor)
        if np.isnan(factor_log_integral):
            return np.nan
        log_integral += factor_log_integral
        variance += error**2
    # A normalized prior should add no Monte Carlo error to the evidence.
    return (
        0.0 if abs(log_integral) < NORMALIZED_PRIOR_STANDARD_ERRORS * variance**0.5 else float(log_integral)
    )


def _split_prior(prior: UnnormalizedPosterior, x: Array, sd: Array) -> Iterator[UnnormalizedPosterior]:
    """Factors that are 1 at x, and whose integrals have the same product as the prior over its value at x."""
    for indices in _find_independent_blocks(prior, x):
        factor = _restrict_prior(prior, x, sd, indices)
        start = x[indices]
        for j in find_scale_indices(factor.make_density(factor.evaluate_log_prior)):
            standardized = _standardize_by_scale(factor, start, j)
            if standardized and len(_find_independent_blocks(standardized, start)) > 1:
                yield from _split_prior(standardized, start, sd[indices])
                break
        else:
            yield factor


def _standardize_by_scale(prior: UnnormalizedPosterior, x: Array, j: int) -> UnnormalizedPosterior | None:
    """The prior in non-centered form, if the spread of some coordinates is a power of parameter j.

    That makes a conjugate prior, such as a normal given a vague gamma precision, a product. The change of
    variables leaves x and the integral as they are.
    """
    starts = x[:, None] + np.outer(np.arange(len(x)) == j, [0, 1])
    slices = maximize_slices(prior.make_density(prior.evaluate_log_prior), starts, [j])
    if not slices.iterate.converged.all():
        return None
    log_ratios = np.diff(np.log(compute_row_norms(slices.iterate.basis)))
    powers = np.insert(np.round(2 * log_ratios) / 2, j, 0, axis=0) * ~prior.space.is_bounded[:, None]
    centers = slices.points[:, :1]

    def evaluate_log_prior(theta: Array) -> Array:
        log_scales = powers * (prior.space.domains[j].unconstrain(theta[j]) - x[j])
        scaled = np.where(powers != 0, centers + (theta - centers) * np.exp(log_scales), theta)
        return prior.log_prior(scaled) + log_scales.sum(axis=0)

    return replace(prior, log_prior=evaluate_log_prior)


def _integrate_factor(prior: UnnormalizedPosterior) -> tuple[float, float]:
    """The log integral, or NaN, and its Monte Carlo error."""
    try:
        integral = integrate_posterior(prior, None, DEFAULT_ESS, np.random.default_rng(0))
    except ImproperDensityError:
        return np.nan, np.nan
    if isinstance(integral, MonteCarloIntegral):
        return integral.bridge_estimate
    return integral.log_integral if integral.status == OK else np.nan, 0


def _find_independent_blocks(prior: UnnormalizedPosterior, x: Array) -> list[list[int]]:
    """Groups of coordinates such that the log prior is a sum of one term for each group."""
    p = len(x)
    rng = np.random.default_rng(0)
    spans = np.where(prior.space.is_bounded, 1e-3, 0.1 + np.abs(x) / 10)[:, None]
    moves = spans * INTERACTION_STEP_SIZES * rng.standard_normal((p, len(INTERACTION_STEP_SIZES)))

    def evaluate_moved(is_moved: Array) -> Array:
        """The log prior (K, step) with the coordinates `is_moved` (p, K) moved."""
        points = x[:, None, None] + is_moved[..., None] * moves[:, None]
        return prior.evaluate_log_prior(points.reshape(p, -1)).reshape(points.shape[1:])

    identity = np.eye(p, dtype=bool)
    at_x = prior.evaluate_log_prior(x[:, None])
    singles = evaluate_moved(identity)
    is_linked = np.array(
        [
            _has_interaction(at_x, singles[j], singles, evaluate_moved(identity | identity[:, [j]]))
            for j in range(p)
        ]
    )
    # A few points cannot show that the edges of a support are independent.
    has_edge = (singles == -np.inf).any(axis=1)
    is_linked |= np.outer(has_edge, has_edge)
    _, labels = scipy.sparse.csgraph.connected_components(is_linked, directed=False)
    # Three coordinates may interact although no two do, so each block is tested against all the others.
    is_member = labels[:, None] == np.unique(labels)
    at_all = evaluate_moved(np.ones((p, 1), bool))
    if _has_interaction(at_x, evaluate_moved(is_member), evaluate_moved(~is_member), at_all).any():
        return [list(range(p))]
    return [np.flatnonzero(column).tolist() for column in is_member.T]


def _has_interaction(at_neither: Array, at_first: Array, at_second: Array, at_both: Array) -> Array:
    """Whether two moves fail to add up in the log prior (K, step), at any step size."""
    separate = at_first + at_second
    joint = at_both + at_neither
    tolerances = INTERACTION_RTOL * (1 + np.abs(at_first) + np.abs(at_second))
    return ((np.abs(separate - joint) > tolerances) | (np.isinf(separate) != np.isinf(joint))).any(axis=-1)


def _restrict_prior(
    prior: UnnormalizedPosterior, x: Array, sd: Array, indices: list[int]
) -> UnnormalizedPosterior:
    """The prior as a function of the coordinates `indices` alone, over its value at x."""
    theta = prior.space.constrain(x)[:, None]
    log_prior_at_x = prior.log_prior(theta)[0]

    def evaluate_log_prior(values: Array) -> Array:
        points = theta.repeat(values.shape[1], axis=1)
        points[indices] = values
        return prior.log_prior(points) - log_prior_at_x

    space = prior.space.drop_coordinates(list(get_other_indices(len(x), indices)))
    return replace(prior, space=space, log_prior=evaluate_log_prior, start=x[indices], start_sd=sd[indices])
