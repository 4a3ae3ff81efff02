// @ts-check
// Calls the HTTP API beside the page, with the token that this tab holds.

const tokenKey = `heddle-token:${location.pathname}`;

/** What comes before "v1/" in the routes of the agent on show, relative to the page. */
let agentPrefix = "";

/** Sends later requests to another of the server's agents, or with "" to the page's own. @param {string} id @param {string} [own] the id of the page's own */
export function useAgent(id, own = "") {
  const belowRoot = own && decodeURIComponent(location.pathname).endsWith(`/agents/${own}/`);
  agentPrefix = id && id !== own ? `${belowRoot ? ".." : "agents"}/${encodeURIComponent(id)}/` : "";
}

/** A refusal by the server. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** An empty token signs out. @param {string} token */
export function setToken(token) {
  sessionStorage.setItem(tokenKey, token.replace(/[^ -~]/g, "?")); // a header cannot hold the rest, nor can a token
}

export function hasToken() {
  return Boolean(sessionStorage.getItem(tokenKey));
}

/** Dispatches "refused" when the server does not take the token. */
export const auth = new EventTarget();

/**
 * Returns the path of a route of a session. An id that a URL would tidy away goes in the query.
 * @param {string} id @param {string} [rest] @param {Record<string, string>} [query]
 */
export function sessionPath(id, rest = "", query = {}) {
  const inQuery = /^\.*$|\//.test(id);
  const fields = new URLSearchParams(inQuery ? { ...query, session_id: id } : query);
  return `sessions/${inQuery ? "-" : encodeURIComponent(id)}${rest}?${fields}`;
}

/** @param {string} path @param {RequestInit} init */
export async function request(path, init) {
  const headers = new Headers(init.body ? { "Content-Type": "application/json" } : {});
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(tokenKey)}`);
  const response = await fetch(`${agentPrefix}v1/${path}`, { ...init, headers }).catch((error) => {
    throw init.signal?.aborted ? error : new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) auth.dispatchEvent(new Event("refused"));
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `The server answered ${response.status}.`);
}

/** @template T @param {string} path @param {AbortSignal} [signal] @returns {Promise<T>} */
export async function get(path, signal) {
  return (await request(path, { signal })).json();
}

/** @template T @param {string} path @param {object | string} [body] a string is sent as it is @returns {Promise<T>} */
export async function post(path, body = {}) {
  const response = await request(path, { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) });
  return JSON.parse((await response.text()) || "null");
}
