// Fits formulas to a narrow column. MathJax 3 cannot break lines, and a clipped formula can look complete.
//
// The symbols of a long formula are grouped in nested inline blocks, with the best breakpoints outermost. The browser
// breaks a block only if it does not fit on a line of its own, so it uses the best breakpoint first. book.css scales
// down a displayed formula that is still too wide, from the widths measured here, so that this also works in print.

const MIN_COLUMN_WIDTH_EM = 12; // A shorter formula always fits.
const MIN_WIDE_SPACE_EM = 1;
const INLINE_OVERFLOW_THRESHOLD = 0.99; // The ratio of visible to full width below which a formula is scaled.
const INLINE_SCALE_MARGIN = 0.98;

// The penalty of a line break before a symbol. Lower is better.
const PENALTY = { wideSpace: 0, relation: 1, operator: 2, thinSpace: 3, perBracketDepth: 4 };
// MathJax stores TeX's spacing class in the attribute `space`.
const SPACE = { relation: "4", operator: "3", thin: "2" };
const PENALTY_BY_SPACE = {
  [SPACE.relation]: PENALTY.relation,
  [SPACE.operator]: PENALTY.operator,
  [SPACE.thin]: PENALTY.thinSpace,
};

// A bracket may have a subscript or a superscript, and \big wraps it in an atom.
const OPENING_BRACKET = "[texclass=OPEN], mjx-mo:has(> :is(.mjx-c28, .mjx-c5B, .mjx-c7B))";
const CLOSING_BRACKET = "[texclass=CLOSE], mjx-mo:has(> :is(.mjx-c29, .mjx-c5D, .mjx-c7D))";
const getBaseSymbol = (node) => (node.matches("mjx-msup, mjx-msub, mjx-msubsup") ? node.firstElementChild : node);
const isSpace = (node) => node.matches("mjx-mspace, mjx-mstyle:has(> mjx-mspace:only-child)");

// Returns each symbol with the penalty of a line break before it, which is Infinity where none is allowed.
function computeBreakPenalties(symbols) {
  let bracketDepth = 0;
  let followsOperator = false;
  return symbols.map((node, index) => {
    // MathJax sets `space` both on an operator and on the symbol after it. Only the first is a breakpoint.
    const space = followsOperator ? null : node.getAttribute("space");
    followsOperator = space === SPACE.relation || space === SPACE.operator;
    let penalty = PENALTY_BY_SPACE[space] ?? Infinity;
    const previous = symbols[index - 1];
    if (previous && isSpace(previous) && !isSpace(node)) {
      const spaceWidth = parseFloat((previous.firstElementChild ?? previous).style.width);
      penalty = spaceWidth >= MIN_WIDE_SPACE_EM ? PENALTY.wideSpace : Math.min(penalty, PENALTY.thinSpace);
    }
    penalty += PENALTY.perBracketDepth * Math.max(bracketDepth, 0);
    if (getBaseSymbol(node).matches(OPENING_BRACKET)) bracketDepth += 1;
    if (getBaseSymbol(node).matches(CLOSING_BRACKET)) bracketDepth -= 1;
    return { node, penalty };
  });
}

// Splits `items` at the lowest penalty, recursively, and returns the elements that replace them.
function buildNestedBoxes(items) {
  const minPenalty = Math.min(...items.slice(1).map(({ penalty }) => penalty));
  if (minPenalty === Infinity) return items.map(({ node }) => node);
  const groups = [];
  for (const [index, item] of items.entries()) {
    if (index === 0 || item.penalty === minPenalty) groups.push([]);
    groups.at(-1).push(item);
  }
  return groups.map((group) => {
    const box = document.createElement("sn-box");
    box.append(...buildNestedBoxes(group));
    return box;
  });
}

function insertBreakpoints(formula) {
  const cells = formula.querySelectorAll(":scope > mjx-mtable > mjx-table > mjx-itable > mjx-mtr > mjx-mtd");
  for (const line of [...cells, formula]) {
    const symbols = [...line.querySelectorAll(":scope > :not(mjx-tstrut)")];
    line.prepend(...buildNestedBoxes(computeBreakPenalties(symbols)));
  }
}

function measureFormula(formula) {
  const widthEm = formula.getBoundingClientRect().width / parseFloat(getComputedStyle(formula).fontSize);
  return { formula, widthEm };
}

// Each pass measures all formulas before it modifies any, because a measurement after a change forces a reflow.
function prepareLongFormulas() {
  const closedFolds = document.querySelectorAll("article .sn-fold:not([open])");
  for (const fold of closedFolds) fold.open = true;
  const longFormulas = [...document.querySelectorAll("article mjx-math")]
    .map(measureFormula)
    .filter(({ widthEm }) => widthEm > MIN_COLUMN_WIDTH_EM);
  for (const { formula, widthEm } of longFormulas) {
    insertBreakpoints(formula);
    formula.style.setProperty("--unwrapped-width", widthEm);
    formula.style.width = "min-content";
  }
  const wrappedFormulas = longFormulas.map(({ formula }) => measureFormula(formula));
  for (const { formula, widthEm } of wrappedFormulas) {
    formula.style.setProperty("--min-wrapped-width", widthEm);
    formula.style.width = "";
    formula.classList.add("sn-long");
  }
  for (const fold of closedFolds) fold.open = false;
}

// An inline formula has no container whose width book.css could query.
function scaleInlineFormulas() {
  const formulas = [...document.querySelectorAll("article span.math:has(.sn-long)")];
  for (const formula of formulas) formula.style.fontSize = "";
  const visibleRatios = formulas.map((formula) => formula.clientWidth / formula.scrollWidth);
  for (const [index, ratio] of visibleRatios.entries()) {
    if (ratio < INLINE_OVERFLOW_THRESHOLD) formulas[index].style.fontSize = `${INLINE_SCALE_MARGIN * ratio}em`;
  }
}

// Prevents a line break between an inline formula and the punctuation after it.
function attachPunctuation() {
  for (const formula of document.querySelectorAll("article span.math")) {
    const punctuation = formula.nextSibling?.nodeValue?.match(/^[.,;:?!)]+/)?.[0];
    if (!punctuation) continue;
    formula.nextSibling.nodeValue = formula.nextSibling.nodeValue.slice(punctuation.length);
    const wrapper = document.createElement("span");
    wrapper.className = "sn-unbreakable";
    formula.replaceWith(wrapper);
    wrapper.append(formula, punctuation);
  }
}

async function fitFormulas() {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  prepareLongFormulas();
  scaleInlineFormulas();
  addEventListener("resize", scaleInlineFormulas);
  addEventListener("toggle", ({ target }) => target.open && scaleInlineFormulas(), { capture: true });
  document.documentElement.classList.add("sn-typeset");
}

addEventListener("DOMContentLoaded", attachPunctuation);
addEventListener("load", fitFormulas);
