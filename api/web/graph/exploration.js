/** The part of a portfolio's network that the user has opened so far, and its drawing. */

import * as api from "../core/api.js";
import { announce, fill, html } from "../core/dom.js";
import * as format from "../core/format.js";
import { keeping, placeOf } from "../core/place.js";
import { inPortfolio } from "../core/session.js";
import { failure, loading, notice } from "../ui/states.js";
import { firmNode } from "./marks.js";
import { GraphView, MOST_NODES } from "./view.js";

/** A hub may have thousands of counterparties, so they come in pages, the largest first. */
export const NEIGHBOURS_AT_ONCE = 12;

export class Exploration {
  firms = new Map();
  relations = new Map();
  /** For each firm that was opened, how many counterparties are `shown`, of which `total`. */
  opened = new Map();

  #route = [];
  #opening = new Set();
  #problem = html("div.slot");
  #keep = keeping("network");
  #onChange;
  #view;

  /** `onChange` gets the selected firm whenever the selection or the drawing changes. */
  constructor(firm, onChange = () => {}) {
    this.firms.set(firm.id, firm);
    this.#onChange = onChange;
    this.#view = new GraphView(`The network around ${format.nameOf(firm)}`, {
      onSelect: (id) => this.#onChange(this.firms.get(id)),
      onOpen: (id) => this.open(id),
    });
    this.element = html("div.stack", this.#view.element, this.#problem);
  }

  /** How many of a firm's counterparties are still to be fetched, if that is known. */
  remaining(id) {
    const page = this.opened.get(id);
    return page && page.total - page.shown;
  }

  /** Opens the first firm, or after Back or a reload, all that was open. */
  async begin() {
    const [first] = this.firms.keys();
    fill(this.#problem, loading());
    for (const [id, shown] of placeOf("network") ?? [[first]]) {
      if (this.firms.has(id)) await this.open(id, shown || undefined);
    }
  }

  /** Adds the firm's next page of counterparties. */
  async open(id, limit = NEIGHBOURS_AT_ONCE) {
    if (this.#opening.has(id) || this.remaining(id) === 0) return;
    if (this.firms.size + NEIGHBOURS_AT_ONCE > MOST_NODES) {
      const advice = "Select a firm and start again from there.";
      fill(this.#problem, notice("warning", `A drawing holds ${MOST_NODES} entities`, advice));
      return announce("The drawing is full.");
    }
    this.#opening.add(id);
    try {
      await this.#fetchPage(id, limit);
      fill(this.#problem);
    } catch (error) {
      fill(
        this.#problem,
        failure(error, () => this.open(id, limit)),
      );
    } finally {
      this.#opening.delete(id);
    }
  }

  /** Highlights a contagion path by its hops, or none. */
  async trace(hops) {
    this.#route = hops;
    const missing = firmsOn(hops).filter((id) => !this.firms.has(id));
    try {
      const firms = await Promise.all(missing.map((id) => api.get(inPortfolio("firms", id))));
      firms.forEach((firm) => this.firms.set(firm.id, firm));
      if (this.#route === hops) this.#draw();
    } catch (error) {
      fill(
        this.#problem,
        failure(error, () => this.trace(hops)),
      );
    }
  }

  async #fetchPage(id, limit) {
    const offset = this.opened.get(id)?.shown ?? 0;
    const path = inPortfolio("firms", id, "neighbourhood");
    const { items, total } = await api.get(path, { offset, limit });
    for (const { relations, ...firm } of items) {
      this.firms.set(firm.id, firm);
      for (const relation of relations) {
        const { source, type, target } = relation;
        this.relations.set(JSON.stringify([source, type, target]), relation);
      }
    }
    const shown = offset + items.length;
    this.opened.set(id, { shown, total });
    this.#keep([...this.opened].map(([id, { shown }]) => [id, shown]));
    announce(`${format.nameOf(this.firms.get(id))}: ${shown} of ${total} counterparties shown.`);
    this.#draw();
  }

  #draw() {
    const name = (id) => format.nameOf(this.firms.get(id));
    const node = (firm) => ({ ...firmNode(firm), more: this.remaining(firm.id) });
    const relationLink = ({ source, type, target, amount }) => {
      const size = amount == null ? "" : `: ${format.amount(amount)}`;
      const description = `${name(source)} ${format.words(type)} ${name(target)}${size}`;
      return { source, type, target, description };
    };
    const hopLink = ({ sender, receiver, role, strength }) => ({
      source: sender,
      target: receiver,
      type: "route",
      label: format.share(strength),
      description: `From ${name(sender)}, as ${role}, to ${name(receiver)}`,
    });
    const isDrawn = (id) => this.firms.has(id);
    const route = firmsOn(this.#route).every(isDrawn) ? this.#route : [];
    const shown = new Set([
      this.firms.keys().next().value,
      ...[...this.relations.values()].flatMap(({ source, target }) => [source, target]),
      ...firmsOn(route),
    ]);
    this.#view.show(
      [...shown].map((id) => node(this.firms.get(id))),
      [...[...this.relations.values()].map(relationLink), ...route.map(hopLink)],
      firmsOn(route),
    );
  }
}

const firmsOn = (hops) => [...new Set(hops.flatMap(({ sender, receiver }) => [sender, receiver]))];
