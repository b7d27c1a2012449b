"""A master notebook: its questions, and the role of each cell."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import nbformat
from nbformat import NotebookNode
from nbgrader import utils

from .data_files import find_referenced_files
from .handout import build_handout, normalize_source

type Role = Literal["text", "setup", "locked", "answer", "check"]


@dataclass(frozen=True)
class Question:
    """A cell that has points: a check, or a written answer, which is marked manually."""

    name: str
    points: float
    cell_index: int
    is_written: bool
    answer_indices: tuple[int, ...]  # the cells in which the student answers it


@dataclass(frozen=True)
class Master:
    """`cells`, `handout.cells`, `handout_sources`, `received_sources` and `roles` have the same indices."""

    path: Path
    cells: list[NotebookNode]
    handout: NotebookNode
    handout_sources: list[str]  # without SUCCESS_STATEMENT
    roles: list[Role]
    questions: list[Question]
    handout_files: list[Path]  # the data and modules that the handout refers to, relative to `path.parent`
    hidden_files: list[Path]  # those that only hidden tests refer to
    received_sources: list[str]  # in the version of the handout that one student began from: see versions.py
    earlier_sources: frozenset[str] = frozenset()  # the cells of other versions of the handout

    @property
    def coded_questions(self) -> list[Question]:
        return [question for question in self.questions if not question.is_written]

    def get_question(self, cell_index: int) -> Question:
        return next(question for question in self.questions if question.cell_index == cell_index)


def read_master(path: Path) -> Master:
    """Read a master. Raises ValueError if it is not a notebook or its nbgrader metadata is invalid."""
    contents = path.read_bytes()
    try:
        notebook = nbformat.reads(contents.decode("utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} is not a notebook") from error
    try:
        if notebook.metadata.get("kernelspec", {}).get("language", "python") != "python":
            raise ValueError("only Python notebooks can be graded")
        roles = [_classify_cell(cell) for cell in notebook.cells]
        questions = _parse_questions(notebook.cells, roles)
        handout = build_handout(notebook)
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from error
    handout_code = "\n".join(cell.source for cell in handout.cells if cell.cell_type == "code")
    checker_code = "\n".join(
        cell.source
        for cell, role in zip(notebook.cells, roles, strict=True)
        if role not in ("text", "answer")
    )
    handout_files = find_referenced_files(handout_code, path.parent)
    checker_files = find_referenced_files(checker_code, path.parent)
    handout_sources = [normalize_source(cell.source) for cell in handout.cells]
    return Master(
        path=path,
        cells=notebook.cells,
        handout=handout,
        handout_sources=handout_sources,
        roles=roles,
        questions=questions,
        handout_files=handout_files,
        hidden_files=[file for file in checker_files if file not in handout_files],
        received_sources=handout_sources,
    )


def get_grade_id(cell: NotebookNode) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def _classify_cell(cell: NotebookNode) -> Role:
    if utils.is_solution(cell) or utils.is_task(cell):
        return "answer"
    if cell.cell_type != "code":
        return "text"
    if utils.is_grade(cell):
        return "check"
    return "locked" if utils.is_locked(cell) else "setup"


def _parse_questions(cells: list[NotebookNode], roles: list[Role]) -> list[Question]:
    """A check applies to the latest run of coded answers that no other check interrupts."""
    questions: list[Question] = []
    answer_indices: list[int] = []
    is_after_check = False
    for index, cell in enumerate(cells):
        name = get_grade_id(cell)
        if name and name in map(get_grade_id, cells[:index]):
            raise ValueError(f"two cells have the grade_id {name!r}")
        if roles[index] == "answer" and cell.cell_type == "code":
            answer_indices = [index] if is_after_check else [*answer_indices, index]
            is_after_check = False
        if not (utils.is_grade(cell) or utils.is_task(cell)):
            continue
        points = float(cell.metadata.nbgrader.get("points") or 0)
        if not name or "points" not in cell.metadata.nbgrader or not 0 <= points < math.inf:
            raise ValueError(f"cell {index + 1} is graded, so it requires a grade_id and points >= 0")
        if roles[index] != "check":
            questions.append(Question(name, points, index, is_written=True, answer_indices=(index,)))
            continue
        if re.search(r"^\s*#+ *(HASHED )?AUTOTEST", cell.source, re.MULTILINE):
            raise ValueError(f"{name} uses AUTOTEST: expand it with `nbgrader generate_assignment` first")
        questions.append(
            Question(name, points, index, is_written=False, answer_indices=tuple(answer_indices))
        )
        is_after_check = True
    if not questions:
        raise ValueError("no cell has `points` in its nbgrader metadata")
    return questions
