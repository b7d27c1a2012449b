"""Maximize an expectation that is smooth in the parameters although its terms have kinks.

Differences span many quadrature nodes, so they measure the curvature of the expectation, not of one term.
"""

from bisect import bisect_left
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array

type Function = Callable[[Array], Array]

# Steps are in a basis in which the negative Hessian is the identity.
HESSIAN_STEP = 0.003
GRADIENT_STEP = 5e-4
SCORE_STEP = 1e-6
CONVERGED_STEP = 1e-5
HESSIAN_ATOL = 0.005  # of the Hessians with one and two times `HESSIAN_STEP`, from the identity
MAX_ITERATIONS = 12
INITIAL_DROP = 0.01  # of the expectation, over the step that sets the scale of a coordinate
SCALE_EXPONENTS = range(-60, 61)


class SmoothedMaximum(NamedTuple):
    x: Array
    basis: Array  # (p, p): columns along which the negative Hessian is the identity
    scores: Array  # (p, nodes): the derivatives of each term along `basis`


def find_smoothed_maximum(evaluate_terms: Function, weights: Array, x: Array) -> SmoothedMaximum | None:
    """Newton's method for `evaluate_terms(x) @ weights`. None unless it ends at a smooth, strict maximum."""

    def evaluate(point: Array) -> Array:
        return evaluate_terms(point) @ weights

    identity = np.eye(len(x))
    basis = np.diag([_find_scale(evaluate, x, direction) for direction in identity])
    for _ in range(MAX_ITERATIONS):
        J = _compute_curvature(evaluate, x, basis, HESSIAN_STEP)
        if not (np.isfinite(J).all() and np.linalg.eigvalsh(J)[0] > 0):
            return None
        basis = basis @ np.linalg.inv(np.linalg.cholesky(J)).T
        step = _differentiate(evaluate, x, basis, GRADIENT_STEP)
        x = x + basis @ step / max(1, np.linalg.norm(step))
        if np.abs(step).max() < CONVERGED_STEP and np.abs(J - identity).max() < HESSIAN_ATOL:
            break
    else:
        return None
    # At a kink of the expectation itself, the curvature is inversely proportional to the step.
    if not np.abs(_compute_curvature(evaluate, x, basis, 2 * HESSIAN_STEP) - identity).max() < HESSIAN_ATOL:
        return None
    return SmoothedMaximum(x, basis, _differentiate(evaluate_terms, x, basis, SCORE_STEP))


def _find_scale(evaluate: Function, x: Array, direction: Array) -> float:
    """About the inverse square root of the curvature along `direction`, by bisection over powers of 2."""
    center = evaluate(x)

    def has_dropped(exponent: int) -> bool:
        step = 2.0**exponent * direction
        return not center - (evaluate(x + step) + evaluate(x - step)) / 2 < INITIAL_DROP

    exponent = SCALE_EXPONENTS.start + bisect_left(SCALE_EXPONENTS, True, key=has_dropped)
    return 2.0**exponent / np.sqrt(2 * INITIAL_DROP)


def _differentiate(function: Function, x: Array, basis: Array, step: float) -> Array:
    return np.array([function(x + offset) - function(x - offset) for offset in step * basis.T]) / (2 * step)


def _compute_curvature(evaluate: Function, x: Array, basis: Array, step: float) -> Array:
    """The negative Hessian along the columns of `basis`, by central differences."""
    J = np.empty(basis.shape)
    for i, j in combinations_with_replacement(range(len(x)), 2):
        total = step / 2 * (basis[:, i] + basis[:, j])
        difference = step / 2 * (basis[:, i] - basis[:, j])
        J[i, j] = (
            evaluate(x + difference) + evaluate(x - difference) - evaluate(x + total) - evaluate(x - total)
        )
        J[j, i] = J[i, j]
    return J / step**2
