"""The result of least squares, with its contrasts, intervals, tests and jackknife."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.data import read_clusters
from statnotes.core.results import (
    Estimate,
    Interval,
    Intervals,
    Test,
    build_estimate_table,
    format_status_note,
    unwrap_scalar,
)
from statnotes.core.status import NOT_IDENTIFIED, NOT_REGULAR, OK, merge_warnings, warn_inference
from statnotes.core.tables import Table, format_value
from statnotes.numerics.qr import Solution, compute_column_norms, select_independent_rows, solve_least_squares
from statnotes.resampling import Jackknife
from statnotes.wald import (
    Estimates,
    Wald,
    compute_wald_pvalue,
    find_null_directions,
    get_interval_name,
    get_test_name,
    propagate_covariance,
)

from .contrast import Contrast, label_responses
from .estimability import compute_estimable_loadings, is_estimable
from .influence import compute_deletion_changes, compute_sandwiches, compute_weighted_rows
from .inputs import (
    adapt_vector_function,
    build_parameters,
    format_combination,
    read_combinations,
    read_restrictions,
)
from .problem import Problem
from .status import STATUS_CAUSES, warn_on_failure


@dataclass(frozen=True, repr=False, eq=False)
class LeastSquares(Estimates):
    """A least-squares fit. With many responses, every array gains a last axis for them. See chapter 6.

    A function of the coefficients takes them by their columns' names, or else as one vector `beta`.
    Intervals, tests and `delta` for many responses have a leading axis for them, as those of a batch do.

    Attributes
    ----------
    names : tuple of str
        The names of the coefficients.
    estimate, se : ndarray
        The coefficients and their standard errors. `se` is NaN for a coefficient that is not estimable.
    fitted, residuals : ndarray
        Aβ and y - Aβ, unweighted.
    rss, sigma2 : float or ndarray
        The weighted residual sum of squares, and rss / df_resid.
    rank, df_resid : int
        The rank of A, and the residual degrees of freedom.
    multipliers : ndarray
        The λ that solve AᵀΣ⁻¹A β + Rᵀλ = AᵀΣ⁻¹y. A redundant restriction has λ = 0.
    status, note : str
        "ok", "not_identified" or "not_regular", and the reason if the design is the cause.

    Examples
    --------
    >>> fit = sn.least_squares([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    >>> fit.fitted.round(6), fit.df_resid
    (array([0.5, 3. , 5.5]), 1)
    """

    names: tuple[str, ...]
    estimate: Array
    se: Array
    fitted: Array
    residuals: Array
    rss: Any
    sigma2: Any
    rank: int
    df_resid: int
    multipliers: Array
    status: str
    note: str
    _problem: Problem
    _solution: Solution
    _sandwich: Array | None = None  # (response, rank, rank): the covariance of Qᵀy / σ in a robust fit

    @property
    def n(self) -> int:
        """The number of rows, apart from those of weight zero. See chapter 6.

        Examples
        --------
        >>> sn.least_squares([1, 1, 1], [1, 2, 6]).n
        3
        """
        return self.df_resid + self._solution.rank

    @property
    def cov(self) -> Array:
        """The covariance matrix of `estimate`, with NaN for a coefficient that is not estimable."""
        cov = self._compute_covariance(self._solution.compute_loadings(np.eye(len(self.names))))
        return np.moveaxis(cov, 0, -1).reshape(cov.shape[1:] + np.shape(self.rss))

    @cached_property
    def wald(self) -> Wald:
        solution = self._solution
        parameters = build_parameters(self.names)
        return Wald(
            parameters=parameters,
            estimate=solution.beta,
            free_parameters=parameters,
            to_theta=parameters.constrain,
            x=solution.beta,
            basis=np.multiply.outer(solution.covariance_factor, np.sqrt(np.ravel(self.sigma2))),
            Sigma=self._standardized_covariance,
            is_estimable=None if solution.is_identified else partial(is_estimable, solution, self.sigma2),
            df=self._df,
            null_directions=self._null_directions,
        )

    def __getitem__(self, name: str) -> Any:
        if self.names.count(name) == 1:
            return unwrap_scalar(self.estimate[self.names.index(name)])
        position = slice(None) if name == "beta" else self.wald.parameters.get_position(name)
        return unwrap_scalar(self.estimate[position])

    def contrast(self, c: Any) -> Contrast:
        """Estimate the linear combination cᵀβ.

        Parameters
        ----------
        c : array_like, str or dict
            A vector, a coefficient's name, or a dict of names and multiples.

        Returns
        -------
        Contrast
            The estimate and its standard error.

        Raises
        ------
        ValueError
            If cᵀβ is not estimable.

        Examples
        --------
        >>> fit = sn.least_squares([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
        >>> round(fit.contrast([1, 3]).estimate, 6)  # The line at x = 3.
        8.0
        """
        C = read_combinations(c, self.names, "c")
        if len(C) != 1:
            raise ValueError(f"c must be one combination of the coefficients, got {len(C)}")
        return self._build_contrast(C, compute_estimable_loadings(self._solution, C, self.names))

    def delta(self, g: Any) -> Estimate:
        """The estimate of a function of the coefficients, with the delta method's variance. See chapter 13.

        Parameters
        ----------
        g : callable
            A function of the coefficients by name, or of the vector `beta`.

        Returns
        -------
        Estimate
            The value of `g`, with its standard error and covariance.

        Examples
        --------
        >>> sn.least_squares([[1, 0], [1, 1], [1, 2]], [1, 2, 6]).delta(lambda beta: -beta[0] / beta[1])
           estimate      se
        g      -0.2  0.5028
        """
        return super().delta(adapt_vector_function(g, self.wald.parameters))

    def interval(self, target: Any, level: float = 0.95, method: str | None = None) -> Interval:
        """The t interval for a coefficient, for any other `contrast`, or by the delta method for a function.

        Parameters
        ----------
        target : str, array_like, dict or callable
            Any argument of `contrast`, or a scalar function of the coefficients.
        level : float
            The confidence level.
        method : str, optional
            "t" or "wald", which give the same interval. A robust fit accepts only "wald".

        Returns
        -------
        Interval
            The limits and their status.

        Examples
        --------
        >>> round(sn.least_squares([1, 1, 1], [1, 2, 6]).interval("beta[0]").low, 3)
        -3.572
        """
        if callable(target):
            return super().interval(adapt_vector_function(target, self.wald.parameters), level, method)
        get_interval_name(self._df, method)  # Validates the method.
        return self.contrast(target).interval(level)

    def intervals(self, level: float = 0.95, method: str | None = None) -> Intervals:
        """Every coefficient's `interval`; NaN for one that is not estimable. See chapter 6.

        Parameters
        ----------
        level : float
            The confidence level of each interval.
        method : str, optional
            As for `interval`.

        Returns
        -------
        Intervals
            The arrays `low` and `high`, with an entry for each coefficient.

        Examples
        --------
        >>> sn.least_squares([1, 1, 1], [1, 2, 6]).intervals().high.round(3)
        array([9.572])
        """
        get_interval_name(self._df, method)  # Validates the method.
        C = np.eye(len(self.names))
        loadings = self._solution.compute_loadings(C)
        with merge_warnings():
            contrasts = [self._build_contrast(C[j, None], loadings[j, None]) for j in range(len(C))]
            intervals = [contrast.interval(level) for contrast in contrasts]
        return Intervals.from_intervals(self.estimate.T, intervals)

    def test(self, R: Any, r: Any = 0, method: str | None = None) -> Test:  # type: ignore[override]
        """The F test of Rβ = r, which is exact for normal errors.

        Rows that repeat each other, or the fit's own restrictions, add no degree of freedom.

        Parameters
        ----------
        R : array_like, str, list, dict or callable
            A matrix with estimable rows, or coefficient names or contrasts. As for any fit, the null may
            instead be a dict of values, or a function that is zero under it.
        r : float or array_like
            The value of each row of Rβ under the null. Omit it if R is a dict or a function.
        method : str, optional
            "F" or "wald", which give the same test. A robust fit accepts only "wald".

        Returns
        -------
        Test
            The F statistic, or Wald's chi-square for a robust fit, with its p-value.

        Raises
        ------
        ValueError
            If a row of R is not estimable, or R adds no independent restriction.

        Examples
        --------
        >>> sn.least_squares([[1, 0], [1, 1], [1, 2]], [1, 2, 6]).test({"beta[1]": 0})
        test  statistic      df  p-value
        F         8.333  (1, 1)   0.2123
        """
        if callable(R) or isinstance(R, Mapping):
            if isinstance(r, str):  # Other fits take the method as their second argument.
                method = r
            elif np.any(r):
                raise TypeError("r must be omitted when R is a dict or a function, which holds the values")
            if callable(R):
                return super().test(adapt_vector_function(R, self.wald.parameters), method)
            target, values = self.wald.read_null({str(name): value for name, value in R.items()})
            R = target.evaluate(np.eye(len(self.names)))
            r = values[:, 0]
        name = get_test_name(self._df, method)
        R, r = read_restrictions(R, r, self.names)
        W, q = self._compute_wald_statistic(R, r)
        statistic, df, pvalue = compute_wald_pvalue(W, q, self._df)
        status = self._compute_status(W)
        warn_on_failure(status)
        return Test(
            self._drop_batch_axis_if_single(statistic),
            df,
            self._drop_batch_axis_if_single(pvalue),
            name,
            status,
        )

    @np.errstate(all="ignore")
    def robust(self, cluster: Any = None) -> LeastSquares:
        """The same fit with the sandwich as its covariance, valid for unequal variances. See chapter 15.

        No small-sample factor is applied, and intervals and tests use the normal and chi-square
        distributions. A quantity whose variance the residuals cannot estimate, such as the mean of a single
        cluster, has no standard error.

        Parameters
        ----------
        cluster : array_like, optional
            A label for each row. Rows with the same label may be dependent.

        Returns
        -------
        LeastSquares
            A new fit with the same estimate.

        Raises
        ------
        ValueError
            If the fit has a `cov`.

        Examples
        --------
        >>> sn.least_squares([1, 1, 1], [1, 2, 6]).robust().se.round(3)  # sqrt(14) / 3
        array([1.247])
        """
        rows = compute_weighted_rows(self._problem, self._solution, self.residuals, "robust")
        labels = None
        if cluster is not None:
            labels = read_clusters(cluster, len(rows.is_used), self._problem.pandas_index)[rows.is_used]
        fit = replace(self, _sandwich=compute_sandwiches(rows, self.sigma2, labels))
        se = np.sqrt(np.diagonal(fit.cov).T)
        if self.note:  # The design is the cause of any failure.
            warn_inference(f"{self.status}: {self.note} (chapter 6)")
            return replace(fit, se=se)
        status = NOT_REGULAR if np.isnan(se).any() else OK
        warn_on_failure(status)
        return replace(fit, se=se, status=status)

    def jackknife(self) -> Jackknife:
        """The jackknife of the coefficients, with no refitting. See chapter 9.

        Leaving out row i, of leverage hᵢ, changes the estimate by -(AᵀA)⁻¹aᵢeᵢ / (1 - hᵢ). Rows of weight
        zero are not observations.

        Returns
        -------
        Jackknife
            The leave-one-out estimates, with the bias and standard error that they give.

        Raises
        ------
        ValueError
            If the fit has a `cov`.

        Examples
        --------
        >>> sn.least_squares([1, 1, 1], [1, 2, 6]).jackknife().values.round(6).ravel()
        array([4. , 3.5, 1.5])
        """
        rows = compute_weighted_rows(self._problem, self._solution, self.residuals, "jackknife")
        changes = compute_deletion_changes(rows, self._solution).reshape(-1, *self.estimate.shape)
        model_se = np.multiply.outer(self._solution.compute_unit_se(), np.sqrt(self.sigma2))
        estimate = np.where(np.isnan(model_se), np.nan, self.estimate)
        return Jackknife.from_values(estimate, estimate + changes, self._labels)

    def build_table(self) -> Table:
        summary = f"rank {self.rank}, {self.df_resid} residual df"
        if self.estimate.ndim == 1:
            summary += f", sigma2 {format_value(self.sigma2)}"
        notes = [summary, format_status_note(self.status), self.note]
        if self._sandwich is not None:
            notes.append("se from the sandwich")
        estimate = self.estimate.ravel()
        return build_estimate_table(self._labels, estimate, self.se.ravel(), "Least squares", notes)

    @property
    def _df(self) -> float:
        return self.df_resid if self._sandwich is None else np.inf

    @property
    def _labels(self) -> list[str]:
        return label_responses(self.names, self.estimate.shape[1:])

    @cached_property
    def _standardized_covariance(self) -> Array:
        """The covariance of Qᵀy / σ."""
        return np.eye(self._solution.rank) if self._sandwich is None else self._sandwich

    @cached_property
    def _null_directions(self) -> Array | None:
        """The directions in which the sandwich has no estimate of the variance."""
        return None if self._sandwich is None else find_null_directions(self._sandwich)

    def _drop_batch_axis_if_single(self, array: Array) -> Any:
        return unwrap_scalar(array[0]) if self.estimate.ndim == 1 else array

    def _flag_failures(self, failed: Any, cause: str) -> Any:
        # A fit that is not identified still gives regular results for estimable targets.
        status = np.where(failed, NOT_REGULAR if self._solution.is_identified else NOT_IDENTIFIED, OK)
        status = self._drop_batch_axis_if_single(np.where(np.ravel(self.sigma2) > 0, status, NOT_REGULAR))
        is_singular = self._null_directions is not None and self._null_directions.any()
        if np.all(self.sigma2 > 0) and not is_singular:  # The target is the cause of any failure.
            warn_on_failure(status, STATUS_CAUSES | {NOT_REGULAR: cause})
        else:
            warn_on_failure(status)
        return status

    def _compute_status(self, value: Array, failure: str = NOT_REGULAR) -> Any:
        """The status, for each response, of a `value` that depends on the residual variance."""
        is_regular = (np.ravel(self.sigma2) > 0) & ~np.isnan(value)
        return self._drop_batch_axis_if_single(np.where(is_regular, OK, failure))

    def _compute_covariance(self, loadings: Array) -> Array:
        """The covariance (response, r, r) of the r combinations that have these loadings."""
        one_if_estimable = 1 + loadings[:, -1:] + loadings[:, -1]  # NaN otherwise
        cov = propagate_covariance(loadings[:, :-1], self._standardized_covariance, self._null_directions)
        return np.reshape(self.sigma2, (-1, 1, 1)) * cov * one_if_estimable

    def _build_contrast(self, C: Array, loadings: Array) -> Contrast:
        norm = compute_column_norms(loadings.T)[0]  # Factored out, since its square may overflow.
        unit_loadings = loadings / norm if norm > 0 else loadings
        se = norm * np.sqrt(self._compute_covariance(unit_loadings)[:, 0, 0])
        return Contrast(
            estimate=self._drop_batch_axis_if_single((C @ self._solution.beta)[0]),
            se=self._drop_batch_axis_if_single(se),
            df=self._df,
            name=format_combination(C[0], self.names),
            status=self._compute_status(se, failure=NOT_IDENTIFIED if np.isnan(norm) else NOT_REGULAR),
        )

    def _compute_wald_statistic(self, R: Array, r: Array) -> tuple[Array, int]:
        """Wald's statistic for Rβ = r, for each response, and the number of independent restrictions."""
        problem = self._problem
        full = self._solution
        loadings = compute_estimable_loadings(full, R, self.names)
        restricted = solve_least_squares(
            problem.T, problem.Z, np.vstack([problem.R, R]), np.concatenate([problem.r, r])
        )
        q = full.rank - restricted.rank
        if q < 1:
            raise ValueError("R adds no independent restriction: the test has df=0")
        if self._sandwich is None:  # RSS₀ - RSS is σ² times Wald's statistic, and is more accurate.
            rss_increase = np.sum((restricted.residuals - full.residuals) ** 2, axis=0)
            return rss_increase / np.where(self.sigma2 > 0, self.sigma2, np.nan), q
        independent = select_independent_rows(loadings, q)
        departure = (R @ full.beta).T[:, independent] - r[independent]
        return formulas.wald_statistic(departure, self._compute_covariance(loadings[independent])), q
