// Which functions a search finds, and how many samples pass through them.

import { ALL, functions, nodes } from "./profile.js";
import { nothing } from "./weights.js";

/**
 * @typedef {object} Found
 * @property {Uint8Array} functions 1 for each that matches.
 * @property {number[]} nodes Those that match and have no caller that does.
 */

/**
 * @param {(code: number) => boolean} matches
 * @returns {Found}
 */
export function findWhere(matches) {
  const found = Uint8Array.from(functions, (_, code) => Number(code !== ALL && matches(code)));
  const tops = [];
  for (let node = 1; node < nodes.count; node = found[nodes.code[node]] ? nodes.end[node] : node + 1) {
    if (found[nodes.code[node]]) tops.push(node);
  }
  return { functions: found, nodes: tops };
}

/**
 * Names are full of brackets, so the text is a regular expression only if no name has it as it stands. Case matters
 * only if it has a capital.
 * @param {string} text
 * @returns {Found}
 */
export function findText(text) {
  const flags = text === text.toLowerCase() ? "i" : "";
  const literal = findBy(new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags));
  if (literal.nodes.length > 0) return literal;
  try {
    return findBy(new RegExp(text, flags));
  } catch {
    return literal;
  }
}

/** @type {(pattern: RegExp) => Found} */
const findBy = (pattern) => findWhere((code) => pattern.test(functions[code].name));

/** @type {(found: Found, weights: import("./weights.js").Weights) => import("./weights.js").Weight} */
export const weighFound = (found, weights) => found.nodes.reduce(weights.addTotal, nothing());
