"""Reasons why a correct answer may have lost an automatic mark. Each flags the question for review."""

import ast
import re

from .alignment import align_cells, find_added_definitions
from .boundary.static_analysis import (
    find_bound_names,
    find_read_names,
    find_words,
    parse_statements,
    unparse_node,
)
from .cells import Cell
from .master import Master, Question
from .runner import Outcome, StepResult
from .schedule import Step

LIMIT_ERRORS = frozenset({"time", "memory"})
# The grading environment, and not the answer, may cause these.
IMPORT_ERRORS = frozenset({"ModuleNotFoundError", "ImportError"})
IO_ERRORS = frozenset(
    {"FileNotFoundError", "EOFError", "OSError", "URLError", "PermissionError", "BlockingIOError"}
)
WILDCARD_IMPORT_PATTERN = r"(?m)^\s*(%run\b|from \S+ import \*|exec\()"  # these may bind any name
MUTATION_PATTERN = r"\b(\w+)(?:(?:\[.*\]|\.\w+) \S?= |\.(?:append|extend|update|add)\()"
REVIEW_MESSAGES = frozendict(
    proxy="The answer is an instance of another class, where the check needs a plain value.",
    mutation="The function changes an argument that the check uses afterwards.",
    empty="The answer has an empty result, which cannot be compared.",
)


def format_failure(failure: StepResult) -> str:
    step, outcome = failure
    if outcome.line:
        location = f"Line {outcome.line} of {step.label}"
    else:
        location = step.label[0].upper() + step.label[1:]
    return f"{location} gave {outcome.format_error()}".rstrip(".") + "."


def diagnose_check(
    question: Question,
    outcome: Outcome,
    cell_failures: list[StepResult],
    result_kind: str,
    dependencies: set[str],
) -> str:
    """Return a review reason from the check's outcome and the errors in other cells, or ""."""
    if outcome.error in LIMIT_ERRORS:
        return f"The check ran out of {outcome.error}."
    failure = _find_related_failure(question, outcome, cell_failures, dependencies)
    if failure:
        return format_failure(failure)
    if outcome.error in IMPORT_ERRORS | IO_ERRORS:
        return f"The answer needs a library, a file or an input that grading lacks ({outcome.error})."
    if outcome.review_reason:
        return REVIEW_MESSAGES[outcome.review_reason]
    if outcome.altered_names and outcome.error != "NotImplementedError":
        names = ", ".join(outcome.altered_names)
        return f"The notebook changes {names}, which the check takes from the set-up."
    has_valid_value = outcome.value is not None and outcome.value >= 0
    if not outcome.error and result_kind == "value" and not has_valid_value:
        return "The check did not end in a number of marks."
    return ""


def diagnose_cell_order(master: Master, question: Question, results: list[StepResult]) -> str:
    """Return a review reason if a cell that runs after the check defines one of its inputs, or ""."""
    check_position = max(
        position
        for position, (step, _) in enumerate(results)
        if step.kind == "check" and step.cell_index == question.cell_index
    )
    undefined_names = _find_undefined_names(results[check_position].outcome)
    required_names = _find_required_names(master, question)
    for step, _ in results[check_position:]:
        if step.kind != "code":
            continue
        functions = {node.name for node in parse_statements(step.source) if isinstance(node, ast.FunctionDef)}
        redefines_answer = step.cell_index is None and functions & required_names
        if redefines_answer or find_bound_names(step.source) & undefined_names:
            return "The check ran before a cell further down that it needs: keep each answer above its check."
    return ""


def diagnose_misplaced_answer(master: Master, question: Question, cells: list[Cell]) -> str:
    """Return a review reason if the answer is in a text cell, a check or a locked cell, or ""."""
    required_names = _find_required_names(master, question)
    for master_index, cell in align_cells(master, cells):
        if master_index is not None and cell.source == master.received_sources[master_index]:
            continue
        is_answer_cell = master_index in question.answer_indices
        if cell.kind != "code" and (is_answer_cell or _has_definition(cell.source, required_names)):
            cell_type = "raw" if cell.kind == "raw" else "Markdown"
            return f"The answer to {question.name} is in a {cell_type} cell, not a code cell."
        if master_index is not None and master.roles[master_index] in ("check", "locked"):
            added_code = "\n".join(find_added_definitions(master, master_index, cell))
            is_in_own_check = master_index == question.cell_index and added_code
            if is_in_own_check or find_bound_names(added_code) & required_names:
                return (
                    f"Code for {question.name} was typed into a check or a locked cell, "
                    "which grading replaces."
                )
    return ""


def find_dependencies(check: Step, steps: list[Step]) -> set[str]:
    """Return the global names that the check reads, directly or through the student's statements."""
    nodes = [node for step in steps if step.kind == "code" for node in parse_statements(step.source)]
    statements = [(_find_modified_names(text), find_read_names(text)) for text in map(unparse_node, nodes)]
    names: set[str] = set()
    new_names = find_read_names(check.source)
    while new_names:
        names |= new_names
        new_names = set().union(*(read for modified, read in statements if modified & new_names)) - names
    return names


def _find_modified_names(source: str, line: int = 0) -> set[str]:
    """Return the names that the cell's statements from `line` on bind, or visibly mutate."""
    code = "\n".join(unparse_node(node) for node in parse_statements(source) if node.lineno >= line)
    return find_bound_names(code) | set(re.findall(MUTATION_PATTERN, code))


def _find_related_failure(
    question: Question, outcome: Outcome, cell_failures: list[StepResult], dependencies: set[str]
) -> StepResult | None:
    """Return an error in another cell that may have made the check fail, preferring the answer's own."""
    for failure in cell_failures:
        if failure.step.cell_index in question.answer_indices:
            return failure
    undefined_names = _find_undefined_names(outcome)
    for failure in cell_failures:
        error = failure.outcome.error
        if outcome.error == "NotImplementedError":  # the answer may be in an added cell that does not parse
            is_related = error in ("SyntaxError", "IndentationError") and failure.step.cell_index is None
        else:
            is_related = error in LIMIT_ERRORS
        is_unanswered = outcome.error in ("NotImplementedError", "NameError")
        is_related |= is_unanswered and bool(re.search(WILDCARD_IMPORT_PATTERN, failure.step.source))
        if error in IO_ERRORS | IMPORT_ERRORS:
            is_related |= bool(_find_modified_names(failure.step.source, failure.outcome.line) & dependencies)
        if is_related or undefined_names & find_words(failure.step.source):
            return failure
    return None


def _has_definition(text: str, names: set[str]) -> bool:
    """Whether a line of the text, which need not be valid Python, defines or assigns one of the names."""
    if not names:
        return False
    alternatives = "|".join(names)
    pattern = rf"^[ \t]*(?:(?:def|class) +(?:{alternatives})\b|(?:{alternatives}) *=[^=])"
    return bool(re.search(pattern, text, re.MULTILINE))


def _find_undefined_names(outcome: Outcome) -> set[str]:
    return set(re.findall(r"^name '(\w+)'", outcome.message)) if outcome.error == "NameError" else set()


def _find_required_names(master: Master, question: Question) -> set[str]:
    """Return the names that the master's answer binds and its check reads."""
    bound_names: set[str] = set()
    for index in question.answer_indices:
        bound_names |= find_bound_names(master.cells[index].source)
    return bound_names & find_read_names(master.cells[question.cell_index].source)
