"""Regular expressions for the MyST syntax that the book uses.

The students' notebooks are made by replacing spans of the source and keeping the rest verbatim. That needs
character offsets, which markdown-it's inline tokens do not have.
"""

import re

# A directive or a code block. Only a directive has the group `directive`.
_FENCE = (
    r"^(?P<fence>:{3,}|`{3,})(?:\{(?P<directive>[\w:-]+)\})? *(?P<title>.*)\n"
    r"(?P<options>(?::[\w-]+:.*\n)*)"
    r"(?P<body>(?:.*\n)*?)"
    r"(?P=fence) *$"
)
_HEADING = r"^(?:\((?P<heading_label>[\w-]+)\)=\s+)?(?P<heading_marker>#+) (?P<heading>.*)"
_EQUATION = r"\$\$(?P<tex>(?:[^$]|\$(?!\$))+)\$\$(?: *\((?P<equation_label>[\w:-]+)\))?"
_ROLE = r"\{(?P<role>[\w:]+)\}`(?:(?P<role_text>[^`]*?) *<(?P<explicit_target>[^`>]+)>|(?P<target>[^`]+))`"
_LINK = r"\]\((?P<url>[^)\s]+)\)"
# Spans that are matched so that their content is not read as markup.
_LITERAL = r"(?P<ticks>`+)[^`]+(?P=ticks)|\\\$|(?P<inline_math>\$[^$]+\$)|(?P<comment><!--[\s\S]*?-->)"

BLOCK_SYNTAX = re.compile("|".join([_FENCE, _HEADING, _EQUATION, _LITERAL]), re.MULTILINE)
ALL_SYNTAX = re.compile("|".join([_FENCE, _HEADING, _EQUATION, _ROLE, _LINK, _LITERAL]), re.MULTILINE)


def get_option(directive: re.Match, name: str) -> str:
    """The value of a directive's option, such as "label", or "" if it is not set."""
    match = re.search(rf"^:{name}: *(.*)", directive["options"], re.MULTILINE)
    return match[1].strip() if match else ""


def get_target_key(directive: re.Match) -> str:
    """A directive's key in `Page.targets`: its label, or its source text if it has none."""
    return get_option(directive, "label") or directive[0]


def is_theorem_like(directive: re.Match) -> bool:
    """Whether the directive belongs to sphinx-proof or sphinx-exercise."""
    return directive["directive"].startswith(("prf:", "exercise"))
