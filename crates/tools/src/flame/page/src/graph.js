// The flame graph: scrolling, pointing and keys.

import { showDetails } from "./details.js";
import { blank, find } from "./dom.js";
import { pathTo } from "./frames.js";
import { ROW, boxAt } from "./layout.js";
import { paint } from "./paint.js";

/**
 * @typedef {import("./layout.js").Box} Box
 * @typedef {"open" | "top" | "keep"} Scroll The top is that of what is zoomed to. A view that is nearly blank is not kept.
 */

const CALLERS_IN_SIGHT = 3;

export class Graph {
  #scroller = find("#scroller", HTMLElement);
  #canvas = find("#graph", HTMLCanvasElement);
  #outline = find("#outline", HTMLElement);
  /** @type {Box[][]} */
  #rows = [];
  /** @type {import("./search.js").Found | null} */
  #found = null;
  /** @type {Box | null} */
  #current = null;
  /** Whether keys have led to `#current`. They then go on from what is zoomed to. */
  #byKeys = false;

  /**
   * @param {(box: Box) => void} zoom
   * @param {(code: number) => void} pick
   * @param {() => void} resized
   */
  constructor(zoom, pick, resized) {
    /** @type {(event: MouseEvent) => Box | null} */
    const under = ({ offsetX, offsetY }) =>
      boxAt(this.#rows, Math.floor((offsetY + this.#scroller.scrollTop) / ROW), offsetX);
    /** @type {(box: Box | null, picks: boolean) => void} */
    const use = (box, picks) => {
      if (box && picks && !box.crowd) pick(box.frame.code);
      else if (box) zoom(box);
    };
    this.#canvas.addEventListener("mousemove", (event) => this.#point(under(event), event));
    this.#canvas.addEventListener("mouseleave", () => this.#point(null));
    this.#canvas.addEventListener("mousedown", (event) => event.shiftKey && event.preventDefault());
    this.#canvas.addEventListener("click", (event) => use(under(event), event.shiftKey));
    this.#scroller.addEventListener("keydown", (event) => {
      const uses = event.key === "Enter" || event.key === " ";
      if (!(uses || event.key.startsWith("Arrow")) || event.altKey || event.metaKey) return;
      event.preventDefault();
      if (uses) use(this.#current, event.key === " ");
      else this.#step(event.key);
    });
    this.#scroller.addEventListener("blur", () => this.#point(null));
    this.#scroller.addEventListener("wheel", () => this.#point(null), { passive: true });
    this.#scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(resized).observe(this.#scroller);
  }

  get width() {
    return this.#scroller.clientWidth;
  }

  /** How many rows there are down to the bottom of the view. */
  get depthInView() {
    return Math.ceil((this.#scroller.scrollTop + this.#scroller.clientHeight) / ROW);
  }

  /** The first row that is not a caller of what is zoomed to. */
  get #zoomedRow() {
    return Math.max(0, this.#rows.findIndex(([first]) => !first.outer));
  }

  /**
   * @param {Box[][]} rows
   * @param {import("./search.js").Found | null} found
   * @param {Scroll} scroll
   * @param {import("./frames.js").Frame | null} match A frame that must come into view.
   */
  show(rows, found, scroll, match) {
    const [scroller, isNew, hadKeys] = [this.#scroller, rows !== this.#rows, this.#byKeys];
    const { clientHeight, clientWidth, scrollTop } = scroller;
    [this.#rows, this.#found] = [rows, found];
    if (isNew) this.#point(null);
    const zoomedRow = this.#zoomedRow;
    // A few callers stay in sight, as the way back.
    const zoomedTop = zoomedRow * ROW < clientHeight / 4 ? 0 : (zoomedRow - CALLERS_IN_SIGHT) * ROW;
    find("#rows", HTMLElement).style.height = `${Math.max(rows.length * ROW, zoomedTop + clientHeight)}px`;
    this.#canvas.style.height = `${clientHeight}px`;
    const filled = rows[Math.floor(scrollTop / ROW)]?.reduce((sum, box) => sum + box.width, 0) ?? 0;
    if (scroll !== "keep" || (isNew && !match && filled < clientWidth / 20)) scroller.scrollTop = zoomedTop;
    if (scroll === "open" && zoomedRow === 0) this.#passTrunk();
    const matchTop = match ? pathTo(match).length * ROW : scroller.scrollTop;
    if (matchTop < scroller.scrollTop || matchTop + ROW > scroller.scrollTop + clientHeight) {
      scroller.scrollTop = matchTop - Math.floor(clientHeight / 2 / ROW) * ROW;
    }
    if (isNew && hadKeys) this.#point(rows[zoomedRow]?.[0] ?? null);
    this.#draw();
  }

  /** Whole stacks can fill the view with the calls that start a program, so it opens near where they part. */
  #passTrunk() {
    const fork = this.#rows.findIndex((boxes) => boxes.every((box) => box.width < 0.8 * this.width)) * ROW;
    const { clientHeight } = this.#scroller;
    if (fork > 0.6 * clientHeight) this.#scroller.scrollTop = fork - Math.floor(clientHeight / 4 / ROW) * ROW;
  }

  #draw() {
    const { clientWidth, clientHeight, scrollTop } = this.#scroller;
    paint(blank(this.#canvas, clientWidth, clientHeight), this.#rows, scrollTop, clientHeight, this.#found);
  }

  /** @param {string} key */
  #step(key) {
    const [box, rows] = [this.#current, this.#rows];
    /** @type {Box | null | undefined} */
    let next;
    if (!box) {
      next = rows[Math.max(this.#zoomedRow, Math.ceil(this.#scroller.scrollTop / ROW))]?.[0];
    } else if (key === "ArrowUp") {
      next = boxAt(rows, box.row - 1, box.x + box.width / 2);
    } else if (key === "ArrowDown") {
      const below = box.crowd ? [] : rows[box.row + 1]?.filter(({ frame, crowd }) => (crowd ? frame : frame.above) === box.frame);
      next = below?.sort((a, b) => Number(Boolean(a.crowd)) - Number(Boolean(b.crowd)) || b.width - a.width)[0];
    } else {
      next = rows[box.row][rows[box.row].indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
    }
    if (next) this.#point(next);
  }

  /**
   * @param {Box | null} box
   * @param {MouseEvent} [mouse] Without it, the box is brought into view.
   */
  #point(box, mouse) {
    this.#current = box;
    this.#byKeys = box !== null && !mouse;
    this.#outline.hidden = !box;
    if (box) {
      const [left, top, width, height] = [box.x, box.row * ROW, box.width - 1, ROW - 1].map((at) => `${at}px`);
      Object.assign(this.#outline.style, { left, top, width, height });
      if (!mouse) this.#outline.scrollIntoView({ block: "nearest" });
    }
    const { x, y } = mouse ?? (box ? this.#outline.getBoundingClientRect() : { x: 0, y: 0 });
    showDetails(box, x, y + (mouse ? 0 : 4));
  }
}
