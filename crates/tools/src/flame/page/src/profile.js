// The graph as `flame/text/page.rs` wrote it.

import { find } from "./dom.js";

/**
 * @typedef {{ name: string, isTime: boolean, hasSpans: boolean }} Sampled
 * @typedef {{ base: boolean, event: number, command: number, tid: number }} Track
 * @typedef {"command" | "user" | "kernel" | "unnamed" | "cut" | "stackless" | "state" | "all"} Kind
 * @typedef {{ name: string, kind: Kind, colour: string, objects: string }} Code
 *
 * @typedef {object} AboutSpans
 * @property {number} places
 * @property {[number, number, number][]} runs A track, a thread, and how many of their spans follow each other.
 * @property {string[]} syscalls
 * @property {{ label: string, tid: number | null }[]} wakers
 *
 * @typedef {object} Description
 * @property {string} title
 * @property {string | null} base The name of the recording that this one is compared with.
 * @property {number} baseLength In nanoseconds.
 * @property {boolean} isPart Whether flags have chosen tasks, CPUs or times of this recording, and not of the base.
 * @property {boolean} hasSource
 * @property {number} lost
 * @property {string[][]} warnings The lines of each.
 * @property {Sampled[]} events
 * @property {{ length: number, width: number, lead: number }} slicing In nanoseconds.
 * @property {Track[]} tracks
 * @property {AboutSpans} spans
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

/** @type {(event: number) => boolean} */
export const hasSpans = (event) => about.events[event]?.hasSpans ?? false;

export const sliceCount = Math.floor((about.slicing.lead + about.slicing.length) / about.slicing.width) + 1;

/**
 * @param {string} selector
 * @returns {() => number} Gives the element's numbers in turn.
 */
export function numbersIn(selector) {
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
 * @param {number} codes How many things a node can stand for.
 */
function readNodes(selector, stored, codes) {
  const [count, next] = [stored + 1, numbersIn(selector)];
  const [code, caller, end] = [0, 0, 0].map(() => new Int32Array(count));
  // Whether none of a node's callers is the same function. Only those count for a function's total.
  const outermost = new Uint8Array(count);
  const open = new Int32Array(codes);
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
 * The cells of spans only say which stack each of their places is, and are not kept.
 * @param {string} prefix What the ids of the tree's elements start with.
 * @param {{ nodes: number, cells: number }} counts
 * @param {number} codes How many things a node can stand for.
 */
export function readTree(prefix, counts, codes = functions.length) {
  const nodes = readNodes(`#${prefix}nodes`, counts.nodes, codes);
  const [stored, next] = [counts.cells, numbersIn(`#${prefix}cells`)];
  const [stack, track, slice] = [0, 0, 0].map(() => new Int32Array(stored));
  const [samples, period] = [0, 0].map(() => new Float64Array(stored));
  const [placeStacks, ofSpans] = [new Int32Array(about.spans.places), about.tracks.map(({ event }) => hasSpans(event))];
  /** @type {number[]} */
  const ends = [];
  let cell = 0;
  for (let read = 0, node = 1; read < stored; read++) {
    node += next();
    if (ends.at(-1) !== node) ends.push(node);
    stack[cell] = ends.length - 1;
    track[cell] = next();
    slice[cell] = next();
    samples[cell] = next();
    period[cell] = next();
    if (ofSpans[track[cell]]) placeStacks[slice[cell]] = stack[cell];
    else cell++;
  }
  // For each node, how many stacks end at earlier ones.
  const before = new Int32Array(nodes.count + 1);
  for (let node = 0, passed = 0; node <= nodes.count; node++) {
    before[node] = passed;
    if (ends[passed] === node) passed++;
  }
  return {
    nodes,
    placeStacks,
    cells: { count: cell, stack, track, slice, samples, period },
    stacks: { count: ends.length, node: Int32Array.from(ends), before },
  };
}

const firstTree = about.folded ? readTree("folded-", about.folded) : readTree("", about);
/** @type {typeof firstTree | null} It is read when it is first wanted. */
let wholeTree = about.folded ? null : firstTree;

export let { nodes, cells, stacks, placeStacks } = firstTree;

/**
 * Switches `nodes`, `cells`, `stacks` and `placeStacks`. Both trees have the same functions, tracks and samples.
 * @param {boolean} withInterpreter
 */
export function chooseTree(withInterpreter) {
  ({ nodes, cells, stacks, placeStacks } = withInterpreter ? (wholeTree ??= readTree("", about)) : firstTree);
}
