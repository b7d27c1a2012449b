"""Execution of cells, one statement at a time, in either process. Their namespace is `__main__`."""

import __future__

import ast
import builtins
import contextlib
import hashlib
import io
import linecache
import pickle
import sys
import types
from functools import cache
from typing import Any
lazy import resource

lazy from IPython.core.interactiveshell import InteractiveShell
lazy from traitlets.config import Config

from . import random_state
from .serialization import hash_value
from .static_analysis import CELL_FILENAME, transform_magics

MAX_OUTPUT_CHARACTERS = 20_000  # for one statement or call
MAX_MESSAGE_CHARACTERS = 600  # for an exception or a warning
MAX_THREAD_COUNT = 64  # over all of a submission's processes
NAMESPACE = vars(sys.modules["__main__"])
_loaded_statements: list[types.CodeType] = []


class OutputBuffer(io.StringIO):
    """Keeps the first MAX_OUTPUT_CHARACTERS, since an infinite loop may print without bound."""

    encoding = "utf-8"

    def write(self, text: str) -> int:
        super().write(text[: max(MAX_OUTPUT_CHARACTERS - self.tell(), 0)])
        return len(text)

    def pop_text(self) -> str:
        text = self.getvalue()
        self.seek(0)
        self.truncate()
        return text


def initialize_process(memory_gigabytes: int, is_sandboxed: bool) -> None:
    """Set this process's resource limits, and provide the builtins that a notebook expects."""
    if sys.platform == "linux":
        memory_bytes = memory_gigabytes * 2**30
        _set_resource_limit(resource.RLIMIT_AS, memory_bytes)
        _set_resource_limit(resource.RLIMIT_FSIZE, memory_bytes)
        _set_resource_limit(resource.RLIMIT_CORE, 0)
        if is_sandboxed:  # outside the sandbox, RLIMIT_NPROC counts all of the user's processes
            _set_resource_limit(resource.RLIMIT_NPROC, 2 * MAX_THREAD_COUNT)
    sys.path.insert(0, "")
    vars(builtins).update(get_ipython=_get_shell, display=lambda *values, **_: print(*values, sep="\n"))
    random_state.seed_global_generators()


def _set_resource_limit(resource_id: int, limit: int) -> None:
    _, hard_limit = resource.getrlimit(resource_id)
    if hard_limit != resource.RLIM_INFINITY:
        limit = min(limit, hard_limit)
    resource.setrlimit(resource_id, (limit, limit))


@cache
def _get_shell() -> Any:
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, user_module=sys.modules["__main__"])
    for name in "matplotlib", "pip", "conda":  # these need a display or a network
        shell.register_magic_function(lambda line: None, magic_name=name)
    return shell


def load_cell(source: str, filename: str) -> None:
    """Compile a cell for `run_statement`."""
    _loaded_statements[:] = compile_cell(source, filename)


def compile_cell(source: str, filename: str) -> list[types.CodeType]:
    """Compile each statement. As in Jupyter, a final expression has a value unless a semicolon follows."""
    text = transform_magics(source)
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    random_state.seed_entropy_source(filename + source)
    nodes = ast.parse(text, CELL_FILENAME).body
    # Statements are compiled separately, so a future import would not apply to those after it.
    has_future_import = "annotations" in NAMESPACE or "__future__" in text
    flags = __future__.annotations.compiler_flag if has_future_import else 0
    codes = [compile(ast.Module([node], []), filename, "exec", flags, optimize=0) for node in nodes]
    if nodes and isinstance(nodes[-1], ast.Expr):
        last_node = nodes[-1]
        last_line = text.encode().splitlines()[(last_node.end_lineno or 1) - 1]
        if not last_line[last_node.end_col_offset :].strip().startswith(b";"):
            codes[-1] = compile(ast.Expression(last_node.value), filename, "eval")
    return codes


def run_statement(statement_index: int) -> None:
    value = eval(_loaded_statements[statement_index], NAMESPACE)
    if value is not None:
        with contextlib.suppress(Exception):
            print(repr(value))


def format_error(error: BaseException) -> str:
    try:
        return str(error)[:MAX_MESSAGE_CHARACTERS].encode(errors="replace").decode()
    except Exception:
        return ""


def get_variable(name: str) -> Any:
    return NAMESPACE[name]


def update_variables(values: dict[str, Any], deleted_names: list[str]) -> None:
    NAMESPACE.update(values)
    for name in deleted_names:
        NAMESPACE.pop(name, None)


def hash_variables(names: list[str]) -> dict[str, str]:
    """Hash the plain parts of these variables, for comparison between the processes."""
    hashes = {}
    for name in names:
        with contextlib.suppress(Exception):
            hashes[name] = hash_value(NAMESPACE[name])
    return hashes


def snapshot_variables(names: list[str]) -> dict[str, str]:
    """Return a token for each variable, which changes on assignment or mutation but not on a random draw."""
    tokens = {}
    for name in NAMESPACE.keys() & names:
        with contextlib.suppress(Exception):
            tokens[name] = f"{id(NAMESPACE[name])} {hash_value(NAMESPACE[name], _hash_pickle)}"
    return tokens


def _hash_pickle(value: Any) -> str:
    try:
        return "" if random_state.is_generator(value) else hashlib.sha256(pickle.dumps(value)).hexdigest()
    except Exception:
        return ""


def get_generator_states(names: list[str]) -> dict[str, Any]:
    return {name: random_state.get_state(generator) for name, generator in get_generators(names).items()}


def get_generators(names: list[str]) -> dict[str, Any]:
    """Return the global random number generators, and those among these variables."""
    named = {name: NAMESPACE[name] for name in names if random_state.is_generator(NAMESPACE.get(name))}
    return {**random_state.GLOBAL_GENERATORS, **named}
