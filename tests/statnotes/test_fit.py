"""A fit as an object: access by name, immutability, display, warnings and the delta method."""

import dataclasses
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import optimize, stats

import statnotes as sn
from tests.statnotes.likelihood.assertions import assert_status, get_limits
from tests.statnotes.likelihood.models import MEAN_MODEL, NORMAL_MODEL, SAMPLE, Z_95


def test_fit_supports_mapping_access_pickling_and_method_aliases():
    X = pd.DataFrame({"one": np.ones(8), "log dose": np.log(SAMPLE)})
    fit = sn.Model(lambda y, X, b: MEAN_MODEL.logpdf(y, X @ b), {"b": sn.vector(2)}).fit(SAMPLE, X)
    expected = optimize.lsq_linear(X.to_numpy(), SAMPLE).x
    assert isinstance(fit, sn.Fit)
    assert dict(fit) == pytest.approx({"one": expected[0], "log dose": expected[1]})
    assert fit["b[1]"] == fit["log dose"] == fit.to_pandas().estimate["log dose"]
    interval = pickle.loads(pickle.dumps(fit)).interval("log dose", method="lr")
    assert_allclose(tuple(interval), expected[1] + Z_95 * fit.se[1] * np.array([-1, 1]), rtol=1e-6)
    assert fit.intervals(method=interval.method)["log dose"].pieces == interval.pieces
    for method in ("Wald", "profile", fit.test({"one": 0}).method):
        assert_allclose(fit.test({"one": 0}, method).statistic, (expected[0] / fit.se[0]) ** 2, rtol=1e-6)


def test_pickled_wald_region_has_same_extent():
    region = sn.families.normal.fit(SAMPLE).region("mean", "sd", method="wald")
    assert repr(pickle.loads(pickle.dumps(region))) == repr(region)


def test_fit_is_immutable_and_copies_its_data():
    x = SAMPLE.copy()
    fit = NORMAL_MODEL.fit(x)
    before = get_limits(fit.interval("mean"))
    x += 100
    assert get_limits(fit.interval("mean")) == before
    with pytest.raises(ValueError, match="read-only"):
        fit.estimate[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.loglik = 0


def test_html_escapes_parameter_names():
    fit = sn.Model(lambda x, **theta: -((x - theta["<b>"]) ** 2), {"<b>": sn.real}).fit(SAMPLE)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "<b>" not in fit.interval("<b>")._repr_html_()


def test_changed_log_density_raises():
    fits = [sn.Model(lambda x, m: stats.t.logpdf(x, df, m), {"m": sn.real}).fit(SAMPLE) for df in (3, 10)]  # noqa: B023
    for method_name in ("robust", "jackknife", "intervals"):
        with pytest.raises(ValueError, match="has changed"):
            getattr(fits[0], method_name)()
    assert fits[1].interval("m").status == "ok"


def test_intervals_merges_its_warnings():
    with warnings.catch_warnings(action="ignore"):
        fit = sn.families.negative_binomial.fit([2, 3, 3, 4, 2, 3, 4, 3, 2, 4])
    with pytest.warns(sn.InferenceWarning) as caught:
        assert fit.intervals().low[1] == 0
    assert len(caught) == 1


def test_slow_fit_shows_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr("statnotes.core.progress.DELAY_SECONDS", 0)
    MEAN_MODEL.fit(SAMPLE)
    assert "evaluations" in capsys.readouterr().err


def test_batch_delta_supports_target_that_reduces_over_parameters():
    y = default_rng(0).normal(size=(50, 6)) + [0, 0, 0, 5, 5, 5]
    model = sn.Model(
        lambda y, arm, a, b: MEAN_MODEL.logpdf(y, np.where(arm, b, a)), {"a": sn.real, "b": sn.real}
    )
    fits = model.fit_many(y, [[0, 0, 0, 1, 1, 1]])
    assert_allclose(fits.delta(lambda a, b: np.max([a, b])).estimate, y[:, 3:].mean(axis=1))


@pytest.mark.parametrize(
    "g",
    [
        lambda mean: stats.poisson.ppf(0.9, mean),
        lambda mean: mean + np.floor(mean),
        lambda mean: abs(mean - 4.4),
    ],
)
def test_delta_method_rejects_target_not_smooth_within_standard_error(g):
    fit = sn.families.poisson.fit([3, 4, 6, 5, 2, 7])
    assert np.isnan(assert_status("not_regular", fit.delta, g).se)
    assert np.isnan(assert_status("not_regular", fit.interval, g, method="wald").low)


def test_local_maximum_of_restricted_fit_has_multipliers():
    model = sn.Model(
        lambda x, m, c: -np.log1p((x - m) ** 2) - (c - m) ** 2 / 100, {"m": sn.real, "c": sn.real}
    )
    with pytest.warns(sn.InferenceWarning):
        restricted = model.fit([-3, 3]).restrict({"c": 0})
    local = restricted.local()
    assert local.multipliers == pytest.approx([4 * local["m"] / 100])  # the score for c
