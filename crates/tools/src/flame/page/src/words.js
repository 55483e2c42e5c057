// Numbers as text.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(count: number) => string} */
export const whole = (count) => WHOLE.format(count);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(part: number, all: number) => number} */
export const share = (part, all) => (all > 0 ? part / all : 0);

/** @type {(fraction: number) => string} */
export const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;

/** @type {(change: number, size: string) => string} */
export const signed = (change, size) => (/[1-9]/.test(size) ? `${change < 0 ? "−" : "+"}${size}` : size);

/**
 * @param {number} ns
 * @returns {string}
 */
export function duration(ns) {
  const [unit, name] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${(ns / unit).toFixed(ns >= 100 * unit || ns === 0 ? 0 : ns >= 10 * unit ? 1 : 2)} ${name}`;
}

/** @type {(period: number, event: import("./profile.js").Sampled) => string} */
export const amount = (period, event) => (event.isTime ? duration(period) : SHORT.format(period));
