// @ts-check
// The conversation, with the reply in progress and the composer.
/** @import {Call} from "./calls.js" */
/** @import {Entry, Journal} from "./journal.js" */
/** @import {Message} from "./types.js" */
import { post, sessionPath } from "./api.js";
import { drawCall } from "./call.js";
import { codeBlock, images } from "./code.js";
import { Composer } from "./composer.js";
import { describe } from "./describe.js";
import { button, disclosure, el, fill } from "./dom.js";
import { clock, count, percent, short, textOf } from "./format.js";
import { Markdown } from "./markdown.js";
import { linkTo } from "./route.js";
import { Tail } from "./tail.js";
import { passiveWait } from "./wait.js";

export class Chat {
  #id;
  #journal;
  #tail;
  #draft = new Markdown();
  #thinking = el("p", "thinking");
  #status = el("p", { class: "status", role: "status" });
  #retry = button("Retry", "retry", () => this.#sendRetry());
  #queued = el("div", "items");
  #empty = el("p", "empty", "Nothing has been said yet.");
  /** The cards of calls that have not ended, with what each shows. @type {Map<HTMLElement, Call>} */
  #open = new Map();
  /** How many rewinds the conversation was built after. */
  #rewinds = 0;

  /** @param {string} id @param {Journal} journal */
  constructor(id, journal) {
    this.#id = id;
    this.#journal = journal;
    const live = el("div", "live", this.#thinking, this.#draft.element, this.#status, this.#retry);
    this.#tail = new Tail(journal.conversation, (entry) => this.#build(entry), "Conversation", this.#empty, live, this.#queued);
    this.composer = new Composer(id, (prompt) => this.#send(prompt), () => post(sessionPath(id, "/stop")));
    this.element = el("section", "chat", this.#tail.element, this.composer.element);
  }

  update() {
    const { calls, conversation, draft, phase, queued, delay, retryable, rewinds } = this.#journal;
    if (this.#rewinds < rewinds.length) {
      this.#rewinds = rewinds.length;
      this.#open.clear();
      this.#tail.reset();
    }
    this.#tail.update();
    for (const [card, shown] of this.#open) {
      if (calls.get(shown.id) !== shown) this.#drawCall(card, shown.id);
    }
    this.#draft.show(draft.text);
    this.#thinking.textContent = draft.text ? "" : draft.reasoning.slice(-600);
    const status = statusOf(this.#journal);
    if (this.#status.textContent !== status) fill(this.#status, status && el("span", `dot ${delay?.parked ? "waiting" : phase}`), status);
    this.#retry.hidden = !retryable && !delay?.parked;
    fill(this.#queued, queued.map((text) => el("div", "user queued", text)));
    this.#empty.hidden = conversation.length + queued.length > 0;
    this.composer.update(phase);
  }

  /** @param {import("./composer.js").Prompt} prompt */
  async #send(prompt) {
    const { queued } = this.#journal;
    queued.push(prompt.input);
    this.update();
    this.#tail.scrollToEnd();
    try {
      await post(sessionPath(this.#id, "/prompt"), prompt);
    } catch (error) {
      queued.pop();
      this.update();
      throw error;
    }
  }

  async #sendRetry() {
    await post(sessionPath(this.#id, "/retry"), { run_id: this.#journal.run });
    this.composer.takeLostFocus(this.#retry);
  }

  /** @param {Entry} entry */
  #build({ event, step }) {
    const { message, call } = event;
    if (call) return el("article", "reply", this.#drawCall(el("div", "call"), call.id), el("footer", "", "Workflow, with no model"));
    if (!message) {
      const { topic, title, detail, failed } = describe(event);
      const words = [el("strong", "", title), detail && ` ${detail}`];
      return el("p", `note ${topic} ${failed ? "failed" : ""}`, event.relief ? this.#stepLink(step, words) : el("span", "", words));
    }
    if (event.type === "reply") return this.#reply(message, step);
    if (message.origin === "prompt") return el("div", "user", textOf(message.parts), images(message.parts));
    const label = message.origin === "call" ? "The model got a background call's result" : `Added by the runtime: ${message.origin}`;
    return disclosure("aside", label, () => codeBlock(textOf(message.parts)));
  }

  /** @param {Message} message @param {number} step */
  #reply({ parts, stopped }, step) {
    const reasoning = textOf(parts, "reasoning");
    const usage = this.#journal.steps[step]?.usage;
    const cached = usage?.cached_tokens ? ` · ${percent(usage.cached_tokens, usage.input_tokens)} cached` : "";
    return el("article", "reply",
      reasoning && disclosure("aside", "Reasoning", () => new Markdown().show(reasoning).element),
      new Markdown().show(textOf(parts)).element,
      images(parts),
      parts.map(({ call }) => call && this.#drawCall(el("div", "call"), call.id)),
      el("footer", "", usage && this.#stepLink(step, [`Step ${step} · ${short(usage.input_tokens)} tokens${cached}`]), stopped && " · stopped"));
  }

  /** @param {number} step @param {import("./dom.js").Child[]} label */
  #stepLink(step, label) {
    return el("a", { href: linkTo({ session: this.#id, view: "context", step }), title: "Inspect what the model saw" }, label);
  }

  /** @param {HTMLElement} card @param {string} id */
  #drawCall(card, id) {
    const call = this.#journal.calls.get(id);
    if (!call) return card;
    if (call.result) this.#open.delete(card);
    else this.#open.set(card, call);
    drawCall(card, call, async (pending, json) => {
      await post(sessionPath(this.#id, `/answers/${encodeURIComponent(pending)}`), json);
      this.composer.takeLostFocus(card);
    }, (handle) => post(sessionPath(this.#id, `/background/${encodeURIComponent(handle)}/cancel`)));
    return card;
  }
}

/** @param {Journal} journal */
function statusOf({ delay, summarising, phase, calls }) {
  if (delay) return `${delay.parked ? "Parked until" : "Trying again at"} ${clock(delay.until)}: ${delay.message}`;
  if (summarising) return "Summarising the history";
  if (phase === "active") return "Working";
  const open = calls.open();
  if (phase === "terminal") return open.length > 0 ? `${count(open.length, "call")} in the background` : "";
  const waits = open.flatMap((call) => (call.handle ? [] : call.waits)).map(passiveWait);
  return (waits.every(Boolean) && waits[0]) || "Waiting for an answer";
}
