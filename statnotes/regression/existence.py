"""The two ways in which a design leaves a regression with no unique maximum. See chapter 24.

Columns are aliased if X b = 0 for some b other than 0. The data are separated if some b moves each row's
linear predictor only in the direction in which its term increases for ever, or not at all.
"""

from contextlib import suppress

import numpy as np
import scipy

from statnotes.core.arrays import Array

MIN_CHOLESKY_PIVOT = 1e-4  # relative to a column's length; X'X does not resolve a smaller residual
ALIASING_RTOL = 1e-13  # of the lengths of the columns in a dependency: what rounding can leave of it
HYPERPLANE_RTOL = 1e-9  # A row this near a separating hyperplane, relative to its length, lies on it.
LIMIT_ATOL = 1e-9  # A term that changes by less has reached its limit.


def compute_r_factor(X: Array) -> Array:
    """The R of X = QR."""
    return np.linalg.qr(X, mode="r")


def factor_gram(X: Array) -> Array:
    """A square triangular R with R'R = X'X: by Cholesky's method if that is precise enough, or else by QR."""
    gram = X.T @ X
    with suppress(np.linalg.LinAlgError):
        R = np.linalg.cholesky(gram).T
        if (np.diagonal(R) > MIN_CHOLESKY_PIVOT * np.sqrt(np.diagonal(gram))).all():
            return R
    R = compute_r_factor(X)
    return np.pad(R, [(0, X.shape[1] - len(R)), (0, 0)])


def find_linear_dependencies(R: Array) -> Array:
    """A square matrix whose column j is a b with R b = 0, if column j depends on earlier ones, or else 0."""
    column_count = R.shape[1]
    lengths = np.linalg.norm(R, axis=0)
    null_space = np.zeros((column_count, column_count))
    if (np.abs(np.diagonal(R)) > MIN_CHOLESKY_PIVOT * lengths).all():
        return null_space
    lengths = np.where(lengths > 0, lengths, 1)
    R = R / lengths
    independent: list[int] = []
    for j in range(column_count):
        Q, T = np.linalg.qr(R[:, independent])
        b = np.linalg.solve(T, Q.T @ R[:, j])
        tolerance = ALIASING_RTOL * (1 + np.abs(b).sum())
        if np.linalg.norm(R[:, j] - R[:, independent] @ b) > tolerance:
            independent.append(j)
            continue
        # A column is part of the dependency only if omitting it would exceed the tolerance.
        b[np.abs(b) < tolerance * np.linalg.norm(np.linalg.inv(T), axis=1)] = 0
        null_space[independent, j] = -b / lengths[independent] * lengths[j]
        null_space[j, j] = 1
    return null_space


def find_increasing_side(terms: Array) -> Array:
    """From each row's terms (m, n) at increasing eta: 1 or -1 if they increase to a limit that way, else 0.

    It is NaN for a row whose term does not depend on eta.
    """
    changes = np.diff(terms, axis=0)
    rows = np.arange(terms.shape[1])
    is_finite = np.isfinite(changes)  # Far out, a formula may overflow.
    changes = np.where(is_finite, changes, 0)
    first = is_finite.argmax(axis=0)
    last = len(changes) - 1 - is_finite[::-1].argmax(axis=0)
    increases = (changes > -LIMIT_ATOL).all(axis=0) & (changes[last, rows] < LIMIT_ATOL)
    decreases = (changes < LIMIT_ATOL).all(axis=0) & (changes[first, rows] > -LIMIT_ATOL)
    return np.where(increases & decreases, np.nan, increases * 1.0 - decreases)


def find_separation(X: Array, sides: Array) -> tuple[Array, Array]:
    """Which rows can be separated, and a b that moves each of them at least 1 to its side, and no other row.

    X has full rank. The shortest b with A b >= 1 comes from non-negative least squares (Lawson and Hanson,
    Solving Least Squares Problems, 1974, chapter 23). If there is none, the rows with positive weights there
    cancel one another. They cannot be moved at all, so the search continues in their null space.
    """
    R_inverse = np.linalg.inv(factor_gram(X))
    Q = X @ R_inverse
    row_lengths = np.maximum(np.linalg.norm(Q, axis=1, keepdims=True), 1e-300)
    A = Q / row_lengths * np.where(sides == 0, 1, sides)[:, None]
    is_candidate = sides != 0
    is_fixed = sides == 0
    directions = np.eye(X.shape[1])
    while True:
        if is_fixed.any():
            _, singular_values, Vt = np.linalg.svd(compute_r_factor(A[is_fixed] @ directions))
            rank = (singular_values > HYPERPLANE_RTOL * np.sqrt(is_fixed.sum())).sum()
            directions = directions @ Vt[rank:].T
        B = A @ directions
        lengths = np.linalg.norm(B, axis=1)
        is_candidate &= ~is_fixed & (lengths > 10 * HYPERPLANE_RTOL)
        if not is_candidate.any():
            return is_candidate, np.zeros(X.shape[1])
        B = B[is_candidate] / lengths[is_candidate, None]
        E = np.r_[B.T, np.ones((1, len(B)))]
        weights, _ = scipy.optimize.nnls(E, np.eye(len(E))[-1], maxiter=50 * max(E.shape))
        if np.linalg.norm(B.T @ weights) > HYPERPLANE_RTOL:
            is_active = weights > 0
            b = directions @ np.linalg.lstsq(B[is_active], np.ones(is_active.sum()))[0]
            min_margin = (sides * (Q @ b))[is_candidate].min()
            if min_margin > 0:
                return is_candidate, R_inverse @ b / min_margin
        is_fixed = np.zeros(len(A), bool)
        is_fixed[is_candidate] = weights > np.sqrt(HYPERPLANE_RTOL) * weights.max()
