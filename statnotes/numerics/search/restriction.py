"""The maximum with a target held at given values, found by eliminating one coordinate for each value."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.status import OK
from statnotes.evaluation.targets import Target
from statnotes.numerics.basis import make_diagonal, move_batch_first
from statnotes.numerics.diagnosis.classify import classify_result
from statnotes.numerics.iteration import bisect_brackets
from statnotes.numerics.objective import BatchMap
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.profile.constrained import (
    Profile,
    get_other_indices,
    make_fixed_lift,
    make_solved_lift,
)

from .global_search import find_global_maximum
from .optimum import Optimum

MIN_RELATIVE_DERIVATIVE = 1e-9  # of a restriction, in a coordinate that it involves
MIN_DETERMINANT = 1e-8  # of the scaled Jacobian of independent restrictions
MAX_NONLINEARITY = 0.9  # A second difference this large beside the first shows a pole or a turning point.
MAX_ENUMERATED_COORDINATES = 12  # With more, a pivoted QR factorization preselects them.
MAX_ELIMINATIONS = 4
RANKING_PROBLEM_COUNT = 32  # about this many problems of a batch decide the ranking
RAY_RADII = np.r_[0:4:0.25, 4 * 1.3 ** np.arange(8)]  # in standard errors
BRANCH_MARGIN = 3  # A branch that looks this much lower may yet have the higher maximum.
CONTINUATION_STEPS = 6
REGULARITY_BONUS = 1e-4  # Between two results whose values are this close, the regular one is preferred.


class Elimination(NamedTuple):
    """The coordinates that a restriction determines, and the map from the others to all."""

    coordinates: list[int]
    lift: BatchMap


def restrict_optimum(optimum: Optimum, target: Target, values: Array, batch_indices: Array) -> Optimum:
    """The maximum where the target has these `values` (r, B), with a problem for each of `batch_indices`."""
    is_coordinate = target.get_coordinates(optimum.objective.space) is not None
    if target.size > 1 or optimum.local or is_coordinate:
        return _restrict_near_point(optimum, target, values, batch_indices, optimum.best.x[:, batch_indices])
    # A target that is not monotone takes its value on more than one branch.
    x, opposite_x = _find_branches(optimum, target, values, batch_indices)
    restricted = _restrict_near_point(optimum, target, values, batch_indices, x)
    branched = np.flatnonzero(np.isfinite(opposite_x[0]))
    if not branched.size:
        return restricted
    opposite = _restrict_near_point(
        optimum, target, values[:, branched], batch_indices[branched], opposite_x[:, branched]
    )
    higher = branched[opposite.best.value > restricted.best.value[branched] + REGULARITY_BONUS]
    if not higher.size:
        return restricted
    x[:, higher] = opposite_x[:, higher]
    return _restrict_near_point(optimum, target, values, batch_indices, x)


def make_profile(optimum: Optimum, target: Target) -> Profile:
    """The profile of a scalar target."""
    coordinates = target.get_coordinates(optimum.objective.space)
    if coordinates is not None:
        return Profile(optimum.objective, coordinates[0], has_kink=optimum.best.has_kink)
    (j,) = rank_dependent_coordinates(optimum, target)[0]
    return Profile(optimum.objective, j, optimum.compose_target(target), optimum.scale, optimum.best.has_kink)


def locate_null(
    optimum: Optimum, target: Target, values: Array, batch_indices: Array
) -> tuple[Array, Array, Array]:
    """Parameters (p, B) with these target `values`, a direction away, and whether they end a domain."""
    x = optimum.best.x[:, batch_indices]
    coordinates, lift = _list_eliminations(optimum, target, values, batch_indices, x)[0]
    null_x = lift(x[get_other_indices(len(x), coordinates), None], np.arange(len(batch_indices)))[:, 0]
    nearby_x = null_x.copy()
    # The offsets are unequal, so that two parameters that are equal do not stay so.
    divisors = np.sqrt(1 + np.arange(len(coordinates)))[:, None]
    nearby_x[coordinates] += optimum.scale[coordinates][:, batch_indices] / divisors
    at_end = np.isinf(null_x)
    theta = optimum.objective.theta(null_x[:, None], batch_indices)[:, 0]
    nearby_theta = optimum.objective.theta(np.where(at_end, x, nearby_x)[:, None], batch_indices)[:, 0]
    return theta, nearby_theta - theta, at_end.any(axis=0)


def rank_dependent_coordinates(optimum: Optimum, target: Target) -> list[list[int]]:
    """Sets of coordinates for which a restriction on the target can be solved, best first."""
    x = optimum.best.x
    problems = optimum.batch_indices
    if target.size > len(x):
        raise ValueError(f"there are {target.size} restrictions on {len(x)} free parameter(s)")
    g = optimum.compose_target(target)
    axes = make_diagonal(optimum.scale)
    # Use a point off the maximum and off the axes, in case the target is stationary there.
    nearby = x + 0.1 * optimum.scale * np.cos(np.arange(len(x)))[:, None]
    x = np.where(np.isfinite(g(nearby[:, None], problems)).all(axis=(0, 1)), nearby, x)
    H = optimum.differentiate_target(target, x, axes)
    H = np.nan_to_num(H / np.abs(H).max(axis=1, keepdims=True))
    # It is easiest to solve for a coordinate in which the target is nearly linear, and has no pole.
    left, center, right = (g(x[:, None] + distance * axes, problems) for distance in (-2, 0, 2))
    nonlinearity = np.nan_to_num(np.abs((left + right - 2 * center) / (right - left)), nan=1).max(axis=0)
    stride = 1 + len(problems) // RANKING_PROBLEM_COUNT
    H = H[..., ::stride]
    linearity = np.where(nonlinearity < MAX_NONLINEARITY, 1, 0.01)[..., ::stride].mean(axis=1)

    involved = np.flatnonzero(np.abs(H).max(axis=(0, 2)) > MIN_RELATIVE_DERIVATIVE).tolist()
    if len(involved) > MAX_ENUMERATED_COORDINATES:
        involved = scipy.linalg.qr(H[..., 0], pivoting=True)[2][: target.size + 1].tolist()
    subsets = [list(subset) for subset in combinations(sorted(involved), target.size)]
    determinants = [np.abs(np.linalg.det(move_batch_first(H[:, subset]))).mean() for subset in subsets]
    scores = [d * linearity[subset].prod() for d, subset in zip(determinants, subsets, strict=True)]
    ranking = np.argsort(scores)[::-1][:MAX_ELIMINATIONS]
    ranked = [subsets[k] for k in ranking if determinants[k] > MIN_DETERMINANT]
    if ranked:
        return ranked
    if target.size == 1:
        raise ValueError(f"{target.label} does not vary smoothly with the free parameters")
    raise ValueError(
        "the restrictions contradict each other, are redundant, or do not involve the free parameters"
    )


def _list_eliminations(
    optimum: Optimum, target: Target, values: Array, batch_indices: Array, x: Array
) -> list[Elimination]:
    """The ways to hold the target at `values` (r, B) near x, best first."""
    space = optimum.objective.space
    x = x.copy()
    coordinates = target.get_coordinates(space)
    if coordinates is not None:
        x[coordinates] = [
            space.domains[j].unconstrain(value) for j, value in zip(coordinates, values, strict=True)
        ]
        return [Elimination(coordinates, make_fixed_lift(x, coordinates))]
    g = optimum.compose_target(target)

    def compute_residual(points: Array, indices: Array) -> Array:
        return g(points, batch_indices[indices]) - values[:, None, indices]

    scale = optimum.scale[:, batch_indices]
    return [
        Elimination(dependent, make_solved_lift(compute_residual, space, x, dependent, scale))
        for dependent in rank_dependent_coordinates(optimum, target)
    ]


def _find_branches(
    optimum: Optimum, target: Target, values: Array, batch_indices: Array
) -> tuple[Array, Array]:
    """The highest point on the optimum's rays where the target has its value, and the highest opposite it.

    Where there is none, the first is the maximum itself and the second is NaN.
    """
    x = optimum.best.x[:, None, batch_indices]
    rays = optimum.rays[..., batch_indices]
    problems = np.arange(len(batch_indices))
    g = optimum.compose_target(target)
    initial_residual = optimum.evaluate_target(target)[:, batch_indices] - values

    def compute_residual(radius: Array) -> Array:
        return g(x + radius * rays, batch_indices)[0] - values

    def is_before_root(radius: Array) -> Array:
        return compute_residual(radius) * initial_residual > 0

    is_past = ~np.array([is_before_root(radius) for radius in RAY_RADII[1:]])
    bracket = is_past.argmax(axis=0)
    before, after = bisect_brackets(is_before_root, RAY_RADII[bracket], RAY_RADII[bracket + 1], 12)
    points = x + before * rays
    # A pole changes the sign too, but leaves a larger residual than the initial one.
    is_root = is_past.any(axis=0) & (np.abs(compute_residual(after)) < np.abs(initial_residual))
    root_values = np.where(is_root, optimum.objective(points, batch_indices), -np.inf)
    highest = root_values.argmax(axis=0)
    scaled_rays = rays / optimum.scale[:, None, batch_indices] ** 2
    is_opposite = np.einsum("jkb,jb->kb", scaled_rays, rays[:, highest, problems]) < 0
    is_competitive = root_values > root_values.max(axis=0) - BRANCH_MARGIN
    opposite_values = np.where(is_opposite & is_competitive, root_values, -np.inf)
    return (
        np.where(root_values.max(axis=0) > -np.inf, points[:, highest, problems], x[:, 0]),
        np.where(
            opposite_values.max(axis=0) > -np.inf, points[:, opposite_values.argmax(axis=0), problems], np.nan
        ),
    )


def _restrict_near_point(
    optimum: Optimum, target: Target, values: Array, batch_indices: Array, x: Array
) -> Optimum:
    results = []
    for rank, (coordinates, lift) in enumerate(_list_eliminations(optimum, target, values, batch_indices, x)):
        objective = optimum.objective.restrict(coordinates, lift, batch_indices)
        start = x[get_other_indices(len(x), coordinates)]
        if optimum.local:
            best = _continue_local_maximum(optimum, target, values, batch_indices, rank, start)
            multimodal = False
        else:
            best, multimodal = find_global_maximum(
                objective, optimum.candidates, start, multimodal=optimum.multimodal
            )
        results.append(
            replace(optimum, objective=objective, best=best, multimodal=multimodal, lift=lift, start=None)
        )
        # A fold of the restricted surface looks like an edge until another coordinate is eliminated.
        if (best.status == OK).all() and (len(batch_indices) > 1 or len(results) > 1):
            break

    def score_result(result: Optimum) -> float:
        changes = np.maximum(result.best.value - optimum.best.value[batch_indices], -1e9)
        return float(changes.sum() + REGULARITY_BONUS * result.best.is_regular.sum())

    return max(results, key=score_result)


def _continue_local_maximum(
    optimum: Optimum, target: Target, values: Array, batch_indices: Array, rank: int, x: Array
) -> Maximum:
    """Move the target to its `values` in steps, so that the search stays with the same local maximum."""
    initial_values = optimum.evaluate_target(target)[:, batch_indices]
    initial_x = optimum.best.x[:, batch_indices]
    problems = np.arange(len(batch_indices))
    for remaining in np.linspace(1, 0, CONTINUATION_STEPS + 1)[1:]:
        step_values = values + remaining * (initial_values - values)
        coordinates, lift = _list_eliminations(optimum, target, step_values, batch_indices, initial_x)[rank]
        objective = optimum.objective.restrict(coordinates, lift, batch_indices)
        iterate = maximize_newton(objective, x, problems)
        x = iterate.x
    return classify_result(objective, iterate, problems)
