// @ts-check
// What is on show lives in the URL's fragment, so that it can be linked to and survives a reload.

/** @typedef {"chat" | "context" | "timeline"} View */
/** @typedef {{agent: string, session: string, view: View, step?: number}} Route without an agent, it is the page's own; without a step, the inspector follows the latest */

/** @returns {Route} */
export function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = fields.get("view");
  const step = fields.get("step") ?? "";
  return {
    agent: fields.get("agent") ?? "",
    session: fields.get("session") ?? "",
    view: view === "context" || view === "timeline" ? view : "chat",
    step: /^\d+$/.test(step) ? Number(step) : undefined,
  };
}

/** Returns the link to the current route with some changes. @param {Partial<Route>} changes */
export function linkTo(changes) {
  const { agent, session, view, step } = { ...currentRoute(), ...changes };
  const fields = new URLSearchParams(agent ? { agent } : {});
  if (session) fields.set("session", session);
  if (view !== "chat") fields.set("view", view);
  if (step !== undefined) fields.set("step", String(step));
  return `#${fields}`;
}

/** Changes the route without adding to the browser's history. @param {Partial<Route>} changes */
export function replaceRoute(changes) {
  location.replace(linkTo(changes));
}

/** Returns the token in the fragment, if there is one, and removes it from the address bar. */
export function takeToken() {
  const [, encoded] = /[#&]token=([^&]*)/.exec(location.hash) ?? [];
  if (encoded === undefined) return undefined;
  history.replaceState(null, "", linkTo({}));
  return new URLSearchParams(`t=${encoded.replaceAll("+", "%2B")}`).get("t") ?? ""; // a token has no spaces
}
