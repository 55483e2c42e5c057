// Drawing the lanes that are in view.

import { BandPicture, addBands } from "./bands.js";
import { themed } from "./dom.js";
import { fitted } from "./paint.js";
import { clamp } from "./range.js";
import { BLOCKED, STATES, isSingleWait, laneName, laneWith, spanTimes, spans, spansNear } from "./spans.js";
import { ticksIn } from "./ticks.js";
import { callerOf, wakerLaneOf } from "./waits.js";
import { duration } from "./words.js";

/** These are the heights of a lane, of its bar, and of the axis above them all. */
export const [LANE, LANE_BAR, AXIS] = [20, 16, 16];

/**
 * @typedef {object} LaneView
 * @property {import("./spans.js").Lane[]} lanes In the order that they are drawn.
 * @property {import("./spans.js").Times} times
 * @property {number} left The width of the threads' names.
 * @property {number} width That of the bars.
 * @property {number} top How far the lanes have been scrolled.
 * @property {number} height
 * @property {import("./state.js").State} state
 * @property {[number, number] | null} dragged The ends of a range that is being chosen, in pixels.
 */

const lanePicture = new BandPicture();

/** @type {(view: LaneView, time: number) => number} */
const laneX = ({ left, width, times: [from, to] }, time) => left + clamp((time - from) / (to - from), 0, 1) * width;

/** @type {(view: LaneView, row: number) => number} The top of a lane's bar. */
const laneY = ({ top }, row) => AXIS + row * LANE - top + (LANE - LANE_BAR) / 2;

/**
 * Sets off each wait that is wide enough from the next, and names it if there is room.
 * @param {CanvasRenderingContext2D} pen
 * @param {LaneView} view
 * @param {number} row
 * @param {{ ink: string, paper: string }} colours
 */
function labelWaits(pen, view, row, { ink, paper }) {
  const [y, least, { length }] = [laneY(view, row), (12 * (view.times[1] - view.times[0])) / view.width, spans];
  for (let [span, end] = spansNear(view.lanes[row], view.times); span < end; span++) {
    if (length[span] < least || !isSingleWait(span) || spans.state[span] !== BLOCKED) continue;
    const [left, right] = spanTimes(span).map((time) => laneX(view, time));
    pen.fillStyle = paper;
    if (left > view.left) pen.fillRect(Math.round(left), y, 1, LANE_BAR);
    pen.fillStyle = ink;
    if (right - left < 40) continue;
    const [label, room] = [`${callerOf(span)} · ${duration(length[span])}`, right - left - 8];
    pen.fillText(fitted(pen, label, room) === label ? label : fitted(pen, callerOf(span), room), left + 4, y + LANE_BAR / 2);
  }
}

/**
 * Outlines the selected span, and draws a line from its end to its waker's lane.
 * @param {CanvasRenderingContext2D} pen
 * @param {LaneView} view
 * @param {number} span
 */
function markSelected(pen, view, span) {
  const [[start, end], waker] = [spanTimes(span), wakerLaneOf(span)];
  if (end < view.times[0] || start > view.times[1]) return;
  const [left, right, y] = [laneX(view, start), laneX(view, end) - 1, laneY(view, view.lanes.indexOf(laneWith(span)))];
  pen.strokeStyle = pen.fillStyle = themed("ink");
  pen.lineWidth = 2;
  pen.strokeRect(left, y - 1, Math.max(2, right - left), LANE_BAR + 2);
  if (!waker || end > view.times[1]) return;
  const wakerY = laneY(view, view.lanes.indexOf(waker)) + LANE_BAR / 2;
  pen.fillRect(right - 1, y, 2, wakerY - y);
  pen.beginPath();
  pen.arc(right, wakerY, 4, 0, 2 * Math.PI);
  pen.fill();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {LaneView} view
 */
export function paintLanes(pen, view) {
  const { lanes, times, left, width, top, height, state, dragged } = view;
  const [ink, faint, paper, panel] = ["ink", "faint", "paper", "panel"].map(themed);
  const [first, count] = [Math.floor(top / LANE), Math.ceil(height / LANE)];
  const [rows, bands] = [lanes.slice(first, first + count), new Float64Array(STATES.length * width)];
  lanePicture.clear(width, Math.max(1, rows.length * LANE));
  rows.forEach((lane, at) => {
    addBands(bands.fill(0), lane, times);
    lanePicture.add(bands, (times[1] - times[0]) / width, at * LANE, LANE_BAR);
  });
  lanePicture.draw(pen, left, Math.round(laneY(view, first)));
  rows.forEach((lane, at) => {
    const [y, isChosen] = [laneY(view, first + at), state.tid === null ? lane.command === state.command : lane.tid === state.tid];
    pen.fillStyle = panel;
    if (isChosen) pen.fillRect(0, y, left - 4, LANE_BAR);
    pen.fillStyle = isChosen || state.command === null ? ink : faint;
    // The id tells threads of one name apart, so it is the name that is cut short.
    const id = ` (${lane.tid})`;
    pen.fillText(fitted(pen, laneName(lane).slice(0, -id.length), left - 4 - 7 * id.length) + id, 2, y + LANE_BAR / 2);
    labelWaits(pen, view, first + at, { ink, paper });
  });
  if (state.wait !== null) markSelected(pen, view, state.wait);
  pen.clearRect(0, 0, left + width, AXIS);
  pen.fillStyle = faint;
  for (const { time, label } of ticksIn(times, width)) {
    const x = Math.round(laneX(view, time));
    pen.fillRect(x, AXIS - 10, 1, 10);
    if (x + 7 * label.length < left + width) pen.fillText(label, x + 4, AXIS / 2);
  }
  if (!dragged) return;
  [pen.fillStyle, pen.globalAlpha] = [ink, 0.25];
  pen.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
  pen.globalAlpha = 1;
}
