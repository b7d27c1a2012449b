"""Regression with standard errors, on simulated data."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats
lazy import statsmodels.api as sm

import statnotes as sn

from .harness import PeerRun, Workload, register_benchmark
from .models import concatenate_estimate_and_se, draw_design


class GlmCase(NamedTuple):
    family: sn.Model
    user_model: sn.Model  # the same model, from a user's log-density
    draw_response: Callable
    peer_model_name: str  # in statsmodels.api
    peer_family_name: str  # in statsmodels.api.families


CASES = {
    "logistic": GlmCase(
        family=sn.families.bernoulli,
        user_model=sn.Model(lambda y, p: y * np.log(p) + (1 - y) * np.log(1 - p), {"p": sn.unit}),
        draw_response=lambda rng, eta: rng.binomial(1, special.expit(eta)),
        peer_model_name="Logit",
        peer_family_name="Binomial",
    ),
    "Poisson": GlmCase(
        family=sn.families.poisson,
        user_model=sn.Model(
            lambda y, mean: y * np.log(mean) - mean - special.gammaln(y + 1), {"mean": sn.positive}
        ),
        draw_response=lambda rng, eta: rng.poisson(np.exp(eta + 0.5)),
        peer_model_name="Poisson",
        peer_family_name="Poisson",
    ),
}


def draw_sample(case, n, p, rng):
    X = draw_design(rng, n, p)
    eta = X @ rng.normal(0, 0.8 / np.sqrt(p), p)
    return case.draw_response(rng, eta).astype(float), X


def build_workload(model, arguments, run_peer):
    return Workload(
        lambda: concatenate_estimate_and_se(model.regress(*arguments)),
        lambda: PeerRun(run_peer, rtol=1e-3, atol=1e-4),
    )


def prepare_discrete_model(case, n, p, rng):
    y, X = draw_sample(case, n, p, rng)

    def run_peer():
        fit = getattr(sm, case.peer_model_name)(y, X, check_rank=False).fit(disp=0, tol=1e-6)
        return np.r_[fit.params, fit.bse]

    return build_workload(case.family, (y, X), run_peer)


def prepare_formula(case, n, p, rng):
    y, X = draw_sample(case, n, p, rng)
    covariates = pd.DataFrame(X[:, 1:]).add_prefix("x")
    formula = "y ~ " + " + ".join(covariates)
    table = covariates.assign(y=y)

    def run_peer():
        model = getattr(sm, case.peer_model_name).from_formula(formula, table, check_rank=False)
        fit = model.fit(disp=0, tol=1e-6)
        return np.r_[fit.params, fit.bse]

    return build_workload(case.family, (formula, table), run_peer)


def prepare_glm(case, n, p, rng):
    y, X = draw_sample(case, n, p, rng)

    def run_peer():
        fit = sm.GLM(y, X, getattr(sm.families, case.peer_family_name)()).fit()
        return np.r_[fit.params, fit.bse]

    return build_workload(case.family, (y, X), run_peer)


def prepare_user_density(case, n, p, rng):
    y, X = draw_sample(case, n, p, rng)
    return build_workload(
        case.user_model, (y, X), lambda: concatenate_estimate_and_se(case.family.regress(y, X))
    )


for case_name, case in CASES.items():
    for n, p in [(5000, 30), (100_000, 20)]:
        name = f"{case_name} regression, {n:,} x {p}"
        register = register_benchmark(name, f"statsmodels {case.peer_model_name}", target_ratio=2)
        register(partial(prepare_discrete_model, case, n, p))
        register = register_benchmark(f"{name}, from a formula", "statsmodels, from a formula")
        register(partial(prepare_formula, case, n, p))

    register = register_benchmark(f"{case_name} regression, 1,000 x 10", "statsmodels GLM", target_ratio=1)
    register(partial(prepare_glm, case, 1000, 10))

    for n, p in [(1000, 10), (100_000, 20)]:
        name = f"{case_name} regression on a user's density, {n:,} x {p}"
        register = register_benchmark(name, "our family", target_ratio=0.5)
        register(partial(prepare_user_density, case, n, p))


@register_benchmark("Prediction limits for 2,000 counts", "SciPy, ignoring the estimate's error")
def prepare_count_limits(rng):
    y, X = draw_sample(CASES["Poisson"], 2000, 2, rng)
    fit = sn.families.poisson.regress(y, X)
    means = fit.predict().estimate
    return Workload(
        lambda: fit.predict(observation=True).high,
        lambda: PeerRun(lambda: stats.poisson.ppf(0.975, means), atol=1),
    )
