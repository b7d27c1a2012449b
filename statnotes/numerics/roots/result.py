"""The result of one search for a root."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import OK

from .linearization import Linearization

MIN_ROOT_SEPARATION = 100  # in difference steps


@dataclass(frozen=True)
class RootResult:
    """Where a search ended. `x` is a regular root if the status is OK."""

    x: Array
    status: str
    linearization: Linearization  # at x, or one negligible Newton step before it

    def is_near(self, x: Array) -> bool:
        """Whether x is so close that a search from it would converge to this root."""
        offset = np.linalg.solve(self.linearization.steps, x - self.x)
        return bool(np.abs(offset).max() <= MIN_ROOT_SEPARATION)


def select_distinct_roots(results: Iterable[RootResult]) -> list[RootResult]:
    """The regular roots, in order and without duplicates."""
    roots: list[RootResult] = []
    for result in results:
        if result.status == OK and not any(root.is_near(result.x) for root in roots):
            roots.append(result)
    return roots
