// Lanes, waits and states. The expected values are those of `ferf_testkit::spans::stall` and of `flame_waits.rs`.

import { deepEqual, equal, match, notDeepEqual, ok } from "node:assert/strict";
import { check } from "./check.js";

/** @typedef {import("./browser.js").Reader} Reader */

const [LANE, AXIS, NAMES] = [20, 16, 160];

/** @type {(reader: Reader) => Promise<string[]>} */
const legend = (reader) => reader.page.locator("#legend button:visible").allTextContents();

/** @type {(reader: Reader) => Promise<string[]>} */
const waitRows = (reader) =>
  reader.page.$$eval("#wait tr", (rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent).join(" ")));

/** @type {(reader: Reader) => Promise<string[]>} */
const range = (reader) => Promise.all(["#from", "#to"].map((selector) => reader.page.inputValue(selector)));

/** @type {(reader: Reader) => Promise<string[]>} The names of the lanes in view. */
const laneNames = async (reader) => (await reader.drawn("lanes")).filter((text) => /\(\d+\)$/.test(text));

/** @type {(reader: Reader, from: string, to: string) => Promise<void>} */
const typeRange = async (reader, from, to) => {
  await reader.page.fill("#from", from);
  await reader.page.fill("#to", to);
  await reader.press("Enter");
};

/** @type {(reader: Reader, row: number, across: number) => Promise<[number, number]>} */
const inLane = async (reader, row, across) => {
  const [[left, y], [right]] = [await reader.place("#lanes", 0, AXIS + (row + 0.5) * LANE), await reader.place("#lanes", 1, 0)];
  return [left + NAMES + across * (right - left - NAMES), y];
};

/** @type {(reader: Reader, canvas: string, x: number, colour: string) => Promise<number>} Pixels in a column with that colour. */
const tallness = (reader, canvas, x, colour) =>
  reader.page.$eval(canvas, (element, [across, name]) => {
    const drawn = /** @type {HTMLCanvasElement} */ (element);
    const wanted = parseInt(getComputedStyle(drawn).getPropertyValue(`--${name}`).slice(1), 16);
    const bytes = drawn.getContext("2d")?.getImageData(Number(across) - drawn.getBoundingClientRect().x, 0, 1, drawn.height).data;
    return [...(bytes ?? [])].filter((red, at, all) => at % 4 === 0 && ((red << 16) | (all[at + 1] << 8) | all[at + 2]) === wanted).length;
  }, [x, colour]);

check("the longest wait shows its stack, leads to its waker, and is in the address", "stall.html", async (reader) => {
  deepEqual(await laneNames(reader), ["victim (101)", "holder (100)", "idle (102)"]);
  deepEqual(await legend(reader), ["running 200 ms", "runnable 10.0 ms", "blocked 390 ms"]);
  equal((await waitRows(reader)).at(-1), "200 ms idle (102) await_orders blocked in read");
  await reader.click("#wait tr >> text=serve");
  const selected = await reader.text("#wait");
  match(selected, /victim \(101\).*blocked in futex for 70.0 ms from 0.060000 s.*serve ← handle.*Woken by holder \(100\)/s);
  deepEqual(await waitRows(reader), ["70.0 ms compact running"]);
  await reader.go("reload");
  equal(await reader.text("#wait"), selected);
  await reader.click("#to-waker");
  match(await reader.text("#wait"), /holder \(100\).*running for 10.0 ms from 0.120000 s.*compact ← maintain/s);
  deepEqual([await range(reader), await reader.drawn()], [["0.06", "0.13"], ["all", "holder", "maintain", "compact"]]);
  await reader.go("goBack");
  equal(await reader.text("#wait"), selected);
  await reader.click("#to-wait");
  deepEqual(await legend(reader), ["running 70.0 ms", "runnable 0 µs", "blocked 140 ms"]);
});

check("the lanes take the mouse and the keys", "stall.html", async (reader) => {
  await reader.page.mouse.click(...(await inLane(reader, 1, 0.1)));
  await reader.settle();
  match(await reader.text("#wait"), /blocked in clock_nanosleep for 50.0 ms.*Woken by \[interrupt\]/s);
  await reader.press("ArrowUp");
  match(await reader.text("#wait"), /victim.*running for 60.0 ms/s);
  await reader.press("ArrowRight");
  await reader.press("ArrowRight");
  await reader.press("Enter");
  match(await reader.text("#wait"), /runnable in futex for 10.0 ms/);
  deepEqual(await range(reader), ["0.13", "0.14"]);
  await reader.press("-");
  deepEqual(await range(reader), ["0.125", "0.145"]);
  await reader.press("ArrowLeft");
  await reader.press("w");
  match(await reader.text("#wait h2"), /holder/);
  await reader.press("Escape");
  await reader.page.mouse.move(...(await inLane(reader, 0, 0.25)));
  await reader.page.mouse.down();
  await reader.page.mouse.move(...(await inLane(reader, 0, 0.5)), { steps: 2 });
  await reader.page.mouse.up();
  await reader.settle();
  deepEqual((await range(reader)).map((end) => Number(end).toFixed(2)), ["0.05", "0.10"]);
});

check("a wait counts for the application's function, and one state can be shown alone", "stall.html", async (reader) => {
  deepEqual((await reader.rows()).slice(0, 2), ["33.33% 33.33% 200 ms await_orders", "20.00% 20.00% 120 ms pause"]);
  match(await reader.point(1, 0.9), /33.33% · 200 ms\n120 ms running · 10.0 ms runnable · 70.0 ms blocked/);
  await reader.click("#runnable");
  await reader.go("reload");
  deepEqual(await reader.drawn(), ["all", "victim", "handle", "serve", "[runnable]"]);
  match(await reader.text("#summary"), /^10.0 ms out of 600 ms of wall-time/);
  await reader.click("#runnable");
  await typeRange(reader, "0.1", "0.15");
  await reader.click("#hottest td >> text=serve");
  await reader.click("#with-source");
  match(await reader.text("#function"), /26.67%/);
});

check("a range cuts waits exactly, however it was reached", "long.html", async (reader) => {
  await reader.choose("#thread", "victim (297): 0.50%");
  await reader.drag(0.1, 0.7, 4);
  await typeRange(reader, "30", "30.05");
  deepEqual(await reader.rows(), ["80.00% 80.00% 40.0 ms serve", "20.00% 20.00% 10.0 ms parse"]);
  ok((await reader.drawn("lanes")).includes("serve · 80.0 ms"));
  await reader.page.fill("#to", "31");
  await reader.press("Enter");
  deepEqual(await legend(reader), ["running 920 ms", "blocked 80.0 ms", "unknown 0 µs"]);
  await reader.press("Escape");
  await typeRange(reader, "2", "3");
  deepEqual(await legend(reader), ["running 1.25 s", "blocked 199 s", "unknown 0 µs"]);
});

check("200 lanes have the busiest first, sums as shares, and estimates marked", "long.html", async (reader) => {
  deepEqual((await laneNames(reader)).slice(0, 4), ["victim (297)", "chatty (298)", "quiet (299)", "idle (100)"]);
  // `victim` fills its bar of 16 pixels, and `chatty` runs for a quarter of the time.
  const [x] = await inLane(reader, 1, 0.125);
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await reader.page.emulateMedia({ colorScheme });
    await reader.settle();
    await reader.settle();
    equal(await tallness(reader, "#lanes", x, "running"), 16 + 4);
  }
  await reader.click("#wait tr >> text=chatty");
  match(await reader.text("#wait"), /An estimate/);
  equal(await reader.page.locator("#wait-body :not(p, b, span)").count(), 0);
  await reader.click("#unselect");
  await reader.scroll("#lane-scroller", 3000);
  const scrolled = await laneNames(reader);
  equal(scrolled[0], "idle (247)");
  await reader.click("#wait tr >> text=victim");
  notDeepEqual(await laneNames(reader), scrolled);
  deepEqual(await waitRows(reader), ["79.0 ms doze blocked in poll", "1.00 ms release running"]);
});

check("waits of --off-cpu have lanes, and lie on the timeline where they were", "off.html", async (reader) => {
  deepEqual([await laneNames(reader), await legend(reader)], [["sleeper (7)"], ["blocked 3.00 s"]]);
  const blocked = async (/** @type {number} */ across) =>
    tallness(reader, "#timeline", (await reader.place("#timeline", across, 0))[0], "blocked");
  deepEqual([(await blocked(0.1)) > 30, await blocked(0.6), (await blocked(0.8)) > 30], [true, 0, true]);
  await typeRange(reader, "1.5", "3.25");
  deepEqual(await legend(reader), ["blocked 750 ms"]);
});

check("a base's waits are cut to the same range", "compared.html", async (reader) => {
  await typeRange(reader, "0.1", "0.11");
  match(await reader.text("#summary"), /^30.0 ms .* the same seconds of stall.data \(30.0 ms\)/);
  deepEqual(await laneNames(reader), ["victim (101)", "holder (100)", "idle (102)"]);
});
