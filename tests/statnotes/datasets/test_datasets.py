"""The interface of the data sets, and the size and mean of their columns."""

import pickle

import pytest

from statnotes import datasets

DATASET_NAMES = [row[0] for row in datasets.catalogue().rows]


@pytest.mark.parametrize(
    ("name", "column", "row_count", "mean", "digits"),
    [
        # R 4, summary() of each data set.
        ("precip", "inches", 70, 34.89, 2),
        ("darwin", "difference", 15, 20.93, 2),
        ("lung", "time", 228, 305.2, 1),
        ("warpbreaks", "breaks", 54, 28.15, 2),
        ("genotype", "weight", 61, 53.97, 2),
        ("city", "pop1920", 10, 64.0, 1),
        ("city", "pop1930", 10, 97.3, 1),
        ("chem", "copper", 24, 4.28, 2),
        ("aircondit", "hours", 12, 108.083, 3),
        ("cars", "speed", 50, 15.4, 2),
        ("cars", "distance", 50, 42.98, 2),
        ("newcomb", "time", 66, 26.21, 2),
        ("sleep", "drug1", 10, 0.75, 2),
        ("sleep", "drug2", 10, 2.33, 2),
        ("huron", "level", 98, 579.0041, 4),
    ],
)
def test_column_means_match_r(name, column, row_count, mean, digits):
    values = getattr(getattr(datasets, name), column)
    assert len(values) == row_count
    assert round(values.mean(), digits) == mean


@pytest.mark.parametrize("name", DATASET_NAMES)
def test_dataset_displays_source_and_is_picklable_and_read_only(name):
    dataset = getattr(datasets, name)
    assert dataset.description and dataset.terms
    assert dataset.source in " ".join(repr(dataset).split())
    assert "<table>" in dataset._repr_html_() and len(repr(dataset).splitlines()) < 25
    assert repr(pickle.loads(pickle.dumps(dataset))) == repr(dataset)
    for column in getattr(dataset, "columns", {}).values():
        assert column.dtype.kind in "fU" and not column.flags.writeable and len(column) == len(dataset)


def test_mutation_does_not_affect_later_access():
    datasets.hepatitis["111"] = 0
    assert datasets.hepatitis["111"] == 28


def test_unknown_name_error_lists_valid_names():
    with pytest.raises(AttributeError, match="precip, darwin"):
        _ = datasets.rain
    with pytest.raises(AttributeError, match="time, event"):
        _ = datasets.lung.status
