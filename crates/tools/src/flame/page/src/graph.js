// The flame graph: scrolling, pointing and keys.

import { showDetails } from "./details.js";
import { blank, find } from "./dom.js";
import { ROW, boxAt } from "./layout.js";
import { paint } from "./paint.js";

/** @typedef {import("./layout.js").Box} Box */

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

  /**
   * @param {(frame: import("./frames.js").Frame) => void} zoom
   * @param {() => void} resized
   */
  constructor(zoom, resized) {
    /** @type {(event: MouseEvent) => Box | null} */
    const under = ({ offsetX, offsetY }) =>
      boxAt(this.#rows, Math.floor((offsetY + this.#scroller.scrollTop) / ROW), offsetX);
    this.#canvas.addEventListener("mousemove", (event) => this.#point(under(event), event));
    this.#canvas.addEventListener("mouseleave", () => this.#point(null));
    this.#canvas.addEventListener("click", (event) => {
      const box = under(event);
      if (box) zoom(box.frame);
    });
    this.#scroller.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.#current) zoom(this.#current.frame);
      if (!event.key.startsWith("Arrow") || event.altKey) return;
      event.preventDefault();
      this.#step(event.key);
    });
    this.#scroller.addEventListener("blur", () => this.#point(null));
    this.#scroller.addEventListener("wheel", () => this.#point(null), { passive: true });
    this.#scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(resized).observe(this.#scroller);
  }

  get width() {
    return this.#scroller.clientWidth;
  }

  /**
   * @param {Box[][]} rows
   * @param {import("./search.js").Found | null} found
   */
  show(rows, found) {
    if (rows !== this.#rows) this.#point(null);
    const first = !this.#canvas.style.height;
    [this.#rows, this.#found] = [rows, found];
    find("#rows", HTMLElement).style.height = `${rows.length * ROW}px`;
    this.#canvas.style.height = `${this.#scroller.clientHeight}px`;
    if (first) this.#passTrunk();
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
      next = rows.find(([first]) => !first.outer)?.[0];
    } else if (key === "ArrowUp") {
      next = boxAt(rows, box.row - 1, box.x + box.width / 2);
    } else if (key === "ArrowDown") {
      const below = rows[box.row + 1]?.filter(({ frame, crowd }) => !crowd && frame.above === box.frame);
      next = below?.sort((a, b) => b.width - a.width)[0];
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
    this.#outline.hidden = !box;
    if (box) {
      const [left, top, width, height] = [box.x, box.row * ROW, box.width - 1, ROW - 1].map((at) => `${at}px`);
      Object.assign(this.#outline.style, { left, top, width, height });
      if (!mouse) this.#outline.scrollIntoView({ block: "nearest" });
    }
    const { x, y } = mouse ?? this.#outline.getBoundingClientRect();
    showDetails(box, x, y + (mouse ? 0 : 4));
  }
}
