// The state in the page's address, so that a view can be sent or reloaded, and Back undoes a step.

import { ALL, about, functions, hasSpans } from "./profile.js";
import { rangeBetween } from "./range.js";
import { STATES, laneWith, lanes, spans, spansNear } from "./spans.js";
import { DIRECTIONS, START, consistent } from "./state.js";
import { COLUMNS } from "./table.js";

/** @typedef {import("./state.js").State} State */

/** @type {string[]} */
const functionKeys = [];
/** @type {Map<string, number>} */
const functionsByKey = new Map();

/**
 * A function goes by a hash of its name. Names can be thousands of characters long, and its number would be that of
 * another function once the page has been written again.
 */
function makeKeys() {
  if (functionKeys.length > 0) return;
  functions.forEach(({ name, kind }, code) => {
    let hash = kind.length;
    for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193) >>> 0;
    while (functionsByKey.has(hash.toString(36))) hash++;
    functionKeys.push(hash.toString(36));
    functionsByKey.set(hash.toString(36), code);
  });
}

/** @type {(code: number) => string} */
const keyOf = (code) => {
  makeKeys();
  return functionKeys[code];
};

/** @type {(key: string) => number | undefined} */
const functionOf = (key) => {
  makeKeys();
  const code = functionsByKey.get(key);
  return code === ALL ? undefined : code;
};

/**
 * @template T
 * @typedef {{ name: string, print: (value: T) => string, parse: (text: string) => T | undefined }} Field
 */

/** @type {(name: string, limit?: number) => Field<number>} */
const wholeField = (name, limit = Infinity) => ({
  name,
  print: String,
  parse: (text) => (/^-?\d+$/.test(text) && Number(text) < limit ? Number(text) : undefined),
});

/** @type {(name: string, limit?: number) => Field<number>} */
const countField = (name, limit) => ({
  ...wholeField(name),
  parse: (text) => (text.startsWith("-") ? undefined : wholeField(name, limit).parse(text)),
});

/** @type {(name: string, isOffered?: boolean) => Field<boolean>} */
const switchField = (name, isOffered = true) => ({
  name,
  print: (value) => (value ? "on" : "off"),
  parse: (text) => (isOffered && (text === "on" || text === "off") ? text === "on" : undefined),
});

/** @type {Field<number>} A span goes by its event, its thread and its start, which hold if the page is written again. */
const WAIT_FIELD = {
  name: "wait",
  print: (span) => [laneWith(span).event, laneWith(span).tid, spans.start[span]].join("."),
  parse: (text) => {
    const [event, tid, start] = text.split(".").map(Number);
    const lane = lanes.find((each) => !each.base && each.event === event && each.tid === tid);
    const [first, end] = lane ? spansNear(lane, [start, start]) : [0, 0];
    // An empty span can have the same start, and comes first.
    const at = spans.start.subarray(first, end).lastIndexOf(start);
    return at < 0 ? undefined : first + at;
  },
};

/** @type {{ [Key in keyof State]: Field<NonNullable<State[Key]>> }} What `parse` does not know keeps its value from the start. */
const FIELDS = {
  event: countField("event", about.events.length),
  command: { name: "command", print: keyOf, parse: functionOf },
  tid: wholeField("thread"),
  from: { name: "from", print: String, parse: Number },
  to: { name: "to", print: String, parse: Number },
  only: { name: "state", print: (state) => STATES[state], parse: (text) => (STATES.includes(text) ? STATES.indexOf(text) : undefined) },
  wait: WAIT_FIELD,
  direction: { name: "view", print: String, parse: (text) => DIRECTIONS.find((direction) => direction === text) },
  withInterpreter: switchField("interpreter", about.folded !== null),
  zoom: {
    name: "zoom",
    print: (path) => path.map(keyOf).join("."),
    parse: (text) => {
      const path = text.split(".").map((key) => functionOf(key) ?? -1);
      return path.includes(-1) ? path.slice(0, path.indexOf(-1)) : path;
    },
  },
  passed: countField("after"),
  text: { name: "search", print: String, parse: (text) => text.trim() },
  picked: { name: "function", print: keyOf, parse: functionOf },
  byShares: switchField("shares", about.base !== null),
  baseWidths: switchField("base-widths", about.base !== null),
  withTable: switchField("table"),
  withLanes: switchField("lanes"),
  order: countField("order", COLUMNS.length),
  withSource: switchField("source"),
};

const FIELD_LIST = /** @type {[keyof State, Field<any>][]} */ (Object.entries(FIELDS));

/** @returns {State} */
export function readAddress() {
  const [given, state] = [new URLSearchParams(location.hash.slice(1)), { ...START }];
  for (const [key, { name, parse }] of FIELD_LIST) {
    const text = given.get(name);
    Object.assign(state, { [key]: (text === null ? undefined : parse(text)) ?? START[key] });
  }
  const tracks = about.tracks.filter(({ base, event, command }) => !base && event === state.event && command === state.command);
  if (tracks.length === 0) state.command = null;
  if (!tracks.some(({ tid }) => tid === state.tid)) state.tid = null;
  if (!hasSpans(state.event)) state.only = null;
  if (state.wait !== null && laneWith(state.wait).event !== state.event) state.wait = null;
  return consistent({ ...state, ...rangeBetween(state.from, state.to ?? NaN, "from") });
}

/** @type {(state: State) => string} */
const addressOf = (state) => {
  const changed = FIELD_LIST.filter(([key]) => String(state[key]) !== String(START[key]));
  return String(new URLSearchParams(changed.map(([key, { name, print }]) => [name, print(state[key])])));
};

/**
 * @param {State} state
 * @param {boolean} amends Whether this belongs to the latest step, as each letter of a search does.
 * @returns {boolean} Whether the address has changed.
 */
export function showAddress(state, amends) {
  const fields = addressOf(state);
  if (fields === addressOf(readAddress())) return false;
  try {
    history[amends ? "replaceState" : "pushState"](null, "", location.href.split("#")[0] + (fields && `#${fields}`));
    return true;
  } catch {
    // A page in a sandboxed frame may have no history, and works without it.
    return false;
  }
}
