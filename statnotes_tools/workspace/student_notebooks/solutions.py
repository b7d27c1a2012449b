"""The solutions of a page, each of which gets a notebook of its own."""

import re
from itertools import groupby
from typing import NamedTuple

from statnotes_tools.workspace.pages import Cell, Page, has_tag

SOLUTIONS_DIRECTORY = "solutions"
_SOLUTION_DIRECTIVE = re.compile(r"\{solution\} +(?P<label>[\w-]+)")


class Solution(NamedTuple):
    """Consecutive cells with the tag `solution`."""

    label: str  # Its exercise's label, or a substitute if it names none.
    cells: list[Cell]

    @property
    def notebook_path(self) -> str:
        return f"{SOLUTIONS_DIRECTORY}/{self.label}.ipynb"

    @property
    def setup_path(self) -> str:
        """The script with the chapter's code that the solution needs."""
        return f"{SOLUTIONS_DIRECTORY}/setup/{self.label}.ipy"


def list_solutions(page: Page) -> list[Solution]:
    solutions: list[Solution] = []
    for is_solution, cells in groupby(page.cells, lambda cell: has_tag(cell, "solution")):
        if not is_solution:
            continue
        for index, cell in enumerate(cells):
            match = _SOLUTION_DIRECTIVE.search(cell["source"])
            label = match["label"] if match else ""
            is_new_label = label and all(solution.label != label for solution in solutions)
            if is_new_label or index == 0:
                solutions.append(Solution(label if is_new_label else f"{page.stem}-{len(solutions) + 1}", []))
            solutions[-1].cells.append(cell)
    return solutions


def find_solution(page: Page, cell_id: str) -> Solution | None:
    """The solution that contains a cell."""
    for solution in list_solutions(page):
        if any(cell["id"] == cell_id for cell in solution.cells):
            return solution
    return None
