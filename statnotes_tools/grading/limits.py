"""Resource limits, which are monitored from outside a submission's processes."""

import contextlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil

from .boundary.kernel import MAX_THREAD_COUNT
from .sandbox import TMPFS_DIRECTORIES

POLL_SECONDS = 0.2
# A message between the processes costs up to this much CPU time, and nothing in the student's own kernel.
MESSAGE_SECONDS = 3e-4
MAX_ALLOWANCE_FACTOR = 4  # times the CPU limit, since an infinite loop may send messages too
BUBBLEWRAP_PROCESS_COUNT = 2  # the ancestors of Python in a sandbox


@dataclass(frozen=True)
class Limits:
    cpu_seconds: int = 30  # for one cell
    memory_gigabytes: int = 2  # for all of a submission's processes and temporary files

    @property
    def idle_seconds(self) -> int:
        """The timeout for a cell that sleeps or blocks. Time in the run queue does not count."""
        return 3 * self.cpu_seconds + 5

    @property
    def memory_bytes(self) -> int:
        return self.memory_gigabytes * 2**30


class ResourceMonitor:
    """Measures what the worker and the checker have used since the current cell began."""

    def __init__(self, worker_pid: int, checker_pid: int, limits: Limits, *, is_sandboxed: bool) -> None:
        self.limits = limits
        self.is_sandboxed = is_sandboxed
        self.worker = psutil.Process(worker_pid)
        self.worker_processes = [self.worker]
        self.checker_processes = _list_process_tree(psutil.Process(checker_pid))
        self.begin_cell()

    @property
    def processes(self) -> list[psutil.Process]:
        return self.worker_processes + self.checker_processes

    def begin_cell(self) -> None:
        self.worker_processes = [process for process in self.worker_processes if process.is_running()]
        # Listing a tree reads the whole process table, so skip it once Python has been found.
        if len(self.worker_processes) <= BUBBLEWRAP_PROCESS_COUNT:
            self.worker_processes = _list_process_tree(self.worker)
        self.total_cpu_seconds = self._measure_cpu_seconds()
        self.cell_cpu_seconds = 0.0
        self.cell_idle_seconds = 0.0
        self.allowance_seconds = 0.0

    def add_message_allowance(self, message_count: int) -> None:
        self.allowance_seconds = min(
            self.allowance_seconds + message_count * MESSAGE_SECONDS,
            MAX_ALLOWANCE_FACTOR * self.limits.cpu_seconds,
        )

    def find_exceeded_limit(self, elapsed_seconds: float) -> str:
        """Take a measurement, and return "processes", "memory", "time", "idle" or ""."""
        self.worker_processes = _list_process_tree(self.worker)
        if sum(_map_processes(psutil.Process.num_threads, self.worker_processes)) > MAX_THREAD_COUNT:
            return "processes"
        if self._is_over_memory_limit():
            return "memory"
        total_cpu_seconds = self._measure_cpu_seconds()
        self.cell_cpu_seconds += max(total_cpu_seconds - self.total_cpu_seconds, 0)
        self.total_cpu_seconds = total_cpu_seconds
        statuses = _map_processes(psutil.Process.status, self.processes)
        # Other systems report a sleeping process as running.
        if psutil.STATUS_RUNNING not in statuses or not psutil.LINUX:
            self.cell_idle_seconds += min(elapsed_seconds, 2 * POLL_SECONDS)
        if self.cell_cpu_seconds > self.limits.cpu_seconds + self.allowance_seconds:
            return "time"
        return "idle" if self.cell_idle_seconds > self.limits.idle_seconds else ""

    def kill_processes(self) -> None:
        _map_processes(psutil.Process.kill, self.processes + _list_process_tree(self.worker))

    def _measure_cpu_seconds(self) -> float:
        return sum(_map_processes(_get_cpu_seconds, self.processes))

    def _is_over_memory_limit(self) -> bool:
        available_bytes = self.limits.memory_bytes
        if self.is_sandboxed and len(self.worker_processes) > BUBBLEWRAP_PROCESS_COUNT:
            python_pid = self.worker_processes[BUBBLEWRAP_PROCESS_COUNT].pid
            for directory in TMPFS_DIRECTORIES:
                with contextlib.suppress(OSError):
                    available_bytes -= shutil.disk_usage(f"/proc/{python_pid}/root{directory}").used
        if sum(_map_processes(_get_rss, self.worker_processes)) <= available_bytes:
            return False
        # RSS counts a page that forked processes share once for each. PSS does not, but is slower to read.
        return not psutil.LINUX or sum(_map_processes(_get_pss, self.worker_processes)) > available_bytes


def _get_cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def _get_rss(process: psutil.Process) -> int:
    return process.memory_info().rss


def _get_pss(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.AccessDenied:
        return _get_rss(process)


def _list_process_tree(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def _map_processes(function: Callable[[psutil.Process], Any], processes: list[psutil.Process]) -> list[Any]:
    """Apply the function to each process, skipping any that has exited."""
    results = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            results.append(function(process))
    return results
