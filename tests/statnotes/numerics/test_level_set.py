"""Level sets of functions with a second maximum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statnotes as sn
from statnotes.evaluation.targets import select_parameters
from statnotes.numerics.level_set.limits import find_likelihood_level_set
from statnotes.numerics.search.restriction import make_profile

from .objectives import find_optimum


@np.errstate(all="ignore")
def test_a_second_maximum_of_the_other_coordinate_widens_the_level_set():
    def evaluate_peaks(x, y):  # The lower peak, at (2.5, 6), is too narrow for the search to meet.
        return np.logaddexp(-(x**2 + y**2) / 2, -1 - 2 * (x - 2.5) ** 2 - (y - 6) ** 2 / 2 - 1e3 * (x < 1.5))

    optimum = find_optimum(evaluate_peaks, sn.real, sn.real)
    optimum.best.other_values[:] = -np.inf
    target = select_parameters(optimum.objective.space, ["x0"])

    def compute_root(point, t, batch_indices, side):
        return np.sqrt(2 * np.maximum(optimum.best.value[batch_indices] - point.value, 0))

    limits = find_likelihood_level_set(
        optimum, target, make_profile(optimum, target), compute_root, 2, np.ones(1, bool), lambda *_: False
    ).limits
    assert_allclose([np.nanmin(limits), np.nanmax(limits)], [-2, 2.5 + np.sqrt(0.5)], atol=1e-4)


def test_a_profile_that_exceeds_the_maximum_gives_no_interval():
    def logpdf(x, m):  # A peak too narrow for the search lies where the interval ends.
        return -((x - m) ** 2) / 2 + 5 * np.exp(-(((m - 0.3 - 1.96) / 0.004) ** 2))

    fit = sn.Model(logpdf, {"m": sn.real}).fit([0.3])
    with pytest.warns(sn.InferenceWarning, match="rises above"):
        assert np.isnan(fit.interval("m").high)
