"""The bootstrap and the jackknife of a fit, on simulated data."""

import numpy as np
lazy import statsmodels.api as sm

import statnotes as sn

from .harness import PeerRun, Workload, register_benchmark
from .models import compute_logistic_regression_logpdf, draw_design, draw_logistic_response

REPLICATE_COUNT = 2000
PEER_REPLICATE_COUNT = 200
LOGIT_PEER_NAME = "statsmodels Logit in a loop, from the estimate"
POISSON_PEER_NAME = "statsmodels Poisson in a loop, from the estimate"


def draw_linear_predictor(rng, n, p):
    """Return X and eta."""
    X = draw_design(rng, n, p)
    return X, X @ np.full(p, 0.7 / np.sqrt(p))


def refit_with_peer(peer_class, y, X, start):
    return peer_class(y, X, check_rank=False).fit(start, disp=0, skip_hessian=True).params


def build_bootstrap_workload(family, peer_class_name, y, X):
    """The two sides draw different resamples, so they are compared by their standard errors."""
    fit = family.regress(y, X)

    def prepare_peer():
        peer_class = getattr(sm, peer_class_name)
        start = peer_class(y, X).fit(disp=0).params

        def run_peer():
            resamples = np.random.default_rng(1).integers(len(y), size=(PEER_REPLICATE_COUNT, len(y)))
            return np.std(
                [refit_with_peer(peer_class, y[rows], X[rows], start) for rows in resamples], axis=0
            )

        return PeerRun(run_peer, rtol=0.25, work_fraction=PEER_REPLICATE_COUNT / REPLICATE_COUNT)

    return Workload(lambda: fit.bootstrap(REPLICATE_COUNT, rng=1).se, prepare_peer)


@register_benchmark("2,000 bootstrap refits, logistic, 200 x 8", LOGIT_PEER_NAME, target_ratio=10)
def prepare_logistic_bootstrap(rng):
    X, eta = draw_linear_predictor(rng, 200, 8)
    return build_bootstrap_workload(sn.families.bernoulli, "Logit", draw_logistic_response(rng, eta), X)


@register_benchmark("2,000 bootstrap refits, Poisson, 200 x 8", POISSON_PEER_NAME, target_ratio=10)
def prepare_poisson_bootstrap(rng):
    X, eta = draw_linear_predictor(rng, 200, 8)
    return build_bootstrap_workload(sn.families.poisson, "Poisson", rng.poisson(np.exp(eta)), X)


@register_benchmark("jackknife of a logistic fit written with X @ beta, 1,000 x 20", LOGIT_PEER_NAME)
def prepare_logistic_jackknife(rng):
    X, eta = draw_linear_predictor(rng, 1000, 20)
    y = draw_logistic_response(rng, eta)
    fit = sn.Model(compute_logistic_regression_logpdf, {"beta": sn.vector(20)}).fit(y, X)

    def run_peer():
        return [
            refit_with_peer(sm.Logit, np.delete(y, row), np.delete(X, row, axis=0), fit.estimate)
            for row in range(100)
        ]

    return Workload(
        lambda: fit.jackknife().values, lambda: PeerRun(run_peer, rtol=0, atol=1e-8, work_fraction=0.1)
    )
