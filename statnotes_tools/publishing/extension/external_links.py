"""Links to the book's PDF and repository, if the settings `sn_pdf` and `sn_repository` name them."""

from typing import Any, NamedTuple

from docutils import nodes
from sphinx.application import Sphinx

PLACEHOLDER = "<!-- links to the PDF and the repository -->"


class Link(NamedTuple):
    url: str
    text: str
    icon: str


def list_links(app: Sphinx, docname: str) -> list[Link]:
    links = []
    if app.config.sn_pdf:
        site_root = "../" * docname.count("/")
        links.append(Link(site_root + app.config.sn_pdf, "The whole book as a PDF", "fas fa-book"))
    if app.config.sn_repository:
        links.append(Link(app.config.sn_repository, "The source repository", "fas fa-code-branch"))
    return links


def add_header_buttons(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    if "header_buttons" not in context:
        return
    context["header_buttons"][:0] = [
        {
            "type": "link",
            "url": link.url,
            "tooltip": link.text,
            "icon": link.icon,
            "classes": "pst-navbar-icon",
        }
        for link in list_links(app, pagename)
    ]


def replace_placeholder(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    if app.builder.format != "html":
        return
    for node in list(doctree.findall(nodes.raw)):
        if node.astext().strip() != PLACEHOLDER:
            continue
        references = [nodes.reference("", link.text, refuri=link.url) for link in list_links(app, docname)]
        if references:
            node.replace_self(nodes.paragraph("", "", *references, classes=["sn-links"]))
        else:
            node.parent.remove(node)


def register_handlers(app: Sphinx) -> None:
    app.add_config_value("sn_pdf", default="", rebuild="html")
    app.add_config_value("sn_repository", default="", rebuild="html")
    app.connect("html-page-context", add_header_buttons, priority=900)
    app.connect("doctree-resolved", replace_placeholder)
