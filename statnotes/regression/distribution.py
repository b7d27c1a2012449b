"""The distribution function of each observation, and whether the observation is discrete or censored."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import get_data_arguments
from statnotes.likelihood.specification import Specification

from .density import RowwiseFunction

# The differences allowed between two formulas for one probability.
PROBABILITY_RTOL = 1e-7
PROBABILITY_ATOL = 1e-15
# Added to the unconstrained parameters, to avoid round values at which two formulas agree by chance.
PERTURBATION = 0.0137


class TailProbabilities(NamedTuple):
    """Both tails at both ends of each observation's range. A small tail keeps its relative precision."""

    cdf_before: Array  # P(Y < y)
    cdf: Array  # P(Y <= y)
    survival_before: Array  # P(Y >= y)
    survival: Array  # P(Y > y)


class Distribution:
    """The distribution of the responses in `columns`. Arrays have the shapes of `RowwiseFunction`."""

    def __init__(
        self,
        specification: Specification,
        varying: Sequence[str],
        columns: list[Array],
        parameters: dict[str, Array],
    ) -> None:
        if specification.cdf is None:
            raise ValueError("this needs the distribution function: give the model `cdf=`")
        self.specification = specification
        self.varying = varying
        self.columns = columns
        self.parameters = parameters
        self._cdf = RowwiseFunction(specification.cdf, specification, varying)
        self._survival = None
        if specification.survival:
            self._survival = RowwiseFunction(specification.survival, specification, varying)

    @cached_property
    def argument_count(self) -> int:
        """The number of data columns that the distribution function takes. It may omit an event indicator."""
        cdf: Callable = self._cdf.function
        arguments = inspect.signature(cdf).parameters.values()
        if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
            return len(self.columns)
        return len(get_data_arguments(cdf, self.specification.space.declared))

    @cached_property
    def is_discrete(self) -> bool:
        """Whether the responses are integers at which the distribution function jumps."""
        y = self.columns[0]
        if (y != np.round(y)).any():
            return False
        at_y, at_previous, at_midpoint = (
            self.compute_cdf(self._shift_response(shift), self._perturbed_parameters)
            for shift in (0, -1, -0.5)
        )
        if (at_midpoint == at_previous).all():
            return True
        return bool(self._matches_density(at_y - np.nan_to_num(at_previous)).all())

    def compute_cdf(self, columns: list[Array], parameters: dict[str, Array]) -> Array:
        return self._cdf(columns[: self.argument_count], parameters)

    def compute_survival(self, columns: list[Array], parameters: dict[str, Array]) -> Array:
        if self._survival is None:
            return 1 - self.compute_cdf(columns, parameters)
        return self._survival(columns[: self.argument_count], parameters)

    def compute_tail_probabilities(self) -> TailProbabilities:
        F = self.compute_cdf(self.columns, self.parameters)
        S = self.compute_survival(self.columns, self.parameters)
        if (np.abs(F - 0.5) > 0.5 + PROBABILITY_RTOL).any():
            raise ValueError("cdf must return probabilities, between 0 and 1")
        if self.is_discrete:
            previous = self._shift_response(-1)
            F_before = np.nan_to_num(self.compute_cdf(previous, self.parameters))
            S_before = np.nan_to_num(self.compute_survival(previous, self.parameters), nan=1)
            return TailProbabilities(np.clip(F_before, 0, 1), F, np.clip(S_before, 0, 1), S)
        if self.specification.broadcasts:  # a built-in family, which has no censoring
            return TailProbabilities(F, F, S, S)

        # An observation is censored if its term of the log-likelihood is the log of a tail probability.
        perturbed_F = self.compute_cdf(self.columns, self._perturbed_parameters)
        is_left_censored = self._matches_density(perturbed_F)
        is_right_censored = self._matches_density(1 - perturbed_F)
        return TailProbabilities(
            cdf_before=np.where(is_left_censored, 0, F),
            cdf=np.where(is_right_censored, 1, F),
            survival_before=np.where(is_left_censored, 1, S),
            survival=np.where(is_right_censored, 0, S),
        )

    def _shift_response(self, shift: float) -> list[Array]:
        return [self.columns[0] + shift, *self.columns[1:]]

    @cached_property
    def _perturbed_parameters(self) -> dict[str, Array]:
        domains = self.specification.space.declared
        return {
            name: domains[name].constrain(domains[name].unconstrain(value) + PERTURBATION)
            for name, value in self.parameters.items()
        }

    def _matches_density(self, probability: Array) -> Array:
        """Whether each row's density, at the perturbed parameters, equals `probability`."""
        logpdf = RowwiseFunction(self.specification.logpdf, self.specification, self.varying)
        density = np.exp(logpdf(self.columns, self._perturbed_parameters))
        tolerance = PROBABILITY_RTOL * probability + PROBABILITY_ATOL * (probability > 0)
        return np.abs(density - probability) <= tolerance
