// @ts-check
// Blocks of literal content: code, diffs, tool results and images.
/** @import {Part} from "./types.js" */
import { button, el, fill } from "./dom.js";
import { count } from "./format.js";

/** So much of a block is laid out at a time. */
const pageChars = 20_000;

/** @param {string} text @param {string} [language] "diff" colours the lines */
export function codeBlock(text, language = "") {
  const pre = el("pre", { tabindex: 0 });
  let shown = 0;
  const more = button("", "more", () => show(shown * 10));
  /** @param {number} chars */
  function show(chars) {
    shown = chars;
    const part = text.slice(0, shown);
    fill(pre, language === "diff" ? part.replace(/\n$/, "").split("\n").map(diffLine) : part);
    more.hidden = text.length <= shown;
    more.textContent = more.hidden ? "" : `Show more (${count(text.length - shown, "character")} left)`;
  }
  show(pageChars);
  return el("div", "code", pre, more, copyButton(text));
}

/** @param {string} line */
function diffLine(line) {
  const kind = /^(@@|--- |\+\+\+ )/.test(line) ? "place" : { "+": "added", "-": "removed" }[line[0]];
  return el("span", `line ${kind ?? ""}`, `${line}\n`);
}

/** There is none where the browser has no clipboard, as on plain HTTP to another host. @param {string} text */
function copyButton(text) {
  if (!navigator.clipboard) return null;
  const copy = button("Copy", "copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  return copy;
}

/** Returns the images that are stored in a message or a result. @param {Part[] | undefined} parts */
export function images(parts = []) {
  return parts.map(({ image }) => {
    if (!image) return null;
    if (!/^image\/(png|jpeg|gif|webp)$/.test(image.media_type)) return el("p", "muted", `An image of type ${image.media_type}`);
    return el("img", { class: "stored", alt: "An attached image", src: `data:${image.media_type};base64,${image.data}` });
  });
}
