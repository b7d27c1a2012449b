"""Maximize a likelihood, and report a search that finds no regular maximum. See chapter 7."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM, NOT_CONVERGED, warn_status
from statnotes.core.tables import format_value
from statnotes.evaluation.row_requirements import check_weights
from statnotes.numerics.diagnosis.diagnostics import detect_discrete_coordinates, measure_neighbor_drops
from statnotes.numerics.search.optimum import Optimum

from .loglik import Likelihood
from .mle import MLE

PERTURBATION = 1e-6  # relative; far above rounding error, and far below the data's variation
MIN_LOG_SCALE = -30  # Beside a singularity, a smaller scale could make every term overflow.
SINGULAR_DROP = 10  # A change in the log-likelihood this large has left the singularity.


def find_mle(likelihood: Likelihood, start: Mapping[str, Any] | None, *, is_batch: bool) -> MLE:
    """The MLE of every replicate, with one warning if any status is not "ok".

    Raises ValueError if the log-likelihood is -inf at every point that the search evaluates.
    """
    x_start = likelihood.space.read_start(start)[:, None].repeat(likelihood.data.replicate_count, axis=1)
    optimum = replace(likelihood.maximize(x_start), start=x_start)
    theta = optimum.finite_theta[:, 0]
    if np.isneginf(optimum.best.value).all():
        raise _build_nonfinite_error(likelihood, theta) from likelihood.terms.error
    check_weights(likelihood.terms, theta)
    if not optimum.best.is_regular.all():
        _check_continuous_parameters(optimum)
        optimum = _reject_rounding_singularities(likelihood, optimum)

    mle = MLE.from_optimum(likelihood, optimum)
    if is_batch:
        warn_status(mle.status)
    else:
        warn_status(str(mle.status[0]), [*likelihood.explain_status(optimum), *_describe_local_maximum(mle)])
    return mle


def select_local_mle(mle: MLE) -> tuple[MLE, list[str]]:
    """The highest regular local maximum that the search found, and the details for a warning."""
    local = MLE.from_optimum(mle.likelihood, mle.optimum.select_regular_maximum())
    has_failed = local.status == NOT_CONVERGED
    if has_failed.all():
        raise ValueError("the search found no regular local maximum; fit again with a `start` near one")
    if has_failed.any():
        return local, ["The search found no regular local maximum (chapter 25)."]
    return local, []


@np.errstate(all="ignore")
def _check_continuous_parameters(optimum: Optimum) -> None:
    """Raise ValueError if every search failed at a parameter value that has no feasible neighbor."""
    best = optimum.best
    if not (best.status == NOT_CONVERGED).all():
        return
    is_discrete = detect_discrete_coordinates(optimum.objective, best.x, optimum.batch_indices).all(axis=1)
    if is_discrete.any():
        index = int(is_discrete.argmax())
        name = optimum.objective.space.names[index]
        raise ValueError(
            f"the log-density is finite only at isolated values of {name}, so {name} cannot be fitted as a "
            "continuous parameter. For an integer, compare the log-likelihood at each value, or write the "
            "density with scipy.special.gammaln"
        )


@np.errstate(all="ignore")
def _reject_rounding_singularities(likelihood: Likelihood, optimum: Optimum) -> Optimum:
    """Change "no_maximum" to "not_converged" where the likelihood is unbounded only through rounding.

    At a true singularity a parameter matches the data exactly, so perturbing either ends it. If only the
    parameter matters, the formula has rounded the data away, as x ** power - 1 does at a very negative power.
    """
    unbounded = np.flatnonzero(np.isposinf(optimum.best.value))
    if not unbounded.size:
        return optimum
    drops = measure_neighbor_drops(optimum.objective, optimum.best.x[:, unbounded], unbounded)
    best = optimum.best.copy()
    for index in unbounded[(drops > SINGULAR_DROP).any(axis=0)]:
        if _ignores_data(likelihood, best.x[:, index], index):
            best.status[index] = NOT_CONVERGED
            best.value[index] = np.nan
    return replace(optimum, best=best)


def _ignores_data(likelihood: Likelihood, x: Array, replicate_index: int) -> bool:
    """Whether perturbing the data leaves the terms at x unchanged, and for some column also those near x."""
    rng = np.random.default_rng(0)
    columns = likelihood.data.get_columns(replicate_index)
    perturbed = [
        column + PERTURBATION * rng.random(column.shape) * (np.abs(column) + (column == 0))
        for column in columns
    ]

    def is_unchanged(point: Array, changed_columns: list[Array]) -> bool:
        theta = likelihood.space.constrain(point)
        before, after = (likelihood.terms.evaluate_point(theta, data) for data in (columns, changed_columns))
        return np.allclose(before, after, rtol=PERTURBATION / 1000, atol=SINGULAR_DROP)

    center = np.where(likelihood.space.is_bounded, np.maximum(x, MIN_LOG_SCALE), x)
    neighbors = center + PERTURBATION * np.diag(1 + np.abs(center))
    return is_unchanged(x, perturbed) and any(
        all(is_unchanged(point, [*columns[:k], column, *columns[k + 1 :]]) for point in neighbors)
        for k, column in enumerate(perturbed)
    )


def _describe_local_maximum(mle: MLE) -> list[str]:
    """Point a single fit that has no global maximum to its highest local one, if the search found any."""
    best = mle.best
    if mle.status[0] not in (NO_MAXIMUM, NOT_CONVERGED) or not np.isfinite(best.other_values).any():
        return []
    x = best.other_x[:, best.other_values.argmax(), 0]
    point = mle.space.format_point(mle.space.constrain(x))
    return [f"There is a local maximum at {point}, and fit.local() gives it."]


def _build_nonfinite_error(likelihood: Likelihood, theta: Array) -> ValueError:
    """Explain why no parameter value gave a finite log-likelihood."""
    likelihood.data.check_finite_values()
    terms = likelihood.terms
    columns = likelihood.data.get_columns()
    previous_error = terms.error
    log_densities = terms.evaluate_point(theta, columns)
    if terms.error is not previous_error:
        return ValueError(f"the log-density fails at every parameter value tried: {terms.error!r}")
    row = int(np.argmin(np.isfinite(log_densities)))
    observation = ", ".join(format_value(column[row]) for column in columns)
    return ValueError(
        "the log-density is not finite at any parameter value tried, for instance at observation "
        f"{row} ({observation}). Check that the data are in the model's support, or give a `start`"
    )
