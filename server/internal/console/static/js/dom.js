// @ts-check
// Builds elements. A string is always a text node, so nothing from a model or a tool becomes markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @param {Element} element @param {Attributes} attributes */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @template {Element} E @param {E} element @param {(Child | Child[])[]} children @returns {E} */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Attributes} [attributes] a string is the class
 * @param {(Child | Child[])[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  set(element, typeof attributes === "string" ? { class: attributes || undefined } : attributes);
  return fill(element, ...children);
}

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  set(element, attributes);
  return fill(element, ...children);
}

const icons = {
  add: "M8 3v10M3 8h10",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
};

/** @param {keyof icons} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: icons[name] }));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

const alerts = /** @type {HTMLElement} */ (document.getElementById("alerts"));

/** Shows an error until it is dismissed or the next action starts. @param {unknown} error */
function report(error) {
  fill(alerts, el("div", "alert", el("span", "", messageOf(error)), button("Dismiss", "quiet", () => fill(alerts))));
}

/** Returns a handler that reports failures, and ignores calls while one is under way. @param {() => unknown} action */
export function guarded(action) {
  let busy = false;
  return async () => {
    if (busy) return;
    busy = true;
    fill(alerts);
    try {
      await action();
    } catch (error) {
      report(error);
    } finally {
      busy = false;
    }
  };
}

/** @param {Child | Child[]} label @param {string | Attributes} attributes @param {() => unknown} action */
export function button(label, attributes, action) {
  const element = el("button", attributes, label);
  element.type = "button";
  element.addEventListener("click", guarded(action));
  return element;
}

/** @param {string | Attributes} attributes @param {() => unknown} submit @param {(Child | Child[])[]} children */
export function form(attributes, submit, ...children) {
  const element = el("form", attributes, ...children);
  const run = guarded(submit);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    run();
  });
  return element;
}

/**
 * Returns a disclosure whose content is built when it is first opened.
 * @param {string} className @param {Child | Child[]} summary @param {() => Child | Child[]} content @param {boolean} [open]
 */
export function disclosure(className, summary, content, open = false) {
  const details = el("details", { class: className, open }, el("summary", "", summary));
  const build = () => details.append(el("div", "content", content()));
  if (open) build();
  else details.addEventListener("toggle", build, { once: true });
  return details;
}
