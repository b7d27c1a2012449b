"""Posteriors by Markov chains, against closed forms, quadrature, ArviZ and simulation-based calibration."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import special, stats

import statnotes as sn

EFFECT = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # the eight schools of Rubin (1981)
SE = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def build_linear_model(p):
    def compute_logpdf(y, X, beta, sd):
        return -np.log(2 * np.pi * sd**2) / 2 - ((y - X @ beta) / sd) ** 2 / 2

    return sn.Model(compute_logpdf, {"beta": sn.vector(p), "sd": sn.positive})


def build_logistic_model(p):
    return sn.Model(lambda y, X, b: y * (X @ b) - np.logaddexp(0, X @ b), {"b": sn.vector(p)})


def simulate_regression(n, p):
    rng = np.random.default_rng(n)
    X = np.c_[np.ones(n), rng.normal(size=(n, p - 1))]
    return X @ rng.normal(size=p) + rng.normal(size=n), X


def compute_reference_log_prior(beta, sd):
    return -np.log(sd)


def assert_moments(posterior, mean, sd, indices=slice(None)):
    assert posterior.status == "ok"
    assert posterior.ess.min() >= 4000
    assert posterior.rhat.max() < 1.01
    assert (np.abs(posterior.mean[indices] - mean) < 4 * posterior.mcse[indices]).all()
    assert (posterior.mcse < 0.02 * posterior.sd).all()
    assert posterior.sd[indices] == approx(sd, rel=0.08)


@pytest.mark.parametrize(("n", "p"), [(16, 4), (120, 29)])
def test_badly_scaled_linear_model_has_t_marginals(n, p):
    y, X = simulate_regression(n, p)
    X[:, 1] = 1e4 * (X[:, 1] + 2000)
    posterior = build_linear_model(p).posterior(y, X, prior=compute_reference_log_prior)
    fit = sn.least_squares(X, y)
    t = stats.t(n - p, fit.estimate, fit.se)
    assert_moments(posterior, fit.estimate, t.std(), slice(p))
    for method in ("equal", "hpd"):
        interval = posterior.interval("beta[2]", method=method)
        assert np.ravel(interval.pieces) == approx(np.array(t.interval(0.95))[:, 2], abs=0.2 * fit.se[2])
    assert posterior.marginal("beta[2]")(fit.estimate[2]) == approx(t.pdf(fit.estimate)[2], rel=0.1)
    assert posterior.mode[:p] == approx(fit.estimate, rel=1e-5)
    assert posterior.cov[0, 1] / posterior.sd[:2].prod() == approx(-1, abs=1e-4)

    def exceeds_threshold(beta, sd):
        return beta[2] > fit.estimate[2] + fit.se[2]

    error = posterior.probability(exceeds_threshold) - stats.t.sf(1, n - p)
    assert abs(error) < 4 * posterior.mcse_of(exceeds_threshold) < 0.03
    with pytest.warns(sn.InferenceWarning, match="improper"):
        assert np.isnan(posterior.log_evidence)


@pytest.mark.parametrize("constant", [0, 7])
def test_evidence_does_not_depend_on_the_prior_constant(constant):
    def compute_log_prior(beta, sd):  # beta is N(0, sd^2 I), and 1 / sd^2 is gamma with shape 2 and rate 2
        normal = -beta @ beta / (2 * sd**2) - 2 * np.log(2 * np.pi * sd**2)
        return normal + np.log(8 / sd**5) - 2 / sd**2 + constant

    y, X = simulate_regression(30, 4)
    expected = stats.multivariate_t(shape=np.eye(30) + X @ X.T, df=4).logpdf(y)
    posterior = build_linear_model(4).posterior(y, X, prior=compute_log_prior)
    assert posterior.log_evidence == approx(expected, abs=0.04)


def compute_log_hyperprior(mu, tau):
    return -(mu**2) / 50 - np.log1p((tau / 5) ** 2)


def compute_group_log_prior(theta, mu, tau):
    return -np.sum((theta - mu) ** 2) / (2 * tau**2) - len(theta) * np.log(tau)


CENTERED = sn.Model(
    lambda y, s, group, theta, mu, tau: -(((y - theta[group.astype(int)]) / s) ** 2) / 2,
    {"theta": sn.vector(8), "mu": sn.real, "tau": sn.positive},
)
NON_CENTERED = sn.Model(
    lambda y, s, z, mu, tau: -(((y - mu - tau * z) / s) ** 2) / 2,
    {"z": sn.vector(8), "mu": sn.real, "tau": sn.positive},
)


@pytest.mark.parametrize("se", [SE, SE / 8])
def test_centered_and_non_centered_eight_schools_match_quadrature(se):
    integrated = sn.Model(
        lambda y, s, mu, tau: -np.log(s**2 + tau**2) / 2 - (y - mu) ** 2 / (s**2 + tau**2) / 2,
        {"mu": sn.real, "tau": sn.positive},
    ).posterior(EFFECT, se, prior=compute_log_hyperprior)
    centered = CENTERED.posterior(
        EFFECT,
        se,
        range(8),
        prior=lambda theta, mu, tau: (
            compute_group_log_prior(theta, mu, tau) + compute_log_hyperprior(mu, tau)
        ),
    )
    non_centered = NON_CENTERED.posterior(
        EFFECT, se, prior=lambda z, mu, tau: -z @ z / 2 + compute_log_hyperprior(mu, tau)
    )
    for posterior in (centered, non_centered):
        assert_moments(posterior, integrated.mean, integrated.sd, slice(8, None))
        hpd = np.ravel(posterior.interval("tau", method="hpd").pieces)
        expected = np.ravel(integrated.interval("tau", method="hpd").pieces)
        assert hpd == approx(expected, abs=0.25 * posterior.sd[-1])
        assert (hpd[0] == 0) == (expected[0] == 0)


def test_unconverged_chains_give_nan_summaries():
    # Neal's funnel. Its scale is declared as a logarithm, so the sampler does not reparameterize along it.
    with pytest.warns(sn.InferenceWarning, match="not_converged.*non-centred"):
        posterior = sn.prior_distribution(
            lambda x, v: -(v**2) / 72 - 9 * v / 2 - x @ x / np.exp(v) / 2, {"x": sn.vector(9), "v": sn.real}
        )
    assert posterior.status == "not_converged"
    assert "not_converged" in repr(posterior)
    assert posterior.rhat.max() > 1.01
    summaries = [
        *posterior.mean,
        *posterior.sd,
        *posterior.interval("v"),
        posterior.probability(lambda x, v: v > 0),
    ]
    assert np.isnan(summaries).all()
    assert np.isfinite(posterior.chains["v"]).all()


def test_every_label_permutation_of_a_mixture_is_found():
    x = np.random.default_rng(1).normal(np.repeat([-5, 3, 11], 20))
    model = sn.Model(
        lambda x, m, s: np.log(sum(np.exp(-(((x - a) / s) ** 2) / 2) for a in m) / s),
        {"m": sn.vector(3), "s": sn.positive},
    )
    posterior = model.posterior(x, prior=lambda m, s: -m @ m / 2000 - np.log(s) ** 2)
    assert_moments(posterior, x.mean(), x.reshape(3, 20).mean(axis=1).std(), slice(3))
    assert len(posterior.interval("m[0]", method="hpd").pieces) == 3


def test_unequal_modes_get_their_weights():
    def compute_log_prior(x):
        return np.logaddexp(np.log(0.8) - (x - 9) @ (x - 9) / 2, np.log(0.2 * 2**4) - 2 * (x + 7) @ (x + 7))

    assert_moments(
        sn.prior_distribution(compute_log_prior, {"x": sn.vector(4)}),
        0.8 * 9 - 0.2 * 7,
        np.sqrt(0.85 + 0.16 * 16**2),
    )


def test_densities_with_kinks_and_support_edges_are_sampled():
    assert_moments(sn.prior_distribution(lambda x: -np.sum(np.abs(x)), {"x": sn.vector(4)}), 0, 2**0.5)
    half_normal = sn.prior_distribution(
        lambda x: np.where(np.min(x) > 0, -x @ x / 2, -np.inf), {"x": sn.vector(4)}
    )
    assert_moments(half_normal, stats.halfnorm.mean(), stats.halfnorm.std())
    with pytest.raises(ValueError, match="not a number"):
        sn.prior_distribution(lambda x: -x @ x / 2 + 0 * np.sqrt(x[0] + 1), {"x": sn.vector(4)})


def test_infinite_variances_are_detected():
    y, X = simulate_regression(6, 4)
    posterior = build_linear_model(4).posterior(
        y, X, prior=compute_reference_log_prior
    )  # Each coefficient is a t with 2 degrees of freedom.
    assert posterior.status == "ok"
    assert np.isfinite(posterior.mean).all()
    with pytest.warns(sn.InferenceWarning, match="standard deviation"):
        assert not np.isfinite(posterior.sd).any()


Y, X = simulate_regression(30, 4)


@pytest.mark.parametrize(
    ("model", "data", "prior"),
    [
        (build_linear_model(4), (Y[:5], X[:5]), "flat"),
        (build_linear_model(4), (Y, X[:, [0, 1, 2, 2]]), compute_reference_log_prior),
        (build_logistic_model(4), (X[:, 1] > 0, X), "flat"),
        (build_logistic_model(4), (X[:, 1] > 0, X), lambda b: -(b[3] ** 2)),
        (NON_CENTERED, (EFFECT, SE), lambda z, mu, tau: -z @ z / 2 - np.log(tau)),
        (
            CENTERED,
            (EFFECT, SE, range(8)),
            lambda theta, mu, tau: compute_group_log_prior(theta, mu, tau) - np.log(tau),
        ),
        (
            CENTERED,
            (EFFECT, SE / 8, range(8)),
            lambda theta, mu, tau: compute_group_log_prior(theta, mu, tau) - np.log(tau),
        ),
    ],
)
def test_improper_posterior_raises(model, data, prior):
    with pytest.raises(ValueError, match="improper"):
        model.posterior(*data, prior=prior)


@pytest.mark.parametrize(
    "tau_log_prior",
    [lambda tau: -1.002 * np.log(tau) - 0.001 / tau**2, lambda tau: np.where(tau < 1e4, 0.0, -np.inf)],
)
def test_vague_proper_priors_are_accepted(tau_log_prior):
    posterior = CENTERED.posterior(
        EFFECT,
        SE,
        range(8),
        prior=lambda theta, mu, tau: compute_group_log_prior(theta, mu, tau) + tau_log_prior(tau),
    )
    assert posterior.status == "ok"
    assert posterior.quantile("mu", 0.5) == approx(7.8, abs=0.5)


def test_weighted_regression_on_a_factor_has_log_gamma_moments():
    table = pd.DataFrame({"y": [2, 5, 3, 9, 1, 4, 0, 7], "type": list("aabbccdd")})
    counts = np.array([3, 1, 2, 2, 5, 1, 1, 4])
    fit = sn.families.poisson.regress("y ~ type", table, weights=counts)
    posterior = fit.posterior(lambda Intercept, **others: 0 * Intercept + 0 * others["type[T.b]"])
    # Under a flat prior on its log, each type's mean has a gamma posterior.
    shape = (table.y.to_numpy() * counts).reshape(4, 2).sum(axis=1)
    rate = counts.reshape(4, 2).sum(axis=1)
    mean = special.digamma(shape) - np.log(rate)
    variance = special.polygamma(1, shape)
    assert_moments(
        posterior, np.r_[mean[0], mean[1:] - mean[0]], np.sqrt(np.r_[variance[0], variance[1:] + variance[0]])
    )
    with pytest.raises(ValueError, match="robust"):
        fit.robust().posterior("flat")


def test_weights_equal_repeated_rows():
    counts = np.arange(30) % 3
    fit = sn.least_squares(X.repeat(counts, axis=0), Y.repeat(counts))
    posterior = build_linear_model(4).fit(Y, X, weights=counts).posterior(compute_reference_log_prior)
    assert_moments(posterior, fit.estimate, fit.se * np.sqrt(26 / 24), slice(4))


def test_draws_are_reproducible_and_diagnostics_match_arviz():
    with warnings.catch_warnings(action="ignore"):
        import arviz

    posterior, repeated, reseeded = (
        build_linear_model(4).posterior(Y, X, prior=compute_reference_log_prior, rng=seed)
        for seed in (0, 0, 1)
    )
    assert (posterior.mean == repeated.mean).all()
    assert (posterior.mean != reseeded.mean).all()
    assert (pickle.loads(pickle.dumps(posterior)).draws(9, rng=1) == posterior.draws(9, rng=1)).all()
    summary = arviz.summary(arviz.from_dict({"posterior": posterior.chains}), round_to="none")
    assert tuple(summary.index) == posterior.names
    assert posterior.ess == approx(summary.ess_bulk.to_numpy(), rel=0.03)
    assert posterior.mcse == approx(summary.mcse_mean.to_numpy(), rel=0.03)
    assert posterior.rhat == approx(summary.r_hat.to_numpy(), abs=0.002)
    axes = posterior.trace("beta", ax=Figure().subplots(4))
    assert [ax.get_ylabel() for ax in axes] == list(posterior.names[:4])


def test_simulation_based_calibration_gives_uniform_ranks():
    rng = np.random.default_rng(0)
    ranks = []
    for seed in range(40):
        b = rng.normal(0, 2, 4)
        y = rng.random(12) < special.expit(X[:12] @ b)
        draws = (
            build_logistic_model(4)
            .posterior(y, X[:12], prior=lambda b: -b @ b / 8, rng=seed)
            .draws(99, rng=rng)
        )
        # The rank of the likelihood would expose a sampler that ignored the data.
        points = np.vstack([b, draws])
        statistics = np.c_[points, build_logistic_model(4).likelihood(y, X[:12])(points)]
        ranks.append(((statistics[1:] < statistics[0]).sum(axis=0) + rng.random(5)) / 100)
    assert stats.kstest(ranks, "uniform", axis=0).pvalue.min() > 0.01 / 5
    assert stats.kstest(np.abs(2 * np.array(ranks)[:, :4].ravel() - 1), "uniform").pvalue > 0.01
