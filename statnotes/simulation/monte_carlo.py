"""A simulated estimate with its Monte Carlo error, and its comparison with theory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.arrays import EPS
from statnotes.core.tables import Result, Table, format_error, format_value, format_with_uncertainty
from statnotes.core.validation import convert_to_floats

ROUNDING_RTOL = 16 * EPS  # Lets an exact estimate, which has no Monte Carlo error, agree with its theory.


class FormattedEntry(NamedTuple):
    """One entry of a `MonteCarlo`, as a table row."""

    label: str
    value: str
    error: str


@dataclass(frozen=True, repr=False, eq=False)
class MonteCarlo(Result):
    """A simulated value and its Monte Carlo standard error. See chapter 2.

    It can be multiplied by a constant, as in `n * study.mse(theta)`.

    Attributes
    ----------
    value, error : float or ndarray
        The estimate and its standard error, with the same shape.
    name : str
        The quantity that was estimated.
    note : str
        How failed replicates were treated, and why the value or its error is NaN.

    Examples
    --------
    >>> from statnotes.simulation import MonteCarlo
    >>> print(10 * MonteCarlo(0.25, 0.01, "mean"))
    2.5 ± 0.1
    """

    __array_ufunc__ = None  # Makes a NumPy scalar on the left defer to `__rmul__`.

    value: Any
    error: Any
    name: str
    note: str = ""

    def agrees(self, theory: Any, errors: float = 4, slack: Any = 0) -> bool:
        """Whether every value is within `errors` Monte Carlo errors, plus `slack`, of `theory`.

        Parameters
        ----------
        theory : array_like
            The theoretical value, broadcast to the shape of `value`.
        errors : float
            The tolerance, in Monte Carlo standard errors.
        slack : array_like
            An additional absolute tolerance, for a theory that is only a limit.

        Returns
        -------
        bool
            False if any value is NaN. A NaN error counts as 0.

        Examples
        --------
        >>> from statnotes.simulation import MonteCarlo
        >>> MonteCarlo(0.94, 0.002, "coverage").agrees(0.95)
        False
        """
        theory = np.broadcast_to(convert_to_floats(theory, "theory"), np.shape(self.value))
        tolerance = errors * np.nan_to_num(self.error, posinf=0) + slack + ROUNDING_RTOL * np.abs(theory)
        return bool(np.all(np.abs(self.value - theory) <= tolerance))

    def check(self, theory: Any, errors: float = 4, slack: Any = 0) -> Table:
        """Assert that this estimate `agrees` with theory, and show the two side by side.

        Parameters
        ----------
        theory, errors, slack
            As for `agrees`.

        Returns
        -------
        Table
            The theoretical value, the simulated value and its Monte Carlo error.

        Raises
        ------
        AssertionError
            If they disagree.

        Examples
        --------
        >>> from statnotes.simulation import MonteCarlo
        >>> MonteCarlo(0.947, 0.002, "coverage").check(0.95)
                  theory  simulated  MC error
        coverage    0.95      0.947     0.002
        Agreement is within 4 Monte Carlo errors.
        """
        return check_theory({self.name: (self, theory)}, errors, slack)

    def __mul__(self, factor: Any) -> MonteCarlo:
        return replace(
            self,
            value=self.value * factor,
            error=self.error * abs(factor),
            name=f"{format_value(factor)} × {self.name}",
        )

    __rmul__ = __mul__

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        text = ", ".join(f"{entry.value} ± {entry.error}" for entry in self._format_entries(""))
        return f"{text} ({self.note})" if self.note else text

    def _format_entries(self, label: str) -> list[FormattedEntry]:
        errors = np.asarray(self.error)
        return [
            FormattedEntry(
                label=f"{label}{format_index(index)}",
                value=format_with_uncertainty(value, float(errors[index])),
                error=format_error(errors[index]),
            )
            for index, value in np.ndenumerate(self.value)
        ]

    def build_table(self) -> Table:
        return Table(["", "simulated", "MC error"], self._format_entries(self.name), notes=[self.note])


def format_index(index: tuple[int, ...]) -> str:
    """An array index as a subscript such as "[0, 2]", or "" for a scalar."""
    return str(list(index)) if index else ""


def check_theory(claims: Mapping[str, tuple[MonteCarlo, Any]], errors: float = 4, slack: Any = 0) -> Table:
    """Assert that several simulated estimates agree with theory, and show them in one table. See chapter 2.

    Parameters
    ----------
    claims : dict
        Maps each label to a pair: a `MonteCarlo` estimate and its theoretical value.
    errors : float
        The tolerance, in Monte Carlo standard errors.
    slack : array_like
        An additional absolute tolerance, for a theory that is only a limit.

    Returns
    -------
    Table
        Each theoretical value, simulated value and Monte Carlo error.

    Raises
    ------
    AssertionError
        If any claim fails. The message names the failures and includes the table.

    Examples
    --------
    >>> study = sn.simulate(lambda rng, size: rng.exponential(2, size))
    >>> sn.check_theory({"mean": (study.mean(), 2), "variance": (study.variance(), 4)})
              theory  simulated  MC error
    mean           2  ...
    variance       4  ...
    Agreement is within 4 Monte Carlo errors.
    """
    if not claims:
        raise ValueError("claims is empty: there is nothing to check")
    failed_labels = []
    rows = []
    notes = []
    for label, (estimate, theory) in claims.items():
        if not estimate.agrees(theory, errors, slack):
            failed_labels.append(str(label))
        if estimate.note:
            notes.append(f"{label}: {estimate.note}")
        entries = estimate._format_entries(label)
        for entry, (expected, error) in zip(entries, np.broadcast(theory, estimate.error), strict=True):
            expected_text = format_with_uncertainty(float(expected), float(error))
            rows.append([entry.label, expected_text, entry.value, entry.error])

    header = ["", "theory", "simulated", "MC error"]
    tolerance = f"{errors:g} Monte Carlo errors"
    if np.any(slack):
        tolerance += f" plus {format_value(slack)}"
    if failed_labels:
        table = Table(header, rows, notes=notes)
        raise AssertionError(f"not within {tolerance} of theory: {', '.join(failed_labels)}\n{table}")
    return Table(header, rows, notes=[*notes, f"Agreement is within {tolerance}."])
