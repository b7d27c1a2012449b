"""The modified likelihood root r*, with Skovgaard's approximation to u. See chapter 14."""

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.status import OK

from .hypothesis import Hypothesis
from .loglik import Likelihood
from .mle import MLE
from .statistics import compute_likelihood_ratio

INTERPOLATION_THRESHOLD = 0.05  # For a smaller |r|, the formula for r* is too near 0/0.
INTERPOLATION_OFFSET = 1.2 * INTERPOLATION_THRESHOLD  # from the estimate to each node, in standard errors
DRAW_COUNT = 20_000  # Few observations are needed, as the errors of G and I largely cancel.
INFORMATION_RTOL = 0.1  # the largest relative standard error of the simulated I


def compute_modified_root(H0: Hypothesis) -> Array:
    """r* = r + log(u / r) / r. Near the estimate it is interpolated between one node on each side."""
    r, rstar = _compute_roots(H0)
    near_indices = np.flatnonzero(np.abs(r) < INTERPOLATION_THRESHOLD)
    if near_indices.size:
        batch_indices = H0.batch_indices[near_indices]
        psi_hat = H0.psi_hat[None, near_indices]
        offset = INTERPOLATION_OFFSET * H0.full.estimate_standard_error(H0.target)[batch_indices]
        r_left, rstar_left = _compute_roots(Hypothesis(H0.full, H0.target, psi_hat - offset, batch_indices))
        r_right, rstar_right = _compute_roots(Hypothesis(H0.full, H0.target, psi_hat + offset, batch_indices))
        increment = (r[near_indices] - r_left) * (rstar_right - rstar_left) / (r_right - r_left)
        rstar[near_indices] = rstar_left + increment
    return rstar


def compute_squared_modified_root(H0: Hypothesis) -> Array:
    return compute_modified_root(H0) ** 2


def _compute_roots(H0: Hypothesis) -> tuple[Array, Array]:
    """The likelihood root r, and r* without interpolation."""
    r = formulas.signed_root(compute_likelihood_ratio(H0), H0.psi_hat, H0.values[0])
    u = np.sign(r) * _estimate_skovgaard_u(H0)
    return r, np.where(np.isinf(r), r, formulas.modified_root(r, u))


def _estimate_skovgaard_u(H0: Hypothesis) -> Array:
    """|u|, with its covariances taken over samples simulated from the full fit."""
    full = H0.full
    restricted = H0.restricted
    u = np.full(len(H0.batch_indices), np.nan)
    is_ok = full.status[H0.batch_indices] == OK
    for batch_index in np.unique(H0.batch_indices[is_ok]).tolist():
        theta_hat = full.theta[:, batch_index]
        replicate_index = full.objective.replicate_indices[batch_index]
        samples, accurate_scores = restricted.likelihood.simulate_scores(
            theta_hat, replicate_index, DRAW_COUNT, INFORMATION_RTOL
        )
        if accurate_scores is None:
            continue
        unit_count = accurate_scores.shape[1]
        U = _sum_within_units(_compute_scores_at_fit(samples, full, batch_index), unit_count)
        U = U - U.mean(axis=0)
        # Each score is taken along its own fit's basis, where the observed information is the identity.
        j_hat = np.eye(full.free_parameter_count)
        j_nuisance = np.eye(restricted.free_parameter_count)
        for index in np.flatnonzero((H0.batch_indices == batch_index) & restricted.is_regular).tolist():
            columns = [_compute_log_ratios(samples, theta_hat, restricted.finite_theta[:, index])[..., None]]
            if restricted.free_parameter_count:
                columns.append(_compute_scores_at_fit(samples, restricted, index))
            G = U.T @ _sum_within_units(np.concatenate(columns, axis=2), unit_count)
            u[index] = formulas.skovgaard_u(G, U.T @ U, j_hat, j_nuisance)
    return u


def _sum_within_units(values: Array, unit_count: int) -> Array:
    """From `values` (sample, n, q), a row for each uncorrelated unit: an observation, or a whole sample."""
    return values.sum(axis=1) if unit_count == 1 else values.reshape(-1, values.shape[2])


def _compute_scores_at_fit(samples: Likelihood, mle: MLE, batch_index: int) -> Array:
    """The scores (sample, n, q) of simulated observations, at one problem's estimate and along its basis."""
    maximum = mle.best.take(np.array([batch_index]))
    return samples.compute_scores(mle.objective.select_problem(batch_index), maximum.x, maximum.basis)


def _compute_log_ratios(samples: Likelihood, theta_hat: Array, theta_tilde: Array) -> Array:
    """log f(y; theta hat) - log f(y; theta tilde) for the simulated observations y, as (sample, n)."""
    replicate_indices = np.arange(samples.data.replicate_count)
    theta = np.c_[theta_hat, theta_tilde][..., None].repeat(len(replicate_indices), axis=2)
    terms_hat, terms_tilde = samples.terms.evaluate(theta, replicate_indices)
    return terms_hat - terms_tilde
