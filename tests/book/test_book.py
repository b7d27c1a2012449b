"""The book's conventions, checked on its source without executing it."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

from statnotes_tools.workspace import appendices
from statnotes_tools.workspace.myst import BLOCK_SYNTAX, get_option
from statnotes_tools.workspace.pages import has_tag, read_pages

ROOT = Path(__file__).parents[2]
PAGES = {page.filename: page for page in read_pages(ROOT)}
CHAPTERS = [filename for filename, page in PAGES.items() if page.chapter]
NOTEBOOKS = [filename for filename in PAGES if filename.endswith(".ipynb")]
DIFFICULTY = re.compile(r"\s*\*Difficulty: (easy|medium|hard|qualifying exam)\.\*")


def get_cells(filename, kind):
    return [cell for cell in PAGES[filename].cells if cell["cell_type"] == kind]


def find_directives(cell, kind):
    matches = BLOCK_SYNTAX.finditer(cell["source"]) if cell["cell_type"] == "markdown" else []
    return [match for match in matches if match["directive"] == kind]


def find_exercises(filename):
    """Each exercise's block, with the cells from it to the next exercise."""
    exercises = []
    for cell in PAGES[filename].cells:
        exercises += [(block, []) for block in find_directives(cell, "exercise")]
        if exercises:
            exercises[-1][1].append(cell)
    return exercises


def extract_prose(filename):
    """The Markdown of a page, without its formulas and fenced code."""
    text = "\n\n".join(cell["source"] for cell in get_cells(filename, "markdown"))
    return re.sub(r"^```\w*\n.*?^```$|\\\$|\$\$.*?\$\$|\$[^$]+\$", "", text, flags=re.M | re.S)


def test_every_chapter_is_in_the_contents_and_on_the_front_page():
    assert sorted(path.name for path in ROOT.glob("book/ch*.ipynb")) == CHAPTERS
    listed_chapters = re.findall(r"^\| \[(\d+)\. .*?\]\((.*?)\)", extract_prose("index.md"), re.M)
    assert listed_chapters == [(PAGES[filename].chapter, filename) for filename in CHAPTERS]


@pytest.mark.parametrize("filename", NOTEBOOKS)
def test_every_exercise_has_a_difficulty_and_a_solution(filename):
    for block, following_cells in find_exercises(filename):
        label = get_option(block, "label")
        assert DIFFICULTY.match(block["body"]), label
        solutions = [
            (cell, solution) for cell in following_cells for solution in find_directives(cell, "solution")
        ]
        assert [solution["title"].strip() for _, solution in solutions] == [label]
        cell, solution = solutions[0]
        assert solution["body"].strip(), label
        assert has_tag(cell, "solution"), f"--no-solutions would keep the solution of {label}"


@pytest.mark.parametrize("filename", CHAPTERS)
def test_every_chapter_has_two_exam_problems_with_hints(filename):
    problems = [
        pair for pair in find_exercises(filename) if "*Difficulty: qualifying exam.*" in pair[0]["body"]
    ]
    assert len(problems) >= 2
    for block, following_cells in problems:
        order = [tag for cell in following_cells for tag in ("hint", "solution") if has_tag(cell, tag)]
        assert order[:2] == ["hint", "solution"], get_option(block, "label")
        (hint,) = find_directives(
            next(cell for cell in following_cells if has_tag(cell, "hint")), "admonition"
        )
        assert get_option(hint, "class") == "dropdown hint"


@pytest.mark.parametrize("filename", NOTEBOOKS)
def test_every_theorem_has_a_check_that_asserts(filename):
    checks = {}
    for cell in get_cells(filename, "code"):
        for tag in cell["metadata"].get("tags", []):
            if tag.startswith("check-"):
                checks.setdefault(tag.removeprefix("check-"), []).append(cell["source"])
    targets = PAGES[filename].targets
    assert {label for label, target in targets.items() if target.kind == "Theorem"} <= set(checks)
    assert set(checks) <= set(targets)
    for label, sources in checks.items():
        nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
        # sn.check_theory asserts each claim that it is given.
        assert any(isinstance(n, ast.Assert) or getattr(n, "attr", "") == "check_theory" for n in nodes), (
            label
        )


def test_labels_are_unique():
    text = "\n".join(cell["source"] for filename in PAGES for cell in get_cells(filename, "markdown"))
    labels = Counter(re.findall(r"^(?::label: *|\$\$ *\()([\w-]+)", text, re.M))
    assert [label for label, count in labels.items() if count > 1] == []


@pytest.mark.parametrize("filename", PAGES)
def test_every_link_resolves(filename):
    for url in re.findall(r"\]\((?!https?:)([^)\s]+)\)", extract_prose(filename)):
        name, _, label = url.partition("#")
        assert (name or filename) in PAGES, url
        # The reference's headings are made when the site is built.
        assert not label or name == "reference.md" or label in PAGES[name or filename].targets, url
    labels = {label for page in PAGES.values() for label in page.targets}
    assert (
        set(re.findall(r"\{(?:prf:ref|ref|eq)\}`(?:[^`<]*<)?([^`>]+)>?`", extract_prose(filename))) <= labels
    )


def test_every_formula_is_shown_in_the_chapter_that_it_names():
    module = ast.parse((ROOT / "statnotes/formulas.py").read_text())
    missing = []
    for function in (node for node in module.body if isinstance(node, ast.FunctionDef)):
        chapter = int(re.search(r"See\s+chapter\s+(\d+)", ast.get_docstring(function))[1])
        code = "\n".join(cell["source"] for cell in get_cells(f"ch{chapter:02}.ipynb", "code"))
        if not re.search(rf"sn\.source\([^)]*\bformulas\.{function.name}\b", code):
            missing.append((function.name, chapter))
    assert missing == []


def test_see_chapter_names_only_blocks_that_exist():
    assert [
        label for label in appendices.NAMES_BY_LABEL if label not in PAGES[f"ch{label[1:3]}.ipynb"].targets
    ] == []


def test_bibliography_has_no_duplicates():
    entries = appendices.render_bibliography([PAGES[filename] for filename in NOTEBOOKS]).splitlines()
    # Coarser than the generator's own key: the first surname, the year and the title's first word.
    key = re.compile(r"- ([^,(]+).*?\((\d{4})\w?\)\W+(\w+)")
    works = Counter(key.match(entry.lower()).groups() for entry in entries)
    assert [work for work, count in works.items() if count > 1] == []
