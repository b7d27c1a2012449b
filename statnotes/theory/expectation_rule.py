"""Quadrature rules for expectations under a frozen scipy.stats distribution."""

from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.quadrature.rule import COARSE_WEIGHTS, NODES, WEIGHTS

MAX_HALF_WIDTH = 2**17  # support points of a discrete distribution, on each side of its median
NEGLIGIBLE_TAIL_MASS = 1e-40  # The support is truncated once its outer half has less mass than this.
MAX_MISSING_MASS = 1e-8
MIN_NODE_MASS = 1e-100
MAX_NODE_MAGNITUDE = 1e100
FAR_TAIL_EXPONENT = 0.8  # The far tail is beyond the smallest tail probability raised to this power.
MAX_FAR_TAIL_FRACTION = 1e-5  # An expectation with a larger share from the far tail counts as infinite.
# Panels in minus the log of a tail probability. The first are short, for a density with a cusp at its median.
PANEL_EDGES = np.array([0, 1e-6, 1e-4, 0.003, 0.03, 0.15, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 230])


class ExpectationRule(NamedTuple):
    """E h(X) is approximately h(nodes) @ weights."""

    nodes: Array  # increasing
    weights: Array
    coarse_weights: Array  # of a lower-order rule on the same nodes, to estimate the error
    is_far_tail: Array

    def is_divergent(self, values: Array) -> bool:
        """Whether the far tail dominates the expectation of any row of `values`."""
        magnitudes = np.abs(values)
        tail_part = magnitudes @ (self.weights * self.is_far_tail)
        return not (tail_part <= MAX_FAR_TAIL_FRACTION * magnitudes @ self.weights).all()


def build_expectation_rule(truth: Any, subdivision_count: int = 1) -> ExpectationRule:
    """The rule for `truth`, a frozen scipy.stats distribution or one that has no shape parameters.

    Each panel of a continuous distribution is split into `subdivision_count` equal panels.
    """
    family = getattr(truth, "dist", truth)
    if not hasattr(truth, "isf") or (family is truth and family.numargs):
        raise TypeError(f"truth must be a frozen scipy.stats distribution, such as norm(0, 2), not {truth!r}")
    median = truth.median()
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError("truth must be one distribution, with valid parameters")
    if hasattr(family, "xk"):
        return _build_tabulated_rule(truth, family)
    if hasattr(truth, "pmf"):
        return _build_lattice_rule(truth, median)
    return _build_continuous_rule(truth, median, subdivision_count)


def _build_tabulated_rule(truth: Any, family: Any) -> ExpectationRule:
    """The exact rule for `rv_discrete(values=(xk, pk))`, which may be shifted by `loc`."""
    shift = truth.support()[0] - family.xk[0]
    has_mass = family.pk > 0
    nodes = (family.xk + shift)[has_mass]
    masses = family.pk[has_mass]
    return ExpectationRule(nodes, masses, masses, is_far_tail=np.zeros(len(nodes), bool))


def _build_lattice_rule(truth: Any, median: float) -> ExpectationRule:
    """Sum over a window about the median, doubled until its outer half has negligible mass."""
    low, high = truth.support()
    for half_width in 2 ** np.arange(5, MAX_HALF_WIDTH.bit_length()):
        nodes = np.arange(max(low, median - half_width), min(high, median + half_width) + 1)
        masses = truth.pmf(nodes)
        is_far_tail = (np.abs(nodes - median) > half_width / 2) & (high - low > half_width)
        if masses @ is_far_tail < NEGLIGIBLE_TAIL_MASS:
            break
    if masses.sum() < 1 - MAX_MISSING_MASS:
        raise ValueError(f"truth is spread over too many values: the limit is {MAX_HALF_WIDTH} on each side")
    has_mass = masses > MIN_NODE_MASS
    return ExpectationRule(nodes[has_mass], masses[has_mass], masses[has_mass], is_far_tail[has_mass])


def _build_continuous_rule(truth: Any, median: float, subdivision_count: int) -> ExpectationRule:
    """On each side of the median, integrate over s, where the tail has probability u = exp(-s) / 2."""
    starts = np.linspace(PANEL_EDGES[:-1], PANEL_EDGES[1:], subdivision_count, endpoint=False, axis=1)
    edges = np.append(starts, PANEL_EDGES[-1])
    widths = np.diff(edges)[:, None]
    s = (edges[:-1, None] + widths * NODES).ravel()
    u = np.exp(-s) / 2
    nodes = np.r_[truth.ppf(u)[::-1], truth.isf(u)]
    is_usable = np.abs(nodes) < MAX_NODE_MAGNITUDE

    # A quantile that rounds to an end of the support moves inside it, where the log-density is finite.
    low, high = truth.support()
    inner_low = max(np.nextafter(low, high), low + 1e-300)
    inner_high = min(np.nextafter(high, low), high - 1e-300)
    nodes = np.clip(nodes, inner_low, inner_high)[is_usable]

    def mirror_values(one_side: Array) -> Array:
        return np.r_[one_side[::-1], one_side][is_usable]

    weights = mirror_values(u * (widths * WEIGHTS).ravel())
    coarse_weights = mirror_values(u * (widths * COARSE_WEIGHTS).ravel())
    tail_probabilities = mirror_values(u)
    smallest = np.where(nodes < median, tail_probabilities[0], tail_probabilities[-1])
    return ExpectationRule(
        nodes,
        weights / weights.sum(),
        coarse_weights / coarse_weights.sum(),
        is_far_tail=tail_probabilities <= smallest**FAR_TAIL_EXPONENT,
    )
