// Drawing the rows that are in view.

import { themed } from "./dom.js";
import { ROW } from "./layout.js";
import { about, changeColours, functions } from "./profile.js";
import { whole } from "./words.js";

/**
 * @typedef {import("./layout.js").Box} Box
 * @typedef {import("./search.js").Found} Found
 */

const FOUND = "#dd8cf0";

/**
 * A change is coloured as a part of the larger side, because a frame's width already says how much it matters.
 * @param {import("./frames.js").Frame} frame
 * @returns {string}
 */
function colourOf(frame) {
  if (about.base === null) return functions[frame.code].colour;
  const [before, now] = frame.weights.compared(frame.total);
  const change = before === now ? 0 : (now - before) / Math.max(now, before);
  return changeColours[Math.round(((change + 1) * (changeColours.length - 1)) / 2)];
}

/** @type {Map<string, number>} */
const characterWidths = new Map();

/**
 * As much of a name as fits. Measuring each character once is far faster than measuring names.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 * @returns {string}
 */
function fitted(pen, name, room) {
  const ELLIPSIS = 11;
  let [used, kept] = [0, 0];
  for (const character of name) {
    let width = characterWidths.get(character);
    if (width === undefined) characterWidths.set(character, (width = pen.measureText(character).width));
    used += width;
    if (used > room) return kept < 2 ? "" : `${name.slice(0, kept)}…`;
    if (used + ELLIPSIS <= room) kept += character.length;
  }
  return name;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box[][]} rows
 * @param {number} top How far the rows have been scrolled.
 * @param {number} height
 * @param {Found | null} found
 */
export function paint(pen, rows, top, height, found) {
  const [faint, line] = ["faint", "line"].map(themed);
  if (rows.length === 0) {
    pen.fillStyle = faint;
    pen.fillText("No samples.", 4, ROW);
  }
  for (const boxes of rows.slice(Math.floor(top / ROW), Math.ceil((top + height) / ROW))) {
    for (const { frame, crowd, outer, row, x, width } of boxes) {
      const [left, y] = [Math.round(x), row * ROW - top];
      pen.globalAlpha = outer ? 0.6 : 1;
      pen.fillStyle = crowd ? line : found?.functions[frame.code] ? FOUND : colourOf(frame);
      pen.fillRect(left, y + (crowd ? 3 : 0), Math.max(1, Math.round(x + width) - left - 1), ROW - (crowd ? 7 : 1));
      if (width < 28) continue;
      pen.globalAlpha = 1;
      pen.fillStyle = crowd ? faint : "#1d1c1a";
      const name = crowd ? `${whole(crowd)} more` : functions[frame.code].name;
      pen.fillText(fitted(pen, name, width - 8), left + 4, y + ROW / 2);
    }
  }
}
