"""The record of a graded class: everything but the manual marks. Pages and CSV files are built from it.

The field names of these classes are keys in record.json.
"""

import hashlib
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from .alignment import find_answer_cells
from .cells import Cell, parse_cells
from .handout import parse_handout_digests
from .lms import RECEIPT_PATTERN
from .master import Master, Question
from .scoring import Score
from .submissions import INPUT_SUFFIXES, Submission

MARK_SCHEME_PATTERN = r".*BEGIN MARK SCHEME.*\n((?s:.*?)).*END MARK SCHEME.*"
MAX_PROMPT_CELL_COUNT = 2


@dataclass(frozen=True)
class QuestionRecord:
    """A question as the pages show it. Only the instructor sees the model answer and the mark scheme."""

    name: str
    points: float
    written: bool
    prompt: list[Cell]
    model: list[Cell]
    scheme: list[Cell]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        fields = dict(data)
        for key in "prompt", "model", "scheme":
            fields[key] = _load_cells(data[key])
        return cls(**fields)


@dataclass(frozen=True)
class StudentRecord:
    key: str  # the `student` column of marks.csv and grades.csv
    status: str
    score: Score
    cells: list[Cell]
    answers: dict[str, list[int]]  # indices in `cells`, by question name
    site: str = ""
    site_id: str = ""
    name: str = ""
    late: bool | None = None
    submitted: str = ""  # the time of submission
    file: str = ""  # the graded notebook's path in the download
    feedback: str = ""  # the feedback page's path in feedback.zip
    notes: list[str] = field(default_factory=list)
    others: dict[str, str] = field(default_factory=dict)  # each other file's name in the store, by its path
    handout_digests: list[str] = field(default_factory=list)
    has_earlier_handout: bool = False
    download_path: str = ""
    superseded_digests: list[str] = field(default_factory=list)
    # The version that marks.csv has for an unchanged answer, by question name and computed version.
    version_aliases: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        fields = dict(data)
        fields["score"] = Score(**data["score"])
        fields["cells"] = _load_cells(data["cells"])
        return cls(**fields)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.key})" if self.name and self.name != self.key else self.key

    def get_answer(self, question: QuestionRecord) -> list[Cell]:
        return [self.cells[index] for index in self.answers[question.name]]

    def is_blank(self, question: QuestionRecord) -> bool:
        """Whether the notebook was read and has no answer, and no other file could hold one."""
        has_other_document = any(
            not path.lower().endswith((".ipynb", *INPUT_SUFFIXES)) and not re.search(RECEIPT_PATTERN, path)
            for path in self.others
        )
        if not self.cells or self.answers[question.name]:
            return False
        if question.written:
            return not has_other_document and self.status != "older_attempt"
        return not self.score.marks.get(question.name)

    def hash_answer(self, question: QuestionRecord) -> str:
        """Return the answer's version. A written answer includes its images and other files, such as PDFs."""
        version = self.compute_version(question)
        return self.version_aliases.get(question.name, {}).get(version, version)

    def compute_version(self, question: QuestionRecord) -> str:
        cells = self.get_answer(question)
        sources = [cell.source for cell in cells]
        if not question.written:
            return compute_digest(*sources)
        images = [image for cell in cells for image in cell.images]
        files = {
            stored_name or path
            for path, stored_name in self.others.items()
            if not path.lower().endswith(".ipynb") and not re.search(RECEIPT_PATTERN, path)
        }
        return compute_digest(*sources, *images) + compute_digest(*sorted(files))


@dataclass(frozen=True)
class ClassRecord:
    assignment: str
    items: list[QuestionRecord]
    students: list[StudentRecord]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            assignment=data["assignment"],
            items=list(map(QuestionRecord.from_json, data["items"])),
            students=list(map(StudentRecord.from_json, data["students"])),
        )


def compute_digest(*parts: str) -> str:
    # The prefix stops a spreadsheet from parsing the digest as a number.
    return "k" + hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]


def hash_cells(cells: list[Cell]) -> str:
    return compute_digest(*(part for cell in cells for part in (cell.source, *cell.images)))


def preserve_versions(record: ClassRecord, previous_record: ClassRecord) -> ClassRecord:
    """Keep the answers' versions for an unchanged submission, however a correction has re-aligned it."""
    previous_students = {student.key: student for student in previous_record.students}
    students = []
    for student in record.students:
        previous = previous_students.get(student.key)
        aliases = dict(previous.version_aliases) if previous else {}
        if previous and previous.cells == student.cells:
            realigned = replace(student, others=previous.others)
            for question in record.items:
                if question.name in previous.answers:
                    version = realigned.compute_version(question)
                    previous_version = previous.hash_answer(question)
                    aliases.pop(question.name, None)
                    if version != previous_version:
                        aliases[question.name] = {version: previous_version}
        students.append(replace(student, version_aliases=aliases))
    return replace(record, students=students)


def build_question_record(master: Master, question: Question) -> QuestionRecord:
    prompt = [master.handout.cells[index] for index in _find_prompt_indices(master, question)]
    model_answer = [
        master.cells[index] | {"source": _strip_markers(master.cells[index].source), "outputs": []}
        for index in dict.fromkeys([*question.answer_indices, question.cell_index])
    ]
    graded_cell = master.cells[question.cell_index]
    schemes = re.findall(MARK_SCHEME_PATTERN, graded_cell.source)
    return QuestionRecord(
        name=question.name,
        points=question.points,
        written=question.is_written,
        prompt=parse_cells({"cells": prompt}),
        model=parse_cells({"cells": model_answer}),
        scheme=[Cell(graded_cell.cell_type, text) for text in schemes],
    )


def build_student_record(
    master: Master,
    submission: Submission,
    score: Score,
    stored_files: dict[str, str],
    due_time: datetime | None,
) -> StudentRecord:
    origin = submission.origin
    submission_time = origin.submission_time
    return StudentRecord(
        key=submission.student_key,
        status=submission.status if score.status == "ok" else score.status,
        score=score,
        cells=submission.cells,
        answers=find_answer_cells(master, submission.cells),
        site=origin.site,
        site_id=origin.id,
        name=origin.name,
        late=submission_time > due_time if due_time and submission_time else origin.is_late,
        submitted=submission_time.isoformat(" ") if submission_time else "",
        file=submission.notebook_path,
        feedback=origin.feedback_path,
        notes=submission.notes + score.notes,
        others=stored_files,
        handout_digests=submission.handout_digests,
        has_earlier_handout=_has_earlier_handout(master, submission),
        download_path=submission.download_path,
        superseded_digests=submission.superseded_digests,
    )


def _has_earlier_handout(master: Master, submission: Submission) -> bool:
    if submission.handout_digests:
        return submission.handout_digests != parse_handout_digests(master.handout)
    return master.received_sources != master.handout_sources


def _find_prompt_indices(master: Master, question: Question) -> list[int]:
    """Return the last text cells between the previous answer or check and this question."""
    first_index = min([question.cell_index, *question.answer_indices])
    start = first_index
    while start > 0 and master.roles[start - 1] not in ("answer", "check"):
        start -= 1
    indices = [index for index in range(start, first_index) if master.roles[index] == "text"]
    indices = indices[-MAX_PROMPT_CELL_COUNT:]
    if len(indices) > 1 and indices[0] == 0:  # the first cell has the general instructions
        del indices[0]
    if master.cells[first_index].metadata.nbgrader.get("task"):
        indices.append(first_index)
    return indices


def _strip_markers(source: str) -> str:
    """Remove the mark scheme and the solution markers."""
    return re.sub(r".*(BEGIN|END) SOLUTION.*\n?", "", re.sub(MARK_SCHEME_PATTERN, "", source))


def _load_cells(data: list[dict[str, Any]]) -> list[Cell]:
    return [replace(Cell(**fields), images=tuple(fields["images"])) for fields in data]
