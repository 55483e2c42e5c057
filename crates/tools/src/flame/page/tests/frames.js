// For the benchmark: how long the page that is named takes to open and to draw. Prints Markdown rows.

import { Reader, launch } from "./browser.js";

const MOVES = 100;

/** Notes how long each of the page's animation frames and timers keeps the main thread. */
function timeTasks() {
  /** @type {number[]} */
  const times = [];
  Object.assign(window, { times });
  for (const name of /** @type {const} */ (["requestAnimationFrame", "setTimeout"])) {
    const plain = /** @type {Function} */ (window[name]).bind(window);
    /** @type {(work: Function, delay?: number) => number} */
    const timed = (work, delay) =>
      plain(() => {
        const start = performance.now();
        work();
        if (performance.now() - start > 0.3) times.push(performance.now() - start);
      }, delay);
    Object.assign(window, { [name]: timed });
  }
}

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
const reader = new Reader(page);
await page.addInitScript(timeTasks);
const start = performance.now();
await reader.open(process.argv[2]);
console.log(`| open, with the table | ${(performance.now() - start).toFixed(0)} ms | | |`);

const devTools = await page.context().newCDPSession(page);
await devTools.send("Performance.enable", { timeDomain: "threadTicks" });

/** The main thread's CPU time in milliseconds, with layout and garbage collection. Other programs do not add to it. */
async function cpuTime() {
  const { metrics } = await devTools.send("Performance.getMetrics");
  return 1000 * (metrics.find(({ name }) => name === "ThreadTime")?.value ?? NaN);
}

/** @type {(what: string, act: () => Promise<unknown>, frames: number) => Promise<void>} */
async function measure(what, act, frames) {
  await page.evaluate("times.length = 0");
  const before = await cpuTime();
  await act();
  const perFrame = ((await cpuTime()) - before) / frames;
  /** @type {number[]} */
  const times = await page.evaluate("times.sort((a, b) => a - b)");
  const [median, longest] = [times[times.length >> 1], times.at(-1)].map((ms) => (ms ?? 0).toFixed(1));
  console.log(`| ${what} | ${median} ms | ${longest} ms | ${perFrame.toFixed(1)} ms |`);
}

/** Each move gets a frame of its own. The button stays down, because the table waits for its release. */
async function dragAcross() {
  const [[left, y], [right]] = [await reader.place("#timeline", 0.05, 20), await reader.place("#timeline", 0.95, 20)];
  await page.mouse.move(left, y);
  await page.mouse.down();
  for (let step = 1; step <= MOVES; step++) {
    await page.mouse.move(left + ((right - left) * step) / MOVES, y);
    await page.evaluate(() => new Promise(requestAnimationFrame));
  }
}

async function zoomAround() {
  for (let step = 0; step < 20; step++) await reader.zoom(step % 2 ? 0 : 2 + (step % 3), step / 21 + 0.02);
}

for (const direction of ["top down", "bottom up", "callees"]) {
  if (direction === "callees") {
    // `main` is in every stack, which makes its graph the largest.
    await reader.press("/", ..."main");
    await reader.click("#hottest td >> text=main");
  }
  await reader.click(`#${direction.replace(" ", "-")}`);
  if (direction !== "callees") await measure(`zoom and table, ${direction}`, zoomAround, 20);
  await measure(`drag a time range, ${direction}`, dragAcross, MOVES);
  await page.mouse.up();
  await reader.click("#reset");
}
await measure("type a search", async () => {
  for (const key of "/function_12") await reader.press(key);
}, 11);
await browser.close();
if (reader.problems.length > 0) throw new Error(reader.problems.join("\n"));
