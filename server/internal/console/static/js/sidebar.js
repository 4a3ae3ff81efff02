// @ts-check
// The list of sessions, with search and the archive.
/** @import {Agent, Session, SessionPage} from "./types.js" */
import { get, hasToken, post, setToken } from "./api.js";
import { button, el, fill, icon, messageOf } from "./dom.js";
import { ago } from "./format.js";
import { currentRoute, linkTo } from "./route.js";

const pageSize = 50;

/** @param {Agent} agent @param {Agent[]} agents */
function agentPicker(agent, agents) {
  const picker = el("select", { id: "agent" }, agents.map(({ id }) => el("option", { value: id, selected: id === agent.id }, id)));
  picker.addEventListener("change", () => (location.hash = linkTo({ agent: picker.value, session: "", step: undefined })));
  return picker;
}

/** @param {string} label @param {HTMLSelectElement} select */
function labelled(label, select) {
  return el("div", "choice", el("label", { class: "muted", for: select.id }, label), select);
}

export class Sidebar {
  search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search sessions" });
  #model = el("select", { id: "model" }, el("option", { value: "" }, "Default"));
  #list = el("ul", "sessions");
  #remark = el("p", "empty");
  #more = button("Show more", "earlier", () => (this.#pages++, this.refresh()));
  #source = "sessions";
  #pages = 1;
  #loading = new AbortController();
  /** @type {Session[]} */
  #sessions = [];
  /** What the list was drawn from. */
  #drawn = "";

  /** @param {Agent} agent @param {Agent[]} agents all of the server's */
  constructor(agent, agents) {
    for (const name of agent.models ?? []) this.#model.append(el("option", { value: name }, name));
    const restart = () => ((this.#pages = 1), this.refresh());
    /** @type {HTMLButtonElement[]} */
    const sources = [["sessions", "Sessions"], ["archive", "Archive"]].map(([source, name], i) =>
      button(name, { "aria-pressed": String(i === 0), "data-source": source }, () => {
        sources.forEach((other, j) => other.setAttribute("aria-pressed", String(i === j)));
        this.#source = source;
        return restart();
      }));
    this.search.addEventListener("input", restart);
    this.#more.hidden = true;
    this.element = el("nav", { class: "sidebar", "aria-label": "Sessions" },
      el("header", "",
        el("img", { src: "console/icon.svg", alt: "" }),
        el("strong", "", "Heddle"),
        button([icon("add"), "New"], { class: "new", "aria-label": "New session" }, () => this.createSession())),
      agents.length > 1 && labelled("Agent", agentPicker(agent, agents)),
      agent.models && labelled("New with", this.#model),
      this.search,
      el("div", "tabs", sources),
      el("div", "scroll", this.#list, this.#remark, this.#more),
      el("footer", "",
        el("span", "muted clipped", `Agent: ${agent.id}`),
        hasToken() && button("Sign out", "quiet", () => (setToken(""), location.reload()))));
  }

  async createSession() {
    const { agent } = currentRoute();
    const { id } = /** @type {Session} */ (await post("sessions", { model: this.#model.value || undefined }));
    location.hash = linkTo({ agent, session: id, view: "chat", step: undefined });
  }

  /** Loads as many pages as are on show, and returns their sessions. */
  async refresh() {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    /** @type {Session[]} */
    const sessions = [];
    const query = new URLSearchParams({ text: this.search.value.trim(), limit: String(pageSize), cursor: "" });
    try {
      for (let pages = 0; pages === 0 || (pages < this.#pages && query.get("cursor")); pages++) {
        const page = /** @type {SessionPage} */ (await get(`${this.#source}?${query}`, signal));
        sessions.push(...page.items);
        query.set("cursor", page.next_cursor);
      }
      this.#sessions = sessions;
      this.#more.hidden = !query.get("cursor");
      this.#remark.textContent = sessions.length > 0 ? "" : query.get("text") ? "Nothing matches." : "There are none.";
      this.draw();
    } catch (error) {
      if (!signal.aborted) this.#remark.textContent = messageOf(error);
    }
    return sessions;
  }

  /** Draws the list if it has changed, and keeps the focus on the session that had it. */
  draw() {
    const route = currentRoute();
    const rows = this.#sessions.map(({ id, title, phase, updated_at, parked_until, background_calls }) => ({
      id, title, phase: parked_until ? "waiting" : background_calls && phase === "terminal" ? "active" : phase,
      remark: { active: parked_until ? "parked" : "running", waiting: "waiting", terminal: background_calls ? "in the background" : ago(updated_at) }[phase],
      href: linkTo({ session: id, step: undefined }),
    }));
    const inputs = JSON.stringify([rows, route.session]);
    if (inputs === this.#drawn) return;
    this.#drawn = inputs;
    const focused = this.#list.querySelector("a:focus")?.getAttribute("title");
    const links = rows.map(({ id, title, phase, remark, href }) =>
      el("a", { href, title: id, "aria-current": id === route.session && "page" },
        el("span", "clipped", title || "New session"),
        el("small", "", phase !== "terminal" && el("span", `dot ${phase}`), remark, el("span", "mono clipped", id))));
    fill(this.#list, links.map((link) => el("li", "", link)));
    links.find((link) => link.title === focused)?.focus();
  }
}
