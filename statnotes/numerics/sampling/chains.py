"""Run Markov chains: adapt a kernel, then hold it fixed until the diagnostics pass."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import Density
from statnotes.numerics.integrand.spikes import Spike, remove_spikes

from .adaptation import adapt_kernel
from .diagnostics import Diagnostics, compute_diagnostics
from .kernel import Trace
from .modes import LAPLACE_BASE_DF, build_fallback_proposal, build_laplace_proposal
from .proposal import MixtureProposal
from .reparameterize import NonCenteredTransform, TransformedDensity, build_non_centered_transform
from .spike_transform import SpikeTransform, build_spike_transform

# R-hat squared is at best about 1 + 2 CHAIN_COUNT / ESS, so more chains could not pass at an ESS of 4,000.
CHAIN_COUNT = 32
MAX_RHAT = 1.01
MIN_ESS_PER_CHAIN = 130  # R-hat cannot pass with less
MAX_EVALUATIONS_PER_ESS = 600
RETAINED_DRAWS_PER_ESS = 4  # sets the thinning
MAX_PROJECTED_LENGTH_RATIO = 3  # a larger estimate is too uncertain to stop the chains
LENGTH_SAFETY_FACTOR = 1.15
MAX_EXTENSION = 1.5  # relative to the evaluations so far


class Chains(NamedTuple):
    trace: Trace  # in the coordinates of the kernel
    draws: Array  # (p, chains, draws), on the unconstrained scale
    diagnostics: Diagnostics


def run_chains(
    target: TransformedDensity, q: MixtureProposal, min_ess: int, rng: np.random.Generator
) -> Chains:
    """Sample from the initial proposal q until the diagnostics pass or the evaluation budget is spent."""
    kernel, warmup_trace, evaluations_per_ess = adapt_kernel(target, q, rng)
    warmup_trace = warmup_trace.select_chains(slice(CHAIN_COUNT))
    if evaluations_per_ess > MAX_EVALUATIONS_PER_ESS:
        return _summarize_trace(target, warmup_trace)

    required_ess = max(min_ess, MIN_ESS_PER_CHAIN * CHAIN_COUNT)
    max_evaluations = MAX_EVALUATIONS_PER_ESS * required_ess
    thinning = max(1, int(evaluations_per_ess / RETAINED_DRAWS_PER_ESS))
    evaluations_per_cycle = CHAIN_COUNT * kernel.cycle_length
    state = kernel.evaluate_state(warmup_trace.final_state.position)
    trace = None
    evaluation_count = 0
    planned_evaluations = required_ess * evaluations_per_ess
    while True:
        cycle_count = thinning * int(np.ceil(planned_evaluations / (evaluations_per_cycle * thinning)))
        extension, _ = kernel.run_cycles(state, cycle_count, rng, thinning)
        trace = extension if trace is None else trace.concatenate(extension)
        state = trace.final_state
        evaluation_count += cycle_count * evaluations_per_cycle

        chains = _summarize_trace(target, trace)
        length_ratio = estimate_length_ratio(chains.diagnostics, min_ess)
        projected_evaluations = evaluation_count * min(length_ratio, MAX_PROJECTED_LENGTH_RATIO)
        if length_ratio <= 1 or not projected_evaluations < max_evaluations:
            return chains
        planned_evaluations = evaluation_count * min(LENGTH_SAFETY_FACTOR * length_ratio - 1, MAX_EXTENSION)


def estimate_length_ratio(diagnostics: Diagnostics, min_ess: int) -> float:
    """The chain length that the diagnostics require, over the current length. They pass at 1 or less."""
    bulk_ratios = min_ess / diagnostics.bulk_ess
    tail_ratios = min_ess / 2 / diagnostics.tail_ess
    rhat_ratios = (diagnostics.rhat**2 - 1) / (MAX_RHAT**2 - 1)
    return float(np.max([bulk_ratios, tail_ratios, rhat_ratios]))


def reparameterize_density(
    density: Density, q: MixtureProposal, spike_groups: list[list[Spike]], rng: np.random.Generator
) -> tuple[TransformedDensity, MixtureProposal]:
    """The density and the proposal in coordinates that widen its spikes, or else in non-centered ones."""
    transform: NonCenteredTransform | SpikeTransform | None = None
    if spike_groups:
        background = remove_spikes(density, [spike for group in spike_groups for spike in group])
        transform = build_spike_transform(spike_groups, _draw_pilot_points(background, q.first_center, rng))
    elif q.component_count == 1:
        transform = build_non_centered_transform(density, q.first_center, q.factors[0])
    if transform is not None:
        p = len(density.space)
        q = MixtureProposal.from_component(np.zeros(p), np.eye(p), LAPLACE_BASE_DF + p)
    return TransformedDensity(density, transform), q


def _draw_pilot_points(density: Density, x: Array, rng: np.random.Generator) -> Array:
    """Approximate draws (p, N), from a warm-up alone. The density is positive at x."""
    initial = build_laplace_proposal(density, rng) or build_fallback_proposal(density, x, rng)
    target, q = reparameterize_density(density, initial.q, [], rng)
    positions = adapt_kernel(target, q, rng).trace.positions
    return target.to_unconstrained(positions[..., positions.shape[-1] // 2 :]).reshape(len(x), -1)


def _summarize_trace(target: TransformedDensity, trace: Trace) -> Chains:
    draws = target.to_unconstrained(trace.positions)
    return Chains(trace, draws, compute_diagnostics(draws))
