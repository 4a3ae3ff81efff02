// @ts-check
// Folds a session's events into what the views show. It touches no DOM.
/** @import {Delay, Phase, SessionEvent, Step} from "./types.js" */
import { Calls } from "./calls.js";
import { textOf } from "./format.js";

/** @typedef {{event: SessionEvent, step: number}} Entry a stored event, and the step that it belongs or leads to */

export class Journal {
  seq = 0;
  /** @type {Phase} */
  phase = "terminal";
  summarising = false;
  /** The latest run's id. */
  run = "";
  /** Why the run is not working, if that is the latest news of it. @type {(Delay & {parked: boolean}) | undefined} */
  delay;
  /** Whether the latest run has failed after it took a prompt. */
  retryable = false;
  #prompted = false;
  /** @type {Entry[]} */
  timeline = [];
  /** The entries that the chat shows, which are those of the current branch. @type {Entry[]} */
  conversation = [];
  /** Each rewind, with the event that it went back to. @type {{seq: number, to: number}[]} */
  rewinds = [];
  calls = new Calls();
  /** @type {Step[]} */
  steps = [];
  /** The latest step whose writes are in the state. */
  mergedStep = -1;
  /** The strongest relief that led to a step, by its index. @type {Map<number, string>} */
  relief = new Map();
  totals = { input: 0, cached: 0, output: 0, peak: 0 };
  draft = { text: "", reasoning: "" };
  /** Prompts sent from this page that the run has not taken yet. @type {string[]} */
  queued = [];

  /** @param {SessionEvent} event */
  apply(event) {
    if (event.type === "text_delta") this.draft.text += event.text;
    if (event.type === "reasoning_delta") this.draft.reasoning += event.text;
    if (event.type === "reset" || event.type === "reply") this.draft = { text: "", reasoning: "" };
    if (event.run_id) this.delay = event.delay && { ...event.delay, parked: event.type === "run_parked" };
    if (event.seq === undefined) return;

    this.seq = event.seq;
    if (event.step) this.#addStep(event.step);
    if (!event.background) this.#trackRun(event);
    this.calls.apply(event);
    const entry = { event, step: this.steps.length - (event.relief ? 0 : 1) };
    if (event.relief && this.relief.get(entry.step) !== "summary") this.relief.set(entry.step, event.relief.stage);
    this.timeline.push(entry);
    if (event.rewound) this.#rewind(event.seq, event.rewound.to);
    else if (isConversation(event)) this.conversation.push(entry);
  }

  /** Refills the conversation with the branch that leads to a rewind. @param {number} seq @param {number} to */
  #rewind(seq, to) {
    this.rewinds.push({ seq, to });
    this.conversation.length = 0;
    let end = seq;
    let next = this.rewinds.length - 1;
    for (let i = this.timeline.length - 1; i >= 0; i--) {
      const entry = this.timeline[i];
      const at = entry.event.seq ?? 0;
      const rewind = this.rewinds[next]?.seq === at ? this.rewinds[next--] : undefined;
      if (at > end) continue;
      if (isConversation(entry.event)) this.conversation.push(entry);
      if (rewind) end = rewind.to;
    }
    this.conversation.reverse();
  }

  /** @param {Step} step */
  #addStep(step) {
    this.steps.push(step);
    if (step.dropped && !this.relief.has(step.index)) this.relief.set(step.index, "drop");
    this.totals.input += step.usage.input_tokens;
    this.totals.cached += step.usage.cached_tokens;
    this.totals.output += step.usage.output_tokens;
    this.totals.peak = Math.max(this.totals.peak, step.estimate);
  }

  /** @param {SessionEvent} event */
  #trackRun({ type, run_id = "", message, result }) {
    // A run that follows a rewind may answer a prompt from before it.
    if (type === "rewound") [this.run, this.#prompted, this.retryable] = ["", true, false];
    if (type === "run_started") [this.run, this.#prompted] = [run_id, this.#prompted && !this.run];
    if (message?.origin === "prompt" || message?.origin === "call") this.#prompted = true;
    if (type.startsWith("run_")) this.retryable = this.#prompted && result?.stop_reason === "failed";
    if (["run_started", "run_retried", "run_parked", "answered"].includes(type)) this.phase = "active";
    if (type === "run_waiting") this.phase = "waiting";
    if (type === "run_ended") this.phase = "terminal";
    if (type === "merged") this.mergedStep = this.steps.length - 1;
    if (type.startsWith("compaction_") || type === "run_ended" || type === "run_parked") this.summarising = type === "compaction_started";
    if (type === "discarded" || message?.origin === "prompt") {
      this.queued.splice(Math.max(this.queued.indexOf(textOf(message?.parts)), 0), 1); // a plugin may have rewritten it
    }
  }
}

/** @param {SessionEvent} event */
function isConversation({ type, message, relief, result }) {
  return Boolean(message || result?.error || (relief && type !== "compaction_started")) || ["discarded", "action", "handed_off", "run_retried", "called", "signal", "rewound"].includes(type);
}
