"""The local solvers, on functions whose maxima are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.diagnosis.classify import classify_result
from statnotes.numerics.iteration import StopReason
from statnotes.numerics.optimize.barrier import maximize_in_level_set
from statnotes.numerics.optimize.bfgs import maximize_bfgs
from statnotes.numerics.optimize.newton import maximize_newton
from statnotes.numerics.optimize.simplex import maximize_simplex
from statnotes.numerics.optimize.verification import verify_maximum

from .objectives import make_objective


def evaluate_rosenbrock(x, y):
    return -((1 - x) ** 2) - 100 * (y - x**2) ** 2


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_newton_maximizes_the_rosenbrock_function_in_any_units(unit):
    objective = make_objective(lambda x, y: evaluate_rosenbrock(x, y / unit), sn.real, sn.real)
    batch_indices = np.zeros(2, int)
    iterate = maximize_newton(objective, np.array([[-1.2, 3], [unit, -unit]]), batch_indices)
    iterate, is_regular, _ = verify_maximum(objective, iterate, batch_indices)
    assert is_regular.all()
    assert_allclose(iterate.x / [[1], [unit]], 1, rtol=1e-6)
    root = iterate.basis[..., 0] / [[1], [unit]]
    assert_allclose(root @ root.T, np.linalg.inv([[802, -400], [-400, 200]]), rtol=2e-3)


def test_newton_leaves_a_saddle_point():
    objective = make_objective(lambda x, y: -(x**2) - (y**2 - 1) ** 2, sn.real, sn.real)
    iterate = maximize_newton(objective, np.zeros((2, 1)), FIRST_PROBLEM)
    assert_allclose(np.abs(iterate.x[:, 0]), [0, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("f", "max_iterations", "expected"),
    [
        (evaluate_rosenbrock, 100, StopReason.CONVERGED),
        (evaluate_rosenbrock, 3, StopReason.ITERATION_LIMIT),
        (lambda x, y: np.where(x <= -1, x - y**2, -np.inf), 100, StopReason.STALLED),
        (lambda x, y: np.log(x) - y**2, 100, StopReason.INVALID_START),
    ],
)
def test_newton_reports_why_it_stopped(f, max_iterations, expected):
    objective = make_objective(f, sn.real, sn.real)
    iterate = maximize_newton(
        objective, np.array([[-1.2], [1]]), FIRST_PROBLEM, max_iterations=max_iterations
    )
    assert iterate.stop_reason == [expected]


@pytest.mark.parametrize(
    "f", [lambda x: -np.abs(x), lambda x: -np.exp(-x), lambda x: -(x**4), lambda x: 0 * x]
)
def test_verification_rejects_an_irregular_maximum(f):
    objective = make_objective(f, sn.real)
    iterate = maximize_newton(objective, np.ones((1, 1)), FIRST_PROBLEM)
    assert not verify_maximum(objective, iterate, FIRST_PROBLEM).is_regular.any()


def test_the_simplex_method_reaches_a_kink():
    objective = make_objective(lambda x, y: -np.abs(x - 1) - 3 * np.abs(x + y), sn.real, sn.real)
    iterate = maximize_newton(objective, np.full((2, 1), 5.0), FIRST_PROBLEM)
    assert_allclose(maximize_simplex(objective, iterate, FIRST_PROBLEM).x[:, 0], [1, -1], atol=1e-9)


def test_bfgs_solves_a_quadratic_from_gradients_alone():
    A = np.array([[4.0, 1], [1, 2]])
    x, _ = maximize_bfgs(
        lambda x: [1, 2] - A @ x, np.array([5.0, -5]), np.eye(2), max_step=10, tolerance=1e-20
    )
    assert_allclose(x, [0, 1], atol=1e-8)


def test_the_barrier_method_follows_the_edge_of_the_support():
    objective = make_objective(lambda x, y: np.where(y < 0.6, -(x**2) - y**2, -np.inf), sn.real, sn.real)
    x = maximize_in_level_set(
        objective, lambda u, _: u[:1] + 2 * u[1:], np.ones(1), np.zeros((2, 1)), FIRST_PROBLEM, -np.ones(1)
    )
    assert_allclose(x[:, 0], [0.8, 0.6], atol=1e-4)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, y: -((x - 2) ** 2) - np.log(y) ** 2,
        lambda x, y: -(x**2) - y,
        lambda x, y: -((x * y - 1) ** 2),
        lambda x, y: -np.abs(x) - np.log(y) ** 2,
    ],
)
@pytest.mark.parametrize("solver", [verify_maximum, maximize_simplex, classify_result])
def test_no_solver_modifies_its_arguments(f, solver):
    objective = make_objective(f, sn.real, sn.positive)
    start = np.full((2, 1), 0.5)
    start.flags.writeable = False
    iterate = maximize_newton(objective, start, FIRST_PROBLEM)
    fields = dict(vars(iterate))
    for array in fields.values():
        array.flags.writeable = False
    solver(objective, iterate, FIRST_PROBLEM)
    assert all(vars(iterate)[name] is array for name, array in fields.items())
