"""Families on the real line, with a location and a scale."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.domains import between, positive, real

from .family import Family
from .special import LOG_ROOT_2PI, build_tail_functions, compute_log_rising_factorial, compute_trigamma

# For a smaller |shape|, the formula for the GEV information is 0/0 to rounding, so it is interpolated.
GEV_INTERPOLATION_THRESHOLD = 3e-3


def compute_normal_loglik(n: int, sample_mean: Array, variance: Array, mean: Array, sd: Array) -> Array:
    return -n * (LOG_ROOT_2PI + np.log(sd) + (variance + (sample_mean - mean) ** 2) / (2 * sd**2))


normal = Family(
    lambda x, mean, sd: -LOG_ROOT_2PI - np.log(sd) - ((x - mean) / sd) ** 2 / 2,
    {"mean": real, "sd": positive},
    sample=lambda rng, n, mean, sd: rng.normal(mean, sd, n),
    information=lambda mean, sd: [[1 / sd**2, 0], [0, 2 / sd**2]],
    statistics=lambda x: {"mean": x.mean(-1), "variance": x.var(-1)},
    total=compute_normal_loglik,
    guess=lambda n, sample_mean, variance: [sample_mean, np.sqrt(variance)],
    on="mean",
    **build_tail_functions("norm", lambda mean, sd: (mean, sd)),
)


def _build_symmetric_family(
    scipy_name: str,
    *,
    standard_logpdf: Callable[[Array], Array],
    standard_sample: Callable[[np.random.Generator, Any], Array],
    location_information: float,
    scale_information: float,
) -> Family:
    """The location-scale family of a symmetric density. The two informations are those at scale 1."""
    return Family(
        lambda x, location, scale: standard_logpdf((x - location) / scale) - np.log(scale),
        {"location": real, "scale": positive},
        sample=lambda rng, n, location, scale: location + scale * standard_sample(rng, n),
        information=lambda location, scale: [
            [location_information / scale**2, 0],
            [0, scale_information / scale**2],
        ],
        on="location",
        **build_tail_functions(scipy_name, lambda location, scale: (location, scale)),
    )


logistic = _build_symmetric_family(
    "logistic",
    standard_logpdf=lambda z: -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z))),
    standard_sample=lambda rng, n: rng.logistic(size=n),
    location_information=1 / 3,
    scale_information=(3 + np.pi**2) / 9,
)
cauchy = _build_symmetric_family(
    "cauchy",
    standard_logpdf=lambda z: -np.log(np.pi * (1 + z**2)),
    standard_sample=lambda rng, n: rng.standard_cauchy(n),
    location_information=1 / 2,
    scale_information=1 / 2,
)
laplace = _build_symmetric_family(
    "laplace",
    standard_logpdf=lambda z: -np.abs(z) - np.log(2),
    standard_sample=lambda rng, n: rng.laplace(size=n),
    location_information=1,
    scale_information=1,
)


def _compute_student_t_logpdf(x: Array, location: Array, scale: Array, df: Array) -> Array:
    constant = compute_log_rising_factorial(df / 2, 0.5) - LOG_ROOT_2PI - np.log(scale)
    return constant - (df + 1) / 2 * np.log1p(((x - location) / scale) ** 2 / df)


def _compute_student_t_information(location: Array, scale: Array, df: Array) -> list[list[Any]]:
    trigamma_difference = compute_trigamma(df / 2) - compute_trigamma((df + 1) / 2)
    I_df = trigamma_difference / 4 - (df + 5) / (2 * df * (df + 1) * (df + 3))
    I_scale_df = -2 / (scale * (df + 1) * (df + 3))
    return [
        [(df + 1) / (df + 3) / scale**2, 0, 0],
        [0, 2 * df / (df + 3) / scale**2, I_scale_df],
        [0, I_scale_df, I_df],
    ]


student_t = Family(
    _compute_student_t_logpdf,
    {"location": real, "scale": positive, "df": positive},
    sample=lambda rng, n, location, scale, df: location + scale * rng.standard_t(df, n),
    information=_compute_student_t_information,
    on="location",
    **build_tail_functions("t", lambda location, scale, df: (df, location, scale)),
)


@np.errstate(all="ignore")
def _compute_gev_logpdf(x: Array, location: Array, scale: Array, shape: Array) -> Array:
    z = (x - location) / scale
    y = np.where(shape == 0, z, np.log1p(shape * z) / shape)  # y has the standard Gumbel distribution.
    return np.where(shape * z > -1, -np.log(scale) - (1 + shape) * y - np.exp(-y), -np.inf)


def _sample_gev(rng: np.random.Generator, n: Any, location: Array, scale: Array, shape: Array) -> Array:
    y = rng.gumbel(size=n)
    return location + scale * y * scipy.special.exprel(shape * y)


def _evaluate_gev_information_formula(scale: Array, xi: Array) -> Array:
    """From Prescott and Walden (1980, Biometrika 67, 723-724). NaN unless the shape xi exceeds -1/2."""
    g = scipy.special.gamma(2 + xi)
    p = (1 + xi) ** 2 * scipy.special.gamma(np.where(xi > -0.5, 1 + 2 * xi, np.nan))
    q = g * (scipy.special.digamma(1 + xi) + 1 + 1 / xi)
    I_location = p / scale**2
    I_scale = (1 - 2 * g + p) / (xi * scale) ** 2
    I_shape = (np.pi**2 / 6 + (1 - np.euler_gamma + 1 / xi) ** 2 - 2 * q / xi + p / xi**2) / xi**2
    I_location_scale = (g - p) / (xi * scale**2)
    I_location_shape = (p / xi - q) / (xi * scale)
    I_scale_shape = -(1 - np.euler_gamma + (1 - g + p) / xi - q) / (xi**2 * scale)
    return np.array(
        [
            [I_location, I_location_scale, I_location_shape],
            [I_location_scale, I_scale, I_scale_shape],
            [I_location_shape, I_scale_shape, I_shape],
        ]
    )


def _compute_gev_information(location: Array, scale: Array, shape: Array) -> Array:
    """The formula, interpolated linearly across its removable singularity at shape 0."""
    threshold = GEV_INTERPOLATION_THRESHOLD
    is_near_zero = np.abs(shape) < threshold
    upper_weight = (1 + shape / threshold) / 2 * is_near_zero
    lower = _evaluate_gev_information_formula(scale, np.where(is_near_zero, -threshold, shape))
    upper = _evaluate_gev_information_formula(scale, np.full(np.shape(shape), threshold))
    return (1 - upper_weight) * lower + upper_weight * upper


gev = Family(
    _compute_gev_logpdf,
    # For a shape below -1 the density is unbounded at the end of its support, and so is every likelihood.
    {"location": real, "scale": positive, "shape": between(-1, np.inf)},
    sample=_sample_gev,
    information=_compute_gev_information,
    on="location",
    **build_tail_functions("genextreme", lambda location, scale, shape: (-shape, location, scale)),
)


def _compute_uniform_loglik(n: int, minimum: Array, maximum: Array, low: Array, high: Array) -> Array:
    return np.where((low <= minimum) & (maximum <= high), -n * np.log(high - low), -np.inf)


def _raise_no_information(low: float, high: float) -> Array:
    raise ValueError("the uniform family is not regular: it has no Fisher information (chapter 5)")


uniform = Family(
    lambda x, low, high: np.where((low <= x) & (x <= high), -np.log(high - low), -np.inf),
    {"low": real, "high": real},
    sample=lambda rng, n, low, high: rng.uniform(low, high, n),
    information=_raise_no_information,
    statistics=lambda x: {"minimum": x.min(-1), "maximum": x.max(-1)},
    total=_compute_uniform_loglik,
    **build_tail_functions("uniform", lambda low, high: (low, high - low)),
)
