// @ts-check
// A scrolling view of the end of a growing list. It builds earlier items on
// request, so its cost does not grow with the session.
import { button, el } from "./dom.js";
import { number } from "./format.js";

const pageSize = 100;

/** @template T */
export class Tail {
  #list = el("div", "items");
  #earlier = button("", "earlier", () => this.#showEarlier());
  /** The items from #first up to #end have been built. */
  #first = 0;
  #end = 0;
  #following = true;
  #items;
  #build;

  /** @param {T[]} items only grows, unless reset is called @param {(item: T) => HTMLElement} build @param {string} label @param {HTMLElement[]} after */
  constructor(items, build, label, ...after) {
    this.#items = items;
    this.#build = build;
    const content = el("div", "tail-content", this.#earlier, this.#list, after);
    const scroller = (this.element = el("div", { class: "tail", tabindex: 0, role: "region", "aria-label": label }, content));
    let top = 0;
    scroller.addEventListener("scroll", () => {
      const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
      this.#following = atEnd || (this.#following && scroller.scrollTop >= top);
      top = scroller.scrollTop;
    });
    // What the reader opens should stay where it is.
    content.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary") && content.offsetHeight > scroller.clientHeight) this.#following = false;
    });
    const resized = new ResizeObserver(() => this.#following && this.scrollToEnd());
    resized.observe(content);
    resized.observe(scroller);
  }

  /** Builds the items that were added. */
  update() {
    const total = this.#items.length;
    if (this.#following && total - this.#first > 2 * pageSize) {
      for (; this.#first < total - pageSize; this.#first++) this.#list.firstChild?.remove();
      this.#end = Math.max(this.#end, this.#first);
    }
    for (; this.#end < total; this.#end++) this.#list.append(this.#build(this.#items[this.#end]));
    this.#earlier.hidden = this.#first === 0;
    this.#earlier.textContent = `Show earlier (${number(this.#first)})`;
  }

  /** Forgets what was built, after the items have been replaced. */
  reset() {
    this.#list.replaceChildren();
    [this.#first, this.#end, this.#following] = [0, 0, true];
  }

  scrollToEnd() {
    this.#following = true;
    this.element.scrollTop = this.element.scrollHeight;
  }

  #showEarlier() {
    const from = Math.max(this.#first - 2 * pageSize, 0);
    const below = this.element.scrollHeight - this.element.scrollTop;
    this.#list.prepend(...this.#items.slice(from, this.#first).map(this.#build));
    this.#first = from;
    this.#following = false;
    this.update();
    this.element.scrollTop = this.element.scrollHeight - below;
  }
}
