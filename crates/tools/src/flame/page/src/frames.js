// The tree that is drawn, in either direction. A frame is made only when the one above it is wide enough to see.

import { ALL, nodes, stacks } from "./profile.js";
import { nothing } from "./weights.js";

/**
 * @typedef {import("./weights.js").Weight} Weight
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {TopDown | BottomUp} Frame
 */

/** @type {(weight: Weight) => boolean} */
const isThere = (weight) => weight.samples > 0 || weight.base > 0;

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
}

/** A function above its callers, which are by weight. */
export class BottomUp {
  /** @type {Frame[] | null} */
  #below = null;
  total = nothing();
  /** @type {number[]} Pairs of a stack, and its node that comes next. */
  members = [];

  /**
   * @param {Weights} weights
   * @param {Frame | null} above
   * @param {number} code
   */
  constructor(weights, above = null, code = ALL) {
    this.weights = weights;
    this.above = above;
    this.code = code;
    if (above) return;
    const { samples, base } = weights;
    this.total = weights.all;
    for (let stack = 0; stack < stacks.count; stack++) {
      if (samples[stack + 1] > samples[stack] || base[stack + 1] > base[stack]) {
        this.members.push(stack, stacks.node[stack]);
      }
    }
  }

  /** @returns {Weight | null} */
  own() {
    return null;
  }

  /** @returns {Frame[]} */
  below() {
    if (this.#below) return this.#below;
    const { members, weights } = this;
    /** @type {Map<number, BottomUp>} */
    const callers = new Map();
    for (let index = 0; index < members.length; index += 2) {
      const stack = members[index];
      const node = members[index + 1];
      if (node === 0) continue;
      const code = nodes.code[node];
      let frame = callers.get(code);
      if (!frame) callers.set(code, (frame = new BottomUp(weights, this, code)));
      frame.members.push(stack, nodes.caller[node]);
      weights.add(frame.total, stack, stack + 1);
    }
    this.members = [];
    return (this.#below = [...callers.values()].sort((a, b) => b.total.period - a.total.period));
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
