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
 * Names are full of brackets, so the text is a regular expression only if no name has it as it stands, and only
 * then is it looked for in objects' names. Case matters if it has a capital.
 * @param {string} text
 * @returns {Found}
 */
export function findText(text) {
  const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  /** @type {[string, "name" | "objects"][]} */
  const ways = [[literal, "name"], [text, "name"], [literal, "objects"]];
  for (const [source, field] of ways) {
    const pattern = compiled(source, text === text.toLowerCase() ? "i" : "");
    const found = pattern && findWhere((code) => pattern.test(functions[code][field]));
    if (found?.nodes.length) return found;
  }
  return findWhere(() => false);
}

/**
 * @param {string} source
 * @param {string} flags
 * @returns {RegExp | null}
 */
function compiled(source, flags) {
  try {
    return new RegExp(source, flags);
  } catch {
    return null;
  }
}

/** @type {(found: Found, weights: import("./weights.js").Weights) => import("./weights.js").Weight} */
export const weighFound = (found, weights) => found.nodes.reduce(weights.addTotal, nothing());
