"""Whether the draws of one quantity reach the part of its distribution that a summary depends on."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import LogDensity, PointFunction

from .diagnostics import estimate_ess

MIN_EFFECTIVE_DRAWS = 10  # in an event or a tail; its probability then has a relative error of a third
AMPLE_DRAW_COUNT = 1000  # enough at any autocorrelation that the chains' diagnostics accept
EXTREME_TAIL_PROBABILITY = 0.01  # where the effective sample size of an extreme quantile is measured
EXTRAPOLATION_FACTOR = 2  # times a draw's distance from the center
POLE_GRID = np.linspace(0, 1, 65)
POLE_ZOOM_COUNT = 7
MIN_POLE_ORDER = 0.8  # an order of 1 or more has no integral; the estimate has an error of up to 0.2
NEGLIGIBLE_LOG_DROP = 25


def has_enough_draws(magnitudes: Array) -> bool:
    """Whether enough effective draws carry the sum of `magnitudes` (chain, draw), by Kish's formula."""
    scaled = magnitudes / magnitudes.max()
    count = scaled.sum() ** 2 / (scaled**2).sum()
    return bool(count > AMPLE_DRAW_COUNT or count * estimate_ess(scaled) / scaled.size >= MIN_EFFECTIVE_DRAWS)


def estimate_min_tail_probabilities(values: Array) -> tuple[float, float]:
    """The smallest lower and upper tail probabilities that draws (chain, draw) can estimate."""
    low, high = np.nanquantile(values, [EXTREME_TAIL_PROBABILITY, 1 - EXTREME_TAIL_PROBABILITY])
    lower_ess, upper_ess = estimate_ess(np.array([values <= low, values >= high], np.float32))
    return float(MIN_EFFECTIVE_DRAWS / lower_ess), float(MIN_EFFECTIVE_DRAWS / upper_ess)


def has_pole(log_density: LogDensity, g: PointFunction, component: int, center: Array, draw: Array) -> bool:
    """Whether g times the density has a pole on the ray from `center` through `draw`, as a ratio may."""
    low = 0.0
    high = float(EXTRAPOLATION_FACTOR)
    log_levels: list[float] = []
    log_widths = []
    for _ in range(POLE_ZOOM_COUNT):
        t = low + (high - low) * POLE_GRID
        points = center[:, None] + np.outer(draw - center, t)
        magnitudes = np.abs(g(points)[component])
        index = np.nan_to_num(magnitudes).argmax()
        if not log_levels and index == len(t) - 1:
            return False
        log_levels.append(np.median(np.log(magnitudes) + log_density(points)))
        log_widths.append(np.log(high - low))
        low = t[max(index - 1, 0)]
        high = t[min(index + 1, len(t) - 1)]
    order = (log_levels[-1] - log_levels[2]) / (log_widths[2] - log_widths[-1])
    log_drop = log_density(center[:, None])[0] - log_density(points).max()
    return bool(order > MIN_POLE_ORDER and log_drop < NEGLIGIBLE_LOG_DROP)
