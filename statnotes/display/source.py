"""Show a function's own code in a notebook."""

import inspect
import re
from collections.abc import Callable
from textwrap import dedent

# A docstring: its text, then everything from the first underlined numpydoc heading to the closing quotes.
_DOCSTRING_WITH_SECTIONS = re.compile(
    r'''
    """ (?P<text> (?: (?!""") . )*? )
    \n\n (?P<indent> [ ]+ ) [A-Z] [\w ]* \n (?P=indent) -{3,} \n
    .*? """
    ''',
    re.DOTALL | re.VERBOSE,
)


class source:
    """The code of one or more functions, read from the package as it is now. See chapter 11.

    A docstring is shown without its sections, such as Parameters and Returns.

    Parameters
    ----------
    *functions : callable
        Functions that are written in Python.

    Examples
    --------
    >>> sn.source(sn.formulas.delta_covariance)
    def delta_covariance(D: Array, Sigma: Array) -> Array:
        ...
        return D @ Sigma @ D.mT
    """

    def __init__(self, *functions: Callable) -> None:
        self.text = "\n\n\n".join(_format_source(function) for function in functions)

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.text}\n```"


def _format_source(function: Callable) -> str:
    code = dedent(inspect.getsource(function)).strip()
    return _DOCSTRING_WITH_SECTIONS.sub(_shorten_docstring, code)


def _shorten_docstring(match: re.Match[str]) -> str:
    """The docstring without its sections. The closing quotes have their own line if the text has several."""
    text = match["text"]
    return f'"""{text}\n{match["indent"]}"""' if "\n" in text else f'"""{text}"""'
