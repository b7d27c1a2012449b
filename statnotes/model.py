"""A statistical model: a log-density and the domains of its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from statnotes.bayes import DEFAULT_ESS, Posterior, compute_posterior
from statnotes.core.data import Data, read_replicates, read_sample
from statnotes.core.domains import Domain
from statnotes.core.tables import Picklable, Table
from statnotes.evaluation.row_requirements import check_weights
from statnotes.fit import Fit, fit_likelihood
from statnotes.likelihood.from_scipy import convert_distribution
from statnotes.likelihood.loglik import Likelihood
from statnotes.likelihood.specification import Specification, simulate_data
from statnotes.regression.build import RegressionBase, build_regression_likelihood


class Model(Picklable):
    """Turns a log-density into likelihood inference. See chapter 7.

    The optional functions enable what a log-density alone cannot give. `sample` and `information` may also
    name data arguments of `logpdf`, such as a design `X`, and are then given them; such an `information` is
    that of the whole sample.

    Parameters
    ----------
    logpdf : callable
        Takes the data arrays by position and the parameters by name, and returns one value per observation.
    params : mapping of str to Domain
        The domain of each parameter, such as `sn.positive` or `sn.vector(3)`. There may be up to 100
        parameters in all.
    sample : callable, optional
        `sample(rng, n, **parameters)` draws n observations, and returns a tuple if there are several data
        arrays.
    information : callable, optional
        `information(**parameters)` is the expected information in one observation.
    cdf : callable, optional
        `cdf(x, **parameters)` is the distribution function, for residuals and for limits on a new
        observation.

    Examples
    --------
    >>> model = sn.Model(lambda x, rate: np.log(rate) - rate * x, {"rate": sn.positive})
    >>> model.fit([1, 2, 3]).estimate.round(6)
    array([0.5])
    """

    def __init__(
        self,
        logpdf: Callable,
        params: Mapping[str, Domain],
        sample: Callable | None = None,
        information: Callable | None = None,
        cdf: Callable | None = None,
    ) -> None:
        self.specification = Specification.from_arguments(logpdf, params, sample, information, cdf)
        self.space = self.specification.space
        self.logpdf = logpdf

    @staticmethod
    def from_scipy(distribution: Any, **fixed: float) -> Model:
        """A model from a scipy.stats distribution. See chapter 7.

        As in SciPy's own `fit`, `loc` and `scale` are estimated unless they are fixed, but the von Mises
        distribution has no scale. A discrete distribution has no free `loc`, and its integer parameters
        must be fixed.

        Parameters
        ----------
        distribution : scipy.stats.rv_continuous or scipy.stats.rv_discrete
            An unfrozen distribution, such as `scipy.stats.gamma`.
        **fixed : float
            The parameters to hold constant.

        Returns
        -------
        Model
            A model of the other parameters, with `sample` and `cdf`.

        Examples
        --------
        >>> import scipy.stats
        >>> sn.Model.from_scipy(scipy.stats.expon, loc=0).fit([1, 2, 3]).estimate.round(6)
        array([2.])
        """
        functions = convert_distribution(distribution, fixed)
        model = Model(functions.logpdf, functions.domains, functions.sample, cdf=functions.cdf)
        model.specification = replace(model.specification, survival=functions.survival)
        return model

    def fit(self, *data: Any, start: Mapping[str, Any] | None = None, weights: Any = None) -> Fit:
        """Maximise the likelihood, searching from several starts. See chapter 7.

        Parameters
        ----------
        *data : array_like
            The data arguments of the log-density, in order, with one row per observation.
        start : mapping of str to array_like, optional
            Values of some or all of the parameters, as one more start. Of tied maxima, the fit is the one
            nearest to it.
        weights : array_like, optional
            A count for each row: every result is that of the rows repeated so many times.

        Returns
        -------
        Fit
            The estimate. If its `status` is not "ok", an `InferenceWarning` gives the reason.

        Raises
        ------
        ValueError
            If the log-likelihood is not finite at any parameter value tried.

        Examples
        --------
        >>> sn.families.normal.fit([1, 2, 4, 7]).estimate.round(3)
        array([3.5  , 2.291])
        """
        return fit_likelihood(self.likelihood(*data, weights=weights), start, is_batch=False)

    def fit_many(self, *data: Any, start: Mapping[str, Any] | None = None) -> Fit:
        """Fit each replicate on the leading axis of the data, all in one batch. See chapter 7.

        Parameters
        ----------
        *data : array_like
            The data arguments of the log-density, each of shape (replicates, n, ...). Give an array that
            all the replicates share a leading axis of length 1, as in `X[None]`.
        start : mapping of str to array_like, optional
            One more start for every replicate, as in `fit`.

        Returns
        -------
        Fit
            Its arrays, `loglik` and `status` have a leading axis of replicates.

        Examples
        --------
        >>> sn.families.poisson.fit_many([[1, 2, 3], [4, 4, 7]]).estimate.round(6)
        array([[2.],
               [5.]])
        """
        replicates = read_replicates(self.specification.name_columns(data))
        return fit_likelihood(self._bind_data(replicates), start, is_batch=True)

    def regress(
        self,
        formula: Any,
        table: Any,
        *,
        on: str | None = None,
        link: str | None = None,
        offset: Any = None,
        also: Mapping[str, Any] | None = None,
        weights: Any = None,
        start: Mapping[str, Any] | None = None,
    ) -> Fit:
        """Fit a regression for the parameter `on`: link(parameter) = X beta + offset. See chapter 24.

        With arrays, call `regress(y, X)` or `regress((time, event), X)`; no intercept is added. There may be
        200 coefficients in all.

        Parameters
        ----------
        formula : str, array_like or tuple of array_like
            The left side lists the log-density's data in order, as in "time + event ~ age + arm". The right
            is formulaic's: text and `C(x)` are factors, `a * b` interacts, and `0 +` drops the intercept.
            With arrays, this is the response.
        table : DataFrame, dict of columns, data set or array_like
            The variables of the formula, such as one of `sn.datasets`. With arrays, this is the design X.
        on : str, optional
            The parameter that has the predictor. A ready family has a default.
        link : str, optional
            The default is "identity", "log" or "logit", by the parameter's domain. The others are "probit",
            "cloglog", "cauchit", "inverse" and "sqrt".
        offset : array_like or str, optional
            A known term of the predictor, as an array or the name of a column.
        also : mapping, optional
            Predictors for other parameters. `also={"sd": "x"}` adds the coefficients `sd~Intercept` and
            `sd~x`.
        weights : array_like or str, optional
            A count for each row, as an array or the name of a column.
        start : mapping of str to array_like, optional
            Values of some coefficients or parameters, as one more start.

        Returns
        -------
        Fit
            An ordinary fit. A function of its parameters takes them all by name, as in
            `lambda **b: b["dose"] / b["arm[T.b]"]`; those of an unlabelled X are one vector, `beta`.

        Examples
        --------
        >>> sn.families.normal.regress("distance ~ speed", sn.datasets.cars).estimate.round(3)
        array([-17.579,   3.932,  15.069])
        """
        base = self._get_regression_base(on)
        likelihood = build_regression_likelihood(base, formula, table, link, offset, also, weights)
        return fit_likelihood(likelihood, start, is_batch=False)

    def likelihood(self, *data: Any, weights: Any = None) -> Likelihood:
        """The log-likelihood of these data, with its score and information. See chapter 7.

        Parameters
        ----------
        *data : array_like
            The data arguments of the log-density, in order. A single number, such as a number of trials,
            applies to every observation.
        weights : array_like, optional
            A count for each row, as in `fit`.

        Returns
        -------
        Likelihood
            A function of the parameters, with the methods `score`, `observed_information` and
            `expected_information`. Each takes them by name, or as one array with them on its last axis.

        Examples
        --------
        >>> sn.families.exponential.likelihood([1, 2, 3])(rate=1)
        -6.0
        """
        likelihood = self._bind_data(read_sample(self.specification.name_columns(data), weights))
        check_weights(likelihood.terms)
        return likelihood

    def posterior(
        self,
        *data: Any,
        prior: Callable | str,
        weights: Any = None,
        method: str | None = None,
        ess: int = DEFAULT_ESS,
        rng: Any = 0,
    ) -> Posterior:
        """The posterior distribution of the parameters. See chapters 17, 18 and 26.

        Parameters
        ----------
        *data : array_like
            The data arguments of the log-density, in order.
        prior : callable or {"flat", "jeffreys"}
            A log-density of the parameters by name, on the declared scale, up to a constant.
        weights : array_like, optional
            A count for each row, as in `fit`.
        method : {"quadrature", "sampling"}, optional
            The default is quadrature for up to three parameters, and otherwise Markov chain sampling. It
            also samples if a grid fails or would be slow, as for a change point or hundreds of rows.
        ess : int, optional
            The effective sample size at which the chains stop. If they do not reach it, the status is
            "not_converged".
        rng : int or numpy.random.Generator, default 0
            The seed of the chains.

        Returns
        -------
        Posterior
            The distribution, with its moments, credible sets and draws.

        Raises
        ------
        ValueError
            If the posterior is improper.

        Examples
        --------
        >>> sn.families.poisson.posterior([1, 2, 3], prior="jeffreys").mean.round(4)  # 6.5 / 3
        array([2.1667])
        """
        likelihood = self.likelihood(*data, weights=weights)
        return compute_posterior(likelihood.space, likelihood, prior, method, ess, rng)

    def sample(self, size: int | tuple[int, int], /, *, rng: Any = None, **values: Any) -> Any:
        """Simulate data from the model, which must have `sample`. See chapter 7.

        Parameters
        ----------
        size : int or tuple of int
            n, or (replicates, n) for `fit_many`.
        rng : int or numpy.random.Generator, optional
            A seed or a generator.
        **values : array_like
            Every parameter, and any covariates that sampling needs.

        Returns
        -------
        ndarray or tuple of ndarray
            The data, as a tuple if the sampler returns several arrays.

        Examples
        --------
        >>> sn.families.gamma.sample((2000, 30), shape=2, rate=1, rng=1).shape
        (2000, 30)
        """
        return simulate_data(self.specification, size, rng, values)

    def __repr__(self) -> str:
        domains = zip(self.space.names, self.space.domains, strict=True)
        rows = [[name, (domain.low, domain.high)] for name, domain in domains]
        title = f"Model for {', '.join(self.specification.data_names)}"
        return repr(Table(["parameter", "domain"], rows, title))

    def _bind_data(self, data: Data) -> Likelihood:
        """A family overrides this to check its support, and to reduce the data to sufficient statistics."""
        return Likelihood(self.specification, data)

    def _get_regression_base(self, on: str | None) -> RegressionBase:
        """A family overrides this to add a default for `on`, its support and analytic derivatives."""
        return RegressionBase(self.specification, on)
