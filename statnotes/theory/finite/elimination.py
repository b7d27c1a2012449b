"""Exact row reduction and null spaces of integer matrices."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from .exact import clear_denominators

type Row = tuple[int, ...]
type Pivots = dict[int, Row]  # for each pivot's column, the only reduced row that is nonzero there
type SparseVector = dict[int, int]  # the nonzero entries, by index

# The cost of elimination is rows x columns x rank x (bits + 500)^2. This much takes about a minute.
MAX_ELIMINATION_COST = 10**13
MAX_MODULAR_COST = 10**9  # rows x columns^2, for the rank test modulo PRIME
PRIME = 2**31 - 1  # A product of two residues fits in int64.


def divide_by_gcd(row: Sequence[int]) -> Row:
    factor = math.gcd(*row) or 1
    return tuple(entry // factor for entry in row)


def reduce_rows(matrix: Sequence[Sequence[int]]) -> Pivots:
    """Gauss-Jordan elimination in integers. Raises ValueError if it would take too long."""
    rows = [divide_by_gcd(row) for row in matrix]
    m, k = len(rows), len(rows[0])
    if k <= m and m * k * k < MAX_MODULAR_COST and _has_full_rank_modulo_prime(rows):
        return {j: tuple(int(i == j) for i in range(k)) for j in range(k)}
    bit_count = max(entry.bit_length() for row in rows for entry in row)
    if m * k * min(m, k) * (bit_count + 500) ** 2 > MAX_ELIMINATION_COST:
        raise ValueError(
            f"a table of {m} by {k} masses with {0.3 * bit_count:.0f} digits is too large for exact "
            "elimination; use a smaller model, or parameter values with fewer digits"
        )

    pivots: Pivots = {}
    for row in rows:
        for column in sorted(pivots):
            row = _eliminate_entry(row, pivots[column], column)
        if any(row):
            leading_column = next(j for j, entry in enumerate(row) if entry)
            pivots[leading_column] = row
    for column in sorted(pivots, reverse=True):
        pivots |= {
            j: _eliminate_entry(row, pivots[column], column) for j, row in pivots.items() if j < column
        }
    return pivots


def compute_null_space(pivots: Pivots, column_count: int) -> list[SparseVector]:
    """An integer basis of the solutions of A u = 0, where A is the first `column_count` columns."""
    basis = []
    for free_column in range(column_count):
        if free_column not in pivots:
            u = {j: Fraction(-row[free_column], row[j]) for j, row in pivots.items() if row[free_column]}
            u[free_column] = Fraction(1)
            basis.append(dict(zip(u, clear_denominators(list(u.values())), strict=True)))
    return basis


def _has_full_rank_modulo_prime(rows: Sequence[Row]) -> bool:
    """A fast sufficient test of full column rank: a determinant that is nonzero modulo a prime is nonzero."""
    A = np.array([[entry % PRIME for entry in row] for row in rows], dtype=np.int64)
    while A.shape[1] and A[:, 0].any():
        pivot_row = A[A[:, 0].argmax()]
        A = (A * pivot_row[0] - np.outer(A[:, 0], pivot_row))[:, 1:] % PRIME
    return A.shape[1] == 0


def _eliminate_entry(row: Row, pivot_row: Row, column: int) -> Row:
    """The integer combination of `row` and `pivot_row` that is zero in `column`."""
    if not row[column]:
        return row
    a, b = divide_by_gcd([pivot_row[column], row[column]])
    return divide_by_gcd([a * entry - b * pivot for entry, pivot in zip(row, pivot_row, strict=True)])
