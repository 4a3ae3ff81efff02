// @ts-check
// Turns Markdown into elements. HTML stays text, and an image becomes a link, so nothing is fetched.
/** @import {Child} from "./dom.js" */
import { Lexer } from "../marked/marked.esm.js";
import { codeBlock } from "./code.js";
import { el } from "./dom.js";

/**
 * The fields of marked's tokens that are read here. Its type says which a token has.
 * @typedef {object} Token
 * @property {string} type
 * @property {string} raw
 * @property {string} text
 * @property {Token[]} [tokens]
 * @property {number} depth
 * @property {string} [lang]
 * @property {string} href
 * @property {boolean} [autolink]
 * @property {boolean} ordered
 * @property {number | ""} start
 * @property {boolean} checked
 * @property {Token[]} items
 * @property {Cell[]} header
 * @property {Cell[][]} rows
 * @typedef {{tokens: Token[], align: string | null}} Cell
 */

/** Longer text is shown as it is, since parsing it could hold up the page. */
const maxChars = 200_000;

/** Markdown that may grow. Only the blocks that changed are built again. */
export class Markdown {
  element = el("div", "markdown");
  /** @type {string[]} */
  #blocks = [];
  #text = "";

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return this;
    this.#text = text;
    const tokens = lex(text);
    const kept = this.#blocks.findIndex((raw, i) => raw !== tokens[i]?.raw);
    if (kept >= 0) this.#blocks.length = kept;
    while (this.element.childNodes.length > this.#blocks.length) this.element.lastChild?.remove();
    for (const token of tokens.slice(this.#blocks.length)) {
      this.#blocks.push(token.raw);
      const built = build(token);
      this.element.append(built instanceof Node ? built : el("p", "", built));
    }
    return this;
  }
}

/** @param {string} text @returns {Token[]} */
function lex(text) {
  const literal = /** @type {Token[]} */ ([{ type: "html", raw: text }]);
  try {
    return text.length > maxChars ? literal : Lexer.lex(text).filter((/** @type {Token} */ t) => t.type !== "space" && t.type !== "def");
  } catch {
    return literal; // nested too deeply
  }
}

/** @param {{tokens?: Token[]}} parent @returns {Child[]} */
const inner = ({ tokens = [] }) => tokens.flatMap(build);

/** @param {Token} token @returns {Child | Child[]} */
function build(token) {
  switch (token.type) {
    case "paragraph":
      return el("p", "", inner(token));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
    case "hr":
    case "br":
      return el(token.type, "", inner(token));
    case "heading": // the page has h1 and h2
      return el(/** @type {const} */ (["h3", "h4", "h5"])[token.depth - 1] ?? "h6", "", inner(token));
    case "code":
      return codeBlock(token.text, token.lang);
    case "codespan":
      return el("code", "", token.text);
    case "list":
      return el(token.ordered ? "ol" : "ul", { start: token.ordered && token.start }, token.items.map((item) => el("li", "", inner(item))));
    case "checkbox":
      return el("input", { type: "checkbox", disabled: true, checked: token.checked, "aria-label": "Done" });
    case "table":
      return table(token);
    case "link":
      return link(token, inner(token));
    case "image":
      return link(token, [`Image: ${token.text || token.href}`]);
    case "text":
      return token.tokens ? inner(token) : decode(token.text);
    case "escape":
      return token.text;
    case "space":
      return null;
    default:
      return token.raw;
  }
}

/** @param {Token} token */
function table({ header, rows }) {
  /** @param {"th" | "td"} tag @param {Cell[]} cells */
  const row = (tag, cells) => el("tr", "", cells.map((cell) => el(tag, cell.align ?? "", inner(cell))));
  return el("div", "table", el("table", "", el("thead", "", row("th", header)), el("tbody", "", rows.map((cells) => row("td", cells)))));
}

/** Only web and mail addresses become links. Any other stays as it was written. @param {Token} token @param {Child[]} label */
function link(token, label) {
  const href = token.autolink ? token.href : decode(token.href);
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return token.raw;
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}

/** @type {Record<string, string>} */
const entities = {
  "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&nbsp;": "\u00a0",
  "&mdash;": "—", "&ndash;": "–", "&hellip;": "…", "&rarr;": "→", "&times;": "×", "&copy;": "©",
};

/** Resolves the named references that are common in replies. The lexer has done the numeric ones. @param {string} text */
const decode = (text) => text.replace(/&[a-z]+;/g, (name) => entities[name] ?? name);
