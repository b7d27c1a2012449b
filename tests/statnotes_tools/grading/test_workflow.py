"""End-to-end grading from the command line, of one class that has every edge case."""

import copy
import socket
import textwrap
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.grading import sandbox
from statnotes_tools.grading.master import read_master

from .sample_course import (
    HAS_SANDBOX,
    HIDDEN_INPUT,
    MEAN_ANSWER,
    SANDBOX_OPTIONS,
    SPREAD_ANSWER,
    UNSAFE_MARKDOWN,
    build_cell,
    build_master_notebook,
    build_submission,
    read_csv_rows,
    read_grades,
    requires_sandbox,
    run_cli,
    save_notebook,
    snapshot_files,
    strip_metadata,
    write_master,
)


def build_edge_cases(master):
    reordered = build_submission(
        master,
        mean="import warnings, numpy as np\ndef mean(x):\n    warnings.warn('!')\n    return np.mean(x)",
        first="data = [0]",
        mean_a="while True: pass",
    )
    cells = reordered.cells
    cells.insert(8, copy.deepcopy(cells[7]))  # a pasted answer
    cells.insert(9, copy.deepcopy(master.handout.cells[7]))  # a pasted copy of the unanswered cell
    cells.insert(0, cells.pop(10))  # a moved check
    del cells[5]  # a deleted check
    cells.insert(3, new_code_cell("1 / 0"))
    cells.insert(3, new_code_cell("input()"))

    stripped = build_submission(master, spread="def spread(x):\n    return max(x) - least(x)")
    stripped.cells.insert(9, new_code_cell("least = min"))

    tagged = build_submission(
        master, mean="def mean(x):\n    return sum(x)", mean_a="pass", range="spread = max"
    )
    for cell in tagged.cells:
        cell.metadata.tags = ["skip-execution", "raises-exception"]
        cell.metadata.get("nbgrader", {})["points"] = 100

    # It passes the first check, then tries to leak a hidden input into a later, visible hint.
    leaking = build_submission(
        master,
        mean="seen = []\ndef mean(x):\n seen.append(x)\n print(x)\n assert len(x) == 3, x\n return 2",
        spread="def spread(x):\n    raise ValueError(f'<b>{seen}</b>')",
    )
    markdown = build_submission(master)
    markdown.cells[2].cell_type = "markdown"
    allocating_answer = "def mean(x):\n    kept = []\n    while True: kept.append(bytes(10**8))"
    other_assignment = new_notebook(
        cells=[
            new_markdown_cell("# Medians"),
            build_cell("mean", "def median(x): ...", solution=True),
        ]
    )
    return {
        "reordered": reordered,
        "lost metadata": strip_metadata(stripped),
        "tagged": tagged,
        "leaking": leaking,
        "blank": master.handout,
        "loop": build_submission(master, spread="def spread(x):\n    while True: print(x)"),
        "allocating": build_submission(master, mean=allocating_answer),
        "crashing": build_submission(master, spread="import os; os._exit(1)"),
        "pandas": build_submission(
            master, mean=f"import pandas\nfrom google.colab import files\ninput()\n{MEAN_ANSWER}"
        ),
        "no library": build_submission(master, mean="import nowhere\ndef mean(x): return nowhere.mean(x)"),
        "markdown": markdown,
        "in the check": build_submission(
            master, spread=master.handout_sources[7], range=f"{SPREAD_ANSWER}\n{master.handout_sources[8]}"
        ),
        "magics": build_submission(
            master, mean=f"%matplotlib inline\n!true\n%time one = 1\ndisplay(one)\n{MEAN_ANSWER} * one"
        ),
        "other": other_assignment,
        "other ids": new_notebook(cells=[build_cell("elsewhere", MEAN_ANSWER, solution=True)]),
    }


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    root = tmp_path_factory.mktemp("course é")
    master = read_master(write_master(root / "masters"))
    directory = root / "class download"
    output_directory = root / "out"
    home = root / "home"
    for name, notebook in build_edge_cases(master).items():
        save_notebook(notebook, directory / f"{name}.ipynb")
    (directory / "corrupt.ipynb").write_text('{"cells": [')
    (directory / "=1+1 <i>.pdf").write_bytes(b"%PDF\xff")
    (directory / "link.ipynb").symlink_to(master.path)
    (directory / ".DS_Store").write_text("")
    (directory / "blank.pdf").write_text("")
    (directory / "empty").mkdir()
    save_notebook(build_submission(master), directory / "two" / "a.ipynb")
    save_notebook(master.handout, directory / "two" / "b.ipynb")
    for private_directory in output_directory, home:
        private_directory.mkdir()
        (private_directory / "notes.txt").write_text("private")

    with socket.create_server(("127.0.0.1", 0)) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("COURSE_NOTE", "private")
        server.setblocking(False)
        private_paths = [
            master.path,
            directory / "blank.ipynb",
            output_directory / "notes.txt",
            home / "notes.txt",
            Path(__file__),
        ]
        private_paths += (sandbox.IMPORT_ROOT / "assignments").glob("*.ipynb")
        # This answer is defined only if the sandbox isolates it.
        probe = f"""import getpass, os, socket
getpass.getuser()
assert not any(map(os.path.exists, {list(map(str, private_paths))}))
assert "COURSE_NOTE" not in os.environ
assert socket.socket().connect_ex({server.getsockname()}) != 0
assert not any(os.access(path, os.W_OK) for path in {list(map(str, sandbox.PACKAGE_DIRECTORIES))})
import statnotes
{MEAN_ANSWER}"""
        probe = "if True:\n" + textwrap.indent(probe, " ")  # one statement, so that it stops at a failure
        if HAS_SANDBOX:
            save_notebook(build_submission(master, mean=probe), directory / "probe.ipynb")
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        zoe = directory / unicodedata.normalize("NFD", "Zoë O'Neil Jr.")
        save_notebook(
            build_submission(master, why=UNSAFE_MARKDOWN.replace("URL", url)),
            zoe / "work" / "Averages (1).IPYNB",
        )
        save_notebook(master.handout, zoe / ".ipynb_checkpoints" / "old.ipynb")
        download_snapshot = snapshot_files(directory)
        options = ["--timeout", 3, *SANDBOX_OPTIONS]
        exit_code, report = run_cli("grade", master.path, directory, "-o", output_directory, *options)
        assert exit_code == 0, report
        patch.undo()
        yield SimpleNamespace(
            output_directory=output_directory,
            download_directory=directory,
            download_snapshot=download_snapshot,
            report=report,
            server=server,
            grades=read_grades(output_directory),
        )


@pytest.mark.parametrize(
    ("student", "status", "score", "marks"),
    [
        ("Zoë O'Neil Jr.", "ok", "4", "112"),
        ("reordered", "ok", "4", "112"),
        ("pandas", "ok", "4", "112"),
        ("no library", "review", "2", "002"),
        ("markdown", "ok", "4", "112"),
        ("in the check", "ok", "4", "112"),
        ("magics", "ok", "4", "112"),
        ("lost metadata", "ok", "4", "112"),
        ("tagged", "ok", "2", "002"),
        ("leaking", "ok", "1", "100"),
        ("blank", "ok", "0", "000"),
        ("loop", "cell_timeout", "2", "110"),
        pytest.param("allocating", "cell_out_of_memory", "2", "002", marks=requires_sandbox),
        ("crashing", "dead_kernel", "", ""),
        ("other", "wrong_assignment", "", ""),
        ("other ids", "wrong_assignment", "", ""),
        ("corrupt", "corrupt", "", ""),
        ("'=1+1 <i>", "not_a_notebook", "", ""),
        ("link", "not_a_notebook", "", ""),
        ("empty", "not_a_notebook", "", ""),
        ("two", "several_notebooks", "", ""),
    ],
)
def test_each_submission_has_the_expected_status_and_marks(graded_class, student, status, score, marks):
    row = graded_class.grades[student]
    assert (row["status"], row["score"], row["max_score"]) == (status, score, "4")
    assert row["mean_a"] + row["mean_b"] + row["range"] == marks


def test_first_run_writes_every_output(graded_class):
    assert ",".join(graded_class.grades["blank"]).startswith(
        "student,score,max_score,status,mean_a,mean_b,range,why"
    )
    feedback_pages = list((graded_class.output_directory / "feedback").iterdir())
    assert len(graded_class.grades) == 21 + HAS_SANDBOX == len(feedback_pages)
    assert len(read_csv_rows(graded_class.output_directory / "marks.csv")) == 4 * len(graded_class.grades)
    assert "100%" in graded_class.report
    assert "'crashing': dead_kernel" in graded_class.report


def test_submissions_are_unchanged(graded_class):
    assert snapshot_files(graded_class.download_directory) == graded_class.download_snapshot


def test_error_causes_are_in_grades_and_feedback(graded_class):
    for student, cause in [
        ("no library", "No module named"),
        ("pandas", "google"),
        ("markdown", "Markdown cell"),
    ]:
        assert cause in graded_class.grades[student]["notes"]
        assert cause in (graded_class.output_directory / "feedback" / f"{student}.html").read_text()
    flags = [
        row["flag"]
        for row in read_csv_rows(graded_class.output_directory / "marks.csv")
        if row["student"] == "no library"
    ]
    assert ["nowhere" in flag for flag in flags] == [True, True, False, False]
    assert "'no library', mean_a: look: " in graded_class.report
    assert "os._exit" in graded_class.grades["crashing"]["notes"]


def test_feedback_has_hints_but_no_hidden_content(graded_class):
    pages = {path.stem: path.read_text() for path in (graded_class.output_directory / "feedback").iterdir()}
    assert "Divide by 3." in pages["tagged"]
    assert "2 / 4" in pages["tagged"]
    assert "hidden check failed" in pages["leaking"]
    assert "&lt;b&gt;[[1, 2, 3]]" in pages["leaking"]
    assert "ran out of time" in pages["loop"]
    assert "&lt;i&gt;" in pages["=1+1 <i>"]
    for text in HIDDEN_INPUT, "Traceback", "large numbers", "naming it", "<script", "<b>", "<i>":
        assert not any(text in page for page in pages.values()), text


@requires_sandbox
def test_sandbox_hides_files_environment_and_network(graded_class):
    assert graded_class.grades["probe"]["score"] == "4"
    with pytest.raises(BlockingIOError):
        graded_class.server.accept()


def test_no_sandbox_grades_partial_credit_tasks_and_manually_marked_code(tmp_path, monkeypatch):
    notebook = build_master_notebook()
    notebook.cells[8] = build_cell("score", "import numpy as np\nnp.float64(spread(data) / 25)", points=2)
    notebook.cells += [
        build_cell("plot", "print('model')", solution=True, points=1),
        build_cell(
            "essay",
            "Discuss.\nBEGIN MARK SCHEME\nAny.\nEND MARK SCHEME",
            is_markdown=True,
            task=True,
            grade=False,
            points=5,
        ),
    ]
    master = read_master(write_master(tmp_path / "masters", notebook))
    submission = build_submission(master, spread="def spread(x): return 12.5", plot="print('my plot')")
    submission.cells.append(new_markdown_cell("My essay."))
    save_notebook(submission, tmp_path / "in" / "ana.ipynb")
    monkeypatch.setenv("PATH", str(tmp_path))
    exit_code, report = run_cli("grade", master.path, tmp_path / "in", "-o", tmp_path / "out", "--no-sandbox")
    row = read_grades(tmp_path / "out")["ana"]
    assert (exit_code, row["score"], row["question score"]) == (0, "2.5", "0.5"), report
    assert '"output">my plot' in (tmp_path / "out/marking/plot.html").read_text()
    assert "My essay." in (tmp_path / "out/marking/essay.html").read_text()
