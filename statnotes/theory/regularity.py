"""Numerical checks, on seeded samples, of the Cramér-Rao bound's conditions and of its attainment."""

from collections.abc import Callable

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import read_sample
from statnotes.likelihood.loglik import Likelihood
from statnotes.model import Model
from statnotes.numerics.basis import make_diagonal
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.scale import estimate_scale

NOT_REGULAR_PREFIX = "the model is not regular, so the Cramér-Rao bound does not apply (chapter 5): "

PROBE_FACTORS = (1 - 1e-4, 1 + 1e-4)  # times each parameter: the data for a model with no sampler
SUPPORT_STEP = 0.01  # on the unconstrained scale, in the test for a moving support
SUPPORT_RELATIVE_STEP = 1e-3  # the smallest such step for an unbounded parameter, relative to its value
MIN_TYPICAL_LOGPDF = -100  # An observation with a lower log-density may reach -inf by underflow.

MAX_MEAN_SCORE_Z = 7  # standard errors, beyond which a simulated mean score is not zero
MEAN_SCORE_ATOL = 1e-2  # the differencing error of a sample's score, in units of a coordinate's scale

MIN_SCORE_NOISE = 1e-8  # the relative error of a numerical score is taken to be at least this
MAX_SCORE_NOISE = 1e-3  # With noisier scores, a small residual does not establish attainment.
RESIDUAL_NOISE_FACTOR = 10  # A relative residual up to this multiple of the noise counts as zero.
CHECK_STEP_FACTOR = 1.7  # A second difference step, whose scores reveal the noise.


def build_sample_likelihood(
    model: Model, theta: Array, row_count: int, covariates: dict[str, Array]
) -> Likelihood:
    """The likelihood of seeded replicates from the model at theta.

    Without a sampler, the data are values next to the parameters, where a moving support would end.
    """
    specification = model.specification
    functions = [function for function in (specification.sample, specification.information) if function]
    required = {name for function in functions for name in specification.get_covariates(function)}
    if required != set(covariates):
        raise ValueError(f"covariates must give exactly {sorted(required)}, not {sorted(covariates)}")
    if specification.sample is None:
        probes = np.resize(np.outer(theta, PROBE_FACTORS), row_count)
        data = read_sample({name: covariates.get(name, probes) for name in specification.data_names})
    else:
        arguments = {name: covariates[name] for name in specification.get_covariates(specification.sample)}
        arguments |= model.space.to_kwargs(theta)
        replicate_count = 100 + 5 * len(theta)
        data = specification.draw_samples(np.random.default_rng(0), replicate_count, row_count, arguments)
    return Likelihood(specification, data)


def check_fixed_support(samples: Likelihood, theta: Array) -> None:
    """Raise ValueError if a small change of a parameter makes a typical observation impossible."""
    space = samples.space
    has_sampler = samples.specification.sample is not None
    data_range = np.ptp(samples.data.columns[0]) if has_sampler else 0
    unbounded_steps = np.maximum(SUPPORT_RELATIVE_STEP * np.abs(theta), SUPPORT_STEP * min(data_range, 1))
    steps = np.diag(np.where(space.is_bounded, SUPPORT_STEP, unbounded_steps))
    x = space.unconstrain(theta)[:, None]
    replicate_indices = np.arange(samples.data.replicate_count)
    points = space.constrain(np.c_[x, x + steps, x - steps])[..., None].repeat(len(replicate_indices), axis=2)
    try:
        terms = samples.terms.evaluate(points, replicate_indices, summed=False)
    except ValueError, TypeError, IndexError:
        if has_sampler:
            raise
        return  # The probes do not have the shape of this model's data.
    if ((terms[0] > MIN_TYPICAL_LOGPDF) & (terms[1:] == -np.inf)).any():
        raise ValueError(NOT_REGULAR_PREFIX + "its support moves with the parameters")


def check_mean_score(samples: Likelihood, theta: Array, information: Array) -> None:
    """Raise ValueError if the mean simulated score differs from zero by more than its Monte Carlo error."""
    x = samples.space.unconstrain(theta)[:, None]
    unweighted = samples.replace_data(samples.data.expand_weights())
    scales = estimate_scale(unweighted.objective, x, FIRST_PROBLEM)
    U = samples.compute_scores(samples.objective, x, make_diagonal(scales)).sum(axis=1)
    # If a rare event was never drawn, the scores' sample variance is far too small. The information is not.
    constrained_scales = scales[:, 0] * samples.space.differentiate_transform(theta)[0]
    variance = np.fmax(U.var(axis=0), np.diag(information) * constrained_scales**2)
    standard_error = np.sqrt(variance / len(U))
    if not (np.abs(U.mean(axis=0)) <= MAX_MEAN_SCORE_Z * standard_error + MEAN_SCORE_ATOL).all():
        raise ValueError(NOT_REGULAR_PREFIX + "the score of its own samples does not have mean zero")


def detect_attainment(
    samples: Likelihood, x: Array, basis: Array, compute_mean: Callable[[Array], Array]
) -> Array | None:
    """For each entry of the mean m, whether one estimator attains the bound near x; None if undecided.

    It does if a statistic S = m(x) + a'U(x) is also m(y) + c'U(y) at other parameter values y. `x` (p, 1) is
    unconstrained, and one observation's information is the identity in `basis` (p, p).
    """
    p = len(x)
    sd = np.linalg.norm(basis, axis=1, keepdims=True)
    scales = np.where(samples.space.is_bounded[:, None], 1, np.maximum(sd, np.abs(x) / 10))
    offsets = np.minimum(scales, 100 * sd) * np.random.default_rng(0).uniform(-0.4, 0.4, (p, 2 * p + 4))

    def compute_scores(point: Array, step_factor: float = 1) -> Array:
        steps = make_diagonal(step_factor * sd) / np.sqrt(samples.n)
        return samples.compute_scores(samples.objective, point, steps).sum(axis=1) / step_factor

    U = compute_scores(x)
    replicate_count = len(U)
    if len(np.unique(U.round(4), axis=0)) < p + 2:  # So few distinct scores are always linearly related.
        return None

    # At each y, a'U must be exactly linear in U(y), with the intercept m(y) - m(x). Stack these as A a = b.
    A_blocks = []
    b_blocks = []
    noise = MIN_SCORE_NOISE
    mean_changes = compute_mean(x + offsets) - compute_mean(x)
    for offset, mean_change in zip(offsets.T, mean_changes.T, strict=True):
        y = x + offset[:, None]
        U_y = compute_scores(y)
        score_noise = (np.std(U_y - compute_scores(y, CHECK_STEP_FACTOR), axis=0) / U_y.std(axis=0)).max()
        if not np.isfinite(score_noise + mean_change).all():
            return None
        noise = max(noise, score_noise)
        design = np.c_[np.ones(replicate_count), U_y]
        coefficients = np.linalg.lstsq(design, U)[0]
        A_blocks += [coefficients[:1], (U - design @ coefficients) / np.sqrt(replicate_count)]
        b_blocks += [mean_change[None], np.zeros((replicate_count, len(mean_change)))]

    A = np.concatenate(A_blocks)
    b = np.concatenate(b_blocks)
    residual_norms = np.linalg.norm(A @ np.linalg.lstsq(A, b)[0] - b, axis=0)
    is_attained = residual_norms <= RESIDUAL_NOISE_FACTOR * noise * np.linalg.norm(b, axis=0)
    return None if noise > MAX_SCORE_NOISE and is_attained.any() else is_attained
