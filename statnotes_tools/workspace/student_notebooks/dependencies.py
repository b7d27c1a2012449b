"""Find the earlier statements of a notebook that a cell depends on, by analysing names.

Mutation is recognised in an item or attribute assignment, in a call of one of `MUTATING_METHODS`, and in
any use of a generator whose name contains "rng". Mutation through an alias or an argument is not.
"""

import ast
import symtable
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

MUTATING_METHODS = frozenset(
    "add append clear discard extend fill insert pop remove reverse setdefault sort update".split()  # noqa: SIM905
)
_FUNCTION_NODES = (ast.FunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSION_NODES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CONDITIONAL_NODES = (ast.If, ast.Try, ast.While, ast.Match)


@dataclass
class _NameUsage:
    """The global names that one statement uses."""

    read: set[str] = field(default_factory=set)  # Before the statement binds them.
    bound: set[str] = field(default_factory=set)
    mutated: set[str] = field(default_factory=set)  # Or bound only on some branches.
    deferred: set[str] = field(default_factory=set)  # Read when a function that it defines is called.

    def visit_node(self, node: ast.AST) -> None:
        """Visit `node` in the order of its evaluation."""
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                self.bound.add(name)
            case ast.Name(id=name):
                self.read |= {name} - self.bound
            case ast.alias(name=name, asname=alias):
                (self.mutated if "." in name and not alias else self.bound).add(alias or name.split(".")[0])
            case ast.Assign(targets=targets, value=value):
                self.visit_nodes([value, *targets])
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target, value):
                self.visit_nodes([value, target])
            case ast.AugAssign(target=ast.Name(id=name), value=value):
                self.visit_nodes([ast.Name(name), value])
                self.mutated.add(name)
            case ast.For():
                self.visit_nodes([node.iter, node.target, *node.body, *node.orelse])
            case _ if isinstance(node, _FUNCTION_NODES):
                self._visit_function(node)
            case _ if isinstance(node, _COMPREHENSION_NODES):
                outer_names = set(self.bound)
                for generator in node.generators:
                    self.visit_nodes([generator.iter, generator.target, *generator.ifs])
                children = ast.iter_child_nodes(node)
                self.visit_nodes(child for child in children if child not in node.generators)
                self.bound = outer_names
            case _ if isinstance(node, _CONDITIONAL_NODES):
                outer_names = set(self.bound)
                for child in ast.iter_child_nodes(node):
                    self.visit_node(child)
                    self.mutated |= self.bound - outer_names
                    self.bound = set(outer_names)
            case _:
                self.visit_nodes(ast.iter_child_nodes(node))

    def visit_nodes(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.visit_node(node)

    def _visit_function(self, node: ast.FunctionDef | ast.Lambda | ast.ClassDef) -> None:
        table = symtable.symtable(ast.unparse(node), "<cell>", "exec")
        # Decorators and default values are evaluated at once.
        self.read |= {
            symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()
        } - self.bound
        self.deferred.update(_iterate_global_names(table))
        if not isinstance(node, ast.Lambda):
            self.bound.add(node.name)


def _iterate_global_names(table: symtable.SymbolTable) -> Iterator[str]:
    for child in table.get_children():
        yield from (symbol.get_name() for symbol in child.get_symbols() if symbol.is_global())
        yield from _iterate_global_names(child)


def _iterate_mutated_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
                target: ast.expr = node
            case ast.Call(func=ast.Attribute(attr=method) as target) if method in MUTATING_METHODS:
                pass
            case ast.Global(names=names):
                yield from names
                continue
            case _:
                continue
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        if isinstance(target, ast.Name):
            yield target.id


class DependencyGraph:
    """The statements of a notebook's code cells, each with the earlier statements that it needs."""

    def __init__(self, cell_sources: Sequence[str]) -> None:
        self._statements: list[ast.stmt | str] = []  # The source of a cell, if it is not Python.
        self._cell_indices: list[int] = []
        self._dependencies: list[set[int]] = []
        self._writers: dict[str, set[int]] = {}  # The statements that gave each name its present value.
        self._deferred_names: dict[str, set[str]] = {}  # What a call of each name's value may read.
        self._stateful_names: set[str] = set()  # Mutated by some function, whenever it is called.
        self._module_names: set[str] = set()
        self._is_analyzable = True
        for cell_index, source in enumerate(cell_sources):
            self._add_cell(cell_index, source)

    def select_prerequisites(self, cell_indices: Sequence[int]) -> list[str]:
        """The source of the earlier statements that these consecutive cells need, in order.

        The first cell is always included, since it has the imports and the style.
        """
        pending = [
            index
            for index, cell_index in enumerate(self._cell_indices)
            if cell_index in cell_indices or cell_index == 0 or not self._is_analyzable
        ]
        selected = set(pending)
        while pending:
            dependencies = self._dependencies[pending.pop()] - selected
            selected |= dependencies
            pending += dependencies
        earlier_indices = sorted(index for index in selected if self._cell_indices[index] < cell_indices[0])
        statements = [self._statements[index] for index in earlier_indices]
        return [item if isinstance(item, str) else ast.unparse(item) for item in statements]

    def _add_cell(self, cell_index: int, source: str) -> None:
        try:
            statements = ast.parse(source).body
        except SyntaxError:  # IPython's own syntax can do anything, so every earlier cell is needed.
            self._is_analyzable = False
            self._append_statement(cell_index, source, set())
            return
        for statement in statements:
            dependencies = self._register_statement(statement)
            self._append_statement(cell_index, statement, dependencies)

    def _append_statement(self, cell_index: int, statement: ast.stmt | str, dependencies: set[int]) -> None:
        self._statements.append(statement)
        self._cell_indices.append(cell_index)
        self._dependencies.append(dependencies)

    def _register_statement(self, statement: ast.stmt) -> set[int]:
        """Update the writers of the names that `statement` changes. Returns its dependencies."""
        usage = _NameUsage()
        usage.visit_node(statement)
        is_definition = isinstance(statement, ast.FunctionDef)
        deferred_names = self._expand_deferred_names(usage.read, usage.deferred)
        read_names = usage.read if is_definition else usage.read | deferred_names
        mutated_names = set(_iterate_mutated_names(statement)) - self._module_names
        self._stateful_names |= mutated_names & usage.deferred
        if is_definition:
            mutated_names = set()
        else:
            mutated_names &= read_names
            mutated_names |= usage.mutated
            mutated_names |= {name for name in read_names if "rng" in name or name in self._stateful_names}
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._module_names |= usage.bound
            self._is_analyzable &= "*" not in usage.bound

        dependencies = {index for name in read_names for index in self._writers.get(name, ())}
        index = len(self._statements)
        for name in mutated_names:
            self._writers.setdefault(name, set()).add(index)
            self._deferred_names.setdefault(name, set()).update(deferred_names)
        for name in usage.bound:
            self._writers[name] = {index}
            self._deferred_names[name] = set(deferred_names)
        return dependencies

    def _expand_deferred_names(self, read_names: set[str], deferred_names: set[str]) -> set[str]:
        """`deferred_names`, and every name that a function reachable from either set may read."""
        expanded = set(deferred_names)
        pending = [*read_names, *deferred_names]
        while pending:
            new_names = self._deferred_names.get(pending.pop(), set()) - expanded
            expanded |= new_names
            pending += new_names
        return expanded
