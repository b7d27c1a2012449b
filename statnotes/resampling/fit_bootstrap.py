"""The bootstrap of an MLE: choose a resampling scheme, and refit the resamples. See chapter 21."""

from dataclasses import replace
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NO_MAXIMUM, merge_warnings
from statnotes.core.validation import check_choice
from statnotes.likelihood.mle import MLE
from statnotes.likelihood.sandwich import compute_sandwich
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.simulation.chunks import run_chunks

from .bootstrap import Bootstrap, summarize_resamples
from .schemes import CaseScheme, ClusterScheme, ParametricScheme, ResampleFits, Scheme, get_sampling_point


def run_bootstrap(
    mle: MLE, replicates: int, kind: str, cluster: Any, rng: Any, chunk_size: int | None, executor: Any
) -> Bootstrap:
    """Refit a single, unrestricted MLE to resamples. `Fit.bootstrap` documents the arguments."""
    with merge_warnings():
        _check_arguments(mle, kind, cluster)
        scheme = _select_scheme(replace(mle, Sigma=None), kind, cluster)
        chunks = scheme.make_chunks(replicates, rng, chunk_size)
        maxima = run_chunks(scheme.fit_resamples, chunks, executor)
        x = np.concatenate([_extract_estimates(maximum) for maximum in maxima], axis=1)
        return summarize_resamples(
            ResampleFits(scheme, chunks, maxima),
            values=mle.space.constrain(x).T,
            statuses=np.concatenate([maximum.status for maximum in maxima]),
            kind=kind if cluster is None else "cluster",
        )


def _check_arguments(mle: MLE, kind: str, cluster: Any) -> None:
    check_choice(kind, "kind", ("case", "cluster", "parametric"))
    if kind == "cluster" and cluster is None:
        raise ValueError('kind="cluster" requires cluster=, with a label for each row')
    if kind == "parametric" and cluster is not None:
        raise ValueError('cluster= is an option of kind="case" and kind="cluster" only')
    if not np.isfinite(mle.theta).any():
        raise ValueError(f'the fit has the status "{mle.status[0]}", so there is no estimate to bootstrap')
    if cluster is None and _has_cluster_sandwich(mle):
        raise ValueError("this fit has a cluster sandwich, so give the bootstrap the same `cluster=`")


def _has_cluster_sandwich(mle: MLE) -> bool:
    if mle.Sigma is None:
        return False
    return not np.allclose(mle.Sigma, compute_sandwich(mle, cluster_indices=None), equal_nan=True)


def _select_scheme(mle: MLE, kind: str, cluster: Any) -> Scheme:
    if kind == "parametric":
        return ParametricScheme(mle, get_sampling_point(mle))
    if cluster is not None:
        return ClusterScheme(mle, _index_clusters(mle, cluster))
    if mle.likelihood.is_ready_family:
        return CaseScheme(mle, is_row_wise=True)
    mle.row_requirements.check_case_resampling("the bootstrap")
    return CaseScheme(mle, mle.row_requirements.dependence.is_row_wise)


def _index_clusters(mle: MLE, cluster: Any) -> Array:
    """Number the clusters that have a positive weight from 0, and return each row's number."""
    data = mle.data
    labels = mle.likelihood.read_clusters(cluster)
    mle.row_requirements.check_cluster_resampling(labels)
    present_labels = np.unique(labels if data.weights is None else labels[data.weights[0] > 0])
    if len(present_labels) < 2:
        raise ValueError("cluster needs at least two different labels")
    # The rows of a cluster whose weights are all 0 contribute nothing, so any number will do for them.
    return np.searchsorted(present_labels, labels) % len(present_labels)


def _extract_estimates(maximum: Maximum) -> Array:
    """The estimates (p, B) on the unconstrained scale.

    A coordinate that diverges in one direction only, as under separation, is infinite and not NaN, so that
    its rank among the resamples is known.
    """
    is_open_left = maximum.is_open[:, 0]
    is_open_right = maximum.is_open[:, 1]
    has_finite_supremum = (maximum.status == NO_MAXIMUM) & (maximum.value < np.inf)
    diverges = np.isnan(maximum.estimate) & (is_open_left != is_open_right) & has_finite_supremum
    return np.where(diverges, np.where(is_open_left, -np.inf, np.inf), maximum.estimate)
