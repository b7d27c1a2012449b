"""A subset of `make audit`, and faults injected into the package that the audit must detect."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

import statnotes as sn

from . import problems  # noqa: F401
from .checker import Verdict
from .runner import KINDS, run_problem

PROBLEMS_PER_KIND = 2


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(PROBLEMS_PER_KIND * list(KINDS))))
def test_random_problem_passes(seed, kind):
    outcome = run_problem(kind, seed)
    assert not outcome.verdict.is_failure, outcome


def test_standard_error_one_percent_too_large_is_a_wrong_value(monkeypatch):
    monkeypatch.setattr("statnotes.formulas.delta_covariance", lambda D, Sigma: 1.02 * D @ Sigma @ D.mT)
    assert run_problem("estimate_and_se", 1).verdict == Verdict.WRONG_VALUE


def test_exception_in_the_package_is_a_crash(monkeypatch):
    monkeypatch.setattr(sn.Model, "fit", lambda *data: [][0])
    outcome = run_problem("estimate_and_se", 1)
    assert outcome.verdict == Verdict.CRASH
    assert "IndexError" in outcome.detail


def test_interval_with_no_limits_is_no_comparison(monkeypatch):
    # The estimate is still compared with the oracle's, which must not count for an interval.
    fit_class = type(sn.families.exponential.fit([1, 2, 3]))
    monkeypatch.setattr(fit_class, "interval", lambda *arguments: SimpleNamespace(status="ok", pieces=[]))
    assert run_problem("profile_interval", 1).verdict == Verdict.NO_COMPARISON


@pytest.mark.parametrize("status", ["ok", "not_converged", "no_maximum"])
def test_step_function_with_another_status_than_not_regular_is_a_wrong_status(status, monkeypatch):
    result = SimpleNamespace(status=status, delta=lambda g: result)
    monkeypatch.setattr(sn.Equations, "fit", lambda *data: result)
    monkeypatch.setattr(type(sn.families.poisson), "fit", lambda *data: result)
    assert run_problem("step_functions", 1).verdict == Verdict.WRONG_STATUS


def test_command_runs_problems_in_worker_processes(pytestconfig):
    command = [sys.executable, "-m", "tests.audit", "least_squares", "--problems", "2", "--jobs", "1"]
    process = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "| all | 2 | 0 |" in process.stdout
