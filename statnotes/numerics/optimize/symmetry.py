"""Maxima that tie because the objective is invariant under a change of sign or a permutation."""

from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.domains import Domain
from statnotes.numerics.basis import compute_row_norms
from statnotes.numerics.objective import Objective

from .maximum import Iterate

MAX_PERMUTED_COORDINATES = 12  # With more, only changes of sign are tried.
MAX_PERMUTED_VECTOR_SIZE = 5  # A longer vector holds coefficients, not the components of a mixture.
IMAGE_TOLERANCE = 0.01  # An image whose value is this near the maximum is worth a search.


class SymmetricImages(NamedTuple):
    """Images (p, B) of a maximum that have its value; NaN where there is none."""

    first: Array
    nearest_start: Array


def find_symmetric_images(
    objective: Objective, iterate: Iterate, batch_indices: Array, start: Array
) -> SymmetricImages:
    domains = tuple(objective.space.domains)
    longest_vector = max((domain.size or 1 for domain in domains), default=1)
    permute = len(domains) <= MAX_PERMUTED_COORDINATES and longest_vector <= MAX_PERMUTED_VECTOR_SIZE
    permutations, signs = _list_symmetries(domains, permute)
    problems = np.arange(len(batch_indices))
    se = np.nan_to_num(compute_row_norms(iterate.basis))[:, None]
    x = first = iterate.x
    for exchange in range(len(x)):  # One exchange at a time sorts any number of components.
        images = x[permutations] * signs[..., None]
        is_distinct = (np.abs(images - x[:, None]) > se).any(axis=0)
        is_tied = (objective(images, batch_indices) > iterate.value - IMAGE_TOLERANCE) & is_distinct
        if exchange == 0:
            first = np.where(is_tied.any(axis=0), images[:, is_tied.argmax(axis=0), problems], np.nan)
        distance = np.where(is_tied, measure_squared_distance(start[:, None], images), np.inf)
        is_nearer = distance.min(axis=0) < measure_squared_distance(start, x)
        if not is_nearer.any():
            break
        x = np.where(is_nearer, images[:, distance.argmin(axis=0), problems], x)
    return SymmetricImages(first, np.where((x != iterate.x).any(axis=0), x, np.nan))


def measure_squared_distance(start: Array, x: Array) -> Array:
    """Over the coordinates in which `start` is not NaN."""
    return np.nansum((x - start) ** 2, axis=0)


@cache
def _list_symmetries(domains: tuple[Domain, ...], permute: bool) -> tuple[Array, Array]:
    """Candidate symmetries (p, K): the index that each coordinate comes from, and its sign."""
    p = len(domains)
    identity = np.arange(p)
    negated = [*combinations(identity, 1), *(combinations(identity, 2) if permute else []), tuple(identity)]
    symmetries = [(identity, np.where(np.isin(identity, indices), -1.0, 1)) for indices in negated]
    # Exchanging two components takes their weight to one minus itself, which negates its logit.
    is_weight = np.array([domain.high - domain.low < np.inf for domain in domains])
    for first, offset, stride, count in product(
        identity if permute else [], identity[1:], (1, 2, 3), (1, 2, 3)
    ):
        left = first + stride * np.arange(count)
        right = left + offset
        is_exchange = right[-1] < p and not set(left) & set(right) and (count > 1 or stride == 1)
        if is_exchange and all(domains[j] == domains[k] for j, k in zip(left, right, strict=True)):
            permutation = identity.copy()
            permutation[left] = right
            permutation[right] = left
            symmetries.append((permutation, np.ones(p)))
            symmetries.append((permutation, np.where(is_weight & (permutation == identity), -1.0, 1)))
    unique = np.unique(np.array(symmetries).reshape(len(symmetries), -1), axis=0).T
    return unique[:p].astype(int), unique[p:]
