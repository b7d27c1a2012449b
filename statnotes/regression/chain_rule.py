"""A regression's log-likelihood, with its derivatives by the chain rule. See chapter 24.

Row i's term depends on the coefficients only through eta_i = x_i' beta. So its derivatives u_i and -W_i in
eta_i, a few differences whatever the number of coefficients, give U = X'u and j = X'WX.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.progress import count_evaluations
from statnotes.evaluation.terms import Terms, sum_weighted_terms

from .expansion import DerivativeExpansion
from .model import Regression, multiply_design

MAX_BLOCK_TERMS = 16_000  # so that the temporaries stay in the processor's cache
MAX_BLOCK_DESIGN_ENTRIES = 100_000  # The system maps a larger temporary anew each time.
MIN_BLOCK_ROWS = 500


class Block(NamedTuple):
    """Some rows of some replicates."""

    problems: slice
    rows: slice
    columns: list[Array]
    prepared: list[Array]  # from `Regression.prepare_responses`
    weights: Array | None


class RowDerivatives(NamedTuple):
    """Weighted derivatives (M, B, n) of each row's term, for M multiples of the difference step."""

    u: list[Array]  # dl/d eta, for each predictor
    W: dict[tuple[int, int], Array]  # -d2l/d eta2, for each pair of predictors


class RegressionTerms(Terms):
    def __init__(self, regression: Regression, data: Data) -> None:
        super().__init__(regression.logpdf, regression.space, data)
        self.regression = regression
        self.barrier_weight = 0.0
        self.observation_count = data.observation_count

    @cached_property
    def _prepared(self) -> list[Array]:
        return self.regression.prepare_responses(list(self.data.columns))

    def add_log_barrier(self, weight: float) -> RegressionTerms:
        """The same terms, plus `weight` times the log of each row's distance from the bounds of its link."""
        terms = copy(self)
        terms.barrier_weight = weight
        return terms

    def evaluate(self, theta: Array, replicate_indices: Array, summed: bool = False) -> Array:
        _, point_count, problem_count = theta.shape
        result = np.zeros((point_count, problem_count) if summed else (point_count, problem_count, self.n))
        points_per_call = MAX_BLOCK_TERMS // min(self.n, 1000)
        count_evaluations(point_count * problem_count)
        for block in self._iterate_blocks(replicate_indices, min(point_count, points_per_call)):
            for first in range(0, point_count, points_per_call):
                points = slice(first, first + points_per_call)
                etas = self.regression.compute_predictors(theta[:, points, block.problems], block.columns)
                terms = self._compute_terms(block.prepared, etas)
                if summed:
                    result[points, block.problems] += sum_weighted_terms(terms, block.weights)
                else:
                    result[points, block.problems, block.rows] = terms
        return result

    def evaluate_at_predictor(self, theta: Array, data: Data, eta: Array) -> Array:
        """The terms (m, n) of one sample at theta, with each row's main predictor replaced by eta (m, n)."""
        columns = list(data.columns)
        _, *other_etas = self.regression.compute_predictors(theta[:, None, None], columns)
        return self._compute_terms(self.regression.prepare_responses(columns), [eta[:, None], *other_etas])[
            :, 0
        ]

    def compute_derivatives(
        self, theta: Array, steps: Array, replicate_indices: Array, multiples: Array
    ) -> tuple[Array, Array]:
        """U at theta, and j along the `steps`, as `numerics.objective.Derivatives` lays them out."""
        regression = self.regression
        p, q, problem_count = steps.shape
        positions = regression.predictor_positions
        U = np.zeros((len(multiples), problem_count, p))
        j = np.zeros((len(multiples), problem_count, q, q))
        wide_diagonals = np.einsum("mbii->mbi", j[1:])  # a view
        differentiate_rows = (
            self._differentiate_by_formula if self._formula else self._differentiate_by_differences
        )
        count_evaluations(problem_count)
        point_count = 1 + len(_make_stencil(len(positions)))
        for block in self._iterate_blocks(replicate_indices, point_count, MAX_BLOCK_DESIGN_ENTRIES // p):
            etas = regression.compute_predictors(theta[:, None, block.problems], block.columns)
            X = [block.columns[predictor.design_index] for predictor in regression.predictors]
            # The design of a constant parameter is a column of ones.
            X += [np.ones((1, block.columns[0].shape[1], 1))] * (len(positions) - len(X))
            # The design along the steps keeps the precision that X'WX loses if X is ill-conditioned.
            Z = [
                multiply_design(design, steps[position, :, block.problems]).transpose(1, 2, 0)
                for design, position in zip(X, positions, strict=True)
            ]
            u, W = differentiate_rows(block, etas, Z, multiples)
            for a, position in enumerate(positions):
                U[:, block.problems, position] += formulas.regression_score(X[a], u[a])
            for (a, b), W_ab in W.items():
                j_ab = formulas.regression_information(Z[a], W_ab[0], Z[b])
                j[0, block.problems] += j_ab if a == b else j_ab + j_ab.mT
                if len(multiples) > 1:
                    diagonal = (W_ab[1:, :, None] @ (Z[a] * Z[b]))[:, :, 0]
                    wide_diagonals[:, block.problems] += diagonal if a == b else 2 * diagonal
        return U.mT, j.transpose(0, 2, 3, 1)

    def make_score(self, replicate_index: Array, error: float) -> Callable[[Array], Array]:
        """U as a function of beta (p), to within `error` a row, if the model has no other parameter."""
        main = self.regression.main
        blocks = list(self._iterate_blocks(replicate_index, 2))
        row_scores = [self._make_row_score(block.prepared, error) for block in blocks]

        def compute_score(beta: Array) -> Array:
            count_evaluations(1)
            U = np.zeros(len(beta))
            for block, u in zip(blocks, row_scores, strict=True):
                X = block.columns[main.design_index]
                eta = X @ beta if main.offset_index is None else X @ beta + block.columns[main.offset_index]
                U += formulas.regression_score(X, _apply_weights(u(eta), block.weights))[0]
            return U

        return compute_score

    @property
    def _formula(self) -> Callable[..., tuple[Array, Array]] | None:
        """A family's own u and W, as a function of the prepared responses and eta."""
        predictor_formulas = self.regression.predictor_formulas
        return predictor_formulas.derivatives if predictor_formulas else None

    def _make_row_score(self, prepared: list[Array], error: float) -> Callable[[Array], Array]:
        """These rows' u as a function of eta (1, n)."""
        if formula := self._formula:
            return lambda eta: formula(*prepared, eta)[0]
        return DerivativeExpansion(lambda eta: self._compute_terms(prepared, [eta]), error)

    def _choose_predictor_steps(self, etas: list[Array], Z: list[Array], multiples: Array) -> list[Array]:
        """Exact steps (M, B, n) in each row's eta, in proportion to how far the solver's steps move it."""
        steps = []
        for eta, design in zip(etas, Z, strict=True):
            design = design[:, : eta.shape[-1]]
            # The solver's steps grow with the root of n, to exceed the rounding error of a whole sum.
            length = np.sqrt(np.einsum("bnq,bnq->bn", design, design) * self.observation_count**-0.5)
            steps.append((eta + length * multiples[:, None, None]) - eta)
        return steps

    def _differentiate_by_formula(
        self, block: Block, etas: list[Array], Z: list[Array], multiples: Array
    ) -> RowDerivatives:
        """Over the longer steps, which test the formula for W, W is a central difference of u."""
        formula = self._formula
        assert formula
        eta = etas[0]
        u, W = formula(*block.prepared, eta)
        if len(multiples) > 1:
            (h,) = self._choose_predictor_steps(etas, Z, multiples[1:])
            u_drop = formula(*block.prepared, eta - h)[0] - formula(*block.prepared, eta + h)[0]
            W = np.concatenate([W, u_drop / np.where(h > 0, 2 * h, np.inf)])
        return RowDerivatives([_apply_weights(u, block.weights)], {(0, 0): _apply_weights(W, block.weights)})

    def _differentiate_by_differences(
        self, block: Block, etas: list[Array], Z: list[Array], multiples: Array
    ) -> RowDerivatives:
        k = len(etas)
        stencil = _make_stencil(k)
        steps = self._choose_predictor_steps(etas, Z, multiples)
        points = [
            np.concatenate([eta, *(eta + sign * h for sign in signs)])
            for eta, h, signs in zip(etas, steps, stencil.T, strict=True)
        ]
        terms = self._compute_terms(block.prepared, points)
        drops = _apply_weights(terms[0] - terms[1:], block.weights).reshape(
            len(stencil), -1, *terms.shape[1:]
        )
        forward = drops[0::2]
        backward = drops[1::2]
        second = forward + backward
        inverse_steps = [1 / np.where(h > 0, h, np.inf) for h in steps]
        u = [(backward[a] - forward[a]) * (inverse_steps[a] / 2) for a in range(k)]
        W = {(a, a): second[a] * inverse_steps[a] * inverse_steps[a] for a in range(k)}
        for joint, (b, a) in zip(second[k:], combinations(range(k), 2), strict=True):
            W[a, b] = (joint - second[a] - second[b]) / 2 * inverse_steps[a] * inverse_steps[b]
        return RowDerivatives(u, W)

    def _compute_terms(self, prepared: list[Array], etas: list[Array]) -> Array:
        terms = self.regression.compute_log_densities(prepared, etas)
        if self.barrier_weight:
            for bound in filter(np.isfinite, self.regression.main.link.bounds):
                terms = terms + self.barrier_weight * np.log(np.abs(etas[0] - bound))
        return terms

    def _iterate_blocks(
        self, replicate_indices: Array, point_count: int, max_rows: int = MAX_BLOCK_TERMS
    ) -> Iterator[Block]:
        """Blocks of nearly equal size, each small enough to evaluate at `point_count` points at once."""
        point_count = max(point_count, 1)
        max_rows = min(self.n, max_rows, max(MAX_BLOCK_TERMS // point_count, MIN_BLOCK_ROWS))
        row_count = math.ceil(self.n / math.ceil(self.n / max_rows))
        problem_count = max(1, MAX_BLOCK_TERMS // (point_count * row_count))
        for first_problem in range(0, len(replicate_indices), problem_count):
            problems = slice(first_problem, first_problem + problem_count)
            replicates = replicate_indices[problems]
            for first_row in range(0, self.n, row_count):
                rows = slice(first_row, first_row + row_count)
                yield Block(
                    problems,
                    rows,
                    [_select_block(column, replicates, rows) for column in self.data.columns],
                    [_select_block(column, replicates, rows) for column in self._prepared],
                    None if self.data.weights is None else _select_block(self.data.weights, replicates, rows),
                )


def _select_block(column: Array, replicate_indices: Array, rows: slice) -> Array:
    return column[:, rows] if len(column) == 1 else column[replicate_indices, rows]


def _apply_weights(values: Array, weights: Array | None) -> Array:
    """A row of weight 0 contributes 0, even if its value is not finite."""
    if weights is None:
        return values
    values = values * weights
    return np.where(weights > 0, values, 0) if np.isnan(values.min()) else values


@cache
def _make_stencil(k: int) -> Array:
    """A step forward and a step backward in each of k predictors, and in each pair together."""
    axes = np.eye(k)
    directions = [*axes, *(axes[a] + axes[b] for a, b in combinations(range(k), 2))]
    return np.array([sign * direction for direction in directions for sign in (1, -1)])
