"""Number chapters by their file names, and resolve references to their labels and explorers."""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

logger = logging.getLogger(__name__)

_EXPLORER_ATTRIBUTES = re.compile(
    r'id="(?P<anchor>explorer-[^"]+)" role="group" aria-label="Explorer: (?P<name>[^"]*)"'
)
_EMBED_COMMENT = re.compile(
    r"<!-- explorer: (?P<stem>\w+)\.ipynb#(?P<anchor>\S+)\s(?P<caption>.*)-->", re.DOTALL
)


class ExplorerOutput(NamedTuple):
    node: nodes.raw
    anchor: str
    name: str


def find_explorers(doctree: nodes.document) -> Iterator[ExplorerOutput]:
    for node in doctree.findall(nodes.raw):
        if match := _EXPLORER_ATTRIBUTES.search(node.astext()):
            yield ExplorerOutput(node, match["anchor"], unescape(match["name"]))


def renumber_chapters(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Give ch07 the number 7, whichever part it is in and whichever chapters are omitted."""
    for docname, section_numbers in env.toc_secnumbers.items():
        match = re.search(r"ch(\d+)$", docname)
        if not match:
            continue
        chapter_number = int(match[1])
        for anchor, number in section_numbers.items():
            if number:
                section_numbers[anchor] = (chapter_number, *number[1:])
        for block_numbers in env.toc_fignumbers.get(docname, {}).values():
            for index, label in enumerate(block_numbers, start=1):
                block_numbers[label] = (chapter_number, index)
        for node in [env.titles[docname], *env.tocs[docname].findall(nodes.reference)]:
            if node.get("secnumber"):
                node["secnumber"] = [chapter_number, *node["secnumber"][1:]]
    return []  # The event expects the names of further documents to write.


def register_anchors(app: Sphinx, doctree: nodes.document) -> None:
    """Make `[text](ch05.ipynb#c05-cramer-rao)` resolve for a block or an explorer, as for a heading."""
    slugs = app.env.metadata[app.env.docname].setdefault("myst_slugs", {})
    for node in doctree.findall(nodes.Element):
        for label in node["ids"]:
            slugs.setdefault(label, (node.line, label, label))
    for explorer in find_explorers(doctree):
        slugs.setdefault(explorer.anchor, (explorer.node.line, explorer.anchor, explorer.name))


def remove_duplicate_ids(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """sphinx-proof and sphinx-exercise give the body of every block the same id."""
    for node in doctree.findall(nodes.section):
        if isinstance(node.parent, nodes.Admonition):
            node["ids"] = []


def embed_explorers(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Replace `<!-- explorer: ch01.ipynb#explorer-name A caption. -->` by a copy of that explorer."""
    if app.builder.format != "html":
        return
    for comment in list(doctree.findall(nodes.raw)):
        match = _EMBED_COMMENT.match(comment.astext())
        if not match or f"book/{match['stem']}" not in app.env.all_docs:
            continue
        explorers = find_explorers(app.env.get_doctree(f"book/{match['stem']}"))
        copies = [explorer.node.deepcopy() for explorer in explorers if explorer.anchor == match["anchor"]]
        if not copies:
            logger.warning(f"{match['stem']} has no {match['anchor']}", location=comment)
        caption = nodes.paragraph("", match["caption"], classes=["sn-caption"])
        comment.replace_self(nodes.container("", *copies, caption, classes=["cell_output"]))


def register_handlers(app: Sphinx) -> None:
    app.connect("doctree-read", register_anchors, priority=900)
    app.connect("env-get-updated", renumber_chapters, priority=900)
    app.connect("doctree-resolved", remove_duplicate_ids, priority=900)
    app.connect("doctree-resolved", embed_explorers)
