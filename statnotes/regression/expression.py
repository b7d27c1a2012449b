"""A Python expression in a formula, evaluated with the sample statistics of the fitted table.

formulaic stores the state of its own transforms only. Here `x.mean()` or `np.quantile(x, [0, 1])` is stored
too, so that it has the same value for a new table.
"""

import builtins
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from types import CodeType, ModuleType
from typing import Any, NamedTuple
lazy import ast
lazy import importlib

import numpy as np
lazy import pandas
lazy from formulaic.transforms import TRANSFORMS

from .spelling import make_alias, replace_quoted_names, restore_quoted_names, translate_errors
from .syntax import VariableSource

MAX_SAFE_INTEGER = 100  # Its ninth power fits in 64 bits.
LIBRARY_MODULE_PREFIXES = ("statnotes.", "numpy.")
BUILTIN_TYPE_NAMES = ("bool", "float", "int", "str")  # as in x.astype(float)

type State = dict[int, Any]  # by the index of a call in the expression: its constant, or a transform's state


class DeclaredFactor(NamedTuple):
    """The arguments of C(...)."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


def _return_argument(x: Any) -> Any:
    return x


RESERVED_FUNCTIONS = frozendict(C=DeclaredFactor, I=_return_argument, offset=_return_argument)


class _Program(NamedTuple):
    code: CodeType
    value_names: tuple[str, ...]  # the identifiers that are read
    function_names: tuple[str, ...]  # the identifiers that are called


@dataclass(frozen=True, eq=False)
class Expression:
    """A column's name or a Python expression, with each of its names resolved."""

    text: str
    is_column: bool
    columns: dict[str, str]  # from an identifier to the column that it reads
    context: dict[str, Any]  # the caller's variables, by identifier
    modules: dict[str, str]  # the names of the caller's modules, which cannot be pickled

    @property
    def reads_arrays(self) -> bool:
        """Whether one of the caller's variables that it reads is a sequence or a table."""
        return any(hasattr(value, "__len__") for value in self.context.values())

    def evaluate(self, table: pandas.DataFrame, state: State, *, is_training: bool = False) -> Any:
        """Return the value for `table`. In training, `state` is filled in; otherwise it is only read."""
        if self.is_column:
            return table[self.text]
        namespace = _get_default_namespace() | self.context
        namespace |= {alias: importlib.import_module(name) for alias, name in self.modules.items()}
        for identifier, name in self.columns.items():
            column = table[name]
            # A product of large integers would overflow. The levels of a factor keep their integer names.
            is_large = column.dtype.kind == "i" and column.abs().max() > MAX_SAFE_INTEGER
            namespace[identifier] = column.astype(float) if is_large and self.text[:2] != "C(" else column
        namespace["_call"] = partial(_call_function, state, len(table) if is_training else None)
        with translate_errors(self.text):
            return eval(_compile_expression(self.text).code, namespace)


def get_caller_variables() -> dict[str, Any]:
    """Return the variables of the user's calling code, so that a formula can use their functions."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(LIBRARY_MODULE_PREFIXES):
        frame = frame.f_back
    return {**frame.f_globals, **frame.f_locals}


def resolve_expression(
    source: VariableSource, frame: pandas.DataFrame, variables: Mapping[str, Any]
) -> Expression:
    """Resolve each name: as a column of `frame`, or else one of the caller's `variables` or a transform."""
    text = source.text
    if source.is_column:
        return Expression(text, True, {text: text}, {}, {})
    columns = {}
    context = {}
    with translate_errors(text):
        program = _compile_expression(text)
        defaults = _get_default_namespace()
        for identifier in program.value_names:
            name = restore_quoted_names(identifier, "")
            if name in variables and name not in frame:
                context[identifier] = variables[name]
            elif name in frame or (name not in defaults and name not in BUILTIN_TYPE_NAMES):
                columns[identifier] = name
        # A column or a number that is named like a function does not hide it.
        for name in program.function_names:
            if name not in RESERVED_FUNCTIONS and callable(variables.get(name)):
                context[f"_function_{name}"] = variables[name]
            elif f"_function_{name}" not in defaults:
                raise NameError(f"there is no function named {name}")
    modules = {name: value.__name__ for name, value in context.items() if isinstance(value, ModuleType)}
    context = {name: value for name, value in context.items() if name not in modules}
    return Expression(text, False, columns, context, modules)


@lru_cache(maxsize=1)
def _get_default_namespace() -> dict[str, Any]:
    """Return the names that every expression has. The result must not be modified."""
    # formulaic's exp10 is x**10. Its hashed() needs formulaic's own evaluation.
    transforms = TRANSFORMS | dict(RESERVED_FUNCTIONS) | {"exp10": partial(np.power, 10.0)}
    del transforms["hashed"]
    functions = {f"_function_{name}": value for name, value in (vars(builtins) | transforms).items()}
    return transforms | functions | {"_operand": _convert_operand}


def _call_function(
    state: State, training_row_count: int | None, index: int, function: Callable, /, *args: Any, **kwargs: Any
) -> Any:
    """Call a function of some columns. In training, a result without a value for each row is stored."""
    if getattr(function, "__is_stateful_transform__", False):
        return function(*args, **kwargs, _state=state.setdefault(index, {}))
    if index in state:
        return state[index]
    result = function(*args, **kwargs)
    if training_row_count is not None and function is not len:  # len(x) often sizes an array.
        is_scalar = np.isscalar(result) or isinstance(result, pandas.Timestamp | pandas.Timedelta)
        is_array = isinstance(result, np.ndarray | pandas.Series | pandas.DataFrame)
        if is_scalar or (is_array and result.shape[:1] != (training_row_count,)):
            state[index] = result
    return result


def _convert_operand(value: Any, symbol: str) -> Any:
    """Return an operand in the type for which the operator has its mathematical meaning."""
    kind = np.asarray(value).dtype.kind
    if symbol == "^" and kind != "b":
        raise ValueError("^ is the exclusive or of two conditions. Write a power with **, as in I(x**2)")
    if symbol == "~" and kind != "b":
        if not np.isin(value, (0, 1)).all():
            raise ValueError("~ negates a condition, as in I(~(x > 0)), and does not apply to numbers")
        return value == 1
    if symbol == "+" and kind == "b":  # NumPy's sum of two booleans is their disjunction.
        return value * 1
    if symbol == "**" and kind in "biu":
        return value * 1.0
    return value


@lru_cache
def _compile_expression(text: str) -> _Program:
    """Compile `text` so that its calls go through `_call_function`, and operands `_convert_operand`."""
    symbols = {ast.Add: "+", ast.Sub: "+", ast.USub: "+", ast.Pow: "**", ast.BitXor: "^", ast.Invert: "~"}
    value_names: list[str] = []
    function_names: list[str] = []
    bound_names: set[str] = set()
    call_count = 0

    def build_call(name: str, *arguments: Any, keywords: Any = ()) -> ast.Call:
        return ast.Call(ast.Name(name), list(arguments), list(keywords))

    def wrap_operand(operand: ast.expr, operator: ast.AST) -> ast.expr:
        symbol = symbols.get(type(operator))
        return build_call("_operand", operand, ast.Constant(symbol)) if symbol else operand

    class Rewriter(ast.NodeTransformer):
        is_repeated = False  # inside a lambda or a comprehension, where one call has many results

        def visit(self, node: Any) -> Any:
            nonlocal call_count
            match node:
                case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                    return self.visit(ast.Name(make_alias(name)))
                case ast.Call(func=ast.Name(id=name)):
                    function_names.append(name)
                    node.func = ast.Name(f"_function_{name}")
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    bound_names.add(name)
                case ast.Name(id=name) if not name.startswith("_function_"):
                    value_names.append(name)
                case ast.Compare():
                    _check_comparison(node)

            was_repeated = self.is_repeated
            self.is_repeated |= isinstance(node, ast.Lambda) or hasattr(node, "generators")
            name_count = len(value_names)
            self.generic_visit(node)
            self.is_repeated = was_repeated
            may_have_state = not was_repeated and set(value_names[name_count:]) - {"np", "pd", "contr"}

            call_count += 1
            index = ast.Constant(call_count)
            match node:
                case ast.BinOp():
                    node.left = wrap_operand(node.left, node.op)
                    node.right = wrap_operand(node.right, node.op)
                case ast.UnaryOp():
                    node.operand = wrap_operand(node.operand, node.op)
                case ast.Call() if may_have_state:
                    return build_call("_call", index, node.func, *node.args, keywords=node.keywords)
                case ast.Subscript() if may_have_state:
                    return build_call("_call", index, ast.Attribute(node.value, "__getitem__"), node.slice)
            return node

    tree = Rewriter().visit(ast.parse(replace_quoted_names(text).strip(), mode="eval"))
    code = compile(ast.fix_missing_locations(tree), "<formula>", "eval")
    free_names = tuple(name for name in dict.fromkeys(value_names) if name not in bound_names)
    return _Program(code, free_names, tuple(function_names))


def _check_comparison(node: ast.Compare) -> None:
    """Refuse `x > 1 & flag`, which Python reads as `x > (1 & flag)`, and `0 < x < 1`."""
    is_ambiguous = len(node.comparators) > 1
    for operand in (node.left, *node.comparators):
        if isinstance(operand, ast.BinOp) and isinstance(operand.op, ast.BitAnd | ast.BitOr):
            is_ambiguous |= not isinstance(operand.right, ast.Constant)  # k & 1 is a bit mask.
    if is_ambiguous:
        raise ValueError("put each comparison in parentheses, as in I((x > 0) & (x < 1))")
