// Page behavior: scrolling to link targets, scrollable tables and code, and printing.

const OVERFLOW_TOLERANCE_PX = 2; // A glyph may extend this far beyond its box.
const MIN_WRAPPED_CELL_LENGTH = 16;
const PRINT_WIDTH_PX = 630; // The width between the margins of A4, less the indentation of a fold.
const SCROLL_CONTAINERS = "pre, .sn-table-box, .pst-scrollable-table-container";
const USER_INPUT_EVENTS = ["wheel", "touchstart", "pointerdown", "keydown", "hashchange"];

function openEnclosingFolds(element) {
  let fold = element.parentElement.closest("details");
  while (fold) {
    fold.open = true;
    fold = fold.parentElement.closest("details");
  }
}

// Typesetting changes the layout, so scroll to the URL's fragment after each resize, until the user scrolls.
function keepTargetInView() {
  const [navigation] = performance.getEntriesByType("navigation");
  if (navigation.type !== "navigate") return; // After a reload or Back, the browser restores the position.
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!target) return;
  openEnclosingFolds(target);

  let pageHeight;
  const observer = new ResizeObserver(() => {
    target.scrollIntoView();
    pageHeight = document.documentElement.scrollHeight;
  });
  observer.observe(document.querySelector("article"));
  for (const type of USER_INPUT_EVENTS) {
    addEventListener(type, () => observer.disconnect(), { once: true, capture: true, passive: true });
  }
  // A dragged scroll bar or a screen reader fires none of those events, but moves the target at a constant height.
  addEventListener("scroll", () => {
    const isOffScreen = Math.abs(target.getBoundingClientRect().top) > innerHeight;
    const isLayoutStable = document.readyState === "complete" && pageHeight === document.documentElement.scrollHeight;
    if (isOffScreen && isLayoutStable) observer.disconnect();
  });
}

// On a phone the table of contents is a dialog, which the theme leaves open after a section is selected.
function closeDialogOnLinkClick(event) {
  event.target.closest("dialog a[href^='#']")?.closest("dialog").close();
}

// Sets the classes that show a scroll indicator, and makes an overflowing container reachable by keyboard.
function updateOverflowState(container) {
  const overflowWidth = container.scrollWidth - container.clientWidth;
  const isScrollable = overflowWidth > OVERFLOW_TOLERANCE_PX;
  container.classList.toggle("sn-scrollable", isScrollable);
  container.classList.toggle("sn-overflow-right", overflowWidth - container.scrollLeft > OVERFLOW_TOLERANCE_PX);
  if (isScrollable) container.tabIndex = 0;
}

function prepareTables() {
  // A narrow screen would otherwise wrap a cell such as "X ≥ 9" over three lines.
  for (const cell of document.querySelectorAll(".sn-table td")) {
    if (cell.textContent.length < MIN_WRAPPED_CELL_LENGTH) cell.classList.add("sn-nowrap");
  }
  // The table scrolls without its title and notes.
  for (const table of document.querySelectorAll("article .output table")) {
    const container = document.createElement("div");
    container.className = "sn-table-box";
    table.replaceWith(container);
    container.append(table);
  }
}

function observeOverflow() {
  // The indicator changes the container's size, which an observer must not do within the same frame.
  const observer = new ResizeObserver((entries) =>
    requestAnimationFrame(() => {
      for (const { target } of entries) updateOverflowState(target.closest(SCROLL_CONTAINERS));
    }),
  );
  for (const container of document.querySelectorAll(`article :is(${SCROLL_CONTAINERS})`)) {
    for (const element of [container, ...container.querySelectorAll("table")]) observer.observe(element);
    container.addEventListener("scroll", () => updateOverflowState(container), { passive: true });
  }
}

let savedScreenState = null; // Set while printing.

// Opens the folds, selects the light theme, and scales the tables to the paper.
function enterPrintMode() {
  if (savedScreenState) return;
  const { dataset } = document.documentElement;
  const closedFolds = document.querySelectorAll(".sn-fold:not([open])");
  savedScreenState = { theme: dataset.theme, closedFolds };
  dataset.theme = "light";
  for (const fold of closedFolds) fold.open = true;
  const tables = [...document.querySelectorAll("article table")];
  for (const table of tables) table.style.width = "min-content";
  const scales = tables.map((table) => Math.min(1, PRINT_WIDTH_PX / table.offsetWidth));
  for (const [index, table] of tables.entries()) table.style.cssText = `--print-scale: ${scales[index]}`;
}

function exitPrintMode() {
  if (!savedScreenState) return;
  document.documentElement.dataset.theme = savedScreenState.theme;
  for (const fold of savedScreenState.closedFolds) fold.open = false;
  savedScreenState = null;
}

addEventListener("DOMContentLoaded", keepTargetInView);
addEventListener("DOMContentLoaded", prepareTables);
addEventListener("DOMContentLoaded", observeOverflow);
addEventListener("click", closeDialogOnLinkClick, { capture: true });
addEventListener("beforeprint", enterPrintMode);
addEventListener("afterprint", exitPrintMode);
matchMedia("print").addEventListener("change", (event) => (event.matches ? enterPrintMode() : exitPrintMode()));
