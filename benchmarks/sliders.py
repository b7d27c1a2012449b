"""Time a step of every explorer's controls in Chromium: in the built site, then in JupyterLab.

Arguments, if any, select chapters, as in `python -m benchmarks.sliders ch07`.
"""

import shutil
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.statnotes_tools.workspace.lab_server import open_notebook, run_all_cells, start_lab_server

ROOT = Path(__file__).parents[1]
SITE_TARGET_MS = 16
LAB_TARGET_MS = 200
TIMEOUT_MS = 120_000

# Each script moves the first control: a jump to its farther end, where no frame is preloaded, then up to four
# steps back. A duration runs from the event until the new image has loaded.
TIME_SITE_MOVES = """async (explorer) => {
    const control = explorer.querySelector("input, select");
    const property = control.options ? "selectedIndex" : "value";
    const lastIndex = Number(control.max ?? control.length - 1);
    const [endIndex, step] = 2 * control[property] > lastIndex ? [0, 1] : [lastIndex, -1];
    const durations = [];
    for (let i = 0; i <= Math.min(4, lastIndex); i++) {
        await new Promise((resolve) => setTimeout(resolve, i ? 300 : 1000));
        const startTime = performance.now();
        control[property] = endIndex + i * step;
        control.dispatchEvent(new Event("input", { bubbles: true }));
        await Promise.all([...explorer.querySelectorAll("img")].map(
            (image) => image.complete || new Promise((resolve) => (image.onload = resolve))));
        explorer.offsetHeight; // Forces a reflow.
        durations.push(performance.now() - startTime);
    }
    return durations;
}"""
TIME_LAB_MOVES = """async (explorer) => {
    const control = explorer.querySelector("[role=slider], select");
    const lastIndex = Number(control.ariaValueMax ?? control.length - 1);
    const jumpsToStart = 2 * (control.ariaValueNow ?? control.selectedIndex) > lastIndex;
    const [endIndex, step] = jumpsToStart ? [0, 1] : [lastIndex, -1];
    const [jumpKey, stepKey] = jumpsToStart ? ["Home", "ArrowRight"] : ["End", "ArrowLeft"];
    const durations = [];
    for (let i = 0; i <= Math.min(4, lastIndex); i++) {
        await new Promise((resolve) => setTimeout(resolve, i ? 300 : 1000));
        const view = explorer.querySelector(".sn-live").parentNode;
        const startTime = performance.now();
        const updated = new Promise(
            (resolve) => new MutationObserver(resolve).observe(view, { childList: true }));
        if (control.options) {
            control.selectedIndex = endIndex + i * step;
            control.dispatchEvent(new Event("change", { bubbles: true }));
        } else {
            control.dispatchEvent(new KeyboardEvent("keydown", { key: i ? stepKey : jumpKey }));
        }
        await updated;
        await Promise.all([...view.querySelectorAll("img")].map((image) => image.decode()));
        durations.push(performance.now() - startTime);
    }
    return durations;
}"""
# The kernel is also briefly idle between cells, so require one second.
IS_KERNEL_IDLE = """() => {
    const isIdle = document.querySelector("#jp-main-statusbar").textContent.includes("Idle");
    if (!isIdle || !window.lastBusyTime) window.lastBusyTime = Date.now();
    return Date.now() - window.lastBusyTime > 1000;
}"""


def time_explorers(explorers, script):
    """For each explorer, the duration of the jump and then of each step, in milliseconds."""
    durations = []
    for explorer in explorers.all():
        explorer.scroll_into_view_if_needed()
        durations.append(explorer.evaluate(script))
    return durations


def time_in_site(page, chapter):
    page.goto((ROOT / f"_build/html/book/{chapter.stem}.html").as_uri())
    page.evaluate("MathJax.startup.promise")
    page.wait_for_function("!document.querySelector('.sn-explorer:not(.sn-ready)')")
    return time_explorers(page.locator(".sn-explorer"), TIME_SITE_MOVES)


def time_in_lab(page, chapter):
    explorer_count = chapter.read_text().count("sn.Explorer(")
    with TemporaryDirectory() as home, start_lab_server(ROOT, Path(home)) as url:
        open_notebook(page, url, chapter.name)
        run_all_cells(page)
        page.locator(".sn-live").nth(explorer_count - 1).wait_for(state="attached")
        page.wait_for_function(IS_KERNEL_IDLE, polling=50)
        return time_explorers(page.locator(".widget-vbox:has(.sn-live)"), TIME_LAB_MOVES)


def print_row(label, durations, target_ms):
    slow_count = sum(duration > target_ms for duration in durations)
    cells = [
        label,
        len(durations),
        f"{median(durations):.0f}",
        f"{max(durations):.0f}",
        target_ms,
        slow_count,
    ]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    chapters = sorted(ROOT.glob("book/ch*.ipynb"))
    if selected_stems := sys.argv[1:]:
        chapters = [path for path in chapters if path.stem in selected_stems]
    print("| Move | Explorers | Median, ms | Slowest, ms | Goal, ms | Explorers over it |")
    print("|---|--:|--:|--:|--:|--:|")
    frontends = [("the site", time_in_site, SITE_TARGET_MS), ("JupyterLab", time_in_lab, LAB_TARGET_MS)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for frontend, time_chapter, target_ms in frontends:
            timings = []
            for chapter in chapters:
                with browser.new_page(viewport={"width": 1400, "height": 900}) as page:
                    page.set_default_timeout(TIMEOUT_MS)
                    timings += time_chapter(page, chapter)
            print_row(f"a step in {frontend}", [median(durations[1:]) for durations in timings], target_ms)
            print_row(f"a jump in {frontend}", [durations[0] for durations in timings], target_ms)


if __name__ == "__main__":
    main()
