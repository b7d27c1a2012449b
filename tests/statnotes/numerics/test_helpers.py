"""Derivatives, limits and stacked linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.continuity import find_limit
from statnotes.numerics.derivatives import compute_derivatives, is_smooth
from statnotes.numerics.matrices import inverse, solve

from .objectives import make_objective


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    with np.errstate(all="ignore"):
        yield


def test_derivatives_are_on_the_declared_scale():
    objective = make_objective(lambda x, y: np.sin(x) * y**3, sn.real, sn.positive)
    steps, gradient, curvature = compute_derivatives(objective, np.array([[1], [np.log(2)]]), FIRST_PROBLEM)
    inverse_steps = np.linalg.inv(steps[..., 0] * [[1], [2]])
    sin, cos = np.sin(1), np.cos(1)
    assert_allclose(gradient[:, 0] @ inverse_steps, [8 * cos, 12 * sin], rtol=1e-8)
    hessian = -inverse_steps.T @ curvature[..., 0] @ inverse_steps
    assert_allclose(hessian, [[-8 * sin, 12 * cos], [12 * cos, 12 * sin]], rtol=1e-6)


@pytest.mark.parametrize(
    ("g", "expected"),
    [
        (np.square, True),
        (lambda x: np.exp(6 * x), True),
        (lambda x: 1 / (x - 0.31), True),
        (np.sign, False),
        (lambda x: np.abs(x - 0.31), False),
        (lambda x: x + (x > 0.77) / 20, False),
    ],
)
def test_kinks_and_jumps_are_distinguished_from_curvature_and_poles(g, expected):
    assert is_smooth(g, np.zeros((1, 1)), np.ones((1, 1, 1))).item() == expected


@pytest.mark.parametrize(
    ("f", "one_sided", "expected"),
    [
        (lambda x: np.sin(x) / x, False, 1),
        (lambda x: (1 + x) ** (1 / x), True, np.e),
        (np.abs, False, None),
        (np.cos, False, None),
        (np.log, True, None),
    ],
)
def test_a_limit_is_found_only_where_the_value_misses_it(f, one_sided, expected):
    limit = find_limit(lambda x: f(x[0]), np.zeros(1), np.ones(1), one_sided, 1)
    assert limit is None if expected is None else f(limit.moves[0]) @ limit.weights == pytest.approx(expected)


def test_a_singular_matrix_affects_only_its_own_problem():
    stack = np.array([[[2e-20, 0], [0, 4e20]], [[1, 1], [1, 1]], [[1, 2], [2, 1]]])
    assert_allclose(inverse(stack)[0], [[5e19, 0], [0, 2.5e-21]])
    assert np.isnan(inverse(stack)[1:]).all()
    assert np.isnan(solve(stack, np.eye(2))[1]).all()
    assert_allclose(solve(stack, np.eye(2))[2] @ stack[2], np.eye(2), atol=1e-15)
