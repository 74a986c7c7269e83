/** The answer to a query, as a table and as a graph. */

import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go } from "../../core/route.js";
import { firmNode } from "../../graph/marks.js";
import { GraphView, MOST_NODES } from "../../graph/view.js";
import { button } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { bullets, card, facts, hint, row, section, tabs } from "../../ui/layout.js";
import { empty, notice, prose } from "../../ui/states.js";
import { downloads, localTable } from "../../ui/table.js";

const LONGEST_CELL = 400;

const exactly = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const warnings = (answer) =>
  answer.warnings.length > 0 &&
  notice("warning", "This answer may not be what you meant", bullets(answer.warnings.map(prose)));

export const answerViews = (answer, question) =>
  card(
    format.counted(answer.rows.length, "row"),
    tabs("View", { Table: () => asTable(answer, question), Graph: () => asGraph(answer) }),
  );

function asTable({ columns, rows }, question) {
  const cell = (value) => {
    const text = format.shortened(exactly(value), LONGEST_CELL);
    return typeof value === "object" ? html("code.json", text) : text;
  };
  const kind = (index) =>
    rows.some((row) => typeof row[index] === "number") ? column.number : column.text;
  return localTable({
    label: "Answer",
    rows,
    size: 25,
    columns: columns.map((title, index) => ({ ...kind(index)(title, index, cell), always: true })),
    actions: downloads("Answer", "/cypher", {}, question),
    nothing: empty("Nothing matches"),
  });
}

const isEntity = (node) => node.labels.includes("Entity");

function drawable(node) {
  const { key, labels, properties } = node;
  if (isEntity(node)) return { ...firmNode(properties), id: key };
  const label = [labels[0], properties.date ?? properties.id].filter(Boolean).join(" ");
  return { id: key, label, shape: "other", description: labels.join(", ") };
}

function asGraph({ nodes, relationships }) {
  if (!nodes.length) {
    return empty(
      "The answer has no nodes",
      "To draw it, return nodes or paths, and not their properties.",
    );
  }
  const drawn = new Map(nodes.slice(0, MOST_NODES).map((node) => [node.key, node]));
  const links = relationships
    .filter(({ source, target }) => drawn.has(source) && drawn.has(target))
    .map(({ source, target, type }) => ({
      source,
      target,
      type: type.toLowerCase(),
      description: type,
    }));
  const selected = html("div");
  const view = new GraphView("The answer as a graph", {
    onSelect: (key) => fill(selected, described(drawn.get(key))),
  });
  view.show([...drawn.values()].map(drawable), links);
  return [
    nodes.length > drawn.size &&
      hint(`These are the first ${MOST_NODES} of ${format.count(nodes.length)} nodes.`),
    view.element,
    selected,
  ];
}

function described(node) {
  const { portfolio, id } = node.properties;
  return section(
    drawable(node).label,
    facts(Object.entries(node.properties).map(([key, value]) => [key, exactly(value)])),
    isEntity(node) && row(button("Open the firm", () => go("firm", { portfolio, id }))),
  );
}
