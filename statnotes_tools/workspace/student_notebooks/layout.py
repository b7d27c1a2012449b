"""The cells of a page's notebook, and of the notebook of each of its solutions."""

import posixpath
import re
from collections.abc import Sequence
from itertools import groupby

from statnotes_tools.workspace.myst import BLOCK_SYNTAX, get_option
from statnotes_tools.workspace.pages import MAX_CELL_ID_LENGTH, Cell, Page, has_tag, make_markdown_cell

from .dependencies import DependencyGraph
from .markdown import MarkdownConverter, format_details, get_notebook_path
from .outputs import make_outputs_static
from .solutions import Solution, list_solutions

RUN_NOTE = (
    "To draw the figures and work their controls, run all the cells (in JupyterLab, *Run ▸ Run All Cells*)."
)
STANDALONE_NOTE = (
    "The code needs the `statnotes` package, which the book's front page tells you how to install. "
    "Links to other chapters work once you have their notebooks in the same directory."
)
HEADER_CELL_ID = "edition-head"
FOOTER_CELL_ID = "edition-foot"
CONTENTS_CELL_ID = "edition-contents"
CHECK_LABEL = "✓ **Checked by computation**"
SETUP_HEADER = "%%capture\n# The code of the chapter that this solution needs. Its output is discarded."


def build_page_cells(pages: Sequence[Page], page: Page, *, standalone: bool) -> list[Cell]:
    """The cells of `page`, in which no solution can run.

    Each solution is a link to its own notebook, or collapsed text in a `standalone` notebook.
    """
    converter = MarkdownConverter(pages, page, get_notebook_path(page), separate_solutions=not standalone)
    solutions = {solution.cells[0]["id"]: solution for solution in list_solutions(page)}
    cells = []
    for cell in page.cells:
        if cell["id"] in solutions:
            cells.append(make_markdown_cell(_format_solution(solutions[cell["id"]], converter), cell["id"]))
        elif not has_tag(cell, "solution"):
            if _is_check(cell):
                cells.append(make_markdown_cell(CHECK_LABEL, _make_cell_id("label", cell)))
            cells.append(_convert_cell(cell, converter))
            if _match_exercise(cell):
                cells.append(_make_empty_code_cell(_make_cell_id("answer", cell)))
    notes = [RUN_NOTE] if any(map(_is_code, page.cells)) else []
    if standalone:
        notes.append(STANDALONE_NOTE)
    else:
        navigation = _format_navigation(pages, page)
        notes.insert(0, navigation)
        cells.append(make_markdown_cell(f"---\n\n{navigation}", FOOTER_CELL_ID))
        if page is pages[0]:
            cells.insert(1, make_markdown_cell(_format_contents(pages), CONTENTS_CELL_ID))
    return [make_markdown_cell("\n\n".join(notes), HEADER_CELL_ID), *cells]


def build_solution_cells(
    pages: Sequence[Page], page: Page, solution: Solution, *, has_setup: bool
) -> list[Cell]:
    """One exercise with its solution. With `has_setup`, the first code cell runs the setup script."""
    converter = MarkdownConverter(pages, page, solution.notebook_path, separate_solutions=True)
    cells = [_convert_cell(cell, converter) for cell in solution.cells]
    if has_setup:
        index = next(index for index, cell in enumerate(cells) if _is_code(cell))
        script_path = posixpath.relpath(
            f"/{solution.setup_path}", posixpath.dirname(f"/{solution.notebook_path}")
        )
        setup = f"# Run the code of the chapter that this needs.\n%run {script_path}"
        cells[index] = {**cells[index], "source": f"{setup}\n\n{cells[index]['source']}"}
    return [make_markdown_cell(_format_solution_heading(solution, converter), HEADER_CELL_ID), *cells]


def build_setup_scripts(page: Page) -> dict[str, str]:
    """The earlier code that each solution of `page` needs, by its label, if it needs any."""
    code_cells = list(filter(_is_code, page.cells))
    graph = DependencyGraph([cell["source"] for cell in code_cells])
    indices_by_id = {cell["id"]: index for index, cell in enumerate(code_cells)}
    scripts = {}
    for solution in list_solutions(page):
        cell_indices = [indices_by_id[cell["id"]] for cell in solution.cells if _is_code(cell)]
        if cell_indices and (statements := graph.select_prerequisites(cell_indices)):
            scripts[solution.label] = "\n".join([SETUP_HEADER, *statements, ""])
    return scripts


def _format_solution(solution: Solution, converter: MarkdownConverter) -> str:
    """What stands for `solution` in its page's notebook."""
    if converter.separate_solutions:
        return f"[Solution]({solution.notebook_path})"
    blocks = [_format_as_markdown(_convert_cell(cell, converter)) for cell in solution.cells]
    return format_details("Solution", "\n\n".join(blocks))


def _format_solution_heading(solution: Solution, converter: MarkdownConverter) -> str:
    """A heading, followed by the exercise and a link to it."""
    page = converter.page
    for match in filter(None, map(_match_exercise, page.cells)):
        if get_option(match, "label") == solution.label:
            # JupyterLab searches all open notebooks for an anchor, so only the chapter may have it.
            exercise = re.sub("<a id=.*?</a>", "", converter.convert_text(match[0]))
            link = f"[Back to the exercise]({converter.build_url(page, solution.label)})"
            return f"# Solution to {page.targets[solution.label].name}\n\n{exercise}\n\n{link}"
    return f"# Solution\n\n[Back to the chapter]({converter.build_url(page)})"


def _match_exercise(cell: Cell) -> re.Match | None:
    match = BLOCK_SYNTAX.match(cell["source"]) if cell["cell_type"] == "markdown" else None
    return match if match and match["directive"] == "exercise" else None


def _is_code(cell: Cell) -> bool:
    return cell["cell_type"] == "code"


def _is_check(cell: Cell) -> bool:
    return _is_code(cell) and any(tag.startswith("check-") for tag in cell["metadata"].get("tags", []))


def _make_cell_id(prefix: str, cell: Cell) -> str:
    return f"{prefix}-{cell['id']}"[:MAX_CELL_ID_LENGTH]


def _convert_cell(cell: Cell, converter: MarkdownConverter) -> Cell:
    if has_tag(cell, "solution"):
        cell = {**cell, "metadata": {}}  # In the source, the metadata collapse these cells.
    if cell["cell_type"] == "markdown":
        return {**cell, "source": converter.convert_text(cell["source"]).strip("\n")}
    if "outputs" in cell:
        return {**cell, "outputs": make_outputs_static(cell["outputs"])}
    return cell


def _format_as_markdown(cell: Cell) -> str:
    return f"```python\n{cell['source']}\n```" if _is_code(cell) else cell["source"]


def _make_empty_code_cell(cell_id: str) -> Cell:
    return {
        "cell_type": "code",
        "id": cell_id,
        "metadata": {},
        "source": "",
        "execution_count": None,
        "outputs": [],
    }


def _format_navigation(pages: Sequence[Page], page: Page) -> str:
    index = pages.index(page)
    links = [f"[Contents]({get_notebook_path(pages[0])}#cell-id={CONTENTS_CELL_ID})"]
    if index > 1:  # The link to the contents already leads to the first page.
        previous_page = pages[index - 1]
        links.insert(0, f"[← {previous_page.title}]({get_notebook_path(previous_page)})")
    if index + 1 < len(pages):
        next_page = pages[index + 1]
        links.append(f"[{next_page.title} →]({get_notebook_path(next_page)})")
    return " · ".join(links)


def _format_contents(pages: Sequence[Page]) -> str:
    blocks = ["## Contents"]
    for caption, part_pages in groupby(pages[1:], lambda page: page.part_caption):
        if caption:
            blocks.append(f"**{caption}**")
        blocks.append("\n".join(f"- [{page.title}]({get_notebook_path(page)})" for page in part_pages))
    return "\n\n".join(blocks)
