"""Link functions: eta = g(parameter), where eta is the linear predictor. See chapter 24."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain
from statnotes.core.validation import check_choice

type Transform = Callable[[Array], Array]

REAL_LINE = (-np.inf, np.inf)
HALF_LINE = (0, np.inf)
UNIT_INTERVAL = (0, 1)


class LinkDefinition(NamedTuple):
    g: Transform
    inverse: Transform
    parameter_range: tuple[float, float]  # on which g is defined


# The lambdas defer the import of scipy.special.
LINKS = frozendict(
    identity=LinkDefinition(lambda mu: mu, lambda eta: eta, REAL_LINE),
    log=LinkDefinition(np.log, np.exp, HALF_LINE),
    inverse=LinkDefinition(lambda mu: 1 / mu, lambda eta: 1 / eta, HALF_LINE),
    sqrt=LinkDefinition(np.sqrt, np.square, HALF_LINE),
    logit=LinkDefinition(lambda p: np.log(p / (1 - p)), lambda eta: 1 / (1 + np.exp(-eta)), UNIT_INTERVAL),
    probit=LinkDefinition(
        lambda p: scipy.special.ndtri(p), lambda eta: scipy.special.ndtr(eta), UNIT_INTERVAL
    ),
    cloglog=LinkDefinition(
        lambda p: np.log(-np.log1p(-p)), lambda eta: -np.expm1(-np.exp(eta)), UNIT_INTERVAL
    ),
    cauchit=LinkDefinition(
        lambda p: np.tan(np.pi * (p - 0.5)), lambda eta: np.arctan2(1, -eta) / np.pi, UNIT_INTERVAL
    ),
)
DEFAULT_LINKS = ("identity", "log", "logit")  # indexed by the number of finite ends of the domain


@dataclass(frozen=True)
class Link:
    """A link function, applied to one parameter."""

    name: str
    g: Transform
    inverse: Transform
    bounds: tuple[float, float] = REAL_LINE  # of eta: beyond them, the parameter leaves its domain

    @property
    def has_bounds(self) -> bool:
        return self.bounds != REAL_LINE

    @property
    def has_units(self) -> bool:
        """Whether eta scales with the units of the data. On a log or logit scale, its natural scale is 1."""
        return self.name in ("identity", "inverse", "sqrt")

    def measure_slack(self, eta: Array) -> Array:
        """Return the distance from eta to the nearer bound, which is negative outside the bounds."""
        return np.minimum(eta - self.bounds[0], self.bounds[1] - eta)


@np.errstate(all="ignore")
def choose_link(name: str | None, parameter: str, domain: Domain) -> Link:
    """Return the link called `name`, or by default the one that maps `domain` onto the real line."""
    domain_range = (domain.low, domain.high)
    if name is None:
        name = DEFAULT_LINKS[int(domain.low > -np.inf) + int(domain.high < np.inf)]
        if domain_range != LINKS[name].parameter_range:
            return Link(f"shifted {name}", domain.unconstrain, domain.constrain)
    name = check_choice(str(name).lower(), "link", tuple(LINKS))
    g, inverse, (link_low, link_high) = LINKS[name]
    is_probability_link = (link_low, link_high) == UNIT_INTERVAL
    low = max(domain.low, link_low)
    high = min(domain.high, link_high)
    if (is_probability_link and domain_range != UNIT_INTERVAL) or not low < high:
        raise ValueError(
            f"the {name} link is for a parameter between {link_low:g} and {link_high:g}, but {parameter} "
            f"lies between {domain.low:g} and {domain.high:g}"
        )
    if is_probability_link:
        return Link(name, g, inverse)
    eta_low, eta_high = sorted(g(np.array([low, high], dtype=float)).tolist())
    return Link(name, g, inverse, (eta_low, eta_high))
