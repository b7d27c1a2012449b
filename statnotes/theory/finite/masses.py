"""Evaluate a user's mass function, exactly where it allows, and check that it is a distribution.

"Weights" are proportional to the masses at one parameter value: an object array of Python integers if the
masses are known exactly, and otherwise the masses themselves, as floats.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.evaluation.evaluator import BatchEvaluator, BatchMode
from statnotes.evaluation.spot_checks import MASS_FUNCTION_CHECKS, REORDERING_RTOL, SpotCheck

from .exact import clear_denominators, find_simple_fraction
from .parameters import Theta, format_theta, list_representations, read_single_value, restore_user_types

MASS_ATOL = 1e-9  # the rounding error of a mass, or of their sum
UNDERFLOW_THRESHOLD = 1e-290  # A smaller mass may have lost precision, and a zero beside it may be positive.
MIN_BATCH_SIZE = 5  # With fewer parameter values, the spot checks cost as much as batching saves.
# What a mass function may raise when its parameters have a numeric type that it does not support.
UNSUPPORTED_TYPE_ERRORS = (TypeError, AttributeError, ValueError, LookupError, ArithmeticError)


class MassRow(NamedTuple):
    """The distribution of the sample at one parameter value."""

    weights: Array
    log_masses: Array  # These keep the masses that are too small for `weights`.
    has_underflow: bool  # whether the mass function's own values underflowed


@dataclass(frozen=True)
class Masses:
    """The masses of `n` independent observations, each of which has `function(x, **theta)` on `space`."""

    function: Callable[..., Any]
    space: Sequence[Any]
    n: int = 1
    is_log: bool = False  # whether `function` returns the logarithm of the mass

    def compute_joint_masses(self, marginal: Array) -> Array:
        """The masses or weights of the sample, from those of one observation."""
        return reduce(np.multiply.outer, [marginal] * self.n).ravel()

    @np.errstate(divide="ignore")
    def compute_row(self, theta: Theta, marginal_weights: Array | None = None) -> MassRow:
        """The distribution for exact parameter values. `marginal_weights` saves computing them again."""
        weights = self.compute_marginal_weights(theta) if marginal_weights is None else marginal_weights
        has_underflow = False
        if self.is_log:
            logs = np.array([float(self.function(x, **restore_user_types(theta))) for x in self.space])
        elif is_exact([weights]):
            logs = np.array([math.log(weight) if weight else -math.inf for weight in weights])
            logs -= math.log(weights.sum())
        else:
            logs = np.log(weights)
            has_underflow = bool(weights[weights > 0].min() < UNDERFLOW_THRESHOLD)
        return MassRow(
            self.compute_joint_masses(weights), reduce(np.add.outer, [logs] * self.n).ravel(), has_underflow
        )

    def compute_marginal_weights(self, theta: Theta) -> Array:
        """The weights of one observation, for exact parameter values."""
        if self.is_log:
            return self._evaluate_floats(restore_user_types(theta))
        float_masses = None
        with suppress(*UNSUPPORTED_TYPE_ERRORS), np.errstate(all="ignore"):
            float_masses = self._evaluate_floats(restore_user_types(theta))
        representations = list_representations(theta)
        for representation in representations:
            with suppress(*UNSUPPORTED_TYPE_ERRORS), np.errstate(all="ignore"):
                fractions = self._evaluate_fractions(representation)
                if fractions is None:
                    continue
                if float_masses is None or np.allclose(
                    np.array(fractions, float), float_masses, rtol=0, atol=MASS_ATOL
                ):
                    return np.array(clear_denominators(fractions), dtype=object)
        return self._evaluate_floats(representations[-1]) if float_masses is None else float_masses

    def evaluate_point(self, theta: Theta) -> Array:
        """The float masses of the sample at one parameter value, given in the user's types."""
        return self.compute_joint_masses(self._evaluate_marginal(theta))

    def evaluate_batch(self, thetas: Sequence[Theta]) -> Array:
        """The float masses (theta, point), from one call for each point if the function broadcasts."""
        is_batchable = len(thetas) >= MIN_BATCH_SIZE and all(
            type(value) in (int, float) for theta in thetas for value in theta.values()
        )

        @np.errstate(all="ignore")
        def call_batched(mode: BatchMode) -> Array:
            arrays = {name: np.array([theta[name] for theta in thetas], dtype=float) for name in thetas[0]}
            columns = [np.broadcast_to(self.function(x, **arrays), len(thetas)) for x in self.space]
            f = self._convert_to_masses(columns).T
            if not ((f >= 0).all() and (abs(f.sum(axis=1) - 1) < MASS_ATOL).all()):
                raise ValueError("the batched masses must be nonnegative and sum to 1")
            return f

        def call_plain() -> Array:
            return np.array([self._evaluate_marginal(theta) for theta in thetas])

        @np.errstate(all="ignore")
        def check_point(f: Array, index: int) -> SpotCheck:
            plain = self._evaluate_floats(thetas[index])
            return SpotCheck(f[index], plain, REORDERING_RTOL * plain)

        # Whether a batched call works can depend on the values, so no mode is carried over to the next batch.
        evaluator = BatchEvaluator([BatchMode.POINTS] if is_batchable else [], MASS_FUNCTION_CHECKS)
        marginals = evaluator.evaluate(call_batched, call_plain, check_point, len(thetas))
        return np.array([self.compute_joint_masses(marginal) for marginal in marginals])

    def _evaluate_marginal(self, theta: Theta) -> Array:
        try:
            return self._evaluate_floats(theta)
        except OverflowError, TypeError, ValueError:  # comb(2000, 1000) fits a fraction but no float.
            exact_theta = read_single_value(theta, "the parameter values", theta)
            return normalize_weights(self.compute_marginal_weights(exact_theta))

    @np.errstate(under="ignore", over="ignore")
    def _convert_to_masses(self, values: Sequence[Any]) -> Array:
        floats = np.array(values, float)
        return np.exp(floats) if self.is_log else floats

    def _evaluate_floats(self, theta: Theta) -> Array:
        """The masses of one observation. Raises ValueError unless they are a distribution."""
        masses = self._convert_to_masses([float(self.function(x, **theta)) for x in self.space])
        is_valid = masses >= 0
        if not is_valid.all():
            index = is_valid.argmin()
            raise ValueError(
                f"mass must not be negative or NaN, but is {masses[index]} at {self.space[index]} for "
                f"{format_theta(theta)}"
            )
        if not abs(masses.sum() - 1) < MASS_ATOL:
            raise ValueError(
                f"the masses must sum to 1, but sum to {masses.sum():.10g} for {format_theta(theta)}. If the "
                "sample space is truncated, divide by the total or add a point for the remaining mass"
            )
        return masses

    def _evaluate_fractions(self, theta: Theta) -> list[Fraction] | None:
        """The masses of one observation, or None unless they are simple fractions that sum to exactly 1."""
        fractions = []
        for x in self.space:
            fraction = find_simple_fraction(self.function(x, **theta))
            if fraction is None or fraction < 0:
                return None
            fractions.append(fraction)
        # Any other total shows that a float was mistaken for a fraction, or that an integer overflowed.
        return fractions if sum(fractions) == 1 else None


def is_exact(weight_rows: Iterable[Array]) -> bool:
    return all(weights.dtype == object for weights in weight_rows)


def normalize_weights(weights: Array) -> Array:
    return (weights / weights.sum()).astype(float)
