"""Static analysis of a cell's source: its statements, and the global names that it binds and reads."""

import ast
import re
import symtable
import warnings
from functools import lru_cache

lazy from IPython.core.inputtransformer2 import TransformerManager

CELL_FILENAME = "<cell>"
# These let code access a variable by a string, which the symbol table does not show.
REFLECTION_PATTERN = r"\b(globals|locals|dir|vars|eval|exec|get_ipython|__main__)\b"
MAGIC_PATTERN = r"(?m)^[ \t]*[%!?,;/]|= *[%!]|\?$"
MAX_TRANSFORM_COST = 200_000  # magics times characters: IPython tokenizes the whole cell for each magic

warnings.filterwarnings("ignore", module=CELL_FILENAME)  # such as an invalid escape in a student's string


@lru_cache(maxsize=1024)
def transform_magics(source: str) -> str:
    """Rewrite IPython's magics as calls. Raises SyntaxError if the result is not valid Python."""
    source = re.sub(r"\A(\s*)%%(time|capture)\b.*", r"\1", source)
    try:
        ast.parse(source, CELL_FILENAME)
    except SyntaxError:
        magic_count = len(re.findall(MAGIC_PATTERN, source))
        if magic_count * len(source) > MAX_TRANSFORM_COST:
            raise
        # IPython strips leading blank lines, which would shift the line numbers.
        blank_line_count = len(source) - len(source.lstrip("\n"))
        source = "\n" * blank_line_count + TransformerManager().transform_cell(source)
        ast.parse(source, CELL_FILENAME)
    return source


@lru_cache(maxsize=1024)
def parse_statements(source: str) -> list[ast.stmt]:
    """Return the cell's top-level statements, or an empty list if it cannot be parsed."""
    try:
        return ast.parse(transform_magics(source), CELL_FILENAME).body
    except Exception:  # arbitrary source also raises RecursionError, MemoryError and ValueError
        return []


def unparse_node(node: ast.AST) -> str:
    """Return the node's normalized source, or "" if it exceeds the recursion limit."""
    try:
        return ast.unparse(node)
    except RecursionError:
        return ""


def find_words(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


def find_bound_names(source: str) -> set[str]:
    """Return the global names that the cell assigns, defines or imports."""
    return {
        symbol.get_name()
        for depth, symbol in _list_symbols(source)
        if (depth == 0 or symbol.is_declared_global()) and (symbol.is_assigned() or symbol.is_imported())
    }


def find_read_names(source: str) -> set[str]:
    """Return the global names that the cell may read."""
    if parse_statements(source) and re.search(REFLECTION_PATTERN, transform_magics(source)):
        return find_words(source)
    top_level_names = {symbol.get_name() for depth, symbol in _list_symbols(source) if depth == 0}
    return top_level_names | find_function_globals(source)


def find_function_globals(source: str) -> set[str]:
    """Return the global names that the cell's nested scopes refer to."""
    return {symbol.get_name() for depth, symbol in _list_symbols(source) if depth and symbol.is_global()}


@lru_cache(maxsize=1024)
def _list_symbols(source: str) -> list[tuple[int, symtable.Symbol]]:
    """Return every symbol with the nesting depth of its scope."""
    try:
        tables = [(0, symtable.symtable(transform_magics(source), CELL_FILENAME, "exec"))]
    except Exception:  # as in parse_statements
        return []
    for depth, table in tables:  # breadth first: the list grows during the loop
        tables += [(depth + 1, child) for child in table.get_children()]
    return [(depth, symbol) for depth, table in tables for symbol in table.get_symbols()]
