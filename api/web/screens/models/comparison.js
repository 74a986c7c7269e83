/** Two models side by side: on the test rows that they share, and on today's grades. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { href, remember } from "../../core/route.js";
import { inPortfolio, session } from "../../core/session.js";
import { linkButton } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { field, fields, select, valuesOf } from "../../ui/forms.js";
import { card, figures, pageHead } from "../../ui/layout.js";
import { empty, loading, notice, prose, slot } from "../../ui/states.js";
import { table } from "../../ui/table.js";

const yesOrNo = (is) => (is ? "Yes" : "No");
const FACTS = [
  ["Active", "active", yesOrNo],
  ["Trained", "created", format.moment],
  ["On revision", "revision", format.count],
  ["As of", "as_of", String],
  ["From", "from", String],
  ["Validated here", "validated_here", yesOrNo],
  ["Beats chance", "beats_chance", yesOrNo],
  ["Validation AUC", "valid_auc", format.decimal],
  ["Cross-validated AUC", "cross_validated_auc", format.decimal],
  ["Test AUC", "test_auc", format.decimal],
  ["Test Brier", "test_brier", format.decimal],
];

export async function comparison({ first, second }) {
  const ids = (await api.getAll(inPortfolio("models"))).map(({ id }) => id);
  const head = pageHead("Compare models", null, linkButton("All models", "models"));
  if (ids.length < 2) {
    const train = linkButton("Train a model", "models");
    return [head, html("section.card", empty("A comparison needs two models", null, train))];
  }
  second ??= session.portfolio.model ?? ids[1];
  first ??= ids.find((id) => id !== second);
  const result = slot();
  const chosen = fields(
    field("Model", select("first", ids, first)),
    field("Against", select("second", ids, second)),
  );

  function compare() {
    const pair = valuesOf(chosen);
    remember(pair);
    fill(result.element, loading());
    result.show(async () =>
      pair.first === pair.second
        ? notice("info", "Choose two different models")
        : findings(await api.get(inPortfolio("comparison"), pair)),
    );
  }

  chosen.addEventListener("change", compare);
  compare();
  return [head, html("section.card", chosen), result.element];
}

function findings({ models, auc, shared_test_rows, firms, regraded, rank_correlation }) {
  const [first, second] = models;
  const unit = first.target === "transactions" ? "transaction" : "firm";
  return [
    verdict(first.id, second.id, auc, shared_test_rows),
    figures(
      [
        "Graded differently",
        format.count(regraded),
        `Of ${format.counted(firms, unit)} that both rate, on the scale of ${first.id}`,
      ],
      [
        "Rank correlation",
        format.decimal(rank_correlation),
        "Of the PDs that each last gave. At 1, the order is the same",
      ],
    ),
    card(
      {
        title: "Side by side",
        note: "Each model's figures are of its own rows, which may differ.",
      },
      sideBySide(models),
    ),
  ];
}

function verdict(first, second, { difference, interval, p }, rows) {
  if (!interval) {
    const advice = "`knockon evaluate` trains models on one split to do that.";
    return notice(
      "info",
      "They share too few test rows to compare their accuracy",
      html("p", prose(advice)),
    );
  }
  const [low, high] = interval;
  const [better, worse] = difference > 0 ? [first, second] : [second, first];
  return notice(
    "info",
    low > 0 || high < 0
      ? `${better} ranks better than ${worse}`
      : "Neither is shown to rank better",
    html(
      "p",
      `On ${format.counted(rows, "shared test row")}, the AUC of ${first} less that of ${second} is `,
      `${format.decimal(difference)} (95%: ${interval.map(format.decimal).join(" to ")}, `,
      p < 0.001 ? "p < 0.001)." : `p = ${format.decimal(p)}).`,
    ),
  );
}

function sideBySide(models) {
  const rows = FACTS.filter(([, key]) => models.some((model) => model[key] != null)).map(
    ([label, key, show]) => [
      label,
      ...models.map((model) => (model[key] == null ? null : show(model[key]))),
    ],
  );
  const ofModel = ({ id }, index) =>
    column.number(html("a", { href: href("report", { model: id }) }, id), index + 1, String);
  return table("Side by side", [column.text("Model", 0), ...models.map(ofModel)], rows);
}
