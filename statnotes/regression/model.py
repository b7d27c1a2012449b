"""A regression model: some parameters of a log-density follow linear predictors, g(theta_i) = x_i' beta."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Parameters
from statnotes.likelihood.specification import Specification

from .density import RowwiseFunction
from .design import Design
from .distribution import Distribution
from .links import Link
from .variable import Variable


@dataclass(frozen=True)
class Predictor:
    """The linear predictor of one parameter: eta = X beta + offset."""

    parameter: str
    link: Link
    design: Design
    positions: slice  # of beta among the regression's parameters
    design_index: int  # the index of the design matrix among the data columns
    offset_index: int | None  # the index of the offset among the data columns


@dataclass(frozen=True)
class PredictorFormulas:
    """A family's log-density as a function of eta, which avoids the loss of precision at a p near 1."""

    prepare: Callable[..., tuple[Array, ...]]  # from the responses to the arrays that do not depend on eta
    logpdf: Callable[..., Array]  # takes those arrays, then eta
    derivatives: Callable[..., tuple[Array, Array]] | None = None  # returns u and W for the same arguments


@dataclass(frozen=True, eq=False)
class DataSource:
    """How the user specified the data, so that a new table can be read in the same way."""

    formula: str  # empty if the data were arrays
    has_offset: bool  # whether the argument `offset` was given
    table: Any = None  # the DataFrame that the formula read
    responses: tuple[Variable, ...] = ()
    offset: Variable | None = None  # the argument `offset`, if it was a string
    undefined_rows: Array | None = None  # a mask of the rows of weight 0 in which a term has no value


@dataclass(frozen=True)
class Regression:
    """A base model with linear predictors for its `varying` parameters. The others are `constants`.

    The data columns are the responses, then each predictor's design matrix and offset.
    """

    base: Specification
    space: Parameters
    predictors: tuple[Predictor, ...]
    response_count: int
    predictor_formulas: PredictorFormulas | None
    source: DataSource

    @property
    def main(self) -> Predictor:
        """The predictor of the parameter `on`."""
        return self.predictors[0]

    @property
    def coefficient_count(self) -> int:
        """The number of coefficients in all predictors. They precede the constants in `space`."""
        return self.predictors[-1].positions.stop

    @cached_property
    def predictor_positions(self) -> list[slice]:
        """The positions of each predictor's coefficients, then of each constant as an intercept-only one."""
        constant_positions = [slice(j, j + 1) for j in range(self.coefficient_count, len(self.space))]
        return [predictor.positions for predictor in self.predictors] + constant_positions

    @cached_property
    def varying(self) -> list[str]:
        """The names of the base model's parameters that have a predictor."""
        return [predictor.parameter for predictor in self.predictors]

    @cached_property
    def constants(self) -> dict[str, int | slice]:
        """The positions in `space` of the base model's other parameters."""
        names = [name for name in self.base.space.declared if name not in self.varying]
        return {name: self.space.positions[name] for name in names}

    @cached_property
    def _rowwise_logpdf(self) -> RowwiseFunction:
        return RowwiseFunction(self.base.logpdf, self.base, self.varying)

    def compute_predictors(self, theta: Array, columns: list[Array]) -> list[Array]:
        """Return each eta (m, B, n), then each constant (m, B, 1), at the points theta (p, m, B)."""
        etas = []
        for predictor in self.predictors:
            eta = multiply_design(columns[predictor.design_index], theta[predictor.positions])
            etas.append(eta if predictor.offset_index is None else eta + columns[predictor.offset_index])
        return [*etas, *theta[self.coefficient_count :, ..., None]]

    def invert_links(self, etas: list[Array]) -> dict[str, Array]:
        """Return the base model's parameters by name, from the result of `compute_predictors`."""
        parameters = {
            predictor.parameter: predictor.link.inverse(eta)
            for predictor, eta in zip(self.predictors, etas, strict=False)
        }
        shift = len(self.predictors) - self.coefficient_count  # from a position in `space` to one in `etas`
        for name, position in self.constants.items():
            if isinstance(position, slice):
                components = etas[position.start + shift : position.stop + shift]
                parameters[name] = np.stack(np.broadcast_arrays(*components))
            else:
                parameters[name] = etas[position + shift]
        return parameters

    def prepare_responses(self, columns: list[Array]) -> list[Array]:
        """Return the data arguments of `compute_log_densities`."""
        responses = columns[: self.response_count]
        return list(self.predictor_formulas.prepare(*responses)) if self.predictor_formulas else responses

    def compute_log_densities(self, prepared: list[Array], etas: list[Array]) -> Array:
        """Return l_i(eta_i) for every row."""
        if self.predictor_formulas:
            return self.predictor_formulas.logpdf(*prepared, *etas)
        terms = self._rowwise_logpdf(prepared, self.invert_links(etas))
        for predictor, eta in zip(self.predictors, etas, strict=False):
            if predictor.link.has_bounds:
                terms = np.where(predictor.link.measure_slack(eta) >= 0, terms, -np.inf)
        return terms

    def logpdf(self, /, *data: Array, **parameters: Any) -> Array:
        """The regression as an ordinary log-density, of one sample at one point."""
        theta = np.hstack([parameters[name] for name in self.space.declared]).reshape(len(self.space), 1, 1)
        columns = [np.asarray(column)[None] for column in data]
        prepared = self.prepare_responses(columns)
        etas = self.compute_predictors(theta, columns)
        return self.compute_log_densities(prepared, etas)[0, 0]

    def build_distribution(self, theta: Array, columns: list[Array]) -> Distribution:
        """Return the distribution of the responses at the points theta (p, m, B)."""
        parameters = self.invert_links(self.compute_predictors(theta, columns))
        return Distribution(self.base, self.varying, columns[: self.response_count], parameters)

    def compute_row_parameters(self, theta: Array, data: Data) -> dict[str, Any]:
        """Return the base model's parameters at one point, for one sample. A varying one has shape (n,)."""
        parameters = self.invert_links(self.compute_predictors(theta[:, None, None], list(data.columns)))
        return {
            name: value[0, 0] if name in self.varying else value[..., 0, 0, 0][()]
            for name, value in parameters.items()
        }


def multiply_design(X: Array, beta: Array) -> Array:
    """Return X beta (m, B, n), from X (B or 1, n, k) and beta (k, m, B)."""
    if len(X) == 1:
        points = beta.reshape(len(beta), -1).T
        return (points @ X[0].T).reshape(*beta.shape[1:], -1)
    return (beta.T @ X.mT).swapaxes(0, 1)
