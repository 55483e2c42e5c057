// One case: a page that `flame_page.rs` or `flame_waits.rs` in `crates/cli/tests/ferf` has written, opened without a network.

import { deepEqual } from "node:assert/strict";
import { after, test } from "node:test";
import { Reader, launch } from "./browser.js";

const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1200, height: 800 }, offline: true });
context.setDefaultTimeout(60_000);
after(() => browser.close());

/** @type {(name: string, file: string, use: (reader: Reader) => Promise<void>) => Promise<void>} */
export const check = (name, file, use) =>
  test(name, async () => {
    const reader = new Reader(await context.newPage());
    await reader.open(file);
    await use(reader);
    deepEqual(reader.problems, []);
    await reader.page.close();
  });

/** The names that `plain.html` draws at first. */
export const WHOLE = ["all", "a helper", "app", "main", "main", "idle", "emit", "parse", "emit", "leaf", "leaf", "leaf"];
