"""The bubblewrap command. test_workflow.py runs a notebook that probes its isolation."""

import subprocess

import pytest

from statnotes_tools.grading import sandbox

from .sample_course import build_submission, requires_sandbox, run_cli, save_notebook


@requires_sandbox
def test_private_directory_inside_an_exposed_one_is_masked(tmp_path, monkeypatch):
    (tmp_path / "course").mkdir()
    for name in "library.txt", "course/master.txt":
        (tmp_path / name).write_text("")
    monkeypatch.setattr(sandbox, "PACKAGE_DIRECTORIES", (tmp_path,))
    command = [*sandbox.build_sandbox_command([tmp_path / "course"]), "/usr/bin/find", tmp_path, "-type", "f"]
    assert subprocess.check_output(command, text=True).split() == [str(tmp_path / "library.txt")]


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho no namespaces >&2; exit 1"])
def test_grade_fails_with_an_explanation_if_no_sandbox_is_available(master, tmp_path, monkeypatch, script):
    if script:
        (tmp_path / "bwrap").write_text(script)
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    save_notebook(build_submission(master), tmp_path / "in" / "ana.ipynb")
    exit_code, report = run_cli("grade", master.path, tmp_path / "in", "-o", tmp_path / "out")
    assert exit_code == 1
    assert "bubblewrap" in report
    assert "--no-sandbox" in report
    assert not (tmp_path / "out").exists()
