"""Whether a notebook is an attempt at a given master."""

import re
from collections.abc import Container

from .cells import Cell
from .master import Master, get_grade_id

# The fraction of the master's names or lines that a notebook must contain.
CODE_OVERLAP_THRESHOLD = 0.5
TEXT_OVERLAP_THRESHOLD = 0.8  # higher, because a course's assignments share some instructions
BOILERPLATE_PATTERN = r"import |from \S+ import |.*YOUR \w+ HERE|raise NotImplementedError"


def is_same_assignment(master: Master, cells: list[Cell]) -> bool:
    """Compare content as well as ids, since ids such as q1 recur and a notebook can lose its metadata."""
    grade_ids = {cell.grade_id for cell in cells} - {""}
    if grade_ids and grade_ids.isdisjoint(map(get_grade_id, master.cells)):
        return False
    source = "\n".join(cell.source for cell in cells)
    lines = _extract_lines(source)
    comparisons = [
        (_find_required_names(master), _find_defined_names(source), CODE_OVERLAP_THRESHOLD),
        (_extract_handout_lines(master, {"answer", "check"}), lines, CODE_OVERLAP_THRESHOLD),
        (_extract_handout_lines(master, {"text"}), lines, TEXT_OVERLAP_THRESHOLD),
    ]
    verdicts = [
        len(expected & actual) >= threshold * len(expected)
        for expected, actual, threshold in comparisons
        if expected
    ]
    return any(verdicts) or not verdicts


def _find_required_names(master: Master) -> set[str]:
    """Return the names that the master's answers define and its graded cells mention."""
    answers = [master.cells[index].source for q in master.questions for index in q.answer_indices]
    graded_cells = [master.cells[q.cell_index].source for q in master.questions]
    return _find_defined_names("\n".join(answers)) & set(re.findall(r"\w+", "\n".join(graded_cells)))


def _extract_handout_lines(master: Master, roles: Container[str]) -> set[str]:
    pairs = zip(master.roles, master.handout_sources, strict=True)
    return _extract_lines("\n".join(source for role, source in pairs if role in roles))


def _extract_lines(text: str) -> set[str]:
    lines = map(str.strip, text.splitlines())
    return {line for line in lines if line and not re.match(BOILERPLATE_PATTERN, line)}


def _find_defined_names(code: str) -> set[str]:
    """Use a regular expression, since the code may not parse."""
    matches = re.findall(r"^(?:def|class) (\w+)|^(\w+) *=", code, re.MULTILINE)
    return {defined or assigned for defined, assigned in matches}
