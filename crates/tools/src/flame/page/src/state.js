// All that the reader can choose. The controls, the numbers and the address only ever show this.

import { WHOLE_RANGE } from "./range.js";

export const DIRECTIONS = /** @type {const} */ (["top-down", "bottom-up", "callers", "callees"]);

/**
 * @typedef {object} State
 * @property {number} event
 * @property {number | null} command
 * @property {number | null} tid
 * @property {number} from In seconds.
 * @property {number | null} to
 * @property {number | null} only The one state of threads whose time counts.
 * @property {number | null} wait The span that is selected in the lanes.
 * @property {(typeof DIRECTIONS)[number]} direction The last two are of `picked`.
 * @property {boolean} withInterpreter
 * @property {number[]} zoom The functions that lead to the frame that fills the width.
 * @property {number | null} passed If the crowd under that frame is open, how many wider frames are left out.
 * @property {string} text What is searched for.
 * @property {number | null} picked The function that was chosen.
 * @property {boolean} byShares
 * @property {boolean} baseWidths
 * @property {boolean} withTable
 * @property {boolean} withLanes
 * @property {number} order The column that the table is sorted by.
 * @property {boolean} withSource Whether a function's source is shown, and not its calls.
 */

/** @type {Pick<State, "zoom" | "passed">} */
export const UNZOOMED = { zoom: [], passed: null };

/** Reset brings this back, and leaves how the samples are shown. */
export const EVERYTHING = { command: null, tid: null, ...WHOLE_RANGE, ...UNZOOMED, text: "", picked: null, only: null, wait: null };

/** @type {State} */
export const START = {
  ...EVERYTHING,
  event: 0,
  direction: "top-down",
  withInterpreter: false,
  byShares: true,
  baseWidths: false,
  withTable: true,
  withLanes: true,
  order: 0,
  withSource: false,
};

/** @type {(state: State) => boolean} Whether the graph starts at the chosen function. */
export const isOfPicked = ({ direction }) => direction === "callers" || direction === "callees";

/** @type {(state: State) => State} A graph of one function needs that function. */
export const consistent = (state) =>
  isOfPicked(state) && state.picked === null ? { ...state, ...UNZOOMED, direction: "top-down" } : state;
