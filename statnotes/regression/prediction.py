"""A regression's main parameter at new values of the covariates, with limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.results import format_status_note
from statnotes.core.status import NOT_CONVERGED, NOT_IDENTIFIED, NOT_REGULAR, OK, warn_inference
from statnotes.core.tables import Result, Table, format_with_uncertainty
from statnotes.evaluation.targets import select_parameters
from statnotes.likelihood.mle import MLE
from statnotes.numerics.derivatives import differentiate_target
from statnotes.wald import compute_normal_quantile

from .fitted import get_regression
from .model import Predictor
from .new_data import build_new_columns
from .predictive import compute_observation_limits

# The change of an estimable x'beta along a ridge, relative to the changes of its terms.
ESTIMABILITY_RTOL = 1e-9
ROUNDING_ULP_COUNT = 4  # the rounding error allowed in a coefficient


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Result):
    """A regression's main parameter for each row of a table, with limits.

    `Fit.predict` returns it. See chapter 24.

    Attributes
    ----------
    parameter : str
        The name of the parameter that has the main predictor.
    estimate : ndarray
        Its estimate in each row, or NaN where it is not estimable.
    low, high : ndarray
        The limits in each row.
    level : float
        The coverage probability of the limits.
    observation : bool
        Whether the limits are for a new observation. Otherwise they are Wald limits for the parameter.
    status : str
        "ok", or the reason why there is no ordinary answer.

    Examples
    --------
    >>> fit = sn.families.normal.regress("distance ~ speed", sn.datasets.cars)
    >>> fit.predict({"speed": 20}, observation=True).high.round()
    array([93.])
    """

    parameter: str
    estimate: Array
    low: Array
    high: Array
    level: float
    observation: bool
    status: str
    _labels: Any

    def build_table(self) -> Table:
        rows = []
        for label, estimate, low, high in zip(self._labels, self.estimate, self.low, self.high, strict=True):
            cells = [format_with_uncertainty(x, min(high - low, abs(x))) for x in (estimate, low, high)]
            rows.append([label, *cells])
        limit_kind = "limits for a new observation" if self.observation else "Wald limits"
        title = f"{self.parameter}, with {100 * self.level:g}% {limit_kind}"
        return Table(["", "estimate", "low", "high"], rows, title, [format_status_note(self.status)])


def compute_prediction(
    mle: MLE, table: Any, level: float, offset: Any, also: Any, observation: bool
) -> Prediction:
    """Implement `Fit.predict`, which documents the arguments."""
    regression = get_regression(mle)
    if regression is None:
        raise ValueError("predict needs a regression; for one without predictors, use the formula 'y ~ 1'")
    main = regression.main
    status = str(mle.status[0])
    data = mle.data
    columns = build_new_columns(regression, data, table, offset, also or {}, observation=observation)
    X = columns[main.design_index][0]

    eta = regression.compute_predictors(mle.finite_theta[:, None], columns)[0][0, 0]
    eta = np.where(_is_estimable(mle, X, main.positions), eta, np.nan)
    is_undefined = regression.source.undefined_rows
    if table is None and is_undefined is not None and is_undefined.any():
        warn_inference(
            f"not_identified: {is_undefined.sum()} row(s) of weight 0 have a level or a value for which the "
            "fit has no coefficient, so their predictions are NaN."
        )
        eta = np.where(is_undefined, np.nan, eta)
        if status == OK:
            status = NOT_IDENTIFIED
    is_out_of_bounds = main.link.measure_slack(eta) < 0
    if is_out_of_bounds.any():
        warn_inference(
            f"With the {main.link.name} link, {is_out_of_bounds.sum()} row(s) put {main.parameter} outside "
            "its domain."
        )
        eta = np.where(is_out_of_bounds, np.nan, eta)
        if status == OK:
            status = NOT_REGULAR

    if observation:
        limits, is_converged = compute_observation_limits(mle, regression, columns, level)
        low, high = np.where(np.isnan(eta), np.nan, limits)
        if status == OK and not is_converged:
            status = NOT_CONVERGED
    else:
        low, high = _compute_wald_limits(mle, main, X, eta, level)

    has_row_labels = hasattr(table, "iloc") and len(table) == len(eta)
    return Prediction(
        parameter=main.parameter,
        estimate=main.link.inverse(eta),
        low=low,
        high=high,
        level=level,
        observation=observation,
        status=status,
        _labels=list(table.index) if has_row_labels else range(len(eta)),
    )


def _compute_wald_limits(mle: MLE, predictor: Predictor, X: Array, eta: Array, level: float) -> Array:
    """Return the Wald limits (2, n) for eta, mapped through the inverse link."""
    wald = mle.wald
    coefficients = select_parameters(wald.parameters, wald.parameters.names[predictor.positions])
    D = (
        X
        @ differentiate_target(coefficients, wald.free_parameters, wald.to_theta, wald.x, wald.basis)[..., 0]
    )
    se = np.sqrt(formulas.delta_covariance(D[:, None], wald.Sigma)[:, 0, 0])
    eta_limits = formulas.wald_limits(eta, se, compute_normal_quantile(level))
    link = predictor.link
    return np.sort(link.inverse(np.clip(eta_limits, *link.bounds)), axis=0)


def _is_estimable(mle: MLE, X: Array, positions: slice) -> Array:
    """Whether each row's x'beta uses no NaN coefficient or, on a ridge, is constant along it."""
    if mle.status[0] != NOT_IDENTIFIED:
        return np.abs(X) @ np.isnan(mle.theta[positions, 0]) == 0
    ridge_points = mle.objective.theta(mle.best.other_x, mle.batch_indices)[..., 0]
    directions = np.nan_to_num(ridge_points - mle.finite_theta)[positions]
    spacing = np.spacing(np.abs(mle.finite_theta[positions])) * (directions != 0)
    tolerance = ESTIMABILITY_RTOL * np.abs(directions) + ROUNDING_ULP_COUNT * spacing
    return (np.abs(X @ directions) <= np.abs(X) @ tolerance).all(axis=1)
