"""Copies of the book from versions 0.1 and 0.2, which had the same `_config.yml`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from statnotes_tools.publishing import staging
from statnotes_tools.publishing.extension.assets import STATIC_DIRECTORY
from statnotes_tools.workspace.directory import BUNDLED_BOOK, list_source_files
from statnotes_tools.workspace.migration.manifest import is_unmodified, load_released_digests

FIXTURES = Path(__file__).with_name("version_0_1")
TOC = "format: jb-book\nroot: book/index\nchapters: [file: book/notation]\n"
USER_EXTENSION = """def setup(app):
    app.connect("source-read", lambda app, name, source: source.append(source.pop() + "\\nMy footer."))
"""


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_source_files(book):
    return {name: (book / name).read_bytes() for name in list_source_files(book)}


@pytest.fixture
def legacy_book(tmp_path):
    """Version 0.1's settings and favicon, with an extension and a style sheet that differ."""
    book = tmp_path / "legacy"
    write_file(book / "_toc.yml", TOC)
    write_file(book / "book/index.md", "# Front\n")
    write_file(book / "book/notation.md", "# My notation\n")
    write_file(book / "book/_ext/sn_assets.py", "from statnotes.site import edited\n")
    write_file(book / "book/_static/book.css", "/* edited */\n")
    shutil.copy(STATIC_DIRECTORY / "favicon.svg", book / "book/_static")
    shutil.copy(FIXTURES / "_config.yml", book)
    return book


def test_manifest_lists_sources_site_files_and_generated_notebooks():
    hashes = load_released_digests()
    assert {"_toc.yml", "book/ch26.ipynb", "book/_ext/sn_latex.py", "notebooks/ch01.ipynb"} <= set(hashes)
    assert len(hashes["book/ch19.ipynb"]) == 2


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_manifest_ignores_line_endings_and_detects_edits(tmp_path, newline):
    text = (FIXTURES / "_config.yml").read_text()
    (tmp_path / "_config.yml").write_text(text, newline=newline)
    assert is_unmodified(tmp_path, "_config.yml")
    (tmp_path / "_config.yml").write_text(text + "# edited\n", newline=newline)
    assert not is_unmodified(tmp_path, "_config.yml")


def test_legacy_copy_builds_with_user_settings_and_is_not_modified(legacy_book):
    config = staging.read_config(legacy_book)
    config["title"] = "My course"
    config["sphinx"]["local_extensions"]["my_extension"] = "book/_ext"
    config["sphinx"]["config"]["html_css_files"].append("mine.css")
    write_file(legacy_book / "_config.yml", yaml.dump(config))
    write_file(legacy_book / "book/_ext/my_extension.py", USER_EXTENSION)
    write_file(legacy_book / "book/_static/mine.css", "/* mine */\n")
    original_files = read_source_files(legacy_book)

    command = [sys.executable, "-m", "statnotes_tools", "build", legacy_book, "--only", "notation"]
    output = subprocess.check_output(command, text=True)

    site = legacy_book / "_build/only-notation"
    html = (site / "book/notation.html").read_text()
    assert "My notation" in html and "My course" in html and "My footer." in html
    assert html.count("_static/explorer.js") == 1
    assert html.index("_static/book.css") < html.index("_static/mine.css")
    assert (site / "_static/mine.css").exists()
    assert (site / "_static/book.css").read_bytes() == (STATIC_DIRECTORY / "book.css").read_bytes()
    unused_files = [line.split()[3].rstrip(",") for line in output.splitlines() if "unused" in line]
    assert unused_files == ["book/_ext/sn_assets.py", "book/_static/book.css"]
    assert read_source_files(legacy_book) == original_files


def test_legacy_settings_are_removed_if_the_user_deleted_the_site_files(legacy_book, tmp_path):
    write_file(legacy_book / "_config.yml", (FIXTURES / "_config.yml").read_text() + "# edited\n")
    shutil.rmtree(legacy_book / "book/_ext")
    shutil.rmtree(legacy_book / "book/_static")
    assert staging.stage_book(legacy_book, tmp_path / "staging").unused_files == []
    staged_config = (tmp_path / "staging/_config.yml").read_text()
    assert "book/_" not in staged_config and "book.css" not in staged_config
    assert staging.EXTENSION_MODULE in staged_config


def test_current_config_uses_a_static_file_only_if_it_lists_the_directory(legacy_book, tmp_path):
    config = staging.read_config(BUNDLED_BOOK)
    write_file(legacy_book / "_config.yml", yaml.dump(config))
    assert "book/_static/book.css" in staging.stage_book(legacy_book, tmp_path / "unlisted").unused_files
    config["sphinx"]["config"]["html_static_path"] = ["book/_static"]
    write_file(legacy_book / "_config.yml", yaml.dump(config))
    assert staging.stage_book(legacy_book, tmp_path / "listed").unused_files == ["book/_ext/sn_assets.py"]
    assert (tmp_path / "listed/book/_static/book.css").exists()


def test_users_static_files_are_still_published_under_the_updated_config(legacy_book, tmp_path):
    write_file(legacy_book / "book/_static/logo.svg", "<svg/>")
    staging.stage_book(legacy_book, tmp_path / "staging")
    sphinx = staging.read_config(tmp_path / "staging")["sphinx"]
    assert "local_extensions" not in sphinx and sphinx["config"]["html_static_path"] == ["book/_static"]
    assert [path.name for path in tmp_path.glob("staging/book/_static/*")] == ["logo.svg"]
