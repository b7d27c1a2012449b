"""The least-squares estimate, its residuals and its standard errors."""

from typing import Any

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.core.data import get_pandas_index
from statnotes.core.results import unwrap_scalar
from statnotes.core.status import NOT_IDENTIFIED, NOT_REGULAR, OK, warn_inference
from statnotes.numerics.qr import Solution, compute_column_norms, reduce_to_triangle, solve_least_squares

from .fit import LeastSquares
from .inputs import build_whitening, read_design, read_restrictions
from .problem import Problem


def least_squares(
    A: Any, y: Any, *, weights: Any = None, cov: Any = None, restrict: Any = None
) -> LeastSquares:
    """Fit y = Aβ + ε, where ε has mean 0 and variance σ²Σ. No intercept is added. See chapter 6.

    Σ is the identity, or diag(1 / weights), or `cov`.

    A may have any rank: a column is dependent if the others reproduce it to about 13 digits. When β is not
    identified, the status says so, `estimate` is one solution (that of minimum norm, if rounding allows), and
    only estimable coefficients have a standard error. A perfect fit has standard errors of 0, and no t
    interval or F test.

    Parameters
    ----------
    A : array_like, shape (n, k) or (n,)
        The design matrix. A data frame's columns name the coefficients.
    y : array_like, shape (n,) or (n, m)
        The response. Each column of a two-dimensional `y` is a separate response.
    weights : array_like, shape (n,), optional
        Precisions, not counts. A row of weight zero is left out of the fit and its degrees of freedom.
    cov : array_like, shape (n, n), optional
        The positive definite matrix Σ. It cannot be combined with `weights`.
    restrict : tuple (R, r), optional
        Imposes Rβ = r. R is a matrix, or a list of coefficient names or contrasts.

    Returns
    -------
    LeastSquares
        The estimate, with its standard errors, residuals and status.

    Raises
    ------
    ValueError
        If the shapes disagree, Σ is not positive definite, or the restrictions are inconsistent.

    Examples
    --------
    >>> sn.least_squares([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    Least squares
             estimate     se
    beta[0]       0.5  1.118
    beta[1]       2.5  0.866
    rank 2, 1 residual df, sigma2 1.5
    """
    pandas_index = get_pandas_index(A, y)
    names, A, y, weights = read_design(A, y, weights, cov)
    n = len(A)
    Y = y.reshape(n, -1)
    R, r = _read_restrict_argument(restrict, names)
    whiten, mean_weights = build_whitening(n, weights, cov)
    if weights is None and cov is None:
        weights = np.broadcast_to(1.0, n)

    # Factorize about the means and restore them afterwards, so that a large offset causes no cancellation.
    A_mean = mean_weights @ A
    Y_mean = mean_weights @ Y
    centered = A - A_mean
    residuals = Y - Y_mean
    T, Z = reduce_to_triangle(whiten(np.broadcast_to(1.0, (n, 1))), whiten(centered), whiten(residuals))
    first_factor_row = T[0].copy()
    first_response_row = Z[0].copy()
    T = T[:, 1:]
    T[0] += first_factor_row[0] * A_mean
    Z[0] += first_factor_row[0] * Y_mean
    problem = Problem(
        centered=centered,
        first_factor_row=first_factor_row,
        weights=weights,
        T=T,
        Z=Z,
        R=R,
        r=r,
        pandas_index=pandas_index,
    )
    solution = solve_least_squares(T, Z, R, r)
    residuals -= problem.multiply_design(solution.beta, first_response_row - solution.residuals[0])

    whitened_residuals = whiten(residuals)
    rss = np.einsum("ij,ij->j", whitened_residuals, whitened_residuals)
    observation_count = n if weights is None else int(np.count_nonzero(weights))
    df_resid = observation_count - solution.rank
    is_perfect = _is_perfect_fit(problem, solution.beta, Y, residuals, rss) | (df_resid == 0)
    rss[is_perfect] = 0
    residuals[np.ix_(mean_weights != 0, is_perfect)] = 0
    if not solution.is_identified and not mean_weights.all():
        # The mean of a row of weight zero need not be estimable.
        residuals[np.isnan(solution.compute_loadings(A)[:, 0]) & (mean_weights == 0)] = np.nan
    sigma2 = rss / df_resid if df_resid else np.full_like(rss, np.nan)

    status, note = _diagnose_design(solution, df_resid)
    if note:
        warn_inference(f"{status}: {note} (chapter 6)")

    def reshape_like_y(array: Array) -> Any:
        return unwrap_scalar(array.reshape(array.shape[:-1] + y.shape[1:]))

    unrestricted = solve_least_squares(T, Z[:, :1], R[:0], r[:0]) if len(R) else solution
    return LeastSquares(
        names=names,
        estimate=reshape_like_y(solution.compute_minimum_norm(T)),
        se=reshape_like_y(np.outer(solution.compute_unit_se(), np.sqrt(sigma2))),
        fitted=reshape_like_y(Y - residuals),
        residuals=reshape_like_y(residuals),
        rss=reshape_like_y(rss),
        sigma2=reshape_like_y(sigma2),
        rank=unrestricted.rank,
        df_resid=df_resid,
        multipliers=reshape_like_y(solution.multipliers),
        status=status,
        note=note,
        _problem=problem,
        _solution=solution,
    )


def _read_restrict_argument(restrict: Any, names: tuple[str, ...]) -> tuple[Array, Array]:
    if restrict is None:
        return np.empty((0, len(names))), np.empty(0)
    if not isinstance(restrict, tuple) or len(restrict) != 2:
        raise TypeError("restrict must be a tuple (R, r), which means R beta = r")
    R, r = restrict
    return read_restrictions(R, r, names)


def _is_perfect_fit(problem: Problem, beta: Array, Y: Array, residuals: Array, rss: Array) -> Array:
    """Whether the residuals of each response are within the rounding error of y and Aβ."""
    magnitude = 2 * np.abs(problem.Z[0]) + 8 * compute_column_norms(problem.T[1:]) @ np.abs(beta)
    is_perfect = np.sqrt(rss) <= EPS * magnitude
    if problem.weights is None:  # Whitening by a cov can magnify the rounding error in y.
        magnitude = 4 * compute_column_norms(Y) + 8 * compute_column_norms(problem.centered) @ np.abs(beta)
        is_perfect |= compute_column_norms(residuals) <= EPS * magnitude
    return is_perfect


def _diagnose_design(solution: Solution, df_resid: int) -> tuple[str, str]:
    """The status, and the note that explains it."""
    status = OK
    reasons = []
    if df_resid == 0:
        status = NOT_REGULAR
        reasons.append("no degrees of freedom are left to estimate sigma2, so there are no standard errors")
    if not solution.is_identified:
        status = NOT_IDENTIFIED
        reasons.append(
            "the columns of A are dependent, so the estimate is one solution of many, and only estimable "
            "combinations have a meaning"
        )
    return status, "; ".join(reasons)
