"""The bubblewrap command under which submissions run, unless `--no-sandbox` is given."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

IMPORT_ROOT = Path(__file__).resolve().parents[2]  # a clone, or site-packages
# The checker and the worker are in statnotes_tools, and notebooks import statnotes.
PACKAGE_DIRECTORIES = (IMPORT_ROOT / "statnotes", IMPORT_ROOT / "statnotes_tools")
SYSTEM_PATHS = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/alternatives",
    "/etc/localtime",
    "/etc/matplotlibrc",
)
PYTHON_PREFIX_ENTRIES = ("bin", "lib", "lib64", "pyvenv.cfg")
SANDBOX_HOME = "/tmp/home"
TMPFS_DIRECTORIES = ("/tmp", "/dev/shm")  # their contents count towards the memory limit
TMPFS_BYTES = 2**28
NO_SANDBOX_HINT = "--no-sandbox runs them with your privileges instead: use it only on a disposable machine."
APPARMOR_HINT = (
    "On Ubuntu 24.04, AppArmor blocks it until you install apparmor-profiles, copy "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d/, and run "
    "`sudo systemctl reload apparmor`. A container must allow user namespaces."
)


def build_sandbox_command(private_paths: list[Path]) -> list[str]:
    """Return a command prefix that exposes only the system, Python and PACKAGE_DIRECTORIES.

    `private_paths` are masked even inside those. Raises ValueError if bubblewrap does not work here.
    """
    executable = shutil.which("bwrap")
    if not executable:
        raise ValueError(
            "no sandbox is available: bwrap was not found. Submissions are untrusted code, so they run "
            f"under bubblewrap (Linux: apt install bubblewrap). {NO_SANDBOX_HINT}"
        )
    # bubblewrap 0.6 has neither --disable-userns nor --size.
    help_text = subprocess.run([executable, "--help"], capture_output=True, text=True).stdout
    command = [executable, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if "--disable-userns" in help_text:
        command += ["--unshare-user", "--disable-userns"]
    command += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    for directory in TMPFS_DIRECTORIES:
        if "--size" in help_text:
            command += ["--size", str(TMPFS_BYTES)]
        command += ["--tmpfs", directory]
    command += _build_mount_arguments(private_paths)
    command += ["--remount-ro", "/dev", "--remount-ro", "/", "--dir", SANDBOX_HOME, "--chdir", SANDBOX_HOME]
    probe = subprocess.run([*command, sys.executable, "-c", ""], capture_output=True, text=True, env={})
    if probe.returncode:
        raise ValueError(
            f"no sandbox is available for the submissions: bubblewrap failed ({probe.stderr.strip()}). "
            f"{APPARMOR_HINT} {NO_SANDBOX_HINT}"
        )
    return command


def get_user_site_paths() -> list[str]:
    return [path for path in sys.path if path == site.USER_SITE]


def _list_exposed_paths() -> list[Path]:
    # Never the whole of a prefix or a clone, since either may contain the masters.
    prefixes = {sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}
    python_paths = [Path(prefix, entry) for prefix in prefixes for entry in PYTHON_PREFIX_ENTRIES]
    return [*python_paths, *map(Path, SYSTEM_PATHS), *PACKAGE_DIRECTORIES, *map(Path, get_user_site_paths())]


def _build_mount_arguments(private_paths: list[Path]) -> list[str]:
    exposed_paths = _list_exposed_paths()
    mounts: list[tuple[Path, list[str]]] = []
    for path in exposed_paths:
        is_exposed_symlink = path.is_symlink() and _is_under_any(path.parent, exposed_paths)
        if path.exists() and not is_exposed_symlink:
            mounts.append((path, ["--ro-bind", str(path), str(path)]))

    masked_paths = {path.resolve() for path in [*private_paths, Path.home(), IMPORT_ROOT / "assignments"]}
    for masked in masked_paths:
        for path in exposed_paths:
            if masked.exists() and path.resolve() in masked.parents:
                mount_point = path / masked.relative_to(path.resolve())
                mask = ["--tmpfs"] if masked.is_dir() else ["--ro-bind", os.devnull]
                mounts.append((mount_point, [*mask, str(mount_point)]))

    # Recreate each symlink between sys.executable and the interpreter that is not exposed.
    link = Path(sys.executable)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        if not _is_under_any(link, exposed_paths):
            mounts.append((link, ["--symlink", str(link.resolve()), str(link)]))

    # Sorting mounts each directory before its descendants.
    return [argument for _, arguments in sorted(mounts) for argument in arguments]


def _is_under_any(path: Path, directories: list[Path]) -> bool:
    return any(map(path.is_relative_to, directories))
