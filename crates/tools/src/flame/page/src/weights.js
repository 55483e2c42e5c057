// What each stack weighs among the samples that are chosen.

import { about, cells, nodes, sliceCount, stacks } from "./profile.js";
import { amount, percent, share, signed } from "./words.js";

/**
 * @typedef {object} Choice
 * @property {number} event
 * @property {number | null} command
 * @property {number | null} tid
 * @property {[number, number]} slices The first, and the one after the last.
 *
 * @typedef {{ period: number, samples: number, base: number }} Weight `base` is the period in the base.
 */

/** @type {() => Weight} */
export const nothing = () => ({ period: 0, samples: 0, base: 0 });

/** What a track's samples count as. */
const [LEFT_OUT, OWN, BASE] = [0, 1, 2];

/**
 * Sums over the stacks before each. What a node weighs is then one subtraction, so a new choice costs nothing
 * for the nodes that are not drawn.
 */
export class Weights {
  period = new Float64Array(stacks.count + 1);
  samples = new Float64Array(stacks.count + 1);
  base = new Float64Array(stacks.count + 1);
  all = nothing();
  event = about.events[0] ?? { name: "", isTime: false };
  /** Whether changes are of shares, and not of periods. */
  byShares = true;
  #roles = new Uint8Array();

  /**
   * Other ids and times mean nothing in the base, so only the event and the command narrow that.
   * @param {Choice} choice
   */
  choose({ event, command, tid, slices: [from, to] }) {
    if (this.period.length !== stacks.count + 1) {
      [this.period, this.samples, this.base] = [0, 0, 0].map(() => new Float64Array(stacks.count + 1));
    }
    const { period, samples, base } = this;
    const roles = Uint8Array.from(about.tracks, (track) => {
      if (track.event !== event || track.command !== (command ?? track.command)) return LEFT_OUT;
      return track.base ? BASE : track.tid === (tid ?? track.tid) ? OWN : LEFT_OUT;
    });
    const { stack: stackOf, track: trackOf, slice: sliceOf, period: periodOf, samples: samplesIn } = cells;
    let [periodSum, samplesSum, baseSum] = [0, 0, 0];
    for (let cell = 0, { count } = cells; cell < count; cell++) {
      const role = roles[trackOf[cell]];
      // Multiplying is faster than a branch that cannot be predicted.
      const counts = Number(role === OWN) & Number(sliceOf[cell] >= from) & Number(sliceOf[cell] < to);
      const after = stackOf[cell] + 1;
      period[after] = periodSum += counts * periodOf[cell];
      samples[after] = samplesSum += counts * samplesIn[cell];
      base[after] = baseSum += role === BASE ? periodOf[cell] : 0;
    }
    this.#roles = roles;
    this.all = this.add(nothing(), 0, stacks.count);
    this.event = about.events[event] ?? this.event;
  }

  /**
   * @param {number[]} tops
   * @returns {Float64Array} By slice, chosen or not, the period that passes through these nodes.
   */
  timelineUnder(tops) {
    const [periods, under] = [new Float64Array(sliceCount), new Uint8Array(stacks.count)];
    for (const node of tops) under.fill(1, stacks.before[node], stacks.before[nodes.end[node]]);
    for (let cell = 0; cell < cells.count; cell++) {
      if (under[cells.stack[cell]] && this.#roles[cells.track[cell]] === OWN) {
        periods[cells.slice[cell]] += cells.period[cell];
      }
    }
    return periods;
  }

  /**
   * Adds the stacks from `first` up to `end`.
   * @param {Weight} sum
   * @param {number} first
   * @param {number} end
   * @returns {Weight}
   */
  add(sum, first, end) {
    sum.period += this.period[end] - this.period[first];
    sum.samples += this.samples[end] - this.samples[first];
    sum.base += this.base[end] - this.base[first];
    return sum;
  }

  /** @type {(sum: Weight, node: number) => Weight} */
  addTotal = (sum, node) => this.add(sum, stacks.before[node], stacks.before[nodes.end[node]]);

  /** @type {(sum: Weight, node: number) => Weight} */
  addOwn = (sum, node) => this.add(sum, stacks.before[node], stacks.before[node + 1]);

  /**
   * @param {Weight} weight
   * @returns {[number, number]} What is compared: in the base, and now.
   */
  compared({ base, period }) {
    return this.byShares ? [share(base, this.all.base), share(period, this.all.period)] : [base, period];
  }

  /** @type {(weight: Weight) => number} */
  change = (weight) => {
    const [before, now] = this.compared(weight);
    return now - before;
  };

  /** @type {(weight: Weight) => string} */
  changeText = (weight) => {
    const change = this.change(weight);
    return signed(change, this.byShares ? percent(Math.abs(change)) : amount(Math.abs(change), this.event));
  };
}
