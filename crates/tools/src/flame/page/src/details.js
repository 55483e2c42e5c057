// What is said of the frame or the span that is pointed at.

import { find, make } from "./dom.js";
import { about, functions } from "./profile.js";
import { STATES } from "./spans.js";
import { amount, counted, duration, percent, share } from "./words.js";

const details = find("#details", HTMLElement);

/** @type {Record<import("./profile.js").Kind, string>} */
export const KINDS = {
  all: "",
  command: "command",
  user: "",
  kernel: "",
  unnamed: "code without symbols",
  cut: "callers that unwinding could not reach",
  stackless: "time for which no stack was sampled",
  state: "a state of the thread",
};

/**
 * @param {import("./layout.js").Box} box
 * @returns {HTMLElement[]}
 */
function linesFor({ frame, crowd }) {
  const { name, kind, objects } = functions[frame.code];
  if (crowd) {
    const period = crowd.frames().reduce((sum, { total }) => sum + total.period, 0);
    return [
      make("b", `${counted(crowd.count, "frame")} too narrow to draw`),
      make("div", `under ${name}`, "faint"),
      make("div", `Total: ${percent(share(period, frame.weights.all.period))}`),
      make("div", "Click to open them", "faint"),
    ];
  }
  const { weights, total } = frame;
  /** @type {(label: string, weight: import("./weights.js").Weight) => HTMLElement} */
  const line = (label, { period, samples }) => {
    const parts = [percent(share(period, weights.all.period)), amount(period, weights.event)];
    return make("div", `${label}: ${[...parts, ...(weights.event.hasSpans ? [] : [counted(samples, "sample")])].join(" · ")}`);
  };
  const own = frame.own();
  const lines = [make("b", name), make("div", objects || KINDS[kind], "faint"), line("Total", total)];
  if (weights.event.hasSpans) {
    const states = frame.byState()?.flatMap((time, state) => (time > 0 ? [`${duration(time)} ${STATES[state]}`] : []));
    if (states?.length) lines.push(make("div", states.join(" · ")));
  }
  if (own?.samples && kind !== "state") lines.push(line(weights.event.hasSpans ? "Running its own code" : "Self", own));
  if (about.base !== null) {
    const before = `${percent(share(total.base, weights.all.base))} · ${amount(total.base, weights.event)}`;
    lines.push(make("div", `Base: ${before}`), make("div", `Change: ${weights.changeText(total)}`));
  }
  if (kind !== "all") lines.push(make("div", "Click to zoom · Shift-click to choose the function", "faint"));
  return lines;
}

/**
 * @param {HTMLElement[] | null} lines
 * @param {number} x Where it is pointed at, in the window.
 * @param {number} y
 */
export function showLines(lines, x, y) {
  details.hidden = !lines;
  if (!lines) return;
  details.replaceChildren(...lines);
  const { offsetWidth: width, offsetHeight: height } = details;
  details.style.left = `${Math.max(4, Math.min(x + 12, innerWidth - width - 4))}px`;
  details.style.top = `${Math.max(4, y + 20 + height > innerHeight ? y - 14 - height : y + 20)}px`;
}

/** @type {(box: import("./layout.js").Box | null, x: number, y: number) => void} */
export const showDetails = (box, x, y) => showLines(box && linesFor(box), x, y);
