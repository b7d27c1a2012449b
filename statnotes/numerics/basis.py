"""Operations on a batch of bases (p, p, B), whose columns are directions."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters


def move_batch_first(array: Array) -> Array:
    """From the solvers' layout to that of `numpy.linalg`, with the batch on the first axis."""
    return array.transpose(-1, *range(array.ndim - 1))


def make_diagonal(lengths: Array) -> Array:
    """The basis whose directions are the coordinate axes, with these lengths (p, B)."""
    return np.eye(len(lengths))[:, :, None] * lengths


def get_diagonal(matrices: Array) -> Array:
    return np.einsum("jjb->jb", matrices)


def compute_row_norms(basis: Array) -> Array:
    """Each coordinate's extent (p, B): its standard error, if basis @ basis.T is a covariance."""
    return np.sqrt((basis**2).sum(axis=1))


def apply_basis(basis: Array, coefficients: Array) -> Array:
    """basis @ coefficients, for each problem."""
    return np.einsum("ijb,jb->ib", basis, coefficients)


def measure_bounded_step(space: Parameters, steps: Array) -> Array:
    """The largest component of each step among the coordinates on a log or logit scale."""
    return np.abs(steps[space.is_bounded]).max(axis=0, initial=0)


class ConjugateDirections(NamedTuple):
    """Directions (p, p, B) in which the Hessian is diagonal, and the derivatives (p, B) along each."""

    directions: Array
    gradient: Array
    curvature: Array


def factor_ldl(steps: Array, gradient: Array, curvature: Array, noise: Array) -> ConjugateDirections:
    """Diagonalize the negative Hessian `curvature`, given along `steps`, by an LDL' factorization.

    A pivot below `noise` is not used for elimination.
    """
    p, problem_count = gradient.shape
    if p > problem_count + 2:  # LAPACK is then faster than the loop, but it needs positive pivots.
        with suppress(np.linalg.LinAlgError):
            L = np.linalg.cholesky(move_batch_first(curvature))
            root_pivots = np.diagonal(L, axis1=1, axis2=2)
            pivots = root_pivots.T**2
            if (noise < pivots).all():
                T = np.linalg.inv((L / root_pivots[:, None]).mT)
                directions = (move_batch_first(steps) @ T).transpose(1, 2, 0)
                return ConjugateDirections(directions, np.einsum("ib,bij->jb", gradient, T), pivots)
    directions = steps.copy()
    gradient = gradient.copy()
    curvature = curvature.copy()
    for j in range(p - 1):
        pivot = curvature[j, j]
        column = curvature[j + 1 :, j]
        multipliers = np.where(np.abs(pivot) > noise, column / pivot, 0)
        directions[:, j + 1 :] -= directions[:, j, None] * multipliers
        gradient[j + 1 :] -= gradient[j] * multipliers
        curvature[j + 1 :, j + 1 :] -= multipliers[:, None] * column
    return ConjugateDirections(directions, gradient, curvature[range(p), range(p)])
