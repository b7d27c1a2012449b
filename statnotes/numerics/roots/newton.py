"""A damped Newton method for one square system, which takes its scales and its rank from the terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.status import NOT_CONVERGED, NOT_IDENTIFIED, NOT_REGULAR, OK
from statnotes.numerics.basis import measure_bounded_step
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.scale import MAX_BOUNDED_STEP

from .linearization import RANK_RTOL, Linearization, TermFunction, linearize
from .result import RootResult
from .sign_change import approach_root_by_bfgs, find_sign_change

MAX_ITERATIONS = 60
MAX_STALLS = 12  # iterations in which no Newton step helps
MAX_STALLS_PER_UNKNOWN = 4
BFGS_PERIOD = 3  # stalls between runs of BFGS

# Lengths of a Newton step, in standard errors.
STEP_TOLERANCE = 1e-7
ROUNDING_STEP_TOLERANCE = 1e-3  # A failed step this short has met the rounding error of the terms.
# The same, in difference steps.
ROUNDING_STEP = 1e-9  # changes no term by more than its rounding error
MIN_IRREGULAR_STEP = 1e-3  # the shortest worth trying with an irregular Jacobian

BACKTRACKING_FACTORS = 0.3 ** np.arange(10)
DECREASE_DIVISOR = 100  # A step must achieve its predicted decrease divided by this.
MIN_MEASURABLE_FRACTION = 1e-6  # of a Newton step


class _State(NamedTuple):
    x: Array
    G: Array
    basis: Array | None  # from which to start the next linearization
    result: RootResult | None = None  # of the latest linearization
    stall_count: int = 0
    is_at_sign_change: bool = False  # The latest stall ended where all the sums change sign.


def solve_newton(
    terms: TermFunction,
    space: Parameters,
    x: Array,
    basis: Array | None = None,
    known_roots: Sequence[RootResult] = (),
) -> RootResult | None:
    """Search from x by damped Newton steps, and where those fail, by a search for a sign change.

    The result is None if the terms are not finite at x, or if x leads to one of the `known_roots`.
    """
    G = terms(x)
    if not np.isfinite(G).all():
        return None
    max_stalls = min(MAX_STALLS_PER_UNKNOWN * len(x), MAX_STALLS)

    def take_newton_step(state: _State, _: Array, iteration: int) -> tuple[_State, StopReason]:
        if any(root.is_near(state.x) for root in known_roots):
            return state._replace(result=None), StopReason.REJECTED
        linearization = linearize(terms, space, state.x, state.G, state.basis)
        step = -linearization.A_inverse @ state.G.sum(axis=1)
        if root := _detect_root(space, linearization, step, state.is_at_sign_change):
            return state._replace(result=root), StopReason.CONVERGED

        new_x = _search_line(terms, space, linearization, step)
        if new_x is None and _is_rounding_error(linearization, step):
            return state._replace(result=RootResult(state.x, OK, linearization)), StopReason.CONVERGED
        state = state._replace(result=RootResult(state.x, NOT_CONVERGED, linearization))
        if new_x is None:
            new_x, is_at_sign_change = _find_restart_point(terms, state)
            state = state._replace(stall_count=state.stall_count + 1, is_at_sign_change=is_at_sign_change)
        if state.stall_count >= max_stalls:
            return state, StopReason.STALLED

        # An equation whose terms are all equal never corrects the length of its direction.
        is_basis_reusable = linearization.is_regular and np.ptp(state.G, axis=1).all()
        new_basis = linearization.basis if is_basis_reusable else None
        return state._replace(x=new_x, G=terms(new_x), basis=new_basis), StopReason.RUNNING

    result = run_iterations(take_newton_step, _State(x, G, basis), MAX_ITERATIONS).state.result
    if result and result.status == NOT_CONVERGED and _is_root_of_step_function(result.linearization):
        return RootResult(result.x, NOT_REGULAR, result.linearization)
    return result


def _detect_root(
    space: Parameters, linearization: Linearization, step: Array, is_at_sign_change: bool
) -> RootResult | None:
    """The root, regular or not, if the search has reached one. The Newton `step` is in difference steps."""
    x = linearization.x
    G = linearization.G
    resolution = (
        np.abs(np.linalg.inv(linearization.steps)) @ (2 * space.compute_resolution(x)) + ROUNDING_STEP
    )
    if linearization.is_regular:
        if (np.abs(step) <= STEP_TOLERANCE * linearization.standard_errors + resolution).all():
            return RootResult(x + linearization.steps @ step, OK, linearization)
        return None

    tolerance = np.abs(linearization.A) @ np.minimum(resolution, 1) + RANK_RTOL * np.abs(G).sum(axis=1)
    if (np.abs(G.sum(axis=1)) <= tolerance).all():
        is_on_ridge = linearization.is_smooth and G.any() and len(x) > 1
        return RootResult(x, NOT_IDENTIFIED if is_on_ridge else NOT_REGULAR, linearization)
    return RootResult(x, NOT_REGULAR, linearization) if is_at_sign_change else None


def _search_line(
    terms: TermFunction, space: Parameters, linearization: Linearization, step: Array
) -> Array | None:
    """The next point along the Newton `step`, or None if there is no progress.

    Progress is a shorter next Newton step, a criterion that does not depend on the scale of the equations.
    """
    length = np.linalg.norm(step)
    if not linearization.is_regular and (not linearization.is_smooth or length < MIN_IRREGULAR_STEP):
        return None
    displacement = linearization.steps @ step
    max_fraction = min(1.0, float(MAX_BOUNDED_STEP / measure_bounded_step(space, displacement)))
    for fraction in max_fraction * BACKTRACKING_FACTORS:
        x = linearization.x + fraction * displacement
        next_length = np.linalg.norm(linearization.A_inverse @ terms(x).sum(axis=1))
        if next_length < (1 - fraction / DECREASE_DIVISOR) * length:
            return x
    # Far out on a log scale, a capped step makes too little progress to measure.
    if max_fraction < MIN_MEASURABLE_FRACTION and linearization.is_regular:
        return linearization.x + max_fraction * displacement
    return None


def _is_rounding_error(linearization: Linearization, step: Array) -> bool:
    if not linearization.is_regular:
        return False
    return bool((np.abs(step) <= ROUNDING_STEP_TOLERANCE * linearization.standard_errors).all())


def _find_restart_point(terms: TermFunction, state: _State) -> tuple[Array, bool]:
    """A new point found without the Jacobian, and whether all the sums change sign there."""
    x, all_sums_cross = find_sign_change(terms, state.x, state.G, attempt=state.stall_count)
    if len(x) > 1 and not all_sums_cross and state.stall_count % BFGS_PERIOD == 1:
        x = approach_root_by_bfgs(terms, x)
    return x, all_sums_cross


def _is_root_of_step_function(linearization: Linearization) -> bool:
    """Step functions of p > 1 unknowns have no exact root: at the best point, p terms are on their jumps."""
    G = linearization.G
    p = len(G)
    if p == 1 or linearization.is_smooth or not G.any(axis=1).all():
        return False
    tolerance = np.minimum(p * np.abs(G).max(axis=1), 0.5 * np.abs(G).sum(axis=1))
    return bool((np.abs(G.sum(axis=1)) <= tolerance).all())
