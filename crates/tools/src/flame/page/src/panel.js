// The panel of one function: its callers and callees, or its source.

import { callTables } from "./calls.js";
import { find, make } from "./dom.js";
import { sourceListing } from "./listing.js";
import { functions } from "./profile.js";
import { steerRows } from "./table.js";

export class FunctionPanel {
  #body = find("#function-body", HTMLElement);
  #shows = "";
  #pick;

  /** @param {(code: number) => void} pick */
  constructor(pick) {
    this.#pick = pick;
    steerRows(this.#body);
  }

  /**
   * @param {number | null} code
   * @param {import("./weights.js").Weights} weights
   * @param {import("./state.js").State} state
   */
  show(code, weights, { withSource, withInterpreter }) {
    const [body, heading] = [this.#body, find("#function h2", HTMLElement)];
    const hadFocus = body.contains(document.activeElement);
    heading.textContent = heading.title = code === null ? "No function is chosen" : functions[code].name;
    if (code === null) {
      body.replaceChildren(make("p", "Click a row or a frame, to see its callers, its callees and its source.", "faint"));
    } else {
      const parts = withSource ? sourceListing(code, weights, withInterpreter) : callTables(code, weights, this.#pick);
      body.replaceChildren(...parts);
    }
    const rows = [...body.querySelectorAll("tr")];
    const first = rows.find((row) => row.hasAttribute("tabindex"));
    // Without rows to step through, keys scroll the panel itself.
    body.tabIndex = first || code === null ? -1 : 0;
    if (first) first.tabIndex = 0;
    if (hadFocus) (first ?? body).focus({ preventScroll: true });
    const shows = [code, withSource].join();
    if (shows === this.#shows) return;
    this.#shows = shows;
    // A listing opens at its hottest line.
    const lines = rows.filter((row) => row.dataset.period);
    const [hottest] = lines.sort((a, b) => Number(b.dataset.period) - Number(a.dataset.period));
    body.scrollTop = 0;
    if (!hottest) return;
    body.scrollTop = hottest.getBoundingClientRect().top - body.getBoundingClientRect().top - body.clientHeight / 2;
  }
}
