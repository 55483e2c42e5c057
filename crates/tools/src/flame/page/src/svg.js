// Zoom and search for the picture. Each frame is an `svg` element with a title, a rectangle and a text.

const picture = /** @type {SVGSVGElement} */ (document.querySelector("#frames"));
const searchLink = /** @type {SVGTextElement} */ (document.querySelector("#search"));

const boxes = [...picture.querySelectorAll("svg")].map((element) => {
  const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(element.getAttribute(name) ?? ""));
  const [, rectangle, text] = element.children;
  return { element, rectangle, text, x, y, width, colour: rectangle.getAttribute("fill") ?? "" };
});

/** @param {(typeof boxes)[number]} target */
function zoomTo(target) {
  for (const { element, text, x, y, width } of boxes) {
    const outer = y > target.y;
    const [middle, around] = outer ? [target.x + target.width / 2, { x, width }] : [x + width / 2, target];
    const scaled = outer ? 100 : (100 * width) / target.width;
    element.style.display = middle > around.x && middle < around.x + around.width ? "" : "none";
    element.style.opacity = outer ? "0.6" : "";
    element.setAttribute("x", `${outer ? 0 : (100 * (x - target.x)) / target.width}%`);
    element.setAttribute("width", `${scaled}%`);
    text.setAttribute("display", scaled < 2 ? "none" : "inline");
  }
}

function searchPicture() {
  const wanted = prompt("Search for") ?? "";
  let [covered, end] = [0, 0];
  // Callers come first, so a match that starts before `end` is within an earlier one.
  for (const { rectangle, text, x, width, colour } of boxes) {
    const matches = wanted !== "" && text.textContent.includes(wanted);
    rectangle.setAttribute("fill", matches ? "#dd8cf0" : colour);
    if (matches && x + width / 2 > end) [covered, end] = [covered + width, x + width];
  }
  searchLink.textContent = wanted ? `${covered.toFixed(2)}% match · Search` : "Search";
}

for (const box of boxes) box.element.addEventListener("click", () => zoomTo(box));
searchLink.textContent = "Search";
searchLink.addEventListener("click", searchPicture);
// The top of a tall picture is nearly empty.
if (window === top) searchLink.scrollIntoView({ block: "center" });
