/** Builds elements. A string always becomes a text node, so data is never read as markup. */

/** Children may be nested in arrays. Those that are null, undefined or false are left out. */
const nodes = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false);

/** `onclick` and its like add listeners. `true` sets a flag, and `false` or null removes it. */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

const builder =
  (namespace) =>
  (selector, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    if (children[0]?.constructor === Object) set(element, children.shift());
    element.classList.add(...classes);
    element.append(...nodes(children));
    return element;
  };

/** `html("a.button", { href }, "Open")`. The attributes are optional. */
export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** Replaces the children. If one of them had the focus, the container keeps it. */
export function fill(container, ...children) {
  const hadFocus = container.contains(document.activeElement);
  container.replaceChildren(...nodes(children));
  if (hadFocus && !container.contains(document.activeElement)) focus(container);
  return container;
}

function focus(element) {
  set(element, { tabindex: -1 }).focus({ preventScroll: true });
}

/** Says something to a screen reader. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

let ids = 0;
export const uniqueId = () => `id-${++ids}`;

export const prefersStillness = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

export function scrollToShow(element) {
  element.scrollIntoView({ block: "nearest", behavior: prefersStillness() ? "auto" : "smooth" });
}

/** Takes both the eye and the keyboard to something new. */
export function turnTo(element) {
  focus(element);
  scrollToShow(element);
}

export function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
