"""The verdict and the exit status for each way in which a problem can end."""

from types import SimpleNamespace

import numpy as np
import pytest

from .checker import OracleInconclusive, Verdict
from .report import compute_exit_status, format_table
from .runner import KINDS, MAX_DRAW_COUNT, ProblemKind, run_problem, schedule_problems

OK = SimpleNamespace(status="ok")
BOUNDARY = SimpleNamespace(status="boundary")


@pytest.fixture
def run_check(monkeypatch):
    def run_as_problem(check):
        monkeypatch.setitem(KINDS, "example", ProblemKind(lambda rng, checker: check(checker), weight=1))
        return run_problem("example", 0)

    return run_as_problem


def raise_inconclusive(checker):
    raise OracleInconclusive("too flat")


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (lambda checker: checker.compare_values("x", 1.05, 1, 0.1, result=OK), Verdict.CORRECT),
        (lambda checker: checker.compare_values("x", np.inf, np.inf, 0), Verdict.CORRECT),
        (lambda checker: checker.expect_flag("x", BOUNDARY, {"boundary"}), Verdict.FLAGGED),
    ],
)
def test_correct_answer_passes(check, expected, run_check):
    outcome = run_check(check)
    assert outcome.verdict == expected
    assert compute_exit_status([outcome]) == 0


FAILURES = {
    "exception": (lambda checker: 1 / 0, Verdict.CRASH),
    "no call": (lambda checker: None, Verdict.NO_COMPARISON),
    "empty arrays": (lambda checker: checker.compare_values("x", [], [], 0), Verdict.NO_COMPARISON),
    "only NaN": (
        lambda checker: checker.compare_values("x", np.nan, np.nan, 0, equal_nan=True),
        Verdict.NO_COMPARISON,
    ),
    "only a status": (lambda checker: checker.check_status("x", "ok", {"ok"}), Verdict.NO_COMPARISON),
    "always inconclusive": (raise_inconclusive, Verdict.NO_COMPARISON),
    "another flag": (
        lambda checker: checker.expect_flag("x", BOUNDARY, {"no_maximum"}),
        Verdict.WRONG_STATUS,
    ),
    "missing flag": (lambda checker: checker.expect_flag("x", OK, {"no_maximum"}), Verdict.WRONG_STATUS),
    "flagged value": (
        lambda checker: checker.compare_values("x", 1, 1, 0, result=BOUNDARY),
        Verdict.FALSE_ALARM,
    ),
    "flagged NaN": (
        lambda checker: checker.compare_values("x", np.nan, 1, 0, result=BOUNDARY),
        Verdict.FALSE_ALARM,
    ),
    "flagged error": (
        lambda checker: checker.compare_values("x", 2, 1, 0, result=BOUNDARY),
        Verdict.WRONG_VALUE,
    ),
    "unflagged error": (
        lambda checker: checker.compare_values("x", 2, 1, 0.5, result=OK),
        Verdict.WRONG_VALUE,
    ),
    "unflagged NaN": (
        lambda checker: checker.compare_values("x", np.nan, 1, 0, result=OK),
        Verdict.WRONG_VALUE,
    ),
    "finite for infinite": (
        lambda checker: checker.compare_values("x", 1, np.inf, np.inf),
        Verdict.WRONG_VALUE,
    ),
}


@pytest.mark.parametrize(("check", "expected"), FAILURES.values(), ids=FAILURES)
def test_one_failure_among_many_problems_fails_the_audit(check, expected, run_check):
    correct = run_check(lambda checker: checker.compare_values("x", 1, 1, 0))
    outcome = run_check(check)
    assert outcome.verdict == expected
    assert compute_exit_status([*[correct] * 2999, outcome]) == 1


def test_inconclusive_problem_is_redrawn_and_counted(run_check):
    checks = iter([raise_inconclusive, lambda checker: checker.compare_values("x", 1, 1, 0)])
    outcome = run_check(lambda checker: next(checks)(checker))
    assert (outcome.verdict, outcome.redraw_count) == (Verdict.CORRECT, 1)
    assert format_table([outcome]).endswith("| all | 1 | 0 | 0 | 0 | 0 | 0 | 0 | 1 |")
    assert run_check(raise_inconclusive).redraw_count == MAX_DRAW_COUNT


def test_audit_of_no_problems_fails():
    assert compute_exit_status([]) == 1
    with pytest.raises(ValueError, match="no kind of problem matches"):
        schedule_problems(10, 0, ["no such kind"])
