// Zoom and search for the picture. Each frame is an `svg` element with a title, a rectangle and a text.

import { patternsFor } from "./patterns.js";

/** These are as in `flame/text/svg.rs`. */
const [CHARACTER, PADDING] = [6.7, 7];

const picture = /** @type {SVGSVGElement} */ (document.querySelector("#frames"));
const searchLink = /** @type {SVGTextElement} */ (document.querySelector("#search"));

const boxes = [...picture.querySelectorAll("svg")].map((element) => {
  const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(element.getAttribute(name) ?? ""));
  const [title, rectangle, text] = element.children;
  const name = title.textContent.slice(0, title.textContent.lastIndexOf(" ("));
  return { element, rectangle, text, name, x, y, width, colour: rectangle.getAttribute("fill") ?? "" };
});

/** @type {(name: string, width: number) => string} As much of a name as fits a frame. */
const shortened = (name, width) => {
  const [characters, room] = [[...name], Math.floor((width - PADDING) / CHARACTER)];
  return characters.length <= room ? name : room < 3 ? "" : `${characters.slice(0, room - 1).join("")}…`;
};

/** @param {(typeof boxes)[number]} target */
function zoomTo(target) {
  for (const { element, text, name, x, y, width } of boxes) {
    const outer = y > target.y;
    const [middle, around] = outer ? [target.x + target.width / 2, { x, width }] : [x + width / 2, target];
    const scaled = outer ? 100 : (100 * width) / target.width;
    element.style.display = middle > around.x && middle < around.x + around.width ? "" : "none";
    element.style.opacity = outer ? "0.6" : "";
    element.setAttribute("x", `${outer ? 0 : (100 * (x - target.x)) / target.width}%`);
    element.setAttribute("width", `${scaled}%`);
    text.textContent = shortened(name, (scaled / 100) * picture.width.baseVal.value);
  }
}

function searchPicture() {
  const wanted = prompt("Search for text or a regular expression")?.trim() ?? "";
  // The first box stands for all samples, and is no function.
  const isIn = (/** @type {RegExp} */ pattern) => boxes.some(({ name }, at) => at > 0 && pattern.test(name));
  const pattern = wanted === "" ? undefined : patternsFor(wanted).find(isIn);
  let [covered, end] = [0, 0];
  // Callers come first, so a match that starts before `end` is within an earlier one.
  for (const { rectangle, name, x, width, colour } of boxes.slice(1)) {
    const matches = pattern?.test(name);
    rectangle.setAttribute("fill", matches ? "#dd8cf0" : colour);
    if (matches && x + width / 2 > end) [covered, end] = [covered + width, x + width];
  }
  const result = pattern ? `Matches: ${covered.toFixed(2)}% with callees` : "No match";
  searchLink.textContent = wanted ? `${result} · Search` : "Search";
}

for (const box of boxes) box.element.addEventListener("click", () => zoomTo(box));
searchLink.textContent = "Search";
searchLink.addEventListener("click", searchPicture);
// The top of a tall picture is nearly empty.
if (window === top) searchLink.scrollIntoView({ block: "center" });
