"""The Cramér-Rao bound, and whether any estimator attains it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.domains import Parameters
from statnotes.core.results import unwrap_scalar
from statnotes.core.tables import Result, Table
from statnotes.core.validation import convert_to_count, convert_to_floats
from statnotes.evaluation.functions import ParameterFunction
from statnotes.likelihood.loglik import Likelihood
from statnotes.model import Model
from statnotes.numerics.batch import FIRST_PROBLEM
from statnotes.numerics.derivatives import differentiate_along_basis

from .regularity import (
    NOT_REGULAR_PREFIX,
    build_sample_likelihood,
    check_fixed_support,
    check_mean_score,
    detect_attainment,
)

DEFAULT_ROW_COUNT = 50  # of a simulated sample with no design, whose information is proportional to n
MIN_CORRELATION_EIGENVALUE = 1e-12  # of the information, scaled to a unit diagonal
ATTAINMENT_LABELS = frozendict({True: "yes", False: "no", None: "unknown"})


@dataclass(frozen=True, repr=False, eq=False)
class Bound(Result):
    """The Cramér-Rao lower bounds for an estimator. See chapter 5.

    Attributes
    ----------
    names : tuple of str
        The name of each entry of the estimator.
    variance, mse : float or ndarray
        The lower bounds on the variance and the mean squared error of each entry.
    cov : ndarray
        The lower bound on the covariance matrix.
    information : ndarray
        The expected information of the whole sample.
    attained : bool, ndarray or None
        For each entry, whether one estimator meets the bound at every parameter value. None if that could
        not be decided.
    note : str
        What was simulated or assumed.
    """

    names: tuple[str, ...]
    variance: Any
    mse: Any
    cov: Array
    information: Array
    attained: Any
    note: str

    def build_table(self) -> Table:
        columns = np.broadcast_arrays(self.names, self.variance, self.mse, self.attained)
        rows = [
            [name, variance, mse, ATTAINMENT_LABELS[attained]]
            for name, variance, mse, attained in zip(*columns, strict=True)
        ]
        return Table(["", "variance", "mse", "attained"], rows, "Cramér-Rao bound", [self.note])


class Design(NamedTuple):
    """The sample that the bound is for, and the samples that are simulated to check it."""

    n: int
    simulated_row_count: int
    covariates: dict[str, Array]  # each with `simulated_row_count` rows


@np.errstate(all="ignore")
def cramer_rao(
    model: Model,
    at: Mapping[str, Any],
    n: int | None = None,
    *,
    g: Callable | None = None,
    bias: Callable | None = None,
    covariates: Mapping[str, Any] | None = None,
) -> Bound:
    """The bound D I^-1 D' for an estimator with mean g + bias, whose Jacobian is D. See chapter 5.

    Regularity and attainment are checked numerically, near `at`, on seeded samples from the model.

    Parameters
    ----------
    model : Model
        A model that has `information`, `sample` or both.
    at : dict
        The value of every parameter, in the interior of its domain.
    n : int, optional
        The number of observations: by default one, or one for each row of `covariates`.
    g : callable, optional
        The estimand, as a function of the parameters. By default, the parameters themselves.
    bias : callable, optional
        The estimator's bias, as a function of the parameters. By default, zero.
    covariates : dict, optional
        The data columns that the model's `sample` and `information` need, by name.

    Returns
    -------
    Bound
        The bounds on the variance and the mean squared error, and whether they are attained.

    Raises
    ------
    ValueError
        If the model is not regular at `at`.

    Examples
    --------
    >>> sn.cramer_rao(sn.families.exponential, {"rate": 2}, n=10, g=lambda rate: 1 / rate)
    Cramér-Rao bound
       variance    mse  attained
    g     0.025  0.025       yes
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be an sn.Model, not {model!r}")
    space = model.space
    theta = space.flatten(at, "at", require_all=True)
    x = space.unconstrain(theta)[:, None]
    if not np.isfinite(x).all():
        raise ValueError(
            "at must be inside the domains: the bound needs derivatives on both sides (chapter 5)"
        )
    design = _read_design(n, covariates or {})
    if not _is_information_proportional(model, theta, design):
        design = _read_design(design.n, covariates or {}, default_row_count=design.n)
    samples = build_sample_likelihood(model, theta, design.simulated_row_count, design.covariates)
    information = _compute_regular_information(samples, theta) * design.n / design.simulated_row_count

    basis = _compute_whitening_basis(information, design.n)
    I = basis.T @ information @ basis
    unconstrained_basis = basis / space.differentiate_transform(theta)[0][:, None]
    compute_mean, bias_values = _build_estimator_mean(space, theta, g, bias)
    D = differentiate_along_basis(compute_mean, space, x, unconstrained_basis[..., None])[..., 0]
    if not np.isfinite(D).all():
        raise ValueError("g and bias must be finite and differentiable at `at`")
    cov = formulas.cramer_rao_bound(D, I)

    if model.specification.sample is None:
        attained = None
        note = "regularity is assumed; give the model `sample=` to check it and attainment"
    else:
        attained = detect_attainment(samples, x, unconstrained_basis, compute_mean)
        note = "" if model.specification.information else "the information is simulated, to about 1%"
    return Bound(
        names=space.names if g is None else _format_estimand_names(len(cov)),
        variance=_unwrap_single_entry(np.diag(cov)),
        mse=_unwrap_single_entry(np.diag(cov) + bias_values**2),
        cov=cov,
        information=information,
        attained=None if attained is None else _unwrap_single_entry(attained),
        note=note,
    )


def _is_information_proportional(model: Model, theta: Array, design: Design) -> bool:
    """Whether a sample of any size will do. It does not for a series, or for the cells of a multinomial."""
    if model.specification.broadcasts or model.specification.sample is None:
        return True
    try:
        samples = build_sample_likelihood(model, theta, design.simulated_row_count, design.covariates)
        return samples.terms.measure_row_dependence(theta).is_row_wise
    except ValueError:  # The sampler has a fixed length. Any other error recurs with n rows.
        return False


def _read_design(
    n: int | None, covariates: Mapping[str, Any], default_row_count: int = DEFAULT_ROW_COUNT
) -> Design:
    arrays = {name: convert_to_floats(value, name) for name, value in covariates.items()}
    lengths = {len(array) for array in arrays.values() if array.ndim}
    n = convert_to_count(max(lengths, default=1) if n is None else n, "n", minimum=1)
    if lengths - {n}:
        raise ValueError(f"every covariate needs n = {n} rows, but their lengths are {sorted(lengths)}")
    row_count = n if lengths else default_row_count
    columns = {name: array if array.ndim else np.full(row_count, array) for name, array in arrays.items()}
    return Design(n, row_count, columns)


def _compute_regular_information(samples: Likelihood, theta: Array) -> Array:
    """The expected information of one simulated sample. Raises ValueError if the model is not regular."""
    check_fixed_support(samples, theta)
    information = samples.compute_fisher_information(theta[:, None], FIRST_PROBLEM)[0]
    if samples.specification.information is None and np.isnan(information).any():
        raise ValueError(
            "the simulated information does not converge. Either it depends on very rare events, and the "
            "model needs `information=`, or the model is not regular (chapter 5)"
        )
    if samples.specification.sample is not None:
        check_mean_score(samples, theta, information)
    return information


def _compute_whitening_basis(information: Array, n: int) -> Array:
    """Directions, as columns, in which `information` / n is the identity."""
    scale = np.sqrt(np.diag(information))
    correlation = information / scale / scale[:, None]
    if not (
        np.isfinite(correlation).all() and np.linalg.eigvalsh(correlation)[0] > MIN_CORRELATION_EIGENVALUE
    ):
        raise ValueError(NOT_REGULAR_PREFIX + "its information is not finite and positive definite")
    return np.linalg.cholesky(np.linalg.inv(correlation)) * np.sqrt(n) / scale[:, None]


def _build_estimator_mean(
    space: Parameters, theta: Array, g: Callable | None, bias: Callable | None
) -> tuple[Callable[[Array], Array], Array]:
    """g + bias as a function of unconstrained points, and the bias at theta."""
    estimand = (lambda points: points) if g is None else ParameterFunction(g, space, "g", theta)
    bias_function = None if bias is None else ParameterFunction(bias, space, "bias", theta)
    entry_count = len(estimand(theta[:, None]))
    bias_values = np.zeros(entry_count) if bias_function is None else bias_function(theta[:, None])[:, 0]
    if len(bias_values) != entry_count:
        raise ValueError(
            f"bias must return {entry_count} value(s), one for each estimate, not {len(bias_values)}"
        )

    def compute_mean(unconstrained_points: Array) -> Array:
        points = space.constrain(unconstrained_points)
        return estimand(points) if bias_function is None else estimand(points) + bias_function(points)

    return compute_mean, bias_values


def _format_estimand_names(entry_count: int) -> tuple[str, ...]:
    return ("g",) if entry_count == 1 else tuple(f"g[{index}]" for index in range(entry_count))


def _unwrap_single_entry(values: Array) -> Any:
    return unwrap_scalar(values[0]) if len(values) == 1 else values
