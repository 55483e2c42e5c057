// Finding a function, its calls and its source, and comparing. The expected values are those of `flame_page.rs`.

import { deepEqual, equal, match, ok } from "node:assert/strict";
import { check } from "./check.js";

const MARKED = [0xdd, 0x8c, 0xf0];

for (const direction of ["#top-down", "#bottom-up"]) {
  check(`a deep or split function comes into view, ${direction}`, "tall.html", async (reader) => {
    await reader.click(direction);
    for (const name of ["buried", "scattered", "wide"]) {
      await reader.click(`#hottest td >> text=${name}`);
      ok((await reader.area(MARKED)) > 300, name);
    }
    for (const name of ["floor40", "buried", "caller299"]) {
      await reader.press("/", ...name);
      ok((await reader.drawn()).includes(name), name);
      await reader.page.focus("#scroller");
    }
    await reader.press("/", "Backspace");
    ok((await reader.drawn()).includes("wide"));
  });
}

check("a crowd that has a match is marked", "tall.html", async (reader) => {
  await reader.press("/", ..."wide|scattered");
  await reader.point(2, 0.985);
  match(await reader.details(), /^300 frames too narrow/);
  deepEqual(await reader.colour(2.1, 0.998), MARKED);
});

check("a search and a chosen function each have their label", "plain.html", async (reader) => {
  await reader.press("/", ..."emit|parse");
  await reader.click("#hottest td >> text=emit");
  equal(await reader.text("#found"), "Matches: 80.00% with callees");
  equal(await reader.page.textContent("#picked"), "emit: 30.00% with callees");
});

check("a function has its callers and callees, which lead on", "plain.html", async (reader) => {
  await reader.click("#hottest td >> text=emit");
  deepEqual(await reader.rows("#function"), ["30.00% main", "10.00% emit", "30.00% leaf", "10.00% emit"]);
  await reader.click("#function td >> text=leaf");
  deepEqual(await reader.rows("#function"), ["40.00% parse", "30.00% emit", "70.00% its own code"]);
  await reader.drag(0.5, 0);
  deepEqual(await reader.rows("#function"), ["80.00% parse", "80.00% its own code"]);
});

check("the graph can start at a function, in either direction", "plain.html", async (reader) => {
  ok(await reader.page.isDisabled("#callers"));
  await reader.click("#hottest td >> text=leaf");
  await reader.click("#callers");
  deepEqual(await reader.drawn(), ["leaf", "parse", "emit", "main", "main", "emit", "app", "app", "main", "app"]);
  match(await reader.point(1, 0.9), /^emit\n.*\nTotal: 30.00%/);
  await reader.click("#callees");
  await reader.click("#hottest td >> text=main");
  deepEqual(await reader.drawn(), ["main", "parse", "emit", "idle", "leaf", "leaf", "emit", "leaf"]);
  match(await reader.point(0, 0.5), /^main\n.*\nTotal: 100.00%/);
  await reader.click("#unpick");
  equal((await reader.drawn())[0], "all");
});

check("a page without source says how to get it", "plain.html", async (reader) => {
  await reader.zoom(3, 0.7);
  await reader.click("#with-source");
  match(await reader.text("#function"), /^parse[^]*ferf flame --source/);
});

check("source lines have their shares of the chosen samples", "lines.html", async (reader) => {
  const sampled = async () => (await reader.rows("#function")).filter((row) => row.includes("%"));
  await reader.click("#hottest td >> text=serve");
  await reader.click("#with-source");
  deepEqual(await sampled(), ["40.00% 40.00% 2", " 90.00% 3"]);
  match(await reader.text("#function"), /app\.py[^]*step1\(\) # <\/script><img src=x>[^]*step7\(\)/);
  await reader.choose("#thread", "other (8): 30.00%");
  deepEqual(await sampled(), ["100.00% 100.00% 2", " 100.00% 3"]);
  await reader.choose("#thread", "All threads");
  await reader.drag(0.2, 0.6);
  deepEqual(await sampled(), [" 100.00% 3"]);
  await reader.click("#hottest td >> text=parse");
  deepEqual(await sampled(), ["100.00% 100.00% 21"]);
  await reader.click("#with-interpreter");
  deepEqual(await sampled(), [" 100.00% 21"]);
  await reader.click("#hottest td >> text=[interpreter]");
  match(await reader.text("#function"), /no line numbers/);
});

check("code that has gone is shown with its share of the base", "diff.html", async (reader) => {
  await reader.click("#hottest td >> text=gone");
  equal(await reader.page.textContent("#picked"), "gone: 0.00% with callees, 20.00% of the base");
  ok((await reader.drawn()).includes("gone"));
  equal(await reader.page.inputValue("#widths"), "base");
  deepEqual(await reader.rows("#function"), ["−20.00% 0.00% main", "−20.00% 0.00% its own code"]);
  await reader.click("#unpick");
  equal(await reader.page.inputValue("#widths"), "now");
});

check("a recording has saved nothing against itself, in a range or a thread", "same.html", async (reader) => {
  const changes = async () => new Set((await reader.page.locator("#hottest td.number:nth-child(-n+2)").allTextContents()));
  await reader.choose("#measure", "Compare amounts");
  await reader.drag(0.2, 0.4);
  deepEqual(await changes(), new Set(["0 µs"]));
  match(await reader.text("#summary"), /the same seconds of tall.data/);
  await reader.choose("#thread", "\u2003tall (60): 50.00%");
  equal(await reader.page.inputValue("#measure"), "shares");
  match(await reader.text("#caveat"), /one thread is against all/);
});

check("a part that flags have chosen is compared only by shares", "part.html", async (reader) => {
  ok(await reader.page.$eval("#measure [value=amounts]", (option) => option.hasAttribute("disabled")));
  match(await reader.text("#caveat"), /Only shares/);
});

check("the picture is searched as the page is", "plain.svg", async ({ page }) => {
  for (const [text, result] of [["idle|parse", "70.00%"], ["idle\\|parse", "70.00%"], ["Idle", "No match"], ["(", "No match"]]) {
    page.once("dialog", (dialog) => dialog.accept(text));
    await page.click("#search");
    ok((await page.textContent("#search"))?.includes(result), text);
  }
});

check("names stay within their frames in the picture, at any zoom", "tall.svg", async ({ page }) => {
  const spilling = () =>
    page.$$eval("#frames > svg", (frames) =>
      frames.filter((frame) => {
        const [text, box] = [frame.querySelector("text"), frame.querySelector("rect")];
        return frame.style.display !== "none" && text?.textContent && box && text.getComputedTextLength() + 4 > box.getBBox().width;
      }).length,
    );
  equal(await spilling(), 0);
  await page.locator("#frames > svg", { hasText: "caller7 (" }).dispatchEvent("click");
  equal(await spilling(), 0);
  equal(await page.locator("#frames > svg", { hasText: "caller7 (" }).locator("text").textContent(), "caller7");
});
