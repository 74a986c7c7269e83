"""Scoring only what a change reaches gives the same as scoring everything."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.graphstore.facts.changes import partners
from knockon.modelling.rescoring import Ratings
from knockon.modelling.scoring import Part, Scoring
from knockon.modelling.study import Policy, Recipe, Study
from knockon.modelling.training import train
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.features import Encoder, keys, links
from knockon.tabular.features.changes import reached
from knockon.tabular.features.states import keys_of
from knockon.tabular.panel import Reach
from tests.tabular.portfolios import changed, history, planted

MOST_HEARD = 3


@pytest.fixture(autouse=True)
def small_hubs(monkeypatch):
    monkeypatch.setattr(links, "MOST_HEARD", MOST_HEARD)


def with_a_bank(snapshot):
    """It and a firm are hubs at some times, and not at others."""
    relations, entities = snapshot.relations.copy(), snapshot.entities
    relations.loc[:9, ["source", "type"]] = "bank", "lends_to"
    relations.loc[10:17, ["target", "type"]] = entities["id"][0], "supplies"
    bank = pd.DataFrame({"id": ["bank"], "type": "lender"})
    return changed(snapshot, relations=relations, entities=pd.concat([entities, bank]))


def edits(random):
    """One of each kind of change, in any order. Each gives the tables that it has changed."""

    def firm(book):
        return random.choice(book.entities["id"].to_numpy())

    def day(book):
        days = book.events["date"].dropna().to_numpy()
        return random.choice(days) if len(days) else pd.NaT

    def added(book, table, **row):
        return {table: pd.concat([getattr(book, table), pd.DataFrame([row])], ignore_index=True)}

    def corrected(book, table, **values):
        rows = getattr(book, table).copy()
        if len(rows):
            rows.loc[random.integers(len(rows)), list(values)] = list(values.values())
        return {table: rows}

    def withdrawn(book, table):
        return {table: getattr(book, table).sample(frac=1, random_state=random)[1:]}

    def filed(book):
        date = day(book)
        return added(book, "statements", id=firm(book), date=date, ebit=9) if pd.notna(date) else {}

    def linked(book, source, target, kind):
        terms = {"type": kind, "amount": random.lognormal(1), "start": day(book)}
        return added(book, "relations", source=source, target=target, **terms)

    def founded(book):
        name = f"A{random.integers(10**6)}"
        new = added(book, "entities", id=name, type="enterprise")
        return new | linked(book, name, firm(book), "supplies")

    kinds = [
        filed,
        founded,
        lambda book: linked(book, firm(book), firm(book), "supplies"),
        lambda book: linked(book, "bank", firm(book), "lends_to"),
        lambda book: added(book, "events", id=firm(book), type="default", date=day(book)),
        lambda book: added(book, "events", id=firm(book), type="lawsuit", date=day(book)),
        lambda book: corrected(book, "statements", total_assets=50.0),
        lambda book: corrected(book, "relations", amount=40.0),
        lambda book: corrected(book, "relations", end=day(book)),
        lambda book: corrected(book, "entities", type="enterprise;person"),
        lambda book: corrected(book, "entities", region="east"),
        lambda book: withdrawn(book, "statements"),
        lambda book: withdrawn(book, "relations"),
        lambda book: withdrawn(book, "events"),
    ]
    return [kinds[index] for index in random.permutation(len(kinds))]


def difference(before, after):
    def lacking(rows, others):
        return rows[partners(rows, others, list(rows)) < 0]

    pairs = ((table, old, getattr(after, table)) for table, old in before.frames())
    found = {table: (lacking(old, new), lacking(new, old)) for table, old, new in pairs}
    return {table: sides for table, sides in found.items() if any(map(len, sides))}


def everything_read(encoder, book, rows, reach):
    """For each row, a hash of all that a model of this reach could tell apart."""
    panel = encoder.transform(book, rows, reach)
    edges = panel.edges
    own = pd.util.hash_pandas_object(pd.DataFrame(panel.values), index=False).to_numpy()
    heard = own
    for _ in range(reach.hops):
        told = pd.DataFrame(vars(edges) | {"source": heard[edges.source], "target": 0})
        heard = own.copy()
        np.add.at(heard, edges.target, pd.util.hash_pandas_object(told, index=False).to_numpy())
    total, state = np.zeros(len(rows), np.uint64), panel.rows
    while (state >= 0).any():
        total += keys.take(heard, state, np.uint64(0))
        state = keys.take(panel.previous, state, -1)
    return total


@pytest.mark.parametrize(("seed", "reach"), [(0, Reach(2, False)), (1, Reach(3))])
def test_a_change_reaches_every_row_that_reads_it_and_spares_most(seed, reach):
    book = with_a_bank(history(120, seed))
    book = changed(book, relations=book.relations[:130])
    rows = observe(book)
    encoder, shares = Encoder.fit(book, rows), []
    before = everything_read(encoder, book, rows, reach)
    for edit in edits(np.random.default_rng(seed)):
        earlier, book = book, changed(book, **edit(book))
        after = everything_read(encoder, book, rows, reach)
        named = reached(encoder.index(book), difference(earlier, book), keys_of(book, rows), reach)
        assert named[before != after].all()
        before, shares = after, [*shares, named.mean()]
    assert 0 < np.mean(shares) < 0.1


def rescored(scorer, book, ratings, changes):
    """The ratings after the changes, once they have given what a full scoring gives."""
    scoring, overrides = Scoring.of(scorer, book), pd.Series({book.entities["id"][3]: "C"})
    kept = ratings.kept_in(scoring, lambda: changes)
    rest = scoring.rows.drop(index=kept.rated.index)
    whole = Part.joined([kept, *([Part.of(scoring.scorer, book, rest)] if len(rest) else [])])
    found, full = (scoring.scored(each, Policy(), overrides) for each in (whole, scoring.rate()))
    pd.testing.assert_frame_equal(found.table, full.table, check_exact=True)
    assert (found.drift, found.notices) == (full.drift, full.notices)
    return Ratings.of(scoring, whole), len(rest)


@pytest.mark.parametrize(("start", "leaks"), [(history, ()), (planted, ("leverage",))])
def test_scores_after_any_changes_equal_a_full_scoring(start, leaks):
    book = with_a_bank(start(200))
    recipe, study = Recipe(model="gbdt", settings={"rounds": 20}), Study(accepted_leaks=leaks)
    scorer = train(book, recipe, study).scorer
    scoring = Scoring.of(scorer, book)
    assert scorer.reach == Reach(2, history=False)
    ratings, count = rescored(scorer, book, Ratings.of(scoring, scoring.rate()), {})
    assert count == 0

    steps = edits(np.random.default_rng(0))
    for together in (steps[:2], steps[2:7], steps[7:]):
        earlier = book
        for edit in together:
            book = changed(book, **edit(book))
        ratings, count = rescored(scorer, book, ratings, difference(earlier, book))
        assert count < len(ratings.rows)

    labelled = pd.concat([book.labels, book.entities[["id"]][-2:-1].assign(label=1.0)])
    later = changed(book, labels=labelled.drop_duplicates("id", keep="last"))
    rescored(
        scorer, replace(later, loaded=pd.Timestamp("2019-08-01")), ratings, difference(book, later)
    )

    wider = changed(book, entities=book.entities.assign(staff=1.0))
    assert ratings.kept_in(Scoring.of(scorer, wider), dict) is None
