// @ts-check
// The context inspector: totals, the chart, and the explanation of the chosen step.
/** @import {Journal} from "./journal.js" */
/** @import {Explanation, Step} from "./types.js" */
import { get, sessionPath } from "./api.js";
import { Chart, requestParts } from "./chart.js";
import { button, el, fill, icon, messageOf } from "./dom.js";
import { explain } from "./explanation.js";
import { clock, number, percent, short } from "./format.js";
import { currentRoute, replaceRoute } from "./route.js";

/** An explanation reads the journal, so it is asked for once the choice has rested so long. */
const settleMs = 120;

export class Inspector {
  #id;
  #journal;
  #chart;
  #totals = el("dl", "totals");
  #legend = el("ul", "legend");
  #toBudget = el("input", { type: "checkbox" });
  #scaleChosen = false;
  #title = el("h2");
  #usage = el("p", "muted usage");
  #facets = el("div", "facets");
  #empty = el("p", "empty", "Each request to the model will be charted here.");
  #body;
  #chosen = 0;
  /** @type {number | undefined} */
  #hovered;
  /** What the explanation on show was asked for, and how to call it off. */
  #asked = "";
  #asking = new AbortController();

  /** @param {string} id @param {Journal} journal */
  constructor(id, journal) {
    this.#id = id;
    this.#journal = journal;
    this.#chart = new Chart(journal, (step) => replaceRoute({ step }), (step) => {
      this.#hovered = step;
      this.#drawLegend();
    });
    this.#toBudget.addEventListener("change", () => {
      this.#scaleChosen = true;
      this.update();
    });
    this.#body = el("div", "",
      this.#totals,
      el("div", "card",
        el("header", "", el("h2", "", "Tokens per step"), el("label", "", this.#toBudget, "Scale to the budget")),
        this.#chart.element,
        this.#legend),
      el("header", "chosen", this.#title, this.#stepper(), this.#usage),
      this.#facets);
    this.element = el("section", { class: "inspector", "aria-label": "Context inspector" }, this.#empty, this.#body);
  }

  update() {
    const { steps, totals, relief, mergedStep } = this.#journal;
    const last = steps.at(-1);
    this.#empty.hidden = Boolean(last);
    this.#body.hidden = !last;
    if (!last) return;
    this.#chosen = Math.min(currentRoute().step ?? Infinity, last.index);
    const asked = `${this.#chosen} ${mergedStep >= this.#chosen}`;
    if (asked !== this.#asked) this.#explain(steps[this.#chosen]);
    this.#asked = asked;

    // Against the budget, a short conversation would be a flat line.
    if (!this.#scaleChosen) this.#toBudget.checked = totals.peak > last.budget / 5;
    this.#chart.update(this.#chosen, this.#toBudget.checked);
    this.#drawLegend();
    const summaries = [...relief.values()].filter((stage) => stage === "summary").length;
    fill(this.#totals,
      total("Steps", number(steps.length), `${number(relief.size)} with relief, ${number(summaries)} by summary`),
      total("Largest request", short(totals.peak), `${percent(totals.peak, last.budget)} of the ${short(last.budget)} budget`),
      total("Cached", percent(totals.cached, totals.input), `of ${short(totals.input)} input tokens`));
  }

  #stepper() {
    /** @param {number | undefined} step */
    const go = (step) => step !== undefined && this.#journal.steps[step] && replaceRoute({ step });
    const relieved = () => [...this.#journal.relief.keys()].filter((step) => this.#journal.steps[step]);
    return el("div", "actions",
      button("Next relief", "quiet", () => go(relieved().find((step) => step > this.#chosen) ?? relieved()[0])),
      button("Latest", { class: "quiet", title: "Follow the latest step" }, () => replaceRoute({ step: undefined })),
      button(icon("left"), { class: "square", "aria-label": "Previous step" }, () => go(this.#chosen - 1)),
      button(icon("right"), { class: "square", "aria-label": "Next step" }, () => go(this.#chosen + 1)));
  }

  #drawLegend() {
    const { index, tokens } = this.#journal.steps[this.#hovered ?? this.#chosen];
    const parts = requestParts.filter((part) => tokens[part] > 0);
    fill(this.#legend,
      el("li", "", el("b", "", `Step ${index}`)),
      parts.map((part) => el("li", "", el("span", `swatch part ${part}`), part, el("b", "", number(tokens[part])))),
      el("li", "marks", el("span", "mark trim", "▼"), "trimmed or dropped", el("span", "mark summary", "◆"), "summarised"));
  }

  /** @param {Step} step */
  async #explain({ index, model, at, usage, usage_estimated: estimated }) {
    this.#title.textContent = `Step ${index}`;
    this.#usage.textContent =
      `${model} at ${clock(at)} · ${estimated ? "about " : ""}${number(usage.input_tokens)} tokens in, ` +
      `${number(usage.cached_tokens)} cached (${percent(usage.cached_tokens, usage.input_tokens)}) · ${number(usage.output_tokens)} out`;
    this.#asking.abort();
    const { signal } = (this.#asking = new AbortController());
    this.#facets.setAttribute("aria-busy", "true");
    await new Promise((rested) => setTimeout(rested, settleMs));
    try {
      fill(this.#facets, explain(/** @type {Explanation} */ (await get(sessionPath(this.#id, `/steps/${index}`), signal))));
    } catch (error) {
      if (signal.aborted) return;
      fill(this.#facets, el("p", "empty", `${messageOf(error)} `, button("Try again", "", () => this.#explain(this.#journal.steps[index]))));
    }
    this.#facets.removeAttribute("aria-busy");
  }
}

/** @param {string} name @param {string} value @param {string} remark */
const total = (name, value, remark) => el("div", "", el("dt", "", name), el("dd", "value", value), el("dd", "muted", remark));
