// What the reader has chosen, and redoing only what depends on a change.

import { offerComparison, offerEvents, offerThreads, samplesOf } from "./choices.js";
import { find } from "./dom.js";
import { BottomUp, TopDown, follow, pathTo } from "./frames.js";
import { Graph } from "./graph.js";
import { showHeading, showSummary } from "./heading.js";
import { layOut } from "./layout.js";
import { about, chooseTree, sliceCount } from "./profile.js";
import { findText, findWhere, weighFound } from "./search.js";
import { Table, weighFunctions } from "./table.js";
import { Timeline } from "./timeline.js";
import { Weights } from "./weights.js";
import { percent, share } from "./words.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 *
 * @typedef {object} View
 * @property {boolean} bottomUp
 * @property {boolean} withInterpreter
 * @property {number[]} zoom The functions that lead to the frame that fills the width.
 * @property {string} text What is searched for.
 * @property {number | null} picked The function whose row was clicked.
 * @property {boolean} byShares
 * @property {boolean} baseWidths
 *
 * @typedef {import("./weights.js").Choice & View} State
 */

/** @type {Omit<State, "event" | "bottomUp" | "withInterpreter" | "byShares" | "baseWidths">} */
const EVERYTHING = { command: null, tid: null, slices: [0, sliceCount], zoom: [], text: "", picked: null };
/** @type {State} */
const state = { ...EVERYTHING, event: 0, bottomUp: false, withInterpreter: false, byShares: true, baseWidths: false };

/**
 * @template T
 * @param {() => T} work
 * @returns {(...inputs: unknown[]) => T} Does the work again only if an input has changed.
 */
function cached(work) {
  /** @type {{ inputs: unknown[], result: T } | null} */
  let last = null;
  return (...inputs) => {
    if (!last || last.inputs.some((input, at) => input !== inputs[at])) last = { inputs, result: work() };
    return last.result;
  };
}

const weights = new Weights();
const searchBox = find("#search", HTMLInputElement);
const directions = ["#top-down", "#bottom-up"].map((selector) => find(selector, HTMLButtonElement));
const [resetButton, tableButton] = ["#reset", "#with-table"].map((selector) => find(selector, HTMLButtonElement));
const interpreterButton = find("#with-interpreter", HTMLButtonElement);

/** @type {(frame: Frame) => number} */
const sizeOf = ({ total }) => (state.baseWidths ? total.base : total.period);
/** Changes whenever the weights do. */
const chosen = () => [state.withInterpreter, state.event, state.command, state.tid, ...state.slices].join();
const weigh = cached(() => weights.choose(state));
const tree = cached(() => (state.bottomUp ? new BottomUp(weights) : new TopDown(weights)));
const treeNow = () => tree(chosen(), state.bottomUp);
const laidOut = cached(() => layOut(follow(treeNow(), state.zoom, sizeOf), graph.width, sizeOf));
const searched = cached(() => (state.text ? findText(state.text) : null));
const pickedOut = cached(() => (state.picked === null ? null : findWhere((code) => code === state.picked)));
const searchedNow = () => searched(state.text, state.withInterpreter);
const foundNow = () => pickedOut(state.picked, state.withInterpreter) ?? searchedNow();
const allOverTime = cached(() => weights.timelineUnder([0]));
const foundOverTime = cached(() => foundNow() && weights.timelineUnder(foundNow()?.nodes ?? []));
const hottest = cached(() => weighFunctions(weights));

let [frameRequest, tableRequest, tableShows] = [0, 0, ""];

function showTable() {
  // A choice that is newer than the weights has a frame coming, which asks for the table again.
  if (frameRequest) {
    tableShows = "";
    return;
  }
  const found = searchedNow();
  const rows = hottest(chosen()).filter(({ code }) => !found || found.functions[code]);
  table.show(rows, weights, state.picked);
  document.body.ariaBusy = null;
}

function render() {
  [frameRequest, weights.byShares] = [0, state.byShares];
  chooseTree(state.withInterpreter);
  weigh(chosen());
  const found = foundNow();
  showSummary(weights, samplesOf(state.event));
  const through = found && percent(share(weighFound(found, weights).period, weights.all.period));
  find("#found", HTMLElement).textContent = found && (found.nodes.length ? `${through} match` : "No match");
  directions.forEach((button, at) => (button.ariaPressed = String(at === Number(state.bottomUp))));
  interpreterButton.ariaPressed = String(state.withInterpreter);
  const narrowed = state.command !== null || state.slices[1] - state.slices[0] < sliceCount;
  resetButton.disabled = !narrowed && !found && state.zoom.length === 0;
  const tracks = [state.event, state.command, state.tid];
  timeline.show(allOverTime(...tracks), foundOverTime(found, ...tracks), state.slices);
  graph.show(laidOut(treeNow(), state.zoom, state.baseWidths, graph.width), found);

  // The table needs every node weighed, so it waits for a pause in dragging or typing.
  const wanted = JSON.stringify([chosen(), state.text, state.picked, state.byShares]);
  if (wanted !== tableShows || tableRequest) {
    clearTimeout(tableRequest);
    tableShows = wanted;
    tableRequest = window.setTimeout(() => {
      tableRequest = 0;
      showTable();
    }, 80);
  } else {
    document.body.ariaBusy = null;
  }
}

/** @param {Partial<State>} changes */
function update(changes = {}) {
  Object.assign(state, changes);
  document.body.ariaBusy = "true";
  frameRequest ||= requestAnimationFrame(render);
}

/** @param {boolean} bottomUp */
function turn(bottomUp) {
  find("#scroller", HTMLElement).scrollTop = 0;
  update({ bottomUp, zoom: [] });
}

function switchInterpreter() {
  update({ withInterpreter: !state.withInterpreter, zoom: [] });
}

function reset() {
  searchBox.value = "";
  offerThreads(state.event, update);
  update(EVERYTHING);
}

const graph = new Graph(
  (frame) => update({ zoom: pathTo(frame) }),
  () => update(),
);
const timeline = new Timeline((slices) => update({ slices }));
const table = new Table((code) => update({ picked: code === state.picked ? null : code }), showTable);

showHeading();
offerComparison(update);
offerEvents((event) => {
  offerThreads(event, update);
  update({ event, command: null, tid: null });
});
directions.forEach((button, at) => (button.onclick = () => turn(at === 1)));
interpreterButton.hidden = !about.folded;
interpreterButton.onclick = switchInterpreter;
resetButton.onclick = reset;
tableButton.onclick = () => {
  const section = find("#hottest", HTMLElement);
  section.hidden = !section.hidden;
  tableButton.ariaPressed = String(!section.hidden);
};
searchBox.oninput = () => update({ text: searchBox.value.trim(), picked: null });
matchMedia("(prefers-color-scheme: dark)").onchange = () => update();
addEventListener("keydown", (event) => {
  const typing = event.target instanceof HTMLInputElement;
  if ((event.key === "/" && !typing) || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  } else if (event.key.toLowerCase() === "i" && about.folded && !typing && !event.ctrlKey && !event.metaKey) {
    if (!(event.target instanceof HTMLSelectElement)) switchInterpreter();
  } else if (event.key === "Escape" && !(event.target === searchBox && searchBox.value)) {
    reset();
  }
});
reset();
