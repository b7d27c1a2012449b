"""The jackknife of an MLE. The log-likelihood without observation i is l - l_i, so most work is shared."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.progress import track_progress
from statnotes.core.status import NOT_REGULAR, OK
from statnotes.likelihood.mle import MAX_BLOCK_ELEMENTS, MLE
from statnotes.numerics.basis import apply_basis, factor_ldl
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.differences import choose_difference_steps, compute_differences
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.chord import maximize_chord

from .leave_one_out import Jackknife
from .refit import (
    build_leave_one_out_samples,
    compute_refit_tolerance,
    has_unique_regular_maximum,
    refit_samples,
)

MAX_ROWS = 20_000  # The time is quadratic in the number of rows.
MAX_OBSERVATIONS = 1_000_000  # the sum of the weights; each observation has a row in the result
# In standard errors. The bias multiplies each refit's error by n.
BIAS_TOLERANCE = 1e-4
REFIT_TOLERANCE = 1e-7
# A sample that keeps a smaller fraction of the information in some direction needs a full search.
MIN_INFORMATION_FRACTION = 0.1


class NewtonStep(NamedTuple):
    """The first step from the estimate towards each leave-one-out maximum."""

    x: Array  # (p, B): the point after the step
    basis: Array  # (p, p, B): a square root of the inverse of the information j - j_i
    length: Array  # (B,), in standard errors


def run_jackknife(mle: MLE) -> Jackknife:
    """Refit a single, unrestricted MLE without each observation. See chapter 9."""
    data = mle.data
    n = mle.likelihood.n
    if not 2 <= n <= MAX_OBSERVATIONS or data.n > MAX_ROWS:
        raise ValueError(
            f"the jackknife of a fit needs 2 to {MAX_ROWS:,} rows, and weights that total at most "
            f"{MAX_OBSERVATIONS:,}, not {n:,} observations in {data.n:,} rows"
        )
    if not mle.likelihood.is_ready_family:
        mle.row_requirements.check_case_resampling("the jackknife")

    # A row of weight w stands for w observations, which share one refit.
    counts = np.ones(data.n, int) if data.weights is None else data.weights[0].astype(int)
    rows = np.flatnonzero(counts)
    estimates, is_regular = _refit_in_blocks(mle, rows)
    values = estimates.repeat(counts[rows], axis=0)
    irregular_count = counts[rows][~is_regular].sum()

    if mle.status[0] != OK:
        problem = f'the fit itself has the status "{mle.status[0]}"'
    elif irregular_count:
        problem = f"{irregular_count} leave-one-out fit(s) have no ordinary maximum"
    else:
        problem = ""
    atol = compute_refit_tolerance(mle)
    is_nonsmooth = mle.status[0] == NOT_REGULAR  # at a kink or an edge, where the jackknife is inconsistent
    return Jackknife.from_values(
        mle.theta[:, 0], values, mle.space.names, atol=atol, is_nonsmooth=is_nonsmooth, problem=problem
    )


def _refit_in_blocks(mle: MLE, rows: Array) -> tuple[Array, Array]:
    """`_refit_without_rows`, on blocks of `rows` that bound its memory."""
    elements_per_refit = sum(column.size for column in mle.data.columns) + len(mle.space) ** 2
    block_count = min(1 + len(rows) * elements_per_refit // MAX_BLOCK_ELEMENTS, len(rows))
    results = []
    with track_progress(len(rows), " refits") as progress:
        for block in np.array_split(rows, block_count):
            results.append(_refit_without_rows(mle, block))
            progress.update(len(block))
    estimates, is_regular = zip(*results, strict=True)
    return np.concatenate(estimates), np.concatenate(is_regular)


def _refit_without_rows(mle: MLE, rows: Array) -> tuple[Array, Array]:
    """The estimate (B, p) without each one of `rows`, and whether it is a regular maximum."""
    likelihood = mle.likelihood
    if has_unique_regular_maximum(mle):
        objective = build_leave_one_out_samples(likelihood, rows).objective
        step = _compute_newton_step(mle, rows)
        tolerance = min(BIAS_TOLERANCE / likelihood.n, REFIT_TOLERANCE)
        x, is_regular = maximize_chord(objective, step.x, step.basis, step.length, tolerance)
    else:
        x = mle.x.repeat(len(rows), axis=1)
        is_regular = np.zeros(len(rows), bool)
    theta = likelihood.space.constrain(x)

    remaining_indices = np.flatnonzero(~is_regular)
    if remaining_indices.size:
        optimum = refit_samples(mle, build_leave_one_out_samples(likelihood, rows[remaining_indices]))
        theta[:, remaining_indices] = optimum.theta
        is_regular[remaining_indices] = optimum.best.status == OK
    return theta.T, is_regular


def _compute_newton_step(mle: MLE, rows: Array) -> NewtonStep:
    """The step (j - j_i)^-1 (U - U_i) for each i in `rows`. At the estimate, U is 0."""
    steps = choose_difference_steps(mle.objective, mle.x, mle.loglik, mle.basis)
    U_i, j_i = _differentiate_rows(mle, rows, steps)
    # Along the solver's basis j is the identity; this is j along the steps.
    steps_in_basis = np.linalg.solve(mle.basis[..., 0], steps[..., 0])
    j = (steps_in_basis.T @ steps_in_basis)[..., None]

    directions, gradient, curvature = factor_ldl(steps.repeat(len(rows), axis=2), -U_i, j - j_i, np.zeros(1))
    curvature = np.where(curvature > MIN_INFORMATION_FRACTION * np.diagonal(j).T, curvature, np.nan)
    return NewtonStep(
        x=mle.x + apply_basis(directions, gradient / curvature),
        basis=directions / np.sqrt(curvature),
        length=np.sqrt((gradient**2 / curvature).sum(axis=0)),
    )


def _differentiate_rows(mle: MLE, rows: Array, steps: Array) -> tuple[Array, Array]:
    """The score U_i and the information j_i of each of `rows` at the estimate, along `steps`."""
    space = mle.space
    terms = mle.likelihood.replace_data(mle.data.select_rows(rows)).terms

    def evaluate_terms(points: Array, batch_indices: Array) -> Array:
        return terms.evaluate(space.constrain(points), FIRST_PROBLEM)[:, 0]

    objective = Objective.from_unconstrained(evaluate_terms, space, 1)
    values = objective.evaluate(mle.x, FIRST_PROBLEM)
    return compute_differences(objective, mle.x, values, FIRST_PROBLEM, steps)
