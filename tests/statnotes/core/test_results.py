"""The results that fits share, for one sample and for a batch."""

import numpy as np
import pytest

import statnotes as sn


@pytest.mark.parametrize("is_batch", [False, True])
def test_fit_and_its_results_agree_on_is_batch(is_batch):
    samples = np.array([[1, 2, 3], [2, 4, 7]])
    family = sn.families.exponential
    fit = family.fit_many(samples) if is_batch else family.fit(samples[0])
    results = [fit, fit.interval("rate"), fit.intervals(), fit.test({"rate": 1}), fit.delta("rate")]
    assert [result._is_batch for result in results] == [is_batch] * len(results)


def test_interval_pieces_omit_padding():
    limits = np.array([[[0, 1], [2, 3]], [[4, 5], [np.nan, np.nan]]])
    interval = sn.Interval(limits, "theta", 0.95, "profile", np.array(["ok", "ok"]))
    assert interval.pieces == [[(0, 1), (2, 3)], [(4, 5)]]
    assert interval.high.tolist() == [3, 5]
    assert interval.contains([1.5, 4.5]).tolist() == [False, True]
