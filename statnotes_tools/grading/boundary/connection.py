"""The checker's end of the channel: remote calls to the worker, and the worker's callbacks."""

import contextlib
import copy
import io
import json
import operator
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from . import random_state, worker
from .channel import Channel
from .pickling import MessagePickler
from .proxy import (
    CallableProxy,
    Proxy,
    Reference,
    build_container_proxy,
    find_loaded_class,
    get_reference,
    is_proxy,
)
from .serialization import COLLECTION_TYPES, decode_value

# The permissions that are not an operator's or a method's name. The values are stored in the score cache.
MUTATE_ARGUMENT = "change an argument"
RETURN_EMPTY = "return nothing"
RETURN_OBJECT = "return an object"  # without it, the worker converts each result to a plain value if it can
# What the worker may do with an exported object, apart from reading a public attribute.
CALLBACK_OPERATIONS: frozendict[str, Callable[..., Any]] = frozendict(
    call=operator.call, iter=iter, next=next, len=len, getitem=operator.getitem
)
MAX_CLASS_NAME_CHARACTERS = 100


class Connection:
    """`used_permissions` records what the current cell has required; `granted_permissions` restricts it."""

    def __init__(self, channel: Channel, exit_process: Callable[[str], NoReturn]) -> None:
        self.channel = channel
        self.exit_process = exit_process
        self.call_context: Callable[[], Any] = contextlib.nullcontext
        self.on_message: Callable[[], None] = lambda: None
        self.setup_classes: set[type] = set()
        self._exported_objects: list[Any] = []
        self._proxies: dict[int, Proxy] = {}
        self._exception_classes: dict[str, type] = {}
        self._read_cache: dict[tuple[Any, ...], Any] = {}
        self.begin_cell(None, apply_mutations=False)

    def begin_cell(self, granted_permissions: list[str] | None, *, apply_mutations: bool) -> None:
        """Reset the state that is kept for each cell. `granted_permissions=None` grants all."""
        self.granted_permissions = granted_permissions
        self.apply_mutations = apply_mutations
        self.used_permissions: set[str] = set()
        self.has_compared_proxy = False
        self._undo_log: list[tuple[Any, Any]] = []

    def require_permission(self, operation: str) -> None:
        self.used_permissions.add(operation)
        if self.granted_permissions is not None and operation not in self.granted_permissions:
            self.record_proxy_comparison()
            raise TypeError("expected a plain value, but the answer is an instance of another class")

    def record_proxy_comparison(self) -> None:
        self.has_compared_proxy = True

    def record_empty_value(self, value: Any) -> None:
        """Record an empty result, since np.allclose finds one close to any number."""
        if _has_empty_part(value):
            self.used_permissions.add(RETURN_EMPTY)

    def call_function(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call the student's code on behalf of a check."""
        with self.call_context():
            value = self.run_in_worker(function, *args, **kwargs)
        self.record_empty_value(value)
        return value

    def read_cached_value(self, function: Callable[..., Any], proxy: Proxy, *args: str) -> Any:
        """Cache a read until the next call, so that an object cannot give each comparison another value."""
        key = (function, get_reference(proxy).handle, *args)
        cache = self._read_cache
        if key not in cache:
            try:
                cache[key] = self.run_in_worker(function, proxy, *args)
            finally:
                self._read_cache = cache  # run_in_worker has replaced it
        if function is not worker.list_parameters:
            self.record_empty_value(cache[key])
        return cache[key]

    def run_in_worker(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Run a function in the worker, and reproduce its side effects in this process."""
        self._read_cache = {}
        expects_plain = self.granted_permissions is not None and RETURN_OBJECT not in self.granted_permissions
        generators = self._send_message("request", function, args, kwargs, expects_plain)
        try:
            reply = self._receive_reply()
            value = self._decode_value(reply.get("value"))
            error = self._decode_error(function, *reply["error"]) if "error" in reply else None
            caught = [(self._decode_value(cls), str(text)) for cls, text in reply.get("warnings", [])]
            states = self._decode_value(reply.get("generators")) or []
            for generator, state in zip(generators, states, strict=False):
                random_state.set_state(generator, state)
            for index, contents in reply.get("mutated", []):
                self._handle_mutation([*args, *kwargs.values()][index], self._decode_value(contents))
            print(str(reply.get("printed", "")), end="")
        except MemoryError:
            self.exit_process("memory")
        except Exception:  # the worker has exited, or its reply is malformed
            self.exit_process("crashed")
        for category, text in caught:
            if type(category) is type and issubclass(category, Warning):
                warnings.warn(text, category, stacklevel=2)
        if isinstance(error, MemoryError):
            self.exit_process("memory")
        if error is not None:
            raise error
        return value

    def undo_mutations(self) -> None:
        for target, original in reversed(self._undo_log):
            _overwrite_contents(target, original)

    def _handle_mutation(self, target: Any, contents: Any) -> None:
        if is_proxy(target) or type(target) is not type(contents):
            return
        self.used_permissions.add(MUTATE_ARGUMENT)
        if self.apply_mutations:
            self._undo_log.append((target, copy.copy(target)))
            _overwrite_contents(target, contents)

    def _send_message(self, *message: Any) -> list[Any]:
        """Send a message, and return the random number generators that it contains."""
        self.on_message()
        buffer = io.BytesIO()
        pickler = MessagePickler(buffer, self._exported_objects, self.setup_classes)
        pickler.dump(message)
        # The pickler's memo makes the worker load these as the same objects as those in the message.
        generators = list(pickler.generators)
        pickler.dump(generators)
        try:
            self.channel.send_message(buffer.getvalue())
        except OSError:
            self.exit_process("crashed")
        return generators

    def _receive_reply(self) -> Any:
        """Serve the worker's callbacks until its reply arrives."""
        while True:
            message = json.loads(self.channel.receive_message())
            if "callback" not in message:
                return message
            self._serve_callback(*message["callback"])

    def _serve_callback(self, handle: int, operation: str, encoded_args: Any, encoded_kwargs: Any) -> None:
        target = self._exported_objects[handle]
        args = self._decode_value(encoded_args)
        kwargs = self._decode_value(encoded_kwargs)
        try:
            if operation != "getattr":
                self._send_message("value", CALLBACK_OPERATIONS[operation](target, *args, **kwargs))
            elif type(target).__module__ == "__main__" and type(args[0]) is str and args[0][0] != "_":
                self._send_message("value", getattr(target, args[0]))
            else:
                raise AttributeError(args[0])
        except Exception as error:
            # Send a new exception, since the original may refer to the check's objects.
            builtin_base = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
            self._send_message("error", _create_exception(builtin_base, str(error)))

    def _decode_value(self, data: Any) -> Any:
        return decode_value(data, self._decode_reference)

    def _decode_reference(self, tag: str, *parts: Any) -> Any:
        match tag, *parts:
            case "checker_object", int(handle):
                return self._exported_objects[handle]
            case "subclass", contents, ["worker_object", *_] as reference:
                return build_container_proxy(self._decode_value(contents), self._decode_value(reference))
            case "worker_object", int(handle), is_callable, list(bases):
                if not is_callable and not any(["builtins", name] in bases for name in COLLECTION_TYPES):
                    self.used_permissions.add(RETURN_OBJECT)
                proxy_class = CallableProxy if is_callable else Proxy
                return self._proxies.setdefault(handle, proxy_class(Reference(self, handle, bases)))
            case "exception", [[module_name, class_name], *bases]:
                loaded_class = find_loaded_class(module_name, class_name)
                if loaded_class and issubclass(loaded_class, Exception):
                    return loaded_class
                parent = self._decode_reference(tag, bases) if bases else RuntimeError
                new_class = type(class_name[:MAX_CLASS_NAME_CHARACTERS], (parent,), {})
                return self._exception_classes.setdefault(class_name, new_class)
        raise ValueError(f"malformed reference with tag {tag!r}")

    def _decode_error(self, function: Any, encoded_class: Any, message: str) -> Exception:
        cls = self._decode_reference("exception", encoded_class[1])
        if issubclass(cls, StopIteration) and function is not next:  # it would end a check's loop early
            cls = RuntimeError
        return _create_exception(cls, str(message))


def _has_empty_part(value: Any) -> bool:
    """Whether the value is or contains an empty sequence, array or table."""
    cls = type(value)
    if issubclass(cls, dict):
        return any(map(_has_empty_part, value.values()))
    if cls is range:
        return not value
    if issubclass(cls, list | tuple):
        return not value or any(map(_has_empty_part, value))
    return cls.__name__ in ("ndarray", "Series", "DataFrame", "Index") and not value.size


def _create_exception(cls: Any, message: str) -> Exception:
    try:
        return cls(message)
    except Exception:  # its constructor takes other arguments
        return cls.__new__(cls, message)


def _overwrite_contents(target: Any, contents: Any) -> None:
    if isinstance(target, list):
        target[:] = contents
    elif isinstance(target, np.ndarray):
        with contextlib.suppress(ValueError):  # a read-only array
            target[...] = contents
    elif isinstance(target, dict | set):
        target.clear()
        target.update(contents)
    elif type(target).__name__ in ("DataFrame", "Series"):
        target.__init__(contents)
