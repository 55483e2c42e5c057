// The lists of events and threads, and the controls of a comparison.

import { find } from "./dom.js";
import { about, cells, changeColours, functions } from "./profile.js";
import { percent, share } from "./words.js";

/** @typedef {{ command: number | null, tid: number | null }} Threads */

const [trackPeriods, trackSamples] = [cells.period, cells.samples].map((amounts) => {
  const sums = new Float64Array(about.tracks.length);
  for (let cell = 0; cell < cells.count; cell++) sums[cells.track[cell]] += amounts[cell];
  return sums;
});

/** @type {(event: number) => number[]} */
const tracksOf = (event) => about.tracks.flatMap((track, at) => (track.event === event && !track.base ? [at] : []));

/** @type {(tracks: number[], sums: Float64Array) => number} */
const sumOver = (tracks, sums) => tracks.reduce((sum, track) => sum + sums[track], 0);

/** @type {(event: number) => number} */
export const samplesOf = (event) => sumOver(tracksOf(event), trackSamples);

/** @param {(event: number) => void} choose */
export function offerEvents(choose) {
  const list = find("#event", HTMLSelectElement);
  list.append(...about.events.map(({ name }) => new Option(name)));
  list.hidden = about.events.length < 2;
  list.onchange = () => choose(list.selectedIndex);
}

/**
 * Lists each command, the busiest first, and under it its threads if it has several.
 * @param {number} event
 * @param {(threads: Threads) => void} choose
 */
export function offerThreads(event, choose) {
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
  list.onchange = () => choose(choices[list.selectedIndex]);
}

/** @param {(comparison: { byShares: boolean, baseWidths: boolean }) => void} choose */
export function offerComparison(choose) {
  const [measure, widths] = ["#measure", "#widths"].map((selector) => find(selector, HTMLSelectElement));
  find("#comparison", HTMLElement).hidden = about.base === null;
  find("#scale", HTMLElement).style.background = `linear-gradient(to right, ${changeColours.join(", ")})`;
  // A browser may restore what was chosen before the page was loaded again.
  measure.selectedIndex = widths.selectedIndex = 0;
  measure.onchange = widths.onchange = () =>
    choose({ byShares: measure.value === "shares", baseWidths: widths.value === "base" });
}
