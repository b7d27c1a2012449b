"""The Jacobian of equations that are sums of terms, whatever the units of the unknowns and the equations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.numerics.basis import measure_bounded_step
from statnotes.numerics.differences import round_steps

type TermFunction = Callable[[Array], Array]  # from a point (p,) to the terms (equation, observation)

# Difference steps, as fractions of the basis.
MIN_STEP = 1e-5  # about the cube root of EPS
MAX_STEP = 1e-2
MIN_STEP_ULPS = 1e4  # the floating-point spacings of x that a step should span

MAX_RESCALINGS = 7
BALANCE_LOG10_ATOL = 2.5  # on the eigenvalues of the Gram matrix, whose target is the identity
UNDERFLOW_THRESHOLD = 1e-120  # the inverse square of a smaller scale is not safe to compute
OVERFLOW_THRESHOLD = 1e100  # a direction with a larger Gram entry is shortened by OVERFLOW_SHRINK_FACTOR
OVERFLOW_SHRINK_FACTOR = 1e-3

# Limits on one rescaling of the basis.
MAX_GROWTH_FACTOR = 1e4
MAX_SHRINK_FACTOR = 1e6  # A step that overshot into fast growth exaggerates how much it must shrink.
CORRELATION_RIDGE = 1e-8
MAX_BOUNDED_LENGTH = 1e3  # of a direction on a log or logit scale
MAX_SKEW = 1e8  # of a direction's entries, relative to the diagonal of the basis

RANK_RTOL = 1e-10  # a smaller singular value of the scaled Jacobian is rounding error
JUMP_FACTOR = 20  # a change this many times the intended one is a discontinuity
SMOOTHNESS_RTOL = 0.01  # the largest ratio of second to first differences of a smooth function
MAX_CURVATURE_SHIFT = 0.1  # in steps: the largest effect of the second differences on a regular root


@dataclass(frozen=True)
class Linearization:
    """A linear approximation to the sums of the terms G near x."""

    x: Array
    G: Array
    basis: Array  # directions that change the terms by about their own size, each in a different way
    steps: Array  # the difference steps, as columns
    A: Array  # the change in the sums along each step
    A_inverse: Array  # a pseudo-inverse if A is singular
    is_smooth: bool
    is_regular: bool

    @cached_property
    def standard_errors(self) -> Array:
        """The sandwich standard error of the root along each step, in steps."""
        influence = self.A_inverse @ self.G
        return np.sqrt(np.einsum("kn,kn->k", influence, influence))


class _Differences(NamedTuple):
    """Central differences of the terms along a basis."""

    relative_step: float
    steps: Array
    first: Array  # (step, equation, observation): the change in the terms over two steps
    second: Array  # (equation, step): second differences of the sums
    grams: Array  # (equation, step, step): inner products of the changes over one step
    norms: Array  # (equation, step): the norms of those changes


def linearize(
    terms: TermFunction, space: Parameters, x: Array, G: Array, basis: Array | None
) -> Linearization:
    """Differentiate at x, where the terms are G, rescaling `basis` until it suits the terms."""
    if basis is None:
        basis = np.diag(np.where(space.is_bounded | (x == 0), 1, np.abs(x)))
    resolution = space.compute_resolution(x)
    sums = G.sum(axis=1)
    term_norms = np.sqrt(np.einsum("kn,kn->k", G, G))
    varies = np.ptp(G, axis=1) > 0

    is_balanced = False
    for _ in range(MAX_RESCALINGS):
        relative_step = np.clip(MIN_STEP_ULPS * (resolution / np.diag(basis)).max(), MIN_STEP, MAX_STEP)
        steps = round_steps(space, x[:, None], relative_step * basis[..., None])[..., 0]
        differences = _compute_differences(terms, x, sums, relative_step, steps, G.shape[1])
        # An equation whose terms are all equal, such as ratio - a / b, has no scale of its own.
        scale = np.where(varies, relative_step * term_norms, differences.norms.max(axis=1))
        weights = np.where(scale > UNDERFLOW_THRESHOLD, scale**-2.0, 0)
        gram = np.einsum("kij,k->ij", differences.grams, weights)
        overflowed = ~(np.diag(gram) < OVERFLOW_THRESHOLD)
        if overflowed.any():
            basis = basis * np.where(overflowed, OVERFLOW_SHRINK_FACTOR, 1)
            continue
        is_balanced = bool((np.abs(np.log10(np.linalg.eigvalsh(gram))) < BALANCE_LOG10_ATOL).all())
        if is_balanced:
            break
        basis = _rebalance_basis(space, basis, gram)

    A = np.nan_to_num(differences.first.sum(axis=2).T / 2, posinf=0, neginf=0)
    A_inverse, has_full_rank = _invert_jacobian(A, differences)
    is_regular = (
        is_balanced and has_full_rank and np.abs(A_inverse @ differences.second).max() < MAX_CURVATURE_SHIFT
    )
    return Linearization(
        x=x,
        G=G,
        basis=basis,
        steps=steps,
        A=A,
        A_inverse=A_inverse,
        is_smooth=_is_smooth(differences, term_norms, varies),
        is_regular=bool(is_regular),
    )


def _compute_differences(
    terms: TermFunction, x: Array, sums: Array, relative_step: float, steps: Array, n: int
) -> _Differences:
    p = len(x)
    first = np.empty((p, p, n))
    second = np.empty((p, p))
    for j, step in enumerate(steps.T):
        forward = terms(x + step)
        backward = terms(x - step)
        np.subtract(forward, backward, out=first[j])
        second[:, j] = forward.sum(axis=1) + backward.sum(axis=1) - 2 * sums
    grams = np.array([changes @ changes.T for changes in first.swapaxes(0, 1)]) / 4
    norms = np.sqrt(np.einsum("kjj->kj", grams))
    return _Differences(relative_step, steps, first, second, grams, norms)


def _rebalance_basis(space: Parameters, basis: Array, gram: Array) -> Array:
    """An upper triangular basis whose Gram matrix is nearer the identity."""
    identity = np.eye(len(gram))
    norms = np.maximum(np.sqrt(np.diag(gram)), 1 / MAX_GROWTH_FACTOR)
    correlation = gram / norms / norms[:, None] * (1 - identity) + (1 + CORRELATION_RIDGE) * identity
    decorrelation = np.linalg.inv(np.linalg.cholesky(correlation)).T
    basis = basis / np.minimum(norms, MAX_SHRINK_FACTOR) @ decorrelation
    basis = np.triu(basis) / np.maximum(1, measure_bounded_step(space, basis) / MAX_BOUNDED_LENGTH)
    skew = (np.abs(basis) / np.diag(basis)[:, None]).max(axis=0)
    return basis / np.maximum(1, skew / MAX_SKEW)


def _invert_jacobian(A: Array, differences: _Differences) -> tuple[Array, bool]:
    """The pseudo-inverse of A, and whether A has full rank, whatever the units of the equations."""
    n = differences.first.shape[2]
    equation_scale = np.sqrt(n) * np.nan_to_num(differences.norms, posinf=0).max(axis=1, keepdims=True)
    equation_scale[equation_scale == 0] = 1
    U, s, Vt = np.linalg.svd(A / equation_scale)
    A_inverse = Vt.T * np.where(s > RANK_RTOL, 1 / s, 0) @ U.T / equation_scale.T
    return A_inverse, s[-1] > RANK_RTOL


def _is_smooth(differences: _Differences, term_norms: Array, varies: Array) -> bool:
    """Whether every equation changes along some step, with neither a jump nor a kink."""
    n = differences.first.shape[2]
    h = differences.relative_step
    change = differences.norms
    has_no_jump = (change < JUMP_FACTOR * h * term_norms[:, None]) & (h < MAX_STEP) | ~varies[:, None]
    has_no_kink = np.abs(differences.second) < SMOOTHNESS_RTOL * np.sqrt(n) * change
    return bool(((change > 0) & has_no_jump & has_no_kink).any(axis=1).all())
