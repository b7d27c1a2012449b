"""The posterior distribution of one quantity: its density, quantiles and credible sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.results import Interval, format_status_note, unwrap_scalar
from statnotes.core.status import NOT_CONVERGED, OK, warn_inference
from statnotes.core.tables import Result, Table, format_with_uncertainty
from statnotes.core.validation import check_choice, check_level, convert_to_floats
from statnotes.evaluation.functions import ParameterFunction, get_function_label
from statnotes.numerics.integrand.density import PointFunction
from statnotes.numerics.integrand.tabulated import TabulatedDistribution
lazy from statnotes.display.posterior import plot_density

from .functions import vectorize_function
from .integration import Integral

INTERVAL_NAMES = frozendict({"equal": "equal-tailed", "hpd": "HPD"})
TABLE_QUANTILES = frozendict({"2.5%": 0.025, "25%": 0.25, "median": 0.5, "75%": 0.75, "97.5%": 0.975})
MORE_DRAWS_ADVICE = 'Pass a larger `ess`, or method="quadrature" for up to three parameters'
PLATEAU_NOTE = "The density is flat at the cut, so other sets are as short."


@dataclass(frozen=True, repr=False, eq=False)
class Marginal(Result):
    """The posterior of one parameter or function: call it for its density. See chapter 18.

    By sampling, a density, a small probability, a quantile or a limit is NaN, with a warning, if it depends
    on a tail that holds fewer than 10 effective draws.

    Attributes
    ----------
    target : str
        The name of the parameter or function.
    status : str
        That of the posterior, or "not_converged" if this marginal could not be integrated accurately.

    Examples
    --------
    >>> marginal = sn.families.bernoulli.posterior([1, 0], prior="flat").marginal("p")
    >>> marginal([0.25, 0.5]).round(4)  # 6 p (1 - p)
    array([1.125, 1.5  ])
    """

    target: str
    status: str
    _distribution: TabulatedDistribution

    def __call__(self, values: Any) -> Any:
        x = convert_to_floats(values, self.target)
        table = self._distribution
        # Towards a finite end of the support, a small tail is a short interval, which the kernel spans.
        q = table.compute_cdf(x)
        is_unresolved = table.is_unresolved(q) & (table.support[0] <= x) & (x <= table.support[1])
        is_unresolved &= ~table.is_near_end(x)
        return unwrap_scalar(self._mask_unresolved(table.compute_density(x), is_unresolved, "density"))

    def cdf(self, values: Any) -> Any:
        """The distribution function. See chapter 17.

        Parameters
        ----------
        values : float or array_like
            Values of the target.

        Returns
        -------
        float or ndarray
            The probability that the target is at most each value.

        Examples
        --------
        >>> round(sn.conjugate.beta_binomial(2, 1).marginal.cdf(0.5), 4)
        0.25
        """
        x = convert_to_floats(values, "values")
        table = self._distribution
        q = table.compute_cdf(x)
        is_unresolved = (q < table.min_tail_probabilities[0]) & (x > table.support[0])
        return unwrap_scalar(self._mask_unresolved(q, is_unresolved, "probability"))

    def quantile(self, q: Any) -> Any:
        """The value with probability q below it. See chapter 17.

        Parameters
        ----------
        q : float or array_like
            Probabilities from 0 to 1.

        Returns
        -------
        float or ndarray
            The quantiles, with the shape of `q`.

        Examples
        --------
        >>> round(sn.conjugate.beta_binomial(2, 1).marginal.quantile(0.25), 4)
        0.5
        """
        q = convert_to_floats(q, "q")
        if ((q < 0) | (q > 1)).any():
            raise ValueError(f"q must be between 0 and 1, not {q}")
        is_unresolved = self._distribution.is_unresolved(q) & (q > 0) & (q < 1)
        return unwrap_scalar(
            self._mask_unresolved(self._distribution.compute_quantile(q), is_unresolved, "quantile")
        )

    @np.errstate(all="ignore")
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
            The set, which by "hpd" may have several pieces.

        Examples
        --------
        >>> round(sn.conjugate.beta_binomial(1, 21).marginal.interval(method="hpd").high, 4)
        0.1329
        """
        level = check_level(level)
        note = ""
        if check_choice(method, "method", tuple(INTERVAL_NAMES)) == "equal":
            pieces = self.quantile([[(1 - level) / 2, (1 + level) / 2]])
        else:
            pieces, has_plateau = self._distribution.find_highest_density_set(level)
            if has_plateau:
                note = PLATEAU_NOTE
            # The limits depend on the draws outside the set, in whichever tail they lie.
            is_unresolved = 1 - level < sum(self._distribution.min_tail_probabilities)
            pieces = self._mask_unresolved(pieces, np.array(is_unresolved), "limit")
        return Interval.from_pieces(
            pieces,
            target=self.target,
            level=level,
            method=INTERVAL_NAMES[method],
            status=NOT_CONVERGED if self.status == OK and np.isnan(pieces).any() else self.status,
            note=note,
        )

    def plot(self, ax: Any = None, shade: Interval | None = None, **style: Any) -> Any:
        """Plot the density. See chapter 17.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default, the current axes.
        shade : Interval, optional
            A credible set, over which the area under the density is filled.
        **style
            Passed to `Axes.plot`.

        Returns
        -------
        matplotlib Axes
            The axes of the plot.

        Examples
        --------
        >>> sn.conjugate.beta_binomial(2, 3).marginal.plot().get_ylabel()
        'density'
        """
        if not self._distribution.is_defined:
            raise ValueError(f"{self.status}: there is no density to plot; see the posterior's `trace()`")
        x = self._choose_plot_points()
        regions = []
        for low, high in shade.pieces if shade else []:
            region_x = np.unique(x.clip(low, high))
            regions.append((region_x, self._distribution.compute_density(region_x)))
        return plot_density(x, self._distribution.compute_density(x), regions, self.target, ax, style)

    def build_table(self) -> Table:
        quantiles = self.quantile(list(TABLE_QUANTILES.values()))
        quartile_range = self.quantile(0.75) - self.quantile(0.25)
        cells = [format_with_uncertainty(value, min(abs(value), quartile_range)) for value in quantiles]
        return Table(["", *TABLE_QUANTILES], [[self.target, *cells]], notes=[format_status_note(self.status)])

    def _mask_unresolved(self, values: Array, is_unresolved: Array, label: str) -> Array:
        """`values`, with NaN and a warning where they depend on a tail with too few draws."""
        if is_unresolved.any() and self._distribution.is_defined:
            warn_inference(
                f"{NOT_CONVERGED}: a {label} of {self.target} is NaN, because too few effective draws are "
                f"in a tail of probability below {max(self._distribution.min_tail_probabilities):.1g}. "
                f"{MORE_DRAWS_ADVICE} (chapter 26)."
            )
        return np.where(is_unresolved, np.nan, values)

    def _choose_plot_points(self) -> Array:
        """Equally spaced points that omit heavy tails, and quantiles that resolve narrow modes."""
        low, bulk_low, bulk_high, high = self._distribution.compute_quantile(
            np.array([0.001, 0.05, 0.95, 0.999])
        )
        margin = 2 * (bulk_high - bulk_low)
        low = max(low, bulk_low - margin)
        high = min(high, bulk_high + margin)
        quantiles = self._distribution.compute_quantile(np.linspace(0.002, 0.998, 200))
        return np.union1d(np.linspace(low, high, 201), quantiles.clip(low, high))


def compute_parameter_marginal(integral: Integral, index: int) -> Marginal:
    name = integral.density.space.names[index]
    return _compute_marginal(integral, name, lambda theta: theta[[index]], index, is_batched=True)


def compute_function_marginal(integral: Integral, function: ParameterFunction) -> Marginal:
    if function.size != 1:
        raise ValueError(f"the target must return one number, not {function.size}")
    name = get_function_label(function.g)
    return _compute_marginal(
        integral, name, vectorize_function(function), None, is_batched=function.evaluator.is_batched
    )


def _compute_marginal(
    integral: Integral, name: str, g: PointFunction, index: int | None, *, is_batched: bool
) -> Marginal:
    """The marginal of g(theta), which is the parameter `index` unless that is None."""

    def evaluate_target(u: Array) -> Array:
        theta = integral.density.space.constrain(u.reshape(len(u), -1))
        return g(theta)[0].reshape(u.shape[1:])

    distribution, is_accurate = integral.tabulate_marginal(evaluate_target, index, is_batched=is_batched)
    status = integral.status if is_accurate else NOT_CONVERGED
    if status != integral.status:
        warn_inference(
            f"{NOT_CONVERGED}: the marginal of {name} could not be integrated accurately (chapter 18)."
        )
    return Marginal(name, status, distribution)
