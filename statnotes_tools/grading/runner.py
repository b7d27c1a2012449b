"""Execution of a notebook's steps in a checker and a worker process (see `boundary`), within limits.

A statement that exceeds a limit may not be interruptible, so both processes restart and skip it.
"""

import contextlib
import json
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from .boundary.channel import frame_message
from .boundary.kernel import MAX_THREAD_COUNT
from .limits import POLL_SECONDS, Limits, ResourceMonitor
from .master import Master
from .sandbox import IMPORT_ROOT, SANDBOX_HOME, get_user_site_paths
from .schedule import Step

ENVIRONMENT = frozendict(
    OPENBLAS_NUM_THREADS="1",  # one notebook runs on each core
    OMP_NUM_THREADS="1",
    MALLOC_ARENA_MAX="1",  # unused arenas would count towards the memory limit
    MPLBACKEND="agg",
    PIP_NO_INDEX="1",  # `!pip install` fails immediately
    PYTHONHASHSEED="0",  # a second run gives the same marks
    PYTHONUTF8="1",  # overrides a PYTHONUTF8=0 that is inherited without the sandbox
)
EXTRA_ATTEMPT_COUNT = 4  # in addition to one attempt for each question
# The status and the start of the note for a run that did not finish, by its last stop reason.
FAILURES = frozendict(
    crashed=("dead_kernel", "Python stopped"),
    processes=("too_many_processes", f"More than {MAX_THREAD_COUNT} processes and threads were running"),
    memory=("out_of_memory", "The memory limit was exceeded repeatedly, last"),
)
TIMEOUT_FAILURE = ("timeout", "The time limit was exceeded repeatedly, last")


@dataclass(frozen=True)
class CellPermissions:
    """What the master's own answers did at one cell, which is all that a student's may do."""

    modified_names: list[str]  # the variables that an answer cell assigns or mutates
    operations: list[str]  # operator and method names, MUTATE_ARGUMENT, RETURN_EMPTY and RETURN_OBJECT


@dataclass(frozen=True)
class Outcome:
    """The result of a step. `error` is an exception's class name, or the limit "time" or "memory"."""

    error: str = ""
    message: str = ""
    line: int = 0
    printed: str = ""
    value: float | None = None  # a check's final expression, if it is a number
    verdict: bool | None = None  # or if it is a boolean
    review_reason: str = ""  # "proxy", "mutation" or "empty"
    altered_names: list[str] = field(default_factory=list)  # set-up variables that differ in the worker
    modified_names: list[str] = field(default_factory=list)
    used_permissions: list[str] = field(default_factory=list)

    def format_error(self) -> str:
        if self.error in ("time", "memory"):
            return f"no result: it ran out of {self.error}"
        message = self.message.strip()
        return f"{self.error}: {message}" if message else self.error


class StepResult(NamedTuple):
    step: Step
    outcome: Outcome


@dataclass(frozen=True)
class Run:
    """The results of the steps that ran, or a status other than "ok" with its cause."""

    status: str
    results: list[StepResult] = field(default_factory=list)
    cause: str = ""
    skipped_statements: dict[str, str] = field(default_factory=dict)  # the exceeded limit, by position


@dataclass
class Attempt:
    """What one pair of processes reported."""

    stop_reason: str = ""  # "done", "crashed", or the limit that was exceeded
    position: str = ""  # "STEP_INDEX STATEMENT_INDEX", or "" before the first step
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # by step index
    stderr: bytes = b""


@dataclass(frozen=True)
class Runner:
    master: Master
    limits: Limits = Limits()
    sandbox_command: tuple[str, ...] = ()
    cancel_event: threading.Event = field(default_factory=threading.Event)
    student_files: dict[Path, Path] = field(default_factory=dict)  # the source, by path in the worker

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.sandbox_command)

    def run_steps(
        self,
        steps: list[Step],
        permissions: dict[int, CellPermissions] | None,
        skipped_statements: dict[str, str] | None = None,
    ) -> Run:
        """Run the steps. `permissions` is by master cell index, or None to run the master's own answers."""
        skipped_statements = dict(skipped_statements or {})
        job = self._build_job(steps, permissions)
        for _ in range(len(self.master.questions) + EXTRA_ATTEMPT_COUNT):
            attempt = self._run_attempt(job | {"skipped_statements": skipped_statements})
            if attempt.stop_reason == "done":
                results = [StepResult(steps[index], outcome) for index, outcome in attempt.outcomes.items()]
                return Run("ok", results, skipped_statements=skipped_statements)
            if not attempt.position:
                cause = _extract_error(attempt.stderr) or attempt.stop_reason
                raise ValueError(f"Python could not start for grading: {cause}")
            is_recoverable = attempt.stop_reason in ("time", "idle", "memory")
            if not is_recoverable or attempt.position in skipped_statements:
                break
            skipped_statements[attempt.position] = "memory" if attempt.stop_reason == "memory" else "time"
        last_step = steps[int(attempt.position.split()[0])]
        status, cause = FAILURES.get(attempt.stop_reason, TIMEOUT_FAILURE)
        return Run(status, cause=f"{cause} in {last_step.label}.")

    def _build_job(self, steps: list[Step], permissions: dict[int, CellPermissions] | None) -> dict[str, Any]:
        master = self.master
        answers = {
            index: (cell.source, master.handout_sources[index])
            for index, cell in enumerate(master.cells)
            if master.roles[index] == "answer" and cell.cell_type == "code"
        }
        encoded_permissions = None
        if permissions is not None:
            encoded_permissions = {index: asdict(entry) for index, entry in permissions.items()}
        return {
            "steps": list(map(asdict, steps)),
            "answers": answers,
            "permissions": encoded_permissions,
            "memory_gigabytes": self.limits.memory_gigabytes,
            "is_sandboxed": self.is_sandboxed,
        }

    def _run_attempt(self, job: dict[str, Any]) -> Attempt:
        worker_files = self.master.handout_files
        checker_files = worker_files + self.master.hidden_files
        with self._start_process("checker", checker_files, {}, subprocess.PIPE, subprocess.PIPE) as checker:
            assert checker.stdin and checker.stdout and checker.stderr
            with contextlib.suppress(BrokenPipeError):
                checker.stdin.write(frame_message(json.dumps(job).encode()))
                checker.stdin.flush()
            # The worker shares the pipe, so it must not start until the checker has read the job from it.
            stderr = b""
            while not (line := checker.stderr.readline()).startswith(b'{"ready"'):
                if not line:
                    return Attempt(stop_reason="crashed", stderr=stderr)
                stderr += line
            with self._start_process(
                "worker", worker_files, self.student_files, checker.stdout, checker.stdin
            ) as worker:
                assert worker.stderr
                checker.stdin.close()
                checker.stdout.close()
                monitor = ResourceMonitor(
                    worker.pid, checker.pid, self.limits, is_sandboxed=self.is_sandboxed
                )
                try:
                    attempt = self._collect_events(checker.stderr, monitor)
                finally:
                    monitor.kill_processes()
                if not attempt.position:
                    attempt.stderr += worker.stderr.read()
                return attempt

    def _collect_events(self, event_stream: IO[bytes], monitor: ResourceMonitor) -> Attempt:
        """Read the checker's events until it stops or a limit is exceeded."""
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_enqueue_lines, args=(event_stream, lines), daemon=True).start()
        attempt = Attempt()
        last_poll_time = time.monotonic()
        while not self.cancel_event.is_set():
            try:
                line = lines.get(timeout=POLL_SECONDS)
            except queue.Empty:
                line = b""
            if line.startswith(b"{"):
                _apply_event(json.loads(line), attempt, monitor)
            else:
                attempt.stderr += line
            if attempt.stop_reason:
                return attempt
            elapsed_seconds = time.monotonic() - last_poll_time
            if lines.empty() and elapsed_seconds >= POLL_SECONDS:
                last_poll_time += elapsed_seconds
                # No limit applies before the first step, when only the grader's own modules are loading.
                limit = monitor.find_exceeded_limit(elapsed_seconds) if attempt.position else ""
                if limit and lines.empty():  # a new event would mean that the statement has finished
                    attempt.stop_reason = limit
                    return attempt
        raise InterruptedError("grading was canceled")

    @contextlib.contextmanager
    def _start_process(
        self, module_name: str, files: list[Path], student_files: dict[Path, Path], stdin: Any, stdout: Any
    ) -> Iterator[subprocess.Popen]:
        """Run a module of `boundary`, with these files in its working directory, and kill it on exit."""
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as working_directory,
            contextlib.ExitStack() as open_files,
        ):
            command = list(self.sandbox_command)
            descriptors = []
            for file, source in student_files.items():
                if self.is_sandboxed:  # a writable copy, which counts towards the memory limit
                    descriptors.append(open_files.enter_context(source.open("rb")).fileno())
                    command += ["--file", str(descriptors[-1]), f"{SANDBOX_HOME}/{file}"]
                else:
                    _copy_file(source, Path(working_directory, file))
            for file in files:
                source = (self.master.path.parent / file).resolve()
                if self.is_sandboxed:
                    command += ["--ro-bind", str(source), f"{SANDBOX_HOME}/{file}"]
                else:
                    _copy_file(source, Path(working_directory, file))
            # This binds no name in `__main__`, which is the notebook's namespace.
            script = f"__import__('importlib').import_module('{__package__}.boundary.{module_name}').main()"
            process = subprocess.Popen(
                [*command, sys.executable, "-P", "-c", script],
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                cwd=working_directory,
                env=self._build_environment(Path(working_directory)),
                start_new_session=True,  # otherwise Ctrl+C would be recorded as the student's crash
                pass_fds=descriptors,
            )
            open_files.close()
            with contextlib.suppress(BrokenPipeError), process:
                try:
                    yield process
                finally:
                    process.kill()

    def _build_environment(self, working_directory: Path) -> dict[str, str]:
        python_path = os.pathsep.join([str(IMPORT_ROOT), *get_user_site_paths()])
        environment = {**ENVIRONMENT, "PYTHONPATH": python_path}
        if self.is_sandboxed:
            search_path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
            return environment | {"HOME": SANDBOX_HOME, "USER": "student", "PATH": search_path}
        return {**os.environ, **environment, "IPYTHONDIR": str(working_directory / ".ipython")}


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.copy(target, preserve_metadata=True)


def _enqueue_lines(stream: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with contextlib.suppress(ValueError):  # the stream is closed once the processes are killed
        for line in stream:
            lines.put(line)
    lines.put(b'{"stop": "crashed"}')


def _apply_event(event: dict[str, Any], attempt: Attempt, monitor: ResourceMonitor) -> None:
    match event:
        case {"stop": reason}:
            attempt.stop_reason = reason
        case {"begin": step_index}:
            attempt.position = f"{step_index} 0"
            monitor.begin_cell()
        case {"position": position}:
            attempt.position = position
        case {"message_count": message_count}:
            monitor.add_message_allowance(message_count)
        case {"step_index": step_index, "outcome": fields}:
            attempt.outcomes[step_index] = Outcome(**fields)


def _extract_error(stderr: bytes) -> str:
    """Return the line of a traceback that names the exception, or else the last three lines."""
    lines = stderr.decode(errors="replace").strip().splitlines()
    error_lines = [line for line in lines if re.match(r"\w*Error\b", line)]
    return error_lines[-1] if error_lines else " ".join(lines[-3:])
