"""The public interface of a posterior distribution."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.progress import show_progress
from statnotes.core.results import Estimate, Interval, format_status_note, unwrap_scalar
from statnotes.core.status import NOT_CONVERGED, OK, warn_inference
from statnotes.core.tables import Result, Table, format_with_uncertainty
from statnotes.core.validation import convert_to_count
from statnotes.evaluation.functions import ParameterFunction
from statnotes.numerics.sampling.integral import MonteCarloIntegral
from statnotes.numerics.sampling.tails import MIN_EFFECTIVE_DRAWS
lazy from statnotes.display.posterior import plot_traces

from .evidence import integrate_prior
from .functions import evaluate_example, make_indicator, vectorize_function
from .integration import DEFAULT_ESS, QUADRATURE, SAMPLING, Integral
from .marginal import MORE_DRAWS_ADVICE, Marginal, compute_function_marginal, compute_parameter_marginal
from .mode import Mode, find_mode
from .moments import Moments
from .unnormalized import UnnormalizedPosterior

type Target = str | Callable

QUADRATURE_CHAIN_COUNT = 4  # into which `chains` divides independent draws


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Result):
    """A posterior, made by `Model.posterior`. Its arrays follow the order of `names`. See chapter 17.

    By sampling (chapter 26), every summary is NaN unless `status` is "ok"; `chains`, `ess`, `rhat` and
    `trace` then show what went wrong. A small probability, an extreme quantile or a mean is also NaN, with a
    warning, if fewer than 10 effective draws lie in the part that determines it.

    A narrow component of a mixture prior is found wherever it lies, if its standard deviation is at least a
    thousandth of the posterior's and it constrains one parameter or one linear combination, as a spike and
    slab does. A narrower one may be missed. So may one that is narrow in several directions at once, if there
    are more than two parameters, and a very narrow mode of the likelihood far from all the others.

    Attributes
    ----------
    names : tuple of str
        The parameters, with one name for each element of a vector.
    method : {"quadrature", "sampling"}
        How the posterior was integrated.
    error : float
        An estimate of the error in a probability. By quadrature it is usually far too high, but intervals
        for a function of two or three parameters have about three digits.
    status : {"ok", "not_converged", "multiple_maxima"}
        Whether the integration succeeded. The last means that the chains may have missed a mode.

    Examples
    --------
    >>> posterior = sn.families.binomial.posterior([7], 10, prior="flat")
    >>> posterior.mean.round(4), posterior.mode.round(4), posterior.status
    (array([0.6667]), array([0.7]), 'ok')
    """

    names: tuple[str, ...]
    method: str
    error: float
    status: str
    _unnormalized: UnnormalizedPosterior
    _integral: Integral
    _marginal_cache: dict[str, Marginal] = field(default_factory=dict)

    @property
    def mean(self) -> Array:
        """The posterior means: infinite or NaN, with a warning, where a tail is too heavy."""
        return self._warn_if_not_finite(self._moments.mean, "mean")

    @property
    def sd(self) -> Array:
        """The posterior standard deviations: infinite or NaN, with a warning, where a tail is too heavy."""
        return self._warn_if_not_finite(np.sqrt(self._moments.variance), "standard deviation")

    @property
    def cov(self) -> Array:
        """The posterior covariance matrix; NaN in the row and column of a variance that is not finite."""
        return self._warn_if_not_finite(self._moments.compute_covariance_matrix(), "covariance")

    @property
    def median(self) -> Array:
        """The median of each marginal."""
        return np.array([self.quantile(name, 0.5) for name in self.names])

    @property
    def mode(self) -> Array:
        """The maximum of the joint density on the declared scale (one of them, if several tie)."""
        return self._mode.theta.copy()

    @property
    def log_evidence(self) -> float:
        """log m(x), for a normalised log-density, with the prior scaled to integrate to 1.

        It is NaN, with a warning, for an improper prior. By sampling it has an error of about 0.01.
        """
        if np.isnan(self._log_prior_integral):
            warn_inference(
                "the prior is improper, or cannot be integrated, so log_evidence is NaN (chapter 18)."
            )
        return self._integral.log_integral - self._log_prior_integral

    @property
    def ess(self) -> Array:
        """The effective sample size of the chains, for each parameter; infinite by quadrature."""
        if isinstance(self._integral, MonteCarloIntegral):
            return self._integral.diagnostics.bulk_ess.copy()
        return np.full(len(self.names), np.inf)

    @property
    def rhat(self) -> Array:
        """Split R-hat of each parameter's ranks: below 1.01 if the chains agree, and 1 by quadrature."""
        if isinstance(self._integral, MonteCarloIntegral):
            return self._integral.diagnostics.rhat.copy()
        return np.ones(len(self.names))

    @property
    def mcse(self) -> Array:
        """The Monte Carlo standard error of each mean: 0 by quadrature, and NaN if a tail is too heavy."""
        return self._warn_if_not_finite(self._mean_errors, "mean's Monte Carlo error")

    @property
    def chains(self) -> dict[str, Array]:
        """The draws (chain, draw) of each parameter, as in `arviz.from_dict({"posterior": chains})`."""
        if isinstance(self._integral, MonteCarloIntegral):
            draws = self._space.constrain(self._integral.chains)
        else:
            draws = self.draws(DEFAULT_ESS, rng=0).T.reshape(len(self.names), QUADRATURE_CHAIN_COUNT, -1)
        return dict(zip(self.names, draws, strict=True))

    @show_progress
    def marginal(self, target: Target) -> Marginal:
        """The posterior of one target, which can be called and plotted. See chapter 18.

        Parameters
        ----------
        target : str or callable
            A parameter's name, or a function that takes all the parameters by name and returns a number.

        Returns
        -------
        Marginal
            The density, distribution function and quantiles of the target.

        Examples
        --------
        >>> posterior = sn.families.bernoulli.posterior([1], prior="flat")
        >>> round(posterior.marginal(lambda p: p**2)(0.3), 3)  # p squared is uniform
        1.0
        """
        if not isinstance(target, str):
            return compute_function_marginal(self._integral, self._read_function(target))
        if target not in self._marginal_cache:
            self._marginal_cache[target] = compute_parameter_marginal(
                self._integral, self._space.get_index(target)
            )
        return self._marginal_cache[target]

    def interval(self, target: Target, level: float = 0.95, method: str = "equal") -> Interval:
        """A credible set for one target. See chapter 17.

        Parameters
        ----------
        target : str or callable
            As for `marginal`.
        level : float
            The posterior probability of the set.
        method : {"equal", "hpd"}
            The equal-tailed interval, or the highest-density set.

        Returns
        -------
        Interval
            The set, which by "hpd" may have several pieces.

        Examples
        --------
        >>> round(sn.families.binomial.posterior([0], 20, prior="flat").interval("p", method="hpd").high, 4)
        0.1329
        """
        return self.marginal(target).interval(level, method)

    def quantile(self, target: Target, q: Any) -> Any:
        """The value of the target with posterior probability q below it. See chapter 17.

        Parameters
        ----------
        target : str or callable
            As for `marginal`.
        q : float or array_like
            Probabilities from 0 to 1.

        Returns
        -------
        float or ndarray
            The quantiles, with the shape of `q`.

        Examples
        --------
        >>> round(sn.families.bernoulli.posterior([1], prior="flat").quantile("p", 0.25), 4)
        0.5
        """
        return self.marginal(target).quantile(q)

    def expect(self, g: Callable) -> Any:
        """The posterior mean of a function. See chapter 18.

        Parameters
        ----------
        g : callable
            Takes all the parameters by name, and returns a number or an array.

        Returns
        -------
        float or ndarray
            The mean of each element: infinite or NaN, with a warning, if it has no finite mean.

        Examples
        --------
        >>> round(sn.families.bernoulli.posterior([1], prior="flat").expect(lambda p: p**2), 6)
        0.5
        """
        function = self._read_function(g)
        means = self._moments.compute_expectations(vectorize_function(function))
        return unwrap_scalar(
            self._warn_if_not_finite(means[0] if function.is_scalar else means, "expectation")
        )

    def mcse_of(self, g: Callable) -> Any:
        """The Monte Carlo standard error of `expect(g)`, or of `probability(g)`. See chapter 26.

        Parameters
        ----------
        g : callable
            A function as for `expect`, or an event as for `probability`.

        Returns
        -------
        float or ndarray
            The standard error of each element: 0 by quadrature, and NaN, with a warning, if g may have no
            variance or too few draws determine its mean.

        Examples
        --------
        >>> sn.families.bernoulli.posterior([1], prior="flat", method="sampling").mcse_of(lambda p: p) < 0.004
        True
        """
        is_event = evaluate_example(g, "the target", self._space, self._moments.center).dtype == bool
        function = self._read_function(make_indicator(g) if is_event else g)
        errors = self._moments.estimate_standard_errors(vectorize_function(function))
        errors = self._warn_if_not_finite(errors, "expectation's Monte Carlo error")
        return unwrap_scalar(errors[0] if function.is_scalar else errors)

    @show_progress
    def probability(self, event: Callable) -> float:
        """The posterior probability that a condition on the parameters holds. See chapter 17.

        Parameters
        ----------
        event : callable
            Takes all the parameters by name, and returns True or False.

        Returns
        -------
        float
            The probability; NaN, with a warning, if the event is too irregular for quadrature, or holds
            fewer than 10 effective draws of the chains.

        Examples
        --------
        >>> round(sn.families.bernoulli.posterior([1], prior="flat").probability(lambda p: p <= 0.5), 6)
        0.25
        """
        example = evaluate_example(event, "event", self._space, self._moments.center)
        if example.dtype != bool or example.size != 1:
            raise TypeError("event must return True or False, as `lambda p: p < 0.5` does")
        indicator = vectorize_function(self._read_function(make_indicator(event)))
        probability = self._integral.compute_probability(lambda u: indicator(self._space.constrain(u))[0])
        if np.isnan(probability) and self.method == QUADRATURE:
            warn_inference(
                "event is too irregular for quadrature; use a marginal's `cdf`, or `draws` (chapter 18)."
            )
        elif np.isnan(probability) and self.status == OK:
            warn_inference(
                f"{NOT_CONVERGED}: the probability is NaN, because fewer than {MIN_EFFECTIVE_DRAWS} "
                "effective draws are in the event; it is probably below "
                f"{2 * MIN_EFFECTIVE_DRAWS / self.ess.min():.1g}. {MORE_DRAWS_ADVICE} (chapter 26)."
            )
        return probability

    @np.errstate(all="ignore")
    def draws(self, size: int, *, rng: Any = None) -> Array:
        """Random draws from the posterior. See chapter 18.

        By quadrature they are independent. By sampling they are spaced evenly along the chains and
        shuffled, so they are nearly independent as long as `size` is well below `ess`.

        Parameters
        ----------
        size : int
            The number of draws.
        rng : int or numpy.random.Generator, optional
            A seed or a generator.

        Returns
        -------
        ndarray, shape (size, p)
            One draw in each row.

        Examples
        --------
        >>> sn.families.bernoulli.posterior([1], prior="flat").draws(1000, rng=1).shape
        (1000, 1)
        """
        u = self._integral.draw_points(convert_to_count(size, "size", minimum=1), np.random.default_rng(rng))
        if self.method == SAMPLING and self.status != OK:
            warn_inference(f"{self.status}: the draws are NaN; `chains` has the failed chains (chapter 26).")
            return np.full(u.T.shape, np.nan)
        return self._space.constrain(u).T

    def trace(self, *names: str, ax: Any = None, **style: Any) -> Any:
        """Plot four of the chains against the draw index. See chapter 26.

        Parameters
        ----------
        *names : str
            The parameters to plot; by default, all.
        ax : matplotlib Axes or array of them, optional
            One for each trace; by default, those of a new figure.
        **style
            Passed to `Axes.plot`.

        Returns
        -------
        matplotlib Axes or array of them
            The axes of the traces.

        Examples
        --------
        >>> posterior = sn.families.normal.posterior([1, 2, 4, 7, 3], prior="flat", method="sampling")
        >>> [ax.get_ylabel() for ax in posterior.trace()]
        ['mean', 'sd']
        """
        indices = np.concatenate([np.r_[self._space.get_position(name)] for name in names or self.names])
        chains = self.chains
        return plot_traces({self.names[j]: chains[self.names[j]] for j in indices}, ax, style)

    def normal_approximation(self) -> Estimate:
        """The normal approximation at the posterior mode. See chapter 17.

        Returns
        -------
        Estimate
            The mode as `estimate`, and the inverse curvature of the log posterior as `cov`. Unless the
            mode is smooth, interior and unique, `cov` and `se` are NaN and `status` says why.

        Examples
        --------
        >>> sn.families.binomial.posterior([50], 100, prior="flat").normal_approximation().se.round(4)
        array([0.05])
        """
        theta, cov, status = self._mode
        if status != OK:
            warn_inference(f"{status}: the normal approximation needs one smooth interior mode (chapter 17).")
        return Estimate(self.names, theta.copy(), np.sqrt(np.diag(cov)), cov.copy(), status)

    def build_table(self) -> Table:
        title = self._unnormalized.label.capitalize()
        sd = np.sqrt(self._moments.variance)

        def format_column(values: Any) -> list:
            return [format_with_uncertainty(value, scale) for value, scale in zip(values, sd, strict=True)]

        columns: dict[str, Any] = {"mean": format_column(self._moments.mean), "sd": sd}
        if isinstance(self._integral, MonteCarloIntegral):
            _, chain_count, draw_count = self._integral.chains.shape
            title += f", from {chain_count} chains of {draw_count} draws"
            columns["2.5%"] = format_column(self.quantile(name, 0.025) for name in self.names)
            columns["97.5%"] = format_column(self.quantile(name, 0.975) for name in self.names)
            columns["mcse"] = self._mean_errors
            columns["ess"] = np.nan_to_num(self.ess).astype(int)
            columns["rhat"] = self.rhat
        else:
            columns["mode"] = format_column(self.mode)
        rows = list(zip(self.names, *columns.values(), strict=True))
        return Table(["", *columns], rows, title, [format_status_note(self.status)])

    @property
    def _space(self) -> Parameters:
        return self._unnormalized.space

    @cached_property
    def _moments(self) -> Moments:
        return Moments(self._integral)

    @cached_property
    def _mean_errors(self) -> Array:
        has_mean = np.isfinite(self._moments.mean)
        return np.where(has_mean, self._moments.estimate_standard_errors(lambda theta: theta), np.nan)

    @cached_property
    def _mode(self) -> Mode:
        return find_mode(self._unnormalized, self._integral)

    @cached_property
    @show_progress
    def _log_prior_integral(self) -> float:
        return integrate_prior(self._unnormalized, self._integral)

    @np.errstate(all="ignore")
    def _read_function(self, g: Callable) -> ParameterFunction:
        return ParameterFunction(g, self._space, "the target", self._moments.center)

    def _warn_if_not_finite(self, values: Array, label: str) -> Array:
        """A copy of `values`. Chains that failed have issued their own warning already."""
        has_failed_chains = self.method == SAMPLING and self.status != OK
        if not np.isfinite(values).all() and not has_failed_chains:
            message = f"a posterior {label} is not finite, or cannot be shown to be; report quantiles"
            if self.method == SAMPLING and np.isnan(values).any():
                message += f". It may depend on a tail with too few effective draws. {MORE_DRAWS_ADVICE}"
            warn_inference(f"{message} (chapter 18).")
        return np.array(values)
