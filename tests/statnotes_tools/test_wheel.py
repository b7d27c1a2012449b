"""Installation from a wheel and from a git URL, in new environments. pip needs its package index."""

import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from statnotes_tools.workspace.directory import list_source_files

ROOT = Path(__file__).parents[2]
PACKAGES = ("statnotes", "statnotes_tools")


def run_command(*command, **options):
    result = subprocess.run(command, **options, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def get_venv_path(home, name):
    return Path(sysconfig.get_path(name, "venv", {"base": home / "env"}))


def install_in_new_venv(home, *arguments):
    """Returns the scripts directory of a new environment in `home`."""
    run_command(sys.executable, "-m", "venv", "--without-pip", home / "env")
    run_command(sys.executable, "-m", "pip", "--python", home / "env", "install", "--no-compile", *arguments)
    return get_venv_path(home, "scripts")


def assert_commands_work(home, scripts):
    # Using the extras of the current environment avoids installing 500 MB for each test.
    (get_venv_path(home, "purelib") / "extras.pth").write_text(sysconfig.get_path("purelib"))
    for package in PACKAGES:
        code = f"import {package}; print({package}.__file__)"
        assert str(home) in run_command(scripts / "python", "-c", code, cwd=home)
    run_command(scripts / "statnotes", "init", "my book", cwd=home)
    assert (home / "my book/notebooks/solutions/ex21-eigenvalue.ipynb").exists()
    assert not list(home.glob("my book/book/_*"))
    run_command(scripts / "statnotes", "build", "my book", "--only", "reference", "-o", "site", cwd=home)
    assert "sn.Explorer" in (home / "site/book/reference.html").read_text()
    assert (home / "site/_static/explorer.js").exists()
    assert "my book" in run_command(scripts / "statnotes", "lab", "my book", "--show-config", cwd=home)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("wheel")
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", output_directory, ROOT)
    return next(output_directory.glob("*.whl"))


def test_wheel_contains_both_packages_and_the_book_but_no_master(wheel):
    expected = {f"statnotes_tools/_book/{name.as_posix()}" for name in list_source_files(ROOT)}
    for package in PACKAGES:
        for path in (ROOT / package).rglob("*"):
            name = path.relative_to(ROOT)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
                expected.add(name.as_posix())
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert expected - set(names) == set()
        for name in names:
            assert name.startswith("statnotes")
            if name.endswith(".ipynb"):
                assert not re.search(rb"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)", archive.read(name)), name


def assert_traceback_is_readable(home, scripts):
    """Colour codes aside, IPython shows the source as it was typed."""
    source = "if True: assert 1 > 2"
    code = f"import IPython; IPython.InteractiveShell.instance().run_cell({source!r})"
    output = run_command(scripts / "python", "-c", code, cwd=home)
    assert "\x1b[" in output and source in re.sub(r"\x1b\[[\d;]*m", "", output)


def test_wheel_installation_works_with_and_without_extras(wheel, tmp_path):
    scripts = install_in_new_venv(tmp_path, wheel)
    assert_traceback_is_readable(tmp_path, scripts)
    explorer = (
        "import statnotes as sn; print(sn.Explorer(lambda ax, n: 0, dict, name='N', alt='A', n=[1, 2]))"
    )
    assert "at n = 1" in run_command(scripts / "python", "-c", explorer, cwd=tmp_path)
    readme_example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    run_command(scripts / "python", "-c", readme_example, cwd=tmp_path)
    run_command(scripts / "statnotes", "init", "with no extras", cwd=tmp_path)
    result = subprocess.run([scripts / "statnotes", "build"], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1 and re.fullmatch(r".*pip install .*\[book\].*\n", result.stderr)
    assert_commands_work(tmp_path, scripts)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git repository")
def test_git_installation_has_every_committed_file_and_builds(tmp_path):
    scripts = install_in_new_venv(tmp_path, "--no-deps", f"git+{ROOT.as_uri()}")
    committed = run_command("git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES, cwd=ROOT).splitlines()
    site_packages = get_venv_path(tmp_path, "purelib")
    assert [name for name in committed if not (site_packages / name).exists()] == []
    assert_commands_work(tmp_path, scripts)
