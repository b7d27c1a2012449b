"""Versions 0.1 and 0.2 copied the Sphinx extensions and static files into each book, and configured them.

The installed extension supersedes those files, so a build leaves them and their settings out.
"""

import copy
from pathlib import Path, PurePosixPath
from typing import Any

from .manifest import is_unmodified, load_released_digests

type Config = dict[str, Any]

EXTENSION_DIRECTORY = "book/_ext"
STATIC_DIRECTORY = "book/_static"


def find_superseded_files(book_directory: Path, config: Config) -> list[str]:
    """The site files of earlier releases that the book still has, as POSIX paths within it."""
    is_legacy = _has_legacy_extensions(config)
    superseded = []
    for directory in (EXTENSION_DIRECTORY, STATIC_DIRECTORY):
        # Under a current configuration, a file in a directory that it lists is the user's own choice.
        is_user_directory = not is_legacy and directory in _list_configured_directories(config)
        for name in _list_released_files(directory):
            if not (book_directory / name).is_file():
                continue
            if not is_user_directory or is_unmodified(book_directory, name):
                superseded.append(name)
    return superseded


def remove_legacy_settings(book_directory: Path, config: Config) -> Config:
    """A copy of `config` that refers to no superseded file, and has all of the user's other settings."""
    config = copy.deepcopy(config)
    sphinx = config.get("sphinx") or {}
    settings = sphinx.get("config") or {}
    removed = set(find_superseded_files(book_directory, config))
    if _has_legacy_extensions(config):
        # The user may have deleted the files and kept their settings.
        removed.update(_list_released_files(STATIC_DIRECTORY))
        for module in _list_legacy_modules():
            sphinx["local_extensions"].pop(module, None)
        if not (book_directory / STATIC_DIRECTORY).is_dir():
            static_paths = settings.get("html_static_path") or []
            settings["html_static_path"] = [path for path in static_paths if path != STATIC_DIRECTORY]
    for key in ("html_css_files", "html_js_files"):
        if settings.get(key):
            settings[key] = [entry for entry in settings[key] if f"{STATIC_DIRECTORY}/{entry}" not in removed]
    if settings.get("html_favicon") in removed:
        del settings["html_favicon"]
    return config


def _list_released_files(directory: str) -> list[str]:
    return sorted(name for name in load_released_digests() if name.startswith(f"{directory}/"))


def _list_legacy_modules() -> set[str]:
    paths = map(PurePosixPath, _list_released_files(EXTENSION_DIRECTORY))
    return {path.stem for path in paths if path.suffix == ".py"}


def _has_legacy_extensions(config: Config) -> bool:
    local_extensions = (config.get("sphinx") or {}).get("local_extensions") or {}
    return not _list_legacy_modules().isdisjoint(local_extensions)


def _list_configured_directories(config: Config) -> list[str]:
    sphinx = config.get("sphinx") or {}
    extension_paths = (sphinx.get("local_extensions") or {}).values()
    static_paths = (sphinx.get("config") or {}).get("html_static_path") or []
    return [PurePosixPath(path).as_posix() for path in [*extension_paths, *static_paths]]
