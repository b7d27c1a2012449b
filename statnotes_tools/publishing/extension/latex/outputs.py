"""Code cells in the PDF: convert figures, explorers and tables from HTML, and omit collapsed code."""

import base64
import hashlib
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx.application import Sphinx

from .markup import escape_text, format_command, make_command_node, make_raw_node
from .tables import wrap_cells

# As fractions of the line width. Several panels are set two to a row.
SINGLE_PANEL_WIDTH = 0.62
PAIRED_PANEL_WIDTH = 0.49


def convert_code_cells(app: Sphinx, doctree: nodes.document) -> None:
    if app.builder.format != "latex":
        return
    for bundle in _find_notebook_elements(doctree, "mime_bundle"):
        _convert_mime_bundle(app, bundle)
    for cell in _find_notebook_elements(doctree, "cell_code"):
        if "input" in cell.get("hide_mode", ""):
            for source in _find_notebook_elements(cell, "cell_code_source"):
                cell.remove(source)
        for block in list(cell.findall(nodes.literal_block)):
            if "output" in block["classes"]:
                block.parent.replace(block, nodes.container("", block.deepcopy(), classes=["snoutput"]))
        if any(name.startswith("tag_check-") for name in cell["classes"]):
            cell.insert(0, make_command_node("sncheck"))
        cell["classes"] = []


def _find_notebook_elements(root: nodes.Element, kind: str) -> list[nodes.container]:
    return [node for node in root.findall(nodes.container) if node.get("nb_element") == kind]


def _convert_mime_bundle(app: Sphinx, bundle: nodes.container) -> None:
    """Convert the HTML of statnotes. From any other bundle, Sphinx takes the image or the plain text."""
    converters = {
        ".sn-explorer": _convert_explorer,
        ".sn-figure": _convert_figure,
        ".sn-table": _convert_table,
    }
    for representation in bundle.children:
        if representation["mime_type"] != "text/html":
            continue
        document = BeautifulSoup(representation.astext(), "html.parser")
        latex = ""
        for selector, convert_element in converters.items():
            if element := document.select_one(selector):
                latex += convert_element(app, element)
        if latex:
            bundle.parent.replace(bundle, make_raw_node(latex))


def _extract_text(element: Tag | None) -> str:
    return escape_text(element.get_text()) if element else ""


def _write_panels(app: Sphinx, element: Tag) -> str:
    """Save each panel as an SVG file, for `typeset_pdf` to convert. Returns the LaTeX that includes them."""
    output_directory = Path(app.outdir)
    output_directory.mkdir(parents=True, exist_ok=True)
    stems = []
    for image in element.select(".sn-panels img"):
        svg = base64.b64decode(str(image["src"]).partition(",")[2])
        stem = f"panel-{hashlib.sha256(svg).hexdigest()[:16]}"
        (output_directory / f"{stem}.svg").write_bytes(svg)
        stems.append(stem)
    width = SINGLE_PANEL_WIDTH if len(stems) == 1 else PAIRED_PANEL_WIDTH
    return "".join(format_command("snpanel", width, stem) for stem in stems)


def _convert_figure(app: Sphinx, element: Tag) -> str:
    return format_command("snfigure", _write_panels(app, element))


def _convert_explorer(app: Sphinx, element: Tag) -> str:
    """The initial frame, captioned with the values of its controls and its summary."""
    control_values = [
        f"{_extract_text(label.span)} = {_extract_text(label.select_one('.sn-value, option[selected]'))}"
        for label in element.select(".sn-controls label")
    ]
    summary = [
        rf"{_extract_text(item.dt)}: \textbf{{{_extract_text(item.dd)}}}"
        for item in element.select("dl > div")
    ]
    notes = map(_extract_text, element.select(".sn-readout > p"))
    caption = r"\par ".join([f"Setting: {'; '.join(control_values)}.", r" \snbullet ".join(summary), *notes])
    label = f"{app.env.docname}:{element['id']}"
    title = _extract_text(element.strong)
    return format_command("snexplorer", label, title, _write_panels(app, element), caption)


def _convert_table(app: Sphinx, element: Tag) -> str:
    rows = [[cell.get_text() for cell in row.select("th, td")] for row in element.select("tr")]
    alignments = "l" + "r" * (len(rows[0]) - 1)

    def format_row(row: list[list[str]], vertical_alignment: str) -> str:
        cells = [
            format_command("snmultiline", vertical_alignment, alignment, r"\\".join(map(escape_text, lines)))
            for alignment, lines in zip(alignments, row, strict=True)
        ]
        return " & ".join(cells) + "\\\\\n"

    header, *body = wrap_cells(rows)
    content = format_row(header, "b") + r"\midrule " + "".join(format_row(row, "t") for row in body)
    notes = r"\par ".join(map(_extract_text, element.select("table ~ p")))
    return format_command("sntable", _extract_text(element.strong), alignments, content, notes)
