"""Assertions and accessors that the likelihood tests share."""

import pytest

import statnotes as sn


def assert_status(status, call, *args, **options):
    """Assert that a call warns once of `status`, and that its result displays it. Return the result."""
    with pytest.warns(sn.InferenceWarning, match=status) as caught:
        result = call(*args, **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert "chapter" in str(caught[0].message)
    assert result.status == status
    assert status in repr(result)
    assert status in result._repr_html_()
    return result


def get_limits(interval):
    return [interval.low, interval.high]
