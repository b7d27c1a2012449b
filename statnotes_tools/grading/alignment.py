"""Alignment of a submission's cells with the master's, after any were added, moved, copied or deleted."""

import ast
from difflib import SequenceMatcher
from typing import NamedTuple

from .boundary.static_analysis import parse_statements, unparse_node
from .cells import Cell
from .master import Master, get_grade_id

DEFINITION_NODES = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
ASSIGNMENT_NODES = (ast.Assign, ast.AnnAssign, ast.AugAssign)


class AlignedCell(NamedTuple):
    master_index: int | None  # None if the student added the cell
    cell: Cell


def align_cells(master: Master, cells: list[Cell]) -> list[AlignedCell]:
    """Align the cells, in the student's order. Unedited duplicates of the handout's cells are dropped."""
    master_indices = match_cells(master, cells)
    return [
        AlignedCell(master_indices.get(index), cell)
        for index, cell in enumerate(cells)
        if index in master_indices or cell.source not in master.received_sources
    ]


def match_cells(master: Master, cells: list[Cell]) -> dict[int, int]:
    """Map indices in `cells` to master indices, by grade_id or by identical source."""
    master_indices = _match_by_grade_id(master, cells)
    # Match the remaining cells by source and order. A matched cell is represented by its master index.
    matched = set(master_indices.values())
    master_keys = [
        index if index in matched else source for index, source in enumerate(master.received_sources)
    ]
    student_keys = [master_indices.get(index, cell.source) for index, cell in enumerate(cells)]
    matcher = SequenceMatcher(None, master_keys, student_keys, autojunk=False)
    for master_start, student_start, size in matcher.get_matching_blocks():
        for offset in range(size):
            master_indices[student_start + offset] = master_start + offset
    return master_indices


def _match_by_grade_id(master: Master, cells: list[Cell]) -> dict[int, int]:
    """Map indices in `cells` to master indices. Pasting a cell duplicates its grade_id."""
    master_indices: dict[int, int] = {}
    for master_index, grade_id in enumerate(map(get_grade_id, master.cells)):
        handout_source = master.received_sources[master_index]
        candidates = [index for index, cell in enumerate(cells) if grade_id and cell.grade_id == grade_id]
        if master.roles[master_index] == "answer":
            edited = [index for index in candidates if cells[index].source != handout_source]
            candidates = edited or candidates[:1]
        elif len(candidates) > 1:
            similarities = [
                SequenceMatcher(None, cells[index].source, handout_source).quick_ratio()
                for index in candidates
            ]
            candidates = [candidates[similarities.index(max(similarities))]]
        master_indices.update(dict.fromkeys(candidates, master_index))
    return master_indices


def find_added_definitions(master: Master, master_index: int, cell: Cell) -> list[str]:
    """Return the definitions and assignments that a student added to one of the master's cells."""
    original = set(map(unparse_node, parse_statements(master.received_sources[master_index])))
    definitions = [
        unparse_node(node)
        for node in parse_statements(cell.source)
        if isinstance(node, DEFINITION_NODES + ASSIGNMENT_NODES)
    ]
    return [definition for definition in definitions if definition not in original]


def find_answer_cells(master: Master, cells: list[Cell]) -> dict[str, list[int]]:
    """Map each question's name to the indices in `cells` of its answer, including adjacent added cells."""
    aligned = align_cells(master, cells)
    index_by_identity = {id(cell): index for index, cell in enumerate(cells)}
    master_indices = [entry.master_index for entry in aligned]
    answer_cells: dict[str, list[int]] = {question.name: [] for question in master.questions}
    for position, (master_index, cell) in enumerate(aligned):
        if master_index is None:
            if cell.source in master.earlier_sources:  # a correction has deleted it
                continue
            targets = _attribute_added_cell(master, master_indices, position)
        elif cell.source != master.received_sources[master_index]:
            targets = _attribute_edited_cell(master, master_index, cell)
        else:
            continue
        for question in master.questions:
            is_eligible = (
                question.is_written or cell.kind == "code" or master_index in question.answer_indices
            )
            if is_eligible and set(targets) & set(question.answer_indices):
                answer_cells[question.name].append(index_by_identity[id(cell)])
    return answer_cells


def _attribute_added_cell(master: Master, master_indices: list[int | None], position: int) -> list[int]:
    """Return the master's answer cells to which the added cell at `position` belongs."""
    answer_indices = _list_answer_indices(master)
    above = next((index for index in reversed(master_indices[:position]) if index is not None), -1)
    below = next((index for index in master_indices[position:] if index is not None), len(master.cells))
    adjacent = [index for index in answer_indices if above <= index <= below]
    unmatched = [index for index in adjacent if index not in master_indices]
    preceding = [index for index in answer_indices if index <= above]
    return unmatched or adjacent or preceding[-1:]


def _attribute_edited_cell(master: Master, master_index: int, cell: Cell) -> list[int]:
    """Return the master's answer cells to which an edit of the cell at `master_index` belongs."""
    match master.roles[master_index]:
        case "text":  # an answer typed into the question's own cell
            return [index for index in _list_answer_indices(master) if index > master_index][:1]
        case "check" if find_added_definitions(master, master_index, cell):
            return list(master.get_question(master_index).answer_indices)
        case "answer":
            # An nbgrader task is answered in the cells that follow it.
            preceding = [q.cell_index for q in master.questions if q.cell_index <= master_index][-1:]
            tasks = [index for index in preceding if master.cells[index].metadata.nbgrader.get("task")]
            return [master_index, *tasks]
    return []


def _list_answer_indices(master: Master) -> list[int]:
    return [index for index, role in enumerate(master.roles) if role == "answer"]
