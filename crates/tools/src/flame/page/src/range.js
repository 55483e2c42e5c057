// A range of time: its slices, and typing its ends.

import { find } from "./dom.js";
import { about, hasSpans, sliceCount } from "./profile.js";

/**
 * @typedef {{ from: number, to: number | null }} Range In seconds from the first sample. Without `to`, it has no end.
 * @typedef {[number, number]} Slices The first, and the one after the last.
 */

/** @type {Range} */
export const WHOLE_RANGE = { from: 0, to: null };
const SECONDS = about.slicing.length / 1e9;
/** This many tell any two slices apart. */
const DECIMALS = Math.max(0, Math.ceil(-Math.log10(about.slicing.width / 1e9)));
/** Spans are cut at any time, so the end of the recording must be given more finely. */
const LAST_SECOND = Number(SECONDS.toFixed(about.spans.places > 0 ? 6 : DECIMALS));

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** @type {(range: Range) => Slices} */
export const slicesOf = ({ from, to }) => {
  /** @type {(seconds: number) => number} */
  const nearest = (seconds) => Math.round((1e9 * seconds + about.slicing.lead) / about.slicing.width);
  const first = from > 0 ? clamp(nearest(from), 0, sliceCount - 1) : 0;
  return [first, clamp(to === null ? sliceCount : nearest(to), first + 1, sliceCount)];
};

/** @type {(slices: Slices) => Range} */
export const rangeOf = ([first, end]) => {
  /** @type {(slice: number) => number} */
  const startOf = (slice) => Number(((slice * about.slicing.width - about.slicing.lead) / 1e9).toFixed(DECIMALS));
  return { from: Math.max(0, startOf(first)), to: end < sliceCount ? startOf(end) : null };
};

/** @type {(range: Range) => import("./spans.js").Times} */
export const timesOf = ({ from, to }) => [Math.round(1e9 * from), Math.round(1e9 * (to ?? Infinity))];

/** @type {(times: import("./spans.js").Times) => Range} */
export const rangeOfTimes = ([from, to]) =>
  rangeBetween(Math.floor(from) / 1e9, Math.max(Math.floor(from) + 1, Math.ceil(to)) / 1e9, "from");

/** @type {(range: Range & { event: number }) => boolean} */
export const hasRange = (range) => {
  if (hasSpans(range.event)) return range.from > 0 || range.to !== null;
  const [first, end] = slicesOf(range);
  return end - first < sliceCount;
};

/**
 * @param {number} from Either end is NaN if it is not given.
 * @param {number} to
 * @param {"from" | "to"} firm The end that stays if they cross. The other is then left open, to be typed next.
 * @returns {Range}
 */
export function rangeBetween(from, to, firm) {
  const first = clamp(from || 0, 0, SECONDS);
  const last = to > 0 && to < LAST_SECOND ? to : null;
  if (last === null || first < last) return { from: first, to: last };
  return firm === "from" ? { from: first, to: null } : { from: 0, to: last };
}

export class RangeInputs {
  #from = find("#from", HTMLInputElement);
  #to = find("#to", HTMLInputElement);
  /** @type {HTMLInputElement | null} What is being typed there must not be overwritten. */
  #unfinished = null;

  /** @param {(range: Range) => void} choose */
  constructor(choose) {
    find("#range", HTMLElement).hidden = sliceCount < 2;
    find("#range", HTMLElement).classList.toggle("fine", about.spans.places > 0);
    for (const input of [this.#from, this.#to]) {
      input.addEventListener("input", () => (this.#unfinished = input));
      input.addEventListener("blur", () => (this.#unfinished = null));
      input.addEventListener("change", () => {
        this.#unfinished = null;
        const firm = input === this.#from ? "from" : "to";
        const range = rangeBetween(this.#from.valueAsNumber, this.#to.valueAsNumber, firm);
        this.show(range);
        choose(range);
      });
    }
  }

  /** @param {Range} range */
  show({ from, to }) {
    /** @type {(input: HTMLInputElement, seconds: number) => void} */
    const put = (input, seconds) => {
      if (input === this.#unfinished || input.valueAsNumber === seconds) return;
      input.value = String(seconds);
      if (input === document.activeElement) input.select();
    };
    put(this.#from, from);
    put(this.#to, to ?? LAST_SECOND);
  }

  /** Gives up what is being typed. */
  cancel() {
    this.#unfinished = null;
  }
}
