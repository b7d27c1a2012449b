// The marking page. Each answer keeps the values last seen on the server, and sends only the edited fields.

const FIELDS = ["mark", "comment"];
const DEBOUNCE_MILLISECONDS = 600;
const RETRY_MILLISECONDS = 2000;
const MESSAGE_MILLISECONDS = 8000;
const HTTP_CONFLICT = 409;

const questionSelect = document.querySelector("#question");
const hideNamesCheckbox = document.querySelector("#hide");
const points = Number(document.querySelector("main").dataset.points);
const query = new URLSearchParams(location.search);
const answers = [...document.querySelectorAll("section")].map(createAnswer);
let currentAnswer = answers[0];

function createAnswer(section) {
  const inputs = { mark: section.querySelector("input"), comment: section.querySelector("textarea") };
  const values = { mark: inputs.mark.value, comment: inputs.comment.value, flag: "" };
  return {
    section,
    inputs,
    student: section.dataset.student,
    version: section.dataset.version,
    serverValues: { ...values }, // as normalized by the server: "2.5"
    savedInputs: { ...values }, // as typed: "2,5"
    conflictingValues: null, // what a spreadsheet has saved meanwhile
    lastRequest: Promise.resolve(true),
    saveTimer: undefined,
    isPending: false,
    hasError: false,
  };
}

// Saving

function getEditedFields(answer) {
  return FIELDS.filter((field) => answer.inputs[field].value !== answer.savedInputs[field]);
}

function showSaveStatus(answer, message, { isError = false } = {}) {
  const status = answer.section.querySelector(".save-status");
  status.textContent = message;
  status.classList.toggle("error", isError);
  answer.hasError = isError;
  const errorCount = answers.filter(({ hasError }) => hasError).length;
  document.querySelector("#error-count").textContent = errorCount ? `${errorCount} not saved` : "";
}

// An edited field keeps its old server value, so that the server can detect a conflict.
function applyServerRow(answer, row) {
  const editedFields = getEditedFields(answer);
  for (const field of FIELDS) {
    if (editedFields.includes(field) || answer.serverValues[field] === row[field]) continue;
    answer.inputs[field].value = row[field];
    answer.savedInputs[field] = row[field];
    answer.serverValues[field] = row[field];
  }
  answer.serverValues.flag = row.flag;
  answer.isPending = row.isPending;
  answer.section.querySelector(".flag").textContent = row.flagText;
  const pendingCount = answers.filter(({ isPending }) => isPending).length;
  document.querySelector("#pending-count").textContent = pendingCount
    ? `${pendingCount} of ${answers.length} to do`
    : `All ${answers.length} done`;
}

// Queues the request, so that an answer has one in flight. Resolves to whether the answer is saved.
// Enter sets `isConfirmed`, which clears a flag and overwrites a conflicting value.
function saveAnswer(answer, { isConfirmed = false } = {}) {
  clearTimeout(answer.saveTimer);
  answer.lastRequest = answer.lastRequest.then(() => sendEdits(answer, isConfirmed));
  return answer.lastRequest;
}

async function sendEdits(answer, isConfirmed) {
  if (answer.conflictingValues) {
    if (!isConfirmed) return false;
    Object.assign(answer.serverValues, answer.conflictingValues);
    answer.conflictingValues = null;
  }
  const editedFields = getEditedFields(answer);
  const edits = Object.fromEntries(editedFields.map((field) => [field, answer.inputs[field].value]));
  if (answer.serverValues.flag && (isConfirmed || "mark" in edits)) edits.flag = "";
  if (Object.keys(edits).length === 0) {
    if (answer.hasError) showSaveStatus(answer, "");
    return true;
  }

  let response;
  let responseText;
  let reply;
  try {
    const body = JSON.stringify({ ...edits, previous: answer.serverValues, version: answer.version, points });
    const url = `marks?${query}&student=${answer.student}`;
    response = await fetch(url, { method: "POST", body, keepalive: true });
    responseText = await response.text();
    reply = JSON.parse(responseText); // a server error is plain text
  } catch {
    const cause = responseText || "statnotes mark is not running. Start it again.";
    showSaveStatus(answer, `Not saved yet: ${cause}`, { isError: true });
    answer.saveTimer = setTimeout(() => saveAnswer(answer, { isConfirmed }), RETRY_MILLISECONDS);
    return false;
  }

  const row = reply.rows[answer.student];
  if (response.ok) {
    for (const field of editedFields) {
      answer.savedInputs[field] = edits[field];
      answer.serverValues[field] = row[field];
    }
  } else if (response.status === HTTP_CONFLICT) {
    answer.conflictingValues = { mark: row.mark, comment: row.comment };
  }
  applyServerRow(answer, row);
  showSaveStatus(answer, reply.message, { isError: !response.ok });
  return response.ok;
}

async function refreshRows() {
  const requestsAtStart = answers.map((answer) => answer.lastRequest);
  const response = await fetch(`marks?${query}`);
  const { rows } = await response.json();
  for (const [index, answer] of answers.entries()) {
    const isStale = answer.lastRequest !== requestsAtStart[index]; // a save began during the fetch
    if (!isStale && rows[answer.student]) applyServerRow(answer, rows[answer.student]);
  }
  updateSuggestions();
}

let messageTimer;

function showMessage(text) {
  const message = document.querySelector("#message");
  message.textContent = text;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.replaceChildren(), MESSAGE_MILLISECONDS);
}

async function markBlankAnswers() {
  await Promise.all(answers.map((answer) => saveAnswer(answer)));
  try {
    const response = await fetch(`blanks?${query}`, { method: "POST" });
    showMessage(await response.text());
    if (!response.ok) return;
  } catch {
    showMessage("Not saved: statnotes mark is not running. Start it again.");
    return;
  }
  await refreshRows();
  // Otherwise the next digit would be appended to a new 0.
  document.activeElement.blur();
  focusAnswer(answers.find(({ isPending }) => isPending));
}

// Suggested comments: each line of this question's comments, in order of first use

const seenLines = new Set();
let suggestions = [];
let areSuggestionsFiltered = false;

function updateSuggestions(filterText = "") {
  const sources = filterText ? answers.filter((answer) => answer !== currentAnswer) : answers;
  const lines = sources.flatMap((answer) => answer.inputs.comment.value.split("\n"));
  const linesInUse = new Set(lines.map((line) => line.trim()).filter(Boolean));
  for (const line of linesInUse) seenLines.add(line);
  const orderedLines = [...seenLines].filter((line) => linesInUse.has(line));
  const matchingLines = orderedLines.filter((line) => line.toLowerCase().includes(filterText.toLowerCase()));
  areSuggestionsFiltered = filterText !== "" && matchingLines.length > 0;
  suggestions = areSuggestionsFiltered ? matchingLines : orderedLines;
  document.querySelector("#comments").replaceChildren(...suggestions.map(createSuggestionItem));
}

function createSuggestionItem(line) {
  const button = document.createElement("button");
  button.textContent = line;
  button.addEventListener("click", () => insertSuggestion(line));
  button.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus in the answer
  const item = document.createElement("li");
  item.append(button);
  return item;
}

function insertSuggestion(line) {
  const input = currentAnswer.inputs.comment;
  const lines = input.value.split("\n").filter(Boolean);
  if (areSuggestionsFiltered) lines.pop(); // the last line is the filter text
  input.value = [...new Set([...lines, line])].join("\n");
  saveAnswer(currentAnswer);
  updateSuggestions();
}

// Navigation

function focusAnswer(answer) {
  if (!answer) return;
  answer.inputs.mark.focus({ preventScroll: true });
  answer.inputs.mark.select();
  answer.section.scrollIntoView();
}

function focusAdjacentAnswer(offset) {
  focusAnswer(answers[answers.indexOf(currentAnswer) + offset]);
}

function focusNextPendingAnswer() {
  const laterAnswers = answers.slice(answers.indexOf(currentAnswer) + 1);
  focusAnswer([...laterAnswers, ...answers].find(({ isPending }) => isPending));
}

// Stays on the page, and resets its controls, if an answer cannot be saved.
async function reloadWithParameter(name, value) {
  const results = await Promise.all(answers.map((answer) => saveAnswer(answer)));
  if (results.every(Boolean)) {
    query.set(name, value);
    location.search = query;
  } else {
    questionSelect.value = query.get("question");
    hideNamesCheckbox.checked = query.get("hide") === "1";
    focusAnswer(answers.find(({ hasError }) => hasError));
  }
}

function openAdjacentQuestion(offset) {
  const option = questionSelect.options[questionSelect.selectedIndex + offset];
  if (option) reloadWithParameter("question", option.value);
}

const ALT_SHORTCUTS = {
  ArrowDown: () => focusAdjacentAnswer(1),
  ArrowUp: () => focusAdjacentAnswer(-1),
  Digit0: markBlankAnswers,
  KeyU: focusNextPendingAnswer,
  KeyN: () => openAdjacentQuestion(1),
  KeyP: () => openAdjacentQuestion(-1),
  KeyH: () => reloadWithParameter("hide", hideNamesCheckbox.checked ? "0" : "1"),
};

function handleShortcut(event) {
  if (!event.altKey || event.ctrlKey || event.metaKey) return;
  const digit = event.code.match(/^Digit([1-9])$/)?.[1];
  const suggestion = digit && suggestions[Number(digit) - 1];
  const action = suggestion ? () => insertSuggestion(suggestion) : ALT_SHORTCUTS[event.code];
  if (!action) return;
  event.preventDefault();
  action();
}

// Initialization

// A class may have thousands of formulas, so typeset an answer only when it nears the viewport.
function typesetVisibleMath() {
  let typesetQueue = MathJax.startup.promise;
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        typesetQueue = typesetQueue.then(() => MathJax.typesetPromise([target])).catch(console.error);
      }
    },
    { rootMargin: "2000px" },
  );
  for (const element of document.querySelectorAll(".answer")) observer.observe(element);
}

function addAnswerListeners(answer) {
  answer.section.addEventListener("focusin", () => {
    currentAnswer = answer;
    updateSuggestions();
  });
  for (const input of Object.values(answer.inputs)) {
    input.addEventListener("input", () => {
      clearTimeout(answer.saveTimer);
      answer.saveTimer = setTimeout(() => saveAnswer(answer), DEBOUNCE_MILLISECONDS);
      if (input.name === "comment") updateSuggestions(input.value.split("\n").at(-1).trim());
    });
    input.addEventListener("blur", () => saveAnswer(answer));
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      // Do not await the save, or the next keystrokes would go into this input.
      saveAnswer(answer, { isConfirmed: true });
      if (answer === answers.at(-1)) {
        input.blur();
        showMessage("That was the last student. Alt+U goes to the next to do, and Alt+N to the next question.");
      } else {
        focusAdjacentAnswer(1);
      }
    });
  }
}

function handleBeforeUnload(event) {
  const unsavedAnswers = answers.filter((answer) => getEditedFields(answer).length > 0);
  for (const answer of unsavedAnswers) saveAnswer(answer);
  if (unsavedAnswers.length > 0) event.preventDefault();
}

async function initializePage() {
  query.set("question", questionSelect.value);
  history.replaceState(null, "", `?${query}`);
  typesetVisibleMath();
  answers.forEach(addAnswerListeners);
  document.addEventListener("keydown", handleShortcut);
  document.querySelector("#mark-blanks").addEventListener("click", markBlankAnswers);
  questionSelect.addEventListener("change", () => reloadWithParameter("question", questionSelect.value));
  hideNamesCheckbox.addEventListener("change", () => {
    reloadWithParameter("hide", hideNamesCheckbox.checked ? "1" : "0");
  });
  window.addEventListener("focus", () => refreshRows().catch(console.error));
  window.addEventListener("beforeunload", handleBeforeUnload);
  await refreshRows();
  if (document.activeElement === document.body) {
    focusAnswer(answers.find(({ isPending }) => isPending) ?? answers[0]);
  }
}

initializePage();
