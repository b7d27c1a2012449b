"""Rounded tables in text and HTML, and the base class of the results that display as one."""

import io
import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from numbers import Real
from typing import Any

import numpy as np
lazy import cloudpickle
lazy import pandas

MAX_DISPLAY_ROWS = 40
TRAILING_ROW_COUNT = 5  # rows shown after the ellipsis of a longer table
DEFAULT_DIGITS = 4
MAX_DIGITS = 15
ERROR_DIGITS = 2  # significant digits of a Monte Carlo error
UNCERTAIN_DIGITS = 2  # shown beyond those that the uncertainty leaves certain
SCIENTIFIC_THRESHOLD = 1e12  # A smaller number shows its integer part in full.
ZERO_RTOL = 1e-6  # A value below this fraction of its uncertainty is shown as 0.


def format_value(value: Any, digits: int = DEFAULT_DIGITS) -> str:
    """A value as a table shows it: a float has `digits` significant digits, or its whole integer part."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, list | tuple | np.ndarray):
        items = ", ".join(format_value(item, digits) for item in value)
        return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    if not isinstance(value, float | np.floating):
        return str(value)
    if 10 ** (digits - 1) <= math.fabs(value) < SCIENTIFIC_THRESHOLD:
        return f"{value:.0f}"
    return f"{value:z.{digits}g}"


class Rounded(str):
    """The text of a number, which keeps the unrounded `value` for `Table.to_pandas`."""

    value: float


def format_with_uncertainty(value: float, scale: float) -> Rounded:
    """`value` with enough digits to resolve the uncertainty `scale`: 1e9 + 0.27 keeps its 0.27."""
    if not (math.isfinite(value) and math.isfinite(scale) and scale > 0):
        text = Rounded(format_value(value))
    elif abs(value) < ZERO_RTOL * scale:
        text = Rounded("0")
    else:
        digits = UNCERTAIN_DIGITS + math.ceil(math.log10(abs(value) / scale))
        text = Rounded(format_value(value, min(MAX_DIGITS, max(DEFAULT_DIGITS, digits))))
    text.value = value
    return text


def format_error(error: float) -> Rounded:
    """A Monte Carlo error as text that keeps its full value for `Table.to_pandas`."""
    text = Rounded(format_value(error, ERROR_DIGITS))
    text.value = float(error)
    return text


@dataclass(frozen=True, repr=False)
class Table:
    """Rows of numbers under a header, rounded for display only. See chapter 1.

    Parameters
    ----------
    header : sequence of str
        The heading of each column.
    rows : sequence of sequences
        The cells, one in each row for each heading.
    title : str, optional
        A line above the table.
    notes : sequence of str, optional
        Lines below the table. Empty ones are omitted.

    Examples
    --------
    >>> sn.Table(["n", "variance"], [[10, 1 / 3], [100, 1 / 30]])
    n    variance
    10     0.3333
    100   0.03333
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", [list(row) for row in self.rows])
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"every row needs {len(self.header)} entries, one for each heading")

    def to_pandas(self) -> Any:
        """Every row, unrounded, as a DataFrame. See chapter 24.

        A result's own `to_pandas()` converts the table that shows it.

        Returns
        -------
        pandas.DataFrame
            A first column with no heading becomes the index. In a column of numbers, a fraction becomes
            a float and an empty cell NaN.

        Examples
        --------
        >>> sn.Table(["n", "variance"], [[10, 1 / 3]]).to_pandas()
            n  variance
        0  10  0.333333
        """
        columns = [_convert_column([row[index] for row in self.rows]) for index in range(len(self.header))]
        frame = pandas.DataFrame(list(zip(*columns, strict=True)), columns=list(self.header))
        return frame.set_index("").rename_axis(None) if self.header[0] == "" else frame

    def _format_cells(self) -> list[list[str]]:
        """The text of the header and of the displayed rows."""
        rows = list(self.rows)
        if len(rows) > MAX_DISPLAY_ROWS:
            leading_count = MAX_DISPLAY_ROWS - TRAILING_ROW_COUNT - 1
            rows[leading_count:-TRAILING_ROW_COUNT] = [["..."] * len(self.header)]
        return [[format_value(cell) for cell in row] for row in [self.header, *rows]]

    def __repr__(self) -> str:
        cells = self._format_cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = []
        for label, *values in cells:
            aligned = [value.rjust(width) for value, width in zip(values, widths[1:], strict=True)]
            lines.append("  ".join([label.ljust(widths[0]), *aligned]).rstrip())
        return "\n".join(line for line in [self.title, *lines, *self.notes] if line)

    def _repr_html_(self) -> str:
        header, *rows = [[escape(cell) for cell in row] for row in self._format_cells()]
        head = "".join(f'<th scope="col">{cell}</th>' if cell else "<td></td>" for cell in header)
        body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
        title = f"<p><strong>{escape(self.title)}</strong></p>" if self.title else ""
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes if note)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="sn-table mathjax_ignore">{title}{table}{notes}</div>'


def _convert_column(cells: list[Any]) -> list[Any]:
    """The unrounded cells of a column, in types that give a column of numbers a numeric dtype."""
    values = [cell.value if isinstance(cell, Rounded) else cell for cell in cells]
    values = [value.item() if isinstance(value, np.ndarray) and not value.ndim else value for value in values]
    nonempty = [value for value in values if not (isinstance(value, str) and not value)]
    if not nonempty or not all(isinstance(value, Real) for value in nonempty):
        return values
    if len(nonempty) == len(values) and not any(isinstance(value, Fraction) for value in values):
        return values
    return [math.nan if isinstance(value, str) else float(value) for value in values]


class Picklable:
    """An object that `pickle` can serialize even if it holds a lambda or a function from a notebook."""

    def __getstate__(self) -> bytes:
        stream = io.BytesIO()
        pickler = cloudpickle.Pickler(stream)
        # An attribute that refers back to this object, such as a bound method, would recurse without end.
        pickler.persistent_id = lambda obj: "self" if obj is self else None
        pickler.dump(vars(self))
        return stream.getvalue()

    def __setstate__(self, state: bytes) -> None:
        unpickler = pickle.Unpickler(io.BytesIO(state))
        unpickler.persistent_load = lambda key: self  # type: ignore[method-assign, assignment]
        vars(self).update(unpickler.load())


class Result(Picklable):
    """The base of every result, whose arrays it makes read-only.

    A subclass is a `@dataclass(frozen=True, repr=False, eq=False)` that defines `table`.
    """

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                view = value.view()
                view.flags.writeable = False
                object.__setattr__(self, name, view)

    def __setstate__(self, state: bytes) -> None:
        super().__setstate__(state)
        Result.__post_init__(self)

    def build_table(self) -> Table:
        """The table that shows this result."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        return self.build_table().to_pandas()

    def __repr__(self) -> str:
        return repr(self.build_table())

    def _repr_html_(self) -> str:
        return self.build_table()._repr_html_()
