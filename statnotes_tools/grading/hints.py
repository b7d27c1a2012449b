"""Hints for the student, which must not reveal a hidden test's inputs."""

import ast
import builtins
import re
from dataclasses import replace

from .boundary.static_analysis import find_words, parse_statements
from .handout import find_hidden_lines
from .runner import Outcome, Run, Runner, StepResult
from .schedule import Step
from .validation import Validation

FIXED_HINTS = frozendict(
    time="Your code ran out of time. Look for a loop that never ends.",
    memory="Your code ran out of memory.",
    NotImplementedError="No answer was found: the code still raises NotImplementedError.",
)
HIDDEN_FAILURE_HINT = "A hidden check failed. Does your answer hold for other inputs too?"
# Python's own messages, which contain at most one name. The last alternative is the empty message.
STANDARD_MESSAGE_PATTERN = r"No module named '([\w.]+)'|name '(\w+)' is not defined|EOF when reading a line|"


def redact_results(runner: Runner, validation: Validation, steps: list[Step], run: Run) -> list[StepResult]:
    """Return the results that the student may see. A failure in a hidden test shows no error.

    Code that has received a hidden input could put it in an exception's message. Where that cannot be
    ruled out, the results come from a second run, which has only the visible checks.
    """
    student_words = find_words("\n".join(step.source for step in steps if step.kind == "code"))
    results = []
    has_run_hidden_test = False
    may_leak = False
    for step, outcome in run.results:
        hidden_lines = find_hidden_lines(step.source) if step.kind == "check" else set()
        has_run_hidden_test |= bool(hidden_lines)
        if outcome.error not in FIXED_HINTS:
            if outcome.line in hidden_lines:
                outcome = Outcome()
            elif outcome.error and has_run_hidden_test:
                visible_check = _remove_hidden_tests(runner, step).source if step.kind == "check" else ""
                may_leak |= not _is_public_error(outcome, visible_check, student_words)
        results.append(StepResult(step, outcome))
    if not may_leak:
        return results
    visible_steps = [_remove_hidden_tests(runner, step) for step in steps]
    visible_run = runner.run_steps(visible_steps, validation.permissions, run.skipped_statements)
    if visible_run.results:
        return visible_run.results
    return [StepResult(step, Outcome(error="Error" if outcome.error else "")) for step, outcome in results]


def format_hint(outcome: Outcome) -> str:
    """Return the hint for a failed check, from its redacted outcome."""
    if not outcome.error:
        return HIDDEN_FAILURE_HINT
    if outcome.error == "AssertionError":
        return outcome.message.strip() or "An assertion failed: run the check cell to see which."
    return FIXED_HINTS.get(outcome.error) or outcome.format_error()


def _remove_hidden_tests(runner: Runner, step: Step) -> Step:
    if step.kind != "check":
        return step
    return replace(step, source=runner.master.handout_sources[step.cell_index or 0])


def _is_public_error(outcome: Outcome, visible_check: str, student_words: set[str]) -> bool:
    """Whether the exception is a builtin, and its message has only text that the student has seen."""
    if not hasattr(builtins, outcome.error):
        return False
    literals = {
        node.value
        for statement in parse_statements(visible_check)
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant)
    }
    if outcome.message in literals:
        return True
    match = re.fullmatch(STANDARD_MESSAGE_PATTERN, outcome.message)
    if not match:
        return False
    return find_words(match[1] or match[2] or "") <= student_words | find_words(visible_check)
