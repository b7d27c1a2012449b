"""The estimate of one linear combination of the coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.core.results import Interval, build_estimate_table, format_status_note
from statnotes.core.status import OK
from statnotes.core.tables import Result, Table
from statnotes.core.validation import check_level
from statnotes.wald import compute_t_quantile, get_interval_name

from .status import warn_on_failure


@dataclass(frozen=True, repr=False, eq=False)
class Contrast(Result):
    """The estimate of cᵀβ, with its standard error. See chapter 6.

    Attributes
    ----------
    estimate, se : float or ndarray
        The estimate and its standard error; arrays if the fit has several responses.
    df : float
        The degrees of freedom of `se`; infinite for a robust fit.
    name : str
        The combination, as text.
    status : str or ndarray
        "ok" if `se` supports an interval.

    Examples
    --------
    >>> sn.least_squares([[1, 0], [1, 0], [0, 1], [0, 1]], [1, 3, 6, 8]).contrast([-1, 1])
                        estimate     se
    -beta[0] + beta[1]         5  1.414
    """

    estimate: Any
    se: Any
    df: float
    name: str
    status: Any

    def interval(self, level: float = 0.95) -> Interval:
        """The t interval, which is exact for normal errors; from a robust fit, the Wald interval.

        Parameters
        ----------
        level : float
            The confidence level.

        Returns
        -------
        Interval
            Its limits are NaN where `status` is not "ok".

        Examples
        --------
        >>> round(sn.least_squares([1, 1, 1], [1, 2, 6]).contrast([1]).interval().high, 3)
        9.572
        """
        level = check_level(level)
        t = compute_t_quantile(level, self.df)
        se = np.where(np.asarray(self.status) == OK, self.se, np.nan)
        limits = np.stack(formulas.wald_limits(self.estimate, se, t), axis=-1)[..., None, :]
        warn_on_failure(self.status)
        return Interval(limits, self.name, level, get_interval_name(self.df, None), self.status)

    def build_table(self) -> Table:
        labels = label_responses([self.name], np.shape(self.estimate))
        return build_estimate_table(labels, self.estimate, self.se, notes=[format_status_note(self.status)])


def label_responses(names: Sequence[str], response_shape: tuple[int, ...]) -> list[str]:
    """A label for each name and response. `response_shape` is empty if y is a vector."""
    if not response_shape:
        return list(names)
    return [f"{name}, response {j}" for name in names for j in range(response_shape[0])]
