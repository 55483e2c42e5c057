// Time by state in columns, which both the timeline and the lanes draw.

import { themed } from "./dom.js";
import { RUNNABLE, STATES, UNKNOWN, spans, spansNear } from "./spans.js";

/**
 * Spreads a lane's spans over columns of equal length.
 * @param {Float64Array} bands For each column in turn, the time in each state.
 * @param {import("./spans.js").Lane} lane
 * @param {import("./spans.js").Times} times From the start of the first column to the end of the last.
 * @param {(span: number) => boolean} [counts]
 */
export function addBands(bands, lane, times, counts) {
  const [[from, to], columns, { start, end, length, state }] = [times, bands.length / STATES.length, spans];
  const scale = columns / (to - from);
  for (let [span, last] = spansNear(lane, times); span < last; span++) {
    if (counts && !counts(span)) continue;
    const left = (start[span] - from) * scale;
    const right = (end[span] - from) * scale;
    const density = length[span] / (right - left);
    for (let at = Math.max(0, left), stop = Math.min(columns, right); at < stop; ) {
      const column = at | 0;
      const next = Math.min(stop, column + 1);
      bands[STATES.length * column + state[span]] += density * (next - at);
      at = next;
    }
  }
}

/** @type {(name: string) => number} One of the style sheet's colours, as the four bytes of a pixel. */
const pixelOf = (name) => {
  const colour = parseInt(themed(name).trim().slice(1), 16);
  return new Uint32Array(Uint8Array.of(colour >> 16, colour >> 8, colour, 255).buffer)[0];
};

/** Thousands of rectangles are slow to draw, so bands are painted pixel by pixel. */
export class BandPicture {
  #canvas = document.createElement("canvas");
  #image = new ImageData(1, 1);
  #pixels = new Uint32Array();
  /** @type {number[]} */
  #colours = [];
  #pattern = 0;

  /**
   * @param {number} width
   * @param {number} height
   */
  clear(width, height) {
    if (this.#image.width !== width || this.#image.height !== height) {
      [this.#canvas.width, this.#canvas.height, this.#image] = [width, height, new ImageData(width, height)];
    }
    this.#pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    [this.#colours, this.#pattern] = [STATES.map(pixelOf), pixelOf("pattern")];
  }

  /**
   * Stacks each column's states, with running at the bottom. Runnable is striped and unknown is dotted, as in the legend.
   * @param {Float64Array} bands Its columns are stretched over the width.
   * @param {number} full The time that fills the height.
   * @param {number} top
   * @param {number} height
   */
  add(bands, full, top, height) {
    const [{ width }, pixels, colours, pattern] = [this.#image, this.#pixels, this.#colours, this.#pattern];
    for (let x = 0; x < width; x++) {
      const first = STATES.length * Math.floor((x * bands.length) / STATES.length / width);
      // A sum is spread evenly, also over turns that lie between its own, so a column can seem more than full.
      const scale = height / Math.max(full, bands[first] + bands[first + 1] + bands[first + 2] + bands[first + 3]);
      for (let state = 0, sum = 0, filled = 0; state < STATES.length; state++) {
        const tall = bands[first + state] * scale;
        sum += tall;
        // A short burst keeps a pixel.
        const upTo = Math.min(height, Math.max(Math.round(sum), filled + Number(tall > 0.1)));
        for (; filled < upTo; filled++) {
          const y = top + height - 1 - filled;
          const isPattern = state === RUNNABLE ? (x + y) % 4 === 0 : state === UNKNOWN && x % 3 === 0 && y % 3 === 0;
          pixels[y * width + x] = isPattern ? pattern : colours[state];
        }
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} x
   * @param {number} y
   */
  draw(pen, x, y) {
    this.#canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.#canvas, x, y);
  }
}
