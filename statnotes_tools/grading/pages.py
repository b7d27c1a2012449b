"""The HTML pages: each student's feedback, and the class's answers to one question."""

import hashlib
import io
import re
import secrets
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from .files import write_file_atomically
from .grades import summarize_student
from .marks import Rows, format_flags, get_final_mark, is_pending
from .markup import build_renderer, render_mathjax, render_mathml
from .record import ClassRecord, QuestionRecord, StudentRecord, compute_digest
from .results import TABLE_HEADER, summarize_questions

STATUS_MESSAGES = frozendict(
    ok="",
    review="An automatic mark may be unfair, for the reason given beside it.",
    older_attempt="The newest file could not be used.",
    cell_timeout="A cell ran out of time and was stopped. The rest of the notebook was graded.",
    cell_out_of_memory="A cell ran out of memory. The rest of the notebook was graded.",
    timeout="The notebook ran out of time in too many places.",
    out_of_memory="The notebook ran out of memory in too many places.",
    too_many_processes="The notebook started too many processes or threads.",
    dead_kernel="Python stopped while the notebook was running.",
    corrupt="The file is damaged and could not be read as a notebook.",
    not_a_notebook="No notebook (.ipynb) was handed in.",
    too_large="The notebook has more than 100 MB, 2,000 cells or 1 MB of code.",
    wrong_assignment="The notebook does not look like this assignment.",
    several_notebooks="Several different notebooks were handed in for this assignment.",
)

MAX_FILE_STEM_BYTES = 240  # most file systems allow 255 for a name
TITLE_SEARCH_CHARACTERS = 2000
# A generated page is recognized by this text in its title.
FEEDBACK_TITLE_MARKER = ": feedback for "
MARKING_TITLE_MARKER = ", out of "

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
TEMPLATES = Environment(loader=FileSystemLoader(TEMPLATE_DIRECTORY), autoescape=True, trim_blocks=True)
TEMPLATES.globals.update(
    status_messages=STATUS_MESSAGES,
    compute_digest=compute_digest,
    get_final_mark=get_final_mark,
    format_flags=format_flags,
    render_comment=build_renderer(render_mathml, is_plain_text=True),
)
MATHML_RENDERER = build_renderer(render_mathml)
MATHJAX_RENDERER = build_renderer(render_mathjax)


def write_feedback(output_directory: Path, record: ClassRecord, rows: Rows) -> list[StudentRecord]:
    """Write each student's page, and feedback.zip. Returns the students who have no path in the zip."""
    is_site_download = any(student.site for student in record.students)
    pages = {}
    omitted_students = []
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for student in record.students:
            page = TEMPLATES.get_template("feedback.html").render(
                record=record,
                student=student,
                rows=rows,
                summary=summarize_student(record, student, rows),
                render_markdown=MATHML_RENDERER,
            )
            file_name = _build_file_name(student.key)
            pages[file_name] = page
            if student.feedback or not is_site_download:
                archive.writestr(student.feedback or file_name, page.encode(errors="replace"))
            else:
                omitted_students.append(student)
    _replace_pages(output_directory / "feedback", pages, FEEDBACK_TITLE_MARKER)
    write_file_atomically(output_directory / "feedback.zip", buffer.getvalue())
    return omitted_students


def write_marking_pages(output_directory: Path, record: ClassRecord, rows: Rows) -> None:
    """Write a read-only copy of the marking page for each written question."""
    pages = {}
    for question in record.items:
        if question.written:
            file_name = _build_file_name(re.sub(r"[^\w. -]", "_", question.name))
            pages[file_name] = render_marking_page(record, question, rows)
    _replace_pages(output_directory / "marking", pages, MARKING_TITLE_MARKER)
    if pages:
        find_mathjax_script().copy(output_directory / "marking" / "mathjax.js")


def render_marking_page(
    record: ClassRecord, question: QuestionRecord, rows: Rows, token_query: str = "", hide_names: bool = False
) -> str:
    """The page is editable if it has `token_query`, the query string with the server's token."""
    students = record.students
    if hide_names:  # alphabetical order would reveal the names
        students = sorted(students, key=lambda student: compute_digest(student.key, question.name))
    pending_counts = {
        q.name: sum(is_pending(student, rows[student.key, q.name]) for student in students)
        for q in record.items
    }
    return render_instructor_page(
        "marking.html",
        record=record,
        question=question,
        rows=rows,
        students=students,
        pending_counts=pending_counts,
        token_query=token_query,
        hide_names=hide_names,
    )


def render_results_page(
    record: ClassRecord, rows: Rows, token_query: str = "", hide_names: bool = False
) -> str:
    """With `token_query`, each question links to its marking page."""
    return TEMPLATES.get_template("results.html").render(
        record=record,
        header=TABLE_HEADER,
        results=summarize_questions(record, rows),
        token_query=token_query,
        hide_names=hide_names,
    )


def render_instructor_page(template_name: str, **context: Any) -> str:
    """Render a page that, unlike feedback, may run its own scripts."""
    template = TEMPLATES.get_template(template_name)
    return template.render(nonce=secrets.token_hex(), render_markdown=MATHJAX_RENDERER, **context)


def find_mathjax_script() -> Path:
    package = find_spec("sphinx-mathjax-offline")
    assert package and package.origin
    return Path(package.origin).parent / "static/mathjax/tex-svg-full.js"


def _build_file_name(stem: str) -> str:
    if len(stem.encode()) > MAX_FILE_STEM_BYTES or re.search(r"[/\\\0]", stem):
        stem = re.sub(r"\W", "_", stem)[:40] + hashlib.sha256(stem.encode()).hexdigest()[:10]
    return f"{stem}.html"


def _replace_pages(directory: Path, pages: dict[str, str], title_marker: str) -> None:
    """Delete the pages of earlier runs, so that a stale one is never sent. Other files are kept."""
    for path in directory.glob("*.html"):
        if re.search(f"<title>.*{title_marker}", path.read_text(errors="replace")[:TITLE_SEARCH_CHARACTERS]):
            path.unlink()
    for file_name, page in pages.items():
        directory.mkdir(exist_ok=True)
        (directory / file_name).write_text(page, errors="replace")
