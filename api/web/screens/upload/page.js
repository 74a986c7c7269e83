/** Getting spreadsheets into a portfolio: a preview first, and then the load. */

import * as api from "../../core/api.js";
import { fill, html, scrollToShow } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go } from "../../core/route.js";
import { may, session } from "../../core/session.js";
import { button, primary } from "../../ui/buttons.js";
import { form, valuesOf } from "../../ui/forms.js";
import { card, columns, facts, pageHead, row, stack } from "../../ui/layout.js";
import { following, jobList, jobWithId } from "../../ui/progress.js";
import { notice, prose } from "../../ui/states.js";
import { dropZone } from "./drop.js";
import { loaded, refused } from "./outcome.js";
import { preview } from "./preview.js";
import { formFields, readingOptions, target } from "./settings.js";
import { answers } from "./sheets.js";
import { lastLoad } from "./undo.js";

const CHANGED = "Your last change was still being checked. Look at the preview, and load again.";
const TABLES = [
  ["entities", "`id`, and a `name`, `type`, `region` or `industry`"],
  ["statements", "`id`, `date`, and figures such as `total_assets`"],
  ["relations", "`source`, `target`, `type`, and an `amount`"],
  ["events", "`id`, `type` such as `default`, and a `date`"],
  ["labels", "`id`, `label`"],
  ["transactions", "`id`, `time`, and an `entity` or `amount`"],
];

/** `job` is the load or undoing that has just ended, and `next` what its preview foresaw. */
export function upload({ append, job, next }) {
  const news = html(
    "div.slot",
    job && following(jobWithId(job), (ended) => loaded(ended, next), refused),
  );
  const into = target(append ? "append" : "match");
  const files = dropZone(takeFiles);
  const said = answers(() => check.refresh());
  const check = preview(dryRun, said, loadButton);
  const runner = jobList((ended) => open(ended, foreseen), refused);
  const undoing = jobList(open);
  const settings = form(check.refresh, files.element, into.element, readingOptions());
  const unsent = html("div.slot");
  let foreseen;
  settings.addEventListener("change", ({ target }) => target.name && check.refresh());

  async function takeFiles(chosen) {
    said.clear();
    into.suggestName(chosen);
    [news, unsent, check.element].forEach((slot) => slot.replaceChildren());
    await check.refresh();
    if (check.element.firstChild) scrollToShow(check.element.firstChild);
  }

  function request(...more) {
    const body = new FormData();
    const pairs = [...formFields(valuesOf(settings)), ...said.fields(), ...more];
    files.chosen().forEach((file) => body.append("files", file));
    pairs.forEach(([key, value]) => body.append(key, value));
    return { path: api.path("portfolios", into.chosen(), "uploads"), body };
  }

  async function dryRun() {
    runner.clear();
    if (!files.chosen().length) return null;
    if (into.chosen() && !may("write", into.chosen())) {
      return { fault: `Uploading needs the right to write in “${into.chosen()}”.` };
    }
    const fault = into.chosen() ? await faultOf(files.chosen()) : "Give the portfolio a name.";
    return fault ? { fault } : request(["dry_run", true]);
  }

  function loadButton({ portfolio, outlook }) {
    async function load() {
      if (await faultOf(files.chosen())) return check.refresh();
      fill(unsent, !check.isCurrent() && notice("warning", "Nothing is loaded yet", CHANGED));
      if (!check.isCurrent()) return;
      const { path, body } = request();
      foreseen = outlook.next;
      runner.start(api.submission(path, body));
    }
    return row(primary(button(`Load into ${portfolio}`, load)));
  }

  return [
    pageHead(
      "Upload",
      "Nothing is stored until you have seen how it is read, and what it changes.",
    ),
    news,
    columns(card("Your data", settings), stack(guide(), lastLoad(undoing.start))),
    undoing.element,
    check.element,
    unsent,
    runner.element,
  ];
}

/** Drawing the page anew puts the portfolio in the menu, and opens it. */
const open = ({ id, portfolio }, next) => go("upload", { portfolio, job: id, next });

/** A browser cannot read a file that was saved again after it was chosen. */
async function faultOf(files) {
  const most = session.server.upload_bytes;
  if (files.reduce((sum, file) => sum + file.size, 0) > most) {
    return `An upload may have ${format.bytes(most)} at most. Upload it in parts, and add each.`;
  }
  for (const file of files) {
    const isReadable = await file
      .slice(0, 1)
      .text()
      .then(
        () => true,
        () => false,
      );
    if (!isReadable) return `${file.name} has changed, or is not a file. Choose it again.`;
  }
}

const guide = () =>
  card(
    "What you can upload",
    html(
      "p",
      html("strong", "One flat table, "),
      "with a row for each firm, or for each firm and date.",
    ),
    html(
      "p",
      html("strong", "One workbook or several files, "),
      "with each sheet or file named after one of these. Any further column is a feature.",
    ),
    html("div.guide", facts(TABLES.map(([table, text]) => [table, prose(text)]))),
  );
