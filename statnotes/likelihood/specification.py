"""The functions that define a model, independent of any data."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.data import Data, assign_data_names, get_data_arguments
from statnotes.core.domains import MAX_PARAMETERS, Domain, Parameters
from statnotes.core.validation import convert_to_count, convert_to_floats
from statnotes.evaluation.functions import check_signature
from statnotes.evaluation.read_only import protect_arguments

NO_SAMPLER_MESSAGE = "this model has no sampler: pass `sample=` to Model"


@dataclass(frozen=True)
class Specification:
    """A log-density, its parameter space, and the optional functions that `Model` documents."""

    logpdf: Callable
    space: Parameters
    sample: Callable | None = None
    information: Callable | None = None
    cdf: Callable | None = None
    survival: Callable | None = None  # 1 - cdf, without cancellation in the upper tail
    # Whether every function accepts arrays of parameters, and `sample` a shape (replicates, n) for n.
    broadcasts: bool = False

    @classmethod
    def from_arguments(
        cls,
        logpdf: Callable,
        params: Mapping[str, Domain],
        sample: Callable | None,
        information: Callable | None,
        cdf: Callable | None,
    ) -> Self:
        """Validate the arguments of `Model`."""
        space = Parameters(params)
        if not 0 < len(space) <= MAX_PARAMETERS:
            raise ValueError(f"a model needs 1 to {MAX_PARAMETERS} parameters, but params has {len(space)}")
        if not callable(logpdf):
            raise TypeError(f"logpdf must be a function, not {logpdf!r}")
        for name, function in {"sample": sample, "information": information, "cdf": cdf}.items():
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
        return cls(protect_arguments(logpdf), space, sample, information, cdf and protect_arguments(cdf))

    @cached_property
    def data_names(self) -> list[str]:
        return get_data_arguments(self.logpdf, self.space.declared)

    def name_columns(self, columns: Sequence[Any]) -> dict[str, Any]:
        """Match positional data arrays to the data arguments of the log-density."""
        if not columns:
            raise TypeError(f"no data were given; the log-density takes {', '.join(self.data_names)}")
        check_signature(self.logpdf, "the log-density", len(columns), list(self.space.declared))
        return assign_data_names(self.data_names, columns)

    def get_covariates(self, function: Callable | None) -> list[str]:
        """The data arguments of the log-density that `sample` or `information` also takes."""
        if function is None:
            return []
        arguments = list(inspect.signature(function).parameters)
        if function is self.sample:
            arguments = arguments[2:]  # The first two are rng and n, whatever their names.
        return [name for name in arguments if name in self.data_names]

    def draw_samples(self, rng: np.random.Generator, count: int, n: int, values: dict[str, Any]) -> Data:
        """Draw `count` samples of n observations. `values` has the parameters and covariates by name."""
        sample = self.sample
        if sample is None:
            raise ValueError(NO_SAMPLER_MESSAGE)

        def draw_columns(size: int | tuple[int, int]) -> list[Array]:
            drawn = sample(rng, size, **values)
            columns = drawn if isinstance(drawn, tuple) else (drawn,)
            return [np.asarray(column, dtype=float) for column in columns]

        if self.broadcasts:
            columns = draw_columns((count, n))
        else:
            samples = [draw_columns(n) for _ in range(count)]
            columns = [np.stack(column) for column in zip(*samples, strict=True)]
        if any(column.shape[1:2] != (n,) for column in columns):
            shapes = [column.shape[1:] for column in columns]
            raise ValueError(f"sample must return arrays of {n} rows, not of shapes {shapes}")
        return Data(tuple(assign_data_names(self.data_names, columns)), tuple(columns))


def simulate_data(specification: Specification, size: Any, rng: Any, values: Mapping[str, Any]) -> Any:
    """Implement `Model.sample`: validate its arguments, and return one array or a tuple of arrays."""
    if specification.sample is None:
        raise ValueError(NO_SAMPLER_MESSAGE)
    shape = [convert_to_count(length, "size", minimum=1) for length in np.atleast_1d(size).tolist()]
    if len(shape) not in (1, 2):
        raise ValueError(f"size must be n or (replicates, n), not {size}")
    is_batch = len(shape) == 2
    replicate_count = shape[0] if is_batch else 1

    arguments = _parse_sampler_arguments(specification, values)
    data = specification.draw_samples(np.random.default_rng(rng), replicate_count, shape[-1], arguments)
    columns = [column if is_batch else column[0] for column in data.columns]
    return columns[0] if len(columns) == 1 else tuple(columns)


def _parse_sampler_arguments(specification: Specification, values: Mapping[str, Any]) -> dict[str, Any]:
    space = specification.space
    covariate_names = specification.get_covariates(specification.sample)
    missing = [name for name in covariate_names if name not in values]
    if missing:
        raise TypeError(f"sampling from this model also needs {', '.join(missing)}")
    covariates = {name: convert_to_floats(values[name], name) for name in covariate_names}
    parameters = {name: value for name, value in values.items() if name not in covariates}
    theta = space.flatten(parameters, "sample", require_all=True)
    return covariates | space.to_kwargs(theta)
