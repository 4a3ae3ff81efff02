// @ts-check
// Shows JSON as a tree whose branches are built when they are opened.
import { codeBlock } from "./code.js";
import { disclosure, el } from "./dom.js";
import { count, snippet } from "./format.js";

/** @param {object} value @param {string[]} [open] names the branches that start open */
export function tree(value, open = []) {
  return el("div", "tree", branches(value, open));
}

/** @param {object} value @param {string[]} open @returns {HTMLElement[]} */
function branches(value, open) {
  return Object.entries(value).map(([name, /** @type {unknown} */ item]) => {
    const key = el("span", "key", name);
    if (typeof item === "string" && (item.length > 60 || item.includes("\n"))) {
      return disclosure("branch", [key, el("span", "string clipped", snippet(item))], () => codeBlock(item));
    }
    if (typeof item !== "object" || item === null || Object.keys(item).length === 0) {
      return el("div", "leaf", key, el("span", typeof item === "string" ? "string" : "literal", JSON.stringify(item)));
    }
    const gist = Array.isArray(item) ? count(item.length, "item") : snippet(gistOf(item));
    const role = "role" in item && typeof item.role === "string" && el("span", "tag", item.role);
    return disclosure("branch", [key, role, el("span", "muted clipped", gist)], () => branches(item, []), open.includes(name));
  });
}

/** Returns the first few values inside, leaving out those that only label. @param {unknown} value @returns {string} */
function gistOf(value) {
  if (typeof value !== "object" || value === null) return String(value ?? "").slice(0, 200);
  const telling = Object.entries(value).filter(([name]) => !/^(role|type|kind|id)$|_id$/.test(name));
  return telling.slice(0, 4).map(([, item]) => gistOf(item)).join(" ");
}
