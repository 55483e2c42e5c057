// The trees that are drawn. A frame is made only when the one above it is wide enough to see.

import { nodes } from "./profile.js";
import { isThere, nothing } from "./weights.js";

/**
 * @typedef {import("./weights.js").Weight} Weight
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {import("./search.js").Found} Found
 * @typedef {TopDown | Merged | import("./inverted.js").Inverted} Frame
 */

/**
 * @param {number} top
 * @param {Found} found
 * @param {Weights} weights
 * @returns {boolean} Whether a match with chosen samples is at a node or among all that it calls.
 */
function hasMatchUnder(top, found, weights) {
  const end = nodes.end[top];
  for (let node = found.next[top]; node < end; node = found.next[nodes.end[node]]) {
    if (isThere(weights.addTotal(nothing(), node))) return true;
  }
  return false;
}

/** A function above those that it calls, which are by name, so that they keep their places. */
export class TopDown {
  /** @type {Frame[] | null} */
  #below = null;

  /**
   * @param {Weights} weights
   * @param {Frame | null} above
   * @param {number} node
   */
  constructor(weights, above = null, node = 0) {
    this.weights = weights;
    this.above = above;
    this.node = node;
    this.code = nodes.code[node];
    this.total = weights.addTotal(nothing(), node);
  }

  get isByWeight() {
    return false;
  }

  /** @returns {number[] | null} */
  byState() {
    return this.weights.clipped?.statesUnder([this.node], this.total.period) ?? null;
  }

  /** @returns {Weight | null} */
  own() {
    return this.weights.addOwn(nothing(), this.node);
  }

  /** @returns {Frame[]} */
  below() {
    if (this.#below) return this.#below;
    const frames = [];
    for (let node = this.node + 1; node < nodes.end[this.node]; node = nodes.end[node]) {
      const frame = new TopDown(this.weights, this, node);
      if (isThere(frame.total)) frames.push(frame);
    }
    return (this.#below = frames);
  }

  /** @param {Found} found */
  leadsTo(found) {
    return hasMatchUnder(this.node, found, this.weights);
  }
}

/** Several nodes of one function as one frame, above all that they call. */
export class Merged {
  /** @type {Frame[] | null} */
  #below = null;
  total = nothing();

  /**
   * @param {Weights} weights
   * @param {Frame | null} above
   * @param {number} code
   * @param {number[]} members None of these nodes calls another.
   */
  constructor(weights, above, code, members) {
    this.weights = weights;
    this.above = above;
    this.code = code;
    this.members = members;
    for (const node of members) weights.addTotal(this.total, node);
  }

  get isByWeight() {
    return true;
  }

  /** @returns {number[] | null} */
  byState() {
    return this.weights.clipped?.statesUnder(this.members, this.total.period) ?? null;
  }

  /** @returns {Weight | null} */
  own() {
    return this.members.reduce(this.weights.addOwn, nothing());
  }

  /** @returns {Frame[]} */
  below() {
    if (this.#below) return this.#below;
    /** @type {Map<number, number[]>} */
    const callees = new Map();
    for (const member of this.members) {
      for (let node = member + 1; node < nodes.end[member]; node = nodes.end[node]) {
        if (!callees.get(nodes.code[node])?.push(node)) callees.set(nodes.code[node], [node]);
      }
    }
    const frames = Array.from(callees, ([code, members]) => new Merged(this.weights, this, code, members));
    return (this.#below = frames.filter(({ total }) => isThere(total)));
  }

  /** @param {Found} found */
  leadsTo(found) {
    return this.members.some((node) => hasMatchUnder(node, found, this.weights));
  }
}

/**
 * @param {Frame} frame
 * @returns {number[]} The functions that lead to it, which name it whichever samples are chosen.
 */
export function pathTo(frame) {
  const path = [];
  for (let at = frame; at.above; at = at.above) path.push(at.code);
  return path.reverse();
}

/**
 * @param {Frame} root
 * @param {number[]} path
 * @param {(frame: Frame) => number} size
 * @returns {Frame} The last on the path that has any size.
 */
export function follow(root, path, size) {
  let frame = root;
  for (const code of path) {
    const next = frame.below().find((below) => below.code === code && size(below) > 0);
    if (!next) break;
    frame = next;
  }
  return frame;
}
