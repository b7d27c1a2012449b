"""The order in which a submission's cells and the master's run."""

import pytest

from statnotes_tools.grading.cells import parse_cells
from statnotes_tools.grading.schedule import build_steps

from .sample_course import MEAN_ANSWER, SPREAD_ANSWER, build_submission


@pytest.mark.parametrize(
    "kept_indices", [range(11), [2, 7], [0, 2, 5, 7, 9, 10], [8, 4, 3, 0, 1, 2, 5, 6, 7]]
)
def test_master_steps_keep_their_order_when_cells_are_moved_or_deleted(master, kept_indices):
    notebook = build_submission(master)
    notebook.cells = [notebook.cells[i] for i in kept_indices]
    expected = [master.cells[i].source for i in (1, 2, 3, 4, 6, 7, 8)]
    expected[1] = MEAN_ANSWER
    expected[5] = SPREAD_ANSWER
    assert [step.source for step in build_steps(master, parse_cells(notebook))] == expected


@pytest.mark.parametrize(
    ("added_cells", "answers", "mark"),
    [
        ([], {"f": "for k in range(6): pass"}, 0),
        ([(4, "for k in range(6): pass")], {}, 0),
        ([(6, "k = 5")], {}, 0),
        ([(4, "k = 5")], {}, 2),
    ],
)
def test_check_is_retried_only_after_a_cell_that_completes_its_answer(
    score_answers, added_cells, answers, mark
):
    assert score_answers(added_cells, k="k = 4", **answers).marks["k"] == mark
