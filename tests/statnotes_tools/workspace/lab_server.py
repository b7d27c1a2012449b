"""An isolated JupyterLab server on the loopback interface, for the browser tests and the benchmarks."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from statnotes_tools.workspace.directory import copy_missing_files

STARTUP_TIMEOUT_SECONDS = 90


@contextmanager
def start_lab_server(book, home):
    """Serve a copy of `book` from the empty directory `home`. Yields the URL, with its token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    copy_missing_files(book, home / "book")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port", str(port), "--port-retries=0"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    directory_variables = [
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    ]
    directory_variables += ["JUPYTERLAB_SETTINGS_DIR"]
    env = {
        **os.environ,
        **dict.fromkeys(directory_variables, str(home)),
        "JUPYTER_TOKEN": os.urandom(16).hex(),
    }
    command = [sys.executable, "-m", "statnotes_tools", "lab", *options, home / "book"]
    log_path = home / "log_path.txt"
    with log_path.open("w") as output, subprocess.Popen(command, env=env, stderr=output) as server:
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
            while not any(home.glob("jpserver-*.json")):
                assert server.poll() is None and time.monotonic() < deadline, log_path.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/?token={env['JUPYTER_TOKEN']}"
        finally:
            server.terminate()


def open_notebook(page, url, name):
    """Open one of the students' notebooks in an empty workspace."""
    page.goto(url.replace("/?", f"/lab/tree/notebooks/{name}?reset&"))


def wait_until_idle(page):
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()


def run_all_cells(page):
    """Run the open notebook from the menu, as a student does."""
    wait_until_idle(page)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
