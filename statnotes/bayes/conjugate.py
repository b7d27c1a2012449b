"""Conjugate updates in closed form. With no data, each gives the prior itself. See chapter 17.

>>> sn.conjugate.beta_binomial(2, 2, successes=7, trials=10).parameters
(9.0, 5.0)
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.data import check_same_index
from statnotes.core.results import Interval
from statnotes.core.status import OK
from statnotes.core.tables import Result, Table, format_value
from statnotes.core.validation import convert_to_floats
from statnotes.numerics.integrand.tabulated import TabulatedDistribution

from .marginal import Marginal

# A marginal is tabulated at quantiles, which are dense in the tails, and at equal steps between them.
KNOT_COUNT = 401
TABLE_POINT_COUNT = 12_001
MIN_END_DISTANCE = 1e-300  # a density may overflow closer to 0


@dataclass(frozen=True, repr=False, eq=False)
class Conjugate(Result):
    """A beta, gamma or normal posterior in closed form. See chapter 17.

    Attributes
    ----------
    family : {"beta", "gamma", "normal"}
        The family of the posterior.
    target : str
        The name of the model's parameter.
    parameters : tuple of float
        (a, b) for a beta, (shape, rate) for a gamma, and (mean, sd) for a normal.
    mean, sd : float
        The posterior mean and standard deviation.
    mode : float
        The maximum of the density; NaN if it is not unique.

    Examples
    --------
    >>> updated = sn.conjugate.beta_binomial(2, 2, successes=7, trials=10)
    >>> updated.parameters, round(updated.mean, 4), round(updated.mode, 4)
    ((9.0, 5.0), 0.6429, 0.6667)
    """

    family: str
    target: str
    parameters: tuple[float, float]
    mean: float
    sd: float
    mode: float

    @cached_property
    def distribution(self) -> Any:
        """The posterior as a frozen scipy.stats distribution."""
        if self.family == "beta":
            return scipy.stats.beta(*self.parameters)
        if self.family == "gamma":
            shape, rate = self.parameters
            return scipy.stats.gamma(shape, scale=1 / rate)
        return scipy.stats.norm(*self.parameters)

    @cached_property
    def marginal(self) -> Marginal:
        """The density, distribution function and quantiles, as a numerical posterior gives them."""
        distribution = self.distribution
        # Any knots will do, so it is harmless if SciPy's search for an extreme quantile stops early.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            knots = distribution.ppf(scipy.special.expit(2 * np.sinh(np.linspace(-3.2, 3.2, KNOT_COUNT))))
        fractional_indices = np.linspace(0, KNOT_COUNT - 1, TABLE_POINT_COUNT)
        x = np.unique(np.interp(fractional_indices, np.arange(KNOT_COUNT), knots))
        low, high = distribution.support()
        x = x[(x > low + MIN_END_DISTANCE) & (x < high)]
        table = TabulatedDistribution(
            support=(low, high),
            x=x,
            probabilities=distribution.cdf(x),
            densities=np.exp(distribution.logpdf(x)),
        )
        return Marginal(self.target, OK, table)

    def interval(self, level: float = 0.95, method: str = "equal") -> Interval:
        """A credible set. See chapter 17.

        Parameters
        ----------
        level : float
            The posterior probability of the set.
        method : {"equal", "hpd"}
            The equal-tailed interval, or the highest-density set.

        Returns
        -------
        Interval
            The set, which by "hpd" may have two pieces.

        Examples
        --------
        >>> round(sn.conjugate.beta_binomial(1, 1, 0, 47).interval().high, 4)
        0.074
        """
        return self.marginal.interval(level, method)

    def build_table(self) -> Table:
        row = [self.target, self.mean, self.sd, self.mode]
        return Table(["", "mean", "sd", "mode"], [row], f"{self.family}{format_value(self.parameters)}")


def beta_binomial(a: float, b: float, successes: Any = (), trials: Any = 1) -> Conjugate:
    """Beta(a, b) becomes Beta(a + successes, b + failures). See chapter 17.

    Parameters
    ----------
    a, b : float
        The parameters of the prior, at least 0.
    successes : int or array_like
        The number of successes in each group.
    trials : int or array_like
        The number of trials in every group, or in each.

    Returns
    -------
    Conjugate
        The beta posterior of the probability of success.

    Examples
    --------
    >>> sn.conjugate.beta_binomial(1, 1, [1, 0, 1]).parameters
    (3.0, 2.0)
    """
    check_same_index({"successes": successes, "trials": trials})
    s = _read_counts(successes, "successes")
    n = _read_counts(trials, "trials")
    if n.ndim and n.shape != s.shape:
        raise ValueError(f"trials must be one number or match successes, but has shape {n.shape}")
    a = _read_number(a, "a")
    b = _read_number(b, "b")
    failures = _read_counts(n - s, "trials - successes")
    return _build_beta(a + s.sum(), b + failures.sum())


def beta_geometric(a: float, b: float, failures: Any = ()) -> Conjugate:
    """Beta(a, b) becomes Beta(a + n, b + sum), from the failures before each of n successes. See chapter 17.

    Parameters
    ----------
    a, b : float
        The parameters of the prior, at least 0.
    failures : int or array_like
        The number of failures before each success.

    Returns
    -------
    Conjugate
        The beta posterior of the probability of success.

    Examples
    --------
    >>> sn.conjugate.beta_geometric(1, 1, [0, 4]).parameters
    (3.0, 5.0)
    """
    x = _read_counts(failures, "failures")
    return _build_beta(_read_number(a, "a") + x.size, _read_number(b, "b") + x.sum())


def gamma_poisson(shape: float, rate: float, counts: Any = ()) -> Conjugate:
    """Gamma(shape, rate) for a Poisson mean becomes Gamma(shape + sum, rate + n). See chapter 17.

    Parameters
    ----------
    shape, rate : float
        The parameters of the prior, at least 0.
    counts : int or array_like
        The n Poisson observations.

    Returns
    -------
    Conjugate
        The gamma posterior of the mean.

    Examples
    --------
    >>> sn.conjugate.gamma_poisson(0.5, 0, [3]).parameters
    (3.5, 1.0)
    """
    x = _read_counts(counts, "counts")
    return _build_gamma("mean", _read_number(shape, "shape") + x.sum(), _read_number(rate, "rate") + x.size)


def gamma_exponential(shape: float, rate: float, times: Any = (), events: Any = None) -> Conjugate:
    """Gamma(shape, rate) for an exponential rate becomes Gamma(shape + events, rate + sum). See chapter 17.

    Parameters
    ----------
    shape, rate : float
        The parameters of the prior, at least 0.
    times : float or array_like
        The times to failure or to censoring.
    events : int or array_like, optional
        The number of failures, or a 0 or 1 for each time. By default, no time is censored.

    Returns
    -------
    Conjugate
        The gamma posterior of the rate.

    Examples
    --------
    >>> sn.conjugate.gamma_exponential(1, 1, [2, 3, 3], events=2).parameters
    (3.0, 9.0)
    """
    t = convert_to_floats(times, "times")
    event_count = t.size if events is None else _read_counts(events, "events").sum()
    if (t < 0).any() or event_count > t.size:
        raise ValueError("times must be at least 0, and there can be no more events than times")
    return _build_gamma(
        "rate", _read_number(shape, "shape") + event_count, _read_number(rate, "rate") + t.sum()
    )


def normal_mean(mean: float, sd: float, x: Any = (), sigma: float = 1) -> Conjugate:
    """Normal(mean, sd) for the mean of data with known sd `sigma`: the precisions add. See chapter 17.

    Parameters
    ----------
    mean, sd : float
        The mean and the standard deviation of the prior.
    x : float or array_like
        The normal observations.
    sigma : float
        The known standard deviation of one observation.

    Returns
    -------
    Conjugate
        The normal posterior of the mean.

    Examples
    --------
    >>> sn.conjugate.normal_mean(0, 1, [1, 2, 5]).parameters
    (2.0, 0.5)
    """
    x = convert_to_floats(x, "x")
    mean = _read_number(mean, "mean", minimum=-np.inf)
    if min(_read_number(sd, "sd"), _read_number(sigma, "sigma")) == 0:
        raise ValueError(f"sd and sigma must be positive, not {sd} and {sigma}")
    precision = sd**-2.0 + x.size / sigma**2
    posterior_mean = float(mean + (x - mean).sum() / sigma**2 / precision)
    posterior_sd = float(precision**-0.5)
    return Conjugate(
        family="normal",
        target="mean",
        parameters=(posterior_mean, posterior_sd),
        mean=posterior_mean,
        sd=posterior_sd,
        mode=posterior_mean,
    )


def _build_beta(a: float, b: float) -> Conjugate:
    a, b = _check_prior_is_proper(a, b)
    return Conjugate(
        family="beta",
        target="p",
        parameters=(a, b),
        mean=a / (a + b),
        sd=(a * b / (a + b + 1)) ** 0.5 / (a + b),
        mode=_compute_beta_mode(a, b),
    )


def _compute_beta_mode(a: float, b: float) -> float:
    if min(a, b) > 1:
        return (a - 1) / (a + b - 2)
    if a == b or max(a, b) < 1:  # uniform, or infinite at both ends
        return np.nan
    return 1.0 if a > b else 0.0


def _build_gamma(target: str, shape: float, rate: float) -> Conjugate:
    shape, rate = _check_prior_is_proper(shape, rate)
    return Conjugate(
        family="gamma",
        target=target,
        parameters=(shape, rate),
        mean=shape / rate,
        sd=shape**0.5 / rate,
        mode=max(shape - 1, 0) / rate,
    )


def _check_prior_is_proper(a: float, b: float) -> tuple[float, float]:
    if min(a, b) <= 0:
        raise ValueError(f"the posterior is improper: its parameters are {a:g} and {b:g} (chapter 18)")
    return float(a), float(b)


def _read_number(value: Any, name: str, minimum: float = 0) -> float:
    number = convert_to_floats(value, name)
    if number.ndim or number < minimum:
        raise ValueError(f"{name} must be one number of at least {minimum:g}, not {value!r}")
    return float(number)


def _read_counts(value: Any, name: str) -> Array:
    counts = convert_to_floats(value, name)
    if ((counts < 0) | (counts != np.floor(counts))).any():
        raise ValueError(f"{name} must be non-negative integers")
    return counts
