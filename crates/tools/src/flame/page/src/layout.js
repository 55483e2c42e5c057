// Where each frame goes.

import { Inverted } from "./inverted.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {(frame: { total: import("./weights.js").Weight }) => number} Size
 *
 * @typedef {object} Crowd Frames that are too narrow to draw.
 * @property {number} count
 * @property {() => Frame[]} frames
 *
 * @typedef {{ wide: Frame[], count: number, sum: number }} Parts The last two are of the frames that are not wide.
 *
 * @typedef {object} Box
 * @property {Frame} frame For a crowd, the frame above it.
 * @property {Crowd | null} crowd What it stands for.
 * @property {number} passed For a crowd, how many wider frames are beside it or have been passed over.
 * @property {boolean} outer Whether it is above what is zoomed to.
 * @property {number} row
 * @property {number} x
 * @property {number} width
 */

export const ROW = 19;
const NARROWEST = 2;
/** In an opened crowd, these are the least width of a frame, and the width of the box that leads on to the rest. */
const [NARROWEST_OPENED, REST_WIDTH] = [56, 96];

/** @type {(frame: Frame, row: number, x: number, width: number, outer: boolean) => Box} */
const boxOf = (frame, row, x, width, outer) => ({ frame, crowd: null, passed: 0, outer, row, x, width });

/**
 * @param {Frame} zoomed
 * @param {number | null} passed If a crowd is open, this many of the widest frames under `zoomed` are left out.
 * @param {number} width
 * @param {Size} size
 * @param {number} depth No more rows than this are needed.
 * @returns {Box[][]} Each row, from left to right.
 */
export function layOut(zoomed, passed, width, size, depth) {
  if (size(zoomed) === 0) return [];
  const line = [zoomed];
  for (let frame = zoomed.above; frame; frame = frame.above) line.push(frame);
  const opened = passed === null ? [] : layOutCrowd(zoomed, passed, line.length, width, size);
  const rows = line.reverse().map((frame, row) => [boxOf(frame, row, 0, width, frame !== zoomed || opened.length > 0)]);
  if (opened.length > 0) rows.push(opened);
  const [first] = rows[rows.length - 1];
  const scale = first.width / size(first.frame);
  while (rows.length < depth) {
    /** @type {Box[]} */
    const next = [];
    for (const box of rows[rows.length - 1]) {
      if (!box.crowd) layOutBelow(box, scale, size, next);
    }
    if (next.length === 0) break;
    rows.push(next);
  }
  return rows;
}

/**
 * Thousands of like frames are still too narrow across the whole width, so they are shown a part at a time.
 * @param {Frame} above
 * @param {number} passed
 * @param {number} row
 * @param {number} width
 * @param {Size} size
 * @returns {Box[]}
 */
function layOutCrowd(above, passed, row, width, size) {
  const sized = above.below().filter((frame) => size(frame) > 0);
  const frames = sized.sort((a, b) => size(b) - size(a)).slice(passed);
  let [count, sum] = [0, 0];
  for (const frame of frames) {
    if (count > 0 && (size(frame) / (sum + size(frame))) * (width - REST_WIDTH) < NARROWEST_OPENED) break;
    [count, sum] = [count + 1, sum + size(frame)];
  }
  const rest = frames.splice(count);
  const crowd = { count: rest.length, frames: () => rest };
  const scale = (crowd.count > 0 ? width - REST_WIDTH : width) / sum;
  let x = 0;
  const boxes = frames.map((frame) => {
    const box = boxOf(frame, row, x, size(frame) * scale, false);
    x += box.width;
    return box;
  });
  if (crowd.count > 0) boxes.push({ ...boxOf(above, row, x, REST_WIDTH, false), crowd, passed: passed + count });
  return boxes;
}

/** @type {(above: Frame, least: number, size: Size) => Parts} */
function partsBelow(above, least, size) {
  if (above instanceof Inverted) return above.parts(least, size);
  /** @type {Parts} */
  const parts = { wide: [], count: 0, sum: 0 };
  for (const frame of above.below()) {
    const its = size(frame);
    if (its >= least) {
      parts.wide.push(frame);
    } else if (its > 0) {
      parts.count++;
      parts.sum += its;
    }
  }
  return parts;
}

/**
 * Narrow frames go together after the others. As gaps, they would pass for the time of the frame above.
 * @param {Box} box
 * @param {number} scale
 * @param {Size} size
 * @param {Box[]} boxes
 */
function layOutBelow(box, scale, size, boxes) {
  const row = box.row + 1;
  const least = NARROWEST / scale;
  const { wide, count, sum } = partsBelow(box.frame, least, size);
  if (box.frame.isByWeight) wide.sort((a, b) => size(b) - size(a));
  let { x } = box;
  for (const frame of wide) {
    const width = size(frame) * scale;
    boxes.push(boxOf(frame, row, x, width, false));
    x += width;
  }
  if (sum * scale < 1) return;
  const frames = () => box.frame.below().filter((frame) => size(frame) > 0 && size(frame) < least);
  boxes.push({ frame: box.frame, crowd: { count, frames }, passed: wide.length, outer: false, row, x, width: sum * scale });
}

/** @type {(rows: Box[][], row: number, x: number) => Box | null} */
export const boxAt = (rows, row, x) => rows[row]?.find((box) => x >= box.x && x < box.x + box.width) ?? null;
