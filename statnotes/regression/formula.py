"""The design matrix of a formula's right side. formulaic names and encodes the evaluated variables."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas

from statnotes.core.arrays import Array

from .design import MAX_COEFFICIENTS, DesignMatrix
from .spelling import translate_errors
from .syntax import parse_right_side
from .tables import read_new_table
from .variable import Variable, fill_undefined_rows, fit_numeric_column, fit_variable

OFFSET_PREFIX = "offset("


@dataclass(frozen=True)
class FormulaDesign:
    """The right side of a formula, with the factor levels and the transformations of the fitted table."""

    spec: Any  # a formulaic.ModelSpec; `dataclass` would evaluate that annotation, and import formulaic
    variables: tuple[Variable, ...]
    is_labeled = True

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self.spec.column_names if not name.startswith(OFFSET_PREFIX))

    def build_matrix(self, covariates: Any) -> DesignMatrix:
        frame = read_new_table(covariates)
        context = {
            variable.text: variable.wrap_values(variable.evaluate_new_rows(frame))
            for variable in self.variables
        }
        rows = pandas.DataFrame(index=range(len(frame)))
        return self._separate_offset(self.spec.get_model_matrix(rows, context=context), frame.index)

    def _separate_offset(self, model_matrix: Any, row_labels: pandas.Index) -> DesignMatrix:
        X = np.asarray(model_matrix, dtype=float)
        names = self.spec.column_names
        if not np.isfinite(X).all():
            row, column = np.argwhere(~np.isfinite(X))[0]
            raise ValueError(f"{names[column]} overflows in the row labelled {row_labels[row]}")
        is_offset = np.array([name.startswith(OFFSET_PREFIX) for name in names], dtype=bool)
        if not is_offset.any():
            return DesignMatrix(self, X)
        return DesignMatrix(self, X[:, ~is_offset], X[:, is_offset].sum(axis=1))


def build_formula_matrix(
    right_side: str,
    frame: pandas.DataFrame,
    context: Mapping[str, Any],
    weights: Array | None = None,
    response_columns: Collection[str] = (),
) -> DesignMatrix:
    """Infer a design from a formula's right side, and evaluate it on `frame`.

    `context` holds the caller's variables. A dot in the formula omits `response_columns`.
    """
    formula, sources = parse_right_side(right_side, frame, response_columns)
    variables = {}
    for source in sources:
        fit_source = fit_numeric_column if source.text.startswith(OFFSET_PREFIX) else fit_variable
        variables[source.text] = fit_source(source, frame, context, weights)
    _check_terms(formula, variables)
    values = {
        text: variable.wrap_values(fill_undefined_rows(variable.values))
        for text, variable in variables.items()
    }
    with translate_errors(right_side):
        rows = pandas.DataFrame(index=range(len(frame)))
        model_matrix = formula.get_model_matrix(rows, context=values, na_action="ignore", output="numpy")
    design = FormulaDesign(model_matrix.model_spec, tuple(variables.values()))
    return design._separate_offset(model_matrix, frame.index)


def _check_terms(formula: Any, variables: Mapping[str, Variable]) -> None:
    """Refuse an offset in an interaction, and too many columns before they are allocated."""
    column_counts = {}  # a lower bound for each term
    for term in formula:
        factors = [variables[factor.expr] for factor in term.factors if factor.expr in variables]
        if not any(variable.text.startswith(OFFSET_PREFIX) for variable in factors):
            column_counts[term] = math.prod(
                max(len(variable.levels or variable.template.keys or ()) - 1, 1) for variable in factors
            )
        elif len(term.factors) > 1:
            raise ValueError(f"an offset has no coefficient, so it cannot be in the interaction {term}")
    if sum(column_counts.values()) > MAX_COEFFICIENTS:
        largest = max(column_counts, key=column_counts.__getitem__)
        level_counts = "".join(
            f"; {factor.expr} has {len(levels)} levels"
            for factor in largest.factors
            if factor.expr in variables and (levels := variables[factor.expr].levels)
        )
        raise ValueError(
            f"a regression may have {MAX_COEFFICIENTS} coefficients, but the formula needs at least "
            f"{sum(column_counts.values())}, with {column_counts[largest]} for {largest}{level_counts}. "
            "Merge levels or drop terms, and convert a factor that stands for numbers"
        )
