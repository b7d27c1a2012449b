"""A variable of a formula (a response, an offset, or one factor of a term), for the fit and for new rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import pandas
lazy from formulaic import FactorValues
lazy from formulaic.transforms import C
lazy from formulaic.utils.cast import as_columns

from statnotes.core.arrays import Array
from statnotes.core.validation import convert_to_floats
from statnotes.evaluation.row_dependence import DependenceKind, RowDependence

from .expression import DeclaredFactor, Expression, State, resolve_expression
from .spelling import find_hints
from .syntax import VariableSource
from .tables import check_numeric_text, convert_like, read_plain_column, select_columns

MAX_REPEATED_ROW_COUNT = 10**7  # for the sample statistics of a weighted table
MAX_LISTED_LEVELS = 8  # in one message


class _Result(NamedTuple):
    """The value of an expression, and what formulaic needs to name and encode its columns."""

    values: Any  # a pandas.Categorical, or floats (n, k)
    factor: DeclaredFactor | None = None  # without its data
    keys: tuple[Any, ...] | None = None  # the labels of the columns of a matrix
    metadata: Any = None


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression, with the statistics and the levels of the fitted table.

    Its values are floats (n, k); those of a factor are indices into `levels`. A row of weight 0 may have NaN.
    """

    expression: Expression
    state: State
    table: Any  # the columns that it reads, in the rows of positive weight; None for a plain numeric column
    levels: list[Any] | None
    template: _Result  # without its values
    values: Array

    @property
    def text(self) -> str:
        return self.expression.text

    @cached_property
    def dependence(self) -> RowDependence:
        def evaluate_rows(rows: Array) -> Array:
            return self._compute_values(_select_rows(self.table, rows))

        return RowDependence(evaluate_rows, len(self.table))

    def evaluate_new_rows(self, frame: pandas.DataFrame) -> Array:
        """Return the values for a new table, or raise ValueError if they would have another meaning."""
        table = select_columns(frame, list(dict.fromkeys(self.expression.columns.values())))
        if self.table is None:
            return convert_to_floats(table[self.text], f"the column {self.text!r}")[:, None]
        table = convert_like(table, self.table)
        if not self.expression.is_column and not self.dependence.is_row_wise:
            is_fitted_table = len(table) == len(self.values) and table.equals(self.table)
            if is_fitted_table and not self.expression.reads_arrays:
                return self.values
            raise ValueError(
                f"{self.text} has no value for a new table, because its value in a row depends on other "
                "rows, or on an array that is not in the table. Compute it as a column of both tables. For "
                "bins, give the edges, as in pd.cut(x, [0, 10, 20])"
            )
        result = _evaluate_expression(self.expression, table, self.state)
        values = self._encode_result(result)
        _check_defined(self.text, result, values, self.levels, frame.index, np.ones(len(frame), bool))
        return values

    def wrap_values(self, values: Array) -> Any:
        """Return finite `values` as the object that formulaic encodes."""
        _, factor, keys, metadata = self.template
        if factor is not None:
            data = pandas.Series(pandas.Categorical.from_codes(values[:, 0].astype(int), self.levels))
            return C(data, factor.contrasts, spans_intercept=factor.spans_intercept)
        if keys is None:
            return values[:, 0]
        return FactorValues(dict(zip(keys, values.T, strict=True)), metadata=metadata, kind="numerical")

    def _compute_values(self, table: pandas.DataFrame) -> Array:
        return self._encode_result(_evaluate_expression(self.expression, table, self.state))

    def _encode_result(self, result: _Result) -> Array:
        if (result.factor is None) != (self.levels is None) or result.keys != self.template.keys:
            raise ValueError(f"{self.text} has another type, or other columns, than in the fitted table")
        return _encode_values(result, self.levels)


def fit_variable(
    source: VariableSource, frame: pandas.DataFrame, context: Mapping[str, Any], weights: Array | None
) -> Variable:
    """Evaluate a variable on the fitted table, with the statistics and levels of its repeated rows."""
    expression = resolve_expression(source, frame, context)
    if source.is_column and (values := read_plain_column(frame, source.text)) is not None:
        return Variable(expression, {}, None, None, _Result(None), values[:, None])
    try:
        table = select_columns(frame, list(dict.fromkeys(expression.columns.values())))
    except ValueError as error:
        hints = "" if source.is_column else find_hints(source.text)
        raise ValueError(f"{error}.{hints}" if hints else str(error)) from None
    is_used = np.ones(len(table), bool) if weights is None else weights > 0
    variable, result = _train_variable(expression, table, is_used)
    if weights is not None and (weights != 1).any() and not source.is_column:
        # The caller's own full-length array cannot be repeated, and need not be.
        is_external = expression.reads_arrays and variable.dependence.kind == DependenceKind.POSITION
        if variable.state or not (is_external or variable.dependence.is_row_wise):
            return _train_on_repeated_rows(expression, table, weights)
    _check_defined(source.text, result, variable.values, variable.levels, frame.index, is_used)
    return variable


def fit_numeric_column(
    source: VariableSource | str, frame: pandas.DataFrame, context: Mapping[str, Any], weights: Array | None
) -> Variable:
    """As `fit_variable`, for one column of numbers. A string is a column's name, or else an expression."""
    if isinstance(source, str):
        source = VariableSource(source, is_column=source in frame or source.isidentifier())
    variable = fit_variable(source, frame, context, weights)
    if variable.levels is None and variable.values.shape[1] == 1:
        return variable
    if source.is_column and variable.levels is not None:
        column = frame[source.text]
        row = pandas.to_numeric(column.astype(object), errors="coerce").isna().argmax()
        raise TypeError(
            f"the column {source.text!r} must hold real numbers, but it is text or categorical, with "
            f"{column.iloc[row]!r} in the row labelled {column.index[row]}. Convert it with pd.to_numeric, "
            "or compare it with a level, as in I(x == 'yes')"
        )
    raise TypeError(f"{source.text} must be one column of numbers")


def fill_undefined_rows(values: Array) -> Array:
    """Replace each row that has no value, whose weight is 0, with the first row that has one."""
    if np.isfinite(values).all():
        return values
    is_defined = np.isfinite(values).all(axis=1, keepdims=True)
    return np.where(is_defined, values, values[is_defined.argmax()])


def _train_variable(
    expression: Expression, table: pandas.DataFrame, is_used: Array
) -> tuple[Variable, _Result]:
    state: State = {}
    result = _evaluate_expression(expression, table, state, is_training=True)
    levels = None
    if result.factor is not None:
        levels = result.factor.levels
        if levels is None:
            codes = result.values.codes[is_used]
            levels = result.values.categories[np.flatnonzero(np.bincount(codes[codes >= 0]))]
        levels = list(levels)
    used_rows = table if is_used.all() else table[is_used]
    values = _encode_values(result, levels)
    return Variable(expression, state, used_rows, levels, result._replace(values=None), values), result


def _train_on_repeated_rows(expression: Expression, table: pandas.DataFrame, weights: Array) -> Variable:
    text = expression.text
    if weights.sum() > MAX_REPEATED_ROW_COUNT:
        raise ValueError(
            f"{text} uses statistics of the repeated rows, but the weights sum to more than "
            f"{MAX_REPEATED_ROW_COUNT:,}. Give its center or knots as numbers, or compute it as a column"
        )
    rows = np.repeat(np.arange(len(table)), weights.astype(int))
    is_used = np.ones(len(rows), bool)
    variable, result = _train_variable(expression, _select_rows(table, rows), is_used)
    _check_defined(text, result, variable.values, variable.levels, table.index[rows], is_used)
    values = np.full((len(table), variable.values.shape[1]), np.nan)
    values[rows] = variable.values
    if not np.allclose(values[rows], variable.values, rtol=1e-9, atol=0):
        raise ValueError(
            f"weights are counts of repeated rows, but {text} differs between the copies of a row. "
            "Compute it as a column first"
        )
    variable = replace(variable, table=table[weights > 0], values=values)
    if not weights.all() and variable.dependence.is_row_wise:
        with suppress(ValueError):  # A row of weight 0 may lie outside the knots of a spline.
            values[weights == 0] = variable._compute_values(table[weights == 0])
    return variable


def _select_rows(table: pandas.DataFrame, rows: Array) -> pandas.DataFrame:
    return table.iloc[rows].reset_index(drop=True)


def _evaluate_expression(
    expression: Expression, table: pandas.DataFrame, state: State, *, is_training: bool = False
) -> _Result:
    try:
        value = expression.evaluate(table, state, is_training=is_training)
    except ValueError:
        check_numeric_text(table)  # the likelier cause
        raise
    result = _read_result(value, expression.text, table.index)
    is_text = is_training and result.factor is not None and not isinstance(value, DeclaredFactor)
    # An expression that merges values may read text on purpose, as in np.where(x == "?", "a", "b").
    if is_text and (expression.is_column or len(result.values.categories) >= table.nunique().max()):
        check_numeric_text(table)
    return result


def _read_result(value: Any, text: str, index: pandas.Index) -> _Result:
    """Convert the value of an expression to a factor or a matrix of floats, with a row for each label."""
    factor = None
    if isinstance(value, DeclaredFactor):
        factor = value._replace(data=None)
        value = value.data
    metadata = getattr(value, "__formulaic_metadata__", None)
    labels = value.index if isinstance(value, pandas.Series | pandas.DataFrame) else index
    if not labels.equals(index) and len(labels) == len(index) and labels.isin(index).all():
        raise ValueError(
            f"{text} has the table's row labels in another order. Make it a column of the table, or "
            "use .to_numpy() to pair the rows by position"
        )
    columns = value if isinstance(value, pandas.Series) else as_columns(value)
    if isinstance(columns, dict):
        if factor is not None:
            raise ValueError(f"{text} must be applied to one column")
        arrays = [_convert_to_series(column, text, len(index)).to_numpy(float) for column in columns.values()]
        return _Result(np.column_stack(arrays), None, tuple(columns), metadata)
    series = _convert_to_series(getattr(columns, "__wrapped__", columns), text, len(index))
    if factor is not None or series.dtype.kind == "O":
        return _Result(pandas.Categorical(series), factor or DeclaredFactor(None))
    if series.dtype.kind in "mM":
        raise TypeError(
            f"{text!r} holds times: convert it to a number, as in I((date - date.min()).dt.days), "
            "or to a factor, as in C(date.dt.month)"
        )
    if series.dtype.kind not in "biuf":
        raise TypeError(f"{text} must hold real numbers, not {series.dtype}")
    return _Result(series.to_numpy(float)[:, None])


def _convert_to_series(value: Any, text: str, row_count: int) -> pandas.Series:
    if not isinstance(value, pandas.Series):
        if callable(value):
            raise ValueError(f"{text} is a function, not a column: call it")
        value = pandas.Series(np.full(row_count, value) if np.ndim(value) == 0 else value)
    if len(value) != row_count:
        raise ValueError(f"{text} has {len(value)} values, but the table has {row_count} rows")
    return value.infer_objects() if value.dtype == object else value


def _encode_values(result: _Result, levels: list[Any] | None) -> Array:
    """Return the floats of `result`. Levels match by value, so 1, 1.0 and True are one level."""
    if levels is None:
        return result.values
    indices = {level: index for index, level in enumerate(levels)}
    # A missing value has the code -1.
    by_code = np.array([*(indices.get(level, np.nan) for level in result.values.categories), np.nan])
    return by_code[result.values.codes, None]


def _check_defined(
    text: str, result: _Result, values: Array, levels: list[Any] | None, labels: Any, is_used: Array
) -> None:
    is_undefined = is_used & ~np.isfinite(values).all(axis=1)
    if not is_undefined.any():
        return
    row = is_undefined.argmax()
    location = f"in {is_undefined.sum()} row(s), the first labelled {labels[row]}"
    if levels is None:
        raise ValueError(f"{text} is not finite {location}")
    [level] = result.values[[row]].tolist()
    if pandas.isna(level):
        hint = ". A bin excludes its lower edge, unless include_lowest=True" if "cut(" in text else ""
        raise ValueError(f"{text} has no level {location}. Give each row a level, or remove those rows{hint}")
    listed = ", ".join(map(repr, levels[:MAX_LISTED_LEVELS])) + ", ..." * (len(levels) > MAX_LISTED_LEVELS)
    raise ValueError(
        f"{text} has a new level, for which there is no coefficient, {location}: {level!r}. "
        f"Its levels are {listed}"
    )
