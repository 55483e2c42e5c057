// A function's source lines, with their shares.

import { find, make } from "./dom.js";
import { about, readTree } from "./profile.js";
import { shareCell } from "./table.js";
import { percent, share } from "./words.js";

/**
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {{ own: number, total: number }} Periods
 *
 * @typedef {object} Sources
 * @property {({ name: string, lines: Record<number, string>, flaw: [string, string] | null } | null)[]} files
 * @property {[number, [number, number] | null][]} sites A function, and a file and line in it. They are sorted.
 * @property {{ nodes: number, cells: number }} whole The size of a tree whose nodes are sites.
 * @property {{ nodes: number, cells: number } | null} folded
 */

/** The page holds this many lines on each side of one that has samples, as `flame/excerpts.rs` says. */
const CONTEXT = 4;

/** @type {Sources | null} It is read when it is first wanted, and so is each tree. */
let sources = null;
/** @type {Map<string, ReturnType<typeof readTree>>} */
const siteTrees = new Map();

/**
 * @param {Sources} sources
 * @param {number} code
 * @param {Weights} weights
 * @param {boolean} withInterpreter
 * @returns {[number, Periods][]} The function's sites that have chosen samples, in order.
 */
function weighSites({ sites, whole, folded }, code, weights, withInterpreter) {
  const [prefix, counts] = folded && !withInterpreter ? ["folded-lines-", folded] : ["lines-", whole];
  const tree = siteTrees.get(prefix) ?? readTree(prefix, counts, sites.length);
  siteTrees.set(prefix, tree);
  const { nodes, cells, stacks, placeStacks } = tree;
  const sums = new Float64Array(stacks.count + 1);
  for (let cell = 0; cell < cells.count; cell++) {
    if (weights.includes(cells.track[cell], cells.slice[cell])) sums[cells.stack[cell] + 1] += cells.period[cell];
  }
  weights.clipped?.byPlace().forEach((time, place) => (sums[placeStacks[place] + 1] += time));
  for (let stack = 0; stack < stacks.count; stack++) sums[stack + 1] += sums[stack];
  /** @type {Map<number, Periods>} */
  const found = new Map();
  for (let node = 1; node < nodes.count; node++) {
    const site = nodes.code[node];
    if (sites[site][0] !== code) continue;
    const [periods, before] = [found.get(site) ?? { own: 0, total: 0 }, sums[stacks.before[node]]];
    periods.own += sums[stacks.before[node + 1]] - before;
    if (nodes.outermost[node]) periods.total += sums[stacks.before[nodes.end[node]]] - before;
    found.set(site, periods);
  }
  return [...found].filter(([, { total }]) => total > 0).sort(([a], [b]) => a - b);
}

/**
 * @param {NonNullable<Sources["files"][number]>} file
 * @param {Map<number, Periods>} sampled By line, in order.
 * @param {Weights} weights
 * @returns {HTMLElement[]}
 */
function fileListing({ name, lines, flaw }, sampled, weights) {
  const [table, head, body] = [make("table", "", "listing"), make("tr"), make("tbody")];
  const path = make("th", name.slice(name.lastIndexOf("/") + 1));
  path.title = name;
  head.append(make("th", "Self", "number"), make("th", "Total", "number"), make("th", "Line", "number line"), path);
  const near = [...sampled.keys()].flatMap((line) => Array.from({ length: 2 * CONTEXT + 1 }, (_, at) => line - CONTEXT + at));
  const numbers = [...new Set(near)].filter((line) => line in lines || sampled.has(line));
  // The panel is narrow, so the indentation that all lines have is left out.
  const indents = numbers.map((line) => lines[line]?.search(/\S/) ?? -1).filter((indent) => indent >= 0);
  const indent = indents.reduce((least, next) => Math.min(least, next), Infinity);
  numbers.forEach((line, at) => {
    if (at > 0 && line > numbers[at - 1] + 1) {
      body.insertRow().append(make("td"), make("td"), make("td", "⋮", "number line"), make("td"));
    }
    const [row, { own, total }] = [body.insertRow(), sampled.get(line) ?? { own: 0, total: 0 }];
    const text = make("td", lines[line]?.slice(indent) ?? "", "code");
    const figures = [own, total].map((period) => (period > 0 ? shareCell(period, weights) : make("td")));
    row.append(...figures, make("td", String(line), "number line"), text);
    row.dataset.period = String(total);
  });
  table.createTHead().append(head);
  table.append(body);
  return flaw ? [make("p", `${name}: ${flaw[0]}. To mend that, ${flaw[1]}.`, "flaw"), table] : [table];
}

/**
 * @param {number} code
 * @param {Weights} weights
 * @param {boolean} withInterpreter
 * @returns {HTMLElement[]}
 */
export function sourceListing(code, weights, withInterpreter) {
  if (!about.hasSource) {
    return [make("p", "This page holds no source, because that may be private. Write it again with ferf flame --source.")];
  }
  const { sites, files } = (sources ??= /** @type {Sources} */ (JSON.parse(find("#sources", HTMLScriptElement).text)));
  /** @type {Map<number, Map<number, Periods>>} */
  const byFile = new Map();
  let lineless = 0;
  for (const [site, periods] of weighSites(sources, code, weights, withInterpreter)) {
    const [, place] = sites[site];
    if (place) byFile.set(place[0], (byFile.get(place[0]) ?? new Map()).set(place[1], periods));
    else lineless += periods.total;
  }
  const parts = [...byFile].flatMap(([at, sampled]) => (files[at] ? fileListing(files[at], sampled, weights) : []));
  if (parts.length === 0) {
    const lacking = "This code has no line numbers. Build it with -g, or install its debug symbols.";
    return [make("p", lineless > 0 ? lacking : "It has no samples in the chosen threads and time.")];
  }
  if (lineless > 0) parts.push(make("p", `${percent(share(lineless, weights.all.period))} has no line number.`, "faint"));
  return parts;
}
