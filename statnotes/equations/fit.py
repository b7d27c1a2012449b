"""A root of estimating equations, with the sandwich and Wald inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import read_clusters
from statnotes.core.results import build_estimate_table, format_status_note
from statnotes.core.status import (
    BOUNDARY,
    MULTIPLE_MAXIMA,
    NO_MAXIMUM,
    NOT_CONVERGED,
    NOT_IDENTIFIED,
    NOT_REGULAR,
    OK,
    warn_inference,
)
from statnotes.core.tables import Table
from statnotes.wald import Estimates, Wald

from .solution import EquationsSolution

STATUS_CAUSES = frozendict(
    {
        NO_MAXIMUM: "no finite root was found, and the equations approach zero as a parameter diverges",
        NOT_IDENTIFIED: "the equations are redundant, or their roots form a ridge",
        BOUNDARY: "the root is on the boundary of a parameter's domain, where the sandwich is not valid",
        MULTIPLE_MAXIMA: "the equations have several roots (see `roots`); choose among them with `start`",
        NOT_REGULAR: "the equations are flat or kinked at the root, jump near it, or do not vary between "
        "observations, so the sandwich is not available, and nearby points may solve them as well",
        NOT_CONVERGED: "no root was found. There may be none inside the domains; otherwise pass a `start`",
    }
)


@dataclass(frozen=True, repr=False, eq=False)
class EquationsFit(Estimates):
    """A root of estimating equations, with the sandwich as `cov`. See chapters 8 and 15.

    Attributes
    ----------
    names : tuple of str
        The names of the parameters.
    estimate, se, cov : ndarray
        The root, and its standard errors and covariance matrix from the sandwich; NaN where undefined.
    status : str
        "ok", or the reason why the usual inference does not apply.
    n : int
        The number of observations.
    roots : ndarray
        A row for every root that the search found. There may be others.

    Examples
    --------
    >>> round(sn.Equations(lambda x, mu: x - mu, {"mu": sn.real}).fit([1, 2, 6])["mu"], 6)
    3.0
    """

    names: tuple[str, ...]
    estimate: Array
    se: Array
    cov: Array
    status: str
    n: int
    roots: Array
    _solution: EquationsSolution
    _wald: Wald
    _cause: str  # why the status is not "ok"

    @property
    def wald(self) -> Wald:
        return self._wald

    @np.errstate(all="ignore")
    def robust(self, cluster: Any = None) -> EquationsFit:
        """The same fit, with the equations summed within clusters for the sandwich. See chapter 15.

        No small-sample factor is applied.

        Parameters
        ----------
        cluster : array_like or str, optional
            A label for each row, or the name of a data argument. Rows with the same label may be dependent.
            By default the rows are independent, as they are for `fit`.

        Returns
        -------
        EquationsFit
            A new fit with the same estimate.

        Raises
        ------
        ValueError
            If a term of the equations depends on rows outside its cluster, other than the past of a series.

        Examples
        --------
        >>> fit = sn.Equations(lambda x, mu: x - mu, {"mu": sn.real}).fit([1, 2, 6, 7])
        >>> fit.robust(cluster=["a", "a", "b", "b"]).se.round(3)  # sqrt(5^2 + 5^2) / 4
        array([1.768])
        """
        solution = self._solution
        if cluster is None:
            labels = None
        elif isinstance(cluster, str):
            labels = read_clusters(solution.data.get_column(cluster), solution.data.n, index=None)
        else:
            labels = read_clusters(cluster, len(solution.is_used), solution.data.index)[solution.is_used]
        solution.check_sandwich(labels)
        return build_fit(solution, labels)

    def build_table(self) -> Table:
        title = f"Estimating equations, n = {self.n}"
        notes = [format_status_note(self.status)]
        return build_estimate_table(self.names, self.estimate, self.se, title, notes)

    def _warn_status(self, status: Array, details: Sequence[str] = ()) -> Any:
        # The inherited explanations refer to a likelihood.
        if self.status != OK:
            warn_inference(f"{self.status}: {self._cause} (chapter 8).{self._solution.detail}")
            return self.status
        return super()._warn_status(status, details)


def build_fit(original: EquationsSolution, cluster_labels: Array | None = None) -> EquationsFit:
    """Compute the standard errors, and warn if the status is not OK."""
    solution = original
    space = solution.space
    cause = ""
    try:
        if cluster_labels is None:
            solution.check_sandwich(None)
    except ValueError as error:  # The root is still right, and `robust` may be given valid clusters.
        solution = solution.set_not_regular_status()
        cause = str(error)
    axes = solution.compute_principal_axes(cluster_labels)
    if cluster_labels is not None and axes.shape[1] < solution.compute_principal_axes().shape[1]:
        solution = solution.set_not_regular_status()  # There are too few clusters.

    undefined = np.full((len(space), 1), np.nan)
    root = solution.roots[:1].T if len(solution.roots) else undefined
    basis = undefined if solution.linearization is None else solution.linearization.steps @ axes
    wald = Wald(
        parameters=space,
        estimate=root,
        free_parameters=space,
        to_theta=space.constrain,
        x=space.unconstrain(root),
        basis=basis[..., None],
        Sigma=np.eye(basis.shape[1]),
    )
    estimate, se, cov = wald.compute_estimates()
    fit = EquationsFit(
        names=space.names,
        estimate=estimate[0],
        se=se[0],
        cov=cov[0],
        status=solution.status,
        n=solution.data.observation_count,
        roots=solution.roots,
        _solution=original,
        _wald=wald,
        _cause=cause or STATUS_CAUSES.get(solution.status, ""),
    )
    fit._warn_status(np.array([solution.status]))
    return fit
