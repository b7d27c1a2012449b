"""A regression's data columns for the new rows at which it predicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data, check_same_index

from .design import ArrayDesign, DesignMatrix
from .expression import get_caller_variables
from .model import DataSource, Predictor, Regression
from .tables import is_table, read_new_table
from .variable import fit_numeric_column


def build_new_columns(
    regression: Regression, data: Data, table: Any, offset: Any, also: Mapping[str, Any], *, observation: bool
) -> list[Array]:
    """Return columns like those of the fitted `data`, for the rows of `table`.

    Only the main predictor's columns are filled, and the others are zero, unless `observation` is true.
    """
    if table is None and offset is None:
        return list(data.columns)
    offset = _read_new_offset(regression.source, table, offset)
    check_same_index({"table": table, "offset": offset})
    main = regression.main
    main_matrix = main.design.build_matrix(table)
    columns = [np.zeros((1, len(main_matrix.X), *column.shape[2:])) for column in data.columns]
    if main.parameter in also:  # An entry of `also` takes precedence over `table`, for any predictor.
        main_matrix = main.design.build_matrix(also[main.parameter])
    arrays = _collect_predictor_arrays(main, main_matrix, offset)
    if observation:
        for predictor in regression.predictors[1:]:
            if isinstance(predictor.design, ArrayDesign) and predictor.parameter not in also:
                raise ValueError(f"also= must give the matrix of {predictor.parameter} for the new rows")
            matrix = predictor.design.build_matrix(also.get(predictor.parameter, table))
            arrays |= _collect_predictor_arrays(predictor, matrix, None)
        arrays |= _read_conditioning_responses(regression, data, table)
    for index, values in arrays.items():
        columns[index] = values[None]
    return columns


def _read_new_offset(source: DataSource, table: Any, offset: Any) -> Any:
    """Return the argument `offset` as values. It defaults to the expression that the fit was given."""
    if table is None or (offset is not None and not source.has_offset):
        raise ValueError("offset= requires a new table, and a fit that was also given offset=")
    if source.offset and (offset is None or (isinstance(offset, str) and offset == source.offset.text)):
        return source.offset.evaluate_new_rows(read_new_table(table))[:, 0]
    if offset is None and source.has_offset:
        raise ValueError(
            "the fit had an offset, so give offset= for these rows; offset=0 gives a rate per unit"
        )
    if isinstance(offset, str):
        return fit_numeric_column(offset, read_new_table(table), get_caller_variables(), None).values[:, 0]
    return offset


def _collect_predictor_arrays(predictor: Predictor, matrix: DesignMatrix, offset: Any) -> dict[int, Array]:
    """Return a predictor's X and total offset, by their indices among the data columns."""
    arrays = {predictor.design_index: matrix.X}
    total_offset = matrix.compute_total_offset(offset)
    if total_offset is not None:
        assert predictor.offset_index is not None
        arrays[predictor.offset_index] = total_offset
    return arrays


def _read_conditioning_responses(regression: Regression, data: Data, table: Any) -> dict[int, Array]:
    """Return the further responses that the cdf takes, such as a number of trials, by column index."""
    theta = np.zeros((len(regression.space), 1, 1))
    argument_count = regression.build_distribution(theta, list(data.columns)).argument_count
    variables = regression.source.responses
    responses = {}
    for index in range(1, argument_count):
        if not (variables and is_table(table)):
            raise ValueError(
                f"a new observation needs its {data.names[index]}: "
                "fit with a formula, and put it in the table"
            )
        responses[index] = variables[index].evaluate_new_rows(read_new_table(table))[:, 0]
    return responses
