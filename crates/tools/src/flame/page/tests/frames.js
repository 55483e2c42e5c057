// For the benchmark: how long the page that is named takes to open and to draw. Prints Markdown rows.

import { Reader, launch } from "./browser.js";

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
console.log(`| open, with the table | ${(performance.now() - start).toFixed(0)} ms | |`);

/** @type {(what: string, act: () => Promise<unknown>) => Promise<void>} */
async function measure(what, act) {
  await page.evaluate("times.length = 0");
  await act();
  /** @type {number[]} */
  const times = await page.evaluate("times.sort((a, b) => a - b)");
  const [median, longest] = [times[times.length >> 1], times.at(-1)].map((ms) => (ms ?? 0).toFixed(1));
  console.log(`| ${what} | ${median} ms | ${longest} ms |`);
}

for (const direction of ["top down", "bottom up"]) {
  await reader.click(`#${direction.replace(" ", "-")}`);
  await measure(`zoom, ${direction}`, async () => {
    for (let step = 0; step < 20; step++) await reader.zoom(step % 2 ? 0 : 2 + (step % 3), step / 21 + 0.02);
  });
  await measure(`drag a time range, ${direction}`, () => reader.drag(0.05, 0.95, 40));
  await reader.click("#reset");
}
await measure("type a search", () => reader.press("/", ..."function_12"));
await browser.close();
if (reader.problems.length > 0) throw new Error(reader.problems.join("\n"));
