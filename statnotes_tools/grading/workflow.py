"""The steps of `statnotes release` and `statnotes grade`. Each returns its report."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import nbformat

from . import marks, pages
from .batch import Job, score_submissions
from .files import require_writable_path, write_file_atomically
from .gradebook import merge_roster, remove_stale_gradebook, write_gradebook
from .gradebook_export import read_gradebook
from .grades import summarize_student, write_grades
from .handout import find_leaks
from .history import merge_submissions
from .limits import Limits
from .master import Master, read_master
from .record import ClassRecord, StudentRecord, build_question_record, build_student_record, preserve_versions
from .results import format_results, summarize_questions
from .runner import Runner
from .sandbox import build_sandbox_command
from .scoring import Score
from .store import Store
from .student_files import select_student_files
from .submissions import Submission, read_download
from .validation import validate_master
from .versions import Notebook, resolve_versions

OUTPUT_FILE_NAMES = ("marks.csv", "grades.csv", "gradebook.csv", "feedback.zip", "results.html")


def release_assignment(master_path: Path, handout_path: Path, limits: Limits) -> str:
    """Write the handout of a master that earns full marks and leaks nothing private."""
    master = read_master(master_path)
    if handout_path.exists() and handout_path.samefile(master_path):
        raise ValueError("the student copy would overwrite the master: choose another -o")
    leaks = find_leaks(master.cells, master.handout)
    if leaks:
        raise ValueError(f"{master_path} would leak private content: {'; '.join(leaks)}")
    validate_master(Runner(master, limits))
    handout_path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(master.handout, handout_path)
    coded_points = sum(question.points for question in master.coded_questions)
    written_points = sum(question.points for question in master.questions if question.is_written)
    report = (
        f"Wrote {handout_path}: {coded_points:g} marks for code and {written_points:g} for written answers."
    )
    if master.handout_files:
        report += f"\nHand it out with {', '.join(map(str, master.handout_files))}."
    return report


def grade_class(
    master_path: Path,
    download_path: Path,
    output_directory: Path,
    limits: Limits,
    *,
    use_sandbox: bool = True,
    gradebook_path: Path | None = None,
    column_title: str | None = None,
    scale: bool | None = None,
    due_time: datetime | None = None,
    rescale_marks: bool | None = None,
    replace_submissions: bool = False,
) -> str:
    """Grade a download, keeping the manual marks and other submissions that the output directory has."""
    master = read_master(master_path)
    store = Store(output_directory)
    _check_paths(download_path, gradebook_path, output_directory)
    store.require_same_assignment(master)
    master = replace(master, earlier_sources=store.load_earlier_sources())
    previous = store.load_record() if store.load_json("record") else ClassRecord("", [], [])
    instructor_paths = [output_directory]
    gradebook = None
    if gradebook_path:
        instructor_paths.append(gradebook_path)
        total_points = sum(question.points for question in master.questions)
        titles = _list_titles(master) + store.load_earlier_names()
        gradebook = read_gradebook(gradebook_path, column_title, titles, total_points, scale)
    has_directories = any(student.file.startswith(f"{student.key}/") for student in previous.students)
    download = read_download(master, download_path, instructor_paths, has_student_directories=has_directories)
    stored_students = [] if replace_submissions else previous.students
    submissions, merge_report = merge_submissions(store, stored_students, download.submissions)
    versions = resolve_versions(master, [Notebook(s.cells, s.handout_digests) for s in submissions])
    questions = [build_question_record(master, question) for question in master.questions]
    previous_points = {question.name: question.points for question in previous.items}
    read_rows = partial(
        marks.read_marks, output_directory, rescale=rescale_marks, previous_points=previous_points
    )

    # Report an invalid marks.csv or a locked file before the notebooks run.
    unscored = [
        build_student_record(master, submission, Score("ok"), {}, due_time) for submission in submissions
    ]
    read_rows(ClassRecord(master_path.stem, questions, unscored))
    for file_name in OUTPUT_FILE_NAMES:
        require_writable_path(output_directory / file_name)

    earlier_downloads = {Path(s.download_path) for s in submissions if s.download_path}
    private_paths = [master_path.resolve().parent, download_path, *earlier_downloads, *instructor_paths]
    sandbox_command = tuple(build_sandbox_command(private_paths)) if use_sandbox else ()
    runner = Runner(master, limits, sandbox_command)
    students, run_count = _score_students(runner, store, submissions, versions, due_time)
    if gradebook:
        students = merge_roster(gradebook, students)
    record = preserve_versions(ClassRecord(master_path.stem, questions, students), previous)
    rows = read_rows(record)  # again, since marks may have been entered meanwhile
    store.save_record(record)
    store.delete_unreferenced_files()
    marks.write_marks(output_directory, record, rows)
    grades_path = output_directory / "grades.csv"
    write_grades(grades_path, record, rows)
    omitted_students = pages.write_feedback(output_directory, record, rows)
    pages.write_marking_pages(output_directory, record, rows)
    results_page = pages.render_results_page(record, rows)
    write_file_atomically(output_directory / "results.html", results_page.encode(errors="replace"))

    report = [f"Graded {len(students)} submissions into {grades_path}; {run_count} had to be run."]
    report += merge_report + _list_corrections(record, previous_points, rescale_marks)
    report += _list_warnings(record, rows)
    report += [f"  {path!r} belongs to no student, and was ignored" for path in download.ignored_paths]
    report += [f"  {s.label}: not in feedback.zip; send the page yourself" for s in omitted_students]
    report.append(f"Results by question, also in {output_directory / 'results.html'}:")
    report += format_results(summarize_questions(record, rows))
    report += write_gradebook(store, gradebook, record, rows) if gradebook else remove_stale_gradebook(store)
    unmarked_count = sum(int(summarize_student(record, student, rows)["unmarked"]) for student in students)
    if unmarked_count:
        report.append(
            f"Written answers to mark: {unmarked_count}. "
            f"Run `statnotes mark {output_directory}`, then grade again."
        )
    return "\n".join(map(_replace_control_characters, report))


def _score_students(
    runner: Runner,
    store: Store,
    submissions: list[Submission],
    versions: list[Master],
    due_time: datetime | None,
) -> tuple[list[StudentRecord], int]:
    """Return each submission's record, and the number of notebooks that were run."""
    stored_names = [
        {file.relative_path: store.save_file(file) for file in s.other_files} for s in submissions
    ]
    jobs = []
    file_notes = []
    for submission, version, names in zip(submissions, versions, stored_names, strict=True):
        stored_files = {path: store.files_directory / name for path, name in names.items() if name}
        selection = select_student_files(version, submission, stored_files)
        jobs.append(Job(version, submission.cells, selection.files))
        file_notes.append(selection.notes)
    scores, run_count = score_submissions(runner, jobs, store)
    scores = [
        replace(score, notes=notes + score.notes) for score, notes in zip(scores, file_notes, strict=True)
    ]
    build_record = partial(build_student_record, due_time=due_time)
    return list(map(build_record, versions, submissions, scores, stored_names, strict=True)), run_count


def _list_corrections(
    record: ClassRecord, previous_points: dict[str, float], rescale: bool | None
) -> list[str]:
    """Return report lines for the submissions from an earlier handout, and for changed points."""
    earlier_count = sum(student.has_earlier_handout for student in record.students)
    lines = [f"  Began from an earlier version of the handout: {earlier_count}."] if earlier_count else []
    action = {True: ", and its hand marks were rescaled", False: ", and its hand marks were kept", None: ""}
    for question in record.items:
        points = previous_points.get(question.name, question.points)
        if points != question.points:
            lines.append(
                f"  {question.name} is now out of {question.points:g}, not {points:g}{action[rescale]}."
            )
    return lines


def _check_paths(download_path: Path, gradebook_path: Path | None, output_directory: Path) -> None:
    """Raise ValueError if an output would overwrite an input."""
    if output_directory.resolve() == download_path.resolve():
        raise ValueError("OUT is the directory of submissions: choose another -o")
    output_paths = [output_directory.resolve() / file_name for file_name in OUTPUT_FILE_NAMES]
    for path in download_path, gradebook_path:
        if path and path.resolve() in output_paths:
            raise ValueError(f"{path} would be overwritten: move it out of {output_directory}")


def _list_titles(master: Master) -> list[str]:
    """Return the titles that a gradebook may have for the assignment: its file's stem and its heading."""
    first_line = master.handout_sources[0].partition("\n")[0]
    heading = first_line.lstrip("# ") if master.roles[0] == "text" else ""
    return [master.path.stem, heading]


def _list_warnings(record: ClassRecord, rows: marks.Rows) -> list[str]:
    """Return report lines for each unusual status, late submission, first note and flag."""
    lines = []
    for student in record.students:
        status = summarize_student(record, student, rows)["status"]
        tags = [] if status == "ok" else [status]
        if student.late:
            tags.append("late")
        if tags:
            lines.append(f"  {student.label!r}: {', '.join(tags)}")
        if student.notes and status != "review":  # a review reason is listed with its flag
            lines.append(f"  {student.label!r}: {student.notes[0]}")
    students = {student.key: student for student in record.students}
    for (student_key, question_name), row in rows.items():
        flags = marks.format_flags(students.get(student_key), row)
        if flags:
            label = students[student_key].label if student_key in students else student_key
            lines.append(f"  {label!r}, {question_name}: {flags}")
    return lines


def _replace_control_characters(line: str) -> str:
    """A student's text must not send escape sequences to the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)
