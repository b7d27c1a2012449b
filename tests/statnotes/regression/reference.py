"""A simulated table, and reference fits by iteratively reweighted least squares (Fisher scoring)."""

import numpy as np
import pandas as pd
from scipy import special

import statnotes as sn

ROW_COUNT = 80
DIFFERENCE_STEP = 1e-5
USER_BERNOULLI = sn.Model(lambda y, p: y * np.log(p) + (1 - y) * np.log(1 - p), {"p": sn.unit})


def simulate_table():
    rng = np.random.default_rng(0)
    covariates = {"x": rng.normal(size=ROW_COUNT), "g": rng.choice(list("abc"), ROW_COUNT)}
    table = pd.DataFrame(covariates, index=rng.permutation(ROW_COUNT) + 5)
    table["y"] = 1 + table.x + rng.normal(size=ROW_COUNT)  # normal
    table["c"] = rng.poisson(np.exp(1 + table.x / 2))  # counts
    table["b"] = rng.random(ROW_COUNT) < special.expit(table.x)  # binary
    table["t"] = rng.gamma(3, np.exp(table.x / 2))  # times
    table["w"] = rng.integers(0, 4, ROW_COUNT)  # weights
    table["m"] = rng.integers(1, 20, ROW_COUNT)  # exposures, or cluster labels
    return table


TABLE = simulate_table()
X = np.c_[np.ones(ROW_COUNT), TABLE.x, TABLE.g == "b", TABLE.g == "c"]  # the design of "~ x + g"


def fit_by_irls(y, X, inverse_link, variance, beta, offset=0):
    """Return the estimate and the expected information, starting from `beta`."""
    y = np.asarray(y, float)
    for _ in range(60):
        eta = X @ beta + offset
        mu = inverse_link(eta)
        difference = inverse_link(eta + DIFFERENCE_STEP) - inverse_link(eta - DIFFERENCE_STEP)
        derivative = difference / (2 * DIFFERENCE_STEP)
        information = X.T * (derivative**2 / variance(mu)) @ X
        score = X.T @ ((y - mu) * derivative / variance(mu))
        beta = beta + np.linalg.solve(information, score)
    return beta, information


def fit_poisson_by_irls(y, X, offset=0):
    start = np.linalg.lstsq(X, np.log(np.add(y, 0.5)) - offset)[0]
    return fit_by_irls(y, X, np.exp, lambda mu: mu, start, offset)


def fit_logistic_by_irls(y, X):
    return fit_by_irls(y, X, special.expit, lambda p: p * (1 - p), np.zeros(X.shape[1]))


def compute_se(information):
    return np.sqrt(np.diag(np.linalg.inv(information)))
