"""The site as a reader sees it: first a two-chapter sample, then every page of the book."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from sphinx_external_toc.parsing import parse_toc_yaml

from statnotes_tools.publishing.repository import find_repository_url
from statnotes_tools.workspace.directory import copy_missing_files
from tests.environment import require_program

from .firefox import launch_firefox
from .site_sample import ROOT, build_site, run_build, write_sample_book

DESKTOP = {"width": 1400, "height": 900}
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_sample_book(tmp_path_factory.mktemp("sample") / "un livre é")


@pytest.fixture(scope="module")
def site(sample):
    return build_site(sample, sample / "site")


@pytest.fixture(scope="module")
def full_site(browser, tmp_path_factory):
    if (ROOT / "_build/html/index.html").exists():
        return ROOT / "_build/html"
    if not os.environ.get("CI"):
        pytest.skip("the site is not built: run `make book` first")
    return build_site(ROOT, tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page of Chromium on which no script may throw."""
    errors = []
    with browser.new_context(viewport=DESKTOP, reduced_motion="no-preference") as context:
        context.set_default_timeout(90_000)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        yield context.new_page()
    assert errors == []


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with launch_firefox(require_program("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    """A page in either browser."""
    tab = request.getfixturevalue("page" if request.param == "chromium" else "firefox")
    tab.set_viewport_size(DESKTOP)
    return tab


IS_READY = (
    "document.querySelector('html.sn-typeset') && !document.querySelector('.sn-explorer:not(.sn-ready)')"
)
WAIT_FOR_FRAMES = (
    "new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(resolve))))"
)
WAIT_FOR_ANIMATIONS = (
    "Promise.allSettled(document.getAnimations().map(({ finished }) => finished)).then(() => 0)"
)
OPEN_FOLDS = "document.querySelectorAll('article details').forEach((fold) => (fold.open = true))"
# The distance from the header to the URL's target, once it has been constant for 15 frames.
MEASURE_TARGET_OFFSET = """async () => {
    const target = document.getElementById(location.hash.slice(1));
    let top;
    let stableFrames = 0;
    while (stableFrames < 15) {
        await new Promise(requestAnimationFrame);
        const currentTop = target.getBoundingClientRect().top;
        stableFrames = currentTop === top ? stableFrames + 1 : 0;
        top = currentTop;
    }
    return top - document.querySelector(".bd-header-article").getBoundingClientRect().bottom;
}"""
# Formulas that overflow their column, or are scaled below 9 px.
FIND_CLIPPED_FORMULAS = """[...document.querySelectorAll("article mjx-math")].filter((math) => {
    const getRect = (node) => node.getBoundingClientRect();
    const column = getRect(math.closest("div.math > mjx-container, p, li, td, th, h1, h2, h3, h4"));
    const pieces = [math, ...math.querySelectorAll("sn-box, mjx-itable")].map(getRect);
    const outside = pieces.some(({ left, right }) => left < column.left - 2 || right > column.right + 2);
    return math.checkVisibility() && (outside || parseFloat(getComputedStyle(math).fontSize) < 9);
}).map((math) => math.parentNode.textContent)"""
# For each table that overflows, whether it shows the scroll hint.
CHECK_SCROLL_HINTS = """[...document.querySelectorAll("article table")]
    .filter((table) => table.offsetWidth > table.parentNode.clientWidth + 3)
    .map((table) => getComputedStyle(table.parentNode, "::before").content.includes("Scroll"))"""


def open_page(tab, file, url_suffix=""):
    tab.goto(file.as_uri() + url_suffix)
    tab.wait_for_function(IS_READY)


def is_scrolled_to_target(tab):
    return 0 <= tab.evaluate(MEASURE_TARGET_OFFSET) <= 40


def get_texts(tab, selector):
    return tab.evaluate(
        "(css) => [...document.querySelectorAll(css)].map((node) => node.innerText)", selector
    )


def read_page_text(site, name):
    return re.sub(r"\s+", " ", re.sub("<[^>]+>", "", (site / f"book/{name}.html").read_text()))


def test_chapters_are_numbered_by_file_name(site):
    assert all(part in read_page_text(site, "ch03") for part in ["3. Squares", "Theorem 3.1", "Exercise 3.1"])
    assert all(part in read_page_text(site, "ch23") for part in ["23. More", "Theorem 23.1", "(23.1)"])


def test_theorem_index_and_bibliography_are_generated(site):
    assert "Theorem 3.1 The Cramér–Rao bound" in read_page_text(site, "theorems")
    assert 'href="ch03.html#explorer-squares"' in (site / "book/theorems.html").read_text()
    assert re.findall(r"Euclid.*?Elements. (\(.*?\))", read_page_text(site, "bibliography")) == ["(3, 23)"]


def test_no_solutions_removes_solutions_and_mentions_of_them(sample, site, tmp_path):
    def find_solution_traces(site):
        files = filter(Path.is_file, site.rglob("*.*"))
        return {path.name for path in files if re.search(rb"quagga|is solved", path.read_bytes().lower())}

    assert {"ch03.html", "index.html"} <= find_solution_traces(site)
    shutil.copytree(site, tmp_path / "site")  # Even over an earlier build that had them.
    site_without_solutions = build_site(sample, tmp_path / "site", "--no-solutions")
    assert find_solution_traces(site_without_solutions) == find_solution_traces(sample / "_build") == set()
    assert "Exercise 3.1" in read_page_text(site_without_solutions, "ch03")


def test_every_mention_of_solutions_is_marked_for_removal():
    for path in [ROOT / "book/index.md", *ROOT.glob("book/ch*.ipynb")]:
        text = re.sub(r"<!-- with solutions -->.*?<!-- end -->", "", path.read_text(), flags=re.S)
        assert not re.findall(r"exercises? (?:are|is) solved|solutions unfold|unfold its solution", text), (
            path
        )


def test_only_ignores_other_chapters_and_treats_warnings_as_errors(sample, tmp_path):
    copy_missing_files(sample, tmp_path)
    (tmp_path / "book/ch03.ipynb").write_text("broken")
    assert "Theorem 23.1" in read_page_text(build_site(tmp_path, tmp_path / "site", "--only", "23"), "ch23")
    chapter = tmp_path / "book/ch23.ipynb"
    chapter.write_text(chapter.read_text().replace("It holds", "{prf:ref}`c23-nowhere`"))
    result = run_build(tmp_path, "-o", tmp_path / "site", "--only", "23")
    assert result.returncode == 1 and "c23-nowhere" in result.stderr
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("remote", "expected_url"),
    [
        ("git@github.com:some-one/stat.notes.git", "https://github.com/some-one/stat.notes"),
        ("https://name:secret@gitlab.com/a/b/c.git", "https://gitlab.com/a/b/c"),
        ("ssh://git@codeberg.org/a/b", "https://codeberg.org/a/b"),
        ("git@example.org:a/b.git", ""),
        ("/home/me/github.com/a/b", ""),
    ],
)
def test_repository_url_is_derived_only_for_known_hosts(remote, expected_url, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    assert find_repository_url(tmp_path) == ""
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", remote], check=True)
    assert find_repository_url(tmp_path) == expected_url


def test_missing_pdf_and_repository_are_not_linked(site):
    assert not re.search("as a PDF|source repository", (site / "book/index.html").read_text())


@pytest.mark.parametrize(("size", "anchor"), [(DESKTOP, "c03-squares"), (PHONE, "explorer-squares")])
def test_link_scrolls_to_its_target_under_cpu_throttling(site, tab, size, anchor):
    tab.set_viewport_size(size)
    open_page(tab, site / "book/ch23.html")
    assert not tab.evaluate("matchMedia('(prefers-reduced-motion)').matches")  # It would mask the race.
    if hasattr(tab.context, "new_cdp_session"):  # Only Chromium supports throttling.
        tab.context.new_cdp_session(tab).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    tab.click(f"article a[href$='#{anchor}']")
    tab.wait_for_function(f"location.hash == '#{anchor}' && {IS_READY}")
    assert is_scrolled_to_target(tab)


def test_user_scrolling_cancels_scrolling_to_the_target(site, page):
    open_page(page, site / "book/ch03.html", "#c03-squares")
    page.mouse.wheel(0, -2000)
    page.wait_for_function("document.querySelector(':target').getBoundingClientRect().top > 1000")
    page.evaluate(OPEN_FOLDS)
    assert page.evaluate(MEASURE_TARGET_OFFSET) > 1000


def test_link_into_a_solution_opens_its_fold(site, page):
    open_page(page, site / "book/ch03.html", "#equation-eq03-cubes")
    expect(page.locator("#equation-eq03-cubes")).to_be_in_viewport()


def test_narrow_viewport_wraps_formulas_and_shows_table_scroll_hints(site, tab):
    open_page(tab, site / "book/ch03.html")
    assert tab.evaluate("document.documentElement.scrollWidth") <= DESKTOP["width"]
    tab.set_viewport_size(PHONE)
    tab.evaluate(WAIT_FOR_FRAMES)
    tab.evaluate(WAIT_FOR_ANIMATIONS)
    assert tab.evaluate(FIND_CLIPPED_FORMULAS) == []
    size = "parseFloat(getComputedStyle(document.querySelector('#equation-eq03-wide mjx-math')).fontSize)"
    assert tab.evaluate(size) > 13  # It was broken into lines, not shrunk to one.
    assert tab.evaluate(CHECK_SCROLL_HINTS) == [True, True]  # One written in the text, and one computed.


def test_contents_dialog_closes_when_a_section_is_selected(site, tab):
    tab.set_viewport_size(PHONE)
    open_page(tab, site / "book/ch03.html")
    tab.click(".bd-header-article .secondary-toggle")
    tab.evaluate(WAIT_FOR_ANIMATIONS)
    tab.click("dialog[open] a[href='#growth']")
    tab.wait_for_function("!document.querySelector('dialog[open]')")
    assert is_scrolled_to_target(tab)


def test_explorer_responds_to_keys_and_its_permalink_restores_values(site, tab):
    image_src = "document.querySelector('.sn-explorer img').src"
    open_page(tab, site / "book/ch03.html", "#explorer-squares")
    assert get_texts(tab, ".sn-explorer dd") == ["+9"]
    before = tab.evaluate(image_src)
    tab.press(".sn-explorer input", "ArrowRight")
    assert get_texts(tab, ".sn-explorer dd") == ["+16"] and tab.evaluate(image_src) != before
    assert tab.evaluate("document.querySelector('.sn-explorer input').ariaValueText") == "4"
    tab.press(".sn-explorer select", "ArrowDown")
    tab.click(".sn-head a")
    link = tab.evaluate("location.href")
    tab.goto("about:blank")
    tab.goto(link)
    tab.wait_for_function(IS_READY)
    assert get_texts(tab, ".sn-explorer dd") == ["-16"]
    assert is_scrolled_to_target(tab)


def test_embedded_explorer_enters_fullscreen_from_a_fullscreen_page(site, page):
    open_page(page, site / "book/index.html")
    page.press(".sn-explorer input", "ArrowRight")
    expect(page.locator(".sn-explorer dd")).to_have_text("+16")
    page.click(".btn-fullscreen-button")
    page.wait_for_function("document.fullscreenElement == document.documentElement")
    page.get_by_role("button", name="Full screen", exact=True).click()
    page.wait_for_function("document.fullscreenElement?.id == 'explorer-squares'")
    page.get_by_role("button", name="Leave full screen").click()
    page.wait_for_function("document.fullscreenElement?.id != 'explorer-squares'")


def test_folds_open_on_click(site, tab):
    open_page(tab, site / "book/ch03.html")
    visible_text = get_texts(tab, "article")[0]
    assert all(
        part in visible_text for part in ["four beats two", "return D @ Sigma", r"$1 to $2 \(x\) & 5%"]
    )
    assert "```" not in visible_text
    for fold, content in [
        (".sn-proof", "Multiply"),
        (".tag_check-c03-squares details", "assert 2**2"),
        (".sn-hint", "okapi"),
        (".sn-solution", "quagga 27"),
    ]:
        assert content not in get_texts(tab, "article")[0]
        tab.click(f"{fold} > summary")
        assert content in get_texts(tab, "article")[0]


def test_print_uses_the_light_theme_and_includes_all_columns_and_folds(site, page, tmp_path):
    page.emulate_media(color_scheme="dark")
    open_page(page, site / "book/ch03.html")
    text_color = (
        "getComputedStyle(document.querySelector('article section p')).color.match(/\\d+/g).map(Number)"
    )
    page.evaluate(f"addEventListener('beforeprint', () => (window.printColor = {text_color}))")
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    assert max(page.evaluate("printColor")) < 70 and min(page.evaluate(text_color)) > 180
    pdf_words = subprocess.check_output(
        [require_program("pdftotext"), "-bbox", tmp_path / "page.pdf", "-"], text=True
    )
    assert all(f">{word}" in pdf_words for word in ["Multiply", "okapi", "Quagga", "1009", "θ"])
    right = max(map(float, re.findall(r'xMax="([\d.]+)', pdf_words)))
    assert 520 < right < 555  # A4 is 595 points wide, and the margin 45.
    assert "Quagga" not in get_texts(page, "article")[0]


def test_search_matches_synonyms_and_spelling_variants(site, tab):
    for query in ["Cramer+Rao", "CRLB", "cram%C3%A9r-rao+inequality", "factorization", "theorem+3.1"]:
        open_page(tab, site / "search.html", f"?q={query}")
        assert get_texts(tab, "#search-results li a")[0] == "Theorem 3.1: The Cramér–Rao bound"
    assert "\\" not in get_texts(tab, "#search-results")[0] and get_texts(
        tab, "#search-results mjx-container"
    )
    tab.click("#search-results li a")
    tab.wait_for_function(f"location.hash == '#c03-squares' && {IS_READY}")
    assert is_scrolled_to_target(tab)


def test_search_excludes_answers_and_escapes_the_query(site, page):
    for query in ["quagga", "okapi", "<img src=x onerror=fail()>"]:
        open_page(page, site / "search.html", f"?q={query}")
        assert get_texts(page, "#search-results") == ["No results."]


FIND_UNRENDERED_MARKUP = r"""() => {
    const prose = document.querySelector("article").cloneNode(true);
    const failed = [...prose.querySelectorAll("mjx-merror, .math:not(:has(mjx-container))")];
    prose.querySelectorAll("pre, code, .math, .cell_output").forEach((node) => node.remove());
    const raw = prose.textContent.match(/.{0,30}(\$(?!\d)|:::|\\[a-zA-Z]).{0,30}/g) ?? [];
    return [...failed.map((node) => node.textContent), ...raw];
}"""
FIND_UNRESPONSIVE_CONTROLS = """async () => {
    const unresponsive = [];
    for (const explorer of document.querySelectorAll(".sn-explorer")) {
        const images = [...explorer.querySelectorAll("img")];
        const fields = [...explorer.querySelectorAll("input, select")];
        const countValues = (field) => field.options?.length ?? Number(field.max) + 1;
        const selectValue = (field, i) => {
            field[field.options ? "selectedIndex" : "value"] = i;
            field.dispatchEvent(new Event("input", { bubbles: true }));
            return images.map((image) => image.src).join() + explorer.querySelector("dl").textContent;
        };
        for (const field of fields) {
            const start = field.selectedIndex ?? field.value;
            const indices = [...Array(countValues(field)).keys()];
            const states = new Set(indices.map((i) => selectValue(field, i)));
            await Promise.all(images.map((image) => image.decode()));
            if (states.size < 2) unresponsive.push(`${explorer.id}: ${field.name}`);
            selectValue(field, start);
        }
    }
    return unresponsive;
}"""
# Each glyph of a formula and word of code is an element, and checking those would take most of axe's time.
REPLACE_CONTENT = "(css) => document.querySelectorAll(css).forEach((node) => (node.textContent = 'x'))"
# The axe rules that depend on a page's content. The sample page tests the styles and scripts on all rules.
CONTENT_RULES = ["image-alt", "link-name", "label", "select-name", "list", "scrollable-region-focusable"]


def find_serious_violations(page, **options):
    options |= {"resultTypes": ["violations"], "preload": False}
    violations = Axe().run(page, "article", options).response["violations"]
    return [
        (v["id"], v["nodes"][0]["html"][:200]) for v in violations if v["impact"] in ("serious", "critical")
    ]


def assert_mobile_layout(page, file):
    failed_requests = []

    def block_request(route):
        failed_requests.append(route.request.url)
        route.abort()

    def record_missing_file(request):
        if request.url.startswith("file:"):
            failed_requests.append(request.url)

    page.route(re.compile("^https?:"), block_request)
    page.on("requestfailed", record_missing_file)
    html = file.read_text()
    assert len(html) < 2e6
    ids = re.findall(r'<\w[^<>]* id="([^"]+)"', html)
    assert {name for name in ids if ids.count(name) > 1} == set()
    last_theorem = re.findall(r'class="proof theorem[^>]* id="([^"]+)"', html)[-1:]
    page.set_viewport_size(PHONE)
    open_page(page, file, "".join(f"#{label}" for label in last_theorem))
    assert not last_theorem or is_scrolled_to_target(page)
    page.evaluate(OPEN_FOLDS)
    page.evaluate(WAIT_FOR_FRAMES)
    assert page.evaluate(FIND_UNRENDERED_MARKUP) == []
    assert page.evaluate(FIND_UNRESPONSIVE_CONTROLS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(FIND_CLIPPED_FORMULAS) == []
    assert all(page.evaluate(CHECK_SCROLL_HINTS))
    assert failed_requests == []


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_sample_page_is_responsive_and_accessible(site, page, theme):
    page.emulate_media(color_scheme=theme)
    assert_mobile_layout(page, site / "book/ch03.html")
    page.evaluate(REPLACE_CONTENT, "article .math")
    assert find_serious_violations(page) == []
    menu = page.locator(".bd-sidebar-primary .bd-links").first
    expect(menu).not_to_be_in_viewport()
    page.locator(".bd-header-article .primary-toggle").click()
    expect(menu).to_be_in_viewport()


@pytest.mark.parametrize("name", sorted(Path(name).stem for name in parse_toc_yaml(ROOT / "_toc.yml")))
def test_every_page_is_responsive_and_accessible(full_site, page, name):
    assert_mobile_layout(page, full_site / f"book/{name}.html")
    page.evaluate(REPLACE_CONTENT, "article :is(.math, pre)")
    assert find_serious_violations(page, runOnly=CONTENT_RULES) == []


def test_search_finds_the_books_named_results(full_site, page):
    open_page(page, full_site / "search.html")
    expected = {
        "Wilks": "c11-wilks",
        "Cramer Rao": "c05-cramer-rao",
        "CRLB": "c05-cramer-rao",
        "sandwich": "c15-sandwich-limit",
        "factorization theorem": "c03-factorization",
        "Lehmann-Scheffe": "c04-lehmann-scheffe",
        "Neyman Pearson lemma": "c11-neyman-pearson",
        "BLUE": "c06-gauss-markov",
        "delta method": "c13-delta-method",
    }
    get_first_result = """(query) => {
        showResults(query);
        return document.querySelector("#search-results li a").hash.slice(1);
    }"""
    assert {query: page.evaluate(get_first_result, query) for query in expected} == expected
