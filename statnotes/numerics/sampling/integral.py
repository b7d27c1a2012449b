"""Integrals as averages over Markov chains, each with its Monte Carlo error."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.status import MULTIPLE_MAXIMA, NOT_CONVERGED, OK
from statnotes.numerics.integrand.density import (
    Density,
    DivergentIntegralError,
    PointFunction,
    ScalarFunction,
)
from statnotes.numerics.integrand.slices import has_divergent_scale
from statnotes.numerics.integrand.spikes import find_spikes
from statnotes.numerics.integrand.tabulated import Tabulation
from statnotes.numerics.integrand.tail_checks import detect_divergence

from .chains import estimate_length_ratio, reparameterize_density, run_chains
from .diagnostics import estimate_mcse, estimate_tail_index
from .modes import InitialProposal
from .smoothing import tabulate_draws
from .spike_transform import group_spikes
from .tails import has_enough_draws, has_pole

MAX_TAIL_INDEX = 0.8  # Hill's estimate has an error of about 0.1, so above this a mean may be infinite
MAX_MCSE_TAIL_INDEX = 0.55  # at 0.5, the variance is infinite
MIN_RELATIVE_DEVIATION = 0.1  # to the median; a mean with less is close to that median in any case
MAX_POLE_CHECK_COUNT = 4  # of the components with the heaviest tails
INFLATION_FACTORS = (2, 10, 1000)
DIVERGENCE_DRAW_COUNT = 32
BRIDGE_ITERATION_COUNT = 3


class BridgeEstimate(NamedTuple):
    log_integral: float
    error: float


class MonteCarloIntegral:
    """Chains from a density. Unless `status` is "ok", every integral is NaN.

    Functions take points (p, N) on the unconstrained scale. `error` is that of a probability.
    """

    def __init__(
        self, density: Density, initial: InitialProposal, min_ess: int, rng: np.random.Generator
    ) -> None:
        q = initial.q
        # Chains would reveal a divergent tail only slowly, if they reached it at all.
        has_divergent_axis = detect_divergence(density, q.draw_points(DIVERGENCE_DRAW_COUNT, rng))[0] != 0
        if has_divergent_axis or has_divergent_scale(density, q.first_center):
            raise DivergentIntegralError

        self.density = density
        self.spikes = find_spikes(density, q.first_center, np.linalg.norm(q.factors[0], axis=1))
        spikes = group_spikes(self.spikes)
        target, transformed_q = reparameterize_density(density, q, spikes.groups, rng)
        self.trace, self.chains, self.diagnostics = run_chains(target, transformed_q, min_ess, rng)
        self.points = self.chains.reshape(len(self.chains), -1)
        self.center = self.points[:, self.trace.log_pi.argmax()]
        # A spike that no transform widens is sampled only if it is one of several modes of the proposal.
        modes = q.centers[..., 0].T
        has_modes = q.component_count > 1 and not spikes.groups
        has_missed_spike = not all(has_modes and spike.contains(modes).any() for spike in spikes.omitted)
        if has_missed_spike or not initial.is_search_complete:
            self.status = MULTIPLE_MAXIMA
        elif estimate_length_ratio(self.diagnostics, min_ess) <= 1:
            self.status = OK
        else:
            self.status = NOT_CONVERGED
        self.error = 0.5 / np.sqrt(self.diagnostics.bulk_ess.min()) if self.status == OK else np.nan

    @cached_property
    def bridge_estimate(self) -> BridgeEstimate:
        """The log of the integral Z, by Meng and Wong's (1996) bridge between q and pi.

        With w = pi / q and any c, Z = c E_q{w / (w + c)} / E_pi{c / (w + c)}.
        """
        if self.status != OK:
            return BridgeEstimate(np.nan, np.nan)
        log_w_under_q = self.trace.proposal_log_weights
        log_w_under_pi = self.trace.log_pi - self.trace.log_q
        log_c = np.median(log_w_under_pi)
        for _ in range(BRIDGE_ITERATION_COUNT):
            numerators = scipy.special.expit(log_w_under_q - log_c)
            denominators = scipy.special.expit(log_c - log_w_under_pi)
            log_c += np.log(numerators.mean() / denominators.mean())
        numerator_error = numerators.std() / numerators.mean() / np.sqrt(numerators.size)
        denominator_error = estimate_mcse(denominators) / denominators.mean()
        return BridgeEstimate(float(log_c), float(numerator_error + denominator_error))

    @property
    def log_integral(self) -> float:
        return self.bridge_estimate.log_integral

    def compute_means(self, g: PointFunction) -> Array:
        """The mean of each component of g; NaN if it may not exist, or if too few draws determine it."""
        values = self._evaluate_on_chains(g)
        medians = np.median(values, axis=(1, 2))
        deviations = np.abs(values - medians[:, None, None])
        tail_indices = estimate_tail_index(deviations)
        is_reliable = (tail_indices < MAX_TAIL_INDEX) & (self.status == OK)
        # A few draws may determine the mean, as they do the probability of a rare event.
        depends_on_deviations = deviations.mean(axis=(1, 2)) >= MIN_RELATIVE_DEVIATION * np.abs(medians)
        for component in np.flatnonzero(is_reliable & depends_on_deviations):
            if deviations[component].any():
                is_reliable[component] = has_enough_draws(deviations[component])
            else:
                is_reliable[component] = self._is_constant_beyond_draws(g, component)
        for component in np.argsort(-np.where(is_reliable, tail_indices, 0))[:MAX_POLE_CHECK_COUNT]:
            draw = self.points[:, deviations[component].argmax()]
            is_reliable[component] &= not has_pole(
                self.density.evaluate_log_density, g, component, self.center, draw
            )
        return np.where(is_reliable, values.mean(axis=(1, 2)), np.nan)

    def estimate_standard_errors(self, g: PointFunction) -> Array:
        """The Monte Carlo standard errors of `compute_means(g)`; NaN where g may have no variance."""
        values = self._evaluate_on_chains(g)
        deviations = np.abs(values - np.median(values, axis=(1, 2), keepdims=True))
        has_variance = np.isfinite(self.compute_means(g)) & (
            estimate_tail_index(deviations) < MAX_MCSE_TAIL_INDEX
        )
        # An event that holds in nearly every draw may still fail with a probability of about 1 / ESS.
        is_event = ((values == 0) | (values == 1)).all(axis=(1, 2)) & values.any(axis=(1, 2))
        errors = np.maximum(estimate_mcse(values), is_event / self.diagnostics.bulk_ess.min())
        return np.where(has_variance, errors, np.nan)

    def compute_probability(self, indicator: ScalarFunction) -> float:
        """The probability of an event; NaN if too few effective draws are in it."""
        return float(self.compute_means(lambda u: indicator(u)[None])[0])

    def tabulate_marginal(self, g: ScalarFunction, index: int | None, *, is_batched: bool) -> Tabulation:
        """The distribution of g, which is the parameter `index` unless that is None."""
        space = self.density.space
        support = (-np.inf, np.inf) if index is None else (space.low[index], space.high[index])
        distribution = tabulate_draws(self._evaluate_on_chains(g)[0], support)
        if self.status != OK:
            distribution = distribution.make_undefined_distribution()
        return Tabulation(distribution, is_accurate=True)

    def draw_points(self, count: int, rng: np.random.Generator) -> Array:
        """Points equally spaced along the chains, in random order. They repeat only if there are too few."""
        indices = (np.arange(count) + rng.random()) * self.points.shape[1] / count
        return self.points[:, rng.permutation(indices.astype(int))]

    def _is_constant_beyond_draws(self, g: PointFunction, component: int) -> bool:
        """Whether a component that is 0 at every draw is also 0 at every possible point far beyond them."""
        center = self.center[:, None]
        points = np.hstack([center + factor * (self.points[:, ::8] - center) for factor in INFLATION_FACTORS])
        points = points[:, np.nan_to_num(g(points)[component]) != 0]
        return not (points.size and (self.density.evaluate_log_density(points) > -np.inf).any())

    def _evaluate_on_chains(self, g: PointFunction) -> Array:
        """The values (r, chains, draws) of g."""
        return g(self.points).reshape(-1, *self.chains.shape[1:])
