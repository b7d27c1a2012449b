"""Fit a batch of Poisson log-linear models, including those whose MLE has means of exactly zero."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters, vector
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.batch import Batch
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.newton import maximize_newton

RANK_TOLERANCE = 1e-9  # The designs hold 0 and 1, so a smaller singular value or entry is rounding error.
CONE_RIDGE = 1e-7  # Stops large weights from reaching a point through rounding errors.
CONE_DISTANCE_ATOL = 1e-4
EMPTY_CELL_START = 0.5  # Replaces a count of zero in the starting values.
MIN_WEIGHT = 1e-8  # Keeps the information of cells with tiny means invertible.
SCORE_ATOL = 1e-6  # in coordinates where the information is the identity
MAX_RESTARTS = 40
NEWTON_ITERATIONS_PER_RESTART = 3
NEWTON_TOLERANCE_FACTOR = 1e-3
# The gain starts at 0, so short difference steps lose no precision; cells with tiny means need them.
GAIN_MAGNITUDE = 1e-4


def detect_unbounded_below(X: Array, is_empty: Array, targets: Array) -> Array:
    """Whether each target'beta can go to -inf with no loss of likelihood, for each design in X.

    A direction of recession leaves the occupied cells' means unchanged and raises no empty cell's. By
    Farkas's lemma, none lowers a target exactly when its negative is in the cone of the empty cells' rows.
    """
    occupied = X[:, ~is_empty]
    null_projection = np.eye(X.shape[2]) - np.linalg.pinv(occupied, rtol=RANK_TOLERANCE) @ occupied

    def project_rows(rows: Array) -> Array:
        projected = rows @ null_projection
        return np.where(np.abs(projected) > RANK_TOLERANCE, projected, 0)

    generators = project_rows(X[:, is_empty])
    projected_targets = project_rows(targets)
    is_unbounded = projected_targets.any(axis=2)
    if is_empty.any():
        for k, i in np.argwhere(is_unbounded):
            is_unbounded[k, i] = _is_outside_cone(generators[k], -projected_targets[k, i])
    return is_unbounded


def _is_outside_cone(generators: Array, point: Array) -> bool:
    count = len(generators)
    matrix = np.vstack([generators.T, CONE_RIDGE * np.eye(count)])
    _, distance = scipy.optimize.nnls(matrix, np.r_[point, np.zeros(count)])
    return distance > CONE_DISTANCE_ATOL


class PoissonFit(NamedTuple):
    log_means: Array  # (model, cell)
    deviance: Array  # NaN where the iteration did not converge


@dataclass
class _FitState(Batch):
    log_means: Array  # (cell, model)


@dataclass
class _LoglikGain:
    """The increase in log-likelihood when the log means change by Z x, for a batch of models."""

    y: Array
    means: Array
    Z: Array
    is_unused: Array

    def __call__(self, points: Array, batch_indices: Array) -> Array:
        x = points.transpose(2, 0, 1)
        change = self.Z[batch_indices] @ x
        gain = self.y @ change - (self.means[batch_indices, None] @ np.expm1(change))[:, 0]
        # Models differ in rank. A quadratic penalty holds each unused coordinate at zero.
        gain -= (self.is_unused[batch_indices, None] @ x**2)[:, 0] / 2
        return np.where(np.isfinite(gain), gain, -np.inf).T


class PoissonModels:
    """The models log mean = offset + X beta, for designs X (model, cell, term) and given empty cells.

    Where the supremum needs a mean of zero, that cell is set to zero and the rest are fitted: the extended
    MLE of Fienberg and Rinaldo (2012), Annals of Statistics 40, 996-1023.
    """

    def __init__(self, X: Array, is_empty: Array) -> None:
        self.is_positive = np.ones(X.shape[:2], bool)  # (model, cell): whether the fitted mean is positive
        if is_empty.any():
            self.is_positive[:, is_empty] = ~detect_unbounded_below(X, is_empty, X[:, is_empty])
        U, s, Vt = np.linalg.svd(X * self.is_positive[:, :, None], full_matrices=False)
        self.is_unused = s < RANK_TOLERANCE  # (model, term): the zero columns of `basis`
        self.basis = U * ~self.is_unused[:, None] * self.is_positive[:, :, None]
        self.df = self.is_positive.sum(axis=1) - (~self.is_unused).sum(axis=1)
        # Where the intercept is estimable, it is this linear combination of the log means.
        intercept_coordinates = Vt[:, :, 0] / np.where(self.is_unused, 1, s)
        self.intercept_weights = np.einsum("kij,kj->ki", self.basis, intercept_coordinates)

    @np.errstate(all="ignore")
    def fit_counts(self, y: Array, offset: float = 0) -> PoissonFit:
        start = _FitState(self._compute_start(y, offset).T)
        is_valid = np.ones(len(self.basis), bool)
        result = run_iterations(partial(self._refine_fit, y), start, MAX_RESTARTS, is_valid)
        log_means = np.ascontiguousarray(result.state.log_means.T)
        return PoissonFit(log_means, np.where(result.converged, _compute_deviance(y, log_means), np.nan))

    def estimate_intercept(self, log_means: Array) -> tuple[Array, Array]:
        """The intercept, and its variance from the inverse information."""
        intercept = (self.intercept_weights * np.where(self.is_positive, log_means, 0)).sum(axis=1)
        loadings = np.einsum("ki,kij->kj", self.intercept_weights, self._whiten_basis(np.exp(log_means)))
        return intercept, (loadings**2).sum(axis=1)

    def _whiten_basis(self, weights: Array, batch_indices: Array | slice = slice(None)) -> Array:
        """A basis Z of the log means with Z' diag(weights) Z = I, apart from its unused columns."""
        basis = self.basis[batch_indices]
        padding = self.is_unused[batch_indices, None] * np.eye(self.is_unused.shape[1])
        R = np.linalg.qr(np.hstack([np.sqrt(weights)[..., None] * basis, padding]), mode="r")
        return basis @ np.linalg.inv(R)

    def _compute_start(self, y: Array, offset: float) -> Array:
        """The log means from least squares on the log counts: weighted or not, whichever fits better."""
        counts = np.where(y > 0, y, EMPTY_CELL_START)
        response = np.log(counts) - offset

        def project_response(Z: Array, weights: Array) -> Array:
            fitted = offset + np.einsum("kij,kj->ki", Z, (weights * response) @ Z)
            return np.where(self.is_positive, fitted, -np.inf)

        weighted = project_response(self._whiten_basis(counts), counts)
        unweighted = project_response(self.basis, np.ones(len(y)))
        is_weighted_better = _compute_deviance(y, weighted) < _compute_deviance(y, unweighted)
        return np.where(is_weighted_better[:, None], weighted, unweighted)

    def _refine_fit(
        self, y: Array, state: _FitState, batch_indices: Array, iteration: int
    ) -> tuple[_FitState, Array | StopReason]:
        """Test for convergence, and take a few Newton steps for the other models.

        The steps maximize the gain from the current point, which keeps its precision however large the
        deviance is.
        """
        log_means = state.log_means.T.copy()
        means = np.exp(log_means)
        Z = self._whiten_basis(np.maximum(means, MIN_WEIGHT), batch_indices)
        score = np.einsum("ki,kij->kj", y - means, Z)
        is_converged = np.abs(score).max(axis=1) < SCORE_ATOL
        if is_converged.all():
            return state, StopReason.CONVERGED

        running = np.flatnonzero(~is_converged)
        gain = _LoglikGain(y, means[running], Z[running], self.is_unused[batch_indices[running]])
        p = self.is_unused.shape[1]
        space = Parameters({"x": vector(p)})
        objective = Objective.from_unconstrained(gain, space, GAIN_MAGNITUDE, len(running))
        origin = np.zeros((p, len(running)))
        iterate = maximize_newton(
            objective,
            origin,
            np.arange(len(running)),
            basis=make_diagonal(origin + 1),
            tolerance_factor=NEWTON_TOLERANCE_FACTOR,
            max_iterations=NEWTON_ITERATIONS_PER_RESTART,
        )
        log_means[running] += np.einsum("kij,jk->ki", gain.Z, iterate.x)
        return _FitState(log_means.T), np.where(is_converged, StopReason.CONVERGED, StopReason.RUNNING)


def _compute_deviance(y: Array, log_means: Array) -> Array:
    log_ratio = log_means - np.log(y)
    return 2 * np.where(y > 0, y * (np.expm1(log_ratio) - log_ratio), np.exp(log_means)).sum(axis=1)
