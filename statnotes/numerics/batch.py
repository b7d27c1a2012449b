"""Records of arrays whose last axis is a batch of problems."""

from typing import Any, Self

import numpy as np

from statnotes.core.arrays import Array

FIRST_PROBLEM = np.zeros(1, int)  # the batch indices of a single problem


class Batch:
    """Base of a dataclass whose fields are arrays, or other `Batch` records, that share their last axis."""

    def take(self, index: Array, axis: int = -1) -> Self:
        """A copy of the problems at `index`, which is a boolean mask or an array of indices."""
        index = _convert_to_indices(index)
        return type(self)(**{name: field.take(index, axis) for name, field in vars(self).items()})

    def copy(self) -> Self:
        return type(self)(**{name: field.copy() for name, field in vars(self).items()})

    def put(self, index: Array, other: Batch) -> None:
        """Overwrite the problems at `index` in place. Call it only on a record that the caller created."""
        index = _convert_to_indices(index)
        for name, field in vars(other).items():
            if isinstance(field, Batch):
                vars(self)[name].put(index, field)
            else:
                vars(self)[name][..., index] = field

    def replace_entries(self, index: Array, other: Batch) -> Self:
        """A copy in which the problems at `index` have the fields of `other`."""
        result = self.copy()
        result.put(index, other)
        return result

    def join(self, other: Self) -> Self:
        """The problems of this record, followed by those of `other`."""
        fields = {name: _concatenate(field, vars(other)[name]) for name, field in vars(self).items()}
        return type(self)(**fields)


def _convert_to_indices(index: Array) -> Array:
    return np.flatnonzero(index) if index.dtype == bool else index


def _concatenate(first: Any, second: Any) -> Any:
    return first.join(second) if isinstance(first, Batch) else np.concatenate([first, second], axis=-1)
