// @ts-check
// One session: follows its events, and keeps its header and views up to date.
/** @import {View} from "./route.js" */
/** @import {Session} from "./types.js" */
import { get, post, sessionPath } from "./api.js";
import { Chat } from "./chat.js";
import { button, el, fill, messageOf, set } from "./dom.js";
import { follow } from "./follow.js";
import { snippet, textOf } from "./format.js";
import { Inspector } from "./inspector.js";
import { Journal } from "./journal.js";
import { currentRoute, linkTo } from "./route.js";
import { Timeline } from "./timeline.js";

/** @type {[View, string][]} */
const views = [["chat", "Chat"], ["context", "Context"], ["timeline", "Timeline"]];

export class SessionView {
  #journal = new Journal();
  #closed = new AbortController();
  /** @type {Session | undefined} */
  #info;
  #connected = true;
  #frame = 0;
  #onChange;
  #chat;
  #inspector;
  #timeline = new Timeline(this.#journal);
  #title = el("h1", "clipped");
  #model = el("span", { class: "tag model", title: "The session's model", hidden: true });
  #badge = el("span", { class: "tag warn", role: "status", hidden: true });
  #tabs = views.map(([, name]) => el("a", "", name));
  #archive = button("Archive", "quiet archive", () => this.#toggleArchive());
  #panes = el("div", "panes", el("p", "empty", "Loading…"));

  /** @param {string} id @param {HTMLElement} menu opens the session list @param {() => void} onChange is called when that list is out of date */
  constructor(id, menu, onChange) {
    this.id = id;
    this.#onChange = onChange;
    this.#chat = new Chat(id, this.#journal);
    this.#inspector = new Inspector(id, this.#journal);
    this.#title.textContent = id;
    this.element = el("main", "session",
      el("header", "",
        menu,
        el("div", "heading", this.#title, el("span", "muted mono clipped", id)),
        this.#model,
        this.#badge,
        el("nav", { class: "tabs", "aria-label": "Views" }, this.#tabs),
        this.#archive),
      this.#panes);
    this.#follow().catch((error) => {
      if (this.#closed.signal.aborted) return;
      this.close();
      fill(this.#panes, el("p", "empty", `${messageOf(error)} `, button("Reload", "", () => location.reload())));
    });
  }

  close() {
    this.#closed.abort();
  }

  focusComposer() {
    this.#chat.composer.input.focus();
  }

  /** Draws at the next frame, however many events come before it. */
  update() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#info && this.#journal.seq >= this.#info.seq && !this.#closed.signal.aborted) this.#draw(this.#info);
    });
  }

  async #follow() {
    const { signal } = this.#closed;
    const info = (this.#info = /** @type {Session} */ (await get(sessionPath(this.id), signal)));
    fill(this.#model, info.model).hidden = !info.model;
    await follow(this.id, signal, (event) => {
      this.#journal.apply(event);
      if (event.message?.origin === "prompt" && this.#info) this.#info.title ||= snippet(textOf(event.message.parts));
      if (event.type === "renamed" && this.#info) this.#info.title = event.text ?? "";
      if ((event.seq ?? 0) > info.seq && /^(run_|input|renamed|rewound|answered|call_cancelled)/.test(event.type)) this.#onChange();
      this.update();
    }, (connected) => {
      this.#connected = connected;
      this.update();
    });
  }

  /** @param {Session} info */
  #draw({ title, archived }) {
    const { view } = currentRoute();
    const isFirst = !this.#chat.element.isConnected;
    if (isFirst) fill(this.#panes, this.#chat.element, this.#inspector.element, this.#timeline.element);
    set(this.element, { "data-view": view, "data-phase": this.#journal.phase, "data-archived": archived });
    this.#tabs.forEach((tab, i) => set(tab, { href: linkTo({ view: views[i][0] }), "aria-current": views[i][0] === view && "page" }));
    setText(this.#title, title || "New session");
    document.title = `${title || this.id} · Heddle`;
    setText(this.#archive, archived ? "Unarchive" : "Archive");
    this.#archive.disabled = this.#journal.phase !== "terminal" || this.#journal.calls.open().length > 0;
    setText(this.#badge, this.#connected ? "Archived" : "Reconnecting…");
    this.#badge.hidden = this.#connected && !archived;

    this.#chat.update();
    if (view === "context") this.#inspector.update();
    if (view === "timeline") this.#timeline.update();
    if (isFirst && this.#journal.conversation.length === 0) this.focusComposer();
  }

  async #toggleArchive() {
    this.#info = await post(sessionPath(this.id, this.#info?.archived ? "/unarchive" : "/archive"));
    this.#onChange();
    this.update();
  }
}

/** Leaves the same text alone, with any selection in it. @param {HTMLElement} element @param {string} text */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
