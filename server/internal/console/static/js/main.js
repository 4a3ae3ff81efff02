// @ts-check
// Signs in, and shows the workbench for as long as the server takes the token.
/** @import {Agent} from "./types.js" */
import { auth, get, hasToken, Problem, setToken, useAgent } from "./api.js";
import { button, el, fill, form, messageOf } from "./dom.js";
import { currentRoute, replaceRoute, takeToken } from "./route.js";
import { workbench } from "./workbench.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let signedIn = new AbortController();
/** The agent in the route that was last started on. */
let routedAgent = "";

/** Without a token it tries the one that the tab holds, or none: a host may check callers itself. @param {string} [token] */
async function start(token) {
  if (token !== undefined) setToken(token);
  signedIn.abort();
  const { signal } = (signedIn = new AbortController());
  routedAgent = currentRoute().agent;
  fill(app); // nothing of the last agent's may be pressed meanwhile
  useAgent("");
  try {
    const own = /** @type {Agent} */ (await get("agent", signal));
    const { items: agents } = /** @type {{items: Agent[]}} */ (await get("agents", signal));
    const agent = agents.find(({ id }) => id === (routedAgent || own.id));
    if (!agent) return showMissing(routedAgent);
    useAgent(agent.id, own.id);
    fill(app, workbench(agent, agents, signal));
    auth.addEventListener("refused", () => askForToken("The server no longer takes that token."), { signal });
  } catch (error) {
    if (signal.aborted) return;
    const refused = error instanceof Problem && error.status === 401;
    askForToken(!refused ? messageOf(error) : hasToken() ? "That token is wrong." : "");
  }
}

/** @param {string} agent */
function showMissing(agent) {
  fill(app, el("main", "welcome",
    el("h1", "", "No such agent"),
    el("p", "muted", `This server has no agent named ${agent}.`),
    button("Show its agents", "primary", () => replaceRoute({ agent: "", session: "", step: undefined }))));
}

/** @param {string} problem */
function askForToken(problem) {
  signedIn.abort();
  const token = el("input", { id: "token", type: "password", autocomplete: "off", required: true });
  fill(app, el("main", "welcome",
    form("sign-in card", () => start(token.value.trim()),
      el("img", { src: "console/icon.svg", alt: "" }),
      el("h1", "", "Sign in to Heddle"),
      el("p", "muted", "Use the token that the server printed when it started, or the value of ", el("code", "", "HEDDLE_TOKEN"), "."),
      el("label", { for: "token" }, "Token"),
      token,
      problem && el("p", { class: "problem", role: "alert" }, problem),
      el("button", "primary", "Sign in"))));
  token.focus();
}

addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== undefined || currentRoute().agent !== routedAgent) start(token);
});
start(takeToken());
