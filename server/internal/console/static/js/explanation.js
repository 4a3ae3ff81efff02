// @ts-check
// What the model saw at one step, what was left out, and why.
/** @import {Child} from "./dom.js" */
/** @import {Change, Explanation, Relief} from "./types.js" */
import { codeBlock } from "./code.js";
import { button, disclosure, el } from "./dom.js";
import { count, reliefSizes, reliefTitle } from "./format.js";
import { tree } from "./tree.js";

/** @param {Explanation} explanation */
export function explain({ index, relief, snapshot, changes, body, exact, note }) {
  return [
    section("Relief", relief.length > 0 ? relief.map(decision) : "None was needed."),
    section("Snapshot", snapshot ? [codeBlock(snapshot)] : "There was none."),
    section("State change", changes.length > 0 ? [el("table", "changes", el("tbody", "", changes.map(change)))] : "Nothing was written."),
    section("Request", body ? request(index, body, exact, note) : (note ?? "There is no body.")),
  ];
}

/** @param {string} title @param {Child[] | string} content a string says why there is none */
function section(title, content) {
  const body = typeof content === "string" ? el("p", "muted", content) : el("div", "", content);
  return el("section", { class: "facet", "aria-label": title }, el("h3", "", title), body);
}

/** @param {Relief} relief */
function decision(relief) {
  const { stage, reason, items = [], summary, until = 0 } = relief;
  const listed = { summary: "Kept verbatim", drop: "Dropped" }[stage] ?? "Shortened";
  const tags = () => el("p", "tags", items.map((item) => el("code", "tag", item)));
  return el("div", { class: "relief", "data-stage": stage },
    el("p", "", el("strong", "", reliefTitle(relief)), el("span", "sizes", reliefSizes(relief))),
    reason && el("p", "muted", `Why: ${reason}`),
    items.length > 0 && disclosure("aside", `${listed}: ${items.length}`, tags, items.length <= 12),
    summary && disclosure("aside", `The summary of ${count(until, "message")}`, () => codeBlock(summary)));
}

/** @param {Change} change */
function change({ key, op, value }) {
  return el("tr", "", el("th", { scope: "row" }, key), el("td", "", el("span", "tag", op)), el("td", "string", JSON.stringify(value)));
}

/** @param {number} index @param {string} body @param {boolean} exact @param {string | undefined} note */
function request(index, body, exact, note) {
  const file = new Blob([body], { type: "application/json" });
  function download() {
    const link = el("a", { href: URL.createObjectURL(file), download: `step-${index}.json` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
  return [
    el("p", "verdict",
      el("span", `tag ${exact ? "good" : "warn"}`, exact ? "Exactly as sent" : "Reconstructed"),
      el("span", "muted", count(file.size, "byte")),
      button("Download", "quiet", download)),
    note && el("p", "muted", note),
    outline(body),
    disclosure("aside", "Raw body", () => codeBlock(body)),
  ];
}

/** A provider's body need not be JSON. @param {string} body */
function outline(body) {
  try {
    return tree(JSON.parse(body), ["messages", "input", "contents"]);
  } catch {
    return null;
  }
}
