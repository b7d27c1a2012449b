"""Which process owns each global variable, and the copying of variables between the two."""

import ast
import contextlib
import random
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import kernel, random_state
from .connection import Connection
from .kernel import NAMESPACE
from .proxy import is_proxy
from .static_analysis import (
    find_bound_names,
    find_function_globals,
    find_read_names,
    find_words,
    parse_statements,
)

MISSING = sentinel("MISSING")


class VariableSynchronizer:
    """The checker fetches only the variables that an answer defines. It has its own copy of all others."""

    def __init__(self, connection: Connection, steps: list[dict[str, Any]], solutions: list[str]) -> None:
        self.connection = connection
        master_sources = [step["source"] for step in steps if step["kind"] != "code"]
        setup_sources = [step["source"] for step in steps if step["kind"] == "setup"]
        student_sources = [step["source"] for step in steps if step["kind"] == "code"]
        self.master_words = sorted(find_words("\n".join(master_sources)))
        self.student_words = find_words("\n".join(student_sources))
        self.helper_globals: set[str] = set().union(*map(find_function_globals, master_sources))
        # A check may assign these for the student's functions to read. Its other variables stay private.
        self.shared_names: set[str] = set().union(*map(find_function_globals, setup_sources + solutions))
        self.student_names: set[str] = set()
        self.setup_names: set[str] = set()
        self.fetched_values: dict[str, Any] = {}
        self.synchronized_values: dict[str, Any] = {}
        self.is_reseeded = False
        for module in np.random, random:
            vars(module)["seed"] = self._wrap_seed_function(module.seed)

    def snapshot_worker(self) -> dict[str, str]:
        """Snapshot the worker's variables whose names occur in a set-up cell or a check."""
        return self.connection.run_in_worker(kernel.snapshot_variables, self.master_words)

    def register_answer(self, solution: str, handout_source: str, modified_names: list[str]) -> None:
        """Make the student the owner of the names that the master's solution modifies, except imports."""
        handout_statements = set(map(ast.unparse, parse_statements(handout_source)))
        imported: dict[str, Any] = {}
        for node in parse_statements(solution):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            statement = ast.unparse(node)
            bindings: dict[str, Any] = {}
            with contextlib.suppress(Exception):
                exec(statement, {}, bindings)
            for name, value in bindings.items():
                is_module = isinstance(value, types.ModuleType)
                # A function that only the solution imports may itself be the answer.
                if statement in handout_statements or is_module or NAMESPACE.get(name) is value:
                    imported[name] = value
        NAMESPACE.update(imported)
        self.student_names = (self.student_names | set(modified_names)) - imported.keys()

    def register_setup(self, source: str) -> None:
        """Record the names and classes that a set-up cell has defined in both processes."""
        self.reclaim_names(source)
        bound_names = find_bound_names(source)
        self.setup_names |= bound_names
        for name in bound_names & NAMESPACE.keys():
            value = NAMESPACE[name]
            if issubclass(type(value), type) and value.__module__ == "__main__":
                self.connection.setup_classes.add(value)

    def reclaim_names(self, source: str) -> None:
        """Take ownership of the names that this cell of the master has assigned."""
        for name in find_bound_names(source):
            if NAMESPACE.get(name, MISSING) is not self.fetched_values.get(name):
                self.student_names.discard(name)

    def fetch_generator_states(self, source: str) -> None:
        """Advance the generators that the cell reads to their states in the worker."""
        names = sorted(find_read_names(source) - self.student_names)
        with contextlib.suppress(Exception):
            states = self.connection.run_in_worker(kernel.get_generator_states, names)
            for name, generator in kernel.get_generators(names).items():
                random_state.set_state(generator, states[name])

    def fetch_inputs(self, source: str) -> None:
        """Fetch the student's variables that the cell, or a helper function, may read."""
        self.fetched_values = {}
        self._fetch_variables(self.student_names & (find_read_names(source) | self.helper_globals))
        self.synchronized_values = {name: NAMESPACE.get(name, MISSING) for name in self.shared_names}
        self.is_reseeded = False

    @contextlib.contextmanager
    def synchronize_call(self) -> Iterator[None]:
        """Keep `shared_names` equal in both processes, before and after a call to the student's code."""
        self._push_shared_variables()
        yield
        stale_names = {
            name
            for name, value in self.fetched_values.items()
            if name in self.shared_names and NAMESPACE.get(name, MISSING) is value and not is_proxy(value)
        }
        if stale_names:
            self._fetch_variables(stale_names)
            self.synchronized_values |= {name: self.fetched_values[name] for name in stale_names}

    def publish_variables(self, public_names: list[str]) -> None:
        """Send what the visible part of a check assigns, since the student's later cells may read it."""
        with contextlib.suppress(Exception):
            self._push_shared_variables()
        for name in sorted(set(public_names) & self.student_words & NAMESPACE.keys()):
            with contextlib.suppress(Exception):
                self.connection.run_in_worker(kernel.update_variables, {name: NAMESPACE[name]}, [])

    def find_altered_names(self, source: str) -> list[str]:
        """Return the set-up variables that this check reads and whose values differ in the worker."""
        input_names = find_read_names(source) - find_bound_names(source)
        names = sorted(input_names & (self.setup_names - self.student_names))
        try:
            worker_hashes = self.connection.run_in_worker(kernel.hash_variables, names)
            checker_hashes = kernel.hash_variables(names)
            return [name for name, digest in checker_hashes.items() if worker_hashes.get(name) != digest]
        except Exception:
            return names

    def _fetch_variables(self, names: set[str]) -> None:
        for name in sorted(names):
            try:
                NAMESPACE[name] = self.connection.run_in_worker(kernel.get_variable, name)
            except Exception:
                NAMESPACE.pop(name, None)
            self.fetched_values[name] = NAMESPACE.get(name, MISSING)

    def _push_shared_variables(self) -> None:
        previous = self.synchronized_values
        current = {name: NAMESPACE.get(name, MISSING) for name in previous}
        changed = {name: value for name, value in current.items() if value is not previous[name]}
        if changed:
            self.synchronized_values = current
            assigned = {name: value for name, value in changed.items() if value is not MISSING}
            deleted_names = sorted(changed.keys() - assigned.keys())
            self.connection.run_in_worker(kernel.update_variables, assigned, deleted_names)
        if self.is_reseeded:
            self.is_reseeded = False
            self.connection.run_in_worker(random_state.set_global_states, kernel.get_generator_states([]))

    def _wrap_seed_function(self, seed: Callable[..., None]) -> Callable[..., None]:
        def set_seed(*args: Any, **kwargs: Any) -> None:
            seed(*args, **kwargs)
            self.is_reseeded = True

        return set_seed
