"""The version of the handout that each submission began from, if the master has been corrected since.

The evidence is the digests in the handout's metadata, the handouts of earlier runs, and the class's own
cells. It only separates the instructor's text from the student's: checks and points are always the master's.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from .alignment import match_cells
from .boundary.static_analysis import find_bound_names, find_words, parse_statements, unparse_node
from .cells import Cell
from .handout import hash_source
from .master import Master

SIMILARITY_THRESHOLD = 0.5  # the Dice coefficient of the words in two versions of a cell
MAX_ADDED_WORD_COUNT = 3  # a replacement that is longer by more than this may be a student's answer
MAX_COMPARED_WORD_COUNT = 5000  # SequenceMatcher is quadratic
MIN_CONSENSUS_COUNT = 2
PLACEHOLDER_PATTERN = r"YOUR (CODE|ANSWER) HERE"


class Notebook(NamedTuple):
    cells: list[Cell]
    handout_digests: list[str]  # from its metadata; empty if that is absent or was stripped


def resolve_versions(master: Master, notebooks: list[Notebook]) -> list[Master]:
    """Return the master for each notebook, with the `received_sources` of that notebook's handout."""
    class_sources = {hash_source(cell.source): cell.source for cells, _ in notebooks for cell in cells}
    unrecorded = {tuple(cells) for cells, digests in notebooks if cells and not digests}
    inferred_sources = _infer_handout_sources(master, [list(cells) for cells in unrecorded])
    versions = []
    for cells, digests in notebooks:
        recorded_sources = {class_sources[digest] for digest in digests if digest in class_sources}
        known_sources = master.earlier_sources | (recorded_sources if digests else inferred_sources)
        versions.append(_resolve_version(replace(master, earlier_sources=known_sources), cells, set(digests)))
    return versions


def _resolve_version(master: Master, cells: list[Cell], digests: set[str]) -> Master:
    received_sources = list(master.handout_sources)
    for cell_index, master_index in _pair_cells(master, cells).items():
        source = cells[cell_index].source
        current_source = master.handout_sources[master_index]
        role = master.roles[master_index]
        if source == current_source or hash_source(current_source) in digests:
            continue
        if source in master.earlier_sources:
            if role != "answer" or re.search(PLACEHOLDER_PATTERN, source):
                received_sources[master_index] = source
        elif role in ("check", "locked"):
            received_sources[master_index] = _remove_student_definitions(current_source, cells, cell_index)
        elif role == "setup":
            candidates = [current_source, *sorted(master.earlier_sources)]
            similarities = [_compute_similarity(source, candidate) for candidate in candidates]
            received_sources[master_index] = candidates[similarities.index(max(similarities))]
    return replace(master, received_sources=received_sources)


def _pair_cells(master: Master, cells: list[Cell]) -> dict[int, int]:
    """Map indices in `cells` to master indices, pairing also the cells that a correction has changed."""
    pairs = match_cells(master, cells)
    unmatched_indices = set(range(len(master.cells))) - set(pairs.values())
    candidates = []
    for cell_index, cell in enumerate(cells):
        if cell_index in pairs:
            continue
        above, below = _find_neighbors(pairs, cell_index, len(master.cells))
        is_known = cell.source in master.earlier_sources
        for master_index in unmatched_indices.intersection(range(above + 1, below)):
            is_answer = master.roles[master_index] == "answer"
            similarity = _compute_similarity(cell.source, master.handout_sources[master_index])
            is_similar = not is_answer and similarity >= SIMILARITY_THRESHOLD
            is_same_kind = cell.kind == master.cells[master_index].cell_type
            is_placeholder = bool(re.search(PLACEHOLDER_PATTERN, cell.source))
            if is_same_kind and (is_similar or (is_known and is_answer == is_placeholder)):
                candidates.append((is_known, similarity, cell_index, master_index))
    for *_, cell_index, master_index in sorted(candidates, reverse=True):
        above, below = _find_neighbors(pairs, cell_index, len(master.cells))
        if cell_index not in pairs and above < master_index < below:
            pairs[cell_index] = master_index
    return pairs


def _find_neighbors(pairs: dict[int, int], cell_index: int, master_cell_count: int) -> tuple[int, int]:
    """Return the master indices of the nearest paired cells above and below `cell_index`."""
    above = max((index for index in pairs if index < cell_index), default=-1)
    below = min((index for index in pairs if index > cell_index), default=-1)
    return pairs.get(above, -1), pairs.get(below, master_cell_count)


def _infer_handout_sources(master: Master, notebooks: list[list[Cell]]) -> set[str]:
    """Return the sources that differ from the master's, but are evidently not a student's work."""
    sources = set()
    votes: Counter[str] = Counter()
    for cells in notebooks:
        candidates = set()
        for cell, current_source, may_be_answer in _iterate_differing_cells(master, cells):
            if cell.kind == "markdown" and _is_rewording(cell.source, current_source, strict=may_be_answer):
                sources.add(cell.source)
            elif not may_be_answer:
                candidates.add(cell.source)
        votes.update(candidates)
    min_vote_count = max(MIN_CONSENSUS_COUNT, len(notebooks) // 2 + 1)
    return sources | {source for source, count in votes.items() if count >= min_vote_count}


def _iterate_differing_cells(master: Master, cells: list[Cell]) -> Iterator[tuple[Cell, str, bool]]:
    """Yield each cell that may be from another version, the master's source, and if it may hold an answer."""
    pairs = _pair_cells(master, cells)
    answer_indices = [index for index, role in enumerate(master.roles) if role == "answer"]
    blank_indices = {
        master_index
        for cell_index, master_index in pairs.items()
        if cells[cell_index].source == master.handout_sources[master_index]
    }
    for cell_index, cell in enumerate(cells):
        master_index = pairs.get(cell_index)
        if master_index is not None:
            current_source = master.handout_sources[master_index]
            if cell.source != current_source and master.roles[master_index] in ("text", "setup"):
                next_answer = next((index for index in answer_indices if index > master_index), None)
                yield cell, current_source, cell.kind != "code" and next_answer in blank_indices
        elif cell.kind == "markdown" or cell.grade_id:  # the correction may have deleted it
            above, below = _find_neighbors(pairs, cell_index, len(master.cells))
            adjacent = {index for index in answer_indices if above <= index <= below}
            if adjacent <= set(pairs.values()) - blank_indices:
                yield cell, "", False


def _is_rewording(source: str, current_source: str, *, strict: bool) -> bool:
    """Whether `source` inserts nothing into `current_source`. If `strict`, it replaces only numbers."""
    words = re.findall(r"\w+|\S", source)
    current_words = re.findall(r"\w+|\S", current_source)
    remaining_words = iter(current_words)
    if all(word in remaining_words for word in words):  # the correction only added words
        return True
    if len(words) > MAX_COMPARED_WORD_COUNT:
        return False
    opcodes = SequenceMatcher(None, current_words, words, autojunk=False).get_opcodes()
    for tag, current_start, current_end, start, end in opcodes:
        is_longer = (end - start) - (current_end - current_start) > MAX_ADDED_WORD_COUNT
        is_numeric = re.fullmatch(r"[\d.]+", "".join(current_words[current_start:current_end]))
        if tag == "insert" or (tag == "replace" and (is_longer or (strict and not is_numeric))):
            return False
    return True


def _remove_student_definitions(current_source: str, cells: list[Cell], cell_index: int) -> str:
    """Reconstruct a check or locked cell. A student's definition binds a new name that is used elsewhere."""
    source = cells[cell_index].source
    other_code = [cell.source for i, cell in enumerate(cells) if i != cell_index and cell.kind == "code"]
    own_names = find_bound_names(current_source)
    used_names = {name for name in find_words("\n".join(other_code)) if not name.startswith("_")}
    used_names = (used_names | find_words(current_source)) - own_names
    statements = list(map(unparse_node, parse_statements(source)))
    retained = []
    for statement in reversed(statements):
        if find_bound_names(statement) & used_names:
            used_names |= find_words(statement) - own_names
        else:
            retained.append(statement)
    return source if len(retained) == len(statements) else "\n".join(reversed(retained))


def _compute_similarity(first: str, second: str) -> float:
    first_words = find_words(first)
    second_words = find_words(second)
    return 2 * len(first_words & second_words) / max(len(first_words) + len(second_words), 1)
