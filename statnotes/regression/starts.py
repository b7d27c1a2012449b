"""Starting values for a regression: the fit with no effects, least squares, and exact fits to a few rows."""

from functools import cached_property

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Parameters
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.objective import BatchMap, Objective
from statnotes.numerics.optimize.starts import StartCandidates, propose_initial_starts
from statnotes.numerics.search.multistart import maximize_from_starts

from .existence import compute_r_factor, factor_gram, find_linear_dependencies
from .model import Regression

SUBSAMPLE_ROW_COUNT = 200  # enough to choose between starts
EXACT_FIT_COUNT = 60  # so that some are likely to miss every outlier
DEFAULT_VALUES = 0, 0.5, 0.1, 0.9, 0.01, 2, -2, 10, 1e3  # for the parameter of a one-parameter model


class StartingValues:
    """For one sample. Points are on the unconstrained scale of all the regression's parameters."""

    def __init__(self, regression: Regression, data: Data) -> None:
        if data.weights is not None and not data.weights.all():
            data = data.select_rows(np.flatnonzero(data.weights[0]))
        self.regression = regression
        self.data = data
        self.columns = data.get_columns()
        self.subsample = data.select_rows(slice(None, None, 1 + data.n // SUBSAMPLE_ROW_COUNT))
        self.weights = np.ones(1) if data.weights is None else data.weights[0]
        self.y = self.columns[0].reshape(data.n, -1)[:, 0]

    @cached_property
    def design_roots(self) -> list[Array]:
        """For each predictor, a triangular R with R'R = X'WX, where W holds the weights."""
        designs = [self.columns[predictor.design_index] for predictor in self.regression.predictors]
        if self.data.weights is not None:
            designs = [X * np.sqrt(self.weights)[:, None] for X in designs]
        return [factor_gram(X) for X in designs]

    @cached_property
    def information_root(self) -> Array:
        """A square root of an approximate information matrix, which has the correct shape and rank."""
        R = np.sqrt(self.data.observation_count) * np.eye(len(self.regression.space))
        for index, predictor in enumerate(self.regression.predictors):
            block = predictor.positions
            R[block, block] = self.design_roots[index] / self.estimate_predictor_scale(index)
        return R

    def estimate_predictor_scale(self, index: int) -> float:
        """A change of this predictor that matters to one observation."""
        link = self.regression.predictors[index].link
        if not link.has_units:
            return 1
        if link.has_bounds:
            scale = link.measure_slack(self.null_fit[index]) / 2
        else:
            scale = self.y[np.isfinite(self.y)].std()
        return float(scale) if 0 < scale < np.inf else 1

    @cached_property
    def null_fit(self) -> Array:
        """The fit with no effects: a constant added to each predictor's offset, then the other parameters."""
        regression = self.regression
        predictors = regression.predictors
        columns = list(self.subsample.columns)
        prepared = regression.prepare_responses(columns)
        offsets = [
            0 if predictor.offset_index is None else columns[predictor.offset_index]
            for predictor in predictors
        ]
        mean_offsets = [
            0 if predictor.link.has_units else np.mean(offset)
            for predictor, offset in zip(predictors, offsets, strict=True)
        ]

        def compute_loglik(theta: Array, _: Array) -> Array:
            etas = [*theta.reshape(len(theta), -1, 1, 1)]
            for index, predictor in enumerate(predictors):
                intercept = predictor.link.g(etas[index]) - mean_offsets[index]
                etas[index] = intercept + offsets[index] + np.zeros(self.subsample.n)
            terms = regression.compute_log_densities(prepared, etas)
            if self.subsample.weights is not None:
                terms = terms * self.subsample.weights
            total = terms.sum(axis=-1)
            return np.where(total < np.inf, total, -np.inf).reshape(theta.shape[1:])

        theta, x = self._maximize_base_model(compute_loglik)
        intercepts = [
            predictor.link.g(theta[index]) - mean_offsets[index] for index, predictor in enumerate(predictors)
        ]
        point = np.array([*intercepts, *x[len(predictors) :]])
        return np.where(np.isfinite(point), point, 0)

    def propose_starts(self, fixed_values: Array, exact_fits: bool = False) -> Array:
        """Starts (p, K) that keep the `fixed_values` where these are not NaN."""
        regression = self.regression
        main = regression.main
        constants = slice(regression.coefficient_count, None)
        x = fixed_values.copy()
        x[constants] = np.where(
            np.isnan(x[constants]), self.null_fit[len(regression.predictors) :], x[constants]
        )
        for index, predictor in enumerate(regression.predictors):
            intercepts = np.full(self.data.n, self.null_fit[index])
            x[predictor.positions] = self._fit_least_squares(index, intercepts, fixed_values)

        betas = [x[main.positions]]
        z = main.link.g(self.y) - (0 if main.offset_index is None else self.columns[main.offset_index])
        finite_rows = np.flatnonzero(np.isfinite(z))
        if len(finite_rows) == len(z):
            betas.append(self._fit_least_squares(0, z, fixed_values))
        if exact_fits and len(finite_rows) > len(betas[0]):
            X = self.columns[main.design_index]
            is_free = np.isnan(fixed_values[main.positions])
            rng = np.random.default_rng(0)
            for _ in range(EXACT_FIT_COUNT):
                rows = rng.choice(finite_rows, is_free.sum(), replace=False)
                # Where these rows do not determine a coefficient, it keeps its value in the second start.
                beta = betas[min(1, len(betas) - 1)].copy()
                beta[is_free] += np.linalg.lstsq(X[rows][:, is_free], z[rows] - X[rows] @ beta)[0]
                betas.append(beta)
        starts = np.repeat(x[:, None], len(betas), axis=1)
        starts[main.positions] = np.transpose(betas)
        return starts

    def _maximize_base_model(self, compute_loglik: BatchMap) -> tuple[Array, Array]:
        """An approximate maximum of the base model, on the declared and the unconstrained scale."""
        regression = self.regression
        if len(regression.base.space) == 1:
            mean = (self.weights * self.y).sum() / self.data.observation_count
            values = np.array([mean, 1 / mean, np.log(abs(mean)), *DEFAULT_VALUES])
            theta = values[compute_loglik(values[None, :, None], FIRST_PROBLEM).argmax(), None]
            return theta, regression.base.space.unconstrain(theta)
        declared = regression.base.space.declared
        space = Parameters({name: declared[name] for name in (*regression.varying, *regression.constants)})
        objective = Objective.from_function(compute_loglik, space, self.subsample.observation_count)
        candidates = StartCandidates(self.subsample.columns[: regression.response_count])
        starts = propose_initial_starts(
            objective, FIRST_PROBLEM, candidates, np.full((len(space), 1), np.nan)
        )
        searches = maximize_from_starts(objective, starts, FIRST_PROBLEM)
        x = searches.x[:, searches.value.argmax()]
        return space.constrain(x), x

    def _fit_least_squares(self, index: int, z: Array, fixed_values: Array) -> Array:
        """The coefficients of this predictor that bring X beta nearest to z. An aliased one is 0."""
        predictor = self.regression.predictors[index]
        R = self.design_roots[index]
        X = self.columns[predictor.design_index]
        is_free = np.isnan(fixed_values[predictor.positions])
        beta = np.where(is_free, 0, fixed_values[predictor.positions])
        if not is_free.all():
            z = z - X @ beta
            R = compute_r_factor(R[:, is_free])
        is_aliased = np.diagonal(find_linear_dependencies(R)) != 0
        if is_aliased.any():
            is_free[is_free] = ~is_aliased
            R = compute_r_factor(R[:, ~is_aliased])
        if is_free.any():
            beta[is_free] = scipy.linalg.lapack.dpotrs(R, ((self.weights * z) @ X)[is_free])[0]
        return beta
