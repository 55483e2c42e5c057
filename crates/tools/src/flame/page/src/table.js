// The hottest functions.

import { KINDS } from "./details.js";
import { find, make } from "./dom.js";
import { about, functions, nodes, placeStacks, stacks } from "./profile.js";
import { RUNNING, places } from "./spans.js";
import { isThere, nothing } from "./weights.js";
import { amount, percent, share, whole } from "./words.js";

/**
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {{ code: number, own: import("./weights.js").Weight, total: import("./weights.js").Weight }} Row
 *
 * @typedef {object} Column
 * @property {string} name
 * @property {string} meaning
 * @property {string} [className]
 * @property {(row: Row, weights: Weights) => number} rank
 * @property {(row: Row, weights: Weights) => HTMLElement} cell
 */

export const MOST_ROWS = 100;

/** @type {(period: number, weights: Weights) => HTMLElement} */
export const shareCell = (period, weights) => {
  const cell = make("td", percent(share(period, weights.all.period)), "number bar");
  cell.style.setProperty("--share", cell.textContent);
  return cell;
};

/** @type {(weight: import("./weights.js").Weight, weights: Weights) => HTMLElement} */
export const changeCell = (weight, weights) => {
  const text = weights.changeText(weight);
  return make("td", text, `number ${text.startsWith("+") ? "more" : text.startsWith("−") ? "less" : ""}`);
};

/** @type {(name: string, meaning: string, part: "own" | "total") => Column} */
const shareColumn = (name, meaning, part) => ({
  name,
  meaning,
  rank: (row) => row[part].period,
  cell: (row, weights) => shareCell(row[part].period, weights),
});

/** @type {(name: string, part: "own" | "total") => Column} */
const changeColumn = (name, part) => ({
  name,
  meaning: "Since the base",
  rank: (row, weights) => Math.abs(weights.change(row[part])),
  cell: (row, weights) => changeCell(row[part], weights),
});

const OWN_MEANING = `In the function itself${places.count > 0 ? ", and in waits where it is the application's innermost one" : ""}`;

/** @type {Column} */
const SAMPLES_COLUMN = {
  name: "Samples",
  meaning: OWN_MEANING,
  className: "count",
  rank: (row) => row.own.samples,
  cell: (row) => make("td", whole(row.own.samples), "number count"),
};

/** @type {Column} The number of spans says nothing. */
const AMOUNT_COLUMN = {
  ...SAMPLES_COLUMN,
  name: about.events.every(({ isTime }) => isTime) ? "Self time" : "Amount",
  rank: (row) => row.own.period,
  cell: (row, weights) => make("td", amount(row.own.period, weights.event), "number count"),
};

/** @type {Column[]} */
export const COLUMNS = [
  ...(about.base === null ? [] : [changeColumn("Self ±", "own"), changeColumn("Total ±", "total")]),
  shareColumn("Self", OWN_MEANING, "own"),
  shareColumn("Total", "In the function and all that it calls", "total"),
  places.count > 0 ? AMOUNT_COLUMN : SAMPLES_COLUMN,
];

/**
 * All waits end in a few functions of the kernel, so each counts for the application's innermost one, as in `report --waits`.
 * @returns {Int32Array} For each stack, the function whose own time it is.
 */
function ownersOfStacks() {
  const owners = stacks.node.map((node) => nodes.code[node]);
  for (let place = 0; place < places.count; place++) {
    if (places.state[place] === RUNNING) continue;
    const innermost = nodes.caller[stacks.node[placeStacks[place]]];
    let node = innermost;
    while (node > 0 && nodes.code[node] !== places.caller[place]) node = nodes.caller[node];
    // The function may be an interpreter's, and folded away.
    owners[placeStacks[place]] = nodes.code[node || innermost];
  }
  return owners;
}

/**
 * @param {Weights} weights
 * @returns {Row[]}
 */
export function weighFunctions(weights) {
  const rows = functions.map((_, code) => ({ code, own: nothing(), total: nothing() }));
  const [{ count, code, end, outermost }, { before }] = [nodes, stacks];
  ownersOfStacks().forEach((owner, stack) => weights.add(rows[owner].own, stack, stack + 1));
  for (let node = 1; node < count; node++) {
    if (outermost[node]) weights.add(rows[code[node]].total, before[node], before[end[node]]);
  }
  return rows.filter(({ code, total }) => isThere(total) && !["command", "state"].includes(functions[code].kind));
}

/**
 * Makes a table's rows one stop for Tab. Arrow keys move among them, and Enter or Space clicks one.
 * @param {HTMLElement} body
 */
export function steerRows(body) {
  body.addEventListener("keydown", (event) => {
    const rows = [...body.querySelectorAll("tr")].filter((row) => row.hasAttribute("tabindex"));
    const at = rows.findIndex((row) => row === event.target);
    const next = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1, Enter: at, " ": at }[event.key];
    if (at < 0 || next === undefined || event.altKey) return;
    event.preventDefault();
    if (event.key === "Enter" || event.key === " ") rows[at].click();
    else rows[next]?.focus();
  });
  body.addEventListener("focusin", ({ target }) => {
    for (const row of body.querySelectorAll("tr")) {
      if (row.hasAttribute("tabindex") && target instanceof HTMLTableRowElement) row.tabIndex = row === target ? 0 : -1;
    }
  });
}

/**
 * @param {number} code
 * @param {HTMLElement[]} figures
 * @param {(code: number) => void} pick
 * @returns {HTMLElement} A row that names a function and chooses it.
 */
export function functionRow(code, figures, pick) {
  const [line, { name, kind, objects }] = [make("tr"), functions[code]];
  const texts = [make("td", name), make("td", objects || KINDS[kind], "object")];
  for (const cell of texts) cell.title = cell.textContent;
  line.append(...figures, ...texts);
  line.tabIndex = -1;
  line.addEventListener("click", () => pick(code));
  return line;
}

export class Table {
  #section = find("#hottest", HTMLElement);
  #body = find("#hottest tbody", HTMLElement);
  /** @type {number[]} The functions of the rows. */
  #listed = [];
  #heads;
  #pick;

  /**
   * @param {(code: number) => void} pick
   * @param {(order: number) => void} reorder
   */
  constructor(pick, reorder) {
    this.#pick = pick;
    this.#heads = COLUMNS.map((column, order) => {
      const [head, button] = [make("th", "", `number ${column.className ?? ""}`), make("button", column.name)];
      button.title = column.meaning;
      button.addEventListener("click", () => reorder(order));
      head.append(button);
      return head;
    });
    find("#hottest thead tr", HTMLElement).append(...this.#heads, make("th", "Function"), make("th", "Object", "object"));
    steerRows(this.#body);
  }

  /**
   * @param {Row[]} rows
   * @param {Weights} weights
   * @param {{ picked: number | null, order: number }} view
   */
  show(rows, weights, { picked, order }) {
    this.#heads.forEach((head, at) => (head.ariaSort = at === order ? "descending" : null));
    const ranked = rows.map((row) => ({ row, rank: COLUMNS[order].rank(row, weights) }));
    ranked.sort((a, b) => b.rank - a.rank || b.row.total.period - a.row.total.period);
    const shown = ranked.slice(0, MOST_ROWS).map(({ row }) => row);
    const lines = shown.map((row) => {
      const line = functionRow(row.code, COLUMNS.map((column) => column.cell(row, weights)), this.#pick);
      line.ariaCurrent = row.code === picked ? "true" : null;
      return line;
    });
    if (lines.length > 0) (lines.find((line) => line.ariaCurrent) ?? lines[0]).tabIndex = 0;
    if (rows.length > MOST_ROWS) {
      const rest = make("td", `and ${whole(rows.length - MOST_ROWS)} more, which a search finds`, "faint");
      rest.colSpan = [...this.#heads[0].parentElement?.children ?? []].filter((head) => head.clientWidth).length;
      lines.push(make("tr"));
      lines[MOST_ROWS].append(rest);
    }
    const focused = [...this.#body.children].findIndex((line) => line === document.activeElement);
    const listed = shown.map(({ code }) => code);
    const isSame = listed.join() === this.#listed.join();
    this.#listed = listed;
    this.#body.replaceChildren(...lines);
    if (!isSame) this.toTop();
    if (focused >= 0) lines[isSame ? focused : 0]?.focus({ preventScroll: true });
  }

  toTop() {
    this.#section.scrollTop = 0;
  }
}
