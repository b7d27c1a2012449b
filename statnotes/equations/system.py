"""Estimating equations: a user's function g, bound to data and solved."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import assign_data_names, get_data_arguments, read_sample
from statnotes.core.domains import MAX_PARAMETERS, Domain, Parameters
from statnotes.core.progress import show_progress
from statnotes.core.tables import Picklable
from statnotes.evaluation.functions import check_signature
from statnotes.evaluation.read_only import protect_arguments
from statnotes.evaluation.row_requirements import RowRequirements, check_weights
from statnotes.numerics.roots.multistart import RootSet, find_roots, solve_from_starts
from statnotes.numerics.roots.result import RootResult
from statnotes.numerics.roots.verification import is_linearization_valid

from .fit import EquationsFit, build_fit
from .solution import EquationsSolution
from .terms import EquationTerms

MAX_DIRECT_ROW_COUNT = 5000  # With more rows, the roots are first sought on a subsample.
PILOT_ROW_COUNT = 1000


class Equations(Picklable):
    """Estimation by solving sum g(x_i, theta) = 0. See chapters 8 and 15.

    The sandwich assumes independent observations and a g without jumps. Kinks, such as Huber's, are allowed;
    a sign or an indicator gives a root with no standard error. So does a term that depends on other rows,
    as through `x.mean()`: give the mean its own equation. Terms may depend on their own group, with
    `robust(cluster=)`, or on the past of a series.

    Parameters
    ----------
    g : callable
        Takes the data arrays by position and the parameters by name. It returns a row for each observation
        and a column for each equation, or a list of the columns. There are as many equations as parameters.
    params : dict
        The domain of each parameter, by name, such as ``{"mu": sn.real}``.

    Examples
    --------
    >>> huber = sn.Equations(lambda x, mu: np.clip(x - mu, -1, 1), {"mu": sn.real})
    >>> huber.fit([10, 10.5, 11, 50])
    Estimating equations, n = 4
        estimate      se
    mu     10.83  0.4513
    """

    def __init__(self, g: Callable, params: Mapping[str, Domain]) -> None:
        self.space = Parameters(params)
        if not callable(g):
            raise TypeError(f"g must be callable, got {type(g).__name__}")
        self.g = protect_arguments(g)
        if not 0 < len(self.space) <= MAX_PARAMETERS:
            raise ValueError(f"params must have 1 to {MAX_PARAMETERS} parameters, got {len(self.space)}")

    @show_progress
    def fit(self, *data: Any, start: Mapping[str, Any] | None = None, weights: Any = None) -> EquationsFit:
        """Solve the equations, searching from several starts. See chapter 8.

        Of several roots, the estimate is the one reached from `start`, or else the steepest.

        Parameters
        ----------
        *data : array_like
            The data arguments of `g`, each with a row for each observation.
        start : dict, optional
            Starting values for some or all of the parameters.
        weights : array_like, optional
            Counts: every result is that of the rows repeated so many times.

        Returns
        -------
        EquationsFit
            The root, with its sandwich covariance and status.

        Raises
        ------
        ValueError
            If `g` returns the wrong shape, or is not finite at any start.

        Examples
        --------
        >>> sn.Equations(lambda y, x, r: y - r * x, {"r": sn.real}).fit([2, 3, 7], [1, 2, 3]).se.round(4)
        array([0.2357])
        """
        check_signature(self.g, "g", len(data), list(self.space.declared))
        if not data:
            raise TypeError("fit() requires at least one data array")
        sample = read_sample(
            assign_data_names(get_data_arguments(self.g, self.space.declared), data), weights
        )
        space = Parameters(self.space.declared, sample.column_labels)
        check_weights(EquationTerms(self.g, space, sample))

        is_used = np.ones(sample.n, bool) if sample.weights is None else sample.weights[0] > 0
        terms = EquationTerms(self.g, space, sample if is_used.all() else sample.select_rows(is_used))
        status, roots, regular_root = _solve_equations(terms, space.read_start(start))
        solution = EquationsSolution(space, terms.data, is_used, status, roots)
        if not len(roots) and terms.error is not None:
            solution = replace(solution, detail=f" At some parameter values g raised {terms.error!r}.")
        if regular_root is not None:
            solution = _attach_sandwich(solution, terms, regular_root, is_weighted=weights is not None)
        return build_fit(solution)


def _solve_equations(terms: EquationTerms, start: Array) -> RootSet:
    pilot_results = _solve_subsample(terms, start) if terms.data.n > MAX_DIRECT_ROW_COUNT else []
    try:
        return find_roots(terms, terms.space, terms.columns, start, pilot_results)
    except FloatingPointError:
        terms.data.check_finite_values()
        if terms.error is not None:
            raise ValueError(
                f"g fails or is not finite at every parameter value tried: {terms.error!r}"
            ) from terms.error
        raise ValueError(
            "g is not finite at any parameter value tried; check the data, or pass a `start`"
        ) from None


def _solve_subsample(terms: EquationTerms, start: Array) -> list[RootResult]:
    rows = np.sort(np.random.default_rng(0).choice(terms.data.n, PILOT_ROW_COUNT, replace=False))
    subsample = EquationTerms(terms.g, terms.space, terms.data.select_rows(rows))
    try:
        return solve_from_starts(subsample, terms.space, subsample.columns, start)
    except ValueError, IndexError, FloatingPointError:  # g may use full-length arrays of its own.
        return []


def _attach_sandwich(
    solution: EquationsSolution, terms: EquationTerms, root: RootResult, *, is_weighted: bool
) -> EquationsSolution:
    """Check that the sandwich is valid at the root. If it is not, the result is NOT_REGULAR."""
    theta = solution.roots[0]
    linearization = root.linearization
    check_weights(terms, theta)

    G = terms.evaluate_unweighted_terms(root.x) if is_weighted else linearization.G
    solution = solution.attach_linearization(linearization, G, RowRequirements(terms, theta))
    if is_linearization_valid(terms, root, solution.compute_principal_axes()):
        return solution
    return solution.set_not_regular_status()
