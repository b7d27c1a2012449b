"""What an objective may declare about one of its problems, so that the search need not discover it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters


class Recession(NamedTuple):
    """A direction (q, 1) along which the objective rises to a finite limit.

    In the limit the objective is constant along the columns of `null_space` (q, q), laid out as in
    `Structure.find_null_space`.
    """

    direction: Array
    null_space: Array


class Structure(Protocol):
    """Starting values and geometry for one problem with q free coordinates. Points have shape (q, 1)."""

    @property
    def basis(self) -> Array | None:
        """Directions (q, q, 1) of about unit curvature, or None if the objective is flat along some."""

    @property
    def inverse_lengths(self) -> Array:
        """The root of each coordinate's approximate curvature (q)."""

    @property
    def multistart_space(self) -> Parameters:
        """The coordinates, marked as scalar only where values of the data are plausible starts."""

    def propose_start(self) -> Array:
        """The best known start, strictly inside any constraints."""

    def propose_other_starts(self, x: Array) -> Array:
        """Starts (q, K) that may lead to other local maxima than x."""

    def make_gradient(self, error: float) -> Callable[[Array], Array] | None:
        """The gradient at a point (q), to within `error` a term, if it costs much less than a Hessian."""

    def is_concave(self, x: Array, basis: Array | None) -> bool:
        """Whether the objective is concave. `basis` is that of x, if x is a regular maximum."""

    def has_curvature_changed(self, x: Array, y: Array) -> bool:
        """Whether the Hessian at x is inaccurate at y, although the value hardly differs."""

    def compute_slack(self, x: Array) -> Array:
        """The distance of x from each constraint of `Objective.add_barrier`."""

    def find_null_space(self) -> Array | None:
        """Directions (q, q) along which the objective is constant, or None if they are not known.

        Column j has 1 in row j if coordinate j is redundant given the earlier ones, and otherwise is zero.
        """

    def find_recession(self, x: Array) -> Recession | None:
        """A direction from x along which the objective rises for ever, if there is one."""
