"""The book's formulas, each written once. These are the functions that the package runs. See chapter 11.

Arrays go in and arrays come out. A vector is the last axis, a matrix is the last two, and any axes before
those are replicates. Informations are those of the whole sample, so the book's factors of n are inside
them. `inverse` gives NaN for a matrix that is not positive definite.

Examples
--------
>>> sn.formulas.score_statistic(U=np.array([2.0]), I=np.array([[8.0]])).round(6)
np.float64(0.5)
"""

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.numerics.matrices import inverse, quadratic_form, solve


def cramer_rao_bound(D: Array, I: Array) -> Array:
    """D I^-1 D', the least variance of an estimator whose mean has the Jacobian
    D. See chapter 5.

    Parameters
    ----------
    D : ndarray, shape (..., r, p)
        The Jacobian of the estimator's mean.
    I : ndarray, shape (..., p, p)
        The expected information of the whole sample.

    Returns
    -------
    ndarray, shape (..., r, r)
        The lower bound on the covariance matrix.
    """
    return D @ inverse(I) @ D.mT


def jackknife_bias(estimate: Array, values: Array) -> Array:
    """Quenouille's (n - 1)(mean of the leave-one-out values - estimate), from
    their n rows. See chapter 9.

    Parameters
    ----------
    estimate : float or ndarray
        The estimate from the whole sample.
    values : ndarray, shape (n, ...)
        The estimates with each observation left out in turn.

    Returns
    -------
    float or ndarray
        The estimated bias, with the shape of `estimate`.
    """
    n = len(values)
    return (n - 1) * (values - estimate).mean(axis=0)


def jackknife_covariance(values: Array) -> Array:
    """Tukey's (n - 1)/n times the sum of squares of the n rows about their
    mean. See chapter 9.

    Parameters
    ----------
    values : ndarray, shape (n, r)
        The estimates with each observation left out in turn.

    Returns
    -------
    ndarray, shape (r, r)
        The estimated covariance matrix.
    """
    n, centred = len(values), values - values.mean(axis=0)
    return (n - 1) / n * centred.T @ centred


def wald_limits(estimate: Array, se: Array, z: Array | float) -> tuple[Array, Array]:
    """estimate -/+ z se. See chapter 10.

    Parameters
    ----------
    estimate, se : float or ndarray
        The estimate and its standard error.
    z : float or ndarray
        The upper quantile of the pivot, such as 1.96.

    Returns
    -------
    low, high : float or ndarray
        The limits.
    """
    return estimate - z * se, estimate + z * se


def likelihood_ratio_statistic(loglik_hat: Array, loglik_tilde: Array) -> Array:
    """w = 2 {l(theta_hat) - l(theta_tilde)}, from the full and the restricted
    maxima. See chapter 11.

    Parameters
    ----------
    loglik_hat, loglik_tilde : float or ndarray
        The maximum of the log-likelihood without the restriction, and with it.

    Returns
    -------
    float or ndarray
        The statistic w.
    """
    return 2 * (loglik_hat - loglik_tilde)


def wald_statistic(h: Array, V: Array) -> Array:
    """W = h' V^-1 h, where h = h(theta_hat) has the variance V = H I^-1 H'. See
    chapter 11.

    Parameters
    ----------
    h : ndarray, shape (..., q)
        The restrictions at the estimate. They are zero under the null.
    V : ndarray, shape (..., q, q)
        Their covariance matrix.

    Returns
    -------
    float or ndarray
        The statistic W, or NaN if `V` is not positive definite.
    """
    return quadratic_form(h, inverse(V))


def score_statistic(U: Array, I: Array) -> Array:
    """S = U' I^-1 U, from the score U and the information I = n i at the
    restricted fit. See chapter 11.

    Parameters
    ----------
    U : ndarray, shape (..., p)
        The score at the restricted fit.
    I : ndarray, shape (..., p, p)
        The information of the whole sample there.

    Returns
    -------
    float or ndarray
        The statistic S, or NaN if `I` is not positive definite.
    """
    return quadratic_form(U, inverse(I))


def delta_covariance(D: Array, Sigma: Array) -> Array:
    """D Sigma D', the variance of g(estimate) when g has the Jacobian D. See
    chapter 13.

    Parameters
    ----------
    D : ndarray, shape (..., r, p)
        The Jacobian of g at the estimate.
    Sigma : ndarray, shape (..., p, p)
        The covariance matrix of the estimate.

    Returns
    -------
    ndarray, shape (..., r, r)
        The covariance matrix of g(estimate), to first order.
    """
    return D @ Sigma @ D.mT


def signed_root(statistic: Array, psi_hat: Array, psi: Array) -> Array:
    """r = sign(psi_hat - psi) sqrt(w), and likewise for any statistic with 1
    df. See chapter 14.

    Parameters
    ----------
    statistic : float or ndarray
        A statistic with 1 degree of freedom, such as w.
    psi_hat, psi : float or ndarray
        The estimate of the target, and its value under the null.

    Returns
    -------
    float or ndarray
        The root r, which is positive if `psi_hat` exceeds `psi`.
    """
    return np.sign(psi_hat - psi) * np.sqrt(statistic)


def skovgaard_u(G: Array, I: Array, j_hat: Array, j_nuisance: Array) -> Array:
    """|u| = |det G| / det I * (det j / det j_nuisance)^(1/2).

    The columns of G are the covariances of the score at the fit with the log-
    likelihood ratio, and with each nuisance score at the restricted fit. See
    chapter 14.

    Parameters
    ----------
    G : ndarray, shape (..., p, p)
        The covariances described above.
    I, j_hat : ndarray, shape (..., p, p)
        The expected and the observed information at the fit.
    j_nuisance : ndarray, shape (..., p - 1, p - 1)
        The observed information on the nuisance parameters at the restricted fit.

    Returns
    -------
    float or ndarray
        The absolute value of u.
    """
    det = np.linalg.det
    return np.abs(det(G)) / det(I) * np.sqrt(det(j_hat) / det(j_nuisance))


def modified_root(r: Array, u: Array) -> Array:
    """r* = r + log(u / r) / r, where u has the sign of r. See chapter 14.

    Parameters
    ----------
    r : float or ndarray
        The signed root of the likelihood ratio statistic.
    u : float or ndarray
        The adjustment, such as `skovgaard_u` with the sign of `r`.

    Returns
    -------
    float or ndarray
        The modified root r*.
    """
    return r + np.log(u / r) / r


def sandwich(A: Array, G: Array) -> Array:
    """A^-1 G'G A^-T, from the slope A of the summed equations and their rows G.

    For a likelihood the rows of G are the observations' scores, so G'G = nI and
    A = nJ: this is J^-1 I J^-1 / n. See chapter 15.

    Parameters
    ----------
    A : ndarray, shape (..., p, p)
        Minus the Jacobian of the summed equations. Its sign does not matter.
    G : ndarray, shape (..., n, p)
        The estimating functions of each independent observation or cluster.

    Returns
    -------
    ndarray, shape (..., p, p)
        The covariance matrix of the estimate.
    """
    influence = solve(A, G.mT)
    return influence @ influence.mT


def percentile_limits(values: Array, low: float, high: float) -> Array:
    """Of B values, those of ranks (B + 1) low and (B + 1) high, rounded
    outwards. Ranks 0 and B + 1 are infinite. See chapter 21.

    Parameters
    ----------
    values : ndarray, shape (B,)
        The resampled values.
    low, high : float
        The probabilities below the two limits, such as 0.025 and 0.975.

    Returns
    -------
    ndarray, shape (2,)
        The lower and the upper limit.
    """
    ordered = np.r_[-np.inf, np.sort(values), np.inf]
    ranks = np.round((len(values) + 1) * np.array([low, high]), 6)
    return ordered[[int(np.floor(ranks[0])), int(np.ceil(ranks[1]))]]


def studentised_limits(estimate: float, se: float, t: Array, alpha: float) -> Array:
    """estimate - se t(1 - alpha) and estimate - se t(alpha), from the
    resamples' values of t. See chapter 21.

    Parameters
    ----------
    estimate, se : float
        The estimate from the sample, and its standard error.
    t : ndarray, shape (B,)
        Each resample's estimate minus `estimate`, over its own standard error.
    alpha : float
        The probability in each tail.

    Returns
    -------
    ndarray, shape (2,)
        The lower and the upper limit.
    """
    return estimate - se * percentile_limits(t, alpha, 1 - alpha)[::-1]


def acceleration(L: Array, weights: Array) -> float:
    """a = sum(L^3) / {6 sum(L^2)^(3/2)}, from the influence values L, each
    counted `weights` times. See chapter 21.

    Parameters
    ----------
    L : ndarray, shape (n,)
        The influence value of each row.
    weights : ndarray, shape (n,)
        The number of observations that each row represents.

    Returns
    -------
    float
        The acceleration a.
    """
    return weights @ L**3 / (6 * (weights @ L**2) ** 1.5)


def bca_limits(estimate: float, values: Array, a: float, alpha: float) -> Array:
    """Percentile limits at the levels Phi(b + (b + z) / {1 - a (b + z)}),
    for z = z(alpha) and z(1 - alpha). See chapter 21.

    Parameters
    ----------
    estimate : float
        The estimate from the sample.
    values : ndarray, shape (B,)
        The estimates from the resamples.
    a : float
        The acceleration.
    alpha : float
        The probability in each tail.

    Returns
    -------
    ndarray, shape (2,)
        The lower and the upper limit; NaN if all `values` are on one side of `estimate`.
    """
    Phi, quantile = scipy.special.ndtr, scipy.special.ndtri
    b = quantile(np.mean(values < estimate) + np.mean(values == estimate) / 2)
    z = quantile([alpha, 1 - alpha])
    # Past the pole of the fraction, the limit is infinite.
    levels = Phi(b + (b + z) / np.maximum(1 - a * (b + z), 0))
    if np.isnan(levels + estimate).any() or np.isinf(b):
        return np.full(2, np.nan)
    return percentile_limits(values, *levels)


def monte_carlo_pvalue(observed: float, simulated: Array) -> float:
    """(1 + the number of simulated statistics at least as large as the
    observed one) / (B + 1). See chapter 21.

    Parameters
    ----------
    observed : float
        The statistic of the sample.
    simulated : ndarray, shape (B,)
        The statistics of samples simulated under the null.

    Returns
    -------
    float
        The p-value, which is at least 1 / (B + 1).
    """
    return (1 + np.sum(simulated >= observed)) / (len(simulated) + 1)


def regression_score(X: Array, u: Array) -> Array:
    """U = X'u, where u_i is the slope of row i's log-density in its linear
    predictor. See chapter 24.

    Parameters
    ----------
    X : ndarray, shape (..., n, p)
        The design matrix.
    u : ndarray, shape (..., n)
        The derivative of each row's log-density in its linear predictor.

    Returns
    -------
    ndarray, shape (..., p)
        The score for the coefficients.
    """
    return (u[..., None, :] @ X)[..., 0, :]


def regression_information(X: Array, W: Array, Z: Array) -> Array:
    """X'WZ, from the diagonal of W: each row's information on its predictor.
    With Z = X this is X'WX; a second predictor has its own Z. See chapter 24.

    Parameters
    ----------
    X : ndarray, shape (..., n, p)
        The design matrix of the first predictor.
    W : ndarray, shape (..., n)
        The diagonal of the weight matrix.
    Z : ndarray, shape (..., n, q)
        The design matrix of the second predictor.

    Returns
    -------
    ndarray, shape (..., p, q)
        That block of the information matrix.
    """
    return (X.mT * W[..., None, :]) @ Z


def aic(loglik: Array, k: int) -> Array:
    """-2 l + 2k, for k free parameters. See chapter 24.

    Parameters
    ----------
    loglik : float or ndarray
        The maximum of the log-likelihood.
    k : int
        The number of free parameters.

    Returns
    -------
    float or ndarray
        Akaike's criterion. Smaller is better.
    """
    return -2 * loglik + 2 * k


def bic(loglik: Array, k: int, n: float) -> Array:
    """-2 l + k log n, for k free parameters and n observations. See chapter 24.

    Parameters
    ----------
    loglik : float or ndarray
        The maximum of the log-likelihood.
    k : int
        The number of free parameters.
    n : float
        The number of observations.

    Returns
    -------
    float or ndarray
        Schwarz's criterion. Smaller is better.
    """
    return -2 * loglik + k * np.log(n)
