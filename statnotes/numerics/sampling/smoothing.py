"""The empirical distribution function and a kernel density estimate, from draws."""

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.tabulated import TabulatedDistribution, check_distribution_is_continuous

from .diagnostics import compute_normal_scores, estimate_ess
from .tails import estimate_min_tail_probabilities

BIN_COUNT = 4000
NORMAL_QUARTER_LENGTH = 0.637  # of the shortest interval with standard normal probability 1 / 4
MIN_MODE_WIDTH = 1e-3  # relative to the interquartile range
BANDWIDTH_FACTOR = 1.2  # times the width of a mode and ESS^(-1/5)


def tabulate_draws(values: Array, support: tuple[float, float]) -> TabulatedDistribution:
    """The distribution of draws (chain, draw) of one quantity."""
    x = np.sort(values[np.isfinite(values)])
    _, tie_counts = np.unique(x, return_counts=True)
    check_distribution_is_continuous(
        undefined_probability=1 - x.size / values.size,
        atom_probability=tie_counts.max(initial=0) / values.size,
    )

    # The narrowest mode sets the bandwidth, and an arcsinh transform widens it in the tails.
    quarter = x.size // 4
    median = x[2 * quarter]
    quartile_range = x[-quarter] - x[quarter]
    shortest_quarter = (x[quarter:] - x[:-quarter]).min()
    mode_width = np.maximum(shortest_quarter / NORMAL_QUARTER_LENGTH, MIN_MODE_WIDTH * quartile_range)
    ess = np.fmax(estimate_ess(compute_normal_scores(values)), 1)
    bandwidth = BANDWIDTH_FACTOR * mode_width / quartile_range * ess**-0.2

    counts, edges = np.histogram(np.arcsinh((x - median) / quartile_range), BIN_COUNT)
    bin_width = edges[1] - edges[0]
    histogram = counts / (x.size * bin_width)
    smoothed = scipy.ndimage.gaussian_filter1d(histogram, bandwidth / bin_width, mode="reflect")
    midpoints = edges[1:] - bin_width / 2
    return TabulatedDistribution(
        support=support,
        x=median + quartile_range * np.sinh(edges),
        probabilities=np.append(0, counts.cumsum()) / x.size,
        densities=np.interp(edges, midpoints, smoothed) / (quartile_range * np.cosh(edges)),
        is_simulated=True,
        min_tail_probabilities=estimate_min_tail_probabilities(values),
    )
