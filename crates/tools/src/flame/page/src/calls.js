// Who calls one function, and what it calls.

import { make } from "./dom.js";
import { ALL, about, functions, nodes } from "./profile.js";
import { MOST_ROWS, changeCell, functionRow, shareCell } from "./table.js";
import { isThere, nothing } from "./weights.js";
import { whole } from "./words.js";

/**
 * @typedef {import("./weights.js").Weight} Weight
 * @typedef {import("./weights.js").Weights} Weights
 */

/** Sums nodes by a function. A sample counts once for each, however often recursion repeats a call. */
class Neighbours {
  /** @type {Map<number, Weight>} */
  sums = new Map();
  #countedUpTo = new Int32Array(functions.length);

  /**
   * @param {number} code
   * @param {number} node These must come in order.
   * @param {Weights} weights
   */
  add(code, node, weights) {
    if (node < this.#countedUpTo[code]) return;
    this.#countedUpTo[code] = nodes.end[node];
    this.sums.set(code, weights.addTotal(this.sums.get(code) ?? nothing(), node));
  }
}

/**
 * @param {string} title
 * @param {[number | null, Weight][]} entries `null` stands for the function's own samples.
 * @param {Weights} weights
 * @param {(code: number) => void} pick
 * @returns {HTMLElement}
 */
function neighbourTable(title, entries, weights, pick) {
  const [table, head, body] = [make("table"), make("tr"), make("tbody")];
  const figures = about.base === null ? ["Total"] : ["Total ±", "Total"];
  head.append(...figures.map((name) => make("th", name, "number")), make("th", title), make("th", "Object", "object"));
  const sorted = entries.filter(([code, weight]) => code !== ALL && isThere(weight));
  sorted.sort(([, a], [, b]) => b.period - a.period || b.base - a.base);
  /** @type {(cells: HTMLElement[], text: string) => HTMLElement} */
  const remark = (cells, text) => {
    const row = make("tr");
    row.append(...cells, make("td", text, "faint"), make("td", "", "object"));
    return row;
  };
  for (const [code, weight] of sorted.slice(0, MOST_ROWS)) {
    const cells = [...(about.base === null ? [] : [changeCell(weight, weights)]), shareCell(weight.period, weights)];
    body.append(code === null ? remark(cells, "its own code") : functionRow(code, cells, pick));
  }
  const rest = sorted.length === 0 ? "none" : sorted.length > MOST_ROWS && `and ${whole(sorted.length - MOST_ROWS)} more`;
  if (rest) body.append(remark(figures.map(() => make("td")), rest));
  table.createTHead().append(head);
  table.append(body);
  return table;
}

/**
 * @param {number} code
 * @param {Weights} weights
 * @param {(code: number) => void} pick
 * @returns {HTMLElement[]}
 */
export function callTables(code, weights, pick) {
  const [callers, callees, own] = [new Neighbours(), new Neighbours(), nothing()];
  const { count, code: codeOf, caller } = nodes;
  for (let node = 1; node < count; node++) {
    const above = codeOf[caller[node]];
    if (above === code) callees.add(codeOf[node], node, weights);
    if (codeOf[node] !== code) continue;
    callers.add(above, node, weights);
    weights.addOwn(own, node);
  }
  return [
    neighbourTable("Called by", [...callers.sums], weights, pick),
    neighbourTable("Calls", [[null, own], ...callees.sums], weights, pick),
  ];
}
