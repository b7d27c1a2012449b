"""Fit tables to the width of the page. All widths are estimates, in characters."""

import re
import textwrap

import numpy as np
from docutils import nodes

LINE_WIDTH = 90
COLUMN_GAP = 2.5
CELL_PADDING = 2
MIN_HEADER_WIDTH = 8
MIN_BODY_WIDTH = 22  # Any narrower, and a line could break inside an interval.
CODE_WIDTH_RATIO = 1.2  # Of a monospaced character to a character of text.


def wrap_cells(rows: list[list[str]]) -> list[list[list[str]]]:
    """Wrap each cell of a computed table into lines, at the largest width at which the table fits."""
    header, *body = rows
    for width in range(LINE_WIDTH, MIN_HEADER_WIDTH - 1, -2):
        wrapped_rows = [
            _wrap_row(header, width),
            *(_wrap_row(row, max(width, MIN_BODY_WIDTH)) for row in body),
        ]
        column_widths = [
            max((len(line) for cell in column for line in cell), default=0)
            for column in zip(*wrapped_rows, strict=True)
        ]
        if sum(column_widths) + COLUMN_GAP * len(column_widths) <= LINE_WIDTH:
            break
    return wrapped_rows


def _wrap_row(row: list[str], width: int) -> list[list[str]]:
    return [textwrap.wrap(cell, width, break_long_words=False) for cell in row]


def compute_column_spec(table: nodes.Element) -> str | None:
    """The LaTeX column specification of a Markdown table, or None if it fits without wrapping.

    As in a browser, each column gets the width of its longest word, and a share of the remaining space in
    proportion to what it would need to avoid wrapping.
    """
    rows = [[_make_placeholder_text(cell) for cell in row] for row in table.findall(nodes.row)]
    columns = list(zip(*rows, strict=True))
    longest_words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    min_widths = CELL_PADDING + np.array(longest_words)
    max_widths = CELL_PADDING + np.array([max(map(len, column)) for column in columns])
    available_width = LINE_WIDTH - COLUMN_GAP * len(columns)
    if max_widths.sum() <= available_width:
        return None
    spare_width = max(available_width - min_widths.sum(), 0)
    shortfalls = max_widths - min_widths
    widths = min_widths + spare_width * shortfalls / max(shortfalls.sum(), 1) + COLUMN_GAP
    fractions = widths / widths.sum()
    return "".join(rf">{{\raggedright\arraybackslash}}\Y{{{fraction:.3f}}}" for fraction in fractions)


def _make_placeholder_text(node: nodes.Node) -> str:
    """Plain text about as wide as `node` when typeset, with a space wherever a line can break."""
    if isinstance(node, nodes.Text):
        return node.astext()
    if isinstance(node, nodes.math):
        without_commands = re.sub(r"\\[a-zA-Z]+", "xx", node.astext())
        symbols = re.sub(r"[{}_^ ]", "", without_commands)
        return re.sub(r"[=<>+]", r"x\g<0>x ", symbols)
    if isinstance(node, nodes.literal):
        return " ".join("x" * round(CODE_WIDTH_RATIO * len(word)) for word in node.astext().split())
    return "".join(map(_make_placeholder_text, node.children))
