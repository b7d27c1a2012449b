"""Random sample sizes, units and data sets."""

import numpy as np


def draw_sample_size(rng, minimum=5, maximum=300):
    """Draw an integer that is uniform on the log scale."""
    return int(np.exp(rng.uniform(np.log(minimum), np.log(maximum))))


def draw_unit(rng):
    """Draw a power of ten between 1e-6 and 1e6."""
    return 10.0 ** rng.integers(-6, 7)


# A sampler maps (rng, n) to a list of data columns and a list of true parameter values.


def make_iid_sampler(draw_values, *parameter_ranges):
    """Build a sampler from `draw_values(rng, *theta, n)` and a range for each parameter."""

    def draw_sample(rng, n):
        theta = [rng.uniform(*limits) for limits in parameter_ranges]
        return [draw_values(rng, *theta, n).astype(float)], theta

    return draw_sample


def make_regression_sampler(
    draw_response, *parameter_ranges, draw_covariate=lambda rng, n: rng.normal(size=n)
):
    """Build a sampler from `draw_response(rng, x, *theta)` and a range for each parameter."""

    def draw_sample(rng, n):
        theta = [rng.uniform(*limits) for limits in parameter_ranges]
        x = draw_covariate(rng, n)
        return [draw_response(rng, x, *theta).astype(float), x], theta

    return draw_sample


def draw_censored_weibull(rng, n):
    shape = rng.uniform(0.6, 3)
    scale = rng.uniform(0.5, 3)
    lifetime = scale * rng.weibull(shape, n)
    censoring_time = rng.uniform(0, 4 * scale, n)
    event = (lifetime < censoring_time).astype(float)
    return [np.minimum(lifetime, censoring_time), event], [shape, scale]


def draw_interval_censored_weibull(rng, n):
    shape = rng.uniform(1, 2.5)
    scale = rng.uniform(1.5, 3)
    lifetime = scale * rng.weibull(shape, n)
    low = np.minimum(np.floor(lifetime), 4)
    high = np.where(lifetime > 4, np.inf, low + 1)
    return [low, high], [shape, scale]


def draw_normal_mixture(rng, n):
    weight = rng.uniform(0.25, 0.75)
    mean = rng.uniform(-2, 9)
    distance = rng.uniform(3, 6)
    sd = rng.uniform(0.6, 1.1)
    x = mean + distance * (rng.random(n) > weight) + sd * rng.normal(size=n)
    return [x], [weight, mean, distance, sd]
