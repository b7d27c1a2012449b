"""The transition kernel: cycles of independence steps and local steps, for a batch of chains."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import LogDensity

from .metropolis import draw_acceptances
from .proposal import MixtureProposal

PROPOSALS_PER_BLOCK = 4096  # independent proposals that are evaluated in one call


class ChainState(NamedTuple):
    """Points, with the log-densities of the target pi and of the proposal q at each."""

    position: Array  # (p, chains)
    log_pi: Array  # (chains,)
    log_q: Array  # (chains,)


class AcceptanceRates(NamedTuple):
    independent: float
    local: float


@dataclass(frozen=True)
class Trace:
    """The retained states of a run."""

    positions: Array  # (p, chains, draws)
    log_pi: Array  # (chains, draws)
    log_q: Array  # (chains, draws)
    proposal_log_weights: Array  # log(pi / q) at every independent proposal, accepted or not

    @classmethod
    def from_states(cls, states: list[ChainState], proposal_log_weights: Array) -> Trace:
        # Faster than np.stack for thousands of small arrays.
        positions, log_pi, log_q = (
            np.moveaxis(np.array(field), 0, -1).copy() for field in zip(*states, strict=True)
        )
        return cls(positions, log_pi, log_q, proposal_log_weights)

    @property
    def final_state(self) -> ChainState:
        return ChainState(self.positions[..., -1], self.log_pi[:, -1], self.log_q[:, -1])

    def select_chains(self, chains: slice) -> Trace:
        return Trace(
            self.positions[:, chains], self.log_pi[chains], self.log_q[chains], self.proposal_log_weights
        )

    def concatenate(self, later: Trace) -> Trace:
        return Trace(
            positions=np.concatenate([self.positions, later.positions], axis=-1),
            log_pi=np.concatenate([self.log_pi, later.log_pi], axis=-1),
            log_q=np.concatenate([self.log_q, later.log_q], axis=-1),
            proposal_log_weights=np.concatenate([self.proposal_log_weights, later.proposal_log_weights]),
        )


def advance_chains(
    state: ChainState, proposed: ChainState, rng: np.random.Generator
) -> tuple[ChainState, Array]:
    """The next state, and which chains moved, for a proposal that is reversible with respect to q."""
    # Reversibility gives q(y, x) / q(x, y) = q(x) / q(y).
    is_accepted = draw_acceptances(state.log_pi, proposed.log_pi, proposed.log_q, state.log_q, rng)
    next_state = ChainState(
        np.where(is_accepted, proposed.position, state.position),
        np.where(is_accepted, proposed.log_pi, state.log_pi),
        np.where(is_accepted, proposed.log_q, state.log_q),
    )
    return next_state, is_accepted


@dataclass(frozen=True)
class Kernel:
    """A cycle is `independent_step_count` steps to independent draws from q, then one local step."""

    log_pi: LogDensity
    q: MixtureProposal
    independent_step_count: int
    step_size: float  # of the local step, relative to the spread of q

    @property
    def cycle_length(self) -> int:
        return self.independent_step_count + 1

    def evaluate_state(self, position: Array) -> ChainState:
        return ChainState(position, self.log_pi(position), self.q.evaluate_log_density(position))

    def run_cycles(
        self, state: ChainState, cycle_count: int, rng: np.random.Generator, thinning: int = 1
    ) -> tuple[Trace, AcceptanceRates]:
        """Advance the chains from `state`, and retain one state in every `thinning` steps."""
        chain_count = len(state.log_pi)
        proposals_per_cycle = self.independent_step_count * chain_count
        block_count = min(cycle_count, 1 + cycle_count * proposals_per_cycle // PROPOSALS_PER_BLOCK)
        retained_states = []
        log_weights = []
        acceptances = []
        for block in np.array_split(np.arange(cycle_count), block_count):
            # Independent proposals do not depend on the state, so one call evaluates those of many cycles.
            proposals = self.evaluate_state(self.q.draw_points(len(block) * proposals_per_cycle, rng))
            log_weights.append(proposals.log_pi - proposals.log_q)
            independent_proposals = _split_by_step(proposals, chain_count)
            for step_index in range(len(block) * self.cycle_length):
                if step_index % self.cycle_length < self.independent_step_count:
                    proposed = next(independent_proposals)
                else:
                    proposed = self.evaluate_state(
                        self.q.draw_local_steps(state.position, self.step_size, rng)
                    )
                state, is_accepted = advance_chains(state, proposed, rng)
                acceptances.append(is_accepted)
                if len(acceptances) % thinning == 0:
                    retained_states.append(state)
        trace = Trace.from_states(retained_states, np.concatenate(log_weights))
        return trace, _compute_acceptance_rates(np.reshape(acceptances, (cycle_count, -1, chain_count)))


def _split_by_step(proposals: ChainState, chain_count: int) -> Iterator[ChainState]:
    """Consecutive groups of `chain_count` proposals."""
    positions = proposals.position.reshape(len(proposals.position), -1, chain_count).swapaxes(0, 1)
    log_pi = proposals.log_pi.reshape(-1, chain_count)
    log_q = proposals.log_q.reshape(-1, chain_count)
    return map(ChainState, positions, log_pi, log_q, strict=True)


def _compute_acceptance_rates(is_accepted: Array) -> AcceptanceRates:
    """From indicators (cycle, step, chain), in which the last step of a cycle is the local one."""
    cycle_count, cycle_length, chain_count = is_accepted.shape
    independent_per_cycle = np.count_nonzero(is_accepted[:, :-1]) / (cycle_count * chain_count)
    local_per_cycle = np.count_nonzero(is_accepted[:, -1]) / (cycle_count * chain_count)
    return AcceptanceRates(independent=independent_per_cycle / (cycle_length - 1), local=local_per_cycle)
