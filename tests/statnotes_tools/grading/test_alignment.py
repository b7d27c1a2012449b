"""Attribution of a submission's cells to questions."""

import copy

from nbformat.v4 import new_markdown_cell

from statnotes_tools.grading.alignment import find_answer_cells
from statnotes_tools.grading.cells import parse_cells

from .sample_course import (
    build_submission,
    strip_metadata,
)


def test_written_answers_are_found_without_metadata_or_in_added_cells(master):
    notebook = build_submission(master, why="First.")
    notebook.cells.append(new_markdown_cell("Second."))
    notebook.cells.insert(3, new_markdown_cell("A note on the mean."))
    for version in copy.deepcopy(notebook), strip_metadata(notebook):
        cells = parse_cells(version)
        assert [cells[i].source for i in find_answer_cells(master, cells)["why"]] == ["First.", "Second."]
