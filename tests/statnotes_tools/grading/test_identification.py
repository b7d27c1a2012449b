"""Whether a notebook is an attempt at a master."""

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.grading.master import read_master
from statnotes_tools.grading.submissions import read_download

from .sample_course import add_solution_markers, build_cell, save_notebook, write_master


def test_shared_instructions_and_ids_do_not_identify_an_assignment(tmp_path):
    def build_assignment(name):
        return new_notebook(
            cells=[
                new_markdown_cell(f"# The {name}\nWork alone.\nRun every cell.\nHand in on Friday."),
                build_cell("q1", add_solution_markers(f"def {name}(x):\n    return x"), solution=True),
                build_cell("q1_check", f"assert {name}(1) == 1", points=1),
            ]
        )

    master = read_master(write_master(tmp_path, build_assignment("mode")))
    save_notebook(build_assignment("median"), tmp_path / "in" / "ana.ipynb")
    save_notebook(new_notebook(cells=[new_code_cell("def mode(y): return y")]), tmp_path / "in" / "bo.ipynb")
    submissions = read_download(master, tmp_path / "in", []).submissions
    assert [submission.status for submission in submissions] == ["wrong_assignment", "ok"]
