"""A user's prior, target or event, as a function of many points theta (p, N)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.evaluation.batched_array import BatchedArrayFunction
from statnotes.evaluation.functions import ParameterFunction, check_signature
from statnotes.numerics.integrand.density import PointFunction


def vectorize_function(function: ParameterFunction) -> PointFunction:
    """The function's values (size, N): by broadcasting if that works, and otherwise by batched arrays."""
    through_batched_arrays = BatchedArrayFunction(function.g, function.space, function)

    def evaluate_points(theta: Array) -> Array:
        evaluate = function if function.evaluator.is_batched else through_batched_arrays
        return evaluate(theta).reshape(function.size, -1)

    return evaluate_points


def evaluate_example(g: Callable, role: str, space: Parameters, theta: Array) -> Array:
    """The value of g at one point, which shows its type and size. `role` names g in an error."""
    check_signature(g, role, 0, list(space.declared))
    return np.asarray(g(**space.to_kwargs(theta)))


def make_indicator(event: Callable) -> Callable:
    """The function that is 1.0 where `event` is True, and 0.0 where it is False."""

    def evaluate_indicator(**parameters: Any) -> Any:
        return np.multiply(event(**parameters), 1.0)

    return evaluate_indicator
