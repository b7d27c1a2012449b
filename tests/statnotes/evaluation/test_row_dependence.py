"""The classification of row dependence, for functions whose dependence is known by construction."""

import numpy as np
import pytest

from statnotes.evaluation.row_dependence import DependenceKind, RowDependence

N = 60
X, TIME = np.random.default_rng(0).exponential(size=(2, N))
PAIR = np.arange(N) // 2
ONE_PAIR = np.r_[0, np.arange(N - 1)]
YEAR = 2000 + np.arange(N) % 3
IS_RARE = np.arange(N) % 20 == 7


def measure_dependence(function, *columns):
    return RowDependence(lambda rows: function(*(column[rows] for column in columns)), N)


def compute_group_shares(x, group):
    return x / np.bincount(group, x)[group]


@pytest.mark.parametrize(
    ("kind", "function", "columns"),
    [
        ("ROW_WISE", np.log, [X]),
        ("ROW_WISE", lambda x: (x + 1e6 * x.mean()) - 1e6 * x.mean(), [X]),  # only through rounding
        ("ROW_WISE", lambda x: np.c_[x, np.log(x - 1)], [X]),
        ("POSITION", lambda x: x * TIME, [X]),
        ("POSITION", lambda x: x / len(x), [X]),
        ("POSITION", lambda year: year - year.min(), [YEAR]),
        ("EARLIER_ROWS", lambda x: x - np.r_[0, x[:-1]], [X]),
        ("EARLIER_ROWS", lambda x: x - np.r_[x[1:], 0], [X]),
        ("EARLIER_ROWS", lambda x: np.convolve(x, 0.9 ** np.arange(N))[: len(x)], [X]),
        ("EARLIER_ROWS", lambda x: x - np.roll(x, 1), [X]),
        ("EARLIER_ROWS", lambda x: np.convolve(np.r_[x.var(), x], 0.6 ** np.arange(N))[: len(x)], [X]),
        ("COUPLED", lambda x: x - x.mean() - np.r_[0, x[:-1]], [X]),
        ("WITHIN_GROUPS", compute_group_shares, [X, PAIR]),
        ("WITHIN_GROUPS", lambda x: x.reshape(-1, 3).sum(axis=1).repeat(3), [X]),
        ("COUPLED", lambda x: x - x.mean(), [X]),
        ("COUPLED", lambda x: x - x.mean(), [IS_RARE]),
        ("COUPLED", lambda x: x / x.max(), [X]),
        ("COUPLED", lambda x, rare: np.where(rare, np.median(x), x), [X, IS_RARE]),
        ("COUPLED", lambda x, time: (time >= time[:, None]) @ x, [X, TIME]),
        ("COUPLED", np.cumsum, [X]),  # the risk sets of sorted data
    ],
)
def test_kind(kind, function, columns):
    assert measure_dependence(function, *columns).kind is DependenceKind[kind]


def test_dependence_of_a_single_pair_is_found():
    assert not measure_dependence(compute_group_shares, X, ONE_PAIR).is_row_wise


def test_clusters_must_contain_the_groups():
    dependence = measure_dependence(compute_group_shares, X, PAIR)
    assert dependence.is_within_clusters(PAIR)
    assert dependence.is_within_clusters(PAIR % 4)
    assert not dependence.is_within_clusters(np.roll(PAIR, 1))
