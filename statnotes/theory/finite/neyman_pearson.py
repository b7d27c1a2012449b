"""The most powerful test of one simple hypothesis against another, in a finite model (chapter 11)."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.tables import format_value

from .exact import group_indices, merge_close_values
from .mass_table import estimate_log_rounding
from .masses import Masses, is_exact
from .parameters import Theta, format_theta
from .results import MostPowerful, Statistic

TIE_RTOL = 1e-11  # Floating-point likelihood ratios this close are tied.


def find_most_powerful_test(
    space: Sequence[Any], masses: Masses, null: Theta, alternative: Theta, alpha: Fraction
) -> MostPowerful:
    rows = [masses.compute_row(null), masses.compute_row(alternative)]
    f0, f1 = (_normalize_exact_weights(row.weights) for row in rows)
    logs = np.array([row.log_masses for row in rows])
    has_no_mass = np.isneginf(logs).all(axis=0)
    # If masses underflow, then two zeros say nothing about the likelihood ratio.
    undecided = set(np.flatnonzero(has_no_mass).tolist()) if any(row.has_underflow for row in rows) else set()
    is_exact_ratio = is_exact(row.weights for row in rows)
    if is_exact_ratio:
        ratios = [_compute_likelihood_ratio(a, b) for a, b in zip(f0, f1, strict=True)]
    else:  # Logarithms have the same order, and do not overflow.
        log_ratios = logs[1] - np.where(has_no_mass, 0, logs[0])
        ratios = merge_close_values(log_ratios.tolist(), rtol=0, atol=TIE_RTOL + estimate_log_rounding(logs))
    zero_ratio = 0 if is_exact_ratio else -math.inf

    # Reject in order of decreasing ratio, until the next group of ties would exceed the level.
    indices_by_ratio = group_indices(ratios)
    rejected: list[int] = []
    rejected_size = Fraction(0)
    for threshold in sorted(indices_by_ratio, reverse=True):
        tied = indices_by_ratio[threshold]
        tied_size = f0[tied].sum()
        if rejected_size + tied_size > alpha or threshold == zero_ratio:
            break
        rejected += tied
        rejected_size += tied_size
    tied = [j for j in tied if j not in undecided]
    accepted = set(range(len(space))) - {*rejected, *tied, *undecided}
    gamma = (alpha - rejected_size) / tied_size if threshold != zero_ratio else Fraction(0)
    size, power = (float(f[rejected].sum() + gamma * f[tied].sum()) for f in (f0, f1))

    with np.errstate(over="ignore"):
        k = _convert_to_float(threshold if is_exact_ratio else np.exp(threshold))
    regions = [(">", rejected, 1.0), ("=", tied, float(gamma)), ("<", accepted, 0.0)]
    regions = [(relation, indices, phi) for relation, indices, phi in regions if indices]
    test = Statistic(
        title=f"Most powerful test of {format_theta(null)} against {format_theta(alternative)}",
        labels=tuple(f"{relation} {format_value(k)}" for relation, _, _ in regions),
        cells=tuple(tuple(space[j] for j in sorted(indices)) for _, indices, _ in regions),
        values=tuple(phi for _, _, phi in regions),
    )
    notes = [
        f"Size {format_value(size)}, power {format_value(power)}.",
        f"Never rejecting at the threshold: size {format_value(float(rejected_size))}, "
        f"power {format_value(float(f1[rejected].sum()))}.",
    ]
    if undecided:
        notes.append(f"Undecided at {len(undecided)} point(s), where both masses underflow.")
    return MostPowerful(
        test,
        threshold=k,
        randomisation=float(gamma),
        size=size,
        power=power,
        notes=tuple(notes),
        undecided=frozenset(space[j] for j in undecided),
    )


def _normalize_exact_weights(weights: Array) -> Array:
    fractions = np.array([Fraction(weight) for weight in weights.tolist()])
    return fractions / fractions.sum()


def _compute_likelihood_ratio(null_mass: Fraction, alternative_mass: Fraction) -> Any:
    if null_mass:
        return alternative_mass / null_mass
    return math.inf if alternative_mass else 0


def _convert_to_float(ratio: Any) -> float:
    """float(ratio), or inf where that would overflow."""
    return float(ratio) if ratio < 1e308 else math.inf
