"""The index that search.js reads, with one entry for each block, explorer and section.

Sphinx's own search indexes whole pages, and fetches its excerpts, which a page with a file: URL cannot do.
"""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from .chapters import find_explorers
from .folds import Fold
from .numbering import format_block_number, format_page_title, get_chapter_number

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
SYNONYMS_PATH = Path(__file__).with_name("search_synonyms.toml")
# Among equally good matches, the entry with the higher weight comes first.
WEIGHTS = frozendict(
    theorem=6,
    definition=5,
    lemma=5,
    proposition=5,
    corollary=5,
    algorithm=4,
    section=3,
    example=2,
    explorer=2,
    remark=2,
)
DEFAULT_WEIGHT = 1
APPENDIX_PENALTY = 2.5  # An appendix repeats the names of results that the chapters state.


class Entry(NamedTuple):
    anchor: str
    kind: str
    number: str  # Such as "Theorem 5.1".
    title: str
    text: str


def get_entry_kind(node: nodes.Node) -> str | None:
    """The kind of entry that `node` is, such as "section" or "theorem", or None if it is not indexed."""
    if isinstance(node, nodes.section):
        return None if isinstance(node.parent, nodes.Admonition) else "section"
    if isinstance(node, nodes.Admonition) and node.get("label"):
        return node.get("realtype", "exercise")
    return None


def extract_text(node: nodes.Node) -> str:
    """The prose and formulas under `node`, without nested entries, code cells, hints or solutions."""
    if isinstance(node, nodes.Text):
        return node.astext()
    if isinstance(node, nodes.math_block):
        return rf" \({node.astext()}\) "
    if isinstance(node, nodes.math):
        return rf"\({node.astext()}\)"
    is_answer = isinstance(node, Fold) and node["kind"] != "proof"
    is_code = node.get("nb_element") or isinstance(node, nodes.literal_block | nodes.raw)
    if is_answer or is_code or isinstance(node, nodes.Invisible):
        return ""
    children = [
        child for child in node.children if not (get_entry_kind(child) or isinstance(child, nodes.title))
    ]
    text = "".join(map(extract_text, children))
    return text if isinstance(node, nodes.Inline) else f"{text} "


def list_entries(env: BuildEnvironment, docname: str, doctree: nodes.document) -> Iterator[Entry]:
    for node in doctree.findall(nodes.Element):
        kind = get_entry_kind(node)
        if kind is None:
            continue
        anchor = node["ids"][0]
        title = extract_text(node[0]).strip()
        number = ""
        if kind != "section":
            number = f"{kind.title()} {format_block_number(env, docname, anchor)}"
            title = title.removeprefix("(").removesuffix(")")
        yield Entry(anchor, kind, number, title, extract_text(node))
    if docname != env.config.root_doc:  # The front page's explorer is a copy of a chapter's.
        for explorer in find_explorers(doctree):
            yield Entry(explorer.anchor, "explorer", number="Explorer", title=explorer.name, text="")


class SearchIndex:
    """Collects the entries of each page that an HTML build writes."""

    def __init__(self) -> None:
        self.entries_by_docname: dict[str, list[dict[str, Any]]] = {}

    def index_page(self, app: Sphinx, doctree: nodes.document, docname: str) -> None:
        if app.builder.name != "html":
            return
        penalty = APPENDIX_PENALTY if get_chapter_number(app.env, docname) is None else 0
        self.entries_by_docname[docname] = [
            {
                "url": f"{app.builder.get_target_uri(docname)}#{entry.anchor}",
                "page": format_page_title(app.env, docname),
                "number": entry.number,
                "title": entry.title,
                "text": " ".join(entry.text.split()),
                "weight": WEIGHTS.get(entry.kind, DEFAULT_WEIGHT) - penalty,
            }
            for entry in list_entries(app.env, docname, doctree)
        ]

    def write_script(self, app: Sphinx, exception: Exception | None) -> None:
        """Write the index as a script, because a page with a file: URL cannot fetch JSON."""
        if exception or app.builder.name != "html":
            return
        index = {
            "entries": [entry for _, entries in sorted(self.entries_by_docname.items()) for entry in entries],
            "synonyms": tomllib.loads(SYNONYMS_PATH.read_text()),
        }
        script = f"const SEARCH_INDEX = {json.dumps(index, ensure_ascii=False)};"
        Path(app.outdir, "searchindex.js").write_text(script)


def add_template_path(app: Sphinx, config: Config) -> None:
    config.templates_path = [*config.templates_path, str(TEMPLATE_DIRECTORY)]


def disable_builtin_search(app: Sphinx) -> None:
    if app.builder.name == "html":
        app.builder.search = False  # type: ignore[attr-defined]


def mark_all_pages_outdated(
    app: Sphinx, env: BuildEnvironment, added: set[str], changed: set[str], removed: set[str]
) -> set[str]:
    """The index has only the pages that a build writes, so an incremental build must write them all."""
    return env.found_docs


def add_search_page(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    yield "search", {}, "sn_search.html"


def add_mathjax_to_search_page(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    if pagename == "search":
        app.add_js_file(app.config.mathjax_path, loading_method="defer")


def register_handlers(app: Sphinx) -> None:
    index = SearchIndex()
    app.connect("config-inited", add_template_path)
    app.connect("builder-inited", disable_builtin_search)
    app.connect("env-get-outdated", mark_all_pages_outdated)
    app.connect("doctree-resolved", index.index_page)
    app.connect("html-collect-pages", add_search_page)
    app.connect("html-page-context", add_mathjax_to_search_page)
    app.connect("build-finished", index.write_script)
