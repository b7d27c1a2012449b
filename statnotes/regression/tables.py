"""Conversion and validation of the table from which a regression reads its variables."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas

from statnotes.core.data import check_same_index
from statnotes.core.validation import convert_to_floats

# The type for each kind of NumPy dtype. Short integers would overflow in a product.
COLUMN_TYPES = frozendict(i=int, u=int, b=bool, f=float)

DIGIT_PATTERN = re.compile(r"^\W*\d")
MISSING_VALUE_MARKERS = ("", "?", ".", "-", "--", "*", "na", "n/a", "nan", "null", "missing", "#n/a")
MIN_MEASUREMENT_COUNT = 10  # Fewer distinct whole numbers may be the labels of a factor, as in 0, 1, "2+".


def is_table(value: Any) -> bool:
    return hasattr(value, "keys") or hasattr(value, "to_pandas")


def read_table(table: Any) -> pandas.DataFrame:
    """Return a DataFrame, from a DataFrame, a dict of columns or one of `sn.datasets`."""
    if not is_table(table) or isinstance(table, pandas.Series):
        raise TypeError(
            "a formula needs a table (a DataFrame, a dict of columns or one of sn.datasets), "
            f"not a {type(table).__name__}"
        )
    if isinstance(table, Mapping):
        check_same_index({name: column for name, column in table.items() if hasattr(column, "iloc")})
        lengths = {name: len(column) for name, column in table.items() if np.ndim(column)}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the table's columns have different lengths: {lengths}")
        table = pandas.DataFrame(dict(table), index=None if lengths else [0])
    frame = table if isinstance(table, pandas.DataFrame) else table.to_pandas()
    if not len(frame):
        raise ValueError("the table is empty: there are no observations")
    return frame


def read_new_table(table: Any) -> pandas.DataFrame:
    """As `read_table`, but a Series whose labels are names is one row, as in `table.iloc[0]`."""
    if isinstance(table, pandas.Series) and table.index.inferred_type == "string":
        return pandas.DataFrame([table.to_dict()])
    return read_table(table)


def select_columns(frame: pandas.DataFrame, names: list[str]) -> pandas.DataFrame:
    """Return the named columns, validated, and as numbers, booleans, times, text or categories."""
    labels = frame.columns.tolist()
    columns = {}
    for name in names:
        check_unique_label(name, labels)
        columns[name] = _convert_column(frame[name], name)
    return pandas.DataFrame(columns, index=frame.index, copy=False)


def read_plain_column(frame: pandas.DataFrame, name: str) -> Any:
    """Return a column of finite numbers as floats, and None for anything that needs more validation."""
    column = frame.get(name)
    if not isinstance(column, pandas.Series) or column.dtype.kind not in "biuf":
        return None
    values = column.to_numpy(float, copy=True)
    return values if np.isfinite(values).all() else None


def convert_like(table: pandas.DataFrame, fitted: pandas.DataFrame) -> pandas.DataFrame:
    """Return a new table with the types of the `fitted` one, so that an expression keeps its meaning."""
    columns = {name: _convert_column_like(table[name], fitted[name]) for name in table}
    return pandas.DataFrame(columns, index=table.index, copy=False)


def check_numeric_text(table: pandas.DataFrame) -> None:
    """Raise ValueError for a column of text that evidently stands for measurements, and not for levels."""
    for name, column in table.items():
        if column.dtype.kind != "O" or isinstance(column.dtype, pandas.CategoricalDtype):
            continue
        distinct = column.unique()
        if not any(DIGIT_PATTERN.search(str(value)) for value in distinct):  # the usual case, found cheaply
            continue
        values = pandas.Series(distinct)
        text = values.astype(str).str.strip()
        numbers = pandas.to_numeric(text.str.replace(r"[,$%]", "", regex=True), errors="coerce")
        count = numbers.count()
        if count <= len(values) / 2:
            continue
        is_invalid = pandas.to_numeric(text, errors="coerce").isna()
        has_fractions = (numbers % 1 > 0).any()
        is_many = count >= MIN_MEASUREMENT_COUNT
        has_marker = text.str.lower().isin(MISSING_VALUE_MARKERS).any()
        advice = f"Convert it with pd.to_numeric, or write C({name}) if its values are levels"
        if is_invalid.any() and (is_many or has_fractions or has_marker):
            value = values[is_invalid].iloc[0]
            raise ValueError(
                f"the column {str(name)!r} holds numbers, but is text because of {value!r} in the row "
                f"labelled {column.index[(column == value).argmax()]}. {advice}"
            )
        if is_many and (has_fractions or count > len(column) / 2):
            raise ValueError(f"the column {name!r} holds numbers as text, such as {values[0]!r}. {advice}")


def _convert_column_like(column: pandas.Series, fitted: pandas.Series) -> Any:
    dtype = fitted.dtype
    label = f"the column {column.name!r}"
    if isinstance(dtype, pandas.CategoricalDtype):
        # A dict matches by value, whereas pandas does not match True with 1.
        codes = {level: code for code, level in enumerate(dtype.categories)}
        indices = [codes.setdefault(value, len(codes)) for value in column.tolist()]
        if dtype.ordered and len(codes) > len(dtype.categories):
            raise ValueError(f"{column.name} has a new level, of unknown rank: {list(codes)[-1]!r}")
        return pandas.Categorical.from_codes(indices, list(codes), dtype.ordered)
    if column.dtype == dtype:
        return column.array
    values = pandas.Series(column.tolist())
    if dtype.kind in "mMO":
        if values.dtype.kind in "biuf" and not pandas.api.types.is_object_dtype(dtype):
            raise TypeError(
                f"{label} holds values such as {fitted.iloc[0]!r} in the fitted table, "
                f"but {column.tolist()[0]!r} in the new one"
            )
        return (values if dtype.kind == "O" else values.astype(dtype)).array
    numbers = convert_to_floats(values.to_numpy(), f"{label}, as in the fitted table,")
    with np.errstate(invalid="ignore"):
        converted = numbers.astype(dtype)
    return converted if (converted == numbers).all() else numbers


def check_unique_label(name: str, labels: list[Any]) -> None:
    match_count = labels.count(name)
    if match_count == 1:
        return
    matches = f"{match_count} columns" if match_count else "no column"
    message = f"the table has {matches} named {name!r}; its columns are {', '.join(map(repr, labels))}"
    if not all(str(label).isidentifier() for label in labels):
        message += ". Put a name with spaces or punctuation in `backticks`"
    raise ValueError(message)


def _convert_column(column: pandas.Series, name: str) -> Any:
    if column.dtype == object:
        column = column.infer_objects()
    is_missing = np.asarray(pandas.isna(column.values))
    if is_missing.any():
        raise ValueError(
            f"the column {name!r} has {is_missing.sum()} missing value(s), the first in the row labelled "
            f"{column.index[is_missing.argmax()]}; remove or replace them first, as with table.dropna()"
        )
    if column.dtype.kind in "mM" or isinstance(column.dtype, pandas.CategoricalDtype):
        return column.array
    if column.dtype == "str":
        return column.array
    return column.to_numpy(COLUMN_TYPES.get(column.dtype.kind, object))
