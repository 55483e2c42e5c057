// Drawing the rows that are in view.

import { themed } from "./dom.js";
import { ROW } from "./layout.js";
import { about, changeColours, functions } from "./profile.js";
import { whole } from "./words.js";

/**
 * @typedef {import("./layout.js").Box} Box
 * @typedef {import("./search.js").Found} Found
 */

const [FOUND, FOUND_EDGE] = ["#dd8cf0", "#8d1cab"];
/** These are by state. Frames are light in the dark too, so they are those of the light style. */
const STRIP_COLOURS = ["#1c7a45", "#c8321a", "#c9d3e2", "#e6e2a8"];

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
export function fitted(pen, name, room) {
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
  const [faint, line, ink] = ["faint", "line", "ink"].map(themed);
  [pen.strokeStyle, pen.lineWidth] = [FOUND_EDGE, 2];
  if (rows.length === 0) {
    pen.fillStyle = faint;
    pen.fillText("No samples.", 4, ROW);
  }
  for (const boxes of rows.slice(Math.floor(top / ROW), Math.ceil((top + height) / ROW))) {
    for (const { frame, crowd, outer, row, x, width } of boxes) {
      const left = Math.round(x);
      const y = row * ROW - top;
      const isMarked = found && (crowd ? crowd.frames().some((narrow) => narrow.leadsTo(found)) : found.functions[frame.code]);
      // A caller is mostly the page's colour, so that the page's ink can be read on it in the light and in the dark.
      pen.globalAlpha = outer ? 0.3 : 1;
      pen.fillStyle = isMarked ? FOUND : crowd ? line : colourOf(frame);
      pen.fillRect(left, y + (crowd ? 2 : 0), Math.max(1, Math.round(x + width) - left - 1), ROW - (crowd ? 5 : 1));
      // The colour alone is too like that of a runtime's functions.
      if (isMarked && !crowd && width >= 6) pen.strokeRect(left + 1, y + 1, Math.round(x + width) - left - 3, ROW - 3);
      if (width < 28) continue;
      if (frame.weights.event.hasSpans && about.base === null && !crowd && !isMarked && functions[frame.code].kind !== "state") {
        // A strip along the bottom has the frame's time by state, in the legend's order.
        let start = left;
        frame.byState()?.forEach((time, state) => {
          const wide = (time / frame.total.period) * (Math.round(x + width) - left - 1);
          pen.fillStyle = STRIP_COLOURS[state];
          if (wide >= 0.5) pen.fillRect(start, y + ROW - 3, wide, 2);
          start += wide;
        });
      }
      pen.globalAlpha = 1;
      pen.fillStyle = outer || (crowd && !isMarked) ? ink : "#1d1c1a";
      const name = crowd ? `${whole(crowd.count)} more` : functions[frame.code].name;
      pen.fillText(fitted(pen, name, width - 8), left + 4, y + ROW / 2);
    }
  }
}
