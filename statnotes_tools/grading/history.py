"""Merging of a download with the submissions that the output directory already has."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from . import lms
from .downloads import File
from .record import StudentRecord, hash_cells
from .store import Store
from .submissions import OLDER_ATTEMPT_NOTE, Submission


class MergeResult(NamedTuple):
    submissions: list[Submission]
    report: list[str]


def merge_submissions(
    store: Store, students: list[StudentRecord], submissions: list[Submission]
) -> MergeResult:
    """Keep each stored student whom `submissions` lacks, or for whom it has only an older attempt."""
    incoming = {submission.student_key: submission for submission in submissions}
    stored_keys = {student.key for student in students}
    new_submissions = [submission for submission in submissions if submission.student_key not in stored_keys]
    has_overlap = len(new_submissions) < len(submissions)
    merged = []
    kept_count = 0
    report = []
    for student in students:
        stored = _restore_submission(store, student)
        submission = incoming.get(student.key)
        if not submission:
            if not any(_is_renamed(stored, other, has_overlap=has_overlap) for other in new_submissions):
                merged.append(stored)
                kept_count += 1
        elif _is_superseded(submission, stored):
            merged.append(stored)
            report.append(f"  {student.label!r}: this download has an older attempt, so the newer was kept")
        else:
            superseded = {*stored.superseded_digests, hash_cells(stored.cells)}
            superseded.discard(hash_cells(submission.cells))
            merged.append(replace(submission, superseded_digests=sorted(superseded)))
    if kept_count:
        report.append(f"  Kept from earlier downloads: {kept_count}. --replace grades this download alone.")
    return MergeResult(merged + new_submissions, report)


def _is_renamed(stored: Submission, submission: Submission, *, has_overlap: bool) -> bool:
    """Whether `submission` is the stored file under a new key. A late student's copy of it is not."""
    if stored.origin.site:
        return bool(stored.notebook_path) and stored.notebook_path == submission.notebook_path
    return has_overlap and stored.cells == submission.cells


def _is_superseded(submission: Submission, stored: Submission) -> bool:
    """Whether `submission` is older than `stored`. A download that has been edited in place never is."""
    if submission.download_path == stored.download_path or not stored.cells:
        return False
    if submission.origin.attempt_order != stored.origin.attempt_order:
        return submission.origin.attempt_order < stored.origin.attempt_order
    return hash_cells(submission.cells) in stored.superseded_digests


def _restore_submission(store: Store, student: StudentRecord) -> Submission:
    """Invert `build_student_record`, so that the notebook can be scored against a corrected master."""
    notes = [note for note in student.notes if note not in student.score.notes]
    status = student.status
    if student.score.status != "ok":
        status = "older_attempt" if OLDER_ATTEMPT_NOTE in notes else "ok"
    origin = lms.Origin()
    if student.site and student.file:
        _, origin = lms.find_student_origin(student.site, student.site_id, student.file.split("/"))
    other_files = [
        File(tuple(path.split("/")), read_bytes=(store.files_directory / name).read_bytes if name else None)
        for path, name in student.others.items()
    ]
    return Submission(
        student_key=student.key,
        status=status,
        origin=replace(
            origin,
            site=student.site,
            id=student.site_id,
            name=student.name,
            feedback_path=student.feedback,
            is_late=student.late,
            submission_time=datetime.fromisoformat(student.submitted) if student.submitted else None,
        ),
        cells=student.cells,
        notebook_path=student.file,
        other_files=other_files,
        notes=notes,
        handout_digests=student.handout_digests,
        download_path=student.download_path,
        superseded_digests=student.superseded_digests,
    )
