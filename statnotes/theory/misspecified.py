"""The limit and the asymptotic variance of the MLE when the model is misspecified."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.results import format_status_note
from statnotes.core.status import (
    EXPLANATIONS,
    NO_MAXIMUM,
    NOT_CONVERGED,
    NOT_IDENTIFIED,
    NOT_REGULAR,
    OK,
    warn_inference,
)
from statnotes.core.tables import Result, Table, format_with_uncertainty
from statnotes.likelihood.loglik import Likelihood
from statnotes.model import Model
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.derivatives import differentiate_terms
from statnotes.numerics.optimize.maximum import Maximum
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.search.global_search import find_global_maximum

from .expectation_rule import ExpectationRule, build_expectation_rule
from .smoothed_maximum import find_smoothed_maximum

QUADRATURE_RTOL = 3e-4  # between the fine and the coarse rule, for I and J
# The score's variance is singular if an eigenvalue is below this fraction of its largest entry,
SCORE_EIGENVALUE_RTOL = 1e-10
MIN_SCORE_VARIANCE_SCALE = 1e-4  # or of this, in coordinates where J is the identity.
DENSE_SUBDIVISION_COUNT = 200  # of each panel; the error at a kink falls as its square
START_PROBABILITIES = np.linspace(0.01, 0.99, 50)  # The truth's quantiles here suggest starting values.
OUTSIDE_SUPPORT_MESSAGE = (
    "the truth puts mass outside the model's support, so E log f is -inf everywhere (chapter 15)"
)


@dataclass(frozen=True, repr=False, eq=False)
class PseudoTrue(Result):
    """The pseudo-true value, and matrices for one observation there. See chapter 15.

    Attributes
    ----------
    names : tuple of str
        The names of the parameters.
    value : ndarray
        The parameter that maximises E log f.
    J : ndarray
        The expected negative Hessian.
    I : ndarray
        The variance of the score.
    G : ndarray
        The Godambe information J I^-1 J.
    sandwich : ndarray
        J^-1 I J^-1, the limiting variance of sqrt(n) (MLE - value).
    inverse_J : ndarray
        The limiting variance that the model itself implies.
    status : str
        "ok", or the reason why some of these are NaN.
    """

    names: tuple[str, ...]
    value: Array
    J: Array
    I: Array
    G: Array
    sandwich: Array
    inverse_J: Array
    status: str

    def build_table(self) -> Table:
        columns = zip(self.names, self.value, np.diag(self.sandwich), np.diag(self.inverse_J), strict=True)
        rows = [
            [name, format_with_uncertainty(value, np.fmin(robust, naive) ** 0.5), robust, naive]
            for name, value, robust, naive in columns
        ]
        header = ["", "pseudo-true", "sandwich", "inverse J"]
        return Table(header, rows, notes=[format_status_note(self.status)])


@np.errstate(all="ignore")
def pseudo_true(model: Model, truth: Any, *, start: Mapping[str, Any] | None = None) -> PseudoTrue:
    """The parameter that maximises E log f(X) when X follows `truth`, and the sandwich. See chapter 15.

    Expectations are by quadrature, and one that the far tail dominates counts as infinite. If the
    log-density has a kink, as the Laplace's has, then `truth` must be continuous, J is the negative Hessian
    of E log f, and the matrices are accurate to about 0.5%.

    Parameters
    ----------
    model : Model
        The model that is fitted.
    truth : frozen scipy.stats distribution
        The distribution of the data, continuous or discrete.
    start : dict, optional
        Starting values for the search, by name.

    Returns
    -------
    PseudoTrue
        The pseudo-true value, with the information matrices and the sandwich for one observation.

    Raises
    ------
    ValueError
        If `truth` has mass outside the model's support.

    Examples
    --------
    >>> import scipy.stats
    >>> sn.pseudo_true(sn.families.poisson, scipy.stats.geom(0.25))
          pseudo-true  sandwich  inverse J
    mean            4        12          4
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be an sn.Model, not {model!r}")
    expectation = ExpectedLoglik(model, build_expectation_rule(truth))
    maximum = expectation.find_maximum(start)
    status = str(maximum.status[0])
    value = model.space.constrain(maximum.estimate[:, 0])

    if expectation.rule.is_divergent(expectation.evaluate_terms(maximum.x[:, None])[0]):
        cause = "E log f is not finite, or converges too slowly to compute: the truth's tails are too heavy"
        return expectation.report_failure(NO_MAXIMUM, cause)
    if status == OK and (result := expectation.compute_sandwich(maximum, value)):
        return result
    if status in (OK, NOT_REGULAR, NOT_CONVERGED, NOT_IDENTIFIED) and not hasattr(truth, "pmf"):
        # Few nodes make a kink look like a corner or a flat top of E log f, which is itself smooth.
        dense_expectation = ExpectedLoglik(model, build_expectation_rule(truth, DENSE_SUBDIVISION_COUNT))
        if result := dense_expectation.compute_nonsmooth_sandwich(maximum.x[:, 0]):
            return result
    if status == NOT_REGULAR:
        cause = "E log f has a kink at its maximum, or the model's support moves"
        return expectation.report_failure(NOT_REGULAR, cause)
    if status in (OK, NOT_CONVERGED):
        cause = "the quadrature or the search is inaccurate: the truth or the model is not smooth enough"
        return expectation.report_failure(NOT_CONVERGED, cause)
    return expectation.report_failure(status, EXPLANATIONS.get(status), value=value)


class ExpectedLoglik:
    """n E log f, as the weighted log-likelihood of the n nodes of a quadrature rule."""

    def __init__(self, model: Model, rule: ExpectationRule) -> None:
        self.model = model
        self.space = model.space
        self.rule = rule
        self.n = len(rule.nodes)
        try:
            self.node_data = model.likelihood(rule.nodes).data
        except ValueError as error:
            raise ValueError(f"{OUTSIDE_SUPPORT_MESSAGE}: {error}") from None
        self.likelihood = self._build_likelihood(rule.weights)

    def _build_likelihood(self, weights: Array) -> Likelihood:
        return self.model._bind_data(replace(self.node_data, weights=self.n * weights[None]))

    def evaluate_terms(self, points: Array) -> Array:
        """log f at each node, for unconstrained parameter points."""
        return self.likelihood.terms.evaluate(self.space.constrain(points), FIRST_PROBLEM)

    def find_maximum(self, start: Mapping[str, Any] | None) -> Maximum:
        quantiles = self.rule.nodes[np.searchsorted(np.cumsum(self.rule.weights), START_PROBABILITIES)]
        candidates = StartCandidates([quantiles[None]])
        x0 = self.space.read_start(start)[:, None]
        maximum = find_global_maximum(self.likelihood.objective, candidates, x0).best
        if maximum.value[0] == -np.inf:
            raise ValueError(f"{OUTSIDE_SUPPORT_MESSAGE}, or the log-density overflows in the truth's tails")
        return maximum

    def compute_sandwich(self, maximum: Maximum, value: Array) -> PseudoTrue | None:
        """The result at a regular maximum `value`, or None if the quadrature is inaccurate there."""
        rule = self.rule
        T = self._transform_basis(value, maximum.basis[..., 0] * np.sqrt(self.n))
        gradients = differentiate_terms(
            self.evaluate_terms, self.likelihood.objective, maximum.x, maximum.basis
        )
        scores = gradients[0].T * np.sqrt(self.n)
        meat = scores * rule.weights @ scores.T
        coarse_J = self._build_likelihood(rule.coarse_weights).observed_information(value) / self.n
        J_error = T.T @ coarse_J @ T - np.eye(len(T))
        meat_error = (scores * rule.coarse_weights @ scores.T - meat) / meat.max()
        if rule.is_divergent(scores**2) or np.abs([meat_error, J_error]).max() < QUADRATURE_RTOL:
            return self._build_result(value, T, scores)
        return None

    def compute_nonsmooth_sandwich(self, x0: Array) -> PseudoTrue | None:
        """The result at the maximum near x0, or None unless E log f is smooth and strictly concave there."""
        maximum = find_smoothed_maximum(
            lambda x: self.evaluate_terms(x[:, None, None]).ravel(), self.rule.weights, x0
        )
        if maximum is None:
            return None
        value = self.space.constrain(maximum.x)
        return self._build_result(value, self._transform_basis(value, maximum.basis), maximum.scores)

    def _transform_basis(self, value: Array, basis: Array) -> Array:
        """Directions on the unconstrained scale, as directions on the declared scale at `value`."""
        return self.space.differentiate_transform(value)[0][:, None] * basis

    def _build_result(self, value: Array, T: Array, scores: Array) -> PseudoTrue:
        """From the `scores` at each node along the columns of T, a basis in which J is the identity."""
        meat = formulas.sandwich(np.eye(len(T)), (scores * np.sqrt(self.rule.weights)).T)
        inverse_T = np.linalg.inv(T)
        J = inverse_T.T @ inverse_T
        inverse_J = T @ T.T
        if self.rule.is_divergent(scores**2):
            cause = "the score's variance is infinite, or converges too slowly to compute"
            return self.report_failure(NOT_REGULAR, cause, value=value, J=J, inverse_J=inverse_J)

        I = inverse_T.T @ meat @ inverse_T
        if np.linalg.eigvalsh(meat)[0] < SCORE_EIGENVALUE_RTOL * max(meat.max(), MIN_SCORE_VARIANCE_SCALE):
            cause = "the score's variance is singular"
            return self.report_failure(NOT_REGULAR, cause, value=value, J=J, inverse_J=inverse_J, I=I)
        G = inverse_T.T @ np.linalg.inv(meat) @ inverse_T
        sandwich = formulas.delta_covariance(T, meat)
        return PseudoTrue(
            self.space.names, value, J=J, I=I, G=G, sandwich=sandwich, inverse_J=inverse_J, status=OK
        )

    def report_failure(self, status: str, cause: str | None, **known_fields: Array) -> PseudoTrue:
        """Warn of `cause`, and return a result whose arrays are NaN apart from `known_fields`."""
        warn_inference(f"{status}: {cause}. See chapter 15.")
        p = len(self.space)
        fields = {name: np.full((p, p), np.nan) for name in ("J", "I", "G", "sandwich", "inverse_J")}
        fields["value"] = np.full(p, np.nan)
        return PseudoTrue(self.space.names, status=status, **(fields | known_fields))
