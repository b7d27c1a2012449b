"""The marking page and the feedback pages in a browser, and the server's access control."""

import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import expect, sync_playwright

from tests.environment import require_program

from .sample_course import UNSAFE_MARKDOWN, build_submission, read_grades, save_notebook

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'
GIF = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
expect.set_options(timeout=30_000)


@pytest.fixture
def injected_url():
    """A URL for UNSAFE_MARKDOWN, on a port that this fixture owns. No page may request it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/never"


@pytest.fixture
def browser_course(course, injected_url):
    submission = build_submission(
        course.master, why=UNSAFE_MARKDOWN.replace("URL", injected_url) + "\n\n![](attachment:a.gif)"
    )
    submission.cells[-1].attachments = {"a.gif": {"image/gif": GIF}, "b.pdf": {"application/pdf": ""}}
    outputs = [new_output("stream", text="<i>0.25</i>"), new_output("display_data", {"image/svg+xml": SVG})]
    submission.cells.append(new_code_cell("plot()", outputs=outputs))
    save_notebook(submission, course.download_directory / "ana_1_11_a.ipynb")
    (course.download_directory / "ana_1_12_ana.html").write_text("<script>alert(1)</script>")
    course.add_submission("bo_2_13_a.ipynb")
    course.add_submission("cy_3_14_a.ipynb")
    assert course.run_grade()[0] == 0
    return course


@pytest.fixture
def start_server(browser_course):
    """A function that starts `statnotes mark`, and returns the process and its URL."""
    processes = []

    def start_server():
        script = "from statnotes_tools.cli import main; main()"
        command = [sys.executable, "-c", script, "mark", browser_course.output_directory, "--no-browser"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        processes.append(process)
        return process, re.search(r"http\S+", process.stdout.readline())[0]

    yield start_server
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def page():
    chromium = require_program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("dialog", lambda dialog: page.errors.append(dialog.message) or dialog.accept())
        page.on("request", lambda request: "never" in request.url and page.errors.append(request.url))
        yield page
        assert page.errors == []


def assert_inert(page, answer):
    text = answer.inner_text()
    assert "<script>" in text
    assert "<i>0.25</i>" in text
    assert "Not shown: application/pdf" in text
    assert page.title() != "taken"
    assert answer.locator("a, script, i, [href^=http], [style*=url]").count() == 0
    assert answer.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [1, 9]


def test_keyboard_marking_survives_a_restart_and_a_spreadsheet_edit(browser_course, start_server, page):
    server, url = start_server()
    page.goto(url)
    ana, bo, cy = page.locator("section").all()
    expect(ana.locator("svg [data-mml-node=mfrac]")).to_have_count(1)
    assert_inert(page, ana.locator(".answer"))
    assert "One for naming it." in page.inner_text(".scheme")
    expect(ana.locator("input")).to_be_focused()
    page.keyboard.type("2,5")
    page.keyboard.press("Tab")
    page.keyboard.type("Name the $\\sigma^2$ law.\n")
    expect(page.locator("#pending-count")).to_have_text("2 of 3 to do")
    expect(ana.locator(".save-status")).to_have_text("Saved")

    server.kill()
    server.wait()
    page.keyboard.type("1")
    page.keyboard.press("Alt+1")
    page.keyboard.press("Enter")
    expect(bo.locator(".save-status")).to_contain_text("Not saved yet")
    assert start_server()[1] == url
    expect(bo.locator(".save-status")).to_have_text("Saved")
    assert [browser_course.get_row(student)["mark"] for student in "123"] == ["2.5", "1", ""]
    assert (
        browser_course.get_row("2")["comment"]
        == browser_course.get_row("1")["comment"]
        == "Name the $\\sigma^2$ law."
    )

    page.keyboard.type("4\n")
    expect(cy.locator(".save-status")).to_contain_text("above the maximum of 3")
    browser_course.edit_row("3", "why", mark="2")
    cy.locator("input").fill("3")
    expect(cy.locator(".save-status")).to_contain_text("marks.csv now has the mark “2”")
    assert browser_course.get_row("3")["mark"] == "2"
    page.keyboard.press("Enter")
    expect(cy.locator(".save-status")).to_have_text("Saved")

    with page.expect_navigation():
        page.keyboard.press("Alt+P")
    expect(ana.locator("input")).to_be_focused()
    assert "max(x) - min(x)" in ana.inner_text()
    page.keyboard.type("1.5\n")
    with page.expect_navigation():
        page.keyboard.press("Alt+H")
    assert not re.search(r"\b(ana|bo|cy)\b", page.content())
    browser_course.run_grade()
    assert [row["total"] for row in read_grades(browser_course.output_directory).values()] == ["6", "4", "6"]

    page.goto((browser_course.output_directory / "feedback" / "1.html").as_uri())
    why = page.locator("section").last
    assert_inert(page, why)
    assert "settle down" in why.inner_text()
    assert "2.5 / 3" in why.inner_text()
    assert why.locator(".remark math msup").count() == 1
    assert page.locator("script").count() == 0
    page.goto((browser_course.output_directory / "marking" / "why.html").as_uri())
    expect(page.locator("section", has_text="bo (2)").locator("[data-c='1D6FC']")).to_have_count(1)


def test_inputs_do_not_overlap_the_name_and_vertical_bars_are_evenly_spaced(
    browser_course, start_server, page
):
    browser_course.add_submission("cy_3_15_a.ipynb", why="$a|x|b$" + "\n\nMore." * 40)
    browser_course.run_grade()
    page.goto(start_server()[1])
    last = page.locator("section").last
    # Scroll the top of a long answer to the bottom of the viewport.
    page.set_viewport_size({"width": 1300, "height": 400})
    last.evaluate("section => scrollBy(0, section.getBoundingClientRect().top - 360)")
    name = last.locator("h2").bounding_box()
    assert last.locator(".entry").bounding_box()["y"] >= name["y"] + name["height"]
    page.goto((browser_course.output_directory / "feedback" / "3.html").as_uri())
    a, x, b = (symbol.bounding_box() for symbol in page.locator("math").last.locator("mi").all())
    assert abs((x["x"] - a["x"] - a["width"]) - (b["x"] - x["x"] - x["width"])) < 1
    assert b["x"] - x["x"] - x["width"] < x["width"]


def test_server_requires_its_token_and_a_loopback_host_header(browser_course, start_server):
    url = start_server()[1]
    base, query = url.split("?")
    assert base.startswith("http://127.0.0.1:")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for request in (
        base,
        f"{base}?token=%C3%A9",
        f"{base}marks?question=why",
        urllib.request.Request(f"{base}marks?question=why", data=b"{}"),
        urllib.request.Request(url, headers={"Host": "other.invalid"}),
    ):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            opener.open(request)
    link = re.search(r'href="(file\?[^"]+)"', opener.open(url).read().decode())[1]
    assert (
        opener.open(base + link.replace("&amp;", "&")).headers["Content-Disposition"].startswith("attachment")
    )


def test_one_key_marks_blank_answers_and_enter_leaves_the_last_input(browser_course, start_server, page):
    for name in "ana_1_21", "bo_2_22":
        browser_course.add_submission(f"{name}_a.ipynb", why="YOUR ANSWER HERE")
    browser_course.run_grade()
    page.goto(start_server()[1])
    ana, _, cy = page.locator("section").all()
    expect(ana.locator("input")).to_be_focused()
    page.keyboard.press("Alt+0")
    expect(page.locator("#pending-count")).to_have_text("2 of 3 to do")
    expect(page.locator("#message")).to_contain_text("another file may hold the answer: 1")
    cy.locator("input").focus()
    page.keyboard.type("1\n2")
    expect(cy.locator(".save-status")).to_have_text("Saved")
    expect(cy.locator("input")).to_have_value("1")
    assert [browser_course.get_row(student)["mark"] for student in "123"] == ["", "0", "1"]
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Results").click()
    expect(popup.value.locator("tr").last).to_contain_text("0.50")
