"""Copy a notebook's functions together with the variables that they read."""

import functools
import io
import pickle
from typing import Any

import cloudpickle

from statnotes.core.tables import Picklable

CACHE_WRAPPER_TYPE = type(functools.cache(len))


class _SnapshotPickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CACHE_WRAPPER_TYPE) and (obj.__module__ == "__main__" or "<" in obj.__qualname__):
            return functools.cache, (obj.__wrapped__,)  # pickle would store a reference to the original.
        if isinstance(obj, type) and obj.__module__ == "__main__":
            raise pickle.PicklingError(f"unpickling the class {obj.__name__} would overwrite its methods")
        if isinstance(obj, Picklable):  # Its __getstate__ uses a pickler without the two rules above.
            return object.__new__, (type(obj),), vars(obj), None, None, _restore_state
        return super().reducer_override(obj)


def _restore_state(obj: Picklable, state: dict[str, Any]) -> None:
    vars(obj).update(state)


def take_snapshot[T](functions: T) -> T:
    """A deep copy that no later cell can alter. Raises `PicklingError` if none can be made."""
    stream = io.BytesIO()
    try:
        _SnapshotPickler(stream).dump(functions)
        return pickle.loads(stream.getvalue())
    except Exception as error:  # An unpicklable object may raise any type of exception.
        raise pickle.PicklingError(str(error)) from error
