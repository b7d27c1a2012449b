"""The design matrix X and the offset of a linear predictor, and their construction from arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.validation import convert_to_floats

from .tables import is_table, read_new_table, read_table, select_columns

MAX_COEFFICIENTS = 200  # in all the predictors of a regression


class Design(Protocol):
    """A rule that maps the user's covariates to a design matrix, for the fit and for new rows."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns of X."""

    @property
    def is_labeled(self) -> bool:
        """Whether `names` come from a formula or a table, and not from positions."""

    def build_matrix(self, covariates: Any) -> DesignMatrix:
        """Apply the rule to new rows."""


class DesignMatrix(NamedTuple):
    """A design, evaluated on some rows."""

    design: Design
    X: Array
    offset: Array | None = None  # the sum of a formula's offset(...) terms

    def compute_total_offset(self, offset_argument: Any) -> Array | None:
        """Return the sum of the formula's offset and the argument `offset`, or None if there is neither."""
        if offset_argument is None:
            return self.offset
        n = len(self.X)
        offset = convert_to_floats(offset_argument, "offset")
        if offset.shape not in ((), (n,), (n, 1)):
            raise ValueError(
                f"offset needs one number for each of the {n} rows, not the shape {offset.shape}"
            )
        return offset.ravel() + (np.zeros(n) if self.offset is None else self.offset)


@dataclass(frozen=True)
class ArrayDesign:
    """A matrix that the user built. No intercept is added."""

    names: tuple[str, ...]
    is_labeled: bool

    def build_matrix(self, covariates: Any, argument_name: str = "X") -> DesignMatrix:
        column_count = len(self.names)
        is_single_series = hasattr(covariates, "to_frame") and column_count == 1
        if self.is_labeled and is_table(covariates) and not is_single_series:
            frame = select_columns(read_new_table(covariates).rename(columns=str), list(self.names))
            covariates = np.column_stack(
                [convert_to_floats(frame[name], f"the column {name!r}") for name in self.names]
            )
        return self._wrap_array(convert_to_floats(covariates, argument_name), argument_name)

    def _wrap_array(self, X: Array, argument_name: str) -> DesignMatrix:
        column_count = len(self.names)
        if X.ndim < 2:
            X = X.reshape(-1, 1) if column_count == 1 else X.reshape(1, -1)
        if X.shape[1:] != (column_count,):
            raise ValueError(
                f"{argument_name} needs a row for each observation and {column_count} column(s), "
                f"not the shape {X.shape}"
            )
        return DesignMatrix(self, X)


def build_array_matrix(X: Any, argument_name: str) -> DesignMatrix:
    """Infer a design from an array, a table or a Series, and evaluate it there."""
    is_named_series = getattr(X, "name", None) is not None
    if is_named_series or (is_table(X) and np.ndim(X) != 1):
        frame = X.to_frame() if hasattr(X, "to_frame") else read_table(X)
        if frame.columns.inferred_type != "integer":
            design = ArrayDesign(tuple(map(str, frame.columns)), is_labeled=True)
            return design.build_matrix(frame, argument_name)
    X = convert_to_floats(X, argument_name)
    column_count = X.shape[1] if X.ndim > 1 else 1
    design = ArrayDesign(tuple(f"[{j}]" for j in range(column_count)), is_labeled=False)
    return design._wrap_array(X, argument_name)
