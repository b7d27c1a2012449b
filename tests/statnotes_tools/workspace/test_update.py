"""Updates of a copy, between three releases of a book of a few pages."""

import json
import shutil
import subprocess
from itertools import count
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from statnotes_tools import cli
from statnotes_tools.publishing import staging
from statnotes_tools.workspace import record, targets, update
from statnotes_tools.workspace.directory import BUNDLED_BOOK, NOTEBOOK_METADATA
from statnotes_tools.workspace.files import compute_file_digest
from statnotes_tools.workspace.migration import assignments, manifest
from statnotes_tools.workspace.student_notebooks.write import generate_student_files
from tests.environment import require_program

CHAPTERS = ("ch01", "ch02", "ch03")
ASSIGNMENTS = ("a1_first", "a2_second")
STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
ANSWER = "my_answer = 42"
NOTE = "my_note = 1"


def write_notebook(path, cells, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"
    nbformat.write(new_notebook(cells=cells, metadata=NOTEBOOK_METADATA | metadata), path)


def write_release(directory, version):
    for stem in CHAPTERS:
        cells = [new_markdown_cell(f"# {stem}\n\nText."), new_code_cell(f"version = {version}")]
        write_notebook(directory / f"book/{stem}.ipynb", cells)
    for stem in ASSIGNMENTS:
        answer = new_code_cell(STUB, metadata={"nbgrader": {"solution": True, "grade_id": "q1"}})
        cells = [new_markdown_cell(f"version = {version}"), answer]
        write_notebook(directory / f"book/assignments/{stem}.ipynb", cells, master=version)
    (directory / "book/index.md").write_text(f"# Front\n\nversion = {version}\n")
    chapters = ", ".join(f"file: book/{stem}" for stem in CHAPTERS)
    (directory / "_toc.yml").write_text(f"format: jb-book\nroot: book/index\nchapters: [{chapters}]\n")
    shutil.copy(BUNDLED_BOOK / "_config.yml", directory)
    return directory


def read_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def edit_notebook(path, source):
    notebook = nbformat.read(path, 4)
    next(cell for cell in notebook.cells if cell.cell_type == "code").source += f"\n{source}"
    nbformat.write(notebook, path)


def simulate_run(path):
    """Save a notebook as JupyterLab on Windows does, after Shift+Enter on every cell."""
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        cell.metadata |= {"editable": True, "slideshow": {"slide_type": ""}, "tags": []}
        if cell.cell_type == "code":
            cell.execution_count = 1
            cell.outputs = [new_output("stream", text="my output")]
    notebook.cells.append(new_code_cell())
    path.write_text(nbformat.writes(notebook), newline="\r\n")


def run_init(directory):
    assert cli.main(["init", str(directory)]) == 0


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that makes a version of the book the installed one, and returns its directory."""

    def install_version(version):
        directory = write_release(tmp_path / f"installed/{version}", version)
        for module in (update, targets, staging):
            monkeypatch.setattr(module, "BUNDLED_BOOK", directory)
        return directory

    monkeypatch.chdir(tmp_path)
    return install_version


@pytest.fixture
def book(tmp_path, install):
    install(1)
    run_init(tmp_path / "copy")
    return tmp_path / "copy"


@pytest.fixture(params=["0.1", "0.2"])
def legacy_book(request, tmp_path, install, monkeypatch):
    """A student's copy in the layout of an earlier release, whose files are in the manifest."""
    book = write_release(tmp_path / "legacy", 0)
    for name in ("book/_ext/sn_assets.py", "book/_static/book.css"):
        (book / name).parent.mkdir()
        (book / name).write_text("# released\n")
    legacy_record = {}
    if request.param == "0.2":
        files = dict(generate_student_files(book))
        files["solutions/ch01_solutions.ipynb"] = files["ch01.ipynb"]
        (book / "notebooks/solutions").mkdir(parents=True)
        for name, content in files.items():
            if not name.startswith("assignments/"):
                (book / "notebooks" / name).write_bytes(content)
                legacy_record[name] = manifest.compute_legacy_digest(name, content)
    digests = {name: {compute_file_digest(book / name)} for name in read_files(book)}
    for module in (record, assignments, manifest):
        monkeypatch.setattr(module, "load_released_digests", lambda: digests)
    if legacy_record:
        (book / "notebooks/.written.json").write_text(json.dumps(legacy_record))
    working_directory = book / ("notebooks" if legacy_record else "book")
    edit_notebook(working_directory / "ch01.ipynb", NOTE)
    simulate_run(working_directory / "ch02.ipynb")
    (working_directory / "ch03.ipynb").unlink()
    edit_notebook(book / "book/assignments/a1_first.ipynb", ANSWER)
    simulate_run(book / "book/assignments/a2_second.ipynb")
    (book / "book/_static/book.css").write_text("/* edited */")
    install(1)
    return book


def test_upgrade_updates_unedited_files_restores_deleted_ones_and_keeps_edits(book, install, capsys):
    edit_notebook(book / "notebooks/ch01.ipynb", NOTE)
    edit_notebook(book / "notebooks/assignments/a1_first.ipynb", ANSWER)
    simulate_run(book / "notebooks/ch02.ipynb")
    (book / "book/index.md").write_text((book / "book/index.md").read_text(), newline="\r\n")
    before = read_files(book)
    run_init(book)
    assert read_files(book) == before and "newer" not in capsys.readouterr().out

    (book / "notebooks/assignments/a2_second.ipynb").unlink()
    installed = install(2)
    run_init(book)
    after = read_files(book)
    edited_names = ["notebooks/ch01.ipynb", "notebooks/assignments/a1_first.ipynb"]
    assert [line.strip() for line in capsys.readouterr().out.splitlines() if line[0] == " "] == edited_names
    assert all(after[name] == before[name] for name in edited_names)
    assert all(b"version = 2" in after[f"notebooks/{stem}.ipynb"] for stem in ("index", "ch02", "ch03"))
    assert read_files(installed).items() <= after.items()
    assert after["notebooks/assignments/a2_second.ipynb"] == after["book/assignments/a2_second.ipynb"]


def test_new_metadata_alone_reaches_an_unedited_assignment(book, install):
    handout = install(1) / "book/assignments/a1_first.ipynb"
    write_notebook(handout, nbformat.read(handout, 4).cells, master="corrected")
    run_init(book)
    assert (book / "notebooks/assignments/a1_first.ipynb").read_bytes() == handout.read_bytes()


def test_get_overwrites_nothing_and_ends_the_notice(book, install, capsys):
    edit_notebook(book / "notebooks/ch01.ipynb", NOTE)
    install(2)
    run_init(book)
    assert "statnotes get notebooks/ch01.ipynb" in capsys.readouterr().out
    assert cli.main(["get", "notebooks/ch01.ipynb"]) == 0
    edit_notebook(book / "notebooks/ch01_clean.ipynb", ANSWER)
    assert cli.main(["get", "ch01", "1"]) == 0
    run_init(book)
    assert "newer" not in capsys.readouterr().out
    texts = [path.read_text() for path in sorted(book.glob("notebooks/ch01*"))]
    assert [(NOTE in text, ANSWER in text, "version = 2" in text) for text in texts] == [
        (True, False, False),
        (False, True, True),
        (False, False, True),
    ]


def test_init_inside_a_copy_updates_it_and_a_second_copy_is_announced(book, monkeypatch, capsys):
    before = read_files(book)
    monkeypatch.chdir(book / "notebooks")
    run_init(".")
    assert read_files(book) == before
    monkeypatch.chdir(book.parent)
    run_init("cpoy")
    assert f"second copy: your earlier one, with any work of yours, is in {book}" in capsys.readouterr().out


@pytest.mark.parametrize("name", [".written.json", "notebooks/.written.json"])
@pytest.mark.parametrize("content", ["", "[]", '{"a": 1}', '{"../a": {"digest": ""}}'])
def test_corrupt_record_is_named_and_deleting_it_loses_nothing(book, capsys, name, content):
    edit_notebook(book / "notebooks/ch01.ipynb", NOTE)
    simulate_run(book / "notebooks/ch02.ipynb")
    (book / name).write_text(content)
    assert cli.main(["init", str(book)]) == 1
    assert f"{book / name} is corrupt" in capsys.readouterr().err
    (book / name).unlink()
    run_init(book)
    assert NOTE in (book / "notebooks/ch01.ipynb").read_text()
    assert "my output" in (book / "notebooks/ch02.ipynb").read_text()


def test_migration_updates_unedited_files_and_moves_the_answers(legacy_book, install):
    answers = (legacy_book / "book/assignments/a1_first.ipynb").read_bytes()
    for version in (1, 2):
        install(version)
        run_init(legacy_book)
        files = read_files(legacy_book)
        assert files["notebooks/assignments/a1_first.ipynb"] == answers
        assert NOTE.encode() in files["notebooks/ch01.ipynb"]
        for name in ["notebooks/ch02", "notebooks/ch03", "notebooks/assignments/a2_second"]:
            assert f"version = {version}".encode() in files[f"{name}.ipynb"]
        assert ANSWER.encode() not in files["book/assignments/a1_first.ipynb"]
        assert "book/_static/book.css" in files
        assert not (legacy_book / "book/_ext").exists() and not (legacy_book / "notebooks/solutions").exists()
    assert cli.main(["get", "ch01"]) == 0
    assert "version = 2" in (legacy_book / "notebooks/ch01_clean.ipynb").read_text()


def test_migration_keeps_a_file_that_has_the_name_of_the_moved_answers(legacy_book):
    write_notebook(legacy_book / "notebooks/assignments/a1_first.ipynb", [new_code_cell(NOTE)])
    run_init(legacy_book)
    assert NOTE in (legacy_book / "notebooks/assignments/a1_first.ipynb").read_text()
    assert ANSWER in (legacy_book / "notebooks/assignments/a1_first_answers.ipynb").read_text()


def test_migration_leaves_an_instructors_handout_in_the_source(legacy_book):
    path = legacy_book / "book/assignments/a1_first.ipynb"
    write_notebook(path, [new_code_cell(f"{NOTE}\n{STUB}", metadata={"nbgrader": {"solution": True}})])
    run_init(legacy_book)
    assert NOTE in path.read_text()
    assert (legacy_book / "notebooks/assignments/a1_first.ipynb").read_bytes() == path.read_bytes()


def inject_interrupt(patch, operation_index):
    """Make one operation on the file system raise. An interrupted write leaves half of its content."""
    counter = count()

    def wrap_method(method):
        def run_or_interrupt(path, *arguments, **options):
            if next(counter) != operation_index:
                return method(path, *arguments, **options)
            if method.__name__ == "write_bytes":
                method(path, arguments[0][: len(arguments[0]) // 2])
            raise KeyboardInterrupt

        return run_or_interrupt

    for name in ("write_bytes", "replace", "unlink", "rmdir", "mkdir"):
        patch.setattr(Path, name, wrap_method(getattr(Path, name)))


def test_migration_interrupted_at_each_write_is_completed_by_the_next_update(legacy_book, tmp_path):
    shutil.copytree(legacy_book, tmp_path / "uninterrupted")
    update.update_copy(tmp_path / "uninterrupted", adopt=False)
    expected_files = read_files(tmp_path / "uninterrupted")
    for operation_index in count():
        book = shutil.copytree(legacy_book, tmp_path / f"interrupted/{operation_index}")
        with pytest.MonkeyPatch.context() as patch:
            inject_interrupt(patch, operation_index)
            try:
                update.update_copy(book, adopt=False)
                break
            except KeyboardInterrupt:
                pass
        content = b"".join(read_files(book).values())
        assert NOTE.encode() in content and ANSWER.encode() in content
        update.update_copy(book, adopt=False)
        assert read_files(book) == expected_files, operation_index
    assert operation_index > len(expected_files)


def test_tracked_files_are_never_modified_and_answers_survive_their_removal(legacy_book, capsys):
    git = require_program("git")
    subprocess.run([git, "init", "-q"], cwd=legacy_book, check=True)
    subprocess.run([git, "add", "."], cwd=legacy_book, check=True)
    (legacy_book / "book/index.md").unlink()
    before = read_files(legacy_book)
    run_init(legacy_book)
    assert before.items() <= read_files(legacy_book).items()
    assert not (legacy_book / "book/index.md").exists()
    assert "Git tracks book/" in capsys.readouterr().out
    write_release(legacy_book, 1)  # As `git reset --hard` to a newer commit does.
    run_init(legacy_book)
    assert ANSWER in (legacy_book / "notebooks/assignments/a1_first_answers.ipynb").read_text()


def test_build_stages_current_versions_of_unedited_files_without_modifying_the_copy(legacy_book, tmp_path):
    before = read_files(legacy_book)
    staging.stage_book(legacy_book, tmp_path / "staging")
    assert "version = 1" in (tmp_path / "staging/book/ch02.ipynb").read_text()
    assert read_files(legacy_book) == before


def test_build_says_how_to_get_the_newer_version_of_an_edited_chapter_that_fails(book, install, capsys):
    edit_notebook(book / "book/ch01.ipynb", "1 / 0")
    install(2)
    assert cli.main(["build", str(book), "--only", "1"]) == 1
    assert "statnotes get book/ch01.ipynb" in capsys.readouterr().err
    assert cli.main(["get", "book/ch01.ipynb"]) == 0
    assert "version = 2" in (book / "book/ch01_clean.ipynb").read_text()


def test_get_takes_the_installed_version_if_the_source_is_edited(book, install, capsys):
    edit_notebook(book / "book/ch01.ipynb", NOTE)
    install(2)
    run_init(book)
    assert "  book/ch01.ipynb" in capsys.readouterr().out
    for _ in range(2):
        assert cli.main(["get", "ch01"]) == 0
        run_init(book)
    assert "newer" not in capsys.readouterr().out
    (clean_path,) = book.glob("notebooks/ch01_*")
    assert "version = 2" in clean_path.read_text() and NOTE in (book / "notebooks/ch01.ipynb").read_text()
