"""The package reference, generated from `statnotes.__all__` and the docstrings."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import statnotes
from statnotes.core.tables import Result

from .docstrings import escape_markdown, parse_fields, parse_sections, render_docstring

MAX_SIGNATURE_LINE_LENGTH = 88


class RenderedEntry(NamedTuple):
    """A heading and its text. `name` is what it documents, such as "cramer_rao" or "Fit.robust"."""

    name: str
    markdown: str


def list_exports() -> dict[str, Any]:
    """Map each public name, such as "sn.Model", to its object. Names that share a docstring share a key."""
    names_by_docstring: dict[str, list[str]] = {}
    for name in sorted(statnotes.__all__, key=str.lower):
        docstring = inspect.getdoc(getattr(statnotes, name)) or name
        names_by_docstring.setdefault(docstring, []).append(name)
    return {
        ", ".join(f"sn.{name}" for name in names): getattr(statnotes, names[0])
        for names in names_by_docstring.values()
    }


def list_unexported_classes() -> list[type]:
    """The classes whose instances users receive but do not construct: results, families and data sets."""
    # `__subclasses__` lists only the classes that have been imported.
    for module in pkgutil.walk_packages(statnotes.__path__, "statnotes."):
        if module.name.split(".")[1] not in ("__main__", "display"):
            import_module(module.name)
    classes: set[type] = {statnotes.datasets.Counts}
    for base in (Result, statnotes.Model, statnotes.datasets.Counts):
        classes.update(_list_subclasses(base))
    unexported = [
        cls for cls in classes if cls.__name__ not in statnotes.__all__ and not cls.__name__.startswith("_")
    ]
    return sorted(unexported, key=lambda cls: cls.__name__)


def _list_subclasses(base: type) -> Iterator[type]:
    subclasses: list[type] = base.__subclasses__()
    for cls in subclasses:
        if cls.__module__.startswith("statnotes."):
            yield cls
            yield from _list_subclasses(cls)


def list_members(cls: type) -> dict[str, Any]:
    """The documented public methods and properties of `cls`, by name."""
    # A subclass of Model does not repeat the methods of Model.
    names = sorted(vars(cls)) if issubclass(cls, statnotes.Model) else dir(cls)
    members = {}
    for name in names:
        if name.startswith("_") or name == "build_table":
            continue
        member = inspect.getattr_static(cls, name)
        if isinstance(member, staticmethod | classmethod) and _is_constructed_by_users(cls):
            member = member.__func__
        function = member
        if isinstance(member, property):
            function = member.fget
        elif isinstance(member, cached_property):
            function = member.func
        if inspect.isfunction(function) and function.__doc__:
            members[name] = member
    return members


def list_module_functions(module: ModuleType) -> dict[str, Any]:
    """The documented public functions that `module` defines, by name."""
    return {
        name: obj
        for name, obj in sorted(vars(module).items())
        if not name.startswith("_")
        and inspect.isfunction(obj)
        and obj.__module__ == module.__name__
        and obj.__doc__
    }


def _is_constructed_by_users(cls: type) -> bool:
    return cls.__name__ in statnotes.__all__ and not issubclass(cls, Warning | Result)


def get_signature(obj: Any) -> inspect.Signature | None:
    """The signature that a user calls, without annotations, or None if users do not call `obj`."""
    is_called = _is_constructed_by_users(obj) if inspect.isclass(obj) else inspect.isfunction(obj)
    if not is_called:
        return None
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(obj).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return inspect.Signature(parameters)


def list_result_fields(cls: type) -> list[str]:
    if not (issubclass(cls, Result) and dataclasses.is_dataclass(cls)):
        return []
    return [field.name for field in dataclasses.fields(cls) if not field.name.startswith("_")]


def render_entries() -> Iterator[RenderedEntry]:
    """The whole reference, in reading order."""
    for title, obj in list_exports().items():
        yield from _render_object(title, obj, level=2)
        if obj is statnotes.datasets:
            yield from _render_datasets()
    yield RenderedEntry("", "## Results and other objects")
    for cls in list_unexported_classes():
        yield from _render_object(cls.__name__, cls, level=3)


def _render_object(title: str, obj: Any, level: int) -> Iterator[RenderedEntry]:
    docstring = inspect.getdoc(obj) or ""
    blocks = [f"{'#' * level} `{title}`"]
    signature = get_signature(obj)
    if signature is not None:
        call = title + signature.format(max_width=MAX_SIGNATURE_LINE_LENGTH - len(title))
        blocks.append(f"```python\n{call}\n```")
    blocks.append(render_docstring(docstring))
    if inspect.isclass(obj):
        blocks += _render_inherited_fields(obj)
    first_name = title.partition(",")[0].removeprefix("sn.")
    yield RenderedEntry(first_name, "\n\n".join(blocks))
    if inspect.isclass(obj):
        yield from _render_members(obj, level + 1)
    elif inspect.ismodule(obj):
        for name, function in list_module_functions(obj).items():
            yield from _render_object(f"{title}.{name}", function, level + 1)


def _render_inherited_fields(cls: type) -> Iterator[str]:
    """Name the fields that the docstring of a result leaves to that of its base class."""
    attributes = parse_sections(inspect.getdoc(cls) or "").get("Attributes", "")
    documented = {name for field in parse_fields("Attributes", attributes) for name in field.names}
    inherited = [f"`{name}`" for name in list_result_fields(cls) if name not in documented]
    if inherited:
        yield f"Attributes inherited from `{cls.__bases__[0].__name__}`: {', '.join(inherited)}."


def _render_members(cls: type, level: int) -> Iterator[RenderedEntry]:
    for name, member in list_members(cls).items():
        qualified_name = f"{cls.__name__}.{name}"
        heading = f"{'#' * level} `{qualified_name}{get_signature(member) or ''}`"
        text = render_docstring(inspect.getdoc(member) or "")
        yield RenderedEntry(qualified_name, f"{heading}\n\n{text}")


def _render_datasets() -> Iterator[RenderedEntry]:
    for name, _ in statnotes.datasets.catalogue().rows:
        dataset = getattr(statnotes.datasets, name)
        text = escape_markdown(f"{dataset.description}\n\nSource: {dataset.source} {dataset.terms}")
        yield RenderedEntry(f"datasets.{name}", f"### `sn.datasets.{name}`\n\n{text}")
