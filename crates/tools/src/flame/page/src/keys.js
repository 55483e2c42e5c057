// The keys that work anywhere on the page.

import { find } from "./dom.js";
import { about } from "./profile.js";

/** @param {{ reset: () => void, switchInterpreter: () => void }} actions */
export function listenForKeys({ reset, switchInterpreter }) {
  const search = find("#search", HTMLInputElement);
  addEventListener("keydown", (event) => {
    const [typing, modified] = [event.target instanceof HTMLInputElement, event.ctrlKey || event.metaKey];
    if ((event.key === "/" && !typing) || (event.key === "f" && modified)) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key.toLowerCase() === "i" && about.folded && !typing && !modified) {
      if (!(event.target instanceof HTMLSelectElement)) switchInterpreter();
    } else if (event.key === "Escape" && !(event.target === search && search.value)) {
      reset();
    }
  });
}
