"""External programs that tests depend on."""

import os
import shutil

import pytest


def require_program(*names):
    """The path of the first of `names` on PATH. If there is none, the test is skipped, or fails in CI."""
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {names[0]} on PATH")
    return path
