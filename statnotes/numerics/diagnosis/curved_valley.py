"""A regular maximum in a valley so narrow and curved that differences along straight lines fail."""

from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.numerics.basis import compute_row_norms
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.verification import EXTRAPOLATION_RTOL, verify_maximum
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.scale import estimate_scale

from .diagnostics import VALLEY_RATIO

STENCIL = np.arange(-2.0, 3)
CENTER = 2
FIRST_DERIVATIVE_WEIGHTS = np.array([1, -8, 0, 8, -1])  # over 12 spacings
NARROW_CURVATURE_WEIGHTS = np.array([0, -1, 2, -1, 0])
WIDE_CURVATURE_WEIGHTS = np.array([-0.25, 0, 0.5, 0, -0.25])
SPACING = 0.02  # of the stencil, in standard errors
FINAL_STEP = 1e-4  # in standard errors
MIN_SIGNAL_TO_NOISE = 1e3
MAX_PROFILES = 3  # Some profiles are much nearer a parabola than others.
MAX_ITERATIONS = 12


class ValleyState(NamedTuple):
    """A point on the profile of one coordinate, and the next Newton step in that coordinate."""

    x: Array
    tangent: Array
    spacing: float
    step: float = 0
    se: float = np.nan
    stencil: Iterate | None = None  # the restricted maxima about x


def maximize_along_valley(objective: Objective, iterate: Iterate, batch_index: Array) -> Maximum | None:
    """The maximum of one problem, through the profile of a coordinate that varies along the valley.

    That maximum is regular if the profile is smooth and all the restricted maxima are regular.
    """
    ratios = compute_row_norms(iterate.basis) / estimate_scale(objective, iterate.x, batch_index)
    ratios = np.nan_to_num(ratios)[:, 0]
    for j in np.argsort(-ratios)[:MAX_PROFILES].tolist():
        if ratios[j] > VALLEY_RATIO and (maximum := _maximize_profile(objective, iterate, batch_index, j)):
            return Maximum.from_iterate(maximum, is_regular=np.ones(1, bool))
    return None


def _maximize_profile(objective: Objective, iterate: Iterate, batch_index: Array, j: int) -> Iterate | None:
    profile = Profile(objective, j)
    problems = np.arange(len(STENCIL))

    def take_profile_step(state: ValleyState, _: Array, iteration: int) -> tuple[ValleyState, StopReason]:
        h = state.spacing
        guesses = state.x[:, None] + state.tangent[:, None] * (state.step + h * STENCIL)
        restricted, lift = profile.restrict_to_target(guesses[j], guesses, batch_index.repeat(len(STENCIL)))
        basis = state.stencil.basis if state.stencil else None
        stencil = maximize_newton(
            restricted, guesses[profile.free_indices], problems, basis, max_iterations=30
        )
        stencil, is_regular, _ = verify_maximum(restricted, stencil, problems)
        if not is_regular.all():
            return state, StopReason.REJECTED
        narrow = stencil.value @ NARROW_CURVATURE_WEIGHTS / h**2
        wide = stencil.value @ WIDE_CURVATURE_WEIGHTS / h**2
        curvature = (4 * narrow - wide) / 3
        if not curvature > MIN_SIGNAL_TO_NOISE * objective.estimate_noise(stencil.value[CENTER]) / h**2:
            return state, StopReason.REJECTED

        points = lift(stencil.x[:, None], problems)[:, 0]
        tangent = points @ FIRST_DERIVATIVE_WEIGHTS / (12 * h)
        gradient = stencil.value @ FIRST_DERIVATIVE_WEIGHTS / (12 * h)
        se = curvature**-0.5
        state = ValleyState(
            points[:, CENTER], tangent, SPACING * se, np.clip(gradient / curvature, -se, se), se, stencil
        )
        is_well_spaced = 0.3 < h / state.spacing < 3
        if not (is_well_spaced and abs(state.step) < FINAL_STEP * se):
            return state, StopReason.RUNNING
        is_smooth = abs(wide / narrow - 1) < EXTRAPOLATION_RTOL
        return state, StopReason.CONVERGED if is_smooth else StopReason.REJECTED

    basis = iterate.basis[..., 0]
    se = compute_row_norms(basis)[j]
    initial = ValleyState(iterate.x[:, 0], tangent=basis @ basis[j] / se**2, spacing=SPACING * se)
    result = run_iterations(take_profile_step, initial, MAX_ITERATIONS)
    state = result.state
    if not (result.converged[0] and state.stencil):
        return None
    directions = np.c_[np.insert(state.stencil.basis[..., CENTER], j, 0, axis=0), state.tangent * state.se]
    basis = scipy.linalg.rq(directions, mode="r")
    basis = basis * np.sign(np.diag(basis))
    x = state.x + state.step * state.tangent
    return Iterate.from_converged(x[:, None], state.stencil.value[[CENTER]], basis[..., None])
