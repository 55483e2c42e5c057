// The address, scrolling, keys and the layout. The expected values are those of the stories in `flame_page.rs`.

import { deepEqual, equal, match, notEqual, ok } from "node:assert/strict";
import { WHOLE, check } from "./check.js";

/** @typedef {import("./browser.js").Reader} Reader */

/** @type {(reader: Reader) => Promise<unknown>} All that the controls and the numbers say. */
const viewOf = async (reader) => ({
  controls: await Promise.all(["#thread", "#from", "#to", "#search"].map((selector) => reader.page.inputValue(selector))),
  pressed: await reader.page.locator("[aria-pressed=true]").allTextContents(),
  texts: await Promise.all(["#summary", "#marks", "#function"].map(reader.text)),
  drawn: await reader.drawn(),
  rows: await reader.rows(),
});

check("the address has the view, and Back and Forward go through its steps", "plain.html", async (reader) => {
  const views = [await viewOf(reader)];
  for (const step of [
    () => reader.choose("#thread", "app (10): 80.00%"),
    () => reader.drag(0.2, 0.9, 8),
    () => reader.zoom(3, 0.1),
    () => reader.press("/", ..."leaf"),
    () => reader.click("#hottest td >> text=leaf"),
    () => reader.click("#callers"),
  ]) {
    await step();
    views.push(await viewOf(reader));
  }
  await reader.go("reload");
  deepEqual(await viewOf(reader), views.at(-1));
  const address = reader.page.url();
  for (const view of views.slice(0, -1).reverse()) {
    await reader.go("goBack");
    deepEqual(await viewOf(reader), view);
  }
  for (const view of views.slice(1)) {
    await reader.go("goForward");
    deepEqual(await viewOf(reader), view);
  }
  await reader.page.goto("about:blank");
  await reader.page.goto(address);
  await reader.settle();
  deepEqual(await viewOf(reader), views.at(-1));
});

check("the list of threads agrees with the numbers after leaving the page", "plain.html", async (reader) => {
  await reader.choose("#thread", "a helper (11): 20.00%");
  await reader.press("/", ..."idle");
  await reader.page.goto("about:blank");
  await reader.go("goBack");
  equal(await reader.page.inputValue("#thread"), "a helper (11): 20.00%");
  match(await reader.text("#summary"), /^20 of 100 samples/);
  equal(await reader.text("#found"), "Matches: 100.00% with callees");
});

check("what an address gets wrong is left out", "plain.html", async (reader) => {
  const fields = "event=7&command=x&thread=99&from=abc&to=-1&view=callers&zoom=x.y&order=-1&function=%&base-widths=on";
  await reader.page.goto(`${reader.page.url()}#${fields}`);
  await reader.go("reload");
  deepEqual(await reader.drawn(), WHOLE);
  match(await reader.text("#summary"), /^100 samples/);
});

check("a range is typed one end after the other, in either order", "tall.html", async (reader) => {
  const ends = () => Promise.all(["#from", "#to"].map((selector) => reader.page.inputValue(selector)));
  for (const [from, to] of ["12", "34"]) {
    await reader.page.locator("#from").selectText();
    await reader.press(from, "Tab");
    await reader.press(to, "Enter");
    deepEqual(await ends(), [from, to]);
  }
  // That second has 200 samples, and each end snaps to a slice of 34 ms.
  const samples = parseInt(await reader.text("#summary"));
  ok(Math.abs(samples - 200) <= 8, `${samples}`);
  await reader.page.locator("#to").selectText();
  await reader.press("2", "Shift+Tab", "1", "Enter");
  deepEqual(await ends(), ["1", "2"]);
});

check("a range that was reached by dragging weighs as it does afresh", "tall.html", async (reader) => {
  await reader.click("#bottom-up");
  await reader.page.mouse.move(...(await reader.place("#timeline", 0.4, 20)));
  await reader.page.mouse.down();
  for (const across of [0.9, 0.8, 0.5, 0.1, 0.05, 0.15]) {
    await reader.page.mouse.move(...(await reader.place("#timeline", across, 20)));
    await reader.page.evaluate(() => new Promise(requestAnimationFrame));
  }
  await reader.page.mouse.up();
  await reader.settle();
  const dragged = await viewOf(reader);
  await reader.go("reload");
  deepEqual(await viewOf(reader), dragged);
});

check("a crowd opens a part at a time, and its caller closes it", "deep.html", async (reader) => {
  await reader.click("#bottom-up");
  const small = async () => (await reader.drawn()).filter((name) => name.startsWith("small"));
  ok((await reader.drawn()).includes("1,000 more"));
  await reader.zoom(1, 0.75);
  const first = await small();
  ok(first.length > 10 && (await reader.drawn()).includes(`${1000 - first.length} more`));
  await reader.zoom(1, 0.98);
  ok((await reader.drawn()).includes(`${1000 - 2 * first.length} more`));
  await reader.go("goBack");
  deepEqual(await small(), first);
  await reader.zoom(0, 0.5);
  deepEqual(await small(), []);
});

check("Reset and other rows go to the top", "tall.html", async (reader) => {
  for (const [selector, change] of /** @type {[string, () => Promise<void>][]} */ ([
    ["#scroller", () => reader.click("#reset")],
    ["#scroller", () => reader.choose("#thread", "\u2003tall (60): 50.00%")],
    ["#hottest", () => reader.click("#reset")],
    ["#hottest", () => reader.click("#hottest th >> text=Total")],
    ["#hottest", () => reader.press("/", ..."caller")],
  ])) {
    await reader.scroll(selector, 900);
    await change();
    equal(await reader.page.$eval(selector, (element) => element.scrollTop), 0);
  }
});

check("a zoom into a deep frame shows its callees", "tall.html", async (reader) => {
  await reader.scroll("#scroller", 50 * 19);
  await reader.zoom(15, 0.1);
  deepEqual((await reader.drawn()).slice(0, 6), ["floor60", "floor61", "floor62", "floor63", "floor64", "floor65"]);
  match(await reader.text("#function h2"), /floor63/);
});

check("keys reach everything, and the focus is marked", "plain.html", async (reader) => {
  const focus = () =>
    reader.page.evaluate(() => {
      const element = document.activeElement ?? document.body;
      return { name: element.id || element.tagName, outline: getComputedStyle(element).outlineStyle };
    });
  const stops = [];
  while (stops.at(-1) !== "TR" && stops.length < 20) {
    await reader.press("Tab");
    const { name, outline } = await focus();
    notEqual(outline, "none", name);
    stops.push(name);
  }
  ok(stops.includes("scroller"));
  await reader.press("ArrowDown", "ArrowDown", "Enter");
  match(await reader.text("#picked"), /^parse/);
  await reader.press("Tab");
  equal((await focus()).name, "with-calls");
  await reader.page.focus("#scroller");
  await reader.press("ArrowDown", "ArrowDown", "Enter");
  await reader.press("ArrowDown", " ");
  match(await reader.text("#picked"), /^main/);
});

for (const width of [400, 800]) {
  check(`nothing moves or spills in a window of ${width} pixels`, "diff.html", async (reader) => {
    await reader.page.setViewportSize({ width, height: 900 });
    await reader.settle();
    const parts = ["#timeline", "#scroller", "#search", "#reset", "#hottest"];
    const places = () => Promise.all(parts.map((selector) => reader.page.locator(selector).boundingBox()));
    const before = await places();
    await reader.drag(0.1, 0.6);
    await reader.press("/", ..."leaf");
    await reader.click("#hottest td >> text=leaf");
    deepEqual(await places(), before);
    for (const selector of ["html", "#hottest", "#function-body"]) {
      ok(await reader.page.$eval(selector, (element) => element.scrollWidth <= element.clientWidth), selector);
    }
  });
}

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  check(`the callers of a zoomed frame can be read in ${colorScheme} mode`, "plain.html", async (reader) => {
    await reader.page.emulateMedia({ colorScheme });
    await reader.zoom(3, 0.7);
    for (const row of [0, 1, 2, 3]) {
      const contrast = await reader.contrast(row);
      ok(contrast >= 4.5, `row ${row} has ${contrast}`);
    }
  });
}
