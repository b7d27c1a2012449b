// Searches SEARCH_INDEX, which search.py writes. A match in an entry's name outranks a match in its text.

const FORMULA = /(\\\(.*?\\\))/s;
const STOP_WORDS = new Set(["a", "an", "and", "for", "in", "of", "on", "s", "the", "to"]);
// A query may call a bound an inequality, or a lemma a theorem, so these terms add to a score but need not match.
const OPTIONAL_TERMS = new Set(tokenizeText("theorem lemma proposition corollary inequality bound"));
const MIN_PREFIX_LENGTH = 4; // A shorter term must match a whole token, or "em" would match "empirical".
const MAX_RESULTS = 50;
const SCORE = { base: 10, requiredTermsInName: 40, allTermsInName: 2, nameCoverage: 4, halfSaturationCount: 3 };
const EXCERPT = { wordCount: 30, wordsBeforeMatch: 8, minSkippedOffset: 20 };

// Gives factorisation and factorization one stem, and likewise a plural and its singular.
function stemWord(word) {
  return word
    .replace(/([iy])z/g, "$1s")
    .replace(/ies$/, "y")
    .replace(/(?<=..[^s])s$/, "");
}

// Returns the stems of the words and of numbers such as 3.1, without case, accents or stop words.
function tokenizeText(text) {
  const normalized = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = normalized.match(/\d+(\.\d+)+|[\p{L}\d]+/gu) ?? [];
  return words.filter((word) => !STOP_WORDS.has(word)).map(stemWord);
}

// Returns the terms of the query, and of each variant in which a synonym is replaced by the book's term.
function expandQuery(query) {
  const normalizePhrase = (text) => ` ${tokenizeText(text).join(" ")} `;
  const original = normalizePhrase(query);
  const variants = Object.entries(SEARCH_INDEX.synonyms)
    .filter(([synonym]) => original.includes(normalizePhrase(synonym)))
    .flatMap(([synonym, replacements]) =>
      replacements.map((replacement) => original.replace(normalizePhrase(synonym), normalizePhrase(replacement))),
    );
  return [original, ...variants].map((phrase) => phrase.split(" ").filter(Boolean));
}

const matchesTerm = (token, term) => (term.length >= MIN_PREFIX_LENGTH ? token.startsWith(term) : token === term);
const containsTerm = (tokens, term) => tokens.some((token) => matchesTerm(token, term));
const removeOptionalTerms = (tokens) => tokens.filter((token) => !OPTIONAL_TERMS.has(token));
const computeFraction = (items, predicate) => items.filter(predicate).length / (items.length || 1);

function getEntryTokens(entry) {
  if (!entry.tokens) {
    const anchor = entry.url.split("#")[1];
    const prose = entry.text.split(FORMULA).filter((_, index) => index % 2 === 0);
    entry.tokens = {
      number: tokenizeText(entry.number),
      title: tokenizeText(entry.title.replace(/\\[a-zA-Z]+/g, " ")),
      label: entry.number ? tokenizeText(anchor).slice(1) : [], // The label c11-wilks also names its theorem.
      text: tokenizeText(prose.join(" ")),
    };
  }
  return entry.tokens;
}

// Returns 0 unless every required term matches. Matches in the name count most; then come the entry's weight, the
// fraction of its name that the query covers, and the number of matches in its text.
function scoreEntry(entry, terms) {
  const { number, title, label, text } = getEntryTokens(entry);
  const specificTerms = removeOptionalTerms(terms);
  const requiredTerms = specificTerms.length ? specificTerms : terms;
  const isInName = (term) => containsTerm([...number, ...title, ...label], term);
  const isInEntry = (term) => isInName(term) || containsTerm(text, term);
  if (!requiredTerms.length || !requiredTerms.every(isInEntry)) return 0;

  const isInQuery = (token) => requiredTerms.some((term) => matchesTerm(token, term));
  const titleCoverage = computeFraction(removeOptionalTerms(title), isInQuery);
  const labelCoverage = computeFraction(label, isInQuery);
  const textMatchCount = text.filter(isInQuery).length;
  return (
    SCORE.base +
    SCORE.requiredTermsInName * computeFraction(requiredTerms, isInName) +
    SCORE.allTermsInName * computeFraction(terms, isInName) +
    entry.weight +
    SCORE.nameCoverage * Math.max(titleCoverage, labelCoverage) +
    textMatchCount / (textMatchCount + SCORE.halfSaturationCount)
  );
}

function buildElement(tagName, ...children) {
  const element = document.createElement(tagName);
  element.append(...children);
  return element;
}

// Returns about two lines of `text` around the first match. A formula counts as one word, so none is truncated.
function buildExcerpt(text, terms) {
  const words = text.match(/(?:\\\(.*?\\\)|\S)+/gs) ?? [];
  const isMatch = (word) => !FORMULA.test(word) && terms.some((term) => containsTerm(tokenizeText(word), term));
  const firstMatchIndex = words.findIndex(isMatch);
  const start = firstMatchIndex < EXCERPT.minSkippedOffset ? 0 : firstMatchIndex - EXCERPT.wordsBeforeMatch;
  const end = start + EXCERPT.wordCount;
  const parts = words.slice(start, end).map((word) => (isMatch(word) ? buildElement("mark", word) : word));
  if (start > 0) parts.unshift("…");
  if (end < words.length) parts.push("…");
  return buildElement("p", ...parts.flatMap((part) => [part, " "]));
}

function buildResultItem(entry, terms) {
  const link = buildElement("a", [entry.number.trim(), entry.title].filter(Boolean).join(": "));
  link.href = entry.url;
  return buildElement("li", link, " ", buildElement("small", entry.page), buildExcerpt(entry.text, terms));
}

function formatResultCount(count) {
  if (count === 0) return "No results.";
  if (count === 1) return "1 result.";
  return count > MAX_RESULTS ? `The best ${MAX_RESULTS} of ${count} results.` : `${count} results.`;
}

function showResults(query) {
  const variants = expandQuery(query);
  const results = SEARCH_INDEX.entries
    .map((entry) => ({ entry, score: Math.max(...variants.map((terms) => scoreEntry(entry, terms))) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score);
  const items = results.slice(0, MAX_RESULTS).map(({ entry }) => buildResultItem(entry, variants.flat()));
  document.querySelector("#search-results [role=status]").textContent = formatResultCount(results.length);
  document.querySelector("#search-results ul").replaceChildren(...items);
}

function initializeSearchPage() {
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const input = document.querySelector(".bd-search-container input");
  input.value = query;
  if (query) showResults(query);
  else input.focus();
}

initializeSearchPage();
