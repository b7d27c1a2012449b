"""A function as the solvers see it: a batch of problems on the unconstrained scale, perhaps restricted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from statnotes.core.arrays import EPS, Array
from statnotes.core.domains import Parameters

from .structure import Structure

# From points (p, m, B) and their batch indices (B).
type BatchMap = Callable[[Array, Array], Array]

# From parameters (p, B), short steps (p, q, B), replicate indices (B) and M multiples of the steps: the
# gradient (M, p, B) and the negative Hessian along the steps (M, q, q, B), as differences of each length give
# them. Only the first Hessian needs more than its diagonal.
type Derivatives = Callable[[Array, Array, Array, Array], tuple[Array, Array]]

ROUNDING_RTOL = 50 * EPS  # of a sum and its differences, relative to the sum's magnitude
GAIN_RTOL = 1e-6  # not worth another step; loose, because formulas lose precision near a boundary
MAX_NEGLIGIBLE_GAIN = 0.02  # the gain that remains a fifth of a standard error from the maximum


@dataclass(frozen=True)
class Subsampling:
    """How to approach the maximum for a large sample through smaller ones."""

    draw: Callable[[int], Objective]  # the unrestricted objective for this many random observations
    sizes: tuple[int, ...]  # increasing
    tolerance_factor: float = 1  # for Newton's method from one stage to the next


@dataclass(frozen=True)
class Objective:
    """A sum of about `size` terms. Points (p, m, B) give values (m, B), and an infeasible one gives -inf.

    The optional fields declare what is known of `function`. All but `structure` work on the declared scale of
    all the parameters, so they also serve under any restriction.
    """

    function: BatchMap  # of the parameters and the replicate indices
    space: Parameters  # the coordinates that are free
    size: float
    theta: BatchMap  # the parameters at a point
    replicate_indices: Array  # whose data each problem uses
    derivatives: Derivatives | None = None  # faster than differences of `function`
    approximation: Callable[[], BatchMap | None] | None = None  # makes a faster, less precise `function`
    add_barrier: Callable[[float], Objective] | None = None  # plus this weight times the log of each slack
    subsampling: Subsampling | None = None
    structure: Callable[[Objective, Array], Structure] | None = None  # from one problem and its start

    @classmethod
    def from_function(
        cls,
        function: BatchMap,
        space: Parameters,
        size: float,
        replicate_count: int = 1,
        *,
        derivatives: Derivatives | None = None,
        approximation: Callable[[], BatchMap | None] | None = None,
    ) -> Objective:
        """From a function of the parameters on their declared scale, with one problem for each replicate."""

        def constrain_points(points: Array, batch_indices: Array) -> Array:
            return space.constrain(points)

        replicate_indices = np.arange(replicate_count)
        return cls(function, space, size, constrain_points, replicate_indices, derivatives, approximation)

    @classmethod
    def from_unconstrained(
        cls, function: BatchMap, space: Parameters, size: float, problem_count: int = 1
    ) -> Objective:
        """From a function of the unconstrained coordinates themselves."""
        return cls(function, space, size, lambda points, _: points, np.arange(problem_count))

    def __call__(self, points: Array, batch_indices: Array) -> Array:
        return self.function(self.theta(points, batch_indices), self.replicate_indices[batch_indices])

    def evaluate(self, x: Array, batch_indices: Array) -> Array:
        """The value at one point (p, B) for each problem."""
        return self(x[:, None], batch_indices)[0]

    def compute_magnitude(self, value: Array) -> Array:
        """The size of the sum, to which its rounding error is proportional."""
        return self.size + np.abs(value)

    def estimate_noise(self, value: Array) -> Array:
        """The rounding error of a value."""
        return ROUNDING_RTOL * self.compute_magnitude(value)

    def compute_gain_tolerance(self, value: Array) -> Array:
        """The gain below which a search stops."""
        return np.minimum(GAIN_RTOL * self.compute_magnitude(value), MAX_NEGLIGIBLE_GAIN)

    def replace_function(self, other: Objective) -> Objective:
        """The same coordinates and restrictions, with the function that `other` declares."""
        return replace(other, space=self.space, theta=self.theta, replicate_indices=self.replicate_indices)

    def restrict(self, fixed: Sequence[int], lift: BatchMap, batch_indices: Array) -> Objective:
        """The objective over the coordinates that are not `fixed`, with a problem for each `batch_indices`.

        `lift` completes points in those coordinates to points of this objective.
        """

        def lift_to_theta(points: Array, indices: Array) -> Array:
            return self.theta(lift(points, indices), batch_indices[indices])

        return replace(
            self,
            space=self.space.drop_coordinates(fixed),
            theta=lift_to_theta,
            replicate_indices=self.replicate_indices[batch_indices],
        )

    def select_problem(self, batch_index: int) -> Objective:
        """The objective with this problem alone."""
        selected = np.array([batch_index])
        return replace(
            self,
            theta=lambda points, indices: self.theta(points, selected[indices]),
            replicate_indices=self.replicate_indices[selected],
        )
