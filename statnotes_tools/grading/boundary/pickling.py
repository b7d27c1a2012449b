"""Pickling of the checker's messages, which must not reveal a check's code or variables."""

import inspect
import io
import pickle
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle

from . import kernel, random_state, worker
from .proxy import get_reference, is_proxy


class MessagePickler(cloudpickle.Pickler):
    """Passes what a check defines by reference, appending it to `exported_objects`, and the rest by value."""

    def __init__(self, file: io.BytesIO, exported_objects: list[Any], setup_classes: set[type]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.exported_objects = exported_objects
        self.setup_classes = setup_classes
        self.generators: list[Any] = []  # the random number generators in the message

    def reducer_override(self, value: Any) -> Any:
        if is_proxy(value):
            return worker.get_object, (get_reference(value).handle,)
        if random_state.is_generator(value):
            self.generators.append(value)
        if isinstance(value, type) and value in self.setup_classes:
            return kernel.get_variable, (value.__name__,)
        if not self._is_passed_by_reference(value):
            return super().reducer_override(value)
        handle = len(self.exported_objects)
        self.exported_objects.append(value)
        if not inspect.isroutine(value):
            return worker.create_proxy, (handle, None, None)
        return worker.create_proxy, (handle, value.__name__, _redact_signature(value))

    def _is_passed_by_reference(self, value: Any) -> bool:
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            return type(value.__self__) in (list, dict, set) or self._is_passed_by_reference(value.__self__)
        if isinstance(value, types.FunctionType):
            return value.__globals__ is kernel.NAMESPACE
        cls = value if isinstance(value, type) else type(value)
        if cls.__module__ in ("__main__", "unittest.mock"):
            return cls not in self.setup_classes
        return isinstance(value, Iterator) and not isinstance(value, io.IOBase)


def _redact_signature(function: Any) -> inspect.Signature | None:
    """Return the signature without its annotations, and with each default replaced by `...`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    empty = inspect.Parameter.empty
    return inspect.Signature(
        [
            parameter.replace(annotation=empty, default=empty if parameter.default is empty else ...)
            for parameter in parameters
        ]
    )
