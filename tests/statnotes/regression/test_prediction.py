"""Predictions and their limits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from statnotes import families

from .reference import TABLE, X, fit_logistic_by_irls


def test_prediction_has_wald_limits_on_the_link_scale():
    fit = families.bernoulli.regress("b ~ x + g", TABLE)
    beta, information = fit_logistic_by_irls(TABLE.b, X)
    half_width = 1.644854 * np.sqrt((X @ np.linalg.inv(information) * X).sum(axis=1))
    table = fit.predict(TABLE, level=0.9).to_pandas()
    assert table.index.equals(TABLE.index)
    assert_allclose(
        table.T, special.expit([X @ beta, X @ beta - half_width, X @ beta + half_width]), rtol=1e-5
    )
    with pytest.raises(ValueError, match="g has a new level.*'z'"):
        fit.predict({"x": [0, 0], "g": ["a", "z"]})


def test_limits_for_a_new_observation_match_exact_predictive_quantiles():
    Z = X[:12]
    y = TABLE.y[:12]
    rss = np.linalg.lstsq(Z, y)[1]
    leverage = np.diag(Z @ np.linalg.pinv(Z))
    limits = families.normal.regress(y, Z).predict(observation=True)
    assert_allclose(
        (limits.high - limits.low) / 2, stats.t.ppf(0.975, 8) * np.sqrt(rss / 8 * (1 + leverage)), 0.02
    )
    counts = families.poisson.regress("y ~ 1", {"y": [30, 41, 37]}).predict({"y": [0]}, observation=True)
    assert [counts.low[0], counts.high[0]] == stats.nbinom.ppf([0.025, 0.975], 108, 3 / 4).tolist()
