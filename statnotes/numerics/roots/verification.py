"""Test whether a Jacobian from small steps describes the sums over a standard error."""

import numpy as np

from statnotes.core.arrays import Array

from .linearization import TermFunction
from .result import RootResult

SECANT_ATOL = 0.02  # in direction lengths: a secant this close to the tangent needs no further test
MAX_SECANT_RATIO = 3  # secants this many times as steep as the tangent, or as flat, on both sides refute it
TEST_RADIUS = 2  # in direction lengths

# The search for a jump subdivides its interval, down to cells of 1/180 of a direction's length.
CELL_COUNT = 9
SUBDIVISION_COUNT = 3
JUMP_RTOL = 1e-4  # a smaller jump, relative to the size of the terms, is rounding error
MAX_JUMP_RATIO = 2  # On subdivision a jump keeps its size within this factor; a kink shrinks; a pole grows.
MAX_SEARCHED_TERMS = 20_000


def is_linearization_valid(terms: TermFunction, root: RootResult, directions: Array) -> bool:
    """Whether the Jacobian holds along the orthogonal columns of `directions`, in units of its steps.

    Curvature and kinks are allowed, since the tangent is then still the limit of the secants. A jump is not:
    it adds to every secant across it, and nothing to the tangent.
    """
    linearization = root.linearization
    sums = linearization.G.sum(axis=1)

    def infer_displacement(displacement: Array) -> Array:
        """What the Jacobian infers from the change in the sums, in lengths of the directions."""
        change = terms(root.x + linearization.steps @ displacement).sum(axis=1) - sums
        return linearization.A_inverse @ change @ directions / (directions**2).sum(axis=0)

    weights = 1 + np.cos(np.arange(directions.shape[1])) / 4  # unequal, so that errors do not cancel
    combined = directions @ weights
    inferred_weights = (infer_displacement(combined) - infer_displacement(-combined)) / 2
    if (np.abs(inferred_weights - weights) < SECANT_ATOL).all():
        return True

    for j, direction in enumerate(directions.T):
        forward = infer_displacement(TEST_RADIUS * direction)[j]
        backward = -infer_displacement(-TEST_RADIUS * direction)[j]
        ratios = np.array([forward, backward]) / TEST_RADIUS
        if (ratios < 1 / MAX_SECANT_RATIO).all() or (ratios > MAX_SECANT_RATIO).all():
            return False
        if _has_jump(terms, root, linearization.steps @ direction):
            return False
    return True


def _has_jump(terms: TermFunction, root: RootResult, direction: Array) -> bool:
    """Repeatedly subdivide the cell in which some term's change is farthest from its median change."""
    G = root.linearization.G
    stride = 1 + G.shape[1] // MAX_SEARCHED_TERMS
    low = -TEST_RADIUS * 0.99  # The cells are off center, because a root often lies exactly on a jump.
    width = 2 * TEST_RADIUS / CELL_COUNT
    previous_jump = np.nan
    for depth in range(SUBDIVISION_COUNT):
        edges = low + width * np.arange(CELL_COUNT + 1)
        values = [terms(root.x + t * direction)[:, ::stride] for t in edges]
        changes = np.nan_to_num(np.diff(values, axis=0), posinf=0, neginf=0)
        if depth == 0:  # Terms that are all equal are zero at the root, so their change gives their scale.
            total_change = np.abs(changes).sum(axis=0).max(axis=1)
            scale = np.where(np.ptp(G, axis=1) > 0, G.std(axis=1), total_change)
        deviations = np.abs(changes - np.median(changes, axis=0)).max(axis=2)
        cell_jumps = np.nan_to_num(deviations / scale).max(axis=1)
        jump = cell_jumps.max()
        if jump < JUMP_RTOL or jump < previous_jump / MAX_JUMP_RATIO or jump > previous_jump * MAX_JUMP_RATIO:
            return False
        low += width * cell_jumps.argmax()
        width /= CELL_COUNT
        previous_jump = jump
    return True
