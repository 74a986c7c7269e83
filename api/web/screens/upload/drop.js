/** Choosing files, by a dialogue or by dropping them. */

import { fill, html } from "../../core/dom.js";
import { bytes } from "../../core/format.js";
import { icon } from "../../ui/icons.js";

export function dropZone(onChoice) {
  const list = html("ul.files", { "aria-live": "polite" });
  let files = [];

  function take(chosen) {
    files = [...chosen];
    fill(
      list,
      files.map(({ name, size }) =>
        html("li", icon("success"), name, html("span.muted", bytes(size))),
      ),
    );
    onChoice(files);
  }

  /** Emptying the control lets the same file be chosen again, once it has been corrected. */
  function onchange({ target }) {
    take(target.files);
    target.value = "";
  }

  function drag(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  }

  const zone = html(
    "label.drop",
    { ondragover: drag, ondragleave: drag, ondrop: drag },
    html("input.unseen", { type: "file", multiple: true, onchange }),
    icon("upload"),
    html("span.headline", "Drop files here, or ", html("u", "choose them")),
    html("span.hint", "Excel (.xlsx), CSV, TSV or Parquet"),
  );
  return { element: [zone, list], chosen: () => files };
}
