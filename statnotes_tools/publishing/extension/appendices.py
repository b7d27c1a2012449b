"""Insert the index of theorems, the bibliography and the package reference into their pages."""

from pathlib import Path

from sphinx.application import Sphinx

from statnotes_tools.workspace.appendices import expand_placeholders
from statnotes_tools.workspace.pages import read_pages


def insert_generated_text(app: Sphinx, docname: str, source: list[str]) -> None:
    if "<!-- generated: " in source[0]:
        source[0] = expand_placeholders(source[0], read_pages(Path(app.srcdir)))


def register_handlers(app: Sphinx) -> None:
    app.connect("source-read", insert_generated_text)
