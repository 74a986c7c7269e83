/** A model's validation report, in a frame that can run nothing and reach nothing. */

import * as api from "../../core/api.js";
import { html, saveFile } from "../../core/dom.js";
import { inPortfolio } from "../../core/session.js";
import { button, linkButton } from "../../ui/buttons.js";
import { icon } from "../../ui/icons.js";
import { pageHead } from "../../ui/layout.js";

export async function report({ model }) {
  const page = await api.getText(inPortfolio("models", model, "report"));
  const title = `Validation report of ${model}`;
  const save = () => saveFile(`${model} report.html`, new Blob([page], { type: "text/html" }));
  return [
    pageHead(
      title,
      null,
      linkButton("All models", "models"),
      button([icon("download"), "Download"], save),
    ),
    html("iframe.report", { title, sandbox: true, srcdoc: page }),
  ];
}
