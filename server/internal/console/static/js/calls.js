// @ts-check
// Folds a session's events into where each tool call stands.
/** @import {Answer, Lease, Pending, SessionEvent, ToolCall, ToolResult} from "./types.js" */

/** @typedef {Pending & {lease?: Lease}} Wait */

/**
 * @typedef {ToolCall & CallProgress} Call
 * @typedef {object} CallProgress
 * @property {"queued" | "running" | "waiting" | "done" | "failed" | "unknown"} status
 * @property {Wait[]} waits are the open ones, of which a durable call may have several
 * @property {string} [handle] is set once the call is in the background
 * @property {boolean} [cancelled]
 * @property {Answer} [answer]
 * @property {ToolResult} [result]
 * @property {number} [startedAt]
 * @property {number} [elapsed] in milliseconds
 */

export class Calls {
  /** A call is replaced when it changes. @type {Map<string, Call>} */
  #all = new Map();
  /** The ids of the calls that have no result. @type {Set<string>} */
  #open = new Set();

  /** @param {string} id */
  get(id) {
    return this.#all.get(id);
  }

  /** Returns the calls that have no result. */
  open() {
    return [...this.#open].flatMap((id) => this.#all.get(id) ?? []);
  }

  /** @param {SessionEvent} event */
  apply(event) {
    const { type, message, call, pending, lease, background } = event;
    for (const part of message?.parts ?? []) {
      if (part.call) this.#put({ ...part.call, status: "queued", waits: [] });
    }
    if (type === "called" && call) this.#put({ id: call.id, name: call.name, arguments: JSON.stringify(call.arguments), status: "queued", waits: [] });
    if (type === "run_parked") {
      for (const open of this.open()) {
        if (open.status === "running" && open.handle === background) this.#put({ ...open, status: "queued" });
      }
    }
    const known = lease
      ? this.open().find(({ waits }) => waits.some(({ id }) => id === lease.pending_id))
      : this.#all.get(call?.id ?? pending?.call_id ?? "");
    const progress = known && progressOf(known, event);
    if (progress) this.#put({ ...known, ...progress });
  }

  /** @param {Call} call */
  #put(call) {
    this.#all.set(call.id, call);
    if (call.result) this.#open.delete(call.id);
    else this.#open.add(call.id);
  }
}

/** Returns what an event changes of a call, if anything. @param {Call} known @param {SessionEvent} event @returns {Partial<CallProgress> | undefined} */
function progressOf({ status, waits, startedAt }, { type, call, pending, answer, lease, at = "" }) {
  switch (type) {
    case "call_started":
      return { status: waits.length > 0 ? "waiting" : "running", startedAt: Date.parse(at) };
    case "call_step_started":
      return status === "queued" ? { status: "running" } : undefined;
    case "call_undone":
      return { status: "queued", startedAt: undefined };
    case "call_waiting":
      return pending && { status: "waiting", waits: [...waits, pending] };
    case "answered": {
      const left = waits.filter(({ id }) => id !== pending?.id);
      const byItself = pending?.kind === "timer" || pending?.kind === "signal";
      return { status: left.length > 0 ? "waiting" : "queued", waits: left, ...(byItself ? {} : { answer }) };
    }
    case "call_claimed":
    case "claim_lapsed": {
      const held = type === "call_claimed" ? lease : undefined;
      return { waits: waits.map((wait) => (wait.id === lease?.pending_id ? { ...wait, lease: held } : wait)) };
    }
    case "call_cancelled":
      return { cancelled: true, waits: [] };
    case "call_ended": {
      if (call?.detached) return { status: "queued", handle: call.detached, waits: [] };
      const outcome = call?.outcome_unknown ? "unknown" : call?.result?.is_error ? "failed" : "done";
      return { status: outcome, waits: [], result: call?.result, elapsed: startedAt && Date.parse(at) - startedAt };
    }
  }
}
