// @ts-check
// Says in a few words what a stored event is.
/** @import {SessionEvent} from "./types.js" */
import { clock, number, percent, reliefSizes, reliefTitle, snippet, textOf } from "./format.js";

/** @typedef {"run" | "message" | "tool" | "state" | "context" | "config"} Topic */
/** @typedef {{topic: Topic, title: string, detail?: string, failed?: boolean}} Description */

/** @type {Record<string, string>} */
const decisions = { approve: "Approved", approve_always: "Approved for the session", reject: "Rejected" };

/** @param {string | undefined} decision */
export const decisionName = (decision) => decisions[decision ?? ""] ?? "Answered";

/** @param {string} word */
const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");

/** Describes an event of a workflow, a step, a signal or a claim, and no other. @param {SessionEvent} event @returns {Description | undefined} */
function describeDurable({ type, call, pending, answer, lease, text }) {
  /** @param {string} title @param {string | undefined} detail @param {boolean} [failed] @returns {Description} */
  const about = (title, detail, failed) => ({ topic: "tool", title, detail, failed });
  if (call?.step) {
    const { name, error, outcome_unknown, retry } = call.step;
    const ended = outcome_unknown ? "of unknown outcome" : retry ? "to be tried again" : error ? "failed" : "ended";
    return about(`Call step ${type === "call_step_started" ? "started" : ended}`, `${call.name}: ${name} ${snippet(error ?? "")}`, Boolean(error));
  }
  if (call?.detached) return about("Call moved to the background", `${call.name} as ${call.detached}`);
  if (lease) return about(type === "call_claimed" ? `Claimed until ${clock(lease.until)}` : "Claim ran out", `attempt ${lease.attempt}`);
  if (type === "called") return about("Workflow started", call?.name);
  if (type === "call_paused" || type === "call_cancelled") return about(capital(type), call?.name);
  if (type === "signal") return about("Signal", text + (answer?.by ? `, by ${answer.by}` : ""));
  if (answer && answer.decision !== "reject" && pending?.kind === "timer") return about("Timer ended", pending.tool);
  if (answer && answer.decision !== "reject" && pending?.kind === "signal") return about("Signal taken", pending.tool);
}

/** @param {SessionEvent} event @returns {Description} */
export function describe(event) {
  const durable = describeDurable(event);
  if (durable) return durable;
  const { type, message, step, call, pending, answer, action, relief, result, delay } = event;
  if (delay) {
    const title = type === "run_parked" ? `Parked until ${clock(delay.until)}` : `Attempt ${delay.attempt} failed`;
    return { topic: "run", title, detail: `${delay.message} (${delay.code})`, failed: true };
  }
  if (event.handed_off) return { topic: "run", title: `Handed from ${event.handed_off.from} to ${event.handed_off.to}`, detail: event.handed_off.reason };
  if (event.rewound) {
    const tools = [...new Set(event.rewound.effects.map(({ tool }) => tool))].join(", ");
    return { topic: "message", title: "Rewound to here", detail: tools && `Calls on other branches are not undone: ${tools}` };
  }
  if (type === "renamed") return { topic: "config", title: "Renamed", detail: event.text };
  if (type === "run_retried") return { topic: "run", title: "Run retried" };
  if (type === "call_undone") return { topic: "tool", title: "Call put off", detail: call?.name };
  if (type === "merged") {
    const changed = [...new Set(event.changes?.map((change) => change.key))].join(", ") || "no change";
    if (!relief) return { topic: "state", title: "State merged", detail: changed + (event.conflicts ? `; conflicts: ${event.conflicts}` : "") };
  }
  if (type === "compaction_started") return { topic: "context", title: "Summary started", detail: relief?.reason };
  if (relief) {
    const detail = reliefSizes(relief) || relief.reason;
    return { topic: "context", title: reliefTitle(relief), detail, failed: type === "compaction_failed" };
  }
  if (message) {
    const calls = message.parts.flatMap((part) => part.call?.name ?? []).join(", ");
    return { topic: "message", title: message.origin === "call" ? "Background result" : capital(message.origin ?? "reply"), detail: snippet(textOf(message.parts)) || calls };
  }
  if (step) {
    const cached = percent(step.usage.cached_tokens, step.usage.input_tokens);
    return { topic: "context", title: `Step ${step.index}`, detail: `${step.model} · ${number(step.usage.input_tokens)} tokens · ${cached} cached` };
  }
  if (call) {
    const failed = call.result?.is_error;
    const title = failed ? "Call failed" : call.result ? "Call ended" : "Call started";
    return { topic: "tool", title, detail: `${call.name} ${snippet(textOf(call.result?.content))}`, failed };
  }
  if (pending) {
    const title = answer ? decisionName(answer.decision) : `Waiting: ${pending.kind}`;
    return { topic: "tool", title, detail: pending.tool + (answer?.by ? `, by ${answer.by}` : "") };
  }
  if (action) return { topic: "config", title: `${capital(action.kind)} changed`, detail: action.names?.join(", ") };
  if (result?.stop_reason === "cancelled") return { topic: "run", title: "Run stopped" };
  if (result?.error) return { topic: "run", title: "Run did not complete", detail: `${result.error.message} (${result.error.code})`, failed: true };
  if (type === "discarded") return { topic: "message", title: "Input discarded", detail: event.text, failed: true };
  if (type === "context_set") return { topic: "context", title: "Context pushed", detail: event.contributions?.map((c) => c.key).join(", ") };
  return { topic: "run", title: capital(type), detail: result?.stop_reason ?? event.run_id };
}
