"""Execute notebooks, and store the outputs that nbval compares."""

import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from statnotes_tools.errors import BookError

from .directory import NOTEBOOK_METADATA
from .kernel import create_kernel_manager

if sys.platform != "win32":
    import resource

CELL_TIMEOUT_SECONDS = 600
MAX_CONCURRENT_KERNELS = 8
MIN_OPEN_FILE_LIMIT = 4096
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
# An InferenceWarning is printed without a line number, so it does not match.
_PYTHON_WARNING = re.compile(r":\d+: \w*Warning: ")


class ExecutionError(BookError):
    """The failure of one or more notebooks."""

    def __init__(self, messages: dict[Path, str]) -> None:
        super().__init__("\n\n".join(messages.values()))
        self.paths = list(messages)


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise BookError(f"{path.name} is not a notebook: {error}") from None


def is_solution(cell: NotebookNode) -> bool:
    return "solution" in cell.metadata.get("tags", [])


def execute_notebook(notebook: NotebookNode, path: Path, *, static: bool) -> None:
    """Replace the outputs of `notebook` by running it in the directory of `path`. Warnings are errors.

    With `static`, explorers store their frames for the site and create no widgets.
    """
    _check_solution_tags(notebook, path)
    env = {
        **os.environ,
        "OPENBLAS_NUM_THREADS": "1",  # Notebooks run concurrently.
        "STATNOTES_STATIC": "1" if static else "",
    }
    with TemporaryDirectory() as socket_directory:
        client = NotebookClient(
            notebook,
            km=create_kernel_manager(Path(socket_directory)),
            timeout=CELL_TIMEOUT_SECONDS,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            extra_arguments=["--log-level=ERROR"],
        )
        try:
            client.execute(cwd=str(path.parent), env=env, cleanup_kc=True)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise BookError(f"{path.name}: {_ANSI_COLOR.sub('', str(error))}") from None
    _check_no_warnings(notebook, path)


def _check_solution_tags(notebook: NotebookNode, path: Path) -> None:
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and "{solution" in cell.source and not is_solution(cell):
            raise BookError(f"{path.name}: this cell needs the tag `solution`:\n{cell.source[:200]}")


def _check_no_warnings(notebook: NotebookNode, path: Path) -> None:
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr" and _PYTHON_WARNING.search(output.text):
                raise BookError(
                    f"{path.name}: this cell emitted a warning:\n{cell.source}\n\n{output.text[:1000]}"
                )


def refresh_outputs(path: Path) -> None:
    """Execute a notebook and store only its text outputs, which keeps the file small and diffable."""
    notebook = read_notebook(path)
    execute_notebook(notebook, path, static=False)
    notebook.metadata = NOTEBOOK_METADATA
    for cell in notebook.cells:
        if is_solution(cell) and "{solution}" not in cell.source:
            _collapse_cell(cell)
        for output in cell.get("outputs", []):
            if "data" in output:
                output.data = {mime: data for mime, data in output.data.items() if mime.startswith("text/")}
                output.metadata = {}
    nbformat.write(notebook, path)


def _collapse_cell(cell: NotebookNode) -> None:
    """Set the metadata that makes JupyterLab hide the cell's source and outputs."""
    cell.metadata["jupyter"] = {"source_hidden": True}
    if cell.cell_type == "code":
        cell.metadata["jupyter"]["outputs_hidden"] = True
        cell.metadata["collapsed"] = True


def process_notebooks_in_parallel(action: Callable[[Path], None], paths: Sequence[Path]) -> None:
    """Call `action` on each notebook concurrently, then raise one `ExecutionError` with every failure."""

    def process_notebook(path: Path) -> str | None:
        start_time = time.perf_counter()
        try:
            action(path)
        except BookError as error:
            print(f"{path.name} failed", flush=True)
            return str(error)
        print(f"{path.name} ran in {time.perf_counter() - start_time:.0f} s", flush=True)
        return None

    _raise_open_file_limit()
    worker_count = min(MAX_CONCURRENT_KERNELS, os.process_cpu_count() or 1)
    with ThreadPoolExecutor(worker_count) as pool:
        messages = dict(zip(paths, pool.map(process_notebook, paths), strict=True))
    if failures := {path: message for path, message in messages.items() if message}:
        raise ExecutionError(failures)


def _raise_open_file_limit() -> None:
    """A kernel opens dozens of sockets, and the default limit of macOS is 256 file descriptors."""
    if sys.platform == "win32":
        return
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    # A negative limit means no limit.
    if 0 <= soft_limit < MIN_OPEN_FILE_LIMIT:
        new_limit = hard_limit if 0 <= hard_limit < MIN_OPEN_FILE_LIMIT else MIN_OPEN_FILE_LIMIT
        resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
