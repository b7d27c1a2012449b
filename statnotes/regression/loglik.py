"""A regression bound to its data. It declares derivatives and starting values to the optimizer."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, NOT_IDENTIFIED
from statnotes.likelihood.loglik import SUBSAMPLE_THRESHOLD, Likelihood
from statnotes.likelihood.specification import Specification
from statnotes.likelihood.structure import Design, ModelStructure
from statnotes.numerics.continuity import Limit
from statnotes.numerics.objective import Objective, Subsampling
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.search.optimum import Optimum

from .chain_rule import RegressionTerms
from .information import compute_regression_information
from .model import Regression
from .structure import RegressionStructure
from .tables import check_unique_label

SUBSAMPLE_DIVISOR = 10
SUBSAMPLE_TOLERANCE_FACTOR = 30  # With so many rows, a Newton step from this much farther away is as precise.
MAX_LISTED_NAMES = 12  # in one message


class RegressionLikelihood(Likelihood):
    terms: RegressionTerms
    sums_logpdf = False

    def __init__(self, regression: Regression, data: Data) -> None:
        self.regression = regression
        base = regression.base
        super().__init__(
            Specification(regression.logpdf, regression.space, base.sample, base.information), data
        )
        self.candidates = StartCandidates(data.columns[: regression.response_count])

    def make_terms(self) -> RegressionTerms:
        return RegressionTerms(self.regression, self.data)

    def make_objective(self) -> Objective:
        return _declare_objective(self.terms)

    def replace_data(self, data: Data) -> Likelihood:
        return RegressionLikelihood(self.regression, data)

    def get_column(self, name: str) -> Any:
        """A column of the fitted table, whether or not the formula reads it."""
        table = self.regression.source.table
        if table is None:
            return super().get_column(name)
        check_unique_label(name, table.columns.tolist())
        return table[name]

    def apply_limit(self, limit: Limit) -> Likelihood:
        """A limit in the constants alone is taken in the base model, so that the result is a regression."""
        regression = self.regression
        coefficient_count = regression.coefficient_count
        if limit.moves[:coefficient_count].any():
            return super().apply_limit(limit)
        base_indices = [
            regression.base.space.get_index(name) for name in self.space.names[coefficient_count:]
        ]
        moves = np.zeros((len(regression.base.space), len(limit.weights)))
        moves[base_indices] = limit.moves[coefficient_count:]
        base = Likelihood(regression.base, self.data).apply_limit(replace(limit, moves=moves)).specification
        return RegressionLikelihood(replace(regression, base=base), self.data)

    def describe_structure(self) -> ModelStructure:
        regression = self.regression
        columns = self.data.get_columns()
        designs = {}
        for predictor in regression.predictors:
            offset = (
                np.zeros(self.data.n) if predictor.offset_index is None else columns[predictor.offset_index]
            )
            designs[predictor.parameter] = Design(
                predictor.link.name, columns[predictor.design_index], offset
            )
        responses = columns[: regression.response_count]
        return ModelStructure(regression.base, responses, designs, regression.source.formula)

    def explain_status(self, optimum: Optimum) -> list[str]:
        best = optimum.best
        status = best.status[0]
        main = self.regression.main
        if status == BOUNDARY and best.has_kink[0] and main.link.has_bounds:
            return [
                f"With the {main.link.name} link, {main.parameter} reaches an end of its domain in some row."
            ]
        coefficients = optimum.theta[: self.regression.coefficient_count, 0]
        names = [self.space.names[j] for j in np.flatnonzero(np.isnan(coefficients))]
        if not names:
            return []
        listed = ", ".join(names[:MAX_LISTED_NAMES])
        if len(names) > MAX_LISTED_NAMES:
            listed += f" and {len(names) - MAX_LISTED_NAMES} more"
        if status == NOT_IDENTIFIED and optimum.is_concave:
            return [f"These terms are aliased, so drop or merge some of them: {listed} (chapter 24)."]
        if status == NOT_IDENTIFIED:
            return [f"These terms are aliased, or trade off with other parameters: {listed} (chapter 24)."]
        if status == NO_MAXIMUM and np.isfinite(best.value[0]):
            return [f"The data are separated, so there is no finite estimate of: {listed} (chapter 24)."]
        return []

    def compute_fisher_information(self, theta: Array, replicate_indices: Array) -> Array:
        if self.specification.information is None:
            return super().compute_fisher_information(theta, replicate_indices)
        matrices = [
            compute_regression_information(self.regression, point, self.data.select_replicate(index))
            for point, index in zip(theta.T, replicate_indices, strict=True)
        ]
        return np.array(matrices)

    def simulate(
        self, theta: Array, replicate_index: int, count: int, rng: np.random.Generator
    ) -> Likelihood:
        """New responses for the same design."""
        base = self.regression.base
        data = self.data.expand_weights(replicate_index)
        named_columns = dict(zip(base.data_names, data.get_columns(), strict=False))
        covariates = {name: named_columns[name] for name in base.get_covariates(base.sample)}
        parameters = self.regression.compute_row_parameters(theta, data)
        try:
            responses = base.draw_samples(rng, count, data.n, covariates | parameters).columns
        except TypeError, ValueError:  # `sample` needs scalar parameters, so each row gets its own call.
            rows = []
            for i in range(data.n):
                arguments = {name: column[[i] * count] for name, column in covariates.items()} | parameters
                arguments |= {name: parameters[name][i] for name in self.regression.varying}
                rows.append([column[0] for column in base.draw_samples(rng, 1, count, arguments).columns])
            responses = tuple(np.stack(column, axis=1) for column in zip(*rows, strict=True))
        return self.replace_data(replace(data, columns=(*responses, *data.columns[len(responses) :])))


def _declare_objective(terms: RegressionTerms) -> Objective:
    """Everything that the optimizer is told about a regression."""
    subsampling = None
    if terms.n > SUBSAMPLE_THRESHOLD:
        sizes = (terms.n // SUBSAMPLE_DIVISOR,)
        subsampling = Subsampling(partial(_declare_subsample, terms), sizes, SUBSAMPLE_TOLERANCE_FACTOR)
    objective = Objective.from_function(
        terms,
        terms.space,
        terms.observation_count,
        terms.replicate_count,
        derivatives=terms.compute_derivatives,
    )
    return replace(
        objective,
        structure=partial(RegressionStructure, terms),
        add_barrier=partial(_declare_barrier, terms) if terms.regression.main.link.has_bounds else None,
        subsampling=subsampling,
    )


def _declare_subsample(terms: RegressionTerms, row_count: int) -> Objective:
    return _declare_objective(RegressionTerms(terms.regression, terms.data.draw_subsample(row_count)))


def _declare_barrier(terms: RegressionTerms, weight: float) -> Objective:
    return _declare_objective(terms.add_log_barrier(weight))
