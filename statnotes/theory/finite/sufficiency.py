"""Sufficiency, minimal sufficiency and Rao-Blackwellization in a finite model (chapter 3)."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import scipy

from statnotes.core.tables import Table, format_value
from statnotes.core.validation import convert_to_floats

from .exact import convert_to_native, find_simple_fraction, shorten_fraction
from .mass_table import Assessment, Cells, MassTable, is_constant_on_cells
from .masses import MassRow, is_exact
from .parameters import format_theta
from .results import Partition, Statistic, Verdict


def find_minimal_partition(table: MassTable) -> Partition:
    cells = table.find_minimal_cells()
    assessment = _assess_sufficiency(table, cells)
    return table.build_statistic(Partition, "Minimal sufficient partition", cells, cells.keys(), assessment)


def decide_sufficiency(table: MassTable, cells: Cells) -> Verdict:
    claim = "Is the statistic sufficient?"
    if table.has_ambiguous_classes:
        return table.build_verdict(claim, holds=None)
    classes = table.ratio_classes
    for t, cell in cells.items():
        first = cell[0]
        second = next((j for j in cell if classes[j] != classes[first]), None)
        if second is not None:
            return table.build_verdict(
                claim,
                holds=False,
                is_final=True,
                reason="The law of X given T changes with the parameter.",
                evidence=_tabulate_conditional_masses(table, t, cell, [first, second]),
                witness=(table.points[first], table.points[second]),
            )
    reason = "Points with the same value of T have proportional likelihoods."
    return table.build_verdict(claim, holds=True, reason=reason, caveat=table.find_sufficiency_caveat(cells))


def compute_conditional_mean(table: MassTable, estimator: Callable[[Any], Any], cells: Cells) -> Statistic:
    """E(estimator | T), where `cells` are the level sets of T. Raises ValueError unless T is sufficient."""
    if not is_constant_on_cells(table.ratio_classes, cells):
        raise ValueError(
            "statistic is not sufficient, so the conditional mean depends on the parameter and is not "
            "an estimator (chapter 3)"
        )
    values = [convert_to_native(estimator(x)) for x in table.points]
    if convert_to_floats(values, "estimator").ndim > 1:
        raise ValueError("estimator must return one number")
    fractions = {value: find_simple_fraction(value) for value in set(values)}
    values = [float(value) if fractions[value] is None else fractions[value] for value in values]
    means = []
    for cell in cells.values():
        # By sufficiency, any parameter value under which the cell can occur gives the same answer.
        row = max(table.rows, key=lambda row: row.log_masses[cell[0]])
        conditional = _compute_conditional_masses(row, cell)
        means.append(sum(values[j] * mass for j, mass in zip(cell, conditional, strict=True)))
    assessment = _assess_sufficiency(table, cells)
    return table.build_statistic(Statistic, "E(estimator | T = t)", cells, means, assessment)


def _assess_sufficiency(table: MassTable, cells: Cells) -> Assessment:
    is_decided = not table.has_ambiguous_classes
    return table.assess_verdict(is_decided=is_decided, caveat=table.find_sufficiency_caveat(cells))


def _tabulate_conditional_masses(table: MassTable, t: Any, cell: list[int], indices: list[int]) -> Table:
    """P(X = x | T = t) for the points at `indices`, under each listed value at which T = t can occur."""
    header = [f"P(X = {format_value(table.points[j])} | T = {format_value(t)})" for j in indices]
    rows = []
    for theta, row in zip(table.thetas, table.rows, strict=True):
        if row.log_masses[cell].max() > -np.inf:
            conditional = _compute_conditional_masses(row, cell)
            masses = [shorten_fraction(conditional[cell.index(j)]) for j in indices]
            rows.append([format_theta(theta), *masses])
    return Table(["", *header], rows)


def _compute_conditional_masses(row: MassRow, cell: list[int]) -> list[Any]:
    """P(X = x | X is in `cell`) for each x of the cell: exact if the weights are."""
    if is_exact([row.weights]):
        total = row.weights[cell].sum()
        return [Fraction(weight, total) for weight in row.weights[cell]]
    return scipy.special.softmax(row.log_masses[cell]).tolist()
