"""Follow a profile outward from a point, until a statistic crosses a level or clearly never will."""

from collections.abc import Callable

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.iteration import IterationResult, run_iterations
from statnotes.numerics.optimize.maximum import Iterate

from .constrained import Profile
from .state import CrossingSearch, Evaluation
from .stepping import (
    RECHECK_PERIOD,
    choose_next_distance,
    interpolate_crossing,
    update_bracket,
    update_path,
)
from .termination import check_bracketing, check_crossing

# From a point of the profile, its target, its batch index and the side (-1 or 1) of its search.
type Statistic = Callable[[Iterate, Array, Array, Array], Array]

MAX_ITERATIONS = 160
COARSE_TOLERANCE_FACTOR = 300  # The first point only guides the second, so its maximization may stop early.


def follow_profile(
    profile: Profile, searches: CrossingSearch, statistic: Statistic, level: float, *, refine: bool
) -> IterationResult[CrossingSearch]:
    """Advance each search until `statistic` exceeds `level`; with `refine`, to where it equals it.

    The stop reason is CONVERGED at a crossing, STALLED if the search is truncated, and UNBOUNDED if it is
    open. A search that is open from the start is not advanced.
    """

    def advance_searches(search: CrossingSearch, _: Array, iteration: int) -> tuple[CrossingSearch, Array]:
        origin = search.origin
        evaluation = _evaluate_profile(profile, search, statistic, level, iteration)
        bracket = update_bracket(search.bracket, evaluation)
        interpolation = interpolate_crossing(search.path, evaluation, level, origin.is_regular)
        next_distance, is_safe = choose_next_distance(
            profile, origin, bracket, interpolation.distance, iteration, refine=refine
        )
        if refine:
            outcome = check_crossing(profile, search, bracket, evaluation, interpolation, is_safe, level)
        else:
            outcome = check_bracketing(profile, origin, bracket, evaluation, interpolation, level, iteration)
        point = evaluation.point
        advanced = CrossingSearch(
            origin=origin,
            bracket=bracket,
            path=update_path(search.path, evaluation, interpolation, origin.is_regular),
            next_distance=next_distance,
            best_x=np.where(point.value > search.best_value, point.x, search.best_x),
            best_value=np.fmax(point.value, search.best_value),
            crossing_distance=outcome.crossing_distance,
            is_open=outcome.is_open,
            is_truncated=outcome.is_truncated,
        )
        return advanced, outcome.stop_reason

    return run_iterations(advance_searches, searches, MAX_ITERATIONS, ~searches.is_open)


def _evaluate_profile(
    profile: Profile, search: CrossingSearch, statistic: Statistic, level: float, iteration: int
) -> Evaluation:
    """Maximize at each search's next distance, and compare the statistic there with the level."""
    origin = search.origin
    path = search.path
    distance = search.next_distance
    t = origin.t + origin.side * distance
    is_coarse = iteration == 0 and bool(origin.is_regular.all())
    predicted = path.x + path.tangent * (distance - path.distance)
    point = profile.maximize_at_target(
        t,
        [predicted, search.bracket.x, origin.x],
        origin.batch_indices,
        origin.is_regular,
        path.basis,
        tolerance_factor=COARSE_TOLERANCE_FACTOR if is_coarse else 1,
    )
    value = statistic(point, t, origin.batch_indices, origin.side)
    is_feasible = np.isfinite(point.value)
    is_inside = value < level
    # A step across a suspected pole is bisected. If that shows no gap, the first recheck accepts the point.
    if profile.g is not None and iteration < RECHECK_PERIOD - 1:
        has_pole = profile.has_pole_between(search.bracket.x, point.x, origin.batch_indices)
        is_past_pole = is_inside & origin.is_regular & has_pole
        is_feasible &= ~is_past_pole
        is_inside &= ~is_past_pole
        value = np.where(is_past_pole, np.inf, value)
    return Evaluation(distance, t, point, value, is_feasible, is_inside, is_coarse)
