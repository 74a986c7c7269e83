/** A firm's credit memo, in a frame that runs nothing. */

import * as api from "../core/api.js";
import { html, saveFile } from "../core/dom.js";
import { inPortfolio } from "../core/session.js";
import { button, linkButton, primary } from "../ui/buttons.js";
import { icon } from "../ui/icons.js";
import { pageHead, row, stack } from "../ui/layout.js";
import { following } from "../ui/progress.js";

export async function memo({ id }) {
  return [
    pageHead("Credit memo", null, linkButton("Back to the firm", "firm", { id })),
    following(api.submission(inPortfolio("memos"), { firm: id }), written),
  ];
}

function written({ result }) {
  // The page can only ask a frame of its own origin to print. Scripts stay forbidden in it.
  const frame = html("iframe.report", {
    title: `Credit memo of ${result.id}`,
    sandbox: "allow-same-origin allow-modals",
    srcdoc: result.html,
  });
  const save = () =>
    saveFile(`memo-${result.id}.html`, new Blob([result.html], { type: "text/html" }));
  return stack(
    row(
      primary(button("Print", () => frame.contentWindow.print())),
      button([icon("download"), "Download"], save),
    ),
    frame,
  );
}
