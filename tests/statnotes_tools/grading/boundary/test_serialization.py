"""JSON encoding of plain values."""

import datetime
import json
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from statnotes_tools.grading.boundary.serialization import decode_value, encode_value


def round_trip_value(value):
    def reject_object(*_):
        raise TypeError

    return decode_value(json.loads(json.dumps(encode_value(value, reject_object))), reject_object)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, -0.0, float("inf"), 3**99, "é", b"\0", 1j, Fraction(1, 3), Decimal("0.10"), range(3)],
        {(1, 2): {3}, "when": datetime.date(2027, 1, 4)},
        np.float32(1.5),
        np.arange(6, dtype=np.int8).reshape(2, 3).T,
        np.zeros((0, 2)),
        np.array(["a", "bc"]),
        np.array([[1, None]], dtype=object),
    ],
    ids=lambda value: type(value).__name__,
)
def test_plain_values_survive_a_round_trip(value):
    assert repr(round_trip_value(value)) == repr(value)


def test_tables_survive_a_round_trip():
    frame = pd.DataFrame({"x": [1.5, np.nan, 3], "g": pd.Categorical(list("aba")), "s": ["u", None, "w"]})
    frame = frame.assign(n=pd.array([1, None, 3], "Int64"), day=pd.date_range("2027-01-04", periods=3))
    for expected in (
        frame,
        frame.set_index(["g", "day"]),
        frame.groupby("g").agg({"x": ["sum", "size"]}),
        frame[[]],
    ):
        pd.testing.assert_frame_equal(round_trip_value(expected), expected, check_freq=False)
    pd.testing.assert_series_equal(round_trip_value(frame.x), frame.x)


def test_object_array_is_never_decoded_from_bytes():
    with pytest.raises(SystemExit):
        decode_value(["array", "O", [1], "AAAAAAAAAAA="], lambda *_: sys.exit())
