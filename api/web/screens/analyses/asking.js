/** A screen that asks one kind of question: its form, the newest answer, and the earlier ones. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import { inPortfolio } from "../../core/session.js";
import { submitButton, writing } from "../../ui/buttons.js";
import { form } from "../../ui/forms.js";
import { card, row } from "../../ui/layout.js";
import { jobRunner } from "../../ui/progress.js";
import { addressed, newestResult, remembering } from "../../ui/results.js";
import { empty } from "../../ui/states.js";
import { analysesTable } from "./keeping.js";
import { findings } from "./page.js";

/**
 * `controls` makes the form's fields from the request that is shown, and `result` draws a job.
 * Unless the address names a result, the newest that is `wanted` is shown.
 */
export async function asking(address, { kind, path, wanted, controls, action, result, label }) {
  const shown = (await addressed(address)) || (await newestResult(kind, wanted));
  const earlier = analysesTable({ label, kind, nothing: empty("There is none yet") });
  const runner = jobRunner(
    remembering((job) => {
      if (job !== shown) earlier.refresh();
      return job.whole === false ? findings(job) : result(job);
    }),
  );
  const run = (values) => runner.start(api.submission(inPortfolio(path), values));
  const fields = await controls(shown?.request);
  const settings = runner.under(form(run, fields, row(writing(submitButton(action)))));
  if (shown) runner.run(async () => shown);
  return [html("section.card", settings), runner.element, card(label, earlier.element)];
}
