"""A regression's expected information, from the base model's information in each row. See chapter 24."""

from typing import NamedTuple

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.data import Data
from statnotes.evaluation.functions import ParameterFunction
from statnotes.likelihood.specification import Specification

from .model import Regression

LINK_STEP = 1e-5  # for the derivative of an inverse link: about the cube root of EPS


class CoefficientBlock(NamedTuple):
    """The regression's parameters that determine one parameter of the base model."""

    base_index: int
    positions: slice
    X: Array
    link_derivative: Array  # d parameter / d eta


def compute_regression_information(regression: Regression, theta: Array, data: Data) -> Array:
    """I = X'WX for one sample, where W is a row's information times (d parameter / d eta)^2."""
    space = regression.base.space
    parameters = regression.compute_row_parameters(theta, data)
    row_theta = np.empty((len(space), data.n))
    for name, position in space.positions.items():
        is_varying = name in regression.varying
        row_theta[position] = parameters[name] if is_varying else np.asarray(parameters[name])[..., None]
    row_information = _compute_row_information(regression.base, row_theta, data.get_columns())
    if data.weights is not None:
        row_information = row_information * data.weights[0]

    blocks = _list_coefficient_blocks(regression, theta, data)
    I = np.empty((len(theta), len(theta)))
    for a in blocks:
        for b in blocks:
            W = row_information[a.base_index, b.base_index] * a.link_derivative * b.link_derivative
            # A probability that has rounded to 0 or 1 has no information on eta.
            is_saturated = (a.link_derivative * b.link_derivative == 0) | np.isinf(W)
            I[a.positions, b.positions] = formulas.regression_information(
                a.X, np.where(is_saturated, 0, W), b.X
            )
    return I


def _list_coefficient_blocks(regression: Regression, theta: Array, data: Data) -> list[CoefficientBlock]:
    space = regression.base.space
    columns = data.get_columns()
    etas = regression.compute_predictors(theta[:, None, None], list(data.columns))
    blocks = []
    for predictor, eta in zip(regression.predictors, etas, strict=False):
        link = predictor.link
        eta = eta[0, 0]
        h = LINK_STEP * (np.abs(eta) + (eta == 0) if link.has_units else 1)
        derivative = (link.inverse(eta + h) - link.inverse(eta - h)) / (2 * h)
        index = space.get_index(predictor.parameter)
        blocks.append(
            CoefficientBlock(index, predictor.positions, columns[predictor.design_index], derivative)
        )
    for j in range(regression.coefficient_count, len(theta)):
        index = space.get_index(regression.space.names[j])
        blocks.append(CoefficientBlock(index, slice(j, j + 1), np.ones((data.n, 1)), np.ones(1)))
    return blocks


def _compute_row_information(base: Specification, row_theta: Array, columns: list[Array]) -> Array:
    """The base model's information (p, p, n) in each row, whose parameters are the columns of `row_theta`."""
    information = base.information
    assert information
    p, n = row_theta.shape
    named_columns = dict(zip(base.data_names, columns, strict=False))
    covariates = {name: named_columns[name] for name in base.get_covariates(information)}
    if not covariates:
        values = ParameterFunction(information, base.space, "information", row_theta[:, 0])(row_theta)
    elif base.broadcasts:  # Each row is a sample of one.
        samples = {name: column[:, None] for name, column in covariates.items()}
        values = np.asarray(information(**samples, **base.space.to_kwargs(row_theta)))
    else:
        matrices = []
        for i in range(n):
            sample = {name: column[i : i + 1] for name, column in covariates.items()}
            matrices.append(np.ravel(information(**sample, **base.space.to_kwargs(row_theta[:, i]))))
        values = np.array(matrices).T
    if values.size != p * p * n:
        raise ValueError(f"information must return a {p} x {p} matrix, not {values.size // n} value(s)")
    return values.reshape(p, p, n)
