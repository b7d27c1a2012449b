"""Writing of output files that a spreadsheet may have open."""

import os
import threading
from pathlib import Path

LOCKED_MESSAGE = "{path} cannot be written: close it if it is open in a spreadsheet, and try again"


def write_file_atomically(path: Path, contents: bytes) -> None:
    """Write a temporary file and rename it, so that a failure leaves the old file intact."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        with temporary_path.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except PermissionError:
        raise PermissionError(LOCKED_MESSAGE.format(path=path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def require_writable_path(path: Path) -> None:
    """Raise PermissionError if the file is locked, as it is on Windows while Excel has it open."""
    try:
        path.open("r+b").close()
    except FileNotFoundError:
        pass
    except PermissionError:
        raise PermissionError(LOCKED_MESSAGE.format(path=path)) from None
