"""A model for independent draws that declares its support and its sufficient statistics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.core.domains import Domain
from statnotes.core.results import unwrap_scalar
from statnotes.evaluation.terms import Terms
from statnotes.likelihood.loglik import Likelihood
from statnotes.likelihood.specification import Specification
from statnotes.model import Model
from statnotes.numerics.objective import BatchMap
from statnotes.numerics.search.global_search import maximize_from_guess
from statnotes.numerics.search.optimum import Optimum
from statnotes.regression.build import RegressionBase
from statnotes.regression.model import PredictorFormulas


class Support(NamedTuple):
    """The valid observations: a description that completes "x must be", and an elementwise test."""

    description: str
    contains: Callable[..., Array]


@dataclass(frozen=True)
class Reduction:
    """How a family's log-likelihood depends on the data only through sufficient statistics."""

    statistics: Callable[..., dict[str, Array]]
    stable_statistics: Callable | None  # equivalent ones with less cancellation, for `loglik` and `start`
    loglik: Callable  # of n, the statistics and the parameters
    constant: Callable | None  # the part of each term that `loglik` omits
    start: Callable | None  # of n and the statistics; only for a unimodal likelihood


class ReducedLikelihood(Likelihood):
    """A likelihood that is evaluated from sufficient statistics, at a cost independent of n."""

    sums_logpdf = False

    def __init__(self, specification: Specification, data: Data, reduction: Reduction) -> None:
        if reduction.stable_statistics:
            values = reduction.stable_statistics(*data.columns)
        else:
            values = reduction.statistics(*data.columns).values()
        columns = tuple(value[:, None] for value in np.broadcast_arrays(*values))
        self.reduction = reduction
        self.statistics = Data(("statistic",) * len(columns), columns)
        super().__init__(specification, data)

    def make_loglik(self) -> BatchMap:
        reduced_terms = Terms(partial(self.reduction.loglik, self.data.n), self.space, self.statistics)
        if self.reduction.constant:
            constant = self.reduction.constant(*self.data.columns).sum(axis=-1)
        else:
            constant = np.zeros(self.data.replicate_count)

        def compute_loglik(theta: Array, replicate_indices: Array) -> Array:
            return reduced_terms(theta, replicate_indices) + constant[replicate_indices]

        return compute_loglik

    def replace_data(self, data: Data) -> Likelihood:
        if data.weights is not None:
            return super().replace_data(data)
        return ReducedLikelihood(self.specification, data, self.reduction)

    def maximize(self, start: Array) -> Optimum:
        if self.reduction.start is None:
            return super().maximize(start)
        statistics = [column[:, 0] for column in self.statistics.columns]
        guess = self.space.unconstrain(np.array(self.reduction.start(self.n, *statistics)))
        best = maximize_from_guess(self.objective, self.candidates, start, guess)
        return Optimum(self.objective, self.candidates, best, multimodal=False)


class Family(Model):
    """One of `sn.families`. It fits from its sufficient statistics where it has any. See chapter 3.

    Parameters
    ----------
    logpdf, params, sample, information, cdf
        As for `sn.Model`.
    support : (str, callable), optional
        A description of the valid observations, and an elementwise test for them.
    statistics : callable, optional
        Maps the data to a dict of minimal sufficient statistics, reducing the last axis.
    total : callable, optional
        The log-likelihood from n, the statistics and the parameters.
    constant : callable, optional
        The part of each observation's log-density that `total` omits.
    guess : callable, optional
        A starting value from n and the statistics. Give it only if the likelihood is unimodal.
    summaries : callable, optional
        Equivalent statistics with less cancellation, which `total` and `guess` then receive.
    survival : callable, optional
        1 - `cdf`, computed accurately in the upper tail.
    on : str, optional
        The parameter that has the main predictor in a regression.
    by_mean : Family, optional
        The same family parameterised by its mean, for a regression on the mean.
    shortcuts : dict, optional
        For each link's name, the log-density as a function of the linear predictor.

    Examples
    --------
    >>> sn.families.poisson.sufficient([1, 2, 3])
    {'sum': 6.0}
    """

    def __init__(
        self,
        logpdf: Callable,
        params: Mapping[str, Domain],
        sample: Callable,
        information: Callable,
        support: tuple[str, Callable] | None = None,
        statistics: Callable[..., dict[str, Array]] | None = None,
        total: Callable | None = None,
        constant: Callable | None = None,
        guess: Callable | None = None,
        summaries: Callable | None = None,
        cdf: Callable | None = None,
        survival: Callable | None = None,
        on: str | None = None,
        by_mean: Family | None = None,
        shortcuts: Mapping[str, PredictorFormulas] | None = None,
    ) -> None:
        super().__init__(logpdf, params, sample, information, cdf)
        self.specification = replace(
            self.specification, logpdf=logpdf, cdf=cdf, survival=survival, broadcasts=True
        )
        self._support = Support(*support) if support else None
        self._main_parameter = on
        self._mean_family = by_mean
        self._formulas_by_link = shortcuts or {}
        self._reduction = None
        if statistics and total:
            self._reduction = Reduction(
                statistics, stable_statistics=summaries, loglik=total, constant=constant, start=guess
            )

    def sufficient(self, *data: Any) -> dict[str, Any]:
        """A minimal sufficient statistic of the sample. See chapter 3.

        Parameters
        ----------
        *data : array_like
            The sample, as for `fit`.

        Returns
        -------
        dict
            The components of the statistic, by name.

        Examples
        --------
        >>> sn.families.cauchy.sufficient([3, 1, 2])
        {'order statistics': array([1., 2., 3.])}
        """
        columns = self.likelihood(*data).data.get_columns()
        if self._reduction is None:
            return {"order statistics": np.sort(columns[0])}
        statistics = self._reduction.statistics(*columns)
        return {name: unwrap_scalar(value) for name, value in statistics.items()}

    def _bind_data(self, data: Data) -> Likelihood:
        data = self._validate_data(data)
        if self._reduction is None or data.weights is not None:
            return super()._bind_data(data)
        return ReducedLikelihood(self.specification, data, self._reduction)

    def _get_regression_base(self, on: str | None) -> RegressionBase:
        on = on or self._main_parameter
        family = self._mean_family if self._mean_family and on == "mean" else self
        return RegressionBase(family.specification, on, family._validate_data, family._formulas_by_link)

    def _validate_data(self, data: Data) -> Data:
        """The data with one scalar for each observation, checked against the support."""
        columns = tuple(column[..., 0] if column.shape[2:] == (1,) else column for column in data.columns)
        if any(column.ndim > 2 for column in columns):
            raise ValueError(
                "each observation must be one number. To fit replicates on axis 0, use fit_many; "
                "for columns such as a time and a censoring indicator, write their log-density with sn.Model"
            )
        data = replace(data, columns=columns)
        data.check_finite_values()
        if self._support:
            _check_support(data, self._support)
        return data


def _check_support(data: Data, support: Support) -> None:
    """Raise ValueError for the first observation with nonzero weight that is outside the support."""
    is_valid = support.contains(*data.columns)
    if data.weights is not None:
        is_valid = is_valid | (data.weights == 0)
    if is_valid.all():
        return
    replicate_index, row = np.argwhere(~is_valid)[0]
    location = f"observation {row}"
    if len(is_valid) > 1:
        location += f" of replicate {replicate_index}"
    value = data.get_columns(replicate_index)[0][row]
    raise ValueError(f"x must be {support.description}, but {location} is {value:g}")
