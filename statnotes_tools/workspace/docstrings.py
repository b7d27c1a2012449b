"""Parse numpydoc docstrings, and render them as Markdown that the site, the PDF and JupyterLab all accept."""

import re
import textwrap
from typing import NamedTuple

SUMMARY = ""  # The title of the text before the first section.
_NAMED_FIELD_SECTIONS = ("Parameters", "Other Parameters", "Attributes", "Raises", "Warns", "See Also")
_RESULT_SECTIONS = ("Returns", "Yields")

_SECTION_HEADING = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}$", re.MULTILINE)
_CODE_SPAN = r"``.+?``|`[^`]*`"
_CODE_OR_MARKUP = re.compile(rf"(\*\*`[^`]*`\*\*|{_CODE_SPAN})|([*_$<\[\\])")
_CODE_OR_STRING = re.compile(rf"""({_CODE_SPAN})|("[^"`]*"|(?<!\w)'[^'`]*')""")


class Field(NamedTuple):
    """An item of a section such as Parameters. A result may have a type and no names."""

    names: list[str]
    type: str
    description: str


def parse_sections(docstring: str) -> dict[str, str]:
    """Map the title of each section to its text, in order, starting with `SUMMARY`."""
    summary, *rest = _SECTION_HEADING.split(docstring)
    titles = [SUMMARY, *rest[::2]]
    bodies = [summary, *rest[1::2]]
    return {title: body.strip("\n") for title, body in zip(titles, bodies, strict=True)}


def parse_fields(title: str, body: str) -> list[Field]:
    """Parse the section `title`: unindented lines `name, name : type`, each above an indented description."""
    fields = []
    for item in re.split(r"\n(?=\S)", body):
        header, _, description = item.partition("\n")
        names, separator, type_text = header.partition(" :")
        if not separator and title in _RESULT_SECTIONS:
            names = ""
            type_text = header
        name_list = [name.strip().replace("\\", "") for name in names.split(",") if name.strip()]
        if name_list or type_text:
            fields.append(Field(name_list, type_text.strip(), textwrap.dedent(description).strip("\n")))
    return fields


def render_docstring(docstring: str) -> str:
    blocks = []
    for title, body in parse_sections(docstring).items():
        if title != SUMMARY:
            blocks.append(f"**{title}**")
        if title in _NAMED_FIELD_SECTIONS or title in _RESULT_SECTIONS:
            blocks.append("\n".join(map(_render_field, parse_fields(title, body))))
        else:
            blocks.append(_render_text(body))
    return "\n\n".join(filter(None, blocks))


def escape_markdown(text: str) -> str:
    """Escape all inline markup but `code` and **`bold code`**."""
    return _CODE_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[2]}", text)


def _render_field(field: Field) -> str:
    # As code, a string keeps its straight quotes.
    type_text = _CODE_OR_STRING.sub(lambda match: match[1] or f"`{match[2]}`", field.type)
    type_text = escape_markdown(type_text)
    header = ", ".join(f"**`{name}`**" for name in field.names)
    if type_text:
        header = f"{header} ({type_text})" if header else f"*{type_text}*"
    if not field.description:
        return f"- {header}"
    description = textwrap.indent(_render_text(field.description), "  ")
    if description.lstrip().startswith(("- ", "|", "```")):
        return f"- {header}:\n{description}"
    return f"- {header}: {description.lstrip()}"


def _render_text(text: str) -> str:
    """Escape the prose, and put doctests and indented formulas in code blocks."""
    blocks = []
    for paragraph in text.split("\n\n"):
        prose, prompt, example = paragraph.partition(">>> ")
        if prose.startswith("    "):
            blocks.append(f"```text\n{textwrap.dedent(prose)}\n```")
        elif prose.strip():
            blocks.append(escape_markdown(re.sub(r"::$", ":", prose.rstrip())))
        if prompt:
            blocks.append(f"```pycon\n{prompt}{example}\n```")
    return "\n\n".join(blocks)
