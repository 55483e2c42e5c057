// Finding spans: the longest waits, the one at a moment, and what a waker did meanwhile.

import { about, functions } from "./profile.js";
import { BEGAN_EARLIER, ENDED_LATER, IS_ESTIMATE, IS_SUM, STATES } from "./spans.js";
import { isSingleWait, laneWith, lanesOf, partWithin, places, spanTimes, spans, spansNear } from "./spans.js";
import { duration, whole } from "./words.js";

/**
 * @typedef {import("./spans.js").Lane} Lane
 * @typedef {import("./spans.js").Times} Times
 * @typedef {{ span: number, time: number }} Part
 */

/** One place would often fill the list, as a sleep between polls does. */
const [LONGEST_WAITS, LONGEST_OF_A_PLACE] = [30, 3];
/** A wait is taken for idleness if it lasts this part of the recording. */
const IDLE = 0.9;

/** @type {(span: number) => number} Spans with the same state, syscall and caller are alike, as in `report --waits`. */
const likenessOf = (span) => {
  const place = spans.place[span];
  return (places.caller[place] * about.spans.syscalls.length + places.syscall[place]) * STATES.length + places.state[place];
};

/** @type {(span: number) => string} Such as `blocked in futex`. */
export const doingOf = (span) => {
  const syscall = about.spans.syscalls[places.syscall[spans.place[span]]];
  return STATES[spans.state[span]] + (syscall && ` in ${syscall}`);
};

/** @type {(span: number) => string} A `~` marks a function that was sampled in another turn. */
export const callerOf = (span) =>
  (spans.flags[span] & IS_ESTIMATE ? "~" : "") + functions[places.caller[spans.place[span]]].name;

/** @type {(span: number) => string} Such as `blocked in futex for 70.0 ms`. */
export function storyOf(span) {
  const [flags, turns] = [spans.flags[span], spans.turns[span]];
  const length = `${flags & (BEGAN_EARLIER | ENDED_LATER) ? "at least " : ""}${duration(spans.length[span])}`;
  const sum = flags & IS_SUM ? ` in ${turns > 1 ? `${whole(turns)} short` : "several"} turns` : "";
  return `${doingOf(span)} for ${length}${sum}`;
}

/**
 * @param {number} event
 * @param {Times} times
 * @param {(span: number) => boolean} isChosen
 * @returns {Part[]} The waits with the most time in the range. Those of idle threads come last.
 */
export function longestWaits(event, times, isChosen) {
  /** @type {Map<number, (Part & { rank: number })[]>} */
  const alike = new Map();
  for (const lane of lanesOf(event)) {
    for (let [span, end] = spansNear(lane, times); span < end; span++) {
      const time = isSingleWait(span) && isChosen(span) ? partWithin(span, times[0], times[1]) : 0;
      if (time === 0) continue;
      // Among those that fill the range, the one that fits it best comes first.
      const rank = spans.length[span] > IDLE * about.slicing.length ? -1 / time : time + time / spans.length[span];
      const kept = alike.get(likenessOf(span)) ?? [];
      if (kept.length === LONGEST_OF_A_PLACE && rank <= kept[LONGEST_OF_A_PLACE - 1].rank) continue;
      alike.set(likenessOf(span), [...kept, { span, time, rank }].sort((a, b) => b.rank - a.rank).slice(0, LONGEST_OF_A_PLACE));
    }
  }
  return [...alike.values()].flat().sort((a, b) => b.rank - a.rank).slice(0, LONGEST_WAITS);
}

/**
 * @param {Lane} lane
 * @param {Times} times
 * @returns {number | null} The span that has the most of these times.
 */
export function spanAt(lane, times) {
  let [best, most] = [/** @type {number | null} */ (null), 0];
  for (let [span, end] = spansNear(lane, times); span < end; span++) {
    if (spans.start[span] >= times[1] || spans.end[span] <= times[0]) continue;
    // A thin sum can have less than a nanosecond there.
    const time = partWithin(span, times[0], times[1]) + (spans.flags[span] & IS_SUM ? 0.25 : 0.5);
    if (time > most) [best, most] = [span, time];
  }
  return best;
}

/** @type {(span: number) => Lane | undefined} The lane of the thread that ended a wait, if that was recorded. */
export const wakerLaneOf = (span) => {
  const tid = about.spans.wakers[spans.waker[span]]?.tid;
  return tid ? lanesOf(laneWith(span).event).find((lane) => lane.tid === tid) : undefined;
};

/**
 * @param {Lane} lane
 * @param {number} wait
 * @returns {Part[]} What the lane's thread did during the wait, the most first. Each has the longest of its spans.
 */
export function meanwhile(lane, wait) {
  /** @type {Map<number, Part & { longest: number }>} */
  const alike = new Map();
  const times = spanTimes(wait);
  for (let [span, end] = spansNear(lane, times); span < end; span++) {
    const time = partWithin(span, times[0], times[1]);
    const part = alike.get(likenessOf(span)) ?? { span, time: 0, longest: 0 };
    if (time > part.longest) [part.span, part.longest] = [span, time];
    part.time += time;
    alike.set(likenessOf(span), part);
  }
  return [...alike.values()].filter(({ time }) => time >= spans.length[wait] / 100).sort((a, b) => b.time - a.time);
}
