"""A maximum likelihood fit. Each method parses its arguments, and delegates to the module for its topic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.bayes import DEFAULT_ESS, Posterior, compute_posterior
from statnotes.core.arrays import Array
from statnotes.core.progress import show_progress
from statnotes.core.results import (
    Interval,
    Test,
    build_estimate_table,
    compute_finite_median,
    format_status_note,
    unwrap_scalar,
)
from statnotes.core.status import NOT_CONVERGED, NOT_IDENTIFIED, NOT_REGULAR, OK
from statnotes.core.tables import Table, format_value, format_with_uncertainty
from statnotes.core.validation import check_level
from statnotes.likelihood.curves import (
    Curve,
    Region,
    build_profile_curve,
    build_region,
    build_significance_curve,
)
from statnotes.likelihood.estimation import find_mle, select_local_mle
from statnotes.likelihood.hypothesis import Hypothesis
from statnotes.likelihood.intervals import invert_test
from statnotes.likelihood.loglik import Likelihood
from statnotes.likelihood.mle import MLE
from statnotes.likelihood.pivots import LIKELIHOOD_RATIO, WALD, select_method
from statnotes.likelihood.pvalues import run_test
from statnotes.likelihood.sandwich import SINGULAR_SANDWICH_MESSAGE, apply_sandwich
from statnotes.regression.prediction import Prediction, compute_prediction
from statnotes.regression.residuals import compute_fitted_values, compute_quantile_residuals
from statnotes.resampling.bootstrap import Bootstrap
from statnotes.resampling.calibration import run_bootstrap_test
from statnotes.resampling.fit_bootstrap import run_bootstrap
from statnotes.resampling.fit_jackknife import run_jackknife
from statnotes.resampling.leave_one_out import Jackknife
from statnotes.wald import NO_DERIVATIVE_MESSAGE, Estimates, Wald
lazy from statnotes.display.residuals import plot_residuals


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Estimates):
    """The MLE with its standard errors from observed information. See chapter 7.

    `fit["rate"]` picks out one estimate, and `dict(fit)` all. From `fit_many`, each array has a leading axis
    of replicates, and so do `loglik` and `status`. Unless `status` is "ok", whatever has no meaning is NaN.

    Attributes
    ----------
    names : tuple of str
        The p parameters, in the order of the arrays.
    estimate : ndarray, shape (p,)
        The maximum likelihood estimate.
    se : ndarray, shape (p,)
        Its standard errors.
    cov : ndarray, shape (p, p)
        The inverse of the observed information in the whole sample, or for a robust fit the sandwich.
    loglik : float
        The log-likelihood at the estimate.
    status : str
        "ok", "no_maximum", "not_identified", "boundary", "multiple_maxima", "not_regular" or "not_converged".
    n : int
        The number of observations, counting weights.
    multipliers : ndarray or None
        For a restricted fit, the Lagrange multiplier of each restriction.

    Examples
    --------
    >>> sn.families.exponential.fit([1, 2, 3])
    Maximum likelihood fit, n = 3
          estimate      se
    rate       0.5  0.2887
    log-likelihood: -5.079
    """

    names: tuple[str, ...]
    estimate: Array
    se: Array
    cov: Array
    loglik: Any
    status: Any
    n: int
    multipliers: Array | None
    _mle: MLE
    _null: Hypothesis | None = None  # of a restricted fit

    @property
    def wald(self) -> Wald:
        return self._mle.wald

    @property
    def _estimate_status(self) -> Any:
        """A singular sandwich affects only some targets, such as the fixed effects of clusters."""
        return self._mle.status

    @property
    def aic(self) -> Any:
        """Akaike's criterion, -2 loglik + 2k, for k free parameters. See chapter 24.

        Examples
        --------
        >>> round(sn.families.exponential.fit([1, 2, 3]).aic, 3)
        12.159
        """
        return unwrap_scalar(formulas.aic(self._get_criterion_loglik(), self._mle.free_parameter_count))

    @property
    def bic(self) -> Any:
        """Schwarz's criterion, -2 loglik + k log n, for k free parameters. See chapter 24.

        Examples
        --------
        >>> round(sn.families.exponential.fit([1, 2, 3]).bic, 3)
        11.257
        """
        k = self._mle.free_parameter_count
        return unwrap_scalar(formulas.bic(self._get_criterion_loglik(), k, self.n))

    @show_progress
    def interval(
        self, target: Any, level: float = 0.95, method: str | None = None, *, information: str | None = None
    ) -> Interval:
        """A confidence interval for a parameter, or for a function of them. See chapter 14.

        Parameters
        ----------
        target : str or callable
            The name of a parameter, or a scalar function of all the parameters by name.
        level : float, default 0.95
            The confidence level.
        method : {"profile", "wald", "score", "rstar"}, optional
            The test to invert. The default is "profile", or "wald" for a robust fit, which allows no other.
            "rstar" needs a model that can sample.
        information : {"expected", "observed"}, optional
            The information in the score statistic, as in `test`.

        Returns
        -------
        Interval
            The values that the test does not reject, which may form several `pieces`.

        Examples
        --------
        >>> sn.families.exponential.fit([1, 2, 3]).interval(lambda rate: 1 / rate)
        95% profile interval
        target     low   high
        g       0.7713  8.042
        """
        level = check_level(level)
        choice = select_method(self._mle, method, information)
        psi = self.wald.read_target(target)
        limits, status, details = invert_test(self._get_mle(), psi, level, choice)
        return Interval(
            limits=self._drop_batch_axis_if_single(limits),
            target=psi.label,
            level=level,
            method=choice.pivot.interval_name,
            status=self._warn_status(status, details),
            note=choice.note,
        )

    @show_progress
    def test(
        self,
        null: Any,
        method: str | None = None,
        *,
        information: str | None = None,
        replicates: int = 1999,
        rng: Any = None,
        executor: Any = None,
    ) -> Test:
        """Test a null hypothesis. See chapter 11.

        Parameters
        ----------
        null : dict or callable
            Values of some parameters, or a function of all the parameters by name that is zero under the
            null.
        method : {"lr", "wald", "score", "rstar", "bootstrap"}, optional
            The default is "lr", or "wald" for a robust fit, which allows no other. "rstar" tests a single
            restriction. "bootstrap" refers the likelihood ratio to samples from the restricted fit, and so
            serves where the chi-square distribution fails. Both need a model that can sample.
        information : {"expected", "observed"}, optional
            The information at the restricted fit in the score statistic. The default is "expected" if the
            model has `information` or `sample`.
        replicates : int, default 1999
            The number of samples for "bootstrap".
        rng : int or numpy.random.Generator, optional
            The seed for "bootstrap".
        executor : concurrent.futures.Executor, optional
            Where "bootstrap" runs its fits, as in `bootstrap`.

        Returns
        -------
        Test
            The statistic, its degrees of freedom and the p-value. "bootstrap" gives a `BootstrapTest`.

        Examples
        --------
        >>> sn.families.poisson.fit([4, 7, 3, 6]).test({"mean": 3}, method="score")
        test   statistic  df  p-value
        score      5.333   1  0.02092
        using expected information
        """
        if str(method).lower() == "bootstrap":
            select_method(self._mle, "lr", information)  # The likelihood ratio's requirements apply.
            H0 = Hypothesis.from_null(self._get_unrestricted_mle("the bootstrap"), null)
            return run_bootstrap_test(H0, replicates, rng, executor)
        pivot, use_expected, note = select_method(self._mle, method, information)
        H0 = Hypothesis.from_null(self._get_mle(), null, use_expected_information=use_expected)
        outcome = run_test(H0, pivot)
        return Test(
            statistic=self._drop_batch_axis_if_single(outcome.statistic),
            df=H0.df,
            pvalue=self._drop_batch_axis_if_single(outcome.pvalue),
            method=pivot.test_name,
            status=self._warn_status(outcome.status, outcome.details),
            note=note,
        )

    @show_progress
    def restrict(self, null: Any) -> Fit:
        """The fit under a null hypothesis h = 0. See chapter 7.

        Parameters
        ----------
        null : dict or callable
            Values of some parameters, or the function h of all the parameters by name.

        Returns
        -------
        Fit
            The restricted fit, whose `multipliers` are the lambda in U = H' lambda.

        Raises
        ------
        ValueError
            If this fit is robust, or no parameter value under the null makes the data possible.

        Examples
        --------
        >>> null = sn.families.normal.fit([1, 2, 4, 7]).restrict({"mean": 0})
        >>> null.estimate.round(3), null.multipliers.round(3)
        (array([0.   , 4.183]), array([0.8]))
        """
        if self._mle.is_robust:
            raise ValueError(
                "restrict() requires a fit without a sandwich covariance; use fit.restrict(null).robust()"
            )
        H0 = Hypothesis.from_null(self._get_mle(), null)
        H0.check_null_is_feasible()
        self._warn_status(H0.restricted.status)
        return self._build_restricted_fit(H0)

    @show_progress
    def robust(self, cluster: Any = None) -> Fit:
        """The same fit with the sandwich as its covariance, valid when the model is wrong. See chapter 15.

        No small-sample factor is applied.

        Parameters
        ----------
        cluster : array_like or str, optional
            A label for each row, or the name of a column of the regression's table or of a data argument.
            Rows with the same label may be dependent.

        Returns
        -------
        Fit
            A fit with the same estimate, whose tests and intervals are Wald's.

        Raises
        ------
        ValueError
            If a term of the log-density depends on rows outside its cluster, as in a partial likelihood, or a
            column of counts multiplies it. The terms of a series may depend on the past, if their scores
            show no autocorrelation.

        Examples
        --------
        >>> sn.families.poisson.fit([0, 0, 1, 11]).robust().se.round(3)  # against 0.866 from the model
        array([2.318])
        """
        mle = self._get_mle()
        cluster_indices = None if cluster is None else mle.likelihood.read_clusters(cluster)
        if not mle.likelihood.is_ready_family:
            mle.row_requirements.check_sandwich(cluster_indices)
        fit = _build_fit(apply_sandwich(mle, cluster_indices), is_batch=self._is_batch)
        is_singular = (mle.status == OK) & np.isnan(np.atleast_2d(fit.se)).any(axis=1)
        status = np.where(is_singular, NOT_REGULAR, mle.status)
        details = [SINGULAR_SANDWICH_MESSAGE] if is_singular.any() else []
        return replace(fit, status=self._warn_status(status, details), multipliers=self.multipliers)

    @show_progress
    def local(self) -> Fit:
        """The highest regular local maximum, as an ordinary fit. See chapter 25.

        This is the usual estimate where the likelihood is unbounded, as for a normal mixture with unequal
        variances, or where maxima tie.

        Returns
        -------
        Fit
            A fit whose tests and intervals follow that maximum, and ignore all others.

        Raises
        ------
        ValueError
            If this fit is robust, or the search found no regular local maximum.

        Examples
        --------
        >>> import warnings
        >>> cauchy = sn.Model(lambda x, m: -np.log1p((x - m) ** 2), {"m": sn.real})
        >>> with warnings.catch_warnings(action="ignore"):
        ...     fit = cauchy.fit([-3, 3], start={"m": 1})
        >>> fit.status, fit.local().status, round(fit.local()["m"] ** 2, 6)
        ('multiple_maxima', 'ok', 8.0)
        """
        if self._mle.is_robust:
            raise ValueError("local() requires a fit without a sandwich covariance; use fit.local().robust()")
        local, details = select_local_mle(self._get_mle())
        self._warn_status(local.status, details)
        if self._null is not None:
            return self._build_restricted_fit(self._null.with_restricted(local))
        return _build_fit(local, is_batch=self._is_batch)

    @show_progress
    def profile(self, target: Any) -> Curve:
        """The profile log-likelihood of a target, for a single fit. See chapter 14.

        Parameters
        ----------
        target : str or callable
            The name of a parameter, or a scalar function of all the parameters by name.

        Returns
        -------
        Curve
            A function of the target, to call or plot.

        Examples
        --------
        >>> round(sn.families.normal.fit([1, 2, 4, 7]).profile("mean")(0), 3)
        -11.4
        """
        return build_profile_curve(self._get_single_mle("profile"), self.wald.read_target(target))

    @show_progress
    def significance(
        self, target: Any, method: str | None = None, *, information: str | None = None
    ) -> Curve:
        """The significance function Phi(pivot) of a target, for a single fit. See chapter 14.

        Parameters
        ----------
        target : str or callable
            The name of a parameter, or a scalar function of all the parameters by name.
        method : {"profile", "wald", "score", "rstar"}, optional
            The pivot, as in `interval`.
        information : {"expected", "observed"}, optional
            The information in the score statistic, as in `test`.

        Returns
        -------
        Curve
            A function of the target, to call or plot.

        Examples
        --------
        >>> sn.families.exponential.fit([1, 2, 3]).significance("rate")([0.1243, 0.5, 1.2965]).round(3)
        array([0.975, 0.5  , 0.025])
        """
        choice = select_method(self._mle, method, information)
        return build_significance_curve(
            self._get_single_mle("significance"), self.wald.read_target(target), choice
        )

    @show_progress
    def region(self, first: Any, second: Any, level: float = 0.95, method: str | None = None) -> Region:
        """A joint confidence region for two targets, for a single fit. See chapter 14.

        Parameters
        ----------
        first, second : str or callable
            Each is the name of a parameter, or a scalar function of all the parameters by name.
        level : float, default 0.95
            The confidence level.
        method : {"profile", "wald"}, optional
            The default is "profile", or "wald" for a robust fit.

        Returns
        -------
        Region
            The region, to query with `contains` or to plot.

        Examples
        --------
        >>> sn.families.normal.fit([1, 2, 4, 7]).region("mean", "sd").contains(3.5, 2)
        True
        """
        choice = select_method(self._mle, method)
        if choice.pivot not in (LIKELIHOOD_RATIO, WALD):
            raise ValueError(f"method must be one of 'profile', 'wald', not {method!r}")
        targets = self.wald.read_target(first), self.wald.read_target(second)
        return build_region(self._get_single_mle("region"), *targets, check_level(level), choice)

    @np.errstate(all="ignore")
    def jackknife(self) -> Jackknife:
        """The jackknife of a single, unrestricted MLE, with the refits in one batch. See chapter 9.

        Returns
        -------
        Jackknife
            The bias and standard error of each parameter, and the leave-one-out estimates.

        Raises
        ------
        ValueError
            If the rows cannot be resampled one by one, as in `bootstrap`.

        Examples
        --------
        >>> sn.families.poisson.fit([4, 7, 3, 6]).jackknife().se.round(4)  # s / sqrt(n)
        array([0.9129])
        """
        return run_jackknife(self._get_unrestricted_mle("the jackknife"))

    @np.errstate(all="ignore")
    def bootstrap(
        self,
        replicates: int = 1999,
        kind: str = "case",
        cluster: Any = None,
        rng: Any = None,
        *,
        chunk: int | None = None,
        executor: Any = None,
    ) -> Bootstrap:
        """Refit the model of a single, unrestricted fit to resamples. See chapter 21.

        Parameters
        ----------
        replicates : int, default 1999
            The number of resamples, at least 19.
        kind : {"case", "cluster", "parametric"}, default "case"
            "case" draws observations with replacement or, with `cluster`, whole clusters; there must be
            many of either. "cluster" is the same, but requires `cluster`. "parametric" simulates from the
            fit, and needs a model that can sample.
        cluster : array_like or str, optional
            A label for each row, or the name of a column, as in `robust`.
        rng : int or numpy.random.Generator, optional
            A seed or a generator.
        chunk : int, optional
            The number of resamples that are fitted in one batch, as in `simulate`.
        executor : concurrent.futures.Executor, optional
            Runs the chunks, as in `simulate`. The result does not depend on it.

        Returns
        -------
        Bootstrap
            The `bias`, the `se` and the resamples' estimates, with the method `interval`.

        Raises
        ------
        ValueError
            If resampling would separate dependent rows, as those of a series or a matched set, or a column of
            counts multiplies the log-density.

        Examples
        --------
        >>> sn.families.poisson.fit([4, 7, 3, 6]).bootstrap(kind="parametric", rng=1).se.round(1)
        array([1.1])
        """
        mle = self._get_unrestricted_mle("the bootstrap")
        return run_bootstrap(mle, replicates, kind, cluster, rng, chunk, executor)

    @show_progress
    def predict(
        self,
        table: Any = None,
        level: float = 0.95,
        *,
        offset: Any = None,
        also: Any = None,
        observation: bool = False,
    ) -> Prediction:
        """A regression's parameter for each row of a table, with Wald limits. See chapter 24.

        The limits are computed on the link scale.

        Parameters
        ----------
        table : DataFrame, dict of columns or array_like, optional
            The default is the table that was fitted. After a fit to arrays, give a new X.
        level : float, default 0.95
            The level of the limits.
        offset : array_like, optional
            The new rows' offset, if the fit's was given as an array.
        also : mapping of str to array_like, optional
            The new rows' matrix for each predictor in the fit's `also` that was given as an array.
        observation : bool, default False
            Whether the limits are those for a new observation. They need the model's `cdf`, and allow for
            the error of every estimate; for a normal regression they are the t limits, to about 1%.

        Returns
        -------
        Prediction
            The `estimate` for each row, with `low` and `high`.

        Examples
        --------
        >>> sn.families.normal.regress("distance ~ speed", sn.datasets.cars).predict({"speed": [10, 20]})
        mean, with 95% Wald limits
           estimate    low   high
        0     21.74  15.74  27.75
        1     61.07  55.51  66.63
        """
        mle = self._get_single_mle("predict")
        return compute_prediction(mle, table, check_level(level), offset, also, observation)

    @show_progress
    def residuals(self, rng: Any = 0) -> Array:
        """Quantile residuals, which are standard normal if the model is right. See chapter 24.

        They need the model's `cdf`.

        Parameters
        ----------
        rng : int or numpy.random.Generator, default 0
            The residual of a count or a censored value is drawn at random from the range that it covers.

        Returns
        -------
        ndarray
            One residual for each observation. A row with a weight has that many.

        Examples
        --------
        >>> sn.families.normal.fit([1, 2, 4, 7]).residuals().round(2)
        array([-1.09, -0.65,  0.22,  1.53])
        """
        return compute_quantile_residuals(self._get_single_mle("residuals"), np.random.default_rng(rng))

    def plot(self, axes: Any = None, rng: Any = 0) -> Any:
        """A normal QQ plot of the residuals, beside their plot against the fitted values. See chapter 24.

        Without a predictor they are plotted against their order.

        Parameters
        ----------
        axes : pair of matplotlib.axes.Axes, optional
            The axes to draw on. The default is a new figure.
        rng : int or numpy.random.Generator, default 0
            As in `residuals`.

        Returns
        -------
        pair of matplotlib.axes.Axes
            The axes of the two plots.

        Examples
        --------
        >>> sn.families.normal.regress("distance ~ speed", sn.datasets.cars).plot()[1].get_xlabel()
        'fitted mean'
        """
        residuals = self.residuals(rng)
        fitted_values, label = compute_fitted_values(self._mle)
        return plot_residuals(residuals, fitted_values, label, axes)

    def posterior(
        self, prior: Any, *, method: str | None = None, ess: int = DEFAULT_ESS, rng: Any = 0
    ) -> Posterior:
        """The posterior for this fit's model, data and weights, as from `Model.posterior`. See chapter 26.

        Parameters
        ----------
        prior : callable or {"flat", "jeffreys"}
            A log-density of the parameters by name, up to a constant. It may collect them in `**named`, as
            it must those with names like `type[T.b]`.
        method : {"quadrature", "sampling"}, optional
            The default is chosen as in `Model.posterior`.
        ess : int, optional
            The effective sample size at which the Markov chains stop.
        rng : int or numpy.random.Generator, default 0
            The seed of the chains.

        Returns
        -------
        Posterior
            The distribution, with its moments, credible sets and draws.

        Raises
        ------
        ValueError
            If the fit is a batch, restricted or robust, or the posterior is improper.

        Examples
        --------
        >>> fit = sn.families.poisson.fit([1, 2, 3])
        >>> fit.posterior(lambda **named: -named["mean"]).mean.round(4)  # 7 / 4
        array([1.75])
        """
        if self._is_batch or self._mle.is_restricted or self._mle.is_robust:
            raise ValueError("a posterior needs a single fit that is neither restricted nor robust")
        likelihood = self._get_mle().likelihood
        return compute_posterior(likelihood.space, likelihood, prior, method, ess, rng)

    def build_table(self) -> Table:
        mle = self._mle
        title = "Restricted maximum likelihood" if mle.is_restricted else "Maximum likelihood"
        status_notes = [format_status_note(self.status)]
        if mle.is_robust:
            status_notes.append("se from the sandwich")
        if self._is_batch:
            medians = compute_finite_median(self.estimate), compute_finite_median(self.se)
            rows = build_estimate_table(self.names, *medians).rows
            title += f" fits to {len(self.status)} replicates, n = {self.n}"
            return Table(["", "median estimate", "median se"], rows, title, status_notes)
        notes = [f"log-likelihood: {format_with_uncertainty(self.loglik, 0.1)}"]
        if self.multipliers is not None:
            notes.append(f"multipliers: {format_value(self.multipliers)}")
        notes += status_notes + mle.likelihood.explain_status(mle.optimum)
        return build_estimate_table(self.names, self.estimate, self.se, f"{title} fit, n = {self.n}", notes)

    def _build_restricted_fit(self, H0: Hypothesis) -> Fit:
        fit = _build_fit(H0.restricted, is_batch=self._is_batch)
        return replace(fit, multipliers=self._drop_batch_axis_if_single(H0.compute_multipliers()), _null=H0)

    def _warn_status(self, status: Array, details: Sequence[str] = ()) -> Any:
        if NO_DERIVATIVE_MESSAGE in details and np.any(self.status != self._estimate_status):
            details = [SINGULAR_SANDWICH_MESSAGE]
        return super()._warn_status(status, details)

    def _get_criterion_loglik(self) -> Array:
        """The log-likelihood for AIC and BIC: NaN on a ridge, where k is not the number of parameters."""
        return np.where(np.isfinite(self.loglik) & (self.status != NOT_IDENTIFIED), self.loglik, np.nan)

    @np.errstate(all="ignore")
    def _get_mle(self) -> MLE:
        """The MLE, for any computation that calls the log-density again, which must not have changed."""
        self._mle.check_logpdf_unchanged()
        return self._mle

    def _get_single_mle(self, operation: str) -> MLE:
        if self._is_batch:
            raise ValueError(f"{operation} needs a single fit, not a batch from fit_many")
        self._warn_status(self._mle.status)
        return self._get_mle()

    def _get_unrestricted_mle(self, operation: str) -> MLE:
        if self._is_batch or self._mle.is_restricted:
            raise ValueError(
                f"{operation} needs a single, unrestricted fit; for others use sn.jackknife or sn.simulate"
            )
        return self._get_mle()


@show_progress
def fit_likelihood(likelihood: Likelihood, start: Mapping[str, Any] | None, *, is_batch: bool) -> Fit:
    return _build_fit(find_mle(likelihood, start, is_batch=is_batch), is_batch=is_batch)


def _build_fit(mle: MLE, *, is_batch: bool) -> Fit:
    def drop_batch_axis(array: Array) -> Any:
        return array if is_batch else unwrap_scalar(array[0])

    estimate, se, cov = mle.wald.compute_estimates()
    return Fit(
        names=mle.space.names,
        estimate=drop_batch_axis(estimate),
        se=drop_batch_axis(se),
        cov=drop_batch_axis(cov),
        loglik=drop_batch_axis(np.where(mle.status == NOT_CONVERGED, np.nan, mle.loglik)),
        status=drop_batch_axis(mle.status),
        n=mle.likelihood.n,
        multipliers=None,
        _mle=mle,
    )
