"""Detection of the data files and modules in a master's directory that its code refers to."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

STRING_PATTERN = r"""(?=["']([^"'\n]+)["'])"""
PLACEHOLDER_PATTERN = r"\{[^}]*\}|%\d*[sd]"
DIRECTORY_LISTING_PATTERN = r"""\b(listdir|iterdir|scandir|walk)\(|glob\([^)]*\*['"]"""
GLOB_LENGTH_THRESHOLD = 100


def find_referenced_files(code: str, directory: Path) -> list[Path]:
    """Return the relative paths whose every component is in a string literal, in full or as a glob."""
    literals = re.findall(STRING_PATTERN, code)
    components = {
        re.sub(PLACEHOLDER_PATTERN, "*", component)
        for literal in literals
        for component in re.split(r"[/\\]+", literal)
    }
    globs = {text for text in components if "*" in text and len(text) < GLOB_LENGTH_THRESHOLD}
    # At the top level, `*.csv` could match a gradebook, so a glob must also have part of a stem.
    top_level_globs = {glob for glob in globs if re.search(r"\w\w.*\.\w+$", glob.replace("*", ""))}
    subdirectory_globs = {glob for glob in globs if re.search(r"\.\w+$", glob)}
    if re.search(DIRECTORY_LISTING_PATTERN, code):  # otherwise a bare `*` is seldom a glob
        subdirectory_globs.add("*")

    def search_directory(parent: Path, allowed_globs: set[str]) -> list[Path]:
        matches = []
        for path in parent.iterdir():
            if path.is_dir():
                if path.name in components and not path.is_symlink():
                    matches += search_directory(path, subdirectory_globs)
            elif path.name in components or _is_glob_match(path.name, allowed_globs):
                matches.append(path)
        return matches

    paths = search_directory(directory, top_level_globs)
    paths += [directory / literal for literal in literals if _is_relative_file(literal, directory)]
    for module_name in re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE):
        if module_name != "statnotes" and (directory / module_name).is_dir():
            paths += (directory / module_name).rglob("*.py")
        else:
            paths.append(directory / f"{module_name}.py")
    files = {path for path in paths if path.suffix != ".ipynb" and path.is_file()}
    return sorted(path.relative_to(directory) for path in files)


def _is_glob_match(name: str, globs: set[str]) -> bool:
    return not name.startswith(".") and any(fnmatchcase(name, glob) for glob in globs)


def _is_relative_file(literal: str, directory: Path) -> bool:
    """Whether the literal is the path of a file under `directory`, possibly through a symlink."""
    path = Path(literal)
    return not path.anchor and ".." not in path.parts and os.path.isfile(directory / literal)
