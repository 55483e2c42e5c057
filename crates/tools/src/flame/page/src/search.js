// Which functions a search finds, and how many samples pass through them.

import { patternsFor } from "./patterns.js";
import { ALL, functions, nodes } from "./profile.js";
import { nothing } from "./weights.js";

/**
 * @typedef {object} Found
 * @property {Uint8Array} functions 1 for each that matches.
 * @property {number[]} nodes Those that match and have no caller that does.
 * @property {Uint8Array} under For each node, 1 if it or one of its callers matches.
 * @property {Int32Array} next For each node, the first from there on that matches.
 */

/**
 * @param {(code: number) => boolean} matches
 * @returns {Found}
 */
export function findWhere(matches) {
  const found = Uint8Array.from(functions, (_, code) => Number(code !== ALL && matches(code)));
  const { count, code, end } = nodes;
  const [tops, under, next] = [/** @type {number[]} */ ([]), new Uint8Array(count), new Int32Array(count + 1)];
  next[count] = count;
  for (let node = count - 1; node >= 0; node--) next[node] = found[code[node]] ? node : next[node + 1];
  for (let node = next[0]; node < count; node = next[end[node]]) {
    tops.push(node);
    under.fill(1, node, end[node]);
  }
  return { functions: found, nodes: tops, under, next };
}

/**
 * The text is looked for in objects' names only if no function's name matches.
 * @param {string} text
 * @returns {Found}
 */
export function findText(text) {
  const patterns = patternsFor(text);
  /** @type {(pattern: RegExp, field: "name" | "objects") => (code: number) => boolean} */
  const way = (pattern, field) => (code) => pattern.test(functions[code][field]);
  for (const matches of [...patterns.map((pattern) => way(pattern, "name")), way(patterns[0], "objects")]) {
    const found = functions.some((_, code) => matches(code)) && findWhere(matches);
    if (found && found.nodes.length > 0) return found;
  }
  return findWhere(() => false);
}

/** @type {(found: Found, weights: import("./weights.js").Weights) => import("./weights.js").Weight} */
export const weighFound = (found, weights) => found.nodes.reduce(weights.addTotal, nothing());
