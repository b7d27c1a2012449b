"""The students' copy of a master."""

import nbformat
import pytest
from nbformat.v4 import new_notebook

from statnotes_tools.grading.handout import SUCCESS_STATEMENT, build_handout, find_leaks

from .sample_course import HIDDEN_INPUT, build_cell, build_master_notebook, run_cli, write_master


def test_release_removes_solutions_hidden_checks_schemes_and_outputs(tmp_path):
    notebook = build_master_notebook()
    notebook.cells[2].outputs = [nbformat.v4.new_output("stream", text="leaked")]
    notebook.cells[-1].attachments = {"proof.png": {"image/png": "leaked"}}
    handout_path = tmp_path / "new" / "copy.ipynb"
    exit_code, report = run_cli("release", write_master(tmp_path, notebook), "-o", handout_path)
    text = handout_path.read_text()
    assert exit_code == 0
    assert "data.txt" in report
    assert "Subtract the least." in text
    assert "YOUR CODE HERE" in text
    assert not any(word in text for word in [HIDDEN_INPUT, "sum(x)", "large numbers", "naming it", "leaked"])
    has_statement = [
        notebook_cell.source.endswith(SUCCESS_STATEMENT)
        for notebook_cell in nbformat.read(handout_path, 4).cells
    ]
    assert [i for i, is_present in enumerate(has_statement) if is_present] == [
        3,
        8,
    ]  # the checks that have a visible part
    nbformat.validate(nbformat.read(handout_path, 4))


@pytest.mark.parametrize(
    ("line", "is_leak"),
    [
        ("### Begin hidden tests", True),
        ("# begin hidden test", True),
        ("### BEGIN  HIDDEN_TESTS ###", True),
        ("### BEGN HIDEN TESTS", True),
        ("### HIDDEN TESTS BEGIN", True),
        ("### START HIDDEN TESTS", True),
        ("###BEGINHIDDENTESTS", True),
        ("# BEGIN MARKING SCHEME", True),
        ("# === Begin mark scheme (3 marks) ===", True),
        ("### BEGIN SOLUTIOM", True),
        ("# There are hidden tests too.", False),
        ("# hidden tests", False),
        ("# Begin with the solution of question 1.", False),
        ("end = solution", False),
    ],
)
def test_mistyped_marker_is_detected(line, is_leak):
    notebook = new_notebook(cells=[build_cell("q", f"{line}\nassert True", points=1)])
    assert bool(find_leaks(notebook.cells, build_handout(notebook))) == is_leak
