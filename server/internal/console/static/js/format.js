// @ts-check
// Numbers, times and text as the console shows them.
/** @import {Part, Relief} from "./types.js" */

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clockTime = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {number} n */
export const number = (n) => whole.format(n);
/** @param {number} n */
export const short = (n) => compact.format(n).replace("K", "k");
/** @param {number} part @param {number} total */
export const percent = (part, total) => `${total ? Math.round((100 * part) / total) : 0}%`;
/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
/** @param {string} at */
export const clock = (at) => clockTime.format(new Date(at));
/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

/** @param {string} at */
export function ago(at) {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : new Date(at).toLocaleDateString();
}

/** Returns the start of text, on one line. @param {string} text */
export function snippet(text) {
  return text.slice(0, 200).replace(/\s+/g, " ").trim() + (text.length > 200 ? "…" : "");
}

/** @param {Part[] | undefined} parts @param {string} [kind] */
export function textOf(parts = [], kind = "text") {
  return parts.map((part) => (part.kind === kind && part.text) || "").join("");
}

/** Spells out the characters that could hide or reorder what someone approves. @param {string} text */
export function reveal(text) {
  return text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/** Indents JSON without parsing its values, so that large numbers stay exact. Other text is kept. @param {string} json */
export function indent(json) {
  try {
    JSON.parse(json);
  } catch {
    return json;
  }
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + line();
    if (token === "}" || token === "]") return depth--, line() + token;
    if (token === ",") return token + line();
    return token === ":" ? ": " : token.trim();
  });
}

/** @type {Record<string, string>} */
const stages = {
  preview: "Previewed large results",
  trim: "Trimmed old results",
  drop: "Dropped optional context",
  summary: "Summarised the history",
  overflow: "The provider refused the size",
};

/** @param {Relief} relief */
export function reliefTitle({ stage, summary }) {
  return stage === "summary" && !summary ? "Tried to summarise the history" : (stages[stage] ?? stage);
}

/** @param {Relief} relief */
export function reliefSizes({ before, after }) {
  return before && after ? `${number(before)} → ${number(after)} tokens` : "";
}
