"""Generate the index of theorems, the bibliography and the package reference."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import reference
from .pages import Page, has_tag

THEOREM_KINDS = ("Theorem", "Lemma", "Proposition", "Corollary")
OTHER_INDEXED_KINDS = ("Definition", "Algorithm", "Explorer")
# Maps the label of a block to the public names whose "See chapter N" links to it.
NAMES_BY_LABEL = frozendict(tomllib.loads(Path(__file__).with_name("see_chapter.toml").read_text()))

_PLACEHOLDER = re.compile(r"^<!-- generated: (\w+) -->$", re.MULTILINE)
_CHAPTER_LIST = re.compile(r"(?<=See)\s+chapters?\s+\d+(?:(?:,|,?\s+and|\s+to)\s+\d+)*")


class _CitedWork(NamedTuple):
    citation: str
    page_links: list[str]


def expand_placeholders(text: str, pages: Sequence[Page]) -> str:
    """Replace each `<!-- generated: NAME -->` in `text` by that appendix, as MyST."""
    renderers = {
        "theorems": render_theorem_index,
        "bibliography": render_bibliography,
        "reference": render_linked_reference,
    }
    notebooks = [page for page in pages if page.is_notebook]
    return _PLACEHOLDER.sub(lambda match: renderers[match[1]](notebooks), text)


def render_theorem_index(pages: Sequence[Page]) -> str:
    lines = []
    for page in pages:
        # The key of an unlabelled directive is its source, which has several lines.
        targets = {label: target for label, target in page.targets.items() if "\n" not in label}
        entries = [
            f"- {{prf:ref}}`{label}` {target.title}"
            for label, target in targets.items()
            if target.kind in THEOREM_KINDS
        ]
        for kind in OTHER_INDEXED_KINDS:
            links = [
                f"[{target.title}]({page.filename}#{label})"
                for label, target in targets.items()
                if target.kind == kind and target.title
            ]
            if links:
                entries.append(f"\n**{kind}s:** {' · '.join(links)}")
        if entries:
            lines += [f"\n## {page.title}\n", *entries]
    return "\n".join(lines)


def render_bibliography(pages: Sequence[Page]) -> str:
    """Merge the lists in the cells tagged `references`."""
    works: dict[str, _CitedWork] = {}
    for page in pages:
        for cell in page.cells:
            if not has_tag(cell, "references"):
                continue
            for item in re.split(r"^- ", cell["source"], flags=re.MULTILINE)[1:]:
                citation = " ".join(item.split())
                work = works.setdefault(_make_citation_key(citation), _CitedWork(citation, []))
                work.page_links.append(f"[{page.chapter or page.title}]({page.filename})")
    return "\n".join(f"- {work.citation} ({', '.join(work.page_links)})" for _, work in sorted(works.items()))


def _make_citation_key(citation: str) -> str:
    """The authors, the year and the next five words, without case, accents or punctuation."""
    normalized = re.sub(r"[^a-z\d ]", "", unicodedata.normalize("NFKD", citation).lower())
    match = re.match(r".*?\d{4}\w?(?: \w+){0,5}", normalized)
    return match[0] if match else normalized


def render_linked_reference(pages: Sequence[Page]) -> str:
    """The package reference, with each "See chapter N" linked to the relevant part of that chapter."""
    chapters = {page.chapter: page for page in pages}

    def link_number(name: str, number: re.Match) -> str:
        if number[0] not in chapters:
            return number[0]
        return f"[{number[0]}]({_find_chapter_url(name, chapters[number[0]])})"

    def link_chapters(entry: reference.RenderedEntry) -> str:
        add_link = partial(link_number, entry.name)
        return _CHAPTER_LIST.sub(lambda match: re.sub(r"\d+", add_link, match[0]), entry.markdown)

    return "\n\n".join(map(link_chapters, reference.render_entries()))


def _find_chapter_url(name: str, page: Page) -> str:
    """The URL of the block that a name such as `Fit.robust` computes, or else of its first use in `page`."""
    class_name = name.partition(".")[0]
    for candidate in (name, class_name):
        for label, names in NAMES_BY_LABEL.items():
            if candidate in names and label in page.targets:
                return f"{page.filename}#{label}"
    headings = [
        (target.cell_id, label)
        for label, target in page.targets.items()
        if not target.kind and not target.name.startswith("(")
    ]
    section_labels = dict(headings[1:])  # The first heading is the page's title, which needs no fragment.
    attribute_use = re.compile(rf"\.{name.rpartition('.')[2]}\b")
    section_label = ""
    for cell in page.cells:
        section_label = section_labels.get(cell["id"], section_label)
        if cell["cell_type"] == "code" and attribute_use.search(cell["source"]):
            return f"{page.filename}#{section_label}" if section_label else page.filename
    return page.filename
