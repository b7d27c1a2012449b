"""Fixtures that several of the grading tests' modules share."""

import pytest

from statnotes_tools.grading.limits import Limits
from statnotes_tools.grading.master import read_master

from .sample_course import StubbedCourse, write_master
from .scorer import build_scorer


@pytest.fixture
def master(tmp_path):
    return read_master(write_master(tmp_path / "masters"))


@pytest.fixture
def course(tmp_path, monkeypatch):
    return StubbedCourse(tmp_path, monkeypatch)


@pytest.fixture
def marked_course(course):
    """Three identical submissions, graded, with a mark and a comment on one written answer."""
    for student in "Zoë", "007", "@bo":
        course.add_submission(f"{student}.ipynb")
    course.run_grade()
    course.edit_row("Zoë", "why", mark="2.5", comment='=Good; say "why",\n<b>twice</b>')
    return course


@pytest.fixture(scope="session")
def score_answers(tmp_path_factory):
    """A scorer with low limits, for a variable `k` and a function `f`."""
    questions = {"k": ("k = 5", "assert k == 5"), "f": ("def f(): return 1", "assert f() == 1")}
    limits = Limits(cpu_seconds=2, memory_gigabytes=1)
    return build_scorer(tmp_path_factory.mktemp("scorer"), questions, limits)
