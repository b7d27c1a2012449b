"""Time and memory of grading a simulated class: `python -m benchmarks.grading [STUDENTS] [MASTER]`.

Without a master, it uses a small one that needs only NumPy, so that the cost is the grader's own.
"""

import copy
import csv
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

import nbformat
import numpy as np
import psutil
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.grading.master import read_master

CODED_QUESTION_COUNT = 6
BLANK_ANSWER_PROBABILITY = 0.2
POLL_SECONDS = 0.1


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def build_cell(new_cell, grade_id, source, **metadata):
    nbgrader = {"grade_id": grade_id, "grade": "points" in metadata, **metadata}
    return new_cell(source, metadata={"nbgrader": nbgrader})


def write_small_master(path):
    """Six coded questions and five written ones, as in the first assignment."""
    cells = [new_code_cell("import numpy as np")]
    for k in range(1, CODED_QUESTION_COUNT + 1):
        answer = (
            f"def moment{k}(x):\n    ### BEGIN SOLUTION\n    return np.mean(x**{k})\n    ### END SOLUTION"
        )
        check = f"assert np.isclose(moment{k}(np.linspace(0, 1, 1000)), 1 / {k + 1}, rtol=0.01)"
        cells.append(new_markdown_cell(f"Estimate $E X^{k}$."))
        cells.append(build_cell(new_code_cell, f"a{k}", answer, solution=True))
        cells.append(build_cell(new_code_cell, f"q{k}", check, points=2))
        if k < CODED_QUESTION_COUNT:
            model_answer = rf"It tends to $\mu_{k}$."
            cells.append(build_cell(new_markdown_cell, f"w{k}", model_answer, solution=True, points=2))
    nbformat.write(new_notebook(cells=cells), path)
    return path


def write_download(master, student_count, path):
    """Write a zip with Canvas's file names. Every notebook is distinct, so none is a cache hit."""
    rng = np.random.default_rng(1)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for student in range(1, student_count + 1):
            notebook = copy.deepcopy(master.handout)
            for cell, master_cell, role in zip(notebook.cells, master.cells, master.roles, strict=True):
                if role == "answer" and rng.random() > BLANK_ANSWER_PROBABILITY:
                    cell.source = master_cell.source.partition("=== BEGIN MARK")[0].replace(" SOLUTION", "")
            notebook.cells.append(new_code_cell(f"# Student {student}"))
            archive.writestr(f"student_{student}_{1000 + student}_work.ipynb", nbformat.writes(notebook))


def change_first_mark(marks_path):
    with marks_path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    rows[0][header.index("mark")] = "0"
    with marks_path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def measure_command(*argv):
    """Run a `statnotes` command, and sample the usage of its whole process tree."""
    command = [sys.executable, "-m", "statnotes_tools", *map(str, argv)]
    start_time = time.monotonic()
    peak_bytes = 0
    cpu_seconds_by_pid = {}
    root = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while root.poll() is None:
        try:
            processes = [root, *root.children(recursive=True)]
            cpu_seconds_by_pid |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
        except psutil.Error:  # a process exited during the sample
            continue
        time.sleep(POLL_SECONDS)
    assert root.returncode == 0
    return Usage(time.monotonic() - start_time, sum(cpu_seconds_by_pid.values()), peak_bytes / 2**20)


def main(student_count=300, master_path=None):
    with tempfile.TemporaryDirectory() as directory:
        download_path = Path(directory, "submissions.zip")
        output_directory = Path(directory, "out")
        master_path = Path(master_path or write_small_master(Path(directory, "small.ipynb")))
        write_download(read_master(master_path), int(student_count), download_path)
        first_run = measure_command("grade", master_path, download_path, "-o", output_directory)
        change_first_mark(output_directory / "marks.csv")
        second_run = measure_command("grade", master_path, download_path, "-o", output_directory)
    print(f"| {student_count} students, {master_path.stem} | Clock, s | Processor, s | Peak memory, MB |")
    print("|---|--:|--:|--:|")
    for label, usage in ("first run", first_run), ("after one changed mark", second_run):
        print(f"| {label} | " + " | ".join(f"{value:.0f}" for value in usage) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
