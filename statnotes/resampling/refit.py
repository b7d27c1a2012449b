"""What the jackknife and the bootstrap share: fitting the same model to many altered samples."""

from dataclasses import replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.likelihood.loglik import Likelihood
from statnotes.likelihood.mle import MLE
from statnotes.numerics.diagnosis.classify import classify_result
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.search.optimum import Optimum

SEARCH_TOLERANCE = 1e-8  # in standard errors: the distance between two searches for the same maximum


def refit_samples(mle: MLE, samples: Likelihood, shift: Array | float = 0) -> Optimum:
    """Each sample's maximum. Of tied maxima, it is the one nearest to the original estimate plus `shift`."""
    sample_count = samples.data.replicate_count
    if mle.optimum.local:  # The global maximum might have a mixture's labels exchanged.
        batch_indices = np.arange(sample_count)
        original = repeat_maximum(mle, sample_count)
        iterate = maximize_newton(samples.objective, original.x, batch_indices, original.basis)
        best = classify_result(samples.objective, iterate, batch_indices)
        return replace(mle.optimum, objective=samples.objective, candidates=samples.candidates, best=best)
    start = np.where(np.isfinite(mle.best.estimate), mle.x, np.nan)
    return samples.maximize(start.repeat(sample_count, axis=1) + shift)


def repeat_maximum(mle: MLE, count: int) -> Maximum:
    """A batch of `count` copies of a single fit's maximum."""
    return mle.best.take(np.zeros(count, int))


def has_unique_regular_maximum(mle: MLE) -> bool:
    """Whether a single fit's quadratic approximation can predict the fits to nearby samples."""
    return bool(mle.is_regular[0]) and not mle.optimum.multimodal


def compute_refit_tolerance(mle: MLE) -> Array:
    """For each parameter, the largest difference between two refits that the search's error explains."""
    derivatives = mle.space.differentiate_transform(mle.theta[:, 0])[0]
    return SEARCH_TOLERANCE * np.nan_to_num(mle.optimum.scale[:, 0] * derivatives)


def build_leave_one_out_samples(likelihood: Likelihood, rows: Array) -> Likelihood:
    """A replicate for each of `rows`, with one observation of that row removed."""
    data = likelihood.data
    all_rows = np.arange(data.n)
    if data.weights is not None:
        return likelihood.replace_data(replace(data, weights=data.weights - (all_rows == rows[:, None])))
    kept_rows = all_rows[:-1] + (all_rows[:-1] >= rows[:, None])
    columns = tuple(column[0].take(kept_rows, axis=0) for column in data.columns)
    return likelihood.replace_data(replace(data, columns=columns))
