"""The process that runs a student's code at the checker's request. Its replies are untrusted."""

import inspect
import io
import json
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import kernel, random_state
from .channel import MAX_MESSAGE_BYTES, Channel
from .conversion import convert_to_plain
from .serialization import encode_value, hash_value

MAX_WARNING_COUNT = 20  # for one request

_objects_by_handle: dict[int, Any] = {}  # the objects for which the checker has a proxy
_checker_handles: dict[int, int] = {}  # by the id of this process's proxy for the checker's object
_callback_lock = threading.RLock()
_output = kernel.OutputBuffer()
_channel: Channel


def main() -> None:
    global _channel
    _channel = Channel()
    sys.stdout = _output
    sys.stderr = kernel.OutputBuffer()
    try:
        _serve_requests()
    finally:
        os._exit(0)


def _serve_requests() -> Any:
    """Serve the checker's requests until it sends the result of a callback."""
    pid = os.getpid()
    while True:
        unpickler = pickle.Unpickler(io.BytesIO(_channel.receive_message()))
        try:
            message_type, *payload = unpickler.load()
            generators = unpickler.load()
        except Exception as error:
            reply = _encode_error(error)
        else:
            if message_type == "value":
                return payload[0]
            if message_type == "error":
                raise payload[0]
            reply = _handle_request(*payload)
            reply["generators"] = _encode_result(list(map(random_state.get_state, generators)))
        if os.getpid() != pid:  # the student's code forked, and this is the child
            os._exit(0)
        reply["printed"] = _output.pop_text()
        message = json.dumps(reply).encode()
        if len(message) > MAX_MESSAGE_BYTES:
            message = json.dumps(_encode_error(ValueError("the result is too large to check"))).encode()
        _channel.send_message(message)


def _handle_request(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], expects_plain: bool
) -> dict[str, Any]:
    """Call the function. The reply has its value or error, its warnings and the arguments it mutated."""
    arguments = [*args, *kwargs.values()]
    snapshots = list(map(_snapshot_argument, arguments))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            encode_object = _encode_as_plain if expects_plain and function is not iter else _encode_reference
            reply = {"value": _encode_result(function(*args, **kwargs), encode_object)}
        except BaseException as error:
            reply = _encode_error(error)
    reply["warnings"] = [
        [_encode_result(warning.category), str(warning.message)[: kernel.MAX_MESSAGE_CHARACTERS]]
        for warning in caught[:MAX_WARNING_COUNT]
    ]
    reply["mutated"] = [
        [index, _encode_result(argument)]
        for index, argument in enumerate(arguments)
        if _snapshot_argument(argument) != snapshots[index]
    ]
    return reply


def _snapshot_argument(value: Any) -> bytes | str | None:
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.tobytes()
    if type(value) in (list, dict, set) or type(value).__name__ in ("DataFrame", "Series"):
        try:
            return hash_value(value)
        except Exception:
            return None
    return None


def _encode_error(error: BaseException) -> dict[str, Any]:
    return {"error": [_encode_reference(type(error)), kernel.format_error(error)]}


def _encode_result(value: Any, encode_object: Callable[[Any], Any] | None = None) -> Any:
    try:
        return encode_value(value, encode_object or _encode_reference)
    except RecursionError, TypeError, ValueError:
        return _encode_reference(value)


def _encode_as_plain(value: Any) -> Any:
    """Encode a symbolic number, a generator or an iterable record by value, where a check expects that."""
    plain_value = value if id(value) in _checker_handles else convert_to_plain(value)
    if plain_value is value:
        return _encode_reference(value)
    contents = encode_value(plain_value, _encode_as_plain)
    if type(plain_value) is tuple and not isinstance(value, Iterator):  # a record keeps its attributes
        return ["subclass", contents, _encode_reference(value)]
    return contents


def _encode_reference(value: Any) -> list[Any]:
    """Encode a value that is not plain. It stays in this process, and the checker gets a handle."""
    if id(value) in _checker_handles:
        return ["checker_object", _checker_handles[id(value)]]
    if isinstance(value, type) and issubclass(value, BaseException):
        return ["exception", _list_bases(value)]
    _objects_by_handle[id(value)] = value
    return ["worker_object", id(value), callable(value), _list_bases(type(value))]


def _list_bases(cls: type) -> list[list[str]]:
    return [[base.__module__, base.__name__] for base in cls.__mro__]


def _call_checker(handle: int, operation: str, /, *args: Any, **kwargs: Any) -> Any:
    with _callback_lock:
        callback = [handle, operation, _encode_result(args), _encode_result(kwargs)]
        _channel.send_message(json.dumps({"callback": callback}).encode())
        return _serve_requests()


class CheckerProxy:
    """A proxy for a check's iterator, or for an instance of a class that a check defines."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _call_checker(self._handle, "getattr", name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _call_checker(self._handle, "call", *args, **kwargs)

    def __iter__(self) -> Any:
        return _call_checker(self._handle, "iter")

    def __next__(self) -> Any:
        return _call_checker(self._handle, "next")

    def __len__(self) -> int:
        return _call_checker(self._handle, "len")

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Any:
        return _call_checker(self._handle, "getitem", key)


# The checker's pickles refer to the functions below.


def create_proxy(handle: int, function_name: str | None, signature: inspect.Signature | None) -> Any:
    """Create a proxy for an object of the checker's. With `function_name`, the proxy is a function."""

    def forward_call(*args: Any, **kwargs: Any) -> Any:
        return _call_checker(handle, "call", *args, **kwargs)

    forward_call.__name__ = forward_call.__qualname__ = function_name or ""
    vars(forward_call)["__signature__"] = signature
    proxy = forward_call if function_name else CheckerProxy(handle)
    _objects_by_handle[id(proxy)] = proxy  # keeps it alive, so that its id is not reused
    _checker_handles[id(proxy)] = handle
    return proxy


def get_object(handle: int) -> Any:
    return _objects_by_handle[handle]


def convert_to_array(value: Any) -> Any:
    array = np.asarray(value)
    return array.astype(float) if array.dtype.hasobject else array


def list_parameters(function: Callable[..., Any]) -> list[tuple[str, int, bool, Any]]:
    """Return each parameter's name, kind, whether it has a default, and that default, as plain values."""
    return [
        (parameter.name, int(parameter.kind), parameter.default is not parameter.empty, parameter.default)
        for parameter in inspect.signature(function).parameters.values()
    ]
