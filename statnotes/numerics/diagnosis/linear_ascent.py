"""A fast diagnosis of a supremum at infinity along a straight line, as under separation."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM
from statnotes.numerics.basis import compute_row_norms
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.verification import verify_maximum
from statnotes.numerics.profile.constrained import get_other_indices, make_fixed_lift

from .diagnostics import MIN_DROP

MIN_DIVERGENT_RATIO = (
    1e-3  # A coordinate diverges if its step, in standard errors, is this share of the longest.
)
DISTANCES = np.array([5.0, 20, 100])  # in Newton steps
TOLERANCE_FACTOR = 1e-6


def diagnose_linear_ascent(objective: Objective, iterate: Iterate, batch_index: Array) -> Maximum | None:
    """The supremum of one problem, if the value is level ahead along Newton's step, and drops behind.

    On an exponential tail that step never shortens, whereas every other coordinate has converged.
    """
    previous = maximize_newton(
        objective, iterate.x, batch_index, iterate.basis, TOLERANCE_FACTOR, max_iterations=2
    )
    last = maximize_newton(
        objective, previous.x, batch_index, previous.basis, TOLERANCE_FACTOR, max_iterations=1
    )
    step = last.x - previous.x
    step_in_se = np.abs(step) / compute_row_norms(last.basis)
    divergent_step = np.where(step_in_se > MIN_DIVERGENT_RATIO * step_in_se.max(), step, 0)
    # If every term has saturated there is no step, and the point itself gives the direction.
    for direction in (divergent_step, last.x / DISTANCES[0]):
        if _is_ascent_direction(objective, last, batch_index, direction):
            break
    else:
        return None
    diverges = direction[:, 0] != 0
    if (diverges & objective.space.is_bounded).any():
        return None

    fixed = np.flatnonzero(diverges).tolist()
    free = get_other_indices(len(diverges), fixed)
    lift = make_fixed_lift(last.x + DISTANCES[-1] * direction, fixed)
    restricted = objective.restrict(fixed, lift, batch_index)
    rest = maximize_newton(restricted, last.x[free], FIRST_PROBLEM)
    rest, is_regular, _ = verify_maximum(restricted, rest, FIRST_PROBLEM)
    if not is_regular[0]:
        return None
    best = Maximum.from_iterate(last, is_regular=np.zeros(1, bool))
    best.status[:] = NO_MAXIMUM
    best.value[:] = rest.value
    best.estimate[free] = rest.x
    best.is_open = np.stack([direction < 0, direction > 0], axis=1)
    return best


def _is_ascent_direction(
    objective: Objective, iterate: Iterate, batch_index: Array, direction: Array
) -> bool:
    points = iterate.x[:, None] + np.r_[-DISTANCES, DISTANCES][:, None] * direction[:, None]
    behind, ahead = np.split(objective(points, batch_index)[:, 0] - iterate.value, 2)
    tolerance = objective.compute_gain_tolerance(iterate.value[0])
    is_level_ahead = (np.abs(ahead) < 10 * tolerance).all() and ahead.min() > -tolerance / 100
    return bool(is_level_ahead and behind.min() < -MIN_DROP)
