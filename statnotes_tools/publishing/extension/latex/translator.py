"""LaTeX for formulas, tables and inline code that fits the width of the page."""

import re
from typing import Any

from docutils import nodes
from sphinx.writers.latex import LaTeXTranslator

from ..numbering import format_block_number
from .markup import escape_text, format_command
from .tables import compute_column_spec

# A long name may break after an underscore, a dot, a parenthesis or a slash.
_CODE_BREAKPOINT = re.compile(r"(\\_|[.(/])(?=[a-z]{3})")


class BookTranslator(LaTeXTranslator):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        # Jupyter Book passes the title unescaped.
        self.elements["title"] = escape_text(self.elements["title"])

    def visit_math(self, node: nodes.Element) -> None:
        self.body.append(rf"\protect\({convert_mathjax(node.astext())}\protect\)")
        raise nodes.SkipNode

    def visit_math_block(self, node: nodes.Element) -> None:
        """Give a displayed equation its number on the site, and scale it down if it is too wide."""
        if node.get("nowrap") or r"\tag" in node.astext():
            super().visit_math_block(node)
            return
        tag = ""
        if node.get("label"):
            number = format_block_number(self.builder.env, node["docname"], node["ids"][0])
            tag = format_command("tag", number)
            tag += format_command("label", f"equation:{node['docname']}:{node['label']}")
        self.body.append(format_command("sndisplay", tag, convert_mathjax(node.astext()) + "\n") + "\n")
        raise nodes.SkipNode

    def visit_table(self, node: nodes.Element) -> None:
        self.next_table_colspec = compute_column_spec(node)
        # A longtable can span pages, but cannot be inside a box.
        if self.next_table_colspec and isinstance(node.parent, nodes.section):
            node["classes"].append("longtable")
        super().visit_table(node)

    def visit_literal(self, node: nodes.Element) -> None:
        super().visit_literal(node)
        if not (self.in_title or self.table):
            self.body.append(_CODE_BREAKPOINT.sub(r"\1\\allowbreak{}", self.encode(node.astext())))
            raise nodes.SkipChildren


def convert_mathjax(formula: str) -> str:
    """Remove what MathJax accepts and LaTeX does not: blank lines, and a blackboard bold 1."""
    return re.sub(r"\n\s*\n", "\n", formula.strip()).replace(r"\mathbb{1}", r"\mathbf{1}")
