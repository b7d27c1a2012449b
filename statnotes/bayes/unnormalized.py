"""Bayes' rule without its normalizing constant: the likelihood times the prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.evaluation.batched_array import BatchedArrayFunction
from statnotes.likelihood.loglik import Likelihood
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.integrand.density import (
    Density,
    LogDensity,
    compute_unconstrained_limits,
    extrapolate_beyond_limits,
    sum_log_jacobians,
)
from statnotes.numerics.optimize.starts import StartCandidates

PRIOR_START_CANDIDATES = StartCandidates([np.array([[-1.0, 0.0, 1.0]])])  # in place of the data's
CONSTANT_PRIOR_POINT_COUNT = 50
EXTRAPOLATION_MARGIN = 2  # in u, so that the ends of a grid are free of rounding noise


@dataclass(frozen=True)
class UnnormalizedPosterior:
    """The likelihood times the prior, or the prior alone if `likelihood` is None.

    Its methods take points u (p, N) on the unconstrained scale.
    """

    space: Parameters
    log_prior: LogDensity  # of points theta on the declared scale
    likelihood: Likelihood | None = None
    may_have_spikes: bool = False  # the prior is a user's function, which may be a mixture
    start: Array | float = np.nan  # a point u (p,) of positive density, if one is known
    start_sd: Array | None = None  # a scale around `start`, at which to scan for spikes

    @property
    def label(self) -> str:
        return "prior" if self.likelihood is None else "posterior"

    def evaluate_declared_log_density(self, u: Array) -> Array:
        """log L(theta) + log pi(theta), the log-density of theta; -inf where that is NaN or +inf."""
        return self._evaluate_log_product(self.space.constrain(u))

    def evaluate_unconstrained_log_density(self, u: Array) -> Array:
        """The log-density of u, which includes the Jacobian.

        A vague or singular prior can have much of its mass where theta rounds to an end of its domain.
        """
        if np.abs(u[self.space.is_bounded]).max(initial=0) > self._min_limit:
            return extrapolate_beyond_limits(self._evaluate_log_with_jacobian, self._limits, u)
        return self._evaluate_log_with_jacobian(u)

    def evaluate_loglik(self, u: Array) -> Array:
        return self._evaluate_loglik(self.space.constrain(u))

    def evaluate_log_prior(self, u: Array) -> Array:
        """log pi(theta), without the Jacobian; -inf where that is NaN or +inf."""
        logs = self.log_prior(self.space.constrain(u))
        return np.where(logs < np.inf, logs, -np.inf)

    def make_density(self, evaluate_log_density: LogDensity) -> Density:
        """A `Density` for any of these log-densities."""
        likelihood = self.likelihood
        return Density(
            evaluate_log_density,
            self.space,
            candidates=PRIOR_START_CANDIDATES if likelihood is None else likelihood.candidates,
            term_count=1 if likelihood is None else likelihood.n,
            is_exact_zero=self._is_exact_zero,
            evaluate_log_factor=self.evaluate_log_prior if self.may_have_spikes else None,
            start=self.start,
            start_sd=self.start_sd,
        )

    def has_constant_prior(self) -> bool:
        """Whether the prior is equal at random points that span many orders of magnitude."""
        rng = np.random.default_rng(0)
        u = np.sinh(rng.uniform(-30, 30, (len(self.space), CONSTANT_PRIOR_POINT_COUNT)))
        return bool(np.ptp(self.log_prior(self.space.constrain(u))) == 0)

    @cached_property
    def _limits(self) -> Array:
        """The range (2, p) of u beyond which a bounded parameter's tail is extrapolated."""
        limits = compute_unconstrained_limits(self.space) + np.array([[1], [-1]]) * EXTRAPOLATION_MARGIN
        return np.where(self.space.is_bounded, limits, [[-np.inf], [np.inf]])

    @cached_property
    def _min_limit(self) -> float:
        return min(-self._limits[0].max(), self._limits[1].min())

    def _evaluate_log_with_jacobian(self, u: Array) -> Array:
        theta = self.space.constrain(u)
        return np.fmax(self._evaluate_log_product(theta) + sum_log_jacobians(self.space, theta), -np.inf)

    def _evaluate_log_product(self, theta: Array) -> Array:
        logs = self._evaluate_loglik(theta)
        is_possible = logs > -np.inf
        if is_possible.any():
            logs[is_possible] += self.log_prior(theta if is_possible.all() else theta[:, is_possible])
        return np.where(logs < np.inf, logs, -np.inf)

    def _evaluate_loglik(self, theta: Array) -> Array:
        likelihood = self.likelihood
        if likelihood is None:
            return np.zeros(theta.shape[1])
        if likelihood.sums_logpdf and not likelihood.terms.evaluator.is_batched:
            return self._batched_array_loglik(theta)
        return self._evaluate_objective(theta)

    def _evaluate_objective(self, theta: Array) -> Array:
        assert self.likelihood is not None
        return self.likelihood.objective.function(theta[:, :, None], FIRST_PROBLEM)[:, 0]

    @cached_property
    def _batched_array_loglik(self) -> BatchedArrayFunction:
        """The log-likelihood for a log-density that does not broadcast, such as one of vector parameters."""
        assert self.likelihood is not None
        data = self.likelihood.data
        logpdf = self.likelihood.terms.function
        columns = data.get_columns()
        weights = np.ones(data.n) if data.weights is None else data.weights[0]
        return BatchedArrayFunction(
            lambda **theta: logpdf(*columns, **theta) @ weights, self.space, self._evaluate_objective, data.n
        )

    def _is_exact_zero(self, u: Array) -> bool:
        theta = self.space.constrain(u)
        # An overflow in the prior then gives NaN, where it would otherwise give -inf.
        with np.errstate(over="raise"):
            log_prior = self.log_prior(theta[:, None])[0]
        if log_prior == -np.inf:
            return True
        return self.likelihood is not None and self.likelihood.terms.is_exact_zero(theta, 0)
