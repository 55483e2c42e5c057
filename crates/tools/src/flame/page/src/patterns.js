// How the text of a search is read, in the page and in the picture.

/**
 * Names are full of brackets, so the text is a regular expression only if no name has it as it stands. Case matters
 * if it has a capital.
 * @param {string} text
 * @returns {RegExp[]} The text as it stands, and then as a regular expression if it is a valid one.
 */
export function patternsFor(text) {
  const flags = text === text.toLowerCase() ? "i" : "";
  const literal = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
  try {
    // grep spells "or" with a backslash.
    return [literal, new RegExp(text, flags), new RegExp(text.replaceAll("\\|", "|"), flags)];
  } catch {
    return [literal];
  }
}
