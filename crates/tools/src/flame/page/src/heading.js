// What the page is of, and what is missing from it.

import { find, make } from "./dom.js";
import { about } from "./profile.js";
import { amount, counted, duration, whole } from "./words.js";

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
 * @param {number} samples Those of the event, chosen or not.
 */
export function showSummary({ all, event }, samples) {
  const parts = [
    `${all.samples === samples ? "" : `${whole(all.samples)} of `}${counted(samples, "sample")}`,
    event.name && `${amount(all.period, event)} ${event.isTime ? "of " : ""}${event.name}`,
    about.slicing.length > 0 && `recorded over ${duration(about.slicing.length)}`,
    about.lost > 0 && `${whole(about.lost)} lost`,
    about.base !== null && `compared with ${about.base} (${amount(all.base, event)})`,
  ];
  find("#summary", HTMLElement).textContent = parts.filter(Boolean).join(" · ");
}
