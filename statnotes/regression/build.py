"""Construction of a regression's likelihood from the arguments of `Model.regress`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import (
    Data,
    assign_data_names,
    check_same_index,
    copy_read_only,
    get_pandas_index,
    read_sample,
)
from statnotes.core.domains import Domain, Parameters, real, vector
from statnotes.core.validation import check_choice
from statnotes.evaluation.functions import check_signature
from statnotes.evaluation.row_requirements import check_row_wise
from statnotes.evaluation.terms import Terms
from statnotes.likelihood.specification import Specification

from .design import MAX_COEFFICIENTS, Design, DesignMatrix, build_array_matrix
from .expression import get_caller_variables
from .formula import FormulaDesign, build_formula_matrix
from .links import choose_link
from .loglik import RegressionLikelihood
from .model import DataSource, Predictor, PredictorFormulas, Regression
from .syntax import split_formula
from .tables import read_table
from .variable import fill_undefined_rows, fit_numeric_column


@dataclass(frozen=True)
class RegressionBase:
    """The model whose parameters a regression makes depend on covariates."""

    specification: Specification
    on: str | None  # the parameter that has the main predictor
    validate_data: Callable[[Data], Data] = lambda data: data  # rejects responses outside the support
    predictor_formulas: Mapping[str, PredictorFormulas] = field(default_factory=dict)  # by the link's name


class _Inputs(NamedTuple):
    """The arguments of `Model.regress`, with every formula and column name evaluated."""

    source: DataSource
    responses: list[Any]
    matrices: list[DesignMatrix]  # the main predictor's, then those of `also`
    offset: Any
    weights: Any


def build_regression_likelihood(
    base: RegressionBase, formula: Any, table: Any, link: str | None, offset: Any, also: Any, weights: Any
) -> RegressionLikelihood:
    """Validate the arguments of `Model.regress`. `formula` and `table` may instead be the responses and X."""
    specification = base.specification
    domains = specification.space.declared
    also = also or {}
    varying = _select_varying_parameters(specification.space, base.on, also)
    read_inputs = _read_formula_inputs if isinstance(formula, str) else _read_array_inputs
    inputs = read_inputs(formula, table, offset, also, weights)
    response_data = _read_responses(base, inputs, table, also)

    columns = dict(zip(response_data.names, response_data.columns, strict=True))
    constants = {name: domain for name, domain in domains.items() if name not in varying}
    coefficients: dict[str, Domain] = {}
    predictors: list[Predictor] = []
    first_position = 0
    for parameter, matrix in zip(varying, inputs.matrices, strict=True):
        is_main = not predictors
        _check_design_shape(matrix.X, parameter, response_data.n, MAX_COEFFICIENTS - first_position)
        design_index = len(columns)
        columns[f"the design of {parameter}"] = copy_read_only(matrix.X[None])
        total_offset = matrix.compute_total_offset(inputs.offset if is_main else None)
        if total_offset is not None:
            columns[f"the offset of {parameter}"] = copy_read_only(total_offset[None])
        coefficients |= _declare_coefficients(matrix.design, parameter, constants, is_main=is_main)
        positions = slice(first_position, first_position + matrix.X.shape[1])
        predictor_link = choose_link(link if is_main else None, parameter, domains[parameter])
        offset_index = None if total_offset is None else design_index + 1
        predictors.append(
            Predictor(parameter, predictor_link, matrix.design, positions, design_index, offset_index)
        )
        first_position = positions.stop

    regression = Regression(
        base=specification,
        space=Parameters(coefficients | constants),
        predictors=tuple(predictors),
        response_count=len(inputs.responses),
        predictor_formulas=base.predictor_formulas.get(predictors[0].link.name),
        source=inputs.source,
    )
    index = get_pandas_index(table, *inputs.responses)
    data = Data(tuple(columns), tuple(columns.values()), response_data.weights, index=index)
    return RegressionLikelihood(regression, data)


def _select_varying_parameters(space: Parameters, on: str | None, also: Mapping[str, Any]) -> list[str]:
    """Return the names of the parameters that have a predictor, the main one first."""
    names = tuple(space.declared)
    if on is None and len(names) > 1:
        raise ValueError(
            f"on= must name the parameter that has the predictor: one of {', '.join(map(repr, names))}"
        )
    if not isinstance(also, Mapping):
        raise TypeError(
            f'also must be a dict from parameters to predictors, such as {{"sd": "x"}}, not {also!r}'
        )
    on = check_choice(names[0] if on is None else on, "on", names)
    if on in also:
        raise ValueError(f"{on} already has the main predictor, so it cannot be a key of also")
    varying = [on, *(check_choice(name, "a key of also", names) for name in also)]
    for name in varying:
        if space.declared[name].size:
            raise ValueError(f"only a scalar parameter can have a predictor, but {name} is a vector")
    return varying


def _read_formula_inputs(
    formula: str, table: Any, offset: Any, also: Mapping[str, Any], weights: Any
) -> _Inputs:
    frame = read_table(table)
    context = get_caller_variables()
    response_sources, right_side = split_formula(formula)
    if isinstance(weights, str):
        weights = fit_numeric_column(weights, frame, context, None).values[:, 0]
    counts = None
    if weights is not None:
        counts = np.ravel(read_sample({"table": np.zeros(len(frame))}, weights).weights)

    responses = [fit_numeric_column(source, frame, context, counts) for source in response_sources]
    response_columns = [name for response in responses for name in response.expression.columns.values()]
    matrices = [build_formula_matrix(right_side, frame, context, counts, response_columns)]
    formulas = [formula]
    for name, covariates in also.items():
        if isinstance(covariates, str):
            matrices.append(build_formula_matrix(covariates, frame, context, counts, response_columns))
            formulas.append(f"{name} ~ {covariates.strip(' ~')}")
        else:
            matrices.append(build_array_matrix(covariates, f"also[{name!r}]"))
            formulas.append(f"{name} ~ a matrix")

    designs = [matrix.design for matrix in matrices if isinstance(matrix.design, FormulaDesign)]
    variables = [variable for design in designs for variable in design.variables]
    offset_variable = None
    if isinstance(offset, str):
        offset_variable = fit_numeric_column(offset, frame, context, counts)
        offset = fill_undefined_rows(offset_variable.values)[:, 0]
        variables.append(offset_variable)
    undefined_rows = None
    if counts is not None and variables:
        undefined_rows = ~np.isfinite(np.hstack([variable.values for variable in variables])).all(axis=1)
    source = DataSource(
        formula="; ".join(formulas),
        has_offset=offset is not None,
        table=frame.copy(deep=False),  # pandas copies on write, so later edits of `table` do not reach it.
        responses=tuple(responses),
        offset=offset_variable,
        undefined_rows=undefined_rows,
    )
    response_values = [fill_undefined_rows(response.values)[:, 0] for response in responses]
    return _Inputs(source, response_values, matrices, offset, weights)


def _read_array_inputs(y: Any, X: Any, offset: Any, also: Mapping[str, Any], weights: Any) -> _Inputs:
    if any(isinstance(value, str) for value in (X, offset, weights, *also.values())):
        raise TypeError('names of columns need a formula and a table, as in regress("y ~ x", table)')
    is_tuple_of_arrays = isinstance(y, tuple) and any(map(np.ndim, y))
    responses = list(y) if is_tuple_of_arrays else [y]
    matrices = [build_array_matrix(X, "X")]
    matrices += [build_array_matrix(covariates, f"also[{name!r}]") for name, covariates in also.items()]
    source = DataSource(formula="", has_offset=offset is not None)
    return _Inputs(source, responses, matrices, offset, weights)


def _read_responses(base: RegressionBase, inputs: _Inputs, table: Any, also: Mapping[str, Any]) -> Data:
    """Return the responses and the weights, checked against the model and the other arguments."""
    specification = base.specification
    parameter_names = list(specification.space.declared)
    try:
        check_signature(specification.logpdf, "the log-density", len(inputs.responses), parameter_names)
    except TypeError as error:
        if len(inputs.source.responses) < 2:
            raise
        total = " + ".join(response.text for response in inputs.source.responses)
        raise TypeError(f"{error}. On the left of ~, + lists the data; write I({total}) for a sum") from None
    responses = assign_data_names(specification.data_names, inputs.responses)
    table_name = "table" if inputs.source.formula else "X"
    arguments = responses | {table_name: table, "offset": inputs.offset, "weights": inputs.weights}
    arguments |= {f"also[{name!r}]": covariates for name, covariates in also.items()}
    check_same_index(arguments)
    data = base.validate_data(read_sample(responses, inputs.weights))
    _check_row_wise(specification, data)
    return data


@np.errstate(all="ignore")
def _check_row_wise(specification: Specification, data: Data) -> None:
    """Reject a log-density with a term that depends on other rows."""
    if specification.broadcasts:
        return
    terms = Terms(specification.logpdf, specification.space, data)
    check_row_wise(terms, None, "a regression gives each row its own parameter")


def _check_design_shape(X: Array, parameter: str, n: int, max_column_count: int) -> None:
    if len(X) != n:
        raise ValueError(f"the design of {parameter} has {len(X)} rows, but there are {n} observations")
    if not 0 < X.shape[1] <= max_column_count:
        raise ValueError(
            f"a predictor needs at least 1 column, and a regression may have {MAX_COEFFICIENTS} in all, but "
            f"the design of {parameter} has {X.shape[1]}"
        )


def _declare_coefficients(
    design: Design, parameter: str, constant_names: Collection[str], *, is_main: bool
) -> dict[str, Domain]:
    """Return the names and domains of a predictor's coefficients.

    A name gets a prefix such as "sd~" if its predictor is not the main one, or a constant has the same name.
    """
    names = design.names if design.is_labeled else ("beta",)
    domain = real if design.is_labeled else vector(len(design.names))
    if len(set(names)) < len(names):
        raise ValueError(f"the columns of the design need different names, not {', '.join(names)}")
    return {
        name if is_main and name not in constant_names else f"{parameter}~{name}": domain for name in names
    }
