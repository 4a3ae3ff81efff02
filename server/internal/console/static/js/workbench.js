// @ts-check
// The signed-in page: the session list beside the session that the route names.
/** @import {Agent} from "./types.js" */
import { button, el, fill, icon } from "./dom.js";
import { currentRoute, replaceRoute } from "./route.js";
import { SessionView } from "./session.js";
import { Sidebar } from "./sidebar.js";

/** The list has no stream of its own, so it is read again at this interval. */
const refreshMs = 5000;

/** Returns the page, which works until signal aborts. @param {Agent} agent @param {Agent[]} agents all of the server's @param {AbortSignal} signal */
export function workbench(agent, agents, signal) {
  const sidebar = new Sidebar(agent, agents);
  const stage = el("div", "stage");
  const scrim = el("div", "scrim");
  const page = el("div", "workbench", sidebar.element, scrim, stage);
  const menu = button(icon("menu"), { class: "square menu", "aria-label": "Sessions" }, () => openList(true));
  /** @type {SessionView | undefined} */
  let view;

  /** On a narrow page the list is a drawer. @param {boolean} open */
  function openList(open) {
    page.classList.toggle("list-open", open);
    if (open) sidebar.search.focus();
  }

  function show() {
    const { session } = currentRoute();
    if (!view || session !== view.id) {
      view?.close();
      view = session ? new SessionView(session, menu, () => sidebar.refresh()) : undefined;
      fill(stage, view?.element ?? welcome(menu, () => sidebar.createSession()));
      sidebar.refresh().then(([latest]) => latest && !signal.aborted && !currentRoute().session && replaceRoute({ session: latest.id }));
    }
    openList(false);
    view?.update();
    sidebar.draw();
  }

  /** @param {KeyboardEvent} event */
  function shortcut(event) {
    const typing = event.target instanceof Element && event.target.matches("input, textarea");
    const key = typing || event.ctrlKey || event.metaKey || event.altKey ? "" : event.key;
    if (event.key === "Escape" && page.classList.contains("list-open")) {
      openList(false);
      menu.focus();
    } else if (key === "/") {
      event.preventDefault();
      openList(true);
    } else if (key === "m") {
      event.preventDefault();
      view?.focusComposer();
    }
  }

  scrim.addEventListener("click", () => openList(false));
  addEventListener("hashchange", show, { signal });
  addEventListener("keydown", shortcut, { signal });
  const timer = setInterval(() => document.hidden || sidebar.refresh(), refreshMs);
  signal.addEventListener("abort", () => (clearInterval(timer), view?.close()));
  show();
  return page;
}

/** @param {HTMLElement} menu @param {() => Promise<void>} createSession */
function welcome(menu, createSession) {
  return el("main", "welcome",
    menu,
    el("h1", "", "Start a session"),
    el("p", "muted", "Talk to the agent, approve its calls, and see what the model saw at each step."),
    button("New session", "primary", createSession));
}
