// The spans of `--wall` and `--off-cpu`, as `flame/text/spans.rs` wrote them. Times are nanoseconds from the start.

import { about, functions, numbersIn } from "./profile.js";

/**
 * @typedef {[number, number]} Times A start and an end.
 *
 * @typedef {object} Lane The spans of one event in one thread, which are consecutive and sorted by their starts.
 * @property {boolean} base
 * @property {number} event
 * @property {number} tid
 * @property {number} command The thread's last name.
 * @property {number} first
 * @property {number} end The span after its last.
 */

export const STATES = ["running", "runnable", "blocked", "unknown"];
export const [RUNNING, RUNNABLE, BLOCKED, UNKNOWN] = STATES.keys();

/** These are a span's flags. A sum holds several short turns, which lie somewhere between its start and its end. */
export const [IS_SUM, IS_APART, HAS_WAKER, IS_ESTIMATE, BEGAN_EARLIER, ENDED_LATER] = [1, 2, 4, 8, 16, 32];

const nextOfSpans = numbersIn("#spans");

/** A place is a stack in one state and syscall. Its caller is the application's innermost function. */
function readPlaces() {
  const count = about.spans.places;
  const [state, syscall, caller] = [0, 0, 0].map(() => new Int32Array(count));
  for (let place = 0; place < count; place++) {
    state[place] = nextOfSpans();
    syscall[place] = nextOfSpans();
    caller[place] = nextOfSpans();
  }
  return { count, state, syscall, caller };
}

export const places = readPlaces();

/** @type {Lane[]} */
export const lanes = [];

function readSpans() {
  const count = about.spans.runs.reduce((sum, [, , length]) => sum + length, 0);
  const [place, track, waker] = [0, 0, 0].map(() => new Int32Array(count));
  const [start, end, length, turns, reach] = [0, 0, 0, 0, 0].map(() => new Float64Array(count));
  const [flags, state] = [0, 0].map(() => new Uint8Array(count));
  let span = 0;
  for (const [ofRun, tid, inRun] of about.spans.runs) {
    const { base, event, command } = about.tracks[ofRun];
    let lane = lanes.at(-1);
    if (lane?.tid !== tid || lane.event !== event || lane.base !== base) {
      lanes.push((lane = { base, event, tid, command, first: span, end: span }));
    }
    [lane.command, lane.end] = [command, span + inRun];
    for (let lastStart = 0, lastEnd = 0; span < lane.end; span++) {
      track[span] = ofRun;
      place[span] = nextOfSpans();
      state[span] = places.state[place[span]];
      const has = (flags[span] = nextOfSpans());
      const lasts = nextOfSpans();
      length[span] = has & IS_SUM ? nextOfSpans() : lasts;
      turns[span] = has & IS_SUM ? nextOfSpans() : 1;
      start[span] = lastStart = has & IS_APART ? lastStart + nextOfSpans() : lastEnd;
      end[span] = lastEnd = lastStart + lasts;
      waker[span] = has & HAS_WAKER ? nextOfSpans() : -1;
      // Sums overlap, so the ends are not sorted. The latest end so far is.
      reach[span] = span > lane.first ? Math.max(reach[span - 1], lastEnd) : lastEnd;
    }
  }
  return { count, place, track, state, flags, start, end, length, turns, waker, reach };
}

export const spans = readSpans();

/** @type {(event: number) => Lane[]} Those of the recording, and not of its base. */
export const lanesOf = (event) => lanes.filter((lane) => lane.event === event && !lane.base);

/** @type {(span: number) => Lane} */
export const laneWith = (span) => lanes.find(({ end }) => span < end) ?? lanes[0];

/** @type {(lane: Lane) => string} */
export const laneName = ({ command, tid }) => `${functions[command].name} (${tid})`;

/** @type {(span: number) => Times} */
export const spanTimes = (span) => [spans.start[span], spans.end[span]];

/** @type {(span: number) => boolean} Whether it is one turn in the run queue or blocked. */
export const isSingleWait = (span) =>
  (spans.state[span] === RUNNABLE || spans.state[span] === BLOCKED) && !(spans.flags[span] & IS_SUM);

/**
 * @param {Lane} lane
 * @param {Times} times
 * @returns {[number, number]} The first span that may touch these times, and the one after the last.
 */
export function spansNear(lane, [from, to]) {
  /** @type {(sorted: Float64Array, least: number) => number} */
  const firstFrom = (sorted, least) => {
    let [low, high] = [lane.first, lane.end];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < least) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return [firstFrom(spans.reach, from), firstFrom(spans.start, to + 1)];
}

/**
 * A sum is taken to be spread evenly. The result is whole, so that parts can be added and taken away without error.
 * @param {number} span
 * @param {number} time
 * @returns {number} How much of the span lies before that time.
 */
function partBefore(span, time) {
  const start = spans.start[span];
  if (time <= start) return 0;
  const end = spans.end[span];
  return time >= end ? spans.length[span] : Math.round((spans.length[span] / (end - start)) * (time - start));
}

/** @type {(span: number, from: number, to: number) => number} */
export const partWithin = (span, from, to) => partBefore(span, to) - partBefore(span, from);
