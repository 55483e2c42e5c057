// The samples over time, and choosing a range by dragging.

import { BandPicture, addBands } from "./bands.js";
import { blank, find, themed } from "./dom.js";
import { about, cells, hasSpans, nodes, placeStacks, sliceCount, stacks } from "./profile.js";
import { WHOLE_RANGE, clamp, hasRange, rangeOf, slicesOf, timesOf } from "./range.js";
import { STATES, lanesOf, spans } from "./spans.js";
import { ticksIn } from "./ticks.js";

/**
 * @param {number[]} tops
 * @param {import("./weights.js").Weights} weights
 * @param {number} event
 * @returns {Float64Array} For each slice in turn, in the range or not, the period by state that passes through these nodes.
 */
export function timelineUnder(tops, weights, event) {
  const [bands, under] = [new Float64Array(STATES.length * sliceCount), new Uint8Array(stacks.count)];
  for (const node of tops) under.fill(1, stacks.before[node], stacks.before[nodes.end[node]]);
  for (let cell = 0; cell < cells.count; cell++) {
    if (under[cells.stack[cell]] && weights.hasTrack(cells.track[cell])) {
      bands[STATES.length * cells.slice[cell]] += cells.period[cell];
    }
  }
  const [{ lead, width }, { clipped }] = [about.slicing, weights];
  /** @type {(span: number) => boolean} */
  const counts = (span) => under[placeStacks[spans.place[span]]] === 1 && clipped?.has(span) === true;
  for (const lane of lanesOf(event)) addBands(bands, lane, [-lead, sliceCount * width - lead], counts);
  return bands;
}

/** @type {(bands: Float64Array) => Float64Array} */
const sumsOfBands = (bands) => {
  const sums = new Float64Array(sliceCount);
  for (let at = 0; at < bands.length; at++) sums[Math.floor(at / STATES.length)] += bands[at];
  return sums;
};

export class Timeline {
  #canvas = find("#timeline", HTMLCanvasElement);
  #picture = new BandPicture();
  /** @type {{ all: Float64Array | null, look: string }} What the picture shows, which a drag does not change. */
  #pictured = { all: null, look: "" };

  /** @param {(range: import("./range.js").Range, isDragging: boolean) => void} choose */
  constructor(choose) {
    // Samples without times are all at one moment.
    this.#canvas.hidden = sliceCount < 2;
    /** @type {(x: number) => number} */
    const sliceAt = (x) => clamp(Math.floor((x / this.#canvas.clientWidth) * sliceCount), 0, sliceCount - 1);
    /** @type {{ x: number, range: import("./range.js").Range | null } | null} */
    let drag = null;
    this.#canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#canvas.setPointerCapture(event.pointerId);
      drag = { x: event.offsetX, range: null };
    });
    this.#canvas.addEventListener("pointermove", ({ offsetX }) => {
      if (!drag || (!drag.range && Math.abs(offsetX - drag.x) <= 2)) return;
      drag.range = rangeOf([sliceAt(Math.min(drag.x, offsetX)), sliceAt(Math.max(drag.x, offsetX)) + 1]);
      choose(drag.range, true);
    });
    this.#canvas.addEventListener("lostpointercapture", () => {
      if (drag) choose(drag.range ?? WHOLE_RANGE, false);
      drag = null;
    });
  }

  /**
   * @param {Float64Array} all What `timelineUnder` returns.
   * @param {Float64Array | null} found The same for what a search finds.
   * @param {import("./state.js").State} state
   */
  show(all, found, state) {
    if (this.#canvas.hidden) return;
    const { length, width: sliceWidth, lead } = about.slicing;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const [periods, slices] = [sumsOfBands(all), slicesOf(state)];
    const [pen, floor, most] = [blank(this.#canvas, width, height), height - 16, Math.max(1, ...periods)];
    const [accent, line, panel, faint, ink] = ["accent", "line", "panel", "faint", "ink"].map(themed);
    /** @type {(slice: number) => number} */
    const xOf = (slice) => Math.round((Math.min(slice, sliceCount) / sliceCount) * width);
    /** @type {(time: number) => number} */
    const xAt = (time) => xOf((time + lead) / sliceWidth);
    const [left, right] = hasSpans(state.event) ? timesOf(state).map(xAt) : slices.map(xOf);
    pen.fillStyle = panel;
    pen.fillRect(0, 0, width, floor);
    /** @type {(heights: Float64Array, inside: string, outside: string) => void} */
    const bars = (heights, inside, outside) =>
      heights.forEach((period, slice) => {
        const tall = Math.ceil((period / most) * (floor - 2));
        pen.fillStyle = slice >= slices[0] && slice < slices[1] ? inside : outside;
        pen.fillRect(xOf(slice), floor - tall, Math.max(1, xOf(slice + 1) - xOf(slice)), tall);
      });
    if (hasSpans(state.event)) {
      const look = [width, ink].join();
      if (all !== this.#pictured.all || look !== this.#pictured.look) {
        this.#picture.clear(Math.max(1, width), floor);
        this.#picture.add(all, most, 2, floor - 2);
        this.#pictured = { all, look };
      }
      this.#picture.draw(pen, 0, 0);
      [pen.fillStyle, pen.globalAlpha] = [panel, 0.6];
      pen.fillRect(0, 0, left, floor);
      pen.fillRect(right, 0, width - right, floor);
      pen.globalAlpha = 1;
    } else {
      bars(periods, accent, line);
    }
    if (found) bars(sumsOfBands(found), themed("found"), faint);
    if (hasRange(state)) {
      pen.strokeStyle = ink;
      pen.strokeRect(left + 0.5, 0.5, Math.max(1, right - left - 1), floor - 1);
    }
    pen.fillStyle = faint;
    for (const { time, label } of ticksIn([0, length], width)) {
      pen.fillRect(xAt(time), floor, 1, 5);
      if (xAt(time) < width - 50) pen.fillText(label, xAt(time) + 4, floor + 9);
    }
  }
}
