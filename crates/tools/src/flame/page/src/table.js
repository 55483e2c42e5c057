// The hottest functions.

import { KINDS } from "./details.js";
import { find, make } from "./dom.js";
import { about, functions, nodes, stacks } from "./profile.js";
import { nothing } from "./weights.js";
import { percent, share, whole } from "./words.js";

/**
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {{ code: number, own: import("./weights.js").Weight, total: import("./weights.js").Weight }} Row
 *
 * @typedef {object} Column
 * @property {string} name
 * @property {string} meaning
 * @property {(row: Row, weights: Weights) => number} rank
 * @property {(row: Row, weights: Weights) => HTMLElement} cell
 */

const MOST_ROWS = 100;

/** @type {(name: string, meaning: string, part: "own" | "total") => Column} */
const shareColumn = (name, meaning, part) => ({
  name,
  meaning,
  rank: (row) => row[part].period,
  cell(row, weights) {
    const cell = make("td", percent(share(row[part].period, weights.all.period)), "number bar");
    cell.style.setProperty("--share", cell.textContent);
    return cell;
  },
});

/** @type {(name: string, part: "own" | "total") => Column} */
const changeColumn = (name, part) => ({
  name,
  meaning: "Since the base",
  rank: (row, weights) => Math.abs(weights.change(row[part])),
  cell(row, weights) {
    const text = weights.changeText(row[part]);
    return make("td", text, `number ${text.startsWith("+") ? "more" : text.startsWith("−") ? "less" : ""}`);
  },
});

/** @type {Column[]} */
const COLUMNS = [
  ...(about.base === null ? [] : [changeColumn("Self ±", "own"), changeColumn("Total ±", "total")]),
  shareColumn("Self", "In the function itself", "own"),
  shareColumn("Total", "In the function and all that it calls", "total"),
  {
    name: "Samples",
    meaning: "In the function itself",
    rank: (row) => row.own.samples,
    cell: (row) => make("td", whole(row.own.samples), "number"),
  },
];

/**
 * @param {Weights} weights
 * @returns {Row[]}
 */
export function weighFunctions(weights) {
  const rows = functions.map((_, code) => ({ code, own: nothing(), total: nothing() }));
  for (const node of stacks.node) weights.addOwn(rows[nodes.code[node]].own, node);
  for (let node = 1; node < nodes.count; node++) {
    if (nodes.outermost[node]) weights.addTotal(rows[nodes.code[node]].total, node);
  }
  return rows.filter(({ code, total }) => (total.samples || total.base) && functions[code].kind !== "command");
}

export class Table {
  #body = find("#hottest tbody", HTMLElement);
  #order = COLUMNS[0];
  #pick;

  /**
   * @param {(code: number) => void} pick
   * @param {() => void} reordered
   */
  constructor(pick, reordered) {
    this.#pick = pick;
    const heads = COLUMNS.map((column) => {
      const [head, button] = [make("th", "", "number"), make("button", column.name)];
      button.title = column.meaning;
      button.addEventListener("click", () => {
        this.#order = column;
        for (const other of heads) other.ariaSort = other === head ? "descending" : null;
        reordered();
      });
      head.append(button);
      return head;
    });
    heads[0].ariaSort = "descending";
    find("#hottest thead tr", HTMLElement).append(...heads, make("th", "Function"), make("th", "Object", "object"));
  }

  /**
   * @param {Row[]} rows
   * @param {Weights} weights
   * @param {number | null} picked
   */
  show(rows, weights, picked) {
    const ranked = rows.map((row) => ({ row, rank: this.#order.rank(row, weights) }));
    ranked.sort((a, b) => b.rank - a.rank || b.row.total.period - a.row.total.period);
    const lines = ranked.slice(0, MOST_ROWS).map(({ row }) => this.#line(row, weights, picked));
    if (rows.length > MOST_ROWS) {
      const rest = make("td", `and ${whole(rows.length - MOST_ROWS)} more, which a search finds`, "object");
      rest.colSpan = COLUMNS.length + 2;
      lines.push(make("tr"));
      lines[MOST_ROWS].append(rest);
    }
    const focused = [...this.#body.children].findIndex((line) => line === document.activeElement);
    this.#body.replaceChildren(...lines);
    lines[focused]?.focus({ preventScroll: true });
  }

  /** @type {(row: Row, weights: Weights, picked: number | null) => HTMLElement} */
  #line = (row, weights, picked) => {
    const [line, { name, kind, objects }] = [make("tr"), functions[row.code]];
    const texts = [make("td", name), make("td", objects || KINDS[kind], "object")];
    for (const cell of texts) cell.title = cell.textContent;
    line.append(...COLUMNS.map((column) => column.cell(row, weights)), ...texts);
    line.tabIndex = 0;
    line.ariaCurrent = row.code === picked ? "true" : null;
    line.addEventListener("click", () => this.#pick(row.code));
    line.addEventListener("keydown", ({ key }) => key === "Enter" && this.#pick(row.code));
    return line;
  };
}
