"""Rendering of Markdown and TeX as sanitized HTML, in which a student's text can run or load nothing."""

import contextlib
import re
from collections.abc import Callable
from functools import lru_cache
from html import escape
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

ALLOWED_TAGS = frozenset(
    {"math", "mrow", "mi", "mn", "mo", "ms", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle"}
    | {"mpadded", "mphantom", "menclose", "msub", "msup", "msubsup", "munder", "mover", "munderover"}
    | {"mtable", "mtr", "mtd"}
)
ALLOWED_ATTRIBUTES = frozenset(
    {"display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "linethickness"}
    | {"columnalign", "movablelimits", "largeop", "minsize", "maxsize", "width", "lspace", "rspace"}
    | {"scriptlevel"}
)
VERTICAL_BARS = ("&#x0007C;", "&#x02016;")
MAX_FORMULA_CHARACTERS = 5000
MAX_TEXT_CHARACTERS = 100_000
MACRO_DEFINITION_PATTERN = r"\\(def|\w*newcommand|\w*environment|Declare)"
IMAGE_URL_PATTERN = r"data:image/(?:png|jpeg|gif|webp|svg\+xml);base64,[\w+/=]+"
EMBEDDED_IMAGE_PATTERN = (
    rf"!\[[^\]\n]{{0,200}}\]\((?:attachment:[^)\n]{{0,300}}|{IMAGE_URL_PATTERN})\)|{IMAGE_URL_PATTERN}"
)

type MathRenderer = Callable[[str, bool], str]  # (tex, is_display) -> HTML


def render_mathjax(tex: str, is_display: bool) -> str:
    return rf"\[{escape(tex)}\]" if is_display else rf"\({escape(tex)}\)"


@lru_cache(maxsize=4096)
def render_mathml(tex: str, is_display: bool) -> str:
    """MathML needs no script, so a page is self-contained. TeX that cannot be converted is shown as code."""
    if len(tex) <= MAX_FORMULA_CHARACTERS and not re.search(MACRO_DEFINITION_PATTERN, tex):
        with contextlib.suppress(Exception):  # the converter's exceptions have no common base class
            element = convert_to_element(_normalize_tex(tex), display="block" if is_display else "inline")
            return _serialize_mathml(element)
    return f"<code>{escape(tex)}</code>"


def build_renderer(render_math: MathRenderer, *, is_plain_text: bool = False) -> Callable[[str], Markup]:
    """Return a function from Markdown to HTML. With `is_plain_text`, only math and backticks are markup."""
    if is_plain_text:
        parser = MarkdownIt("zero", {"breaks": True}).enable(["backticks", "newline"])
    else:
        parser = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])
    parser.use(amsmath_plugin)
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        double_inline=True,
        allow_space=not is_plain_text,
        allow_digits=not is_plain_text,
    )

    def render_math_token(_renderer: Any, tokens: Any, index: int, *_: Any) -> str:
        token = tokens[index]
        formula = render_math(token.content, token.type != "math_inline")
        return f"<p>{formula}</p>" if token.type in ("math_block", "amsmath") else formula

    for token_type in "math_inline", "math_inline_double", "math_block", "amsmath":
        parser.add_render_rule(token_type, render_math_token)

    @lru_cache(maxsize=1024)
    def render_markdown(text: str) -> Markup:
        urls = re.findall(IMAGE_URL_PATTERN, text)
        images = "".join(f'<img src="{url}" alt="A picture from the notebook">' for url in urls)
        text = re.sub(EMBEDDED_IMAGE_PATTERN, "[picture below]", text)
        if len(text) > MAX_TEXT_CHARACTERS:
            text = f"{text[:MAX_TEXT_CHARACTERS]}\n\n[The rest is not shown.]"
        return Markup(parser.render(text) + images)

    return render_markdown


def _normalize_tex(tex: str) -> str:
    """Rewrite the constructs that latex2mathml converts incorrectly."""
    tex = re.sub(r"(\\(?:begin|end))\{(?:aligned|align|gathered|gather)\*?\}", r"\1{align*}", tex)
    tex = re.sub(r"\\(?:begin|end)\{equation\*?\}", "", tex)
    tex = re.sub(r"(\\math(?:bb|cal|bf|scr))\s+(\w)", r"\1{\2}", tex)
    return re.sub(r"\\sim(?![A-Za-z])", r"\\thicksim", tex)  # \sim would become an ASCII tilde


def _serialize_mathml(element: Element) -> str:
    tag = element.tag if element.tag in ALLOWED_TAGS else "mrow"
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.items() if name in ALLOWED_ATTRIBUTES
    )
    if tag == "mo" and element.text in VERTICAL_BARS:
        attributes += ' lspace="0" rspace="0"'  # otherwise the second bar of |x| is spaced as a relation
    # The converter's text contains character references, which must survive the escaping.
    text = re.sub(r"&amp;(#x[0-9A-Fa-f]+;)", r"&\1", escape(element.text or ""))
    children = "".join(map(_serialize_mathml, element))
    return f"<{tag}{attributes}>{text}{children}</{tag}>"
