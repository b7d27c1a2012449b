"""The Metropolis-Hastings step, for a batch of chains. See chapter 26."""

import numpy as np

from statnotes.core.arrays import Array

SYMMETRIC_LOG_Q = np.zeros(1)  # the proposal density of a random walk cancels
_REJECTED = np.array(False)
_ACCEPTED = np.array(True)


def metropolis_hastings(
    x: Array,
    y: Array,
    log_pi_x: Array,
    log_pi_y: Array,
    log_q_xy: Array,
    log_q_yx: Array,
    rng: np.random.Generator,
) -> Array:
    """Each chain moves from x to its proposal y, drawn from q(x, .), with
    probability min{1, pi(y) q(y, x) / (pi(x) q(x, y))}. See chapter 26.

    Parameters
    ----------
    x, y : ndarray, shape (..., chains)
        The current states and the proposals.
    log_pi_x, log_pi_y : ndarray, shape (chains,)
        log pi(x) and log pi(y), up to a common constant.
    log_q_xy, log_q_yx : ndarray, shape (chains,)
        log q(x, y) and log q(y, x).
    rng : numpy.random.Generator
        Supplies one uniform variate for each chain.

    Returns
    -------
    ndarray, shape (..., chains)
        The next states.
    """
    ratio = np.exp(log_pi_y + log_q_yx - log_pi_x - log_q_xy)
    accept = rng.random(ratio.shape) < np.minimum(1, ratio)
    return np.where(accept, y, x)


def draw_acceptances(
    log_pi_x: Array, log_pi_y: Array, log_q_xy: Array, log_q_yx: Array, rng: np.random.Generator
) -> Array:
    """Which chains accept their proposals, for a state that consists of several arrays."""
    return metropolis_hastings(_REJECTED, _ACCEPTED, log_pi_x, log_pi_y, log_q_xy, log_q_yx, rng)
