// What is said of the frame that is pointed at.

import { find, make } from "./dom.js";
import { about, functions } from "./profile.js";
import { amount, counted, percent, share } from "./words.js";

const details = find("#details", HTMLElement);

/** @type {Record<import("./profile.js").Kind, string>} */
export const KINDS = {
  all: "",
  command: "command",
  user: "",
  kernel: "",
  unnamed: "code without symbols",
  cut: "callers that unwinding could not reach",
};

/**
 * @param {import("./layout.js").Box} box
 * @returns {HTMLElement[]}
 */
function linesFor({ frame, crowd }) {
  const { name, kind, objects } = functions[frame.code];
  if (crowd) {
    return [make("b", `${counted(crowd, "frame")} too narrow to draw`), make("div", `under ${name}`, "faint")];
  }
  const { weights, total } = frame;
  /** @type {(label: string, weight: import("./weights.js").Weight) => HTMLElement} */
  const line = (label, { period, samples }) => {
    const parts = [percent(share(period, weights.all.period)), amount(period, weights.event)];
    return make("div", `${label}: ${parts.join(" · ")} · ${counted(samples, "sample")}`);
  };
  const own = frame.own();
  const lines = [make("b", name), make("div", objects || KINDS[kind], "faint"), line("Total", total)];
  if (own?.samples) lines.push(line("Self", own));
  if (about.base !== null) {
    const before = `${percent(share(total.base, weights.all.base))} · ${amount(total.base, weights.event)}`;
    lines.push(make("div", `Base: ${before}`), make("div", `Change: ${weights.changeText(total)}`));
  }
  return lines;
}

/**
 * @param {import("./layout.js").Box | null} box
 * @param {number} x Where it is pointed at, in the window.
 * @param {number} y
 */
export function showDetails(box, x, y) {
  details.hidden = !box;
  if (!box) return;
  details.replaceChildren(...linesFor(box));
  const { offsetWidth: width, offsetHeight: height } = details;
  details.style.left = `${Math.max(4, Math.min(x + 12, innerWidth - width - 4))}px`;
  details.style.top = `${Math.max(4, y + 20 + height > innerHeight ? y - 14 - height : y + 20)}px`;
}
