"""The PDF's structure: parts and chapters, numbered blocks, and hints and solutions as back matter."""

from docutils import nodes
from sphinx.addnodes import start_of_file
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from ..folds import Fold
from ..numbering import format_block_number, format_page_title, get_chapter_number
from .markup import escape_text, format_command, make_command_node, make_raw_node

type Pages = dict[str, nodes.Element]  # By docname.

BLOCK_COLORS = frozendict(
    theorem="snblue",
    lemma="snblue",
    proposition="snblue",
    corollary="snblue",
    definition="sngreen",
    algorithm="snpurple",
    exercise="snorange",
)
DEFAULT_BLOCK_COLOR = "sngrey"
# The text font has the characters up to Latin Extended-A and this punctuation, but no Greek or symbols.
LAST_TEXT_FONT_CHARACTER = "\u017f"
TEXT_FONT_PUNCTUATION = "–—‘’“”…"
_ANSWER_LINKS_CLASS = "answer-links"


def restructure_document(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Sphinx nests every page in the front page. Make that page the preface, and group the rest in parts."""
    if app.builder.format != "latex":
        return
    root_section = doctree.next_node(nodes.section)
    pages = {page["docname"]: page for page in doctree.findall(start_of_file)}
    body = [make_command_node("snunnumbered"), _make_section("Preface", *root_section[1:])]
    body += _extract_parts(app, pages)
    if "book/theorems" in pages:
        _add_page_numbers(pages["book/theorems"])
    if "book/reference" in pages:
        _keep_titles_with_next(pages["book/reference"])
    answers = [
        *_extract_answer_chapter(app.env, pages, "hint"),
        *_extract_answer_chapter(app.env, pages, "solution"),
    ]
    if answers:
        body += [make_command_node("snpart", "For the exercises"), *answers]
    root_section[1:] = body

    for page in list(doctree.findall(start_of_file)):
        for block in list(page.findall(nodes.Admonition)):
            if isinstance(block[0], nodes.title):
                _convert_block(app.env, page["docname"], block)
    for proof in list(doctree.findall(Fold)):
        _convert_proof(proof)
    app.builder.context["preamble"] += _declare_fallback_characters(doctree.astext())  # type: ignore[attr-defined]


def _make_section(title: str, *children: nodes.Node) -> nodes.section:
    return nodes.section("", nodes.title("", title), *children)


def _extract_parts(app: Sphinx, pages: Pages) -> list[nodes.Node]:
    """Detach `pages` from their parents, and return them in order with the commands that number them."""
    body: list[nodes.Node] = []
    for part in app.config.external_site_map.root.subtrees:
        if part.caption:
            body.append(make_command_node("snpart", escape_text(part.caption)))
        for docname in part.files():
            chapter_number = get_chapter_number(app.env, docname)
            if chapter_number is None:
                body.append(make_command_node("snunnumbered"))
            else:
                body.append(make_command_node("snnumbered", chapter_number))
            page = pages[docname]
            page.parent.remove(page)
            body.append(page)
    return body


def _add_page_numbers(index_page: nodes.Element) -> None:
    """Append to each list item the page number of its first link."""
    for item in index_page.findall(nodes.list_item):
        link = item.next_node(nodes.reference)
        if link is not None:
            label = link["refuri"].removeprefix("%").replace("#", ":")
            item[0].append(make_command_node("snpage", label))


def _keep_titles_with_next(reference_page: nodes.Element) -> None:
    """Prevent a page break after the title of a docstring section, which is a paragraph of bold text."""
    for paragraph in list(reference_page.findall(nodes.paragraph)):
        bold_text = paragraph.next_node(nodes.strong)
        is_bold = bold_text is not None and bold_text.astext() == paragraph.astext()
        if is_bold and isinstance(paragraph.parent, nodes.section):
            index = paragraph.parent.index(paragraph)
            paragraph.parent.insert(index, make_command_node("Needspace", r"5\baselineskip"))


def _extract_answer_chapter(env: BuildEnvironment, pages: Pages, kind: str) -> list[nodes.Node]:
    """Move all folds of `kind`, "hint" or "solution", into one chapter. Returns [] if there are none."""
    sections = []
    for docname, page in pages.items():
        answers = _extract_answers(env, docname, page, kind)
        if answers:
            section = _make_section(format_page_title(env, docname), *answers)
            # Sphinx resolves a link within a page relative to the enclosing `start_of_file`.
            sections.append(start_of_file("", section, docname=docname))
    if not sections:
        return []
    return [make_command_node("snunnumbered"), _make_section(f"{kind.title()}s", *sections)]


def _extract_answers(env: BuildEnvironment, docname: str, page: nodes.Element, kind: str) -> list[nodes.Node]:
    """Remove the folds of `kind` from `page` and return them, each cross-linked with its exercise."""
    answers: list[nodes.Node] = []
    exercise = None
    for node in list(page.findall(lambda node: _is_exercise(node) or isinstance(node, Fold))):
        if _is_exercise(node):
            exercise = node
        elif node["kind"] == kind and exercise is not None:
            label = f"{kind}:{docname}:{len(answers)}"
            exercise_name = _format_block_name(env, docname, exercise)
            answers.append(
                make_command_node("snanswer", exercise_name, f"exercise:{exercise['label']}", label)
            )
            answers += node.children
            node.parent.remove(node)
            if _ANSWER_LINKS_CLASS not in exercise[-1]["classes"]:
                exercise.append(nodes.paragraph(classes=[_ANSWER_LINKS_CLASS]))
            exercise[-1].append(make_command_node("snanswerlink", kind.title(), label))
    return answers


def _is_exercise(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Admonition) and "exercise" in node["classes"]


def _format_block_name(env: BuildEnvironment, docname: str, block: nodes.Element) -> str:
    kind = block.get("realtype", "exercise").title()
    return f"{kind} {format_block_number(env, docname, block['label'])}".strip()


def _convert_block(env: BuildEnvironment, docname: str, block: nodes.Element) -> None:
    """Replace a theorem, an exercise or a note by a titled box."""
    title, *children = block.children
    label = block.get("label")
    kind = block.get("realtype", "exercise" if label else "note")
    heading = nodes.strong("", "", *title.children)
    opening = format_command("begin", "snblock", BLOCK_COLORS.get(kind, DEFAULT_BLOCK_COLOR))
    opening += r"\phantomsection"
    if label:
        if kind != "exercise":  # sphinx-exercise has already put the number in the title.
            heading.insert(0, nodes.Text(_format_block_name(env, docname, block)))
        opening += format_command("label", f"{docname}:{label}") + format_command(
            "label", f"exercise:{label}"
        )
    body: list[nodes.Node] = []
    for child in children:
        body += child.children if isinstance(child, nodes.section) else [child]
    box = nodes.container(
        "",
        make_raw_node(opening),
        nodes.paragraph("", "", heading),
        make_command_node("nopagebreak"),
        *body,
        make_command_node("end", "snblock"),
    )
    block.parent.replace(block, box)


def _convert_proof(proof: Fold) -> None:
    if not isinstance(proof[0], nodes.paragraph):
        proof.insert(0, nodes.paragraph())
    proof[0].insert(0, nodes.emphasis("", f"{proof['title']}. "))
    qed_parent = proof[-1] if isinstance(proof[-1], nodes.paragraph) else proof
    qed_parent.append(make_raw_node(r"\snqed{}"))
    proof.parent.replace(proof, nodes.container("", *proof.children, make_raw_node(r"\par\medskip")))


def _declare_fallback_characters(text: str) -> str:
    """Preamble lines that select the fallback font for each character of `text` that the text font lacks."""
    return "".join(
        "\n" + format_command("snfallback", character)
        for character in sorted(set(text))
        if character > LAST_TEXT_FONT_CHARACTER and character not in TEXT_FONT_PUNCTUATION
    )
