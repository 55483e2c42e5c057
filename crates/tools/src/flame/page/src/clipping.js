// How much time each stack has, once the spans are cut to a range.

import { about, nodes, placeStacks, stacks } from "./profile.js";
import { RUNNING, STATES, lanes, partWithin, places, spans, spansNear } from "./spans.js";

/**
 * @typedef {import("./spans.js").Times} Times
 *
 * @typedef {object} SpanChoice
 * @property {Uint8Array} roles By track, 0 if it is left out. Another choice of tracks must be another array.
 * @property {number | null} only The one state that counts.
 * @property {Times} times
 */

/** It is for the tree that is current when it is made. */
export class ClippedSpans {
  /** The time in each state, even if only one counts. */
  byState = new Float64Array(STATES.length);
  /** For each stack in turn: its time, how many of its spans reach into the range, and its time in the base. */
  own = new Float64Array(3 * stacks.count);
  /** @type {SpanChoice} What those two hold. */
  #held = { roles: new Uint8Array(), only: null, times: [0, 0] };
  /** A wait's stack ends in its state, so no stack has two. */
  #states = new Uint8Array(stacks.count);
  /** For each stack in turn, the time of those before it in each state but running. It is summed when it is wanted. */
  #sums = new Float64Array(3 * stacks.count + 3);
  #isSummed = false;

  constructor() {
    placeStacks.forEach((stack, place) => (this.#states[stack] = places.state[place]));
  }

  /**
   * A drag only looks at the spans that an edge of the range has passed.
   * @param {SpanChoice} choice
   */
  choose(choice) {
    const [held, { roles, only, times }] = [this.#held, choice];
    const [[from, to], [oldFrom, oldTo]] = [times, held.times];
    [this.#held, this.#isSummed] = [choice, false];
    if (roles === held.roles && only === held.only && from < oldTo && oldFrom < to) {
      if (to !== oldTo) this.#move(held.times, [oldFrom, to], [Math.min(to, oldTo), Math.max(to, oldTo)]);
      if (from !== oldFrom) this.#move([oldFrom, to], times, [Math.min(from, oldFrom), Math.max(from, oldFrom)]);
    } else {
      this.own.fill(0);
      this.byState.fill(0);
      this.#move([0, 0], times, times);
    }
  }

  /**
   * @param {Times} old
   * @param {Times} now
   * @param {Times} changed Where those two differ.
   */
  #move([oldFrom, oldTo], [from, to], changed) {
    const [{ own, byState }, { roles, only }, { track, place, state }] = [this, this.#held, spans];
    for (const lane of lanes) {
      for (let [span, end] = spansNear(lane, changed); span < end; span++) {
        if (!roles[track[span]]) continue;
        const before = partWithin(span, oldFrom, oldTo);
        const after = partWithin(span, from, to);
        if (!lane.base) byState[state[span]] += after - before;
        if (only !== null && state[span] !== only) continue;
        const at = 3 * placeStacks[place[span]];
        own[lane.base ? at + 2 : at] += after - before;
        if (!lane.base) own[at + 1] += Math.sign(after) - Math.sign(before);
      }
    }
  }

  /** @type {(span: number) => boolean} Whether it is of this recording, and of the chosen threads and state. */
  has = (span) => {
    const track = spans.track[span];
    const { roles, only } = this.#held;
    return roles[track] > 0 && !about.tracks[track].base && (only === null || spans.state[span] === only);
  };

  /** @returns {Float64Array} The chosen time of each place. */
  byPlace() {
    const [sums, [from, to]] = [new Float64Array(places.count), this.#held.times];
    for (let span = 0; span < spans.count; span++) {
      if (this.has(span)) sums[spans.place[span]] += partWithin(span, from, to);
    }
    return sums;
  }

  #sum() {
    const [own, states, sums] = [this.own, this.#states, this.#sums];
    for (let stack = 0, at = 0; stack < states.length; stack++, at += 3) {
      sums[at + 3] = sums[at];
      sums[at + 4] = sums[at + 1];
      sums[at + 5] = sums[at + 2];
      if (states[stack] !== RUNNING) sums[at + 2 + states[stack]] += own[at];
    }
    this.#isSummed = true;
  }

  /**
   * @param {number[]} tops
   * @param {number} total The time that passes through these nodes.
   * @returns {number[]} Its parts by state.
   */
  statesUnder(tops, total) {
    if (!this.#isSummed) this.#sum();
    const parts = [total, 0, 0, 0];
    for (const node of tops) {
      const first = 3 * stacks.before[node];
      const end = 3 * stacks.before[nodes.end[node]];
      for (let at = 0; at < 3; at++) parts[at + 1] += this.#sums[end + at] - this.#sums[first + at];
    }
    parts[RUNNING] -= parts[1] + parts[2] + parts[3];
    return parts;
  }
}
