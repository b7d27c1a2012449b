"""Conversion of a student's object to the plain value that it stands for. This runs in the worker."""

import itertools
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np

MAX_ITEM_COUNT = 10**6  # an iterator may be infinite

_items_by_id: dict[int, tuple[Iterator[Any], tuple[Any, ...]]] = {}  # the iterator keeps its id in use


def convert_to_plain(value: Any) -> Any:
    """Return an array, number or container with the object's value, or the object itself if it has none."""
    if callable(value) or isinstance(value, list | tuple | set | frozenset | dict):
        return value
    cls = type(value)
    if hasattr(cls, "__array__"):
        return np.asarray(value)
    if hasattr(cls, "__float__"):
        for number_type in float, complex:
            try:
                return number_type(value)
            except TypeError:  # a symbolic expression may be complex, or have free variables
                continue
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return set(value)
    if isinstance(value, Iterator):  # several checks may read one variable
        if id(value) not in _items_by_id:
            _items_by_id[id(value)] = value, _collect_items(value)
        return _items_by_id[id(value)][1]
    return _collect_items(value) if hasattr(cls, "__iter__") else value


def _collect_items(iterable: Any) -> tuple[Any, ...]:
    items = tuple(itertools.islice(iterable, MAX_ITEM_COUNT + 1))
    if len(items) > MAX_ITEM_COUNT:
        raise OverflowError(f"the result has more than {MAX_ITEM_COUNT:,} items")
    return items
