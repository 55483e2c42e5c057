// From the reader's actions to the state, and redoing only what depends on a change.

import { readAddress, showAddress } from "./address.js";
import { Choices, comparesShares } from "./choices.js";
import { find } from "./dom.js";
import { Merged, TopDown, follow, pathTo } from "./frames.js";
import { Graph } from "./graph.js";
import { showHeading, showMarks, showSummary } from "./heading.js";
import { Inversion, outermostNodesOf } from "./inverted.js";
import { listenForKeys } from "./keys.js";
import { layOut } from "./layout.js";
import { FunctionPanel } from "./panel.js";
import { ALL, about, chooseTree, hasSpans } from "./profile.js";
import { RangeInputs, slicesOf, timesOf } from "./range.js";
import { NOTICEABLE, widestMatch, zoomFor } from "./reveal.js";
import { findText, findWhere, weighFound } from "./search.js";
import { DIRECTIONS, EVERYTHING, UNZOOMED, consistent, isOfPicked } from "./state.js";
import { Table, weighFunctions } from "./table.js";
import { ThreadSection } from "./threads.js";
import { Timeline, timelineUnder } from "./timeline.js";
import { Weights } from "./weights.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./state.js").State} State
 *
 * @typedef {object} Effects What the next frame does besides showing the state.
 * @property {import("./graph.js").Scroll} [scroll]
 * @property {"scroll" | "zoom"} [reveal] How far it may go to bring what is marked into view.
 * @property {"click" | "typing" | "drag"} [step] What has changed the state. Typing is one step, and a drag is none yet.
 */

let state = readAddress();
/** @type {Effects} */
let effects = {};
/** @type {Effects["step"]} That of the latest entry of the history. */
let latestStep;
/** @type {Pick<State, "zoom" | "passed" | "baseWidths"> | null} The reader's own view, while a match has moved it. */
let beforeReveal = null;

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
/** @type {(id: string) => HTMLButtonElement} */
const button = (id) => find(`#${id}`, HTMLButtonElement);

/** @type {import("./layout.js").Size} */
const sizeOf = ({ total }) => (state.baseWidths ? total.base : total.period);
const extent = () => (hasSpans(state.event) ? timesOf(state) : slicesOf(state));
/** Changes whenever the weights do. */
const chosen = () => [state.withInterpreter, state.event, state.command, state.tid, state.only, ...extent()].join();
const weigh = cached(() => weights.choose({ ...state, slices: slicesOf(state), times: timesOf(state) }));
const rootCode = () => (isOfPicked(state) ? state.picked : null);
const inversion = cached(() => new Inversion(rootCode()));
const rootNodes = cached(() => outermostNodesOf(rootCode() ?? ALL));
const tree = cached(() => {
  const [code, { direction, withInterpreter }] = [rootCode(), state];
  if (direction === "top-down") return new TopDown(weights);
  if (direction === "callees") return new Merged(weights, null, code ?? ALL, rootNodes(code, withInterpreter));
  return inversion(code, withInterpreter).weighed(weights);
});
const treeNow = () => tree(chosen(), state.direction, rootCode());
const zoomedNow = () => follow(treeNow(), state.zoom, sizeOf);
const laidOut = cached(() => {
  const zoomed = zoomedNow();
  const passed = pathTo(zoomed).length === state.zoom.length ? state.passed : null;
  return layOut(zoomed, passed, graph.width, sizeOf, isDragging ? graph.depthInView : Infinity);
});
const searched = cached(() => (state.text ? findText(state.text) : null));
const pickedOut = cached(() => (state.picked === null ? null : findWhere((code) => code === state.picked)));
const searchedNow = () => searched(state.text, state.withInterpreter);
const pickedNow = () => pickedOut(state.picked, state.withInterpreter);
/** A graph of one function has that at its top, so its marks are free for a search. */
const foundNow = () => (isOfPicked(state) ? searchedNow() : (pickedNow() ?? searchedNow()));
const allOverTime = cached(() => timelineUnder([0], weights, state.event));
const foundOverTime = cached(() => {
  const found = foundNow() ?? pickedNow();
  return found && timelineUnder(found.nodes, weights, state.event);
});
const hottest = cached(() => weighFunctions(weights));

/** @returns {number | null} The function in the panel: the chosen one, or else the one that is zoomed to. */
function subject() {
  const { code } = zoomedNow();
  return state.picked ?? (code === ALL ? null : code);
}

/**
 * @param {import("./search.js").Found} found
 * @returns {Frame | null} The widest match. The zoom changes if that cannot be seen otherwise.
 */
function zoomToMatch(found) {
  const own = { zoom: state.zoom, passed: state.passed, baseWidths: state.baseWidths };
  // Code that has gone has a width only in the base, and new code only in this recording.
  const { period, base } = weighFound(found, weights);
  if (period > 0 !== base > 0) state.baseWidths = base > 0;
  const near = widestMatch(zoomedNow(), found, sizeOf);
  const match = near ?? widestMatch(treeNow(), found, sizeOf);
  if (match) {
    const isDrawn = rowsNow().some((boxes) => boxes.some((box) => box.frame === match && box.width >= NOTICEABLE));
    const zoomed = zoomFor(match, near ? zoomedNow() : treeNow(), graph.width, sizeOf);
    if (!isDrawn) Object.assign(state, { zoom: pathTo(zoomed), passed: null });
  }
  if (state.zoom !== own.zoom || state.baseWidths !== own.baseWidths) beforeReveal = own;
  return match;
}

const rowsNow = () => laidOut(treeNow(), state.zoom, state.passed, state.baseWidths, graph.width, isDragging);

let [frameRequest, tableRequest, isDragging] = [0, 0, false];
const showTable = cached(() => {
  const found = searchedNow();
  table.show(hottest(chosen()).filter(({ code }) => !found || found.functions[code]), weights, state);
});
const showPanel = cached(() => panel.show(subject(), weights, state));
const showWaits = cached(() => threadSection.showWaits(weights));

/** These need every node weighed, so they wait for a pause in typing and for the end of a drag. */
function showLower() {
  // A choice that is newer than the weights has a frame coming, which asks for this again.
  if (frameRequest || isDragging) return;
  if (state.withTable) {
    showTable(chosen(), weights.byShares, state.text, state.picked, state.order);
    showPanel(chosen(), weights.byShares, subject(), state.withSource);
  }
  showWaits(chosen(), state.wait, state.withLanes);
  document.body.ariaBusy = null;
}

function showControls() {
  rangeInputs.show(state);
  // Setting a list of hundreds of threads costs the browser time, even if nothing changes.
  if (isDragging) return;
  choices.show(state);
  if (searchBox.value.trim() !== state.text) searchBox.value = state.text;
  const { withInterpreter, withTable, withSource } = state;
  const pressed = { "with-interpreter": withInterpreter, "with-table": withTable, "with-source": withSource };
  for (const [id, is] of Object.entries({ ...pressed, "with-calls": !withSource })) button(id).ariaPressed = String(is);
  for (const direction of DIRECTIONS) button(direction).ariaPressed = String(direction === state.direction);
  button("callers").disabled = button("callees").disabled = subject() === null;
  button("unpick").disabled = state.picked === null;
}

function render() {
  const { scroll = "keep", reveal, step } = effects;
  [frameRequest, effects, weights.byShares] = [0, {}, comparesShares(state)];
  find("#lower", HTMLElement).hidden = !state.withTable;
  chooseTree(state.withInterpreter);
  weigh(chosen());
  // This can change how much room the graph has.
  threadSection.show(state, weights);
  const [found, { zoom }] = [foundNow(), state];
  const match = found && reveal ? (reveal === "zoom" ? zoomToMatch(found) : widestMatch(zoomedNow(), found, sizeOf)) : null;
  const tracks = [state.event, state.command, state.tid, state.only];
  timeline.show(allOverTime(...tracks), foundOverTime(found ?? pickedNow(), ...tracks), state);
  graph.show(rowsNow(), found, zoom === state.zoom ? scroll : "top", match);
  showSummary(weights, state);
  threadSection.showTimes(weights);
  showMarks(weights, searchedNow(), pickedNow());
  showControls();
  if (step && step !== "drag" && showAddress(state, step === "typing" && latestStep === step)) latestStep = step;
  clearTimeout(tableRequest);
  if (!isDragging) tableRequest = window.setTimeout(showLower, step === "typing" ? 80 : 0);
}

/** @param {Effects} [more] */
function redraw(more = {}) {
  Object.assign(effects, more);
  document.body.ariaBusy = "true";
  frameRequest ||= requestAnimationFrame(render);
}

/**
 * @param {Partial<State>} changes
 * @param {Effects} [more]
 */
function update(changes, more = {}) {
  if ("zoom" in changes || "baseWidths" in changes) beforeReveal = null;
  state = consistent({ ...state, ...changes });
  redraw({ step: "click", ...more });
}

/**
 * Each search or chosen function starts from the reader's own view, and not from where the last one has led.
 * @param {Partial<State>} changes
 * @param {Effects["step"]} step
 */
function mark(changes, step = "click") {
  const view = isOfPicked(state) && "picked" in changes ? UNZOOMED : beforeReveal;
  update({ ...view, ...changes }, { step, reveal: "zoom", ...(view && { scroll: "top" }) });
}

/** @type {(code: number) => void} */
const pick = (code) => mark({ picked: code === state.picked || code === ALL ? null : code });

function switchInterpreter() {
  update({ withInterpreter: !state.withInterpreter, ...UNZOOMED }, { scroll: "top" });
}

function reset() {
  rangeInputs.cancel();
  table.toTop();
  threadSection.toTop();
  update({ ...beforeReveal, ...EVERYTHING }, { scroll: "top" });
}

/** @type {(range: import("./range.js").Range, drags?: boolean) => void} */
const chooseRange = (range, drags = false) => {
  isDragging = drags;
  update(range, { step: drags ? "drag" : "click" });
};

const graph = new Graph(
  ({ frame, crowd, passed }) => update({ zoom: pathTo(frame), passed: crowd && passed }, { scroll: "top" }),
  // The frame is in view already, and the widest of its function may be elsewhere.
  (code) => (isOfPicked(state) ? pick(code) : update({ picked: code === state.picked || code === ALL ? null : code })),
  () => redraw(),
);
const [timeline, rangeInputs] = [new Timeline(chooseRange), new RangeInputs(chooseRange)];
const choices = new Choices((changes) => update(changes, "byShares" in changes ? {} : { scroll: "top" }));
const threadSection = new ThreadSection((changes, step) => update(changes, { step }));
const table = new Table(pick, (order) => update({ order }));
const panel = new FunctionPanel((code) => mark({ picked: code }));

showHeading();
for (const direction of DIRECTIONS) {
  button(direction).onclick = () => {
    const picked = isOfPicked({ ...state, direction }) ? subject() : state.picked;
    update({ direction, picked, ...UNZOOMED }, { scroll: "top", reveal: "zoom" });
  };
}
button("with-interpreter").hidden = !about.folded;
button("with-interpreter").onclick = switchInterpreter;
button("reset").onclick = reset;
button("with-table").onclick = () => update({ withTable: !state.withTable });
button("with-calls").onclick = () => update({ withSource: false });
button("with-source").onclick = () => update({ withSource: true });
button("unpick").onclick = () => mark({ picked: null });
searchBox.oninput = () => mark({ text: searchBox.value.trim(), ...(isOfPicked(state) ? {} : { picked: null }) }, "typing");
searchBox.onchange = () => requestAnimationFrame(() => (latestStep = undefined));
matchMedia("(prefers-color-scheme: dark)").onchange = () => redraw();
listenForKeys({ reset, switchInterpreter });
addEventListener("popstate", () => {
  [state, effects, latestStep, beforeReveal] = [readAddress(), {}, undefined, null];
  rangeInputs.cancel();
  redraw({ scroll: "top", reveal: "scroll" });
});
redraw({ scroll: "open", reveal: "scroll" });
