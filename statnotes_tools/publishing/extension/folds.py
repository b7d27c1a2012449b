"""Collapsible content, or folds: proofs, hints, solutions, and the code of figures and checks."""

import re
from html import escape
from itertools import groupby

import nbformat
from docutils import nodes
from docutils.parsers.rst import directives
from myst_nb.sphinx_ import HideCodeCellNode, depart_HideCellInput
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.writers.html5 import HTML5Translator

from statnotes_tools.workspace.notebooks import is_solution

SOLUTION_START = "start of a solution"
SOLUTION_END = "end of a solution"
_SOLUTION_DIRECTIVE = re.compile(
    r"\A(?P<fence>:{3,})\{solution\}.*\n(?::\w+:.*\n)*(?P<body>[\s\S]*?)^(?P=fence)\s*$", re.MULTILINE
)
_PLOTTING_CALL = re.compile(r"\bsn\.(Explorer|figure)\(")


class Fold(nodes.General, nodes.Element):
    """A collapsible block, with the attributes `kind` (proof, hint or solution), `title` and `open`."""


def visit_fold(translator: HTML5Translator, node: Fold) -> None:
    open_attribute = " open" if node.get("open") else ""
    translator.body.append(
        f'<details class="sn-fold sn-{node["kind"]}"{open_attribute}>'
        f'<summary>{escape(node["title"])}</summary><div class="sn-body">'
    )


def depart_fold(translator: HTML5Translator, node: Fold) -> None:
    translator.body.append("</div></details>")


def visit_hidden_code(translator: HTML5Translator, node: HideCodeCellNode) -> None:
    """MyST-NB's markup without its aria-label, which differs from the visible text (WCAG 2.5.3)."""
    translator.body.append(
        f'<details class="admonition hide {" ".join(node["classes"])}">\n'
        "<summary>\n"
        f'<p class="collapsed admonition-title">{escape(node["prompt_show"])}</p>\n'
        f'<p class="expanded admonition-title">{escape(node["prompt_hide"])}</p>\n'
        "</summary>\n"
    )


class ProofDirective(SphinxDirective):
    """A collapsible proof. With the class `dropdown`, it starts collapsed."""

    has_content = True
    optional_arguments = 1
    final_argument_whitespace = True
    option_spec = {"class": directives.class_option, "nonumber": directives.flag}

    def run(self) -> list[nodes.Node]:
        node = Fold(
            kind="proof",
            title=f"Proof ({self.arguments[0]})" if self.arguments else "Proof",
            open="dropdown" not in self.options.get("class", []),
        )
        self.state.nested_parse(self.content, self.content_offset, node)
        return [node]


def should_hide_input(cell: NotebookNode) -> bool:
    """Whether `cell` is a check or draws a figure, and has no tag that already decides its visibility."""
    tags = cell.metadata.get("tags", [])
    if cell.cell_type != "code" or any(tag.startswith(("solution", "show-input", "hide-")) for tag in tags):
        return False
    is_check = any(tag.startswith("check-") for tag in tags)
    return is_check or bool(_PLOTTING_CALL.search(cell.source))


def annotate_cells(app: Sphinx, docname: str, source: list[str]) -> None:
    """Tag the code cells to collapse, and delimit each sequence of solution cells with comments."""
    if not str(app.env.doc2path(docname)).endswith(".ipynb"):
        return
    notebook = nbformat.reads(source[0], as_version=4)
    for cell in notebook.cells:
        cell.metadata.pop("jupyter", None)
        if is_solution(cell) and cell.cell_type == "markdown":
            cell.source = _SOLUTION_DIRECTIVE.sub(r"\g<body>", cell.source)
        if should_hide_input(cell):
            cell.metadata.setdefault("tags", []).append("hide-input")
    cells = []
    for is_solution_group, group in groupby(notebook.cells, is_solution):
        if is_solution_group:
            cells += [make_comment_cell(SOLUTION_START), *group, make_comment_cell(SOLUTION_END)]
        else:
            cells += group
    notebook.cells = cells
    source[0] = nbformat.writes(notebook)


def make_comment_cell(text: str) -> NotebookNode:
    return nbformat.v4.new_markdown_cell(f"% {text}")


def is_comment(node: nodes.Node, text: str) -> bool:
    return isinstance(node, nodes.comment) and node.astext().strip() == text


def fold_solutions(app: Sphinx, doctree: nodes.document) -> None:
    for start in list(doctree.findall(lambda node: is_comment(node, SOLUTION_START))):
        solution = Fold(kind="solution", title="Solution")
        parent = start.parent
        for node in parent[parent.index(start) + 1 :]:
            parent.remove(node)
            if is_comment(node, SOLUTION_END):
                break
            solution.append(node)
        start.replace_self(solution)


def fold_hints(app: Sphinx, doctree: nodes.document) -> None:
    for node in list(doctree.findall(nodes.admonition)):
        if "hint" in node["classes"] and "dropdown" in node["classes"]:
            title, *body = node.children
            node.parent.replace(node, Fold("", *body, kind="hint", title=title.astext()))


def register_handlers(app: Sphinx) -> None:
    app.add_node(Fold, html=(visit_fold, depart_fold))
    app.add_node(HideCodeCellNode, override=True, html=(visit_hidden_code, depart_HideCellInput))
    app.add_directive_to_domain("prf", "proof", ProofDirective, override=True)
    app.connect("source-read", annotate_cells)
    app.connect("doctree-read", fold_solutions)
    app.connect("doctree-read", fold_hints)
