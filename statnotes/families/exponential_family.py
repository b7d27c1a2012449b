"""Exponential families in canonical form, with moments and conjugate priors from the cumulant function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain
from statnotes.core.results import unwrap_scalar
from statnotes.core.status import warn_inference
from statnotes.core.tables import Result, Table
from statnotes.core.validation import convert_to_floats
from statnotes.evaluation.functions import check_signature
from statnotes.fit import Fit
from statnotes.likelihood.loglik import Likelihood
from statnotes.model import Model

# A multiple of the cumulant gets other difference steps, so its Hessian has independent rounding error.
CHECK_MULTIPLE = 7.0
HESSIAN_RTOL = 1e-3  # between the two Hessians, on the scale of correlations


class ExponentialFamily(Model):
    """The model with log-density theta's(x) - cumulant(theta) + log_base(x). See chapter 16.

    The MLE solves mean(theta) = the average of s; if there is no solution, the fit's `status` says so.

    Parameters
    ----------
    statistic : callable
        `statistic(x)` returns s(x): a list with one array for each canonical parameter, or a single array
        if there is one.
    cumulant : callable
        Takes the canonical parameters by name. It is assumed to normalise the density.
    params : dict
        The domain of each canonical parameter, by name.
    log_base : callable, optional
        Changes only the value of the log-likelihood. Make it -inf outside the support.
    sample : callable, optional
        As for `sn.Model`.

    Examples
    --------
    >>> poisson = sn.ExponentialFamily(lambda x: x, lambda theta: np.exp(theta), {"theta": sn.real})
    >>> np.exp(poisson.fit([1, 2, 6]).estimate).round(6)
    array([3.])
    """

    def __init__(
        self,
        statistic: Callable,
        cumulant: Callable,
        params: Mapping[str, Domain],
        log_base: Callable | None = None,
        sample: Callable | None = None,
    ) -> None:
        def compute_logpdf(x: Array, /, **theta: Any) -> Array:
            pairs = zip(self._flatten_parameters(theta), self._evaluate_statistics(x), strict=True)
            inner_product = sum(t * s for t, s in pairs)
            return inner_product - cumulant(**theta) + (log_base(x) if log_base else 0)

        super().__init__(compute_logpdf, params, sample, self._compute_hessian)
        check_signature(cumulant, "cumulant", 0, list(params))
        check_signature(statistic, "statistic", 1, [])
        self.statistic = statistic
        self.cumulant = cumulant
        self._negative_cumulant = self._build_negative_cumulant(multiple=1.0)

    def mean(self, **theta: Any) -> Array:
        """E s(X), the gradient of the cumulant function. See chapter 16.

        Parameters
        ----------
        **theta : array_like
            The canonical parameters, by name.

        Returns
        -------
        ndarray
            The mean of each statistic, on the last axis.

        Examples
        --------
        >>> sn.ExponentialFamily(lambda x: x, lambda t: t**2 / 2, {"t": sn.real}).mean(t=3).round(6)
        array([3.])
        """
        return -self._negative_cumulant.score(**theta)

    def variance(self, **theta: Any) -> Array:
        """Var s(X), the Hessian of the cumulant function: one observation's information. See chapter 16.

        Parameters
        ----------
        **theta : array_like
            The canonical parameters, by name.

        Returns
        -------
        ndarray
            The covariance matrix, on the last two axes. Entries lost to rounding are NaN, with a warning.

        Examples
        --------
        >>> sn.ExponentialFamily(lambda x: x, lambda t: t**2 / 2, {"t": sn.real}).variance(t=3).round(6)
        array([[1.]])
        """
        hessian = self._compute_hessian(**theta)
        if np.isnan(hessian).any():
            warn_inference(
                "The variance is NaN: the cumulant is not convex here, or too flat to resolve (chapter 16)."
            )
        return hessian

    def conjugate(self, alpha: Any, beta: float) -> NaturalConjugate:
        """The prior exp{alpha'theta - beta cumulant(theta)} for the canonical parameters. See chapter 17.

        It is equivalent to `beta` observations whose statistics sum to `alpha`.

        Parameters
        ----------
        alpha : array_like
            One value for each statistic.
        beta : float
            The prior sample size, at least 0.

        Returns
        -------
        NaturalConjugate
            The prior.

        Examples
        --------
        >>> normal = sn.ExponentialFamily(lambda x: x, lambda t: t**2 / 2, {"t": sn.real})
        >>> normal.conjugate(0, 1).update([1, 2, 6])
        Conjugate distribution
           alpha  beta
        t      9     4
        """
        prior_sums = np.array(convert_to_floats(alpha, "alpha"), ndmin=1)
        prior_size = convert_to_floats(beta, "beta")
        if prior_sums.shape != (len(self.space),):
            raise ValueError(f"alpha needs {len(self.space)} value(s), one for each statistic")
        if prior_size.ndim or prior_size < 0:
            raise ValueError(f"beta must be one number of at least 0, not {beta}")
        return NaturalConjugate(prior_sums, float(prior_size), self)

    @np.errstate(all="ignore")
    def _compute_hessian(self, **theta: Any) -> Array:
        """The Hessian of the cumulant, with NaN where a second evaluation disagrees."""
        hessian = self._negative_cumulant.observed_information(**theta)
        multiple_hessian = self._build_negative_cumulant(CHECK_MULTIPLE).observed_information(**theta)
        error = np.abs(multiple_hessian / CHECK_MULTIPLE - hessian)
        sd = np.sqrt(np.einsum("...jj->...j", hessian))
        return np.where(error < HESSIAN_RTOL * sd[..., None] * sd[..., None, :], hessian, np.nan)

    def _flatten_parameters(self, theta: Mapping[str, Any]) -> list:
        """One entry for each coordinate of the canonical parameter."""
        entries: list[Any] = []
        for name, domain in self.space.declared.items():
            entries.extend(theta[name] if domain.size else [theta[name]])
        return entries

    def _evaluate_statistics(self, x: Array) -> list[Array]:
        """s(x), as one array for each coordinate of the canonical parameter."""
        statistics = self.statistic(x)
        k = len(self.space)
        if not isinstance(statistics, list | tuple):
            is_matrix = k > 1 and np.ndim(statistics) == 2
            statistics = list(statistics.T) if is_matrix else [statistics]
        if len(statistics) != k:
            raise TypeError(f"statistic must return a list of {k} array(s), one for each parameter")
        return list(statistics)

    def _build_exponent_model(self) -> Model:
        """The model whose log-density is alpha'theta - beta cumulant(theta), with (alpha, beta) as data."""

        def compute_exponent(alpha: Array, beta: Array, /, **theta: Any) -> Array:
            inner_product = sum(t * alpha[..., j] for j, t in enumerate(self._flatten_parameters(theta)))
            return inner_product - beta * self.cumulant(**theta)

        return Model(compute_exponent, self.space.declared)

    def _build_negative_cumulant(self, multiple: float) -> Likelihood:
        """-multiple cumulant(theta) as a likelihood, which supplies its derivatives."""
        return self._build_exponent_model().likelihood(np.zeros((1, len(self.space))), [multiple])


@dataclass(frozen=True, repr=False, eq=False)
class NaturalConjugate(Result):
    """A conjugate prior or posterior. Called with the parameters, it gives its unnormalised log-density.

    In a regular family it is proper exactly when `mode()` has the status "ok", and then alpha / beta is the
    expectation of the family's `mean`. See chapter 17.

    Attributes
    ----------
    alpha : ndarray
        The sum of each statistic, including the prior's contribution.
    beta : float
        The number of observations, including the prior's contribution.
    """

    alpha: Array
    beta: float
    _family: ExponentialFamily

    def __call__(self, **theta: Any) -> Any:
        return unwrap_scalar(self._family._build_exponent_model().logpdf(self.alpha, self.beta, **theta))

    @np.errstate(all="ignore")
    def update(self, x: Any) -> NaturalConjugate:
        """The posterior: n observations add their statistics to alpha, and n to beta. See chapter 17.

        Parameters
        ----------
        x : array_like
            The observations.

        Returns
        -------
        NaturalConjugate
            The posterior.

        Raises
        ------
        ValueError
            If an observation is outside the family's support.

        Examples
        --------
        >>> normal = sn.ExponentialFamily(lambda x: x, lambda t: t**2 / 2, {"t": sn.real})
        >>> normal.conjugate(0, 1).update([1, 2, 6]).alpha
        array([9.])
        """
        family = self._family
        (data,) = family.likelihood(x).data.get_columns()
        sums = np.array([np.sum(s, dtype=float) for s in family._evaluate_statistics(data)])
        interior_point = family.space.to_kwargs(family.space.constrain(np.zeros(len(sums))))
        if not np.isfinite(sums).all() or np.isneginf(family.logpdf(data, **interior_point)).any():
            raise ValueError("x has a value outside the family's support")
        return NaturalConjugate(self.alpha + sums, self.beta + len(data), family)

    def mode(self) -> Fit:
        """The mode, with the normal approximation about it. See chapter 17.

        Returns
        -------
        Fit
            The mode is its `estimate`, and the normal approximation has its `se` and `cov`.

        Examples
        --------
        >>> normal = sn.ExponentialFamily(lambda x: x, lambda t: t**2 / 2, {"t": sn.real})
        >>> normal.conjugate(9, 4).mode().estimate.round(6)
        array([2.25])
        """
        return self._family._build_exponent_model().fit(self.alpha[None], [self.beta])

    def build_table(self) -> Table:
        names = self._family.space.names
        rows = [[name, alpha, self.beta] for name, alpha in zip(names, self.alpha, strict=True)]
        return Table(["", "alpha", "beta"], rows, "Conjugate distribution")
