/** A combobox that finds firms of the open portfolio by id, name or alias. */

import * as api from "../core/api.js";
import { announce, fill, html, set, uniqueId } from "../core/dom.js";
import { counted, nameOf } from "../core/format.js";
import { inPortfolio } from "../core/session.js";
import { input } from "./forms.js";
import { icon } from "./icons.js";
import { firmDetails, gradeBadge, gradeInUse } from "./risk.js";

export const GUESSED = "Nothing matches as typed. These come closest.";
const MOST_SUGGESTIONS = 8;
const TYPING_PAUSE_MS = 150;

/** `onAll`, if given, gets the text when the user asks for all of many matches. */
export function firmSearch(label, onPick, onAll) {
  const list = html("ul", { role: "listbox", id: uniqueId(), "aria-label": "Matching firms" });
  const remark = html("p.hint");
  const keepFocus = (event) => event.preventDefault();
  const popup = html("div.popup", { hidden: true, onmousedown: keepFocus }, list, remark);
  const box = input(null, {
    role: "combobox",
    placeholder: label,
    maxlength: 200,
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": false,
    oninput: schedule,
    onkeydown: press,
    onblur: () => offer([]),
  });
  let timer;
  let active = 0;

  function schedule() {
    clearTimeout(timer);
    offer([]);
    timer = setTimeout(suggest, TYPING_PAUSE_MS);
  }

  async function suggest() {
    const q = box.value.trim();
    if (!q) return;
    const found = await api
      .get(inPortfolio("firms"), { q, limit: MOST_SUGGESTIONS })
      .catch((error) => ({ items: [], problem: error.message }));
    if (q !== box.value.trim() || document.activeElement !== box) return;
    const options = found.items.map(firmOption);
    const matches = counted(found.total, "match", "matches");
    if (onAll && found.total > options.length) {
      options.push(option(() => onAll(q), `Show all ${matches}`));
    }
    const none = found.problem ?? "No firm has that in its id, its name or an alias.";
    offer(options, !options.length ? none : found.guessed ? GUESSED : "");
    announce(remark.textContent || matches);
  }

  const firmOption = (firm) =>
    option(
      () => onPick(firm),
      html("span", nameOf(firm), html("span.hint", firmDetails(firm))),
      firm.final_grade && gradeBadge(gradeInUse(firm)),
    );

  function option(choose, ...content) {
    function onclick() {
      box.value = "";
      offer([]);
      choose();
    }
    return html("li", { role: "option", id: uniqueId(), onclick }, content);
  }

  function offer(options, text = "") {
    fill(list, options);
    remark.textContent = text;
    popup.hidden = !options.length && !text;
    box.ariaExpanded = options.length > 0;
    activate(0);
  }

  function activate(index) {
    const options = [...list.children];
    active = (index + options.length) % options.length;
    options.forEach((option, at) => (option.ariaSelected = at === active));
    set(box, { "aria-activedescendant": options[active]?.id });
  }

  async function accept() {
    clearTimeout(timer);
    if (popup.hidden) await suggest();
    list.children[active]?.click();
  }

  function press(event) {
    const action = {
      ArrowDown: () => (popup.hidden ? suggest() : activate(active + 1)),
      ArrowUp: () => activate(active - 1),
      Enter: accept,
      Escape: () => (popup.hidden ? (box.value = "") : offer([])),
    }[event.key];
    if (!action || event.isComposing) return;
    event.preventDefault();
    action();
  }

  return html("div.search", icon("search"), box, popup);
}
