"""Grouping of a download's files by student, and selection of the notebook to grade for each."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from . import lms
from .cells import Cell, parse_cells
from .downloads import MAX_FILE_BYTES, READ_ERRORS, File, list_files
from .handout import parse_handout_digests
from .identification import is_same_assignment
from .lms import Origin
from .master import Master
from .versions import Notebook, resolve_versions

INDEX_FILE_PATTERN = r"(?i)(index|readme|manifest)(\.(html?|txt|md|xml|json))?"
# Alignment and parsing run outside the sandbox and its limits.
MAX_CELL_COUNT = 2000
MAX_CODE_CHARACTERS = 2**20
INPUT_SUFFIXES = (".py", ".pyc", ".csv", ".tsv", ".json", ".npy", ".npz")  # these hold no written answer
OLDER_ATTEMPT_NOTE = (
    "A later file is not work on this assignment or cannot be read, so an earlier one was graded."
)


@dataclass(frozen=True)
class Submission:
    student_key: str  # the site's id, or else the name of the file or directory
    status: str
    origin: Origin = Origin()
    cells: list[Cell] = field(default_factory=list)
    notebook_path: str = ""
    other_files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    handout_digests: list[str] = field(default_factory=list)
    download_path: str = ""
    superseded_digests: list[str] = field(default_factory=list)  # of the student's earlier notebooks


@dataclass(frozen=True)
class Download:
    submissions: list[Submission]
    ignored_paths: list[str]


class Upload(NamedTuple):
    file: File
    origin: Origin


class Candidate(NamedTuple):
    """An upload that has been parsed as a notebook."""

    file: File
    origin: Origin
    status: str
    cells: list[Cell]
    handout_digests: list[str]


type UploadGroups = dict[str, list[Upload]]  # by student key


def read_download(
    master: Master, download_path: Path, excluded_paths: list[Path], *, has_student_directories: bool = False
) -> Download:
    """Return one submission for each student. `excluded_paths` are the instructor's own files.

    `has_student_directories` is whether the class's earlier download had a directory for each student.
    """
    files = list_files(download_path, [master.path, *excluded_paths])
    site_groups, remaining_files = _group_by_site_id(files)
    notebooks = [file for file in files if file.suffix == ".ipynb"]
    # A late submission's only directory is named for the student, and not for the class.
    is_student_directory = (
        len(notebooks) == 1
        and len(notebooks[0].parts) == 2
        and (has_student_directories or master.path.stem == Path(notebooks[0].name).stem)
    )
    if not site_groups and not download_path.is_dir() and not is_student_directory:
        remaining_files = _strip_root_directory(remaining_files)
    handout_parts = {path.parts for path in master.handout_files}
    remaining_files = [file for file in remaining_files if file.parts not in handout_parts]
    named_groups, ignored_paths = _group_by_name(remaining_files, has_site_files=bool(site_groups))
    duplicate_keys = site_groups.keys() & named_groups.keys()
    if duplicate_keys:
        raise ValueError(
            f"{download_path} has the site's files for {min(duplicate_keys)} and a file of that name: "
            "keep one"
        )
    submissions = [_select_notebook(master, key, uploads) for key, uploads in site_groups.items()]
    if submissions and submissions[0].origin.site == "Blackboard":
        submissions = _apply_blackboard_usernames(submissions, site_groups)
    submissions += [_select_notebook(master, key, uploads) for key, uploads in named_groups.items()]
    if not submissions:
        raise ValueError(f"{download_path} contains no submissions")
    source = str(download_path.resolve())
    return Download([replace(submission, download_path=source) for submission in submissions], ignored_paths)


def _find_origin(site: str, file: File, group_files: set[str]) -> Origin | None:
    """Parse the first component of the path that `site` could have generated."""
    parent_parts = file.parts if file.is_directory else file.parts[:-1]
    directories = [part for part in parent_parts if not part.lower().endswith(".zip")]
    origins = (
        lms.parse_origin(site, part, is_directory=part in directories, is_group=part in group_files)
        for part in file.parts
    )
    return next(filter(None, origins), None)


def _group_by_site_id(files: list[File]) -> tuple[UploadGroups, list[File]]:
    """Detect the site that matches most files. Returns its files by id, and the remaining files."""
    group_files = lms.find_canvas_group_files({part for file in files for part in file.parts})
    origins_by_site = {
        site: [_find_origin(site, file, group_files) for file in files] for site in lms.NAME_PATTERNS
    }
    site = max(origins_by_site, key=lambda site: sum(map(bool, origins_by_site[site])))
    file_origins = list(zip(files, origins_by_site[site], strict=True))
    notebook_origins = {file.parts: origin for file, origin in file_origins if file.suffix == ".ipynb"}
    matched_origins = {parts: origin for parts, origin in notebook_origins.items() if origin}
    is_minority = 2 * len(matched_origins) < len(notebook_origins)
    if is_minority or (site == "Canvas" and lms.is_false_canvas_match(matched_origins)):
        return {}, files
    groups: UploadGroups = {}
    remaining_files = []
    for file, origin in file_origins:
        if origin:
            groups.setdefault(origin.id, []).append(Upload(file, origin))
        else:
            remaining_files.append(file)
    return groups, remaining_files


def _strip_root_directory(files: list[File]) -> list[File]:
    """Remove the common first component that zipping a directory adds."""
    has_single_root = len({file.parts[0] for file in files}) == 1
    has_top_level_file = any(len(file.parts) == 1 and file.read_bytes for file in files)
    if has_single_root and not has_top_level_file:
        return [replace(file, parts=file.parts[1:]) for file in files if len(file.parts) > 1]
    return files


def _derive_student_key(file: File, *, has_site_files: bool) -> str:
    """Return the key for a file without a site's id, or "" if it belongs to no student."""
    if has_site_files:  # then only a manually added notebook is a submission
        if file.suffix != ".ipynb":
            return ""
        stem = Path(file.name).stem
        return stem if len(file.parts) == 1 else f"{file.parts[-2]} {stem}"
    root = file.parts[0]
    if (file.is_directory or len(file.parts) > 1) and not root.lower().endswith(".zip"):
        return root
    return "" if re.fullmatch(INDEX_FILE_PATTERN, root) else Path(root).stem


def _group_by_name(files: list[File], *, has_site_files: bool) -> tuple[UploadGroups, list[str]]:
    """Return a group for each file or directory, and the ignored paths.

    `ana.pdf` and `ana notes.txt` join the group of `ana.ipynb`. So does `helpers.py`, if that is the
    only notebook.
    """
    groups: UploadGroups = {}
    for file in files:
        key = _derive_student_key(file, has_site_files=has_site_files)
        groups.setdefault(key, []).append(Upload(file, Origin()))
    ignored_paths = [
        file.relative_path for file, _ in groups.pop("", []) if file.read_bytes and file.suffix != ".zip"
    ]
    notebook_keys = [
        key for key, uploads in groups.items() if any(file.suffix == ".ipynb" for file, _ in uploads)
    ]
    for key in [key for key in groups if key not in notebook_keys]:
        prefixes = [
            prefix for prefix in notebook_keys if re.match(rf"{re.escape(prefix)}[\W_]", key, re.IGNORECASE)
        ]
        if prefixes and not any(file.is_directory for file, _ in groups[key]):
            groups[max(prefixes, key=len)] += groups.pop(key)
        elif len(notebook_keys) == 1 and all(
            len(file.parts) == 1 and file.suffix in INPUT_SUFFIXES for file, _ in groups[key]
        ):
            groups[notebook_keys[0]] += groups.pop(key)
    return groups, ignored_paths


def _apply_blackboard_usernames(submissions: list[Submission], groups: UploadGroups) -> list[Submission]:
    receipts = dict.fromkeys(groups, "")
    for key, uploads in groups.items():
        for file, _ in uploads:
            if re.search(lms.RECEIPT_PATTERN, file.name) and file.read_bytes and file.size <= MAX_FILE_BYTES:
                receipts[key] = file.read_bytes().decode("utf-8-sig", errors="replace")
    users = lms.parse_blackboard_users(receipts)
    if len({user.username for user in users.values()}) < len(users):
        raise ValueError("the download contains several Blackboard assignments: grade one at a time")
    renamed = []
    for submission in submissions:
        user = users[submission.student_key]
        origin = replace(submission.origin, name=user.name)
        renamed.append(replace(submission, student_key=user.username, origin=origin))
    return renamed


def _select_notebook(master: Master, student_key: str, uploads: list[Upload]) -> Submission:
    """Select the newest notebook that is an attempt at this assignment."""
    uploads = sorted(uploads, key=lambda upload: -upload.origin.attempt_order)
    readable = [upload for upload in uploads if upload.file.read_bytes]
    files = [upload.file for upload in readable]
    newest_origin = (readable or uploads)[0].origin
    notebooks = [upload for upload in uploads if upload.file.suffix == ".ipynb"]
    # If no file has the suffix, any of them may be a renamed notebook.
    candidates = [_parse_upload(master, upload) for upload in notebooks or uploads if upload.file.read_bytes]
    valid = [candidate for candidate in candidates if candidate.status == "ok"]
    if not valid:
        statuses = (c.status for c in candidates if notebooks or c.status != "corrupt")
        return Submission(student_key, next(statuses, "not_a_notebook"), newest_origin, other_files=files)
    if newest_origin.site and len(valid) > 1:  # a student may upload the unedited handout too
        valid = [candidate for candidate in valid if _is_edited(master, candidate)] or valid

    selected = valid[0]
    attempt_order = selected.origin.attempt_order
    different = [candidate for candidate in valid if candidate.cells != selected.cells]
    if any(candidate.origin.attempt_order == attempt_order for candidate in different):
        return Submission(student_key, "several_notebooks", newest_origin, other_files=files)
    submission = Submission(
        student_key=student_key,
        status="ok",
        origin=selected.origin,
        cells=selected.cells,
        notebook_path=selected.file.relative_path,
        other_files=[file for file in files if file is not selected.file],
        handout_digests=selected.handout_digests,
    )
    # Canvas numbers files and not attempts, so a later PDF may be part of the same attempt.
    attempts = notebooks if selected.origin.site == "Canvas" else uploads
    if any(upload.origin.attempt_order > attempt_order for upload in attempts):
        return replace(submission, status="older_attempt", notes=[OLDER_ATTEMPT_NOTE])
    if newest_origin.is_late:  # a late PDF makes the submission late
        submission = replace(submission, origin=replace(selected.origin, is_late=True))
    if different:
        return replace(submission, notes=[f"The newest of {len(different) + 1} notebooks was graded."])
    return submission


def _is_edited(master: Master, candidate: Candidate) -> bool:
    [version] = resolve_versions(master, [Notebook(candidate.cells, candidate.handout_digests)])
    handout_sources = version.earlier_sources.union(version.received_sources)
    return any(cell.source not in handout_sources for cell in candidate.cells)


def _parse_upload(master: Master, upload: Upload) -> Candidate:
    file, origin = upload
    if file.size > MAX_FILE_BYTES:
        status = "too_large" if file.suffix in (".ipynb", ".zip") else "not_a_notebook"
        return Candidate(file, origin, status, cells=[], handout_digests=[])
    assert file.read_bytes
    try:
        notebook = json.loads(file.read_bytes())
        cells = parse_cells(notebook)
    except (*READ_ERRORS, LookupError, TypeError, AttributeError):
        return Candidate(file, origin, "corrupt", cells=[], handout_digests=[])
    code_length = sum(len(cell.source) for cell in cells if cell.kind == "code")
    if len(cells) > MAX_CELL_COUNT or code_length > MAX_CODE_CHARACTERS:
        return Candidate(file, origin, "too_large", cells=[], handout_digests=[])
    status = "ok" if is_same_assignment(master, cells) else "wrong_assignment"
    return Candidate(file, origin, status, cells, parse_handout_digests(notebook))
