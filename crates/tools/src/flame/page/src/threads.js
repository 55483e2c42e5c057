// The part of the page that only spans have: the legend, the lanes and the panel of waits, and what they do to the state.

import { find } from "./dom.js";
import { Lanes } from "./lanes.js";
import { Legend } from "./legend.js";
import { rangeOfTimes, timesOf } from "./range.js";
import { laneWith, spanTimes } from "./spans.js";
import { START, UNZOOMED } from "./state.js";
import { WaitPanel } from "./waitpanel.js";
import { spanAt, wakerLaneOf } from "./waits.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {import("./weights.js").Weights} Weights
 */

export class ThreadSection {
  #state = START;
  #section = find("#threads", HTMLElement);
  #switch = find("#with-lanes", HTMLElement);
  #legend;
  #lanes;
  #panel;

  /** @param {(changes: Partial<State>, step: "click" | "typing") => void} update */
  constructor(update) {
    /** @type {(changes: Partial<State>) => void} */
    const change = (changes) => update(changes, "click");
    // The waker's span has what it ran as it woke the other, and the graph gets all that it did during the wait.
    const goToWaker = () => {
      const { wait } = this.#state;
      const lane = wait === null ? undefined : wakerLaneOf(wait);
      if (wait === null || !lane) return;
      const [times, { command, tid }] = [spanTimes(wait), lane];
      const waking = spanAt(lane, [times[1] - 1, times[1]]);
      change({ ...rangeOfTimes(times), ...UNZOOMED, command, tid, only: null, wait: waking ?? wait });
    };
    this.#legend = new Legend((only) => change({ only: only === this.#state.only ? null : only }));
    this.#panel = new WaitPanel((wait) => change({ wait }));
    this.#lanes = new Lanes({
      select: (wait, byKeys) => update({ wait }, byKeys ? "typing" : "click"),
      chooseTimes: (times) => change(rangeOfTimes(times)),
      chooseThread: ({ command, tid }) => change(tid === this.#state.tid ? { command: null, tid: null } : { command, tid }),
      goToWaker,
    });
    this.#switch.onclick = () => change({ withLanes: !this.#state.withLanes });
    find("#unselect", HTMLElement).onclick = () => change({ wait: null });
    find("#to-waker", HTMLElement).onclick = goToWaker;
    find("#to-wait", HTMLElement).onclick = () => {
      const { wait, tid } = this.#state;
      if (wait === null) return;
      // Another thread's graph would say nothing about this wait.
      const threads = tid === null || tid === laneWith(wait).tid ? {} : { command: null, tid: null };
      change({ ...rangeOfTimes(spanTimes(wait)), ...threads });
    };
  }

  /**
   * @param {State} state
   * @param {Weights} weights
   */
  show(state, { clipped }) {
    this.#state = state;
    find("#legend", HTMLElement).hidden = this.#switch.hidden = !clipped;
    this.#section.hidden = !clipped || !state.withLanes;
    if (!clipped) return;
    this.#switch.ariaPressed = String(state.withLanes);
    if (state.withLanes) this.#lanes.show(state);
  }

  /**
   * This comes after all drawing, which would else have to wait for the new text to be laid out.
   * @param {Weights} weights
   */
  showTimes({ clipped }) {
    if (clipped) this.#legend.show(this.#state, clipped.byState);
  }

  /** @param {Weights} weights */
  showWaits({ clipped }) {
    if (clipped && !this.#section.hidden) this.#panel.show(this.#state, timesOf(this.#state), clipped);
  }

  toTop() {
    this.#lanes.toTop();
  }
}
