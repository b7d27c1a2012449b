"""The book's source as pages, with each link target at the start of a cell and numbered as on the site."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from statnotes.display.stored import make_anchor
from statnotes_tools.errors import BookError

from .directory import PAGE_SUFFIXES
from .myst import BLOCK_SYNTAX, get_option, get_target_key, is_theorem_like

type Cell = dict[str, Any]

MAX_CELL_ID_LENGTH = 64  # The limit of the notebook format.
_MAX_ID_SUFFIX_LENGTH = 6


class Target(NamedTuple):
    """What a label refers to. A directive or an explorer also has a `kind`, such as "Theorem"."""

    name: str  # The text of a reference to it, such as "Theorem 5.3" or "(5.1)".
    cell_id: str
    kind: str = ""
    title: str = ""


@dataclass
class Page:
    """A page of the table of contents."""

    filename: str  # Within book/, such as ch05.ipynb.
    part_caption: str
    cells: list[Cell]
    targets: dict[str, Target] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        return Path(self.filename).stem

    @property
    def is_notebook(self) -> bool:
        return self.filename.endswith(".ipynb")

    @property
    def chapter(self) -> str:
        """The chapter number, such as "5", or "" for any other page."""
        match = re.fullmatch(r"ch(\d+)", self.stem)
        return str(int(match[1])) if match else ""

    @property
    def title(self) -> str:
        markdown = "\n".join(cell["source"] for cell in self.cells if cell["cell_type"] == "markdown")
        match = re.search(r"^# (.*)", markdown, re.MULTILINE)
        heading = match[1] if match else self.stem
        return f"{self.chapter}. {heading}" if self.chapter else heading


class _TocEntry(NamedTuple):
    part_caption: str
    docname: str


def make_markdown_cell(source: str, cell_id: str) -> Cell:
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": source}


def has_tag(cell: Cell, tag: str) -> bool:
    return tag in cell["metadata"].get("tags", [])


def read_pages(book_directory: Path, preprocess: Callable[[str], str] | None = None) -> list[Page]:
    """The book's pages in reading order. `preprocess` is applied to the text of each Markdown file."""
    pages = []
    appendix_counts = Counter[str]()
    for entry in _read_toc(book_directory / "_toc.yml"):
        candidates = ((book_directory / entry.docname).with_suffix(suffix) for suffix in PAGE_SUFFIXES)
        path = next(filter(Path.exists, candidates), None)
        if path is None:
            continue
        cells = [part for cell in _read_cells(path, preprocess) for part in _split_cell(cell)]
        page = Page(path.name, entry.part_caption, cells)
        # Each chapter counts from 1, and the site runs one count through all other pages.
        page.targets = _collect_targets(page, Counter() if page.chapter else appendix_counts)
        pages.append(page)
    return pages


def _read_toc(path: Path) -> list[_TocEntry]:
    try:
        toc = yaml.safe_load(path.read_bytes())
        entries = [_TocEntry("", toc["root"])]
        for part in [toc, *toc.get("parts", [])]:
            entries += [_TocEntry(part.get("caption", ""), docname) for docname in _list_docnames(part)]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise BookError(f"{path} is not a table of contents: {error}") from None
    return entries


def _list_docnames(entry: dict[str, Any]) -> Iterator[str]:
    if "file" in entry:
        yield entry["file"]
    for child in entry.get("chapters") or entry.get("sections") or []:
        yield from _list_docnames(child)


def _read_cells(path: Path, preprocess: Callable[[str], str] | None) -> list[Cell]:
    try:
        if path.suffix == ".md":
            text = path.read_text("utf-8-sig")
            return [make_markdown_cell(preprocess(text) if preprocess else text, "text")]
        cells = json.loads(path.read_bytes())["cells"]
        return [
            {"id": f"cell-{index}", **cell, "source": "".join(cell["source"]).replace("\r\n", "\n")}
            for index, cell in enumerate(cells)
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BookError(f"{path} cannot be read: {error}") from None


def _split_cell(cell: Cell) -> Iterator[Cell]:
    """Start a new cell at each link target, because JupyterLab scrolls to cells."""
    if cell["cell_type"] != "markdown":
        yield cell
        return
    source = cell["source"]
    offsets = [
        match.start()
        for match in BLOCK_SYNTAX.finditer(source)
        # An indented equation stays in its list item.
        if _is_link_target(match) and source.endswith("\n", 0, match.start())
    ]
    spans = zip([0, *offsets], [*offsets, len(source)], strict=True)
    parts = [source[start:end].strip("\n") for start, end in spans]
    id_prefix = cell["id"][: MAX_CELL_ID_LENGTH - _MAX_ID_SUFFIX_LENGTH]
    for index, part in enumerate(filter(str.strip, parts)):
        yield {**cell, "source": part, "id": f"{id_prefix}-{index}" if index else cell["id"]}


def _is_link_target(match: re.Match) -> bool:
    if match["directive"]:
        return bool(get_option(match, "label"))
    return bool(match["heading"] or match["equation_label"])


def _collect_targets(page: Page, counts: Counter[str]) -> dict[str, Target]:
    """Map each label of `page` to its target. Each numbered target increments `counts`."""
    targets: dict[str, Target] = {}

    def allocate_number(kind: str) -> str:
        counts[kind] += 1
        return f"{page.chapter}.{counts[kind]}" if page.chapter else str(counts[kind])

    def collect_markdown_anchors(source: str, cell_id: str) -> None:
        for match in BLOCK_SYNTAX.finditer(source):
            if match["heading"]:
                slug = re.sub(r"[^\w -]", "", match["heading"].lower()).replace(" ", "-")
                for label in filter(None, [slug, match["heading_label"]]):
                    targets.setdefault(label, Target(match["heading"], cell_id))
            elif match["equation_label"]:
                targets[match["equation_label"]] = Target(f"({allocate_number('equation')})", cell_id)
            elif match["directive"]:
                kind = match["directive"].removeprefix("prf:").title()
                is_numbered = is_theorem_like(match) and kind != "Proof"
                name = kind
                if is_numbered and ":nonumber:" not in match["options"]:
                    name = f"{kind} {allocate_number(kind)}"
                targets[get_target_key(match)] = Target(name, cell_id, kind, match["title"].strip())
                collect_markdown_anchors(match["body"], cell_id)

    for cell in page.cells:
        if cell["cell_type"] == "markdown":
            collect_markdown_anchors(cell["source"], cell["id"])
        for name in _list_explorer_names(cell):
            targets[make_anchor(name)] = Target(name, cell["id"], "Explorer", name)
    return targets


def _list_explorer_names(cell: Cell) -> Iterator[str]:
    for output in cell.get("outputs", []):
        text = "".join(output.get("data", {}).get("text/plain", ""))
        if match := re.match("Explorer: (.*)", text):
            yield match[1]
