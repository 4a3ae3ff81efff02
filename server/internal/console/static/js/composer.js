// @ts-check
// The box that sends a prompt, steers a run or stops it.
/** @import {Phase} from "./types.js" */
import { button, el, form } from "./dom.js";

/** @typedef {{input: string, follow_up: boolean, idempotency_key: string}} Prompt */

/** Unsent text, by session. @type {Map<string, string>} */
const drafts = new Map();

/** @type {Record<Phase, [placeholder: string, action: string]>} */
const wording = {
  terminal: ["Send a message", "Send"],
  active: ["Steer the run at its next step", "Steer"],
  waiting: ["Add a message for when the run goes on", "Queue"],
};

export class Composer {
  input = el("textarea", { id: "prompt", rows: 1, "aria-label": "Message" });
  #submit = el("button", "primary");
  #followUp = el("input", { type: "checkbox" });
  #whileRunning;
  /** Stays the same until the text changes, so that sending again after a failure cannot send twice. */
  #key = "";

  /** @param {string} session @param {(prompt: Prompt) => Promise<void>} send @param {() => Promise<unknown>} stop */
  constructor(session, send, stop) {
    this.#whileRunning = el("span", "while-running",
      el("label", { title: "Start a run of its own when this one ends" }, this.#followUp, "After this run"),
      button("Stop", "danger stop", () => stop().then(() => this.takeLostFocus(this.element))));
    this.element = form("composer", () => this.#send(session, send),
      this.input,
      el("div", "actions", el("span", "hint", "Enter to send · Shift+Enter for a new line"), this.#whileRunning, this.#submit));
    this.input.value = drafts.get(session) ?? "";
    this.input.addEventListener("input", () => {
      this.#key = "";
      drafts.set(session, this.input.value);
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.element.requestSubmit();
    });
  }

  /** Takes the focus from a control that is going away, unless the user has moved on. @param {HTMLElement} from holds that control */
  takeLostFocus(from) {
    const focused = document.activeElement;
    if (focused === document.body || (from.contains(focused) && !focused?.matches("summary"))) this.input.focus();
  }

  /** @param {Phase} phase */
  update(phase) {
    const [placeholder, action] = wording[phase];
    this.input.placeholder = placeholder;
    if (this.#submit.textContent !== action) this.#submit.textContent = action;
    this.#whileRunning.hidden = phase === "terminal";
  }

  /** @param {string} session @param {(prompt: Prompt) => Promise<void>} send */
  async #send(session, send) {
    const input = this.input.value;
    if (!input.trim()) return;
    const key = this.#key || crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.input.value = this.#key = "";
    try {
      await send({ input, follow_up: this.#followUp.checked, idempotency_key: key });
      this.#followUp.checked = false;
    } catch (error) {
      if (!this.input.value) this.#key = key;
      this.input.value = input + this.input.value;
      throw error;
    } finally {
      drafts.set(session, this.input.value);
    }
  }
}
