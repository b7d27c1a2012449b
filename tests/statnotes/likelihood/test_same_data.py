"""`compare` accepts fits that differ in their covariates, and refuses those that differ in a response."""

import numpy as np
import pytest
from scipy import special

import statnotes as sn

RNG = np.random.default_rng(0)
X, Z, Y = RNG.normal(size=(3, 40))
TIME = RNG.exponential(size=40)
COUNT = RNG.poisson(3, 40)
EVENT = RNG.random(40) < 0.6
LINE = {"a": sn.real, "b": sn.real}
CENSORED = sn.Model(lambda t, event, rate: event * np.log(rate) - rate * t, {"rate": sn.positive})
NORMAL = sn.Model(lambda x, y, a, b: -((y - a - b * x) ** 2) / 2, LINE)


@pytest.mark.parametrize(
    ("logpdf", "y"),
    [
        (lambda y, x, a, b: -((y - a - b * x) ** 2) / 2, 1000 + Y),
        (lambda y, x, a, b: a + b * x - np.exp(a + b * x) * y, TIME),
        (lambda y, x, a, b: y * (a + b * x) - np.exp(a + b * x), COUNT),
        (lambda y, x, a, b: special.log_expit((2 * y - 1) * (a + b * x)), EVENT),
    ],
)
def test_other_covariates_are_accepted(logpdf, y):
    model = sn.Model(logpdf, LINE)
    assert np.isfinite(sn.compare(model.fit(y, X), model.fit(y, Z > 0)).aic).all()


def test_added_covariate_is_accepted():
    assert np.isfinite(sn.compare(sn.families.normal.fit(Y[::-1]), NORMAL.fit(X, Y)).aic).all()


@pytest.mark.parametrize(
    "make_fits",
    [
        lambda: (CENSORED.fit(TIME, EVENT), CENSORED.fit(TIME, ~EVENT)),
        lambda: (CENSORED.fit(TIME, EVENT), CENSORED.fit(TIME, EVENT[::-1])),
        lambda: (CENSORED.fit(TIME, EVENT), sn.families.exponential.fit(TIME)),
        lambda: (CENSORED.regress((TIME, EVENT), X), CENSORED.regress((TIME, ~EVENT), X)),
        lambda: (NORMAL.fit(X, TIME), NORMAL.fit(X, np.log(TIME))),
        lambda: (NORMAL.fit(X, Y), sn.families.normal.fit(X)),
    ],
)
def test_other_responses_are_refused(make_fits):
    with pytest.raises(ValueError, match="different data"):
        sn.compare(*make_fits())
