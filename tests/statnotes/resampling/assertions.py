"""Assertions that the resampling tests share."""

from contextlib import contextmanager

import pytest

import statnotes as sn


@contextmanager
def assert_warns_once(message):
    with pytest.warns(sn.InferenceWarning, match=message) as caught:
        yield
    assert len(caught) == 1
