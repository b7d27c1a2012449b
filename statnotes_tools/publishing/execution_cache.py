"""Execute a book's notebooks for the site, and cache the results for a later build of the PDF."""

import hashlib
import shutil
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from pathlib import Path

import nbformat

import statnotes
import statnotes_tools
from statnotes_tools.workspace import notebooks
from statnotes_tools.workspace.directory import PAGE_SUFFIXES

PACKAGE_DIRECTORIES = (Path(statnotes.__file__).parent, Path(statnotes_tools.__file__).parent)
_IGNORED_DIRECTORIES = frozenset({"__pycache__", "_book"})
_DIGEST_GLOB = "?" * 64


def execute_with_cache(
    paths: Sequence[Path], staging_directory: Path, cache_directory: Path, *, reuse: bool
) -> None:
    """Execute the notebooks at `paths` in place, and store a copy of each in `cache_directory`.

    With `reuse`, a cached copy replaces a notebook if neither it nor its dependencies have changed.
    """
    dependency_digest = _hash_dependencies(staging_directory)
    cache_paths = {}
    for path in paths:
        digest = hashlib.sha256(dependency_digest + path.read_bytes()).hexdigest()
        cache_paths[path] = cache_directory / f"{path.stem}-{digest}.ipynb"
    cache_directory.mkdir(parents=True, exist_ok=True)

    def execute_and_cache_notebook(path: Path) -> None:
        for stale_path in cache_directory.glob(f"{path.stem}-{_DIGEST_GLOB}.ipynb"):
            stale_path.unlink()
        notebook = notebooks.read_notebook(path)
        notebooks.execute_notebook(notebook, path, static=True)
        nbformat.write(notebook, path)
        # Renaming is atomic, so an interrupted build leaves no truncated entry.
        partial_path = cache_paths[path].with_suffix(".part")
        shutil.copyfile(path, partial_path)
        partial_path.replace(cache_paths[path])

    uncached_paths = []
    for path in paths:
        if reuse and cache_paths[path].exists():
            shutil.copyfile(cache_paths[path], path)
            print(f"{path.name} is unchanged since it last ran", flush=True)
        else:
            uncached_paths.append(path)
    notebooks.process_notebooks_in_parallel(execute_and_cache_notebook, uncached_paths)


def _hash_dependencies(staging_directory: Path) -> bytes:
    """A digest of the versions of Python and its packages, the book's data files, and this project's code."""
    versions = sorted(f"{package.name} {package.version}" for package in distributions())
    digest = hashlib.sha256(f"{sys.version} {versions}".encode())

    def hash_files(root: Path, paths: Iterable[Path]) -> None:
        for path in sorted(filter(Path.is_file, paths)):
            digest.update(f"{path.relative_to(root)} {path.stat().st_size}".encode() + path.read_bytes())

    data_paths = [path for path in staging_directory.rglob("*") if path.suffix not in PAGE_SUFFIXES]
    hash_files(staging_directory, data_paths)
    for root in PACKAGE_DIRECTORIES:
        paths = [
            path for path in root.rglob("*") if _IGNORED_DIRECTORIES.isdisjoint(path.relative_to(root).parts)
        ]
        hash_files(root, paths)
    return digest.digest()
