"""A user's data, as named columns with a row per observation, and the functions that read them."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import pandas

from .arrays import Array
from .validation import convert_to_floats

MAX_REPEATED_ROWS = 20_000_000  # after weights are expanded into repeated rows
OUTLIER_FRACTION_RANGE = (0.15, 0.45)  # of the rows of an extreme replicate


@dataclass(frozen=True)
class Data:
    """Every column is (replicates, n, ...), or (1, n, ...) if the replicates share it; so are `weights`."""

    names: tuple[str, ...]
    columns: tuple[Array, ...]
    weights: Array | None = None  # frequency weights: how many observations each row represents
    column_labels: tuple[tuple[str, ...], ...] = ()  # the column names of each argument that was a DataFrame
    index: Any = None  # the row labels, if the data came from pandas

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.columns[0].shape[1]

    @property
    def observation_count(self) -> Any:
        """The total weight of the rows."""
        return self.n if self.weights is None else round(self.weights[0].sum())

    @property
    def replicate_count(self) -> int:
        return max(len(array) for array in (*self.columns, self.weights) if array is not None)

    def get_columns(self, replicate_indices: Array | int = 0) -> list[Array]:
        """The columns of these replicates. A shared column, or a single replicate, has no replicate axis."""
        return [take_replicates(column, replicate_indices) for column in self.columns]

    def get_column(self, name: str) -> Array:
        """The data argument with this name, which every replicate must share."""
        if name not in self.names:
            raise ValueError(
                f"there is no column {name!r} among the data arguments ({', '.join(self.names)}); "
                f"pass its values, as in table[{name!r}]"
            )
        column = self.columns[self.names.index(name)]
        if (column != column[0]).any():
            raise ValueError(f"the column {name!r} must be the same in every replicate")
        return column[0]

    def select_replicate(self, replicate: int) -> Data:
        """One replicate, with its weights."""
        columns = tuple(column[None] for column in self.get_columns(replicate))
        weights = None if self.weights is None else take_replicates(self.weights, replicate)[None]
        return replace(self, columns=columns, weights=weights)

    def select_rows(self, rows: Array | slice) -> Data:
        """These rows of every replicate."""
        columns = tuple(column[:, rows] for column in self.columns)
        weights = None if self.weights is None else self.weights[:, rows]
        return replace(self, columns=columns, weights=weights)

    def draw_subsample(self, n: int) -> Data:
        """n observations drawn with replacement and a fixed seed. The result has no weights."""
        rng = np.random.default_rng(0)
        if self.weights is None:
            rows = rng.integers(self.n, size=n)
        else:
            rows = rng.choice(self.n, n, p=self.weights.sum(axis=0) / self.weights.sum())
        return replace(self, weights=None).select_rows(np.sort(rows))

    def build_extreme_replicates(self, count: int) -> Data:
        """`count` replicates: half unchanged, and half with some rows replaced by the batch's extremes."""
        arrays = (*self.columns, self.weights)
        first_varying = next(array for array in arrays if array is not None and len(array) > 1)
        sort_key = first_varying.reshape(self.replicate_count, self.n, -1)[..., 0]
        lowest = sort_key.argmin(axis=0)
        highest = sort_key.argmax(axis=0)

        # Row i of new replicate b is row i of the replicate sources[b, i].
        evenly_spaced = np.linspace(0, self.replicate_count - 1, count).astype(int)
        sources = evenly_spaced[:, None].repeat(self.n, axis=1)
        rng = np.random.default_rng(0)
        for k, fraction in enumerate(np.linspace(*OUTLIER_FRACTION_RANGE, count // 2)):
            is_outlier = rng.permutation(self.n) / self.n < fraction
            other_sources = lowest if k % 2 else sources[2 * k]
            sources[2 * k] = np.where(is_outlier, highest, other_sources)

        def gather_rows(array: Array) -> Array:
            return array if len(array) == 1 else array[sources, np.arange(self.n)]

        weights = None if self.weights is None else gather_rows(self.weights)
        return replace(self, columns=tuple(map(gather_rows, self.columns)), weights=weights)

    def expand_weights(self, replicate: int = 0) -> Data:
        """One replicate without weights, in which each row is repeated according to its weight."""
        columns = tuple(column[None] for column in self.get_columns(replicate))
        unweighted = Data(self.names, columns, column_labels=self.column_labels)
        if self.weights is None:
            return unweighted
        if self.observation_count > MAX_REPEATED_ROWS:
            raise ValueError(
                f"this needs one row for each count, so weights may total at most {MAX_REPEATED_ROWS:,}, "
                f"not {self.observation_count:,}"
            )
        counts = take_replicates(self.weights, replicate).astype(int)
        return unweighted.select_rows(np.repeat(np.arange(self.n), counts))

    def sum_independent_units(
        self, values: Array, replicate_indices: Array | int, cluster: Array | None = None
    ) -> Array:
        """From a vector for each row (..., n, k), a matrix G with G'G the sum of squares over units.

        An independent unit is a cluster, or else one observation.
        """
        if self.weights is not None:
            counts = take_replicates(self.weights, replicate_indices)[..., None]
            multipliers = np.sqrt(counts) if cluster is None else counts
            values = np.where(counts > 0, values, 0) * multipliers
        if cluster is None:
            return values
        order = np.argsort(cluster, kind="stable")
        cluster_starts = np.flatnonzero(np.diff(cluster[order], prepend=-1))
        return np.add.reduceat(values[..., order, :], cluster_starts, axis=-2)

    def check_finite_values(self) -> None:
        """Raise ValueError for an infinite value. The readers allow one, as a censoring interval's limit."""
        for name, column in zip(self.names, self.columns, strict=True):
            convert_to_floats(column[0] if len(column) == 1 else column, name)


def take_replicates(array: Array, replicate_indices: Array | int) -> Array:
    """Index the replicate axis, or drop it if the replicates share the array."""
    return array[replicate_indices] if len(array) > 1 else array[0]


def copy_read_only(array: Array) -> Array:
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy


def get_data_arguments(function: Callable, parameters: Collection[str]) -> list[str]:
    """The names of the positional arguments of `function` that are not among its `parameters`."""
    return [
        argument.name
        for argument in inspect.signature(function).parameters.values()
        if argument.name not in parameters and argument.kind <= argument.POSITIONAL_OR_KEYWORD
    ]


def assign_data_names(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """Pair `values` with `names`. A value beyond the last name is called `data[i]`."""
    return {names[i] if i < len(names) else f"data[{i}]": value for i, value in enumerate(values)}


def read_sample(named_data: Mapping[str, Any], weights: Any = None) -> Data:
    """One sample, as a read-only copy. A scalar applies to every observation."""
    nonscalar = {name: value for name, value in named_data.items() if not _is_scalar(value)}
    row_data = nonscalar or dict(named_data)
    aligned = row_data if weights is None or _is_scalar(weights) else row_data | {"weights": weights}
    arrays = dict(zip(aligned, convert_to_rows(aligned, allow_infinite=True), strict=True))
    n = len(next(iter(arrays.values())))
    columns = [
        arrays[name] if name in row_data else np.full(n, convert_to_floats(value, name, allow_infinite=True))
        for name, value in named_data.items()
    ]
    return Data(
        names=tuple(named_data),
        columns=tuple(copy_read_only(column[None]) for column in columns),
        weights=None if weights is None else _read_weights(weights, n),
        column_labels=tuple(tuple(value.columns) for value in named_data.values() if _has_labels(value)),
        index=get_pandas_index(*named_data.values()),
    )


def read_replicates(named_data: Mapping[str, Any]) -> Data:
    """Many samples, with the replicates along the leading axis. A scalar applies to every observation."""
    check_same_index(named_data)
    arrays = {name: convert_to_floats(value, name, allow_infinite=True) for name, value in named_data.items()}
    nonscalar = [array for array in arrays.values() if array.ndim]
    if not _has_replicate_shapes(nonscalar):
        shapes = ", ".join(f"{name} is {array.shape}" for name, array in arrays.items())
        raise ValueError(
            "fit_many needs arrays of shape (replicates, n, ...), or (1, n, ...) if shared, "
            f"as in X[None]; but {shapes}"
        )
    n = nonscalar[0].shape[1]
    columns = [array if array.ndim else np.full((1, n), array) for array in arrays.values()]
    return Data(tuple(named_data), tuple(map(copy_read_only, columns)))


def read_clusters(cluster: Any, n: int, index: Any) -> Array:
    """Cluster labels of any type, as the codes 0, 1, ... `index` is the data's pandas index, or None."""
    if isinstance(cluster, str):
        raise ValueError(f"this fit has no named columns; pass the labels, as in cluster=table[{cluster!r}]")
    if np.shape(cluster) != (n,):
        raise ValueError(
            f"cluster needs one label for each of the {n} rows, not the shape {np.shape(cluster)}"
        )
    if index is not None:
        check_same_index({"data": pandas.Series(0, index), "cluster": cluster})
    codes, _ = pandas.factorize(pandas.Series(cluster))
    if (codes < 0).any():
        raise ValueError(f"cluster has a missing label at position {codes.argmin()}")
    return codes


def convert_to_rows(named_data: Mapping[str, Any], allow_infinite: bool = False) -> list[Array]:
    """Float arrays that have one row per observation, the same observations in the same order."""
    check_same_index(named_data)
    arrays = {
        name: np.atleast_1d(convert_to_floats(value, name, allow_infinite))
        for name, value in named_data.items()
    }
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"the data must have one row per observation, but their lengths differ: {lengths}")
    for name, array in arrays.items():
        if array.size == 0:
            raise ValueError(f"{name} is empty: there are no observations")
    return list(arrays.values())


def get_pandas_index(*values: Any) -> Any:
    """The index of the first pandas object, or None."""
    return next((value.index for value in values if _is_pandas(value)), None)


def check_same_index(named_data: Mapping[str, Any]) -> None:
    """Raise ValueError if pandas objects would be paired differently by label and by position."""
    labeled = {name: value for name, value in named_data.items() if _is_pandas(value)}
    if not labeled:
        return
    if _has_permuted_names(labeled):
        raise ValueError(
            f"the columns must come in the order {', '.join(named_data)}, but their names say otherwise. "
            "If this order is intended, pass them with .to_numpy()"
        )
    (first_name, first), *others = labeled.items()
    for name, value in others:
        if len(value.index) == len(first.index) and not value.index.equals(first.index):
            raise ValueError(
                f"{first_name} and {name} have different pandas indexes. To pair rows by label, pass "
                f"{name}.loc[{first_name}.index]; to pair them by position, pass {name}.to_numpy()"
            )


def _read_weights(weights: Any, n: int) -> Array:
    """Frequency weights (1, n)."""
    counts = convert_to_floats(weights, "weights")
    if counts.ndim and counts.shape not in ((n,), (n, 1)):
        raise ValueError(f"weights needs one count for each of the {n} rows, not the shape {counts.shape}")
    counts = np.broadcast_to(counts.ravel(), n)
    is_invalid = (counts < 0) | (counts != np.round(counts))
    if is_invalid.any():
        row = is_invalid.argmax()
        raise ValueError(
            "weights are counts of repeated rows, so they must be whole numbers of at least 0, "
            f"but weights[{row}] is {counts[row]:g}"
        )
    if not counts.any():
        raise ValueError("weights are all 0: there are no observations")
    return copy_read_only(counts[None])


def _has_replicate_shapes(arrays: list[Array]) -> bool:
    """Whether the arrays are all (replicates, n, ...) or (1, n, ...), and there is at least one."""
    if any(array.ndim < 2 or array.size == 0 for array in arrays):
        return False
    row_counts = {array.shape[1] for array in arrays}
    replicate_counts = {len(array) for array in arrays} - {1}
    return len(row_counts) == 1 and len(replicate_counts) <= 1


def _has_permuted_names(labeled: Mapping[str, Any]) -> bool:
    """Whether Series are named after each other's arguments, as if `df.x` is passed as y and `df.y` as x."""
    mismatched = {
        name: value.name for name, value in labeled.items() if value.ndim == 1 and value.name != name
    }
    return any(label in mismatched and mismatched[label] in mismatched for label in mismatched.values())


def _has_labels(value: Any) -> bool:
    """Whether `value` is a DataFrame with unique strings as column names."""
    if not (_is_pandas(value) and value.ndim == 2):
        return False
    return value.columns.is_unique and value.columns.inferred_type == "string"


def _is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")  # isinstance would import pandas.


def _is_scalar(value: Any) -> bool:
    return np.isscalar(value) or getattr(value, "ndim", None) == 0
