"""Compare and write a user's files, so that neither running a notebook nor an interruption loses work."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from statnotes_tools.errors import BookError


def read_nonblank_cells(content: bytes) -> list[dict[str, Any]] | None:
    """A notebook's cells, each `source` as one string with LF line endings, or None if it is corrupt.

    Blank cells are omitted, because running the last cell appends one.
    """
    with suppress(ValueError, KeyError, TypeError):
        cells = [
            {
                **cell,
                "cell_type": cell["cell_type"],
                "metadata": {**cell["metadata"]},
                "source": "".join(cell["source"]).replace("\r\n", "\n"),
            }
            for cell in json.loads(content)["cells"]
        ]
        return [cell for cell in cells if cell["source"].strip()]
    return None


def compute_digest(name: str, content: bytes) -> str:
    """Hash what a user can edit in a file. Line endings, outputs and an editor's own metadata are ignored.

    migration/manifest.toml and users' records store these digests, so the definition cannot change.
    """
    cells = read_nonblank_cells(content) if name.endswith(".ipynb") else None
    if cells is None:
        return sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    editable_fields = [
        [
            cell["cell_type"],
            cell["source"],
            cell.get("attachments") or None,
            cell["metadata"].get("tags") or None,
            cell["metadata"].get("nbgrader"),
            cell["metadata"].get("slideshow", {}).get("slide_type") or None,
        ]
        for cell in cells
    ]
    return sha256(json.dumps(editable_fields, sort_keys=True).encode()).hexdigest()


def compute_file_digest(path: Path) -> str:
    return compute_digest(path.name, path.read_bytes())


def write_file_atomically(path: Path, content: bytes) -> None:
    """After an interruption, `path` has either its previous content or all of `content`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name}.part")
    partial_path.write_bytes(content)
    partial_path.replace(path)


def choose_sibling_path(path: Path, suffix: str, content: bytes) -> Path:
    """The first of NAME_suffix, NAME_suffix2, ... that is unused, or is `content` with no edit."""
    digest = compute_digest(path.name, content)
    siblings = _iterate_sibling_paths(path, suffix)
    return next(path for path in siblings if not path.exists() or compute_file_digest(path) == digest)


def _iterate_sibling_paths(path: Path, suffix: str) -> Iterator[Path]:
    yield path.with_stem(f"{path.stem}_{suffix}")
    for number in count(2):
        yield path.with_stem(f"{path.stem}_{suffix}{number}")


def list_tracked_files(directory: Path) -> frozenset[str]:
    """The POSIX paths, relative to `directory`, of its files that git tracks."""
    directory = directory.resolve()
    is_in_repository = any((parent / ".git").exists() for parent in [directory, *directory.parents])
    if not (is_in_repository and directory.is_dir()):
        return frozenset()
    if not shutil.which("git"):
        raise BookError(f"{directory} is in a git repository; install git, which lists the files to preserve")
    result = subprocess.run(["git", "ls-files", "-z"], cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise BookError(f"git cannot list the tracked files of {directory}: {result.stderr.strip()}")
    return frozenset(result.stdout.split("\0")[:-1])
