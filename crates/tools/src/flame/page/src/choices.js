// The lists of events and threads, and the controls of a comparison.

import { find } from "./dom.js";
import { about, cells, changeColours, functions } from "./profile.js";
import { hasRange } from "./range.js";
import { spans } from "./spans.js";
import { duration, percent, share } from "./words.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {{ command: number | null, tid: number | null }} Threads
 */

const [trackPeriods, trackSamples] = [cells.period, cells.samples].map((amounts) => {
  const sums = new Float64Array(about.tracks.length);
  for (let cell = 0; cell < cells.count; cell++) sums[cells.track[cell]] += amounts[cell];
  return sums;
});
spans.length.forEach((length, span) => (trackPeriods[spans.track[span]] += length));

/** @type {(event: number) => number[]} */
const tracksOf = (event) => about.tracks.flatMap((track, at) => (track.event === event && !track.base ? [at] : []));

/** @type {(tracks: number[], sums: Float64Array) => number} */
const sumOver = (tracks, sums) => tracks.reduce((sum, track) => sum + sums[track], 0);

/** @type {(event: number) => number} */
export const samplesOf = (event) => sumOver(tracksOf(event), trackSamples);

/** @type {(event: number) => number} */
export const periodOf = (event) => sumOver(tracksOf(event), trackPeriods);

/**
 * Lists each command, the busiest first, and under it its threads if it has several.
 * @param {number} event
 * @returns {Threads[]} What each entry stands for.
 */
function listThreads(event) {
  const tracks = tracksOf(event).sort((a, b) => trackPeriods[b] - trackPeriods[a]);
  const all = sumOver(tracks, trackPeriods);
  /** @type {Map<number, number[]>} */
  const commands = new Map(tracks.map((track) => [about.tracks[track].command, []]));
  for (const track of tracks) commands.get(about.tracks[track].command)?.push(track);
  const list = find("#thread", HTMLSelectElement);
  /** @type {Threads[]} */
  const choices = [{ command: null, tid: null }];
  list.replaceChildren(new Option("All threads"));
  /** @type {(label: string, own: number[], threads: Threads) => void} */
  const offer = (label, own, threads) => {
    list.append(new Option(`${label}: ${percent(share(sumOver(own, trackPeriods), all))}`));
    choices.push(threads);
  };
  const busiest = [...commands].sort(([, a], [, b]) => sumOver(b, trackPeriods) - sumOver(a, trackPeriods));
  for (const [command, own] of busiest) {
    const { name } = functions[command];
    if (own.length > 1) offer(`${name} (${own.length} threads)`, own, { command, tid: null });
    for (const track of own) {
      const { tid } = about.tracks[track];
      offer(`${own.length > 1 ? "\u2003" : ""}${name} (${tid})`, [track], { command, tid });
    }
  }
  return choices;
}

/**
 * @param {State} state
 * @returns {string | null} Why the chosen samples are not like those of the base, if they are not.
 */
function unlikeBase({ event, command, tid }) {
  if (about.isPart) return "ferf's flags chose a part of this recording, and all of the base";
  const isOneOfSeveral = tid !== null && tracksOf(event).filter((at) => about.tracks[at].command === command).length > 1;
  return isOneOfSeveral ? "one thread is against all of that name in the base" : null;
}

/** @type {(state: State) => boolean} The amount of a part against that of a whole would look like a saving. */
export const comparesShares = (state) => state.byShares || unlikeBase(state) !== null;

export class Choices {
  #event = find("#event", HTMLSelectElement);
  #thread = find("#thread", HTMLSelectElement);
  #measure = find("#measure", HTMLSelectElement);
  #widths = find("#widths", HTMLSelectElement);
  #listed = { event: 0, threads: listThreads(0) };

  /** @param {(changes: Partial<State>) => void} choose */
  constructor(choose) {
    this.#event.append(...about.events.map(({ name }) => new Option(name)));
    this.#event.hidden = about.events.length < 2;
    this.#event.onchange = () => choose({ event: this.#event.selectedIndex, command: null, tid: null, only: null, wait: null });
    this.#thread.onchange = () => choose(this.#listed.threads[this.#thread.selectedIndex]);
    this.#measure.onchange = () => choose({ byShares: this.#measure.value === "shares" });
    this.#widths.onchange = () => choose({ baseWidths: this.#widths.value === "base" });
    find("#comparison", HTMLElement).hidden = about.base === null;
    find("#scale", HTMLElement).style.background = `linear-gradient(to right, ${changeColours.join(", ")})`;
  }

  /** @param {State} state */
  show(state) {
    const { event, command, tid } = state;
    if (this.#listed.event !== event) this.#listed = { event, threads: listThreads(event) };
    this.#event.selectedIndex = event;
    // A command with one thread has only that thread's entry.
    this.#thread.selectedIndex = this.#listed.threads.findIndex(
      (threads) => threads.command === command && (tid === null || threads.tid === tid),
    );
    if (about.base === null) return;
    const unlike = unlikeBase(state);
    this.#measure.value = comparesShares(state) ? "shares" : "amounts";
    this.#measure.options[1].disabled = unlike !== null;
    this.#widths.value = state.baseWidths ? "base" : "now";
    const end = Math.min(about.slicing.length, 1e9 * (state.to ?? Infinity));
    const outlasts = hasRange(state) && end > about.baseLength + about.slicing.width;
    const caveat = find("#caveat", HTMLElement);
    caveat.textContent = caveat.title = [
      outlasts && `The base ends at ${duration(about.baseLength)}, before this range does.`,
      unlike && `Only shares are compared, because ${unlike}.`,
    ].filter(Boolean).join(" ");
  }
}
