"""Targets of inference: a parameter by name, a function of the parameters, or what a null fixes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters

from .functions import ParameterFunction, get_function_label


@dataclass(frozen=True)
class Target:
    """One or more functions of the parameters."""

    label: str
    evaluate: Callable[[Array], Array]  # from points (p, ...) to values (size, ...)
    size: int
    names: tuple[str, ...] = ()  # the parameters that it selects, if it does nothing else

    def get_coordinates(self, space: Parameters) -> list[int] | None:
        """The indices in `space` of the selected parameters, or None unless all of them are there."""
        if not self.names or not set(self.names) <= set(space.names):
            return None
        return [space.names.index(name) for name in self.names]

    def concatenate(self, other: Target) -> Target:
        is_selection = self.names and other.names and self.names != other.names
        return Target(
            label=f"{self.label}, {other.label}",
            evaluate=lambda theta: np.concatenate([self.evaluate(theta), other.evaluate(theta)]),
            size=self.size + other.size,
            names=self.names + other.names if is_selection else (),
        )


def select_parameters(space: Parameters, names: Sequence[str]) -> Target:
    """The target that consists of these coordinates of `space`."""
    indices = [space.get_index(name) for name in names]
    return Target(
        label=", ".join(names),
        evaluate=lambda theta: theta[indices],
        size=len(indices),
        names=tuple(space.names[index] for index in indices),
    )


def read_target(
    target: Any, space: Parameters, example: Array, role: str = "target", scalar: bool = True
) -> Target:
    """From a parameter's name, or a function of the parameters that can be called at the point `example`.

    `role` names the argument in error messages. With `scalar`, the target must have one component.
    """
    if isinstance(target, str):
        position = space.positions.get(target)
        if isinstance(position, slice) and not scalar:
            return select_parameters(space, space.names[position])
        return select_parameters(space, [target])
    function = ParameterFunction(target, space, role, example)
    if scalar and function.size != 1:
        raise ValueError(f"{role} must be a single number, but the function returns {function.size}")
    return Target(get_function_label(target), function, function.size)


def read_null(null: Any, space: Parameters, example: Array) -> tuple[Target, Array]:
    """The target that a null hypothesis fixes, and its values under that null."""
    if isinstance(null, Mapping):
        values = space.flatten(null, "null")
        fixed_indices = np.flatnonzero(~np.isnan(values))
        if not fixed_indices.size:
            raise ValueError("null must give a value for at least one parameter")
        return select_parameters(space, [space.names[j] for j in fixed_indices]), values[fixed_indices]
    if not callable(null):
        raise TypeError(f"null must be a dict of values or a function that is zero under it, not {null!r}")
    target = read_target(null, space, example, "null", scalar=False)
    return target, np.zeros(target.size)
