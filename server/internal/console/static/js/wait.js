// @ts-check
// The forms that answer a waiting call: an approval, a question or an external tool's result.
// A wait that needs no answer gets a line of text.
/** @import {Call, Wait} from "./calls.js" */
/** @import {Pending} from "./types.js" */
import { codeBlock } from "./code.js";
import { button, disclosure, el, form } from "./dom.js";
import { indent, reveal } from "./format.js";

/** @typedef {(pendingID: string, json: string) => Promise<unknown>} SendAnswer */
/** @typedef {(answer: object, editedArguments?: string) => Promise<void>} Reply */

/** @param {Call} call @param {Wait} pending @param {SendAnswer} send */
export function waitForm(call, pending, send) {
  const passive = passiveWait(pending);
  if (passive) return el("p", { class: "wait muted", "data-kind": pending.kind }, passive);
  const fields = el("fieldset", { class: "wait", "data-kind": pending.kind });
  /** @type {Reply} */
  async function reply(answer, editedArguments) {
    const json = JSON.stringify({ ...answer, by: "console" });
    const focused = document.activeElement;
    fields.disabled = true;
    try {
      await send(pending.id, editedArguments ? `${json.slice(0, -1)},"arguments":${editedArguments}}` : json);
    } catch (error) {
      fields.disabled = false;
      if (focused instanceof HTMLElement) focused.focus();
      throw error;
    }
  }
  // A sub-agent's wait is about a call of its own. The model's text keeps large numbers exact.
  const given = indent(pending.tool === call.name && !call.answer ? call.arguments : JSON.stringify(pending.arguments));
  fields.append(...(pending.kind === "approval" ? approval(pending, given, reply) : question(pending, given, reply)));
  if (pending.expires_at) fields.append(el("p", "muted", `Expires ${moment(pending.expires_at)}`));
  return fields;
}

/** @param {string} at */
const moment = (at) => new Date(at).toLocaleString();

/** Describes a wait that ends with no answer from the user, and no other. @param {Wait} wait */
export function passiveWait({ kind, name, expires_at, lease }) {
  const until = expires_at ? ` until ${moment(expires_at)}` : "";
  if (kind === "timer") return `Sleeping${until}`;
  if (kind === "signal") return `Waiting for ${name ? `the signal “${name}”` : "a signal"}${until}`;
  return lease ? `Claimed by a worker until ${moment(lease.until)}` : "";
}

/** @param {Pending} pending @param {string} given @param {Reply} reply */
function approval({ tool, prompt, name, relayed_id }, given, reply) {
  const isStep = Boolean(name) && !relayed_id; // of a call that has started, so its arguments are fixed
  const editor = el("textarea", { class: "mono", rows: 6, spellcheck: "false", "aria-label": "Arguments" }, given);
  const reason = el("input", { placeholder: "Reason", "aria-label": "Reason to reject" });
  /** @param {string} decision */
  function approve(decision) {
    const edited = editor.value === given ? undefined : editor.value;
    if (edited !== undefined) JSON.parse(edited);
    return reply({ decision }, edited);
  }
  return [
    el("legend", "", "Allow ", el("code", "", tool), "?"),
    codeBlock(reveal(prompt || given), /^--- .*\n\+\+\+ /m.test(prompt ?? "") ? "diff" : ""),
    isStep ? "" : disclosure("aside", "Edit the arguments", () => editor),
    form("actions", () => reply({ decision: "reject", error: reason.value }),
      button("Approve", "primary", () => approve("approve")),
      !isStep && button("Always", { title: "Also approve this same call for the rest of the session" }, () => approve("approve_always")),
      reason,
      el("button", "danger", "Reject")),
  ];
}

/** @param {Pending} pending @param {string} given @param {Reply} reply */
function question({ kind, tool, prompt, payload }, given, reply) {
  const label = kind === "external" ? "The tool's result" : "Your answer";
  const text = el("input", { placeholder: label, "aria-label": label, required: true });
  const options = Array.isArray(payload?.options) ? payload.options.map(String) : [];
  const details = kind === "external" ? given : payload && options.length === 0 && JSON.stringify(payload, null, 2);
  return [
    el("legend", "", prompt || `The application is to run ${tool}. You can answer in its place.`),
    details ? codeBlock(reveal(details)) : "",
    options.length > 0 ? el("div", "actions", options.map((option) => button(option, "", () => reply({ result: option })))) : "",
    form("actions", () => reply({ result: text.value }),
      text,
      el("button", "primary", "Answer"),
      button("Decline", "danger", () => reply({ decision: "reject" }))),
  ];
}
