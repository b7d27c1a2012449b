"""The process that runs the checks. It runs the set-up cells itself, and fetches only the answers.

It reads a job from `runner.py`, and reports events on its standard error, as one JSON object per line.
"""

import ast
import contextlib
import json
import numbers
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from . import kernel
from .channel import Channel
from .connection import MUTATE_ARGUMENT, RETURN_EMPTY, Connection
from .kernel import NAMESPACE
from .proxy import is_proxy
from .static_analysis import find_bound_names, find_read_names, parse_statements
from .variables import VariableSynchronizer

MESSAGES_PER_EVENT = 500
MAX_CHECK_VALUE = 1e300  # a check's value is clipped, since a large int overflows a float

type OutcomeFields = dict[str, Any]  # the keyword arguments of `runner.Outcome`


def main() -> None:
    event_stream = os.fdopen(os.dup(2), "w")
    channel = Channel()
    sys.stdout = sys.stderr = kernel.OutputBuffer()

    def report_event(**event: Any) -> None:
        print(json.dumps(event), file=event_stream, flush=True)

    def exit_process(reason: str) -> NoReturn:
        report_event(stop=reason)
        os._exit(0)

    try:
        job = json.loads(channel.receive_message())
        report_event(ready=True)
        kernel.initialize_process(job["memory_gigabytes"], job["is_sandboxed"])
        connection = Connection(channel, exit_process)
        connection.run_in_worker(kernel.initialize_process, job["memory_gigabytes"], job["is_sandboxed"])
        Checker(job, connection, report_event).run_steps()
    except MemoryError:
        exit_process("memory")
    except BaseException:
        traceback.print_exc(file=event_stream)
        exit_process("crashed")
    exit_process("done")


class Checker:
    """If the job's `permissions` is None, the answers are the master's, and the run records what they use."""

    def __init__(
        self, job: dict[str, Any], connection: Connection, report_event: Callable[..., None]
    ) -> None:
        self.connection = connection
        self.report_event = report_event
        self.steps = job["steps"]
        self.skipped_statements = job["skipped_statements"]
        self.is_validating = job["permissions"] is None
        # JSON has turned the cell indices into strings.
        self.permissions = {int(index): entry for index, entry in (job["permissions"] or {}).items()}
        self.pending_answers = {int(index): sources for index, sources in job["answers"].items()}
        self.modified_names = {index: entry["modified_names"] for index, entry in self.permissions.items()}
        self.message_count = 0
        solutions = [solution for solution, _ in self.pending_answers.values()]
        self.variables = VariableSynchronizer(connection, self.steps, solutions)
        connection.call_context = self.variables.synchronize_call
        connection.on_message = self._count_message

    def run_steps(self) -> None:
        handlers = {"code": self._run_in_worker, "setup": self._run_setup, "check": self._run_check}
        finished_cells = set()
        for step_index, step in enumerate(self.steps):
            if step["is_retry"] and step["cell_index"] in finished_cells:
                continue
            self.report_event(begin=step_index)
            outcome = handlers[step["kind"]](step_index)
            if not outcome.get("error") or outcome["error"] in ("time", "memory"):
                finished_cells.add(step["cell_index"])
            self.report_event(step_index=step_index, outcome=outcome)

    def _count_message(self) -> None:
        self.message_count += 1
        if self.message_count % MESSAGES_PER_EVENT == 0:
            self.report_event(message_count=MESSAGES_PER_EVENT)

    def _iterate_statements(self, step_index: int, count: int, outcome: OutcomeFields) -> Iterator[int]:
        """Yield statement indices. One that exceeded a limit earlier is recorded in `outcome` instead."""
        for statement_index in range(count):
            position = f"{step_index} {statement_index}"
            if position in self.skipped_statements:
                outcome.update(error=self.skipped_statements[position], message="")
            else:
                self.report_event(position=position)
                yield statement_index

    def _run_in_worker(self, step_index: int) -> OutcomeFields:
        """Run a cell in the worker. A statement that fails does not prevent the definitions after it."""
        source = self.steps[step_index]["source"]
        cell_index = self.steps[step_index]["cell_index"]
        nodes = parse_statements(source)
        is_solution = self.is_validating and cell_index in self.pending_answers
        before = self.variables.snapshot_worker() if is_solution else {}
        outcome: OutcomeFields = {}
        with contextlib.redirect_stdout(kernel.OutputBuffer()) as output:
            try:
                self.connection.run_in_worker(kernel.load_cell, source, f"<cell {step_index}>")
            except Exception as error:
                nodes = []
                outcome = _describe_error(error)
            for statement_index in self._iterate_statements(step_index, len(nodes), outcome):
                try:
                    self.connection.run_in_worker(kernel.run_statement, statement_index)
                except Exception as error:
                    if outcome.get("error") in (None, "NotImplementedError"):
                        outcome.update(_describe_error(error), line=nodes[statement_index].lineno)
        if is_solution:
            after = self.variables.snapshot_worker()
            changed_names = {name for name in after if after[name] != before.get(name)}
            self.modified_names[cell_index] = sorted(changed_names | find_bound_names(source))
            outcome["modified_names"] = self.modified_names[cell_index]
        outcome["printed"] = output.getvalue()
        return outcome

    def _run_setup(self, step_index: int) -> OutcomeFields:
        """Run a set-up cell in both processes, from the same random state."""
        source = self.steps[step_index]["source"]
        self._register_preceding_answers(step_index)
        self.variables.fetch_generator_states(source)
        outcome = self._run_in_worker(step_index)
        self.report_event(begin=step_index)
        self._prepare_cell(step_index, apply_mutations=self._has_permission(step_index, MUTATE_ARGUMENT))
        nodes = parse_statements(source)
        codes = kernel.compile_cell(source, f"<cell {step_index}>") if nodes else []
        for statement_index in self._iterate_statements(step_index, len(codes), outcome):
            if not _is_proxy_method_call(nodes[statement_index]):  # the worker has made that call already
                with contextlib.suppress(Exception, SystemExit):
                    eval(codes[statement_index], NAMESPACE)
        self.variables.register_setup(source)
        outcome["used_permissions"] = sorted(self.connection.used_permissions)
        return outcome

    def _run_check(self, step_index: int) -> OutcomeFields:
        step = self.steps[step_index]
        self._register_preceding_answers(step_index)
        position = f"{step_index} 0"
        if position in self.skipped_statements:
            return {"error": self.skipped_statements[position]}
        self.report_event(position=position)
        may_mutate = self._has_permission(step_index, MUTATE_ARGUMENT)
        outcome = self._evaluate_check(step_index, apply_mutations=may_mutate)
        if "error" not in outcome:
            outcome = self._enforce_permissions(step_index, outcome)
        if "error" not in outcome:
            self.variables.reclaim_names(step["source"])
        elif self.connection.has_compared_proxy:
            outcome.setdefault("review_reason", "proxy")
        outcome["used_permissions"] = sorted(self.connection.used_permissions)
        if "error" in outcome or "value" in outcome:
            outcome["altered_names"] = self.variables.find_altered_names(step["source"])
        self.variables.publish_variables(step["public_names"])
        return outcome

    def _enforce_permissions(self, step_index: int, outcome: OutcomeFields) -> OutcomeFields:
        """Revise a passed check's outcome if the answer mutated an argument or returned an empty result."""
        used = self.connection.used_permissions
        if MUTATE_ARGUMENT in used and not self._has_permission(step_index, MUTATE_ARGUMENT):
            # The check must pass both without the mutation, which could forge its expected value,
            # and with it, since it may assert that the argument is unchanged.
            self.report_event(begin=step_index)
            mutated = self._evaluate_check(step_index, apply_mutations=True)
            self.connection.undo_mutations()
            if "error" in mutated or (mutated.get("value") or 0) < (outcome.get("value") or 0):
                return mutated | {"review_reason": "mutation"}
        elif RETURN_EMPTY in used and not self._has_permission(step_index, RETURN_EMPTY):
            return {"error": "ValueError", "message": "the answer is empty", "review_reason": "empty"}
        return outcome

    def _evaluate_check(self, step_index: int, *, apply_mutations: bool) -> OutcomeFields:
        filename = f"<cell {step_index}>"
        value: Any = None
        self._prepare_cell(step_index, apply_mutations=apply_mutations)
        try:
            for code in kernel.compile_cell(self.steps[step_index]["source"], filename):
                value = eval(code, NAMESPACE)
        except MemoryError:
            raise
        except BaseException as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == filename]
            return _describe_error(error) | {"line": lines[-1] if lines else 0}
        if type(value) is np.ndarray and value.shape == ():
            value = value[()]
        if type(value) in (bool, np.bool_):
            return {"verdict": bool(value)}
        if issubclass(type(value), numbers.Real):
            return {"value": float(max(min(value, MAX_CHECK_VALUE), -MAX_CHECK_VALUE))}
        return {}

    def _get_granted_permissions(self, step_index: int) -> list[str] | None:
        if self.is_validating:
            return None
        return self.permissions[self.steps[step_index]["cell_index"]]["operations"]

    def _has_permission(self, step_index: int, operation: str) -> bool:
        granted = self._get_granted_permissions(step_index)
        return granted is None or operation in granted

    def _register_preceding_answers(self, step_index: int) -> None:
        """From this step on, the student supplies what the master's earlier answer cells define."""
        cell_index = self.steps[step_index]["cell_index"]
        for answer_index in [index for index in self.pending_answers if index < cell_index]:
            solution, handout_source = self.pending_answers.pop(answer_index)
            modified_names = self.modified_names.get(answer_index, [])
            self.variables.register_answer(solution, handout_source, modified_names)

    def _prepare_cell(self, step_index: int, *, apply_mutations: bool) -> None:
        source = self.steps[step_index]["source"]
        self.connection.begin_cell(self._get_granted_permissions(step_index), apply_mutations=apply_mutations)
        self.variables.fetch_inputs(source)
        for name in find_read_names(source) - find_bound_names(source):
            self.connection.record_empty_value(self.variables.fetched_values.get(name))


def _is_proxy_method_call(node: ast.stmt) -> bool:
    """Whether the statement is such as `tally.add(1)`, where `tally` is a student's object."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return is_proxy(NAMESPACE.get(name))
    return False


def _describe_error(error: BaseException) -> OutcomeFields:
    return {"error": type(error).__name__, "message": kernel.format_error(error)}
