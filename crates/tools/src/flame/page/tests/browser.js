// Chromium, and using the page as a reader does.

import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const ROW = 19;

export function launch() {
  const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

/** Notes the texts on the graph's canvas, which no selector can find. */
function overhearDrawing() {
  const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
  /** @type {string[]} */
  const drawn = [];
  Object.assign(window, { drawn });
  /** @param {Parameters<typeof fillText>} call */
  CanvasRenderingContext2D.prototype.fillText = function (...call) {
    if (this.canvas.id === "graph") drawn.push(call[0]);
    fillText.call(this, ...call);
  };
  /** @param {Parameters<typeof clearRect>} area */
  CanvasRenderingContext2D.prototype.clearRect = function (...area) {
    if (this.canvas.id === "graph") drawn.length = 0;
    clearRect.call(this, ...area);
  };
}

export class Reader {
  /** @type {string[]} Errors, and requests for anything but the file. */
  problems = [];

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} file */
  async open(file) {
    const [{ page, problems }, { href }] = [this, pathToFileURL(file)];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    page.on("request", (request) => request.url() !== href && problems.push(request.url()));
    await page.addInitScript(overhearDrawing);
    await page.goto(href);
    await this.settle();
  }

  async settle() {
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
    await this.page.waitForFunction(() => !document.querySelector("[aria-busy]"));
  }

  /**
   * @param {string} selector
   * @param {number} across From 0 to 1.
   * @param {number} down In pixels.
   * @returns {Promise<[number, number]>}
   */
  async place(selector, across, down) {
    const box = await this.page.locator(selector).boundingBox();
    if (!box) throw new Error(`${selector} is not shown`);
    return [box.x + across * box.width, box.y + down];
  }

  /** @type {(row: number, across: number) => Promise<string>} What is said of the frame there. */
  point = async (row, across) => {
    await this.page.mouse.move(...(await this.place("#graph", across, (row + 0.5) * ROW)));
    return this.details();
  };

  /** @type {(row: number, across: number) => Promise<void>} */
  zoom = async (row, across) => {
    await this.page.mouse.click(...(await this.place("#graph", across, (row + 0.5) * ROW)));
    await this.settle();
  };

  /** @type {(from: number, to: number, steps?: number) => Promise<void>} */
  drag = async (from, to, steps = 3) => {
    await this.page.mouse.move(...(await this.place("#timeline", from, 20)));
    await this.page.mouse.down();
    await this.page.mouse.move(...(await this.place("#timeline", to, 20)), { steps });
    await this.page.mouse.up();
    await this.settle();
  };

  /** @type {(selector: string) => Promise<void>} */
  click = async (selector) => {
    await this.page.click(selector);
    await this.settle();
  };

  /** @type {(selector: string, label: string) => Promise<void>} */
  choose = async (selector, label) => {
    await this.page.selectOption(selector, { label });
    await this.settle();
  };

  /** @type {(...keys: string[]) => Promise<void>} */
  press = async (...keys) => {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.settle();
  };

  /** @type {(selector: string) => Promise<string>} */
  text = (selector) => this.page.innerText(selector);

  /** @type {() => Promise<string>} */
  details = async () => ((await this.page.isVisible("#details")) ? this.text("#details") : "");

  /** @type {() => Promise<string[]>} The names on the canvas, row by row. */
  drawn = () => this.page.evaluate("drawn");

  /** @type {() => Promise<string[]>} The table's rows, without their objects. */
  rows = () =>
    this.page.$$eval("tbody tr", (rows) =>
      rows.map((row) => [...row.children].slice(0, -1).map((cell) => cell.textContent).join(" ")),
    );

  /** @type {(row: number, across: number) => Promise<number[]>} Red, green and blue. */
  colour = (row, across) =>
    this.page.evaluate(
      ([x, y]) => {
        const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("#graph"));
        return [...(canvas.getContext("2d")?.getImageData(x * canvas.width, y, 1, 1).data ?? [])].slice(0, 3);
      },
      [across, row * ROW + 1],
    );
}
