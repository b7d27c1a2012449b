"""The efficiency of an estimator in a finite model, from one-sided difference scores (chapter 5)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from statnotes.core.arrays import Array

from .masses import Masses
from .parameters import Theta

RELATIVE_STEP = 1e-6
MIN_SUPPORT_MASS = 1e-250  # A point with less mass is outside the support.
MAX_ESCAPED_MASS = 1e-200  # If a step puts more mass outside the support, the support moves.
SCORE_RCOND = 1e-5  # Smaller singular values of the scores are differencing error.
SIDES_RTOL = 1e-3  # If the left and right efficiencies differ by more, the masses are not differentiable.


def compute_efficiency(
    masses: Masses, estimates: Array, theta: Theta, listed_columns: Mapping[str, list[Any]]
) -> float:
    """The squared multiple correlation of the estimator with the score; NaN if it is undefined.

    `estimates` has a value for each point, and `listed_columns` the listed values of each parameter.
    """
    f = masses.evaluate_point(theta)
    in_support = f > MIN_SUPPORT_MASS
    root_f = np.sqrt(f[in_support])
    centered = root_f * (estimates[in_support] - f @ estimates)
    unknown_names = [name for name in theta if len(set(listed_columns[name])) > 1] or list(theta)

    bounds = []
    for relative_step in (-RELATIVE_STEP, RELATIVE_STEP):
        scores = []
        for name in unknown_names:
            try:
                scale = max(abs(theta[name]), float(np.ptp(listed_columns[name]) or 1) / 100)
                with np.errstate(all="ignore"):
                    shifted = masses.evaluate_point(theta | {name: theta[name] + relative_step * scale})
            except (
                ValueError,
                TypeError,
                LookupError,
            ):  # The parameter is discrete, or at an end of its range.
                return math.nan
            if not shifted[in_support].all() or shifted[~in_support].sum() > MAX_ESCAPED_MASS:
                return math.nan
            scores.append((shifted - f)[in_support] / root_f)
        U = np.transpose(scores)
        projection = U @ np.linalg.lstsq(U, centered, rcond=SCORE_RCOND)[0]
        bounds.append(np.sum(projection**2))

    variance = centered @ centered
    if np.ptp(estimates[in_support]) == 0 or abs(bounds[0] - bounds[1]) > SIDES_RTOL * variance:
        return math.nan
    return float(np.mean(bounds) / variance)
