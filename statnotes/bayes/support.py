"""A point where the posterior is positive, for a prior that is zero at all the usual starting values."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import compute_row_norms

from .unnormalized import UnnormalizedPosterior

BATCH_SIZES = 4 ** np.arange(5, 10)
MAX_BATCH_ENTRIES = 2**21
MAX_LIKELIHOOD_POINT_COUNT = 64  # in one batch
LOG10_MAGNITUDE_MEAN = 0.7
LOG10_MAGNITUDE_SD = 2
NEGATIVE_PROBABILITY = 0.25
LOG10_STEP_RANGE = (-1, 2.5)  # in standard errors


def find_feasible_point(posterior: UnnormalizedPosterior) -> Array:
    """A point u (p,) of positive density, by a random search that evaluates the prior first; or NaN."""
    space = posterior.space
    rng = np.random.default_rng(0)
    center, se = _locate_likelihood(posterior)
    for count in np.minimum(BATCH_SIZES, MAX_BATCH_ENTRIES // len(space)):
        u = _draw_guesses(posterior, center, se, count, rng)
        u = u[:, posterior.evaluate_log_prior(u) > -np.inf][:, :MAX_LIKELIHOOD_POINT_COUNT]
        if u.size and (logs := posterior.evaluate_unconstrained_log_density(u)).max() > -np.inf:
            return u[:, logs.argmax()]
    return np.full(len(space), np.nan)


def _locate_likelihood(posterior: UnnormalizedPosterior) -> tuple[Array, Array]:
    """The maximum of the likelihood and its standard errors, both (p, 1); 0 and 1 where there are none."""
    p = len(posterior.space)
    if posterior.likelihood is None:
        return np.zeros((p, 1)), np.ones((p, 1))
    maximum = posterior.make_density(posterior.evaluate_loglik).maximum
    se = compute_row_norms(maximum.basis)
    return np.where(np.isfinite(maximum.x), maximum.x, 0), np.where(np.isfinite(se), se, 1)


def _draw_guesses(
    posterior: UnnormalizedPosterior, center: Array, se: Array, count: int, rng: np.random.Generator
) -> Array:
    """Points (p, count). Each coordinate is near the likelihood's maximum, or a number of any magnitude."""
    space = posterior.space
    shape = (len(space), count)
    nearby = center + se * rng.standard_normal(shape) * 10 ** rng.uniform(*LOG10_STEP_RANGE, count)
    # A prior often gives several parameters the same range, so some guesses share one magnitude.
    exponents = rng.normal(LOG10_MAGNITUDE_MEAN, LOG10_MAGNITUDE_SD, shape)
    signs = np.where(rng.random(shape) < NEGATIVE_PROBABILITY, -1, 1)
    numbers = signs * 10**exponents
    shared = numbers[0] * (1 + rng.standard_normal(shape) * 10 ** rng.uniform(-3, 0, count))
    distant = space.unconstrain(np.where(rng.random(shape) < rng.choice([0, 0.7, 1], count), shared, numbers))
    is_distant = (rng.random(shape) < rng.choice([0, 1 / len(space), 0.5, 1], count)) & np.isfinite(distant)
    u = np.where(is_distant, distant, nearby)

    # A prior may also order the parameters that have the same domain.
    for domain in set(space.domains):
        rows = [j for j, other in enumerate(space.domains) if other == domain]
        u[rows, ::8] = np.sort(u[rows, ::8], axis=0)
        u[rows, 1::8] = np.sort(u[rows, 1::8], axis=0)[::-1]
    return u
