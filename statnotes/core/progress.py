"""A progress bar that appears only if a call takes several seconds."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
lazy from IPython.display import display
lazy from tqdm import tqdm

DELAY_SECONDS = 3.0  # before the bar appears


class _DisplayStream:
    """A stream for tqdm that updates one output of a cell. On stderr, an erased bar looks like an error."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        self._handle.update({"text/plain": text.strip()}, raw=True)


class Progress:
    """A count of completed work. It creates its bar, and imports tqdm, only after `delay_seconds`."""

    def __init__(self, total: int | None, unit: str, delay_seconds: float) -> None:
        self.total = total
        self.unit = unit
        self._completed_count = 0
        self._display_time = time.perf_counter() + delay_seconds
        self._bar: Any = None

    def update(self, count: int = 1) -> None:
        self._completed_count += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.perf_counter() >= self._display_time:
            self._bar = self._create_bar()

    def _create_bar(self) -> Any:
        kernel = _get_kernel()
        # When a program executes a notebook, the outputs must not depend on timing.
        is_noninteractive = kernel is not None and not kernel.get_parent().get("content", {}).get(
            "allow_stdin"
        )
        return tqdm(
            total=self.total,
            initial=self._completed_count,
            unit=self.unit,
            leave=False,
            disable=is_noninteractive,
            file=None if kernel is None or is_noninteractive else _DisplayStream(),
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


_outermost_progress: ContextVar[Progress | None] = ContextVar("outermost_progress", default=None)


@contextmanager
def track_progress(total: int | None = None, unit: str = " evaluations") -> Iterator[Progress]:
    """Yield a `Progress` to update. With no `total`, `count_evaluations` updates it.

    Of nested bars, only the outermost is displayed.
    """
    if _outermost_progress.get() is not None:
        yield Progress(total, unit, delay_seconds=math.inf)
        return
    progress = Progress(total, unit, DELAY_SECONDS)
    token = _outermost_progress.set(progress)
    try:
        yield progress
    finally:
        _outermost_progress.reset(token)
        progress.close()


def show_progress[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a public call that runs a search: track its progress, and ignore floating-point errors."""
    return np.errstate(all="ignore")(track_progress()(function))


def count_evaluations(count: int) -> None:
    """Count evaluations of a user's function, for work whose total is not known in advance."""
    progress = _outermost_progress.get()
    if progress is not None:
        progress.update(count if progress.total is None else 0)


def _get_kernel() -> Any:
    """The Jupyter kernel that is running this code, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)
