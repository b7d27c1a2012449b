"""Output files that another program has locked."""

from pathlib import Path


def test_locked_output_is_reported_before_any_notebook_runs(marked_course, monkeypatch):
    def open_locked(path, mode="r", *args, open_file=Path.open, **kwargs):
        if path.name == "grades.csv" and mode != "r":
            raise PermissionError
        return open_file(path, mode, *args, **kwargs)

    marked_course.add_submission("007.ipynb", mean="mean = max")
    monkeypatch.setattr(Path, "open", open_locked)
    exit_code, report = marked_course.run_grade()
    assert exit_code == 1
    assert "grades.csv cannot be written: close it" in report
    assert len(marked_course.scored_notebooks) == 1
