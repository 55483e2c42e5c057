// Bringing what is marked into view, however deep or narrow it is.

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./layout.js").Size} Size
 */

/** A match is zoomed to if it is narrower than the first of these, until it is as wide as the second. In pixels. */
export const [NOTICEABLE, READABLE] = [12, 80];

/**
 * @param {Frame} top
 * @param {import("./search.js").Found} found
 * @param {Size} size
 * @returns {Frame | null}
 */
export function widestMatch(top, found, size) {
  /** @type {Frame | null} */
  let widest = null;
  const waiting = [top];
  for (let frame = waiting.pop(), most = 0; frame; frame = waiting.pop()) {
    if (size(frame) <= most) continue;
    if (found.functions[frame.code]) {
      [widest, most] = [frame, size(frame)];
    } else if (frame.leadsTo(found)) {
      // With the widest first, most of the others need no visit.
      for (const below of [...frame.below()].sort((a, b) => size(a) - size(b))) waiting.push(below);
    }
  }
  return widest;
}

/**
 * @param {Frame} match
 * @param {Frame} zoomed
 * @param {number} width
 * @param {Size} size
 * @returns {Frame} What to zoom to. That is `zoomed` if the match can be seen under it.
 */
export function zoomFor(match, zoomed, width, size) {
  if ((size(match) / size(zoomed)) * width >= NOTICEABLE) return zoomed;
  let frame = match;
  while (frame.above && (size(match) / size(frame.above)) * width >= READABLE) frame = frame.above;
  return frame;
}
