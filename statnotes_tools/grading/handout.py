"""The handout, which is the students' copy of a master, and the markup errors that would leak into it."""

import ast
import copy
import hashlib
import re
from difflib import get_close_matches
from typing import Any

from nbformat import NotebookNode
from nbgrader import preprocessors, utils

from .boundary.static_analysis import parse_statements

SUCCESS_STATEMENT = 'print("The visible checks passed.")'
MAX_DIGEST_COUNT = 2000
DIGEST_LENGTH = 12
PRIVATE_REGIONS = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
ASSERTION_PATTERN = r"assert|raise|check|test"

# A line resembles a region marker if it is close to one of these verbs and one of these subjects.
MARKER_VERBS = ("begin", "start", "end")
MARKER_SUBJECTS = (
    "solution",
    "hiddentests",
    "markscheme",
    "markingscheme",
    "hiddenchecks",
    "hidden",
    "modelanswer",
    "rubric",
    "secrettests",
)
# These similarity ratios allow a typo of one or two letters.
VERB_SIMILARITY_THRESHOLD = 0.75
SUBJECT_SIMILARITY_THRESHOLD = 0.8
MARKER_PATTERN = r"(BEGIN|END)[\W_]+(HIDDEN|SOLUTION|MARK)|[#=]{3}\W*(?i:(begin|end)\W+(hid|sol|mark))"
MAX_MARKER_CHARACTERS = 120


def build_handout(notebook: NotebookNode) -> NotebookNode:
    """Return a copy of the master without its solutions, hidden tests, mark schemes and outputs."""
    notebook = copy.deepcopy(notebook)
    for preprocessor in (
        preprocessors.LockCells(),
        preprocessors.ClearSolutions(),
        preprocessors.ClearOutput(),
        preprocessors.ClearHiddenTests(),
        preprocessors.ClearMarkScheme(enforce_metadata=False, check_attachment_leakage=False),
    ):
        notebook, _ = preprocessor.preprocess(notebook, {})
    # Saved widget state and a model answer's attachments would leak solutions.
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        cell.source = cell.source.rstrip()
        for name in list(cell.get("attachments", {})):
            if f"attachment:{name}" not in cell.source.replace("%20", " "):
                del cell.attachments[name]
        is_check = cell.cell_type == "code" and utils.is_grade(cell) and not utils.is_solution(cell)
        if is_check and _is_silent_check(cell.source):
            cell.source += f"\n{SUCCESS_STATEMENT}"
    # After a correction of the master, these identify the cells that a student has not edited.
    digests = [hash_source(normalize_source(cell.source)) for cell in notebook.cells]
    notebook.metadata["statnotes"] = {"handout": " ".join(digests)}
    return notebook


def normalize_source(source: str) -> str:
    return source.replace("\r\n", "\n").rstrip().removesuffix(SUCCESS_STATEMENT).rstrip()


def hash_source(source: str) -> str:
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:DIGEST_LENGTH]


def parse_handout_digests(notebook: dict[str, Any]) -> list[str]:
    """Return the digests that `build_handout` recorded, or [] if the metadata is missing or invalid."""
    match notebook:
        case {"metadata": {"statnotes": {"handout": str(text)}}}:
            return re.findall(rf"\b[0-9a-f]{{{DIGEST_LENGTH}}}\b", text)[:MAX_DIGEST_COUNT]
    return []


def _is_silent_check(source: str) -> bool:
    """Whether the check asserts something and has no output. A partial-credit check outputs its value."""
    nodes = parse_statements(source)
    if not nodes or source.startswith("%%") or source.endswith(SUCCESS_STATEMENT):
        return False
    last_node = nodes[-1]
    if isinstance(last_node, ast.Expr):
        callee = ast.unparse(last_node.value.func) if isinstance(last_node.value, ast.Call) else ""
        return bool(re.search(f"^_|{ASSERTION_PATTERN}", callee))
    return any(re.search(ASSERTION_PATTERN, ast.unparse(node)) for node in nodes)


def find_hidden_lines(source: str) -> set[int]:
    """Return the 1-based numbers of the lines in a cell's hidden tests."""
    line_numbers = set()
    is_hidden = False
    for line_number, line in enumerate(source.split("\n"), 1):
        if "BEGIN HIDDEN TESTS" in line:
            is_hidden = True
        elif "END HIDDEN TESTS" in line:
            is_hidden = False
        if is_hidden:
            line_numbers.add(line_number)
    return line_numbers


def find_leaks(master_cells: list[NotebookNode], handout: NotebookNode) -> list[str]:
    """Return a message for each part of the master that appears to be private but is in the handout."""
    messages = []
    for number, (cell, handout_cell) in enumerate(zip(master_cells, handout.cells, strict=True), 1):
        grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
        location = f"cell {number} ({grade_id})" if grade_id else f"cell {number}"
        mistyped_line = next(filter(_is_marker_like, handout_cell.source.split("\n")), None)
        if mistyped_line:
            markers = ", ".join(f"BEGIN {region}" for region in PRIVATE_REGIONS)
            messages.append(
                f"{location} has {mistyped_line.strip()!r}; "
                f"the markers are exactly {markers}, each with its END"
            )
            continue
        for region in PRIVATE_REGIONS:
            verbs = re.findall(f"(BEGIN|END) {region}", cell.source)
            if verbs != ["BEGIN", "END"] * (len(verbs) // 2):
                messages.append(f"{location} has END {region} with no BEGIN {region} above it")
        is_answer = utils.is_solution(cell) or utils.is_task(cell)
        if cell.cell_type != "code" and utils.is_grade(cell) and not is_answer:
            messages.append(
                f"{location} is a written answer with `grade` but no `solution`, so its text is not removed"
            )
    return messages


def _is_marker_like(line: str) -> bool:
    is_comment_or_prose = re.match(r"\s*([^\w\s]|_|[A-Z])", line)
    if not is_comment_or_prose or len(line) > MAX_MARKER_CHARACTERS:
        return False
    if re.search(MARKER_PATTERN, line):
        return True
    words = [word for word in re.findall("[a-z]+", line.lower()) if word not in ("of", "the", "here")]
    if not words:
        return False
    letters = "".join(words)
    # The verb may be the first word, the last word, or a prefix with no space after it.
    candidates = [(words[0], "".join(words[1:])), (words[-1], "".join(words[:-1]))]
    candidates += [(verb, letters.removeprefix(verb)) for verb in MARKER_VERBS if letters.startswith(verb)]
    return any(
        get_close_matches(verb, MARKER_VERBS, cutoff=VERB_SIMILARITY_THRESHOLD)
        and get_close_matches(subject, MARKER_SUBJECTS, cutoff=SUBJECT_SIMILARITY_THRESHOLD)
        for verb, subject in candidates
    )
