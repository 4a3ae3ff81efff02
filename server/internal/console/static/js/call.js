// @ts-check
// One tool call in the chat: a line that opens to its arguments and result.
/** @import {Call} from "./calls.js" */
/** @import {SendAnswer} from "./wait.js" */
import { codeBlock, images } from "./code.js";
import { decisionName } from "./describe.js";
import { button, disclosure, el, fill } from "./dom.js";
import { duration, indent, snippet, textOf } from "./format.js";
import { waitForm } from "./wait.js";

/**
 * Draws a call into its card, which stays open if it was.
 * @param {HTMLElement} card @param {Call} call @param {SendAnswer} send @param {(handle: string) => Promise<unknown>} cancel
 */
export function drawCall(card, call, send, cancel) {
  const { status, answer, elapsed, waits, handle, cancelled, result } = call;
  const outcome = status === "done" ? duration(elapsed ?? 0) : status === "unknown" ? "outcome unknown" : status;
  const summary = [
    el("span", `dot ${status}`),
    el("span", "name", call.name),
    el("span", "muted clipped", gistOf(call.arguments)),
    handle && el("span", "tag", `background ${handle}`),
    cancelled && el("span", "tag", "cancelled"),
    answer && el("span", "tag", decisionName(answer.decision).toLowerCase()),
    el("span", "outcome", status === "done" && elapsed === undefined ? status : outcome),
  ];
  const open = card.querySelector("details")?.open;
  card.dataset.status = status;
  fill(card, disclosure("", summary, () => details(call), open), waits.map((wait) => waitForm(call, wait, send)),
    handle && !result && !cancelled && el("div", "actions", button("Cancel", "quiet", () => cancel(handle))));
}

/** @param {Call} call */
function details({ arguments: given, result }) {
  return [
    el("p", "label", "Arguments"),
    codeBlock(indent(given)),
    result && el("p", "label", result.is_error ? "Error" : "Result"),
    result && codeBlock(indent(textOf(result.content)) || "(no text)"),
    ...images(result?.content),
  ];
}

/** @param {string} json */
function gistOf(json) {
  try {
    return snippet(Object.values(JSON.parse(json)).map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(" · "));
  } catch {
    return snippet(json);
  }
}
