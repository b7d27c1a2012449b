"""Helpers that write LaTeX source."""

from docutils import nodes
from sphinx.util import texescape


def escape_text(text: str) -> str:
    escaped = texescape.escape(text, "xelatex")
    return escaped.replace(r"\sphinxhyphen{}", "{-}").replace('"', r"\textquotedbl{}")


def format_command(name: str, *arguments: object) -> str:
    r"""`\name{first}{second}`. The arguments are not escaped."""
    return f"\\{name}" + "".join(f"{{{argument}}}" for argument in arguments)


def make_raw_node(source: str) -> nodes.raw:
    return nodes.raw("", source, format="latex")


def make_command_node(name: str, *arguments: object) -> nodes.raw:
    return make_raw_node(format_command(name, *arguments))
