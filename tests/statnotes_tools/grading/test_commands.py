"""Errors on the command line."""

import subprocess
import sys

from .sample_course import run_cli


def test_invalid_paths_give_a_one_line_error(master, tmp_path):
    (tmp_path / "nobody").mkdir()
    for cause, *argv in [
        ("overwrite the master", "release", master.path, "-o", master.path),
        ("not a notebook", "release", master.path.with_name("data.txt"), "-o", tmp_path / "x"),
        ("absent", "grade", master.path, tmp_path / "absent", "-o", tmp_path / "out"),
        ("no submissions", "grade", master.path, tmp_path / "nobody", "-o", tmp_path / "out"),
        ("choose another -o", "grade", master.path, tmp_path, "-o", tmp_path),
    ]:
        exit_code, report = run_cli(*argv)
        assert exit_code == 1
        assert cause in report
        assert report.count("\n") == 1


def test_missing_extra_gives_a_one_line_error_and_commands_import_without_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "nbgrader", None)
    exit_code, report = run_cli("release", "a.ipynb", "-o", "b.ipynb")
    assert exit_code == 1
    assert report.count("\n") == 1
    assert 'pip install ".[teach]"' in report
    script = (
        "import sys, statnotes_tools.grading.commands; assert not {'nbgrader', 'nbformat'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
