import json
import os
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import statnotes
from statnotes_tools import cli, errors
from statnotes_tools.workspace.student_notebooks import lab

from .small_book import write_small_book


def write_notebook(path, *cells):
    nbformat.write(new_notebook(cells=list(cells)), path)
    return str(path)


def test_init_restores_missing_files_and_keeps_modified_files(tmp_path, capsys):
    directory = tmp_path / "mes notes é"
    assert cli.main(["init", str(directory)]) == 0
    assert f"Created a new copy of the book in {directory}" in capsys.readouterr().out
    assert sorted(path.name for path in directory.iterdir()) == [
        ".written.json",
        "_config.yml",
        "_toc.yml",
        "book",
        "notebooks",
    ]
    (directory / "book/index.md").write_text("mine")
    (directory / "_toc.yml").unlink()
    assert cli.main(["init", str(directory)]) == 0
    assert (directory / "book/index.md").read_text() == "mine"
    assert (directory / "_toc.yml").exists()
    output = capsys.readouterr().out
    assert "Added _toc.yml" in output and "Created" not in output and "newer" not in output


def test_version_option_prints_the_package_version(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--version"])
    assert capsys.readouterr().out == f"statnotes {statnotes.__version__}\n"


@pytest.mark.parametrize("command", ["build", "lab", "refresh"])
def test_missing_extra_reports_the_install_command_in_one_line(command, monkeypatch, capsys):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert cli.main([command]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert 'pip install ".[book]"' in line


def test_build_reports_invalid_arguments_and_deletes_no_user_files(tmp_path, capsys):
    assert cli.main(["build", str(tmp_path)]) == 1
    assert "statnotes init" in capsys.readouterr().err
    cli.main(["init", str(tmp_path)])
    assert cli.main(["build", str(tmp_path), "--only", "99"]) == 1
    assert "no page ch99" in capsys.readouterr().err
    assert cli.main(["build", str(tmp_path), "-o", str(tmp_path / "book")]) == 1
    assert "not a built site" in capsys.readouterr().err
    assert (tmp_path / "book/index.md").exists()


def test_refresh_stores_only_text_and_is_idempotent(tmp_path):
    path = tmp_path / "a.ipynb"
    write_notebook(
        path,
        new_code_cell("import warnings, statnotes as sn\nsn.use_style()"),
        new_code_cell("with sn.figure('Two dots.', panels=3) as axes:\n    axes[2].plot([1, 2], 'o')"),
        new_code_cell(
            "sn.Explorer(lambda ax, n: None, lambda n: {'half': n / 2}, name='N', alt='A', n=[3, 4])"
        ),
        new_code_cell("warnings.warn('on the edge', sn.InferenceWarning)"),
    )
    assert cli.main(["refresh", str(path)]) == 0
    first_content = path.read_bytes()
    (figure,), (explorer,), (warning,) = [cell.outputs for cell in nbformat.read(path, 4).cells[1:]]
    assert figure.data == {"text/plain": "Figure: Two dots."}
    assert explorer.data == {"text/plain": "Explorer: N\nat n = 3\nhalf  1.5"}
    assert warning.text == "InferenceWarning: on the edge\n"
    cli.main(["refresh", str(path)])
    assert path.read_bytes() == first_content


def test_refresh_reports_every_failure_and_changes_no_failed_notebook(tmp_path, capsys):
    paths = [
        write_notebook(tmp_path / "raises.ipynb", new_code_cell("1 / 0")),
        write_notebook(tmp_path / "warns.ipynb", new_code_cell("import numpy\nnumpy.log(0)")),
        write_notebook(tmp_path / "leaks.ipynb", new_markdown_cell(":::{solution} ex01-a\n42\n:::")),
    ]
    (tmp_path / "broken.ipynb").write_text("{")
    before = [path.read_bytes() for path in tmp_path.iterdir()]
    assert cli.main(["refresh", *paths, str(tmp_path / "broken.ipynb")]) == 1
    message = capsys.readouterr().err
    for cause in ["ZeroDivisionError", "RuntimeWarning", "needs the tag `solution`", "is not a notebook"]:
        assert cause in message
    assert [path.read_bytes() for path in tmp_path.iterdir()] == before


@pytest.fixture
def run_lab(tmp_path, monkeypatch):
    """A function that runs `statnotes lab`, and returns the arguments of `start_server`."""
    write_small_book(tmp_path / "my-book")
    calls = []
    monkeypatch.setattr(lab, "start_server", lambda *arguments: calls.append(arguments))

    def run_command(working_directory, *arguments):
        monkeypatch.chdir(tmp_path / working_directory)
        assert cli.main(["lab", *arguments]) == 0
        directory, notebook, options = calls.pop()
        assert notebook.is_file()
        return (
            directory.resolve().relative_to(tmp_path).as_posix(),
            notebook.resolve().relative_to(directory.resolve()).as_posix(),
            options,
        )

    return run_command


@pytest.mark.parametrize(
    ("working_directory", "arguments", "expected_notebook"),
    [
        (".", [], "notebooks/index.ipynb"),
        (".", ["."], "notebooks/index.ipynb"),
        ("my-book/book", [], "notebooks/index.ipynb"),
        ("my-book/book/assignments", [], "notebooks/index.ipynb"),
        (".", ["my-book/book"], "notebooks/index.ipynb"),
        (".", ["ch03.ipynb"], "notebooks/ch03.ipynb"),
        (".", ["ch03"], "notebooks/ch03.ipynb"),
        ("my-book", ["3"], "notebooks/ch03.ipynb"),
        (".", ["notation"], "notebooks/notation.ipynb"),
        (".", ["a1"], "notebooks/assignments/a1_sufficiency.ipynb"),
        (".", ["a1_sufficiency.ipynb"], "notebooks/assignments/a1_sufficiency.ipynb"),
        ("my-book/book/assignments", ["a5_testing.ipynb"], "notebooks/assignments/a5_testing.ipynb"),
        ("my-book", ["notebooks/ch03.ipynb"], "notebooks/ch03.ipynb"),
        (".", ["my-book/book/ch03.ipynb"], "book/ch03.ipynb"),
    ],
)
def test_lab_opens_the_existing_book_without_creating_another(
    run_lab, tmp_path, working_directory, arguments, expected_notebook
):
    options = ["--port", "8899", "--no-browser"]
    assert run_lab(working_directory, *options, *arguments) == ("my-book", expected_notebook, options)
    assert len(list(tmp_path.rglob("_toc.yml"))) == 1


def test_lab_handles_other_paths_and_invalid_arguments(run_lab, tmp_path, capsys):
    write_notebook(tmp_path / "my own.ipynb")
    assert run_lab(".", "my own.ipynb")[:2] == (".", "my own.ipynb")
    for arguments, cause in [
        (["ch99.ipynb"], "no notebook ch99.ipynb"),
        (["ch99"], "no notebook ch99"),
        (["my-bok"], "neither a notebook nor a copy"),
        (["my", "book"], "in quotes"),
    ]:
        assert cli.main(["lab", *arguments]) == 1
        assert cause in capsys.readouterr().err
    assert len(list(tmp_path.rglob("_toc.yml"))) == 1
    run_lab(".")
    (tmp_path / "my-book/book/ch03.ipynb").write_text("{")
    assert run_lab(".")[0] == "my-book"
    assert "ch03.ipynb cannot be read" in capsys.readouterr().err


def test_new_copy_is_announced_and_several_copies_are_ambiguous(run_lab, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    assert run_lab("empty", "new")[:2] == ("empty/new", "notebooks/index.ipynb")
    assert "Created a new copy" in capsys.readouterr().out
    write_small_book(tmp_path / "empty/other")
    assert cli.main(["lab"]) == 1
    assert "several copies of the book here (new, other)" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_eight_kernels_use_the_current_python_under_a_low_open_file_limit(tmp_path):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    other_kernel_spec = {"argv": ["false"], "display_name": "Another Python", "language": "python"}
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps(other_kernel_spec))
    # Each waits for all the others, so that all eight run concurrently.
    barrier_code = (
        "import glob, time\nopen('{}.up', 'w').close()\nwhile len(glob.glob('*.up')) < 8: time.sleep(0.1)"
    )
    paths = [write_notebook(tmp_path / f"{i}.ipynb", new_code_cell(barrier_code.format(i))) for i in range(8)]
    code = (
        "import os, resource, sys; os.process_cpu_count = lambda: 8; limit = resource.RLIMIT_NOFILE;"
        "resource.setrlimit(limit, (64, resource.getrlimit(limit)[1]));"
        "from statnotes_tools import cli; sys.exit(cli.main())"
    )
    env = {**os.environ, "JUPYTER_PATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code, "refresh", *paths], env=env, check=True, timeout=200)
