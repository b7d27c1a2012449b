"""Parse the parameter values at which a user evaluates a `Likelihood`."""

from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.validation import convert_to_floats


class Points(NamedTuple):
    theta: Array  # (p, m), one point in each column
    shape: tuple[int, ...]  # the shape in which the user arranged the m points


def parse_points(space: Parameters, theta: Any, named: dict[str, Any]) -> Points:
    """Accept either one array `theta` with the parameters on its last axis, or all of them in `named`."""
    expected_names = set(space.declared) if theta is None else set()
    if set(named) != expected_names:
        names = ", ".join(space.declared)
        raise TypeError(f"give the parameters either as one array or all by name: {names}")
    if theta is None:
        theta = _stack_parameters(space, named)
    theta = np.atleast_1d(convert_to_floats(theta, "theta"))
    p = len(space)
    if theta.shape[-1] != p:
        raise ValueError(f"theta needs {p} value(s) on its last axis, but its shape is {theta.shape}")
    return Points(theta.reshape(-1, p).T, theta.shape[:-1])


def _stack_parameters(space: Parameters, named: dict[str, Any]) -> Array:
    """Broadcast the named values, and concatenate them along a last axis of length p."""
    blocks = []
    for name, domain in space.declared.items():
        value = convert_to_floats(named[name], name)
        blocks.append(value if domain.size else value[..., None])
    shape = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
    return np.concatenate([np.broadcast_to(block, shape + block.shape[-1:]) for block in blocks], axis=-1)
