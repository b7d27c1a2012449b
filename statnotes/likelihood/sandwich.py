"""The sandwich covariance of an MLE, J^-1 I J^-1 / n, in place of the inverse information. See chapter 15.

The bread is nJ = j, the observed information. The meat is nI, the sum of U_i U_i' over the independent units:
observations or clusters. In the coordinates z that mle.py describes, the bread is the identity and the meat
is B'(nI)B. Transformed back to theta, that is BB'(nI)BB' = j^-1 (nI) j^-1.
"""

from dataclasses import replace

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array

from .mle import MAX_BLOCK_ELEMENTS, MLE

SINGULAR_SANDWICH_MESSAGE = (
    "The scores do not vary enough for a sandwich: there are too few rows or clusters, or a parameter "
    "belongs to only one of them. The standard errors that this affects are NaN (chapter 15)."
)


def compute_sandwich(mle: MLE, cluster_indices: Array | None) -> Array:
    """The sandwich (B, q, q) in the coordinates z, with NaN for a problem that has no basis."""
    q = mle.free_parameter_count
    Sigma = np.full((len(mle.batch_indices), q, q), np.nan)
    usable_indices = np.flatnonzero(mle.has_basis)
    if q == 0 or usable_indices.size == 0:
        return Sigma
    block_count = min(1 + usable_indices.size * mle.data.n // MAX_BLOCK_ELEMENTS, usable_indices.size)
    for batch_indices in np.array_split(usable_indices, block_count):
        replicate_indices = mle.objective.replicate_indices[batch_indices]
        U = mle.compute_scores(batch_indices)
        G = mle.data.sum_independent_units(U, replicate_indices, cluster_indices)
        Sigma[batch_indices] = formulas.sandwich(A=np.eye(q), G=G)
    return Sigma


def apply_sandwich(mle: MLE, cluster_indices: Array | None) -> MLE:
    """The same estimate with the sandwich as its covariance."""
    return replace(mle, Sigma=compute_sandwich(mle, cluster_indices))
