"""What the design of a regression tells the optimizer: starting values, a basis, aliasing and separation."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.objective import Objective
from statnotes.numerics.structure import Recession

from .chain_rule import RegressionTerms
from .existence import (
    compute_r_factor,
    factor_gram,
    find_increasing_side,
    find_linear_dependencies,
    find_separation,
)
from .starts import StartingValues

MAX_OTHER_STARTS = 8
MAX_PREDICTOR_CHANGE = 3e-7  # times the root of n: a larger change of a row's eta costs an se its fifth digit
MIN_START_SLACK = 1e-3  # from a bound of the link, in units of the predictor's scale
CONVEXITY_RTOL = 0.01  # the least relative increase of a derivative that is not rounding
# Offsets of eta, in units of the predictor's scale, at which to test concavity and monotonicity.
CONCAVITY_GRID = np.r_[-(2.0 ** np.arange(4, -3, -1)), 0, 2.0 ** np.arange(-2, 5)][:, None]
MONOTONICITY_GRID = np.outer([-1, 1], 2.0 ** np.r_[-2:11, 20, 40, 41]).reshape(-1, 1)
MONOTONICITY_BLOCK_SIZE = 5000  # rows


class RegressionStructure:
    """The `numerics.structure.Structure` of one sample, whose `objective` may be restricted.

    `start` (q, 1) may hold NaN.
    """

    def __init__(self, terms: RegressionTerms, objective: Objective, start: Array) -> None:
        self.terms = terms
        self.objective = objective
        self.start = start
        self.regression = terms.regression
        self.main = terms.regression.main
        self.data = terms.data.select_replicate(objective.replicate_indices[0])
        self.free_indices = np.array(
            [terms.space.get_index(name) for name in objective.space.names], dtype=int
        )
        self.is_restricted = len(self.free_indices) < len(terms.space)
        self.is_main_coefficient = self.free_indices < self.main.positions.stop

    @cached_property
    def basis(self) -> Array | None:
        """Directions in which a design of full rank is orthonormal."""
        if self._aliases.any():
            return None
        R = self._information_root
        return np.linalg.inv(R * np.sign(np.diagonal(R))[:, None])[..., None]

    @property
    def inverse_lengths(self) -> Array:
        return np.linalg.norm(self._information_root, axis=0)

    @property
    def multistart_space(self) -> Parameters:
        """Values of the responses are plausible starts for the constants, but not for coefficients."""
        space = self.objective.space.drop_coordinates([])
        space.is_scalar = np.array([name in self.regression.constants for name in space.names], dtype=bool)
        return space

    def propose_start(self) -> Array:
        """The user's start, completed, if it is feasible; otherwise the best of the default starts."""
        is_given = ~np.isnan(self.start)
        is_complete = is_given.all() and not self.is_restricted
        if is_complete and np.isfinite(self.objective.evaluate(self.start, FIRST_PROBLEM)[0]):
            starts = self.start
        else:
            starts = self._starting_values.propose_starts(self._fixed_values)[self.free_indices]
            if is_given.any():
                starts = np.c_[np.where(is_given, self.start, starts), starts]
        if starts.shape[1] > 1:
            starts = starts[:, self.objective(starts[..., None], FIRST_PROBLEM).argmax(), None]
        return self._move_inside_bounds(starts) if self.main.link.has_bounds else starts

    def propose_other_starts(self, x: Array) -> Array:
        """The default starts, and the likeliest of many exact fits to a few rows each."""
        starts = self._starting_values.propose_starts(self._fixed_values, exact_fits=True)[self.free_indices]
        completed = np.where(self.is_main_coefficient[:, None], starts, x)
        ranking = np.argsort(-self.objective(completed[..., None], FIRST_PROBLEM)[:, 0])
        return np.c_[starts[:, :2], completed[:, ranking[:MAX_OTHER_STARTS]]]

    def make_gradient(self, error: float) -> Callable[[Array], Array] | None:
        """The score U, which costs np operations where j costs np^2.

        It is offered if the coordinates are the coefficients of one predictor on a log or logit scale.
        """
        has_one_predictor = len(self.regression.predictor_positions) == 1
        if (
            self.is_restricted
            or not has_one_predictor
            or self.main.link.has_units
            or self.main.link.has_bounds
        ):
            return None
        return self.terms.make_score(self.objective.replicate_indices, error)

    def is_concave(self, x: Array, basis: Array | None) -> bool:
        """Whether the terms of a subsample of rows are concave in eta, over a wide range about x."""
        if self.regression.predictor_formulas:
            return True
        subsample = self._starting_values.subsample
        scale = self._starting_values.estimate_predictor_scale(0)
        is_main = self.is_main_coefficient
        if basis is not None and is_main.any():
            X = subsample.columns[self.main.design_index][0][:, self.free_indices[is_main]]
            predictor_se = np.linalg.norm(X @ basis[is_main, :, 0], axis=1).mean()
            scale = min(scale, predictor_se * np.sqrt(self.objective.size / is_main.sum()))
        eta = self._compute_predictor(x, subsample.columns) + scale * CONCAVITY_GRID
        terms = self.terms.evaluate_at_predictor(self._compute_theta(x), subsample, eta)
        derivatives = np.diff(terms, axis=0) / np.diff(CONCAVITY_GRID, axis=0)
        tolerance = CONVEXITY_RTOL * (np.abs(derivatives[1:]) + CONVEXITY_RTOL)
        return not (np.diff(derivatives, axis=0) > tolerance).any()

    def has_curvature_changed(self, x: Array, y: Array) -> bool:
        """A step that is negligible for the whole sum can still change the se of a rare level."""
        if self.main.link.has_units:
            return False
        step = (self._compute_theta(y) - self._compute_theta(x))[self.main.positions]
        predictor_change = self.data.columns[self.main.design_index] @ step
        return bool(np.abs(predictor_change).max() > MAX_PREDICTOR_CHANGE * np.sqrt(self.data.n))

    def compute_slack(self, x: Array) -> Array:
        return self.main.link.measure_slack(self._compute_predictor(x, self._starting_values.data.columns))

    def find_null_space(self) -> Array | None:
        """The linear dependencies of aliased columns."""
        return self._aliases if self._only_fixes_parameters else None

    def find_recession(self, x: Array) -> Recession | None:
        """A direction that separates some rows, and leaves the predictor of the others unchanged."""
        is_main = self.is_main_coefficient
        if not (self._only_fixes_parameters and is_main.any()):
            return None
        sides = self._find_increasing_sides(x)
        if not np.nan_to_num(sides).any():
            return None
        is_informative = ~np.isnan(sides)
        X = self._starting_values.data.columns[self.main.design_index][0][
            np.ix_(is_informative, self.free_indices[is_main])
        ]
        if find_linear_dependencies(factor_gram(X)).any():
            return None
        is_separated, b = find_separation(X, sides[is_informative])
        null_space = np.zeros((len(x), len(x)))
        null_space[np.ix_(is_main, is_main)] = find_linear_dependencies(factor_gram(X[~is_separated]))
        if not null_space.any():
            return None
        direction = np.zeros((len(x), 1))
        direction[is_main, 0] = b
        # Expressing it in the null space keeps the other rows' predictors exactly constant.
        scale = self._starting_values.estimate_predictor_scale(0)
        return Recession(null_space @ direction * scale, null_space)

    @cached_property
    def _starting_values(self) -> StartingValues:
        return StartingValues(self.regression, self.data)

    @cached_property
    def _fixed_values(self) -> Array:
        """The unconstrained values of the parameters that a restriction determines; NaN for the others."""
        if not self.is_restricted:
            return np.full(len(self.terms.space), np.nan)
        values = self.terms.space.unconstrain(self._compute_theta(np.nan_to_num(self.start)))
        values[self.free_indices] = np.nan
        return values

    @cached_property
    def _only_fixes_parameters(self) -> bool:
        """Whether any restriction holds parameters constant, so that the design is some of X's columns."""
        if not self.is_restricted:
            return True
        x = np.nan_to_num(self.start)
        nearby = x + 0.01 * (1 + np.abs(x)) * np.cos(np.arange(len(x)))[:, None]
        is_constant = self._compute_theta(x) == self._compute_theta(nearby)
        return bool(np.delete(is_constant, self.free_indices).all())

    @cached_property
    def _information_root(self) -> Array:
        R = self._starting_values.information_root
        return compute_r_factor(R[:, self.free_indices]) if self.is_restricted else R

    @cached_property
    def _aliases(self) -> Array:
        return find_linear_dependencies(self._information_root)

    def _compute_theta(self, x: Array) -> Array:
        return self.objective.theta(x[:, None], FIRST_PROBLEM)[:, 0, 0]

    def _compute_predictor(self, x: Array, columns: Sequence[Array]) -> Array:
        """The main predictor eta (n) at x."""
        theta = self._compute_theta(x)[:, None, None]
        return self.regression.compute_predictors(theta, list(columns))[0][0, 0]

    def _find_increasing_sides(self, x: Array) -> Array:
        """`find_increasing_side` for each row."""
        starting_values = self._starting_values
        theta = self._compute_theta(x)
        scale = starting_values.estimate_predictor_scale(0)
        n = starting_values.data.n
        sides = []
        for rows in np.array_split(np.arange(n), 1 + n // MONOTONICITY_BLOCK_SIZE):
            data = starting_values.data.select_rows(rows)
            grid = np.repeat(starting_values.null_fit[0] + scale * MONOTONICITY_GRID, data.n, axis=1)
            # A narrow peak would be near the row's current eta. The irrational offset avoids the grid.
            current = self._compute_predictor(x, data.columns) + 1e-3 * np.pi * scale
            eta = np.sort(np.r_[grid, current[None]], axis=0)
            sides.append(find_increasing_side(self.terms.evaluate_at_predictor(theta, data, eta)))
        return np.concatenate(sides)

    def _move_inside_bounds(self, x: Array) -> Array:
        """x, if every row is well inside the link's bounds; otherwise such a point, if there is one."""
        assert self.basis is not None
        columns = self._starting_values.data.columns
        scale = self._starting_values.estimate_predictor_scale(0)
        low, high = self.main.link.bounds
        eta = self._compute_predictor(x, columns)
        slack = np.r_[eta - low, high - eta] / scale
        min_slack = slack.min()
        if not min_slack < MIN_START_SLACK:
            return x
        basis = self.basis[..., 0]
        changes = [self._compute_predictor(x + direction[:, None], columns) - eta for direction in basis.T]
        Z = np.transpose(changes) / scale
        if not np.isfinite(Z).all():
            return x
        # A linear program maximizes the least slack, up to 1. Its variables are the step and that slack.
        is_finite = slack < np.inf
        solution = scipy.optimize.linprog(
            c=-np.eye(len(x) + 1)[-1],
            A_ub=np.c_[np.r_[-Z, Z], np.ones(len(slack))][is_finite],
            b_ub=slack[is_finite],
            bounds=[(None, None)] * len(x) + [(None, 1)],
        )
        if not solution.success:
            return x
        max_slack = solution.x[-1]
        if max_slack / 10 <= max(min_slack, 0):
            return x
        fraction = (max_slack / 10 - min_slack) / (max_slack - min_slack)
        return x + fraction * (basis @ solution.x[:-1])[:, None]
