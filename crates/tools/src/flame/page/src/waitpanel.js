// The panel beside the lanes: the longest waits, or the selected one with its stack and its waker.

import { find, make } from "./dom.js";
import { about, functions, nodes, placeStacks, stacks } from "./profile.js";
import { BLOCKED, IS_ESTIMATE, IS_SUM, STATES, laneName, laneWith, places, spans } from "./spans.js";
import { steerRows } from "./table.js";
import { callerOf, doingOf, longestWaits, meanwhile, storyOf, wakerLaneOf } from "./waits.js";
import { duration } from "./words.js";

const MOST_ACTIVITIES = 5;

/**
 * @param {number} span
 * @returns {HTMLElement[]} Its stack from the inside outwards. The frames that the application has called are many, so they start folded.
 */
function stackOf(span) {
  const [place, chain] = [spans.place[span], /** @type {number[]} */ ([])];
  for (let node = stacks.node[placeStacks[place]]; nodes.caller[node] > 0; node = nodes.caller[node]) {
    if (functions[nodes.code[node]].kind !== "state") chain.push(nodes.code[node]);
  }
  /** @type {(codes: number[]) => HTMLElement} */
  const written = (codes) => {
    const text = make("p", "", "stack");
    for (const code of codes) {
      text.append(text.firstChild ? " ← " : "", make(code === places.caller[place] ? "b" : "span", functions[code].name));
    }
    return text;
  };
  const depth = chain.indexOf(places.caller[place]);
  if (depth <= 0) return [written(chain)];
  const [inner, ends] = [make("details", "", "faint"), [chain[0], chain[depth - 1]].map((code) => functions[code].name)];
  inner.append(make("summary", ends.slice(0, depth).join(depth > 2 ? " ← … ← " : " ← ")), written(chain.slice(0, depth)));
  return [inner, written(chain.slice(depth))];
}

export class WaitPanel {
  #body = find("#wait-body", HTMLElement);
  #select;

  /** @param {(span: number) => void} select */
  constructor(select) {
    this.#select = select;
    steerRows(this.#body);
  }

  /**
   * @param {import("./waits.js").Part[]} parts
   * @param {boolean} withThreads
   * @returns {HTMLElement} A row for each, which selects its span.
   */
  #table(parts, withThreads) {
    const table = make("table");
    const body = table.createTBody();
    parts.forEach(({ span, time }, at) => {
      const row = body.insertRow();
      const what = make("td", `${callerOf(span)} `, `swatch ${STATES[spans.state[span]]}`);
      what.append(make("span", doingOf(span), "faint"));
      row.append(make("td", duration(time), "number"), ...(withThreads ? [make("td", laneName(laneWith(span)), "who")] : []), what);
      row.title = `${laneName(laneWith(span))}: ${what.textContent}`;
      row.tabIndex = at === 0 ? 0 : -1;
      row.addEventListener("click", () => this.#select(span));
    });
    return table;
  }

  /**
   * @param {number} span
   * @returns {HTMLElement[]}
   */
  #waker(span) {
    const [waker, lane] = [about.spans.wakers[spans.waker[span]], wakerLaneOf(span)];
    if (!waker) return spans.state[span] === BLOCKED ? [make("p", "No waker was recorded.", "faint")] : [];
    if (!lane) return [make("p", `Woken by ${waker.label}${waker.tid ? ", which is not on this page" : ""}.`)];
    // A sum's waker ended only one of its turns.
    const parts = spans.flags[span] & IS_SUM ? [] : meanwhile(lane, span).slice(0, MOST_ACTIVITIES);
    return [make("p", `Woken by ${laneName(lane)}${parts.length > 0 ? ", which meanwhile was in:" : "."}`), this.#table(parts, false)];
  }

  /**
   * @param {number} span
   * @returns {HTMLElement[]}
   */
  #selected(span) {
    const start = (spans.start[span] / 1e9).toFixed(6);
    const story = make("p");
    story.append(make("b", storyOf(span), `swatch ${STATES[spans.state[span]]}`), make("span", ` from ${start} s`, "faint"));
    const doubt = "~ An estimate: the syscall, stack and waker were sampled in a like turn of this thread.";
    return [story, ...(spans.flags[span] & IS_ESTIMATE ? [make("p", doubt, "flaw")] : []), ...stackOf(span), ...this.#waker(span)];
  }

  /**
   * @param {import("./state.js").State} state
   * @param {import("./spans.js").Times} times
   * @param {import("./clipping.js").ClippedSpans} clipped
   */
  show({ event, wait }, times, clipped) {
    const [body, heading] = [this.#body, find("#wait h2", HTMLElement)];
    const focused = find("#wait", HTMLElement).contains(document.activeElement) ? document.activeElement : null;
    const whole = times[0] === 0 && times[1] === Infinity;
    const longest = whole ? "The longest waits" : "The longest waits, by their time in the range";
    heading.textContent = heading.title = wait === null ? longest : laneName(laneWith(wait));
    for (const id of ["#to-wait", "#unselect"]) find(id, HTMLElement).hidden = wait === null;
    find("#to-waker", HTMLElement).hidden = wait === null || !wakerLaneOf(wait);
    if (wait === null) {
      const waits = longestWaits(event, times, clipped.has);
      body.replaceChildren(waits.length > 0 ? this.#table(waits, true) : make("p", "No single wait is in this choice.", "faint"));
    } else {
      body.replaceChildren(...this.#selected(wait));
    }
    body.scrollTop = 0;
    // What had the keys may have gone with the change that it made.
    if (focused && !focused.checkVisibility()) (wait === null ? (body.querySelector("tr") ?? body) : find("#to-wait", HTMLElement)).focus();
  }
}
