"""The comparisons that a problem can make, and the verdicts that they lead to."""

from collections.abc import Collection
from enum import StrEnum

import numpy as np


class Verdict(StrEnum):
    CORRECT = "correct"
    FLAGGED = "correctly flagged"
    FALSE_ALARM = "false alarm"
    WRONG_STATUS = "wrong status"
    WRONG_VALUE = "wrong value"
    NO_COMPARISON = "no comparison"
    CRASH = "crash"

    @property
    def is_failure(self):
        return self not in (Verdict.CORRECT, Verdict.FLAGGED)


class VerdictReached(Exception):
    """Ends a problem before its function returns."""

    def __init__(self, verdict: Verdict, detail: str):
        super().__init__(verdict, detail)
        self.verdict = verdict
        self.detail = detail


class OracleInconclusive(Exception):
    """The independent method cannot solve this problem, so another must be drawn."""


class Checker:
    """Compares one problem's results with their expected values and statuses."""

    def __init__(self):
        self.context = ""  # describes the problem in failure messages
        self.comparison_count = 0

    def compare_values(self, label, actual, expected, tolerance, *, result=None, equal_nan=False):
        """Require |actual - expected| <= tolerance, and then the status "ok" of `result`, if given.

        A result with another status may report NaN, but any number that it reports must be correct.
        """
        actual, expected = np.broadcast_arrays(np.asarray(actual, float), np.asarray(expected, float))
        difference = np.abs(actual - expected)
        agrees = (actual == expected) | (np.isfinite(difference) & (difference <= tolerance))
        if equal_nan:
            agrees |= np.isnan(actual) & np.isnan(expected)
        status = ", ".join(np.unique(getattr(result, "status", "ok")))  # A table has one status per row.
        if status != "ok":
            agrees |= np.isnan(actual)
        if not agrees.all():
            self.stop_problem(Verdict.WRONG_VALUE, f"{label}: got {actual}, expected {expected} ({status})")
        self.check_status(label, status, {"ok"})
        self.comparison_count += int(np.count_nonzero(~np.isnan(expected)))

    def check_status(self, label, status, expected_statuses: Collection[str]):
        """Require one of `expected_statuses`. This does not count as a comparison."""
        if status in expected_statuses:
            return
        verdict = Verdict.FALSE_ALARM if set(expected_statuses) == {"ok"} else Verdict.WRONG_STATUS
        self.stop_problem(
            verdict, f"{label}: got {status}, expected {' or '.join(sorted(expected_statuses))}"
        )

    def expect_flag(self, label, result, expected_statuses: Collection[str]):
        """End a problem that has no regular answer. The status must be one of `expected_statuses`."""
        if "ok" in expected_statuses:
            raise ValueError('expected_statuses must not include "ok"')
        self.check_status(label, result.status, expected_statuses)
        self.stop_problem(Verdict.FLAGGED, f"{label}: {result.status}")

    def stop_problem(self, verdict, detail):
        raise VerdictReached(verdict, f"{self.context}: {detail}" if self.context else detail)
