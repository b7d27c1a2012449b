"""Data for linear models against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx
from scipy import stats

from statnotes import datasets


def test_designs_match_their_factors():
    looms = datasets.warpbreaks
    rats = datasets.genotype
    assert np.array_equal(looms.design.T, [np.ones(54), looms.wool, looms.tension == 1, looms.tension == 2])
    levels = np.arange(4)
    assert (rats.design[:, 1:] == np.c_[rats.litter[:, None] == levels, rats.mother[:, None] == levels]).all()
    assert np.linalg.matrix_rank(rats.design) == 7


def test_cars_match_regression_of_r():
    # R 4, lm(dist ~ speed, cars).
    assert np.polyfit(datasets.cars.speed, datasets.cars.distance, 1) == approx([3.9324, -17.5791], abs=5e-5)


def test_huron_matches_autoregression_of_r():
    # R 4, arima(LakeHuron, order = c(2, 0, 0)): the log-likelihood at the printed estimates.
    a, b = 1.0436, -0.2495
    mean = 579.0473
    sigma2 = 0.4788
    rho = [1, a / (1 - b)]
    for _ in range(96):
        rho.append(a * rho[-1] + b * rho[-2])
    lag = abs(datasets.huron.year[:, None] - datasets.huron.year).astype(int)
    cov = sigma2 / (1 - a * rho[1] - b * rho[2]) * np.array(rho)[lag]
    assert stats.multivariate_normal.logpdf(datasets.huron.level - mean, cov=cov) == approx(-103.63, abs=5e-3)


def test_faithful_matches_log_likelihood_of_mixtools():
    # R's mixtools::normalmixEM(faithful$waiting, lambda = .5, mu = c(55, 80), sigma = 5).
    waits = datasets.faithful.waiting
    density = stats.norm.pdf(waits[:, None], [54.61364, 80.09031], 5.86909) @ [0.36085, 0.63915]
    assert np.log(density).sum() == approx(-1034.002, abs=5e-4)


def test_faithful_matches_regression_of_r():
    # R's lm(eruptions ~ waiting, faithful).
    geyser = datasets.faithful
    assert np.polyfit(geyser.waiting, geyser.eruptions, 1) == approx([0.075628, -1.874016], abs=1e-6)


def test_chickwts_match_sums_of_squares_of_r():
    # R's aov(weight ~ feed, chickwts).
    chicks = datasets.chickwts
    groups = [chicks.weight[chicks.feed == feed] for feed in np.unique(chicks.feed)]
    within = sum(len(group) * group.var() for group in groups)
    assert (71 * chicks.weight.var() - within, within) == approx((231129, 195556), abs=0.5)
