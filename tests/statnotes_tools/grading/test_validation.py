"""The masters that `statnotes release` rejects."""

import pytest
from nbformat.v4 import new_code_cell

from .sample_course import (
    SPREAD_ANSWER,
    add_solution_markers,
    build_cell,
    build_master_notebook,
    run_cli,
    write_master,
)


@pytest.mark.parametrize(
    ("index", "replacement", "cause"),
    [
        (
            7,
            build_cell("spread", "def spread(x): return 50", solution=True),
            "range earns 0 of 2",
        ),
        (
            7,
            build_cell("mean", SPREAD_ANSWER, solution=True),
            "two cells have the grade_id 'mean'",
        ),
        (7, build_cell("spread", "### BEGIN SOLUTION", solution=True), "no end solution"),
        (7, new_code_cell(add_solution_markers(SPREAD_ANSWER)), "non-solution cell"),
        (8, build_cell("range", "pass", grade=True), "points"),
        (
            8,
            build_cell("range", "### BEGIN HIDDEN TEST\npass\n### END HIDDEN TEST", points=2),
            "cell 9 (range) has",
        ),
        (8, build_cell("range", "pass\n### END HIDDEN TESTS", points=2), "no BEGIN HIDDEN TESTS"),
        (10, build_cell("why", "Because.", is_markdown=True, points=3), "no `solution`"),
        (8, build_cell("range", "import math\nmath.pi = 3", points=2), "range cannot replace"),
        (
            8,
            build_cell("range", "with mock.patch('numpy.ptp'): spread(data)", points=2),
            "range cannot replace",
        ),
        (8, build_cell("range", "assert spread.__code__", points=2), "range would pass in one kernel"),
        (8, build_cell("range", "### AUTOTEST spread(data)", points=1), "AUTOTEST"),
    ],
)
def test_release_rejects_an_invalid_master(tmp_path, index, replacement, cause):
    notebook = build_master_notebook()
    notebook.cells[index] = replacement
    exit_code, report = run_cli("release", write_master(tmp_path, notebook), "-o", tmp_path / "copy.ipynb")
    assert exit_code == 1
    assert cause in report
    assert not (tmp_path / "copy.ipynb").exists()
