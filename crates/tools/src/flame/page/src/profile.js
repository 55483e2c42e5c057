// The graph as `flame/page.rs` wrote it.

import { find } from "./dom.js";

/**
 * @typedef {{ name: string, isTime: boolean }} Sampled
 * @typedef {{ base: boolean, event: number, command: number, tid: number }} Track
 * @typedef {"command" | "user" | "kernel" | "unnamed" | "cut" | "all"} Kind
 * @typedef {{ name: string, kind: Kind, colour: string, objects: string }} Code
 *
 * @typedef {object} Description
 * @property {string} title
 * @property {string | null} base The name of the recording that this one is compared with.
 * @property {number} lost
 * @property {string[][]} warnings The lines of each.
 * @property {Sampled[]} events
 * @property {{ length: number, width: number, lead: number }} slicing In nanoseconds.
 * @property {Track[]} tracks
 * @property {string[]} objects
 * @property {[string, Kind, number, number[]][]} functions
 * @property {number[]} changes Colours, from what has gone to what is new.
 * @property {number} nodes
 * @property {number} cells
 * @property {{ nodes: number, cells: number } | null} folded The same for the tree without an interpreter's frames.
 */

/** @type {Description} */
export const about = JSON.parse(find("#description", HTMLScriptElement).text);

/** @type {(colour: number) => string} */
const css = (colour) => `#${colour.toString(16).padStart(6, "0")}`;

export const changeColours = about.changes.map(css);

/** @type {Code[]} */
export const functions = about.functions.map(([name, kind, colour, objects]) => {
  const named = objects.slice(0, 3).map((object) => about.objects[object]);
  const more = objects.length > named.length ? ` and ${objects.length - named.length} more` : "";
  return { name, kind, colour: css(colour), objects: named.join(", ") + more };
});

/** The function of node 0, which calls every command. */
export const ALL = functions.push({ name: "all", kind: "all", colour: "#dad6d0", objects: "" }) - 1;

export const sliceCount = Math.floor((about.slicing.lead + about.slicing.length) / about.slicing.width) + 1;

/**
 * @param {string} selector
 * @returns {() => number} Gives the element's numbers in turn.
 */
function numbersIn(selector) {
  const { text } = find(selector, HTMLScriptElement);
  let at = 0;
  return () => {
    for (let value = 0, scale = 1; ; scale *= 32) {
      const digit = text.charCodeAt(at++) - 61;
      value += (digit & 31) * scale;
      if (!(digit >= 32)) return value;
    }
  };
}

/**
 * Each node comes before those that it calls, which run up to its `end`.
 * @param {string} selector
 * @param {number} stored How many the element has.
 */
function readNodes(selector, stored) {
  const [count, next] = [stored + 1, numbersIn(selector)];
  const [code, caller, end] = [0, 0, 0].map(() => new Int32Array(count));
  // Whether none of a node's callers is the same function. Only those count for a function's total.
  const outermost = new Uint8Array(count);
  const open = new Int32Array(functions.length);
  code[0] = ALL;
  end.fill(count);
  for (let node = 1; node < count; node++) {
    code[node] = next();
    let above = node - 1;
    for (let left = next(); left > 0; left--, above = caller[above]) {
      end[above] = node;
      open[code[above]]--;
    }
    caller[node] = above;
    outermost[node] = Number(open[code[node]]++ === 0);
  }
  return { count, code, caller, end, outermost };
}

/**
 * A stack is a node at which samples end. Those under one node have consecutive numbers.
 * @param {string} prefix What the ids of the tree's elements start with.
 * @param {{ nodes: number, cells: number }} counts
 */
function readTree(prefix, counts) {
  const nodes = readNodes(`#${prefix}nodes`, counts.nodes);
  const [count, next] = [counts.cells, numbersIn(`#${prefix}cells`)];
  const [stack, track, slice] = [0, 0, 0].map(() => new Int32Array(count));
  const [samples, period] = [0, 0].map(() => new Float64Array(count));
  /** @type {number[]} */
  const ends = [];
  for (let cell = 0, node = 1; cell < count; cell++) {
    node += next();
    if (ends.at(-1) !== node) ends.push(node);
    stack[cell] = ends.length - 1;
    track[cell] = next();
    slice[cell] = next();
    samples[cell] = next();
    period[cell] = next();
  }
  // For each node, how many stacks end at earlier ones.
  const before = new Int32Array(nodes.count + 1);
  for (let node = 0, passed = 0; node <= nodes.count; node++) {
    before[node] = passed;
    if (ends[passed] === node) passed++;
  }
  return {
    nodes,
    cells: { count, stack, track, slice, samples, period },
    stacks: { count: ends.length, node: Int32Array.from(ends), before },
  };
}

const firstTree = about.folded ? readTree("folded-", about.folded) : readTree("", about);
/** @type {typeof firstTree | null} It is read when it is first wanted. */
let wholeTree = about.folded ? null : firstTree;

export let { nodes, cells, stacks } = firstTree;

/**
 * Switches `nodes`, `cells` and `stacks`. Both trees have the same functions, tracks and samples.
 * @param {boolean} withInterpreter
 */
export function chooseTree(withInterpreter) {
  ({ nodes, cells, stacks } = withInterpreter ? (wholeTree ??= readTree("", about)) : firstTree);
}
