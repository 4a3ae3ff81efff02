// @ts-check
// Every stored event, in order, each of which opens to its JSON.
/** @import {Entry, Journal} from "./journal.js" */
/** @import {Topic} from "./describe.js" */
import { describe } from "./describe.js";
import { button, disclosure, el, fill } from "./dom.js";
import { clock } from "./format.js";
import { linkTo } from "./route.js";
import { Tail } from "./tail.js";
import { tree } from "./tree.js";

/** @type {[Topic | "all", string][]} */
const filters = [["all", "All"], ["message", "Messages"], ["tool", "Tools"], ["state", "State"], ["context", "Context"], ["config", "Configuration"]];

export class Timeline {
  #journal;
  #holder = el("div", "holder");
  #empty = el("p", "empty", "There are no such events.");
  /** @type {Topic | "all"} */
  #topic = "all";
  /** The entries that pass the filter, of the first #read. @type {Entry[]} */
  #shown = [];
  #read = 0;
  /** @type {Tail<Entry> | undefined} */
  #tail;

  /** @param {Journal} journal */
  constructor(journal) {
    this.#journal = journal;
    /** @type {HTMLButtonElement[]} */
    const buttons = filters.map(([topic, name], i) =>
      button(name, { class: "chip", "aria-pressed": String(i === 0) }, () => {
        buttons.forEach((other, j) => other.setAttribute("aria-pressed", String(i === j)));
        this.#topic = topic;
        this.#tail = undefined;
        this.update();
      }));
    this.element = el("section", "timeline", el("div", { class: "filters", role: "group", "aria-label": "Show" }, buttons), this.#holder);
  }

  update() {
    if (!this.#tail) {
      this.#read = 0;
      this.#shown = [];
      this.#tail = new Tail(this.#shown, row, "Timeline", this.#empty);
      fill(this.#holder, this.#tail.element);
    }
    for (const entry of this.#journal.timeline.slice(this.#read)) {
      if (this.#topic === "all" || describe(entry.event).topic === this.#topic) this.#shown.push(entry);
    }
    this.#read = this.#journal.timeline.length;
    this.#empty.hidden = this.#shown.length > 0;
    this.#tail.update();
  }
}

/** @param {Entry} entry */
function row({ event, step }) {
  const { topic, title, detail, failed } = describe(event);
  const summary = [
    el("time", { datetime: event.at, title: event.at }, event.at && clock(event.at)),
    el("span", "dot"),
    el("strong", "", title),
    el("span", "muted clipped", detail),
  ];
  return disclosure(`event ${topic} ${failed ? "failed" : ""}`, summary, () => [
    tree(event),
    (event.step || event.relief) && el("a", { href: linkTo({ view: "context", step }) }, `Inspect step ${step}`),
  ]);
}
