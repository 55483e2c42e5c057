// A lane for each thread: scrolling, pointing and keys.

import { showLines } from "./details.js";
import { blank, find, make } from "./dom.js";
import { AXIS, LANE, paintLanes } from "./lanepaint.js";
import { about } from "./profile.js";
import { clamp, timesOf } from "./range.js";
import { BLOCKED, isSingleWait, laneName, laneWith, lanesOf, spanTimes, spans, spansNear } from "./spans.js";
import { START } from "./state.js";
import { callerOf, spanAt, storyOf } from "./waits.js";

/**
 * @typedef {import("./spans.js").Lane} Lane
 * @typedef {import("./spans.js").Times} Times
 *
 * @typedef {object} LaneActions
 * @property {(span: number | null, byKeys: boolean) => void} select
 * @property {(times: Times) => void} chooseTimes
 * @property {(lane: Lane) => void} chooseThread
 * @property {() => void} goToWaker
 */

/** @type {(event: number) => Lane[]} Without any time outside of waits, those that wait most often are the busiest. */
const busiestFirst = (event) => {
  const ranked = lanesOf(event).map((lane) => {
    let busy = 0;
    for (let span = lane.first; span < lane.end; span++) busy += spans.state[span] < BLOCKED ? spans.length[span] : 0;
    return { lane, busy, count: lane.end - lane.first };
  });
  return ranked.sort((a, b) => b.busy - a.busy || b.count - a.count).map(({ lane }) => lane);
};

export class Lanes {
  #scroller = find("#lane-scroller", HTMLElement);
  #canvas = find("#lanes", HTMLCanvasElement);
  /** @type {import("./lanepaint.js").LaneView} */
  #view = { lanes: [], times: [0, 1], left: 0, width: 1, top: 0, height: 0, state: START, dragged: null };
  #actions;

  /** @param {LaneActions} actions */
  constructor(actions) {
    this.#actions = actions;
    /** @type {number | null} Where the button went down. */
    let down = null;
    this.#canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#canvas.setPointerCapture(event.pointerId);
      down = event.offsetX;
    });
    this.#canvas.addEventListener("pointermove", (event) => {
      const [view, x] = [this.#view, event.offsetX];
      if (down === null) return this.#point(event);
      if (down < view.left || (!view.dragged && Math.abs(x - down) <= 3)) return;
      view.dragged = [Math.max(view.left, Math.min(down, x)), Math.max(down, x)];
      showLines(null, 0, 0);
      this.#draw();
    });
    this.#canvas.addEventListener("pointerup", (event) => {
      const [{ dragged, left }, { lane, span }] = [this.#view, this.#under(event)];
      if (down === null) return;
      if (dragged) actions.chooseTimes([this.#timeAt(dragged[0]), this.#timeAt(dragged[1])]);
      else if (event.offsetX >= left) actions.select(span, false);
      else if (lane) actions.chooseThread(lane);
    });
    this.#canvas.addEventListener("lostpointercapture", () => {
      down = this.#view.dragged = null;
      this.#draw();
    });
    this.#canvas.addEventListener("dblclick", (event) => {
      const { span } = this.#under(event);
      if (span !== null) actions.chooseTimes(spanTimes(span));
    });
    this.#canvas.addEventListener("pointerleave", () => showLines(null, 0, 0));
    this.#scroller.addEventListener("keydown", (event) => {
      if (!event.altKey && !event.ctrlKey && !event.metaKey && this.#press(event.key)) event.preventDefault();
    });
    this.#scroller.addEventListener("scroll", () => {
      showLines(null, 0, 0);
      this.#draw();
    });
  }

  /**
   * A span or a thread that has just been chosen comes into view.
   * @param {import("./state.js").State} state
   */
  show(state) {
    const [view, scroller, [from, to]] = [this.#view, this.#scroller, timesOf(state)];
    if (view.lanes[0]?.event !== state.event) {
      view.lanes = busiestFirst(state.event);
      find("#threads", HTMLElement).style.setProperty("--lanes-height", `${AXIS + view.lanes.length * LANE + 2}px`);
    }
    const chosen = state.tid === view.state.tid ? undefined : view.lanes.find(({ tid }) => tid === state.tid);
    const lane = state.wait !== null && state.wait !== view.state.wait ? laneWith(state.wait) : chosen;
    const top = lane ? view.lanes.indexOf(lane) * LANE : scroller.scrollTop;
    const room = scroller.clientHeight - AXIS - LANE;
    if (top < scroller.scrollTop || top > scroller.scrollTop + room) scroller.scrollTop = top - Math.floor(room / 2 / LANE) * LANE;
    [view.state, view.times] = [state, [from, Math.max(from + 1, Math.min(to, about.slicing.length))]];
    this.#draw();
  }

  toTop() {
    this.#scroller.scrollTop = 0;
  }

  #draw() {
    const { clientWidth, clientHeight, scrollTop } = this.#scroller;
    const left = Math.min(160, Math.round(clientWidth / 3));
    Object.assign(this.#view, { left, width: Math.max(1, clientWidth - left), top: scrollTop, height: clientHeight });
    this.#canvas.style.height = `${clientHeight}px`;
    paintLanes(blank(this.#canvas, clientWidth, clientHeight), this.#view);
  }

  /** @param {number} x */
  #timeAt(x) {
    const { left, width, times: [from, to] } = this.#view;
    return from + clamp((x - left) / width, 0, 1) * (to - from);
  }

  /** @param {MouseEvent} mouse */
  #under({ offsetX, offsetY }) {
    const lane = offsetY < AXIS ? undefined : this.#view.lanes[Math.floor((offsetY - AXIS + this.#view.top) / LANE)];
    const isOnBar = offsetX >= this.#view.left;
    return { lane, span: lane && isOnBar ? spanAt(lane, [this.#timeAt(offsetX), this.#timeAt(offsetX + 1)]) : null };
  }

  /** @param {MouseEvent} mouse */
  #point(mouse) {
    const { lane, span } = this.#under(mouse);
    if (!lane) return showLines(null, 0, 0);
    const lines = span === null ? [] : [make("div", storyOf(span)), make("div", callerOf(span))];
    const hint = mouse.offsetX < this.#view.left ? "Click to choose the thread" : "Click to select · Drag to zoom";
    showLines([make("b", laneName(lane)), ...lines, make("div", hint, "faint")], mouse.clientX, mouse.clientY);
  }

  /**
   * @param {string} key
   * @returns {boolean} Whether the key is one of the lanes'.
   */
  #press(key) {
    const [{ state: { wait }, times: [from, to] }, actions] = [this.#view, this.#actions];
    const middle = wait === null ? (from + to) / 2 : clamp((spans.start[wait] + spans.end[wait]) / 2, from, to);
    if (key.startsWith("Arrow")) actions.select(this.#neighbour(key, middle) ?? wait, true);
    else if (key === "+" || key === "=") actions.chooseTimes([(from + middle) / 2, (to + middle) / 2]);
    else if (key === "-") actions.chooseTimes([from - (to - from) / 2, to + (to - from) / 2]);
    else if (key === "Enter" && wait !== null) actions.chooseTimes(spanTimes(wait));
    else if (key === " " && wait !== null) actions.chooseThread(laneWith(wait));
    else if (key.toLowerCase() === "w") actions.goToWaker();
    else return false;
    return true;
  }

  /**
   * Left and right lead to the thread's next wait in the range, and up and down to what another did at that moment.
   * @param {string} key
   * @param {number} moment
   * @returns {number | null}
   */
  #neighbour(key, moment) {
    const { lanes, times, top, state: { wait } } = this.#view;
    const step = wait !== null && (key === "ArrowLeft" || key === "ArrowUp") ? -1 : 1;
    if (wait !== null && (key === "ArrowLeft" || key === "ArrowRight")) {
      const [first, end] = spansNear(laneWith(wait), times);
      for (let span = clamp(wait + step, first - Number(step < 0), end - Number(step < 0)); span >= first && span < end; span += step) {
        if (isSingleWait(span)) return span;
      }
      return null;
    }
    for (let row = wait === null ? Math.ceil(top / LANE) : lanes.indexOf(laneWith(wait)) + step; lanes[row]; row += step) {
      const span = spanAt(lanes[row], [moment - 1, moment + 1]) ?? spanAt(lanes[row], times);
      if (span !== null) return span;
    }
    return null;
  }
}
