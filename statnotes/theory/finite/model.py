"""A model with finitely many outcomes, in which every expectation is a finite sum."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.core.results import Interval, unwrap_scalar
from statnotes.core.status import warn_inference
from statnotes.core.tables import Table
from statnotes.core.validation import check_level, convert_to_count, convert_to_floats

from .efficiency import compute_efficiency
from .exact import convert_to_fraction, convert_to_native
from .mass_table import MassTable
from .masses import UNSUPPORTED_TYPE_ERRORS, Masses, normalize_weights
from .neyman_pearson import find_most_powerful_test
from .parameters import (
    ParameterGrid,
    Theta,
    check_size,
    choose_probe_values,
    collect_columns,
    evaluate_target,
    format_theta,
    read_grid,
    read_list,
    read_parameter_values,
    read_single_value,
    truncate_integer_parameters,
)
from .results import MostPowerful, Partition, Risk, Statistic, Verdict, format_points
from .sufficiency import compute_conditional_mean, decide_sufficiency, find_minimal_partition
from .unbiasedness import decide_completeness, find_umvue

MAX_GRID_MASSES = 20_000_000  # points times parameter values, for sums in floating point
MAX_DISPLAY_VALUES = 5
COVERAGE_RTOL = 1e-14  # An interval that ends at 3/10 must contain a target of 0.1 + 0.2.

type PointFunction = Callable[[Any], Any]
type Target = str | Callable[..., Any] | None


class FiniteModel:
    """A finite sample space, a mass function, and a finite set of parameter values.

    A statistic or estimator is a function of one point. A target is a parameter's name or a function of
    the parameters; with one parameter it may be left out.

    Verdicts are about the listed values. Each is rechecked at a few values between them, and is undecided,
    with the status "too_few_values", if it is then in doubt. The arithmetic is exact (0.1 is read as 1/10)
    when `mass` keeps to fractions, or returns floats that are simple fractions with a total of exactly 1.
    Otherwise what rounding or underflow could change is "undecided". Risk, power and coverage are sums in
    floating point, at any parameter values or arrays of them. The limits are 100,000 points, and 2,000,000
    for points times parameter values. See chapters 2 to 5, 10 and 11.

    Parameters
    ----------
    space : iterable
        The distinct points of the sample space.
    mass : callable
        `mass(x, **parameters)` is the probability of the point x.
    params : dict or list of dicts
        A dict from names to lists, of which every combination is taken, or one dict for each value.
    log : bool, default False
        Whether `mass` returns the logarithm of the probability. Use it where masses underflow, below about
        1e-300: likelihood ratios there are otherwise undecided.

    Attributes
    ----------
    space : tuple
        The points.
    values : tuple of dicts
        The listed parameter values, with numbers as exact fractions.

    Examples
    --------
    >>> coin = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.1, 0.3, 0.5, 0.7, 0.9]})
    >>> coin.iid(3).umvue(lambda p: p * (1 - p))
    Is there a UMVUE? Yes.
    cell                           points  UMVUE
    0                           (0, 0, 0)      0
    1     (0, 0, 1), (0, 1, 0), (1, 0, 0)    1/3
    2     (0, 1, 1), (1, 0, 1), (1, 1, 0)    1/3
    3                           (1, 1, 1)      0
    It is unbiased, and a function of a complete sufficient statistic.
    Rests on the 5 listed parameter value(s), in exact fractions. Also tried at 4 values in between.
    """

    def __init__(
        self, space: Iterable[Any], mass: Callable[..., Any], params: Any, *, log: bool = False
    ) -> None:
        self.space = tuple(map(convert_to_native, read_list(space, "space")))
        if len(set(self.space)) < len(self.space):
            raise ValueError("space lists a point more than once")
        self.values = tuple(read_parameter_values(params, "params"))
        check_size(len(self.space), len(self.values))
        self._masses = Masses(mass, self.space, is_log=log)
        self._marginal_weights = [self._masses.compute_marginal_weights(theta) for theta in self.values]

    def iid(self, n: int) -> FiniteModel:
        """The model of n independent observations. See chapter 1.

        Parameters
        ----------
        n : int
            The number of observations.

        Returns
        -------
        FiniteModel
            A model whose points are tuples of n points of this one.

        Examples
        --------
        >>> coin = sn.FiniteModel("HT", lambda x, p: p if x == "H" else 1 - p, {"p": [0.2, 0.5]})
        >>> coin.iid(2).space
        (('H', 'H'), ('H', 'T'), ('T', 'H'), ('T', 'T'))
        """
        n = convert_to_count(n, "n", minimum=1)
        # Any exponent from 64 up exceeds the limit, so a huge power need not be computed.
        check_size(max(2, len(self.space)) ** min(n, 64), len(self.values))
        model = copy(self)
        model.space = tuple(product(self.space, repeat=n))
        model._masses = replace(self._masses, n=self._masses.n * n)
        vars(model).pop("_mass_table", None)
        return model

    def sufficient(self, statistic: PointFunction) -> Verdict:
        """Whether the statistic is sufficient. See chapter 3.

        Parameters
        ----------
        statistic : callable
            A function of one point.

        Returns
        -------
        Verdict
            If it is not sufficient, `witness` is two points that show it.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5, 0.8]}).iid(2)
        >>> pair.sufficient(sum).holds, pair.sufficient(max).witness
        (True, ((0, 1), (1, 1)))
        """
        return decide_sufficiency(self._mass_table, self._mass_table.partition_points(statistic))

    def minimal_sufficient(self) -> Partition:
        """The classes of points with proportional likelihoods. See chapter 3.

        Returns
        -------
        Partition
            The classes, as its `cells`. It also serves as a statistic.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5, 0.8]}).iid(2)
        >>> pair.minimal_sufficient().cells
        (((0, 0),), ((0, 1), (1, 0)), ((1, 1),))
        """
        return find_minimal_partition(self._mass_table)

    def complete(self, statistic: PointFunction) -> Verdict:
        """Whether the statistic is complete. See chapter 4.

        Parameters
        ----------
        statistic : callable
            A function of one point.

        Returns
        -------
        Verdict
            If it is not complete, `witness` is a nonzero function of it that has mean zero.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5, 0.8]}).iid(2)
        >>> pair.complete(sum).holds, pair.complete(lambda x: x).witness((1, 0))
        (True, Fraction(1, 1))
        """
        return decide_completeness(self._mass_table, self._mass_table.partition_points(statistic))

    def rao_blackwell(self, estimator: PointFunction, statistic: PointFunction | None = None) -> Statistic:
        """E(estimator | statistic), for a sufficient statistic. See chapter 3.

        Parameters
        ----------
        estimator : callable
            A function of one point that returns a number.
        statistic : callable, optional
            A sufficient statistic: by default the minimal one.

        Returns
        -------
        Statistic
            The conditional mean, as a function of one point.

        Raises
        ------
        ValueError
            If `statistic` is not sufficient.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5, 0.8]}).iid(2)
        >>> pair.rao_blackwell(lambda x: x[0], sum)((1, 0))
        Fraction(1, 2)
        """
        table = self._mass_table
        cells = table.find_minimal_cells() if statistic is None else table.partition_points(statistic)
        return compute_conditional_mean(table, estimator, cells)

    def umvue(self, target: Target = None) -> Verdict:
        """Whether the target has a UMVUE. No statistic need be complete. See chapter 4.

        Parameters
        ----------
        target : str or callable, optional
            A parameter's name or a function of the parameters. By default, the only parameter.

        Returns
        -------
        Verdict
            If there is a UMVUE, it is `estimator`.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.4, 0.6, 0.8]}).iid(2)
        >>> pair.umvue("p").estimator((1, 0)), pair.umvue(lambda p: 1 / p).holds
        (Fraction(1, 2), False)
        """
        return find_umvue(self._mass_table, self._read_target(target))

    def most_powerful(self, null: Theta, alternative: Theta, level: float = 0.05) -> MostPowerful:
        """The Neyman-Pearson test of one parameter value against another. See chapter 11.

        Points that tie in the likelihood ratio are treated alike.

        Parameters
        ----------
        null, alternative : dict
            One value for each parameter, listed or not.
        level : float
            The size of the test, unless a smaller size already gives power 1.

        Returns
        -------
        MostPowerful
            The test, as a function of one point, with its size and power.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.5, 0.8]}).iid(2)
        >>> test = pair.most_powerful({"p": 0.5}, {"p": 0.8}, level=0.3)
        >>> test.randomisation, test.power
        (0.1, 0.672)
        """
        alpha = convert_to_fraction(check_level(level))
        null = read_single_value(null, "null", self.values[0])
        alternative = read_single_value(alternative, "alternative", self.values[0])
        return find_most_powerful_test(self.space, self._masses, null, alternative, alpha)

    def masses(self, /, **at: Any) -> Array:
        """The mass of each point of `space`. See chapter 1.

        Parameters
        ----------
        **at : array_like
            The parameters by name, as numbers or as arrays that broadcast. By default, the listed values.

        Returns
        -------
        ndarray
            The parameters' shape, with the points on one more axis.

        Examples
        --------
        >>> sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5]}).iid(2).masses(p=0.25)
        array([0.5625, 0.1875, 0.1875, 0.0625])
        """
        return self._evaluate_masses(read_grid(at, self.values))

    def risk(self, estimator: PointFunction, target: Target = None, **at: Any) -> Risk:
        """The estimator's mean, bias, variance and mean squared error. See chapter 2.

        Parameters
        ----------
        estimator : callable
            A function of one point that returns a number.
        target : str or callable, optional
            A parameter's name or a function of the parameters. By default, the only parameter.
        **at : array_like
            The parameter values, as for `masses`.

        Returns
        -------
        Risk
            The four quantities at each parameter value.

        Examples
        --------
        >>> four = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5]}).iid(4)
        >>> four.risk(lambda x: (sum(x) + 1) / 6)
        p      mean  bias  variance      MSE
        0.2     0.3   0.1   0.01778  0.02778
        0.5     0.5     0   0.02778  0.02778
        """
        grid = read_grid(at, self.values)
        f = self._evaluate_masses(grid)
        g = self._evaluate_target(target, grid)
        estimates = self._evaluate_on_support(estimator, f, "estimator")
        mean = f @ estimates
        return Risk(
            at=grid.arrays,
            mean=unwrap_scalar(mean),
            bias=unwrap_scalar(mean - g),
            variance=unwrap_scalar(np.sum(f * (estimates - mean[..., None]) ** 2, axis=-1)),
            mse=unwrap_scalar(np.sum(f * (estimates - g[..., None]) ** 2, axis=-1)),
        )

    def efficiency(self, estimator: PointFunction, /, **at: Any) -> Any:
        """The Cramér-Rao bound for the estimator's own mean, divided by its variance. See chapter 5.

        A parameter with one listed value is taken as known, if another has more. The score comes from
        differences, accurate to about six digits.

        Parameters
        ----------
        estimator : callable
            A function of one point that returns a number.
        **at : array_like
            The parameter values, as for `masses`.

        Returns
        -------
        float or ndarray
            The efficiency at each parameter value. Where there is no score it is NaN, with a warning.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5]}).iid(2)
        >>> round(pair.efficiency(lambda x: x[0], p=0.3), 6)
        0.5
        """
        grid = read_grid(at, self.values)
        estimates = self._evaluate_on_support(estimator, self._evaluate_masses(grid), "estimator")
        columns = collect_columns(self.values)
        efficiencies = [compute_efficiency(self._masses, estimates, theta, columns) for theta in grid.thetas]
        if np.isnan(efficiencies).any():
            warn_inference(
                "the efficiency is NaN where the estimator is constant or the model is not regular: a "
                "parameter is discrete, at an end of its range, or moves the support (chapter 5)"
            )
        return unwrap_scalar(np.reshape(efficiencies, grid.shape))

    def power(self, test: PointFunction, /, **at: Any) -> Any:
        """The probability that the test rejects. See chapter 11.

        Parameters
        ----------
        test : callable
            `test(x)` is True, False or a probability of rejecting.
        **at : array_like
            The parameter values, as for `masses`.

        Returns
        -------
        float or ndarray
            The power at each parameter value.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5]}).iid(2)
        >>> pair.power(lambda x: sum(x) == 2, p=[0.5, 0.9])
        array([0.25, 0.81])
        """
        f = self.masses(**at)
        if isinstance(test, MostPowerful):
            is_undecided = np.array([x in test.undecided for x in self.space])
            if (f @ is_undecided <= EPS).all():
                f = np.where(is_undecided, 0, f)
        phi = self._evaluate_on_support(test, f, "test")
        if phi.min() < 0 or phi.max() > 1:
            raise ValueError("test must return True, False or a probability of rejecting")
        return unwrap_scalar(f @ phi)

    def size(self, test: PointFunction, null: Any) -> float:
        """The greatest power over the values that `null` lists. See chapter 11.

        Parameters
        ----------
        test : callable
            `test(x)` is True, False or a probability of rejecting.
        null : dict or list of dicts
            The parameter values of the null hypothesis, in the form of `params`.

        Returns
        -------
        float
            The size.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5]}).iid(2)
        >>> pair.size(lambda x: sum(x) == 2, {"p": np.linspace(0, 0.5, 6)})
        0.25
        """
        null_values = collect_columns(read_parameter_values(null, "null"))
        return float(self.power(test, **null_values).max())

    def coverage(self, interval: PointFunction, target: Target = None, **at: Any) -> Any:
        """The probability that the interval contains the target. See chapter 10.

        The ends count as inside. An interval with a NaN end covers nothing, with a warning.

        Parameters
        ----------
        interval : callable
            `interval(x)` is a pair (low, high) or an `Interval`.
        target : str or callable, optional
            A parameter's name or a function of the parameters. By default, the only parameter.
        **at : array_like
            The parameter values, as for `masses`.

        Returns
        -------
        float or ndarray
            The coverage at each parameter value.

        Examples
        --------
        >>> pair = sn.FiniteModel([0, 1], lambda x, p: p if x else 1 - p, {"p": [0.2, 0.5]}).iid(2)
        >>> pair.coverage(lambda x: (min(x), max(x)), p=0.5)
        0.5
        """
        grid = read_grid(at, self.values)
        f = self._evaluate_masses(grid)
        g = self._evaluate_target(target, grid)
        tolerance = COVERAGE_RTOL * abs(g)
        coverage = np.zeros(grid.shape)
        nan_points = []
        for j in _find_support_indices(f):
            pieces = _read_pieces(interval(self.space[j]))
            if np.isnan(pieces).any():
                nan_points.append(self.space[j])
            is_in_piece = [(low <= g + tolerance) & (g - tolerance <= high) for low, high in pieces]
            coverage += f[..., j] * np.any(is_in_piece, axis=0)
        if nan_points:
            warn_inference(
                f"the interval has a NaN end at {format_points(nan_points)}, which counts as a miss "
                "(chapter 10)"
            )
        return unwrap_scalar(coverage)

    def build_table(self) -> Table:
        """The masses of the points, under the first few listed values."""
        header = ["x", *map(format_theta, self.values[:MAX_DISPLAY_VALUES])]
        columns = [
            self._masses.compute_joint_masses(normalize_weights(weights))
            for weights in self._marginal_weights[:MAX_DISPLAY_VALUES]
        ]
        title = f"Finite model: {len(self.space)} points, {len(self.values)} parameter value(s)"
        return Table(header, list(zip(self.space, *columns, strict=True)), title)

    def __repr__(self) -> str:
        return repr(self.build_table())

    def _repr_html_(self) -> str:
        return self.build_table()._repr_html_()

    @cached_property
    def _mass_table(self) -> MassTable:
        probe_rows = []
        failures = []
        for theta in choose_probe_values(self.values):
            # A parameter that is listed at integers is a count if its fractions fail or are truncated.
            truncated = truncate_integer_parameters(theta, self.values)
            try:
                with np.errstate(all="ignore"):
                    row = self._masses.compute_row(theta)
                    is_count = truncated != theta and np.array_equal(
                        row.log_masses, self._masses.compute_row(truncated).log_masses
                    )
                if not is_count:
                    probe_rows.append((theta, row))
            except (*UNSUPPORTED_TYPE_ERRORS, AssertionError) as error:  # It need not be defined there.
                if truncated == theta:
                    failures.append(f"{type(error).__name__} at {format_theta(theta)}")
        rows = list(map(self._masses.compute_row, self.values, self._marginal_weights, strict=True))
        return MassTable(self.space, self.values, rows, probe_rows, failures)

    def _evaluate_masses(self, grid: ParameterGrid) -> Array:
        if not 0 < len(self.space) * len(grid.thetas) <= MAX_GRID_MASSES:
            raise ValueError(
                f"give at least one parameter value, and at most {MAX_GRID_MASSES:,} for values times points"
            )
        return self._masses.evaluate_batch(grid.thetas).reshape(*grid.shape, -1)

    def _read_target(self, target: Target) -> Callable[..., Any]:
        if callable(target):
            return target
        names = list(self.values[0])
        name = names[0] if target is None and len(names) == 1 else target
        if name is None or name not in names:
            raise ValueError(
                f"target must be one of {', '.join(names)} or a function of them, not {target!r}"
            )
        return lambda **theta: theta[name]

    def _evaluate_target(self, target: Target, grid: ParameterGrid) -> Array:
        function = self._read_target(target)
        values = convert_to_floats([evaluate_target(function, theta) for theta in grid.thetas], "target")
        if values.ndim > 1:
            raise ValueError("target must return one number")
        return values.reshape(grid.shape)

    def _evaluate_on_support(self, function: PointFunction, f: Array, name: str) -> Array:
        """`function` at each point, and 0 at those with no mass in `f`, where it need not be defined."""
        indices = _find_support_indices(f)
        support_values = convert_to_floats([function(self.space[j]) for j in indices], name)
        if support_values.ndim > 1:
            raise ValueError(f"{name} must return one number")
        values = np.zeros(len(self.space))
        values[indices] = support_values
        return values


def _find_support_indices(f: Array) -> Array:
    """The points that have mass under at least one parameter value."""
    return np.flatnonzero(f.reshape(-1, f.shape[-1]).any(axis=0))


def _read_pieces(interval: Any) -> Array:
    pieces = np.array(interval.pieces if isinstance(interval, Interval) else [interval], dtype=float)
    if pieces.shape[1:] != (2,):
        raise ValueError(f"interval must return a pair (low, high), not {interval!r}")
    return pieces
