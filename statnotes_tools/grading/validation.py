"""Validation of a master against its own checks, before it is released or used for grading."""

import ast
import re
from dataclasses import dataclass, replace
from typing import Any, Self

from .boundary.static_analysis import find_bound_names, parse_statements
from .master import Master, Question
from .runner import CellPermissions, Outcome, Run, Runner
from .schedule import Step, build_master_step

# In the checker these calls cannot observe the student's code, so the check would pass for everyone.
INSTRUMENTATION_PATTERN = (
    r"""\bpatch(?:\.\w+)?\((?!["']__main__\.\w+["'])|\b(?:settrace|setprofile|tracemalloc|process_time)\b"""
)
ISOLATION_HINT = "checks run in a separate process, and receive only plain values (see docs/masters.md)"
LIMIT_HINTS = frozendict(time=" (see --timeout)", memory=" (see --memory)")
MARK_DECIMALS = 9  # a check's value is rounded, so that rounding error loses no mark


@dataclass(frozen=True)
class Validation:
    """What the master's answers require, and what each check evaluates to: "value", "verdict" or ""."""

    permissions: dict[int, CellPermissions]  # by master cell index
    result_kinds: dict[str, str]  # by question name

    def to_json(self) -> dict[str, Any]:
        """Return the score cache's representation, whose keys are part of the output directory's format."""
        permissions = {
            str(index): {"touched": entry.modified_names, "needs": entry.operations}
            for index, entry in self.permissions.items()
        }
        return {"habits": permissions, "endings": self.result_kinds}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        permissions = {
            int(index): CellPermissions(modified_names=entry["touched"], operations=entry["needs"])
            for index, entry in data["habits"].items()
        }
        return cls(permissions, data["endings"])


def validate_master(runner: Runner) -> Validation:
    """Run the master's answers through its checks. Raises ValueError unless they earn full marks."""
    master = runner.master
    questions = master.coded_questions
    errors = list(filter(None, (_find_instrumentation(master, question) for question in questions)))
    if errors:
        raise ValueError(f"{master.path}: {'; '.join(errors)}")
    code_indices = [index for index, cell in enumerate(master.cells) if cell.cell_type == "code"]
    steps = [build_master_step(master, index) for index in code_indices]
    run = runner.run_steps(steps, permissions=None)
    if run.status != "ok":
        raise ValueError(f"{master.path} does not earn full marks: {run.status}. {run.cause}")
    outcomes = dict(zip(code_indices, (result.outcome for result in run.results), strict=True))
    errors = list(filter(None, (_describe_lost_marks(q, outcomes[q.cell_index]) for q in questions)))
    if errors:
        errors += _diagnose_failure(runner, steps, run)
        raise ValueError(f"{master.path} does not earn full marks: {'; '.join(errors)}")
    return Validation(
        permissions={
            index: CellPermissions(outcome.modified_names, outcome.used_permissions)
            for index, outcome in outcomes.items()
        },
        result_kinds={q.name: _classify_result(outcomes[q.cell_index]) for q in questions},
    )


def _diagnose_failure(runner: Runner, steps: list[Step], run: Run) -> list[str]:
    """Describe the first error, and say whether a missing file or the process boundary caused it."""
    failures = [result for result in run.results if result.outcome.error]
    if not failures:
        return []
    messages = [f"{failures[0].step.label} gives {failures[0].outcome.format_error()}"]
    if any(failure.outcome.error == "FileNotFoundError" for failure in failures):
        messages.append("a file is available only if the student copy quotes each part of its relative path")
    elif not run.skipped_statements:
        worker_steps = [replace(step, kind="code", cell_index=None) for step in steps]
        worker_run = runner.run_steps(worker_steps, permissions={})
        passed_indices = {
            step.cell_index
            for step, result in zip(steps, worker_run.results, strict=False)
            if not result.outcome.error
        }
        passed_indices &= {failure.step.cell_index for failure in failures}
        names = [q.name for q in runner.master.coded_questions if q.cell_index in passed_indices]
        if names:
            messages.append(f"{', '.join(names)} would pass in one kernel, but {ISOLATION_HINT}")
    return messages


def _classify_result(outcome: Outcome) -> str:
    if outcome.value is not None and outcome.value >= 0:
        return "value"
    return "verdict" if outcome.verdict else ""


def _describe_lost_marks(question: Question, outcome: Outcome) -> str:
    if outcome.error:
        return f"{question.name} earns 0 of {question.points:g}{LIMIT_HINTS.get(outcome.error, '')}"
    if outcome.value is not None and 0 <= round(outcome.value, MARK_DECIMALS) < question.points:
        return (
            f"{question.name} earns {abs(outcome.value):g} of {question.points:g}, "
            "the value of its last expression"
        )
    return ""


def _find_instrumentation(master: Master, question: Question) -> str:
    """Return an error message if the check patches or traces a module, and otherwise ""."""
    master_nodes = [
        node for cell in master.cells if cell.cell_type == "code" for node in _list_nodes(cell.source)
    ]
    imports = [ast.unparse(node) for node in master_nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    imported_names = find_bound_names("\n".join(imports))
    check_nodes = _list_nodes(master.cells[question.cell_index].source)
    calls = [ast.unparse(node) for node in check_nodes if isinstance(node, ast.Call)]
    assigned_attributes = [
        ast.unparse(node)
        for node in check_nodes
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
    ]
    expressions = [call for call in calls if re.match(rf"[\w.]*(?:{INSTRUMENTATION_PATTERN})", call)]
    expressions += [target for target in assigned_attributes if target.partition(".")[0] in imported_names]
    if not expressions:
        return ""
    return (
        f"{question.name} cannot replace or trace the student's library through `{expressions[0]}`: "
        f"{ISOLATION_HINT}"
    )


def _list_nodes(source: str) -> list[ast.AST]:
    return [node for statement in parse_statements(source) for node in ast.walk(statement)]
