// Displays the precomputed frames that statnotes.display stores in each .sn-explorer element.

const PRELOAD_DELAY_MS = 30;
const MAX_PRELOADED_FRAMES = 25;

// Returns the frames, and the pool of SVG fragments that their panels refer to by index.
async function decodeFrames(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// A control is a <select>, or a range <input> whose value is an index into its labels.
const isSelect = (control) => control instanceof HTMLSelectElement;
const getValueIndex = (control) => (isSelect(control) ? control.selectedIndex : control.valueAsNumber);

function getValueLabels(control) {
  return isSelect(control) ? Array.from(control.options, (option) => option.text) : JSON.parse(control.dataset.texts);
}

// A permalink has the values in its query, as in ch10.html?n=20&method=Wald#explorer-coverage.
function setControlsFromUrl(controls) {
  const parameters = new URLSearchParams(location.search);
  for (const control of controls) {
    const index = getValueLabels(control).indexOf(parameters.get(control.name));
    if (index < 0) continue;
    if (isSelect(control)) control.selectedIndex = index;
    else control.value = index;
  }
}

// Frames are in row-major order: the last control varies fastest.
function computeFrameIndex(valueIndices, valueCounts) {
  return valueIndices.reduce((frameIndex, valueIndex, axis) => frameIndex * valueCounts[axis] + valueIndex, 0);
}

// The frames that the control number `axis` can reach, nearest first.
function listNeighborFrames(valueIndices, valueCounts, axis) {
  const getDistance = (valueIndex) => Math.abs(valueIndex - valueIndices[axis]);
  return Array.from({ length: valueCounts[axis] }, (_, valueIndex) => valueIndex)
    .sort((a, b) => getDistance(a) - getDistance(b))
    .slice(0, MAX_PRELOADED_FRAMES)
    .map((valueIndex) => computeFrameIndex(valueIndices.with(axis, valueIndex), valueCounts));
}

function enableFullscreenButton(explorer) {
  const button = explorer.querySelector("button");
  const isFullscreen = () => document.fullscreenElement === explorer; // The whole page can be fullscreen too.
  button.hidden = !document.fullscreenEnabled;
  button.addEventListener("click", () => (isFullscreen() ? document.exitFullscreen() : explorer.requestFullscreen()));
  document.addEventListener("fullscreenchange", () => {
    button.textContent = isFullscreen() ? "Leave full screen" : "Full screen";
  });
}

// Puts the permalink in the address bar without reloading the page.
function handlePermalinkClick(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", event.currentTarget.href);
}

async function initializeExplorer(explorer) {
  const { frames, pool } = await decodeFrames(explorer.dataset.frames);
  const fragments = pool.map((fragment) => fragment.replace(/[%#]/g, encodeURIComponent));
  const controls = [...explorer.querySelectorAll("input, select")];
  const valueLabels = controls.map(getValueLabels);
  const valueCounts = valueLabels.map((labels) => labels.length);
  const images = explorer.querySelectorAll("img");
  const readout = explorer.querySelector(".sn-readout");
  const permalink = explorer.querySelector(".sn-head a");
  let preloadedImages = new Map(); // By frame index.
  let preloadTimer;

  function buildPanelUrls(frame) {
    return frame.panels.map((indices) => "data:image/svg+xml," + indices.map((index) => fragments[index]).join(""));
  }

  // Preloads one frame per timeout. The browser keeps a parsed image in its cache while it is referenced.
  function preloadFrames(frameIndices) {
    preloadedImages = new Map([...preloadedImages].filter(([index]) => frameIndices.includes(index)));
    const nextIndex = frameIndices.find((index) => !preloadedImages.has(index));
    if (nextIndex === undefined) return;
    const panelImages = buildPanelUrls(frames[nextIndex]).map((src) => Object.assign(new Image(), { src }));
    preloadedImages.set(nextIndex, panelImages);
    preloadTimer = setTimeout(preloadFrames, PRELOAD_DELAY_MS, frameIndices);
  }

  function renderFrame(event) {
    const valueIndices = controls.map(getValueIndex);
    const parameters = new URLSearchParams();
    for (const [axis, control] of controls.entries()) {
      const label = valueLabels[axis][valueIndices[axis]];
      parameters.set(control.name, label);
      if (!isSelect(control)) {
        control.nextElementSibling.textContent = label;
        control.setAttribute("aria-valuetext", label);
      }
    }
    const frame = frames[computeFrameIndex(valueIndices, valueCounts)];
    for (const [panelIndex, url] of buildPanelUrls(frame).entries()) {
      if (images[panelIndex].getAttribute("src") !== url) images[panelIndex].src = url;
    }
    readout.innerHTML = frame.readout;
    permalink.href = `?${parameters}#${explorer.id}`;

    const activeAxis = controls.indexOf(event?.target);
    const neighbors = activeAxis < 0 ? [] : listNeighborFrames(valueIndices, valueCounts, activeAxis);
    clearTimeout(preloadTimer);
    preloadTimer = setTimeout(preloadFrames, PRELOAD_DELAY_MS, neighbors);
  }

  for (const control of controls) {
    // These start the preloading before the first input.
    control.addEventListener("focus", renderFrame);
    control.addEventListener("pointerenter", renderFrame);
  }
  explorer.addEventListener("input", renderFrame);
  explorer.addEventListener("keydown", (event) => {
    if (event.key.startsWith("Arrow")) event.stopPropagation(); // The theme would navigate to another page.
  });
  permalink.addEventListener("click", handlePermalinkClick);
  enableFullscreenButton(explorer);
  if (decodeURIComponent(location.hash) === `#${explorer.id}`) setControlsFromUrl(controls);
  renderFrame();
  explorer.classList.add("sn-ready");
}

addEventListener("DOMContentLoaded", () => document.querySelectorAll(".sn-explorer").forEach(initializeExplorer));
