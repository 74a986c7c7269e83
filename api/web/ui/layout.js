/** The parts that screens are made of. */

import { fill, html, set, uniqueId } from "../core/dom.js";
import { keeping, placeOf } from "../core/place.js";

export const pageHead = (title, subtitle, ...actions) =>
  html(
    "div.page-head",
    html("div", html("h1", { tabindex: -1 }, title), subtitle && html("p.muted", subtitle)),
    row(actions),
  );

/** `head` is a title, or `{ title, note, actions }`. */
export function card(head, ...content) {
  const { title, note, actions } = typeof head === "string" ? { title: head } : head;
  return html(
    "section.card",
    html("div.card-head", html("div", html("h2", title), note && hint(note)), actions),
    content,
  );
}

export const row = (...children) => html("div.row", children);
export const stack = (...children) => html("div.stack", children);
export const columns = (...children) => html("div.columns", children);
export const hint = (...text) => html("p.hint", text);
export const section = (title, ...content) => stack(html("h3", title), content);

export const bullets = (items) =>
  html(
    "ul.bullets",
    items.map((item) => html("li", item)),
  );

export const disclosure = (summary, ...content) =>
  html("details", html("summary", summary), stack(content));

/** Headline figures, each `[label, value, note]`. */
export const figures = (...entries) =>
  html(
    "dl.figures",
    entries
      .filter(Boolean)
      .map(([label, value, note]) =>
        html("div", html("dt", label), html("dd.value", value), note && html("dd.hint", note)),
      ),
  );

/** Pairs of a label and a value. Those without a value are left out. */
export const facts = (pairs) =>
  html(
    "dl.facts",
    pairs
      .filter(([, value]) => value != null)
      .map(([label, value]) => html("div", html("dt", label), html("dd", value))),
  );

/** `panels` has a function for each title, which is called when the tab is first opened. */
export function tabs(label, panels) {
  const titles = Object.keys(panels);
  const drawn = [];
  const keep = keeping(`tab of ${label}`);
  const panel = html("div.stack", { role: "tabpanel", id: uniqueId() });
  const buttons = titles.map((title, index) =>
    html(
      "button",
      {
        type: "button",
        role: "tab",
        id: uniqueId(),
        "aria-controls": panel.id,
        onclick: () => open(index),
        onkeydown: (event) => step(event, index),
      },
      title,
    ),
  );

  function open(chosen) {
    buttons.forEach((button, index) =>
      set(button, { "aria-selected": index === chosen, tabindex: index === chosen ? 0 : -1 }),
    );
    keep(titles[chosen]);
    drawn[chosen] ??= panels[titles[chosen]]();
    fill(set(panel, { "aria-labelledby": buttons[chosen].id }), drawn[chosen]);
  }

  function step(event, from) {
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const button = buttons.at(to % buttons.length);
    button.focus();
    button.click();
  }

  open(Math.max(0, titles.indexOf(placeOf(`tab of ${label}`))));
  return stack(html("div.tabs", { role: "tablist", "aria-label": label }, buttons), panel);
}
