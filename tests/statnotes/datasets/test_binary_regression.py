"""Binary regression data against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx
from scipy import special

import statnotes as sn
from statnotes import datasets


def fit_logistic(x, successes, trials):
    X = np.column_stack([np.ones_like(x), x])
    beta = np.zeros(2)
    for _ in range(20):
        p = special.expit(X @ beta)
        beta += np.linalg.solve(X.T * (trials * p * (1 - p)) @ X, X.T @ (successes - trials * p))
    return beta


def test_beetles_and_challenger_match_published_logistic_fits():
    # Dobson, An Introduction to Generalized Linear Models; Agresti, Categorical Data Analysis.
    beetles = datasets.beetles
    flights = datasets.challenger
    assert fit_logistic(beetles.log_dose, beetles.killed, beetles.exposed) == approx(
        [-60.72, 34.27], abs=5e-3
    )
    assert fit_logistic(flights.temperature, flights.damaged, 1) == approx([15.043, -0.232], abs=5e-4)


def test_infert_matches_conditional_likelihood_of_r():
    # R, survival::clogit(case ~ spontaneous + induced + strata(stratum), infert), at its estimates.
    infert = datasets.infert
    predictor = 1.98587552 * infert.spontaneous + 1.40901163 * infert.induced
    totals = np.bincount(infert.stratum.astype(int) - 1, np.exp(predictor))
    assert (len(infert), infert.case.sum()) == (248, 83)
    assert predictor @ infert.case - np.log(totals).sum() == approx(-64.202237, abs=1e-6)


def test_nodal_matches_published_fit():
    # R's glm(r ~ aged + stage + grade + xray + acid, binomial, boot::nodal).
    nodal = datasets.nodal
    design = np.column_stack([np.ones(53), nodal.aged, nodal.stage, nodal.grade, nodal.xray, nodal.acid])
    model = sn.Model(lambda y, A, beta: y * (A @ beta) - np.logaddexp(0, A @ beta), {"beta": sn.vector(6)})
    assert nodal.spread.sum() == 20
    assert model.fit(nodal.spread, design).estimate == approx(
        [-3.08, -0.29, 1.37, 0.87, 1.80, 1.68], abs=0.005
    )
