"""A student's own modules and data files."""

from pathlib import Path

import pytest

from statnotes_tools.grading import student_files
from statnotes_tools.grading.submissions import read_download

from .sample_course import (
    MEAN_ANSWER,
    SANDBOX_OPTIONS,
    build_submission,
    read_grades,
    run_cli,
    write_zip,
)


def select_files(master, directory, notebook_name, files):
    """Return the contents of the selected files by path, and the notes."""
    path = write_zip(directory / "download.zip", {notebook_name: build_submission(master), **files})
    [submission] = read_download(master, path, []).submissions
    stored_files = {}
    for index, file in enumerate(submission.other_files):
        stored_files[file.relative_path] = directory / str(index)
        stored_files[file.relative_path].write_bytes(file.read_bytes())
    selection = student_files.select_student_files(master, submission, stored_files)
    return {path.as_posix(): source.read_text() for path, source in selection.files.items()}, selection.notes


@pytest.mark.parametrize(
    "prefix",
    [
        "ana_1_11_",
        "Ana Li_1_assignsubmission_file/",
        "Ana Li_1_assignsubmission_file_",
        "31-900 - Ana Li - Jan 4, 2027 1159 PM - ",
        "hw_ana_attempt_2027-01-03-10-00-00_",
        "class/ana/work/",
        "ana/",
        "",
    ],
)
def test_files_are_beside_the_notebook_under_their_own_names(master, tmp_path, prefix):
    files, _ = select_files(master, tmp_path, f"{prefix}averages.ipynb", {f"{prefix}helpers.py": "x"})
    assert files == {"helpers.py": "x"}


def test_newest_module_on_canvas_has_its_original_name(master, tmp_path):
    names = ["11_tools.py", "12_tools-1.py", "13_x.csv", "14_x-1.csv"]
    files, _ = select_files(master, tmp_path, "ana_1_15_a.ipynb", {f"ana_1_{name}": name for name in names})
    assert (files["tools.py"], files["x.csv"]) == ("12_tools-1.py", "13_x.csv")


def test_master_files_and_standard_modules_cannot_be_replaced(master, tmp_path):
    master.handout_files.append(Path("course.py"))
    names = ["data.txt", "data.txt/x", "course/__init__.py", "course.pyc", "random.py", "x" * 300, "a/b.csv"]
    files, _ = select_files(master, tmp_path, "ana/averages.ipynb", {f"ana/{name}": "x" for name in names})
    assert list(files) == ["a/b.csv"]


def test_files_over_the_limit_are_left_out_with_a_note(master, tmp_path, monkeypatch):
    monkeypatch.setattr(student_files, "MAX_TOTAL_BYTES", 10)
    files, notes = select_files(master, tmp_path, "ana.ipynb", {"big.csv": "x" * 10, "helpers.py": "x"})
    assert list(files) == ["helpers.py"]
    assert "big.csv" in notes[0]


@pytest.mark.parametrize("options", [SANDBOX_OPTIONS, ["--no-sandbox"]], ids=["default", "no sandbox"])
def test_each_notebook_has_only_its_own_files(master, tmp_path, options):
    importing = build_submission(master, mean="from helpers import mean")
    reading = "def spread(x): return max(x) - min(x) + int(open('data/zero.csv').read()) + len(data) - 3"
    files = {
        "ana/a.ipynb": importing,
        "ana/helpers.py": MEAN_ANSWER,
        "bo/a.ipynb": build_submission(master, mean="%run helpers.py", spread=reading),
        "bo/helpers.py": f"open('data/zero.csv', 'a').write(' ')\n{MEAN_ANSWER}",
        "bo/data/zero.csv": "0",
        "bo/data.txt": "9\n9\n",
        "cy/a.ipynb": importing,
        "dee/a.ipynb": build_submission(
            master, mean=f"{MEAN_ANSWER}\nrows = open('x.csv')", spread="spread = max"
        ),
    }
    download = write_zip(tmp_path / "download.zip", files)
    run_cli("grade", master.path, download, "-o", tmp_path / "out", *options)
    assert {key: (row["score"], row["status"]) for key, row in read_grades(tmp_path / "out").items()} == {
        "ana": ("4", "ok"),
        "bo": ("4", "ok"),
        "cy": ("2", "review"),
        "dee": ("2", "ok"),  # the missing file is unrelated to the wrong answer
    }
