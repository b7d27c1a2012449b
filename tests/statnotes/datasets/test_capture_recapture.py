"""Capture-recapture counts against published figures, which reveal a mistyped value."""

import pytest

from statnotes import datasets


@pytest.mark.parametrize(
    ("name", "total", "list_sizes"),
    [
        ("hepatitis", 271, [135, 122, 126]),
        ("casale", 2069, [1754, 452, 1135, 173]),
        ("gaza", 29271, [22347, 7581, 3190]),
    ],
)
def test_history_counts_sum_to_list_sizes(name, total, list_sizes):
    counts = getattr(datasets, name)
    assert isinstance(counts, dict) and sum(counts.values()) == total
    sums = [sum(n for history, n in counts.items() if history[k] == "1") for k in range(len(list_sizes))]
    assert sums == list_sizes
