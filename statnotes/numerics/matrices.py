"""Stacks of linear systems, in which a singular matrix gives NaN for its own problem and no exception.

The names follow `numpy.linalg`, since the book's formulas call them.
"""

import numpy as np

from statnotes.core.arrays import Array

MIN_EIGENVALUE = 1e-13  # of a matrix with unit diagonal: rounding alone could produce a smaller one
MAX_COLUMNS_PER_ROW = 100  # With more columns in B, one product is much faster than LAPACK's solver.


def solve(A: Array, B: Array) -> Array:
    """A^-1 B for stacks (..., p, p) and (..., p, k); NaN where A is singular."""
    p = A.shape[-1]
    if p == 1:
        return B / A
    if B.shape[-1] > MAX_COLUMNS_PER_ROW * p:
        return solve(A, np.eye(p)) @ B
    log_determinant = np.linalg.slogdet(np.nan_to_num(A))[1]
    is_invertible = (np.isfinite(A).all(axis=(-2, -1)) & np.isfinite(log_determinant))[..., None, None]
    return np.where(is_invertible, np.linalg.solve(np.where(is_invertible, A, np.eye(p)), B), np.nan)


@np.errstate(all="ignore")
def inverse(M: Array) -> Array:
    """The inverses of symmetric matrices (..., p, p), in any units; NaN unless positive definite."""
    scale = np.sqrt(np.diagonal(M, axis1=-2, axis2=-1))
    units = scale[..., :, None] * scale[..., None, :]
    scaled = np.nan_to_num(M / units, posinf=0, neginf=0)
    is_definite = np.linalg.eigvalsh(scaled)[..., :1, None] > MIN_EIGENVALUE
    return np.where(is_definite, solve(scaled, np.eye(M.shape[-1])) / units, np.nan)


def quadratic_form(v: Array, M: Array) -> Array:
    """v' M v for stacks (..., p) and (..., p, p)."""
    return np.einsum("...i,...ij,...j->...", v, M, v)
