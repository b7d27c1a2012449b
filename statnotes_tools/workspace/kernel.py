"""The Jupyter kernel that runs the book."""

import sys
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from .directory import KERNEL_NAME


class CurrentPythonSpecManager(KernelSpecManager):
    """Lists only this interpreter, which has statnotes. Another `python3` kernel spec would shadow it."""

    def _kernel_dirs_default(self) -> list[str]:
        return []


def create_kernel_manager(socket_directory: Path) -> AsyncKernelManager:
    """Kernels that start concurrently can choose the same TCP port, so use IPC sockets where supported."""
    transport_options = {}
    if sys.platform != "win32":
        transport_options = {"transport": "ipc", "ip": str(socket_directory / "kernel")}
    return AsyncKernelManager(
        kernel_name=KERNEL_NAME, kernel_spec_manager=CurrentPythonSpecManager(), **transport_options
    )
