/** Supplier risk, for one buyer or for the whole network. */

import * as api from "../../core/api.js";
import { fill, html, uniqueId } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio, session } from "../../core/session.js";
import { iconButton, submitButton, writing } from "../../ui/buttons.js";
import { field, fields, form, inPerCent, input, percentInput } from "../../ui/forms.js";
import { hint, pageHead, row } from "../../ui/layout.js";
import { jobRunner } from "../../ui/progress.js";
import { addressed, newestResult, remembering } from "../../ui/results.js";
import { firmLink } from "../../ui/risk.js";
import { firmSearch } from "../../ui/search.js";
import { empty } from "../../ui/states.js";
import { noRelations } from "../network/page.js";
import { supplierRisk } from "./result.js";

export async function suppliers({ buyer: asked, ...address }) {
  const head = pageHead("Supplier risk", "What stops when a supplier does, at any tier.");
  if (!session.portfolio.relations) return [head, noRelations()];
  const shown = (await addressed(address)) || (await newest(asked));
  const id = asked ?? shown?.request.buyer;
  const buyer = buyerField(id && (await api.get(inPortfolio("firms", id))));
  const runner = jobRunner(remembering(supplierRisk));

  function run(settings) {
    const request = { ...settings, rule: "supply", buyer: buyer.id() };
    runner.start(api.submission(inPortfolio("systemic-rankings"), request));
  }

  if (shown) runner.run(async () => shown);
  else fill(runner.element, html("section.card", empty("No ranking has been made yet")));
  const { essential_share, as_of } = shown?.request ?? {};
  const value = inPerCent(essential_share);
  const settings = form(
    run,
    fields(
      buyer.element,
      field("Essential from, %", percentInput("essential_share", { value, placeholder: 25 }), {
        option: "--essential-share",
        hint: "Of costs, where a relation does not say.",
      }),
      field("As of", input("as_of", { type: "date", value: as_of }), {
        option: "--as-of",
        hint: "By default, the latest day.",
      }),
    ),
    row(writing(submitButton("Rank the suppliers"))),
  );
  return [head, html("section.card", runner.under(settings)), runner.element];
}

/** The last ranking of suppliers, or the last for this buyer. */
function newest(buyer) {
  const wanted = (request) => request.rule === "supply" && (!buyer || request.buyer === buyer);
  return newestResult("systemic", wanted);
}

function buyerField(first) {
  const chosen = html("div", { "aria-live": "polite" });
  let id;

  function choose(firm) {
    id = firm?.id;
    chosen.dataset.setting = id ?? "";
    fill(
      chosen,
      firm
        ? row(
            firmLink(firm),
            iconButton("remove", `Remove ${format.nameOf(firm)}`, () => choose()),
          )
        : hint("Without a buyer, the losses of all firms count."),
    );
  }

  choose(first);
  const search = firmSearch("Choose a buyer", choose);
  const box = Object.assign(search.querySelector("input"), { id: uniqueId() });
  const label = html("label", { for: box.id }, "Buyer ", html("code.option", "--for"));
  const element = html("div.field", label, search, chosen);
  return { element, id: () => id };
}
