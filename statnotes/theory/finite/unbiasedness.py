"""Completeness and UMVUEs in a finite model, from the unbiased estimators of zero (chapter 4)."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.tables import Table
from statnotes.core.validation import convert_to_floats

from .elimination import Pivots, SparseVector, compute_null_space, reduce_rows
from .exact import find_simple_fraction
from .mass_table import Cells, MassTable
from .masses import is_exact, normalize_weights
from .parameters import evaluate_target, format_theta
from .results import Statistic, Verdict

MAX_CONDITION_NUMBER = 1e9  # Rounding cannot make a rank-deficient matrix this well conditioned.
MEAN_RTOL = Fraction(1, 10**12)  # A fraction, since the terms of a mean can exceed the range of floats.


def decide_completeness(table: MassTable, cells: Cells) -> Verdict:
    claim = "Is the statistic complete?"
    theta_count = len(table.thetas)
    k = len(cells)
    distributions = [_sum_over_cells(weights, cells) for weights in table.weight_rows]
    full_rank_reason = f"The laws of T have full rank {k}, so only u = 0 has mean zero throughout."
    count_reason = f"T takes {k} values, so it cannot be complete with fewer than {k} parameter values."
    if not table.is_exact:
        if theta_count < k:
            return table.build_verdict(claim, holds=None, reason=count_reason)
        f = np.array([normalize_weights(weights) for weights in distributions])
        if f.max(axis=0).all() and np.linalg.cond(f / f.max(axis=0)) < MAX_CONDITION_NUMBER:
            return table.build_verdict(claim, holds=True, reason=full_rank_reason)
        return table.build_verdict(claim, holds=None)

    null_basis = compute_null_space(reduce_rows([weights.tolist() for weights in distributions]), k)
    if not null_basis:
        return table.build_verdict(claim, holds=True, reason=full_rank_reason)

    # "" sorts first, so the witness is one whose mean is zero at the probes too, if there is one.
    biased_at = _find_biased_probes(table, cells, null_basis)
    u = null_basis[biased_at.index(min(biased_at))]
    scale = max(map(abs, u.values()))
    witness = table.build_statistic(
        Statistic, "u(T)", cells, [Fraction(u.get(j, 0), scale) for j in range(k)]
    )
    nonzero_rows = [row for j, row in enumerate(witness.build_table().rows) if j in u]
    rank = k - len(null_basis)
    reason = f"This function of T is not zero, yet has mean zero throughout (rank {rank} of {k})."
    if rank == theta_count:
        reason += f" {count_reason}"
    return table.build_verdict(
        claim,
        holds=False,
        reason=reason,
        caveat=f"adding {max(biased_at)} would raise the rank" if any(biased_at) else "",
        evidence=Table(["t", "points", "u(t)"], nonzero_rows),
        witness=witness,
    )


def find_umvue(table: MassTable, target: Callable[..., Any]) -> Verdict:
    claim = "Is there a UMVUE?"
    target_values = [evaluate_target(target, theta) for theta in table.thetas]
    if convert_to_floats(target_values, "target").ndim > 1:
        raise ValueError("target must return one number")
    g: list[Any] = [find_simple_fraction(value) for value in target_values]
    if not table.is_exact or None in g:
        return table.build_verdict(claim, holds=None)

    # By Rao-Blackwell it is enough to solve E d(T) = g, with T minimal sufficient.
    cells = table.find_minimal_cells()
    k = len(cells)
    augmented_matrix = [
        [*(_sum_over_cells(weights, cells) * value.denominator), weights.sum() * value.numerator]
        for weights, value in zip(table.weight_rows, g, strict=True)
    ]
    pivots = reduce_rows(augmented_matrix)
    if k in pivots:  # The equations are inconsistent.
        return table.build_verdict(
            claim, holds=False, is_final=True, reason="No estimator of the target is unbiased."
        )

    null_basis = compute_null_space(pivots, k)
    biased_at = [label for label in _find_biased_probes(table, cells, null_basis) if label]
    caveat = table.find_sufficiency_caveat(cells)
    if biased_at and not caveat:
        caveat = f"an unbiased estimator of zero is biased when {biased_at[0]}"
    d = _solve_uncorrelated_estimator(pivots, null_basis, k)
    if d is None:
        reason = (
            "Unbiased estimators exist, but each is correlated with some unbiased estimator of zero. "
            f"The minimal sufficient statistic takes {k} values, and its laws have rank {len(pivots)}."
        )
        return table.build_verdict(claim, holds=False, reason=reason, caveat=caveat)

    if null_basis:
        reason = "It is unbiased, and uncorrelated with every unbiased estimator of zero."
    else:
        reason = "It is unbiased, and a function of a complete sufficient statistic."
    estimator = table.build_statistic(Statistic, "UMVUE", cells, d.values())
    return table.build_verdict(
        claim,
        holds=True,
        reason=reason,
        caveat=caveat or _find_bias_caveat(table, cells, d, target),
        evidence=Table(["cell", "points", "UMVUE"], estimator.build_table().rows),
        estimator=estimator,
    )


def _solve_uncorrelated_estimator(
    pivots: Pivots, null_basis: Sequence[SparseVector], k: int
) -> dict[int, Fraction] | None:
    """The solution d of the reduced equations that is uncorrelated with every u in `null_basis`, if any.

    Then d u is an unbiased estimator of zero too. For this basis, that means that d is constant on the
    support of each u, and so on each connected component of those supports.
    """
    adjacency = scipy.sparse.lil_array((k, k))
    for u in null_basis:
        adjacency[max(u), list(u)] = 1
    _, components = scipy.sparse.csgraph.connected_components(adjacency, directed=False)
    # Each reduced row involves one component, so it reads: coefficient * d[component] = constant.
    equations = [(components[j], sum(row[:k]), row[k]) for j, row in pivots.items()]
    d = {
        component: Fraction(constant, coefficient)
        for component, coefficient, constant in equations
        if coefficient
    }
    if any(d[component] * coefficient != constant for component, coefficient, constant in equations):
        return None
    return {j: d[components[j]] for j in range(k)}


def _find_bias_caveat(
    table: MassTable, cells: Cells, d: Mapping[int, Any], target: Callable[..., Any]
) -> str:
    """A caveat if the estimator d is biased at a probe, and otherwise ""."""
    for theta, weights in table.probes:
        if not _has_mean(d, _sum_over_cells(weights, cells), evaluate_target(target, theta)):
            return f"this estimator is biased when {format_theta(theta)}"
    return ""


def _find_biased_probes(table: MassTable, cells: Cells, null_basis: Sequence[SparseVector]) -> list[str]:
    """For each u in `null_basis`, the label of the first probe at which its mean is not zero, or ""."""
    probes = [(format_theta(theta), _sum_over_cells(weights, cells)) for theta, weights in table.probes]
    return [next((label for label, weights in probes if not _has_mean(u, weights)), "") for u in null_basis]


def _sum_over_cells(weights: Array, cells: Cells) -> Array:
    """The weights of a statistic's values, from those of the points."""
    return np.array([weights[cell].sum() for cell in cells.values()], dtype=weights.dtype)


def _has_mean(u: Mapping[int, Any], weights: Array, mean: Any = 0) -> bool:
    """Whether u has this mean under these weights: exactly, or to rounding if either is floating point."""
    terms = [value * Fraction(weights[j]) for j, value in u.items()]
    terms.append(-Fraction(mean) * Fraction(weights.sum()))
    if is_exact([weights]) and not isinstance(mean, float):
        return sum(terms) == 0
    return abs(sum(terms)) <= MEAN_RTOL * sum(map(abs, terms))
