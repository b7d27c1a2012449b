"""Convert an experiment's return values to arrays of replicates, and concatenate them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.results import Interval
from statnotes.core.status import OK

from .replicates import find_nan_replicates

type Record = dict[str, Any]  # The fields of a `Simulation`, for some of the replicates.
type Outcome = dict[Any, Record]  # A record for each key of the experiment's dict, or one under None.


def read_outcome(return_value: Any, size: int | None) -> Outcome:
    """The records of `size` replicates; `size` is None for one replicate with no leading axis."""
    is_keyed = isinstance(return_value, Mapping) and return_value
    results = return_value if is_keyed else {None: return_value}
    return {key: _build_record(result, size) for key, result in results.items()}


def concatenate_outcomes(outcomes: list[Outcome]) -> Outcome:
    layouts = {
        frozenset((key, record["values"].shape[1:], *record) for key, record in outcome.items())
        for outcome in outcomes
    }
    if len(layouts) > 1:
        raise ValueError("experiment must return the same keys, shapes and kind of result every time")
    return {key: _concatenate_records([outcome[key] for outcome in outcomes]) for key in outcomes[0]}


def _build_record(result: Any, size: int | None) -> Record:
    """Copies of the arrays that a `Simulation` needs, so that the data behind the result can be freed."""
    names: tuple[str, ...] = ()
    result_status = getattr(result, "status", OK)
    if isinstance(result, Interval):
        fields = {"values": np.stack([result.low, result.high], axis=-1), "limits": result.limits}
        names = ("low", "high")
    elif hasattr(result, "pvalue"):  # SciPy's test results qualify too.
        fields = {"values": result.statistic, "pvalue": result.pvalue}
    elif hasattr(result, "estimate"):
        fields = {"values": result.estimate, "se": getattr(result, "se", np.nan * result.estimate)}
        names = tuple(getattr(result, "names", ()))
    else:
        fields = {"values": np.stack(result, axis=-1) if isinstance(result, tuple) else result}
        result_status = OK
    record: Record = {field: _copy_replicates(value, size) for field, value in fields.items()}

    values = record["values"].reshape(size or 1, -1)
    status = np.empty(len(values), dtype=object)
    status[:] = result_status
    if not np.isfinite(values).all() or "pvalue" in record:
        has_nan = find_nan_replicates(record.get("pvalue", values))
        status[(status == OK) & has_nan] = "NaN"
        if "limits" not in record:  # A one-sided interval is not a failure.
            status[(status == OK) & np.isinf(values).any(axis=1)] = "infinite"
    return record | {"status": status, "names": names if len(names) == values.shape[1] else ()}


def _copy_replicates(value: Any, size: int | None) -> Array:
    """A float or boolean copy of `value`, with the replicates on its first axis."""
    array = np.array(np.ma.filled(value.astype(float), np.nan) if np.ma.isMaskedArray(value) else value)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise TypeError(f"experiment must return real numbers, a result or a dict of them, not {value!r:.60}")
    if size is not None and array.shape[:1] != (size,):
        raise ValueError(
            f"experiment(rng, size) must return its {size} replicates on the leading axis, not shape "
            f"{array.shape}; to make one replicate at a time, take rng alone"
        )
    if array.dtype != bool:
        array = array.astype(float, copy=False)
    return array[None] if size is None else array


def _concatenate_records(records: list[Record]) -> Record:
    combined = {}
    for field in records[0]:
        parts = [record[field] for record in records]
        if field == "names":
            combined[field] = parts[0]
        elif field == "limits":
            combined[field] = np.concatenate(_pad_limits(parts))
        else:
            combined[field] = np.concatenate(parts)
    return combined


def _pad_limits(parts: list[Array]) -> list[Array]:
    """Pad the limits of confidence sets with NaN, to a common number of pieces."""
    max_piece_count = max(part.shape[1] for part in parts)
    return [
        np.pad(part, [(0, 0), (0, max_piece_count - part.shape[1]), (0, 0)], constant_values=np.nan)
        for part in parts
    ]
