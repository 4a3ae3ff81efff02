// @ts-check
// Signs in, and shows the workbench for as long as the server takes the token.
import { auth, get, hasToken, Problem, setToken } from "./api.js";
import { el, fill, form, messageOf } from "./dom.js";
import { takeToken } from "./route.js";
import { workbench } from "./workbench.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let signedIn = new AbortController();

/** Without a token it tries the one that the tab holds, or none: a host may check callers itself. @param {string} [token] */
async function start(token) {
  if (token !== undefined) setToken(token);
  signedIn.abort();
  const { signal } = (signedIn = new AbortController());
  try {
    const agent = /** @type {{id: string}} */ (await get("agent", signal));
    fill(app, workbench(agent.id, signal));
    auth.addEventListener("refused", () => askForToken("The server no longer takes that token."), { signal });
  } catch (error) {
    if (signal.aborted) return;
    const refused = error instanceof Problem && error.status === 401;
    askForToken(!refused ? messageOf(error) : hasToken() ? "That token is wrong." : "");
  }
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
  if (token !== undefined) start(token);
});
start(takeToken());
