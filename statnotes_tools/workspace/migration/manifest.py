"""The digests of the files that earlier releases wrote, which tell an unmodified file from an edited one."""

import json
import tomllib
from functools import cache
from hashlib import sha256
from pathlib import Path

from statnotes_tools.workspace.files import compute_file_digest, read_nonblank_cells


@cache
def load_released_digests() -> frozendict[str, frozenset[str]]:
    """Map each file's POSIX path within a book directory to its digests in all releases."""
    releases = tomllib.loads(Path(__file__).with_name("manifest.toml").read_text())
    digests: dict[str, frozenset[str]] = {}
    for files in releases.values():
        for name, digest in files.items():
            digests[name] = digests.get(name, frozenset()) | {digest}
    return frozendict(digests)


def is_unmodified(book_directory: Path, name: str) -> bool:
    """Whether the file `name` is as some release wrote it, apart from its line endings and outputs."""
    return compute_file_digest(book_directory / name) in load_released_digests().get(name, ())


def compute_legacy_digest(name: str, content: bytes) -> str:
    """The digest that version 0.2 stored in notebooks/.written.json."""
    cells = read_nonblank_cells(content) if name.endswith(".ipynb") else None
    if cells is not None:
        content = json.dumps([[cell["cell_type"], cell["source"]] for cell in cells]).encode()
    return sha256(content).hexdigest()
