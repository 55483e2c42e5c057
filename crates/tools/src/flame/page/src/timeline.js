// The samples over time, and choosing a range: by dragging, or by typing its ends.

import { blank, find, themed } from "./dom.js";
import { about, sliceCount } from "./profile.js";

/** @typedef {[number, number]} Slices The first, and the one after the last. */

const { length: span, width: sliceWidth, lead } = about.slicing;
const DECIMALS = Math.max(0, Math.ceil(-Math.log10(sliceWidth / 1e9)));

/** @type {(slice: number) => number} Seconds from the first sample to a slice's start. */
const startOf = (slice) => Math.min(span, Math.max(0, slice * sliceWidth - lead)) / 1e9;

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class Timeline {
  #canvas = find("#timeline", HTMLCanvasElement);
  #ends = ["#from", "#to"].map((selector) => find(selector, HTMLInputElement));

  /** @param {(slices: Slices) => void} choose */
  constructor(choose) {
    // Samples without times are all at one moment.
    this.#canvas.hidden = find("#range", HTMLElement).hidden = sliceCount < 2;
    /** @type {(x: number) => number} */
    const sliceAt = (x) => clamp(Math.floor((x / this.#canvas.clientWidth) * sliceCount), 0, sliceCount - 1);
    /** @type {{ x: number, moved: boolean } | null} */
    let drag = null;
    this.#canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#canvas.setPointerCapture(event.pointerId);
      drag = { x: event.offsetX, moved: false };
    });
    this.#canvas.addEventListener("pointermove", ({ offsetX }) => {
      if (!drag || !(drag.moved ||= Math.abs(offsetX - drag.x) > 2)) return;
      choose([sliceAt(Math.min(drag.x, offsetX)), sliceAt(Math.max(drag.x, offsetX)) + 1]);
    });
    this.#canvas.addEventListener("lostpointercapture", () => {
      if (drag && !drag.moved) choose([0, sliceCount]);
      drag = null;
    });
    const typed = () => {
      const [from, to] = this.#ends.map((input, end) => {
        const ns = Number.isNaN(input.valueAsNumber) ? end * span : input.valueAsNumber * 1e9;
        const close = 1e9 / 10 ** DECIMALS;
        return ns < close ? 0 : ns > span - close ? sliceCount : Math.round((ns + lead) / sliceWidth);
      });
      const first = clamp(Math.min(from, to), 0, sliceCount - 1);
      choose([first, Math.max(from, to, first + 1)]);
    };
    for (const input of this.#ends) input.addEventListener("change", typed);
  }

  /**
   * @param {Float64Array} periods By slice.
   * @param {Float64Array | null} found The part of each that a search finds.
   * @param {Slices} slices
   */
  show(periods, found, slices) {
    this.#ends.forEach((input, end) => (input.value = startOf(slices[end]).toFixed(DECIMALS)));
    if (this.#canvas.hidden) return;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const [pen, floor, most] = [blank(this.#canvas, width, height), height - 16, Math.max(1, ...periods)];
    const [accent, line, panel, faint, ink] = ["accent", "line", "panel", "faint", "ink"].map(themed);
    /** @type {(slice: number) => number} */
    const xOf = (slice) => Math.round((slice / sliceCount) * width);
    pen.fillStyle = panel;
    pen.fillRect(0, 0, width, floor);
    /** @type {(heights: Float64Array, inside: string, outside: string) => void} */
    const bars = (heights, inside, outside) =>
      heights.forEach((period, slice) => {
        const tall = Math.ceil((period / most) * (floor - 2));
        pen.fillStyle = slice >= slices[0] && slice < slices[1] ? inside : outside;
        pen.fillRect(xOf(slice), floor - tall, xOf(slice + 1) - xOf(slice), tall);
      });
    bars(periods, accent, line);
    if (found) bars(found, themed("found"), faint);
    if (slices[1] - slices[0] < sliceCount) {
      pen.strokeStyle = ink;
      pen.strokeRect(xOf(slices[0]) + 0.5, 0.5, xOf(slices[1]) - xOf(slices[0]) - 1, floor - 1);
    }
    const least = (span * 90) / width;
    const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(least))).find((ns) => ns >= least);
    pen.fillStyle = faint;
    for (let tick = 0; step && tick * step <= span; tick++) {
      const x = xOf((tick * step + lead) / sliceWidth);
      pen.fillRect(x, floor, 1, 5);
      if (x < width - 50) pen.fillText(`${Number(((tick * step) / 1e9).toPrecision(6))} s`, x + 4, floor + 9);
    }
  }
}
