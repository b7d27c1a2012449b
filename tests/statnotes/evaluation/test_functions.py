"""A function of the parameters is called on a whole batch only if that gives the values of plain calls."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn
from statnotes.core.domains import Parameters
from statnotes.evaluation.functions import ParameterFunction

SPACE = Parameters({"a": sn.real, "b": sn.real})
POINTS = np.array([[3.0, 1.0, 2.0], [0.5, 4.0, 1.5]])


@pytest.mark.parametrize(
    ("g", "is_batched"),
    [
        pytest.param(lambda a, b: a / b, True, id="ratio"),
        pytest.param(lambda a, b: [a * b, 1.0], True, id="list with a constant"),
        pytest.param(lambda a, b: math.log(a) + b, False, id="scalar function"),
        pytest.param(lambda a, b: np.max([a, b]), False, id="reduction over parameters"),
        pytest.param(lambda a, b: np.max(a) * b, False, id="reduction over points"),
    ],
)
def test_values_match_plain_calls(g, is_batched):
    function = ParameterFunction(g, SPACE, "g", POINTS[:, 0])
    expected = np.array([np.atleast_1d(g(a, b)) for a, b in POINTS.T]).T
    assert_allclose(function(POINTS), expected)
    assert function.evaluator.is_batched == is_batched


def test_nan_in_unused_coordinate_is_not_a_mismatch():
    function = ParameterFunction(lambda a, b: 2 * a, SPACE, "g", POINTS[:, 0])
    assert function(np.array([[1.0, 2.0], [np.nan, np.nan]])).tolist() == [[2, 4]]
    assert function.evaluator.is_batched
