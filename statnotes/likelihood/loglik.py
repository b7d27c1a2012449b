"""A model's functions bound to data: the log-likelihood, the score and the information at any point."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data, read_clusters
from statnotes.core.domains import Parameters
from statnotes.core.results import unwrap_scalar
from statnotes.core.status import warn_inference
from statnotes.core.tables import Picklable
from statnotes.evaluation.functions import ParameterFunction
from statnotes.evaluation.row_requirements import has_shared_rows
from statnotes.evaluation.terms import Terms
from statnotes.numerics.basis import make_diagonal, move_batch_first
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.continuity import Limit
from statnotes.numerics.derivatives import compute_derivatives, differentiate_terms
from statnotes.numerics.objective import BatchMap, Objective, Subsampling
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.scale import estimate_scale
from statnotes.numerics.search.global_search import PILOT_COUNT, find_global_maximum
from statnotes.numerics.search.optimum import Optimum

from .points import Points, parse_points
from .simulated_information import (
    INFORMATION_DRAW_COUNT,
    INFORMATION_RTOL,
    choose_sample_count,
    estimate_information,
    simulate_to_tolerance,
)
from .specification import Specification
from .structure import ModelStructure

SUBSAMPLE_THRESHOLD = 20_000  # With more rows, the search begins on a subsample.
FIRST_SUBSAMPLE_SIZE = 1000
SECOND_SUBSAMPLE_THRESHOLD = 100_000  # With more observations, there is an intermediate subsample.
SECOND_SUBSAMPLE_DIVISOR = 30
PILOT_ROW_COUNT = 5000  # in each pilot replicate of such data


class Likelihood(Picklable):
    """The log-likelihood of one sample, made by `Model.likelihood`. See chapter 7.

    Call it, or any of `score`, `observed_information` and `expected_information`, with the parameters by
    name, as numbers or as arrays that broadcast, or with one array that has them on its last axis. Where
    the data are impossible the log-likelihood is -inf.

    Attributes
    ----------
    n : int
        The number of observations, counting weights.

    Examples
    --------
    >>> loglik = sn.families.exponential.likelihood([1, 2, 3])
    >>> loglik(rate=1), loglik(rate=[0.5, 2]).round(3)
    (-6.0, array([-5.079, -9.921]))
    """

    # Whether the objective calls `specification.logpdf` on the rows. A subclass may use other formulas.
    sums_logpdf = True

    def __init__(self, specification: Specification, data: Data) -> None:
        self.specification = specification
        self.data = data
        self.n = data.observation_count
        self.space = specification.space
        if data.column_labels:
            self.space = Parameters(specification.space.declared, data.column_labels)
        self.terms = self.make_terms()
        self.candidates = StartCandidates(data.columns)
        self.objective = self.make_objective()

    @np.errstate(all="ignore")
    def __call__(self, theta: Any = None, /, **named: Any) -> Any:
        points, shape = parse_points(self.space, theta, named)
        in_domain = ((self.space.low <= points.T) & (self.space.high >= points.T)).all(axis=1)
        values = np.full(points.shape[1], -np.inf)
        values[in_domain] = self.objective.function(points[:, in_domain, None], FIRST_PROBLEM)[:, 0]
        return unwrap_scalar(values.reshape(shape))

    def score(self, theta: Any = None, /, **named: Any) -> Array:
        """The gradient U of the log-likelihood of the whole sample. See chapter 7.

        Parameters
        ----------
        theta : array_like, shape (..., p), optional
            The points, with the parameters on the last axis.
        **named : array_like
            Every parameter by name, in place of `theta`.

        Returns
        -------
        ndarray, shape (..., p)
            The score at each point.

        Raises
        ------
        ValueError
            If the log-likelihood is not finite in a neighbourhood of some point.

        Examples
        --------
        >>> sn.families.exponential.likelihood([1, 2, 3]).score(rate=1).round(6)  # n / rate - sum(x)
        array([-3.])
        """
        U, _ = self._compute_derivatives(parse_points(self.space, theta, named))
        return U

    def observed_information(self, theta: Any = None, /, **named: Any) -> Array:
        """The negative Hessian j of the log-likelihood of the whole sample. See chapter 7.

        Parameters
        ----------
        theta : array_like, shape (..., p), optional
            The points, with the parameters on the last axis.
        **named : array_like
            Every parameter by name, in place of `theta`.

        Returns
        -------
        ndarray, shape (..., p, p)
            The observed information at each point.

        Raises
        ------
        ValueError
            If the log-likelihood is not finite in a neighbourhood of some point.

        Examples
        --------
        >>> sn.families.exponential.likelihood([1, 2, 3]).observed_information(rate=0.5).round(4)
        array([[12.]])
        """
        _, j = self._compute_derivatives(parse_points(self.space, theta, named))
        return j

    @np.errstate(all="ignore")
    def expected_information(self, theta: Any = None, /, **named: Any) -> Array:
        """The Fisher information in the whole sample. See chapter 7.

        It comes from the model's `information`. Otherwise it is the variance of the total score in a seeded
        run of its `sample`, to about 1%.

        Parameters
        ----------
        theta : array_like, shape (..., p), optional
            The points, with the parameters on the last axis.
        **named : array_like
            Every parameter by name, in place of `theta`.

        Returns
        -------
        ndarray, shape (..., p, p)
            The expected information at each point. It is NaN, with a warning, if millions of simulated
            observations do not give that accuracy, as for very rare events or over 5,000 dependent rows.

        Raises
        ------
        ValueError
            If the model has neither `information` nor `sample`.

        Examples
        --------
        >>> sn.families.poisson.likelihood([1, 2, 3]).expected_information(mean=2)  # n / mean
        array([[1.5]])
        """
        points, shape = parse_points(self.space, theta, named)
        p, point_count = points.shape
        information = self.compute_fisher_information(points, np.zeros(point_count, int))
        if self.specification.information is None and np.isnan(information).any():
            warn_inference(
                "not_converged: the simulated information is too noisy; give `information=` (chapter 7)."
            )
        return information.reshape(*shape, p, p)

    # The remaining methods are internal to the package. Families and regressions override some of them.

    @property
    def is_ready_family(self) -> bool:
        """Whether the log-density is one of the package's, whose rows are single independent observations."""
        return self.describe_structure().specification.broadcasts

    def get_column(self, name: str) -> Any:
        """The values of a named column. A regression looks in its table."""
        return self.data.get_column(name)

    def read_clusters(self, cluster: Any) -> Array:
        """Each row's cluster as a number from 0, from labels or the name of a column."""
        labels = self.get_column(cluster) if isinstance(cluster, str) else cluster
        return read_clusters(labels, self.data.n, self.data.index)

    def make_terms(self) -> Terms:
        """The evaluator of each observation's log-density."""
        return Terms(self.specification.logpdf, self.space, self.data)

    def make_loglik(self) -> BatchMap:
        """The log-likelihood of each replicate. A family computes it from sufficient statistics."""
        return self.terms

    def make_objective(self) -> Objective:
        """The log-likelihood as the solvers take it."""
        loglik = self.make_loglik()
        terms = self.terms  # A reference to self from the objective would make pickling recurse.
        approximation = (lambda: terms.float32_terms) if loglik is terms else None
        return Objective.from_function(
            loglik, self.space, self.n, self.data.replicate_count, approximation=approximation
        )

    def replace_data(self, data: Data) -> Likelihood:
        """The same model on other data."""
        return Likelihood(self.specification, data)

    def apply_limit(self, limit: Limit) -> Likelihood:
        """The same likelihood, with each log-density extrapolated from nearby parameter values."""
        logpdf = self.specification.logpdf

        @wraps(logpdf)  # The signature supplies the names of the data.
        def extrapolate_logpdf(*columns: Array, **theta: Any) -> Array:
            values = []
            for move in limit.moves.T:
                shifts = self.space.to_kwargs(move)
                shifted = {name: theta[name] + shift for name, shift in shifts.items()}
                values.append(logpdf(*columns, **shifted))
            return limit.extrapolate(values)

        return Likelihood(replace(self.specification, logpdf=extrapolate_logpdf), self.data)

    def describe_structure(self) -> ModelStructure:
        """The model, its responses and any design matrices, for `sn.compare`."""
        return ModelStructure(self.specification, self.data.get_columns(), designs={}, formula="")

    def maximize(self, start: Array) -> Optimum:
        """The maximum for every replicate. `start` (p, B) is on the unconstrained scale, and may hold NaN."""
        # Only this search uses the subsamples: a restricted one starts from its result.
        objective = self.objective
        if not objective.subsampling and self._can_subsample():
            objective = replace(objective, subsampling=self._plan_subsampling())
        best, multimodal = find_global_maximum(
            objective, self.candidates, start, make_pilots=self._make_pilots
        )
        return Optimum(self.objective, self.candidates, best, multimodal)

    def explain_status(self, optimum: Optimum) -> list[str]:
        """Model-specific details of a status other than "ok". A regression names the terms that cause it."""
        return []

    def compute_fisher_information(self, theta: Array, replicate_indices: Array) -> Array:
        """The expected information (B, p, p) at each column of `theta` (p, B), for its replicate."""
        information = self.specification.information
        p = len(theta)
        problems = zip(theta.T, replicate_indices, strict=True)
        if information is None:
            return np.array([self._simulate_information(point, index) for point, index in problems])
        if self.specification.get_covariates(information):
            arguments = (self.build_arguments(information, point, index) for point, index in problems)
            matrices = np.array([information(**named) for named in arguments])
        else:
            per_observation = ParameterFunction(information, self.space, "information", theta[:, 0])
            matrices = self.n * per_observation(theta).T
        if matrices[0].size != p * p:
            raise ValueError(f"information must return a {p} x {p} matrix, not {matrices[0].size} value(s)")
        return matrices.reshape(-1, p, p)

    def build_arguments(
        self, function: Callable | None, theta: Array, replicate_index: int
    ) -> dict[str, Any]:
        """The keyword arguments of `sample` or `information`: the parameters, and the covariates it takes."""
        parameters = self.space.to_kwargs(theta)
        covariate_names = self.specification.get_covariates(function)
        if not covariate_names:
            return parameters
        columns = self.data.expand_weights(replicate_index).get_columns()
        named_columns = dict(zip(self.specification.data_names, columns, strict=False))
        return {name: named_columns[name] for name in covariate_names} | parameters

    def simulate(
        self, theta: Array, replicate_index: int, count: int, rng: np.random.Generator
    ) -> Likelihood:
        """The likelihood of `count` samples from the model at `theta`, with one replicate's covariates."""
        arguments = self.build_arguments(self.specification.sample, theta, replicate_index)
        data = self.specification.draw_samples(rng, count, self.n, arguments)
        return self.replace_data(replace(data, column_labels=self.data.column_labels))

    def compute_scores(self, objective: Objective, x: Array, basis: Array) -> Array:
        """Each observation's score (replicate, n, direction) along `basis`, at one point x of `objective`."""
        replicate_indices = np.arange(self.data.replicate_count)

        def evaluate_terms(points: Array) -> Array:
            theta = objective.theta(points, FIRST_PROBLEM).repeat(len(replicate_indices), axis=2)
            return self.terms.evaluate(theta, replicate_indices)

        return differentiate_terms(evaluate_terms, objective, x, basis)

    def simulate_scores(
        self, theta: Array, replicate_index: int, draw_count: int, rtol: float
    ) -> tuple[Likelihood, Array | None]:
        """Samples from the model at `theta`, and their scores (sample, unit, p) on the declared scale.

        A unit is a row or, if the rows' scores may be correlated, the whole sample. It starts with about
        `draw_count` observations, and adds more until the variances of the scores have the relative standard
        error `rtol`. The scores are None if that takes too many.
        """
        x = self.space.unconstrain(theta)[:, None]

        def draw_scores(sample_count: int, rng: np.random.Generator) -> tuple[Likelihood, Array]:
            samples = self.simulate(theta, replicate_index, sample_count, rng)
            scale = estimate_scale(samples.objective, x, FIRST_PROBLEM)
            U = samples.compute_scores(samples.objective, x, make_diagonal(scale))
            return samples, U / (scale[:, 0] * self.space.differentiate_transform(theta)[0])

        def needs_totals(samples: Likelihood) -> bool:
            return not self.is_ready_family and has_shared_rows(samples.terms, theta)

        sample_count = choose_sample_count(draw_count, self.n, is_looped=not self.terms.evaluator.is_batched)
        return simulate_to_tolerance(draw_scores, needs_totals, sample_count, rtol)

    def _can_subsample(self) -> bool:
        if self.data.n <= SUBSAMPLE_THRESHOLD:
            return False
        if self.is_ready_family:
            return True
        # Consecutive rows keep their groups and lags. The search continues on all the data, so this suffices.
        first_rows = self.replace_data(self.data.select_rows(slice(FIRST_SUBSAMPLE_SIZE))).terms
        try:
            return first_rows.measure_row_dependence().is_row_wise and first_rows.error is None
        except IndexError, ValueError:  # The function reads a full-length array.
            return False

    def _plan_subsampling(self) -> Subsampling:
        sizes = [FIRST_SUBSAMPLE_SIZE]
        if self.n > SECOND_SUBSAMPLE_THRESHOLD:
            sizes.append(self.n // SECOND_SUBSAMPLE_DIVISOR)
        return Subsampling(
            lambda size: self.replace_data(self.data.draw_subsample(size)).objective, tuple(sizes)
        )

    def _make_pilots(self) -> tuple[Objective, StartCandidates]:
        """Outliers cause multiple maxima, so the most extreme replicates test for them."""
        data = self.data.draw_subsample(PILOT_ROW_COUNT) if self._can_subsample() else self.data
        extremes = self.replace_data(data.build_extreme_replicates(PILOT_COUNT))
        return extremes.objective, extremes.candidates

    def _simulate_information(self, theta: Array, replicate_index: int) -> Array:
        if self.specification.sample is None:
            raise ValueError("expected information requires a model with `information=` or `sample=`")
        _, U = self.simulate_scores(theta, replicate_index, INFORMATION_DRAW_COUNT, INFORMATION_RTOL)
        if U is None:
            return np.full((len(theta), len(theta)), np.nan)
        return estimate_information(U)

    @np.errstate(all="ignore")
    def _compute_derivatives(self, points: Points) -> tuple[Array, Array]:
        """The score U and the observed information j on the declared scale, in the shape of `points`."""
        theta, shape = points
        p, point_count = theta.shape
        x = self.space.unconstrain(theta)
        steps, gradient, curvature = compute_derivatives(self.objective, x, np.zeros(point_count, int))
        is_finite = np.isfinite(curvature).all(axis=(0, 1))
        if not is_finite.all():
            point = self.space.format_point(theta[:, is_finite.argmin()])
            raise ValueError(f"the log-likelihood has no derivatives at {point}: it is not finite nearby")
        # The differences are per step. The inverse of the steps converts them to per unit of theta.
        declared_steps = steps * self.space.differentiate_transform(theta)[0][:, None]
        inverse_steps = np.linalg.inv(move_batch_first(declared_steps))
        U = np.einsum("bji,jb->bi", inverse_steps, gradient)
        j = inverse_steps.mT @ move_batch_first(curvature) @ inverse_steps
        return U.reshape(*shape, p), j.reshape(*shape, p, p)
