// What each stack weighs among the samples that are chosen.

import { ClippedSpans } from "./clipping.js";
import { about, cells, hasSpans, nodes, sliceCount, stacks } from "./profile.js";
import { amount, percent, share, signed } from "./words.js";

/**
 * @typedef {object} Choice
 * @property {number} event
 * @property {number | null} command
 * @property {number | null} tid
 * @property {[number, number]} slices The first, and the one after the last.
 * @property {import("./spans.js").Times} times Spans are cut to these instead.
 * @property {number | null} only The one state that counts.
 *
 * @typedef {{ period: number, samples: number, base: number }} Weight `base` is the period in the base.
 */

/** @type {() => Weight} */
export const nothing = () => ({ period: 0, samples: 0, base: 0 });

/** @type {(weight: Weight) => boolean} */
export const isThere = (weight) => weight.samples > 0 || weight.base > 0;

/** Returns the cells in the order of their slices, and where each slice starts. */
function cellsBySlice() {
  const { count, slice } = cells;
  const starts = new Int32Array(sliceCount + 2);
  for (let cell = 0; cell < count; cell++) starts[slice[cell] + 1]++;
  for (let at = 1; at < starts.length; at++) starts[at] += starts[at - 1];
  const [free, stack, track] = [starts.slice(), new Int32Array(count), new Int32Array(count)];
  const [samples, period] = [new Float64Array(count), new Float64Array(count)];
  for (let cell = 0; cell < count; cell++) {
    const place = free[slice[cell]]++;
    stack[place] = cells.stack[cell];
    track[place] = cells.track[cell];
    samples[place] = cells.samples[cell];
    period[place] = cells.period[cell];
  }
  return { starts, stack, track, samples, period };
}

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
  event = about.events[0] ?? { name: "", isTime: false, hasSpans: false };
  /** Whether changes are of shares, and not of periods. */
  byShares = true;
  /** @type {ClippedSpans | null} It is there while the event is one of spans. */
  clipped = null;
  #roles = new Uint8Array();
  /** The cells, tracks and slices that `#own` holds. A drag only adds or takes away the slices at an edge. */
  #held = { cells, tracks: "", from: 0, to: 0 };
  #bySlice = cellsBySlice();
  /** For each stack in turn: its period, its samples, and its period in the base. */
  #own = new Float64Array(3 * stacks.count);

  /**
   * Threads have other ids in the base, so the command stands for them there. A range is the same seconds of both.
   * @param {Choice} choice
   */
  choose({ event, command, tid, slices: [from, to], times, only }) {
    // What the base has after this recording's end is in one more slice.
    if (from === 0 && to === sliceCount) to++;
    const [held, tracks] = [this.#held, [event, command, tid].join()];
    if (held.cells !== cells) {
      [this.period, this.samples, this.base] = [0, 0, 0].map(() => new Float64Array(stacks.count + 1));
      [this.#own, this.#bySlice] = [new Float64Array(3 * stacks.count), cellsBySlice()];
    }
    if (held.tracks !== tracks) {
      this.#roles = Uint8Array.from(about.tracks, (track) => {
        if (track.event !== event || track.command !== (command ?? track.command)) return LEFT_OUT;
        return track.base ? BASE : track.tid === (tid ?? track.tid) ? OWN : LEFT_OUT;
      });
    }
    const { starts } = this.#bySlice;
    const moved = Math.abs(starts[from] - starts[held.from]) + Math.abs(starts[to] - starts[held.to]);
    if (held.cells !== cells || !hasSpans(event)) this.clipped = null;
    if (hasSpans(event)) {
      (this.clipped ??= new ClippedSpans()).choose({ roles: this.#roles, only, times });
    } else if (held.cells === cells && held.tracks === tracks && moved < starts[to] - starts[from]) {
      this.#count(held.to, to);
      this.#count(from, held.from);
    } else {
      this.#own.fill(0);
      this.#count(from, to);
    }
    this.#held = { cells, tracks, from, to };
    const [{ period, samples, base }, own] = [this, this.clipped?.own ?? this.#own];
    for (let stack = 0, { count } = stacks; stack < count; stack++) {
      period[stack + 1] = period[stack] + own[3 * stack];
      samples[stack + 1] = samples[stack] + own[3 * stack + 1];
      base[stack + 1] = base[stack] + own[3 * stack + 2];
    }
    this.all = this.add(nothing(), 0, stacks.count);
    this.event = about.events[event] ?? this.event;
  }

  /**
   * Adds the slices between two, or takes them away if those are in reverse order.
   * @param {number} from
   * @param {number} to
   */
  #count(from, to) {
    const [{ starts, stack, track, samples, period }, own, roles] = [this.#bySlice, this.#own, this.#roles];
    const [sign, end] = [Math.sign(to - from), starts[Math.max(from, to)]];
    for (let cell = starts[Math.min(from, to)]; cell < end; cell++) {
      const role = roles[track[cell]];
      if (role === OWN) {
        own[3 * stack[cell]] += sign * period[cell];
        own[3 * stack[cell] + 1] += sign * samples[cell];
      } else if (role === BASE) {
        own[3 * stack[cell] + 2] += sign * period[cell];
      }
    }
  }

  /**
   * @param {number} track
   * @param {number} slice
   * @returns {boolean} Whether such samples are of this recording, and chosen.
   */
  includes(track, slice) {
    return this.#roles[track] === OWN && slice >= this.#held.from && slice < this.#held.to;
  }

  /** @type {(track: number) => boolean} Whether it is of this recording, and chosen. */
  hasTrack = (track) => this.#roles[track] === OWN;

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
