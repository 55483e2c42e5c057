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

/** Notes the texts on each canvas, which no selector can find. */
function overhearDrawing() {
  const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
  /** @type {Record<string, string[]>} */
  const drawn = { graph: [] };
  Object.assign(window, { drawn });
  /** @param {Parameters<typeof fillText>} call */
  CanvasRenderingContext2D.prototype.fillText = function (...call) {
    drawn[this.canvas.id]?.push(call[0]);
    fillText.call(this, ...call);
  };
  /** @param {Parameters<typeof clearRect>} area */
  CanvasRenderingContext2D.prototype.clearRect = function (...area) {
    if (area[3] >= this.canvas.clientHeight) drawn[this.canvas.id] = [];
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
    page.on("request", (request) => request.url().split("#")[0] !== href && problems.push(request.url()));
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

  /** @type {(canvas?: string) => Promise<string[]>} The names on a canvas, row by row. */
  drawn = (canvas = "graph") => this.page.evaluate(`drawn.${canvas}`);

  /** @type {(section?: string) => Promise<string[]>} The rows of tables, without their last cells. */
  rows = (section = "#hottest") =>
    this.page.$$eval(`${section} tbody tr`, (rows) =>
      rows.map((row) => [...row.children].slice(0, -1).map((cell) => cell.textContent).join(" ")),
    );

  /** @type {(way: "reload" | "goBack" | "goForward") => Promise<void>} */
  go = async (way) => {
    await this.page[way]();
    await this.settle();
  };

  /** @type {(selector: string, top: number) => Promise<void>} */
  scroll = async (selector, top) => {
    const reached = await this.page.$eval(selector, (element, to) => ((element.scrollTop = to), element.scrollTop), top);
    if (reached !== top) throw new Error(`${selector} scrolls only to ${reached}`);
    await this.settle();
  };

  /** @type {(colour: number[]) => Promise<number>} How many pixels of the graph's visible part have a colour. */
  area = (colour) =>
    this.page.evaluate(([red, green, blue]) => {
      const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("#graph"));
      const bytes = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      let count = 0;
      for (let at = 0; at < bytes.length; at += 4) {
        count += Number(bytes[at] === red && bytes[at + 1] === green && bytes[at + 2] === blue);
      }
      return count;
    }, colour);

  /** @type {(row: number) => Promise<number>} WCAG's ratio between the lightest and darkest pixel of a row's first name. */
  contrast = (row) =>
    this.page.evaluate((y) => {
      const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(60, 14).getContext("2d"));
      pen.fillStyle = getComputedStyle(document.body).backgroundColor;
      pen.fillRect(0, 0, 60, 14);
      pen.drawImage(/** @type {HTMLCanvasElement} */ (document.querySelector("#graph")), -2, -y);
      const linear = [...pen.getImageData(0, 0, 60, 14).data].map((value) => (value / 255) ** 2.2);
      const lights = linear.flatMap((red, at) => (at % 4 ? [] : [0.21 * red + 0.72 * linear[at + 1] + 0.07 * linear[at + 2]]));
      return (Math.max(...lights) + 0.05) / (Math.min(...lights) + 0.05);
    }, row * ROW + 2);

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
