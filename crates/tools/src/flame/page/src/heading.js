// What the page is of, and what is missing from it.

import { periodOf, samplesOf } from "./choices.js";
import { find, make } from "./dom.js";
import { about, functions } from "./profile.js";
import { hasRange } from "./range.js";
import { weighFound } from "./search.js";
import { isThere, nothing } from "./weights.js";
import { amount, counted, duration, percent, share, whole } from "./words.js";

export function showHeading() {
  const heading = find("#title", HTMLElement);
  heading.textContent = heading.title = about.title;
  document.title = `${about.title} · flame graph`;
  const { warnings } = about;
  if (warnings.length === 0) return;
  const [box, summary] = [find("#warnings", HTMLDetailsElement), find("#warnings summary", HTMLElement)];
  const count = counted(warnings.length, "warning");
  const sumUp = () => (summary.textContent = box.open ? count : `${count}: ${warnings[0][0]}`);
  box.hidden = false;
  box.addEventListener("toggle", sumUp);
  sumUp();
  for (const [what, ...rest] of warnings) {
    const item = make("li", what);
    item.append(...rest.map((line) => make("div", line)));
    find("#warnings ul", HTMLElement).append(item);
  }
}

/**
 * @param {import("./weights.js").Weights} weights
 * @param {import("./state.js").State} state
 */
export function showSummary({ all, event }, state) {
  const [samples, period] = [samplesOf(state.event), periodOf(state.event)];
  const outOf = event.hasSpans && all.period < period ? `out of ${duration(period)} ` : "";
  const parts = [
    !event.hasSpans && `${all.samples === samples ? "" : `${whole(all.samples)} of `}${counted(samples, "sample")}`,
    event.name && `${amount(all.period, event)} ${outOf}${event.isTime ? "of " : ""}${event.name}`,
    about.slicing.length > 0 && `recorded over ${duration(about.slicing.length)}`,
    about.lost > 0 && `${whole(about.lost)} lost`,
    about.base !== null &&
      `compared with ${hasRange(state) ? "the same seconds of " : ""}${about.base} (${amount(all.base, event)})`,
  ];
  const summary = find("#summary", HTMLElement);
  summary.textContent = summary.title = parts.filter(Boolean).join(" · ");
}

/**
 * Says what a search and the chosen function each amount to.
 * @param {import("./weights.js").Weights} weights
 * @param {import("./search.js").Found | null} searched
 * @param {import("./search.js").Found | null} picked
 */
export function showMarks(weights, searched, picked) {
  /** @type {(found: import("./search.js").Found) => string} */
  const shares = (found) => {
    const [{ period, base }, { all }] = [weighFound(found, weights), weights];
    const before = about.base === null ? "" : `, ${percent(share(base, all.base))} of the base`;
    return `${percent(share(period, all.period))} with callees${before}`;
  };
  const [ofSearch, ofPicked] = ["#found", "#picked"].map((selector) => find(selector, HTMLElement));
  ofSearch.textContent = searched && (searched.nodes.length > 0 ? `Matches: ${shares(searched)}` : "No match");
  ofSearch.classList.toggle("marked", picked === null && Boolean(searched?.nodes.length));
  ofPicked.replaceChildren();
  ofPicked.classList.toggle("marked", picked !== null);
  if (!picked) return;
  const places = picked.nodes.filter((node) => isThere(weights.addTotal(nothing(), node))).length;
  const name = make("span", functions[picked.functions.indexOf(1)].name);
  ofPicked.append(name, `: ${shares(picked)}${places > 1 ? `, in ${whole(places)} places` : ""}`);
}
