/** What an upload would do, worked out anew after each change. Nothing is stored by it. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import { tableOf } from "../../ui/progress.js";
import { failure, loading, notice } from "../../ui/states.js";
import { foreseen, refused } from "./outcome.js";
import { sheetCard } from "./sheets.js";

/**
 * `prepare` gives `{ path, body }` for a dry run, or `{ fault }`, or nothing while there is nothing
 * to check. `actions` are shown under a sound upload, and only while it is what the form says.
 */
export function preview(prepare, said, actions) {
  const element = html("div.slot");
  let isRunning = false;
  let isStale = false;

  async function content() {
    const request = await prepare();
    if (!request) return null;
    if (request.fault) return notice("error", request.fault);
    if (!element.hasChildNodes()) fill(element, loading());
    const job = await api.follow(await api.submission(request.path, request.body)(), () => {});
    const sheets = job.tables.includes("sheets") ? await api.getAll(tableOf(job, "sheets")) : [];
    const isSound = job.state === "done";
    announce(isSound ? "The files are sound." : "The files cannot be loaded like this.");
    return [
      sheets
        .toSorted((a, b) => a.origin.localeCompare(b.origin))
        .map((sheet) => sheetCard(sheet, said)),
      isSound ? foreseen(job.result, actions(job.result)) : refused(job),
    ];
  }

  /** Changes that come during a check lead to one more, and only the last is shown. */
  async function refresh() {
    isStale = element.ariaBusy = true;
    if (isRunning) return;
    isRunning = true;
    let shown;
    while (isStale) {
      isStale = false;
      shown = await content().catch((error) => failure(error, refresh));
    }
    isRunning = element.ariaBusy = false;
    const focused = element.contains(document.activeElement) && document.activeElement.ariaLabel;
    fill(element, shown);
    [...element.querySelectorAll("select")].find((each) => each.ariaLabel === focused)?.focus();
  }

  return { element, refresh, isCurrent: () => !isRunning };
}
