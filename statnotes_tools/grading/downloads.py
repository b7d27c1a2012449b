"""The files in a download, which is a zip or a directory. Nothing is extracted, modified or run."""

import io
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .cells import sanitize_text

MAX_FILE_BYTES = 100 * 2**20
MAX_ZIP_BYTES = 2 * 2**30  # uncompressed, including nested zips
MAX_FILE_COUNT = 20_000
SYSTEM_FILE_NAMES = frozenset({"__MACOSX", "Thumbs.db", "desktop.ini"})
READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
ZIP_ENCRYPTED_FLAG = 0x1
ZIP_UTF8_FLAG = 0x800


@dataclass(frozen=True)
class File:
    """`read_bytes` is None for a directory, and for a symlink whose target is outside the download."""

    parts: tuple[str, ...]
    size: int = 0
    read_bytes: Callable[[], bytes] | None = None
    is_directory: bool = False

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def relative_path(self) -> str:
        return "/".join(self.parts)


def list_files(download_path: Path, excluded_paths: list[Path]) -> list[File]:
    """List every file. The members of a student's own zip are listed as if that zip were a directory."""
    remaining_bytes = MAX_ZIP_BYTES
    if stat.S_ISDIR(download_path.stat().st_mode):  # unlike is_dir(), this raises if the path is missing
        files = _list_directory(download_path, [path.resolve() for path in excluded_paths])
    elif download_path.suffix.lower() == ".ipynb":
        parts = _normalize_parts((download_path.name,))
        files = [File(parts, download_path.stat().st_size, download_path.read_bytes)] if parts else []
    elif zipfile.is_zipfile(download_path):
        files = _list_zip(download_path, parent_parts=())
        remaining_bytes -= sum(file.size for file in files)
    else:
        raise ValueError(f"{download_path} is neither a directory nor a complete zip or a notebook")
    nested_files = []
    for file in files:
        if file.suffix != ".zip" or not file.read_bytes or file.size > MAX_FILE_BYTES:
            continue
        try:
            members = _list_zip(io.BytesIO(file.read_bytes()), parent_parts=file.parts)
        except READ_ERRORS:
            continue  # one student's corrupt zip must not abort the run
        size = sum(member.size for member in members)
        if size <= remaining_bytes:
            remaining_bytes -= size
            nested_files += members
    return sorted(files + nested_files, key=lambda file: (list(map(str.casefold, file.parts)), file.parts))


def _list_directory(directory: Path, excluded_paths: list[Path]) -> list[File]:
    root = directory.resolve()
    files = []
    for path in directory.rglob("*"):
        relative_path = path.relative_to(directory)
        parts = _normalize_parts(relative_path.parts)
        if not parts or any(map((root / relative_path).is_relative_to, excluded_paths)):
            continue
        # A symlink could point to the master.
        if path.is_file() and path.resolve().is_relative_to(root) and path.resolve() not in excluded_paths:
            files.append(File(parts, path.stat().st_size, path.read_bytes))
        else:
            files.append(File(parts, is_directory=path.is_dir()))
    return files


def _list_zip(source: Path | io.BytesIO, parent_parts: tuple[str, ...]) -> list[File]:
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise ValueError(f"{source} is a corrupt zip ({error}): download it again") from None
    members = archive.infolist()
    if len(members) > MAX_FILE_COUNT or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        raise ValueError(
            f"{source} is too large: the limit is {MAX_FILE_COUNT:,} files "
            f"and {MAX_ZIP_BYTES // 2**30} GB uncompressed"
        )
    files = []
    for member in members:
        name = _decode_member_name(member).replace("\\", "/")
        is_absolute = re.match(r"/|[A-Za-z]:/", name)
        is_symlink = stat.S_ISLNK(member.external_attr >> 16)
        if is_absolute or is_symlink or ".." in name.split("/"):
            raise ValueError(f"{source} is refused: the path {name!r} could resolve outside the archive")
        if member.flag_bits & ZIP_ENCRYPTED_FLAG:
            raise ValueError(f"{source} is encrypted: extract it, and grade the directory")
        parts = _normalize_parts(tuple(part for part in name.split("/") if part not in ("", ".")))
        if parts:
            is_directory = name.endswith("/")
            read_bytes = None if is_directory else partial(_read_member, archive, member)
            files.append(File(parent_parts + parts, member.file_size, read_bytes, is_directory=is_directory))
    return files


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    """The zip format specifies CP437 unless ZIP_UTF8_FLAG is set. Canvas and macOS use UTF-8 without it."""
    if member.flag_bits & ZIP_UTF8_FLAG:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # bounded, in case the header understates the size


def _normalize_parts(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Return the path components in NFC, or () for a hidden, temporary or system file."""
    if any(part.startswith((".", "~$")) or part in SYSTEM_FILE_NAMES for part in parts):
        return ()
    return tuple(unicodedata.normalize("NFC", sanitize_text(part)) for part in parts)
