// Where each frame goes.

/**
 * @typedef {import("./frames.js").Frame} Frame
 *
 * @typedef {object} Box
 * @property {Frame} frame For a crowd, the frame above it.
 * @property {number} crowd How many frames it stands for that are too narrow to draw, or 0.
 * @property {boolean} outer Whether it is above the frame that is zoomed to.
 * @property {number} row
 * @property {number} x
 * @property {number} width
 */

export const ROW = 19;
const NARROWEST = 2;

/**
 * @param {Frame} zoomed
 * @param {number} width
 * @param {(frame: Frame) => number} size
 * @returns {Box[][]} Each row, from left to right.
 */
export function layOut(zoomed, width, size) {
  if (size(zoomed) === 0) return [];
  const line = [zoomed];
  for (let frame = zoomed.above; frame; frame = frame.above) line.push(frame);
  /** @type {Box[][]} */
  const rows = line.reverse().map((frame, row) => [{ frame, crowd: 0, outer: frame !== zoomed, row, x: 0, width }]);
  for (;;) {
    /** @type {Box[]} */
    const next = [];
    for (const box of rows[rows.length - 1]) {
      if (!box.crowd) layOutBelow(box, width / size(zoomed), size, next);
    }
    if (next.length === 0) return rows;
    rows.push(next);
  }
}

/**
 * Narrow frames go together after the others. As gaps, they would pass for the time of the frame above.
 * @param {Box} box
 * @param {number} scale
 * @param {(frame: Frame) => number} size
 * @param {Box[]} boxes
 */
function layOutBelow(box, scale, size, boxes) {
  const row = box.row + 1;
  let [x, crowd, crowdWidth] = [box.x, 0, 0];
  for (const frame of box.frame.below()) {
    const width = size(frame) * scale;
    if (width >= NARROWEST) {
      boxes.push({ frame, crowd: 0, outer: false, row, x, width });
      x += width;
    } else if (width > 0) {
      crowd++;
      crowdWidth += width;
    }
  }
  if (crowdWidth >= 1) boxes.push({ frame: box.frame, crowd, outer: false, row, x, width: crowdWidth });
}

/** @type {(rows: Box[][], row: number, x: number) => Box | null} */
export const boxAt = (rows, row, x) => rows[row]?.find((box) => x >= box.x && x < box.x + box.width) ?? null;
