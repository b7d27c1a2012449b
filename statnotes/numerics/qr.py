"""Least squares by QR, at any rank and under restrictions. No decision depends on a column's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import EPS, Array

CANCELLATION_RTOL = 200 * EPS  # rounding error of a column or sum that cancels exactly, relative to its terms
BLOCK_ROW_COUNT = 4096  # rows factorized at a time, so that a block fits in the processor's cache


class Elimination(NamedTuple):
    """The solutions of Rβ = r, written as β = origin + basis @ θ."""

    origin: Array
    basis: Array
    independent: list[int]  # indices of the independent restrictions
    pivots: list[int]  # the coefficient that each of them is solved for


@dataclass(frozen=True)
class Solution:
    """A minimizer of ‖Z - Tβ‖ subject to Rβ = r, for each column of Z."""

    beta: Array
    residuals: Array  # Z - Tβ
    multipliers: Array
    free_basis: Array  # The restrictions let β move by free_basis @ θ.
    null_basis: Array  # the directions of θ that leave Tβ unchanged
    inverse_factor: Array  # θ = inverse_factor @ Qᵀ Z + a constant
    Q: Array  # T @ free_basis @ inverse_factor, whose columns are orthonormal

    @property
    def rank(self) -> int:
        return self.Q.shape[1]

    @property
    def is_identified(self) -> bool:
        return not self.null_basis.size

    @property
    def covariance_factor(self) -> Array:
        """F such that β = F Qᵀ Z + a constant, so that Var β = F Fᵀ when Var Z = I."""
        return self.free_basis @ self.inverse_factor

    def compute_loadings(self, C: Array) -> Array:
        """[W, 0] such that Cβ = W Qᵀ Z + a constant. A row is NaN where Cβ is not estimable.

        The last column lets a row hold NaN even at rank 0.
        """
        C = _round_to_zero(C @ self.free_basis, np.abs(C) @ np.abs(self.free_basis))
        loadings = np.column_stack([C @ self.inverse_factor, np.zeros(len(C))])
        for direction in self.null_basis.T:
            involved_loadings = (C * (direction != 0)) @ self.inverse_factor
            direction_error = compute_column_norms(involved_loadings.T) * np.abs(direction).sum()
            magnitude = np.abs(C) @ np.abs(direction) + direction_error
            loadings[_round_to_zero(C @ direction, magnitude) != 0] = np.nan
        return loadings

    def compute_unit_se(self) -> Array:
        """The standard error of each coefficient when Var Z = I; NaN where it is not estimable."""
        return compute_column_norms(self.compute_loadings(np.eye(len(self.beta))).T)

    def compute_minimum_norm(self, T: Array) -> Array:
        """The minimizer of least norm, or `beta` if rounding error in reaching it would change Tβ."""
        null_directions = _round_to_zero(
            self.free_basis @ self.null_basis, np.abs(self.free_basis) @ np.abs(self.null_basis)
        )
        if not null_directions.size:
            return self.beta
        # In echelon form the directions are far from parallel, whatever the units of the columns.
        k, nullity = null_directions.shape
        elimination = _eliminate_restrictions(null_directions.T, np.zeros(nullity), np.ones(k))
        pivots = elimination.pivots
        echelon = np.eye(k)[:, pivots]
        echelon[np.delete(np.arange(k), pivots)] = -elimination.basis[pivots].T

        projection = echelon @ np.linalg.solve(echelon.T @ echelon, echelon.T @ self.beta)
        tolerance = CANCELLATION_RTOL * compute_column_norms(T) @ np.abs(self.beta)
        preserves_fit = compute_column_norms(T @ projection) <= tolerance
        return self.beta - projection * preserves_fit


def compute_column_norms(matrix: Array) -> Array:
    """The Euclidean norm of each column, without overflow."""
    return np.hypot.reduce(matrix, axis=0, initial=0.0)


def select_independent_rows(matrix: Array, count: int) -> Array:
    """The indices of `count` rows that are well conditioned once each is scaled to unit norm."""
    norms = compute_column_norms(matrix.T)
    _, order = scipy.linalg.qr(matrix.T / np.where(norms > 0, norms, 1), mode="r", pivoting=True)
    return order[:count]


def reduce_to_triangle(first_column: Array, other_columns: Array, Y: Array) -> tuple[Array, Array]:
    """T and QᵀY, where [first_column, other_columns] = QT: a small problem with the same solutions."""
    lapack = scipy.linalg.lapack
    block_row_count = max(BLOCK_ROW_COUNT, 8 * other_columns.shape[1])
    triangles = []
    rotated_responses = []
    for start in range(0, len(Y), block_row_count):
        rows = slice(start, start + block_row_count)
        block = np.empty((len(Y[rows]), 1 + other_columns.shape[1]), order="F")
        block[:, :1] = first_column[rows]
        block[:, 1:] = other_columns[rows]
        k = min(block.shape)
        factored, tau, *_ = lapack.dgeqrf(block, lwork=64 * block.shape[1], overwrite_a=True)
        rotated, *_ = lapack.dormqr("L", "T", factored[:, :k], tau, Y[rows], Y.shape[1])
        triangles.append(np.triu(factored[:k]))
        rotated_responses.append(rotated[:k].copy())
    T = np.vstack(triangles)
    Z = np.vstack(rotated_responses)
    if len(triangles) == 1:
        return T, Z
    return reduce_to_triangle(T[:, :1], T[:, 1:], Z)


def solve_least_squares(T: Array, Z: Array, R: Array, r: Array) -> Solution:
    """Eliminate the restrictions Rβ = r, then regress Z on a maximal independent set of the other columns."""
    column_scale = np.where(T.any(axis=0), compute_column_norms(T), 1)
    origin, N, independent, pivots = _eliminate_restrictions(R, r, column_scale)
    N = N / (column_scale @ np.abs(N))
    N = N * (1 + np.abs(T[0] @ N))  # An intercept then pivots first, and absorbs the offsets in row 0.
    Q, U, order = scipy.linalg.qr(T @ N, pivoting=True)
    rank = int(np.sum(np.abs(np.diag(U)) > CANCELLATION_RTOL))
    inverse_factor = np.zeros((len(order), rank))
    inverse_factor[order[:rank]] = np.linalg.inv(U[:rank, :rank])

    rotated = Q.T @ (Z - T @ origin)
    theta = np.zeros((len(order), Z.shape[1]))
    theta[order[:rank]] = scipy.linalg.solve_triangular(U[:rank, :rank], rotated[:rank])
    residuals = Q[:, rank:] @ rotated[rank:]

    null_basis = -inverse_factor @ U[:rank, rank:]
    magnitude = np.outer(compute_column_norms(inverse_factor.T), 1 + np.abs(null_basis).sum(axis=0)) / 8
    null_basis = _round_to_zero(null_basis, magnitude)
    null_basis[order[rank:]] = np.eye(len(order) - rank)

    # Rᵀλ = Tᵀ(Z - Tβ), and a redundant restriction gets λ = 0.
    multipliers = np.zeros((len(R), Z.shape[1]))
    if independent:
        pivot_block = (R / column_scale)[independent][:, pivots]
        gradient = (T / column_scale)[:, pivots].T @ residuals
        multipliers[independent] = np.linalg.solve(pivot_block.T, gradient)
    return Solution(
        beta=origin + N @ theta,
        residuals=residuals,
        multipliers=multipliers,
        free_basis=N,
        null_basis=null_basis,
        inverse_factor=inverse_factor,
        Q=Q[:, :rank],
    )


def _eliminate_restrictions(R: Array, r: Array, column_scale: Array) -> Elimination:
    """Gauss-Jordan elimination of Rβ = r, with pivots chosen relative to `column_scale`."""
    k = R.shape[1]
    system = np.column_stack([R, r])
    magnitude = np.abs(system)
    independent = []
    pivots = []
    for i in range(len(system)):
        if not system[i, :k].any():
            if system[i, k]:
                raise ValueError("the restrictions R beta = r are inconsistent: no beta satisfies them all")
            continue
        j = int(np.argmax(np.abs(system[i, :k]) / column_scale))
        pivot = system[i, j]
        system[i] /= pivot
        magnitude[i] /= abs(pivot)
        factor = np.where(np.arange(len(system)) == i, 0, system[:, j])[:, None]
        magnitude = np.maximum(magnitude, np.abs(factor * system[i]))
        system = _round_to_zero(system - factor * system[i], magnitude)
        independent.append(i)
        pivots.append(j)
    origin = np.zeros((k, 1))
    origin[pivots] = system[independent, k:]
    basis = np.eye(k)
    basis[pivots] = -system[independent, :k]
    return Elimination(origin, np.delete(basis, pivots, axis=1), independent, pivots)


def _round_to_zero(total: Array, magnitude: Array) -> Array:
    """Set a sum to 0 where it is within the rounding error of terms of this `magnitude`."""
    return np.where(np.abs(total) <= CANCELLATION_RTOL * magnitude, 0.0, total)
