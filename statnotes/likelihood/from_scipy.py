"""Convert a scipy.stats distribution to the functions of a model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain, between, positive, real
from statnotes.core.validation import convert_to_floats

# SciPy lists these shape parameters as integers, but documents and supports any positive value.
NONINTEGER_SHAPES = frozenset({("nbinom", "n")})


class ScipyModel(NamedTuple):
    logpdf: Callable
    domains: dict[str, Domain]  # of the parameters that are not fixed
    sample: Callable
    cdf: Callable
    survival: Callable


def convert_distribution(distribution: Any, fixed: dict[str, float]) -> ScipyModel:
    """The functions of an unfrozen distribution, with the parameters in `fixed` held constant."""
    if not isinstance(distribution, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise TypeError(f"expected an unfrozen distribution such as scipy.stats.gamma, not {distribution!r}")
    is_continuous = isinstance(distribution, scipy.stats.rv_continuous)
    domains, integer_names = _get_shape_domains(distribution)
    if is_continuous:
        domains |= {"loc": real, "scale": positive}
    if unknown := set(fixed) - {*domains, "loc"}:
        raise ValueError(
            f"{distribution.name} has no parameter {unknown.pop()!r}; it has {', '.join(domains)}"
        )
    for name in integer_names:
        if name not in fixed:
            raise ValueError(f"{name} takes only integer values, so hold it fixed, as in {name}=10")
    if distribution.name == "vonmises":  # On the circle, a free scale would not give a density.
        fixed = {"scale": 1} | fixed
        domains["loc"] = between(-np.pi * fixed["scale"], np.pi * fixed["scale"])
    fixed_arrays = {
        name: convert_to_floats(value, name, allow_infinite=True) for name, value in fixed.items()
    }

    def bind_fixed_parameters(function: Callable) -> Callable:
        return lambda x, **free: function(x, **fixed_arrays, **free)

    def draw_sample(rng: Any, size: int, /, **free: Any) -> Array:
        return distribution.rvs(**fixed, **free, size=size, random_state=rng)

    return ScipyModel(
        logpdf=bind_fixed_parameters(distribution.logpdf if is_continuous else distribution.logpmf),
        domains={name: domain for name, domain in domains.items() if name not in fixed},
        sample=draw_sample,
        cdf=bind_fixed_parameters(distribution.cdf),
        survival=bind_fixed_parameters(distribution.sf),
    )


def _get_shape_domains(distribution: Any) -> tuple[dict[str, Domain], list[str]]:
    """The domains of the shape parameters, and the names of those that are integers."""
    if distribution.name == "poisson_binom":
        raise ValueError("poisson_binom has a vector of probabilities: write its log-density with sn.vector")
    if not hasattr(distribution, "_shape_info"):  # A user's subclass returns NaN outside its domain.
        names = (distribution.shapes or "").replace(",", " ").split()
        return dict.fromkeys(names, real), []
    shapes = distribution._shape_info()  # SciPy has no public source for the domains.
    integer_names = [
        shape.name
        for shape in shapes
        if shape.integrality and (distribution.name, shape.name) not in NONINTEGER_SHAPES
    ]
    return {shape.name: between(*shape.endpoints) for shape in shapes}, integer_names
