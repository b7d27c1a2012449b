"""Automatic marks for one notebook, with hints for the student and review reasons for the instructor."""

import re
from dataclasses import dataclass, field

from . import review
from .cells import Cell, sanitize_text
from .hints import format_hint, redact_results
from .master import Question
from .runner import Outcome, Run, Runner, StepResult
from .schedule import build_steps
from .validation import MARK_DECIMALS, Validation

LIMIT_STATUSES = frozendict(time="cell_timeout", memory="cell_out_of_memory")


@dataclass(frozen=True)
class Score:
    """The field names are keys in record.json and the score cache.

    `errors` and `printed` may quote a hidden input, so only the instructor sees them.
    """

    status: str
    marks: dict[str, float] = field(default_factory=dict)  # by question; empty if the run did not finish
    hints: dict[str, str] = field(default_factory=dict)  # by question
    doubts: dict[str, str] = field(default_factory=dict)  # the review reason, by question
    notes: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # by question
    printed: dict[str, str] = field(default_factory=dict)  # by a cell's source
    missing: list[str] = field(default_factory=list)  # the modules that the notebook could not import


def score_notebook(runner: Runner, validation: Validation, cells: list[Cell]) -> Score:
    """Run a notebook against the master's checks."""
    master = runner.master
    if not master.coded_questions:
        return Score("ok")
    steps = build_steps(master, cells)
    run = runner.run_steps(steps, validation.permissions)
    if run.status != "ok":
        return Score(run.status, notes=[run.cause])

    public_results = redact_results(runner, validation, steps, run)
    checks = _index_checks(run.results)
    public_checks = _index_checks(public_results)
    cell_failures = [
        result
        for result in public_results
        if result.step.kind != "check" and result.outcome.error not in ("", "NotImplementedError")
    ]
    marks = {}
    hints = {}
    errors = {}
    review_reasons = {}
    notes = [review.format_failure(failure) for failure in cell_failures]
    retry_notes = []
    for question in master.coded_questions:
        step, outcome = checks[question.cell_index]
        result_kind = validation.result_kinds[question.name]
        marks[question.name] = _compute_mark(question, outcome, result_kind)
        misplacement = review.diagnose_misplaced_answer(master, question, cells)
        if marks[question.name] >= question.points:
            if misplacement:
                notes.append(misplacement)
            if step.is_retry:
                retry_notes.append(f"{question.name} passed after a cell added below it.")
            continue
        if outcome.error:
            hints[question.name] = format_hint(public_checks[question.cell_index].outcome)
            errors[question.name] = outcome.format_error()
        dependencies = review.find_dependencies(step, steps) if cell_failures else set()
        review_reason = (
            misplacement
            or review.diagnose_check(question, outcome, cell_failures, result_kind, dependencies)
            or review.diagnose_cell_order(master, question, run.results)
        )
        if review_reason:
            review_reasons[question.name] = review_reason

    return Score(
        status=next((LIMIT_STATUSES[limit] for limit in run.skipped_statements.values()), "ok"),
        marks=marks,
        hints=hints,
        doubts=review_reasons,
        notes=list(dict.fromkeys(notes + retry_notes)),
        errors=errors,
        printed=_collect_output(run),
        missing=_find_missing_modules(run),
    )


def _index_checks(results: list[StepResult]) -> dict[int | None, StepResult]:
    """Return each check's last result, by master cell index."""
    return {result.step.cell_index: result for result in results if result.step.kind == "check"}


def _compute_mark(question: Question, outcome: Outcome, result_kind: str) -> float:
    """As in nbgrader, a check that evaluates to a number earns that many marks, up to its points."""
    if outcome.error:
        return 0
    if result_kind == "verdict":
        return question.points if outcome.verdict else 0
    if result_kind == "value":
        if outcome.value is not None and outcome.value > 0:
            return min(round(outcome.value, MARK_DECIMALS), question.points)
        return 0
    return question.points


def _collect_output(run: Run) -> dict[str, str]:
    return {
        step.source: sanitize_text(outcome.printed)
        for step, outcome in run.results
        if step.kind == "code" and outcome.printed
    }


def _find_missing_modules(run: Run) -> list[str]:
    matches = [re.match(r"No module named '(\w+)", result.outcome.message) for result in run.results]
    return sorted({match[1] for match in matches if match})
