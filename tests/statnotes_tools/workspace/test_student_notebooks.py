"""The notebooks that a student gets, as files. test_lab.py reads them in JupyterLab."""

import html
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from statnotes_tools import cli
from statnotes_tools.workspace.notebooks import execute_notebook
from statnotes_tools.workspace.update import update_copy
from tests.statnotes_tools.small_book import write_small_book

ROOT = Path(__file__).parents[3]


def read_cells(path):
    return nbformat.read(path, 4).cells


def read_markdown(path):
    return "\n\n".join(cell.source for cell in read_cells(path) if cell.cell_type == "markdown")


def run_build(*arguments):
    subprocess.run([sys.executable, "-m", "statnotes_tools", "build", *arguments], check=True)


def write_student_notebooks(book):
    """Returns the edited notebooks that have a newer version."""
    outdated = update_copy(book, adopt=False).notebook_changes.outdated
    return [name.removeprefix("notebooks/") for name in outdated]


def append_cell(path, cell):
    notebook = nbformat.read(path, 4)
    notebook.cells.append(cell)
    nbformat.write(notebook, path)


@pytest.fixture(scope="module")
def student_directory(tmp_path_factory):
    book = tmp_path_factory.mktemp("whole")
    assert cli.main(["init", str(book)]) == 0
    return book / "notebooks"


@pytest.fixture
def small_book(tmp_path):
    return write_small_book(tmp_path / "un livre é")


def test_every_page_is_a_valid_notebook_in_plain_markdown(student_directory):
    pages = [path for path in ROOT.glob("book/*") if path.suffix in (".md", ".ipynb")]
    listed = {path.stem for path in pages if f"book/{path.stem}\n" in (ROOT / "_toc.yml").read_text()}
    assert {path.stem for path in student_directory.glob("*.ipynb")} == listed
    assert set(
        re.findall(r"\]\((\w+)\.ipynb\)", read_markdown(student_directory / "index.ipynb"))
    ) >= listed - {"index"}
    for path in student_directory.rglob("*.ipynb"):
        if path.parent.name == "assignments":
            assert path.read_bytes() == (ROOT / "book/assignments" / path.name).read_bytes()
            continue
        notebook = json.loads(path.read_bytes())
        assert len({cell["id"] for cell in notebook["cells"]}) == len(notebook["cells"]), path
        nbformat.validate(notebook)
        assert not re.findall(
            r":::|```\{|\{[\w:]+\}`\w|^:\w+:|^\(\S+\)=|\$\$ \(|<!--", read_markdown(path), re.M
        ), path


def test_appendices_are_generated(student_directory):
    assert re.search(
        r"\[Theorem 5\.\d+\]\(ch05\.ipynb#\S+\) .*Cramér", read_markdown(student_directory / "theorems.ipynb")
    )
    assert "Cramér, H. (1946)" in read_markdown(student_directory / "bibliography.ipynb")
    assert "## `sn.Explorer`" in read_markdown(student_directory / "reference.ipynb")


def test_every_link_resolves(student_directory):
    ids = {path: {cell.id for cell in read_cells(path)} for path in student_directory.rglob("*.ipynb")}
    for path in ids:
        text = read_markdown(path)
        for file, fragment in re.findall(
            r"\]\(([\w./-]*)(?:#([\w=-]+))?\)", re.sub(r"`[^`]*`|\$[^$]+\$", "", text)
        ):
            target = (path.parent / file).resolve()
            if not file:
                assert f'<a id="{fragment}"' in text, (path, fragment)
            elif fragment:
                assert fragment.removeprefix("cell-id=") in ids[target], (path, file, fragment)
            else:
                assert target.exists(), (path, file)
    # A label that is not found would leave a link to the top of its notebook, or none.
    for source in ROOT.glob("book/ch*.ipynb"):
        generated_paths = [
            path for path in ids if path.name.startswith((source.stem, f"ex{source.stem[2:]}-"))
        ]
        source_links = re.findall(r"\]\([\w.]*#|\{(?:prf:ref|ref|eq)\}`", read_markdown(source))
        generated_links = re.findall(
            r"(?<!Contents|Solution)(?<!the exercise)\]\([\w./-]*#",
            "".join(map(read_markdown, generated_paths)),
        )
        assert len(generated_links) >= len(source_links), source


def test_chapter_contains_all_code_except_solutions(student_directory):
    for source in (path for path in ROOT.glob("book/ch*.ipynb") if (student_directory / path.name).exists()):
        code = [cell for cell in read_cells(source) if cell.cell_type == "code"]
        solution_sources = [cell.source for cell in code if "solution" in cell.metadata.get("tags", [])]
        chapter = student_directory / source.name
        solution_paths = list(student_directory.glob(f"solutions/ex{source.stem[2:]}-*.ipynb"))
        chapter_sources = [cell.source for cell in read_cells(chapter) if cell.cell_type == "code"]
        expected_sources = [cell.source for cell in code if cell.source not in solution_sources]
        assert list(filter(None, chapter_sources)) == expected_sources
        generated_sources = [cell.source for path in solution_paths for cell in read_cells(path)]
        for solution_source in solution_sources:
            assert any(generated.endswith(solution_source) for generated in generated_sources)
        solution_count = read_markdown(source).count("{solution}")
        assert read_markdown(chapter).count("[Solution](") == len(solution_paths) == solution_count
        assert all(read_markdown(path).count("# Solution to Exercise") == 1 for path in solution_paths)
        assert chapter_sources.count("") == read_markdown(source).count("{exercise}")
        check_count = sum("check-" in str(cell.metadata.get("tags")) for cell in code)
        assert read_markdown(chapter).count("**Checked by computation**") == check_count


def list_printed_text(cell):
    return [output.get("text") or output.data["text/plain"] for output in cell.outputs]


@pytest.mark.parametrize("pattern", ["ex0*", "ex1*", "ex2*"])
def test_solution_runs_alone_and_prints_what_the_book_prints(student_directory, pattern):
    stored_cells = []
    cells = []
    for path in sorted(student_directory.glob(f"solutions/{pattern}.ipynb")):
        code = [cell for cell in read_cells(path) if cell.cell_type == "code"]
        stored_cells += [new_code_cell(), *code]
        cells += [new_code_cell("%reset -f"), *(new_code_cell(cell.source) for cell in code)]
    notebook = nbformat.v4.new_notebook(cells=cells)
    execute_notebook(notebook, path, static=False)
    for cell, stored_cell in zip(notebook.cells, stored_cells, strict=True):
        if "Run the notebook" not in str(stored_cell.outputs):
            assert list_printed_text(cell) == list_printed_text(stored_cell)


def assert_numbers_match(site):
    """Each label has the same number in a download as in its HTML page. Returns the numbers."""
    numbers = {}
    for download in site.glob("_sources/book/*.ipynb"):
        page = (site / f"book/{download.stem}.html").read_text()
        anchor = r'<a id="([\w-]+)" name="\1"></a>'
        for label, name in re.findall(anchor + r"\*\*(\w+ [\d.]+)", read_markdown(download)):
            title = html.unescape(
                re.sub("<[^>]*>", "", page.split(f'id="{label}"')[1].split(">", 1)[1][:600])
            )
            assert re.match(r"\s*(\w+\s[\d.]+)", title)[1].split() == name.split(), label
            numbers[label] = name
        for label, number in re.findall(anchor + r"[\s>]*\$\$.*\\tag\{([\d.]+)\}", read_markdown(download)):
            assert re.search(rf'id="equation-{label}".*?\(([\d.]+)\)', page, re.S)[1] == number, label
            numbers[label] = number
    return numbers


def test_download_matches_site_numbers_and_images_and_runs_no_solution(small_book):
    run_build(small_book)
    assert assert_numbers_match(small_book / "_build/html") == {
        "c03-signs": "Lemma 3.1",
        "c03-squares": "Theorem 3.2",
        "ex03-cubes": "Exercise 3.1",
        "c24-little": "Theorem 24.1",
        "first": "Lemma 1",
        "eq03-sign": "3.1",
        "eq03-grow": "3.2",
        "eq24-less": "24.1",
        "one": "1",
    }
    download = read_cells(small_book / "_build/html/_sources/book/ch03.ipynb")
    (solution,) = [cell for cell in download if "quagga" in json.dumps(cell).lower()]
    assert solution.cell_type == "markdown" and solution.source.startswith("<details><summary>Solution")
    output_data = [output.get("data", {}) for cell in download for output in cell.get("outputs", [])]
    assert sum("image/png" in data for data in output_data) == 2 and "data-frames" not in str(output_data)
    write_student_notebooks(small_book)
    assert "Lemma 2" in re.sub("<[^>]*>", "", (small_book / "_build/html/book/notation.html").read_text())
    assert "**Lemma 2 (Last)**" in read_markdown(small_book / "notebooks/notation.ipynb")


@pytest.mark.skipif(not (ROOT / "_build/html/index.html").exists(), reason="run `make book` first")
def test_all_downloads_match_site_numbers():
    site = ROOT / "_build/html"
    chapters = {number.split()[-1].split(".")[0] for number in assert_numbers_match(site).values()}
    assert chapters >= {str(int(page.stem[2:])) for page in site.glob("book/ch*.html")} > set()


def test_unrendered_explorer_shows_an_instruction(student_directory):
    outputs = [
        output for cell in read_cells(student_directory / "ch05.ipynb") for output in cell.get("outputs", [])
    ]
    explorer_count = (ROOT / "book/ch05.ipynb").read_text().count('"Explorer: ')
    instructions = [
        out for out in outputs if re.match("Explorer: .*Run the notebook", out.get("text", ""), re.S)
    ]
    assert len(instructions) == explorer_count > 0


def test_edits_to_source_and_generated_notebooks_are_preserved(small_book):
    source = small_book / "book/ch03.ipynb"
    student_notebook = small_book / "notebooks/ch03.ipynb"
    append_cell(source, new_code_cell("open('data.csv')"))
    (small_book / "book/data.csv").write_text("1,2")
    before = source.read_bytes()
    assert write_student_notebooks(small_book) == [] and source.read_bytes() == before
    assert (
        read_cells(student_notebook)[-2].source == "open('data.csv')"
        and (small_book / "notebooks/data.csv").read_text() == "1,2"
    )

    notebook = nbformat.read(student_notebook, 4)  # New outputs are not an edit.
    notebook.cells[-2].outputs = [new_output("stream", text="ran")]
    nbformat.write(notebook, student_notebook)
    assert write_student_notebooks(small_book) == [] and read_cells(student_notebook)[-2].outputs
    append_cell(source, new_markdown_cell("A correction."))
    assert write_student_notebooks(small_book) == [] and "A correction." in read_markdown(student_notebook)

    append_cell(student_notebook, new_markdown_cell("My note."))
    assert write_student_notebooks(small_book) == []
    append_cell(source, new_markdown_cell("Another correction."))
    assert write_student_notebooks(small_book) == ["ch03.ipynb"] and "My note." in read_markdown(
        student_notebook
    )
    (small_book / "notebooks/.written.json").unlink()
    (small_book / "notebooks/ch24.ipynb").write_text("{ damaged")
    assert write_student_notebooks(small_book) == [
        "ch03.ipynb",
        "ch24.ipynb",
    ] and "My note." in read_markdown(student_notebook)


def test_user_markdown_is_preserved(small_book):
    text = "It costs $5.\n\n```python\n# x\n$$ {eq}`a` [a](b)\n```\n\n`$$` [R](https://r-project.org) [x](#y)"
    append_cell(small_book / "book/ch24.ipynb", new_markdown_cell(text))
    write_student_notebooks(small_book)
    assert read_cells(small_book / "notebooks/ch24.ipynb")[-2].source == text
