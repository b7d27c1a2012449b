"""Variance-stabilising transforms: g(mu) is the integral of 1 / sqrt(v(mu))."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain, Parameters, positive, real
from statnotes.core.results import unwrap_scalar
from statnotes.core.tables import Table
from statnotes.core.validation import convert_to_floats
from statnotes.evaluation.functions import ParameterFunction
from statnotes.numerics.quadrature.rule import NODES, WEIGHTS, estimate_roughness, refine_panels

PANEL_RTOL = 1e-11  # relative to the integral over one unit of the unconstrained scale
MAX_PANELS = 2000  # in one such unit
MEAN_ROUNDING_RTOL = 1e-14  # the rounding error of mu, relative to a finite end of its domain
END_DISTANCE_RTOL = 1e-8  # The panels stop at this relative distance from a finite, nonzero end,
EXTENT_BOUNDS = (3, 70)  # or at |u| = 70, where mu is about 1e-30 or 1e30.
POWER_LAW_ATOL = 1e-6  # between a tail's growth rates in two consecutive units
RANGE_RTOL = 1e-9  # by which y may exceed a finite limit of the transform


class Tail(NamedTuple):
    """Beyond the last panel, dg/du is extrapolated as `derivative` exp(`rate` distance)."""

    direction: int  # -1 for the lower tail, 1 for the upper
    derivative: float
    rate: float  # NaN if the variance follows no power law

    def integrate_to_bound(self, distance: Array) -> Array:
        """The absolute change in g over `distance` beyond the last panel."""
        return self.derivative * (np.expm1(self.rate * distance) / self.rate if self.rate else distance)

    @np.errstate(divide="ignore")
    def invert_integral(self, integral: Array) -> Array:
        """The distance at which `integrate_to_bound` equals `integral`."""
        if not self.rate:
            return integral / self.derivative
        return np.log1p(np.maximum(self.rate * integral / self.derivative, -1)) / self.rate


class Stabiliser:
    """A transform g with g' = 1 / sqrt(v) and g(`origin`) = 0: call it, or its `inverse`, on an array.

    The integral is taken on the domain's unconstrained scale u (log or logit; asinh for the real line).
    There a power of the distance to an end, such as the Poisson's mu^(-1/2), is a smooth exponential.

    Attributes
    ----------
    domain : Domain
        The range of the mean.
    origin : float
        The mean at which the transform is zero.
    """

    def __init__(self, variance: Callable[[Any], Any], domain: Domain) -> None:
        self.domain = domain
        space = Parameters({"mu": domain})
        example = space.constrain(np.array([0.3]))
        with np.errstate(all="ignore"):
            self._variance = ParameterFunction(
                lambda mu: variance(mu) * np.ones_like(mu), space, "variance", example
            )
        self._edges, integrals = self._build_panels()
        self._tails = (self._fit_tail(self._edges[0], -1), self._fit_tail(self._edges[-1], 1))

        lower_tail = self._tails[0]
        if np.isfinite(domain.low) and lower_tail.rate < 0:  # The integral converges at the lower end.
            self.origin = domain.low
            self._edge_values = np.cumsum([lower_tail.derivative / -lower_tail.rate, *integrals])
        else:
            self.origin = float(self._constrain_mean(np.zeros(())))
            origin_index = np.searchsorted(self._edges, 0)
            below = -np.cumsum(integrals[:origin_index][::-1])[::-1]
            above = np.cumsum(integrals[origin_index:])
            self._edge_values = np.r_[below, 0, above]

    def __call__(self, mu: Any) -> Any:
        """The transform g(mu) of a mean, or of an array of means, in `domain`."""
        mu = convert_to_floats(mu, "mu")
        low, high = self.domain.low, self.domain.high
        if ((mu < low) | (mu > high)).any():
            raise ValueError(
                f"mu must lie from {low:g} to {high:g}, but ranges from {mu.min():g} to {mu.max():g}"
            )
        unique_mu, inverse_indices = np.unique(mu, return_inverse=True)
        u = self._unconstrain_mean(unique_mu)
        clipped = np.clip(u, self._edges[0], self._edges[-1])
        panel = np.searchsorted(self._edges, clipped, side="right") - 1
        g = self._edge_values[panel] + self._integrate_derivative(self._edges[panel], clipped)
        for tail in self._tails:
            distance = tail.direction * (u - clipped)
            is_in_tail = distance > 0
            g[is_in_tail] += tail.direction * tail.integrate_to_bound(distance[is_in_tail])
        g[unique_mu == self.origin] = 0
        if np.isnan(g).any():
            raise ValueError("mu is too near an end of the domain, where variance follows no power law")
        return unwrap_scalar(g[inverse_indices].reshape(mu.shape))

    def inverse(self, y: Any) -> Any:
        """The mean mu at which g(mu) = y. See chapter 13.

        Parameters
        ----------
        y : array_like
            Values in the range of the transform.

        Returns
        -------
        float or ndarray
            The means, with the shape of `y`.

        Examples
        --------
        >>> round(sn.stabilise(lambda mu: mu).inverse(6), 8)
        9.0
        """
        y = convert_to_floats(y, "y")
        clipped = np.clip(y.ravel(), self._edge_values[0], self._edge_values[-1])
        panel = np.clip(np.searchsorted(self._edge_values, clipped) - 1, 0, len(self._edges) - 2)
        a, b = self._edges[panel], self._edges[panel + 1]
        integral = np.minimum(clipped - self._edge_values[panel], self._integrate_derivative(a, b))

        def compute_residual(u: Array, start: Array, expected: Array) -> Array:
            return self._integrate_derivative(start, u) - expected

        u = find_root(compute_residual, (a, b), args=(a, integral)).x
        for tail in self._tails:
            excess = tail.direction * (y.ravel() - clipped)
            is_in_tail = excess > 0
            excess = excess[is_in_tail]
            # A convergent tail integrates to derivative / -rate in all.
            exceeds_limit = excess * -tail.rate > tail.derivative + RANGE_RTOL * abs(clipped[is_in_tail])
            if (np.isnan(tail.rate) and is_in_tail.any()) or exceeds_limit.any():
                raise ValueError("y has a value outside the range of the transform")
            u[is_in_tail] += tail.direction * tail.invert_integral(excess)
        return unwrap_scalar(self._constrain_mean(u).reshape(y.shape))

    def build_table(self) -> Table:
        """The transform at five means."""
        mu = self._constrain_mean(np.log([1 / 9, 1 / 4, 1, 4, 9]))
        title = f"Variance-stabilising transform, zero at {self.origin:g}"
        return Table(["mean", "transform"], list(zip(mu, self(mu), strict=True)), title)

    def __repr__(self) -> str:
        return repr(self.build_table())

    def _repr_html_(self) -> str:
        return self.build_table()._repr_html_()

    def _constrain_mean(self, u: Array) -> Array:
        return np.sinh(u) if self.domain == real else self.domain.constrain(u)

    @np.errstate(divide="ignore")
    def _unconstrain_mean(self, mu: Array) -> Array:
        return np.arcsinh(mu) if self.domain == real else self.domain.unconstrain(mu)

    def _compute_derivative(self, u: Array) -> Array:
        """dg/du."""
        mu = self._constrain_mean(u)
        low, high = self.domain.low, self.domain.high
        with np.errstate(all="ignore"):
            v = self._variance(mu[None])[0]
        if not (v > 0).all():
            index = np.where(v > 0, np.inf, abs(u)).argmin()
            raise ValueError(
                f"variance must be positive from {low:g} to {high:g}, but is {v.flat[index]:g} at "
                f"{mu.flat[index]:g}. Give the mean's range, such as domain=sn.unit or sn.between(low, high)"
            )
        dmu_du = np.cosh(u) if self.domain == real else 1 / (1 / (mu - low) + 1 / (high - mu))
        return dmu_du / np.sqrt(v)

    def _integrate_derivative(self, a: Array, b: Array) -> Array:
        """The change in g from u = a to u = b, by one application of the quadrature rule."""
        nodes = a[..., None] + (b - a)[..., None] * NODES
        return self._compute_derivative(nodes) @ WEIGHTS * (b - a)

    @np.errstate(all="ignore")
    def _build_panels(self) -> tuple[Array, Array]:
        """The edges of panels in u on which the quadrature rule is accurate, and the integral over each."""
        ends = np.array([self.domain.low, self.domain.high])
        width = np.ptp(ends) if np.isfinite(ends).all() else 1
        end_magnitudes = np.where(np.isfinite(ends), np.abs(ends) / width, 0)
        extents = np.floor(np.clip(-np.log(END_DISTANCE_RTOL * end_magnitudes), *EXTENT_BOUNDS))
        unit_edges = np.arange(-extents[0], extents[1] + 1)
        a, b = unit_edges[:-1], unit_edges[1:]

        # Near a nonzero end, the rounding error of mu limits the accuracy that refinement can reach.
        unit_integrals = self._integrate_derivative(a, b)
        rounding = MEAN_ROUNDING_RTOL * (end_magnitudes[0] * np.exp(-a) + end_magnitudes[1] * np.exp(b))
        log_atol = np.log(rounding * unit_integrals + 1e-100 * unit_integrals[a == 0])

        def compute_log_derivative(u: Array, unit_indices: Array) -> Array:
            return np.log(self._compute_derivative(u))

        panels = refine_panels(
            compute_log_derivative, np.c_[a, b], PANEL_RTOL, log_atol, MAX_PANELS, lambda: False
        )
        derivatives = np.exp(panels.log_values)
        integrals = derivatives @ WEIGHTS * panels.widths
        tolerance = (
            2
            * (PANEL_RTOL * np.bincount(panels.line_indices, integrals) + np.exp(log_atol))[
                panels.line_indices
            ]
        )
        is_inaccurate = estimate_roughness(derivatives) * panels.widths > tolerance
        if is_inaccurate.any():
            mu = self._constrain_mean(panels.t[is_inaccurate, 0])[0]
            raise ValueError(
                f"1 / sqrt(variance) cannot be integrated near {mu:.6g}, where variance vanishes or loses "
                "precision; choose a domain that ends there"
            )
        return np.append(panels.t[:, 0], unit_edges[-1]), integrals

    def _fit_tail(self, edge: float, direction: int) -> Tail:
        """The exponential that continues dg/du beyond `edge`, from its values over the last two units."""
        derivatives = self._compute_derivative(edge - direction * np.arange(3.0))
        if derivatives[0] == 0:
            return Tail(direction, derivative=0.0, rate=-1.0)
        rate, previous_rate = -np.diff(np.log(derivatives))
        if abs(rate - previous_rate) > POWER_LAW_ATOL:
            rate = np.nan
        elif abs(rate) < POWER_LAW_ATOL:
            rate = 0.0
        return Tail(direction, derivatives[0], rate)


def stabilise(variance: Callable[[Any], Any], domain: Domain = positive) -> Stabiliser:
    """The transform g for which g(X) has variance about 1, if X has mean mu and variance `variance(mu)`.

    g is zero at the lower end of `domain` if that is finite and the integral converges there; otherwise at 1
    for `sn.positive`, at 0 for `sn.real`, and at the middle of an interval. At an end where the integral
    diverges, g is infinite. The variance of g(X) is 1 to first order only. See chapter 13.

    Parameters
    ----------
    variance : callable
        The variance as a function of the mean. It must be positive inside `domain`.
    domain : Domain
        The range of the mean.

    Returns
    -------
    Stabiliser
        The transform: call it, or its `inverse`, on a number or an array.

    Examples
    --------
    >>> sn.stabilise(lambda mu: mu)([0, 1, 4, 9]).round(8)  # 2 sqrt(mu)
    array([0., 2., 4., 6.])
    >>> round(sn.stabilise(lambda p: p * (1 - p), sn.unit)(1), 8)  # 2 arcsin(sqrt(p))
    3.14159265
    """
    if not callable(variance):
        raise TypeError(f"variance must be a function of the mean, not {variance!r}")
    if not isinstance(domain, Domain) or domain.size is not None:
        raise TypeError(
            f"domain must be sn.positive, sn.unit, sn.real or sn.between(low, high), not {domain!r}"
        )
    return Stabiliser(variance, domain)
