"""A maximum together with its objective: the parameters there, and the geometry around it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NOT_IDENTIFIED
from statnotes.evaluation.targets import Target
from statnotes.numerics.basis import compute_row_norms, make_diagonal
from statnotes.numerics.derivatives import differentiate_target
from statnotes.numerics.objective import BatchMap, Objective
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.optimize.symmetry import find_symmetric_images
from statnotes.numerics.optimize.verification import verify_maximum
from statnotes.numerics.scale import estimate_capped_scale

IDENTIFIED_RTOL = 1e-4  # of its usual change: how much an identified target may vary along a ridge


@dataclass(frozen=True)
class Optimum:
    """The maximum of each problem of an objective."""

    objective: Objective
    candidates: StartCandidates
    best: Maximum
    multimodal: bool
    lift: BatchMap | None = None  # If it is restricted, this maps its points to the unrestricted objective's.
    start: Array | None = None  # the user's, which selects among tied maxima
    local: bool = False  # Higher points elsewhere are ignored.

    @property
    def batch_indices(self) -> Array:
        return np.arange(len(self.best.value))

    @property
    def is_concave(self) -> bool:
        """Whether there is no other maximum to look for."""
        return bool(self.best.is_concave.all())

    @cached_property
    def theta(self) -> Array:
        """The parameters (p, B) at the maximum, with NaN where they have no value."""
        theta = self.objective.theta(self.best.estimate[:, None], self.batch_indices)[:, 0]
        if self.lift:  # Solving a restriction needs a finite point.
            is_unsolved = np.isnan(theta).all(axis=0) & (self.best.status == BOUNDARY)
            theta[:, is_unsolved] = self.finite_theta[:, is_unsolved]
        return theta

    @cached_property
    def finite_theta(self) -> Array:
        """The parameters where the search stopped."""
        return self.objective.theta(self.best.x[:, None], self.batch_indices)[:, 0]

    @cached_property
    def scale(self) -> Array:
        """A length (p, B) for each coordinate: its standard error, where the maximum is regular."""
        scale = compute_row_norms(self.best.basis)
        irregular = np.flatnonzero(~self.best.is_regular)
        if irregular.size and len(scale):
            scale[:, irregular] = estimate_capped_scale(self.objective, self.best.x[:, irregular], irregular)
        return scale

    @cached_property
    def rays(self) -> Array:
        """Directions (p, K, B), one standard error long: the profiles' tangents and the basis, both ways."""
        basis = np.where(self.best.is_regular, self.best.basis, make_diagonal(self.scale))
        tangents = np.einsum("ikb,jkb->ijb", basis, basis) / self.scale
        forward = np.concatenate([tangents, basis], axis=1) if len(basis) > 1 else basis
        return np.concatenate([forward, -forward], axis=1)

    def select_regular_maximum(self) -> Optimum:
        """The highest regular local maximum that the search met, as a `local` optimum."""
        best = self.best
        problems = self.batch_indices
        start = best.x * np.nan if self.start is None else self.start
        highest_other = best.other_x[:, best.other_values.argmax(axis=0), problems]
        iterate = maximize_newton(self.objective, np.where(best.is_regular, best.x, highest_other), problems)
        image = find_symmetric_images(self.objective, iterate, problems, start).nearest_start
        iterate = maximize_newton(self.objective, np.where(np.isnan(image), iterate.x, image), problems)
        iterate, is_regular, _ = verify_maximum(self.objective, iterate, problems)
        is_regular = is_regular & (best.status != NOT_IDENTIFIED)
        iterate = replace(iterate, x=np.where(is_regular, iterate.x, best.x))
        return replace(self, best=Maximum.from_iterate(iterate, is_regular), multimodal=False, local=True)

    def compose_target(self, target: Target) -> BatchMap:
        """The target as a function of the objective's points."""
        return lambda points, batch_indices: target.evaluate(self.objective.theta(points, batch_indices))

    def evaluate_target(self, target: Target) -> Array:
        """The target (r, B) where the search stopped."""
        return target.evaluate(self.finite_theta)

    def differentiate_target(self, target: Target, x: Array, basis: Array) -> Array:
        """The derivatives (r, q, B) of the target at x, along the q directions of `basis`."""

        def compute_theta(points: Array) -> Array:
            return self.objective.theta(points, self.batch_indices)

        return differentiate_target(target, self.objective.space, compute_theta, x, basis)

    def is_identified(self, target: Target) -> Array:
        """Whether each entry (r, B) of the target is constant along the ridge, if there is one."""
        best = self.best
        on_ridge = best.status == NOT_IDENTIFIED
        if not on_ridge.any():
            return np.ones((target.size, len(on_ridge)), bool)
        elsewhere = self.compose_target(target)(best.other_x, self.batch_indices)
        changes = np.abs(elsewhere - self.evaluate_target(target)[:, None])
        max_change = np.where(np.isnan(best.other_x[0]), 0, changes).max(axis=1)
        derivatives = self.differentiate_target(target, best.x, make_diagonal(self.scale))
        usual_change = np.abs(derivatives).sum(axis=1)
        return ~on_ridge | (max_change <= IDENTIFIED_RTOL * usual_change)
