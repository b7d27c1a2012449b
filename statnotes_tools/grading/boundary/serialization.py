"""JSON encoding of plain values: numbers, text, containers, arrays and tables. Decoding executes no code."""

import base64
import datetime
import hashlib
import json
import numbers
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
lazy import pandas as pd

CONTAINER_TYPES = frozendict({cls.__name__: cls for cls in (list, tuple, set, frozenset)})
COLLECTION_TYPES: frozendict[str, Any] = frozendict(CONTAINER_TYPES, dict=dict)
DATE_TYPES: frozendict[str, Any] = frozendict(datetime=datetime.datetime, date=datetime.date)
POINTER_FREE_KINDS = "biufcmMSU"  # the values of dtype.kind whose bytes are safe to load

type ItemEncoder = Callable[[Any], list[Any]]


def encode_value(value: Any, encode_object: Callable[[Any], Any]) -> Any:
    """Encode a value as a JSON scalar or as `[tag, *parts]`. `encode_object` handles what is not plain."""

    def encode_items(items: Any) -> list[Any]:
        return [encode_value(item, encode_object) for item in items]

    # `type` and not `isinstance`, because an object can override `__class__`.
    cls = type(value)
    if value is None or cls in (bool, float, str):
        return value
    if issubclass(cls, np.ndarray | np.generic):
        return _encode_array(value, encode_items)
    if issubclass(cls, str):
        return str.__str__(value)
    if issubclass(cls, Decimal):
        return ["decimal", str(value)]
    if issubclass(cls, numbers.Integral):
        return int(value) if abs(int(value)) < 2**63 else ["integer", hex(int(value))]
    if issubclass(cls, Fraction):
        return ["fraction", *encode_items([value.numerator, value.denominator])]
    if issubclass(cls, numbers.Real):
        return float(value)
    if issubclass(cls, numbers.Number):
        return ["complex", complex(value).real, complex(value).imag]
    if cls is bytes:
        return ["bytes", value.hex()]
    if cls is range:
        return ["range", *encode_items([value.start, value.stop, value.step])]
    for tag, base in DATE_TYPES.items():
        if issubclass(cls, base):
            return [tag, value.isoformat()]
    for tag, base in COLLECTION_TYPES.items():
        if issubclass(cls, base):
            contents = [tag, *encode_items(value.items() if base is dict else value)]
            # A subclass, such as a named tuple or a SciPy result, has attributes as well as contents.
            return contents if cls is base else ["subclass", contents, encode_object(value)]
    if sys.modules.get("pandas") and issubclass(cls, (pd.DataFrame, pd.Series, pd.Index)):
        return _encode_table(value, encode_items)
    return encode_object(value)


def _encode_array(value: Any, encode_items: ItemEncoder) -> list[Any]:
    if hasattr(value, "filled") and np.ma.is_masked(value):  # a masked entry compares close to any value
        value = value.astype(float).filled(np.nan)
    array = np.asarray(value)
    if array.dtype.names:
        return ["records", array.dtype.names, *encode_items(array[name] for name in array.dtype.names)]
    if array.dtype.kind not in POINTER_FREE_KINDS:
        return ["objects", array.shape, *encode_items(array.ravel().tolist())]
    tag = "scalar" if isinstance(value, np.generic) else "array"
    return [tag, array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def _encode_table(value: Any, encode_items: ItemEncoder) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        columns = [column for _, column in value.items()]
        return ["frame", *encode_items([value.index, value.columns, *columns])]
    if isinstance(value, pd.MultiIndex):
        return ["levels", *encode_items(map(value.get_level_values, range(value.nlevels)))]
    categories = None
    if isinstance(value.dtype, pd.CategoricalDtype):
        categories = value.dtype.categories, value.dtype.ordered
    has_numpy_dtype = isinstance(value.dtype, np.dtype)
    entries = value.to_numpy() if has_numpy_dtype else value.to_numpy(dtype=object, na_value=None)
    index = value.index if isinstance(value, pd.Series) else None
    return ["column", *encode_items([entries, str(value.dtype), categories, value.name, index])]


def decode_value(data: Any, decode_object: Callable[..., Any]) -> Any:
    """Invert `encode_value`. An unknown tag goes to `decode_object(tag, *parts)`."""

    def decode_items(items: list[Any]) -> list[Any]:
        return [decode_value(item, decode_object) for item in items]

    match data:
        case None | bool() | int() | float() | str():
            return data
        case [tag, *items] if tag in CONTAINER_TYPES:
            return CONTAINER_TYPES[tag](decode_items(items))
        case ["dict", *items]:
            return dict(decode_items(items))
        case ["integer", digits]:
            return int(digits, 16)
        case ["decimal", str(digits)]:
            return Decimal(digits)
        case ["fraction", *parts]:
            return Fraction(*map(int, decode_items(parts)))
        case ["range", *parts]:
            return range(*map(int, decode_items(parts)))
        case ["complex", real, imaginary]:
            return complex(real, imaginary)
        case ["bytes", digits]:
            return bytes.fromhex(digits)
        case [tag, text] if tag in DATE_TYPES:
            return DATE_TYPES[tag].fromisoformat(text)
        case ["array" | "scalar" as tag, str(dtype), shape, text] if _is_pointer_free(dtype):
            array = np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy()
            return array[()] if tag == "scalar" else array
        case ["objects", shape, *items]:
            return np.fromiter(decode_items(items), object, len(items)).reshape(shape)
        case ["records", names, *columns]:
            return np.rec.fromarrays(decode_items(columns), names=names)
        case ["frame" | "levels" | "column" as tag, *parts]:
            return _decode_table(tag, decode_items(parts))
    return decode_object(*data)


def _is_pointer_free(dtype: str) -> bool:
    return np.dtype(dtype).kind in POINTER_FREE_KINDS


def _decode_table(tag: str, parts: list[Any]) -> Any:
    if tag == "levels":
        return pd.MultiIndex.from_arrays(parts)
    if tag == "frame":
        index, names, *columns = parts
        frame = pd.DataFrame({i: column.reset_index(drop=True) for i, column in enumerate(columns)})
        return frame.reindex(range(len(index))).set_axis(index).set_axis(names, axis=1)
    entries, dtype, categories, name, index = parts
    dtype = pd.CategoricalDtype(*categories) if categories else str(dtype)
    if str(dtype).startswith(("interval", "period")):  # their entries arrive as proxies
        dtype = object
    series = pd.Series(np.asarray(entries), index=index, dtype=dtype, name=name)
    return pd.Index(series) if index is None else series


def hash_value(value: Any, encode_object: Callable[[Any], Any] = lambda _: None) -> str:
    """Return a digest that is equal for equal plain values, in either process."""
    return hashlib.sha256(json.dumps(encode_value(value, encode_object)).encode()).hexdigest()
