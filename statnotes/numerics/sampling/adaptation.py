"""The warm-up: fit the proposal and the step size to rounds of doubling length."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import MAX_MAGNITUDE, DivergentIntegralError

from .diagnostics import compute_normal_scores, estimate_ess
from .kernel import AcceptanceRates, Kernel, Trace
from .proposal import MixtureProposal
from .reparameterize import TransformedDensity

CHAIN_COUNT = 128
INITIAL_CYCLE_COUNT = 2
MAX_CYCLE_COUNT = 512  # in one round
BURN_IN_FRACTION = 0.25  # of each round
TARGET_ESS = 700  # in one round; enough to fit a proposal
MAX_FIT_DRAW_COUNT = 6000  # approximate

MIN_INDEPENDENT_ACCEPTANCE = 0.45
TARGET_LOCAL_ACCEPTANCE = 0.25
INITIAL_STEP_SIZE = 0.7
# Independent steps in a cycle. They share one density call, whereas each local step needs its own.
MIN_INDEPENDENT_STEPS = 2
MAX_INDEPENDENT_STEPS = 11
INDEPENDENT_STEPS_PER_ACCEPTANCE = 40  # times the acceptance rate gives their number

MAX_LOG_MAGNITUDE = 1e5  # on a log or logit scale; Gamma(0.001, 0.001) has its median at -690
MAX_COMPONENT_COUNT = 6
MIN_SPLIT_CYCLE_COUNT = 8  # shorter rounds do not justify more components


class Adaptation(NamedTuple):
    kernel: Kernel
    trace: Trace  # of the last round
    evaluations_per_ess: float  # in that round


def adapt_kernel(target: TransformedDensity, q: MixtureProposal, rng: np.random.Generator) -> Adaptation:
    """Adapt a kernel from the initial proposal q. Raises DivergentIntegralError if the chains overflow."""
    is_unimodal = q.component_count == 1
    kernel = Kernel(
        target.evaluate_log_density, q.add_defensive_component(), MAX_INDEPENDENT_STEPS, INITIAL_STEP_SIZE
    )
    x = q.draw_points(CHAIN_COUNT, rng)
    x = np.where(np.isfinite(target.evaluate_log_density(x)), x, q.centers[q.weights.argmax()])
    cycle_count = INITIAL_CYCLE_COUNT
    while True:
        trace, acceptance = kernel.run_cycles(
            kernel.evaluate_state(x), cycle_count, rng, thinning=1 + cycle_count // 8
        )
        x = trace.final_state.position
        if _is_out_of_range(target, x):
            raise DivergentIntegralError

        draws = trace.positions[..., int(BURN_IN_FRACTION * trace.positions.shape[-1]) :]
        ess = _estimate_min_ess(draws)
        evaluations_per_ess = (1 - BURN_IN_FRACTION) * CHAIN_COUNT * cycle_count * kernel.cycle_length / ess
        is_well_fitted = ess > TARGET_ESS and acceptance.independent > MIN_INDEPENDENT_ACCEPTANCE
        if is_well_fitted or cycle_count >= MAX_CYCLE_COUNT:
            return Adaptation(kernel, trace, evaluations_per_ess)

        is_poorly_fitted = acceptance.independent < MIN_INDEPENDENT_ACCEPTANCE
        may_split = is_unimodal and is_poorly_fitted and cycle_count >= MIN_SPLIT_CYCLE_COUNT
        q = _refit_proposal(q, draws, ess, may_split=may_split)
        kernel = _update_kernel(kernel, q, acceptance)
        if ess > TARGET_ESS:
            return Adaptation(kernel, trace, evaluations_per_ess)
        cycle_count *= 2


def _is_out_of_range(target: TransformedDensity, v: Array) -> bool:
    """Whether the median chain is further out in any parameter than a proper density would put it."""
    median = np.median(target.to_unconstrained(v), axis=1)
    max_magnitudes = np.where(target.density.space.is_bounded, MAX_LOG_MAGNITUDE, MAX_MAGNITUDE)
    return bool((np.abs(median) > max_magnitudes).any())


def _estimate_min_ess(draws: Array) -> float:
    """The smallest effective sample size for the location or the spread of any coordinate; at least 1."""
    z = compute_normal_scores(draws).astype(np.float32)
    ess = estimate_ess(np.vstack([z, np.abs(z)]))
    return float(np.nan_to_num(ess).min() + 1)


def _refit_proposal(q: MixtureProposal, draws: Array, ess: float, *, may_split: bool) -> MixtureProposal:
    p = len(draws)
    points = draws.reshape(p, -1)[:, :: 1 + draws[0].size // MAX_FIT_DRAW_COUNT]
    # A skewed or curved density needs several components, each with enough draws for its covariance.
    ess_per_component = 10 + p**2 / 2
    component_count = min(int(ess / ess_per_component), MAX_COMPONENT_COUNT)
    if may_split and component_count > q.component_count:
        single = MixtureProposal.from_component(q.first_center, q.factors[0], q.df[0])
        q = single.fit_draws(points, ess).split_component(points, component_count)
    return q.fit_draws(points, ess)


def _update_kernel(kernel: Kernel, q: MixtureProposal, acceptance: AcceptanceRates) -> Kernel:
    """A kernel with the proposal q, and with its steps adjusted to the acceptance rates."""
    step_size_factor = np.clip(acceptance.local / TARGET_LOCAL_ACCEPTANCE, 0.1, 2)
    step_count = INDEPENDENT_STEPS_PER_ACCEPTANCE * acceptance.independent
    return Kernel(
        log_pi=kernel.log_pi,
        q=q.add_defensive_component(),
        independent_step_count=int(np.clip(step_count, MIN_INDEPENDENT_STEPS, MAX_INDEPENDENT_STEPS)),
        step_size=min(kernel.step_size * step_size_factor, 1),
    )
