"""Functions of vector parameters, evaluated at many points through batched arrays where that is valid."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import statnotes as sn
from statnotes.core.domains import Parameters
from statnotes.evaluation.batched_array import BatchedArrayFunction

X = np.c_[np.ones(30), np.random.default_rng(30).normal(size=(30, 3))]


@pytest.mark.parametrize(
    ("g", "is_batched"),
    [
        (lambda b, s: X[:4] @ b + s, True),  # as many rows as coordinates
        (lambda b, s: b[[0, 0, 3]] * np.sum(b**2) - b.mean(), True),
        (lambda b, s: np.where(b > s, np.dot(b, X[:4]), np.cumsum(b)) + b @ b, True),
        (lambda b, s: np.concatenate([[0], np.diff(b)]) + special.gammaln(s**2), True),
        (lambda b, s: (b.reshape(2, 2) @ b[:2]) @ X[:2], True),
        (lambda b, s: b if s > 0 else -b, False),
        (lambda b, s: stats.norm.logpdf(b, s), False),
        (lambda b, s: np.sort(b), False),
    ],
)
def test_batched_values_equal_plain_calls(g, is_batched):
    space = Parameters({"b": sn.vector(4), "s": sn.real})
    theta = np.random.default_rng(0).normal(size=(5, 4))

    def call_plain(points):
        return np.array([g(**space.to_kwargs(point)) for point in points.T]).T

    function = BatchedArrayFunction(g, space, call_plain)
    assert function(theta) == approx(call_plain(theta))
    assert function.evaluator.is_batched == is_batched
