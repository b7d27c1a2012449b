"""Small real data sets that ship with the package, each with its `description`, `source` and `terms`.

`sn.datasets.catalogue()` lists them. See chapter 1.

Examples
--------
>>> sn.datasets.lung.time[:3]
array([ 306.,  455., 1010.])
>>> sn.datasets.hepatitis["111"]
28
"""

import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas

from statnotes.core.arrays import Array
from statnotes.core.tables import Result, Table, format_value
from statnotes.core.validation import convert_to_floats

_DATA_DIRECTORY = Path(__file__).with_name("data")
_MAX_DISPLAY_ROWS = 15
_PREVIEW_ROW_COUNT = 5  # shown of a longer data set
_DISPLAY_DIGITS = 8
_NOTE_WIDTH = 90


@dataclass(frozen=True, repr=False, eq=False)
class Dataset(Result):
    """Read-only columns of floats or text, as `data.speed` or `data["speed"]`. See chapter 1.

    `dict(data)` gives the columns by name, and `data.to_pandas()` a DataFrame.

    Attributes
    ----------
    name : str
        Its name in `sn.datasets`.
    description, source, terms : str
        What was measured, where it was published, and the terms of use.
    columns : dict of str to ndarray
        The columns, each with one row for each observation.

    Examples
    --------
    >>> list(sn.datasets.cars.columns), len(sn.datasets.cars)
    (['speed', 'distance'], 50)
    """

    name: str
    description: str
    source: str
    terms: str
    columns: dict[str, Array]

    def __getattr__(self, name: str) -> Array:
        columns = vars(self).get("columns", {})  # The attribute is not yet set during unpickling.
        if name not in columns:
            raise AttributeError(f"there is no column {name!r}; the columns are {', '.join(columns)}")
        return columns[name]

    def __getitem__(self, name: str) -> Array:
        if name not in self.columns:
            raise KeyError(f"there is no column {name!r}; the columns are {', '.join(self.columns)}")
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.columns]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def keys(self) -> list[str]:
        return list(self.columns)

    def to_pandas(self) -> Any:
        """The data as a DataFrame. See chapter 24.

        Returns
        -------
        pandas.DataFrame
            Every row of the one-dimensional columns. A design matrix is omitted.

        Examples
        --------
        >>> sn.datasets.cars.to_pandas().shape
        (50, 2)
        """
        return pandas.DataFrame(self._get_1d_columns())

    def build_table(self) -> Table:
        """The rows, or the first five of a long data set."""
        columns = self._get_1d_columns()
        rows = [
            [format_value(value, _DISPLAY_DIGITS) for value in row]
            for row in zip(*columns.values(), strict=True)
        ]
        if len(rows) > _MAX_DISPLAY_ROWS:
            rows[_PREVIEW_ROW_COUNT:] = [["..."] * len(columns)]
        return Table(list(columns), rows, f"{self.name}: {len(self)} rows", _format_notes(self))

    def _get_1d_columns(self) -> dict[str, Array]:
        return {name: column for name, column in self.columns.items() if column.ndim == 1}


class Counts(dict[str, int]):
    """A dict from capture history to count: "110" means on lists 1 and 2 but not 3. See chapter 19.

    Attributes
    ----------
    name : str
        Its name in `sn.datasets`.
    description, source, terms : str
        Who was counted on which lists, where it was published, and the terms of use.

    Examples
    --------
    >>> sum(sn.datasets.casale.values())
    2069
    """

    def __init__(self, name: str, description: str, source: str, terms: str, counts: dict[str, int]) -> None:
        super().__init__(counts)
        self.name = name
        self.description = description
        self.source = source
        self.terms = terms

    def build_table(self) -> Table:
        """One row for each history."""
        title = f"{self.name}: {sum(self.values())} people on at least one list"
        return Table(["history", "count"], list(self.items()), title, _format_notes(self))

    def __repr__(self) -> str:
        return repr(self.build_table())

    def _repr_html_(self) -> str:
        return self.build_table()._repr_html_()


def catalogue() -> Table:
    """Every data set, with its columns.

    Returns
    -------
    Table
        One row for each data set, grouped by topic.

    Examples
    --------
    >>> dict(sn.datasets.catalogue().rows)["lung"]
    'time, event'
    """
    rows = [
        [name, ", ".join(entry["columns"]) if "columns" in entry else "counts by history"]
        for name, entry in _load_entries().items()
    ]
    return Table(["data set", "holds"], rows)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"there is no data set {name!r}")
    entries = _load_entries()
    if name not in entries:
        raise AttributeError(f"there is no data set {name!r}; the data sets are {', '.join(entries)}")
    # Each access builds a new object, so that a change to one cannot affect the next.
    entry = entries[name]
    if "counts" in entry:
        return Counts(name, **entry)
    columns = {label: _build_column(values, label) for label, values in entry["columns"].items()}
    return Dataset(name, entry["description"], entry["source"], entry["terms"], columns)


def __dir__() -> list[str]:
    return [*_load_entries(), "Counts", "Dataset", "catalogue"]


@cache
def _load_entries() -> dict[str, Any]:
    """The TOML table of each data set. The files are parsed as one, so that a duplicate name is an error."""
    paths = sorted(_DATA_DIRECTORY.glob("*.toml"))
    return tomllib.loads("\n".join(path.read_text() for path in paths))


def _build_column(values: list, label: str) -> Array:
    column = np.array(values) if isinstance(values[0], str) else convert_to_floats(values, label)
    column.flags.writeable = False
    return column


def _format_notes(data: Dataset | Counts) -> list[str]:
    notes = (data.description, f"Source: {data.source} {data.terms}")
    return [textwrap.fill(note, _NOTE_WIDTH) for note in notes]
