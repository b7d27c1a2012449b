"""Steps toward a root that need no Jacobian, for sums that are flat or have jumps."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.optimize.bfgs import BFGSState, run_bfgs

from .linearization import TermFunction

POLE_FACTOR = 1e6  # terms that grow by this factor at a sign change have a pole there, not a root
MIN_TERM_NORM = 1e-150
METRIC_RTOL = 1e-12

# The search for a bracket.
FIRST_STEP_RTOL = 1e-12
MIN_FIRST_STEP = 1e-30
EXPANSION_FACTOR = 8.0
EXPANSION_COUNT = 30  # doubled at x = 0, where the first step is MIN_FIRST_STEP
EXACT_BISECTION_COUNT = 56  # narrows a bracket to adjacent floating-point numbers

BFGS_ITERATIONS_PER_UNKNOWN = 20
BFGS_RTOL = 1e-4  # sums this small relative to their terms are left to Newton's method
LINE_SEARCH_RTOL = 0.5
LINE_SEARCH_BISECTION_COUNT = 12


class SignChange(NamedTuple):
    x: Array
    all_sums_cross: bool


def find_sign_change(terms: TermFunction, x: Array, G: Array, attempt: int) -> SignChange:
    """The nearest point on a line through x where the sums' component changes sign. G is the terms at x.

    An even `attempt` takes the direction (G Gᵀ)⁻¹ times the sums, and an odd one the next coordinate axis.
    The result is x itself if there is no sign change.
    """
    axis = attempt // 2 % len(x)
    direction = np.eye(len(x))[axis] if attempt % 2 else _invert_gram(G) @ G.sum(axis=1)
    direction = direction / np.abs(direction).max()
    first_step = max(FIRST_STEP_RTOL * np.abs(x).max(), MIN_FIRST_STEP)
    near, far = _bracket_sign_change(terms, x, direction, first_step, 0, EXACT_BISECTION_COUNT)
    G_near = terms(x + near * direction)
    G_far = terms(x + far * direction)
    if far == 0 or not np.abs(G_far).max() < POLE_FACTOR * np.abs(G).max():
        return SignChange(x, all_sums_cross=False)
    all_sums_cross = bool((G_near.sum(axis=1) * G_far.sum(axis=1) <= 0).all())
    return SignChange(x + far * direction, all_sums_cross)


def approach_root_by_bfgs(terms: TermFunction, x: Array) -> Array:
    """A point nearer a root, if the sums are a gradient. The long secants of BFGS span flat regions."""
    G = terms(x)
    tolerance = BFGS_RTOL * np.linalg.norm(G, axis=1)

    def search_line(state: BFGSState, direction: Array) -> tuple[Array, Array] | None:
        _, far = _bracket_sign_change(
            terms, state.x, direction, 1, LINE_SEARCH_RTOL, LINE_SEARCH_BISECTION_COUNT
        )
        if far == 0:
            return None
        step = far * direction
        sums = terms(state.x + step).sum(axis=1)
        return (step, sums) if np.isfinite(sums).all() else None

    def has_converged(state: BFGSState) -> bool:
        return bool((np.abs(state.gradient) < tolerance).all())

    initial = BFGSState(x, G.sum(axis=1), _invert_gram(G))
    return run_bfgs(initial, search_line, has_converged, BFGS_ITERATIONS_PER_UNKNOWN * len(x)).state.x


def _invert_gram(G: Array) -> Array:
    """The pseudo-inverse of G Gᵀ, whatever the units of the equations."""
    norms = np.linalg.norm(G, axis=1, keepdims=True) + MIN_TERM_NORM
    factor = np.linalg.pinv(G / norms, rtol=METRIC_RTOL) / norms.T
    return factor.T @ factor


def _bracket_sign_change(
    terms: TermFunction, x: Array, direction: Array, first_step: float, rtol: float, bisection_count: int
) -> tuple[float, float]:
    """Multiples of `direction` before and after the sums' component along it changes sign; zeros if none.

    Bisection stops early where the component has fallen to `rtol` times its value at x.
    """
    initial_component = direction @ terms(x).sum(axis=1)

    def compute_relative_component(t: float) -> float:
        return direction @ terms(x + t * direction).sum(axis=1) / initial_component

    lengths = first_step * EXPANSION_FACTOR ** np.arange(EXPANSION_COUNT if x.any() else 2 * EXPANSION_COUNT)
    trials = (t for length in lengths for t in (length, -length))
    near = 0.0
    far = next((t for t in trials if compute_relative_component(t) < 0), 0.0)
    if far == 0:
        return near, far
    for _ in range(bisection_count):
        middle = (near + far) / 2
        component = compute_relative_component(middle)
        if component > rtol:
            near = middle
        else:
            far = middle
        if abs(component) <= rtol:
            break
    return near, far
