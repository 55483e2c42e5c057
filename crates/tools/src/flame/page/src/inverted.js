// Trees that grow towards the callers. Their shape holds for any choice of samples, so a drag only weighs them anew.

import { ALL, about, nodes, stacks } from "./profile.js";
import { isThere, nothing } from "./weights.js";

/**
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {import("./frames.js").Frame} Frame
 *
 * @typedef {object} Group The members that have the same functions so far.
 * @property {number} code The last of those functions.
 * @property {number} from The first member.
 * @property {number} to The member after the last.
 * @property {Group[] | null} callers They are found when they are first wanted.
 */

/** Each member is a node that samples start from. Those of a group are consecutive, so its weight is one subtraction. */
export class Inversion {
  /** @param {number | null} code The function whose callers are wanted. Without it, those of all samples are. */
  constructor(code) {
    const origins = code === null ? stacks.node : Int32Array.from(outermostNodesOf(code));
    this.origin = origins.slice();
    this.firstStack = origins.map((node) => stacks.before[node]);
    this.endStack = origins.map((node) => stacks.before[code === null ? node + 1 : nodes.end[node]]);
    /** The node that comes next for each member. */
    this.next = origins.map((node) => (code === null ? node : nodes.caller[node]));
    /** These are sums over the members before each. */
    this.period = new Float64Array(origins.length + 1);
    this.samples = this.period.slice();
    this.base = this.period.slice();
    /** @type {Group} */
    this.root = { code: code ?? ALL, from: 0, to: origins.length, callers: null };
  }

  /**
   * @param {Weights} weights
   * @returns {Frame} The root. Frames from an earlier call must no longer be used.
   */
  weighed(weights) {
    this.#sum(weights, this.root);
    return new Inverted(weights, null, this, this.root);
  }

  /**
   * @param {Group} group
   * @param {import("./weights.js").Weight} total It is set to the group's weight, and returned.
   */
  weigh({ from, to }, total) {
    total.period = this.period[to] - this.period[from];
    total.samples = this.samples[to] - this.samples[from];
    total.base = this.base[to] - this.base[from];
    return total;
  }

  /**
   * @param {Weights} weights
   * @param {Group} group
   */
  #sum(weights, { from, to }) {
    const { firstStack, endStack, period, samples, base } = this;
    const { period: periods, samples: counts, base: bases } = weights;
    const hasBase = about.base !== null;
    for (let member = from; member < to; member++) {
      const first = firstStack[member];
      const end = endStack[member];
      period[member + 1] = period[member] + (periods[end] - periods[first]);
      samples[member + 1] = samples[member] + (counts[end] - counts[first]);
      if (hasBase) base[member + 1] = base[member] + (bases[end] - bases[first]);
    }
  }

  /**
   * Sorts a group's members by their next function.
   * @param {Weights} weights
   * @param {Group} group
   * @returns {Group[]}
   */
  split(weights, group) {
    const { from, to } = group;
    /** @type {Map<number, Group>} */
    const callers = new Map();
    const groups = Array.from(this.next.subarray(from, to), (node) => {
      const code = nodes.code[node];
      let caller = callers.get(code);
      if (!caller) callers.set(code, (caller = { code, from: 0, to: 0, callers: null }));
      caller.to++;
      return caller;
    });
    // The members get the order of their groups, so that weighing those reads the sums from start to end.
    const sorted = [...callers.values()].sort((a, b) => a.code - b.code);
    let start = from;
    for (const caller of sorted) {
      const count = caller.to;
      caller.from = caller.to = start;
      start += count;
    }
    if (callers.size === 1) {
      groups[0].to = to;
    } else {
      const places = groups.map((caller) => caller.to++);
      for (const column of [this.origin, this.firstStack, this.endStack, this.next]) {
        column.slice(from, to).forEach((value, at) => (column[places[at]] = value));
      }
      this.#sum(weights, group);
    }
    for (let member = from; member < to; member++) this.next[member] = nodes.caller[this.next[member]];
    return sorted.filter(({ code }) => code !== ALL);
  }
}

/**
 * @param {number} code
 * @returns {number[]} The function's nodes that it does not call itself, which have each of its samples once.
 */
export function outermostNodesOf(code) {
  const found = [];
  for (let node = nodes.code.indexOf(code); node >= 0; node = nodes.code.indexOf(code, nodes.end[node])) {
    found.push(node);
  }
  return found;
}

/** A function above its callers. */
export class Inverted {
  /** @type {Frame[] | null} */
  #below = null;
  /** @type {Map<Group, Inverted>} The frames that have been made for its callers. */
  #made = new Map();

  /**
   * @param {Weights} weights
   * @param {Frame | null} above
   * @param {Inversion} inversion
   * @param {Group} group
   */
  constructor(weights, above, inversion, group) {
    this.weights = weights;
    this.above = above;
    this.inversion = inversion;
    this.group = group;
    this.code = group.code;
    this.total = inversion.weigh(group, nothing());
  }

  get isByWeight() {
    return true;
  }

  /** @returns {number[] | null} This tree starts with the states, so its frames need not say. */
  byState() {
    return null;
  }

  /** @returns {import("./weights.js").Weight | null} */
  own() {
    return null;
  }

  get #callers() {
    return (this.group.callers ??= this.inversion.split(this.weights, this.group));
  }

  /** @type {(caller: Group) => Inverted} */
  #frameOf(caller) {
    let frame = this.#made.get(caller);
    if (!frame) this.#made.set(caller, (frame = new Inverted(this.weights, this, this.inversion, caller)));
    return frame;
  }

  /** @returns {Frame[]} */
  below() {
    const total = nothing();
    const hasSamples = (/** @type {Group} */ caller) => isThere(this.inversion.weigh(caller, total));
    return (this.#below ??= this.#callers.filter(hasSamples).map((caller) => this.#frameOf(caller)));
  }

  /**
   * Most callers are too narrow to draw, and making a frame for each of those would slow a drag.
   * @param {number} least The size from which a frame is wide.
   * @param {import("./layout.js").Size} size
   * @returns {import("./layout.js").Parts}
   */
  parts(least, size) {
    const weighed = { total: nothing() };
    /** @type {import("./layout.js").Parts} */
    const parts = { wide: [], count: 0, sum: 0 };
    for (const caller of this.#callers) {
      this.inversion.weigh(caller, weighed.total);
      const its = size(weighed);
      if (its >= least) {
        parts.wide.push(this.#frameOf(caller));
      } else if (its > 0) {
        parts.count++;
        parts.sum += its;
      }
    }
    return parts;
  }

  /**
   * @param {import("./search.js").Found} found
   * @returns {boolean} Whether one of its samples passes through a match.
   */
  leadsTo(found) {
    const { origin, samples, base } = this.inversion;
    for (let member = this.group.from; member < this.group.to; member++) {
      if (found.under[origin[member]] && (samples[member + 1] > samples[member] || base[member + 1] > base[member])) {
        return true;
      }
    }
    return false;
  }
}
