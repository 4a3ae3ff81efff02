// @ts-check
// The tokens of each step, stacked by part, over the share that was cached.
// Each series is one path, so the number of elements does not grow with the steps.
/** @import {Journal} from "./journal.js" */
/** @import {RequestPart, Step} from "./types.js" */
import { el, fill, set, svg } from "./dom.js";
import { number, short } from "./format.js";

/** The parts of a request, in its own order. @type {RequestPart[]} */
export const requestParts = ["tools", "system", "schema", "memory", "summary", "history", "snapshot"];

// The layout, in pixels from the top left.
const left = 46;
const plot = { top: 20, bottom: 190 };
const strip = { top: 204, bottom: 232 };
const height = 252;
const widestSlot = 56;

export class Chart {
  element = el("div", { class: "chart", tabindex: 0, role: "slider", "aria-label": "Tokens by step", "aria-valuemin": 0 });
  #journal;
  #cursor = svg("rect", { class: "cursor", y: 2, height: strip.bottom + 2, rx: 4 });
  #chosen = 0;
  #toBudget = true;
  /** The width that one step has. */
  #slot = 1;
  /** What the picture was drawn from. */
  #drawn = "";

  /** @param {Journal} journal @param {(step: number) => void} choose @param {(step?: number) => void} hover */
  constructor(journal, choose, hover) {
    this.#journal = journal;
    /** @param {number} step */
    const within = (step) => Math.max(0, Math.min(step, journal.steps.length - 1));
    /** @param {MouseEvent} event */
    const under = (event) => within(Math.floor((event.clientX - this.element.getBoundingClientRect().left - left) / this.#slot));
    this.element.addEventListener("click", (event) => choose(under(event)));
    this.element.addEventListener("mousemove", (event) => hover(under(event)));
    this.element.addEventListener("mouseleave", () => hover());
    this.element.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity }[event.key];
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      hover();
      choose((this.#chosen = within(this.#chosen + move)));
    });
    new ResizeObserver(() => this.update(this.#chosen, this.#toBudget)).observe(this.element);
  }

  /** @param {number} chosen @param {boolean} toBudget makes the scale reach the budget, however small the requests are */
  update(chosen, toBudget) {
    const { steps } = this.#journal;
    const width = this.element.clientWidth;
    this.#chosen = chosen;
    this.#toBudget = toBudget;
    if (!steps[chosen] || width <= left) return;
    const inputs = `${steps.length} ${width} ${toBudget}`;
    if (this.#drawn !== inputs) fill(this.element, this.#draw(width));
    this.#drawn = inputs;
    const cursorWidth = Math.max(this.#slot, 3);
    set(this.#cursor, { x: left + (chosen + 0.5) * this.#slot - cursorWidth / 2, width: cursorWidth });
    set(this.element, {
      "aria-valuemax": steps.length - 1,
      "aria-valuenow": chosen,
      "aria-valuetext": `Step ${chosen}, ${number(steps[chosen].estimate)} tokens`,
    });
  }

  /** @param {number} width */
  #draw(width) {
    const { steps, totals } = this.#journal;
    const most = steps.reduce((top, step) => Math.max(top, this.#toBudget ? step.budget : 0), Math.max(totals.peak, 1));
    /** @param {number} tokens */
    const y = (tokens) => plot.bottom - (tokens / most) * (plot.bottom - plot.top);
    this.#slot = Math.min((width - left) / steps.length, widestSlot);
    const stacked = steps.map(() => 0);
    /** @param {Step} step */
    const cachedTop = ({ usage }) => strip.bottom - (usage.cached_tokens / (usage.input_tokens || 1)) * (strip.bottom - strip.top);
    return svg("svg", { width, height, "aria-hidden": "true" },
      ticks(most, 4).flatMap((tokens) => [
        svg("path", { class: "grid", d: `M${left} ${y(tokens)}H${width}` }),
        label(short(tokens), left - 8, y(tokens) + 4, "end"),
      ]),
      requestParts.map((part) => this.#bars(`part ${part}`, (step, i) => [y(stacked[i]), y((stacked[i] += step.tokens[part]))])),
      this.#bars("uncached", () => [strip.bottom, strip.top]),
      this.#bars("cached", (step) => [strip.bottom, cachedTop(step)]),
      label("cached", left - 6, strip.bottom - 10, "end"),
      this.#limit("pressure", (step) => step.pressure_line, y, width),
      this.#limit("budget", (step) => step.budget, y, width),
      this.#marks(),
      ticks(steps.length - 1, (steps.length * this.#slot) / 50)
        .filter((step) => this.#centre(step) < width - 4 * String(step).length)
        .map((step) => label(String(step), this.#centre(step), height - 3, "middle")),
      label("step", left - 8, height - 3, "end"),
      this.#cursor);
  }

  /** @param {number} step */
  #centre(step) {
    return left + (step + 0.5) * this.#slot;
  }

  /** @param {string} className @param {(step: Step, i: number) => number[]} span gives a bar's bottom and top */
  #bars(className, span) {
    const width = this.#slot < 5 ? this.#slot : this.#slot * 0.76;
    const bars = this.#journal.steps.map((step, i) => {
      const [bottom, top] = span(step, i);
      return top < bottom ? `M${this.#centre(i) - width / 2} ${bottom}V${top}h${width}V${bottom}z` : "";
    });
    return svg("path", { class: className, d: bars.join("") });
  }

  /** @param {string} name @param {(step: Step) => number} of @param {(tokens: number) => number} y @param {number} width */
  #limit(name, of, y, width) {
    const { steps } = this.#journal;
    const first = of(steps[0]);
    const line = steps.map((step, i) => (i > 0 && of(step) !== of(steps[i - 1]) ? `H${left + i * this.#slot}V${y(of(step))}` : ""));
    return svg("g", { class: `limit ${name}` },
      svg("path", { d: `M${left} ${y(first)}${line.join("")}H${width}` }),
      label(`${name} ${short(first)}`, left + 4, y(first) + (name === "budget" ? 13 : -5), "start"));
  }

  /** A diamond marks a summary, and a triangle any lighter relief. */
  #marks() {
    const shapes = { summary: "", trim: "" };
    for (const [step, stage] of this.#journal.relief) {
      if (step >= this.#journal.steps.length) continue;
      if (stage === "summary") shapes.summary += `M${this.#centre(step)} 5l5 5-5 5-5-5z`;
      else shapes.trim += `M${this.#centre(step)} 14l4.5-8h-9z`;
    }
    return [svg("path", { class: "mark trim", d: shapes.trim }), svg("path", { class: "mark summary", d: shapes.summary })];
  }
}

/** @param {string} text @param {number} x @param {number} y @param {string} anchor */
const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);

/** Returns round whole numbers from 0 up to most, in about as many gaps as wanted. @param {number} most @param {number} wanted */
function ticks(most, wanted) {
  const rough = Math.max(most / wanted, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  return Array.from({ length: Math.floor(most / gap) + 1 }, (_, i) => i * gap);
}
