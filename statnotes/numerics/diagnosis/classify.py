"""Give each search its status, by an ordered list of rules. The first rule that resolves a problem wins."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM
from statnotes.numerics.batch import Batch
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.simplex import maximize_simplex
from statnotes.numerics.optimize.verification import verify_maximum

from . import diagnostics
from .curved_valley import maximize_along_valley
from .linear_ascent import diagnose_linear_ascent
from .linear_ridge import diagnose_linear_ridge
from .profile_rules import classify_from_profiles

MAX_RESTARTS = 2
MAX_SMOOTH_DISAGREEMENT = 0.05  # Curvatures that disagree by less show rounding; by more, perhaps a kink.
MIN_ASCENT_COORDINATES = 5  # From here on, testing each problem costs less than following every profile.
MAX_SMOOTHING_LOSS = 1e-6  # what Newton's method may lose of the simplex's value, and still be accepted


@dataclass
class Diagnosis(Batch):
    """What the rules have established about each problem."""

    best: Maximum
    is_resolved: Array
    disagreement: Array  # from `verify_maximum`
    is_nonsmooth: Array  # The point comes from the simplex method.
    is_noisy: Array  # The value near the point is mostly rounding error.
    restart_x: Array  # a higher point that the search missed, or NaN

    @property
    def needs_restart(self) -> Array:
        return ~np.isnan(self.restart_x).all(axis=0)


# A rule gets the unresolved problems and their batch indices, and returns what is then known of them.
type Rule = Callable[[Objective, Diagnosis, Array], Diagnosis]


@np.errstate(all="ignore")
def classify_result(objective: Objective, iterate: Iterate, batch_indices: Array) -> Maximum:
    """The status and the estimate of each search. One that missed a higher point restarts there."""

    def restart_search(diagnosis: Diagnosis, active: Array, iteration: int) -> tuple[Diagnosis, Array]:
        restarted = maximize_newton(objective, diagnosis.restart_x, batch_indices[active])
        diagnosis = _apply_rules(objective, restarted, batch_indices[active])
        return diagnosis, np.where(diagnosis.needs_restart, StopReason.RUNNING, StopReason.CONVERGED)

    diagnosis = _apply_rules(objective, iterate, batch_indices)
    return run_iterations(restart_search, diagnosis, MAX_RESTARTS, diagnosis.needs_restart).state.best


def _apply_rules(objective: Objective, iterate: Iterate, batch_indices: Array) -> Diagnosis:
    diagnosis = _start_diagnosis(objective, iterate, batch_indices)
    for rule in RULES:
        pending = np.flatnonzero(~diagnosis.is_resolved)
        if not pending.size:
            break
        diagnosis.put(pending, rule(objective, diagnosis.take(pending), batch_indices[pending]))
    return diagnosis


def _start_diagnosis(objective: Objective, iterate: Iterate, batch_indices: Array) -> Diagnosis:
    """A regular maximum is resolved at once, and so is a search that found no finite value."""
    iterate, is_regular, disagreement = verify_maximum(objective, iterate, batch_indices)
    return Diagnosis(
        best=Maximum.from_iterate(iterate, is_regular),
        is_resolved=is_regular | ~np.isfinite(iterate.value),
        disagreement=disagreement.copy(),
        is_nonsmooth=np.zeros(len(batch_indices), bool),
        is_noisy=np.zeros(len(batch_indices), bool),
        restart_x=np.full(iterate.x.shape, np.nan),
    )


def _resolve_each_problem(
    diagnose: Callable[[Objective, Iterate, Array], Maximum | None],
    objective: Objective,
    diagnosis: Diagnosis,
    batch_indices: Array,
    is_candidate: Array,
) -> Diagnosis:
    """Apply a diagnosis that takes one problem at a time."""
    result = diagnosis.copy()
    for index in np.flatnonzero(is_candidate)[:, None]:
        best = diagnose(objective, diagnosis.best.iterate.take(index), batch_indices[index])
        if best:
            result.best.put(index, best)
            result.is_resolved[index] = True
    return result


def recognize_linear_ridge(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """Parameters that enter only through linear combinations are "not_identified"."""
    in_valley = diagnostics.is_in_valley(objective, diagnosis.best, batch_indices)
    return _resolve_each_problem(diagnose_linear_ridge, objective, diagnosis, batch_indices, in_valley)


def follow_curved_valley(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """A maximum that is regular along a profile, though not along straight lines, is "ok"."""
    in_valley = diagnostics.is_in_valley(objective, diagnosis.best, batch_indices)
    return _resolve_each_problem(maximize_along_valley, objective, diagnosis, batch_indices, in_valley)


def recognize_linear_ascent(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """An objective that rises for ever along a line has "no_maximum"."""
    is_candidate = np.full(len(batch_indices), len(objective.space) >= MIN_ASCENT_COORDINATES)
    return _resolve_each_problem(diagnose_linear_ascent, objective, diagnosis, batch_indices, is_candidate)


def restart_at_plateau_edge(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """A search that stopped far out on a log or logit scale continues from where the gradient returns."""
    x = diagnostics.move_to_plateau_edge(objective, diagnosis.best, batch_indices)
    moved = np.flatnonzero((x != diagnosis.best.x).any(axis=0))
    if not moved.size:
        return diagnosis
    restarted = maximize_newton(objective, x[:, moved], batch_indices[moved])
    return diagnosis.replace_entries(moved, _start_diagnosis(objective, restarted, batch_indices[moved]))


def refine_with_simplex(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """Where the objective may have a kink, continue without derivatives. The result may yet be regular."""
    is_smooth = diagnosis.best.converged & (diagnosis.disagreement < MAX_SMOOTH_DISAGREEMENT)
    nonsmooth = np.flatnonzero(~is_smooth)
    if not nonsmooth.size:
        return diagnosis
    batch_indices = batch_indices[nonsmooth]
    refined = maximize_simplex(objective, diagnosis.best.iterate.take(nonsmooth), batch_indices)
    smoothed = maximize_newton(objective, refined.x, batch_indices, max_iterations=8)
    smoothed, is_regular, _ = verify_maximum(objective, smoothed, batch_indices)
    is_regular = is_regular & (smoothed.value > refined.value - MAX_SMOOTHING_LOSS)
    refined = refined.replace_entries(is_regular, smoothed.take(is_regular))
    result = replace(diagnosis.copy(), is_nonsmooth=~is_smooth)
    result.best.put(nonsmooth, Maximum.from_iterate(refined, is_regular))
    result.is_resolved[nonsmooth] = is_regular | ~np.isfinite(refined.value)
    return result


def recognize_discrete_coordinate(
    objective: Objective, diagnosis: Diagnosis, batch_indices: Array
) -> Diagnosis:
    """No local search can move a coordinate that is feasible only at isolated values: "not_converged"."""
    is_discrete = diagnostics.detect_discrete_coordinates(objective, diagnosis.best.x, batch_indices)
    return replace(diagnosis, is_resolved=is_discrete.any(axis=0))


def recognize_singularity(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """An objective that was still growing at the floating-point limit is unbounded: "no_maximum"."""
    best = diagnosis.best.copy()
    is_singular, is_noisy = diagnostics.detect_precision_limit(objective, best, batch_indices)
    is_singular[is_noisy] |= diagnostics.has_logarithmic_growth(
        objective, best.take(is_noisy), batch_indices[is_noisy]
    )
    best.status[is_singular] = NO_MAXIMUM
    best.value[is_singular] = np.inf
    return replace(diagnosis, best=best, is_resolved=is_singular, is_noisy=is_noisy)


def follow_profiles(objective: Objective, diagnosis: Diagnosis, batch_indices: Array) -> Diagnosis:
    """Follow every coordinate's profile both ways, and apply `profile_rules.STATUS_RULES`."""
    best, restart_x = classify_from_profiles(
        objective, diagnosis.best, batch_indices, diagnosis.is_nonsmooth, diagnosis.is_noisy
    )
    return replace(diagnosis, best=best, is_resolved=np.ones(len(batch_indices), bool), restart_x=restart_x)


# The last rule resolves every problem, but is slow, so the commonest cases are recognized before it.
RULES: tuple[Rule, ...] = (
    recognize_linear_ridge,
    follow_curved_valley,
    recognize_linear_ascent,
    restart_at_plateau_edge,
    refine_with_simplex,
    recognize_discrete_coordinate,
    recognize_singularity,
    follow_profiles,
)
