"""The robust covariance of a fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status
from tests.statnotes.likelihood.models import MEAN_MODEL, SAMPLE


def test_cluster_sandwich_sums_scores_within_clusters():
    labels = ["b", "a", "b", "c", "a", "c", "c", "é"]
    sums = pd.Series(SAMPLE - SAMPLE.mean()).groupby(labels).sum()
    assert_allclose(MEAN_MODEL.fit(SAMPLE).robust(cluster=labels).se, np.linalg.norm(sums) / 8)
    with pytest.raises(ValueError, match="missing label at position 1"):
        MEAN_MODEL.fit(SAMPLE).robust(cluster=["a", None, *labels[2:]])


def test_cluster_labels_with_different_index_raise():
    table = pd.DataFrame({"y": SAMPLE, "x": np.arange(8), "group": np.arange(8) // 2}, index=list("abcdefgh"))
    regression = sn.families.normal.regress("y ~ x", table)
    equations = sn.Equations(lambda y, m: y - m, {"m": sn.real}).fit(table.y)
    fits = regression, MEAN_MODEL.fit(table.y), equations, sn.least_squares(table[["x"]], table.y)
    for method in [*(fit.robust for fit in fits), regression.bootstrap]:
        with pytest.raises(ValueError, match="different pandas indexes"):
            method(cluster=table.group.iloc[[0, 2, 4, 6, 1, 3, 5, 7]])
    assert all(fit.robust(cluster=table.group).status == "ok" for fit in fits[1:])


def test_singular_sandwich_gives_nan_standard_errors():
    assert np.isnan(assert_status("not_regular", sn.families.poisson.fit([3, 3, 3]).robust).se).all()
