"""The checker's proxies for a student's functions and objects.

A check may read and call them, but a proxy never decides a comparison. An operator, or a method with
arguments, could receive the expected value, so each is refused unless the master's answer requires it.
"""

import inspect
import operator
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import worker

FORWARDED_DUNDERS = frozenset({"__doc__", "__name__", "__qualname__", "__dict__", "__mro__", "__bases__"})
BINARY_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor")


class ProxyConnection(Protocol):
    """The part of `Connection` that a proxy uses."""

    def call_function(self, function: Any, /, *args: Any, **kwargs: Any) -> Any: ...
    def read_cached_value(self, function: Callable[..., Any], proxy: Proxy, *args: str) -> Any: ...
    def require_permission(self, operation: str) -> None: ...
    def record_proxy_comparison(self) -> None: ...


class Reference(NamedTuple):
    """Identifies an object in the worker."""

    connection: ProxyConnection
    handle: int
    bases: list[list[str]]  # the module and name of each class in its type's MRO
    method_name: str = ""  # set if the object was read as a callable attribute


class Proxy:
    """An object that stays in the worker. Attribute access is forwarded, so use `get_reference(proxy)`."""

    __slots__ = ("__reference", "__weakref__")

    def __init__(self, reference: Reference) -> None:
        object.__setattr__(self, "_Proxy__reference", reference)

    def __getattribute__(self, name: str) -> Any:
        reference = get_reference(self)
        if name == "__class__":
            return _find_apparent_class(reference.bases) or type(self)
        if name == "__signature__" and callable(self):
            return _build_signature(reference.connection.read_cached_value(worker.list_parameters, self))
        if name.startswith("__") and name not in FORWARDED_DUNDERS:
            # NumPy would dereference the pointer in a forwarded `__array_interface__`.
            return object.__getattribute__(self, name)
        value = reference.connection.read_cached_value(getattr, self, name)
        if type(value) is CallableProxy:
            return CallableProxy(get_reference(value)._replace(method_name=name))
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        get_reference(self).connection.call_function(setattr, self, name, value)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        connection = get_reference(self).connection
        connection.record_proxy_comparison()
        return np.array(connection.read_cached_value(worker.convert_to_array, self), dtype)

    def __instancecheck__(self, value: Any) -> bool:
        return is_proxy(value) and bool(get_reference(self).connection.call_function(isinstance, value, self))

    def __hash__(self) -> int:
        return get_reference(self).handle


class CallableProxy(Proxy):
    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        reference = get_reference(self)
        if reference.method_name and (args or kwargs):
            reference.connection.require_permission(reference.method_name)
        return reference.connection.call_function(self, *args, **kwargs)


def get_reference(proxy: Proxy) -> Reference:
    return object.__getattribute__(proxy, "_Proxy__reference")


def is_proxy(value: Any) -> bool:
    return type(value) in (Proxy, CallableProxy)


def build_container_proxy(contents: Any, proxy: Proxy) -> Any:
    """Combine a plain container with the attributes of the student's object, such as a named tuple."""

    def get_attribute(_: Any, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(proxy, name)

    members = {
        "__getattr__": get_attribute,
        "__missing__": lambda _, key: proxy[key],  # type: ignore[index]
        "__reduce_ex__": lambda *_: (worker.get_object, (get_reference(proxy).handle,)),
        "__copy__": lambda _: contents.copy(),
        "__deepcopy__": lambda self, _: self,
    }
    return type("ContainerProxy", (type(contents),), members)(contents)


def find_loaded_class(module_name: str, class_name: str) -> type | None:
    """Look in `sys.modules` only: a name from the worker must never trigger an import."""
    if module_name not in sys.modules:
        return None
    value: Any = vars(sys.modules[module_name]).get(class_name)
    return value if issubclass(type(value), type) else None


def _find_apparent_class(bases: list[list[str]]) -> type | None:
    """Return the class for `isinstance`. Builtin data types arrive by value, so no proxy may claim one."""
    if bases[0] == ["builtins", "function"]:
        return types.FunctionType
    classes = (find_loaded_class(*base) for base in bases if base[0] != "builtins")
    return next(filter(None, classes), None)


def _build_signature(parameters: list[tuple[str, int, bool, Any]]) -> inspect.Signature:
    empty: Any = inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(name, kind, default=default if has_default else empty)  # type: ignore[arg-type]
            for name, kind, has_default, default in parameters
        ]
    )


def _make_cached_method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: get_reference(self).connection.read_cached_value(function, self)


def _make_forwarding_method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: get_reference(self).connection.call_function(function, self, *args)


def _make_operator_method(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    def apply_operator(self: Proxy, *others: Any) -> Any:
        connection = get_reference(self).connection
        connection.require_permission(name)
        operands = [*others, self] if reflected else [self, *others]
        return connection.call_function(getattr(operator, name), *operands)

    return apply_operator


def _make_comparison_method(name: str) -> Callable[..., Any]:
    apply_operator = _make_operator_method(name)

    def compare_operands(self: Proxy, other: Any) -> Any:
        reference = get_reference(self)
        if not is_proxy(other):
            reference.connection.record_proxy_comparison()
            return NotImplemented
        if name in ("eq", "ne") and reference.handle == get_reference(other).handle:
            return name == "eq"
        return apply_operator(self, other)

    return compare_operands


def _install_special_methods() -> None:
    """Python looks special methods up on the type, so `__getattribute__` cannot forward them."""
    function: Any
    for function in len, float, int, bool, str, repr:
        setattr(Proxy, f"__{function.__name__}__", _make_cached_method(function))
    for function in iter, next, operator.getitem, operator.setitem:
        setattr(Proxy, f"__{function.__name__}__", _make_forwarding_method(function))
    for name in BINARY_OPERATORS:
        setattr(Proxy, f"__{name.strip('_')}__", _make_operator_method(name))
        setattr(Proxy, f"__r{name.strip('_')}__", _make_operator_method(name, reflected=True))
    for name in "neg", "abs":
        setattr(Proxy, f"__{name}__", _make_operator_method(name))
    for name in "eq", "ne", "lt", "le", "gt", "ge":
        setattr(Proxy, f"__{name}__", _make_comparison_method(name))


_install_special_methods()
