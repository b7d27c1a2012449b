"""Priors as log-densities: a user's own, a flat one, Jeffreys', or one transformed to new parameters."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.validation import check_choice
from statnotes.evaluation.functions import ParameterFunction
from statnotes.likelihood.loglik import Likelihood
from statnotes.numerics.integrand.density import LogDensity

from .functions import vectorize_function
from .jeffreys import build_jeffreys_prior

EXAMPLE_COORDINATE = 0.3  # on the unconstrained scale, of the point at which a prior is first called
RELATIVE_DIFFERENCE_STEPS = (1e-2, 1e-4, 1e-6, 1e-9)
ROUNDING_RTOL = 1e-15


def read_prior(prior: Any, space: Parameters, likelihood: Likelihood | None = None) -> LogDensity:
    """The log-density, at points theta (p, N), that a user's `prior` argument specifies."""
    if isinstance(prior, str):
        check_choice(prior, "prior", ("flat",) if likelihood is None else ("flat", "jeffreys"))
        if likelihood is not None and prior == "jeffreys":
            return build_jeffreys_prior(likelihood)
        return _evaluate_flat_prior
    example = space.constrain(np.full(len(space), EXAMPLE_COORDINATE))
    function = ParameterFunction(prior, space, "prior", example)
    if function.size != 1:
        raise ValueError(
            f"prior must return one number, the joint log-density, not {function.size}: "
            "add up the terms of a vector, as in np.sum(beta**2)"
        )
    evaluate_points = vectorize_function(function)
    return lambda theta: evaluate_points(theta)[0]


def _evaluate_flat_prior(theta: Array) -> Array:
    return np.zeros(theta.shape[1])


def carry_prior(log_prior: Callable | str, old: Callable[..., Mapping[str, Any]]) -> Callable:
    """The same prior as a log-density of new scalar parameters, with its Jacobian. See chapter 18.

    The Jacobian is computed by central differences, so it is zero where `old` rounds to a constant.

    Parameters
    ----------
    log_prior : callable or "flat"
        The log-density of the old parameters, which it takes by name.
    old : callable
        Takes the new parameters by name, and returns a dict of as many old ones. It must be smooth and
        one to one.

    Returns
    -------
    callable
        The log-density of the new parameters, which it takes by name, as numbers or arrays.

    Examples
    --------
    >>> on_log_odds = sn.carry_prior("flat", lambda psi: {"p": 1 / (1 + np.exp(-psi))})
    >>> float(np.exp(on_log_odds(psi=0)).round(6))  # the logistic density
    0.25
    """
    if isinstance(log_prior, str):
        check_choice(log_prior, "log_prior", ("flat",))

    @np.errstate(all="ignore")
    def evaluate_log_prior(**parameters: Any) -> Any:
        arrays = np.broadcast_arrays(*(np.asarray(value, float) for value in parameters.values()))
        new_values = dict(zip(parameters, arrays, strict=True))
        old_values = old(**new_values)
        if not isinstance(old_values, Mapping) or len(old_values) != len(new_values):
            raise ValueError(
                f"old must return a dict of {len(new_values)} old parameter(s), not {old_values!r}"
            )
        rounding_error = ROUNDING_RTOL * sum(np.abs(value) for value in old_values.values())
        columns = [_differentiate_transform(old, new_values, name, rounding_error) for name in new_values]
        jacobian = np.moveaxis(np.array(columns), (0, 1), (-1, -2))
        log_density = 0 if isinstance(log_prior, str) else log_prior(**old_values)
        return np.linalg.slogdet(jacobian)[1] + log_density

    return evaluate_log_prior


def _differentiate_transform(
    transform: Callable[..., Mapping[str, Any]], point: dict[str, Array], name: str, rounding_error: Array
) -> Array:
    """The derivative (output, ...) of `transform` with respect to the argument `name`, at `point`."""

    def compute_difference(h: Array) -> Array:
        upper = transform(**(point | {name: point[name] + h}))
        lower = transform(**(point | {name: point[name] - h}))
        return np.subtract(np.broadcast_arrays(*upper.values()), np.broadcast_arrays(*lower.values())) / (
            2 * h
        )

    # The scale is unknown, so choose the step whose estimate changes least when it is halved.
    magnitude = np.abs(point[name])
    steps = [factor * scale for factor in RELATIVE_DIFFERENCE_STEPS for scale in (magnitude, magnitude + 1)]
    full_step = np.array([compute_difference(h) for h in steps])
    half_step = np.array([compute_difference(h / 2) for h in steps])
    norms = np.abs(half_step).sum(axis=1)
    truncation_errors = np.abs(full_step - half_step).sum(axis=1) / norms
    rounding_errors = np.array([rounding_error / h for h in steps]) / norms
    best = np.nan_to_num(truncation_errors + rounding_errors, nan=np.inf, posinf=np.inf).argmin(axis=0)
    extrapolated = (4 * half_step - full_step) / 3  # Richardson
    return np.take_along_axis(extrapolated, best[None, None], axis=0)[0]
