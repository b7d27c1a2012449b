"""Integrate a posterior by quadrature or by sampling, and check that its integral is finite."""

from dataclasses import replace

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM, NOT_IDENTIFIED, OK
from statnotes.numerics.integrand.density import Density, DivergentIntegralError
from statnotes.numerics.integrand.tail_checks import detect_divergence, find_undefined_point
from statnotes.numerics.quadrature.cost import estimate_evaluation_count
from statnotes.numerics.quadrature.frame import Frame
from statnotes.numerics.quadrature.integral import QuadratureIntegral, compute_log_atol
from statnotes.numerics.sampling.integral import DIVERGENCE_DRAW_COUNT, MonteCarloIntegral
from statnotes.numerics.sampling.modes import build_fallback_proposal, build_laplace_proposal

from .support import find_feasible_point
from .unnormalized import UnnormalizedPosterior

type Integral = QuadratureIntegral | MonteCarloIntegral

QUADRATURE = "quadrature"
SAMPLING = "sampling"
MAX_QUADRATURE_PARAMETERS = 3
DEFAULT_ESS = 4000
TAIL_CHECK_DRAW_COUNT = 128
MAX_QUADRATURE_ERROR = 0.05  # above this, no digit is correct
# The cost of a grid is counted in terms of the log-likelihood, so that the method depends on no clock.
MAX_GRID_COST = 1e8  # about a second
POINT_OVERHEAD_ROWS = 20  # the prior and the grid's own work at one point


class ImproperDensityError(ValueError):
    """The density has no finite integral."""


def integrate_posterior(
    posterior: UnnormalizedPosterior, method: str | None, min_ess: int, rng: np.random.Generator
) -> Integral:
    """The integral by `method`, or by the one that suits it. Raises ValueError if it is infinite or zero."""
    density = posterior.make_density(posterior.evaluate_unconstrained_log_density)
    try:
        integral: Integral
        if method == SAMPLING or len(posterior.space) > MAX_QUADRATURE_PARAMETERS:
            integral = _integrate_by_sampling(posterior, density, min_ess, rng)
        else:
            density = _locate_maximum(posterior, density)
            frame = Frame.from_density(density).set_outermost_parameter(0)
            if method == QUADRATURE:
                integral = _check_grid(posterior, QuadratureIntegral(density, frame))
            else:
                integral = _integrate_by_either_method(posterior, density, frame, min_ess, rng)
        _check_tails(posterior, integral)
    except DivergentIntegralError:
        raise ImproperDensityError(
            f"the {posterior.label} is improper: its density does not fall fast enough, towards infinity or "
            "an end of a domain, to have a finite integral. Use a proper prior (chapter 18)"
        ) from None
    return integral


def draw_tail_check_points(integral: Integral) -> Array:
    """Typical points (p, N), the same on every call, from which the tails are checked."""
    return integral.draw_points(TAIL_CHECK_DRAW_COUNT, np.random.default_rng(0))


def _integrate_by_either_method(
    posterior: UnnormalizedPosterior, density: Density, frame: Frame, min_ess: int, rng: np.random.Generator
) -> Integral:
    """Quadrature, which is the more accurate, unless it is too costly or fails and the chains converge."""
    is_costly = _is_grid_costly(posterior, density, frame)
    if is_costly and (chains := _integrate_by_sampling(posterior, density, min_ess, rng)).status == OK:
        return chains
    grid = QuadratureIntegral(density, frame)
    if grid.status != OK and not is_costly and not _has_plateau(density):
        chains = _integrate_by_sampling(posterior, density, min_ess, rng)
        if chains.status == OK:
            return chains
    return _check_grid(posterior, grid)


def _is_grid_costly(posterior: UnnormalizedPosterior, density: Density, frame: Frame) -> bool:
    # In fewer parameters, a grid has no more points than the chains do.
    if len(frame.center) < MAX_QUADRATURE_PARAMETERS:
        return False
    row_count = 0 if posterior.likelihood is None else posterior.likelihood.data.n
    point_count = estimate_evaluation_count(
        density.evaluate_log_density, frame, compute_log_atol(density, frame)
    )
    return point_count * (row_count + POINT_OVERHEAD_ROWS) > MAX_GRID_COST


def _check_grid(posterior: UnnormalizedPosterior, integral: QuadratureIntegral) -> QuadratureIntegral:
    if not integral.error < MAX_QUADRATURE_ERROR:
        raise _make_integration_error(posterior)
    return integral


def _integrate_by_sampling(
    posterior: UnnormalizedPosterior, density: Density, min_ess: int, rng: np.random.Generator
) -> MonteCarloIntegral:
    initial = build_laplace_proposal(density, rng)
    if initial is None:
        points = rng.standard_normal((len(posterior.space), DIVERGENCE_DRAW_COUNT))
        if detect_divergence(density, points)[0] != 0:
            raise DivergentIntegralError
        x = np.asarray(density.start)
        if np.isnan(x).any():
            density = _locate_maximum(posterior, density)
            x = density.maximum.x[:, 0]
        initial = build_fallback_proposal(density, x, rng)
    integral = MonteCarloIntegral(density, initial, min_ess, rng)
    if integral.status != OK and _has_plateau(density):
        raise _make_integration_error(posterior)
    return integral


def _locate_maximum(posterior: UnnormalizedPosterior, density: Density) -> Density:
    """The density, with a start if it needs one. Raises if its maximum shows a zero or infinite integral."""
    if density.maximum.value[0] == -np.inf:
        density = replace(density, start=find_feasible_point(posterior))
    if density.maximum.value[0] == -np.inf:
        raise ValueError(
            f"the {posterior.label} density is zero or undefined at every value tried: check that the prior "
            "is a log-density, and that it allows values at which the data are possible. If it is positive "
            "only on a short interval, declare that as the parameter's domain, with sn.between(low, high)"
        )
    # Under a constant prior, a likelihood with a plateau is improper, even if it overflows further out.
    if _has_plateau(density) and posterior.has_constant_prior():
        raise DivergentIntegralError
    return density


def _check_tails(posterior: UnnormalizedPosterior, integral: Integral) -> None:
    """Raise if the density diverges or is undefined beyond the points that `integral` used."""
    draws = draw_tail_check_points(integral)
    if detect_divergence(integral.density, draws)[0] != 0:
        raise DivergentIntegralError
    u = find_undefined_point(integral.density, draws)
    if u is not None:
        point = posterior.space.format_point(posterior.space.constrain(u))
        raise ValueError(
            f"the {posterior.label} has mass next to {point}, where the log-density or the prior overflows "
            "or is not a number. Write it in a numerically stable form, or return -np.inf where the density "
            "is zero (chapter 18)"
        )


def _has_plateau(density: Density) -> bool:
    """Whether the density has a finite supremum, on a ridge or at infinity."""
    maximum = density.maximum
    return maximum.status[0] in (NO_MAXIMUM, NOT_IDENTIFIED) and maximum.value[0] < np.inf


def _make_integration_error(posterior: UnnormalizedPosterior) -> ImproperDensityError:
    return ImproperDensityError(
        f"the {posterior.label} cannot be integrated: it is improper, or its formula loses all precision "
        "in the region of its mass (chapter 18)"
    )
