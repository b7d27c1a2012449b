"""Wald and delta-method inference, which every kind of fit shares."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.results import Estimate, Interval, Intervals, Test, unwrap_scalar
from statnotes.core.status import NOT_REGULAR, OK, merge_warnings, warn_status
from statnotes.core.tables import Result
from statnotes.core.validation import check_choice, check_level
from statnotes.evaluation.targets import Target, read_null, read_target, select_parameters
from statnotes.numerics.basis import move_batch_first
from statnotes.numerics.derivatives import differentiate_target, is_smooth

NO_DERIVATIVE_MESSAGE = (
    "The function has no finite, non-zero derivative that holds within a standard error of the estimate, "
    "so the delta method fails (chapter 13)."
)
EIGENVALUE_RTOL = 1e-10  # A sandwich's eigenvalue below this fraction of the largest is rounding error.
MIN_EIGENVALUE_SCALE = 1e-4  # a floor on that largest eigenvalue, in units of the model-based variance
NULL_COMPONENT_RTOL = 1e-6  # the fraction of a gradient's norm that rounding can leave in the null space
STATUS_DTYPE = "U15"  # long enough for every status


def compute_normal_quantile(level: float) -> float:
    """The z that leaves (1 - level) / 2 in each tail of the standard normal distribution."""
    return float(-scipy.special.ndtri((1 - level) / 2))


def compute_t_quantile(level: float, df: float) -> float:
    """The t that leaves (1 - level) / 2 in each tail of Student's distribution. `df` may be infinite."""
    if df == np.inf:
        return compute_normal_quantile(level)
    return float(-scipy.special.stdtrit(df, (1 - level) / 2))


def find_null_directions(Sigma: Array) -> Array:
    """Orthonormal columns that span the null space of a sandwich (..., k, k), padded with zero columns."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(Sigma))
    scale = np.maximum(eigenvalues[..., -1:], MIN_EIGENVALUE_SCALE)
    is_null = eigenvalues <= EIGENVALUE_RTOL * scale
    return eigenvectors * is_null[..., None, :]


def propagate_covariance(D: Array, Sigma: Array, null_directions: Array | None = None) -> Array:
    """D Sigma D', with NaN for a row of D that has a component along the `null_directions` of Sigma."""
    if null_directions is not None:
        null_norm = np.linalg.norm(D @ null_directions, axis=-1)
        has_null_component = null_norm > NULL_COMPONENT_RTOL * np.linalg.norm(D, axis=-1)
        D = np.where(has_null_component[..., None], np.nan, D)
    return formulas.delta_covariance(D, Sigma)


def get_interval_name(df: float, method: str | None) -> str:
    """The displayed name of the interval. Raises ValueError if `method` asks for another kind."""
    _check_method(method, df)
    return "Wald" if df == np.inf else "t"


def get_test_name(df: float, method: str | None) -> str:
    """The displayed name of the test. Raises ValueError if `method` asks for another kind."""
    _check_method(method, df)
    return "Wald" if df == np.inf else "F"


def _check_method(method: str | None, df: float) -> None:
    choices = ("wald",) if df == np.inf else ("wald", "t", "f")
    check_choice(str(method or "wald").lower(), "method", choices)


def compute_wald_pvalue(W: Array, q: int, df: float) -> tuple[Array, Any, Array]:
    """The statistic, its df and the p-value for q restrictions: W is chi-square, or W / q is F(q, df)."""
    if df == np.inf:
        return W, q, scipy.special.chdtrc(q, W)
    return W / q, (q, df), scipy.special.fdtrc(q, df, W / q)


@dataclass(frozen=True)
class Wald:
    """A normal approximation: for each of B replicates, the estimator is x + basis @ Z with Var Z = Sigma.

    A basis in which Sigma is near the identity avoids the cancellation in D V D' that a regressor such as
    a timestamp would cause.
    """

    parameters: Parameters
    estimate: Array  # (p, B), NaN where there is none
    free_parameters: Parameters  # the coordinates of x, fewer than the parameters if the fit is restricted
    to_theta: Callable[[Array], Array]  # from unconstrained points (q, m, B) to the parameters
    x: Array  # (q, B), the estimate on the unconstrained scale
    basis: Array  # (q, k, B), NaN where there is no standard error
    Sigma: Array  # (B, k, k), or (k, k) for all
    is_estimable: Callable[[Target], Array] | None = None  # a mask (r, B), if some targets are not identified
    df: float = np.inf  # of the variance estimate, if the pivots are t and F
    null_directions: Array | None = None  # of Sigma, if targets orthogonal to them still have a variance

    def read_target(self, target: Any, role: str = "target", scalar: bool = True) -> Target:
        return read_target(target, self.parameters, self._compute_theta()[:, 0], role, scalar)

    def read_null(self, null: Any) -> tuple[Target, Array]:
        """The target that a null fixes, and its values (r, B)."""
        target, values = read_null(null, self.parameters, self._compute_theta()[:, 0])
        return target, np.repeat(values[:, None], self.x.shape[1], axis=1)

    def apply_delta_method(self, target: Target) -> tuple[Array, Array]:
        """The target's estimate (B, r) and covariance (B, r, r); NaN where they are undefined."""
        estimate = target.evaluate(self.estimate)
        D = differentiate_target(target, self.free_parameters, self.to_theta, self.x, self.basis)
        if self.is_estimable is None:
            is_defined = np.isfinite(estimate)
        else:
            # An identified target has the same value at every maximizer, of which x is one.
            is_defined = self.is_estimable(target)
            value_at_x = target.evaluate(self.to_theta(self.x[:, None]))[:, 0]
            estimate = np.where(np.isnan(estimate), value_at_x, estimate)
            estimate = np.where(is_defined, estimate, np.nan)
        if not target.names and self.basis.size:
            has_derivative = is_smooth(
                lambda points: target.evaluate(self.to_theta(points)), self.x, self.basis
            )
            is_defined = is_defined & has_derivative
        D = move_batch_first(np.where(is_defined[:, None], D, np.nan))
        return estimate.T, propagate_covariance(D, self.Sigma, self.null_directions)

    def compute_limits(self, target: Target, level: float) -> Array:
        """The limits (B, 1, 2) of a scalar target: one piece for each replicate."""
        estimate, cov = self.apply_delta_method(target)
        variance = cov[:, 0]
        se = np.sqrt(np.where(variance > 0, variance, np.nan))
        quantile = compute_t_quantile(level, self.df)
        return np.stack(formulas.wald_limits(estimate, se, quantile), axis=-1)

    def compute_statistic(
        self, target: Target, values: Array, replicate_indices: Array | slice = slice(None)
    ) -> Array:
        """W for the null that the target has these `values`, with a column for each of the replicates."""
        estimate, cov = self.apply_delta_method(target)
        return formulas.wald_statistic(estimate[replicate_indices] - values.T, cov[replicate_indices])

    def compute_estimates(self) -> tuple[Array, Array, Array]:
        """Every parameter's estimate (B, p), standard error (B, p) and covariance (B, p, p)."""
        estimate, cov = self.apply_delta_method(select_parameters(self.parameters, self.parameters.names))
        return estimate, _compute_standard_errors(cov), cov

    def _compute_theta(self) -> Array:
        """The parameters (p, B) at x. Unlike `estimate`, they are not NaN where they are unidentified."""
        return self.to_theta(self.x[:, None])[:, 0]


def _compute_standard_errors(cov: Array) -> Array:
    return np.sqrt(np.diagonal(cov, axis1=1, axis2=2))


class Estimates(Result):
    """What all fits share: estimates by name, and inference from the normal approximation.

    Attributes
    ----------
    names : tuple of str
        The parameters.
    estimate : ndarray
        Their estimates, along the last axis. `fit[name]` gives one, and `dict(fit)` all of them.
    status : str or ndarray
        "ok", or the reason why the fit is not an ordinary one. A batch has one for each replicate.
    """

    names: tuple[str, ...]
    estimate: Array
    status: Any

    @property
    def wald(self) -> Wald:
        raise NotImplementedError

    @property
    def _is_batch(self) -> bool:
        """Whether this holds the fits of many replicates, so that its fields have a leading axis for them."""
        return not isinstance(self.status, str)

    @property
    def _estimate_status(self) -> Any:
        """The status that every target inherits."""
        return self.status

    def keys(self) -> tuple[str, ...]:
        return self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Any:
        return unwrap_scalar(self.estimate[..., self.wald.parameters.get_position(name)])

    @np.errstate(all="ignore")
    def delta(self, g: Any) -> Estimate:
        """The estimate of a function of the parameters, with the delta method's variance. See chapter 13.

        Parameters
        ----------
        g : callable or str
            A function that takes the parameters by name and returns one or more numbers, or the name of
            a parameter.

        Returns
        -------
        Estimate
            Its status is "not_regular" if `g` has no finite, non-zero derivative at the estimate.

        Examples
        --------
        >>> sn.families.exponential.fit([1, 2, 3]).delta(lambda rate: 1 / rate)
           estimate     se
        g         2  1.155
        """
        target = self.wald.read_target(g, "g", scalar=False)
        estimate, cov = self.wald.apply_delta_method(target)
        se = _compute_standard_errors(cov)
        has_failed = ~np.isfinite(estimate + se).all(axis=1)
        # A function of the parameters that a restriction fixes has a true standard error of 0.
        is_unrestricted = len(self.wald.x) == len(self.names)
        if is_unrestricted and not target.names:
            has_failed |= (se == 0).all(axis=1)
        status = self._flag_failures(has_failed, NO_DERIVATIVE_MESSAGE)
        names = target.names or tuple(f"{target.label}[{i}]" for i in range(target.size))
        if target.size == 1:
            names = (target.label,)
            estimate = estimate[:, 0]
            se = se[:, 0]
        return Estimate(
            names,
            self._drop_batch_axis_if_single(estimate),
            self._drop_batch_axis_if_single(se),
            self._drop_batch_axis_if_single(cov),
            status,
        )

    @np.errstate(all="ignore")
    def interval(self, target: Any, level: float = 0.95, method: str | None = None) -> Interval:
        """The Wald interval for a parameter, or for a function of them. See chapter 10.

        Parameters
        ----------
        target : str or callable
            The name of a parameter, or a function that takes the parameters by name and returns a number.
        level : float, default 0.95
            The confidence level.
        method : str, optional
            "wald", or the name that the interval displays. It does not change the result.

        Returns
        -------
        Interval
            It uses Student's t if the variance estimate has finite degrees of freedom.

        Examples
        --------
        >>> round(sn.Equations(lambda x, mu: x - mu, {"mu": sn.real}).fit([1, 2, 6]).interval("mu").high, 3)
        5.445
        """
        method_name = get_interval_name(self.wald.df, method)
        target = self.wald.read_target(target)
        level = check_level(level)
        limits = self.wald.compute_limits(target, level)
        status = self._flag_failures(np.isnan(limits).any(axis=(1, 2)), NO_DERIVATIVE_MESSAGE)
        return Interval(self._drop_batch_axis_if_single(limits), target.label, level, method_name, status)

    def intervals(self, level: float = 0.95, method: str | None = None) -> Intervals:
        """Every parameter's `interval`, as arrays `low` and `high` and a table. See chapter 10.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of each interval.
        method : str, optional
            As for `interval`.

        Returns
        -------
        Intervals
            One interval for each parameter.

        Examples
        --------
        >>> sn.families.normal.fit([1, 2, 4, 7]).intervals()
        95% profile intervals
              estimate     low   high
        mean       3.5  0.5903   6.41
        sd       2.291   1.304  5.619
        """
        with merge_warnings():
            intervals = [self.interval(name, level, method) for name in self.names]
        return Intervals.from_intervals(self.estimate, intervals)

    @np.errstate(all="ignore")
    def test(self, null: Any, method: str | None = None) -> Test:
        """The Wald test of a null hypothesis. See chapter 11.

        Parameters
        ----------
        null : dict or callable
            The values of some parameters, or a function of the parameters that is zero under the null.
        method : str, optional
            "wald", or the name that the test displays. It does not change the result.

        Returns
        -------
        Test
            It is an F test if the variance estimate has finite degrees of freedom.

        Examples
        --------
        >>> fit = sn.Equations(lambda x, mu: x - mu, {"mu": sn.real}).fit([1, 2, 6])
        >>> round(fit.test({"mu": 0}).pvalue, 3)
        0.016
        """
        method_name = get_test_name(self.wald.df, method)
        target, values = self.wald.read_null(null)
        W = self.wald.compute_statistic(target, values)
        statistic, df, pvalue = compute_wald_pvalue(W, target.size, self.wald.df)
        status = self._flag_failures(np.isnan(statistic), NO_DERIVATIVE_MESSAGE)
        return Test(
            self._drop_batch_axis_if_single(statistic),
            df,
            self._drop_batch_axis_if_single(pvalue),
            method_name,
            status,
        )

    def _drop_batch_axis_if_single(self, array: Array) -> Any:
        """Drop the leading axis of replicates, if this is a single fit."""
        return array if self._is_batch else unwrap_scalar(array[0])

    def _flag_failures(self, failed: Any, cause: str) -> Any:
        """The fit's status, with "not_regular" for "ok" where the mask `failed` is true. Warns once."""
        status = np.array(self._estimate_status, ndmin=1, dtype=STATUS_DTYPE)
        is_new_failure = failed & (status == OK)
        status[is_new_failure] = NOT_REGULAR
        return self._warn_status(status, [cause] if is_new_failure.any() else [])

    def _warn_status(self, status: Array, details: Sequence[str] = ()) -> Any:
        """Warn about `status` (B), and return it unbatched. `details` explain the ones that the fit lacks."""
        explained = set(status.tolist()) - set(np.ravel(self._estimate_status).tolist()) if details else ()
        unbatched = self._drop_batch_axis_if_single(status)
        warn_status(unbatched, details, explained)
        return unbatched
