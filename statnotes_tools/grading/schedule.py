"""The order of execution: the student's code, interleaved with the master's set-up cells and checks."""

import ast
import re
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal, NamedTuple

from .alignment import ASSIGNMENT_NODES, DEFINITION_NODES, AlignedCell, align_cells, find_added_definitions
from .boundary.static_analysis import find_bound_names, find_read_names, parse_statements, unparse_node
from .cells import Cell
from .handout import find_hidden_lines
from .master import Master, get_grade_id

MAX_LABEL_CHARACTERS = 50

# A student's cell has its index as its position. Fractional offsets order the steps between two cells.
# A student's edit of a set-up cell runs after the master's version, unless that cell is locked.
EDITED_CELL_OFFSETS = frozendict(setup=0.1, locked=-0.1, check=-0.1)
ANSWER_MARGIN = 0.2  # the minimum distance from a master's step to an answer
DISPLACED_CHECK_OFFSET = -0.3  # relative to the next cell that belongs below the check
RETRY_OFFSET = 0.05


@dataclass(frozen=True)
class Step:
    """A cell to run: the student's "code", or the master's "setup" or "check"."""

    kind: Literal["code", "setup", "check"]
    source: str
    label: str
    cell_index: int | None = None  # in the master
    is_retry: bool = False  # skipped if the same check has already passed or exceeded a limit
    public_names: tuple[str, ...] = ()  # those that only the visible part of a check assigns


class ScheduledStep(NamedTuple):
    position: float
    step: Step


def build_master_step(master: Master, cell_index: int) -> Step:
    source = master.cells[cell_index].source
    grade_id = get_grade_id(master.cells[cell_index])
    if master.roles[cell_index] == "answer":
        return Step("code", source, f"the answer {grade_id}", cell_index)
    if master.roles[cell_index] != "check":
        return Step("setup", source, _format_label("set-up cell", source), cell_index)
    hidden_lines = find_hidden_lines(source)
    hidden_code = [unparse_node(node) for node in parse_statements(source) if node.lineno in hidden_lines]
    visible_names = find_bound_names(master.handout_sources[cell_index])
    public_names = visible_names - find_bound_names("\n".join(hidden_code))
    return Step(
        "check", source, f"the check {grade_id}", cell_index, public_names=tuple(sorted(public_names))
    )


def build_steps(master: Master, cells: list[Cell]) -> list[Step]:
    """Return the student's code in the student's order, with the master's steps inserted."""
    aligned = align_cells(master, cells)
    master_indices = [entry.master_index for entry in aligned]
    schedule = _schedule_student_steps(master, aligned) + _schedule_master_steps(master, master_indices)
    schedule.sort(key=attrgetter("position"))
    retries = [
        _schedule_retry(master, master_indices, entry, schedule[index + 1 :])
        for index, entry in enumerate(schedule)
        if entry.step.kind == "check"
    ]
    schedule += filter(None, retries)
    schedule.sort(key=attrgetter("position"))
    return [entry.step for entry in schedule]


def _schedule_student_steps(master: Master, aligned: list[AlignedCell]) -> list[ScheduledStep]:
    schedule = []
    for position, (master_index, cell) in enumerate(aligned):
        source = _extract_code(master, aligned, master_index, cell)
        if source:
            offset = 0 if master_index is None else EDITED_CELL_OFFSETS.get(master.roles[master_index], 0)
            step = Step("code", source, _format_label("cell", source), master_index)
            schedule.append(ScheduledStep(position + offset, step))
    return schedule


def _schedule_master_steps(master: Master, master_indices: list[int | None]) -> list[ScheduledStep]:
    """Keep the master's order, and keep each step between the answers that surround it in the master."""
    cell_count = len(master_indices)
    matches = [(position, index) for position, index in enumerate(master_indices) if index is not None]
    answers = [(position, index) for position, index in matches if master.roles[index] == "answer"]
    schedule = []
    current = -1.0
    for cell_index, role in enumerate(master.roles):
        if role in ("text", "answer"):
            continue
        answers_above = [position for position, index in answers if index < cell_index]
        answers_below = [position for position, index in answers if index > cell_index]
        earliest = max([current, *(position + ANSWER_MARGIN for position in answers_above)])
        latest = min(answers_below, default=cell_count) - ANSWER_MARGIN
        submitted = master_indices.index(cell_index) if cell_index in master_indices else None
        if submitted is not None and earliest <= submitted <= latest:
            current = submitted
        elif role == "check":
            following = [
                position for position, index in matches if position > earliest and index > cell_index
            ]
            current = max(earliest, min(following, default=cell_count) + DISPLACED_CHECK_OFFSET)
        else:
            current = min(earliest, latest)
        schedule.append(ScheduledStep(current, build_master_step(master, cell_index)))
    return schedule


def _extract_code(master: Master, aligned: list[AlignedCell], master_index: int | None, cell: Cell) -> str:
    """Return the part of a student's cell to run. An answer runs even if its cell has the wrong type."""
    if master_index is None:
        return cell.source if cell.kind == "code" else ""
    role = master.roles[master_index]
    if role == "answer" and master.cells[master_index].cell_type == "code" and cell.kind != "code":
        unfenced = re.sub(r"^```.*\n?", "", cell.source, flags=re.MULTILINE)
        return unfenced if parse_statements(unfenced) else ""
    if cell.kind != "code" or role == "text":
        return ""
    if role == "answer":
        return cell.source
    received_source = master.received_sources[master_index]
    if role != "check" and received_source != master.handout_sources[master_index]:
        return _remove_corrected_statements(master, master_index, cell)
    if cell.source == received_source:
        return ""
    if role != "check":
        return cell.source
    # Code typed into a check runs only if the question's answer cells are unedited.
    answer_indices = master.get_question(master_index).answer_indices
    for index, other in aligned:
        if index is not None and index in answer_indices and other.source != master.received_sources[index]:
            return ""
    return "\n".join(find_added_definitions(master, master_index, cell))


def _remove_corrected_statements(master: Master, master_index: int, cell: Cell) -> str:
    """Return the student's additions to an outdated set-up cell, and the definitions that it has lost."""
    received = set(map(unparse_node, parse_statements(master.received_sources[master_index])))
    current_names = find_bound_names(master.handout_sources[master_index])
    statements = []
    for statement in map(unparse_node, parse_statements(cell.source)):
        names = find_bound_names(statement)
        is_import = statement.startswith(("import ", "from "))
        if statement not in received or (names - current_names and (is_import or not names & current_names)):
            statements.append(statement)
    return "\n".join(statements)


def _schedule_retry(
    master: Master, master_indices: list[int | None], check: ScheduledStep, later: list[ScheduledStep]
) -> ScheduledStep | None:
    """Schedule a retry of a check after the last added cell that may complete its answer.

    Work on a later question must not count. The search therefore ends where an input of the check is bound
    incidentally: by a loop, by a later answer, or after the next question by anything but a definition.
    """
    check_index = check.step.cell_index or 0
    input_names = find_read_names(check.step.source) - find_bound_names(check.step.source)
    later_positions = [
        position
        for position, index in enumerate(master_indices)
        if position > check.position
        and index is not None
        and index > check_index
        and master.roles[index] != "check"
    ]
    next_question_position = min(later_positions, default=len(master_indices))
    retry = None
    for position, step in later:
        if step.kind == "setup":
            break
        if step.kind == "check":
            continue
        may_complete_answer = step.cell_index is None or step.cell_index < check_index
        allowed_nodes: tuple[type, ...] = (ast.Import,)
        if may_complete_answer:
            allowed_nodes += DEFINITION_NODES
            if position < next_question_position:
                allowed_nodes += ASSIGNMENT_NODES
        incidental = [node for node in parse_statements(step.source) if not isinstance(node, allowed_nodes)]
        if any(find_bound_names(unparse_node(node)) & input_names for node in incidental):
            break
        if may_complete_answer:
            retry = ScheduledStep(position + RETRY_OFFSET, replace(check.step, is_retry=True))
    return retry


def _format_label(noun: str, source: str) -> str:
    lines = source.strip().splitlines()
    first_line = lines[0][:MAX_LABEL_CHARACTERS] if lines else ""
    return f"the {noun} that starts `{first_line}`"
