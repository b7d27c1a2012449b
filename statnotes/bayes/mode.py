"""The posterior mode on the declared scale, and the normal approximation there."""

from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, OK
from statnotes.numerics.quadrature.integral import QuadratureIntegral

from .integration import Integral
from .unnormalized import UnnormalizedPosterior

MAX_START_POINT_COUNT = 20_000  # approximate; the best of these starts the search
BOUNDARY_DISTANCE = 12  # a mode this far from the mass, on a log or logit scale, is at an end of its domain


class Mode(NamedTuple):
    theta: Array
    cov: Array  # the inverse curvature of the log-density; NaN unless the status is "ok"
    status: str


@np.errstate(all="ignore")
def find_mode(posterior: UnnormalizedPosterior, integral: Integral) -> Mode:
    """Maximize the density of theta, from the best of the points that `integral` used."""
    space = posterior.space
    points = integral.points[:, :: 1 + integral.points.shape[1] // MAX_START_POINT_COUNT]
    start = points[:, posterior.evaluate_declared_log_density(points).argmax()]
    maximum = posterior.make_density(posterior.evaluate_declared_log_density).find_maximum(start)

    u = maximum.estimate[:, 0]
    if maximum.status[0] == NO_MAXIMUM:
        # The density is infinite at an end of a domain, and the start shows which.
        offsets = start - integral.center
        is_at_end = space.is_bounded & (np.abs(offsets) > BOUNDARY_DISTANCE)
        is_interior = isinstance(integral, QuadratureIntegral) and not is_at_end.any()
        u = np.where(is_at_end, np.sign(offsets) * np.inf, maximum.x[:, 0] if is_interior else np.nan)
    theta = space.constrain(u)

    is_on_boundary = ((theta == space.low) | (theta == space.high)).any()
    status = BOUNDARY if is_on_boundary else str(maximum.status[0])
    if status != OK:
        return Mode(theta, np.full((len(theta), len(theta)), np.nan), status)
    factor = space.differentiate_transform(theta)[0][:, None] * maximum.basis[:, :, 0]
    return Mode(theta, factor @ factor.T, status)
