"""The Metropolis-Hastings step, and the kernel that is built on it."""

import numpy as np
from pytest import approx

from statnotes.numerics.sampling.kernel import Kernel
from statnotes.numerics.sampling.metropolis import metropolis_hastings
from statnotes.numerics.sampling.proposal import MixtureProposal

PROPOSAL = MixtureProposal.from_component(center=np.ones(2), factor=2 * np.eye(2), df=5.0)


def compute_normal_log_density(x):
    return -(x**2).sum(axis=0) / 2


def test_step_preserves_its_target_under_an_asymmetric_proposal():
    rng = np.random.default_rng(0)
    pi = np.array([0.6, 0.3, 0.1])
    q = np.array([0.1, 0.2, 0.7])
    x = rng.choice(3, 100_000, p=pi)
    y = rng.choice(3, 100_000, p=q)
    next_x = metropolis_hastings(x, y, *np.log([pi[x], pi[y], q[y], q[x]]), rng)
    assert np.bincount(next_x) / 100_000 == approx(pi, abs=0.006)
    assert (next_x != x).mean() > 0.1


def test_trace_holds_the_log_densities_of_its_positions():
    rng = np.random.default_rng(0)
    kernel = Kernel(compute_normal_log_density, PROPOSAL, independent_step_count=3, step_size=0.5)
    initial = rng.standard_normal((2, 8))
    state = kernel.evaluate_state(initial.copy())
    trace, _ = kernel.run_cycles(state, cycle_count=5, rng=rng, thinning=2)
    assert trace.positions.shape == (2, 8, 10)
    assert trace.log_pi == approx(compute_normal_log_density(trace.positions))
    assert trace.log_q.ravel() == approx(PROPOSAL.evaluate_log_density(trace.positions.reshape(2, -1)))
    assert (state.position == initial).all()


def test_acceptance_rates_count_each_kind_of_move():
    rng = np.random.default_rng(0)
    kernel = Kernel(compute_normal_log_density, PROPOSAL, independent_step_count=3, step_size=0.1)
    state = kernel.evaluate_state(rng.standard_normal((2, 8)))
    trace, acceptance = kernel.run_cycles(state, cycle_count=50, rng=rng)
    changes = np.diff(trace.positions[0], prepend=state.position[0][:, None])
    has_moved = (changes != 0).reshape(8, 50, 4)
    assert acceptance.independent == approx(has_moved[..., :3].mean())
    assert acceptance.local == approx(has_moved[..., 3].mean())
    assert acceptance.independent < acceptance.local
