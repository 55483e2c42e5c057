// The states with their colours and times. Each is a button that leaves only its time in the graph.

import { find, make } from "./dom.js";
import { about } from "./profile.js";
import { STATES, lanesOf, spans } from "./spans.js";
import { duration } from "./words.js";

const MEANINGS = ["On a CPU", "Waiting for a CPU", "Waiting for anything else", "Records were lost"];

export class Legend {
  #buttons;
  /** For each event, the states that it has. */
  #known = about.events.map(
    (_, event) => new Set(lanesOf(event).flatMap(({ first, end }) => [...new Set(spans.state.subarray(first, end))])),
  );

  /** @param {(state: number) => void} toggle */
  constructor(toggle) {
    this.#buttons = STATES.map((name, state) => {
      const button = make("button", "", `swatch ${name}`);
      [button.id, button.title] = [name, `${MEANINGS[state]}. Click to show only this in the graph.`];
      button.onclick = () => toggle(state);
      return button;
    });
    find("#legend", HTMLElement).append(...this.#buttons);
  }

  /**
   * @param {import("./state.js").State} state
   * @param {Float64Array} times By state, of the chosen threads and range.
   */
  show({ event, only }, times) {
    this.#buttons.forEach((button, state) => {
      button.hidden = !this.#known[event].has(state) && state !== only;
      button.textContent = `${STATES[state]} ${duration(times[state])}`;
      button.ariaPressed = String(state === only);
    });
  }
}
