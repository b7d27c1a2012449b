"""The score cache. No notebook runs here."""

from statnotes_tools.grading import batch, sandbox
from statnotes_tools.grading.scoring import Score


def test_only_new_or_changed_notebooks_run(marked_course):
    assert len(marked_course.scored_notebooks) == 1  # the three are the same
    marked_course.run_grade()
    marked_course.add_submission("007.ipynb", mean="mean = max")
    assert "1 had to be run" in marked_course.run_grade()[1]
    assert len(marked_course.scored_notebooks) == 2
    (marked_course.master.path.parent / "data.txt").write_text("3\n2\n1\n")
    assert "2 had to be run" in marked_course.run_grade()[1]
    assert "2 had to be run" in marked_course.run_grade("--timeout", 60)[1]


def test_notebook_runs_again_once_its_library_is_installed(marked_course, monkeypatch):
    monkeypatch.setattr(batch, "score_notebook", lambda *_: Score("ok", missing=["a_new_library"]))
    marked_course.add_submission("007.ipynb", mean="import a_new_library")
    marked_course.run_grade()
    assert "0 had to be run" in marked_course.run_grade()[1]
    (marked_course.root / "a_new_library.py").write_text("")
    monkeypatch.syspath_prepend(marked_course.root)
    assert "1 had to be run" in marked_course.run_grade()[1]


def test_notebooks_run_again_after_a_package_changes(marked_course, monkeypatch):
    assert {path.name for path in sandbox.PACKAGE_DIRECTORIES} == {"statnotes", "statnotes_tools"}
    packages = [marked_course.root / "first", marked_course.root / "second"]
    monkeypatch.setattr(sandbox, "PACKAGE_DIRECTORIES", packages)
    for package in packages:
        package.mkdir()
        marked_course.run_grade()
        (package / "module.py").write_text("version = 2")
        assert "1 had to be run" in marked_course.run_grade()[1]
