"""Warnings for results that are derived from a least-squares fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statnotes.core.status import NOT_IDENTIFIED, NOT_REGULAR, warn_inference

STATUS_CAUSES = frozendict(
    {
        NOT_IDENTIFIED: "the columns of A are dependent, and the target is not estimable (chapter 6).",
        NOT_REGULAR: "the fit is perfect, or its residuals do not vary enough, so the estimated variance is "
        "zero or undefined (chapters 6 and 15).",
    }
)


def warn_on_failure(status: Any, causes: Mapping[str, str] = STATUS_CAUSES) -> None:
    """Warn of the first of `causes` that occurs in `status`, which has an entry for each response."""
    for failure, cause in causes.items():
        if np.any(status == failure):
            warn_inference(f"{failure}: {cause}")
            return
