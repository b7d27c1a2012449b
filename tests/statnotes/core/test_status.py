"""Inference warnings: where they point, and how they are merged."""

import numpy as np
import pytest

import statnotes as sn
from statnotes.core.status import combine_statuses, merge_warnings, warn_inference


def fit_at_boundary():
    with pytest.warns(sn.InferenceWarning):
        return sn.families.binomial.fit(0, 20)


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda fit: sn.families.binomial.fit(0, 20), id="progress decorator"),
        pytest.param(lambda fit: fit.delta(fit.names[0]), id="errstate decorator"),
        pytest.param(lambda fit: fit.intervals(), id="context manager exit"),
    ],
)
def test_warning_is_attributed_to_calling_line(call):
    fit = fit_at_boundary()
    with pytest.warns(sn.InferenceWarning) as caught:
        call(fit)
    (warning,) = caught
    assert (warning.filename, warning.lineno) == (__file__, call.__code__.co_firstlineno)


def test_merged_warning_has_each_distinct_message_once():
    with pytest.warns(sn.InferenceWarning) as caught, merge_warnings():
        for message in ("First.", "Second.", "First."):
            warn_inference(message)
    assert [str(warning.message) for warning in caught] == ["First. Second."]


def test_statuses_combine_elementwise_by_precedence():
    first = np.array(["ok", "boundary", "not_converged"])
    second = np.array(["ok", "no_maximum", "ok"])
    assert combine_statuses([first, second]).tolist() == ["ok", "no_maximum", "not_converged"]
