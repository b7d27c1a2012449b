"""What `sn.compare` needs to know of a model to decide whether it is nested in another."""

from typing import NamedTuple

from statnotes.core.arrays import Array

from .specification import Specification


class Design(NamedTuple):
    """The linear predictor of one parameter: link(parameter) = X beta + offset."""

    link_name: str
    X: Array
    offset: Array


class ModelStructure(NamedTuple):
    specification: Specification  # for a regression, that of a single response
    responses: list[Array]  # the data arguments of its log-density
    designs: dict[str, Design]  # by parameter; empty if the model is not a regression
    formula: str  # empty if the model was not given by a formula
