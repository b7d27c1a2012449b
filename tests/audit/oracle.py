"""Likelihood inference by SciPy's optimizers and dense grids, on data in well-scaled units."""

import numpy as np
from scipy import optimize, special, stats

from .checker import OracleInconclusive
from .models import ModelCase

INVALID_LOGLIK = -1e12  # replaces NaN and infinity, which the optimizers cannot handle
MAX_GRADIENT = 1e-4  # at which BFGS is taken to have converged
# Beyond these limits on the unconstrained scale, the search may be approaching a boundary.
MAX_REGULAR_SE = 3
MAX_DISTANCE_FROM_TRUTH = 8
MAX_SCALAR_DISTANCE_FROM_TRUTH = 38  # A Cauchy estimate can be far from the truth.
GRID_RADIUS = 8  # in standard errors


def compute_cutoff(level):
    """Return the drop in log-likelihood at the limits of a likelihood-ratio interval."""
    return stats.chi2.ppf(level, 1) / 2


def find_local_maximum(function, start):
    """Return a local maximizer and the maximum, by BFGS and, if that fails, Nelder-Mead."""
    if not len(start):
        return start, function(start)

    def compute_loss(u):
        return -function(u)

    solution = optimize.minimize(compute_loss, start, method="BFGS", jac="3-point", options={"gtol": 1e-7})
    if np.abs(solution.jac).max() > MAX_GRADIENT or -solution.fun < INVALID_LOGLIK / 10:
        simplex = solution.x + np.eye(len(start) + 1, len(start)) / 4
        options = {"xatol": 1e-8, "fatol": 1e-11, "initial_simplex": simplex}
        solution = optimize.minimize(compute_loss, solution.x, method="Nelder-Mead", options=options)
    return solution.x, -solution.fun


class Oracle:
    """The maximum likelihood fit of one sample.

    Points `u` are on the unconstrained (identity, log or logit) scale, with the parameters on the first axis.
    """

    def __init__(self, case: ModelCase, data: list, truth: list, rng: np.random.Generator):
        self.case = case
        self.data = data
        self.domains = list(case.params.values())
        true_u = self.unconstrain_point(np.array(truth))
        maxima = [
            find_local_maximum(self.compute_loglik, start) for start in self._propose_starts(true_u, rng)
        ]
        self.u, self.max_loglik = max(maxima, key=lambda maximum: maximum[1])
        self.theta = self.constrain_point(self.u)

        self.j = -self.compute_hessian(self.u)
        if np.isfinite(self.j).all() and np.linalg.eigvalsh(self.j)[0] > 0:
            self.unconstrained_se = np.sqrt(np.diag(np.linalg.inv(self.j)))
        else:
            self.unconstrained_se = np.full(len(self.u), np.inf)
        derivative = (self.constrain_point(self.u + 1e-6) - self.constrain_point(self.u - 1e-6)) / 2e-6
        self.se = self.unconstrained_se * derivative

        max_distance = MAX_SCALAR_DISTANCE_FROM_TRUTH if len(self.u) == 1 else MAX_DISTANCE_FROM_TRUTH
        is_near_truth = (np.abs(self.u - true_u) < max_distance).all()
        self.is_reliable = bool(is_near_truth and (self.unconstrained_se < MAX_REGULAR_SE).all())

    def _propose_starts(self, true_u, rng):
        if not self.case.is_multimodal:
            return [true_u]
        if len(true_u) > 1:
            return [true_u, *(true_u + rng.normal(size=(6, len(true_u))))]
        # A location model has its local maxima near the observations.
        x = self.data[0]
        best_indices = np.argsort(self.compute_loglik(x[None]))[-12:]
        return list(x[best_indices, None])

    def constrain_point(self, u):
        return self._transform_point(u, special.expit, np.exp)

    def unconstrain_point(self, theta):
        return self._transform_point(theta, special.logit, np.log)

    def unconstrain_coordinate(self, index, value):
        return self.unconstrain_point(np.full(len(self.domains), float(value)))[index]

    def _transform_point(self, point, transform_unit, transform_positive):
        transformed = []
        for domain, value in zip(self.domains, point, strict=True):
            if domain.high == 1:
                transformed.append(transform_unit(value))
            elif domain.low == 0:
                transformed.append(transform_positive(value))
            else:
                transformed.append(value)
        return np.array(transformed)

    def compute_terms(self, u):
        return self.case.logpdfs[0](*self.data, *self.constrain_point(u)[..., None])

    def compute_loglik(self, u):
        total = self.compute_terms(u).sum(axis=-1)
        return np.nan_to_num(total, nan=INVALID_LOGLIK, neginf=INVALID_LOGLIK, posinf=INVALID_LOGLIK)

    def compute_scores(self, u, h=1e-5):
        """Return each observation's score, with shape (p, n), by central differences."""
        steps = h * np.eye(len(u))
        return (self.compute_terms(u[:, None] + steps) - self.compute_terms(u[:, None] - steps)) / (2 * h)

    def compute_hessian(self, u, h=2e-4):
        differences = [
            (self.compute_scores(u + step, h) - self.compute_scores(u - step, h)).sum(axis=1)
            for step in h * np.eye(len(u))
        ]
        return np.array(differences) / (2 * h)

    def maximize_restricted(self, index, value):
        """Return the maximizer with u[index] = value, by continuation, and the drop in log-likelihood."""
        nuisance = np.delete(self.u, index)
        for fixed in np.linspace(self.u[index], value, 4)[1:]:
            nuisance, loglik = find_local_maximum(
                lambda free, fixed=fixed: self.compute_loglik(np.insert(free, index, fixed)), nuisance
            )
        return np.insert(nuisance, index, value), self.max_loglik - loglik

    def find_range(self, g, level=0.95):
        """Return the minimum and maximum of g(theta) within the cut-off, for one or two parameters.

        A grid locates them on each side of the estimate, and a constrained optimizer refines them.
        """
        p = len(self.u)
        cutoff = compute_cutoff(level)
        cholesky_factor = np.linalg.cholesky(np.linalg.inv(self.j))

        def unstandardize_points(z):
            return self.u[:, None] + cholesky_factor @ z.reshape(p, -1)

        def compute_slack(z):
            return self.compute_loglik(unstandardize_points(z)) - self.max_loglik + cutoff

        def evaluate_target(z):
            return g(self.constrain_point(unstandardize_points(z)))

        axis = np.linspace(-GRID_RADIUS, GRID_RADIUS, 4001 if p == 1 else 81)
        grid = np.array(np.meshgrid(*[axis] * p)).reshape(p, -1)
        grid = grid[:, compute_slack(grid) > 0]
        if np.abs(grid).max() > GRID_RADIUS - 0.5:
            raise OracleInconclusive("the likelihood region extends beyond the grid")

        values = evaluate_target(grid)
        width = np.ptp(values)
        half_spaces = np.array([grid[0] >= 0, grid[0] <= 0, grid[-1] >= 0, grid[-1] <= 0])
        candidates = [values.min(), values.max()]
        for sign in (-1, 1):
            for index in np.unique(np.where(half_spaces, sign * values, np.inf).argmin(axis=1)):
                z = optimize.minimize(
                    lambda z, sign=sign: sign * evaluate_target(z)[0] / width,
                    grid[:, index],
                    method="SLSQP",
                    bounds=grid[:, index, None] + [-1, 1],
                    constraints={"type": "ineq", "fun": compute_slack},
                    tol=1e-9,
                ).x
                candidates.extend(evaluate_target(z)[compute_slack(z) > -1e-5])
        return np.array([min(candidates), max(candidates)])
