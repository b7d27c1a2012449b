"""The Nelder-Mead simplex method, for maxima that Newton's method cannot reach: kinks and support edges."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.batch import Batch
from statnotes.numerics.iteration import StopReason, run_iterations
from statnotes.numerics.objective import Objective
from statnotes.numerics.scale import MAX_BOUNDED_STEP, estimate_scale

from .maximum import Iterate

REFLECT, EXPAND, CONTRACT_OUTSIDE, CONTRACT_INSIDE = range(4)
TRIAL_FACTORS = np.array([1, 2, 0.5, -0.5])[:, None]  # in that order
MAX_ITERATIONS_PER_VERTEX = 200
MIN_RESTART_GAIN = 100  # in tolerances


@dataclass
class Simplex(Batch):
    """The vertices (p, p + 1, B) and their values, in decreasing order of value."""

    vertices: Array
    values: Array
    tolerance: Array


@np.errstate(all="ignore")
def maximize_simplex(
    objective: Objective, iterate: Iterate, batch_indices: Array, rtol: float = 1e-13
) -> Iterate:
    """Improve each point, restarting its simplex until a new one gains nothing.

    The result keeps the `basis` and the `stop_reason` of `iterate`, which describe Newton's method.
    """
    p = len(iterate.x)
    rng = np.random.default_rng(0)

    def restart_simplex(state: Iterate, active: Array, restart: int) -> tuple[Iterate, Array]:
        rotation = np.linalg.qr(rng.normal(size=(p, p)))[0] if restart else np.eye(p)
        tolerance = rtol * objective.compute_magnitude(state.value)
        simplex = _run_simplex(objective, state.x, batch_indices[active], rotation, tolerance)
        value = simplex.values[0]
        continues = (value > state.value + MIN_RESTART_GAIN * tolerance) | (restart == 0 and p > 1)
        improved = Iterate(simplex.vertices[:, 0], value, state.basis, state.stop_reason)
        return improved, ~continues * StopReason.CONVERGED

    is_valid = np.isfinite(iterate.value) & (p > 0)
    return run_iterations(restart_simplex, iterate, 2 + 4 * p, is_valid).state.copy()


def _run_simplex(
    objective: Objective, x: Array, batch_indices: Array, rotation: Array, tolerance: Array
) -> Simplex:
    lengths = estimate_scale(objective, x, batch_indices)
    # A coordinate that is numerically at its boundary stays fixed: beyond it there is only rounding noise.
    lengths[objective.space.is_bounded[:, None] & (lengths > MAX_BOUNDED_STEP)] = 0
    edges = np.einsum("ijb,jk->ikb", make_diagonal(lengths), rotation)
    vertices = np.concatenate([x[:, None], x[:, None] + edges], axis=1)
    simplex = _sort_vertices(vertices, objective(vertices, batch_indices), tolerance)
    step = partial(_take_simplex_step, objective, batch_indices)
    max_iterations = MAX_ITERATIONS_PER_VERTEX * len(x) - 1
    return run_iterations(step, simplex, max_iterations, ~_has_collapsed(objective, simplex)).state


def _take_simplex_step(
    objective: Objective, batch_indices: Array, simplex: Simplex, active: Array, iteration: int
) -> tuple[Simplex, Array]:
    batch_indices = batch_indices[active]
    vertices = simplex.vertices.copy()
    values = simplex.values.copy()
    centroid = vertices[:, :-1].mean(axis=1, keepdims=True)
    trials = centroid + TRIAL_FACTORS * (centroid - vertices[:, -1:])
    trial_values = objective(trials, batch_indices)
    reflected, expanded, outside, inside = trial_values

    choice = np.where(
        reflected > values[-1], np.where(outside >= reflected, CONTRACT_OUTSIDE, REFLECT), CONTRACT_INSIDE
    )
    choice[reflected > values[-2]] = REFLECT
    choice[(reflected > values[0]) & (expanded > reflected)] = EXPAND
    shrinks = (choice == CONTRACT_INSIDE) & (inside <= values[-1])
    replaced = np.flatnonzero(~shrinks)
    vertices[:, -1, replaced] = trials[:, choice[replaced], replaced]
    values[-1, replaced] = trial_values[choice[replaced], replaced]
    if shrinks.any():
        vertices[..., shrinks] = (vertices[..., shrinks] + vertices[:, :1, shrinks]) / 2
        values[:, shrinks] = objective(vertices[..., shrinks], batch_indices[shrinks])
    simplex = _sort_vertices(vertices, values, simplex.tolerance)
    return simplex, _has_collapsed(objective, simplex) * StopReason.CONVERGED


def _sort_vertices(vertices: Array, values: Array, tolerance: Array) -> Simplex:
    order = np.argsort(-values, axis=0, kind="stable")
    problems = np.arange(len(tolerance))
    return Simplex(vertices[:, order, problems], values[order, problems], tolerance)


def _has_collapsed(objective: Objective, simplex: Simplex) -> Array:
    """Whether the values agree within the tolerance, or the vertices within floating-point resolution."""
    best = simplex.vertices[:, :1]
    widths = np.abs(simplex.vertices - best).max(axis=1)
    is_resolved = (widths > 2 * objective.space.compute_resolution(best[:, 0])).any(axis=0)
    return ~((simplex.values[0] - simplex.values[-1] > simplex.tolerance) & is_resolved)
