"""Convert MyST to the Markdown that JupyterLab, VS Code, Colab and GitHub all render."""

import posixpath
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from statnotes_tools.workspace.myst import ALL_SYNTAX, get_option, get_target_key, is_theorem_like
from statnotes_tools.workspace.pages import Page

from .solutions import find_solution


@dataclass
class MarkdownConverter:
    """Converts the text of `page` for one generated notebook."""

    pages: Sequence[Page]
    page: Page
    notebook_path: str  # Within the students' directory, such as ch05.ipynb.
    separate_solutions: bool  # Whether solutions are in notebooks of their own.

    def convert_text(self, text: str) -> str:
        return ALL_SYNTAX.sub(self._convert_match, text)

    def build_url(self, page: Page, label: str = "") -> str:
        """The URL of `page`, or of a label in it, relative to this notebook."""
        if not label:
            return self._make_relative_path(get_notebook_path(page))
        target = page.targets[label]
        solution = find_solution(page, target.cell_id) if self.separate_solutions else None
        path = solution.notebook_path if solution else get_notebook_path(page)
        if path == self.notebook_path and target.kind != "Explorer":
            return f"#{label}"
        # JupyterLab can find a cell by its id before it has rendered the cell's anchors.
        return f"{self._make_relative_path(path)}#cell-id={target.cell_id}"

    def _make_relative_path(self, path: str) -> str:
        # Absolute paths keep `relpath` independent of the working directory.
        start = posixpath.dirname(f"/notebooks/{self.notebook_path}")
        return posixpath.relpath(f"/notebooks/{path}", start)

    def _convert_match(self, match: re.Match) -> str:
        if match["directive"]:
            return self._convert_directive(match)
        if match["heading"]:
            return self._convert_heading(match)
        if match["tex"]:
            return self._convert_equation(match)
        if match["inline_math"] and "\n\n" not in match["inline_math"]:
            return _join_lines(match["inline_math"])
        if match["role"]:
            return self._convert_role(match)
        if match["url"]:
            return f"]({self._convert_url(match['url'])})"
        return "" if match["comment"] else match[0]

    def _convert_heading(self, match: re.Match) -> str:
        marker = match["heading_marker"]
        number = f"{self.page.chapter}. " if marker == "#" and self.page.chapter else ""
        heading = f"{marker} {number}{self.convert_text(match['heading'])}"
        if match["heading_label"]:
            return f"{_format_anchor(match['heading_label'])}\n\n{heading}"
        return heading

    def _convert_equation(self, match: re.Match) -> str:
        tex = _join_lines(match["tex"])
        label = match["equation_label"]
        if not label:
            return f"$${tex}$$"
        preceding_text = match.string[: match.start()]
        indentation = preceding_text[len(preceding_text.rstrip(" ")) :]
        number = self.page.targets[label].name.strip("()")
        return f"{_format_anchor(label)}\n\n{indentation}$${tex} \\tag{{{number}}}$$"

    def _convert_directive(self, match: re.Match) -> str:
        directive = match["directive"]
        body = self.convert_text(match["body"]).strip("\n")
        if directive == "solution":
            return body
        title = self.convert_text(match["title"].strip())
        if is_theorem_like(match):
            name = self.page.targets[get_target_key(match)].name
            title = f"{name} ({title})" if title else name
        title = title or directive.title()
        if directive == "prf:proof":
            ends_with_block = body.endswith(("$$", "|", "```"))
            body += "\n\n∎" if ends_with_block else " ∎"
        label = get_option(match, "label")
        anchor = _format_anchor(label) if label else ""
        if directive == "dropdown" or "dropdown" in get_option(match, "class"):
            return f"{anchor}\n\n{format_details(title, body)}".lstrip()
        if directive == "prf:proof":
            return f"{anchor}**{title}.**\n\n{body}"
        return textwrap.indent(f"{anchor}**{title}**\n\n{body}", "> ", lambda line: True) + "\n"

    def _convert_role(self, match: re.Match) -> str:
        text = match["role_text"]
        target = match["explicit_target"] or match["target"]
        if match["role"] in ("download", "doc"):
            url = f"{target}.md" if match["role"] == "doc" else target
            return f"[{text or target}]({self._convert_url(url)})"
        for page in [self.page, *self.pages]:
            if target in page.targets:
                return f"[{text or page.targets[target].name}]({self.build_url(page, target)})"
        return text or target

    def _convert_url(self, url: str) -> str:
        path, _, label = url.partition("#")
        if re.match(r"\w+:|/", path):
            return url
        stem = re.sub(r"\.(ipynb|md)$", "", path)
        for page in [self.page, *self.pages]:
            if stem in ("", page.stem) and label in page.targets:
                return self.build_url(page, label)
            if stem == page.stem:
                return self.build_url(page)
        return self._make_relative_path(url) if path else url


def get_notebook_path(page: Page) -> str:
    return f"{page.stem}.ipynb"


def format_details(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>\n"


def _format_anchor(label: str) -> str:
    return f'<a id="{label}" name="{label}"></a>'  # Colab reads `name`, and the other viewers `id`.


def _join_lines(math: str) -> str:
    """Put a formula on one line. In a block quote, the `>` of a second line would become part of it."""
    return " ".join(math.split())
