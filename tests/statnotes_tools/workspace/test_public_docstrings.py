"""Every callable in the package reference documents its parameters and its result, in numpydoc style."""

import inspect

import pytest

from statnotes_tools.workspace import reference
from statnotes_tools.workspace.docstrings import parse_fields, parse_sections


def collect_documented_objects():
    objects = reference.list_exports() | {cls.__name__: cls for cls in reference.list_unexported_classes()}
    for owner_name, owner in list(objects.items()):
        members = {}
        if inspect.isclass(owner):
            members = reference.list_members(owner)
        elif inspect.ismodule(owner):
            members = reference.list_module_functions(owner)
        objects |= {f"{owner_name}.{name}": member for name, member in members.items()}
    return objects


OBJECTS = collect_documented_objects()
CALLABLES = [name for name, obj in OBJECTS.items() if reference.get_signature(obj) is not None]
FUNCTIONS = [name for name, obj in OBJECTS.items() if inspect.isfunction(obj)]
RESULTS = [
    name for name, obj in OBJECTS.items() if inspect.isclass(obj) and reference.list_result_fields(obj)
]


def get_fields(obj, *titles):
    sections = parse_sections(inspect.getdoc(obj) or "")
    return [field for title in titles for field in parse_fields(title, sections.get(title, ""))]


def get_described_names(obj, *titles):
    return {
        name.lstrip("*") for field in get_fields(obj, *titles) if field.description for name in field.names
    }


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_is_documented(name):
    obj = OBJECTS[name]
    expected = set(reference.get_signature(obj).parameters)
    assert get_described_names(obj, "Parameters", "Other Parameters") == expected


@pytest.mark.parametrize("name", FUNCTIONS)
def test_result_is_documented(name):
    function = OBJECTS[name]
    returns_none = inspect.signature(function).return_annotation is None
    assert returns_none or get_fields(function, "Returns", "Yields")


@pytest.mark.parametrize("name", RESULTS)
def test_each_result_field_is_documented(name):
    cls = OBJECTS[name]
    documented = set().union(*(get_described_names(base, "Attributes") for base in cls.__mro__))
    assert set(reference.list_result_fields(cls)) - documented == set()
