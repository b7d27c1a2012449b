"""The PDF: of a two-chapter sample, then of the whole book."""

import os
import re
import shutil
import subprocess

import pytest

from statnotes_tools import cli
from statnotes_tools.publishing import execution_cache, typesetting
from statnotes_tools.workspace import notebooks
from tests.environment import require_program

from .site_sample import ROOT, run_build, write_sample_book

WORKFLOW_ENV = {"GITHUB_SERVER_URL": "https://example.org", "GITHUB_REPOSITORY": "owner/name"}


def extract_page_texts(pdf):
    text = subprocess.check_output([require_program("pdftotext"), "-layout", pdf, "-"], text=True)
    return [" ".join(page.split()) for page in text.split("\f")]


def build_pdf(book, *options):
    for name in typesetting.REQUIRED_PROGRAMS:
        require_program(name)
    result = run_build(book, "--pdf", *options, **WORKFLOW_ENV)
    assert result.returncode == 0, result.stderr
    return result


def test_sample_pdf_with_and_without_solutions(tmp_path):
    book = write_sample_book(tmp_path / "un livre é")
    pdf = book / "_build/statnotes.pdf"
    site = book / "_build/html"
    assert "near page" not in build_pdf(book).stderr
    page_texts = extract_page_texts(pdf)
    text = " ".join(page_texts)
    expected_in_order = [
        "Q & A, 100% sure",
        "Contents",
        "3 Squares",
        "All is solved",
        "Theorem 3.1 (The Cramér–Rao bound)",
        "Proof. Multiply",
        "four beats two",
        "Explorer: Squares Setting: side = 3; sign = +. square: +9",
        r"$1 to $2 \(x\) & 5%",
        "return D @ Sigma",
        "(3.1)",
        "1009 θ",
        "Exercise 3.1 (Cubes)",
        "Theorem 23.1 (Little) It holds, by (23.1)",
        "okapi",
        "Quagga, by Theorem 3.1",
        "(3.2)",
        "quagga 27",
    ]
    remaining_text = text
    for part in expected_in_order:
        assert part in remaining_text
        remaining_text = remaining_text.partition(part)[2]
    assert "sn.Explorer(" not in text and "assert 2" not in text
    number = re.search(r"Solution on page (\d+)", text)[1]
    assert next(page for page in page_texts if "Quagga" in page).endswith(number)
    index_html = (site / "book/index.html").read_text()
    assert 'href="../statnotes.pdf"' in index_html and 'href="https://example.org/owner/name"' in index_html
    assert (site / "statnotes.pdf").read_bytes() == pdf.read_bytes()

    (book / "book/bibliography.md").write_text("# Long\n\n" + "0123456789" * 12)
    result = build_pdf(book, "--no-solutions")
    text_without_solutions = " ".join(extract_page_texts(site / "statnotes.pdf"))
    assert "okapi" in text_without_solutions and not re.search(
        "(?i)quagga|solution|solved", text_without_solutions
    )
    assert "ch23.ipynb is unchanged" in result.stdout and "ch03.ipynb ran" in result.stdout
    page = next(page for page in extract_page_texts(pdf) if "0123456789" in page).split()[-1]
    assert re.findall(r"near page (\d+): Overfull", result.stderr) == [page]


def test_execution_cache_is_invalidated_by_any_change(tmp_path, monkeypatch):
    executed = []
    monkeypatch.setattr(notebooks, "execute_notebook", lambda notebook, path, static: executed.append(path))
    assert [path.name for path in execution_cache.PACKAGE_DIRECTORIES] == ["statnotes", "statnotes_tools"]
    package = tmp_path / "package"
    package.mkdir()
    monkeypatch.setattr(execution_cache, "PACKAGE_DIRECTORIES", [package])
    book = write_sample_book(tmp_path / "book")
    chapter = book / "book/ch23.ipynb"

    def is_executed(reuse=True):
        executed.clear()
        execution_cache.execute_with_cache([chapter], book, tmp_path / "cache", reuse=reuse)
        return bool(executed)

    assert is_executed() and not is_executed() and is_executed(reuse=False)
    for path in [package / "fit.py", book / "book/counts.csv"]:
        path.write_text("new")
        assert is_executed() and not is_executed()
    chapter.write_text(chapter.read_text().replace("It holds", "It fails"))
    assert is_executed()
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_missing_program_is_reported_before_the_build_starts(tmp_path, monkeypatch, capsys):
    book = write_sample_book(tmp_path)
    monkeypatch.setattr(shutil, "which", lambda name: name != "latexmk")
    assert cli.main(["build", str(book), "--pdf"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs latexmk" in line and "apt install" in line
    assert not (book / "_build").exists()


def test_warnings_are_extracted_from_the_log():
    log = """[7] [8
Overfull \\hbox (0.4pt too wide) in paragraph at lines 1--2
Overfull \\hbox (20.5pt too wide) in paragraph at lines 3--4
] [9]
Shrunk to 95 per cent on input line 5
Shrunk to 40 per cent on input line 6
Missing character: There is no ♞ in font
LaTeX Warning: Hyper reference `book/ch01:lost' on page 10 undefined on input line 7."""
    assert [warning.split()[2:4] for warning in typesetting.extract_warnings(log)] == [
        ["9:", "Overfull"],
        ["10:", "Shrunk"],
        ["10:", "Missing"],
        ["10:", "LaTeX"],
    ]


def test_full_pdf_has_no_overflow_or_missing_content():
    pdf = ROOT / "_build/statnotes.pdf"
    if not pdf.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the PDF is not built: run `make pdf` first")
    assert typesetting.extract_warnings(pdf.with_suffix(".log").read_text()) == []
