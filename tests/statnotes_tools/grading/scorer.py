"""Scoring of answers against a master that is built from a table of questions. The notebooks really run."""

import copy

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.grading.cells import parse_cells
from statnotes_tools.grading.limits import Limits
from statnotes_tools.grading.master import get_grade_id, read_master
from statnotes_tools.grading.runner import Runner
from statnotes_tools.grading.sandbox import build_sandbox_command
from statnotes_tools.grading.scoring import score_notebook
from statnotes_tools.grading.validation import validate_master

from .sample_course import HAS_SANDBOX, add_hidden_markers, build_cell

SETUP_SOURCE = """import dataclasses, inspect, random, warnings
import numpy as np
rng = np.random.default_rng(1)
data = np.array([1.0, 2, 6])
table = {}
@dataclasses.dataclass
class Point:
    x: float
"""


def build_scorer(directory, questions, limits=None, extra_cells=()):
    """`questions` maps each name to the master's answer and its check, which is worth 2 marks."""
    cells = [build_cell("set-up", SETUP_SOURCE, locked=True)]
    for name, (answer, check, *_) in questions.items():
        cells.append(new_markdown_cell(f"Question {name}."))
        cells.append(build_cell(f"{name}_answer", answer, solution=True))
        cells.append(build_cell(name, add_hidden_markers(check), points=2))
    nbformat.write(new_notebook(cells=[*cells, *extra_cells]), directory / "master.ipynb")
    sandbox_command = tuple(build_sandbox_command([directory])) if HAS_SANDBOX else ()
    runner = Runner(read_master(directory / "master.ipynb"), limits or Limits(), sandbox_command)
    validation = validate_master(runner)

    def score_answers(added_cells=(), **answers):
        """Score the master's answers, with `answers` replaced and the (index, source) `added_cells`."""
        notebook = copy.deepcopy(runner.master.handout)
        for cell, master_cell in zip(notebook.cells, runner.master.cells, strict=True):
            if get_grade_id(cell).endswith("_answer"):
                cell.source = answers.get(get_grade_id(cell).removesuffix("_answer"), master_cell.source)
        for index, source in added_cells:
            notebook.cells.insert(index, new_code_cell(source))
        return score_notebook(runner, validation, parse_cells(notebook))

    return score_answers
