// Run by `crates/cli/tests/ferf/flame_page.rs`, among the files that it has written. The expected shares are those
// of the stories in `flame.rs`.

import { deepEqual, equal, match, notDeepEqual, ok } from "node:assert/strict";
import { WHOLE, check } from "./check.js";

check("frames have their shares, and a click zooms", "plain.html", async (reader) => {
  deepEqual(await reader.drawn(), WHOLE);
  match(await reader.point(3, 0.7), /^parse\n.*\nTotal: 50.00% · 50.0 µs · 50 samples\nSelf: 10.00%/);
  equal(await reader.point(4, 0.95), "");
  await reader.zoom(3, 0.3);
  deepEqual(await reader.drawn(), ["all", "app", "main", "emit", "emit", "leaf", "leaf"]);
  match(await reader.point(4, 0.9), /^leaf\n.*\nTotal: 20.00%/);
  await reader.zoom(0, 0.5);
  deepEqual(await reader.drawn(), WHOLE);
});

check("keys move, zoom and reset", "plain.html", async (reader) => {
  await reader.page.focus("#scroller");
  await reader.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowLeft");
  match(await reader.details(), /^emit\n/);
  await reader.press("ArrowRight", "Enter");
  deepEqual(await reader.drawn(), ["all", "app", "main", "parse", "leaf"]);
  await reader.press("Escape");
  deepEqual(await reader.drawn(), WHOLE);
});

check("the table counts a recursive function once, sorts, and marks a function", "plain.html", async (reader) => {
  const bySelf = ["70.00% 70.00% 70 leaf", "20.00% 20.00% 20 idle", "10.00% 50.00% 10 parse"];
  deepEqual(await reader.rows(), [...bySelf, "0.00% 100.00% 0 main", "0.00% 30.00% 0 emit"]);
  await reader.click("th >> text=Total");
  deepEqual((await reader.rows()).map((row) => row.split(" ")[3]), ["main", "leaf", "parse", "emit", "idle"]);
  await reader.click("td >> text=emit");
  equal(await reader.page.textContent("#picked"), "emit: 30.00% with callees");
  await reader.click("#with-table");
  ok(await reader.page.isHidden("#hottest"));
});

check("a search marks frames and counts each sample once", "plain.html", async (reader) => {
  const [parse, idle] = [await reader.colour(3, 0.7), await reader.colour(3, 0.1)];
  await reader.press("/", ..."^(pa|le)");
  equal(await reader.text("#found"), "Matches: 80.00% with callees");
  notDeepEqual(await reader.colour(3, 0.7), parse);
  deepEqual(await reader.colour(3, 0.1), idle);
  equal((await reader.rows()).length, 2);
  await reader.press("(");
  equal(await reader.text("#found"), "No match");
  await reader.press("Escape");
  deepEqual(await reader.colour(3, 0.7), parse);
});

check("bottom up starts at the sampled functions", "plain.html", async (reader) => {
  await reader.click("#bottom-up");
  match(await reader.point(1, 0.1), /^leaf\n.*\nTotal: 70.00%/);
  match(await reader.point(2, 0.1), /^parse\n.*\nTotal: 40.00%/);
  await reader.zoom(2, 0.5);
  deepEqual(await reader.drawn(), ["all", "leaf", "emit", "main", "emit", "app", "main", "app"]);
});

check("a thread can be chosen", "plain.html", async (reader) => {
  await reader.choose("#thread", "a helper (11): 20.00%");
  deepEqual(await reader.drawn(), ["all", "a helper", "main", "idle"]);
  match(await reader.text("#summary"), /^20 of 100 samples/);
  await reader.click("#reset");
  deepEqual(await reader.drawn(), WHOLE);
});

check("a time range is dragged or typed, and keeps the zoom", "plain.html", async (reader) => {
  await reader.zoom(1, 0.5);
  await reader.drag(0.5, 0);
  match(await reader.text("#summary"), /^50 of 100 samples/);
  deepEqual(await reader.drawn(), ["all", "app", "main", "parse", "leaf"]);
  deepEqual(await reader.rows(), ["80.00% 80.00% 40 leaf", "20.00% 20.00% 10 idle", "0.00% 100.00% 0 main", "0.00% 80.00% 0 parse"]);
  await reader.click("#timeline");
  match(await reader.text("#summary"), /^100 samples/);
  await reader.page.fill("#from", "0.895");
  await reader.press("Enter");
  match(await reader.text("#summary"), /^10 of 100 samples/);
});

check("a comparison colours changes, and can show what has gone", "diff.html", async (reader) => {
  /** @type {(row: number, across: number) => Promise<number>} */
  const redness = async (row, across) => reader.colour(row, across).then(([red, , blue]) => red - blue);
  ok((await redness(3, 0.7)) > 40 && Math.abs(await redness(3, 0.3)) < 10);
  match(await reader.point(3, 0.7), /Base: 30.00% · 30.0 µs\nChange: \+20.00%/);
  deepEqual((await reader.rows()).slice(0, 2).sort(), ["+20.00% +20.00% 70.00% 70.00% 70 leaf", "−20.00% −20.00% 0.00% 0.00% 0 gone"]);
  await reader.choose("#widths", "Widths of the base, with what has gone");
  match(await reader.point(3, 0.6), /^gone\n/);
  ok((await redness(3, 0.6)) < -40);
  await reader.choose("#measure", "Compare amounts");
  match(await reader.point(3, 0.61), /Change: −20.0 µs/);
});

check("an interpreter's frames are folded at first, and a button or a key shows them", "python.html", async (reader) => {
  const folded = ["all", "python", "[interpreter]", "serve", "[libz.so]", "parse"];
  deepEqual(await reader.drawn(), folded);
  const others = ["30.00% 30.00% 30 [libz.so]", "20.00% 20.00% 20 [interpreter]", "0.00% 80.00% 0 serve"];
  deepEqual(await reader.rows(), ["50.00% 50.00% 50 parse", ...others]);
  await reader.click("td >> text=[interpreter]");
  match(await reader.text("#picked"), /: 20.00% with/);
  await reader.click("#with-interpreter");
  match(await reader.text("#picked"), /: 100.00% with/);
  equal((await reader.rows())[0], "70.00% 100.00% 70 [interpreter]");
  match(await reader.point(3, 0.5), /^serve\n.*\nTotal: 80.00%/);
  await reader.press("i");
  deepEqual(await reader.drawn(), folded);
});

check("a page without an interpreter has no control for one", "plain.html", async (reader) => {
  ok(await reader.page.isHidden("#with-interpreter"));
  await reader.press("i");
  deepEqual(await reader.drawn(), WHOLE);
});

const MARKUP = "</script><img src=x>";
const ESCAPES = "\\x1b[2J]]><!--&amp;\\x9b\uffff";

check("names are text everywhere, and warnings are shown", "odd.html", async (reader) => {
  const { page } = reader;
  deepEqual(await reader.drawn(), ["all", ESCAPES, MARKUP, "a;b", MARKUP, ESCAPES]);
  equal(await reader.text("h1"), MARKUP + ESCAPES);
  ok((await page.title()).startsWith(MARKUP));
  ok((await reader.point(2, 0.5)).startsWith(MARKUP));
  deepEqual(await reader.rows(), [`75.00% 75.00% 1 ${ESCAPES}`, "25.00% 25.00% 1 a;b", `0.00% 75.00% 0 ${MARKUP}`]);
  await reader.press("/", ...MARKUP);
  equal(await reader.text("#found"), "Matches: 75.00% with callees");
  await reader.choose("#thread", `${MARKUP} (30): 75.00%`);
  await reader.click("#warnings summary");
  match(await reader.text("#warnings"), /4 samples were lost[^]*<img src=x>: no symbols[^]*fix: /);
  await reader.choose("#event", "second");
  match(await reader.point(2, 0.1), /^other\n.*\nTotal: 77.78%/);
  equal(await page.locator("img").count(), 0);
});

check("deep stacks scroll, and narrow frames are drawn together", "deep.html", async (reader) => {
  match(await reader.point(2, 0.75), /^1,000 frames too narrow/);
  await reader.page.mouse.wheel(0, 200_000);
  await reader.page.waitForFunction(() => Reflect.get(window, "drawn").graph.includes("level4999"));
  await reader.click("#bottom-up");
  ok((await reader.drawn()).includes("level4999"));
});

check("a page without samples says so", "empty.html", async (reader) => {
  deepEqual(await reader.drawn(), ["No samples."]);
  match(await reader.text("#warnings"), /no sample passes the filters/);
});

check("the picture zooms and searches", "plain.svg", async ({ page }) => {
  /** @type {(name: string) => import("playwright-core").Locator} */
  const frame = (name) => page.locator("#frames > svg", { hasText: name }).first();
  await frame("parse").locator("rect").click();
  equal(await frame("parse").getAttribute("width"), "100%");
  ok(await frame("idle").isHidden());
  page.on("dialog", (dialog) => dialog.accept("emit"));
  await page.click("#search");
  match((await page.textContent("#search")) ?? "", /^Matches: 30.00%/);
});

check("names are text in the picture", "odd.svg", async ({ page }) => {
  const names = await page.locator("#frames text").allTextContents();
  ok(names.includes(MARKUP) && names.includes(ESCAPES.replace("\uffff", "\ufffd")), names.join());
  equal(await page.locator("img, parsererror").count(), 0);
});
