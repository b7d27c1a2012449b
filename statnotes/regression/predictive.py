"""Limits for a new observation: quantiles of F(y | theta), averaged over the likelihood of theta."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
lazy from scipy.optimize import elementwise

from statnotes.core.arrays import Array
from statnotes.core.status import warn_inference
from statnotes.likelihood.mle import MLE

from .distribution import Distribution
from .fitted import build_fitted_distribution
from .model import Regression

DRAW_COUNT = 2048  # of the parameters
MIN_EFFECTIVE_DRAW_COUNT = 100
NORMAL_APPROXIMATION_THRESHOLD = 500  # observations per parameter, from which the draws need no weights
PROPOSAL_DF = 8  # of the multivariate t proposal
ADAPTATION_COUNT = 3
MAX_PROPOSAL_SCALE = 3  # in standard errors
SOBOL_HALF_SPACING = 2.0**-31  # moves the Sobol points off zero
BLOCK_ROW_COUNT = 200
TAIL_PROBABILITY_RTOL = 1e-5

# The limits for a discrete response.
START_DRAW_COUNT = 8
STAGE_DRAW_COUNTS = (64, 256, 512, DRAW_COUNT)
MIN_STAGE_ESS = 20  # the effective number of draws from which a stage's Monte Carlo error is trusted
DECISIVE_Z = 4  # in Monte Carlo errors of independent draws, which overstate those of Sobol points
STAGE_RTOL = 0.01  # A Monte Carlo error of this fraction of the tail probability is small enough.
MAX_SEARCH_ITERATIONS = 200


class ObservationLimits(NamedTuple):
    limits: Array  # (2, n)
    is_converged: bool = True


class WeightedDraws(NamedTuple):
    theta: Array  # (p, m, 1)
    weights: Array  # (m,), with sum 1


@dataclass(frozen=True)
class _PredictiveDistribution:
    """The distribution of a new response in each row of `columns`, as a mixture over `draws`."""

    regression: Regression
    distribution: Distribution
    draws: WeightedDraws
    columns: list[Array]
    median_response: float

    def compute_conditional_cdf(self, y: Array, rows: Array, draw_count: int) -> Array:
        """Return F(y | theta) for the first `draw_count` draws, with shape (draw_count, len(y))."""
        regression = self.regression
        columns = [y[None], *(column[:, rows] for column in self.columns[1:])]
        etas = regression.compute_predictors(self.draws.theta[:, :draw_count], columns)
        etas[0] = np.clip(etas[0], *regression.main.link.bounds)
        responses = columns[: regression.response_count]
        F = self.distribution.compute_cdf(responses, regression.invert_links(etas))[:, 0]
        # Outside the support, F is NaN where it should be 0 or 1.
        return np.where(np.isnan(F), y > self.median_response, F)

    def compute_cdf_residual(self, y: Array, rows: Array, probability: Array) -> Array:
        """Return F(y) - probability, for arrays of any shape that broadcast."""
        rows = np.broadcast_to(rows, y.shape).ravel().astype(int)
        F = self.draws.weights @ self.compute_conditional_cdf(y.ravel(), rows, DRAW_COUNT)
        return F.reshape(y.shape) - probability

    def reaches_roughly(self, y: Array, rows: Array, probability: float) -> Array:
        """Whether F(y) >= probability, by a few unweighted draws. This only locates a starting point."""
        return self.compute_conditional_cdf(y, rows, START_DRAW_COUNT).mean(axis=0) >= probability

    def reaches_probability(self, y: Array, rows: Array, probability: float) -> Array:
        """Whether F(y) >= probability. More draws are used only where fewer leave that in doubt."""
        is_reached = np.zeros(len(y), bool)
        pending = np.arange(len(y))
        for draw_count in STAGE_DRAW_COUNTS:
            weights = self.draws.weights[:draw_count]
            if draw_count < DRAW_COUNT and not weights.sum() ** 2 > MIN_STAGE_ESS * (weights**2).sum():
                continue
            weights = weights / weights.sum()
            F = self.compute_conditional_cdf(y[pending], rows[pending], draw_count)
            mean = weights @ F
            is_reached[pending] = mean >= probability
            squares = (F - mean) ** 2
            se = np.sqrt(weights**2 @ squares)
            # If the tail probability varies as much as its mean, draws that were not seen may dominate it.
            tail = np.minimum(mean, 1 - mean)
            is_smooth = np.sqrt(weights @ squares) < tail
            is_below_support = (y[pending] < 0) & (mean == 0)
            is_decided = is_smooth & (
                (np.abs(mean - probability) > DECISIVE_Z * se) | (se < STAGE_RTOL * tail)
            )
            pending = pending[~(is_decided | is_below_support)]
            if not pending.size:
                break
        return is_reached


def compute_observation_limits(
    mle: MLE, regression: Regression, columns: list[Array], level: float
) -> ObservationLimits:
    """Return equal-tailed limits for a new response in each row of `columns`."""
    data = mle.data
    distribution = build_fitted_distribution(mle, data)
    if mle.is_robust:
        raise ValueError(
            "observation=True assumes that the model is correct, so it requires a non-robust fit"
        )
    row_count = columns[0].shape[1]
    limits = np.full((2, row_count), np.nan)
    if not mle.is_regular[0]:
        return ObservationLimits(limits)
    draws = _draw_parameters(mle)
    effective_count = 1 / (draws.weights**2).sum()
    if not effective_count > MIN_EFFECTIVE_DRAW_COUNT:
        warn_inference(
            f"not_converged: the effective sample size {effective_count:.0f} is below "
            f"{MIN_EFFECTIVE_DRAW_COUNT}, so the prediction limits are NaN. The fit has too few observations "
            "for each parameter."
        )
        return ObservationLimits(limits, is_converged=False)

    y = data.columns[0][np.isfinite(data.columns[0])]
    predictive = _PredictiveDistribution(regression, distribution, draws, columns, np.median(y))
    probabilities = np.array([[1 - level], [1 + level]]) / 2
    initial_high = y.max() if np.ptp(y) else y.max() + 1
    tolerances = {"fatol": TAIL_PROBABILITY_RTOL * (1 - level)}
    for rows in np.array_split(np.arange(row_count), 1 + row_count // BLOCK_ROW_COUNT):
        if distribution.is_discrete:
            for side, probability in enumerate(probabilities[:, 0]):
                start = np.full(len(rows), np.floor(predictive.median_response))
                start = _search_integers(predictive.reaches_roughly, start, rows, probability)
                start = np.nan_to_num(start)
                limits[side, rows] = _search_integers(
                    predictive.reaches_probability, start, rows, probability
                )
            continue
        arguments = (rows, probabilities)
        search = elementwise.bracket_root(
            predictive.compute_cdf_residual, y.min(), initial_high, args=arguments
        )
        limits[:, rows] = elementwise.find_root(
            predictive.compute_cdf_residual, search.bracket, args=arguments, tolerances=tolerances
        ).x
    failure_count = np.isnan(limits).any(axis=0).sum()
    if failure_count:
        warn_inference(
            f"not_converged: the search for a prediction limit failed in {failure_count} "
            "row(s), so that limit is NaN. Those rows may lie far outside the fitted data."
        )
        return ObservationLimits(limits, is_converged=False)
    return ObservationLimits(limits)


def _search_integers(is_reached: Callable, start: Array, rows: Array, probability: float) -> Array:
    """Return each row's least integer y with `is_reached(y, rows, probability)`, or NaN if none is found.

    Steps from `start` double until they bracket it, and bisection follows.
    """
    low = np.full(len(rows), -np.inf)
    high = np.full(len(rows), np.inf)
    active = np.arange(len(rows))
    y = start
    for iteration in range(MAX_SEARCH_ITERATIONS):
        is_high = is_reached(y, rows[active], probability)
        high[active[is_high]] = y[is_high]
        low[active[~is_high]] = y[~is_high]
        # Beyond 2**53, adjacent floats are more than 1 apart.
        active = np.flatnonzero((high - low > 1) & (np.nextafter(low, np.inf) < high))
        if not active.size:
            break
        step = 2.0**iteration
        a = low[active]
        b = high[active]
        y = np.where(np.isinf(a), b - step, np.where(np.isinf(b), a + step, np.floor((a + b) / 2)))
    high[active] = np.nan
    return high


def _draw_parameters(mle: MLE) -> WeightedDraws:
    """Sample the likelihood on the unconstrained scale, by adaptive importance sampling.

    That is the posterior for a flat prior, whose limits are exact in a location-scale regression.
    """
    objective = mle.objective
    batch_indices = mle.batch_indices
    q = len(mle.x)

    def unstandardize_draws(z: Array) -> Array:
        return (mle.x + mle.basis[..., 0] @ z)[..., None]

    uniform = scipy.stats.qmc.Sobol(q + 1, rng=0).random(DRAW_COUNT).T + SOBOL_HALF_SPACING
    normal = scipy.special.ndtri(uniform[1:])
    if not 0 < objective.size < NORMAL_APPROXIMATION_THRESHOLD * q:
        theta = objective.theta(unstandardize_draws(normal), batch_indices)
        return WeightedDraws(theta, np.full(DRAW_COUNT, 1 / DRAW_COUNT))

    t = normal * np.sqrt(PROPOSAL_DF / scipy.special.chdtri(PROPOSAL_DF, uniform[0]))
    log_proposal = -(PROPOSAL_DF + q) / 2 * np.log1p((t**2).sum(axis=0) / PROPOSAL_DF)
    center = np.zeros((q, 1))
    scale = np.ones((q, 1))
    for _ in range(ADAPTATION_COUNT):
        z = center + scale * t
        x = unstandardize_draws(z)
        weights = scipy.special.softmax(objective(x, batch_indices)[:, 0] - log_proposal)
        center = z @ weights[:, None]
        scale = np.clip(np.sqrt((z - center) ** 2 @ weights[:, None]), 1, MAX_PROPOSAL_SCALE)
    return WeightedDraws(objective.theta(x, batch_indices), weights)
