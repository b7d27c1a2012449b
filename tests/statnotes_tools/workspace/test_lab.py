"""The students' notebooks in JupyterLab, started by `statnotes lab`."""

import json

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from statnotes_tools.workspace.directory import BUNDLED_BOOK
from tests.environment import require_program
from tests.statnotes_tools.small_book import EXPLORER, write_small_book

from .lab_server import open_notebook, run_all_cells, start_lab_server, wait_until_idle


@pytest.fixture
def page():
    chromium = require_program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(90_000)
        yield page


def locate_active_notebook(page):
    return page.locator('.jp-NotebookPanel:not([style*="visibility: hidden"]) .jp-Notebook')


def follow_link(page, text, index=0):
    # JupyterLab makes a link's href absolute when it attaches its click handler.
    locate_active_notebook(page).locator(f'a[href^="http"]:text-is("{text}")').nth(index).click()


def assert_scrolled_to(page, text):
    """`text` is near the top of the active notebook, and remains there after rendering has finished."""
    target = locate_active_notebook(page).locator("strong", has_text=text).first
    is_near_top = """(target) => {
        const top = target.closest(".jp-Notebook").getBoundingClientRect().top;
        return Math.abs(target.getBoundingClientRect().top - top - 50) < 70;
    }"""
    page.wait_for_function(is_near_top, arg=target.element_handle())
    page.wait_for_timeout(2500)
    assert target.evaluate(is_near_top)


def test_links_scroll_to_their_targets(page, tmp_path):
    with start_lab_server(BUNDLED_BOOK, tmp_path) as url:
        page.goto(url)
        follow_link(page, "Index of theorems")
        entry = (
            locate_active_notebook(page)
            .locator("li", has_text="Cramér")
            .locator('a[href*="ch05.ipynb"]')
            .first
        )
        theorem = entry.inner_text()
        entry.click()
        assert_scrolled_to(page, f"{theorem} (")
        follow_link(page, "Solution", 2)
        expect(locate_active_notebook(page).locator("h1")).to_contain_text(
            ["Solution to Exercise 5.3"], timeout=60_000
        )
        follow_link(page, "Back to the exercise")
        assert_scrolled_to(page, "Exercise 5.3 (")
        local_link = locate_active_notebook(page).locator('a[href^="#c05-"]', has_text="Theorem").last
        theorem = local_link.inner_text()
        local_link.click()
        assert_scrolled_to(page, f"{theorem} (")


def test_run_all_enables_the_explorer_and_shows_no_solution(page, tmp_path):
    home = tmp_path / "home"
    other_kernel_spec = home / "kernels/python3/kernel.json"  # Another interpreter with the default name.
    other_kernel_spec.parent.mkdir(parents=True)
    other_kernel_spec.write_text(
        json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"})
    )
    theme = home / "@jupyterlab/apputils-extension/themes.jupyterlab-settings"
    theme.parent.mkdir(parents=True)
    theme.write_text('{"theme": "JupyterLab Dark"}')
    page.set_viewport_size({"width": 1400, "height": 3000})
    with start_lab_server(write_small_book(tmp_path / "small"), home) as url:
        open_notebook(page, url, "ch03.ipynb")
        run_all_cells(page)
        image = page.locator(".jp-RenderedImage img")
        image.wait_for()
        assert "invert" in image.evaluate("(image) => getComputedStyle(image).filter")
        visible_text = locate_active_notebook(page).inner_text().lower()
        assert "theorem 3.2 (squares grow)" in visible_text and "and cubes?" in visible_text
        assert "quagga" not in visible_text and "okapi" not in visible_text and ":::" not in visible_text
        expect(page.locator(".sn-table td")).to_have_text(r"$1 to $2 \(x\)")

        initial_src = page.get_by_alt_text("An empty plot.").get_attribute("src")
        page.locator(".widget-slider").get_by_role("slider").press("End")
        page.locator(".sn-live dd", has_text="25").wait_for()  # A later cell has rebound `power`.
        assert page.get_by_alt_text("An empty plot.").get_attribute("src") != initial_src

        with page.expect_response(
            lambda response: response.request.method == "PUT" and "ch03" in response.url
        ):
            page.keyboard.press("Control+s")
        page.reload()
        page.get_by_text("Run the notebook to get the controls").wait_for()
        expect(image).to_have_count(2)
        assert "model not found" not in locate_active_notebook(page).inner_text()

        follow_link(page, "Solution")
        locate_active_notebook(page).locator("p", has_text="Quagga, by").wait_for()
        wait_until_idle(page)
        locate_active_notebook(page).locator(".jp-CodeCell .cm-content").click()
        page.keyboard.press("Shift+Enter")
        locate_active_notebook(page).get_by_text("quagga 28").wait_for()
        expect(locate_active_notebook(page).locator(".sn-live, .sn-table")).to_have_count(0)


PROGRESS_CELL = """import time, statnotes.core.progress as progress
progress.DELAY_SECONDS = 0
with progress.track_progress(20) as bar:
    for _ in range(20):
        time.sleep(0.1)
        bar.update()
print("finished")"""


def test_progress_bar_leaves_nothing_and_restart_disables_the_explorer(page, tmp_path):
    book = write_small_book(tmp_path / "small")
    cells = [nbformat.v4.new_code_cell(source) for source in (EXPLORER, PROGRESS_CELL)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), book / "book/ch24.ipynb")
    home = tmp_path / "home"
    home.mkdir()
    page.set_viewport_size({"width": 1400, "height": 1400})
    with start_lab_server(book, home) as url:
        open_notebook(page, url, "ch24.ipynb")
        run_all_cells(page)
        outputs = page.locator(".jp-CodeCell").nth(1).locator(".jp-OutputArea")
        outputs.get_by_text("/20").wait_for()
        outputs.get_by_text("finished").wait_for()
        assert outputs.inner_text().strip() == "finished"
        expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)

        get_message = "(box) => getComputedStyle(box, '::before').content"
        assert page.locator(".sn-live-box").evaluate(get_message) == "none"
        page.get_by_role("menuitem", name="Kernel", exact=True).click()
        page.get_by_text("Restart Kernel…", exact=True).click()
        # The server does not exit if it is terminated during a restart.
        with page.expect_response(lambda response: "/restart" in response.url):
            page.get_by_role("dialog").get_by_text("Restart", exact=True).click()
        page.locator(".widget-slider .slider-container").wait_for(state="hidden")
        assert "run this cell" in page.locator(".sn-live-box").evaluate(get_message)
