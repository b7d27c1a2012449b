"""The bootstrap's resampling schemes: cases, clusters, and samples from the fitted model. See chapter 21."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import MAX_REPEATED_ROWS
from statnotes.core.tables import Picklable
from statnotes.core.validation import convert_to_count
from statnotes.evaluation.row_requirements import has_shared_rows
from statnotes.evaluation.targets import Target
from statnotes.likelihood.loglik import Likelihood
from statnotes.likelihood.mle import MLE
from statnotes.likelihood.sandwich import apply_sandwich
from statnotes.numerics.differences import choose_difference_steps, compute_axis_differences
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.simulation.chunks import Chunk, run_chunks, split_replicates

from .refit import build_leave_one_out_samples, has_unique_regular_maximum, refit_samples, repeat_maximum

MAX_CHUNK_ELEMENTS = 4 * 10**6  # numbers in the resamples of one chunk
MAX_CHUNK_SIZE = 1000  # resamples in one chunk
MIN_REPLICATES = 19  # With fewer, a test at the 5% level cannot reject.


class WeightedScores(NamedTuple):
    """The scores at the estimate whose skewness gives the acceleration of the BCa interval."""

    U: Array  # (unit, p), along the basis of the original fit
    weights: Array  # (unit,)


@dataclass(frozen=True)
class Scheme(Picklable, ABC):
    """How resamples are drawn from a single fit. A chunk always gives the same ones, so none is stored."""

    mle: MLE

    @abstractmethod
    def draw_resamples(self, chunk: Chunk) -> Likelihood:
        """The likelihood with one replicate for each resample in the chunk."""

    @abstractmethod
    def compute_scores(self, chunks: list[Chunk]) -> WeightedScores:
        """The scores of the independent units under this scheme."""

    @abstractmethod
    def apply_covariance(self, mle: MLE) -> MLE:
        """A fit with the covariance by which this scheme studentises."""

    def draw_covariance_resamples(self, chunk: Chunk) -> Likelihood:
        """The resamples of `draw_resamples`, weighted as `apply_covariance` needs them."""
        return self.draw_resamples(chunk)

    def count_elements(self) -> int:
        """The number of values that one resample stores."""
        return self.mle.likelihood.n * sum(column[0, 0].size for column in self.mle.data.columns)

    def make_chunks(self, replicates: int, rng: Any, chunk_size: int | None) -> list[Chunk]:
        if chunk_size is None:
            chunk_size = min(MAX_CHUNK_SIZE, 1 + MAX_CHUNK_ELEMENTS // self.count_elements())
        else:
            chunk_size = convert_to_count(chunk_size, "chunk", minimum=1)
        seed = int(np.random.default_rng(rng).integers(2**63))
        replicate_count = convert_to_count(replicates, "replicates", minimum=MIN_REPLICATES)
        return split_replicates(replicate_count, chunk_size, seed)

    @np.errstate(all="ignore")
    def fit_resamples(self, chunk: Chunk) -> Maximum:
        mle = self.mle
        samples = self.draw_resamples(chunk)
        weights = samples.data.weights
        if weights is None or not has_unique_regular_maximum(mle):
            return refit_samples(mle, samples).best
        # To first order the estimate moves by j^-1 times the reweighted score, which saves an iteration.
        U = weights @ np.nan_to_num(self.compute_row_scores())
        return refit_samples(mle, samples, shift=mle.basis[..., 0] @ U.T).best

    def compute_row_scores(self) -> Array:
        """The score (n, p) of each row of the original data."""
        return self.mle.compute_scores(self.mle.batch_indices)[0]


@dataclass(frozen=True)
class CaseScheme(Scheme):
    """Observations drawn with replacement."""

    is_row_wise: bool  # Each term depends on its own row only, so a resample is a weight for each row.

    def draw_resamples(self, chunk: Chunk) -> Likelihood:
        likelihood = self.mle.likelihood
        data = likelihood.data
        rng = chunk.create_rng()
        if data.weights is not None:
            counts = rng.multinomial(likelihood.n, data.weights[0] / likelihood.n, chunk.size)
        elif self.is_row_wise:
            counts = _draw_counts(rng, chunk.size, data.n)
        else:
            rows = rng.integers(data.n, size=(chunk.size, data.n))
            columns = tuple(column[0][rows] for column in data.columns)
            return likelihood.replace_data(replace(data, columns=columns))
        return likelihood.replace_data(replace(data, weights=counts.astype(float)))

    def compute_scores(self, chunks: list[Chunk]) -> WeightedScores:
        data = self.mle.data
        if not self.is_row_wise:
            return WeightedScores(self._compute_deletion_scores(), np.ones(data.n))
        counts = np.ones(data.n) if data.weights is None else data.weights[0]
        is_present = counts > 0
        return WeightedScores(self.compute_row_scores()[is_present], counts[is_present])

    def apply_covariance(self, mle: MLE) -> MLE:
        if not self.is_row_wise and has_shared_rows(self.mle.likelihood.terms, self.mle.finite_theta[:, 0]):
            raise ValueError(
                "the studentised interval needs a sandwich, which is not valid when the terms of the "
                'log-density depend on other rows; use method="bca"'
            )
        return apply_sandwich(mle, cluster_indices=None)

    def count_elements(self) -> int:
        return self.mle.data.n if self.is_row_wise else super().count_elements()

    def _compute_deletion_scores(self) -> Array:
        """The drop (n, p) in the total score when each row is deleted, since it enters other terms too."""
        mle = self.mle
        n = mle.data.n
        totals = []
        for rows in np.array_split(np.arange(n), min(n, 1 + n * self.count_elements() // MAX_CHUNK_ELEMENTS)):
            samples = build_leave_one_out_samples(mle.likelihood, rows)
            totals.append(samples.compute_scores(mle.objective, mle.x, mle.basis).sum(axis=1))
        U = np.concatenate(totals)
        return U.mean(axis=0) - U


@dataclass(frozen=True)
class ClusterScheme(Scheme):
    """Whole clusters drawn with replacement. Their terms are weighted, so two draws of one stay separate."""

    cluster_indices: Array  # the cluster of each row, numbered from 0

    def draw_resamples(self, chunk: Chunk) -> Likelihood:
        return self._draw_weighted_resamples(chunk, power=1.0)

    def draw_covariance_resamples(self, chunk: Chunk) -> Likelihood:
        # A cluster drawn m times is m clusters: its squared score counts m times, and not m² times.
        return self._draw_weighted_resamples(chunk, power=0.5)

    def compute_scores(self, chunks: list[Chunk]) -> WeightedScores:
        U = self.mle.data.sum_independent_units(self.compute_row_scores(), 0, self.cluster_indices)
        return WeightedScores(U, np.ones(len(U)))

    def apply_covariance(self, mle: MLE) -> MLE:
        return apply_sandwich(mle, self.cluster_indices)

    def count_elements(self) -> int:
        return self.mle.data.n

    def _draw_weighted_resamples(self, chunk: Chunk, power: float) -> Likelihood:
        """Weight each row by the number of draws of its cluster, raised to `power`."""
        data = self.mle.data
        counts = _draw_counts(chunk.create_rng(), chunk.size, self.cluster_indices.max() + 1)
        weights = counts[:, self.cluster_indices] ** power
        if data.weights is not None:
            weights = weights * data.weights
        return self.mle.likelihood.replace_data(replace(data, weights=weights))


@dataclass(frozen=True)
class ParametricScheme(Scheme):
    """Samples from the model at `theta`, with the observed covariates."""

    theta: Array

    def __post_init__(self) -> None:
        likelihood = self.mle.likelihood
        if likelihood.specification.sample is None:
            raise ValueError("simulating from the fit requires a model with `sample=`")
        if likelihood.n > MAX_REPEATED_ROWS:
            raise ValueError(f"a simulated sample may have up to {MAX_REPEATED_ROWS:,} observations")

    def draw_resamples(self, chunk: Chunk) -> Likelihood:
        return self.mle.likelihood.simulate(self.theta, 0, chunk.size, chunk.create_rng())

    def compute_scores(self, chunks: list[Chunk]) -> WeightedScores:
        U = np.concatenate([self._compute_sample_scores(chunk) for chunk in chunks])
        return WeightedScores(U, np.full(len(U), 1 / len(U)))

    def apply_covariance(self, mle: MLE) -> MLE:
        return mle  # The model is correct for these samples, so the observed information applies.

    def _compute_sample_scores(self, chunk: Chunk) -> Array:
        """The score (resample, p) of each whole sample at the original estimate, along its basis."""
        objective = self.draw_resamples(chunk).objective
        original = repeat_maximum(self.mle, chunk.size)
        steps = choose_difference_steps(objective, original.x, original.value, original.basis)
        gradients, _ = compute_axis_differences(
            objective, original.x, original.value, np.arange(chunk.size), steps, np.ones(1)
        )
        return (original.basis[..., 0].T @ np.linalg.solve(steps[..., 0].T, gradients[0])).T


@dataclass(frozen=True)
class ResampleFits:
    """The fits to all the resamples, from which an interval computes what it needs besides the estimates."""

    scheme: Scheme
    chunks: list[Chunk]
    maxima: list[Maximum]  # one batch for each chunk

    @property
    def mle(self) -> MLE:
        """The fit to the original data."""
        return self.scheme.mle

    def compute_influence(self, target: Target) -> tuple[Array, Array]:
        """The influence values D j^-1 U, and their weights. Along the basis, j is the identity."""
        mle = self.mle
        mle.check_logpdf_unchanged()
        if not mle.is_regular[0]:
            return np.full(1, np.nan), np.ones(1)
        U, weights = self.scheme.compute_scores(self.chunks)
        D = mle.optimum.differentiate_target(target, mle.x, mle.basis)[0, :, 0]
        return U @ D, weights

    def estimate_standard_errors(self, target: Target) -> tuple[float, Array]:
        """The target's standard error in the original data, and in each resample."""
        scheme = self.scheme

        def estimate_chunk_se(chunk: Chunk) -> Array:
            samples = scheme.draw_covariance_resamples(chunk)
            optimum = replace(self.mle.optimum, objective=samples.objective, best=self.maxima[chunk.index])
            return scheme.apply_covariance(MLE.from_optimum(samples, optimum)).estimate_standard_error(target)

        self.mle.check_logpdf_unchanged()
        original_se = scheme.apply_covariance(self.mle).estimate_standard_error(target)[0]
        return original_se, np.concatenate(run_chunks(estimate_chunk_se, self.chunks))


def get_sampling_point(mle: MLE) -> Array:
    """The estimate of a single fit, or any point of its ridge, since all give the same distribution."""
    theta = mle.theta[:, 0]
    return np.where(np.isfinite(theta), theta, mle.finite_theta[:, 0])


def _draw_counts(rng: np.random.Generator, resample_count: int, unit_count: int) -> Array:
    """The number of times that each resample draws each unit. It is faster than `rng.multinomial`."""
    offsets = unit_count * np.arange(resample_count)[:, None]
    draws = rng.integers(unit_count, size=(resample_count, unit_count)) + offsets
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
